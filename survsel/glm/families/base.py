"""What every family offers: a loss, its gradient and its curvature, as functions of eta."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from survsel.errors import InputError
from survsel.glm._compiled.kernel import FloatRows, Floats, IntRows, Ints, entry_point, kernel
from survsel.glm.checks import case_weights, finite
from survsel.glm.distributions import Distribution
from survsel.glm.families.loss import Loss, curve_address, evaluate_address, value
from survsel.glm.surv import is_survival

#: Each row's loss, from its outcome and its linear predictor.
RowLoss = Callable[[np.ndarray, np.ndarray], np.ndarray]
_NO_INDEX, _NO_OFFSET = np.empty((0, 0), np.int64), np.empty(0)


@kernel
def scale_by_curvature(floats: FloatRows, ints: IntRows, state: FloatRows, v: Floats) -> None:
    """The `curve` of a loss that is a sum over rows."""
    curvature = state[0]
    for i in range(floats.shape[1]):  # v may be padded past the state's end.
        v[i] *= curvature[i]


class Family:
    """A loss bound to an outcome and weights: deviance / (2 Σw).

    Methods take rows in the caller's order. The kernels `evaluate` and `curve` (see `loss.py`)
    take them in `order`, and read the outcome from `floats` and `ints`. `evaluate` leaves the
    diagonal of the curvature, or a bound on it, in row 0 of its state.
    """

    name: ClassVar[str]
    distribution: ClassVar[Distribution]  # of a loss that is a sum over rows
    #: What cross-validation can score besides `row_losses`: see `fold_score`.
    fold_measures: ClassVar[tuple[str, ...]] = ()
    evaluate: ClassVar[Any]
    curve: ClassVar[Any] = staticmethod(scale_by_curvature)
    value: ClassVar[Any] = None  # an `evaluate` that may skip the gradient, if that saves much
    has_intercept: ClassVar[bool] = True
    constant_hessian: ClassVar[bool] = False
    #: glmnet ends a path on too little gain: (over how many points, how little, as a share of R).
    early_stop: ClassVar[tuple[int, float, bool]]
    state_rows: int = 1

    y: Any
    order: np.ndarray | None = None
    floats: FloatRows
    ints: IntRows = _NO_INDEX

    def __init__(self, y: Any, weights: Any = None) -> None:
        if is_survival(y):
            raise InputError(f"A survival outcome needs family='cox', not '{self.name}'.")
        self.y = self._outcome(finite(y, "y"))
        self._weigh(case_weights(weights, len(self.y)))
        self.y = self.floats[1]

    def _outcome(self, y: np.ndarray) -> np.ndarray:
        """Check the outcome's domain."""
        return y

    def _weigh(self, weights: np.ndarray) -> None:
        self.weights, self.total_weight = weights, float(weights.sum())
        self.floats = self._tables(self.arrange(weights) / self.total_weight)

    def _tables(self, share: np.ndarray) -> np.ndarray:
        """`floats`. Row 0 is each row's share of the weight; row 1 is y, if that is a number."""
        return np.array([share, self.y])

    def weighted(self, weights: np.ndarray) -> Self:
        """The same outcome under other weights: a fold gives its held-out rows a weight of 0."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        other._weigh(weights)
        return other

    def with_outcome(self, y: np.ndarray) -> Self:
        """For a loss that is a sum over rows: the same kind on other, unchecked rows."""
        other = object.__new__(type(self))
        other.y = y
        other._weigh(np.ones(len(y)))
        return other

    def check_fittable(self, intercept: bool) -> None:
        """Refuse an outcome from which nothing can be learned."""
        used = self.y[self.weights > 0]
        if used.min() == used.max() and (intercept or used[0] == 0):
            raise InputError(
                f"y is {used[0]:g} in every row used. One class or value leaves nothing to predict."
            )

    def mean(self, values: np.ndarray) -> float:
        """Weighted, in the kernels' order. BLAS would wake its threads, which then spin."""
        return float((self.floats[0] * values).sum())

    def null_intercept(self, offset: np.ndarray) -> float:
        """The intercept that fits alone, or a start for it."""
        return 0.0

    def ridge_divisor(self, offset: np.ndarray, intercept: bool) -> float:
        """What glmnet divides the ridge part of the penalty by."""
        return 1.0

    def classes(self) -> np.ndarray | None:
        """The labels by which folds are stratified."""
        return None

    def separable(self) -> list[np.ndarray]:
        """Masks of rows: a column that is constant on one may have no finite unpenalized effect."""
        return []

    @classmethod
    def inverse_link(cls, eta: np.ndarray) -> np.ndarray:
        return cls.distribution.inverse_link(eta)

    def row_losses(self) -> dict[str, RowLoss]:
        """The measures for cross-validation that are means over rows."""
        return {
            "deviance": self.distribution.deviance,
            "mse": lambda y, eta: (y - self.inverse_link(eta)) ** 2,
            "mae": lambda y, eta: np.abs(y - self.inverse_link(eta)),
        }

    def fold_score(self, measure: str, rows: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """One of `fold_measures` on these rows, for each row of `eta`."""
        raise NotImplementedError

    def arrange(self, values: np.ndarray) -> np.ndarray:
        """Values per row, in the kernels' order."""
        return values if self.order is None else values[self.order]

    def new_state(self) -> np.ndarray:
        return np.empty((self.state_rows, len(self.y) + 1))

    def compiled(
        self, offset: np.ndarray = _NO_OFFSET, state: Any = None, lagged: Any = None
    ) -> Loss:
        """This loss for the kernels. `offset` is in their order."""
        state = self.new_state() if state is None else state
        whole, alone = (
            evaluate_address(self.evaluate),
            evaluate_address(self.value or self.evaluate),
        )
        lagged = state if lagged is None else lagged
        return Loss(
            self.floats, self.ints, whole, alone, curve_address(self.curve), offset, state, lagged
        )

    def loss_and_gradient(self, eta: Any) -> tuple[float, np.ndarray]:
        loss, arranged, _ = self._evaluate(eta)
        if self.order is None:
            return loss, arranged
        gradient = np.empty_like(arranged)
        gradient[self.order] = arranged
        return loss, gradient

    def gradient(self, eta: Any) -> np.ndarray:
        return self.loss_and_gradient(eta)[1]

    def loss(self, eta: Any) -> Any:
        """The loss at one linear predictor, or at each row of a table of them."""
        table = np.require(np.atleast_2d(eta), np.float64, ["C", "W"])
        self._check_length(table.shape[1])
        losses = np.empty(len(table))
        order = np.arange(len(self.y)) if self.order is None else self.order
        scratch = np.empty((2, len(self.y)))
        entry_point(_losses)(self.compiled(), order, table, scratch, losses)
        return losses if np.ndim(eta) == 2 else float(losses[0])

    def hessian(self, X: np.ndarray, eta: Any) -> np.ndarray:
        """The exact Hessian of the loss in the coefficients of X."""
        columns = self.arrange(np.asarray(X, np.float64)).T
        self._check_length(columns.shape[1])
        if not self.has_intercept:  # The loss ignores a shift, but rounding does not.
            columns = columns - columns.mean(axis=1, keepdims=True)
        curved = np.array(columns, order="C")
        state = self._evaluate(eta)[2]
        for column in curved:
            self.curve(self.floats, self.ints, state, column)
        hessian = curved @ columns.T
        return (hessian + hessian.T) / 2

    def baseline(self, eta: Any) -> dict[Any, tuple[np.ndarray, np.ndarray]]:
        raise InputError(f"Only the Cox family has a baseline hazard, not '{self.name}'.")

    def _evaluate(self, eta: Any) -> tuple[float, np.ndarray, np.ndarray]:
        eta = np.require(eta, np.float64, ["C", "W"])
        self._check_length(len(eta))
        gradient, state = np.empty(len(eta)), self.new_state()
        loss = self.evaluate(self.floats, self.ints, self.arrange(eta), gradient, state)
        return loss, gradient, state

    def _check_length(self, length: int) -> None:
        if length != len(self.y):
            raise InputError(f"There are {length} rows, but y has {len(self.y)}.")


@kernel
def _losses(loss: Loss, order: Ints, table: FloatRows, scratch: FloatRows, out: Floats) -> None:
    for k in range(out.size):
        for i in range(order.size):
            scratch[0, i] = table[k, np.uint64(order[i])]
        out[k] = value(loss, scratch[0], scratch[1])
