"""Every figure of the report, as `function(result, ax=None) -> Axes`."""

from survsel.report.figures import *  # noqa: F403
from survsel.report.figures import __all__ as __all__
