"""Anderson acceleration: mix an iteration's recent results so that their steps cancel."""

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Floats, Ints, routine
from survsel.glm._compiled.vectors import add, dot, fill, total
from survsel.glm.solver import cholesky

DEPTH = 5
#: A history has DEPTH rows of results, DEPTH of the steps that led to them, and then workspace.
ROWS = 3 * DEPTH + 1


@routine
def mix(
    history: FloatRows, used: int, length: int, arange: Ints, scratch: FloatRows, out: Floats
) -> bool:
    """Write the combination of the first `used` results whose step is shortest. False if none.

    Steps have this `length`. Results may go on, with anything that is linear in them. `out` may be
    the history's last row.
    """
    gram, ones = history[2 * DEPTH :], history[-1][:used]
    for a in range(used):
        ones[a] = 1.0
        for b in range(a + 1):
            gram[a, b] = dot(history[DEPTH + a][:length], history[DEPTH + b])
    cholesky.extend(gram, 0, used, arange, scratch)
    cholesky.solve(gram, ones, arange, scratch)
    weights = scratch[0][:used]
    whole = total(weights)
    if not 0 < whole < np.inf:
        return False
    fill(out, 0.0)
    for a in range(used):
        add(out, weights[a] / whole, history[a])
    return True
