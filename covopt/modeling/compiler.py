"""From a declaration to terms, and from the terms' multipliers back to the declaration's."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from covopt._utils.arrays import Array, Vector
from covopt.core.declaration import Constraint, Declaration, Expression, Variable
from covopt.core.instance import Instance
from covopt.core.problem import Problem
from covopt.modeling import recognisers  # noqa: F401 (registers them)
from covopt.modeling.affine import AffineReader, flat
from covopt.modeling.cones import membership
from covopt.modeling.pieces import (
    Ball,
    Cones,
    Norms,
    NoTermError,
    Pieces,
    Rows,
    Semidefinite,
    attribute_constraints,
    is_stored_symmetric,
    pieces_of,
)
from covopt.modeling.separable import Separable
from covopt.modeling.spectra import Spectra, identity_multiple
from covopt.terms.groups import Balls, GroupNorms, SecondOrderCones
from covopt.terms.maps import Affine, Layout, Map, stacked_maps
from covopt.terms.model import Model, Part
from covopt.terms.normal_equations import TooDenseError, dense_rows

_MOST_NONZEROS = 2e7


def compiled(problem: Problem[Any], instance: Instance) -> "Compiled | str":
    """The problem's terms, or the part that has none. It is kept with the instance."""
    known = instance.compiled.get(id(problem))
    if known is None:
        result: Compiled | str
        try:
            result = Compiled(problem.declaration(instance))
        except NoTermError as error:
            result = str(error)
        except TooDenseError:
            result = "a dense product with the matrix"
        known = instance.compiled[id(problem)] = problem, result
    return known[1]  # type: ignore[no-any-return]


class Compiled:
    """A declaration with its `model`."""

    def __init__(self, declaration: Declaration) -> None:
        declaration.check()
        self.declaration = declaration
        self._pieces = pieces = pieces_of(declaration)
        self._read = AffineReader(list(pieces.variables.values()), _MOST_NONZEROS)
        symmetric = filter(is_stored_symmetric, pieces.variables.values())
        layout = Layout(self._read.width, tuple(map(self._read.span, symmetric)))
        self._separable, self._spectra = Separable(layout), Spectra(layout)
        self._add_separable(pieces)
        self._add_spectral(pieces)
        base, entrywise = self._separable.finish()
        parts = [Part(spectrum.term, spectrum.argument) for spectrum in self._spectra.all]
        self._sets = [one for one in pieces.sets if isinstance(one, Ball | Cones)]
        parts += map(self._set, self._sets)
        parts += [Part(term, self._read.map_of(argument)) for term, argument in pieces.others]
        parts += [self._group_norms(pieces.group_norms)] if pieces.group_norms else []
        constant = pieces.linear.constant + self._separable.constant + self._spectra.constant
        side = declaration.variable.shape[0]
        self.model = Model(layout, side, base, (*parts, *entrywise), constant)
        counts = [
            np.diff(p.map.matrix.indptr) for p in self.model.parts if isinstance(p.map, Affine)
        ]
        dense_rows(np.concatenate([np.zeros(0), *counts]))

    def _add_separable(self, pieces: Pieces) -> None:
        separable, read = self._separable, self._read
        for variable, slope in pieces.linear.slopes.values():
            separable.slope[read.span(variable)] += flat(slope)
        for argument, weights in pieces.squares:
            separable.add_squares(read.map_of(argument), flat(weights))
        for argument, weights in pieces.magnitudes:
            separable.add_magnitudes(read.map_of(argument), flat(weights))
        for rows in (one for one in pieces.sets if isinstance(one, Rows)):
            separable.add_rows(rows, read.map_of(rows.argument), rows.is_equation)

    def _add_spectral(self, pieces: Pieces) -> None:
        for kind, (argument, weight) in pieces.spectral:
            self._spectra.add_function(kind, self._read.map_of(argument), weight)
        merged: list[Semidefinite] = []
        for variable, sides in _band_candidates(pieces):
            found = [self._without(variable, side) for side in sides]
            known = [one for one in found if one is not None]
            if len(known) == 2 and self._spectra.add_band(variable.id, known):
                merged += sides
        for one in pieces.sets:
            if isinstance(one, Semidefinite) and one not in merged:
                self._spectra.add_semidefinite(one, self._read.map_of(one.argument))

    def _without(self, variable: Variable, side: Semidefinite) -> tuple[Any, Map, float] | None:
        """The set's argument at u = 0, and the c for which u adds c·u·I to it."""
        import cvxpy as cp

        at_zero, at_one = (
            self._read.map_of(
                side.argument.tree_copy({id(variable): cp.Constant(np.full(variable.shape, u))})
            )
            for u in (0.0, 1.0)
        )
        rate = identity_multiple(at_one.offset - at_zero.offset, at_zero.size)
        return (side, at_zero, rate) if rate else None

    def _gathered(self, norms: Norms) -> Map:
        if np.array_equal(norms.places.ravel(), np.arange(norms.argument.size)):
            return self._read.map_of(norms.argument)
        return self._read(norms.argument).rows(norms.places.ravel())

    def _group_norms(self, every: list[Norms]) -> Part:
        maps, width = list(map(self._gathered, every)), self._read.width
        sizes = np.concatenate([np.full(*norms.places.shape) for norms in every])
        term = GroupNorms(sizes, np.concatenate([norms.levels for norms in every]))
        return Part(
            term,
            maps[0] if len(maps) == 1 else stacked_maps([m.sparse(width) for m in maps], width),
        )

    def _set(self, one: Ball | Cones) -> Part:
        if isinstance(one, Ball):
            term = Balls(np.full(*one.norms.places.shape), one.norms.levels)
            return Part(term, self._gathered(one.norms))
        member = membership(one.constraint)
        rows = stacked_maps([self._read(part) for part in member.parts], self._read.width)
        return Part(
            SecondOrderCones(np.full(*member.places.shape)), rows.rows(member.places.ravel())
        )

    @property
    def checked(self) -> list[Constraint]:
        """The declared constraints, with those that the other variables' attributes stand for."""
        others = [v for v in self.declaration.variables() if v is not self.declaration.variable]
        implied = [c for variable in others for c in attribute_constraints(variable)]
        return [*self.declaration.all_constraints(), *implied]

    def values(self, x: Vector) -> dict[int, Array]:
        """Of every variable, by its id."""
        variables = self._pieces.variables.values()
        return {v.id: x[self._read.span(v)].reshape(v.shape, order="F") for v in variables}

    def read_back(self, x: Vector, multipliers: list[Vector]) -> dict[str, Any]:
        """The multipliers by name, in cvxpy's signs. Variables that a band stands for are set in x."""
        model, found = self.model, dict[Any, Any]()
        for spectrum, y in zip(self._spectra.all, multipliers, strict=False):
            if spectrum.owners:
                z = spectrum.argument.at(x)
                step = float(np.linalg.norm(z) / (np.linalg.norm(y) or 1.0)) or 1.0
                normals = spectrum.term.normals(z + step * y, step)
                found |= spectrum.multipliers(normals)
                if spectrum.band_variable:
                    variable, ratio = spectrum.band_variable
                    x[self._read.span(self._pieces.variables[variable])] = ratio * normals.u
        for one, y in zip(self._sets, multipliers[len(self._spectra.all) :], strict=False):
            found[one] = _of_set(one, y)
        if model.base.has_bounds or any(isinstance(one, Rows) for one in self._pieces.sets):
            normal = model.base.normal(x, model.force(multipliers))
            of_rows = multipliers[-1] if multipliers else np.zeros(0)
            rows = self._separable.multipliers(model.base, normal, of_rows)
            found |= {key: y.reshape(key.argument.shape, order="F") for key, y in rows.items()}
        for one in self._pieces.sets:
            if isinstance(one, Semidefinite) and one not in found:  # a tighter limit implies it
                found[one] = np.zeros(one.argument.shape)
        folds = self._pieces.folds
        return self.declaration.by_name(lambda member: folds[member.id](found))


def _of_set(one: Ball | Cones, y: Vector) -> Any:
    if isinstance(one, Ball):
        return np.linalg.norm(y.reshape(one.norms.places.shape), axis=1)
    member = membership(one.constraint)
    return member.unpacked(-y.reshape(member.places.shape))


def _band_candidates(pieces: Pieces) -> list[tuple[Variable, list[Semidefinite]]]:
    """The scalar variables that occur in two matrix inequalities and nowhere else."""
    sides = defaultdict(list)
    elsewhere: list[Expression] = [variable for variable, _ in pieces.linear.slopes.values()]
    if all(variable.size > 1 for variable in pieces.variables.values()):
        return []
    for one in pieces.sets:
        if isinstance(one, Semidefinite):
            for variable in one.argument.variables():
                sides[variable.id].append(one)
        elif isinstance(one, Cones):
            elsewhere.append(one.constraint)
        else:
            elsewhere.append(one.argument if isinstance(one, Rows) else one.norms.argument)
    elsewhere += [
        piece.argument for piece in (*pieces.squares, *pieces.magnitudes, *pieces.group_norms)
    ]
    elsewhere += [piece.argument for _, piece in pieces.spectral] + [a for _, a in pieces.others]
    used = {variable.id for expression in elsewhere for variable in expression.variables()}
    scalars = [v for v in list(pieces.variables.values())[1:] if v.size == 1 and v.id not in used]
    uses = Counter(id(side) for v in scalars for side in sides[v.id])
    return [
        (v, sides[v.id])
        for v in scalars
        if len(sides[v.id]) == 2 and all(uses[id(side)] == 1 for side in sides[v.id])
    ]
