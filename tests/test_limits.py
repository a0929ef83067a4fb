"""Memory limits, stalled solvers, and compiling once along a path."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from inputs import chain, invalid_correlation
from sklearn.datasets import load_wine

import covopt
from covopt import constraints, structures
from covopt._utils import memory
from covopt.solvers.conic import first_form
from covopt.solvers.dispatch import NativeSolver
from covopt.solvers.footprint import footprint

WINE = load_wine().data[:, :7]


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 1e9)
    monkeypatch.setattr(
        cp.Problem, "get_problem_data", lambda *_, **__: pytest.fail("it was attempted")
    )


@pytest.mark.parametrize(
    ("problem", "p", "solver", "advice"),
    [
        (covopt.GraphicalLasso(0.1), 120, "clarabel", "Try 'native'"),
        (covopt.PdThreshold(0.1), 1500, "scs", "Try 'native'"),
        (covopt.MleDelta2S(structures.correlation(200)), 200, "scs", "Try 'native'"),
        (covopt.Clime(0.1).subject_to(constraints.Mtp2()), 300, "auto", "leave out the added"),
    ],
)
def test_a_conic_problem_that_would_not_fit(problem, p, solver, advice, one_gigabyte):
    pilot = covopt.Pilot(0.5 * np.eye(p) + 0.5, n=10 * p)
    with pytest.raises(covopt.InputError, match=f"GB of memory, and 1.0 GB are free.*{advice}"):
        covopt.solve(problem, pilot, solver=solver)


@pytest.mark.parametrize("pilot", ["sample", "kendall", "huber", "latent"])
def test_a_table_too_wide_for_its_matrix(pilot, one_gigabyte):
    wide = np.random.default_rng(0).normal(size=(5, 50_000))
    with pytest.raises(covopt.InputError, match=r"50000 columns needs about .* GB"):
        covopt.registry.pilots[pilot](wide)


@pytest.mark.parametrize(
    ("problem", "cause"),
    [(covopt.PdThreshold(0.1), "Splitting"), (covopt.Mle(structures.toeplitz(600)), "mle with")],
)
def test_a_native_solve_that_would_not_fit(problem, cause, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 7e7)
    with pytest.raises(covopt.InputError, match=f"{cause}.* GB of memory"):
        covopt.solve(problem, covopt.Pilot(invalid_correlation(600), n=1000))


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_under_a_real_cap():
    script = """if True:
        import resource, numpy, psutil, cvxpy, covopt
        cap = psutil.Process().memory_info().vms + 10**9
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        covopt.solve(covopt.NearestPsd(), numpy.eye(150) - 0.1, solver="clarabel")
    """
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=100
    )
    assert "DeclinedError: The solver 'clarabel' declines" in run.stderr


@pytest.mark.parametrize(
    "problem",
    [covopt.GraphicalLasso(0.1), covopt.SymmetricClime(0.1), covopt.PenalizedMle(0.1)],
    ids=lambda problem: problem.name,
)
def test_the_footprint_is_near_what_cvxpy_compiles(problem):
    conic = first_form(problem, problem.prepare(covopt.pilots.sample(load_wine().data)))
    compiled = conic.program.get_problem_data("SCS")[0]["A"].nnz
    assert compiled / 2 <= footprint(conic).nonzeros <= 2 * compiled


@pytest.fixture
def stalling(monkeypatch):
    solve = NativeSolver.solve

    def stalled(*arguments):
        attempt = solve(*arguments)
        point = replace(attempt.point, solution=1.1 * attempt.point.solution)
        return replace(attempt, point=point, status="stalled", resume=None)

    monkeypatch.setattr(NativeSolver, "solve", stalled)


def test_auto_tries_a_conic_solver_after_a_stall(stalling):
    result = covopt.solve(covopt.GraphicalLasso(0.1), WINE)
    assert (result.certificate.certified, result.solver) == (True, "clarabel")
    assert "native algorithm ended uncertified" in result.notes[-1]
    with pytest.warns(covopt.UncertifiedWarning):
        assert covopt.solve(covopt.GraphicalLasso(0.1), WINE, solver="native").solver == "native"


def test_but_not_if_it_would_not_fit(stalling, one_gigabyte):
    with pytest.warns(covopt.UncertifiedWarning):
        result = covopt.solve(covopt.GraphicalLasso(0.1), covopt.Pilot(np.eye(600), n=10))
    assert "No conic solver was tried" in result.notes[-1]


@pytest.mark.parametrize(("norm", "solver"), [("frobenius", "scs"), ("max", "clarabel")])
def test_auto_turns_to_clarabel_where_scs_is_slow(norm, solver, monkeypatch):
    monkeypatch.setattr(NativeSolver, "declines", lambda *_: "this test says so")
    problem = covopt.NearestPsd(norm).subject_to(least=lambda X: X >= -0.05)
    result = covopt.solve(problem, invalid_correlation(24))
    assert (result.solver, result.certificate.certified) == (solver, True)


@pytest.mark.parametrize("solver", ["native", "clarabel", "scs", "highs"])
@pytest.mark.parametrize("kind", [covopt.Clime, covopt.DantzigSelector])
def test_out_of_time_is_not_taken_for_no_solution(kind, solver):
    with pytest.warns(covopt.UncertifiedWarning):
        result = covopt.solve(kind(0.05), chain(120, 60), solver=solver, time_limit=1e-9)
    assert result.solution.shape == (60, 60)
    assert result.certificate.lower_bound <= covopt.solve(kind(0.05), chain(120, 60)).objective


def test_a_read_only_installation(tmp_path):
    """A file stands where numba would make its folder, which stops even the superuser."""
    package = Path(covopt.__file__).parent
    shutil.copytree(package, tmp_path / "covopt", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {source.parent for source in tmp_path.rglob("*.py")}:
        (folder / "__pycache__").touch()
    code = "import covopt, numpy; print(covopt.pilots.huber(numpy.eye(5, 3)).p, covopt.__file__)"
    homeless = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "covopt" / "py.typed"))
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=tmp_path, env=homeless, capture_output=True, text=True)
    assert done.stdout.startswith(f"3 {tmp_path}"), done.stderr


@dataclass(frozen=True)
class Bent(covopt.Problem):
    """Its constants do not move along a line as lam changes."""

    lam: float = 0.1

    def declare(self, instance):
        X = cp.Variable((instance.p, instance.p), symmetric=True)
        fit = cp.sum_squares(X - instance.matrix) + self.lam * cp.sum(cp.abs(X))
        return covopt.Declaration(X, fit, {"floor": X >> self.lam**2 * np.eye(instance.p)})


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
@pytest.mark.parametrize(
    ("problem", "most_programs"),
    [
        (covopt.GraphicalLasso().subject_to(constraints.Mtp2()), 2),
        (covopt.PdThreshold().subject_to(ball=lambda X: cp.norm(X[0, 1:3]) <= 0.01), 2),
        (Bent(), 6),
    ],
    ids=["priced", "residual", "bent"],
)
def test_a_path_compiles_once(problem, most_programs, solver, monkeypatch):
    values, programs, solve = [0.4, 0.3, 0.2, 0.15, 0.1, 0.05], [], cp.Problem.get_problem_data
    cold = [covopt.solve(replace(problem, lam=lam), WINE, solver=solver) for lam in values]

    def counted(program, *arguments, **options):
        programs.append(program)
        return solve(program, *arguments, **options)

    monkeypatch.setattr(cp.Problem, "get_problem_data", counted)
    path = covopt.path(problem, WINE, values=values, solver=solver)
    assert 0 < len(set(map(id, programs))) <= most_programs
    for warm, alone in zip(path, cold, strict=True):
        assert warm.objective == pytest.approx(alone.objective, rel=1e-6)
        assert warm.certify(warm.solution).certified
