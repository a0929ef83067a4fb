"""The Python call that gives a result again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from covopt.core.additions import Addition, Penalty, Rule
from covopt.core.calls import method_of
from covopt.core.parameters import arguments_of, headline, parameters_of
from covopt.core.problem import Estimator
from covopt.core.result import Result
from covopt.structures import Structure

# Longer values are shown by their parameter's name, as a variable for the reader to supply.
_LONGEST_VALUE = 200


def python_call(result: Result) -> str:
    solver = "auto" if result.solver_reason.startswith("auto") else result.solver
    options = f"solver={solver!r}, tol={result.certificate.tol!r}"
    if result.repair:
        options += f", repair={_problem(result.repair)}"
    return "\n".join(
        [
            "import covopt",
            "",
            f"problem = {_problem(result.problem)}",
            f"pilot = {_pilot(result)}",
            f"result = covopt.solve(problem, pilot, {options})",
        ]
    )


def definition(addition: Addition) -> str:
    if isinstance(addition, Rule):
        return f"{_made(addition, '')}. {headline(type(addition))}"
    return f"A {'penalty' if isinstance(addition, Penalty) else 'constraint'} given as a function."


def _pilot(result: Result) -> str:
    if method := method_of(result.pilot):
        arguments = ", ".join(filter(None, ["table", _keywords(method.arguments)]))
        return f"covopt.pilots.{method.name.replace('-', '_')}({arguments})"
    unknown = "" if result.pilot.unknown is None else ", allow_unknown=True"
    return f"covopt.Pilot(matrix, n={result.pilot.n}{unknown})"


def _problem(problem: Estimator) -> str:
    text = _made(problem, "covopt.")
    for name, addition in problem.constraints.items():
        method = "penalized_by" if isinstance(addition, Penalty) else "subject_to"
        value = _made(addition, "covopt.constraints.") if isinstance(addition, Rule) else name
        keyword = f"{name}={value}" if name.isidentifier() else f"**{{{name!r}: {value}}}"
        text += f".{method}({keyword})"
    return text


def _made(thing: Any, module: str) -> str:
    kind, given = type(thing), arguments_of(thing)
    changed = {
        p.name: given[p.name]
        for p in parameters_of(kind)
        if not (type(given[p.name]) is type(p.default) and given[p.name] == p.default)
    }
    prefix = module if kind.__module__.startswith("covopt.") else ""
    return f"{prefix}{kind.__name__}({_keywords(changed)})"


def _keywords(arguments: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_value(name, value)}" for name, value in arguments.items())


def _value(name: str, value: Any) -> str:
    if isinstance(value, Structure) and value.recipe:
        function = value.recipe.name.replace("-", "_")
        return f"covopt.structures.{function}({_keywords(value.recipe.arguments)})"
    value = value.item() if isinstance(value, np.generic) else value
    plain = value is None or isinstance(value, int | float | str | list | tuple | dict)
    return repr(value) if plain and len(repr(value)) <= _LONGEST_VALUE else name
