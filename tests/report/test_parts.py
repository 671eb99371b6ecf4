import random

import pytest
from matplotlib.colors import to_rgb

from survsel.report import text
from survsel.report.canvas import ordered_style
from survsel.report.figures.parts import row_labels

LONG = "Highest serum creatinine measured during the {} hours after admission to intensive care"


@pytest.mark.parametrize("lines", [1, 2])
def test_long_names_keep_the_words_in_which_they_differ(lines):
    names = [LONG.format(hours) for hours in (24, 48, 240)]
    assert len({text.wrap(name, 30, lines) for name in names}) == 1
    labels = row_labels([*names, "age", names[0]], 30, lines)
    for label, hours in zip(labels, ("24", "48", "240"), strict=False):
        assert label.startswith("Highest")
        assert f" {hours}…" in label.replace("\n", " ")
    assert labels[3:] == ["age", labels[0]]


@pytest.mark.parametrize("lines", [1, 2])
def test_distinct_names_never_share_a_label_or_outgrow_it(lines):
    rng = random.Random(0)
    for stem in ("first day of care ", "入院时是否合并器官衰竭", "x" * 25):
        names = list({stem + stem.join(rng.choices("ab", k=6)) + stem for _ in range(20)})
        labels = row_labels(names, 22, lines)
        assert len(set(labels)) == len(names)
        assert max(text.width(line) for label in labels for line in label.split("\n")) <= 22


@pytest.mark.parametrize("count", [2, 3])
def test_risk_runs_from_blue_to_red_and_is_never_green(count):
    styles = [ordered_style(index, count) for index in range(count)]
    strongest = [max(range(3), key=to_rgb(style["color"]).__getitem__) for style in styles]
    assert strongest == [2, *[0] * (count - 1)]
    assert len({style["linestyle"] for style in styles}) == count
