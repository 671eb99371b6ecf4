"""The losses. A new family is one file like `poisson.py`, and one entry in `FAMILIES`."""

from typing import Any

from survsel.errors import InputError, suggestion
from survsel.glm.families.base import Family
from survsel.glm.families.binomial import Binomial
from survsel.glm.families.cox import Cox
from survsel.glm.families.gaussian import Gaussian
from survsel.glm.families.poisson import Poisson

FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "binomial": Binomial,
    "logistic": Binomial,
    "poisson": Poisson,
    "cox": Cox,
}


def family_name(name: str) -> str:
    """The family's own name: "logistic" is "binomial"."""
    if str(name).lower() not in FAMILIES:
        raise InputError(
            f"Unknown family {name!r}.{suggestion(str(name), FAMILIES)} "
            f"The families are {', '.join(FAMILIES)}."
        )
    return FAMILIES[name.lower()].name


def make_family(
    name: str, y: Any, weights: Any = None, ties: str = "breslow", strata: Any = None
) -> Family:
    """The named family, bound to an outcome."""
    if ties not in ("breslow", "efron"):
        raise InputError(f"ties must be 'breslow' or 'efron', not {ties!r}.")
    cls = FAMILIES[family_name(name)]
    if cls is Cox:
        return Cox(y, weights, ties, strata)
    if strata is not None:
        raise InputError(f"strata cannot be combined with family '{name}': only Cox has strata.")
    return cls(y, weights)
