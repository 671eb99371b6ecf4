import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from survsel import InputError, Settings
from survsel.cli import main
from survsel.cli.options import given
from survsel.studyfile import Study, command, read_study, study_text

AWKWARD = Settings(
    time="随访 days",
    event='it\'s "over"',
    event_value=[2, "dead"],
    drop=["$(ls)", "--json", "a\nb"],
    penalty="group",
    group={"a=b": ["dose, mg", "c\\d"]},
    lower={"x=1": -0.25},
    lambda_=0.1 + 0.2,
    horizon=[0.5, 365],
    quick=True,
    labels={"<script>": "k=v, w", "time": "Follow-up"},
)


def study_file(folder, text):
    path = folder / "study.toml"
    path.write_text(text, encoding="utf-8")
    return path


def test_a_written_study_reads_back_the_same_from_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = tmp_path / "reports" / "first"
    out.mkdir(parents=True)
    text = study_text(replace(AWKWARD, validate="other.csv", jobs=2), "data/cohort.csv", out)
    assert str(tmp_path) not in text
    study = read_study(study_file(out, text))
    assert study.data.resolve() == tmp_path / "data/cohort.csv"
    assert Path(study.settings.validate).resolve() == tmp_path / "other.csv"
    assert replace(study.settings, validate=None) == AWKWARD


def test_the_printed_command_parses_back_to_the_same_settings():
    words = shlex.split(command(AWKWARD, "/home/ward 3/-cohort.csv"))
    assert words[:3] == ["survsel", "select", "./-cohort.csv"]
    options = main.commands["select"].make_context("select", words[2:]).params
    for own in ("file", "out", "as_json"):
        del options[own]
    assert Settings(**given(options)) == AWKWARD


def test_a_record_keeps_no_row_of_a_data_frame(tmp_path):
    frame = pd.DataFrame({"name": ["Patient 1"]}, index=["P-1"])
    record = Study(frame, Settings(validate=frame)).record()
    assert record.data.shape == record.settings.validate.shape == (0, 0)
    assert "save it as data.csv" in study_text(record.settings, record.data, tmp_path)


def test_overrides_replace_the_file_and_quick_sets_its_resampling_aside(tmp_path):
    path = study_file(tmp_path, 'data = "a.csv"\nlambda = "1se"\npairs = 20\ndrop = "x"')
    study = read_study(path, {"lambda_": 0.2, "quick": True})
    assert study.settings == Settings(lambda_=0.2, quick=True, drop="x")
    assert study.folder == tmp_path / "study-report"


def test_a_study_saved_by_notepad_is_read(tmp_path):
    study = read_study(study_file(tmp_path, '\ufeffdata = "a.csv"\r\nout = "here"\r\n'))
    assert (study.data, study.folder) == (tmp_path / "a.csv", tmp_path / "here")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('data = "a.csv"\npenality = "ridge"', "'penality'. Did you mean 'penalty'"),
        ('dataset = "a.csv"', "Did you mean 'data'"),
        ('time = "t"', "must name its data file"),
        ("data = 3", "data must be a path"),
        ("data = a.csv", "not a valid study file.*line 1"),
        ('version = 2\ndata = "a.csv"\nnovel = 1', "version 2.*Upgrade"),
        ('data = "a.csv"\nfolds = "many"', "folds must be a whole number"),
        ('data = "a.csv"\n[units]\nage = "years"\nseed = 4', r"'seed' is under \[units\]"),
        ('data = "a.csv"\n[labels]\npenalty = "ridge"', r"'penalty' is under \[labels\]"),
    ],
)
def test_a_bad_study_file_is_refused_with_its_name_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"study.toml.*{message}"):
        read_study(study_file(tmp_path, text))
