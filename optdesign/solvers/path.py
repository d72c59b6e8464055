"""Newton's iterate, and its steps along the central path.

Each point is written in the basis that whitens it, so weights that span many decades cost no
accuracy.
"""

from __future__ import annotations

import math

import numpy as np

from optdesign.frame import Frame
from optdesign.inputs import FloatArray
from optdesign.linalg import gram, whitener
from optdesign.region import filled
from optdesign.solvers import kkt
from optdesign.solvers.interface import Guess
from optdesign.solvers.levels import Level, Terms
from optdesign.solvers.matrix_level import MatrixLevel

_KEEP = 0.6  # each term keeps this share of the slack that the linear model predicts

Step = tuple[float, FloatArray, FloatArray, FloatArray]


def is_tall(count: int, rank: int, terms: int) -> bool:
    """Whether the Hessian's low rank makes a step cheaper than its dense form does."""
    return count > max(150, 1.5 * rank**2 + 2 * terms)


class Path:
    """The iterate. ``slack`` and ``dual`` list the weights, the caps, the rows, then the level."""

    def __init__(self, frame: Frame, guess: Guess) -> None:
        region, count, terms = frame.region, len(frame.arms), len(frame.objective)
        self.region, self.costs, self.count = region, region.costs, count
        self.capped = np.zeros(0, int) if region.caps is None else np.flatnonzero(region.caps < 1)
        self.bounds = count + len(self.capped)
        self.linear = self.bounds + region.inequalities
        self.caps = np.zeros(0) if region.caps is None else region.caps[self.capped]
        self.rows = np.zeros((len(region.rows) + 1, count + 1))  # the last says that the cost is 1
        self.rows[:-1, :count], self.rows[-1, :count] = -region.rows, -self.costs
        self.is_tall = is_tall(count, frame.rank, terms)

        gap = min(max(guess.gap, 1e-9), 1.0)
        weights = guess.weights * ((1 - 0.3 * gap) / (self.costs @ guess.weights))
        weights += 0.3 * gap / count / self.costs
        self.runs = weights.sum()  # the caps are shares of this, which tends to the weights' sum
        if region.caps is not None:
            weights = filled(weights, (1 - 0.3 * gap) * region.caps)
            self.runs = 1 / (self.costs @ weights)
            weights *= self.runs
        room = self.caps * self.runs - weights[self.capped]
        spare = np.abs(self.rows[: region.inequalities, :count] @ weights)
        spare = np.maximum(spare, gap * weights.sum())
        slack = np.concatenate([weights, room, spare])
        self.basis = frame.whitener(weights)
        kind = MatrixLevel if frame.objective.curvature is None else Terms
        self.level: Level = kind(frame.transformed(self.basis), math.inf, np.full(terms, gap / 2))
        self.level.begin(guess.multipliers, gap / (count + terms))
        self.slack = np.concatenate([slack, self.level.slack])
        self.dual = np.concatenate([gap / len(slack) / slack, self.level.dual])
        self.free = np.zeros(len(self.rows) - region.inequalities)  # the equalities' multipliers
        self.free[-1] = 1
        self.centre = np.concatenate([np.ones(len(slack)), self.level.centre()])
        self.order = self.centre.sum()
        self.logs = np.log(slack).sum() + self.level.log_barrier()

    def snapshot(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        prices = np.concatenate([self.dual[self.bounds : self.linear], self.free[:-1]])
        return self.slack[: self.count], self.level.witness(), self.basis, prices

    def linearise(self) -> float:
        """Build this point's rows, and return its gap, which counts any infeasibility."""
        count, level, split = self.count, self.level, self.region.inequalities
        weights = self.slack[:count]
        rows, surplus = level.linearise()
        self.jacobian = np.concatenate([self.rows[:split], rows, self.rows[split:]])
        self.pull = np.concatenate([self.dual[self.bounds :], self.free]) @ self.jacobian
        self.cost, self.total = self.costs @ weights, self.slack @ self.dual
        self.missed = self.rows[:, :count] @ weights
        self.missed[-1] += 1
        if split:
            self.missed[:split] -= self.slack[self.bounds : self.linear]
        scores = self.pull[:count] + (self.free[-1] * self.costs + surplus)
        gap = self.region.ceiling(scores)[0] * self.cost / level.strength() - 1
        runs = weights.sum()
        self.overrun = runs - self.runs if self.bounds > count else 0.0
        gap = (
            abs(gap)
            + abs(self.missed[-1])
            + (np.abs(self.missed[:-1]).sum() + abs(self.overrun)) / runs
        )
        if split:
            gap += self.dual[self.bounds : self.linear] @ np.abs(self.missed[:split])
        return gap if gap >= 0 else math.inf

    def step(self, gap: float, tol: float, is_bold: bool) -> bool:
        """Take a predictor-corrector step, or failing that a plain one; False if neither helps."""
        self._factor()
        if not is_bold:
            return self._centring_step(max(0.2 * self.total, min(0.02 * gap, self.total)))
        _, d_slack, d_dual, _ = self._direction(np.zeros(len(self.slack)))
        primal, dual = self._lengths(d_slack, d_dual, 1.0)
        reached = max((self.slack + primal * d_slack) @ (self.dual + dual * d_dual), 0)
        aim = min(max(reached**3 / self.total**2, 1e-3 * gap), self.total)
        barrier = max(aim, 0.1 * tol) / self.order
        products, tail = d_slack * d_dual, slice(self.linear, None)
        self.level.amend_products(products[tail], d_slack[tail], d_dual[tail])
        # Go close to the boundary only where the predictor found the way clear.
        fraction = 1 - max(0.1 * (1 - min(primal, dual)) ** 2, min(10 * gap, 0.01), 1e-4)
        if self._search(barrier * self.centre - products, barrier, fraction, shortest=0.1):
            return True
        return self._centring_step(max(aim, 0.3 * self.total))

    def _centring_step(self, aim: float) -> bool:
        barrier = aim / self.order
        return self._search(barrier * self.centre, barrier, 0.95, shortest=1e-6)

    def _factor(self) -> None:
        count, bounds, level = self.count, self.bounds, self.level
        self.slack_scale, self.dual_scale = level.scales(self.slack, self.dual, self.linear)
        ratios = self.dual_scale / self.slack_scale
        self.ratios, diagonal = ratios[:bounds], ratios[:count]
        if bounds > count:
            diagonal = diagonal.copy()
            diagonal[self.capped] += ratios[count:bounds]
        self.softness = 1 / ratios[bounds:]
        softness = np.concatenate([self.softness, np.zeros(len(self.free))])
        if self.is_tall:
            self.solve = kkt.low_rank(level.hessian_root(), diagonal, self.jacobian, softness)
        else:
            self.solve = kkt.dense(level.hessian(), diagonal, self.jacobian, softness)
        if bounds > count:
            self.pull_of_runs = np.zeros(count + 1)
            self.pull_of_runs[self.capped] = ratios[count:bounds] * self.caps
            stiffness = float(self.pull_of_runs[self.capped] @ self.caps)
            self.solve_with_runs = kkt.with_total(
                self.solve, self.pull_of_runs, stiffness, len(softness)
            )
        self.force = self.pull.copy()
        self.force[count] += 1
        split = self.region.inequalities
        self.deficit = -np.concatenate([self.slack[bounds:], self.missed[split:]])
        if split:
            self.deficit[:split] -= self.missed[:split]

    def _direction(self, aims: FloatArray, barrier: float = 0.0) -> Step:
        """Return the step that takes each product of a slack and its dual to ``aims``."""
        count, bounds, rows = self.count, self.bounds, len(self.softness)
        push, spread = aims[:bounds] / self.slack[:bounds], aims[bounds:] / self.dual_scale[bounds:]
        force, deficit = self.force.copy(), self.deficit.copy()
        force[:count] += push[:count]
        deficit[:rows] += spread
        if split := self.region.inequalities:
            # Rows that together force an equality leave no interior, and their multipliers
            # diverge unless the rows stay relaxed in step with the barrier.
            sizes = np.abs(self.rows[:split, :count]) @ self.slack[:count]
            deficit[:split] += np.clip(self.missed[:split], -barrier * sizes, 0)
        d_runs = 0.0
        if bounds > count:
            force[self.capped] -= push[count:]
            force[:count] += self.caps @ push[count:]
            dx, dy, d_runs = self.solve_with_runs(force, deficit, self.overrun)
        else:
            dx, dy = self.solve(force, deficit)
        d_rows = spread - self.slack[bounds:] - dy[:rows] * self.softness
        d_slack = np.concatenate([dx[:count], self.caps * d_runs - dx[self.capped], d_rows])
        d_bounds = push - self.dual[:bounds] - self.ratios * d_slack[:bounds]
        return dx[count], d_slack, np.concatenate([d_bounds, dy[:rows]]), dy[rows:]

    def _lengths(self, d_slack: FloatArray, d_dual: FloatArray, part: float) -> tuple[float, float]:
        """Return the primal and dual step lengths that go ``part`` of the way to the boundary."""
        primal = self.level.speed(d_slack / self.slack_scale, self.linear)
        dual = self.level.speed(d_dual / self.dual_scale, self.linear)
        return part / max(primal, part), part / max(dual, part)

    def _search(self, aims: FloatArray, barrier: float, part: float, shortest: float) -> bool:
        """Step, lower the level until the slacks are back, and shorten while the barrier rises."""
        d_level, d_slack, d_dual, d_free = self._direction(aims, barrier)
        primal, dual = self._lengths(d_slack, d_dual, part)
        primal = min(primal, 0.9 / max(-d_level, 0.9))
        count, linear, level, frame = self.count, self.linear, self.level, self.level.frame
        prices = np.concatenate([(self.dual + d_dual)[self.bounds : linear], self.free + d_free])
        # A step toward feasibility is progress too, whatever it does to the barrier.
        allowance = 2 * (np.abs(prices) + 1) @ np.abs(self.missed)
        allowance += (
            2
            * abs(self.overrun)
            * (self.caps @ np.abs(self.dual + d_dual)[count : self.bounds] + 1 / self.runs)
        )
        while primal >= shortest:
            slack = self.slack + primal * d_slack
            cost = self.costs @ slack[:count]
            information = gram(frame.arms, slack[:count])
            if len(frame.prior):
                information += cost * (frame.prior.T @ frame.prior)
            change = whitener(information)
            if change is not None:
                least = _KEEP * slack[linear:] / (1 + np.abs(slack[linear:]))
                ceiling = level.height * (1 + primal * d_level)
                new = type(level)(frame.transformed(change), ceiling, least)
                logs = np.log(slack[:linear]).sum() + new.log_barrier()
                rise = np.log(level.height / new.height)
                if rise - barrier * (logs - self.logs) <= primal * allowance + 4e-15:
                    duals = self.dual + dual * d_dual
                    new.follow(level, duals[linear:], change, d_slack[:count], primal)
                    slack[linear:], duals[linear:] = new.slack, new.dual
                    self.slack, self.dual, self.free = slack, duals, self.free + dual * d_free
                    self.runs += primal * (d_slack[:count].sum() + self.overrun)
                    self.level, self.basis, self.logs = new, self.basis @ change, logs
                    return True
            shrink = 0.9 if primal > 0.9 else 0.5
            primal *= shrink
            dual = min(dual, max(primal, dual * shrink))
        return False
