"""The matrix-free model's own copy of its columns: A = √curvature × Z, with Hessian A'A.

Sweeps are bound by the memory's bandwidth. So the copy is in float32, and in the order of the
slots. It only steers the steps: gradients and the certificate come from X, in float64.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import Floats, Ints, routine, scalars
from survsel.glm._compiled.vectors import total
from survsel.glm.families.loss import Loss, curve
from survsel.glm.solver.matrix import aligned
from survsel.glm.solver.products import Matrix, load_column, sparse_column

_Float32s = Annotated[np.ndarray, np.float32, 1]

_STATUS = scalars(
    unit=float,  # of `image`, which keeps it within float32's range
    curvature_sum=float,
)
#: Dense columns are padded to a multiple of this, so that their loops have no remainder.
_STRIDE = 32
# A sparse column is not centred. Instead `image` ends with how much √curvature it lacks, and with
# its product with √curvature.
_SHIFT, _SUM = -2, -1


class Packed(NamedTuple):
    status: Annotated[Any, _STATUS, 0]
    values: _Float32s
    image: _Float32s  # A times the iterate's move since descent began
    excess: _Float32s  # if the loss couples rows, what `couple` has taken off the image
    state: _Float32s  # those two, end to end
    roots: Floats  # √curvature
    lengths: Ints  # column -> how many values it takes
    starts: Ints  # slot -> where they are
    centers: Floats  # slot -> how much √curvature is yet to be subtracted
    sums: Floats  # slot -> the product of its values with √curvature


def new_packed(z: Matrix, loss: Loss) -> Packed:
    """With room for every column. Memory is only touched as they come in."""
    n, p = len(loss.offset), len(z.scale)
    width, coupled = -(-n // _STRIDE) * _STRIDE, len(loss.lagged) > 1
    lengths = np.full(p, width)
    if z.starts.size:
        counts = np.diff(z.starts)
        # Left uncentred, a large mean would take all of float32's digits.
        sparse = (z.is_sparse | (counts > 0)) & (4 * counts < n) & (abs(z.center * z.scale) < 1)
        lengths[sparse] = counts[sparse]
    values, state = (aligned(1, k, np.float32)[0] for k in (lengths.sum(), width + 2 + coupled * n))
    image, excess = np.split(state, [width + 2])
    status, starts = np.zeros(1, _STATUS)[0], np.zeros(p + 1, np.int64)
    return Packed(
        status, values, image, excess, state, np.empty(n), lengths, starts, *np.empty((2, p))
    )


#: For a model that stores its Hessian.
NOT_PACKED = Packed._make([
    np.zeros(1, _STATUS)[0], np.empty(0, np.float32), np.zeros(2, np.float32),
    *np.empty((2, 0), np.float32), np.empty(0), *np.empty((2, 0), np.int64), *np.empty((2, 0)),
])  # fmt: skip


@routine
def prepare(packed: Packed, curvature: Floats) -> None:
    """Get ready to `pack` at this curvature."""
    packed.status.curvature_sum, roots = total(curvature), packed.roots
    for i in range(roots.size):
        roots[i] = np.sqrt(curvature[i])
    clear(packed, 1.0)


@routine
def pack(z: Matrix, packed: Packed, j: int, s: int, scratch: Floats) -> float:
    """Put column j in slot s, the next one. Returns its squared length."""
    packed.starts[s + 1] = packed.starts[s] + packed.lengths[j]
    out = packed.values[packed.starts[s] : packed.starts[s + 1]]
    roots, center, weighted, squares = packed.roots, 0.0, 0.0, 0.0
    if out.size < roots.size:
        (values, rows), scale = sparse_column(z, j), z.scale[j]
        center = z.center[j] * scale
        for i in range(out.size):
            root = roots[rows[i]]
            out[i] = value = values[i] * scale * root
            weighted, squares = weighted + value * root, squares + value * value
    else:
        load_column(z, j, scratch[: roots.size])
        for i in range(roots.size):
            out[i] = value = scratch[i] * roots[i]
            weighted, squares = weighted + value * roots[i], squares + value * value
        for i in range(roots.size, out.size):
            out[i] = 0.0
    packed.centers[s], packed.sums[s] = center, weighted
    return squares - center * (2 * weighted - center * packed.status.curvature_sum)


@routine
def clear(packed: Packed, unit: float) -> None:
    """Set the image to 0, for steps of about this size."""
    packed.status.unit, state = unit, packed.state
    for i in range(state.size):
        state[i] = 0.0


@routine
def project(z: Matrix, packed: Packed, j: int, s: int) -> float:
    """A[:, s] @ image, where slot s holds column j."""
    values, image = packed.values[packed.starts[s] : packed.starts[s + 1]], packed.image
    result = np.float32(0.0)
    if values.size < packed.roots.size:
        rows = sparse_column(z, j)[1]
        for i in range(values.size):
            result += values[i] * image[rows[i]]
    else:
        for i in range(values.size):
            result += values[i] * image[i]
    centring = image[_SHIFT] * packed.sums[s] - image[_SUM] * packed.centers[s]
    return (result + centring) * packed.status.unit


@routine
def advance(z: Matrix, packed: Packed, j: int, s: int, step: float) -> None:
    """image += step * A[:, s], where slot s holds column j."""
    values, image = packed.values[packed.starts[s] : packed.starts[s + 1]], packed.image
    weight, center = np.float32(step / packed.status.unit), packed.centers[s]
    image[_SHIFT] -= weight * center
    image[_SUM] += weight * (packed.sums[s] - center * packed.status.curvature_sum)
    if values.size < packed.roots.size:
        rows = sparse_column(z, j)[1]
        for i in range(values.size):
            image[rows[i]] += weight * values[i]
    else:
        for i in range(values.size):
            image[i] += weight * values[i]


@routine
def couple(loss: Loss, packed: Packed, scratch: Floats) -> None:
    """Correct the image, so that its projections are those of the loss's whole Hessian.

    Cox's is a diagonal, the curvature, less a part that couples rows. Sweeps on the diagonal alone
    go downhill, but near saturation not nearly far enough.
    """
    image, excess, roots = packed.image, packed.excess, packed.roots
    if excess.size == 0:
        return
    shift, eta = image[_SHIFT], scratch[: roots.size]
    for i in range(eta.size):
        excess[i] = whole = excess[i] + image[i] + shift * roots[i]
        eta[i] = whole / roots[i] if roots[i] > 0 else 0.0
    curve(loss, loss.lagged, eta)
    image[_SHIFT], image[_SUM] = 0.0, total(eta)
    for i in range(eta.size):
        image[i] = eta[i] / roots[i] if roots[i] > 0 else 0.0
        excess[i] -= image[i]


@routine
def bending(packed: Packed) -> float:
    """The model's quadratic term, once the image has been through `couple`."""
    image, excess, shift = packed.image, packed.excess, np.float64(packed.image[_SHIFT])
    squares = shift * (2 * image[_SUM] - shift * packed.status.curvature_sum)
    for i in range(packed.roots.size):
        squares += np.float64(image[i]) * image[i]
    for i in range(excess.size):
        squares += np.float64(image[i]) * excess[i]
    return squares * packed.status.unit**2 / 2
