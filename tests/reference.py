"""Criteria computed straight from their definitions, sharing nothing with the package."""

from fractions import Fraction

import numpy as np


def information(arms, weights):
    arms = np.asarray(arms, float)
    return (arms.T * weights) @ arms


def variances(arms, weights, directions):
    """Each direction's variance, for well-conditioned, invertible information."""
    directions = np.atleast_2d(np.asarray(directions, float))
    solved = np.linalg.solve(information(arms, weights), directions.T)
    return np.einsum("ij,ji->i", directions, solved)


def exact_variance(arms, weights, direction):
    """One variance by Gauss-Jordan elimination in fractions; None if it is not estimable."""
    arms = [[Fraction(cell) for cell in arm] for arm in arms]
    weights, direction = [Fraction(w) for w in weights], [Fraction(y) for y in direction]
    size, total = len(direction), sum(weights)
    rows = [
        [sum(w * x[a] * x[b] for w, x in zip(weights, arms, strict=True)) for b in range(size)]
        + [direction[a]]
        for a in range(size)
    ]
    for at, row in enumerate(rows):
        if row[at]:  # in a semidefinite matrix, a zero pivot has a zero row
            for other in rows:
                if other is not row:
                    factor = other[at] / row[at]
                    other[:] = [mine - factor * its for mine, its in zip(other, row, strict=True)]
    if any(row[-1] and not row[at] for at, row in enumerate(rows)):
        return None
    return total * sum(direction[at] * row[-1] / row[at] for at, row in enumerate(rows) if row[at])


def assert_encloses(design, value, tol=1e-8):
    """The bounds hold ``value``, up to its own rounding, and are ``tol`` apart at most."""
    assert design.lower <= float(value) * (1 + 1e-15), (design.lower, value)
    assert design.value >= float(value) * (1 - 1e-15), (design.value, value)
    assert 0 <= design.gap <= tol


def assert_overlap(first, second, slack=0.0):
    """Two designs' bounds have a point in common."""
    assert max(first.lower, second.lower) <= min(first.value, second.value) * (1 + slack)
