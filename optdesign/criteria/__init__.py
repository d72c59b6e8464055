"""The criteria. Each value is a variance, so smaller is better."""

from optdesign.criteria.classical import A, D, E, I, L
from optdesign.criteria.criterion import Criterion
from optdesign.criteria.minimax import XY, C, G, Minimax, RhoStar

__all__ = ["XY", "A", "C", "Criterion", "D", "E", "G", "I", "L", "Minimax", "RhoStar"]
