"""The path as the kernels hold it, and the questions they ask of its recent points."""

from typing import Annotated, NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Floats, Ints, routine, scalars
from survsel.glm._compiled.vectors import fill
from survsel.glm.penalty import Penalty, crosses, is_free, is_open, norm
from survsel.glm.solver.quadratic import Quadratic, crowding

#: Points that are certified together, and the most that go through one matrix product.
BLOCK = 8
#: Points that are held in full: a block, and the three before it.
RING = BLOCK + 3

#: A column is worked on if its gradient is heading for this share of what it needs to enter.
_SCREEN = 0.88

# Of a point's best iterate so far: also how often the step from it may yet be shortened, and
# whether one has had to be undone.
_BEST = scalars(objective=float, gap=float, shortenings=int, failed=bool)


class PathState(NamedTuple):
    """A point is one λ with its solution. Point k is in row k of a table, modulo its length."""

    lambdas: Floats  # point 0 is the fit without any penalized column
    loss: Floats
    kkt: Floats
    certified: FloatRows  # beta of the columns `ever_in`
    n_ever_in: Ints  # one value
    residual: FloatRows  # the loss's gradient in eta, for the last BLOCK points
    beta: FloatRows  # standardised, for the last RING points; the intercept is the last column
    gradient: FloatRows  # of the loss in beta
    anchor: Ints  # one value: the latest point whose gradient was worked out on every column
    anchor_residual: Floats
    anchor_gradient: Floats
    ahead: Floats  # a beta at which to take a concave penalty's weights
    pending: Ints  # the points that are still being solved
    best: Annotated[np.ndarray, _BEST, 1]  # for each of those
    best_beta: FloatRows
    best_gradient: FloatRows
    ever_in: Ints  # the intercept, and then the columns as they entered
    ever_in_at: Ints  # column -> its place there plus 1, or 0
    working: Ints  # the working set
    screened_out: Ints
    doubtful: Ints  # those of them that may have to enter
    forced: Ints  # column -> whether screening has wrongly left it out
    nonzero: Ints  # room for a list of columns


def new_path(n: int, p: int, points: int, residuals: np.ndarray) -> PathState:
    in_step = BLOCK if n > 1.5 * p else 1
    return PathState._make([
        *np.empty((3, points)), np.empty((points, min(p, 2 * n + 64))), np.empty(1, np.int64),
        residuals[1:], *np.empty((2, RING, p)), np.empty(1, np.int64), residuals[0],
        *np.empty((2, p)), np.empty(BLOCK, np.int64),
        np.empty(in_step, _BEST), *np.empty((2, in_step, p)), *np.empty((7, p), np.int64),
    ])  # fmt: skip


def start_path(path: PathState, start: np.ndarray) -> None:
    """Empty it, with `start` as the guess at point 0."""
    for table in (path.lambdas, path.loss, path.kkt, path.gradient, path.ever_in_at, path.forced):
        table.fill(0)
    path.beta[0], path.ever_in[0] = start, len(start) - 1
    path.ever_in_at[-1] = path.n_ever_in[0] = 1


def widened(path: PathState) -> PathState:
    """With room for more columns to enter."""
    width = path.certified.shape[1]
    more = min(width, len(path.ever_in) - width)
    return path._replace(certified=np.pad(path.certified, ((0, 0), (0, more))))


@routine
def screen(
    penalty: Penalty, model: Quadratic, path: PathState, first: int, last: int, blind: bool
) -> int:
    """Split the columns into those to work on for points first..last, and the rest.

    Returns the number to work on. A wrong guess costs time only: the rest are certified afterwards.
    It is `blind` if no point is known nearby.
    """
    working, rest, forced = path.working, path.screened_out, path.forced
    known, older = max(first - 1, 0), max(first - 3, 0)
    beta, lam = path.beta[known % RING], path.lambdas[last]
    latest, earlier = path.gradient[known % RING], path.gradient[older % RING]
    span = path.lambdas[older] - path.lambdas[known]
    ahead = min((path.lambdas[known] - lam) / span, 4.0) if span > 0 else 0.0
    # Few columns, or a block's worth of products, are cheaper than a second look.
    everything = blind or working.size * path.residual.shape[1] < 20_000
    share = _SCREEN - 0.35 * crowding(model)
    kept = resting = j = 0
    while j < working.size:
        size = penalty.size[j]
        wanted = everything or model.slot[j] >= 0 or forced[j] > 0 or norm(beta, j, size) > 0
        if not wanted:
            pull, bar = norm(latest, j, size), share * penalty.l1[j]
            heading = pull + ahead * (pull - norm(earlier, j, size))
            wanted = pull >= bar * path.lambdas[known] or heading >= bar * lam
        if wanted and is_open(penalty, j):
            for column in range(j, j + size):
                working[kept] = column
                kept += 1
        else:
            for column in range(j, j + size):
                rest[resting] = column
                resting += 1
        j += size
    return kept


@routine
def extrapolate(path: PathState, working: Ints, k: int, logarithmic: bool, smooth: bool) -> None:
    """Guess beta and the gradient at point k from a parabola through the three points before it.

    The two guesses agree with each other even where both are off, so one solve of the quadratic
    model, with no pass over the data, corrects them. A path that may jump is not `smooth`: its
    guess is the point before.
    """
    lam, to, known = path.lambdas, path.lambdas[k], k - 1
    middle, far = max(known - 1, 0), max(known - 2, 0)
    a, b, c = lam[known], lam[middle], lam[far]
    if logarithmic and to > 0:  # Ridge's path is smoother in log λ, and the lasso's in λ.
        to, a, b, c = np.log(to), np.log(a), np.log(b), np.log(c)
    wb = wc = 0.0
    # At λ = 0 nothing would hold a poor guess back along directions that the loss cannot see.
    if smooth and middle > 0 and lam[k] > 0 and a - to < 2 * BLOCK * (b - a):
        wb = (to - a) / (b - a)
        if far > 0 and c - b > 0.5 * (b - a):
            wb, wc = wb * (to - c) / (b - c), (to - a) * (to - b) / ((c - a) * (c - b))
    for table in (path.beta, path.gradient):
        out, latest = table[k % RING], table[known % RING]
        second, third = table[middle % RING], table[far % RING]
        for q in range(working.size):
            j = np.uint64(working[q])
            out[j] = latest[j] + wb * (second[j] - latest[j]) + wc * (third[j] - latest[j])


@routine
def keep_signs(penalty: Penalty, model: Quadratic, path: PathState, working: Ints, k: int) -> None:
    """Pull the guess at point k back to the zeros, signs and limits of the point before."""
    beta, gradient = path.beta[k % RING], path.gradient[k % RING]
    latest = path.beta[(k - 1) % RING]
    for q in range(working.size):
        j = np.uint64(working[q])
        if beta[j] == latest[j]:
            continue
        value = min(max(beta[j], penalty.lower[j]), penalty.upper[j])
        if not is_free(penalty, j, latest[j]):
            value = latest[j]
        elif crosses(penalty, j, latest[j], value):
            value = 0.0
        if value != beta[j] and model.slot[j] >= 0:
            row, step = model.hessian[model.slot[j]], value - beta[j]
            for s in range(model.status.n_slots):
                gradient[np.uint64(model.columns[s])] += step * row[s]
        beta[j] = value


@routine
def record(path: PathState, working: Ints, k: int) -> bool:
    """Add point k to the table of those that are certified. False if that is too narrow."""
    beta, places, row = path.beta[k % RING], path.ever_in_at, path.certified[k]
    fill(row, 0.0)
    for q in range(working.size):
        j = np.uint64(working[q])
        if beta[j] != 0:
            if places[j] == 0:
                if path.n_ever_in[0] == row.size:
                    return False
                path.ever_in[path.n_ever_in[0]] = j
                places[j] = path.n_ever_in[0] = path.n_ever_in[0] + 1
            row[np.uint64(places[j] - 1)] = beta[j]
    return True
