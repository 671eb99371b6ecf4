"""Times adelie or Coxnet on each job folder named on standard input (written by peers.py).

It imports nothing of survsel, because adelie needs an environment with NumPy 1. Neither peer
standardizes as glmnet does, so both get standardized columns, made outside the timed call.
"""

import sys
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.timing import best_time

# A call that returns λ, the intercepts and the standardized coefficients; None if unsupported.
Fit = Callable[[], tuple[Any, Any, Any]] | None


def coxnet(job: dict[str, Any]) -> Fit:
    from sksurv.linear_model import CoxnetSurvivalAnalysis
    from sksurv.util import Surv

    lacking = {"weights", "strata", "start", "groups", "indptr"} & job.keys()
    if job["family"] != "cox" or job["ties"] == "efron" or job["l1_ratio"] == 0 or lacking:
        return None
    X, y = standardized(job), Surv.from_arrays(job["event"] > 0, job["y"])

    def fit() -> tuple[Any, Any, Any]:
        model = CoxnetSurvivalAnalysis(alphas=job["lambdas"], l1_ratio=job["l1_ratio"]).fit(X, y)
        return model.alphas_, np.zeros(len(model.alphas_)), model.coef_.T

    return fit


def adelie(job: dict[str, Any]) -> Fit:
    import adelie as ad

    if "groups" in job and job["l1_ratio"] < 1:  # it scales the ridge part by group size too
        return None
    X, y, family, weights = standardized(job), job["y"], job["family"], job.get("weights")
    # glmnet's Gaussian elastic net is the textbook one on an outcome of SD 1.
    unit = np.sqrt(np.cov(y, aweights=weights, ddof=0)) if family == "gaussian" else 1.0
    starts = np.unique(job["groups"], return_index=True)[1] if "groups" in job else None

    def fit() -> tuple[Any, Any, Any]:
        if family == "cox":
            glm = ad.glm.cox(
                job.get("start", np.zeros_like(y)),
                y,
                job["event"],
                strata=job["strata"].astype(int) if "strata" in job else None,
                weights=weights,
                tie_method=job["ties"],
            )
        else:
            glm = getattr(ad.glm, family)(y / unit, weights=weights)
        state = ad.grpnet(
            ad.matrix.sparse(X) if sparse.issparse(X) else X,
            glm,
            groups=starts,
            alpha=job["l1_ratio"],
            lmda_path=job["lambdas"] / unit,
            intercept=family != "cox",
            early_exit=False,  # it would otherwise leave the shared grid unfinished
            progress_bar=False,
        )
        return state.lmdas * unit, state.intercepts * unit, state.betas * unit

    return fit


def standardized(job: dict[str, Any]) -> Any:
    n, p = len(job["y"]), len(job["scale"])
    if "indptr" not in job:
        return np.asfortranarray(job["x"].reshape(p, n).T / job["scale"])
    indices, indptr = job["indices"].astype(np.int32), job["indptr"].astype(np.int32)
    values = job["x"] / np.repeat(job["scale"], np.diff(indptr))
    return sparse.csc_matrix((values, indices, indptr), shape=(n, p))


def run(prepare: Callable[[dict[str, Any]], Fit], folder: Path) -> str:
    job: dict[str, Any] = dict(
        line.split(": ") for line in (folder / "job").read_text().splitlines()
    )
    job |= {file.name: np.fromfile(file) for file in folder.iterdir() if file.name != "job"}
    job["l1_ratio"] = float(job["l1_ratio"])
    fit = prepare(job) if job["task"] == "path" else None
    if fit is None:
        return "unsupported"
    seconds, (lambdas, intercepts, coef) = best_time(fit, float(job["budget"]))
    coef = coef.toarray() if sparse.issparse(coef) else coef
    np.column_stack([lambdas, intercepts, coef / job["scale"]]).tofile(folder / "answer")
    return str(seconds)


def serve(package: str) -> None:
    warnings.simplefilter("ignore")
    print(package, version(package), flush=True)
    for line in sys.stdin:
        try:
            reply = run({"adelie": adelie, "scikit-survival": coxnet}[package], Path(line.strip()))
        except (ArithmeticError, RuntimeError, ValueError) as error:
            reply = f"failed: {error}"
        print(reply.replace("\n", " "), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
