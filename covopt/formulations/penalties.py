"""Concave penalties, as the weights of the lasso problems that approximate them."""

from typing import Literal, TypeAlias

import numpy as np

from covopt._utils.arrays import Array

Concave: TypeAlias = Literal["scad", "mcp"]

# Where each penalty turns flat, in multiples of λ: Fan and Li (2001); Zhang (2010).
FLAT_FROM = {"scad": 3.7, "mcp": 3.0}


def slope(penalty: Concave, values: Array, lam: float | Array) -> Array:
    """The penalty's derivative at |values|: the weights of a local linear approximation.

    SCAD: min(λ, (aλ − t)₊ / (a − 1)).   MCP: (λ − t/a)₊.
    """
    a = FLAT_FROM[penalty]
    return np.clip((a * lam - np.abs(values)) / (a - 1 if penalty == "scad" else a), 0, lam)
