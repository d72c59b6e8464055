"""From an interior iterate to designs with exact zeros, the sparsest first."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optdesign.bound import lower_bound, slacks
from optdesign.caratheodory import reduced
from optdesign.frame import Frame
from optdesign.inputs import FloatArray, IntArray
from optdesign.linalg import squares
from optdesign.solvers.clock import Clock
from optdesign.solvers.newton import Guess
from optdesign.solvers.working_set import Outcome, Solver

_NULL = 1e-11  # a support whose singular values fall below this has a smaller span
_LEAK = 1e-11  # the share of a direction that may lie outside that span, being rounding


def candidates(
    outcome: Outcome, solver: Solver, tol: float, clock: Clock
) -> Iterator[tuple[FloatArray, float]]:
    """Yield feasible, sparse weights on the working set that may well meet ``tol``.

    Each comes with the length by which a direction misses the span of its support. The last one
    is the iterate itself, sparsified, whatever its value.
    """
    part, iterate = outcome.part, outcome.iterate
    goal, count = outcome.lower * (1 + tol), len(part.arms)
    claim = _claims(outcome)
    tried = 0
    for threshold in (1e2, 1.0, 1e-2, 1e-5):
        support = np.flatnonzero(claim > threshold)
        if len(support) in (tried, count) or clock.is_out:
            continue
        tried = len(support)
        frame, leak = _spanned(part.restricted(support))
        if leak > _LEAK * goal**0.5:
            continue
        weights = frame.region.repaired(iterate.weights[support])
        if weights is None:
            continue
        value = frame.value(weights)
        if goal < value < 1.1 * goal:
            guess = Guess(weights, iterate.multipliers(part), value / goal - 1 + tol)
            weights = frame.region.repaired(solver(frame, guess, tol / 100, clock).weights)
            value = np.inf if weights is None else frame.value(weights)
        if weights is not None and value <= goal:
            yield _sparse(part, frame, support, weights)
    weights = part.region.repaired(iterate.weights)
    if weights is not None:
        everything = np.arange(count)
        yield _sparse(part, part, everything, weights)


def _claims(outcome: Outcome) -> FloatArray:
    """Return each arm's importance over its dual slack, which is large only on the support.

    An arm's importance is its share of the variance of the term that needs it most, so a tiny
    weight on which one term depends is as important as a large one.
    """
    part, iterate = outcome.part, outcome.iterate
    slack = slacks(lower_bound(part, part.objective, iterate)[1], part)
    shares = iterate.weights / (iterate.weights @ part.region.costs)
    whitened = part.transformed(part.whitener(iterate.weights))
    values, roots = whitened.objective.linearised()
    slopes = (
        np.square(roots @ whitened.arms.T).sum(axis=1)
        if roots.shape[1] > 1
        else np.square(roots[:, 0] @ whitened.arms.T)
    )
    importance = (
        np.maximum((slopes * (values / values.max())[:, None]).max(axis=0), part.region.costs)
        * shares
    )
    return importance / np.maximum(slack, 1e-16)


def _spanned(frame: Frame) -> tuple[Frame, float]:
    """Return the frame in the span of its arms and prior, and how far its terms leak out."""
    rows = np.concatenate([frame.arms, frame.prior])
    rows /= np.sqrt(squares(rows) + 1e-300)[:, None]
    spectrum, axes = np.linalg.svd(rows, full_matrices=len(rows) < frame.rank)[1:]
    rank = int((spectrum > _NULL * spectrum[0]).sum())
    if rank == frame.rank:
        return frame, 0.0
    leak = frame.objective.leak(axes[rank:].T)
    return (frame.transformed(axes[:rank].T), leak) if rank and leak < np.inf else (frame, np.inf)


def _sparse(
    part: Frame, frame: Frame, support: IntArray, weights: FloatArray
) -> tuple[FloatArray, float]:
    fewer = reduced(frame.arms @ frame.whitener(weights), weights, frame.region)
    repaired = frame.region.repaired(fewer)
    result = np.zeros(len(part.arms))
    result[support] = weights if repaired is None else repaired
    is_same = frame is part or frame.rank < part.rank or not result[support].all()
    return result, _spanned(part.restricted(np.flatnonzero(result)))[1] if is_same else 0.0
