"""A censored outcome."""

from typing import Any

import numpy as np

from survsel.errors import InputError
from survsel.glm.checks import finite, indicator, refuse


class Surv:
    """Follow-up times, and whether each ended in the event.

    Parameters
    ----------
    time : array of shape (n,)
        When the event happened, or follow-up ended. Not negative.
    event : array of shape (n,)
        1 or True for the event; 0 or False for anything else.
    start : array of shape (n,), optional
        A row is then at risk on (start, time]: delayed entry, or time-varying covariates.
    competing : array of shape (n,), optional
        1 or True where follow-up ended in a competing event. The Cox family then models the
        subdistribution hazard (Fine and Gray 1999). Leave it out for the cause-specific hazard.
    """

    __slots__ = ("competing", "event", "start", "time")

    def __init__(self, time: Any, event: Any, *, start: Any = None, competing: Any = None) -> None:
        self.time = finite(time, "time")
        n = len(self.time)
        refuse(self.time < 0, self.time, "time", "is negative", "Correct or remove those rows.")
        self.event = indicator(event, "event", n)
        self.start = None if start is None else finite(start, "start", n)
        self.competing = None if competing is None else indicator(competing, "competing", n)
        if self.start is not None:
            refuse(self.start < 0, self.start, "start", "is negative", "Correct those rows.")
            fix = "Each row must cover an interval (start, time]."
            refuse(self.start >= self.time, self.start, "start", "is not before time", fix)
        if self.competing is not None:
            if self.start is not None:
                raise InputError(
                    "start cannot be combined with competing (Fine–Gray). Leave competing out to "
                    "model the cause-specific hazard."
                )
            fix = "A row ends in the event or in a competing event, not in both."
            refuse(self.competing & self.event, self.event, "event", "is also competing", fix)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def shape(self) -> tuple[int]:
        """(n,), so that scikit-learn's splitters index a `Surv` as they do an array."""
        return (len(self),)

    def __getitem__(self, rows: Any) -> "Surv":
        subset = object.__new__(Surv)
        for name in self.__slots__:
            values = getattr(self, name)
            setattr(subset, name, None if values is None else np.atleast_1d(values[rows]))
        return subset

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"Surv({len(self)} rows, {np.count_nonzero(self.event)} events)"


def is_survival(y: Any) -> bool:
    return isinstance(y, Surv) or (isinstance(y, np.ndarray) and y.dtype.names is not None)


def as_surv(y: Any) -> Surv:
    """`y` itself, or a scikit-survival structured array of (event, time) as a `Surv`."""
    if isinstance(y, Surv):
        return y
    if is_survival(y) and len(y.dtype.names) == 2:
        flags = [name for name in y.dtype.names if y.dtype[name].kind == "b"]
        if len(flags) == 1:
            (time,) = set(y.dtype.names) - set(flags)
            return Surv(y[time], y[flags[0]])
    raise InputError(
        "The Cox family needs y = survsel.Surv(time, event), or a structured array with one "
        "boolean event field and one time field."
    )
