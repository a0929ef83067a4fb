"""Random constraints and penalties: as a user spells them, and as the reference reads them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse
from stress_reference.program import Affine, Program, constant, identity_times, times

from covopt import constraints

Meaning = Callable[[Program, Affine], None]


class Addition(NamedTuple):
    """`spelling` goes to covopt, and `meaning` writes the same into a reference program."""

    text: str
    spelling: Any
    meaning: Meaning
    is_penalty: bool = False


class Setting(NamedTuple):
    """What limits are drawn from: `guess` is a definite matrix near the estimate, in its units.

    `cost(size)` is the objective's natural size for entries of that size.
    """

    rng: np.random.Generator
    labels: list[str]
    guess: np.ndarray
    is_precision: bool
    cost: Callable[[float], float]

    @property
    def p(self) -> int:
        return len(self.labels)

    @property
    def sizes(self) -> np.ndarray:
        return np.sqrt(np.outer(self.guess.diagonal(), self.guess.diagonal()))

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def factor(self, low: float, high: float) -> float:
        """A log-uniform number."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def pairs(self, count: int, diagonal: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of up to this many different entries."""
        rows, columns = np.triu_indices(self.p, 0 if diagonal else 1)
        chosen = self.rng.permutation(len(rows))[:count]
        return rows[chosen], columns[chosen]

    def named(self, pairs) -> list[tuple[str, str]]:
        return [(self.labels[i], self.labels[j]) for i, j in zip(*pairs, strict=True)]

    def spelled(self, meaning: Meaning, ready=None, functions=None, limits="") -> Addition:
        """The constraint in one of its spellings. The functions multiply it by k > 0."""
        if ready is not None and (not functions or self.rng.random() < 0.5):
            return Addition(repr(ready), ready, meaning)
        text, k = self.pick(list(functions)), self.pick([1.0, 1.0, 1e-6, 1e6])
        return Addition(f"{text} [k={k:g}] {limits}", lambda X: functions[text](X, k), meaning)


def _between(select: Callable[[Affine], Affine], lower=None, upper=None) -> Meaning:
    def meaning(program, X):
        if lower is not None and np.array_equal(lower, upper):
            program.zero(select(X) - constant(lower))
            return
        if lower is not None:
            program.nonnegative(select(X) - constant(lower))
        if upper is not None:
            program.nonnegative(constant(upper) - select(X))

    return meaning


def zeros(at: Setting) -> Addition:
    pairs = at.pairs(at.rng.integers(1, 4))
    mask = scipy.sparse.csr_array((np.ones(len(pairs[0])), pairs), shape=(at.p, at.p))
    functions = {
        "k*X[pairs] == 0": lambda X, k: k * X[pairs] == 0,
        "multiply(k*sparse, X) == 0": lambda X, k: cp.multiply(k * mask, X) == 0,
    }
    meaning, named = _between(lambda X: X[pairs], 0.0, 0.0), at.named(pairs)
    return at.spelled(meaning, constraints.Zeros(named), functions, named)


def banded(at: Setting) -> Addition:
    width = int(at.rng.integers(at.p - 1))
    outside = np.triu_indices(at.p, width + 1)
    return at.spelled(_between(lambda X: X[outside], 0.0, 0.0), constraints.Banded(width))


def signs(at: Setting) -> Addition:
    sign, some = at.pick([1, -1]), at.rng.random() < 0.5
    pairs = at.pairs(at.rng.integers(1, 5)) if some else np.triu_indices(at.p, 1)
    name = "nonnegative" if sign > 0 else "nonpositive"
    ready = constraints.Signs(name, at.named(pairs) if some else None)
    if at.is_precision and sign < 0 and not some:
        ready = constraints.Mtp2()
    functions = {f"{sign}*k*X[pairs] >= 0": lambda X, k: sign * k * X[pairs] >= 0}
    return at.spelled(_between(lambda X: sign * X[pairs], 0.0), ready, functions, at.named(pairs))


def nonnegative(at: Setting) -> Addition:
    functions = {
        "k*X >= 0": lambda X, k: k * X >= 0,
        "k*min(X) >= 0": lambda X, k: k * cp.min(X) >= 0,
        "max(-k*X) <= 0": lambda X, k: cp.max(-k * X) <= 0,
        "k*sum(neg(X)) <= 0": lambda X, k: k * cp.sum(cp.neg(X)) <= 0,
    }
    return at.spelled(_between(lambda X: X[np.triu_indices(at.p)], 0.0), None, functions)


def fixed(at: Setting) -> Addition:
    pairs = at.pairs(at.rng.integers(1, 3), diagonal=True)
    values = at.guess[pairs] + at.sizes[pairs] * at.rng.normal(0, 0.25, len(pairs[0]))
    entries = [(*pair, value) for pair, value in zip(at.named(pairs), values.tolist(), strict=True)]
    functions = {"k*X[pairs] == k*values": lambda X, k: k * X[pairs] == k * values}
    meaning = _between(lambda X: X[pairs], values, values)
    return at.spelled(meaning, constraints.Fixed(entries), functions, entries)


def equal(at: Setting) -> Addition:
    pairs = at.pairs(at.rng.integers(2, 4), diagonal=at.p == 2 or at.rng.random() < 0.3)
    meaning = _between(lambda X: X[pairs][1:] - X[pairs][0], 0.0, 0.0)
    return at.spelled(meaning, constraints.Equal(at.named(pairs)))


def bounds(at: Setting) -> Addition:
    pairs = at.pairs(at.pick([1, 3, at.p**2]))
    size = float(at.pick(at.sizes[pairs]))
    low, high = np.sort(size * at.rng.uniform(-0.5, 0.5, 2)).tolist()
    limits = at.pick([(low, None), (None, high), (low, high)])
    meaning = _between(lambda X: X[pairs], *limits)
    return at.spelled(meaning, constraints.Bounds(*limits, at.named(pairs)))


def absolute(at: Setting) -> Addition:
    pairs = np.triu_indices(at.p, 1)
    limit = float(at.pick(at.sizes[pairs])) * at.factor(0.03, 1.5)
    functions = {
        "k*abs(X[pairs]) <= k*c": lambda X, k: k * cp.abs(X[pairs]) <= k * limit,
        "k*norm_inf(X[pairs]) <= k*c": lambda X, k: k * cp.norm_inf(X[pairs]) <= k * limit,
        "max(abs(k*X[pairs])) <= k*c": lambda X, k: cp.max(cp.abs(k * X[pairs])) <= k * limit,
    }
    return at.spelled(_between(lambda X: X[pairs], -limit, limit), None, functions, f"c={limit}")


def _limits(at: Setting, value: float) -> tuple[float | None, float | None]:
    """A lower limit, an upper limit or a fixed value; the first two bind more often than not."""
    low, high = value * at.factor(0.7, 2), value * at.factor(0.4, 1.5)
    return at.pick([(low, None), (None, high), (None, high), (high, high)])


def trace(at: Setting) -> Addition:
    limits = _limits(at, float(at.guess.trace()))
    return at.spelled(_between(np.trace, *limits), constraints.Trace(*limits))


def least_eigenvalue(at: Setting) -> Addition:
    lower = float(at.pick([at.guess.diagonal().min(), at.pick(at.guess.diagonal())]))
    lower *= at.factor(0.03, 1.5)
    functions = {"k*lambda_min(X) >= k*c": lambda X, k: k * cp.lambda_min(X) >= k * lower}

    def meaning(program, X):
        program.semidefinite(X - constant(lower * np.eye(at.p)))

    return at.spelled(meaning, constraints.Eigenvalues(lower=lower), functions, f"c={lower}")


def largest_eigenvalue(at: Setting) -> Addition:
    upper = float(at.pick([np.linalg.norm(at.guess, 2), at.pick(at.guess.diagonal())]))
    upper *= at.factor(0.5, 1.5)
    functions = {"k*lambda_max(X) <= k*c": lambda X, k: k * cp.lambda_max(X) <= k * upper}

    def meaning(program, X):
        program.semidefinite(constant(upper * np.eye(at.p)) - X)

    return at.spelled(meaning, constraints.Eigenvalues(upper=upper), functions, f"c={upper}")


def condition_number(at: Setting) -> Addition:
    upper = 1 + float(np.linalg.cond(at.guess) ** at.rng.uniform(0.3, 1.2))

    def meaning(program, X):
        # The least t for which the guess has X ⪯ κtI, so that its violation is that of X ⪰ tI.
        t = np.linalg.norm(program.guess, 2) / upper
        least = identity_times(program.variables(t or 1.0, t), at.p)
        program.semidefinite(X - least)
        program.semidefinite(upper * least - X)

    return at.spelled(meaning, constraints.ConditionNumber(upper))


def portfolio_variance(at: Setting) -> Addition:
    covariance = np.linalg.inv(at.guess) if at.is_precision else at.guess
    w = at.rng.standard_normal(at.p) / covariance.diagonal() ** at.pick([0, 0.5])
    # Short mantissas make wwᵀ exact. Rounded, it is indefinite, and huge matrices meet any limit.
    w = w.astype(np.float32).astype(float)
    variance, holdings = float(w @ covariance @ w), dict(zip(at.labels, w.tolist(), strict=True))
    if not at.is_precision:
        limits = _limits(at, variance)
        meaning = _between(lambda X: np.tensordot(np.outer(w, w), X), *limits)
        return at.spelled(meaning, constraints.PortfolioVariance(holdings, *limits))
    upper = variance * at.factor(0.3, 1.5)

    def schur_complement(program, X):
        """wᵀX⁻¹w ≤ u."""
        bordered = constant(np.block([[0 * covariance, w[:, None]], [w, upper]]))
        bordered[:-1, :-1] = X
        program.semidefinite(bordered)

    return at.spelled(schur_complement, constraints.PortfolioVariance(holdings, upper=upper))


def ball(at: Setting) -> Addition:
    centre = np.diag(at.guess.diagonal()) * at.pick([0, 1, 1])
    radius = float(np.linalg.norm(at.guess - centre) or at.sizes.min()) * at.factor(0.2, 1.5)
    functions = {
        "k*norm(X - C, 'fro') <= k*r": lambda X, k: k * cp.norm(X - centre, "fro") <= k * radius,
        "k*sum_squares(X - C) <= k*r²": lambda X, k: (
            k * cp.sum_squares(X - centre) <= k * radius**2
        ),
    }

    def meaning(program, X):
        program.norm_at_most(X - constant(centre), constant(radius))

    return at.spelled(meaning, None, functions, f"r={radius}, C={centre.diagonal().tolist()}")


def _add_nuclear_norm(program: Program, X: Affine, weight: float) -> None:
    """The least 2 tr U − tr X over U ⪰ 0 and U ⪰ X."""
    U = program.symmetric(program.sizes)
    program.semidefinite(U)
    program.semidefinite(U - X)
    program.add(times(weight, 2 * np.trace(U) - np.trace(X)))


def _add_row_norms(program: Program, X: Affine, weight: float) -> None:
    for row in X:
        program.add_norm(weight, row)


def _add_norm1(program: Program, X: Affine, weight: float) -> None:
    program.add_absolute(weight * np.triu(2 - np.eye(len(X))), X)


# Each has its degree, its spelling, and what adds a multiple of it to a program.
PENALTIES = {
    "norm1(X)": (1, lambda X: cp.norm1(cp.vec(X, order="C")), _add_norm1),
    "sum(abs(X))": (1, lambda X: cp.sum(cp.abs(X)), _add_norm1),
    "sum_squares(X)": (2, cp.sum_squares, lambda program, X, c: program.add_squares(c, X)),
    "norm(X, 'fro')": (
        1,
        lambda X: cp.norm(X, "fro"),
        lambda program, X, c: program.add_norm(c, X),
    ),
    "sum(norm(X, axis=1))": (1, lambda X: cp.sum(cp.norm(X, axis=1)), _add_row_norms),
    "normNuc(X)": (1, cp.normNuc, _add_nuclear_norm),
    "trace(X)": (1, cp.trace, lambda program, X, c: program.add(c * np.trace(X))),
}


def penalty(at: Setting) -> Addition:
    text = at.pick(list(PENALTIES))
    degree, function, add = PENALTIES[text]
    size = float(at.pick([at.sizes.max(), at.pick(at.sizes.ravel())]))
    weight = at.factor(0.01, 0.5) * at.cost(size) / size**degree
    return Addition(
        f"penalty {weight}*{text}",
        lambda X: weight * function(X),
        lambda program, X: add(program, X, weight),
        is_penalty=True,
    )


PATTERNS = (zeros, banded, signs)
ENTRYWISE = (*PATTERNS, nonnegative, fixed, bounds, absolute, trace)
SPECTRAL = (least_eigenvalue, largest_eigenvalue, condition_number)
CONSTRAINTS = (*ENTRYWISE, nonnegative, equal, *SPECTRAL, portfolio_variance, ball)
