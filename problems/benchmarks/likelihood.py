"""Maximum likelihood from one start: large models, and the share of samples proved global.

Each large fit runs in a process of its own, whose peak memory is reported.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import scipy
from timing import print_table, timed

import covopt
from covopt import structures
from covopt.workflows.generators import chain
from covopt.workflows.simulate import gaussian


def random_tree(p, rng):
    """Random pairs are joined, and the branch lengths are exponential."""
    clades = [str(leaf) for leaf in range(p)]
    while len(clades) > 1:
        first, second = (clades.pop(rng.integers(len(clades))) for _ in range(2))
        clades.append(f"({first},{second})")
    model = structures.tree(clades[0] + ";")
    lengths = rng.exponential(size=model.size) + 1e-3
    return model, gaussian(model.matched(tuple(range(p))).matrix(lengths), 2 * p, rng)


def toeplitz(p, rng):
    return structures.toeplitz(p), chain(2 * p, p)


def correlation(p, rng):
    return structures.correlation(p), chain(5 * p, p)


def sparse_graph(p, rng):
    """About three neighbours a variable, with covariances ±0.3 and least eigenvalue 0.2."""
    upper = np.triu((rng.random((p, p)) < 3 / p) * rng.choice([-0.3, 0.3], (p, p)), 1)
    edges = upper + upper.T
    covariance = edges + (0.2 - scipy.linalg.eigvalsh(edges)[0]) * np.eye(p)
    return structures.graph(edges), gaussian(covariance, 2 * p, rng)


def fit(build, p):
    structure, table = build(p, np.random.default_rng(0))
    problem, pilot = covopt.Mle(structure, starts=1), covopt.pilots.sample(table)
    seconds, result = timed(lambda: covopt.solve(problem, pilot))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = round(peak / (2**20 if sys.platform == "darwin" else 2**10))
    verdict = result.certificate.scope if result.certificate.certified else "NOT certified"
    return (
        structure.name,
        p,
        pilot.n,
        structure.size,
        result.run.iterations,
        seconds,
        megabytes,
        verdict,
    )


def in_own_process(build, p):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(fit, build, p).result()


def share_proved(p, n, samples=200):
    problem = covopt.Mle(structures.toeplitz(p), starts=1)
    scopes = [covopt.solve(problem, chain(n, p, seed)).certificate.scope for seed in range(samples)]
    return p, n, f"{scopes.count('global') / samples:.1%}"


if __name__ == "__main__":
    models = [(random_tree, 100), (sparse_graph, 100)]
    models += [(random_tree, 1000), (toeplitz, 1000), (correlation, 200), (sparse_graph, 1000)]
    print_table(
        ["model", "p", "n", "parameters", "steps", "seconds", "peak MB", "scope"],
        (in_own_process(*model) for model in models),
    )
    print_table(
        ["Toeplitz, p", "n", "proved global"],
        (share_proved(p, 14 * p) for p in (5, 10, 20, 30, 40)),
    )
