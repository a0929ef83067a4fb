"""The experiments of Zwiernik, Uhler and Richards (2017), as the figures of docs/theory.md.

Usage: python problems/experiments.py OUTPUT_FOLDER [--effort SHARE]

It prints the tables of that page too. Every sample is seeded.
"""

import argparse
from pathlib import Path

import numpy as np
import scipy
from matplotlib.figure import Figure

import covopt
from covopt import simulate, structures, theory

DIMENSIONS = (3, 5, 10)
COVERAGE = "P(0 ≺ Σ ⪯ 2S)"
CORRELATIONS = {
    "3 × 3": scipy.spatial.distance.squareform(1 / np.arange(2, 5)) + np.eye(3),
    "4 × 4": scipy.spatial.distance.squareform(1 / np.arange(2, 8)) + np.eye(4),
}


def panels(rows, columns, **sharing):
    figure = Figure(figsize=(9.6, 0.8 + 2.3 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **sharing)


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in row), "|")
    print()


def scatters(rows, n):
    """The sample covariance matrix of each n rows in turn."""
    tables = rows.reshape(-1, n, rows.shape[1])
    centred = tables - tables.mean(axis=1, keepdims=True)
    return centred.mT @ centred / n


def gaussian_scatters(truth, n, count):
    return scatters(simulate.gaussian(truth, n * count, seed=n), n)


def definite(matrices):
    return np.linalg.eigvalsh(matrices)[:, 0] > 0


def share_inside(sigmas, S):
    return np.mean(definite(np.broadcast_to(sigmas, S.shape)) & definite(2 * S - sigmas))


def least_squares(model, S):
    """The orthogonal projection on a model without bounds, for a whole stack of matrices."""
    basis = np.array([model.combine(unit).ravel() for unit in np.eye(model.size)])
    flat = (S - model.offset).reshape(len(S), -1)
    return model.offset + (flat @ np.linalg.pinv(basis) @ basis).reshape(S.shape)


def coverage_panels(curves):
    """One panel for each p, of `curves(p, n)` by name against n, with the approximation."""
    figure, axes = panels(1, 3, sharey=True)
    for p, axis in zip(DIMENSIONS, axes, strict=True):
        sizes = np.linspace(p + 2, 20 * p, 24).round().astype(int).tolist()
        points = [curves(p, n) for n in sizes]
        for name in points[0]:
            axis.plot(sizes, [point[name] for point in points], label=name)
        approximation = [theory.delta2s_probability(n, p) for n in sizes]
        axis.plot(sizes, approximation, "k--", label="Tracy-Widom")
        axis.set(title=f"p = {p}", xlabel="n")
    axes[0].set_ylabel(COVERAGE)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def coverage(effort):
    """Figures 1 and 2: how often Δ2S holds the truth, and the sample size for 0.95."""

    def simulated(p, n, count=10_000):
        return share_inside(np.eye(p), gaussian_scatters(np.eye(p), n, round(count * effort)))

    sizes = (3, 5, 10, 20, 100, 1000)
    print_table(["p", *sizes], [["n", *map(theory.sample_size, sizes)]])
    sizes = (2, 3, 5, 10, 20)
    print_table(["p", *sizes], [["coverage at n = 14p", *(simulated(p, 14 * p) for p in sizes)]])
    return coverage_panels(lambda p, n: {"simulated": simulated(p, n)})


def star_tree(effort):
    """Figure 3: how often Δ2S holds the least-squares estimate. Branches may be negative."""

    def curves(p, n):
        model = structures.linear([*map(np.diag, np.eye(p)), np.ones((p, p))])
        S = gaussian_scatters(model.matrix(np.r_[1 : p + 1, 1.0]), n, round(10_000 * effort))
        return {"least squares": share_inside(least_squares(model, S), S)}

    return coverage_panels(curves)


def heavy_tails(effort):
    """Figure 8: how often 2S exceeds the scale matrix of a multivariate t law."""

    def curves(p, n):
        total, identity = n * round(2000 * effort), np.eye(p)
        samples = {
            f"t, {df} df": simulate.student_t(identity, total, df, seed=n, scale=True)
            for df in (1, 3, 5, 20)
        }
        samples["t, 5 df, its covariance"] = simulate.student_t(identity, total, 5, seed=n)
        return {name: share_inside(identity, scatters(rows, n)) for name, rows in samples.items()}

    return coverage_panels(curves)


def newton_paths(effort):
    """Figures 4 to 6: climbs from the least-squares correlations, and how often those fail."""
    figure, axes = panels(2, 3, sharex=True)
    table = []
    for (name, truth), row in zip(CORRELATIONS.items(), axes, strict=True):
        model = structures.correlation(len(truth))
        for n, axis in zip((10, 50, 100), row, strict=True):
            S = gaussian_scatters(truth, n, round(10_000 * effort))
            starts = least_squares(model, S)
            usable = definite(starts)
            table.append([name, n, np.mean(~usable), np.mean(~definite(2 * S - starts))])
            for k in np.flatnonzero(usable)[: max(round(50 * effort), 2)]:
                problem = covopt.Mle(model, starts=1, initial=starts[k])
                result = covopt.solve(problem, covopt.Pilot(S[k], n=n))
                path = np.pad(result.details["path"], (0, 10), mode="edge")[:11]
                axis.plot(n / 2 * (result.certify(truth).objective - path), linewidth=0.6)
            axis.set(title=f"{name}, n = {n}", ylim=(-6, 10))
        row[0].set_ylabel("log-likelihood ratio")
    figure.supxlabel("step", fontsize="medium")
    print_table(["matrix", "n", "not positive definite", "not below 2S"], table)
    return figure


def circular(effort):
    """Figure 7: mean losses, over the samples whose least-squares estimate is positive definite."""
    model, sizes = structures.circular(10), (20, 40, 70, 100, 200)
    kinds = ("max", "frobenius", "quadratic", "entropy")
    problems = {"least squares": covopt.LeastSquares(model), "MLE": covopt.Mle(model, starts=1)}
    figure, axes = panels(2, 4, sharex=True)
    table = []
    for rho, row in zip((0.3, 0.45), axes, strict=True):
        truth, means = model.matrix(np.array([1, rho])), []
        for n in sizes:
            S = gaussian_scatters(truth, n, round(1000 * effort))
            kept = S[definite(least_squares(model, S))]
            means.append([mean_losses(it, kept, truth, kinds) for it in problems.values()])
            if n in (20, 100):
                ratios = np.divide(means[-1][1], means[-1][0])
                table.append([str(rho), n, 1 - len(kept) / len(S), *ratios])
        for kind, axis, curves in zip(kinds, row, np.transpose(means, (2, 0, 1)), strict=True):
            axis.plot(sizes, curves, marker=".", label=list(problems))
            axis.set(title=f"{kind}, ρ = {rho}", ylim=(0, None))
        row[0].set_ylabel("mean loss")
    axes[0, 0].legend(fontsize="small")
    figure.supxlabel("n", fontsize="medium")
    print_table(["ρ", "n", "least squares indefinite", *kinds], table)
    return figure


def mean_losses(problem, S, truth, kinds):
    estimates = (covopt.solve(problem, covopt.Pilot(matrix)).estimate for matrix in S)
    return np.mean([[simulate.loss(e, truth, kind) for kind in kinds] for e in estimates], axis=0)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="Where to write the figures.")
    parser.add_argument("--effort", type=float, default=1.0, help="The share of samples to draw.")
    parsed = parser.parse_args(arguments)
    parsed.folder.mkdir(parents=True, exist_ok=True)
    for experiment in (coverage, star_tree, newton_paths, circular, heavy_tails):
        name = experiment.__name__.replace("_", "-")
        experiment(parsed.effort).savefig(parsed.folder / f"{name}.png", dpi=90)


if __name__ == "__main__":
    main()
