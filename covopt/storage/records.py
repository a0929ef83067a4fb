"""A result as nested plain values, and back, without recomputing anything."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from covopt.core import registry
from covopt.core.calls import method_of
from covopt.core.certificate import Certificate
from covopt.core.effects import Effect
from covopt.core.instance import Instance
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator, Point
from covopt.core.result import Result, Run, Scaled
from covopt.storage.problems import AbsentProblem, problem_from, problem_record, require_whole

_AS_THEY_ARE = ("solution", "estimate", "duals", "solver", "solver_reason", "notes", "details")


def result_record(result: Result, observations: bool) -> dict[str, Any]:
    point = result.scaled.point
    hints = dict(point.hints)
    if point.conic and result.certificate.kind == "residual":
        hints["conic"] = point.conic.state()
    return {
        "problem": problem_record(result.problem),
        "repair": result.repair and problem_record(result.repair),
        "pilot": _pilot_record(result.pilot, observations),
        **{name: getattr(result, name) for name in _AS_THEY_ARE},
        "notes": tuple(n for n in result.notes if n != getattr(result.certificate, "note", None)),
        "hints": hints,
        "certificate": _certificate_record(result.certificate),
        "run": asdict(result.run),
        "active": {name: effect.active for name, effect in result.constraints.items()},
        "stages": [result_record(stage, observations=False) for stage in result.stages],
    }


def result_from(record: Mapping[str, Any]) -> Result:
    pilot = _pilot_from(record["pilot"])
    problem, duals = problem_from(record["problem"], pilot.p), dict(record["duals"])
    for name in ("solution", "estimate"):
        if not isinstance(record[name], np.ndarray) or record[name].shape != pilot.matrix.shape:
            raise ValueError(f"its {name} is not of the size of its data")
    unknown_cost = partial(_unknown_cost, problem)
    absent = AbsentProblem(problem.name, problem.estimates, {})
    point = Point(record["solution"], duals, hints=record["hints"])
    return Result(
        problem=problem,
        repair=record["repair"] and problem_from(record["repair"], pilot.p),
        pilot=pilot,
        **{name: record[name] for name in _AS_THEY_ARE},
        certificate=_certificate_from(record["certificate"]),
        run=Run(**record["run"]),
        constraints={n: Effect(duals.get(n), a, unknown_cost) for n, a in record["active"].items()},
        stages=tuple(map(result_from, record["stages"])),
        scaled=Scaled(absent, Instance(pilot=pilot, matrix=pilot.matrix), point),
    )


@dataclass(frozen=True)
class EarlierCertificate(Certificate):
    """One that was written before violations had no units and entries a bound."""


@dataclass(frozen=True, kw_only=True)
class UncheckedCertificate(Certificate):
    """Stands for a stored claim that could not be checked. Saving again writes that claim."""

    claim: Certificate = field(repr=False)
    note: str = field(repr=False)


def _certificate_record(certificate: Certificate) -> dict[str, Any]:
    claim = certificate.claim if isinstance(certificate, UncheckedCertificate) else certificate
    record = asdict(claim)
    if isinstance(claim, EarlierCertificate):
        del record["error_bound"]
    return record


def _certificate_from(record: Mapping[str, Any]) -> Certificate:
    return (Certificate if "error_bound" in record else EarlierCertificate)(**record)


def _unknown_cost(problem: Estimator) -> float:
    require_whole(problem)
    return np.nan


def _pilot_record(pilot: Pilot, observations: bool) -> dict[str, Any]:
    method = method_of(pilot)
    return {
        "matrix": pilot.matrix
        if pilot.unknown is None
        else np.where(pilot.unknown, np.nan, pilot.matrix),
        "n": pilot.n,
        "labels": pilot.labels,
        "notes": pilot.notes,
        "details": pilot.details,
        "method": method and method._asdict(),
        "observations": pilot.table if observations else None,
    }


def _pilot_from(record: Mapping[str, Any]) -> Pilot:
    method, recipe = record["method"], None
    if method and method["name"] in registry.pilots:
        recipe = partial(registry.pilots[method["name"]], **method["arguments"])
    return Pilot(
        record["matrix"],
        record["n"],
        record["labels"],
        notes=record["notes"],
        details=record["details"],
        table=record["observations"],
        recipe=recipe,
        allow_unknown=True,
    )
