"""Graph-guided banding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import EPS, Indices, Matrix, inner
from covopt._utils.errors import InputError
from covopt.certification.curvature import Minimiser
from covopt.core import registry
from covopt.core.declaration import Expression, Variable
from covopt.core.parameters import entrywise, require_count
from covopt.core.pilot import Pilot
from covopt.core.problem import Point, Reading
from covopt.formulations.covariance.group_penalty import GroupInstance, GroupPenalized
from covopt.formulations.covariance.neighborhoods import NeighborhoodNorm
from covopt.formulations.covariance.optional_floor import lags


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphInstance(GroupInstance):
    distances: Indices
    norm: NeighborhoodNorm


@registry.problems.register("graph-banding")
@dataclass(frozen=True, eq=False)
class GraphBanding(GroupPenalized[GraphInstance]):
    """A covariance matrix that is zero between variables far apart in a given graph.

        minimise    ½‖X − A‖² + λ Σ_g √|g| ‖V_g‖   with X = diagonal + Σ_g V_g

    V_g is symmetric and zero outside the group g. For each depth b, a group holds the pairs that
    are 1 to b edges apart: all of them, or with `local` those of one variable. Pairs that no path
    joins are zero. Bien (2018).

    Parameters
    ----------
    graph
        A symmetric matrix that is nonzero on the edges. Default: a path through the columns.
    local
        Let each variable have a bandwidth of its own.
    max_depth
        Pairs that are more edges apart than this are zero. Default: no limit.
    """

    lam: float | None = None
    graph: Matrix | None = None
    local: bool = False
    max_depth: int | None = None
    min_eigenvalue: float | None = None
    standardize: bool = True

    def validate(self) -> None:
        super().validate()
        if self.max_depth is not None:
            require_count(max_depth=self.max_depth)
        if self.graph is not None and np.ndim(self.graph) == 0:
            raise InputError("graph must be an adjacency matrix.")

    def _distances(self, pilot: Pilot) -> Indices:
        """Path lengths, with zero for the pairs that are out of reach."""
        lengths = lags(pilot.p)
        if self.graph is not None:
            edges = scipy.sparse.csr_array(entrywise(self.graph, pilot.labels, "graph") != 0)
            lengths = scipy.sparse.csgraph.shortest_path(edges, directed=False, unweighted=True)
        return np.where(lengths <= (self.max_depth or pilot.p), lengths, 0).astype(np.int64)

    def prepare(self, pilot: Pilot) -> GraphInstance:
        distances = self._distances(pilot)
        base = self.group_instance(pilot, zeros=(distances == 0) & ~np.eye(pilot.p, dtype=bool))
        path = ("No graph was given, so the columns were joined in their order.",)
        return base.extended(
            GraphInstance,
            distances=distances,
            norm=NeighborhoodNorm(distances, self.local, float(np.min(base.units.spreads)) ** 2),
            notes=base.notes + (path if self.graph is None else ()),
        )

    def emptying(self, instance: GraphInstance) -> float:
        return instance.norm.dual_norm(instance.matrix)

    def penalty(self, instance: GraphInstance, solution: Matrix) -> float:
        return instance.lam and instance.lam * instance.norm.value(solution, instance.lam)

    def declare_penalty(
        self, instance: GraphInstance, X: Variable
    ) -> tuple[Expression, Sequence[Any]]:
        if instance.lam == 0 or not instance.distances.any():
            return 0.0, []
        norm, constraints = instance.norm.declare(X)
        return instance.lam * norm, constraints

    def shrink(self, instance: GraphInstance, target: Matrix, step: float) -> Matrix:
        result = instance.norm.shrink(target, step * instance.lam)
        np.fill_diagonal(result, target.diagonal())
        return result

    def dual_part(self, instance: GraphInstance, target: Matrix) -> Matrix:
        rest = target - instance.norm.shrink(target, instance.lam)
        return np.where(instance.zeros, target, instance.norm.within(rest, instance.lam))

    def proximal_point(self, instance: GraphInstance, target: Matrix) -> Minimiser:
        """It has a closed form, unless the groups are local."""
        matrix = self.shrink(instance, target, 1.0)
        if not (self.local and instance.lam and instance.norm.half.any()):
            return Minimiser(matrix, 0.0, matrix == 0)
        rest = (target - matrix) * instance.norm.grouped
        dual, penalty = (
            instance.norm.within(rest, instance.lam),
            instance.lam * instance.norm.cost(),
        )
        slack = abs(penalty - inner(dual, matrix)) + 4 * EPS * penalty
        return Minimiser(matrix, inner(rest - dual, rest - dual) / 2 + slack)

    def hints(self, instance: GraphInstance) -> dict[str, Any]:
        return {"half": instance.norm.half} if self.local else {}

    def lower_bound(self, instance: GraphInstance, point: Point) -> float:
        # With local groups the norm is iterated, so its start must depend on the point alone.
        instance.norm.half = point.hints.get("half", np.zeros_like(instance.matrix))
        return super().lower_bound(instance, point)

    def interpret(self, instance: GraphInstance, solution: Matrix, point: Point) -> Reading:
        reach = (instance.distances * (solution != 0)).max(axis=1)
        return Reading(solution, details={"bandwidth": int(reach.max()), "bandwidths": reach})
