"""Kernels, and the features that they give a finite set of points.

A kernel is any callable: ``kernel(X, Y)`` that returns the matrix for two sets of rows, as
those here and scikit-learn's do, or ``kernel(x, y)`` that returns one number.
"""

from optdesign.kernels.embedding import Embedding, embed
from optdesign.kernels.families import RBF, Linear, Matern, Polynomial
from optdesign.kernels.gram import Gram

__all__ = ["RBF", "Embedding", "Gram", "Linear", "Matern", "Polynomial", "embed"]
