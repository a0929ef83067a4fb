import numpy as np
import pytest
from scipy import integrate, special, stats

import covopt
from covopt import theory


def painleve_cdf(points):
    """F₁ = exp(−½∫q − ½∫(x − s)q²), with q the Hastings-McLeod solution of Painlevé II."""

    def system(s, y):
        q, slope, _, squares, _ = y
        return [slope, s * q + 2 * q**3, -q, -(q**2), -squares]

    start = [*special.airy(12)[:2], integrate.quad(lambda x: special.airy(x)[0], 12, 30)[0], 0, 0]
    options = {"method": "DOP853", "t_eval": points, "rtol": 3e-14, "atol": 1e-30}
    path = integrate.solve_ivp(system, (12, points[-1]), start, **options).y
    return np.exp(-(path[2] + path[4]) / 2)


def wisharts(freedom, p, count=4000):
    return stats.wishart(freedom, np.eye(p)).rvs(count, random_state=0).reshape(count, p, p)


def test_cdf_against_painleve():
    points = np.linspace(8, -6, 29)
    np.testing.assert_allclose(
        theory.tracy_widom_cdf(points), painleve_cdf(points), atol=1e-12, rtol=0
    )


def test_published_values():
    assert theory.tracy_widom_cdf(0) == pytest.approx(0.8319080662, abs=1e-10)
    assert theory.tracy_widom_quantile(0.95) == pytest.approx(0.9793160535, abs=1e-10)
    mean = 12 - integrate.fixed_quad(theory.tracy_widom_cdf, -10, 12, n=120)[0]
    assert mean == pytest.approx(-1.2065335745820, abs=1e-11)
    assert theory.tracy_widom_cdf([-np.inf, -30, 30, np.inf]).tolist() == [0, 0, 1, 1]


def test_quantile_inverts_the_cdf():
    points = np.array([-7.3, -5, -1.2, 0.5, 4, 6.5])
    found = theory.tracy_widom_quantile(theory.tracy_widom_cdf(points))
    np.testing.assert_allclose(found, points, atol=1e-9, rtol=0)


def test_sample_sizes():
    sizes = [theory.sample_size(p) for p in (3, 5, 10, 20, 100, 1000)]
    assert sizes == [50, 76, 139, 261, 1213, 11758]
    assert theory.sample_size(10**7) / 10**7 == pytest.approx(theory.CRITICAL_RATIO, rel=1e-4)


@pytest.mark.parametrize("p", [1, 2, 7, 40])
@pytest.mark.parametrize("probability", [0.7, 0.9, 0.999999])
def test_sample_size_is_the_least(p, probability):
    n = theory.sample_size(p, probability)
    assert theory.delta2s_probability(n, p) >= probability > theory.delta2s_probability(n - 1, p)


@pytest.mark.parametrize(("n", "p"), [(20, 10), (30, 5), (70, 5), (100, 10), (240, 20)])
def test_probability_against_simulation(n, p):
    simulated = np.mean(np.linalg.eigvalsh(wisharts(n - 1, p))[:, 0] > n / 2)
    assert theory.delta2s_probability(n, p) == pytest.approx(simulated, abs=0.025)


def test_subgaussian_probability_against_simulation():
    rows = np.random.default_rng(0).standard_normal((600, 450, 40))
    simulated = np.mean(np.linalg.eigvalsh(rows.mT @ rows)[:, 0] > 450 / 2)
    assert theory.subgaussian_probability(450, 40) == pytest.approx(simulated, abs=0.06)


def test_appendix_bounds_hold_and_say_something():
    W = wisharts(50, 4)
    trace, log_det = np.trace(W, axis1=1, axis2=2), np.linalg.slogdet(W)[1] - 4 * np.log(50)
    for epsilon in (25, 45, 90):
        assert 0.3 < theory.trace_bound(50, 4, epsilon) <= np.mean(abs(trace - 200) <= epsilon)
    assert theory.trace_bound(50, 4, 90) > 1 - 400 / 90**2
    assert theory.log_det_bound(50, 4, 1.0) == pytest.approx(1 - np.mean(log_det**2), abs=0.015)


def test_theorem_bounds():
    epsilon = np.log(2) / 2 - 1 / 4
    assert 1 - theory.mle_bound(10**7, 5) == pytest.approx(20 / (10**7 * epsilon**2), rel=1e-4)
    assert theory.mle_bound(100, 5) == theory.least_squares_bound(100, 5) == 0
    epsilon = np.sqrt(8 / 7) - np.sqrt(0.9998) - np.sqrt(4 / 5000)
    assert theory.least_squares_bound(5000, 4, 3) == pytest.approx(
        1 - 4 * np.exp(-2500 * epsilon**2)
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: theory.sample_size(0),
        lambda: theory.sample_size(5, 1.0),
        lambda: theory.delta2s_probability(10.5, 2),
        lambda: theory.tracy_widom_cdf(np.nan),
        lambda: theory.trace_bound(5, 2, 0),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(covopt.InputError):
        call()


def test_command(cli):
    status, text = cli("sample-size", 10)
    assert status == 0
    assert text.startswith("n = 139 rows")
    assert cli("sample-size", 10, "--probability", 95)[0] == 2
