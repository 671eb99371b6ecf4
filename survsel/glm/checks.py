"""Turn what a caller passes into arrays, or say exactly what is wrong with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from survsel.errors import InputError


def refuse(bad: np.ndarray, values: np.ndarray, name: str, fault: str, fix: str) -> None:
    """Raise an `InputError` that names the first position where `bad` holds, if there is one."""
    if bad.any():
        first, count = int(bad.argmax()), np.count_nonzero(bad)
        where = f"{count} rows (first: row {first}," if count > 1 else f"1 row (row {first},"
        raise InputError(f"{name} {fault} in {where} value {values[first]}). {fix}")


def _refuse_dates(dtype: Any, name: str) -> None:
    """NumPy would read them as nanoseconds, and a missing one as -9e18."""
    if getattr(dtype, "kind", None) in ("m", "M"):
        raise InputError(f"{name} holds dates or durations. Give it as numbers, such as days.")


def numbers(values: Any, name: str, length: int | None = None, per: str = "row") -> np.ndarray:
    """A new one-dimensional float array; a single number is repeated when `length` is given."""
    _refuse_dates(getattr(values, "dtype", None), name)
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}.") from None
    if array.ndim == 0 and length is not None:
        return np.full(length, array)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} must have one value per {per}, but its shape is {array.shape}.")
    if length is not None and len(array) != length:
        raise InputError(f"{name} has {len(array)} values, but there are {length} {per}s.")
    return array


def finite(values: Any, name: str, length: int | None = None) -> np.ndarray:
    array = numbers(values, name, length)
    refuse(~np.isfinite(array), array, name, "is missing or infinite", "Fill in or remove them.")
    return array


def indicator(values: Any, name: str, length: int | None = None) -> np.ndarray:
    """A new boolean array, from 0/1 or False/True."""
    array = finite(values, name, length)
    fix = "Recode it so that 1 (or True) is the event, and 0 (or False) is anything else."
    refuse((array != 0) & (array != 1), array, name, "is not 0 or 1", fix)
    return array == 1


def case_weights(values: Any, length: int) -> np.ndarray:
    if values is None:
        return np.ones(length)
    weights = finite(values, "weights", length)
    refuse(weights < 0, weights, "weights", "is negative", "Use 0 to leave a row out.")
    if not weights.any():
        raise InputError("weights are all zero. At least some rows need a positive weight.")
    return weights


def codes(values: Any, name: str, length: int, per: str = "row") -> tuple[list[Any], np.ndarray]:
    """The distinct labels in sorted order, and each entry's position among them."""
    array = np.asarray(values)
    if array.shape != (length,):
        raise InputError(
            f"{name} needs one label per {per} ({length}); its shape is {array.shape}."
        )
    try:
        refuse(array != array, array, name, "is missing", f"Give every {per} a label.")
        labels, position = np.unique(array, return_inverse=True)
    except TypeError:
        raise InputError(
            f"{name} has missing labels, or mixes text with numbers. Give every {per} a label of "
            "one kind."
        ) from None
    return labels.tolist(), position


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def feature_matrix(X: Any) -> Any:
    """X as a float array or a CSC matrix, copied only if it is neither. It is never written to."""
    if hasattr(type(X), "tocsc"):
        X = X.tocsc().astype(np.float64, copy=False)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    elif not (type(X) is np.ndarray and X.dtype in (np.float64, np.float32)):
        X = _dense(X)
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(
            f"X must have a row per patient and a column per feature, but its shape is {X.shape}."
        )
    return X


def _dense(X: Any) -> np.ndarray:
    odd, dtype = [], np.dtype(np.float64)
    if hasattr(X, "columns") and hasattr(X, "iloc"):
        common = X.iloc[:0].to_numpy().dtype  # Several times as quick as `dtypes`.
        dtype = common if common == np.float32 else dtype
        if common.kind not in "biuf":
            dtypes = X.dtypes.to_numpy()
            odd = [j for j, each in enumerate(dtypes) if each.kind not in "biuf"]
            for j in odd:
                _refuse_dates(dtypes[j], f"Column '{X.columns[j]}' of X")
    try:
        return X.to_numpy(dtype) if hasattr(X, "iloc") else np.asarray(X, dtype)
    except (TypeError, ValueError) as error:
        text = ", ".join(f"'{X.columns[j]}'" for j in odd[:5])
        which = f"Column {text} of X is not numeric" if odd else f"X: {error}"
        raise InputError(f"{which}. Code it as numbers, or use survsel.select.") from None


def column_label(names: Sequence[Any] | None, j: int) -> str:
    return str(j) if names is None else f"'{names[j]}'"


def refuse_gaps(X: Any, names: Sequence[Any] | None, columns: Any) -> None:
    """Raise an `InputError` for the first of `columns` that holds NaN or infinity."""
    for j in columns:
        values = X[:, j] if isinstance(X, np.ndarray) else X[:, [j]].toarray()[:, 0]
        name = f"Column {column_label(names, j)} of X"
        fix = "Fill them in or remove those rows; survsel.select imputes for you."
        refuse(~np.isfinite(values), values, name, "is missing or infinite", fix)
        refuse(np.abs(values) > 1e150, values, name, "is too large to square", "Rescale it.")
