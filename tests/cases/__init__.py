"""The cases of the conformance suite. Each module here has a list `CASES`.

A case's `optimum` is written from the published definition and uses nothing of covopt.
"""

import importlib
import pkgutil

from covopt.conformance import ALL_CONIC, LINEAR, Case, minimum

__all__ = ["ALL_CONIC", "LINEAR", "Case", "all_cases", "minimum"]


def all_cases():
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    return [case for name in names for case in importlib.import_module(f"cases.{name}").CASES]
