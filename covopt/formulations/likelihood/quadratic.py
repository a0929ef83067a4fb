"""The likelihood's second-order model, declared in cvxpy."""

import numpy as np

from covopt._utils.arrays import Array, Matrix, Vector, symmetric_part
from covopt.core.declaration import Declaration, Expression
from covopt.formulations.likelihood.base import LikelihoodInstance
from covopt.structures.whitened import WhitenedModel


def quadratic_model(
    instance: LikelihoodInstance, model: WhitenedModel
) -> tuple[Declaration, Expression]:
    """F's model at `instance.centre` over Σ ⪰ 0, and the expression for the whitened Σ.

    The free variable holds orthonormal coordinates of the whitened model. Negative curvature, which
    occurs only outside Δ2S, is mirrored: that keeps the stationary points.
    """
    import cvxpy as cp

    p, structure, centre = instance.p, instance.structure, model.whiten(instance.centre)
    generators = np.array([model.combine(unit).ravel() for unit in np.eye(structure.size)])
    columns, triangle = np.linalg.qr(generators.T)
    coordinates = columns.T @ (centre - model.offset).ravel()
    origin = symmetric_part(model.offset + (columns @ coordinates).reshape(p, p))
    directions, step = columns.T.reshape(-1, p, p), cp.Variable(structure.size)

    def along(matrices: Array) -> Expression:
        return cp.reshape(step @ matrices.reshape(len(matrices), -1), (p, p), order="C")

    root = model.root / np.sqrt(np.diag(instance.units.solution))[:, None]
    whitened = origin + along(directions)
    # Whitening leaves rounding in the entries that the model fixes, and a sign would bind on it.
    free, fixed = structure.free_entries(), structure.offset / instance.units.solution
    in_model = np.where(free, root @ origin @ root.T, fixed) + along(
        free * (root @ directions @ root.T)
    )
    covariance, upper = cp.Variable((p, p), symmetric=True), np.triu_indices(p)
    constraints = {"model": covariance[upper] == in_model[upper], "definite": whitened >> 0}
    if structure.nonnegative.any():
        rows = np.linalg.inv(triangle)[structure.nonnegative]
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        constraints["nonnegative"] = rows @ (coordinates + step) >= 0
    constant, slope, factor = _expansion(instance, model, origin - centre, directions)
    objective = constant + slope @ step + cp.sum_squares(factor @ step) / 2
    return Declaration(covariance, objective, constraints), whitened


def _expansion(
    instance: LikelihoodInstance, model: WhitenedModel, shift: Matrix, directions: Array
) -> tuple[float, Vector, Matrix]:
    """c, b and R such that F(centre + shift + Σ uᵢDᵢ) ≈ c + b·u + ½‖Ru‖², all whitened."""
    position = instance.surface.of(instance.centre)
    if position is None:
        raise np.linalg.LinAlgError(
            "The likelihood can be expanded only at a positive definite matrix."
        )
    precision, gradient = (
        model.root.T @ m @ model.root for m in (position.precision, position.slope)
    )
    right, flat = precision - 2 * gradient, directions.reshape(len(directions), -1)
    bent_shift = precision @ shift @ right
    hessian = flat @ (precision @ directions @ right).reshape(flat.shape).T
    values, vectors = np.linalg.eigh(symmetric_part(hessian))
    constant = position.value + float(np.vdot(gradient + bent_shift / 2, shift))
    return constant, flat @ (gradient + bent_shift).ravel(), (vectors * np.sqrt(np.abs(values))).T
