"""Each adapter hands a family of problems to its kernel, and names the multipliers that return.

Importing one registers it. They import numba kernels only when they run.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
