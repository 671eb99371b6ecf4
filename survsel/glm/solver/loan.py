"""What the folds of a tall cross-validation borrow from the whole cohort's path.

Leaving out a tenth of n rows moves the Hessian of k columns by about 0.7 √(k / n). On tall data
that is less than it lags anyway, late in the path, where η has settled and most columns enter.
"""

from typing import NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Floats, Ints, entry_point, kernel
from survsel.glm._compiled.references import refer
from survsel.glm._compiled.vectors import MOST, padded
from survsel.glm.families.loss import Loss, evaluate
from survsel.glm.solver.hessian import SingleRows, extend_hessian
from survsel.glm.solver.products import Matrix, combine

#: How far, in standardised coefficients, a point may lie from where its Hessian is taken.
_REACH = 0.2
_ROWS_PER_COLUMN, _FEWEST_COLUMNS = 10, 16


class Loan(NamedTuple):
    hessian: SingleRows = np.empty((0, 0), np.float32)  # of every column
    start: float = -1.0  # the largest λ that it serves
    guess: Floats = np.empty(0)  # at point 1, for a fold that starts late


NO_LOAN = Loan()


def lend(
    z: Matrix,
    loss: Loss,
    spare: np.ndarray,
    lambdas: np.ndarray,
    beta: np.ndarray,
    columns: np.ndarray,
) -> Loan:
    """For a path with these points, if it would pay. It overwrites `spare` and `loss.lagged`."""
    p, inside = len(z.scale), np.count_nonzero(beta[-1])
    if not max(_FEWEST_COLUMNS, p / 3) <= inside <= len(loss.offset) / _ROWS_PER_COLUMN:
        return NO_LOAN

    def first_near(k: int) -> int:
        return int(np.argmax(np.linalg.norm(beta[:, 1:] - beta[k, 1:], axis=1) <= _REACH))

    taken, whole, hessian = first_near(-1), np.zeros((1, p)), np.empty((p, padded(p)))
    whole[0, columns] = beta[taken]
    arange = np.arange(max(p, MOST))
    entry_point(_whole_hessian, z.dense.dtype)(z, loss, whole, spare, arange, hessian)
    if not hessian.diagonal().max() < 1e30:  # It is kept in float32, which is exact enough.
        return NO_LOAN
    # Ridge has every column in at once, and while η is far away its penalty outweighs any Hessian.
    start = np.inf if np.count_nonzero(beta[0]) >= inside else float(lambdas[first_near(taken)])
    return Loan(hessian[:, :p].astype(np.float32), start)


@kernel
def _whole_hessian(
    z: Matrix, loss: Loss, beta: FloatRows, spare: FloatRows, arange: Ints, out: FloatRows
) -> None:
    z, loss, columns = refer(z), refer(loss), arange[: len(out)]
    combine(z, columns, beta, arange[:1], loss.offset, spare)
    evaluate(loss, spare[0], spare[1], loss.lagged)
    extend_hessian(z, loss, columns, 0, spare, arange, out)
