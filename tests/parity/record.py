"""Record the reference answers again, after a change to cases.py.

    python tests/parity/record.py RSCRIPT ADELIE_PYTHON

RSCRIPT needs glmnet 5.0, survival, cmprsk and jsonlite.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cases import COXPH, FIXTURES, GLMNET, GROUPS

HERE = Path(__file__).parent


def describe(case):
    parts = {"family": case.family, "x": case.X, "y": case.y, "folds": case.folds}
    if case.family == "cox":
        y = case.y
        parts |= {"y": y.time, "event": y.event, "start": y.start, "competing": y.competing}
    return {k: v for k, v in (parts | case.options | case.scoring).items() if v is not None}


def record(program, command, cases):
    with TemporaryDirectory() as folder:
        asked, answered = Path(folder, "cases.json"), Path(folder, "answers.json")
        text = json.dumps({n: describe(c) for n, c in cases.items()}, default=np.ndarray.tolist)
        asked.write_text(text.replace("Infinity", "1e999"))
        subprocess.run([*command, asked, answered], check=True)
        answers = json.loads(answered.read_text())
    flat = {f"{n}:{k}": np.array(v) for n, answer in answers.items() for k, v in answer.items()}
    np.savez_compressed(FIXTURES / f"{program}.npz", **flat)


if __name__ == "__main__":
    rscript, adelie_python = sys.argv[1:]
    record("r", [rscript, HERE / "record.R"], GLMNET | COXPH)
    record("adelie", [adelie_python, HERE / "record_adelie.py"], GROUPS)
