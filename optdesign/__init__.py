"""Optimal experimental design, with bounds that do not rest on a solver's word."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from optdesign import extras, features, inputs, instances, kernels, plots, tables
    from optdesign.caratheodory import sparsify
    from optdesign.criteria import XY, A, C, Criterion, D, E, G, I, L, Minimax, RhoStar
    from optdesign.design import Design
    from optdesign.errors import (
        ConvergenceError,
        InfeasibleError,
        InputError,
        MissingExtraError,
        NotEstimableError,
        OptDesignError,
        ProofError,
        RankError,
        TieError,
        TooLargeError,
    )
    from optdesign.evaluation import evaluate
    from optdesign.formulation import Program, formulate
    from optdesign.lower_bound import sample_lower_bound
    from optdesign.problem import Problem
    from optdesign.proofs import Proof, check_proof, prove
    from optdesign.regression import Fit, least_squares
    from optdesign.rounding import Plan, round_design
    from optdesign.solving import rho_star, solve, xy_allocation
    from optdesign.verification import Term, Verdict, verify

# Names load on first use, so that the commands start without SciPy or cvxpy.
_MODULES = ("extras", "features", "inputs", "instances", "kernels", "plots", "tables")
_NAMES = {
    "caratheodory": ("sparsify",),
    "criteria": ("XY", "A", "C", "Criterion", "D", "E", "G", "I", "L", "Minimax", "RhoStar"),
    "design": ("Design",),
    "errors": (
        "ConvergenceError",
        "InfeasibleError",
        "InputError",
        "MissingExtraError",
        "NotEstimableError",
        "OptDesignError",
        "ProofError",
        "RankError",
        "TieError",
        "TooLargeError",
    ),
    "evaluation": ("evaluate",),
    "formulation": ("Program", "formulate"),
    "lower_bound": ("sample_lower_bound",),
    "problem": ("Problem",),
    "proofs": ("Proof", "check_proof", "prove"),
    "regression": ("Fit", "least_squares"),
    "rounding": ("Plan", "round_design"),
    "solving": ("rho_star", "solve", "xy_allocation"),
    "verification": ("Term", "Verdict", "verify"),
}
__all__ = [
    "XY",
    "A",
    "C",
    "ConvergenceError",
    "Criterion",
    "D",
    "Design",
    "E",
    "Fit",
    "G",
    "I",
    "InfeasibleError",
    "InputError",
    "L",
    "Minimax",
    "MissingExtraError",
    "NotEstimableError",
    "OptDesignError",
    "Plan",
    "Problem",
    "Program",
    "Proof",
    "ProofError",
    "RankError",
    "RhoStar",
    "Term",
    "TieError",
    "TooLargeError",
    "Verdict",
    "check_proof",
    "evaluate",
    "extras",
    "features",
    "formulate",
    "inputs",
    "instances",
    "kernels",
    "least_squares",
    "plots",
    "prove",
    "rho_star",
    "round_design",
    "sample_lower_bound",
    "solve",
    "sparsify",
    "tables",
    "verify",
    "xy_allocation",
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"optdesign.{name}")
    for module, names in _NAMES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"optdesign.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'optdesign' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
