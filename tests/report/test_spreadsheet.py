import pytest

from survsel.report import spreadsheet
from survsel.report.blocks import SHOWN_ROWS, Level, Table
from survsel.report.text import estimate, number


def test_numbers_keep_their_precision_and_intervals_get_columns():
    rows = [
        ["年龄, years", estimate(-0.123456789, -0.5, 0.25), number(None)],
        [Level("II", "stage"), "reference", number(3)],
    ]
    assert spreadsheet.render(Table("t", "T", ["Feature", "Slope", "n"], rows)) == (
        "\ufeffFeature,Slope,Slope: lower,Slope: upper,n\r\n"
        '"年龄, years",-0.123456789,-0.5,0.25,\r\n'
        "stage: II,reference,,,3\r\n"
    ).encode("utf-8")


@pytest.mark.parametrize("name", ["=cmd()", "+1", "-A1", "@SUM(A1)", " =1", "SEPT2", "1-3", "1/2"])
def test_what_excel_would_run_or_turn_into_a_date_stays_text(name):
    assert spreadsheet.as_text(name) == "'" + name


@pytest.mark.parametrize("name", ["age", "a/b", "$x_1$", "marital 2", "sex=Male"])
def test_other_text_is_unchanged(name):
    assert spreadsheet.as_text(name) == name


def test_the_file_has_the_rows_that_the_page_leaves_out():
    table = Table("genes", "Genes", ["Gene"], [[f"g{i}"] for i in range(500)])
    assert len(table.shown) <= SHOWN_ROWS
    assert "tables/genes.csv" in table.footnote
    assert spreadsheet.render(table).count(b"\n") == 501
