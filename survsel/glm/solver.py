"""The Python face of the kernels: owns their memory, and runs them in interruptible stretches."""

from typing import Any

import numpy as np
from numba import types

from survsel.glm import anderson, cholesky
from survsel.glm.compiled import FLOAT_ROWS, FLOATS, INT_ROWS, INTS, entry_point, kernel, record
from survsel.glm.families.base import Family
from survsel.glm.follow import CROWDED, ENDED, Stop, follow
from survsel.glm.loss import LOSS, Loss, evaluate
from survsel.glm.matrix import aligned, matrix_type
from survsel.glm.newton import FULL, STUCK, Rules
from survsel.glm.penalty import Penalty
from survsel.glm.products import Matrix
from survsel.glm.quadratic import ACTIVE, HELD, VECTORS, Model
from survsel.glm.trail import BLOCK, KEPT, KEPT_AT, RING, Trail
from survsel.glm.vectors import MOST, padded

#: The most columns whose Hessian is ever stored.
MAX_HELD = 4096
#: Below this share of the gradient's natural size, a violation is rounding error.
_ROUNDING = 1e-13
#: What stands in for λ in the certificate at λ = 0, as a share of that size.
_ZERO_LAMBDA = 1e-6
_NEVER = Stop(1.0, 0, 0.0, False, False, np.iinfo(np.int64).max)


def _signature(dtype: np.dtype) -> tuple[Any, ...]:
    real, whole, flag = types.float64, types.int64, types.boolean
    f, ff, fff, i, ii = FLOATS, FLOAT_ROWS, types.float64[:, :, ::1], INTS, INT_ROWS
    return (
        matrix_type(dtype),
        LOSS,
        record(Penalty, f, f, f, f, i, f, f),
        record(Model, ff, ff, ff, ff, i, i, i, i, i, i, f, ff, fff, ff, i),
        record(Trail, f, f, f, ff, i, ff, ff, ff, ii, i, fff, ff, f),
        record(Rules, real, real, real, whole, flag, flag, flag),
        record(Stop, real, whole, real, flag, flag, whole),
        whole,
        whole,
    )


class Solver:
    """Certified solutions along a falling sequence of λ, in standardised coordinates.

    Point 0 is an unpenalized fit, from `fit_unpenalized`. The caller then writes the sequence into
    `trail.lambdas` and calls `advance`.
    """

    def __init__(
        self,
        z: Matrix,
        family: Family,
        offset: np.ndarray,
        penalty: Penalty,
        start: np.ndarray,
        widest: int,
        points: int,
        tol: float,
    ) -> None:
        self.z, self.family, self.penalty, self.tol = z, family, penalty, tol
        self.solved = 0
        self.ended = False
        n, p = len(offset), len(start)
        self._widest = widest
        # Descent on the rows is cheaper than a Hessian of many sparse columns, or of many groups.
        self._storable = MAX_HELD if z.dense.size else 256
        if self._widest > 1:
            self._storable = min(self._storable, max(n, 512))
        residual, self._spare, state, lagged = _patient_vectors(n, p, family.state_rows)
        self._loss = family.compiled(offset, state, lagged)
        in_step = BLOCK if n > 1000 else 1
        self.trail = Trail(
            lambdas=np.zeros(points),
            loss=np.zeros(points),
            kkt=np.zeros(points),
            kept=np.empty((points, min(p, 2 * n + 64))),
            taken=np.array([1], np.int64),
            beta=np.empty((RING, p)),
            gradient=np.zeros((RING, p)),
            residual=residual,
            lists=np.zeros((6, p), np.int64),
            pending=np.empty(BLOCK, np.int64),
            anchor=np.empty((in_step, 2, p)),
            progress=np.empty((in_step, 3)),
            lost=np.zeros(1),
        )
        self.trail.beta[0] = start
        self.trail.lists[KEPT, 0], self.trail.lists[KEPT_AT, -1] = p - 1, 1
        self._flags = (
            family.constant_hessian,
            self._widest > 1,
            bool(np.count_nonzero(penalty.l2)),
        )

        self._model = self._new_model(min(2 * n + 32, 640))

        self._size = entry_point(_natural_size, _size_signature)(
            self._loss, start[-1], family.constant_hessian, self._spare
        )

    def fit_unpenalized(self, free: np.ndarray) -> bool:
        """Make point 0 the unpenalized fit of the `free` columns. False if it is not certified."""
        l1, l2, lower, upper, *others = self.penalty
        penalty = Penalty(l1, l2, np.where(free, lower, 0.0), np.where(free, upper, 0.0), *others)
        self.trail.lambdas[0] = 0.0
        self.solved = 0
        self._model.slot.fill(-1)
        self._model.tally.fill(0)
        return self._run(penalty, _NEVER, 1)

    def advance(self, end: int, stop: Stop) -> bool:
        """Solve up to point end - 1, or to an early stop. False if a point is not certified."""
        # Python only sees Ctrl-C between kernel calls.
        stretch = BLOCK if max(self.z.dense.size, self.z.values.size) > 1_000_000 else end
        while self.solved < end and not self.ended:
            upto = min(self.solved + stretch, end)
            if self.trail.lambdas[upto - 1] == 0 and self.trail.lambdas[self.solved] > 0:
                upto = int(np.count_nonzero(self.trail.lambdas[1:upto])) + 1
            if not self._run(self.penalty, stop, upto):
                return False
        return True

    def solutions(self, points: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """The intercept and the columns that were ever in, and their beta at these points."""
        taken = self.trail.taken[0]
        return self.trail.lists[KEPT, :taken], self.trail.kept[points, :taken]

    def release(self) -> None:
        """Give back the working memory. The solved points stay, and no more can be added."""
        trail, nothing = self.trail, np.empty(0)
        self.trail = Trail(*trail[:5], nothing, nothing, nothing, trail.lists, *[nothing] * 4)
        del self._model, self._spare, self._loss

    def floor(self, lam: float) -> float:
        """The least figure that violations are measured against, in place of λ."""
        at_zero = _ZERO_LAMBDA * min(1.0, 1e-4 / self.tol) if lam == 0 else 0.0
        return self._size * max(_ROUNDING / self.tol, at_zero)

    def _run(self, penalty: Penalty, stop: Stop, end: int) -> bool:
        floor = self.floor(self.trail.lambdas[end - 1])
        while True:
            stored = self._model.hessian.size > 0
            # A matrix-free model that makes slow progress gives way to a stored one, if that fits.
            on_trial = not stored and self._storable < MAX_HELD
            iterations = 40 if on_trial else 500
            rules = Rules(self.tol, floor, 10 * _ROUNDING * self._size, iterations, *self._flags)
            self.solved, status = entry_point(follow, _signature, self.z.dense.dtype)(
                self.z, self._loss, penalty, self._model, self.trail, rules, stop, self.solved, end
            )
            if status == FULL:
                capacity = len(self._model.held)
                if capacity < self._storable:
                    self._grow_model(capacity * 3 // 2 + self._widest)
                else:
                    self._model = self._new_model(0)
            elif status == CROWDED:
                kept = self.trail.kept
                more = min(kept.shape[1], self.trail.beta.shape[1] - kept.shape[1])
                self.trail = self.trail._replace(kept=np.pad(kept, ((0, 0), (0, more))))
            elif status == STUCK and on_trial:
                self._storable = MAX_HELD
                self._model = self._new_model(2 * int(self._model.tally[HELD]) + 8)
            else:
                self.ended = status == ENDED
                return status != STUCK

    def _grow_model(self, capacity: int) -> None:
        old, self._model = self._model, self._new_model(capacity)
        rows = {"hessian": old.tally[HELD], "factor": old.tally[ACTIVE]}
        for name, source, target in zip(Model._fields, old, self._model, strict=True):
            used = source[: rows.get(name)]
            if source is not target:
                target[tuple(map(slice, used.shape))] = used
        self._model.factor[: rows["factor"], -1] = old.factor[: rows["factor"], -1]

    def _new_model(self, capacity: int) -> Model:
        """A model that stores the Hessian of up to this many columns; with 0, a matrix-free one."""
        p, stored = self.trail.beta.shape[1], capacity > 0
        capacity = min(capacity, p, self._storable) if stored else p
        factored = capacity if stored else 0
        square = aligned(2 * factored + cholesky.SCRATCH_ROWS, cholesky.width(factored))
        return Model(
            hessian=square[:factored],
            factor=square[factored : 2 * factored],
            scratch=square[2 * factored :],
            blocks=np.empty((capacity, self._widest)),
            held=np.empty(capacity, np.int64),
            slot=np.full(p, -1, np.int64),
            active=np.empty(capacity, np.int64),
            place=np.empty(capacity, np.int64),
            idle=np.empty(capacity, np.int64),
            tally=np.zeros(4, np.int64),
            ridge=np.zeros(1),
            vectors=np.empty((VECTORS, padded(capacity))),
            history=np.empty((2, anderson.ROWS, max(capacity, cholesky.width(anderson.DEPTH)))),
            spare=self._spare,
            numbers=np.arange(max(capacity, len(self.trail.lambdas), MOST)),
        )


def _patient_vectors(n: int, p: int, state_rows: int) -> tuple[np.ndarray, ...]:
    """The residuals, the spare vectors, and the loss's state and lagged state.

    Beside a narrow X these are much of the memory. So the first state, which nothing reads after an
    evaluation, shares that of the spare vectors from the third on. They are allocated in one piece,
    which the allocator then keeps for the next fit.
    """
    spare = MOST if p > 200 or state_rows > 4 else 4
    rows = aligned(BLOCK + max(spare, 2 + state_rows) + state_rows, padded(n + 1))
    vectors = rows.ravel()[: (BLOCK + spare) * padded(n)].reshape(BLOCK + spare, -1)
    return vectors[:BLOCK], vectors[BLOCK:], rows[BLOCK + 2 :][:state_rows], rows[-state_rows:]


def _size_signature() -> tuple[Any, ...]:
    return LOSS, types.float64, types.boolean, FLOAT_ROWS


@kernel
def _natural_size(loss: Loss, intercept: float, quadratic: bool, spare: np.ndarray) -> float:
    """Of the gradient in eta at the start. Rounding in eta reaches it through the curvature."""
    eta, gradient, size = spare[0], spare[1], 1e-300
    for i in range(loss.offset.size):
        eta[i] = loss.offset[i] + intercept
    evaluate(loss, eta, gradient, loss.state)
    for i in range(loss.offset.size):
        size += abs(gradient[i]) + 0.01 * loss.state[0, i] * (abs(eta[i]) + (not quadratic))
    return size
