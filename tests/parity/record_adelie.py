"""adelie's converged group lasso for each case. Run by record.py in adelie's own environment."""

import json
import sys
from pathlib import Path

import adelie as ad
import numpy as np


def solve(case):
    X, y, family = np.array(case["x"]), np.array(case["y"], float), case["family"]
    weights = np.array(case.get("weights", np.ones(len(y))))
    weights /= weights.sum()
    centred = X - weights @ X
    scale = np.sqrt(weights @ centred**2)
    if family == "cox":
        event = np.array(case["event"], float)
        glm = ad.glm.cox(np.zeros_like(y), y, event, weights=weights, tie_method="breslow")
    else:
        glm = getattr(ad.glm, family)(y, weights=weights)
    state = ad.grpnet(
        np.asfortranarray(centred / scale),
        glm,
        groups=np.unique(case["groups"], return_index=True)[1],
        lmda_path=np.array(case["lambdas"]),
        intercept=family != "cox",
        tol=1e-22,
        irls_tol=1e-20,
        early_exit=False,
        progress_bar=False,
    )
    coef = state.betas.toarray() / scale
    intercept = (state.intercepts - coef @ (weights @ X)) * (family != "cox")
    return {"coef": coef.tolist(), "intercept": intercept.tolist()}


asked, answered = map(Path, sys.argv[1:])
answers = {name: solve(case) for name, case in json.loads(asked.read_text()).items()}
answered.write_text(json.dumps(answers | {"versions": {"adelie": ad.__version__}}))
