import numpy as np
import pandas as pd
import pytest
from cases.likelihood import LAGS, PATH
from inputs import chain, covariance, factor, spread

import covopt
from covopt import structures


def band(p):
    return np.eye(p, k=1) + np.eye(p, k=-1)


@pytest.mark.parametrize(
    "structure",
    [
        structures.toeplitz(4),
        structures.correlation(4),
        structures.graph(PATH),
        structures.linear(LAGS[:2]),
    ],
    ids=str,
)
def test_gram_is_the_literal_trace(structure):
    left, right = covariance(chain(9, 4)), covariance(factor(9, 4))
    generators = [structure.combine(unit) for unit in np.eye(structure.size)]
    literal = [[np.trace(a @ left @ b @ right) for b in generators] for a in generators]
    np.testing.assert_allclose(structure.gram(left, right), literal, atol=1e-12)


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


def test_bad_structures():
    with pytest.raises(covopt.InputError, match="linearly dependent"):
        structures.linear([LAGS[0], LAGS[1], PATH])
    with pytest.raises(covopt.InputError, match="Generator 1 is not symmetric"):
        structures.linear([LAGS[0], np.eye(4, k=1)])
    with pytest.raises(covopt.InputError, match="for 3 variables, but the data have 4"):
        covopt.solve(covopt.MleDelta2S(structures.toeplitz(3)), chain(20, 4))
