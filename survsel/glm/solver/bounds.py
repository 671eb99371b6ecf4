"""Prove that most screened-out columns stay out of a block of points, without their gradients.

Along a path the residual r is nearly linear in λ. At a point between the anchor and the block's
last, write r = (1 - t) r_anchor + t r_last + e. A column's gradient is the same mix of the two
known ones, plus z'e, and |z'e|² ≤ Σ w z² × Σ e² / w by the Cauchy–Schwarz inequality.
"""

import numpy as np

from survsel.glm._compiled.kernel import Ints, formula, routine
from survsel.glm.penalty import norm
from survsel.glm.solver.path_state import BLOCK, RING, PathState
from survsel.glm.solver.state import SolverState


@routine
def set_anchor(path: PathState, k: int) -> None:
    path.anchor[0], residual, gradient = k, path.residual[k % BLOCK], path.gradient[k % RING]
    for i in range(residual.size):
        path.anchor_residual[i] = residual[i]
    for j in range(gradient.size):
        path.anchor_gradient[j] = gradient[j]


@routine
def in_doubt(solver: SolverState, rest: Ints, first: int, last: int) -> int:
    """List the columns of `rest` that may enter at points first..last, and count them.

    The gradient at `last` must be known. The other columns are left at the front of `rest`.
    """
    penalty, path = solver.penalty, solver.path
    slack = solver.z.longest * _bend(solver, first, last)
    earlier, later = path.anchor_gradient, path.gradient[last % RING]
    high, low = path.lambdas[path.anchor[0]], path.lambdas[last]
    doubtful = q = 0
    while q < rest.size:
        j = rest[q]
        size = penalty.size[j]
        bar = penalty.l1[j] - (slack if size == 1 else slack * np.sqrt(size))
        # What is under a line at both ends is under it in between.
        safe = (norm(earlier, j, size) <= bar * high) & (norm(later, j, size) <= bar * low)
        for column in range(j, j + size):
            # It goes on the end of both lists, and only one of them grows.
            path.doubtful[np.uint64(doubtful)] = column
            rest[np.uint64(q - doubtful)] = column
            doubtful, q = doubtful + (not safe), q + 1
    return doubtful


@routine
def fill_in(path: PathState, columns: Ints, k: int, last: int) -> None:
    """Give these columns at point k the gradient on the line from the anchor to point `last`."""
    out, later, t = path.gradient[k % RING], path.gradient[last % RING], _along(path, k, last)
    for q in range(columns.size):
        j = np.uint64(columns[q])
        out[j] = (1 - t) * path.anchor_gradient[j] + t * later[j]


@routine
def _bend(solver: SolverState, first: int, last: int) -> float:
    """The largest √(Σ e² / w) at points first..last - 1, in λs. Infinite if any is not a number."""
    path, share, largest = solver.path, solver.loss.floats[0], 0.0
    earlier, later = path.anchor_residual, path.residual[last % BLOCK]
    for k in range(first, last):
        residual, t, squares = path.residual[k % BLOCK], _along(path, k, last), 0.0
        for i in range(share.size):
            squares += (residual[i] - (1 - t) * earlier[i] - t * later[i]) ** 2 / (
                share[i] + 1e-300
            )
        bend = np.sqrt(squares) / path.lambdas[k]
        largest = max(largest, bend) if bend < np.inf else np.inf
    return largest


@formula
def _along(path: PathState, k: int, last: int) -> float:
    high = path.lambdas[path.anchor[0]]
    return (high - path.lambdas[k]) / (high - path.lambdas[last])
