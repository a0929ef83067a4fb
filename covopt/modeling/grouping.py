"""Merging the group norms, balls and cones of a model into one term for each kind."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Indices, Vector
from covopt.modeling.affine import AffineReader
from covopt.modeling.cones import ExponentialCone, Membership, PowerCone, membership
from covopt.modeling.pieces import Ball, Cones, Norms, Set
from covopt.terms.cones import ExponentialCones, PowerCones, SecondOrderCones
from covopt.terms.groups import Balls, GroupNorms
from covopt.terms.maps import Entries, Map
from covopt.terms.model import Part
from covopt.terms.term import Term


class MergedSets(NamedTuple):
    """One term for several sets, and the way from its multiplier to theirs."""

    part: Part
    multipliers: Callable[[Vector], dict[Set, Any]]


def merged_norms(read: AffineReader, every: list[Norms]) -> Part:
    argument, sizes, weights = _stacked(read, every)
    return Part(GroupNorms(sizes, weights), argument)


def merged_balls(read: AffineReader, balls: list[Ball]) -> MergedSets:
    argument, sizes, radii = _stacked(read, [ball.norms for ball in balls])
    argument, scales = _equilibrated(argument, sizes)
    term, ends = Balls(sizes, radii * scales), np.cumsum([len(b.norms.levels) for b in balls])

    def multipliers(y: Vector) -> dict[Set, Any]:
        return dict(zip(balls, np.split(term.norms(y) * scales, ends[:-1]), strict=True))

    return MergedSets(Part(term, argument), multipliers)


def merged_cones(read: AffineReader, every: list[Cones]) -> list[MergedSets]:
    """One for each kind and size of cone."""
    by_kind: dict[Any, dict[Set, Membership]] = defaultdict(dict)
    for cones in every:
        member = membership(cones.constraint)
        by_kind[type(member.cone), member.places.shape[1]][cones] = member
    return [_like_cones(read, members) for members in by_kind.values()]


def _like_cones(read: AffineReader, by_set: dict[Set, Membership]) -> MergedSets:
    members = list(by_set.values())
    starts = np.cumsum([0, *(member.places.size for member in members)])
    places = np.vstack([m.places + start for m, start in zip(members, starts, strict=False)])
    sizes = np.full(*places.shape)
    rows = read.stacked([part for member in members for part in member.parts]).rows(places.ravel())
    argument, scales = _equilibrated(rows, sizes)

    def multipliers(y: Vector) -> dict[Set, Any]:
        duals = np.split(-y * np.repeat(scales, sizes), starts[1:-1])
        return {
            cones: member.unpacked(dual.reshape(member.places.shape))
            for (cones, member), dual in zip(by_set.items(), duals, strict=True)
        }

    return MergedSets(Part(_cone_term(members, sizes), argument), multipliers)


def _cone_term(members: list[Membership], sizes: Indices) -> Term:
    if isinstance(members[0].cone, ExponentialCone):
        return ExponentialCones()
    exponents = [member.cone.alpha for member in members if isinstance(member.cone, PowerCone)]
    return PowerCones(np.vstack(exponents)) if exponents else SecondOrderCones(sizes)


def _stacked(read: AffineReader, every: list[Norms]) -> tuple[Map, Indices, Vector]:
    """The argument, and the size and level of each group."""
    nodes = [norms.argument for norms in every]
    argument = read.map_of(nodes[0]) if len(nodes) == 1 else read.stacked(nodes)
    sizes = np.concatenate([norms.sizes for norms in every])
    return argument, sizes, np.concatenate([norms.levels for norms in every])


def _equilibrated(argument: Map, sizes: Indices) -> tuple[Map, Vector]:
    """With each group's rows scaled to about unit norm, since they all share one step."""
    if len(sizes) == 1 or (isinstance(argument, Entries) and not np.ndim(argument.factors)):
        return argument, np.ones(len(sizes))
    squares, starts = np.asarray(argument.row_squares()), np.cumsum(sizes) - sizes
    totals, counts = (np.add.reduceat(part, starts) for part in (squares, np.sign(squares)))
    scales = np.sqrt(np.divide(counts, totals, out=np.ones(len(sizes)), where=counts > 0))
    return argument.scaled(np.repeat(scales, sizes)), scales
