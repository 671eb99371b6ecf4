"""The Python face of the kernels: runs them in interruptible stretches, and meets their needs."""

from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, entry_point, kernel
from survsel.glm.families.base import Family
from survsel.glm.families.loss import Loss, evaluate
from survsel.glm.penalty import Penalty
from survsel.glm.solver.descent import descent_address
from survsel.glm.solver.loan import NO_LOAN, Loan, lend
from survsel.glm.solver.newton import FULL, STUCK
from survsel.glm.solver.packed import NOT_PACKED, new_packed
from survsel.glm.solver.path_loop import CROWDED, ENDED, Stop, solve_path
from survsel.glm.solver.path_state import BLOCK, start_path, widened
from survsel.glm.solver.products import Matrix
from survsel.glm.solver.quadratic import Quadratic, enlarged, move_into, new_quadratic, new_square
from survsel.glm.solver.state import Rules, SolverState, allocate

#: The most columns whose Hessian is ever stored.
MAX_STORED = 4096
#: Descent on the rows is cheaper than a Hessian of more sparse columns, or columns in groups.
_SPARSE_STORED, _GROUPED_STORED = 256, 512
#: A matrix-free model that needs more steps than this for a λ gives way to a stored one.
_STALLED, _MAX_ITERATIONS = 40, 500
#: Below this share of the gradient's natural size, a violation is rounding error.
_ROUNDING = 1e-13
#: What stands in for λ in the certificate at λ = 0, as a share of that size.
_ZERO_LAMBDA = 1e-6
#: Under a smaller tolerance, a borrowed Hessian would cost further steps.
_LOAN_TOL = 1e-6
_NEVER = Stop(1.0, 0, 0.0, False, False, np.iinfo(np.int64).max)
#: What the latest small fits have released. Allocating it is a seventh of such a fit's time.
_unused: deque[tuple[Any, ...]] = deque(maxlen=12)


class Points(NamedTuple):
    lambdas: np.ndarray
    loss: np.ndarray
    kkt: np.ndarray
    beta: np.ndarray
    columns: np.ndarray  # of `beta`: the intercept, and then those that were ever in


class Solver:
    """Certified solutions along a falling sequence of λ, in standardised coordinates.

    Point 0 is an unpenalized fit, from `fit_unpenalized`. The caller then writes the sequence into
    `path.lambdas` and calls `advance`.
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
        loan: Loan = NO_LOAN,
    ) -> None:
        self.z, self.penalty, self.tol, self._loan = z, penalty, tol, loan
        self.solved = 0
        self.ended = False
        n, p = len(offset), len(start)
        self._released: Points | None = None
        self._storable = min(_SPARSE_STORED if z.is_sparse else MAX_STORED, MAX_STORED)
        if widest > 1:
            self._storable = min(self._storable, max(n // 8, _GROUPED_STORED))
        self._solve = entry_point(solve_path, z.dense.dtype)
        self._shape = n, p, points, family.state_rows, widest, min(2 * n + 32, 640, self._storable)
        self.model, self.path, *states = _memory(self._shape)
        start_path(self.path, start)
        if len(loan.guess):
            self._loan = loan._replace(guess=loan.guess.clip(penalty.lower, penalty.upper))
        self._loss = family.compiled(offset, *states)
        self._flags = family.constant_hessian, widest > 1, bool(np.count_nonzero(penalty.l2))
        self._size = entry_point(_natural_size)(
            self._loss, start[-1], self._flags[0], self.model.spare
        )

    def fit_unpenalized(self, free: np.ndarray) -> bool:
        """Make point 0 the unpenalized fit of the `free` columns. False if it is not certified."""
        lower, upper = np.where(free, self.penalty[2:4], 0.0)
        penalty = self.penalty._replace(lower=lower, upper=upper)
        self.path.lambdas[0], self.solved = 0.0, 0
        return self._run(penalty, _NEVER, 1)

    def advance(self, end: int, stop: Stop) -> bool:
        """Solve up to point end - 1, or to an early stop. False if a point is not certified."""
        # Python only sees Ctrl-C between kernel calls.
        stretch = BLOCK if self.z.dense.size + self.z.values.size > 1_000_000 else end
        lambdas = self.path.lambdas
        while self.solved < end and not self.ended:
            upto = min(self.solved + stretch, end)
            if lambdas[upto - 1] == 0 and lambdas[self.solved] > 0:
                upto = int(np.count_nonzero(lambdas[1:upto])) + 1
            if not self._run(self.penalty, stop, upto):
                return False
        if not self.model.stored:  # Folds that wait their turn must not each hold packed columns.
            self._empty_model(0)
        return True

    def points(self) -> Points:
        """Those solved so far. The tables also have rows for those to come."""
        if self._released:
            return self._released
        path, count = self.path, self.path.n_ever_in[0]
        return Points(
            path.lambdas, path.loss, path.kkt, path.certified[:, :count], path.ever_in[:count]
        )

    def lend(self, points: np.ndarray | slice) -> Loan:
        """For folds that will go as far as these points. This path must need no more."""
        if self.tol < _LOAN_TOL or self.z.is_sparse or self._flags[1] or not self.model.stored:
            return NO_LOAN
        lambdas, _, _, beta, columns = self.points()
        return lend(self.z, self._loss, self.model.spare, lambdas[points], beta[points], columns)

    def release(self) -> None:
        """Give back the working memory. The solved points stay, and no more can be added."""
        if self._released:
            return
        self._released = Points(*map(np.ndarray.copy, self.points()))
        n, p, *_, capacity = self._shape
        if n <= 2000 and p <= min(capacity, 200):  # With room for every column, it has not grown.
            _unused.append((self._shape, self.model, self.path, *self._loss[-2:]))
        del self.path, self.model, self._loss

    def floor(self, lam: float) -> float:
        """The least figure that violations are measured against, in place of λ."""
        at_zero = _ZERO_LAMBDA * min(1.0, 1e-4 / self.tol) if lam == 0 else 0.0
        return self._size * max(_ROUNDING / self.tol, at_zero)

    def _new_model(self, hessian: np.ndarray, factor: np.ndarray) -> Quadratic:
        _, p, points, _, widest, _ = self._shape
        packed = NOT_PACKED if len(hessian) else new_packed(self.z, self._loss)
        return new_quadratic(p, widest, points, self.model.spare, hessian, factor, packed)

    def _empty_model(self, capacity: int) -> None:
        """With 0, a matrix-free one."""
        self.model = self._new_model(new_square(capacity), new_square(capacity))

    def _grow_model(self) -> None:
        """One square at a time, since on square data they are most of the memory."""
        _, p, _, _, widest, _ = self._shape
        side, status = len(self.model.hessian), self.model.status
        side = min(side + max(side // 4, 128) + widest, self._storable, p)
        self.model = self.model._replace(
            hessian=enlarged(self.model.hessian, status["n_slots"], side)
        )
        self.model = self.model._replace(
            factor=enlarged(self.model.factor, status["n_active"], side)
        )
        self.model = move_into(self.model, self._new_model(self.model.hessian, self.model.factor))

    def _run(self, penalty: Penalty, stop: Stop, end: int) -> bool:
        floor, slack = self.floor(float(self.path.lambdas[end - 1])), 10 * _ROUNDING * self._size
        while True:
            on_trial = not self.model.stored and self._storable < MAX_STORED
            iterations = _STALLED if on_trial else _MAX_ITERATIONS
            descends = any(self._flags[1:]) or not self.model.stored
            descent = descent_address(self.z.dense.dtype) if descends else 0
            rules = Rules(self.tol, floor, slack, iterations, *self._flags, descent)
            state = SolverState(
                self.z, self._loss, penalty, self.model, self.path, rules, self._loan
            )
            self.solved, status = self._solve(state, stop, self.solved, end)
            del state  # It would keep an outgrown model alive.
            if status == FULL and len(self.model.columns) < self._storable:
                self._grow_model()
            elif status == FULL:
                self._empty_model(0)
            elif status == STUCK and on_trial:
                self._storable, wanted = MAX_STORED, 2 * int(self.model.status["n_slots"]) + 8
                self._empty_model(min(wanted, MAX_STORED, len(penalty.l1)))
            elif status == CROWDED:
                self.path = widened(self.path)
            else:
                self.ended = status == ENDED
                return status != STUCK


def _memory(shape: tuple[int, ...]) -> tuple[Any, ...]:
    with suppress(IndexError):
        found = _unused.pop()
        if found[0] == shape:
            return found[1:]
    return allocate(*shape)


@kernel
def _natural_size(loss: Loss, intercept: float, quadratic: bool, spare: FloatRows) -> float:
    """Of the gradient in eta at the start. Rounding in eta reaches it through the curvature."""
    eta, gradient, size = spare[0], spare[1], 1e-300
    for i in range(loss.offset.size):
        eta[i] = loss.offset[i] + intercept
    evaluate(loss, eta, gradient, loss.state)
    for i in range(loss.offset.size):
        size += abs(gradient[i]) + 0.01 * loss.state[0, i] * (abs(eta[i]) + (not quadratic))
    return size
