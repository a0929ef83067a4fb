"""The jobs that have a peer: their inputs, and how each side is run and scored."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import pandas as pd
import peers
from likelihood import random_tree, sparse_graph
from timing import timed

import covopt
from covopt import pilots
from covopt.workflows.generators import band, factor, generators, invalid_correlation

MODELS = ("chain", "random-graph", "factor")
SEED = 1


class Race(NamedTuple):
    """`rival(ours)` gives the peer's seconds (None if it fails), and whether it is as accurate."""

    case: str
    ours: Callable[[], Any]
    peer: str
    rival: Callable[[Any], tuple[float | None, bool | None]]
    target: float


def correlation(table):
    matrix = np.corrcoef(table, rowvar=False)
    np.fill_diagonal(matrix, 1.0)
    return covopt.Pilot((matrix + matrix.T) / 2, len(table))


def sampled(model, p, n):
    return f"{model}, p = {p}, n = {n}", correlation(generators[model](n, p, seed=SEED))


def stocks():
    """The S&P 500 returns in a list, if the folder COVOPT_DATA is at hand."""
    if not (folder := os.environ.get("COVOPT_DATA")):
        return []
    prices = pd.read_csv(Path(folder, "sp500_prices.csv")).select_dtypes("number")
    return [("S&P 500, p = 452", correlation(np.diff(np.log(prices.to_numpy()), axis=0)))]


def solving(problem, pilot):
    return partial(covopt.solve, problem, pilot)


def scored(call):
    """A peer in this process, whose solution covopt's certificate judges."""

    def rival(ours):
        seconds, solution = timed(call)
        return seconds, ours.certify(solution).certified

    return rival


def loosest(run, tolerances):
    """A peer at the loosest tolerance that covopt certifies, or else at the last."""

    def rival(ours):
        for tolerance in tolerances:
            seconds, solution = run(tolerance)
            if accurate := ours.certify((solution + solution.T) / 2).certified:
                break
        return seconds, accurate

    return rival


def fastest(*rivals):
    """The fastest of the accurate peers; of all, if none is."""
    return lambda ours: min((rival(ours) for rival in rivals), key=lambda r: (not r[1], r[0]))


def clime():
    sizes = ((200, 400, 0.1), (500, 1000, 0.1), (500, 250, 0.2))
    cases = [(*sampled(model, p, n), lam) for model in MODELS for p, n, lam in sizes]
    for case, pilot, lam in cases + [(*data, lam) for data in stocks() for lam in (0.1, 0.02)]:
        peer = scored(partial(peers.highs_columns, pilot.matrix, np.eye(pilot.p), lam))
        yield Race(f"{case}, λ = {lam}", solving(covopt.Clime(lam), pilot), "highspy", peer, 30)


def aclime():
    for model in ("chain", "factor"):
        case, pilot = sampled(model, 200, 400)

        def stages(pilot=pilot):
            ridged, unit, rate = pilot.matrix + np.eye(200) / 400, np.eye(200), pilot.rate("")
            first = peers.highs_columns(ridged, unit, 0.0, slope=2 * rate)
            return peers.highs_columns(ridged, unit, rate * np.sqrt(first.diagonal()))

        yield Race(case, solving(covopt.Aclime(), pilot), "highspy", scored(stages), 30)


def dantzig():
    for model in ("chain", "factor"):
        case, pilot = sampled(model, 200, 400)

        def peer(A=pilot.matrix):
            return np.eye(len(A)) - peers.highs_columns(A, A, 0.1, skip_own=True)

        yield Race(case, solving(covopt.DantzigSelector(0.1), pilot), "highspy", scored(peer), 30)


def _graphical_cases():
    for model in MODELS:
        for n in (500, 2000):
            case, pilot = sampled(model, 1000, n)
            for lam in (0.4, 0.1) if model == "factor" else np.array([1.3, 0.6]) * pilot.rate(""):
                yield case, pilot, lam
    yield from ((*data, lam) for data in stocks() for lam in (0.1, 0.02))


def graphical_lasso():
    for case, pilot, lam in _graphical_cases():

        def in_r(threshold, A=pilot.matrix, lam=lam):
            call = f"glassoFast(A, {lam}, thr = {threshold})"
            return peers.in_r(A, "library(glassoFast)", call, "out$wi", "R42")

        def in_huge(A=pilot.matrix, lam=lam):
            precision = peers.huge().hugeglasso(A, np.array([lam]))["icov"][0]
            return (precision + precision.T) / 2

        rival = fastest(loosest(in_r, (1e-3, 1e-4, 1e-5, 1e-6)), scored(in_huge))
        ours = solving(covopt.GraphicalLasso(lam, penalize_diagonal=True), pilot)
        yield Race(f"{case}, λ = {lam:.2g}", ours, "glassoFast, pyhuge", rival, 2)


def _regressions(problem, fit):
    for model in MODELS:
        case, pilot = sampled(model, 1000, 2000)
        lam = pilot.rate("")

        def rival(ours, A=pilot.matrix, lam=lam):
            try:
                seconds, output = timed(lambda: fit(A, np.array([lam])))
            except RuntimeError:  # it gives up on its own
                return None, False
            return seconds, ours.certify(np.eye(len(A)) - output["beta"][0].T).certified

        yield Race(case, solving(problem(lam), pilot), "pyhuge", rival, 2)


def neighborhood_lasso():
    return _regressions(covopt.NeighborhoodLasso, lambda *a: peers.huge().spmb_graph(*a))


def tiger():
    return _regressions(
        covopt.Tiger, lambda *a: peers.huge().spmb_graphsqrt(*a, covariance_input=True)
    )


def nearest_correlation():
    for p in (500, 1000):
        noise = invalid_correlation(p, SEED)
        nearly = correlation(factor(2 * p, p, SEED)).matrix + 0.1 * (noise - np.eye(p))
        for name, matrix in (("uniform", noise), ("factor and noise", nearly)):
            ours, case = solving(covopt.NearestCorrelation(), matrix), f"{name}, p = {p}"
            eigh = partial(np.linalg.eigh, matrix)
            yield Race(case, ours, "one eigh", lambda _, f=eigh: (timed(f)[0], None), 1 / 4.5)

            def near_pd(tolerance, A=matrix):
                call = f"nearPD(A, corr = TRUE, conv.tol = {tolerance}, maxit = 1000)"
                return peers.in_r(A, "library(Matrix)", call, "as.matrix(out$mat)")

            if p == 500:
                yield Race(case, ours, "nearPD", loosest(near_pd, (1e-5, 1e-7)), 30)


def by_cvxpy(problem, pilot, solver, tolerances):
    """The declaration in cvxpy, compilation included, rounded to feasibility as covopt's are."""

    def run(tolerance):
        def once():
            program, matrix = covopt.to_cvxpy(problem, pilot)
            names = {"SCS": ("eps_abs", "eps_rel"), "CLARABEL": ("tol_gap_rel", "tol_feas")}
            program.solve(solver, **dict.fromkeys(names[solver], tolerance))
            return matrix.value

        seconds, solution = timed(once)
        instance = problem.prepare(pilot)
        return seconds, problem.restore(
            instance, solution / instance.units.solution
        ) * instance.units.solution

    return loosest(run, tolerances)


def thresholding():
    pilot, problem = correlation(band(50, 500, SEED)), covopt.PdThreshold(0.1, 1e-4)
    rival = by_cvxpy(problem, pilot, "SCS", (1e-5, 1e-6, 1e-7))
    yield Race("band, p = 500, n = 50", solving(problem, pilot), "SCS", rival, 150)


def structured():
    _, chain = sampled("chain", 100, 200)
    noisy = covopt.Pilot(chain.matrix + 0.1 * (invalid_correlation(100, SEED) - np.eye(100)))
    for problem, pilot, solver in (
        (covopt.SymmetricClime(0.15), chain, "CLARABEL"),
        (covopt.NearestPsd("max"), noisy, "SCS"),
        (covopt.DTrace(0.15), chain, "SCS"),
        (covopt.ConvexBanding(), chain, "CLARABEL"),
        (covopt.VaryingBanding(), chain, "CLARABEL"),
        (covopt.GraphBanding(), chain, "CLARABEL"),
    ):
        rival = by_cvxpy(problem, pilot, solver, (1e-6, 1e-7, 1e-8))
        yield Race(f"{problem.name}, p = 100", solving(problem, pilot), solver, rival, 10)


def likelihood():
    structure, table = sparse_graph(100, np.random.default_rng(SEED))
    pilot, edges = pilots.sample(table), structure.combine(np.ones(structure.size)) != 0
    pairs = ", ".join(f"{i + 1}, {j + 1}" for i, j in np.argwhere(np.triu(edges, 1)))
    setup = (
        f"E <- matrix(c({pairs}), ncol = 2, byrow = TRUE); v <- paste0('x', 1:100)\n"
        "dimnames(A) <- list(v, v); G <- 0 * A; G[E] <- 1; G <- G + t(G)\n"
        "model <- c(paste(v, '~~', v), paste(v[E[, 1]], '~~', v[E[, 2]]))\n"
        "library(ggm); library(lavaan)"
    )
    quick = "sample.cov.rescale = FALSE, se = 'none', test = 'none', h1 = FALSE, baseline = FALSE"
    ours = solving(covopt.Mle(structure, starts=1), pilot)
    for peer, call, read, target in (
        ("ggm", "fitCovGraph(G, A, 200)", "out$Shat", 10),
        (
            "lavaan",
            f"lavaan(model, sample.cov = A, sample.nobs = 200, {quick})",
            "fitted(out)$cov[v, v]",
            3,
        ),
    ):

        def rival(ours, call=call, read=read):
            seconds, fit = peers.in_r(pilot.matrix, setup, call, read)
            return seconds, ours.certify((fit + fit.T) / 2).objective <= ours.objective + 1e-6

        yield Race("zero pattern, p = 100", ours, peer, rival, target)

    tree, traits = random_tree(100, np.random.default_rng(SEED))
    ours = solving(covopt.Mle(tree, starts=1), pilots.sample(traits))
    # PHYLIP wants three branches at the root, and maximises a restricted likelihood.
    text = tree.recipe.arguments["newick"]
    yield Race(
        "tree, 100 leaves",
        ours,
        "contml",
        lambda _: (peers.contml(_unrooted(text), traits)[0], None),
        2,
    )


def _unrooted(newick):
    start = newick.index("(", 1)
    depths = np.cumsum([(c == "(") - (c == ")") for c in newick[start:]])
    end = start + int(np.argmax(depths == 0))
    return newick[:start] + newick[start + 1 : end] + newick[end + 1 :]


def rank_pilots():
    table = generators["chain"](1000, 500, seed=SEED)
    for case, values, target in (("no ties", table, 40), ("ties", table.round(1), 20)):

        def rival(ours, values=values):
            seconds, tau = peers.in_r(values, "library(pcaPP)", "cor.fk(A)")
            return seconds, None if values is not table else np.allclose(tau, ours.details["tau"])

        ours = partial(pilots.kendall, values)
        yield Race(f"Kendall, n = 1000, p = 500, {case}", ours, "pcaPP", rival, target)

    mixed = table.copy()
    mixed[:, 1::4] = table[:, 1::4] > 0.3
    mixed[:, 2::4] = np.digitize(table[:, 2::4], [-0.5, 0.5])
    mixed[:, 3::4] = np.maximum(table[:, 3::4], 0)
    call = "latentcor(A, rep(c('con', 'bin', 'ter', 'tru'), 125), use.nearPD = FALSE)"

    def latentcor(ours):
        seconds, matrix = peers.in_r(mixed, "library(latentcor)", call, "out$Rpointwise")
        return seconds, bool(np.abs(matrix - ours.matrix).max() < 1e-6)

    case = "latent, n = 1000, p = 500, four types"
    yield Race(case, partial(pilots.latent, mixed), "latentcor", latentcor, 10)


def huber():
    for n, p in ((1000, 500), (200, 1000)):
        table = covopt.simulate.student_t(np.eye(p), n, 3, SEED)
        rival = lambda _, table=table: (timed(lambda: np.cov(table.T))[0], None)  # noqa: E731
        yield Race(f"t₃, n = {n}, p = {p}", partial(pilots.huber, table), "one cov", rival, 1 / 50)


def own_constraints():
    for p in (20, 100):
        _, pilot = sampled("chain", p, 2 * p)

        def by_hand(tolerance, A=pilot.matrix, p=p):
            def once():
                W = cp.Variable((p, p), symmetric=True)
                penalty = 0.1 * cp.sum(cp.abs(cp.multiply(1 - np.eye(p), W)))
                loss = cp.sum(cp.multiply(A, W)) - cp.log_det(W) + penalty
                program = cp.Problem(cp.Minimize(loss), [cp.upper_tri(W) <= 0])
                program.solve("SCS", eps_abs=tolerance, eps_rel=tolerance)
                return W.value

            return timed(once)

        problem = covopt.GraphicalLasso(0.1).subject_to(sign=lambda W: cp.upper_tri(W) <= 0)
        rival = loosest(by_hand, (1e-6, 1e-7, 1e-8, 1e-9))
        yield Race(
            f"graphical lasso with signs, p = {p}",
            solving(problem, pilot),
            "cvxpy by hand",
            rival,
            1 / 1.3,
        )


JOBS = {
    job.__name__.replace("_", "-"): job
    for job in (
        *(clime, aclime, dantzig, graphical_lasso, neighborhood_lasso, tiger),
        *(nearest_correlation, thresholding, structured, likelihood),
        *(rank_pilots, huber, own_constraints),
    )
}
