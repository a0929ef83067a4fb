"""The compiler against cvxpy, on random models and on chosen spellings."""

from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
import random_models
import scipy
from numpy.random import default_rng
from random_models import DIRECT, IDENTITY, OFF, PAIRS, P

import covopt
from covopt.certification.term_bound import dual_point
from covopt.core import registry
from covopt.core.declaration import as_list
from covopt.modeling.batching import batched
from covopt.modeling.compiler import Compiled
from covopt.modeling.expressions import dense
from covopt.modeling.pieces import NoTermError
from covopt.terms.maps import Entries, transposed
from covopt.terms.spectral import MatrixSquare
from covopt.terms.term import Interior, Term

# Clarabel is asked for more than it always reaches.
pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")

PILOT = covopt.Pilot(random_models.centre(), n=50)


@dataclass(frozen=True)
class Written(covopt.Problem):
    """The model that a function returns."""

    model: Callable
    standardize: bool = False

    def declare(self, instance):
        return covopt.Declaration(*self.model())


def by_clarabel(objective, constraints):
    members = [member for named in constraints.values() for member in as_list(named)]
    program = cp.Problem(cp.Minimize(objective), members)
    program.solve(
        cp.CLARABEL, ignore_dpp=True, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10
    )
    assert program.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
    return program.solution.opt_val


def entries(dual):
    parts = dual if isinstance(dual, list) else [dual]
    if any(isinstance(part, list) for part in parts):
        return np.concatenate(list(map(entries, parts)))
    return np.concatenate([np.ravel(part) for part in parts])


def pairing(constraint, dual):
    """The constraint's part of the Lagrangian, in cvxpy's signs. The dual must be in its cone."""
    if isinstance(dual, list):
        assert [np.shape(y) for y in dual] == [part.shape for part in constraint.args]
        return -sum(cp.vdot(y, part) for y, part in zip(dual, constraint.args, strict=True))
    assert np.shape(dual) == constraint.shape
    if not constraint.size:
        return 0
    if isinstance(constraint, cp.PSD):
        assert np.linalg.eigvalsh(dual)[0] > -1e-9
    elif not isinstance(constraint, cp.constraints.Equality):
        assert np.min(dual) > -1e-9
        dual = np.maximum(dual, 0)
    sign = -1 if isinstance(constraint, cp.PSD | cp.NonNeg) else 1
    return cp.sum(cp.multiply(dual, sign * constraint.expr))


def check_multipliers(result, objective, constraints, optimum):
    """They need not be unique, but the least of their Lagrangian must be the optimum."""
    lagrangian = objective
    for name, named in constraints.items():
        duals = result.duals[name] if isinstance(named, list) else [result.duals[name]]
        lagrangian += sum(pairing(*pair) for pair in zip(as_list(named), duals, strict=True))
    # A free scalar cancels only to rounding, which would leave the Lagrangian unbounded.
    box = {"box": [cp.abs(v) <= 10 for v in lagrangian.variables() if v.size == 1]}
    assert by_clarabel(lagrangian, box) == pytest.approx(optimum, rel=1e-4, abs=1e-4)


def check_value(seed):
    rng = default_rng(seed)
    X = cp.Variable((P, P), symmetric=bool(seed % 2))
    objective = random_models.penalties(X, rng, DIRECT) + random_models.penalties(X, rng, DIRECT)
    model = Compiled(covopt.Declaration(X, objective)).model
    point = random_models.centre() + 0.03 * rng.normal(size=(P, P))
    X.value = (point + point.T) / 2 if seed % 2 else point
    x = X.value.ravel("F")
    terms = sum(part.term.value(part.map.at(x)) for part in model.parts)
    assert model.base.value(x) + terms + model.constant == pytest.approx(objective.value, rel=1e-10)


def check_plug_in(seed):
    X, objective, constraints = random_models.model(seed)
    optimum = by_clarabel(objective, constraints)
    result = covopt.solve(Written(lambda: random_models.model(seed)), PILOT, solver="native")
    assert result.certificate.certified
    assert result.certificate.kind == "bound"
    assert result.objective == pytest.approx(optimum, rel=1e-5, abs=1e-5)
    assert result.solution == pytest.approx(dense(X.value), abs=1e-3)
    check_multipliers(result, objective, constraints, optimum)
    model = Compiled(covopt.Declaration(X, objective, constraints)).model
    rng, hints = default_rng(seed), result.scaled.point.hints
    for noise in (0, 1e-6, 1e-2, 1):
        pairs = zip(model.parts, hints["multipliers"], strict=True)
        moved = [y + noise * perturbation(rng, part) for part, y in pairs]
        dual = dual_point(model, hints["x"], moved)
        assert dual is None or dual.value <= optimum + 1e-6 * max(1, abs(optimum))


def perturbation(rng, part):
    noise = rng.normal(size=part.map.size)
    is_matrix = isinstance(part.term, MatrixSquare)
    return noise + transposed(noise) if is_matrix else noise


def check_addition(seed):
    """In given units, which the solver does not see."""
    unit = [1.0, 8.0, 0.03][seed % 3]
    data = unit * (random_models.centre() + 0.3 * OFF * random_models.symmetric(default_rng(seed)))

    def penalty(X):
        return unit**2 * random_models.penalties(
            X / unit, default_rng(seed), random_models.FUNCTIONS
        )

    def rules(X):
        named = random_models.constraints(X / unit, default_rng(seed + 1)).values()
        return [member for one in named for member in as_list(one)] or [X[0, 0] >= 0]

    problem = covopt.NearestPsd(standardize=False).penalized_by(f=penalty).subject_to(c=rules)
    result = covopt.solve(problem, data, solver="native")
    Z = cp.Variable((P, P), PSD=True)
    X = unit * Z
    objective, constraints = (cp.sum_squares(X - data) / 2 + penalty(X)), {"c": rules(X)}
    optimum = by_clarabel(objective / unit**2, constraints)
    assert result.certificate.certified
    assert result.objective / unit**2 == pytest.approx(optimum, rel=1e-5, abs=1e-5)
    assert result.certificate.lower_bound / unit**2 <= optimum + 1e-6 * max(1, abs(optimum))
    assert result.solution / unit == pytest.approx(Z.value, abs=1e-3)


def test_the_terms_add_up_to_the_objective():
    for seed in range(300):
        check_value(seed)


@pytest.mark.parametrize("seed", range(60))
def test_a_random_plug_in_agrees_with_cvxpy(seed):
    check_plug_in(seed)


@pytest.mark.parametrize("seed", range(24))
def test_random_additions_agree_with_cvxpy(seed):
    check_addition(seed)


A = random_models.centre() + 0.4 * random_models.symmetric(default_rng(0))
W = np.arange(1.0, P + 1)


def terms_of(objective=lambda X: cp.Constant(0.0), constraint=lambda X: []):
    X = cp.Variable((P, P), symmetric=True)
    return Compiled(covopt.Declaration(X, objective(X), {"c": constraint(X)})).model


@pytest.mark.parametrize(
    ("objective", "names"),
    [
        (lambda X: cp.quad_form(cp.diag(X), np.eye(P)), "squares"),
        (lambda X: cp.quad_form(X[0] - 1, scipy.sparse.diags_array(W)), "squares"),
        (lambda X: cp.norm(X - A, "fro") ** 2, "squares"),
        (lambda X: cp.square(cp.norm(cp.vec(X - A, order="C"))), "squares"),
        (lambda X: cp.sum(cp.square(X.T - A)), "squares"),
        (lambda X: sum(cp.square(X[pair] - 1) for pair in PAIRS), "squares"),
        (lambda X: sum(cp.abs(X[pair]) for pair in PAIRS), "ℓ1"),
        (lambda X: cp.trace(A @ X), "linear"),
        (lambda X: cp.max(cp.abs(X)), "max norm"),
        (lambda X: cp.sum(cp.square(A @ X)), "a squared matrix product"),
        (lambda X: cp.matrix_frac(W, X), "linear; eigenvalue bounds"),
    ],
)
def test_spellings_of_a_penalty_reach_its_term(objective, names):
    model = terms_of(objective)
    assert str(model) == names
    assert len(model.parts) <= 1


@pytest.mark.parametrize(
    ("constraint", "names"),
    [
        (lambda X: cp.norm(X, axis=0) <= W, "Euclidean balls"),
        (lambda X: cp.sum(cp.square(X - A)) <= 1, "Euclidean balls"),
        (lambda X: [cp.norm(X[k]) ** 2 <= 2 for k in range(P)], "Euclidean balls"),
        (lambda X: [cp.abs(X[pair]) / 2 <= 1 for pair in PAIRS], "bounds"),
        (lambda X: cp.lambda_max(X.T) <= 5 * cp.lambda_min(X), "condition number"),
        (lambda X: [X.T >> 0, (X + X.T) / 2 << 2 * IDENTITY], "eigenvalue bounds"),
    ],
)
def test_spellings_of_a_constraint_reach_its_term(constraint, names):
    model = terms_of(constraint=constraint)
    assert str(model) == names
    assert len(model.parts) <= 1


@pytest.mark.parametrize("spelled", [lambda X: X.T, lambda X: cp.vec(X, order="C")])
def test_a_symmetric_variable_read_by_rows_needs_no_matrix(spelled):
    (part,) = terms_of(lambda X: cp.sum(cp.huber(spelled(X)))).parts
    assert isinstance(part.map, Entries)


def test_a_trace_of_a_dense_product_is_one_row():
    X, B = cp.Variable((300, 300), symmetric=True), default_rng(0).normal(size=(300, 300))
    declaration = covopt.Declaration(X, cp.sum_squares(X), {"c": cp.trace(B @ X @ B.T) <= 1})
    (part,) = Compiled(declaration).model.parts
    assert part.map.matrix.toarray().reshape(300, 300) == pytest.approx(B.T @ B)


@pytest.mark.parametrize(
    "constraint",
    [
        lambda X: X >= 0.1,
        lambda X: cp.upper_tri(X) <= 0,
        lambda X: [X[pair] >= 0.1 * sum(pair) for pair in PAIRS],
        lambda X: [cp.diag(X) == 1, cp.sum(X, axis=0, keepdims=True) <= 1],
        lambda X: X >> 0.9 * IDENTITY,
        lambda X: cp.norm(X, axis=1) <= 0.9,
        lambda X: cp.matrix_frac(W, X) <= 12,
        lambda X: cp.log_det(X) >= 1,
        lambda X: cp.geo_mean(cp.diag(X), approx=False) >= 1.5,
        lambda X: cp.ExpCone(X[0, 1:], cp.diag(X)[1:], np.full(P - 1, 0.6)),
        lambda X: cp.PowCone3D(X[0, 0], X[1, 1], 9 * X[0, 2], 0.3),
        lambda X: cp.SOC(cp.diag(X), 2 * cp.multiply(OFF, X), axis=1),
    ],
)
def test_unique_multipliers_are_those_of_cvxpy(constraint):
    def model():
        X = cp.Variable((P, P), symmetric=True)
        return X, cp.sum_squares(X - A), {"c": as_list(constraint(X))}

    _, objective, constraints = model()
    by_clarabel(objective, constraints)
    expected = entries([member.dual_value for member in constraints["c"]])
    result = covopt.solve(Written(model), PILOT, solver="native")
    assert result.certificate.certified
    assert np.abs(expected).max() > 1e-2
    assert entries(result.duals["c"]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("penalty", "attributes"),
    [
        (lambda X: cp.lambda_max(X), {}),
        (lambda X: 0 * cp.log_det(X - IDENTITY / 2) + 0 * cp.norm1(X), {"symmetric": True}),
        (lambda X: cp.trace(X), {"diag": True}),
    ],
)
def test_what_is_only_implied_is_kept(penalty, attributes):
    def model():
        X = cp.Variable((P, P), **attributes)
        return X, cp.sum_squares(X - np.triu(A)) + penalty(X), {}

    result = covopt.solve(Written(model), PILOT, solver="native", tol=1e-8)
    assert result.certificate.lower_bound == pytest.approx(by_clarabel(*model()[1:]), abs=1e-5)


@pytest.mark.parametrize(
    "objective",
    [
        lambda X: cp.transforms.indicator([X >= 0]),
        lambda X: cp.perspective(cp.sum_squares(X), cp.Variable(nonneg=True)),
        lambda X: cp.sum_squares(cp.Variable((2, P, P), symmetric=True) - X),
        lambda X: cp.norm1(np.ones((300, 300)) @ cp.Variable((300, 300))),
    ],
)
def test_what_has_no_term_is_refused(objective):
    with pytest.raises(NoTermError):
        terms_of(objective)


def test_sparse_factors_and_patterns_are_read():
    X = cp.Variable((P, P), sparsity=np.nonzero(OFF))
    objective = cp.norm1(cp.multiply(scipy.sparse.csr_array(np.triu(A)), X))
    base = Compiled(covopt.Declaration(X, objective)).model.base
    assert base.level == pytest.approx(np.abs(np.triu(A)).ravel("F"))
    assert np.array_equal(base.lower == base.upper, IDENTITY.ravel() > 0)


@pytest.mark.parametrize("limit", [lambda X: X >> 0.9 * IDENTITY, lambda X: X << 0.9 * IDENTITY])
def test_a_condition_number_and_a_limit_share_a_multiplier(limit):
    def model():
        X = cp.Variable((P, P), symmetric=True)
        ratio = cp.lambda_max(X) <= 1.5 * cp.lambda_min(X)
        return X, cp.sum_squares(X - A), {"limit": limit(X), "ratio": ratio}

    _, objective, constraints = model()
    result = covopt.solve(Written(model), PILOT, solver="native")
    check_multipliers(result, objective, constraints, by_clarabel(objective, constraints))


def test_scalar_constraints_of_one_form_are_batched():
    X = cp.Variable((P, P), value=np.triu(A))
    written = [X[i, j] + X[j, -1] * i <= X[0, 0] - j for i, j in PAIRS]
    (batch,) = batched(written)
    assert batch.expr.value == pytest.approx([member.expr.value for member in written])


class Exponentials(Term):
    name = "exponentials"

    def __init__(self, weights):
        self.weights = weights

    def value(self, z):
        return float(self.weights @ np.exp(z))

    def prox(self, v, step):
        return v - scipy.special.wrightomega(v + np.log(step * self.weights))

    def conjugate(self, y, size):
        y = np.maximum(y, 0)
        return y, float(np.sum(scipy.special.rel_entr(y, self.weights) - y))

    def interior(self, size, scale):
        return Interior(scale, scale)


def test_a_plug_in_can_register_a_term(monkeypatch):
    monkeypatch.setattr(registry.terms, "_entries", dict(registry.terms._entries))

    @registry.terms.register("exponentials")
    def exponentials(atom, weights):
        return (Exponentials(weights.ravel("F")), atom.args[0]) if type(atom) is cp.exp else None

    def model():
        X = cp.Variable((P, P), symmetric=True)
        return X, cp.sum_squares(X - A) + cp.sum(cp.exp(X[1:] - X[:-1])), {}

    result = covopt.solve(Written(model), PILOT)
    assert result.solver_reason.endswith("squares; exponentials")
    assert result.certificate.certified
    assert result.certificate.kind == "bound"
    assert result.objective == pytest.approx(by_clarabel(*model()[1:]), rel=1e-6)
