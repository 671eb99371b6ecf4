"""Follow the path: screen, solve a block of λs on the working set, certify them on all columns."""

from typing import NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import Floats, Ints, kernel, routine
from survsel.glm._compiled.references import refer
from survsel.glm._compiled.vectors import fill
from survsel.glm.penalty import Penalty, norm, reweight, worst_violation
from survsel.glm.solver.bounds import fill_in, in_doubt, set_anchor
from survsel.glm.solver.newton import SOLVED, converge
from survsel.glm.solver.path_state import BLOCK, RING, PathState, record, screen
from survsel.glm.solver.products import correlate
from survsel.glm.solver.quadratic import forget_hessian
from survsel.glm.solver.state import SolverState

#: A path has met its stopping rule, or needs to be `widened`. `newton.py` has other statuses.
ENDED, CROWDED = 3, 4
#: Passes are bound by the memory's speed once the working columns, times their bytes, pass this.
_BANDWIDTH = 2e8
#: Fewer columns than this are quicker to work out than to bound.
_WORTH_BOUNDING = 24


class Stop(NamedTuple):
    """glmnet's early stops, on the share R of the null loss that a point explains."""

    null_loss: float
    lag: int  # 0 never stops
    gain: float  # stop when R gains less than this over `lag` points
    relative: bool  # `gain` is a share of R
    waits: bool  # and only once the gains are fading
    max_features: int


@kernel
def solve_path(state: SolverState, stop: Stop, first: int, end: int) -> tuple[int, int]:
    """Solve and certify points first..end - 1. Returns the first unsolved point, and a status."""
    solver = refer(state)
    penalty, model, path = solver.penalty, solver.model, solver.path
    status = SOLVED
    if first == 0:
        forget_hessian(model)
        model.status.descent_is_slow, model.status.ridge_lambda = False, 0.0
        model.status.may_borrow = solver.loan.hessian.size > 0
    while first < end and status == SOLVED:
        blind = first == 0 or (first == 1 and solver.loan.guess.size > 0)
        last = first + 1 if blind else min(first + BLOCK, end)
        # Screening cannot see far ahead.
        while last > first + 1 and path.lambdas[last - 1] < 0.45 * path.lambdas[first]:
            last -= 1
        count = screen(penalty, model, path, first, last - 1, blind)
        working, rest = path.working[:count], path.screened_out[: path.working.size - count]
        last, status = _solve_block(solver, stop, working, first, last)
        if status == SOLVED:
            first, status = _certify(solver, stop, working, rest, first, last)
    return first, status


@routine
def _solve_block(
    solver: SolverState, stop: Stop, working: Ints, first: int, last: int
) -> tuple[int, int]:
    """On the working set. Returns where the block ends, which is sooner if the path does."""
    path, stride = solver.path, 1
    if first > 1 and _pays_in_step(solver, working.size):
        if path.anchor[0] == first - 1:
            _sharpen(solver, working, first)
        stride = BLOCK
    for k in range(max(first, 1), last):
        fill(path.beta[k % RING], 0.0)
    for k in range(first, last, stride):
        upto = min(k + stride, last)
        status = converge(solver, working, k, upto)
        if status != SOLVED or _has_ended(path, stop, upto - 1):
            break
    return upto, status


@routine
def _pays_in_step(solver: SolverState, working: int) -> bool:
    """Points that advance in step share each product, but every working column joins the model."""
    z, path, rules, patients = solver.z, solver.path, solver.rules, solver.loss.offset.size
    if path.best.size < BLOCK or z.starts.size or solver.penalty.concave or not solver.model.stored:
        return False
    if rules.constant_hessian and not (rules.grouped or rules.ridged):
        return True  # Its first step is exact. Other losses take more steps this way.
    return patients > 5 * working and working**2 * patients * z.dense.itemsize > _BANDWIDTH


@routine
def _sharpen(solver: SolverState, working: Ints, first: int) -> None:
    """Replace what `fill_in` gave newly working columns: a far guess would magnify its error."""
    path, count = solver.path, 0
    for j in working:
        path.doubtful[count] = j
        count += solver.model.slot[j] < 0
    new, points = path.doubtful[:count], solver.model.arange[max(first - 3, 0) : first - 1]
    correlate(solver.z, new, path.residual, points, path.gradient, new)


@routine
def _certify(
    solver: SolverState, stop: Stop, working: Ints, rest: Ints, first: int, last: int
) -> tuple[int, int]:
    """Check the screened-out columns. Returns the first point not recorded, and a status."""
    z, penalty, path, points = solver.z, solver.penalty, solver.path, solver.model.arange
    reweight(penalty, rest, path.beta[first % RING], path.lambdas[first])
    doubtful, cleared = rest, rest[:0]
    if first < last - 1 and rest.size >= _WORTH_BOUNDING:
        correlate(z, rest, path.residual, points[last - 1 : last], path.gradient, rest)
        doubtful = path.doubtful[: in_doubt(solver, rest, first, last - 1)]
        cleared = rest[: rest.size - doubtful.size]
    correlate(z, doubtful, path.residual, points[first:last], path.gradient, doubtful)
    end, status = _record_block(solver, stop, working, doubtful, first, last)
    for k in range(max(first, end - 3), min(end, last - 1)):  # The next guesses start from these.
        fill_in(path, cleared, k, last - 1)
    if end == last:
        set_anchor(path, last - 1)
    return end, status


@routine
def _record_block(
    solver: SolverState, stop: Stop, working: Ints, rest: Ints, first: int, last: int
) -> tuple[int, int]:
    """Record the points up to the first that the columns `rest` show not to be optimal."""
    penalty, path, rules = solver.penalty, solver.path, solver.rules
    for k in range(first, last):
        beta, gradient, lam = path.beta[k % RING], path.gradient[k % RING], path.lambdas[k]
        gap, certified = worst_violation(penalty, rest, beta, gradient, lam, rules.floor)
        if not gap <= rules.tol:
            _force(penalty, path, rest, k, last)
            return k, SOLVED
        path.kkt[k] = max(path.kkt[k], certified)
        if stop.max_features < beta.size and _features(penalty, beta) > stop.max_features:
            return k, ENDED
        if not record(path, working, k):
            return k, CROWDED
        if _has_ended(path, stop, k):
            return k + 1, ENDED
    return last, SOLVED


@routine
def _force(penalty: Penalty, path: PathState, rest: Ints, first: int, last: int) -> None:
    """Work from now on with the columns that screening wrongly left out of these points."""
    for k in range(first, last):
        q = 0
        while q < rest.size:
            j = rest[q]
            pull = norm(path.gradient[k % RING], j, penalty.size[j])
            if not pull <= path.lambdas[k] * penalty.l1[j]:
                path.forced[j] = 1
            q += penalty.size[j]


@routine
def _has_ended(path: PathState, stop: Stop, k: int) -> bool:
    if stop.lag == 0 or k < 5:
        return False
    explained = 1 - path.loss[k] / stop.null_loss
    gain = (path.loss[k - stop.lag] - path.loss[k]) / stop.null_loss
    before, latest = path.loss[k - 2] - path.loss[k - 1], path.loss[k - 1] - path.loss[k]
    # Ridge's gains fade slowly. One that collapses is only the slack that `tol` allows.
    if stop.waits and not before / 100 <= latest <= before:
        gain = np.inf
    # Rounding can leave R below 0, which would turn a gain of -∞ into its opposite.
    return explained > 0.999 or gain < stop.gain * (abs(explained) if stop.relative else 1.0)


@routine
def _features(penalty: Penalty, beta: Floats) -> int:
    l1, found, j = penalty.l1_at_zero if penalty.concave else penalty.l1, 0, 0
    while j < beta.size:
        found += l1[j] + penalty.l2[j] > 0 and norm(beta, j, penalty.size[j]) > 0
        j += penalty.size[j]
    return found
