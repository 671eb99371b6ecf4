"""A referee: how far anyone's coefficients are from the optimum of glmnet's objective.

Written in plain NumPy and, on purpose, sharing no code with the solver that it judges.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

Gradient = Callable[[np.ndarray], np.ndarray]

_INVERSE_LINK: dict[str, Any] = {"gaussian": np.positive, "binomial": expit, "poisson": np.exp}


def column_sd(X: Any, weights: np.ndarray | None = None) -> np.ndarray:
    """Weighted standard deviations with divisor n, as glmnet takes them."""
    share = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / np.sum(weights)
    if sparse.issparse(X):
        return np.sqrt(np.maximum(share @ X.power(2) - (share @ X) ** 2, 0))
    shifted = X - X[0]  # makes a constant column's SD exactly 0
    return np.sqrt(share @ (shifted - share @ shifted) ** 2)


def scores(
    X: Any,
    y: Any,
    family: str,
    intercepts: np.ndarray,
    coef: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    offset: np.ndarray | None = None,
    ties: str = "breslow",
    strata: np.ndarray | None = None,
    intercept: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Minus the mean loss's gradient: (L,) for the intercept, (L, p) for centred columns."""
    n = X.shape[0]
    share = np.full(n, 1 / n) if weights is None else weights / np.sum(weights)
    eta = np.asarray(X @ coef.T).T + np.reshape(intercepts, (-1, 1))
    if offset is not None:
        eta += offset
    if family == "cox":
        residual = _cox_residuals(y, share, eta, ties, strata)
    else:
        residual = share * (np.asarray(y, float) - _INVERSE_LINK[family](eta))
    total = residual.sum(axis=1)
    if not intercept:
        return np.zeros_like(total), np.asarray(residual @ X)
    return total, np.asarray(residual @ X) - np.outer(total, share @ X)


def kkt_violation(
    X: Any,
    y: Any,
    family: str,
    lambdas: Any,
    intercepts: Any,
    coef: Any,
    *,
    penalty: str = "lasso",
    concavity: float | None = None,
    l1_ratio: float = 1.0,
    penalty_factor: Any = None,
    standardize: bool = True,
    groups: Any = None,
    lower: Any = None,
    upper: Any = None,
    exclude: Any = None,
    **model: Any,
) -> np.ndarray:
    """The worst violation of the optimality conditions at each λ, as a share of λ.

    The keywords are `fit_path`'s. At λ = 0 the violation is returned undivided.
    """
    X = X if sparse.issparse(X) else np.asarray(X, float)
    lambdas, coef = np.asarray(lambdas, float)[:, None], np.asarray(coef, float)
    p = X.shape[1]
    sd = column_sd(X, model.get("weights"))
    scale = np.where(sd > 0, sd, 1.0) if standardize else np.ones(p)
    factor, excluded = _factors(p, penalty_factor, exclude)

    intercept_score, score = scores(X, y, family, np.asarray(intercepts, float), coef, **model)
    beta = coef * scale
    ridge = lambdas * factor * (1 - l1_ratio) / _ridge_divisor(y, family, model)
    score = np.where(excluded | (sd == 0), 0.0, score / scale - ridge * beta)
    bound = lambdas * factor * l1_ratio * ~excluded
    if penalty != "lasso":
        size = np.abs(beta)
        if groups is not None:
            same = np.equal.outer(groups, groups)
            size = np.sqrt(beta**2 @ same / same.sum(axis=0))
        bound = _concave_slope(penalty, concavity, size, bound)

    if groups is None:
        # What a small step up, or down, would gain; a step past a limit is not available.
        up = score - np.where(beta >= 0, bound, -bound)
        down = -score - np.where(beta <= 0, bound, -bound)
        if upper is not None:
            up[coef >= np.asarray(upper) * (1 - 1e-9)] = 0
        if lower is not None:
            down[coef <= np.asarray(lower) * (1 - 1e-9)] = 0
        worst = np.maximum(up, down).max(axis=1, initial=0)
    else:
        worst = _worst_group(score, beta, bound, np.asarray(groups))
    return np.maximum(worst, np.abs(intercept_score)) / np.where(lambdas > 0, lambdas, 1).ravel()


def implied_lambda(
    X: np.ndarray,
    y: Any,
    family: str,
    intercept: float,
    coef: np.ndarray,
    *,
    l1_ratio: float,
    penalty_factor: np.ndarray,
    lower: np.ndarray | None,
    upper: np.ndarray | None,
    **model: Any,
) -> float:
    """The λ at which these coefficients are optimal; NaN if none of them tells.

    Each penalized coefficient that is neither 0 nor at a limit gives one value: this is the median.
    """
    sd = column_sd(X, model.get("weights"))
    factor, _ = _factors(len(coef), penalty_factor, None)
    free = (coef != 0) & (factor > 0) & (sd > 0)
    for limit in (lower, upper):
        if limit is not None:
            free &= ~np.isclose(coef, limit, atol=0)
    if not free.any():
        return np.nan
    score = scores(X, y, family, np.array([intercept]), coef[None], **model)[1][0]
    ridge = (1 - l1_ratio) * coef * sd / _ridge_divisor(y, family, model)
    slope = sd * factor * (l1_ratio * np.sign(coef) + ridge)
    return float(np.median(score[free] / slope[free]))


def _factors(p: int, penalty_factor: Any, exclude: Any) -> tuple[np.ndarray, np.ndarray]:
    factor = np.ones(p) if penalty_factor is None else np.array(penalty_factor, float)
    excluded = np.isinf(factor)
    if exclude is not None:
        excluded[exclude] = True
    factor[excluded] = 1
    return factor * p / factor.sum(), excluded


def _concave_slope(name: str, gamma: float | None, size: np.ndarray, at_0: np.ndarray) -> Any:
    """Of MCP or SCAD, where the lasso's would be `at_0`."""
    gamma = gamma or {"mcp": 3.0, "scad": 3.7}[name]
    return np.clip((gamma * at_0 - size) / (gamma - (name == "scad")), 0, at_0)


def _ridge_divisor(y: Any, family: str, model: dict[str, Any]) -> float:
    """glmnet divides the ridge part of a Gaussian penalty by the outcome's SD."""
    if family != "gaussian":
        return 1.0
    weights, offset = model.get("weights"), model.get("offset")
    target = np.asarray(y, float) - (0 if offset is None else offset)
    if model.get("intercept", True):
        target = target - np.average(target, weights=weights)
    return float(np.sqrt(np.average(target**2, weights=weights)))


def _worst_group(
    score: np.ndarray, beta: np.ndarray, bound: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    worst = np.zeros(len(score))
    for label in np.unique(groups):
        columns = np.flatnonzero(groups == label)
        radius = bound[:, columns].max(axis=1) * np.sqrt(columns.size)
        norm = np.linalg.norm(beta[:, columns], axis=1)
        pull = beta[:, columns] * (radius / np.where(norm > 0, norm, 1))[:, None]
        gap = np.linalg.norm(score[:, columns] - pull, axis=1)
        worst = np.maximum(worst, np.where(norm > 0, gap, gap - radius))
    return worst


def _cox_residuals(
    y: Any, share: np.ndarray, eta: np.ndarray, ties: str, strata: np.ndarray | None
) -> np.ndarray:
    """Weighted martingale residuals, one row for each row of eta."""
    labels = np.zeros(len(share)) if strata is None else np.asarray(strata)
    residual = np.zeros_like(eta)
    for label in np.unique(labels):
        rows = np.flatnonzero((labels == label) & (share > 0))
        if y.event[rows].any():
            of_stratum = _stratum_residuals(y[rows], share[rows], ties)
            for point, out in zip(eta, residual, strict=True):
                out[rows] = of_stratum(point[rows])
    return residual


def _stratum_residuals(y: Any, share: np.ndarray, ties: str) -> Gradient:
    failed = np.flatnonzero(y.event)
    failed = failed[np.argsort(y.time[failed])]
    times, first, when, tied = np.unique(
        y.time[failed], return_index=True, return_inverse=True, return_counts=True
    )
    # A row is at risk at times[enters:leaves].
    leaves = np.searchsorted(times, y.time, "right")
    enters = np.zeros_like(leaves) if y.start is None else np.searchsorted(times, y.start, "right")
    mean_share = (np.bincount(when, share[failed]) / tied)[when]
    gone = (np.arange(failed.size) - first[when]) / tied[when] * (ties == "efron")
    # Sums of positive terms only: a difference of running sums would cancel under late entry.
    follow_up, spans = _as_spans(enters, leaves, times.size)

    def residuals(eta: np.ndarray) -> np.ndarray:
        # A saturated fit's risks outrun float64. Where there is a wider type, it reaches e^11000.
        risk = share * np.exp(eta - eta.max(), dtype=np.longdouble if np.ptp(eta) > 600 else float)
        at_risk = (risk @ follow_up) @ spans
        jump = mean_share / (at_risk[when] - gone * np.add.reduceat(risk[failed], first)[when])
        exposure = follow_up @ (spans @ np.add.reduceat(jump, first))
        exposure[failed] -= np.add.reduceat(jump * gone, first)[when]
        return share * y.event - risk * exposure

    return residuals


def _as_spans(enters: np.ndarray, leaves: np.ndarray, count: int) -> tuple[Any, Any]:
    """Sparse 0/1 matrices, rows × spans and spans × times, whose product says who is at risk when.

    The spans are the nodes of a binary tree over the times, so a row needs O(log count) of them.
    """
    rows, used, times, above = [], [], [], []
    low, high, time = enters + count, leaves + count, np.arange(count)
    for level in range((2 * count).bit_length()):
        left, right = (np.flatnonzero((low < high) & (edge % 2 == 1)) for edge in (low, high))
        rows += [left, right]
        used += [low[left], high[right] - 1]
        low, high = (low + 1) // 2, high // 2
        times.append(time)
        above.append((time + count) >> level)

    def ones(down: list[np.ndarray], across: list[np.ndarray], shape: tuple[int, int]) -> Any:
        where = np.concatenate(down), np.concatenate(across)
        return sparse.csr_array((np.ones(where[0].size), where), shape)

    return ones(rows, used, (enters.size, 2 * count)), ones(above, times, (2 * count, count))
