"""The report as an editable Word document, with real tables, styles and captions."""

import io
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.table import WD_TABLE_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Mm, Pt, RGBColor

from survsel.report import blocks
from survsel.report.blocks import PAGE_WIDTH, cell_text
from survsel.report.text import printable, unbroken, width

_INK, _GREY, _BLUE = "1C2430", "59626E", "1D5A99"
# name: (points, bold, colour, space before, space after)
_STYLES = {
    "Normal": (10, False, _INK, 0, 6),
    "Title": (20, True, _INK, 0, 6),
    "Subtitle": (10, False, _GREY, 0, 8),
    "Heading 1": (14, True, _INK, 18, 6),
    "Heading 2": (11, True, _BLUE, 12, 4),
    "Caption": (9, False, _INK, 8, 8),
    "Footer": (8, False, _GREY, 0, 0),
    "Note": (8, False, _GREY, 4, 10),
    "Code": (8, False, _INK, 2, 8),
    "Reference": (8.5, False, _INK, 0, 3),
    "Table Text": (8, False, _INK, 2, 2),
    "Table Number": (8, False, _INK, 2, 2),
    "Headline": (16, True, _BLUE, 4, 0),
}


def _xml(tag: str, attributes: str = "", inner: str = "") -> Any:
    return parse_xml(f"<w:{tag} {nsdecls('w')} {attributes}>{inner}</w:{tag}>")


def _rule(side: str, eighths: int, colour: str = _INK) -> str:
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="0" w:color="{colour}"/>'


def _define_styles(word: Any) -> None:
    for name, (points, bold, colour, before, after) in _STYLES.items():
        if name not in word.styles:
            word.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = word.styles["Normal"]
        style = word.styles[name]
        # The template's theme fonts and decorations would override what is set here.
        for element in style.element.xpath("w:rPr | w:pPr/w:pBdr | w:pPr/w:numPr"):
            element.getparent().remove(element)
        style.font.name = "Consolas" if name == "Code" else "Arial"
        style.font.size, style.font.bold = Pt(points), bold
        style.font.color.rgb = RGBColor.from_string(colour)
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after = Pt(before), Pt(after)
        spacing.line_spacing = 1.1 if name == "Normal" else 1.0
    word.styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    hanging = word.styles["Reference"].paragraph_format
    hanging.left_indent, hanging.first_line_indent = Inches(0.3), Inches(-0.3)
    # The three rules of a journal's table.
    table = word.styles.add_style("Journal Table", WD_STYLE_TYPE.TABLE).element
    borders = _rule("top", 10) + _rule("bottom", 10) + _rule("insideH", 2, "E3E7EC")
    margins = '<w:left w:w="70" w:type="dxa"/><w:right w:w="70" w:type="dxa"/>'
    inner = f"<w:tblBorders>{borders}</w:tblBorders><w:tblCellMar>{margins}</w:tblCellMar>"
    table.append(_xml("tblPr", inner=inner))
    inner = f"<w:tcPr><w:tcBorders>{_rule('bottom', 6)}</w:tcBorders></w:tcPr>"
    table.append(_xml("tblStylePr", 'w:type="firstRow"', inner))


def _run(text: str, bold: bool = False) -> str:
    lines = escape(printable(text), quote=False).split("\n")
    words = "<w:br/>".join(f'<w:t xml:space="preserve">{line}</w:t>' for line in lines)
    return f"<w:r>{'<w:rPr><w:b/></w:rPr>' * bold}{words}</w:r>"


def _field(paragraph: Any, code: str, value: int, bold: bool = False) -> None:
    """A number that Word keeps up to date when the author moves things."""
    paragraph._p.append(_xml("fldSimple", f'w:instr="{code}"', _run(str(value), bold)))


def _texts(table: blocks.Table) -> list[list[str]]:
    return [
        [cell_text(c) if j in table.prose else unbroken(cell_text(c)) for j, c in enumerate(row)]
        for row in table.shown
    ]


def _column_widths(table: blocks.Table) -> list[float]:
    """Inches for each column: its longest word, and a share of the rest by what it has to wrap."""
    least, most = [], []
    indents = [3 * isinstance(row[0], blocks.Level) for row in table.shown]  # in letters
    for j, (heading, *texts) in enumerate(zip(table.header, *_texts(table), strict=True)):
        cells = zip(texts, indents, strict=True)
        words = [
            width(word) + indent * (j == 0) for text, indent in cells for word in text.split(" ")
        ]
        words += [round(1.1 * width(word)) for word in heading.split()]
        least.append(0.12 + 0.072 * min(max(words, default=1), 22))
        longest = max([width(heading) // 2, *map(width, texts)])
        most.append(max(least[-1], 0.12 + 0.062 * min(longest, 45)))
    if not sum(least) < PAGE_WIDTH < sum(most):
        sizes = most if sum(most) <= PAGE_WIDTH else least
        return [size * PAGE_WIDTH / sum(sizes) for size in sizes]
    share = (PAGE_WIDTH - sum(least)) / (sum(most) - sum(least))
    return [low + share * (high - low) for low, high in zip(least, most, strict=True)]


class _Writer:
    def __init__(self, pictures: Mapping[str, blocks.Picture]) -> None:
        self.pictures = pictures
        self.word: Any = docx.Document()
        _define_styles(self.word)
        # python-docx searches all styles on every use of a name, which would dominate the time.
        self.style_ids = {name: self.word.styles[name].style_id for name in _STYLES}
        self.style_ids["List Bullet"] = self.word.styles["List Bullet"].style_id

    def fill(self, paragraph: Any, text: str, style: str, lead: str = "") -> Any:
        paragraph._p.style = self.style_ids[style]
        if lead:
            paragraph.add_run(printable(lead) + (" " if text else "")).bold = True
        if text:
            paragraph.add_run(printable(text))
        return paragraph

    def paragraph(self, text: str, style: str = "Normal", lead: str = "") -> Any:
        return self.fill(self.word.add_paragraph(), text, style, lead)

    def caption(self, kind: str, number: int, title: str, text: str = "") -> Any:
        paragraph = self.paragraph("", "Caption", f"{kind} ")
        _field(paragraph, f"SEQ {kind} \\* ARABIC", number, bold=True)
        paragraph.paragraph_format.keep_together = True
        return self.fill(paragraph, text, "Caption", f". {title}.")

    def grid(self, rows: int, widths: Sequence[float], style: str | None = None) -> Any:
        grid = self.word.add_table(rows, len(widths), style)
        grid.autofit, grid.alignment = False, WD_TABLE_ALIGNMENT.CENTER
        for column, inches in zip(grid.columns, widths, strict=True):
            column.width = Inches(inches)
        return grid

    def table(self, table: blocks.Table) -> None:
        """Its rows are written as XML, since python-docx takes ten times as long over a cell."""
        self.caption("Table", table.number, table.title).paragraph_format.keep_with_next = True
        rows, widths = [table.header, *_texts(table)], _column_widths(table)
        grid = self.grid(0, widths, "Journal Table")
        for i, row in enumerate(rows):
            # A short table stays on one page, and a long one leaves no lone row behind.
            keep = len(rows) <= 12 or i < 3 or i >= len(rows) - 2
            cells = f"<w:trPr><w:cantSplit/>{'' if i else '<w:tblHeader/>'}</w:trPr>"
            for j, (text, inches) in enumerate(zip(row, widths, strict=True)):
                style = self.style_ids["Table Text" if j in table.prose else "Table Number"]
                layout = f'<w:pStyle w:val="{style}"/>' + "<w:keepNext/>" * (keep and j == 0)
                if i and isinstance(table.rows[i - 1][j], blocks.Level):
                    layout += '<w:ind w:left="216"/>'
                cells += (
                    f'<w:tc><w:tcPr><w:tcW w:type="dxa" w:w="{Inches(inches).twips}"/></w:tcPr>'
                    f"<w:p><w:pPr>{layout}</w:pPr>{_run(text, bold=i == 0)}</w:p></w:tc>"
                )
            grid._tbl.append(_xml("tr", inner=cells))
        self.paragraph(table.footnote, "Note")

    def figure(self, figure: blocks.Figure) -> None:
        paragraph = self.paragraph("")
        paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
        paragraph.paragraph_format.keep_with_next = True
        paragraph.paragraph_format.space_before = Pt(8)
        picture = self.pictures[figure.name]
        inches = picture.width * min(1, 8.4 / picture.height)
        shape = paragraph.add_run().add_picture(io.BytesIO(picture.png), Inches(inches))
        shape._inline.attrib.update({f"dist{side}": "0" for side in "TBLR"})
        shape._inline.docPr.set("descr", printable(figure.title))
        self.caption("Figure", figure.number, figure.title, figure.caption)

    def shaded(self, count: int, colour: str) -> Any:
        (row,) = self.grid(1, [PAGE_WIDTH / count] * count).rows
        row._tr.get_or_add_trPr().append(_xml("cantSplit"))
        for cell in row.cells:
            shade = _xml("shd", f'w:val="clear" w:color="auto" w:fill="{colour}"')
            cell._tc.get_or_add_tcPr().append(shade)
        self.paragraph("", "Table Text")
        return row.cells

    def block(self, block: blocks.Block) -> None:
        match block:
            case blocks.Heading(text):
                self.paragraph(text, "Heading 2")
            case blocks.Paragraph(text, lead):
                self.paragraph(text, lead=lead)
            case blocks.Items(items, numbered=True):
                for index, item in enumerate(items, 1):
                    self.paragraph(f"{index}.", "Reference").add_run("\t" + item)
            case blocks.Items(items):
                for item in items:
                    self.paragraph(item, "List Bullet")
            case blocks.Code(text):
                self.paragraph(text, "Code")
            case blocks.Notice(title, items):
                (cell,) = self.shaded(1, "FDF8EC")
                self.fill(cell.paragraphs[0], "", "Normal", title)
                for item in items:
                    self.fill(cell.add_paragraph(), item, "List Bullet")
            case blocks.Headline(numbers):
                cells = self.shaded(len(numbers), "F3F6FA")
                for cell, (value, meaning) in zip(cells, numbers, strict=True):
                    self.fill(cell.paragraphs[0], value, "Headline")
                    self.fill(cell.add_paragraph(), meaning, "Note")
            case blocks.Table():
                self.table(block)
            case blocks.Figure():
                self.figure(block)
            case blocks.Calculator():
                self.paragraph("report.html has a calculator for this model.", "Note")


def render(document: blocks.Document, pictures: Mapping[str, blocks.Picture]) -> bytes:
    writer = _Writer(pictures)
    word = writer.word
    word.core_properties.title = printable(document.title)[:255]
    word.core_properties.author = word.core_properties.comments = ""
    page = word.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = (Mm(210) - Inches(PAGE_WIDTH)) // 2
    page.top_margin = page.bottom_margin = Mm(20)
    banner = document.banner and f"{document.banner} ·"
    footer = writer.fill(page.footer.paragraphs[0], "Page ", "Footer", banner)
    _field(footer, "PAGE", 1)

    writer.paragraph(document.title, "Title")
    writer.paragraph(document.subtitle, "Subtitle", banner)
    for section in document.sections:
        writer.paragraph(section.title, "Heading 1")
        for block in section.blocks:
            writer.block(block)
    out = io.BytesIO()
    word.save(out)
    return out.getvalue()
