from dataclasses import dataclass, replace
from typing import ClassVar

import cvxpy as cp
import numpy as np
import pytest
from inputs import chain, correlation, covariance, factor

import covopt
from covopt.core.parameters import parameters_of
from covopt.workflows.tuning import continuation
from covopt.workflows.tuning.path import path

TABLE = chain(120, 8, seed=3) * np.logspace(-1, 1, 8)
LARGEST = np.abs(np.triu(correlation(covariance(TABLE)), 1)).max()


@dataclass(frozen=True)
class Soft(covopt.Problem):
    """A user's own problem, whose penalty has another name."""

    tuned: ClassVar[str] = "level"
    level: float = 0.1
    standardize: bool = True

    def declare(self, instance):
        X, off = cp.Variable((instance.p,) * 2, symmetric=True), 1 - np.eye(instance.p)
        penalty = self.level * cp.norm1(cp.multiply(off, X))
        return covopt.Declaration(X, cp.sum_squares(X - instance.matrix) / 2 + penalty, {})


@dataclass(frozen=True)
class Band(covopt.Problem):
    tuned: ClassVar[str] = "width"
    width: int = 1

    def declare(self, instance):
        X = cp.Variable((instance.p,) * 2, symmetric=True)
        outside = np.triu(np.ones(X.shape), self.width + 1)
        loss = cp.sum_squares(X - instance.matrix)
        return covopt.Declaration(X, loss, {"band": cp.multiply(outside, X) == 0})


def needs_only_data(name):
    kind = covopt.registry.problems[name]
    fields = {parameter.name: parameter for parameter in parameters_of(kind)}
    required = any(field.default is covopt.core.parameters.REQUIRED for field in fields.values())
    return kind.tuned in fields and not required


@pytest.mark.parametrize("name", [*filter(needs_only_data, covopt.registry.problems)])
def test_default_path_runs_from_the_empty_graph_and_matches_cold_starts(name):
    problem, table = covopt.registry.problems[name](), chain(300, 8, rho=0.3)
    fits = path(problem, table, size=5)
    assert fits.certified
    assert not fits.failures
    assert fits.edge_counts[0] == 0
    assert fits.edge_counts[-1] >= 7
    for value, result in zip(fits.values, fits, strict=True):
        cold = covopt.solve(replace(problem, **{problem.tuned: value}), table)
        assert result.objective == pytest.approx(cold.objective, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("table", [factor(90, 40), chain(25, 40) * np.logspace(0, 0.3, 40)])
def test_clime_path_is_one_homotopy(table, standardize):
    problem = covopt.Clime(standardize=standardize)
    fits = path(problem, table, path(problem, table, size=12).values)
    cold = [covopt.solve(result.problem, table) for result in fits]
    assert len(fits) == 12
    assert fits.certified
    assert sum(result.run.iterations for result in fits) == cold[-1].run.iterations
    for result, expected in zip(fits, cold, strict=True):
        np.testing.assert_allclose(result.solution, expected.solution, atol=1e-7)


def test_homotopy_resumes_at_degenerate_vertices():
    equal = covopt.Pilot(0.5 * np.eye(6) + 0.5, n=100)
    fits = path(covopt.Clime(), equal, [1, 0.5, 1 / 3, 0.25, 0.2, 0.1, 0])
    for result in fits:
        expected = covopt.solve(result.problem, equal, solver="clarabel").objective
        assert result.objective == pytest.approx(expected, abs=1e-6)


def test_homotopy_ignores_a_start_from_other_data():
    foreign = covopt.solve(covopt.Clime(0.2), factor(50, 8)).scaled.point
    pilot = covopt.pilots.sample(TABLE)
    budget = covopt.Budget(1e-6, start=foreign)
    result = continuation.solve_within(covopt.Clime(0.1), pilot, "auto", budget)
    assert np.array_equal(result.solution, covopt.solve(covopt.Clime(0.1), pilot).solution)


def test_unchanged_stages_are_solved_once():
    fits = path(covopt.Aclime(project=True), chain(6, 8), [2, 1, 0.5])
    assert fits.parameter == "delta2"
    assert fits[0].stages[0] is fits[2].stages[0]
    assert fits[0].stages[1] is fits[2].stages[1]
    assert fits[0].objective < fits[2].objective


def test_search_finds_the_emptying_value():
    top = path(covopt.Clime(), TABLE, size=2).values[0]
    assert 1 <= top / (LARGEST / (1 + LARGEST)) <= 1.03
    assert 1 <= path(Soft(), TABLE, size=2).values[0] / LARGEST <= 1.03


@pytest.mark.parametrize("unit", [0.03, 100])
def test_search_follows_the_units(unit):
    table = chain(50, 4) * unit
    top = path(Soft(standardize=False), table, size=2).values[0]
    assert 1 <= top / np.abs(np.triu(covariance(table), 1)).max() <= 1.03


def test_bandwidths_rise():
    assert path(Band(), TABLE[:, :4]).edge_counts == (0, 3, 5, 6)
    assert path(Band(), TABLE, [2, 1]).values == (1, 2)


def test_values_multiply_a_matrix_of_penalties():
    weights = np.ones((8, 8))
    weights[0, 1] = weights[1, 0] = 0
    fits = path(covopt.PdThreshold(lam=weights), TABLE, size=3)
    assert fits.parameter == "factor on lam"
    assert [edge[:2] for edge in fits[0].edges()] == [(0, 1)]
    np.testing.assert_array_equal(fits[2].problem.lam, fits.values[2] * weights)


def test_constraints_hold_along_the_path():
    capped = covopt.PdThreshold().subject_to(cap=lambda X: X[0, 1] <= 0)
    fits = path(capped, TABLE, [0.3, 0.1])
    assert all(result.estimate[0, 1] <= 1e-8 for result in fits)
    assert fits[1].duals["cap"] > 0


def test_values_without_a_solution_are_listed():
    fits = path(covopt.Clime(), chain(10, 20), [0.01, 0.02, 0.48])
    assert fits.values == (0.48,)
    assert list(fits.failures) == [0.02, 0.01]
    assert "singular" in fits.failures[0.01]
    with pytest.raises(covopt.NoSolutionError):
        path(covopt.Clime(), chain(10, 20), [0.01, 0.02])
    with pytest.raises(covopt.NoSolutionError, match="duplicates"):
        path(covopt.Clime(), TABLE[:, [0, 1, 2, 0]])


def test_uncertified_fits_warn():
    with pytest.warns(covopt.UncertifiedWarning, match="lam = 0.1"):
        fits = path(covopt.Clime(), TABLE, [0.1], time_limit=1e-9)
    assert not fits.to_frame()["certified"].any()


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (covopt.NearestCorrelation(), {}, "no field 'lam'"),
        (covopt.Clime(), {"values": []}, "at least one"),
        (covopt.Clime(), {"values": [0.1, np.nan]}, "finite"),
        (covopt.Clime(), {"size": 1}, "size"),
        (Band(), {"values": [1.5]}, "whole"),
    ],
)
def test_bad_input(problem, options, message):
    with pytest.raises(covopt.InputError, match=message):
        path(problem, covopt.pilots.sample(TABLE), **options)


def test_a_penalty_that_never_sparsifies_needs_values():
    with pytest.raises(covopt.InputError, match="Pass values"):
        path(covopt.Clime(), covopt.Pilot(np.eye(3), n=10))
