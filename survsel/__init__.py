"""Lasso feature selection for clinical cohorts: glmnet's numbers, certified and honestly validated.

`select` takes a spreadsheet to a report; `fit_path` and `cross_validate` take arrays.
"""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
