"""Linear bandits: when to sample and when to stop. Every allocation comes from ``optdesign``."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bandits import plots
    from bandits.algorithm import Algorithm, Round
    from bandits.elimination import Phase, PhasedElimination
    from bandits.environments import Environment, FunctionBandit, LinearBandit, LiveBandit
    from bandits.experiments import Experiment, Receipt, Sheet, Status
    from bandits.regret import Trace, play
    from bandits.running import Outcome, run
    from bandits.simulation import simulate
    from bandits.summaries import PullSummary, RegretSummary, Simulation
    from bandits.tracking import Block, DesignTracking
    from bandits.ucb import KernelUCB, LinUCB
    from bandits.yardsticks import Oracle, StaticXY

# Names load on first use, so that the command starts without SciPy or cvxpy.
_HOMES = {
    "Algorithm": "algorithm",
    "Round": "algorithm",
    "Phase": "elimination",
    "PhasedElimination": "elimination",
    "Environment": "environments",
    "FunctionBandit": "environments",
    "LinearBandit": "environments",
    "LiveBandit": "environments",
    "Experiment": "experiments",
    "Receipt": "experiments",
    "Sheet": "experiments",
    "Status": "experiments",
    "Trace": "regret",
    "play": "regret",
    "Outcome": "running",
    "run": "running",
    "simulate": "simulation",
    "PullSummary": "summaries",
    "RegretSummary": "summaries",
    "Simulation": "summaries",
    "Block": "tracking",
    "DesignTracking": "tracking",
    "KernelUCB": "ucb",
    "LinUCB": "ucb",
    "Oracle": "yardsticks",
    "StaticXY": "yardsticks",
}
__all__ = [
    "Algorithm",
    "Block",
    "DesignTracking",
    "Environment",
    "Experiment",
    "FunctionBandit",
    "KernelUCB",
    "LinUCB",
    "LinearBandit",
    "LiveBandit",
    "Oracle",
    "Outcome",
    "Phase",
    "PhasedElimination",
    "PullSummary",
    "Receipt",
    "RegretSummary",
    "Round",
    "Sheet",
    "Simulation",
    "StaticXY",
    "Status",
    "Trace",
    "play",
    "plots",
    "run",
    "simulate",
]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return importlib.import_module("bandits.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'bandits' has no attribute {name!r}")
    return getattr(importlib.import_module(f"bandits.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
