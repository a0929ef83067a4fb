import numpy as np
import pandas as pd
import pytest
from inputs import chain, covariance, spread

import covopt
from covopt import structures


def band(p):
    return np.eye(p, k=1) + np.eye(p, k=-1)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("p", [3, 10, 30])
def test_polisher_gap_in_the_interior(p, seed):
    result = covopt.solve(covopt.MleDelta2S(structures.toeplitz(p)), chain(40 * p, p, seed))
    assert not result.details["boundary_active"]
    assert abs(result.certificate.gap) <= 1e-10
    assert result.certificate.scope == "delta2s"
    assert all(np.ptp(np.diag(result.estimate, k)) == 0 for k in range(p))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("p", [6, 10, 30])
@pytest.mark.parametrize("model", [structures.toeplitz, lambda p: structures.graph(band(p))])
def test_polisher_gap_on_the_boundary(model, p, seed):
    table = chain(p + 4, p, seed)
    result = covopt.solve(covopt.MleDelta2S(model(p)), table)
    assert result.details["boundary_active"]
    assert any("boundary" in note for note in result.notes)
    assert abs(result.certificate.gap) <= 1e-8
    assert np.linalg.eigvalsh(2 * covariance(table) - result.estimate)[0] > -1e-10


def test_closed_forms():
    S = spread(covariance(chain(100, 5, rho=0.2)), decades=5)
    pilot = covopt.Pilot(S, n=100)
    saturated = covopt.solve(covopt.MleDelta2S(structures.graph(np.ones((5, 5)))), pilot)
    np.testing.assert_allclose(saturated.estimate, S, rtol=1e-9)
    independent = covopt.solve(covopt.MleDelta2S(structures.graph(np.zeros((5, 5)))), pilot)
    np.testing.assert_allclose(independent.estimate, np.diag(np.diag(S)), rtol=1e-9)
    deviance = 100 * (np.log(np.diag(S)).sum() - np.linalg.slogdet(S)[1])
    assert independent.details["deviance"] == pytest.approx(deviance)


def test_correlation_model_has_an_exact_diagonal():
    result = covopt.solve(covopt.MleDelta2S(structures.correlation(5)), chain(80, 5))
    assert (np.diag(result.estimate) == 1).all()
    assert result.details["parameters"]["1, 3"] == result.estimate[1, 3]


def test_a_labelled_graph_is_matched_by_name():
    frame = pd.DataFrame(chain(80, 4), columns=list("abcd"))
    adjacency = pd.DataFrame(band(4), index=list("cadb"), columns=list("cadb"))
    result = covopt.solve(covopt.MleDelta2S(structures.graph(adjacency)), frame)
    assert {edge[:2] for edge in result.edges()} == {("a", "c"), ("a", "d"), ("b", "d")}
    assert result.details["parameters"]["a, d"] == result.estimate[0, 3]


@pytest.mark.parametrize("solver", ["native", "clarabel", "scs"])
def test_a_model_that_misses_the_region(solver):
    table = chain(80, 4, rho=0.1) * [1, 0.3, 1, 1]
    with pytest.raises(covopt.NoSolutionError, match="units of the data") as caught:
        covopt.solve(covopt.MleDelta2S(structures.correlation(4)), table, solver=solver)
    assert 1 in caught.value.columns


def test_a_singular_pilot():
    with pytest.raises(covopt.NoSolutionError, match="3 of 6 eigenvalues"):
        covopt.solve(covopt.MleDelta2S(structures.toeplitz(6)), chain(4, 6))


@pytest.mark.parametrize(("p", "n", "seed"), [(7, 9, 1), (9, 12, 126), (10, 13, 397), (7, 10, 366)])
@pytest.mark.parametrize("model", [structures.circular, structures.compound_symmetry])
def test_polisher_gap_where_the_model_is_far_off(model, p, n, seed):
    table = chain(n, p, seed) * np.logspace(-1, 0.5, p)
    result = covopt.solve(covopt.MleDelta2S(model(p)), table)
    assert result.objective > 1000
    assert abs(result.certificate.gap) <= 1e-11 * result.objective
