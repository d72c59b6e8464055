"""A first working set, from a few multiplicative updates on a shrinking pool."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from optdesign.frame import Frame, Setting
from optdesign.inputs import FloatArray, IntArray
from optdesign.linalg import largest, squares_after, whitener
from optdesign.region import Region, filled
from optdesign.solvers.interface import Clock, Guess

_POOL = 10  # the updates start on this many times the working set
_MOMENTUM = 0.6
_UPDATES = 14
_SHRINK = 1.35  # each update keeps this many times fewer arms and terms
_ARMS, _TERMS = 1.5, 0.7  # the first working set, in batches
_PER_RANK = 5
_PER_ARM = 2
_LUCK = (1 - np.random.default_rng(0).random(4099)) ** -0.3


@dataclass(frozen=True, eq=False)
class _Pool:
    """Some arms and terms, with weights and multipliers, in the basis that whitens the weights."""

    arms: IntArray
    weights: FloatArray
    terms: IntArray
    multipliers: FloatArray
    basis: FloatArray


def batch(rank: int) -> int:
    """Return about how many arms an optimal design uses, and so how many to add at a time."""
    return min(rank * (rank + 1) // 2, _PER_RANK * rank) + 10


def term_batch(frame: Frame) -> int:
    """Return the same for terms: an optimum needs no more of them than there are arms."""
    return min(batch(frame.rank), _PER_ARM * len(frame.arms) + 10)


def first_arms(rank: int, region: Region, few: int) -> int:
    """Return how many arms the first working set should hold, if there are so many."""
    filled = 0 if region.caps is None else int(1.5 / region.caps.mean())
    return max(int(_ARMS * batch(rank)), few) + filled


def seed(
    setting: Setting, start: FloatArray | None, few: int, clock: Clock
) -> tuple[IntArray, IntArray, Guess]:
    """Return the first arms and terms, and a guess on them."""
    frame = setting.frame
    count, costs = len(frame.arms), frame.region.costs
    wanted_arms = first_arms(frame.rank, frame.region, few)
    wanted_terms = max(int(_TERMS * term_batch(frame)), few)
    weights, basis, kept = 1 / (count * costs), np.eye(frame.rank), setting.anchor
    if start is not None:
        weights = 0.99 * start / (costs @ start) + 0.01 * weights
        basis = frame.whitener(weights)
        kept = np.union1d(kept, largest(start, min(int(np.count_nonzero(start)), wanted_arms)))
    pool = _Pool(np.arange(count), weights, *_worst(frame, basis, _POOL * wanted_terms), basis)
    if count > 2 * _POOL * wanted_arms:
        for rounds in (_UPDATES // 3, _UPDATES):
            pool = _screened(frame, pool, kept, _POOL * wanted_arms // 2)
            pool = _updated(frame, pool, kept, wanted_arms, wanted_terms, rounds, clock)
    elif count > wanted_arms or len(pool.terms) > wanted_terms:
        pool = _updated(frame, pool, kept, wanted_arms, wanted_terms, _UPDATES, clock)
    return pool.arms, pool.terms, Guess(pool.weights, pool.multipliers, 0.3)


def _worst(frame: Frame, basis: FloatArray, count: int) -> tuple[IntArray, FloatArray]:
    terms, values = frame.objective.worst(basis, count, floor=0.0)
    shares = (values / values.max()) ** 2
    # A term that is smaller by 60 decades can bind only at weights that no gap can tell from zero.
    return terms[shares > 1e-120], shares[shares > 1e-120] / shares.sum()


def _screened(frame: Frame, pool: _Pool, kept: IntArray, count: int) -> _Pool:
    """Price every arm, and return a pool of the best ones and an even sample of the rest."""
    roots = frame.objective.restricted(pool.terms).transformed(pool.basis).linearised()[1]
    scores = _scores(frame, pool.basis, roots, pool.multipliers)
    arms = np.union1d(largest(scores, count), np.arange(0, len(scores), 3 * len(scores) // count))
    if len(pool.arms) == len(scores):
        arms = np.union1d(arms, kept)
        return _Pool(arms, pool.weights[arms], pool.terms, pool.multipliers, pool.basis)
    arms = np.setdiff1d(arms, pool.arms)
    weights = np.append(pool.weights, 1 / (len(arms) * frame.region.costs[arms]))
    terms, shares = _worst(frame, pool.basis, count)
    is_new = ~np.isin(terms, pool.terms)
    multipliers = np.append(pool.multipliers, shares[is_new])
    terms = np.append(pool.terms, terms[is_new])
    return _Pool(np.append(pool.arms, arms), weights, terms, multipliers, pool.basis)


def _updated(
    frame: Frame,
    pool: _Pool,
    kept: IntArray,
    wanted_arms: int,
    wanted_terms: int,
    rounds: int,
    clock: Clock,
) -> _Pool:
    """Raise the weights of useful arms and the multipliers of large terms; drop what falls away."""
    arms, weights, terms, multipliers = pool.arms, pool.weights, pool.terms, pool.multipliers
    part, basis, pace = frame.restricted(arms, terms), pool.basis, np.ones(len(arms))
    priority = np.where(np.isin(arms, kept), np.inf, 0)
    left = rounds
    while left:
        left = 0 if clock.is_out else left - 1
        latest = whitener(part.information(weights))
        if latest is None:
            break
        basis = latest
        values, roots = part.objective.transformed(basis).linearised()
        ratios = values / values.max()
        multipliers = multipliers * ratios**0.75 + 1e-30
        multipliers /= multipliers.sum()
        ahead = multipliers * ratios  # looking one update ahead damps the game's cycles
        scores = _scores(part, basis, roots, ahead)
        scores /= scores @ (weights * part.region.costs) / (weights @ part.region.costs)
        pace = pace**_MOMENTUM * np.sqrt(scores + 1e-2)
        weights = weights * pace
        weights /= part.region.costs @ weights
        weights += 1e-12 / part.region.costs
        if part.region.caps is not None:
            weights = filled(weights, part.region.caps)
        keep_arms, keep_terms = int(wanted_arms * _SHRINK**left), int(wanted_terms * _SHRINK**left)
        if keep_arms < 0.6 * len(arms) or keep_terms < 0.6 * len(terms) or not left:
            merit = priority + weights * part.region.costs * scores**2
            rows = _best(merit, max(keep_arms, len(kept) + wanted_arms // 2))
            columns = _best(ahead * ratios**3, keep_terms)
            part = part.restricted(rows, columns)
            arms, weights, pace, priority = arms[rows], weights[rows], pace[rows], priority[rows]
            terms, multipliers = terms[columns], multipliers[columns]
    return _Pool(arms, weights, terms, multipliers / multipliers.sum(), basis)


def _best(merits: FloatArray, count: int) -> IntArray:
    """Return about the best ``count``. Among near equals, chance keeps them from clustering."""
    return largest(merits * _LUCK.take(np.arange(len(merits)), mode="wrap"), count)


def _scores(frame: Frame, basis: FloatArray, roots: FloatArray, shares: FloatArray) -> FloatArray:
    """Return how much a unit of cost on each arm lowers a weighted mean of the terms."""
    root: FloatArray = (roots * np.sqrt(shares)[:, None, None]).reshape(-1, frame.rank)
    if len(root) > frame.rank:
        square = root.T @ root
        square.flat[:: frame.rank + 1] += 1e-12 * square.trace()
        root = lapack.dpotrf(square)[0]
    return squares_after(frame.arms, basis @ root.T) / frame.region.costs + 1e-300
