"""Douglas-Rachford splitting for any list of terms: minimise base(x) + Σ fₖ(Aₖx + bₖ).

Each step takes every term's proximal point zₖ, and then the x whose images are nearest to their
reflections. Where that is a division, the base term joins it; otherwise it is one more term.
The state sₖ = zₖ + yₖ/ρₖ holds both the point and its multiplier. Anderson acceleration is kept
only while it lowers the residual. Lions and Mercier (1979); Fu, Zhang and Boyd (2020).
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import Vector, inner
from covopt.solvers.native.anderson import Anderson
from covopt.terms.entrywise import Entrywise
from covopt.terms.maps import Entries
from covopt.terms.model import Model, Part
from covopt.terms.normal_equations import NormalEquations

_MEMORY, _RELAXATION = 8, 1.6
# Every so many steps ρ is retuned, unless it is within this factor of its aim.
_RETUNE_EVERY, _NEAR = 15, 3.0
# Equations weigh this much more, so that each x all but meets them (Stellato et al. 2020).
_EQUATION = 1e3


class Progress(NamedTuple):
    """x is exact for the base term. Each part has its proximal point, and a subgradient there."""

    x: Vector
    points: list[Vector]
    multipliers: list[Vector]
    rho: float


class Splitting:
    """The state is held in rows of unit norm, so that one ρ serves all."""

    def __init__(
        self, model: Model, x: Vector, multipliers: list[Vector] | None, rho: float
    ) -> None:
        self._model, self._parts, self._rho = model, list(model.parts), rho
        self._scales = [_row_scales(part) for part in self._parts]
        self._normal = self._normal_equations()
        self._is_joined = self._normal.is_diagonal and bool(self._parts)
        if not self._is_joined:
            self._parts.append(Part(model.base, Entries(slice(0, model.layout.width))))
            self._scales.append(1.0)
            self._normal = self._normal_equations()
        ends = np.cumsum([part.map.size for part in self._parts])
        self._spans = list(map(slice, [0, *ends], ends))
        self._offsets, self._state = self._images(0 * x), self._images(x)
        if multipliers is not None:
            own = [] if self._is_joined else [model.force(multipliers)]
            self._state += self._packed([*multipliers, *own], power=-1) / rho

    def residuals(self) -> Iterator[float]:
        """Iterate for ever. The residual is the distance from the images of x to the points."""
        state, anderson = self._state, Anderson(len(self._state), _MEMORY)
        plain_step: Vector | None = None
        least, marks = np.inf, None
        for iteration in count(1):
            self._points = self._proximal_points(state)
            inside = self._packed(self._points)
            self._excess = excess = state - inside
            self._x = self._nearest(inside - excess)
            step = self._images(self._x)
            step -= inside
            residual = float(np.sqrt(inner(step, step)))
            if residual > 2 * least and plain_step is not None:
                state, plain_step = plain_step, None
                anderson.reset()
                continue
            yield residual
            factor = 1.0
            if iteration % _RETUNE_EVERY == 0 or marks is None:
                factor = _retuning(excess - marks[1], inside - marks[0]) if marks else 1.0
                marks = inside, excess / factor
            if factor != 1.0:
                state, plain_step, least = inside + (excess + step) / factor, None, np.inf
                self._rho *= factor
                anderson.reset()
            else:
                step *= _RELAXATION
                plain_step, least = state + step, min(residual, least)
                state = anderson.extrapolate(state, step)

    def progress(self) -> Progress:
        """At the last residual."""
        model, own = self._model, len(self._model.parts)
        pairs = zip(self._spans[:own], self._scales, strict=False)
        multipliers = [self._excess[span] * (self._rho * scale) for span, scale in pairs]
        x = self._x if self._is_joined else model.layout.symmetrised(self._points[-1].copy())
        return Progress(x, self._points[:own], multipliers, self._rho)

    def _normal_equations(self) -> NormalEquations:
        maps, weights = [part.map for part in self._parts], [scale**2 for scale in self._scales]
        return NormalEquations(self._model.layout, maps, weights)

    def _images(self, x: Vector) -> Vector:
        return self._packed([part.map.at(x) for part in self._parts])

    def _packed(self, vectors: list[Vector], power: int = 1) -> Vector:
        result = np.empty(self._spans[-1].stop)
        for vector, span, scale in zip(vectors, self._spans, self._scales, strict=True):
            np.multiply(vector, scale if power == 1 else 1 / scale, out=result[span])
        return result

    def _proximal_points(self, state: Vector) -> list[Vector]:
        return [
            part.term.prox(state[span] / scale, 1 / (self._rho * scale**2))
            for part, span, scale in zip(self._parts, self._spans, self._scales, strict=True)
        ]

    def _nearest(self, targets: Vector) -> Vector:
        model, right = self._model, np.zeros(self._model.layout.width)
        targets -= self._offsets
        for part, span, scale in zip(self._parts, self._spans, self._scales, strict=True):
            part.map.add_adjoint(targets[span] * scale, right)
        model.layout.symmetrised(right)
        if not self._is_joined:
            return self._normal.solve(right)
        right *= self._rho
        return model.base.minimiser(right, self._rho * self._normal.diagonal + 1e-100)


def _row_scales(part: Part) -> Vector | float:
    squares = part.map.row_squares()
    if part.term.is_entrywise and np.ndim(squares):
        is_equation = isinstance(part.term, Entrywise) and np.equal(
            part.term.lower, part.term.upper
        )
        weights = np.where(is_equation, _EQUATION, 1.0)
        return np.asarray(np.sqrt(weights / np.where(np.greater(squares, 0), squares, 1.0)))
    used = np.asarray(squares)[np.greater(squares, 0)]
    return float(np.exp(-np.log(used).mean() / 2)) if used.size else 1.0


def _retuning(dual_change: Vector, primal_change: Vector) -> float:
    """Toward the geometric mean of ρ and ‖Δy‖/‖Δz‖ (Applegate et al. 2021), unless that is near."""
    ratio = np.linalg.norm(dual_change) / (np.linalg.norm(primal_change) + 1e-300)
    if ratio == 0 or 1 / _NEAR < ratio < _NEAR:
        return 1.0
    return float(np.clip(np.sqrt(ratio), 0.1, 10))
