import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import survsel
from survsel.data.findings import Finding
from survsel.report import blocks, html, terminal, text
from survsel.report.canvas import laid_out, picture
from survsel.report.sections import compose
from tests.analysis.frames import run, simulate
from tests.report import examples


def prose(result, section):
    (found,) = (s for s in compose(result).sections if s.name == section)
    return " ".join(f"{b.lead} {b.text}" for b in found.blocks if isinstance(b, blocks.Paragraph))


def cautions(result):
    return next(compose(result).every(blocks.Notice)).items


def table(result, name):
    (found,) = (t for t in compose(result).every(blocks.Table) if t.name == name)
    return found


@pytest.mark.parametrize("kind", examples.SETTINGS)
def test_every_kind_of_study_gives_a_well_formed_report(kind):
    document = compose(examples.result(kind))
    tables = list(document.every(blocks.Table))
    assert (tables[0].number, tables[0].name) == (1, "characteristics")
    assert len({t.name for t in tables}) == len(tables)
    assert all(t.rows and {len(row) for row in t.rows} == {len(t.header)} for t in tables)
    words = [p.text for p in document.every(blocks.Paragraph)]
    words += [blocks.cell_text(cell) for t in tables for row in t.rows for cell in row]
    assert [w for w in words if re.search(r"\b(nan|None(?! predicted)|inf)\b", w)] == []


def test_the_answer_gives_each_direction():
    answer = prose(examples.result("empty"), "answer")
    higher, lower = (
        re.search(f"A {way} risk went with (.*?)\\.", answer)[1] for way in ("higher", "lower")
    )
    assert "higher age" in higher
    assert re.fullmatch(r"(.*, and with )?ventilated(, and with higher .*)?", higher)
    assert all(name in lower for name in ("higher dose", "sex (Male)"))


def test_an_empty_selection_is_said_plainly():
    answer = prose(examples.result("empty"), "answer")
    assert "the lasso selected none of the 8 candidates. It leaves out " in answer
    assert "not shown to predict better than chance" in answer


def test_an_unstable_selection_is_said_plainly():
    result = examples.result("cox")
    unstable = replace(result, stability=replace(result.stability, stable=()))
    assert "The selection is not stable" in prose(unstable, "answer")
    assert "not stable" not in prose(result, "answer")


def test_effects_are_ratios_except_for_a_linear_model():
    for kind, name, form in (("binomial", "Odds ratio", math.exp), ("gaussian", "Slope", float)):
        result = examples.result(kind)
        selected = table(result, "selected")
        row = dict(
            zip(selected.header, next(r for r in selected.rows if r[0] == "age"), strict=True)
        )
        (term,) = result.features["age"].terms
        assert row[f"{name} per unit"].value == pytest.approx(form(term.coefficient))
        assert row[f"{name} per SD"].value == pytest.approx(form(term.coefficient * term.sd))
        limits = form(term.effect.low), form(term.effect.high)
        assert row["Debiased, per unit (95% CI)"].interval == pytest.approx(limits)


def test_the_printed_model_reproduces_a_prediction():
    result, patient = examples.result("ridge"), examples.table("ridge").dropna().head(1)

    def printed(words):
        return float(words.replace("−", "-").replace(" ", ""))

    eta, values = 0.0, patient.iloc[0]
    for term, coefficient, _ in table(result, "model").rows:
        name, _, level = term.partition(": ")
        value = values[name] == (level or "yes") if isinstance(values[name], str) else values[name]
        eta += printed(coefficient.text) * value
    equations = next(compose(result).every(blocks.Code)).text
    relative = math.exp(eta + printed(re.search(r"r = exp\(LP (.*)\)", equations)[1]))
    time, _, survival = table(result, "baseline").rows[1]
    expected = result.model.predict(patient, time.value)[f"risk_{time.value:g}"].iloc[0]
    assert 1 - printed(survival.text) ** relative == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "said", "unsaid"),
    [
        ("cox", ["5 complementary pairs", "nested 10-fold", "set aside", "Holm"], ["implies"]),
        ("strata", ["own baseline", "Efron", "Only apparent"], ["half-samples", "nested"]),
        ("fine-gray", ["subdistribution"], ["censored"]),
        ("poisson", ["years was the offset"], ["ties"]),
        ("gaussian", ["Bayesian lasso", "mean squared error"], ["net benefit"]),
        ("ridge", ["ridge penalty", "Breslow"], ["lasso penalty"]),
        ("empty", ["with selection and fitting redone"], ["tuning"]),
    ],
)
def test_the_methods_say_what_was_run_and_nothing_else(kind, said, unsaid):
    result = examples.result(kind)
    methods = prose(result, "methods")
    assert [words for words in said if words not in methods] == []
    assert [words for words in unsaid if words in methods] == []
    (references,) = (items for items in compose(result).every(blocks.Items) if items.numbered)
    marks = re.findall(r"\d+", " ".join(re.findall(r"\[[\d, ]+\]", methods)))
    assert list(dict.fromkeys(map(int, marks))) == list(range(1, len(references.items) + 1))


def test_tripod_claims_validation_only_where_there_was_some():
    for kind, where in (("cox", "tripod_covered"), ("ridge", "tripod_authors")):
        assert "23a" in [row[0] for row in table(examples.result(kind), where).rows]


def test_labels_units_and_the_simulated_mark_reach_every_display(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")  # A narrower terminal wraps the label.
    result = examples.result("ridge")
    names = {"labels": {"dose": "Antidote"}, "units": {"dose": "mg"}, "simulated": True}
    result = replace(result, settings=replace(result.settings, **names))
    for shown in (str(result), result._repr_html_()):
        assert "Antidote, per 1 mg" in shown
        assert "These data are simulated" in shown
    document = compose(result)
    marks = {laid_out(figure.draw).get_supxlabel() for figure in document.every(blocks.Figure)}
    assert marks == {document.banner} == {"Simulated data"}


def test_a_ratio_is_given_for_a_step_that_shows_it():
    frame = examples.table("ridge")
    plain = examples.result("ridge")
    scaled = survsel.select(frame.assign(dose=frame.dose * 1e4), **examples.SETTINGS["ridge"])
    rows = {row[0]: row for row in table(scaled, "selected").rows}
    expected = math.exp(10 * plain.coefficients["dose"])
    assert rows["dose, per 100,000 units"][2].value == pytest.approx(expected, rel=1e-3)


def test_a_forced_features_effect_leads_the_answer():
    settings = examples.SURVIVAL | {"always": "ventilated", "lambda_": 10, "quick": True}
    result = survsel.select(examples.table("ridge"), **settings)
    answer = prose(result, "answer")
    assert answer.startswith("Kept in the model by choice: ventilated.")
    assert f"hazard ratio is {math.exp(result.coefficients['ventilated']):.2f}" in answer
    assert "selected none of the 7 candidates." in answer
    headline = next(compose(result).every(blocks.Headline))
    assert ("1", "in the prediction model") in headline.numbers


def test_levels_share_the_debiased_effects_reference():
    result = examples.result("ridge")
    rows = table(result, "selected").rows
    levels = {row[0].text: row for row in rows if isinstance(row[0], blocks.Level)}
    assert levels["I"][2] == levels["I"][5] == "reference"
    gap = result.coefficients["stage=III"] - result.coefficients["stage=I"]
    assert levels["III"][2].value == pytest.approx(math.exp(gap))


def quickly(frame=None, **settings):
    frame = examples.table("ridge") if frame is None else frame
    return survsel.select(frame, quick=True, **examples.SURVIVAL, **settings)


def test_the_first_page_names_every_selected_feature_that_a_finding_concerns():
    result = examples.result("cox")
    findings = (
        Finding("collinear", ("sodium", "site"), "'sodium' and 'site' are nearly collinear."),
        Finding("collinear", ("x", "dose"), "Further sets of this kind (34) involve 'dose'."),
        Finding("non_linear", ("age",), "'age' bends. Give --log 'age'."),
        Finding("non_linear", ("lactate",), "'lactate' bends."),
    )
    settings = replace(result.settings, labels={"age": "Age at entry"})
    selected = ["age", "lactate", "dose"]
    said = cautions(replace(result, findings=findings, settings=settings, selected=selected))
    assert said[0].startswith("Other candidates carry much the same information as dose,")
    assert said[1].startswith("'Age at entry' bends. Give --log 'age'.")
    assert said[1].endswith("a similar finding for lactate.")


def test_a_quick_run_says_what_it_lacks_and_a_ridge_fit_has_no_stability_to_miss():
    assert cautions(examples.result("ridge"))[0].startswith("This was a quick run, with no cross-")
    assert "no check of stability" in cautions(examples.result("strata"))[0]


def test_a_small_p_is_never_passed_as_no_departure():
    result = examples.result("cox")
    checks = [replace(c, adjusted=0.5, violated=False) for c in result.assumptions.linearity]
    calm = replace(
        result.assumptions,
        findings=(),
        proportional_hazards=(),
        linearity=tuple(checks),
        global_p_value=0.3,
    )
    assert "No clear departure" in prose(replace(result, assumptions=calm), "assumptions")
    for change, expected in (
        ({"global_p_value": 0.006}, "the model as a whole (p = 0.006)"),
        (
            {"linearity": (replace(checks[0], adjusted=0.02),)},
            f"for {checks[0].variable} (p = 0.020)",
        ),
    ):
        said = prose(replace(result, assumptions=replace(calm, **change)), "assumptions")
        assert expected in said
        assert "No clear departure" not in said


def test_the_methods_of_an_unpenalized_fit_name_no_penalty_and_count_the_exclusions():
    result = quickly(lambda_=0, missing="drop")
    methods = prose(result, "methods")
    assert "Cox regression without a penalty" in methods
    assert f"Of 300 rows, we had excluded {300 - result.n} rows (a missing predictor)" in methods
    assert not re.search("lasso penalty|λ|penalization", methods)
    assert table(result, "selected").note.startswith("Unpenalized")


def test_a_ridge_posterior_is_not_called_the_bayesian_lasso():
    assert "Bayesian lasso" not in prose(quickly(penalty="ridge", bayes=True), "methods")


def test_the_posterior_compares_levels_as_the_other_tables_do():
    result = examples.result("gaussian")
    rows = {row[0]: row for row in table(result, "posterior").rows}
    assert [name for name in rows if "stage" in name] == ["stage: III vs I", "stage: II vs I"]
    # The prior is weak here, so the posterior is close to least squares.
    effect = result.features["stage"].terms[2].effect
    _, mode, median, *_ = rows["stage: III vs I"]
    assert median.interval == pytest.approx((effect.low, effect.high), abs=0.3)
    gap = result.coefficients["stage=III"] - result.coefficients["stage=I"]
    assert mode.value == pytest.approx(gap, abs=1e-3)


def test_a_year_reads_as_a_year():
    frame = examples.table("ridge").dropna()
    frame["year"] = 2009 + np.searchsorted([50, 65], frame.pop("age"))
    result = quickly(frame)
    row = next(r for r in table(result, "characteristics").rows if r[0] == "year")
    assert row[1].text == "2010 (2009 to 2011)"
    points = dict(table(result, "nomogram_points").rows)["year"]
    assert re.findall(r"(\S+)\s→", points) == ["2009", "2010", "2011"]


def test_a_full_forest_plot_gives_up_idle_levels_before_a_feature():
    frame = examples.table("ridge", 900)
    frame["ward"] = [f"ward {k:02}" for k in np.arange(900) % 26]
    frame.loc[frame.ward < "ward 03", "days"] /= 20
    result = quickly(frame, lambda_=0.02)
    assert "ward" in result.selected[:-1]
    figure = next(f for f in compose(result).every(blocks.Figure) if f.name == "forest")
    names = [
        " ".join(t.get_text().split()) for t in laid_out(figure.draw).axes[0].get_yticklabels()
    ]
    assert len(names) == 25
    assert all(any(name.startswith(feature) for name in names) for feature in result.selected)
    assert f"age, per SD ({frame.age.std(ddof=0):.1f})" in names
    assert "sex: Male vs Female" in names


@pytest.mark.parametrize("width", [60, 80, 110])
def test_the_terminal_summary_fits_and_holds_no_escape_code(width):
    summary = terminal.summary(examples.result("awkward"), width)
    assert max(map(text.width, summary.splitlines())) <= width
    assert "\x1b" not in summary
    assert "[bold]" in summary


def test_a_name_cannot_leave_the_comment_that_holds_it_in_a_figure():
    result = examples.result("ridge")
    labels = {"age": "--><b>x---", "dose": "]]>&-"}
    document = compose(replace(result, settings=replace(result.settings, labels=labels)))
    svg = picture(next(f for f in document.every(blocks.Figure) if f.name == "forest").draw).svg
    assert b"&lt;b&gt;x" in svg
    assert not ElementTree.fromstring(svg).findall(".//{*}b")


def test_the_notebook_display_escapes_names():
    fragment = html.fragment(examples.result("awkward"))
    assert "&lt;script&gt;alert(1)" in fragment
    assert "<script" not in fragment
    assert "<img" not in fragment


def test_a_poisson_report_states_the_total_count_and_exposure():
    frame, said = examples.table("poisson"), prose(examples.result("poisson"), "patients")
    assert f"add up to {frame.infections.sum():,}, over a total exposure of" in said
    assert f"exposure of {text.compact(frame.years.sum())}." in said


def test_a_long_table_one_leaves_out_a_selected_interaction():
    frame = simulate("gaussian", p=blocks.SHOWN_ROWS + 1, gaps=False)
    frame["y"] += 2 * frame["x0"] * frame["x2"]
    result = run(frame, "gaussian", interaction="x0:x2", quick=True, no_compare=True)
    assert any(result.features[name].term.parents for name in result.selected)
    assert len(table(result, "characteristics").rows) == len(result.table_one.rows) + 1


def test_a_gain_follows_the_figure_of_the_patients_it_was_measured_in():
    frame = simulate("binomial").assign(old=lambda own: own["x0"].where(own.index >= 20))
    other = simulate("binomial", seed=1, effect=0)
    result = run(frame, "binomial", benchmark="old", validate=other, no_compare=True)
    words = prose(result, "answer")
    assert words.index("in the 140 patients with it") < words.index("of the external cohort")
    assert "That is not shown to be better than chance." in words


def test_a_cohort_that_cannot_be_pooled_is_not_counted_as_pooled():
    others = [simulate("binomial", seed=seed) for seed in (1, 2, 3)]
    others.append(simulate("binomial", n=30, seed=4, gaps=False))
    others[3]["y"] = (others[3]["x0"] > 0) * 1
    others[3]["x0"] += 4 * others[3]["y"] - 2
    result = run(simulate("binomial"), "binomial", validate=others, quick=True, no_compare=True)
    assert result.cohorts.each["Cohort 4"].main.validated == 1
    assert "Pooled over 3 other cohorts (480 patients)" in prose(result, "answer")
    assert "leaves out Cohort 4" in table(result, "cohorts").note
