"""A result as a folder of files, written all or not at all."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from survsel.report import folder as folders

if TYPE_CHECKING:
    from survsel.analysis.result import Analysis
    from survsel.analysis.revalidation import Revalidation
    from survsel.report.captions import Reported

_ALWAYS = ("report.html", "report.docx", "result.json", "model.json")
_CARDS = ("card.html", "card.docx")
_STUDY, _SECOND_STUDY = "study.toml", "study-as-run.toml"


def _study_name(folder: Path, inputs: Collection[Path]) -> str:
    """The study file that is being run is an input, so the record of this run goes beside it."""
    return _SECOND_STUDY if folders.is_input(folder / _STUDY, inputs) else _STUDY


def check(
    folder: str | os.PathLike[str], inputs: Collection[Path] = (), keeps_predictions: bool = False
) -> None:
    """Refuse, before the long work, a folder that could not take the report."""
    folder = Path(folder)
    if keeps_predictions:
        from survsel.report import predictions

        predictions.check_target(predictions_file(folder), list(inputs))
    earlier = [n for n in folders.recorded(folder) if not folders.is_input(folder / n, inputs)]
    study = [
        name
        for name in [_study_name(folder, inputs)]
        if not folders.is_input(folder / name, inputs)
    ]
    folders.check(
        folder, [*_ALWAYS, *study, *(n for n in earlier if "/" in n or n in _CARDS)], inputs
    )


def predictions_file(folder: Path) -> Path:
    """Beside the folder, so that sharing a report shares no patient."""
    whole = Path(os.path.abspath(folder))
    return whole.with_name(f"{whole.name}-predictions.csv")


def _rendered(result: Reported) -> dict[str, bytes]:
    from survsel.report import canvas, html, spreadsheet, word
    from survsel.report.blocks import Table
    from survsel.report.sections import compose

    document = compose(result)
    pictures = canvas.pictures(document, result.settings.jobs)
    stored = json.dumps(result.to_dict(), indent=1, ensure_ascii=False, allow_nan=False)
    files = {
        "report.html": html.page(document, pictures).encode(),
        "report.docx": word.render(document, pictures),
        "result.json": (stored + "\n").encode(),
    }
    for stem, picture in pictures.items():
        files[f"figures/{stem}.svg"], files[f"figures/{stem}.png"] = picture.svg, picture.png
    for table in document.every(Table):
        files[f"tables/{table.name}.csv"] = spreadsheet.render(table, document.banner)
    return files


def save_validation(result: Revalidation, folder: Path, inputs: Collection[Path] = ()) -> None:
    """Under its own manifest, it can never replace the report that the model came with."""
    files = _rendered(result)
    if result.recalibrated is not None:
        files["model.json"] = result.recalibrated.to_json().encode()
    folders.write(folder, files, inputs, ".survsel-validation.json")


def save(analysis: Analysis, folder: str | os.PathLike[str], inputs: Collection[Path] = ()) -> None:
    """Write the report, its figures and tables, the result, the model and the study file.

    `inputs` are the files that the analysis read. They are never replaced.
    """
    from survsel import studyfile
    from survsel.report import html, predictions, word
    from survsel.report.sections import card

    folder = Path(folder)
    check(folder, inputs, analysis.predictions is not None)
    files = _rendered(analysis) | {"model.json": analysis.model.to_json().encode()}
    if analysis.score:
        files["card.html"] = html.page(page := card(analysis), {}).encode()
        files["card.docx"] = word.render(page, {})
    data = next((path for path in inputs if path.name == analysis.source.name), None)
    study = studyfile.study_text(analysis.settings, data, folder).encode()
    name = _study_name(folder, inputs)
    needless = name != _STUDY and (folder / _STUDY).read_bytes() == study
    if not needless and not folders.is_input(folder / name, inputs):
        files[name] = study
    folders.write(folder, files, inputs)
    if analysis.predictions is not None:
        predictions.save(analysis.predictions, predictions_file(folder))
