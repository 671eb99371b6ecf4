"""A Gibbs sampler over models, for a quadratic log likelihood: b'β − β'Hβ / 2.

The coefficients and the prior's shares are integrated out. The model in hand is the Cholesky
factor of its columns' posterior precision, which a move extends or cuts.

A block's state is 0 if it is out, and otherwise 1 + 2 × (the position of its SD) + (1 if curved).
"""

from math import exp, hypot, log, sqrt
from typing import Annotated, NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Floats, IntRows, Ints, kernel, routine
from survsel.stats.evidence.prior import EffectPrior


class Space(NamedTuple):
    """The models to move among. Blocks are as in `Basis`."""

    information: np.ndarray  # H
    linear: np.ndarray  # b
    starts: np.ndarray
    lines: np.ndarray
    forced: np.ndarray  # blocks that are in every model
    candidates: int  # all that are not forced, with any that screening left out
    visits: np.ndarray  # each block's chance of a turn in a sweep
    pairs: np.ndarray  # (pairs, 2): correlated blocks, which may change places
    doubts: np.ndarray  # what each block's log prior odds are lowered by


def run_chain(
    space: Space, prior: EffectPrior, start: np.ndarray, sweeps: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The blocks' states and a draw of the coefficients, after each sweep.

    The blocks in the mask `start` are put in by the first sweep.
    """
    blocks, size = len(space.lines), len(space.linear)
    states, beta = np.zeros((sweeps, blocks), dtype=np.int8), np.zeros((sweeps, size))
    _sweep(
        *space,
        *prior,
        start,
        rng.random((sweeps, blocks + len(space.pairs))),
        rng.standard_normal((sweeps, size)),
        np.zeros((size + 1, size)),
        np.zeros(size, dtype=np.int64),
        np.zeros((size + 1, size)),
        np.zeros((2, 2 * len(prior.sds) + 1)),
        states,
        beta,
    )
    return states, beta


@kernel
def _sweep(
    information: FloatRows,
    linear: Floats,
    starts: Ints,
    lines: Ints,
    forced: Annotated[np.ndarray, bool, 1],
    candidates: int,
    visits: Floats,
    pairs: IntRows,
    doubts: Floats,
    sds: Floats,
    sizes: Floats,
    real: float,
    inert: float,
    none: float,
    curved: float,
    start: Annotated[np.ndarray, bool, 1],
    uniform: FloatRows,
    normal: FloatRows,
    factor: FloatRows,  # L, and in its last row L⁻¹b
    order: Ints,  # the column in each row of L
    spare: FloatRows,
    table: FloatRows,  # each state's log weight; how many candidates have each SD
    states: Annotated[np.ndarray, np.int8, 2],
    beta: FloatRows,
) -> None:
    blocks, solved, k, inside = lines.size, factor.shape[0] - 1, 0, 0
    all_sizes = 0.0
    for s in range(sds.size):
        all_sizes += sizes[s]
    for sweep in range(states.shape[0]):
        for t in range(blocks if sweep else 0):
            states[sweep, t] = states[sweep - 1, t]
        for move in range(uniform.shape[1]):
            u, t, rival = uniform[sweep, move], move, -1
            if move >= blocks:
                t, rival = pairs[move - blocks, 0], pairs[move - blocks, 1]
                if (states[sweep, t] > 0) == (states[sweep, rival] > 0):
                    continue
                if states[sweep, rival]:
                    t, rival = rival, t
            elif sweep:
                if u >= visits[t]:
                    continue
                u /= visits[t]
            if states[sweep, t]:
                for row in range(k - 1, -1, -1):
                    if starts[t] <= order[row] < starts[t + 1]:
                        _cut(factor, order, row, k)
                        k -= 1
                if not forced[t]:
                    table[1, (states[sweep, t] - 1) // 2] -= 1
                    inside -= 1
                states[sweep, t] = 0

            # The alternative to having the block in: nothing, or in a swap, its rival.
            other = max(log((inert + candidates - 1 - inside) / (real + inside)), 0.0)
            other += 0.0 if inside else log(none)
            if forced[t] or (sweep == 0 and start[t]):
                other = -np.inf
            for turn in range(3):
                j = rival if turn != 1 else t
                if j < 0:
                    continue
                first, width = starts[j], starts[j + 1] - starts[j]
                _project(information, linear, factor, order, k, first, width, spare)
                total = -np.inf
                for s in range(sds.size):
                    share = (sizes[s] + table[1, s]) / (all_sizes + inside)
                    line, whole = _extend(factor, k, width, lines[j], sds[s], spare)
                    bends = curved if width > lines[j] else 0.0
                    table[0, 2 * s + 1] = line + log(share * (1 - bends))
                    table[0, 2 * s + 2] = whole + log(share * bends) if bends else -np.inf
                    total = max(total, max(table[0, 2 * s + 1], table[0, 2 * s + 2]))
                mass = 0.0
                for state in range(1, table.shape[1]):
                    mass += exp(table[0, state] - total)
                total += log(mass)
                if turn == 0:
                    other = total - doubts[j]
                    continue
                if turn == 1:
                    chance = 1 / (1 + exp(other - total + doubts[j]))
                    if u >= chance:
                        u = (u - chance) / (1 - chance)
                        continue
                    u /= chance
                state = 0
                for option in range(1, table.shape[1]):
                    if u >= 0 and table[0, option] > -np.inf:
                        state = option
                        u -= exp(table[0, option] - total)
                width = lines[j] if state % 2 else width
                _extend(factor, k, width, lines[j], sds[(state - 1) // 2], spare)
                for c in range(width):
                    order[k + c] = first + c
                k += width
                states[sweep, j] = state
                if not forced[j]:
                    table[1, (state - 1) // 2] += 1
                    inside += 1
                break

        for row in range(k):
            normal[sweep, row] += factor[solved, row]
        for row in range(k - 1, -1, -1):
            value = beta[sweep, order[row]] = normal[sweep, row] / factor[row, row]
            for c in range(row):
                normal[sweep, c] -= value * factor[row, c]


@routine
def _project(
    information: np.ndarray,
    linear: np.ndarray,
    factor: np.ndarray,
    order: np.ndarray,
    k: int,
    first: int,
    width: int,
    spare: np.ndarray,
) -> None:
    """Start a block's rows of L. `spare` gets what the model leaves of its H, and then of its b."""
    solved = factor.shape[0] - 1
    for a in range(width):
        rest = linear[first + a]
        for row in range(k):
            value = information[first + a, order[row]] - _dot(factor, row, k + a, 0, row)
            factor[k + a, row] = value / factor[row, row]
        spare[solved, a] = rest - _dot(factor, k + a, solved, 0, k)
        for c in range(a + 1):
            spare[a, c] = information[first + a, first + c] - _dot(factor, k + a, k + c, 0, k)


@routine
def _extend(
    factor: np.ndarray, k: int, width: int, line: int, sd: float, spare: np.ndarray
) -> tuple[float, float]:
    """Finish those rows under a prior. Returns the log Bayes factors of its line, and of it all."""
    solved, straight, whole = factor.shape[0] - 1, 0.0, 0.0
    for a in range(width):
        row = k + a
        for c in range(a):
            value = spare[a, c] - _dot(factor, row, k + c, k, k + c)
            factor[row, k + c] = value / factor[k + c, k + c]
        pivot = sqrt(max(spare[a, a] - _dot(factor, row, row, k, row), 0.0) + 1 / sd**2)
        factor[row, row] = pivot
        factor[solved, row] = (spare[solved, a] - _dot(factor, row, solved, k, row)) / pivot
        whole += factor[solved, row] ** 2 / 2 - log(pivot * sd)
        if a < line:
            straight = whole
    return straight, whole


@routine
def _dot(table: np.ndarray, a: int, b: int, first: int, end: int) -> float:
    total = 0.0
    for c in range(np.uint64(first), np.uint64(end)):  # unsigned, so that it vectorises
        total += table[a, c] * table[b, c]
    return total


@routine
def _cut(factor: np.ndarray, order: np.ndarray, gone: int, k: int) -> None:
    """Take a row out of L, and make it triangular again by Givens rotations."""
    for row in range(gone, k - 1):
        order[row] = order[row + 1]
        for c in range(row + 2):
            factor[row, c] = factor[row + 1, c]
    for c in range(gone, k - 1):
        length = hypot(factor[c, c], factor[c, c + 1])
        cos, sin = factor[c, c] / length, factor[c, c + 1] / length
        for place in range(c, k):
            row = place if place < k - 1 else factor.shape[0] - 1
            left, right = factor[row, c], factor[row, c + 1]
            factor[row, c], factor[row, c + 1] = cos * left + sin * right, cos * right - sin * left
