"""Merging the functions of one matrix's eigenvalues, so that they share an eigendecomposition."""

from dataclasses import dataclass, field, replace
from math import isclose, isqrt
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Matrix, Vector, largest
from covopt.terms.maps import Affine, Entries, Layout, Map, transposed
from covopt.terms.spectral import Band, Normals, Spectral, as_matrix

# Maps that differ by less than this are one, as after scaling by variances that are 1 to rounding.
_SAME = 1e-14
_BANDS = {"largest": (None, 1.0), "norm": (-1.0, 1.0)}


class Relation(NamedTuple):
    """One matrix is factor·(the other) + shift·I."""

    factor: float
    shift: float


class Side(NamedTuple):
    """The set `key`, which is argument + rate·u·I ⪰ 0 for a scalar variable u."""

    key: Any
    argument: Map
    rate: float


@dataclass
class Spectrum:
    """One argument with its term. `owners` has, by side of `Normals`, the set and its factor."""

    argument: Map
    term: Spectral = field(default_factory=Spectral)
    owners: dict[str, tuple[Any, float]] = field(default_factory=dict)
    # The place in x of the variable that the band's u stands for, and their ratio.
    band_variable: tuple[slice, float] | None = None

    def normals(self, x: Vector, y: Vector) -> Normals:
        """The parts of the term's multiplier y that are due to each limit."""
        z = self.argument.at(x)
        step = float(np.linalg.norm(z) / (np.linalg.norm(y) or 1.0)) or 1.0
        normals, band = self.term.normals(z + step * y, step), self.term.band
        if band is None:
            return normals
        u = band.least(np.linalg.eigvalsh(as_matrix(z)))
        return _shared(normals._replace(u=u), self.term, band)

    def multipliers(self, normals: Normals) -> dict[Any, Matrix]:
        return {
            key: getattr(normals, side) / abs(size) for side, (key, size) in self.owners.items()
        }


class Spectra:
    """Collects the pieces; functions must come before sets."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self.constant = layout, 0.0
        self.all: list[Spectrum] = []

    def _symmetrised(self, argument: Map) -> Map:
        """The map to the matrix's symmetric part."""
        if isinstance(argument, Entries) and argument.span in self._layout.symmetric:
            factors, offset = ((part + transposed(part)) / 2 for part in argument[1:])
            return Entries(argument.span, _as_number(factors), _as_number(offset))
        one = argument.sparse(self._layout.width)
        other = one.rows(transposed(np.arange(one.size)))
        offset, folded = (one.offset + other.offset) / 2, self._layout.folded
        # Rows on one entry are kept so, since they need no factorisation.
        is_single = np.diff(one.matrix.indptr).max() <= 1
        if is_single and not (folded(one.matrix) != folded(other.matrix)).nnz:
            return Affine(one.matrix, offset)
        return Affine((one.matrix + other.matrix) / 2, offset)

    def add_function(self, kind: str, argument: Map, weight: float) -> None:
        """weight·f(argument), where f is of that `spectral_kind`."""
        spectrum, relation = self._find(
            self._symmetrised(argument), needs_multiple=True, needs_band=kind in _BANDS
        )
        term, scaled = spectrum.term, weight * relation.factor
        if kind == "log det":
            spectrum.term = replace(term, log_weight=term.log_weight + weight)
            self.constant -= weight * isqrt(argument.size) * float(np.log(relation.factor))
        elif kind == "nuclear":
            spectrum.term = replace(term, level=term.level + scaled)
        else:
            spectrum.term = replace(term, band=Band(*_BANDS[kind], scaled))

    def _find(
        self, argument: Map, needs_multiple: bool = False, needs_band: bool = False
    ) -> tuple[Spectrum, Relation]:
        """A spectrum to which the argument is related, or else a new one.

        It can be asked to be a positive multiple of the argument, and to have no band yet.
        """
        for spectrum in self.all:
            relation = _relation(argument, spectrum.argument)
            if relation is None or (needs_band and spectrum.term.band):
                continue
            if not needs_multiple or (relation.factor > 0 and not relation.shift):
                return spectrum, relation
        self.all.append(Spectrum(argument))
        return self.all[-1], Relation(1.0, 0.0)

    def add_semidefinite(self, key: Any, argument: Map) -> None:
        """argument ⪰ 0. Of several limits on one side, the tightest owns the multiplier."""
        spectrum, (factor, shift) = self._find(self._symmetrised(argument))
        term, limit = spectrum.term, -shift / factor + 0.0
        if factor > 0 and limit > term.lower:
            spectrum.term, spectrum.owners["lower"] = replace(term, lower=limit), (key, factor)
        elif factor < 0 and limit < term.upper:
            spectrum.term, spectrum.owners["upper"] = replace(term, upper=limit), (key, factor)

    def add_band(self, variable: slice, one: Side, other: Side) -> bool:
        """Add both sides if they are a condition number. Their u may occur nowhere else."""
        sides = [side._replace(argument=self._symmetrised(side.argument)) for side in (one, other)]
        opposite = _relation(sides[1].argument, sides[0].argument)
        if not opposite or opposite.shift or opposite.factor > 0 or one.rate * other.rate > 0:
            return False
        (low, high), slope = sides, opposite.factor
        ratio = high.rate / (slope * low.rate)
        if ratio == 1:
            return False
        if ratio < 1:  # it is the condition number of the other side's matrix
            low, high, slope, ratio = high, low, 1 / slope, 1 / ratio
        spectrum, (factor, _) = self._find(low.argument, needs_multiple=True, needs_band=True)
        spectrum.term = replace(spectrum.term, band=Band(1.0, ratio, 0.0))
        spectrum.owners |= {"low": (low.key, factor), "high": (high.key, factor * slope)}
        spectrum.band_variable = variable, -factor / low.rate
        return True


def _shared(normals: Normals, term: Spectral, band: Band) -> Normals:
    """Where a side of the band meets a fixed limit, give it the share that makes u stationary."""
    lower, upper, below, above, u = normals
    low, high = band.low or 0.0, band.high or 0.0
    meets = isclose(low * u, term.lower, rel_tol=1e-4), isclose(high * u, term.upper, rel_tol=1e-4)
    # Rounding decided which of the two holds the multiplier, so the limit first takes it all.
    if meets[0]:
        lower, below = lower + below, 0 * below
    if meets[1]:
        upper, above = upper + above, 0 * above
    slope = band.cost + low * np.trace(below) - high * np.trace(above)
    # What the slope would lose if each limit gave up its multiplier.
    losses = np.array([-low * np.trace(lower), high * np.trace(upper)]) * meets
    helps = losses * slope > 0
    to_low, to_high = helps * (min(slope / losses[helps].sum(), 1.0) if helps.any() else 0.0)
    given = to_low * lower, to_high * upper
    return Normals(lower - given[0], upper - given[1], below + given[0], above + given[1], u)


def _as_number(values: Any) -> Any:
    """One number, if they are all the same."""
    first = float(np.ravel(values)[0])
    return first if np.ptp(values) <= _SAME * abs(first) else values


def identity_multiple(entries: Any, size: int) -> float | None:
    """The c for which a flattened matrix is cI."""
    if not np.ndim(entries):
        return float(entries) if size == 1 or not entries else None
    diagonal = entries[:: isqrt(size) + 1]
    is_diagonal = np.count_nonzero(entries) == np.count_nonzero(diagonal)
    is_even = np.ptp(diagonal) <= _SAME * abs(diagonal[0])
    return float(diagonal[0]) if is_diagonal and is_even else None


def _relation(one: Map, other: Map) -> Relation | None:
    """How the first matrix follows from the second, if they share their eigenvectors so."""
    if isinstance(one, Entries) and isinstance(other, Entries) and one.span == other.span:
        own, theirs = np.broadcast_arrays(one.factors, other.factors)
    elif isinstance(one, Affine) and isinstance(other, Affine) and _same_pattern(one, other):
        own, theirs = one.matrix.data, other.matrix.data
    else:
        return None
    if not (np.any(own) and np.any(theirs)):
        return None
    place = np.abs(theirs).argmax()
    factor = float(own.flat[place] / theirs.flat[place])
    if (np.abs(own - factor * theirs) > _SAME * np.abs(own)).any():
        return None
    rest = one.offset - factor * other.offset
    rest = np.where(np.abs(rest) <= _SAME * largest(np.asarray(one.offset)), 0.0, rest)
    shift = identity_multiple(rest, one.size)
    return None if shift is None else Relation(factor, shift)


def _same_pattern(one: Affine, other: Affine) -> bool:
    for matrix in (one.matrix, other.matrix):
        matrix.sort_indices()
    names = ("indptr", "indices")
    return all(np.array_equal(getattr(one.matrix, n), getattr(other.matrix, n)) for n in names)
