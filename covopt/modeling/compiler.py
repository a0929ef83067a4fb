"""From a declaration to terms, and from the terms' multipliers back to the declaration's."""

from functools import cached_property
from typing import Any

import numpy as np

from covopt._utils.arrays import Array, Vector
from covopt.core.declaration import Constraint, Declaration
from covopt.core.instance import Instance
from covopt.core.problem import Problem
from covopt.modeling.affine import AffineReader
from covopt.modeling.bands import band_candidates
from covopt.modeling.batching import batches
from covopt.modeling.constraint_pieces import add_constraint, attribute_constraints
from covopt.modeling.expressions import flat, is_stored_symmetric, unflat
from covopt.modeling.grouping import merged_balls, merged_cones, merged_norms
from covopt.modeling.objective_pieces import add_objective
from covopt.modeling.pieces import Ball, Cones, NoTermError, Pieces, Rows, Semidefinite, Set
from covopt.modeling.separable import Separable
from covopt.modeling.spectra import Spectra
from covopt.terms.maps import Affine
from covopt.terms.model import Model, Part
from covopt.terms.normal_equations import TooDenseError, dense_rows

_MOST_NONZEROS = 2e7


def compiled(problem: Problem[Any], instance: Instance) -> "Compiled | str":
    """The problem's terms, or the part that has none. It is kept with the instance."""
    if id(problem) not in instance.compiled:
        # The problem is kept too, so that its id stays taken.
        try:
            instance.compiled[id(problem)] = problem, Compiled(problem.declaration(instance))
        except NoTermError as error:
            instance.compiled[id(problem)] = problem, str(error)
    result: Compiled | str = instance.compiled[id(problem)][1]
    return result


class Compiled:
    """A declaration with its `model`. Raises `NoTermError` if some part of it has no term.

    The model's parts are in turn the spectra, the cones and balls, the penalties, and the rows.
    """

    def __init__(self, declaration: Declaration) -> None:
        declaration.check()
        self.declaration = declaration
        self._constraints = declaration.all_constraints()
        self._batches = batches(self._constraints)
        self._pieces = pieces = Pieces({declaration.variable.id: declaration.variable})
        add_objective(pieces, declaration.objective)
        self._readouts = [add_constraint(pieces, batch.node) for batch in self._batches]
        _add_attributes(pieces)
        self._read = AffineReader(list(pieces.variables.values()), _MOST_NONZEROS)
        try:
            self.model = self._merged(pieces, self._read)
        except TooDenseError:
            raise NoTermError("a dense product with the matrix") from None

    def _merged(self, pieces: Pieces, read: AffineReader) -> Model:
        self._separable, self._spectra = _separable(pieces, read), _spectra(pieces, read)
        self._sets = merged_cones(read, pieces.sets_of(Cones))
        self._sets += [merged_balls(read, balls)] if (balls := pieces.sets_of(Ball)) else []
        base, entrywise = self._separable.finish()
        parts = (
            *(Part(spectrum.term, spectrum.argument) for spectrum in self._spectra.all),
            *(merged.part for merged in self._sets),
            *(Part(term, read.map_of(argument)) for term, argument in pieces.others),
            *([merged_norms(read, pieces.group_norms)] if pieces.group_norms else []),
            *entrywise,
        )
        _require_sparse(parts)
        constant = pieces.linear.constant + self._separable.constant + self._spectra.constant
        return Model(read.layout, self.declaration.variable.shape[0], base, parts, constant)

    @cached_property
    def checked(self) -> list[Constraint]:
        """The declared constraints, with those that the other variables' attributes stand for."""
        declared = [batch.node for batch in self._batches]
        nodes = self.declaration.objective, *declared
        others = {variable.id: variable for node in nodes for variable in node.variables()}
        others.pop(self.declaration.variable.id, None)
        return [*declared, *(c for other in others.values() for c in attribute_constraints(other))]

    def values(self, x: Vector) -> dict[int, Array]:
        """Of every variable, by its id."""
        variables = self._pieces.variables.values()
        return {v.id: unflat(x[self._read.span(v)], v.shape) for v in variables}

    def read_back(self, x: Vector, multipliers: list[Vector]) -> dict[str, Any]:
        """The multipliers by name, in cvxpy's signs. The variables of bands are set in x."""
        found = self._of_inequalities(x, multipliers) | self._of_rows(x, multipliers)
        for merged, y in zip(self._sets, multipliers[len(self._spectra.all) :], strict=False):
            found |= merged.multipliers(y)
        by_id: dict[int, Any] = {}
        for (_, positions), readout in zip(self._batches, self._readouts, strict=True):
            values = readout(found) if len(positions) > 1 else [readout(found)]
            by_id |= {self._constraints[k].id: y for k, y in zip(positions, values, strict=True)}
        return self.declaration.by_name(lambda member: by_id[member.id])

    def _of_inequalities(self, x: Vector, multipliers: list[Vector]) -> dict[Set, Any]:
        """Zero for a matrix inequality that a tighter one implies."""
        inequalities = self._pieces.sets_of(Semidefinite)
        found: dict[Set, Any] = {one: np.zeros(one.argument.shape) for one in inequalities}
        for spectrum, y in zip(self._spectra.all, multipliers, strict=False):
            if not spectrum.owners:
                continue
            normals = spectrum.normals(x, y)
            found |= spectrum.multipliers(normals)
            if spectrum.band_variable:
                span, ratio = spectrum.band_variable
                x[span] = ratio * normals.u
        return found

    def _of_rows(self, x: Vector, multipliers: list[Vector]) -> dict[Set, Any]:
        if not self._pieces.sets_of(Rows):
            return {}
        base, last = self.model.base, multipliers[-1] if multipliers else np.zeros(0)
        normal = base.normal(x, self.model.force(multipliers))
        found = self._separable.multipliers(base, normal, last)
        return {rows: unflat(y, rows.argument.shape) for rows, y in found.items()}


def _add_attributes(pieces: Pieces) -> None:
    for variable in list(pieces.variables.values()):
        if variable.ndim > 2 and is_stored_symmetric(variable):
            raise NoTermError("a stack of symmetric matrices")
        for constraint in attribute_constraints(variable):
            add_constraint(pieces, constraint)


def _separable(pieces: Pieces, read: AffineReader) -> Separable:
    separable = Separable(read.layout)
    for variable, slope in pieces.linear.slopes.values():
        separable.slope[read.span(variable)] += flat(slope)
    for argument, weights in pieces.squares:
        separable.add_squares(read.map_of(argument), flat(weights))
    for argument, weights in pieces.magnitudes:
        separable.add_magnitudes(read.map_of(argument), flat(weights))
    for rows in pieces.sets_of(Rows):
        separable.add_rows(rows, read.map_of(rows.argument), rows.is_equation)
    return separable


def _spectra(pieces: Pieces, read: AffineReader) -> Spectra:
    spectra, in_bands = Spectra(read.layout), set()
    for kind, (argument, weight) in pieces.spectral:
        spectra.add_function(kind, read.map_of(argument), weight)
    for variable, one, other in band_candidates(pieces, read):
        if spectra.add_band(read.span(variable), one, other):
            in_bands |= {one.key, other.key}
    for inequality in pieces.sets_of(Semidefinite):
        if inequality not in in_bands:
            spectra.add_semidefinite(inequality, read.map_of(inequality.argument))
    return spectra


def _require_sparse(parts: tuple[Part, ...]) -> None:
    """Raise `TooDenseError` if the normal equations could not be factorised."""
    counts = [np.diff(part.map.matrix.indptr) for part in parts if isinstance(part.map, Affine)]
    dense_rows(np.concatenate([np.zeros(0), *counts]))
