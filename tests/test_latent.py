"""The latent Gaussian copula: its bridges, its types and its warnings."""

from itertools import combinations, combinations_with_replacement

import literal_pilots as literal
import numpy as np
import pandas as pd
import pytest
from inputs import chain

from covopt import InputError, pilots
from covopt.pilots.bridges import latent_correlation
from covopt.pilots.column_types import Margin

SHOWN_AS = {
    "truncated": lambda z: np.maximum(z - 0.3, 0),
    "ternary": lambda z: np.digitize(z, [-0.5, 0.5]),
    "binary": lambda z: z > 0.4,
    "continuous": np.exp,
    "ordinal": lambda z: np.digitize(z, [-1, -0.3, 0.4, 1.2]),
}
LETTERS = {"truncated": "T", "ternary": "N", "binary": "B", "continuous": "C"}


def margin(letter, shift):
    cuts = shift + np.array({"T": [0.0], "N": [-0.2, 0.7], "B": [0.1], "C": []}[letter])
    return Margin(cuts, {"T": shift, "C": -np.inf}.get(letter, np.inf))


def inverted(tau, first, second):
    return latent_correlation(np.array([[1, tau], [tau, 1]]), [first, second])[0, 1]


@pytest.mark.parametrize("kinds", [*map("".join, combinations_with_replacement("TNBC", 2))])
def test_the_published_bridges_are_inverted(kinds):
    first, second = margin(kinds[0], -0.3), margin(kinds[1], 0.0)
    for rho in (-0.95, -0.8, -0.3, 0.0, 0.6, 0.81, 0.97):
        tau = literal.bridge(kinds, first.cuts, second.cuts, rho)
        assert inverted(tau, first, second) == pytest.approx(rho, abs=1e-8)
        assert inverted(tau, second, first) == pytest.approx(rho, abs=1e-8)


def test_the_ordinal_bridge_is_inverted():
    first, second = np.array([-1, -0.3, 0.4, 1.2]), np.array([-0.6, 0.0, 0.5, 0.9, 1.5])
    for rho in (-0.9, 0.2, 0.7, 0.98):
        tau = literal.ordinal_bridge(first, second, rho)
        found = inverted(tau, Margin(first, np.inf), Margin(second, np.inf))
        assert found == pytest.approx(rho, abs=1e-8)


def mixed(n, seed, copies=1):
    """Each type `copies` times, with all latent correlations 0.6."""
    rng, kinds = np.random.default_rng(seed), copies * list(SHOWN_AS)
    z = 0.6**0.5 * rng.standard_normal(n) + 0.4**0.5 * rng.standard_normal((len(kinds), n))
    return np.column_stack([SHOWN_AS[kind](row) for kind, row in zip(kinds, z, strict=True)]), kinds


@pytest.mark.parametrize("holes", [0.0, 0.2])
def test_the_pilot_solves_its_defining_equations(holes):
    table, kinds = mixed(80, seed=1)
    table[np.random.default_rng(0).random(table.shape) < holes] = np.nan
    pilot, tau = pilots.latent(table, missing="pairwise"), literal.entrywise(literal.tau_a, table)
    cuts = [literal.cuts(column, kind) for column, kind in zip(table.T, kinds, strict=True)]
    for i, j in combinations(range(4), 2):
        letters = LETTERS[kinds[i]] + LETTERS[kinds[j]]
        implied = literal.bridge(letters, cuts[i], cuts[j], pilot.matrix[i, j])
        assert implied == pytest.approx(tau[i, j], abs=1e-9)


def test_every_pair_of_types_recovers_the_correlation():
    fits = [pilots.latent(mixed(200, seed, copies=4)[0]) for seed in range(50)]
    kinds = np.array(4 * list(SHOWN_AS))
    assert all(list(fit.details["types"].values()) == list(kinds) for fit in fits)
    mean = np.mean([fit.matrix for fit in fits], axis=0)
    np.fill_diagonal(mean, np.nan)
    for one, other in combinations_with_replacement(SHOWN_AS, 2):
        found = np.nanmean(mean[np.ix_(kinds == one, kinds == other)])
        assert found == pytest.approx(0.6, abs=0.015)


@pytest.mark.parametrize(
    "shown_as", [SHOWN_AS["ternary"], lambda z: z > 0, lambda z: z > 2.05, SHOWN_AS["truncated"]]
)
def test_ties_bias_the_sine_transform_but_not_the_bridge(shown_as):
    table = 1.0 * shown_as(chain(20_000, 2, rho=0.6))
    assert pilots.latent(table).matrix[0, 1] == pytest.approx(0.6, abs=0.05)
    by_sine = pilots.kendall(table, scale="unit")
    assert by_sine.matrix[0, 1] < 0.5
    assert "The latent pilot allows for them." in by_sine.notes[0]


def test_empty_cells_are_flagged_and_corrected_on_request(cli, tmp_path):
    table = 1.0 * (chain(200, 8, rho=0.3) > 1.7)
    apart = [(i, j) for i, j in combinations(range(8), 2) if not table[:, i] @ table[:, j]]
    pilot = pilots.latent(table)
    assert len(apart) > 5
    assert pilot.details["empty_cells"] == pilot.details["at_limit"] == apart
    assert all(pilot.matrix[pair] == -0.999 for pair in apart)

    corrected, (i, j) = pilots.latent(table, correct_empty_cells=True), apart[0]
    cuts = [-literal.cuts(table[:, k], "binary")[0] for k in (i, j)]
    both = literal.normal_cdf(cuts, corrected.matrix[i, j])
    assert both == pytest.approx(0.5 / 200, rel=0.05)

    pd.DataFrame(table, columns=list("abcdefgh")).to_csv(tmp_path / "t.csv", index=False)
    command = "solve", "threshold", tmp_path / "t.csv", "--pilot", "latent"
    assert "see correct_empty_cells (--correct-empty-cells)" in cli(*command)[1]
    assert "Half a row was moved" in cli(*command, "--correct-empty-cells")[1]


def test_types_are_shown_and_can_be_overridden():
    frame = pd.DataFrame(mixed(100, seed=0)[0], columns=list("tnbco"))
    assert "binary: b; ternary: n; ordinal: o" in pilots.latent(frame).notes[0]
    plain = pilots.kendall(frame, scale="unit").matrix
    np.testing.assert_allclose(pilots.latent(frame, types="continuous").matrix, plain)
    changed = pilots.latent(frame, types={"t": "continuous"}).matrix
    assert changed[0, 3] == pytest.approx(plain[0, 3])
    assert changed[1, 3] == pytest.approx(pilots.latent(frame).matrix[1, 3])


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ("n=binary", "allows 2 distinct values, but column n has 3"),
        ("n=ternery", "no type 'ternery'.*ternary"),
        ("x=binary", "x, which is not a column"),
        (["binary"], "1 entries for 5 columns"),
        ("n=ternary,binary", "must read like"),
    ],
)
def test_wrong_types(types, message):
    with pytest.raises(InputError, match=message):
        pilots.latent(pd.DataFrame(mixed(100, seed=0)[0], columns=list("tnbco")), types=types)


def test_mtcars(data_folder):
    """The matrices in the vignette of the R package latentcor, which interpolates its bridges."""
    cars, tau, rho = (
        pd.read_csv(data_folder / f"mtcars{end}.csv", index_col=0)
        for end in ("", "_latentcor_K", "_latentcor_Rpointwise")
    )
    pilot = pilots.latent(cars)
    discrete = {label: k for label, k in pilot.details["types"].items() if k != "continuous"}
    assert discrete == {"cyl": "ternary", "vs": "binary", "am": "binary", "gear": "ternary"}
    np.testing.assert_allclose(pilot.details["tau"], tau, atol=1e-7)
    np.testing.assert_allclose(pilot.matrix, rho, atol=0.005)
