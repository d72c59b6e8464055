"""A primal-dual Newton method that uses the structure of design problems.

It maximises log(t / cost) subject to hⱼ(w) ≥ t, where hⱼ = 1/gⱼ is concave and nearly linear, and
to the region's bounds and rows. Each point is written in the basis that whitens it, so weights
that span many decades cost no accuracy.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from optdesign.bound import Iterate
from optdesign.frame import Frame
from optdesign.inputs import FloatArray
from optdesign.linalg import gram, whitener
from optdesign.solvers import kkt
from optdesign.solvers.clock import Clock
from optdesign.solvers.levels import Matrix, Terms

_MAX_STEPS = 200
_PATIENCE = 8  # steps without progress before we stop
_KEEP = 0.8  # each term keeps this share of the slack that the linear model predicts
STATS = {"steps": 0, "trials": 0, "solves": 0, "work": 0.0}
DEBUG = False


@dataclass(frozen=True, eq=False)
class Guess:
    """Weights and term multipliers from which to start, and roughly their gap."""

    weights: FloatArray
    multipliers: FloatArray
    gap: float


def newton(frame: Frame, guess: Guess, tol: float, clock: Clock) -> Iterate:
    """Return the best iterate found on the way to a gap of ``tol``."""
    STATS["solves"] += 1
    with np.errstate(all="ignore"):  # a step that overflows is rejected like any other bad step
        path = _Path(frame, guess)
        best, least, stalled, lowest = path.state(), math.inf, 0, math.inf
        for _ in range(_MAX_STEPS):
            gap = path.linearise()
            if gap < least:
                best, least = path.state(), gap
            stalled = 0 if gap < 0.9 * lowest or gap > 1e-4 else stalled + 1
            lowest = gap if stalled == 0 else lowest
            if gap <= tol or stalled > _PATIENCE or clock.is_out or not path.step(gap, tol):
                break
        weights, top, basis, prices = best
        return Iterate(weights / weights.sum(), top.witness() @ basis.T, prices)


class _Path:
    """The iterate. ``slack`` and ``dual`` list the weights, the caps, the rows and the terms."""

    def __init__(self, frame: Frame, guess: Guess) -> None:
        region = frame.region
        self.region, self.costs = region, region.costs
        count = len(self.costs)
        self.count = count
        self.capped = np.zeros(0, int) if region.caps is None else np.flatnonzero(region.caps < 1)
        self.unit = self.costs if region.caps is None else np.ones(count)
        self.bounds = count + len(self.capped)
        self.linear = self.bounds + region.inequalities
        self.rows = np.zeros((len(region.rows) + 1, count + 1))  # the last one fixes the scale
        self.rows[:-1, :count], self.rows[-1, :count] = -region.rows, -self.unit
        self.kind = Matrix if frame.objective.curvature is None else Terms
        self.is_tall = count > max(150, 1.5 * frame.rank**2 + 2 * len(frame.objective))

        gap = min(max(guess.gap, 1e-9), 1.0)
        mix = 0.5 * gap**0.5
        weights = guess.weights / (self.unit @ guess.weights)
        weights = (1 - mix) * weights + mix / (count * self.unit)
        room = np.zeros(0)
        if region.caps is not None:
            weights = np.minimum(weights, (1 - mix / 2) * region.caps)
            room = region.caps[self.capped] - weights[self.capped]
        self.basis = frame.whitener(weights) / (self.costs @ weights) ** 0.5
        terms = len(frame.objective)
        self.top = self.kind(frame.transformed(self.basis), math.inf, np.full(terms, gap / 2))
        shares = np.ones(1)
        if terms > 1:
            near = 1 / self.top.slack
            shares = (
                0.5 * guess.multipliers * near / (guess.multipliers @ near)
                + 0.5 * near / near.sum()
            )
        self.top.begin(shares)
        spare = np.maximum(self.rows[: region.inequalities, :count] @ weights, gap * weights.sum())
        slack = np.concatenate([weights, room, spare])
        self.order = len(slack) + self.top.centre.sum()
        self.centre = np.concatenate([np.ones(len(slack)), self.top.centre])
        self.slack = np.concatenate([slack, self.top.slack])
        self.dual = np.concatenate([gap / len(slack) / slack, self.top.dual])
        self.free = np.zeros(len(self.rows) - region.inequalities)  # multipliers of the equalities

    def state(self) -> tuple[FloatArray, Terms | Matrix, FloatArray, FloatArray]:
        prices = np.concatenate([self.dual[self.bounds : self.linear], self.free[:-1]])
        return self.slack[: self.count], self.top, self.basis, prices

    def linearise(self) -> float:
        """Build this point's rows, and return its gap, which counts any infeasibility."""
        count, top, split = self.count, self.top, self.region.inequalities
        weights = self.slack[:count]
        self.jacobian = np.concatenate([self.rows[:split], top.linearise(), self.rows[split:]])
        self.pull = np.concatenate([self.dual[self.bounds :], self.free]) @ self.jacobian
        self.cost = self.costs @ weights
        self.missed = self.rows[:, :count] @ weights
        self.missed[:split] -= self.slack[self.bounds : self.linear]
        self.missed[-1] += 1
        scores = self.pull[:count] + self.free[-1] * self.unit
        ceiling = self.region.ceiling(scores)[0] * self.cost
        gap = top.value * top.level * ceiling / top.strength() - 1
        gap = abs(gap) + np.abs(self.missed).max() / weights.sum()
        if DEBUG:
            print(
                f"gap {gap:.2e} compl {self.slack @ self.dual:.2e} missed {np.abs(self.missed).max():.1e}",
                end=" ",
            )
        return gap if gap >= 0 else math.inf

    def step(self, gap: float, tol: float) -> bool:
        """Take a predictor-corrector step; return False if no step makes progress."""
        STATS["steps"] += 1
        STATS["work"] += (self.count / 100) ** 3
        self._factor()
        total = self.slack @ self.dual
        _, d_slack, d_dual, _ = self._direction(np.zeros(len(self.slack)))
        primal, dual = self._lengths(d_slack, d_dual, 1.0)
        reached = (self.slack + primal * d_slack) @ (self.dual + dual * d_dual)
        aim = max(total * min(max(reached / total, 0) ** 3, 1), min(0.01 * gap, total), 0.1 * tol)
        barrier = aim / self.order
        products = d_slack * d_dual
        tail = slice(self.linear, None)
        self.top.amend_products(products[tail], d_slack[tail], d_dual[tail])
        fraction = max(0.99, 1 - 10 * gap)
        return self._search(
            barrier * self.centre - products * (primal * dual), barrier, fraction, 2
        ) or self._search(
            (safe := max(barrier, 0.1 * total / self.order)) * self.centre, safe, fraction, 25
        )

    def _factor(self) -> None:
        count, bounds, top = self.count, self.bounds, self.top
        self.slack_scale = np.concatenate([self.slack[: self.linear], top.slack_scale])
        self.dual_scale = np.concatenate([self.dual[: self.linear], top.dual_scale])
        ratios = self.dual_scale / self.slack_scale
        diagonal = ratios[:count]
        if bounds > count:
            diagonal = diagonal.copy()
            diagonal[self.capped] += ratios[count:bounds]
        self.ratios = ratios[:bounds]
        softness = np.concatenate([1 / ratios[bounds:], np.zeros(len(self.free))])
        if self.is_tall:
            self.solve = kkt.low_rank(top.hessian_root(), diagonal, self.jacobian, softness)
        else:
            matrix = top.hessian()
            matrix.reshape(-1)[:: count + 1] = np.maximum(matrix.diagonal(), 0) + diagonal
            self.solve = kkt.dense(matrix, self.jacobian, softness)
        self.force = self.pull.copy()
        self.force[:count] -= self.costs / self.cost
        self.force[count] += 1
        split = self.region.inequalities
        self.deficit = -np.concatenate([self.slack[bounds:], self.missed[split:]])
        self.deficit[:split] -= self.missed[:split]

    def _direction(self, aims: FloatArray) -> tuple[float, FloatArray, FloatArray, FloatArray]:
        """Return the step that takes each product of a slack and its dual to ``aims``."""
        count, bounds, rows = self.count, self.bounds, len(self.slack) - self.bounds
        push = aims[:bounds] / self.slack[:bounds]
        force, deficit = self.force.copy(), self.deficit.copy()
        force[:count] += push[:count]
        if bounds > count:
            force[self.capped] -= push[count:]
        spread = aims[bounds:] / self.dual_scale[bounds:]
        deficit[:rows] += spread
        dx, dy = self.solve(force, deficit)
        d_rows = (
            spread
            - self.slack[bounds:]
            - dy[:rows] * self.slack_scale[bounds:] / self.dual_scale[bounds:]
        )
        d_slack = np.concatenate([dx[:count], -dx[self.capped], d_rows])
        d_bounds = push - self.dual[:bounds] - self.ratios * d_slack[:bounds]
        return dx[count], d_slack, np.concatenate([d_bounds, dy[:rows]]), dy[rows:]

    def _lengths(
        self, d_slack: FloatArray, d_dual: FloatArray, fraction: float
    ) -> tuple[float, float]:
        lengths = []
        for speeds in (d_slack / self.slack_scale, d_dual / self.dual_scale):
            self.top.amend_speeds(speeds[self.linear :])
            lengths.append(fraction / max(-speeds.min(), fraction))
        return lengths[0], lengths[1]

    def _search(self, aims: FloatArray, barrier: float, fraction: float, tries: int) -> bool:
        """Take the step, lower the level to restore the slacks, and halve if the barrier rises."""
        d_level, d_slack, d_dual, d_free = self._direction(aims)
        primal, dual = self._lengths(d_slack, d_dual, fraction)
        primal = min(primal, 0.9 / max(-d_level, 0.9))
        count, linear, top = self.count, self.linear, self.top
        logs = np.log(self.slack[:linear]).sum() + top.log_barrier()
        prices = np.concatenate([(self.dual + d_dual)[self.bounds : linear], self.free + d_free])
        allowance = 2 * (np.abs(prices) + 1) @ np.abs(self.missed)
        for _ in range(tries):
            STATS["trials"] += 1
            slack = self.slack + primal * d_slack
            cost = self.costs @ slack[:count]
            frame = top.frame
            information = gram(frame.arms, slack[:count])
            if len(frame.prior):
                information += cost * (frame.prior.T @ frame.prior)
            change = whitener(information)
            if change is not None:
                predicted = slack[linear:]
                ceiling = top.level * (1 + primal * d_level)
                new = self.kind(
                    frame.transformed(change), ceiling, _KEEP * predicted / (1 + np.abs(predicted))
                )
                rise = np.log(cost / self.cost * top.level / new.level)
                rise -= barrier * (np.log(slack[:linear]).sum() + new.log_barrier() - logs)
                if rise <= primal * allowance + 4e-15:
                    if DEBUG:
                        print(
                            f"step {primal:.3f} {dual:.3f} tries {tries} {_} aim {barrier * self.order:.1e} loss {ceiling / new.level - 1:.1e}"
                        )
                    duals = self.dual + dual * d_dual
                    new.follow(top, duals[linear:], change)
                    slack[linear:], duals[linear:] = new.slack, new.dual
                    self.slack, self.dual, self.free = slack, duals, self.free + dual * d_free
                    self.top, self.basis = new, self.basis @ change
                    return True
            primal /= 2
            dual = min(dual, max(primal, dual / 2))
        return False
