"""Problems as registered names with plain arguments, and stand-ins for what has no such name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from covopt._utils.errors import InputError
from covopt.core import registry
from covopt.core.additions import Addition, Penalty, Rule
from covopt.core.declaration import Declaration
from covopt.core.instance import Instance, Target
from covopt.core.parameters import arguments_of, parameters_of
from covopt.core.problem import Estimator, Problem
from covopt.storage.values import Unstored
from covopt.structures import Structure
from covopt.structures.trees import is_newick


class CannotRecomputeError(InputError):
    """The file is sound as far as it was read, but something outside it is needed."""


def _ask_for(what: str) -> NoReturn:
    raise CannotRecomputeError(
        f"{what} is code, which a saved result does not hold. Load its plug-in, or give the "
        "problem: problem=... in Python, --problem FILE.py:NAME on the command line."
    )


@dataclass(frozen=True)
class _AbsentFunction:
    name: str

    def __call__(self, matrix: Any) -> NoReturn:
        _ask_for(f"The function {self.name!r}")


@dataclass(frozen=True, eq=False)
class AbsentProblem(Problem[Instance]):
    """What a file says of a problem that cannot be rebuilt from it."""

    title: str
    target: str
    arguments: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.title

    @property
    def estimates(self) -> Target:  # type: ignore[override]
        return "precision" if self.target == "precision" else "covariance"

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.arguments.items() if value is not None}

    def declare(self, instance: Instance) -> Declaration:
        _ask_for(f"The problem {self.name!r}, or one of its parameters,")


def problem_record(problem: Estimator) -> dict[str, Any]:
    arguments = problem.arguments if isinstance(problem, AbsentProblem) else arguments_of(problem)
    structures = {name: s for name, s in arguments.items() if isinstance(s, Structure) and s.recipe}
    return {
        "name": problem.name,
        "estimates": problem.estimates,
        "parameters": {name: v for name, v in arguments.items() if name not in structures},
        "structures": {name: s.recipe._asdict() for name, s in structures.items() if s.recipe},
        "constraints": {name: _addition_record(a) for name, a in problem.constraints.items()},
    }


def _addition_record(addition: Addition) -> dict[str, Any]:
    if isinstance(addition, Rule):
        name = registry.constraints.name_of(type(addition))
        return {"kind": "ready-made", "name": name, "arguments": arguments_of(addition)}
    return {"kind": "penalty" if isinstance(addition, Penalty) else "function"}


def problem_from(record: Mapping[str, Any], p: int) -> Estimator:
    structures = {name: _structure(entry, p) for name, entry in record["structures"].items()}
    arguments = record["parameters"] | structures
    problem = _built(registry.problems, record["name"], arguments)
    if isinstance(problem, Unstored):
        problem = AbsentProblem(record["name"], record["estimates"], arguments)
    added = {name: _addition(name, entry) for name, entry in record["constraints"].items()}
    rebuilt: Estimator = replace(problem, constraints=added)
    return rebuilt


def _addition(name: str, record: Mapping[str, Any]) -> Addition:
    if record["kind"] == "ready-made":
        rule = _built(registry.constraints, record["name"], record["arguments"])
        if isinstance(rule, Rule):
            return rule
    return Penalty(_AbsentFunction(name)) if record["kind"] == "penalty" else _AbsentFunction(name)


def _structure(record: Mapping[str, Any], p: int) -> Any:
    name, arguments = record["name"], record["arguments"]
    if arguments.get("p", p) != p:
        raise ValueError("its structure is not of the size of its data")
    for parameter in (
        parameters_of(registry.structures[name]) if name in registry.structures else ()
    ):
        if Path in parameter.kinds and not is_newick(arguments[parameter.name]):
            raise ValueError("its structure names another file")
    return _built(registry.structures, name, arguments)


def _built(entries: registry.Registry, name: str, arguments: Mapping[str, Any]) -> Any:
    if name not in entries or any(isinstance(value, Unstored) for value in arguments.values()):
        return Unstored(name)
    return entries[name](**arguments)


def require_whole(problem: Estimator) -> None:
    """Ask for the problem, unless all of it was rebuilt."""
    if isinstance(problem, AbsentProblem):
        _ask_for(f"The problem {problem.name!r}, or one of its parameters,")
    for addition in problem.constraints.values():
        function = addition.function if isinstance(addition, Penalty) else addition
        if isinstance(function, _AbsentFunction):
            function(None)
