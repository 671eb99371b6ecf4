"""The quadratic model of the loss, on the columns that are in or nearly in.

Its Hessian is that of the point where it was last refreshed, and lags behind after that. When too
many columns are in to store it, the model is matrix-free, and works on `packed` columns.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Floats, Ints, routine, scalars
from survsel.glm._compiled.vectors import MOST, padded
from survsel.glm.families.loss import Loss
from survsel.glm.penalty import Penalty, is_open, norm
from survsel.glm.solver import anderson, cholesky
from survsel.glm.solver.hessian import (
    SingleRows,
    extend_from,
    extend_hessian,
)
from survsel.glm.solver.matrix import aligned
from survsel.glm.solver.packed import NOT_PACKED, Packed, advance, pack, prepare, project
from survsel.glm.solver.products import Matrix

_STATUS = scalars(
    n_slots=int,  # in use
    n_active=int,
    factored=bool,  # whether `factor` is current
    ridge_lambda=float,  # at which the factor's ridge term was taken
    may_borrow=bool,  # the Hessian from a loan, which serves once
    borrowed=bool,
    descent_is_slow=bool,
    passes_lost=float,  # over the data, to a lagging Hessian since its refresh
    steps_remembered=int,  # in `newton_history`
)


class Quadratic(NamedTuple):
    """Each column of the model has a slot, by which its vectors and its Hessian are indexed."""

    stored: bool  # or else matrix-free, with no `hessian` and no `factor`
    status: Annotated[Any, _STATUS, 0]
    slot: Ints  # column -> slot, or -1
    spare: FloatRows  # scratch with a value per patient
    packed: Packed  # when matrix-free
    arange: Ints  # 0, 1, 2, …, since kernels cannot make it
    blocks: FloatRows  # each slot's row of the Hessian within its own group
    hessian: FloatRows
    factor: FloatRows  # of the active slots' Hessian plus ridge, in the order of `active`
    scratch: FloatRows  # the factor's
    newton_history: FloatRows  # for Anderson acceleration
    sweep_history: FloatRows
    columns: Ints  # slot -> column
    active: Ints  # row of the factor -> slot
    factor_row: Ints  # slot -> row of the factor, or -1
    listed: Ints  # room for a list of slots
    moved: FloatRows  # one row: x - start
    x: Floats  # the iterate
    slope: Floats
    start: Floats  # of the iterate
    step: Floats
    proposal: Floats  # an accelerated iterate
    before: Floats  # the iterate before the latest reweighting
    # For the active-set method:
    start_slope: Floats
    slope_change: Floats
    lasso_slope: Floats  # on the side of 0 that the slot keeps to
    low: Floats  # the ends of that side
    high: Floats
    headroom: Floats  # the share of the step that reaches one of them
    # For descent:
    trial: Floats
    trial_slope: Floats
    stiffness: Floats  # at a group's first slot, the curvature that its steps assume


def new_square(side: int) -> np.ndarray:
    """For the Hessian, or the factor, of so many columns."""
    return aligned(side, cholesky.width(side))


def new_quadratic(
    columns: int,
    widest: int,
    points: int,
    spare: np.ndarray,
    hessian: np.ndarray,
    factor: np.ndarray,
    packed: Packed = NOT_PACKED,
) -> Quadratic:
    """Empty, with a slot for each row of `hessian`. If that has none, it is matrix-free."""
    side = len(hessian)
    slots = side or columns
    remembered = max(slots, cholesky.width(anderson.DEPTH))
    return Quadratic._make([
        side > 0, np.zeros(1, _STATUS)[0], np.full(columns, -1), spare, packed,
        np.arange(max(slots, points, MOST)), np.empty((slots, widest)),
        hessian, factor, aligned(cholesky.SCRATCH_ROWS, factor.shape[1]),
        np.empty((anderson.ROWS, remembered)),
        np.empty((anderson.ROWS, remembered + side + packed.state.size)),
        *np.empty((4, slots), np.int64), np.empty((1, padded(slots))),
        *np.empty((15, padded(slots))),
    ])  # fmt: skip


def enlarged(square: np.ndarray, used: int, side: int) -> np.ndarray:
    """A larger one with the same first rows. A factor's rows end with a value of their own."""
    new = new_square(side)
    new[:used, : square.shape[1]], new[:used, -1] = square[:used], square[:used, -1]
    return new


def move_into(old: Quadratic, new: Quadratic) -> Quadratic:
    """`new`, which has more room, with all that `old` holds."""
    sources: tuple[Any, ...] = old
    targets: tuple[Any, ...] = new
    for source, target in zip(sources, targets, strict=True):
        if isinstance(source, np.ndarray) and source is not target:
            target[tuple(map(slice, source.shape))] = source
    return new._replace(status=old.status)


@routine
def crowding(model: Quadratic) -> float:
    """From 0 to 0.9. The greater the share of columns that are in, the sooner others follow."""
    return max(model.status.n_slots / model.slot.size - 0.1, 0.0) if model.stored else 0.0


@routine
def forget_hessian(model: Quadratic) -> None:
    status = model.status
    for s in range(status.n_slots):
        model.slot[model.columns[s]] = -1
    status.n_slots, status.n_active, status.borrowed = 0, 0, False
    status.factored, status.passes_lost, status.steps_remembered = False, 0.0, 0


@routine
def add_columns(
    z: Matrix,
    loss: Loss,
    penalty: Penalty,
    model: Quadratic,
    loan: SingleRows,
    working: Ints,
    beta: Floats,
    gradient: Floats,
    near: float,
) -> bool:
    """Add the `working` columns that are in, or would be at λ = `near`. False if it is full."""
    old = used = model.status.n_slots
    fits = True
    after_group = 0
    for q in range(working.size):
        j = working[q]
        if model.slot[np.uint64(j)] >= 0 or q < after_group:
            continue
        size = penalty.size[j]
        after_group = q + size
        wanted = norm(gradient, j, size) >= near * penalty.l1[j]
        if (wanted or norm(beta, j, size) > 0) and is_open(penalty, j):
            if used + size > model.columns.size:
                fits = False
                break
            for column in range(j, j + size):
                model.columns[used], model.slot[column], model.factor_row[used] = column, used, -1
                used += 1
    model.status.n_slots = used
    if used > old:
        columns, arange, spare = model.columns[:used], model.arange, model.spare
        if model.status.borrowed:
            extend_from(loss, loan, columns, old, model.hessian)
        elif model.stored:
            extend_hessian(z, loss, columns, old, spare, arange, model.hessian)
        _extend_blocks(z, loss.lagged[0][: loss.offset.size], penalty, model, old)
    return fits


@routine
def give_up_loan(z: Matrix, loss: Loss, model: Quadratic) -> None:
    """Replace a borrowed Hessian by the loss's own."""
    columns = model.columns[: model.status.n_slots]
    extend_hessian(z, loss, columns, 0, model.spare, model.arange, model.hessian)
    model.status.borrowed = model.status.factored = False


@routine
def _extend_blocks(
    z: Matrix, curvature: Floats, penalty: Penalty, model: Quadratic, start: int
) -> None:
    """Each new group's own Hessian and its stiffness, and if matrix-free its packed columns."""
    packed = model.packed
    if not model.stored:
        prepare(packed, curvature)
    while start < model.status.n_slots:
        first = model.columns[start]
        size = penalty.size[first]
        block = model.blocks[start : start + size]
        for a in range(size):
            s, j = start + a, first + a
            if model.stored:
                for b in range(a + 1):
                    block[a, b] = block[b, a] = model.hessian[s, start + b]
                continue
            block[a, a] = pack(z, packed, j, s, model.spare[0])
            if a:  # The image holds this column for a moment.
                advance(z, packed, j, s, 1.0)
                for b in range(a):
                    block[a, b] = block[b, a] = project(z, packed, first + b, start + b)
                advance(z, packed, j, s, -1.0)
        bound = trace = 0.0
        for a in range(size):
            row_sum = 0.0
            for b in range(size):
                row_sum += abs(block[a, b])
            bound, trace = max(bound, row_sum), trace + block[a, a]
        # Steps go downhill above half of the largest eigenvalue, which Gershgorin's sum bounds.
        model.stiffness[start] = max(bound - (bound - trace / size) / 3, 1e-30)
        start += size
