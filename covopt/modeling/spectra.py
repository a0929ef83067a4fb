"""Merging the functions of one matrix's eigenvalues, so that they share an eigendecomposition."""

from dataclasses import dataclass, field, replace
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Matrix, largest
from covopt.terms.maps import Affine, Entries, Layout, Map, transposed
from covopt.terms.spectral import Band, Normals, Spectral

# Maps that differ by less than this are one, as after scaling by variances that are 1 to rounding.
_SAME = 1e-14
_BANDS = {"largest": (None, 1.0), "norm": (-1.0, 1.0)}


class Relation(NamedTuple):
    """One matrix is factor·(the other) + shift·I."""

    factor: float
    shift: float


@dataclass
class Spectrum:
    """One argument with its term. `owners` has, by side of `Normals`, the set and its factor."""

    argument: Map
    term: Spectral = field(default_factory=Spectral)
    owners: dict[str, tuple[Any, float]] = field(default_factory=dict)
    # The variable that the band's u stands for, and their ratio.
    band_variable: tuple[int, float] | None = None

    def multipliers(self, normals: Normals) -> dict[Any, Matrix]:
        return {
            key: getattr(normals, side) / abs(size) for side, (key, size) in self.owners.items()
        }


class Spectra:
    """Collects the pieces; functions must come before sets."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self.constant = layout, 0.0
        self.all: list[Spectrum] = []

    def symmetrised(self, argument: Map) -> Map:
        if isinstance(argument, Entries) and argument.span in self._layout.symmetric:
            factors, offset = ((part + transposed(part)) / 2 for part in argument[1:])
            return Entries(argument.span, _as_number(factors), _as_number(offset))
        one = argument.sparse(self._layout.width)
        other = one.rows(transposed(np.arange(one.size)))
        return Affine((one.matrix + other.matrix) / 2, (one.offset + other.offset) / 2)

    def add_function(self, kind: str, argument: Map, weight: float) -> None:
        argument = self.symmetrised(argument)
        for spectrum in self.all:
            relation = _relation(argument, spectrum.argument)
            is_free = kind not in _BANDS or spectrum.term.band is None
            if relation and relation.factor > 0 and not relation.shift and is_free:
                break
        else:
            spectrum, relation = Spectrum(argument), Relation(1.0, 0.0)
            self.all.append(spectrum)
        term, scaled = spectrum.term, weight * relation.factor
        if kind == "log_weight":
            spectrum.term = replace(term, log_weight=term.log_weight + weight)
            self.constant -= weight * isqrt(argument.size) * float(np.log(relation.factor))
        elif kind == "level":
            spectrum.term = replace(term, level=term.level + scaled)
        else:
            spectrum.term = replace(term, band=Band(*_BANDS[kind], scaled))

    def _find(self, argument: Map, needs_band: bool = False) -> tuple[Spectrum, Relation]:
        for spectrum in self.all:
            relation = _relation(argument, spectrum.argument)
            if relation and not (needs_band and (spectrum.term.band or relation.shift)):
                return spectrum, relation
        self.all.append(Spectrum(argument))
        return self.all[-1], Relation(1.0, 0.0)

    def add_semidefinite(self, key: Any, argument: Map) -> None:
        spectrum, (factor, shift) = self._find(self.symmetrised(argument))
        side, limit = "lower" if factor > 0 else "upper", -shift / factor + 0.0
        if factor * limit > factor * getattr(spectrum.term, side):
            spectrum.term = replace(spectrum.term, **{side: limit})  # type: ignore[arg-type]
            spectrum.owners[side] = key, factor

    def add_band(self, variable: int, sides: list[tuple[Any, Map, float]]) -> bool:
        """argument + rate·u·I ⪰ 0 for two sides, if that is a condition number. u is nowhere else."""
        (low_key, below, low_rate), (high_key, above, high_rate) = sorted(sides, key=lambda s: s[2])
        below, above = self.symmetrised(below), self.symmetrised(above)
        if np.sum(below.factors if isinstance(below, Entries) else below.matrix.data) < 0:
            (low_key, below, low_rate), (high_key, above, high_rate) = (
                (high_key, above, high_rate),
                (low_key, below, low_rate),
            )
        opposite = _relation(above, below)
        if not opposite or opposite.shift or opposite.factor > 0 or low_rate * high_rate >= 0:
            return False
        ratio = high_rate / (opposite.factor * low_rate)
        spectrum, (factor, _) = self._find(below, needs_band=True)
        if ratio <= 1 or factor < 0:
            self.all = [one for one in self.all if one.term.name]
            return False
        spectrum.term = replace(spectrum.term, band=Band(1.0, ratio, 0.0))
        spectrum.owners |= {"low": (low_key, factor), "high": (high_key, factor * opposite.factor)}
        spectrum.band_variable = variable, -factor / low_rate
        return True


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
    return (
        float(diagonal[0]) if is_diagonal and np.ptp(diagonal) <= _SAME * abs(diagonal[0]) else None
    )


def _relation(one: Map, other: Map) -> Relation | None:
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
