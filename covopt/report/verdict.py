"""A certificate in plain words: what it proves, and what it does not."""

import numpy as np

from covopt.core.certificate import Certificate
from covopt.core.result import Result

_AMONG = {
    "global": "among all matrices that satisfy the constraints",
    "delta2s": "among the matrices of the model with Σ ⪯ 2S, where the likelihood is concave",
    "local": "among the matrices near it",
}


def headline(certificate: Certificate) -> str:
    if not certificate.certified:
        return f"Not certified: the answer misses the tolerance of {certificate.tol:g}."
    how = "Proved optimal" if certificate.kind == "bound" else "Checked to be optimal"
    return f"{how} to {certificate.tol:g}, {_AMONG[certificate.scope]}."


def shown(result: Result) -> list[str]:
    certificate = result.certificate
    objective, bound = f"{certificate.objective:.10g}", f"{certificate.lower_bound:.10g}"
    if not np.isfinite(certificate.lower_bound):
        first = f"The solution's objective is {objective}. No lower bound was found."
    elif certificate.kind == "bound":
        first = (
            f"The solution's objective is {objective}. A feasible point of the dual problem "
            f"proves that, {_AMONG[certificate.scope]}, none has an objective below {bound}."
        )
    else:
        first = (
            f"The solution's objective is {objective}, and the optimality conditions put the "
            f"least value {_AMONG[certificate.scope]} at {bound}."
        )
    return [
        first,
        f"The relative gap is {certificate.relative_gap:.1e} and the infeasibility is "
        f"{certificate.infeasibility:.1e}. Certification needs both within {certificate.tol:g}"
        f"{', at every stage' if result.stages else ''}.",
        *_entries(result),
        "These figures were computed from the data and the returned matrix, outside the solver, "
        "in floating-point arithmetic. The solver's own opinion plays no part.",
    ]


def _entries(result: Result) -> list[str]:
    bound, undecided = result.certificate.error_bound, result.network.undecided
    if bound is None or undecided is None:
        return []
    edges = "Every pair is proved zero or nonzero at that optimum."
    if undecided:
        edges = (
            f"Every pair is proved zero or nonzero at that optimum, but for {len(undecided)} "
            "undecided. A smaller tolerance decides more."
        )
    return [
        f"The error bound is {bound:.1e}: no entry Xᵢⱼ is further from the exact optimum than that "
        f"share of √(XᵢᵢXⱼⱼ). Certification needs it within {result.certificate.tol**0.5:g}.",
        edges,
    ]


def not_shown(result: Result) -> list[str]:
    certificate = result.certificate
    limits = [
        "The certificate is about the optimisation, not the statistics. It does not say that the "
        "model or the penalty suits the data, or that the estimate is near the truth.",
    ]
    if certificate.error_bound is None:
        limits.append("It bounds the objective, not single entries. Other matrices may be as good.")
    if certificate.kind == "residual":
        limits.append(
            "It rests on the residuals of the optimality conditions. Small residuals are strong "
            "evidence, but unlike a feasible dual point they are no proof."
        )
    if certificate.scope != "global":
        bound = certificate.global_lower_bound
        floor = "" if bound is None else f" None can have an objective below {bound:.10g}."
        limits.append(f"Elsewhere in the model, a better matrix may exist.{floor}")
    if certificate.conditional_on:
        limits.append(f"It is conditional on {certificate.conditional_on}.")
    if result.stages:
        limits.append(
            "Each stage is certified given the stages before it, not all of them jointly."
        )
    if not np.array_equal(result.solution, result.estimate):
        limits.append(
            "The estimate below derives from the certified solution by a further step, such as "
            "symmetrisation or a repair. It meets the added constraints, but not always "
            "the problem's own."
        )
    return limits
