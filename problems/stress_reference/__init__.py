"""An optimum in multiple precision that shares no code with covopt's solvers or certificates.

`formulas` states each estimator as a `program`, which `solve` hands to `interior_point`.
"""
