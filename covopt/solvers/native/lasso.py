"""The lasso on a Gram matrix, for column-wise regressions and the graphical lasso's inner loop.

    minimise ½ bᵀGb − aᵀb + s Σ λᵢ|bᵢ|   subject to   b_own = 0

s is 1, or for the square-root lasso the residual's norm. The work is done on a gathered working
set, by coordinate descent in shuffled order, which a strong common factor does not slow down
(Lee and Wright 2019). Where that is still slow, a Newton step on the support finishes it.
"""

from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import Indices, Mask, Matrix, Vector
from covopt._utils.jit import kernel, part
from covopt.solvers.native.vectors import add_multiple, combine_rows, gather

_MOST_ROUNDS, _MOST_NEWTON_STEPS = 100, 100
_EXACT = 1e-13


class Lasso(NamedTuple):
    """Rows `fresh` up to `own` of `gram` have changed, but not yet their mirror images."""

    gram: Matrix
    target: Vector
    penalty: Vector
    fresh: int
    own: int
    root: bool


class Work(NamedTuple):
    """The problem restricted to `members[:k]`, by slot. `slack` is a − Gb; `halt[0]` ends it."""

    members: Indices
    order: Indices
    support: Indices
    gram: Vector
    factor: Vector
    penalty: Vector
    value: Vector
    slack: Vector
    step: Vector
    pull: Vector
    halt: Mask


@part
def _level(lasso: Lasso, work: Work, k: int) -> float:
    """The multiple s of the penalty."""
    if not lasso.root:
        return 1.0
    variance = lasso.target[lasso.own]
    for a in range(k):
        variance -= work.value[a] * (lasso.target[work.members[a]] + work.slack[a])
    return float(np.sqrt(max(variance, 0.0)))


@part
def _move(work: Work, k: int, a: int, value: float) -> None:
    add_multiple(work.slack, work.value[a] - value, work.gram[a * k : a * k + k], k)
    work.value[a] = value


@part
def _gather(lasso: Lasso, work: Work, k: int, solution: Vector) -> None:
    for a in range(k):
        i = work.members[a]
        work.order[a], work.penalty[a], work.value[a] = a, lasso.penalty[i], solution[i]
    for a in range(k):
        source, row, fit = lasso.gram[work.members[a]], work.gram[a * k : a * k + k], 0.0
        for i in range(lasso.fresh, lasso.own):
            source[i] = lasso.gram[i, work.members[a]]
        for b in range(k):
            row[b] = source[np.uint64(work.members[b])]
            fit += row[b] * work.value[b]
        work.slack[a] = lasso.target[work.members[a]] - fit


@part
def _descend(work: Work, k: int, level: float, seed: int) -> float:
    """One pass of coordinate descent; returns the largest move."""
    for a in range(1, k):
        seed = (seed * 1664525 + 1013904223) & 0xFFFFFFFF
        b = (seed * (a + 1)) >> 32
        work.order[a], work.order[b] = work.order[b], work.order[a]
    moved = 0.0
    for turn in range(k):
        a = work.order[turn]
        curvature, bound = work.gram[a * k + a], level * work.penalty[a]
        pull = work.slack[a] + curvature * work.value[a]
        value = (pull - min(max(pull, -bound), bound)) / curvature
        if value != work.value[a]:
            moved = max(moved, abs(value - work.value[a]))
            _move(work, k, a, value)
    return moved


@part
def _factorise(work: Work, k: int, m: int) -> None:
    """The Cholesky factor of the support's block. A tiny ridge turns null directions into long
    steps, which end when a coefficient reaches zero."""
    for a in range(m):
        row = work.factor[a * m : a * m + m]
        for b in range(a + 1):
            other, rest = work.factor[b * m : b * m + m], 0.0
            for c in range(b):
                rest += row[c] * other[c]
            rest = work.gram[work.support[a] * k + work.support[b]] - rest
            row[b] = rest / other[b] if b < a else np.sqrt(max(rest, _EXACT))


@part
def _drop(work: Work, m: int, gone: int) -> None:
    """Make one row and column of the factored block the identity's, by Givens rotations."""
    cosine, sine = work.step, work.pull
    for a in range(gone + 1, m):
        row = work.factor[a * m : a * m + m]
        extra, row[gone] = row[gone], 0.0
        for b in range(gone + 1, a):
            old = row[b]
            row[b], extra = cosine[b] * old + sine[b] * extra, cosine[b] * extra - sine[b] * old
        length = np.sqrt(row[a] * row[a] + extra * extra)
        cosine[a], sine[a], row[a] = row[a] / length, extra / length, length
    for b in range(gone + 1):
        work.factor[gone * m + b] = 1.0 if b == gone else 0.0


@part
def _forward(factor: Vector, m: int, values: Vector) -> float:
    """Solve with the factor in place; returns the solution's squared norm."""
    size = 0.0
    for a in range(m):
        row, rest = factor[a * m : a * m + m], 0.0
        for b in range(a):
            rest += row[b] * values[b]
        values[a] = (values[a] - rest) / row[a]
        size += values[a] * values[a]
    return size


@part
def _newton_direction(lasso: Lasso, work: Work, k: int, m: int) -> None:
    """The way to the minimiser among vectors with the present signs, into `step`."""
    for a in range(m):
        slot = work.support[a]
        sign = np.sign(work.value[slot])
        work.step[a], work.pull[a] = abs(sign) * work.slack[slot], sign * work.penalty[slot]
    explained, shrinkage = _forward(work.factor, m, work.step), _forward(work.factor, m, work.pull)
    level = _level(lasso, work, k)
    if lasso.root:
        level = np.sqrt(max(level * level - explained, _EXACT) / max(1 - shrinkage, _EXACT))
    add_multiple(work.step, -level, work.pull, m)
    for a in range(m - 1, -1, -1):
        work.step[a] /= work.factor[a * m + a]
        add_multiple(work.step, -work.step[a], work.factor[a * m : a * m + a], a)


@part
def _newton(lasso: Lasso, work: Work, k: int) -> None:
    """Minimise over the support, dropping each coefficient that reaches zero on the way."""
    m = 0
    for a in range(k):
        work.support[m] = a
        m += work.value[a] != 0
    _factorise(work, k, m)
    for _ in range(m):
        _newton_direction(lasso, work, k, m)
        length, gone = 1.0, -1
        for a in range(m):
            value, penalty = work.value[work.support[a]], work.penalty[work.support[a]]
            if value * (value + length * work.step[a]) < 0 and penalty > 0:
                length, gone = -value / work.step[a], a
        for a in range(m):
            slot = work.support[a]
            _move(work, k, slot, 0.0 if a == gone else work.value[slot] + length * work.step[a])
        if gone < 0:
            return
        _drop(work, m, gone)


@part
def _solve_gathered(lasso: Lasso, work: Work, k: int, tol: float) -> bool:
    passes = 6 + k // 4  # about the cost of a Newton step
    for attempt in range(_MOST_NEWTON_STEPS):
        for turn in range(passes if attempt == 0 else 3):
            if _descend(work, k, _level(lasso, work, k), turn + attempt) <= tol:
                return True
        _newton(lasso, work, k)
    return False


@part
def _fit(lasso: Lasso, work: Work, k: int, solution: Vector, fitted: Vector) -> int:
    """Write b and Gb, and keep only the support as members; returns its size."""
    size = 0
    for a in range(k):
        solution[work.members[a]] = work.value[a]
        work.members[size], work.value[size] = work.members[a], work.value[a]
        size += work.value[a] != 0
    combine_rows(lasso.gram, work.members, work.value, size, fitted)
    return size


@part
def _excess(lasso: Lasso, level: float, solution: Vector, fitted: Vector, i: int) -> float:
    """By how much the pull on a zero coefficient exceeds its penalty."""
    over = abs(lasso.target[i] - fitted[i]) - level * lasso.penalty[i]
    return float(over) if (solution[i] == 0) & (i != lasso.own) else 0.0


@part
def _admit(
    lasso: Lasso, work: Work, k: int, level: float, tol: float, solution: Vector, fitted: Vector
) -> int:
    """Add the zero coefficients that most want to move; returns the working set's new size."""
    size, excess, wanting = k, work.step, 0
    for i in range(len(fitted)):  # unlike the next loop, this one vectorises
        work.pull[i] = _excess(lasso, level, solution, fitted, i)
        wanting += work.pull[i] > tol
    for i in range(len(fitted) if wanting else 0):
        if work.pull[i] > tol:
            work.members[size], excess[size] = i, work.pull[i]
            size += 1
    while size - k > 30 + k:
        mean, kept = 0.0, k
        for a in range(k, size):
            mean += excess[a] / (size - k)
        for a in range(k, size):
            work.members[kept], excess[kept] = work.members[a], excess[a]
            kept += excess[kept] > mean
        size = kept if k < kept < size else 30 + 2 * k
    return size


@part
def _solve(lasso: Lasso, work: Work, k: int, tol: float, solution: Vector, fitted: Vector) -> bool:
    """Improve `solution` until no coefficient moves by `tol`, and leave Gb in `fitted`."""
    for _ in range(_MOST_ROUNDS):
        _gather(lasso, work, k, solution)
        converged = _solve_gathered(lasso, work, k, tol)
        level = _level(lasso, work, k)
        size = _fit(lasso, work, k, solution, fitted)
        k = _admit(lasso, work, size, level, tol, solution, fitted)
        if k == size or not converged:
            return converged
    return False


def workspace(p: int, halt: Mask) -> Work:
    """Scratch arrays for one thread. Only the pages that a working set reaches take memory."""
    slots, squares = np.empty((3, p + 1), np.int64), np.empty((2, p * p))
    return Work._make((*slots, *squares, *np.empty((5, p + 1)), halt))


@kernel
def regress_columns(
    gram: Matrix, first: int, penalty: Matrix, root: bool, tol: float, rows: Matrix, work: Work
) -> bool:
    """Regress column `first + j` on the others, in place in `rows[j]`; True if all converged."""
    fitted, converged = np.empty(len(gram)), True
    for j in range(len(rows)):
        lasso = Lasso(gram, gram[first + j], penalty[j], first + j, first + j, root)
        k = gather(rows[j], work.members)
        converged &= not work.halt[0] and _solve(lasso, work, k, tol, rows[j], fitted)
    return converged


@part
def _mirror(matrix: Matrix, first: int, stop: int) -> None:
    """Copy some rows to their columns. One by one, each entry would take a cache line."""
    for i in range(len(matrix)):
        row = matrix[i, first:stop]
        for j in range(len(row)):
            row[j] = matrix[first + j, i]


@kernel
def sweep_columns(
    matrix: Matrix,
    first: int,
    penalty: Matrix,
    tol: float,
    relaxation: float,
    state: tuple[Matrix, Matrix, Vector],
    work: Work,
) -> tuple[float, float]:
    """Maximise log det C over each column from `first` on, within |C − A| ≤ Λ.

    `matrix` and `penalty` are those rows of A and Λ. `state` is C, the regression coefficients by
    row, and the residual variances. Returns the sum of squares of C's change and the largest
    norm of a column of C⁻¹. With a `relaxation` above 1, C moves that many times as far.
    """
    covariance, coefficients, variances = state
    p, stop, change, norm = len(covariance), first + len(matrix), 0.0, 0.0
    fitted = np.empty(p)
    for j in range(first, stop):
        if work.halt[0]:
            change = norm = np.inf
            break
        lasso = Lasso(covariance, matrix[j - first], penalty[j - first], first, j, False)
        row, solution = covariance[j], coefficients[j]
        # Entries of C that stand at their bound are likely to enter, which saves a round.
        k = _admit(lasso, work, gather(solution, work.members), 0.999, 0.0, solution, row)
        # An error in the column moves its variance in proportion, so small ones need more care.
        _solve(lasso, work, k, max(tol * variances[j], _EXACT), solution, fitted)
        fitted[j], variance, size, moved = row[j], row[j], 1.0, 0.0
        for i in range(p):
            variance -= solution[i] * fitted[i]
            size += solution[i] ** 2
            moved += (fitted[i] - row[i]) ** 2
        change += moved
        if not variance > 0:
            variances[j], norm = max(1e-3 * variances[j], _EXACT), np.inf
            continue
        variances[j], norm = variance, max(norm, np.sqrt(size) / variance)
        target, levels = matrix[j - first], penalty[j - first]
        for i in range(p):
            beyond = fitted[i] + (relaxation - 1) * (fitted[i] - row[i])
            low, high = min(target[i] - levels[i], fitted[i]), max(target[i] + levels[i], fitted[i])
            row[i] = min(max(beyond, low), high)
        for i in range(first, stop):
            covariance[i, j] = row[i]
    _mirror(covariance, first, stop)
    return change, norm
