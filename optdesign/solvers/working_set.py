"""Solve on a few arms and terms, price all the others, add the worst, and repeat."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optdesign.bound import Iterate, lower_bound, slacks
from optdesign.frame import Frame, Setting
from optdesign.inputs import FloatArray, IntArray
from optdesign.linalg import largest
from optdesign.solvers.clock import Clock
from optdesign.solvers.newton import Guess
from optdesign.solvers.seeding import batch, seed

Solver = Callable[[Frame, Guess, float, Clock], Iterate]
DEBUG = False

_MAX_ROUNDS = 300


@dataclass(frozen=True, eq=False)
class Outcome:
    """The best iterate, on ``part``: the frame restricted to ``arms`` and ``terms``.

    ``lower`` is the best bound on the whole frame from any round.
    """

    arms: IntArray
    terms: IntArray
    part: Frame
    iterate: Iterate
    lower: float


def solve_on_working_sets(
    setting: Setting,
    solver: Solver,
    tol: float,
    clock: Clock,
    start: FloatArray | None,
    progress: Callable[[float], None] | None,
) -> Outcome:
    """Run ``solver`` until the gap on the whole frame is ``tol``, or nothing is left to add."""
    frame = setting.frame
    arms, terms, guess = seed(setting, start)
    size = batch(frame)
    whole = len(arms) == len(frame.arms) and len(terms) == len(frame.objective)
    finest = tol / 2
    accuracy = finest if whole else max(3e-2, finest)
    best, least, highest = None, math.inf, 0.0
    dropped_arms, dropped_terms = setting.anchor, np.zeros(0, int)
    for _ in range(_MAX_ROUNDS):
        part = frame.restricted(arms, terms)
        iterate = solver(part, guess, accuracy, clock)
        lower, scores = lower_bound(frame, part.objective, iterate)
        basis = part.whitener(iterate.weights)
        worst, values = frame.objective.worst(basis, size)
        highest = max(highest, lower)
        gap = values.max() / lower - 1 if lower > 0 else math.inf
        missed = part.region.violation(iterate.weights)[0]
        if best is None or gap + missed < least:
            best, least = (arms, terms, part, iterate), gap + missed
        if progress is not None:
            progress(float(least))
        if DEBUG:
            from optdesign.solvers.newton import STATS

            print(
                f"round arms {len(arms)} terms {len(terms)} acc {accuracy:.1e} gap {gap:.2e} steps {STATS['steps']}"
            )
        if least <= tol or clock.is_out:
            break

        slack = slacks(scores, frame, arms)
        own = part.objective.transformed(basis).linearised()[0]
        own_slack, inside = slack[arms], 1 - own / own.max()
        slack[arms] = np.inf
        new_arms = largest(-slack, size + len(arms) // 4)
        is_new = ~np.isin(worst, terms)
        new_terms, outside = worst[is_new], 1 - values[is_new] / own.max()
        excess = -min(slack.min(), 0) - outside.min(initial=0)
        if excess <= finest / 4 and accuracy <= finest:
            break
        # What is within the present error of binding may bind once that error is gone.
        reach = max(excess, accuracy) ** 0.5 * 0.3
        new_arms, new_terms = new_arms[slack[new_arms] < reach], new_terms[outside < reach]
        multipliers = iterate.multipliers(part)
        shares = iterate.weights * part.region.costs / (iterate.weights @ part.region.costs)
        # Dropping each one only once rules out cycles.
        keep_arms = (own_slack < np.maximum(reach, 3 * len(arms) * shares)) | np.isin(
            arms, dropped_arms
        )
        keep_terms = (inside < np.maximum(2 * reach, 3 * len(terms) * multipliers)) | np.isin(
            terms, dropped_terms
        )
        if not part.region.is_simplex:
            keep_arms |= np.isin(
                np.arange(len(arms)), largest(iterate.weights, 0 if part.region.caps is None else 1)
            )
        dropped_arms = np.append(dropped_arms, arms[~keep_arms])
        dropped_terms = np.append(dropped_terms, terms[~keep_terms])
        arms = np.append(arms[keep_arms], new_arms)
        terms = np.append(terms[keep_terms], new_terms)
        guess = Guess(
            np.append(iterate.weights[keep_arms], np.zeros(len(new_arms))),
            np.append(multipliers[keep_terms], np.zeros(len(new_terms))),
            gap,
        )
        accuracy = (
            finest
            if excess < 3 * accuracy and accuracy < 1e-2
            else max(finest, min(accuracy, 0.01 * gap, gap**2))
        )
    assert best is not None
    return Outcome(*best, highest)
