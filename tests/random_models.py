"""Random convex models. Each is a function of the matrix, so that cvxpy can be given it by hand."""

import cvxpy as cp
import numpy as np
import scipy.sparse

P = 4
IDENTITY, OFF = np.eye(P), 1 - np.eye(P)
PAIRS = [(i, j) for i in range(P) for j in range(i)]


def centre():
    """A definite matrix with positive entries, at which every drawn constraint has slack."""
    return 0.8 * IDENTITY + 0.2


def symmetric(rng):
    noise = rng.normal(size=(P, P))
    return (noise + noise.T) / 2


def parameter(value):
    return cp.Parameter(np.shape(value), value=value, nonneg=bool(np.min(value) >= 0))


def sparse(rng, shape):
    return scipy.sparse.csr_array(rng.normal(size=shape) * (rng.random(shape) < 0.6))


def halved(X):
    return (X + X.T) / 2


SYMMETRIC = [
    lambda X, r: X,
    lambda X, r: X.T,
    lambda X, r: 2 * X - 0.1 * IDENTITY,
    lambda X, r: X[1:, 1:],
    lambda X, r: X / parameter(2.0) + 0.05 * symmetric(r),
    lambda X, r: cp.multiply(np.outer(*[r.uniform(0.5, 2, P)] * 2), X),
    lambda X, r: (B := IDENTITY + 0.1 * r.normal(size=(P, P))) @ X @ B.T,
]
MATRICES = [
    *SYMMETRIC,
    lambda X, r: X - r.normal(size=(P, P)),
    lambda X, r: cp.multiply(OFF, X),
    lambda X, r: cp.multiply(sparse(r, (P, P)).toarray(), X.T),
    lambda X, r: X - cp.diag(cp.diag(X)),
    lambda X, r: X[1:] - X[:-1],
    lambda X, r: X[::-1, :2],
    lambda X, r: sparse(r, (3, P)) @ X,
    lambda X, r: X @ parameter(r.normal(size=(P, 2))),
    lambda X, r: cp.multiply(r.normal(size=(1, P)), X) + r.normal(size=(P, 1)),
    lambda X, r: X - cp.sum(X, axis=0, keepdims=True) / P,
    lambda X, r: cp.reshape(X, (2, 2 * P), order="C"),
    lambda X, r: cp.vstack([X[0], X[:, 1] - 1, np.ones(P)]),
    lambda X, r: cp.kron(r.normal(size=(2, 1)), X[:2, :2]),
    lambda X, r: cp.cumsum(X, axis=1),
]
VECTORS = [
    lambda X, r: cp.vec(pick(r, MATRICES)(X, r), order="C"),
    lambda X, r: cp.vec(pick(r, MATRICES)(X, r), order="F"),
    lambda X, r: cp.diag(X),
    lambda X, r: cp.diag(X, 1),
    lambda X, r: cp.vec(cp.upper_tri(X), order="F"),
    lambda X, r: X[OFF > 0],
    lambda X, r: X[[0, 0, 2], [1, 1, -1]],
    lambda X, r: X @ r.normal(size=P),
    lambda X, r: r.normal(size=P) @ X,
    lambda X, r: cp.sum(X, axis=1),
    lambda X, r: cp.hstack([X[0, 1], cp.trace(X), X[2, :2]]),
]
SCALARS = [
    lambda X, r: X[0, -1],
    lambda X, r: cp.trace(X),
    lambda X, r: cp.trace(r.normal(size=(P, P)) @ X),
    lambda X, r: cp.trace(r.normal(size=(P, P)) @ X @ r.normal(size=(P, P)) + IDENTITY),
    lambda X, r: (w := r.normal(size=P)) @ X @ w,
    lambda X, r: cp.quad_form(r.normal(size=P), halved(X)),
    lambda X, r: cp.mean(pick(r, MATRICES)(X, r)),
    lambda X, r: sum(r.normal() * X[pair] for pair in PAIRS),
]


def pick(rng, options):
    return options[rng.integers(len(options))]


def matrix(X, r):
    return pick(r, MATRICES)(X, r)


def vector(X, r):
    return cp.vec(pick(r, VECTORS)(X, r), order="F")


def array(X, r):
    return pick(r, [*MATRICES, *VECTORS, *SCALARS])(X, r)


def definite(X, r):
    return pick(r, SYMMETRIC)(X if X.is_symmetric() or r.random() < 0.2 else halved(X), r)


def weighted(z, r):
    return cp.sum(cp.multiply(r.uniform(0, 2, z.shape) * (r.random(z.shape) < 0.8), z))


def gram(n, r):
    factor = r.normal(size=(n, n))
    return pick(r, [np.eye(n), np.diag(r.random(n)), factor @ factor.T / n])


def positive(X, r):
    return pick(r, [cp.diag(X), X[0] + 2, cp.sum(X, axis=0) + 1])


# Convex scalar functions. The first are read as one term of the same value.
DIRECT = {
    "linear": lambda X, r: pick(r, SCALARS)(X, r),
    "sum_squares": lambda X, r: cp.sum_squares(array(X, r)),
    "square": lambda X, r: cp.sum(cp.square(array(X, r))),
    "weighted squares": lambda X, r: weighted(array(X, r) ** 2, r),
    "squared norm": lambda X, r: cp.norm(matrix(X, r), "fro") ** 2,
    "squared norms": lambda X, r: weighted(cp.square(cp.norm(matrix(X, r), axis=1)), r),
    "squared abs": lambda X, r: cp.sum_squares(cp.abs(array(X, r))),
    "quad_over_lin": lambda X, r: cp.quad_over_lin(array(X, r), parameter(3.0)),
    "quad_form": lambda X, r: cp.quad_form(v := vector(X, r), gram(v.size, r)),
    "concave form": lambda X, r: -cp.quad_form(v := vector(X, r), -gram(v.size, r)),
    "norm1": lambda X, r: cp.norm1(array(X, r)),
    "abs": lambda X, r: weighted(cp.abs(array(X, r)), r),
    "norm1 by axis": lambda X, r: weighted(cp.norm1(matrix(X, r), axis=0), r),
    "scalar terms": lambda X, r: sum(
        r.random() * cp.abs(X[pair]) + cp.square(X[pair] - r.normal()) for pair in PAIRS
    ),
    "pos": lambda X, r: cp.sum(cp.pos(array(X, r))),
    "minimum": lambda X, r: -cp.sum(cp.minimum(array(X, r), X[0, 0])),
    "huber": lambda X, r: weighted(cp.huber(array(X, r), 0.3), r),
    "norm_inf": lambda X, r: cp.norm(vector(X, r), "inf"),
    "max abs": lambda X, r: cp.max(cp.abs(matrix(X, r))),
    "norm": lambda X, r: cp.norm(vector(X, r)),
    "norms": lambda X, r: weighted(cp.norm(matrix(X, r), 2, axis=int(r.integers(2))), r),
    "blocks": lambda X, r: cp.norm(X[:2, 2:], "fro") + cp.norm(X[2:, 1:], "fro") / 2,
    "log_det": lambda X, r: -cp.log_det(definite(X, r)),
    "lambda_max": lambda X, r: cp.lambda_max(definite(halved(X), r)),
    "lambda_min": lambda X, r: -cp.lambda_min(halved(X)),
    "nuclear": lambda X, r: cp.normNuc(halved(X) - 0.5 * symmetric(r)),
    "spectral": lambda X, r: cp.norm(halved(X), 2),
    "log": lambda X, r: -cp.sum(cp.log(positive(X, r))),
}
LIFTED = {
    "any nuclear": lambda X, r: cp.normNuc(matrix(X, r)),
    "any spectral": lambda X, r: cp.sigma_max(matrix(X, r)),
    "any lambda_max": lambda X, r: cp.lambda_max(definite(X, r)),
    "largest two": lambda X, r: cp.lambda_sum_largest(halved(X), 2),
    "matrix_frac": lambda X, r: cp.matrix_frac(r.normal(size=(M := definite(X, r)).shape[0]), M),
    "tr_inv": lambda X, r: cp.tr_inv(halved(X)),
    "max": lambda X, r: weighted(cp.max(matrix(X, r), axis=0), r),
    "operator norm": lambda X, r: cp.norm(matrix(X, r), 1),
    "sum_largest": lambda X, r: cp.sum_largest(vector(X, r), 2),
    "squared norm1": lambda X, r: cp.square(cp.norm1(vector(X, r))) / 10,
    "pnorm": lambda X, r: cp.pnorm(vector(X, r), 3, approx=bool(r.integers(2))),
    "power": lambda X, r: cp.sum(cp.power(cp.abs(array(X, r)), 1.5, approx=bool(r.integers(2)))),
    "inv_pos": lambda X, r: cp.sum(cp.inv_pos(positive(X, r))),
    "geo_mean": lambda X, r: -cp.geo_mean(positive(X, r), approx=bool(r.integers(2))),
    "entr": lambda X, r: -cp.sum(cp.entr(positive(X, r))),
    "kl_div": lambda X, r: cp.sum(cp.kl_div(cp.diag(X), r.uniform(0.5, 2, P))),
    "exp": lambda X, r: cp.sum(cp.exp(array(X, r) / 4 + cp.square(parameter(0.5)))),
    "log_sum_exp": lambda X, r: cp.log_sum_exp(vector(X, r)),
    "logistic": lambda X, r: cp.sum(cp.logistic(array(X, r))),
}
FUNCTIONS = DIRECT | LIFTED
ENTRYWISE = [
    lambda X, r: array(X, r),
    lambda X, r: cp.abs(array(X, r)),
    lambda X, r: cp.abs(array(X, r)) / 3,
    lambda X, r: cp.square(array(X, r)),
    lambda X, r: cp.maximum(z := array(X, r), -2 * z),
    lambda X, r: cp.multiply(r.uniform(1, 2, P), cp.max(X[:3], axis=0)),
    lambda X, r: -cp.min(matrix(X, r)),
    lambda X, r: 2 * cp.norm(matrix(X, r), 2, axis=int(r.integers(2))),
    lambda X, r: cp.sum(cp.square(matrix(X, r)), axis=1),
    lambda X, r: cp.abs(array(X, r)) - X[0, 0],
]


def value_at(expression, point):
    """With that value for its one variable."""
    (variable,) = expression.variables()
    fixed = expression.tree_copy({id(variable): cp.Constant(point)})
    return fixed.value.toarray() if scipy.sparse.issparse(fixed.value) else fixed.value


def below(z, r, point):
    limit = value_at(z, point) + r.uniform(0.05, 0.2, z.shape)
    limit = pick(r, [limit, np.max(limit), parameter(np.max(limit))])
    return pick(r, [z <= limit, limit - z >= 0, cp.NonNeg(limit - z), 2 * z <= 2 * limit])


def band(X, r):
    u, sign = cp.Variable(), pick(r, [1, -2])
    return [X >> sign * u * IDENTITY, X << sign * r.uniform(2.5, 4) * u * IDENTITY]


def partial_correlations(X):
    i, j = np.triu_indices(P, 1)
    return cp.SOC(X[i, i] + X[j, j], cp.vstack([6 * X[i, j], X[i, i] - X[j, j]]), axis=0)


# Each holds at the point c, the value of the variable at which X is the centre.
CONSTRAINTS = {
    "level set": lambda X, r, c: below(pick(r, list(FUNCTIONS.values()))(X, r), r, c),
    "direct level set": lambda X, r, c: below(pick(r, list(DIRECT.values()))(X, r), r, c),
    "entrywise": lambda X, r, c: below(pick(r, ENTRYWISE)(X, r), r, c),
    "equation": lambda X, r, c: (z := pick(r, VECTORS[2:] + SCALARS)(X, r)) == value_at(z, c),
    "signs": lambda X, r, c: pick(r, [X >= 0, cp.min(X) >= 0, cp.sum(cp.neg(X)) <= 0]),
    "nothing": lambda X, r, c: X[OFF > 1] == 0,
    "pairs": lambda X, r, c: [X[pair] >= r.uniform(-0.1, 0.1) for pair in PAIRS],
    "mixed pairs": lambda X, r, c: [
        pick(r, [cp.abs(X[i, j]) <= 0.3, X[i, j] <= 0.3 * X[i, i], X[i, j] ** 2 <= 0.1])
        for i, j in PAIRS
    ],
    "floor": lambda X, r, c: definite(X, r) >> 0.01 * r.random() * X[0, 0],
    "eigenvalues": lambda X, r, c: [X >> 0.5 * IDENTITY, 2 * X << 5 * IDENTITY, X >> 0],
    "ratio": lambda X, r, c: cp.lambda_max(X) <= r.uniform(2.5, 4) * cp.lambda_min(X),
    "band": lambda X, r, c: band(X, r),
    "cones": lambda X, r, c: partial_correlations(X),
    "cone list": lambda X, r, c: [cp.SOC(X[i, i], 2 * X[i, :i]) for i in range(1, P)],
    "exponential": lambda X, r, c: cp.ExpCone(X[0, 1:], cp.diag(X)[1:], np.full(P - 1, 1.6)),
    "power": lambda X, r, c: cp.PowCone3D(cp.diag(X)[:2], X[2, 2:] + 1, 4 * X[0, 1:3], [0.3, 0.6]),
    "wide power": lambda X, r, c: cp.PowConeND(
        cp.vstack([X[0, :2] + 1, cp.diag(X)[:2], cp.diag(X)[2:]]),
        5 * X[3, :2],
        np.array([[0.2, 0.5], [0.3, 0.25], [0.5, 0.25]]),
    ),
}
ATTRIBUTES = [
    {"symmetric": True},
    {"PSD": True},
    {"nonneg": True},
    {"bounds": [-0.1, 1.3]},
    {"bounds": [-OFF, np.where(OFF > 0, 0.3, np.inf)]},
    {},
]
SECOND_ATTRIBUTES = [*ATTRIBUTES, {"diag": True}, {"NSD": True}]


def penalties(X, rng, functions):
    names = rng.choice(list(functions), rng.integers(1, 3))
    weights = [pick(rng, [0.3, 0.05, parameter(0.2)]) for _ in names]
    return sum(w * functions[name](X, rng) for w, name in zip(weights, names, strict=True))


def constraints(X, rng):
    names = rng.choice(list(CONSTRAINTS), rng.integers(3), replace=False)
    point = centre() / value_at(X, np.ones((P, P)))
    return {str(name): CONSTRAINTS[name](X, rng, point) for name in names}


def model(seed, functions=FUNCTIONS):
    """The matrix, a strongly convex objective, and named constraints."""
    rng = np.random.default_rng(seed)
    X = cp.Variable((P, P), **pick(rng, [ATTRIBUTES[0], pick(rng, ATTRIBUTES)]))
    objective = cp.sum_squares(X - centre() - 0.4 * symmetric(rng)) + penalties(X, rng, functions)
    if rng.random() < 0.3:
        L = cp.Variable((P, P), **pick(rng, SECOND_ATTRIBUTES))
        objective += cp.sum_squares(L - symmetric(rng)) / 2 + 0.3 * cp.norm1(X - L)
    return X, objective, constraints(X, rng)
