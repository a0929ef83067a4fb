"""A saved result that contradicts itself is rejected, and an honest one never is."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from inputs import chain

import covopt
from covopt import Pilot, VerificationError, pilots
from covopt.core import registry
from covopt.core.parameters import parameters_of
from covopt.core.table import as_table
from covopt.storage.consistency import require_consistent

FRAME = pd.DataFrame(chain(60, 4), columns=["a", 7, "c", "d"]).assign(d=lambda f: f.d.round())
HOLES = FRAME.mask(np.random.default_rng(0).random(FRAME.shape) < 0.1)
# A function is not saved, so nothing but the file itself can be checked.
WITH_CODE = covopt.PdThreshold(0.1).subject_to(idle=lambda X: X[0, 0] >= 0)


def honest_pilots():
    for name in registry.pilots:
        function = registry.pilots[name]
        if function.__module__.startswith("covopt."):
            yield pytest.param(function, FRAME, id=name)
            options = {p.name: p.choices for p in parameters_of(function)}
            for missing in sorted(set(options.get("missing", ())) - {"refuse"}):
                yield pytest.param(
                    partial(function, missing=missing), HOLES, id=f"{name}-{missing}"
                )


@pytest.fixture
def saved(tmp_path):
    def save(result, observations=True):
        result.save(tmp_path / "fit.npz", observations=observations)
        return tmp_path / "fit.npz"

    return save


def changed(result, **changes):
    names = ("matrix", "n", "labels", "details", "table", "recipe")
    return replace(result, pilot=Pilot(**{n: getattr(result.pilot, n) for n in names} | changes))


@pytest.mark.parametrize(("pilot", "data"), list(honest_pilots()))
def test_every_pilot_passes_until_its_rows_or_n_are_changed(saved, pilot, data):
    result = covopt.solve(covopt.Threshold(0.1), pilot(data))
    assert covopt.verify(saved(result)).certified
    assert covopt.verify(saved(result, observations=False)).certified
    with pytest.raises(VerificationError, match="but its rows give"):
        covopt.verify(saved(changed(result, n=result.pilot.n - 1)))
    table = result.pilot.table
    swapped = replace(table, values=table.values[:, [1, 0, 2, 3]])
    with pytest.raises(VerificationError, match="rows do not give its pilot"):
        covopt.verify(saved(changed(result, table=swapped)))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"labels": [7, "a", "c", "d"]}, "other labels"),
        ({"table": as_table(FRAME.iloc[:, :3])}, "no table of 4 columns"),
        ({"table": as_table(FRAME.assign(a=1))}, "refuses its rows"),
        ({"table": as_table(FRAME * 1.00001)}, "do not give its pilot"),
        ({"recipe": None, "n": 61}, "only 60 rows"),
    ],
)
def test_contradictions_are_found_without_the_problems_code(saved, changes, reason):
    with pytest.raises(VerificationError, match=reason):
        covopt.load(saved(changed(covopt.solve(WITH_CODE, FRAME), **changes)))


@pytest.mark.parametrize(
    ("changes", "reason"), [({"n": 59}, "pair counts"), ({"labels": "wxyz"}, "column types")]
)
def test_details_are_checked_without_the_rows(saved, changes, reason):
    result = covopt.solve(covopt.Threshold(0.1), pilots.latent(FRAME))
    with pytest.raises(VerificationError, match=reason):
        covopt.verify(saved(changed(result, **changes), observations=False))


@pytest.mark.parametrize("changes", [{"n": 59}, {"labels": "wxyz"}])
@pytest.mark.parametrize(
    ("problem", "repair"), [(covopt.Aclime(), False), (covopt.Threshold(0.1), True)]
)
def test_stages_have_the_labels_and_n_of_the_whole(saved, problem, repair, changes):
    result = covopt.solve(problem, FRAME, repair=repair)
    assert covopt.verify(saved(result)).certified
    stages = (*result.stages[:-1], changed(result.stages[-1], **changes))
    with pytest.raises(VerificationError, match="its stage"):
        covopt.verify(saved(replace(result, stages=stages)))


def test_an_own_pilot_may_have_a_built_in_name_and_a_smaller_n(saved):
    def sample(table):
        rows = as_table(table)
        return Pilot(2 * np.cov(rows.values.T), 25, rows.labels, table=rows, recipe=sample)

    assert covopt.verify(saved(covopt.solve(covopt.Threshold(0.1), sample(FRAME)))).certified


def test_an_own_estimator_may_solve_a_stage_on_other_data():
    @dataclass(frozen=True)
    class Split(covopt.StagedProblem):
        def run(self, pilot, solve):
            solve(covopt.Threshold(0.1), pilots.sample(pilot.table.values[:30, :2]))
            solve(covopt.Threshold(0.1), Pilot(pilot.matrix))
            solve(covopt.Threshold(0.1), pilot)
            return []

    result = covopt.solve(Split(), FRAME)
    require_consistent(result)
    with pytest.raises(VerificationError, match="but 59 in its stage"):
        require_consistent(replace(result, stages=(changed(result.stages[-1], n=59),)))
