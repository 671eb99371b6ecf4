"""Anderson acceleration: mix an iteration's recent results so that their steps cancel."""

import numpy as np

from survsel.glm import cholesky
from survsel.glm.compiled import routine
from survsel.glm.vectors import add, dot, fill

DEPTH = 5
#: A history has DEPTH rows of results, DEPTH of the steps that led to them, and then workspace.
ROWS = 3 * DEPTH + 2


@routine
def mix(history: np.ndarray, used: int, count: np.ndarray, out: np.ndarray) -> bool:
    """Write the combination of the first `used` results whose step is shortest. False if none."""
    gram, weights, scratch = history[2 * DEPTH :], history[-2][:used], history[-1]
    for a in range(used):
        weights[a] = 1.0
        for b in range(a, used):
            gram[a, b] = dot(history[DEPTH + a][: out.size], history[DEPTH + b])
    cholesky.factorise(gram, used, count, scratch)
    cholesky.solve(gram, weights, count, scratch)
    whole = 0.0
    for a in range(used):
        whole += weights[a]
    if not 0 < whole < np.inf:
        return False
    fill(out, 0.0)
    for a in range(used):
        add(out, weights[a] / whole, history[a])
    return True
