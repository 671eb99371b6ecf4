"""Plain Newton's method for maximum likelihood, started from a neighbouring model's information.

Stepwise searches and likelihood-ratio tests fit thousands of models that differ by one variable.
They need each one's information, and stop on the gain in likelihood, not on the path's certificate.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Ints, entry_point, kernel, routine
from survsel.glm._compiled.references import refer
from survsel.glm._compiled.vectors import MOST, fill, padded
from survsel.glm.families.base import Family
from survsel.glm.families.loss import Loss, evaluate
from survsel.glm.solver import cholesky
from survsel.glm.solver.hessian import extend_hessian
from survsel.glm.solver.matrix import aligned, dense_matrix, transpose
from survsel.glm.solver.products import Matrix, combine, correlate

# Rows of `_Work.table`, which are indexed by column.
_BETA, _TRIAL, _GRADIENT, _STEP, _RIGHT = range(5)


class End(IntEnum):
    CONVERGED = 0
    STALLED = 1  # no step lowers the loss, or only by what rounding hides
    OUT_OF_STEPS = 2
    BAD_START = 3
    SINGULAR = 4


class _Work(NamedTuple):
    table: FloatRows
    hessian: FloatRows  # of the free columns
    factor: FloatRows
    scratch: FloatRows
    spare: FloatRows
    arange: Ints  # 0, 1, 2, …


class Goal(NamedTuple):
    """When to stop. Losses are sums over rows, with weights of mean 1."""

    tol: float  # on twice the gain that a step promises
    ceiling: float  # a start with a higher loss is refused
    steps: int
    exact: bool  # end with the information at the maximum itself


class Newton:
    """A family on the columns of Z, which should be centred and of unit SD."""

    def __init__(self, Z: np.ndarray, family: Family, offset: np.ndarray) -> None:
        self._n, size = Z.shape
        rows = np.arange(self._n) if family.order is None else family.order
        dense, arange = aligned(size + 1, padded(self._n)), np.arange(size + MOST)
        transpose(Z, rows, arange[:size], np.zeros(size), dense)
        self._z = dense_matrix(dense).viewed(np.zeros(size), np.ones(size))
        self._loss, self._quadratic = family.compiled(offset[rows]), family.constant_hessian
        square = aligned(2 * size + cholesky.SCRATCH_ROWS, cholesky.width(size))
        squares = square[:size], square[size : 2 * size], square[2 * size :]
        self._work = _Work(np.empty((5, size)), *squares, aligned(MOST, dense.shape[1]), arange)

    def maximise(
        self, beta: np.ndarray, free: np.ndarray, information: np.ndarray, goal: Goal
    ) -> tuple[End, np.ndarray, float, np.ndarray]:
        """Move the `free` coefficients. Returns the end, beta, the loss and the information."""
        work, n = self._work, self._n
        hessian = work.hessian[: len(free), : len(free)]
        work.table[_BETA] = beta
        np.divide(information, n, out=hessian)
        end, loss = entry_point(_maximise)(
            self._z, self._loss, work, np.ascontiguousarray(free, np.int64), goal, self._quadratic
        )
        return End(end), work.table[_BETA].copy(), loss, n * hessian

    def information(self, beta: np.ndarray) -> np.ndarray:
        stay = Goal(0.0, np.inf, 0, True)
        return self.maximise(beta, np.arange(len(beta)), np.eye(len(beta)), stay)[3]


@kernel
def _maximise(
    z: Matrix, loss: Loss, work: _Work, free: Ints, goal: Goal, quadratic: bool
) -> tuple[int, float]:
    z, loss, work, n = refer(z), refer(loss), refer(work), loss.offset.size
    beta, step = work.table[_BETA], work.table[_STEP]
    value = _evaluate(z, loss, work, free, _BETA)
    if not value <= goal.ceiling:
        return End.BAD_START.value, value
    _factorise(work, free.size)
    end, promised = End.OUT_OF_STEPS, np.inf
    for _ in range(goal.steps):
        previous, promised = promised, n * _solve(work, free)
        if promised > previous / 30 and not quadratic:  # The information has ceased to serve.
            extend_hessian(z, loss, free, 0, work.spare, work.arange, work.hessian)
            _factorise(work, free.size)
            promised = n * _solve(work, free)
        if not abs(promised) < np.inf:
            return End.SINGULAR.value, value
        if promised <= goal.tol * (2 * value / n if quadratic else 1.0):
            for j in range(beta.size):
                beta[j] += step[j]
            end = End.CONVERGED
            break
        lower = _search(z, loss, work, free, value, quadratic)
        if lower == np.inf or (lower >= value and promised < 1e-9 * max(value, 1.0)):
            end = End.STALLED
            break
        value = lower
        for j in range(beta.size):
            beta[j] = work.table[_TRIAL, j]
    if goal.exact:
        _evaluate(z, loss, work, free, _BETA)
        extend_hessian(z, loss, free, 0, work.spare, work.arange, work.hessian)
    return end.value, value


@routine
def _search(z: Matrix, loss: Loss, work: _Work, free: Ints, value: float, quadratic: bool) -> float:
    """The loss after as much of the step as lowers it; infinity if no part does."""
    beta, trial, step = work.table[_BETA], work.table[_TRIAL], work.table[_STEP]
    length = 1.0
    for j in range(0 if quadratic else step.size):
        length = min(length, 10 / abs(step[j]))
    for _ in range(20):
        for j in range(beta.size):
            trial[j] = beta[j] + length * step[j]
        lower = _evaluate(z, loss, work, free, _TRIAL)
        if lower <= value + 1e-13 * abs(value):
            return lower
        length /= 2
    return np.inf


@routine
def _evaluate(z: Matrix, loss: Loss, work: _Work, free: Ints, row: int) -> float:
    arange, table = work.arange, work.table
    combine(z, arange[: table.shape[1]], table, arange[row : row + 1], loss.offset, work.spare[:1])
    value = evaluate(loss, work.spare[0], work.spare[_GRADIENT], loss.lagged)
    correlate(z, free, work.spare, arange[_GRADIENT : _GRADIENT + 1], table, free)
    return loss.offset.size * value


@routine
def _factorise(work: _Work, size: int) -> None:
    """With a jitter, so that a coefficient on its way to infinity takes bounded steps."""
    largest = 1e-9
    for a in range(size):
        largest = max(largest, work.hessian[a, a])
    for a in range(size):
        row, target = work.hessian[a], work.factor[a]
        for b in range(a + 1):
            target[b] = row[b]
        target[a] += 1e-13 * largest
    cholesky.extend(work.factor, 0, size, work.arange, work.scratch)


@routine
def _solve(work: _Work, free: Ints) -> float:
    """Set Newton's step. Returns twice the fall in the mean loss that it promises."""
    right, step = work.table[_RIGHT][: free.size], work.table[_STEP]
    for a, j in enumerate(free):
        right[a] = -work.table[_GRADIENT, j]
    cholesky.solve(work.factor, right, work.arange, work.scratch)
    fill(step, 0.0)
    promised = 0.0
    for a, j in enumerate(free):
        step[j] = work.scratch[0, a]
        promised += step[j] * right[a]
    return promised
