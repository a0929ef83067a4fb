"""Compiling once for all the conic programs of a path.

A declaration holds its penalty as plain constants, so that any problem can be written simply. Two
programs of a path show which constants move. With those written as c₁ + θ(c₂ − c₁), cvxpy compiles
one parametrised program, and each further penalty is a value of θ.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import Array, largest


class _Outline(NamedTuple):
    """A program's operations and sparse constants, and apart from them its dense constants."""

    operations: list[Any]
    constants: list[Array]

    def flat(self) -> Array:
        return np.concatenate([np.zeros(0), *map(np.ravel, self.constants)])


class Template:
    """Give it each program in turn. It returns the program to solve in its place."""

    def __init__(self) -> None:
        self._first: tuple[Any, _Outline] | None = None
        self._line: tuple[Any, Any, Array] | None = None

    def standing_for(self, program: Any) -> Any:
        outline = _outline(program)
        if self._first and self._first[1].operations == outline.operations:
            change = outline.flat() - self._first[1].flat()
            if self._line is None and change.any():
                self._line = (*_parametrised(*self._first, outline), change)
            if self._line:
                compiled, position, direction = self._line
                position.value = change @ direction / (direction @ direction)
                on_line = largest(change - position.value * direction) <= 1e-13 * largest(change)
                if on_line and compiled.is_dpp():
                    return compiled
        self._first, self._line = (program, outline), None
        return program


def take_solution(program: Any, solved: Any) -> None:
    """Give a program the solution of the one that stood for it."""
    twins = zip(
        (*solved.variables(), *solved.constraints),
        (*program.variables(), *program.constraints),
        strict=True,
    )
    ids, found = {one.id: other.id for one, other in twins}, solved.solution
    primal, dual = (
        {ids[key]: value for key, value in values.items() if key in ids}
        for values in (found.primal_vars, found.dual_vars)
    )
    program.unpack(type(found)(found.status, found.opt_val, primal, dual, {}))


def _roots(program: Any) -> list[Any]:
    return [program.objective, *program.constraints]


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    for argument in node.args:
        yield from _nodes(argument)


def _is_dense_constant(node: Any) -> bool:
    import cvxpy as cp

    return isinstance(node, cp.Constant) and not scipy.sparse.issparse(node.value)


def _outline(program: Any) -> _Outline:
    import cvxpy as cp

    numbers = {variable.id: number for number, variable in enumerate(program.variables())}
    outline = _Outline([], [])
    for node in (node for root in _roots(program) for node in _nodes(root)):
        if _is_dense_constant(node):
            outline.constants.append(node.value)
            data = None
        elif isinstance(node, cp.Variable):
            data = numbers[node.id]
        elif isinstance(node, cp.Constraint):
            data = node.get_data()[:-1]  # without its id
        else:
            data = node.value if isinstance(node, cp.Constant | cp.Parameter) else node.get_data()
        outline.operations.append((type(node), getattr(node, "shape", ()), _comparable(data)))
    return outline


def _comparable(data: Any) -> Any:
    if isinstance(data, list | tuple):
        return [_comparable(part) for part in data]
    if scipy.sparse.issparse(data):
        return _comparable(scipy.sparse.find(data))
    if hasattr(data, "is_constant"):
        return _comparable(data.value)
    return (data.shape, data.tobytes()) if isinstance(data, np.ndarray) else data


def _parametrised(program: Any, first: _Outline, second: _Outline) -> tuple[Any, Any]:
    """The program that is the first at θ = 0 and the second at θ = 1, and θ."""
    import cvxpy as cp

    position, pairs = cp.Parameter(), zip(first.constants, second.constants, strict=True)
    # Variables of its own leave the first program's solution as it is.
    variables = {v.id: cp.Variable(v.shape, **v.attributes) for v in program.variables()}

    def copied(node: Any) -> Any:
        if _is_dense_constant(node):
            start, end = next(pairs)
            return node if np.array_equal(start, end) else start + position * (end - start)
        if isinstance(node, cp.Variable):
            return variables[node.id]
        return node.copy([copied(argument) for argument in node.args]) if node.args else node

    objective, *constraints = map(copied, _roots(program))
    return cp.Problem(objective, constraints), position
