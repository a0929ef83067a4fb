"""A problem as a list of terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covopt._utils.arrays import Matrix, Vector
from covopt.terms.entrywise import Entrywise
from covopt.terms.maps import Layout, Map
from covopt.terms.term import Term


class Part(NamedTuple):
    """f(Ax + b)."""

    term: Term
    map: Map


@dataclass(frozen=True, eq=False)
class Model:
    """minimise base(x) + Σ fₖ(Aₖx + bₖ) + constant.

    `base` holds all that acts on single entries of x. The first `side`² entries are the matrix.
    """

    layout: Layout
    side: int
    base: Entrywise
    parts: tuple[Part, ...]
    constant: float

    def __str__(self) -> str:
        names = [self.base.name, *(part.term.name for part in self.parts)]
        return "; ".join(dict.fromkeys(filter(None, names))) or "none"

    @property
    def is_linear(self) -> bool:
        terms = [self.base, *(part.term for part in self.parts)]
        are_flat = all(isinstance(term, Entrywise) and not np.any(term.weight) for term in terms)
        return are_flat and bool(self.parts)

    @property
    def span(self) -> slice:
        return slice(0, self.side**2)

    def fits(self, hints: Mapping[str, Any]) -> bool:
        """Whether a point's hints have an x and multipliers of this model's sizes."""
        sizes = [self.layout.width, *(part.map.size for part in self.parts)]
        return "x" in hints and sizes == list(map(len, (hints["x"], *hints["multipliers"])))

    def on_matrix(self, values: Any) -> NDArray[Any]:
        """The matrix's part of one value for each entry of x, or of one value for all."""
        return self.matrix_of(np.broadcast_to(values, self.layout.width))

    def matrix_of(self, x: Vector) -> Matrix:
        return x[self.span].reshape((self.side, self.side), order="F")

    def force(self, multipliers: list[Vector]) -> Vector:
        """−Σ Aₖᵀyₖ, which is the base's subgradient at the optimum."""
        total = np.zeros(self.layout.width)
        for part, y in zip(self.parts, multipliers, strict=True):
            part.map.add_adjoint(y, total)
        return np.negative(self.layout.symmetrised(total), out=total)
