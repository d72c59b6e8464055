"""A first working set, from a few multiplicative updates on a shrinking pool."""

from __future__ import annotations

import numpy as np

from optdesign.frame import Frame, Setting
from optdesign.inputs import FloatArray, IntArray
from optdesign.linalg import largest, squares_after, triangle, whitener
from optdesign.solvers.newton import Guess

_POOL = 4000  # arms or terms that take part in the updates


def batch(frame: Frame) -> int:
    """Return about how many arms an optimal design uses, and so how many to add at a time."""
    rank = frame.rank
    return min(rank * (rank + 1) // 2, 5 * rank, 2 * rank + 100) + 10


def seed(setting: Setting, start: FloatArray | None) -> tuple[IntArray, IntArray, Guess]:
    """Return the first arms and terms, and a guess on them."""
    frame = setting.frame
    count, size = len(frame.arms), batch(frame)
    caps = frame.region.caps
    filled = 0 if caps is None else int(1.5 / caps.mean())
    wanted = min(int(1.5 * size) + filled, count)
    weights = 1 / (count * frame.region.costs)
    basis = np.eye(frame.rank)
    if start is not None:
        weights = 0.99 * start / (frame.region.costs @ start) + 0.01 * weights
        basis = frame.whitener(weights)
    terms, values = frame.objective.worst(basis, max(min(_POOL, 20 * size), size))
    terms, values = terms[values > 0], values[values > 0]
    multipliers = (values / values.max()) ** (2 if start is None else 20) + 1e-30
    arms = np.arange(count)
    anchored = np.zeros(count, bool)
    anchored[setting.anchor] = True

    part = Frame(frame.arms, frame.prior, frame.objective.restricted(terms), frame.region, 0.0)
    rounds = 0 if count <= wanted and len(terms) <= size else 12
    for left in range(rounds - 1, -1, -1):
        scores, values = _sensitivities(part, weights, multipliers)
        if scores is None:
            break
        weights = weights * (scores / (scores @ (weights * part.region.costs)) + 1e-3) ** 0.75
        weights /= part.region.costs @ weights
        if part.region.caps is not None:
            weights = np.minimum(weights, part.region.caps * weights.sum())
        multipliers = multipliers * (values / values.max()) ** 0.75 + 1e-30
        multipliers /= multipliers.sum()
        keep_arms = min(len(arms), int(wanted * 1.4**left))
        keep_terms = min(len(terms), int(size * 1.3**left))
        if keep_arms < 0.7 * len(arms) or keep_terms < 0.7 * len(terms) or not left:
            merit = weights * part.region.costs * scores**2
            rows = largest(np.where(anchored[arms], np.inf, merit), max(keep_arms, anchored.sum()))
            columns = largest(multipliers * (values / values.max()) ** 4, keep_terms)
            part = part.restricted(rows, columns)
            arms, weights = arms[rows], weights[rows]
            terms, multipliers = terms[columns], multipliers[columns]
    if start is not None and np.count_nonzero(start) <= 2 * wanted:
        more = np.setdiff1d(np.flatnonzero(start), arms)
        arms, weights = np.append(arms, more), np.append(weights, start[more] * weights.sum())
    return arms, terms, Guess(weights, multipliers / multipliers.sum(), 0.3)


def _sensitivities(
    frame: Frame, weights: FloatArray, multipliers: FloatArray
) -> tuple[FloatArray | None, FloatArray]:
    """Return how much a unit of cost on each arm lowers the mean of the terms, and the terms."""
    basis = whitener(frame.information(weights))
    if basis is None:
        return None, multipliers
    values, roots = frame.objective.transformed(basis).linearised()
    root = (roots * np.sqrt(multipliers)[:, None, None]).reshape(-1, frame.rank)
    root = triangle(root) if len(root) > frame.rank else root
    return squares_after(frame.arms, basis @ root.T) / frame.region.costs + 1e-300, values
