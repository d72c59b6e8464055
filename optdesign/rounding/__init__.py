"""From weights to whole runs."""

from optdesign.rounding.plan import Plan
from optdesign.rounding.planning import round_design

__all__ = ["Plan", "round_design"]
