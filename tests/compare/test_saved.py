import pytest

from survsel.compare.saved import read_saved
from survsel.data.schema import Schema, Variable
from survsel.errors import InputError

SCHEMA = Schema(
    (
        Variable("heart rate", "number"),
        Variable("sex", "category", ("F", "M")),
        Variable("stage", "category", ("1", "2", "3")),
        Variable("smoker", "yes/no", ("no", "yes")),
    )
)


def read(tmp_path, text, schema=SCHEMA):
    (tmp_path / "saved.csv").write_text(text, encoding="utf-8")
    return read_saved(tmp_path / "saved.csv", schema)


@pytest.mark.parametrize(
    "text",
    [
        '"","s1"\n"(Intercept)",2\n"`heart rate`",0.5\n"sexM",-1\n"stage2",0\n"stage3",3\n',
        '"";"1"\n"(Intercept)";2\n"heart.rate";0,5\n"sexM";-1\n"stage2";0\n"stage3";3\n;\n',
        '"s1"\n"(Intercept)" 2\n"heart rate" 0.5\n"sexM" -1\n"stage2" .\n"stage3" 3\n',
        "(Intercept)\t2\nHeart_Rate\t5e-1\nsex=M\t-1\nfactor(stage)2\t0\nfactor(stage)3\t3\n",
        '"","term","b"\n1,(Intercept),1\n2,heart rate,.5\n3,sexF,1\n4,stage2,0\n5,stage3,3\n',
    ],
    ids=["write.csv", "write.csv2", "write.table", "typed", "data frame with the other level"],
)
def test_each_way_of_saving_gives_the_same_model(tmp_path, text):
    saved = read(tmp_path, text)
    assert list(saved.coef) == [0.5, -1, 0, 0, 3, 0]
    assert saved.intercept == 2
    assert [SCHEMA.columns[j] for j in saved.references] == ["stage=1"]


@pytest.mark.parametrize("name", ["smoker", "smokerYes", "smokerTRUE", "smoker1"])
def test_a_yes_no_column_is_found_under_rs_names_for_it(tmp_path, name):
    assert read(tmp_path, f"{name},0.25\n").coef[-1] == 0.25


def test_a_columns_own_name_beats_another_columns_level(tmp_path):
    schema = Schema((Variable("x", "yes/no", ("no", "yes")), Variable("x1", "number")))
    assert list(read(tmp_path, "x,1\nx1,2\n", schema).coef) == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a name and a coefficient"),
        ("0.5\n0.2\n", "a name and a coefficient"),
        ('"",s0,s1\nsexM,0,1\n', "exactly one λ"),
        ('"",s1\nsexM,NA\n', "'sexM'.* is 'NA', not a number"),
        ('"",s1\nhart rate,1\n', "Did you mean 'heart rate'"),
        ('"",s1\nsexM,1\nsexF,1\n', "both the column 'sex=M'"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
