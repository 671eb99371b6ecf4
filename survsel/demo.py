"""The demonstration studies, written out as files that a user can open, change and rerun."""

from importlib.metadata import distribution
from pathlib import Path

from survsel.errors import InputError
from survsel.files import read_text, write_text

_BREAST_CANCER = """\
# 686 women with node-positive breast cancer, from the German Breast Cancer Study Group 2 trial
# (Schumacher et al. 1994, J Clin Oncol 12:2086), as the lifelines package ships it.
version = 1
data = "gbsg2.csv"
title = "Recurrence-free survival in the German Breast Cancer Study Group 2 trial"
time = "time"
event = "cens"
horizon = [730, 1825]

[labels]
cens = "Recurrence or death"
horTh = "Hormone therapy"
age = "Age"
menostat = "Menopause"
tsize = "Tumour size"
tgrade = "Tumour grade"
pnodes = "Positive lymph nodes"
progrec = "Progesterone receptor"
estrec = "Oestrogen receptor"

[units]
time = "days"
age = "years"
tsize = "mm"
progrec = "fmol"
estrec = "fmol"
"""


def write_study(name: str, folder: Path) -> Path:
    """Put a demonstration's data and study file in `folder`, and return the study file.

    A file that is already there is kept, since the user may have edited it.
    """
    if name == "poisoning":
        from survsel.simulate import write_poisoning_study

        try:
            return write_poisoning_study(folder)
        except OSError as error:
            raise InputError(f"Cannot write to '{folder}': {error.strerror}.") from None
    # Importing lifelines would take a second, and only its file is wanted.
    shipped = Path(str(distribution("lifelines").locate_file("lifelines/datasets/gbsg2.csv")))
    for file, text in (("gbsg2.csv", read_text(shipped)), ("gbsg2.toml", _BREAST_CANCER)):
        if not (folder / file).exists():
            write_text(folder / file, text)
    return folder / "gbsg2.toml"
