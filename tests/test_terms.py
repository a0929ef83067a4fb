"""Each term's value, proximal map, conjugate and interior point against cvxpy."""

import cvxpy as cp
import numpy as np
import pytest

from covopt.terms.cones import ExponentialCones, PowerCones, SecondOrderCones
from covopt.terms.entrywise import Entrywise, Huber, Logarithm, MaxNorm
from covopt.terms.groups import Balls, GroupNorms
from covopt.terms.maps import transposed
from covopt.terms.spectral import Band, MatrixSquare, Spectral

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")

SIZE = 9
WEIGHTS, SIZES, LEVELS = np.linspace(0.2, 2, SIZE), np.array([2, 3, 4]), np.array([0.5, 1.0, 2.0])
GROUPS = slice(0, 2), slice(2, 5), slice(5, 9)
ALPHA, GRAM = np.array([0.1, 0.5, 0.8]), np.eye(3) + 0.5
WIDE = np.arange(1, SIZE) / 36


def square(z):
    return cp.reshape(z, (3, 3), order="F")


def norms(z):
    return cp.hstack([cp.norm(z[group]) for group in GROUPS])


# Each term with its function and its constraints.
CASES = {
    "ℓ1": (Entrywise(level=WEIGHTS), lambda z: (WEIGHTS @ cp.abs(z), [])),
    "signs": (Entrywise(upper=0.0), lambda z: (0, [z <= 0])),
    "entrywise": (
        Entrywise(weight=WEIGHTS, target=0.3, slope=-0.2, level=0.4, lower=-0.5, upper=WEIGHTS),
        lambda z: (
            WEIGHTS @ (z - 0.3) ** 2 / 2 - 0.2 * cp.sum(z) + 0.4 * cp.norm1(z),
            [z >= -0.5, z <= WEIGHTS],
        ),
    ),
    "Huber": (Huber(WEIGHTS, 0.4), lambda z: (WEIGHTS @ cp.huber(z, 0.4), [])),
    "logarithm": (Logarithm(WEIGHTS), lambda z: (-WEIGHTS @ cp.log(z), [])),
    "max norm": (MaxNorm(1.5), lambda z: (1.5 * cp.norm_inf(z), [])),
    "group norms": (GroupNorms(SIZES, LEVELS), lambda z: (LEVELS @ norms(z), [])),
    "balls": (Balls(SIZES, LEVELS), lambda z: (0, [norms(z) <= LEVELS])),
    "second-order": (
        SecondOrderCones(SIZES),
        lambda z: (0, [cp.norm(z[group][1:]) <= z[group][0] for group in GROUPS]),
    ),
    "exponential": (ExponentialCones(), lambda z: (0, [cp.ExpCone(z[::3], z[1::3], z[2::3])])),
    "power": (
        PowerCones(np.column_stack([ALPHA, 1 - ALPHA])),
        lambda z: (0, [cp.PowCone3D(z[::3], z[1::3], z[2::3], ALPHA)]),
    ),
    "wide power": (PowerCones(WIDE[None]), lambda z: (0, [cp.PowConeND(z[:-1], z[-1], WIDE)])),
    "log det": (Spectral(log_weight=0.7), lambda z: (-0.7 * cp.log_det(square(z)), [])),
    "nuclear": (
        Spectral(level=0.5, lower=-0.3),
        lambda z: (0.5 * cp.normNuc(square(z)), [square(z) >> -0.3 * np.eye(3)]),
    ),
    "largest": (
        Spectral(band=Band(None, 1.0, 0.8)),
        lambda z: (0.8 * cp.lambda_max(square(z)), []),
    ),
    "norm": (Spectral(band=Band(-1.0, 1.0, 0.8)), lambda z: (0.8 * cp.sigma_max(square(z)), [])),
    "condition": (
        Spectral(log_weight=0.2, band=Band(1.0, 2.0, 0.0)),
        lambda z: (
            -0.2 * cp.log_det(square(z)),
            [cp.lambda_max(square(z)) <= 2 * cp.lambda_min(square(z))],
        ),
    ),
    "matrix square": (
        MatrixSquare(GRAM @ GRAM),
        lambda z: (cp.sum_squares(GRAM @ square(z)) / 2, []),
    ),
}
every_case = pytest.mark.parametrize("name", CASES)


def is_of_a_matrix(name):
    return isinstance(CASES[name][0], Spectral | MatrixSquare)


def noise(name, seed):
    v = np.random.default_rng(seed).normal(size=SIZE)
    return (v + transposed(v)) / 2 if is_of_a_matrix(name) else v


def minimum(name, added):
    """Of the term plus a function, with the minimiser."""
    is_matrix = is_of_a_matrix(name)
    z = cp.vec(cp.Variable((3, 3), symmetric=True), order="F") if is_matrix else cp.Variable(SIZE)
    function, constraints = CASES[name][1](z)
    program = cp.Problem(cp.Minimize(function + added(z)), constraints)
    program.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    return program.value, z.value


@every_case
@pytest.mark.parametrize("step", [0.3, 1.0, 4.0])
def test_the_proximal_map_and_the_conjugate_at_its_subgradient(name, step):
    term, v = CASES[name][0], 2 * noise(name, int(10 * step))
    least, expected = minimum(name, lambda z: cp.sum_squares(z - v) / (2 * step))
    z = term.prox(v, step)
    assert z == pytest.approx(expected, abs=1e-3)
    assert term.value(z) + np.sum((z - v) ** 2) / (2 * step) == pytest.approx(least, abs=1e-6)
    y = (v - z) / step
    nearest, conjugate = term.conjugate(y, 1.0)
    assert nearest == pytest.approx(y, abs=1e-9)
    assert conjugate == pytest.approx(y @ z - term.value(z), abs=1e-8)


@every_case
def test_the_conjugate_anywhere_is_never_too_low(name):
    y, conjugate = CASES[name][0].conjugate(2 * noise(name, 5), 1.0)
    least, _ = minimum(name, lambda z: 1e-3 * cp.sum_squares(z) - y @ z)
    assert conjugate >= -least - 1e-6


@pytest.mark.parametrize("name", [name for name in CASES if name not in ("largest", "norm")])
def test_the_conjugate_is_finite_around_the_interior_point(name):
    term = CASES[name][0]
    point, room = term.interior(SIZE, 1.0)
    y = point + 0.1 * np.minimum(room, 1.0) * np.sign(noise(name, 0))
    nearest, conjugate = term.conjugate(y, 1.0)
    assert nearest == pytest.approx(y, abs=1e-9)
    assert conjugate == pytest.approx(-minimum(name, lambda z: -y @ z)[0], abs=1e-5)


def wild_points(count):
    """With entries of all signs, zero among them, and sizes up to 1e16 apart."""
    rng = np.random.default_rng(0)
    points = rng.integers(-1, 2, (count, 3)) * 10 ** rng.uniform(-8, 8, (count, 3))
    return points[points.any(axis=1)]


@pytest.mark.parametrize("is_power", [False, True])
def test_cone_projections_split_any_point_into_polar_parts(is_power):
    v = wild_points(20_000)
    alpha = np.random.default_rng(1).uniform(0.02, 0.98, len(v))
    term = PowerCones(np.column_stack([alpha, 1 - alpha])) if is_power else ExponentialCones()
    inside = term.project(v.ravel())
    polar, lengths = v.ravel() - inside, np.repeat(np.linalg.norm(v, axis=1), 3)
    assert np.abs((term.project(inside) - inside) / lengths).max() < 1e-12
    assert np.abs(term.project(polar) / lengths).max() < 1e-12
    assert np.abs((inside * polar / lengths**2).reshape(-1, 3).sum(axis=1)).max() < 1e-12


@pytest.mark.parametrize("seed", range(5))
def test_the_conjugate_of_a_cone_is_zero_on_uneven_scales(seed):
    direction = np.random.default_rng(seed).normal(size=4) * [5.0, 600.0, 2.0, 1e-3]
    hint = -np.outer(direction, direction)
    hint[3, 3] = 0.0
    assert Spectral(lower=0.0).conjugate(hint.ravel(), 1e6)[1] == 0.0
