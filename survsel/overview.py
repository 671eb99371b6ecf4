"""What `inspect` found, as text for a terminal or a notebook."""

import io
import shlex
import shutil
from dataclasses import dataclass, fields
from typing import Any

from survsel.data.findings import listing
from survsel.data.inspection import Inspection, inspect
from survsel.report.text import printable
from survsel.settings import Settings

_MOST_COLUMNS = 300


@dataclass(frozen=True)
class Overview(Inspection):
    """Each column's role and gaps, the findings, what would stop `select`, and likely outcomes."""

    @classmethod
    def of(cls, data: Any, settings: Settings) -> "Overview":
        found = inspect(data, settings)
        return cls(**{part.name: getattr(found, part.name) for part in fields(found)})

    def __str__(self) -> str:
        from rich import box
        from rich.console import Console
        from rich.table import Table

        out, width = io.StringIO(), max(shutil.get_terminal_size((100, 24)).columns, 60)
        plain: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False}
        console = Console(file=out, width=width, color_system=None, force_jupyter=False, **plain)
        console.print(printable(self.source.describe()), end="\n\n")

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for heading in ("Column", "Read as", "Missing", "Values"):
            side: Any = "right" if heading == "Missing" else "left"
            table.add_column(heading, justify=side, overflow="fold")
        for column in self.columns[:_MOST_COLUMNS]:
            missing = f"{column.missing:,}" if column.missing else ""
            table.add_row(printable(column.name), column.role, missing, printable(column.detail))
        console.print(table)
        if (hidden := len(self.columns) - _MOST_COLUMNS) > 0:
            console.print(f"... and {hidden:,} more columns, which --json lists.")

        findings = [finding.message for finding in self.findings] or ["None."]
        likely = [
            f"--{option} {listing([shlex.quote(name) for name in names], quote=False)}"
            for option, names in self.outcomes.items()
            if names
        ]
        for heading, items in (
            ("Findings", findings),
            ("To settle before selecting", self.refusals),
            ("Columns that look like the outcome", likely),
        ):
            if items:
                bullets = Table.grid(padding=(0, 1))
                bullets.add_column()
                bullets.add_column(overflow="fold")
                for item in items:
                    bullets.add_row("-", printable(item))
                console.print(f"\n{heading}:", bullets, sep="\n")
        return "\n".join(line.rstrip() for line in out.getvalue().splitlines())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))
