"""An example solver."""

import numpy as np

import covopt


@covopt.registry.solvers.register("dykstra")
class Dykstra(covopt.Solver):
    """Alternating projections for the nearest correlation matrix, as in Higham (2002)."""

    def declines(self, problem, instance):
        if type(problem) is not covopt.NearestCorrelation:
            return "it only finds nearest correlation matrices"
        if problem.constraints or problem.fixed is not None or np.ndim(instance.weights):
            return "it takes no weights, fixed entries or added constraints"
        return None

    def solve(self, problem, instance, budget):
        X, correction = instance.matrix, np.zeros_like(instance.matrix)
        iterations, converged = 0, False
        while not (converged or iterations == 10_000):
            iterations += 1
            target = X - correction
            values, vectors = np.linalg.eigh(target)
            correction = (vectors * np.maximum(instance.floor - values, 0)) @ vectors.T
            correction = (correction + correction.T) / 2
            X = target + correction
            converged = np.abs(X.diagonal() - 1).max() <= budget.tol / 100
            np.fill_diagonal(X, 1)
            if budget.expired():
                break
        # Dykstra's correction converges to the multiplier of X ⪰ εI, which gives the bound.
        point = covopt.Point(X, {"floor": correction, "diagonal": correction.diagonal()})
        return covopt.Attempt(point, budget.status(converged), iterations)
