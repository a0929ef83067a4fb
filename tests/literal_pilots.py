"""The pilots' definitions, written out slowly and with no code in common with the package."""

from itertools import combinations

import numpy as np
from scipy import optimize, special, stats

NODES, WEIGHTS = special.roots_sh_legendre(40)


def entrywise(entry, table):
    """entry(x, y) for every two columns, on the rows that they share."""

    def shared(x, y):
        both = ~np.isnan(x + y)
        return entry(x[both], y[both])

    return np.array([[shared(x, y) for y in table.T] for x in table.T])


def root(function, low, high):
    return optimize.brentq(function, low, high, xtol=1e-300, rtol=1e-14, maxiter=2000)


def level(u, t):
    """The τ with Σ min(u²/τ², 1) = t, or ∞ without a root."""
    u = np.abs(u[u != 0])
    if len(u) <= t:
        return np.inf
    return root(lambda tau: np.minimum((u / tau) ** 2, 1).sum() - t, u.min(), u.sum() / t**0.5)


def huber_mean(z, t):
    """A search for τ, around a search for μ."""

    def location(tau):
        return root(lambda mu: np.clip(z - mu, -tau, tau).sum(), z.min(), z.max())

    def excess(tau):
        return np.minimum(((z - location(tau)) / tau) ** 2, 1).sum() - t

    gaps = np.diff(np.sort(z))
    gaps = gaps[gaps > 1e-12 * np.median(np.abs(z))]
    if not len(gaps) or excess(gaps.min() / 4) <= 0:
        return z.mean()
    return location(root(excess, gaps.min() / 4, np.ptp(z) * len(z)))


def centred(table):
    return table - [huber_mean(x, np.log(len(x))) for x in table.T]


def huber(table, strength=None):
    n = len(table)
    t = strength or np.log(n)
    return entrywise(lambda x, y: huber_mean(x * y, t), centred(table)) * n / (n - 1)


def truncated(table, strength=None):
    def entry(x, y):
        tau = level(x * y, strength or np.log(len(x)))
        return np.clip(x * y, -tau, tau).sum() / (len(x) - 1)

    return entrywise(entry, centred(table))


def winsorized(table, clip=2.5, spread="sd"):
    centre, width = table.mean(axis=0), clip * table.std(axis=0)
    if spread == "mad":
        centre = np.median(table, axis=0)
        width = clip * stats.median_abs_deviation(table, scale="normal")
    return np.cov(np.clip(table, centre - width, centre + width).T, bias=True)


def fourth_moment(table, row_norm="l4"):
    (n, p), rows = table.shape, centred(table)
    sizes = np.array([np.linalg.norm(x, int(row_norm[1])) ** 2 for x in rows])
    tau = level(sizes, np.log(2 * p) + np.log(n))
    return sum(min(1, tau / u) * np.outer(x, x) for x, u in zip(rows, sizes, strict=True) if u) / n


def u_covariance(table, strength=None):
    n, p = table.shape
    y = np.array([a - b for a, b in combinations(table, 2)])
    h = (y**2).sum(axis=1) / 2
    tau = level(h, len(h) * (strength or np.log(2 * p) + np.log(n)) / (n // 2))
    weights = [1 if size <= tau else tau / size for size in h]
    return np.einsum("k,ki,kj->ij", weights, y, y) / (2 * len(h))


def catoni_mean(z):
    n, t = len(z), np.log(len(z))
    if np.ptp(z) <= 1e-14 * np.abs(z).max():
        return z[0]
    alpha = np.sqrt(2 * t / (n * z.var() * (1 + 2 * t / (n - 2 * t))))

    def influence(mu):
        u = alpha * (z - mu)
        return np.sum(np.sign(u) * np.log(1 + abs(u) + u**2 / 2))

    return root(influence, z.min(), z.max())


def with_scales(correlation, table, variance):
    np.fill_diagonal(correlation, 1)
    scales = np.sqrt([variance(x[~np.isnan(x)]) for x in table.T])
    return correlation * np.outer(scales, scales)


def catoni_variance(x):
    return catoni_mean((x - catoni_mean(x)) ** 2)


def tau_a(x, y):
    signs = np.sign(np.subtract.outer(x, x)) * np.sign(np.subtract.outer(y, y))
    return signs.sum() / (len(x) * (len(x) - 1))


def pearson(x, y):
    return np.corrcoef(x, y)[0, 1]


def kendall(table):
    return with_scales(np.sin(np.pi / 2 * entrywise(tau_a, table)), table, catoni_variance)


def spearman(table):
    rho = entrywise(lambda x, y: pearson(stats.rankdata(x), stats.rankdata(y)), table)
    return with_scales(2 * np.sin(np.pi / 6 * rho), table, catoni_variance)


def normal_scores(table):
    n = (~np.isnan(table)).sum(axis=0)
    delta = 1 / (4 * n**0.25 * np.sqrt(np.pi * np.log(n)))
    shares = stats.rankdata(table, axis=0, nan_policy="omit") / n
    return entrywise(pearson, stats.norm.ppf(np.clip(shares, delta, 1 - delta)))


def sample(table):
    return entrywise(lambda x, y: np.mean((x - x.mean()) * (y - y.mean())), table)


def pairwise(table, shared="correlation"):
    if shared == "covariance":
        return sample(table)
    return with_scales(entrywise(pearson, table), table, np.var)


def normal_cdf(limits, correlations=()):
    """P(Z ≤ limits), with the correlations in the order 12, 13, …, 23, …

    Plackett's identity lowers the dimension by two, along the line from independence.
    """
    matrix = np.zeros((len(limits), len(limits)))
    matrix[np.triu_indices(len(limits), 1)] = correlations
    return _normal_cdf(
        np.array([limits], dtype=float), (matrix + matrix.T + np.eye(len(limits)))[None]
    )[0]


def _normal_cdf(limits, correlation):
    size = limits.shape[1]
    total = special.ndtr(limits).prod(axis=1)
    # The nodes crowd towards the end of the line, where the matrix may be nearly singular.
    shares, weights = 1 - NODES**3, 3 * NODES**2 * WEIGHTS
    path = (np.eye(size) + shares[:, None, None, None] * (correlation - np.eye(size))).reshape(
        -1, size, size
    )
    at = np.tile(limits, (len(shares), 1))
    for pair in map(list, combinations(range(size), 2)):
        rest = [k for k in range(size) if k not in pair]
        block, cross = path[:, pair][:, :, pair], path[:, rest][:, :, pair]
        inverse = np.linalg.inv(block)
        form = np.einsum("ki,kij,kj->k", at[:, pair], inverse, at[:, pair])
        rate = np.exp(-form / 2) / (2 * np.pi * np.sqrt(np.linalg.det(block)))
        if rest:
            covariance = path[:, rest][:, :, rest] - cross @ inverse @ cross.mT
            scale = np.sqrt(np.einsum("kii->ki", covariance))
            shifted = at[:, rest] - np.einsum("kij,kj->ki", cross @ inverse, at[:, pair])
            rate *= _normal_cdf(shifted / scale, covariance / (scale[:, None] * scale[:, :, None]))
        total += correlation[:, *pair] * (weights @ rate.reshape(len(shares), -1))
    return total


def bridge(kinds, first, second, r):
    """The published formulas. `kinds` is two of T, N (ternary), B and C, in that order."""
    P, q = normal_cdf, np.sqrt(0.5)
    Phi = special.ndtr
    a, a2, b, b2 = (cuts[k] if len(cuts) else None for cuts in (first, second) for k in (0, -1))
    formulas = {
        "CC": lambda: 2 / np.pi * np.arcsin(r),
        "BB": lambda: 2 * (P([a, b], r) - Phi(a) * Phi(b)),
        "BC": lambda: 4 * P([a, 0], q * r) - 2 * Phi(a),
        "NC": lambda: (
            4 * P([a2, 0], q * r)
            - 2 * Phi(a2)
            + 4 * P([a, a2, 0], [0, q * r, -q * r])
            - 2 * Phi(a) * Phi(a2)
        ),
        "NB": lambda: 2 * P([a2, b], r) * (1 - Phi(a)) - 2 * Phi(a2) * (Phi(b) - P([a, b], r)),
        "NN": lambda: (
            2 * P([a2, b2], r) * P([-a, -b], r)
            - 2 * (Phi(a2) - P([a2, b], r)) * (Phi(b2) - P([a, b2], r))
        ),
        "TC": lambda: -2 * P([-a, 0], q) + 4 * P([-a, 0, 0], [q, q * r, r]),
        "TB": lambda: (
            2 * (1 - Phi(a)) * Phi(b)
            - 2 * P([-a, b, 0], [-r, q, -q * r])
            - 2 * P([-a, b, 0], [0, -q, -q * r])
        ),
        "TN": lambda: (
            -2 * Phi(-b) * Phi(b2)
            + 2 * P([-b, b2, a], [0, 0, r])
            + 2 * P([-b, b2, -a, 0], [0, 0, q * r, -r, q * r, -q])
            + 2 * P([-b, b2, -a, 0], [0, r, q * r, 0, q * r, q])
        ),
        "TT": lambda: (
            -2 * P([-a, -b, 0, 0], [0, q, -q * r, -q * r, q, -r])
            + 2 * P([-a, -b, 0, 0], [r, q, q * r, q * r, q, r])
        ),
    }
    return formulas[kinds]()


def ordinal_bridge(first, second, r):
    """τ = the chance of a concordant pair of cells, less that of a discordant one."""
    below = [[normal_cdf([a, b], r) for b in (-40, *second, 40)] for a in (-40, *first, 40)]
    cells = np.diff(np.diff(below, axis=0), axis=1)
    rows, columns = (np.sign(np.subtract.outer(range(k), range(k))) for k in cells.shape)
    return np.einsum("ij,kl,ik,jl", cells, cells, rows, columns)


def cuts(x, kind):
    """Φ⁻¹ of the share at or below each level that ends in a jump."""
    x = x[~np.isnan(x)]
    levels = {"continuous": [], "truncated": [x.min()]}.get(kind, np.unique(x)[:-1])
    return stats.norm.ppf([np.mean(x <= level) for level in levels])
