"""All that the solver's kernels read and write. They allocate nothing themselves."""

from typing import NamedTuple

import numpy as np

from survsel.glm._compiled.vectors import MOST, padded
from survsel.glm.families.loss import Loss
from survsel.glm.penalty import Penalty
from survsel.glm.solver.loan import Loan
from survsel.glm.solver.matrix import aligned
from survsel.glm.solver.path_state import BLOCK, PathState, new_path
from survsel.glm.solver.products import Matrix
from survsel.glm.solver.quadratic import Quadratic, new_quadratic, new_square


class Rules(NamedTuple):
    tol: float
    floor: float  # violations are measured against at least this, in place of λ
    slack: float  # the rounding error of the loss
    max_iterations: int
    constant_hessian: bool
    grouped: bool
    ridged: bool
    descent_at: int  # 0 for a stored model with neither


class SolverState(NamedTuple):
    z: Matrix
    loss: Loss
    penalty: Penalty
    model: Quadratic
    path: PathState
    rules: Rules
    loan: Loan


def allocate(
    n: int, p: int, points: int, state_rows: int, widest: int, capacity: int
) -> tuple[Quadratic, PathState, np.ndarray, np.ndarray]:
    """A model, a path, and the loss's state and lagged state.

    Beside a narrow X, the vectors with a value per patient are much of the memory. So the first
    state, which nothing reads after an evaluation, shares that of the spare vectors from the third
    on. They are allocated in one piece, which the allocator then keeps for the next fit.
    """
    kept, spare = BLOCK + 1, MOST if p > 200 or state_rows > 4 else 4
    rows = aligned(kept + max(spare, 2 + state_rows) + state_rows, padded(n + 1))
    vectors = rows.ravel()[: (kept + spare) * padded(n)].reshape(kept + spare, -1)
    squares = new_square(min(capacity, p)), new_square(min(capacity, p))
    model = new_quadratic(p, widest, points, vectors[kept:], *squares)
    path = new_path(n, p, points, vectors[:kept])
    return model, path, rows[kept + 2 :][:state_rows], rows[-state_rows:]
