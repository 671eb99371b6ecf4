"""`cross_validate`: choosing λ as cv.glmnet does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from inspect import signature
from itertools import starmap
from multiprocessing.pool import ThreadPool
from typing import Any

import lazy_loader as lazy
import numpy as np
from threadpoolctl import ThreadpoolController

from survsel.errors import InputError, suggestion
from survsel.glm import turning
from survsel.glm.checks import codes, whole_number
from survsel.glm.compression import Compression
from survsel.glm.fold_fit import GAMMAS, FoldFit, Shared
from survsel.glm.folds import make_folds
from survsel.glm.measures import FoldScorer, badness, mean_over_folds
from survsel.glm.path_fit import PathFit
from survsel.glm.problem import Problem
from survsel.glm.result import Path
from survsel.glm.solver.loan import NO_LOAN

#: Below this many values in X, starting threads costs more than it saves.
_WORTH_THREADS = 50_000
_FIT_KEYWORDS = set(signature(Problem).parameters)


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """A path, and its cross-validated score at each λ.

    Attributes
    ----------
    path : Path
        Fitted on all rows.
    mean, se : arrays of shape (L,)
        The score and its standard error; for a relaxed path, at `gamma_min`.
    index_min, index_1se : int
        The largest λ with the best score, and the largest within one standard error of that.
    gamma_min, gamma_1se : float
        The blends that go with them. 1 unless the path is relaxed.
    folds : array of shape (n,), or (repeats, n)
    means, ses : arrays of shape (1, L), or (5, L) for a relaxed path
        The same by γ, from 1 down to 0.
    """

    path: Path
    measure: str
    mean: np.ndarray
    se: np.ndarray
    index_min: int
    index_1se: int
    gamma_min: float
    gamma_1se: float
    folds: np.ndarray
    means: np.ndarray
    ses: np.ndarray

    @classmethod
    def choose(
        cls,
        path: Path,
        measure: str,
        means: np.ndarray,
        ses: np.ndarray,
        folds: np.ndarray,
        points: int | None = None,
    ) -> "CrossValidation":
        """With λ and γ chosen among the first `points` λs."""
        # Flattened so that the first of equals has the largest λ, and then the largest gamma.
        flat = badness(measure, means)[:, :points].T.ravel()
        best = int(flat.argmin())
        near = int(np.argmax(flat <= flat[best] + np.nan_to_num(ses.T.ravel()[best])))
        index_min, gamma_min = divmod(best, len(means))
        index_1se, gamma_1se = divmod(near, len(means))
        return cls(
            path, measure, means[gamma_min], ses[gamma_min], index_min, index_1se,
            GAMMAS[gamma_min], GAMMAS[gamma_1se], folds, means, ses,
        )  # fmt: skip

    def within(self, points: int) -> "CrossValidation":
        """The same scores, with λ and γ chosen among the first `points` λs."""
        return self.choose(self.path, self.measure, self.means, self.ses, self.folds, points)

    def best_at(self, index: int) -> tuple[float, float]:
        """The best γ at one λ, and its score with the sign that makes less better."""
        scores = badness(self.measure, self.means[:, index])
        return GAMMAS[int(scores.argmin())], float(scores.min())

    @property
    def lambda_min(self) -> float:
        return float(self.path.lambdas[self.index_min])

    @property
    def lambda_1se(self) -> float:
        return float(self.path.lambdas[self.index_1se])

    def __repr__(self) -> str:
        df = self.path.df
        return (
            f"CrossValidation({self.path.family}, {self.measure} {self.mean[self.index_min]:.4g} "
            f"at lambda_min={self.lambda_min:.4g} with {df[self.index_min]} columns, "
            f"lambda_1se={self.lambda_1se:.4g} with {df[self.index_1se]})"
        )


def cross_validate(
    X: Any,
    y: Any,
    family: str | None = None,
    *,
    folds: Any = 10,
    repeats: int = 1,
    stratify: bool = True,
    clusters: Any = None,
    measure: str = "deviance",
    grouped: bool = True,
    seed: Any = 0,
    n_jobs: int | None = None,
    stop_early: bool = False,
    start_late: bool = False,
    fold_factors: Callable[[np.ndarray], Any] | None = None,
    **fit_arguments: Any,
) -> CrossValidation:
    """Fit a path, and score each of its λs on held-out rows.

    As in cv.glmnet, without `lambdas` each fold builds its own path, which is interpolated at the
    λs of the full fit. Other keywords are those of `fit_path`.

    Parameters
    ----------
    folds : int, or labels of shape (n,) or (repeats, n)
    repeats : int
        Draws of the folds. Their means are averaged, and so are their squared standard errors.
    stratify : bool
        Spread the events (Cox, binomial) evenly over drawn folds.
    clusters : array of shape (n,), optional
        Rows with the same label share a drawn fold.
    measure : str
        "deviance" for any family; "mse" or "mae" except for Cox; "class" or "auc" for binomial; "C"
        for Cox. With under 10 rows a fold, "auc" becomes "deviance".
    grouped : bool
        As in cv.glmnet: if false, the standard error is over rows, and the Cox deviance is that of
        the held-out rows alone.
    n_jobs : int, optional
        Threads. By default, all cores unless the data are small. The result does not depend on it.
    stop_early : bool
        End the path once the score is clearly past its best, which skips the costly tail.
    start_late : bool
        For the deviance of a lasso, group lasso or ridge on tall data: leave NaN for the large λs
        that are clearly before the best. `lambda_1se` may then be too small.
    fold_factors : callable, optional
        For penalty factors that are learned from the outcome, as the adaptive lasso's are. Given a
        mask of a fold's training rows, it returns that fold's factors, on the scale of
        `penalty_factor`.
    """
    for name in fit_arguments.keys() - _FIT_KEYWORDS:
        hint = " The mix is l1_ratio." if name == "alpha" else suggestion(name, _FIT_KEYWORDS)
        raise TypeError(f"cross_validate has no keyword '{name}'.{hint}")
    problem = Problem(X, y, family, **fit_arguments)
    ids = _fold_ids(problem, folds, repeats, stratify, clusters, seed)
    sizes = ids.max(axis=1) + 1
    weights = np.array([np.bincount(row, problem.family.weights, sizes.max()) for row in ids])
    if (np.count_nonzero(weights, axis=1) < 2).any():
        raise InputError("Every row with any weight is in the same fold. At least 2 are needed.")
    n, p = problem.X.shape
    scorer = FoldScorer(problem.family, measure, grouped, n / sizes[0])
    with _workers(n_jobs, n * p) as run:
        compression, tall = Compression.of(problem), turning.is_tall(n, p)
        full = PathFit(problem, problem.family, compression)
        if tall:
            full.advance()
        end = turning.first_look(full, n, p) if stop_early else len(full.grid)
        shared = Shared(
            problem, compression, scorer, fold_factors, full.lend(end) if tall else NO_LOAN
        )
        late, ridged = start_late and tall and _aic_guides(shared), p * (problem.l1_ratio == 0)
        first = turning.late_start(full, ridged) if late else 0
        # By repeat, fold, the score or its square, γ and λ. A fold without weight has none.
        gammas = len(GAMMAS) if problem.relax else 1
        scores = np.full((*weights.shape, 2, gammas, len(full.grid)), np.nan)

        def fold_fits(first: int) -> list[FoldFit]:
            folds = np.argwhere(weights).tolist()
            given = replace(shared, loan=full.head_start(shared.loan, first)) if first else shared
            return [FoldFit(given, ids[r], fold, scores[r, fold], first) for r, fold in folds]

        parts = fold_fits(first)
        while True:
            if not tall:
                full.advance(full.grid[end - 1] if end < len(full.grid) else 0.0)
            lambdas = full.solved()[:end]
            last = end >= len(full.grid) or len(lambdas) < end
            if last or tall:
                full.release()
            list(run(FoldFit.extend, [(part, lambdas, last) for part in parts]))
            so_far = scores[..., : len(lambdas)]
            if last or not (end := turning.next_look(so_far[:, :, 0], weights, scorer.name, n * p)):
                break
        full.release()
        for part in parts:
            part.release()
        if first and not turning.began_in_time(so_far[:, :, 0, :, first:], weights, ridged):
            list(run(FoldFit.extend, [(part, lambdas[:first], True) for part in fold_fits(0)]))
        path = full.path(len(lambdas))
    mean, se = _summarise(so_far, weights, scorer, np.count_nonzero(problem.family.weights))
    return CrossValidation.choose(path, scorer.name, mean, se, ids[0] if len(ids) == 1 else ids)


def _aic_guides(shared: Shared) -> bool:
    """Whether the whole path's AIC estimates the score, and each fold has a grid of its own."""
    problem = shared.problem
    plain = (
        problem.penalty == "lasso"
        and problem.l1_ratio in (0, 1)
        and problem.max_features >= problem.X.shape[1]
        and not (problem.relax or shared.factors)
    )
    return plain and problem.lambdas is None and shared.scorer.name == "deviance"


def _fold_ids(
    problem: Problem, folds: Any, repeats: int, stratify: bool, clusters: Any, seed: Any
) -> np.ndarray:
    n = problem.X.shape[0]
    repeats = whole_number(repeats, "repeats", 1)
    if isinstance(seed, int | np.integer):
        whole_number(seed, "seed", 0)
    if not hasattr(folds, "__len__"):
        rng, classes = np.random.default_rng(seed), problem.family.classes() if stratify else None
        draws = [
            make_folds(n, folds, classes=classes, clusters=clusters, seed=rng)
            for _ in range(repeats)
        ]
        return np.array(draws)
    if repeats > 1:
        raise InputError("repeats cannot be combined with given folds. Give a row of ids a repeat.")
    if isinstance(folds, list) and any(isinstance(fold, tuple) for fold in folds):
        raise InputError("folds takes a count or one fold id per row, not (train, test) pairs.")
    return np.array([codes(row, "folds", n)[1] for row in np.atleast_2d(folds)])


def _summarise(
    scores: np.ndarray, weights: np.ndarray, scorer: FoldScorer, rows: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The mean score and its standard error, by γ and λ."""
    score, square = scores[:, :, 0], scores[:, :, 1]
    mean, shares = mean_over_folds(score, weights)
    if np.isnan(shares).all(axis=(1, 2, 3)).any():
        raise InputError(f"No fold holds a pair that {scorer.name} can compare. Use fewer folds.")
    with np.errstate(all="ignore"):
        spread = (score - mean[:, None]) ** 2 + (square - score**2 if scorer.by_row else 0.0)
        units = rows if scorer.by_row else (shares > 0).sum(axis=1)
        variance = np.nansum(shares * spread, axis=1) / (units - 1)
    variance[np.isnan(mean)] = np.nan
    return mean.mean(axis=0), np.sqrt(variance.mean(axis=0))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _workers(n_jobs: int | None, size: int) -> Iterator[Callable[..., Any]]:
    """A `starmap` over threads. BLAS keeps to one, so it neither competes nor changes the sums."""
    if n_jobs is None or n_jobs == -1:
        n_jobs = lazy.load("joblib").cpu_count() if size > _WORTH_THREADS else 1
    with _thread_pools().limit(limits=1, user_api="blas"):
        if whole_number(n_jobs, "n_jobs", 1) == 1:
            yield starmap
            return
        with ThreadPool(n_jobs) as pool:  # Its threads do not hold up an exit after Ctrl-C.
            yield partial(pool.starmap, chunksize=1)
