"""An exchange search over whole counts: short tabu walks from seeded restarts.

A walk always takes the best swap that does not undo a recent one, even uphill. It may break the
constraints at a price that rises while it does, which lets it cross between plans that no single
feasible swap joins. A small ridge gives plans that cannot estimate a large but finite value, so a
walk finds its way out of them too. Effort is counted in operations, so a seed fixes the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optdesign.frame import Frame
from optdesign.inputs import FloatArray, IntArray
from optdesign.linalg import largest, whitener_of_root
from optdesign.rounding.apportionment import apportioned
from optdesign.rounding.rules import Rules
from optdesign.rounding.swaps import Gauge, gauge

_WORK = 2e9  # the operations of a search of effort 1
_STEP = 1.5e5  # what a step costs in the interpreter, whatever its size
_RIDGE = 1e-8  # in runs
_CLOSE = 1e-7  # a plan this near the approximate optimum is not worth improving
_SAME = 1e-9
# The least share of the determinant that a swap may leave. Every other walk may lose a dimension,
# which a singular plan needs; the rest may not, since the ridge hides a direction barely missed.
_VOLUMES = (1e-6, 1e-12)
_OUT, _POOL, _TERMS = 64, 1024, 1024  # the runs, the arms and the terms that one step weighs
_PERIOD = 8  # steps between two that weigh every arm and every term
_PATIENCE = 40  # steps without progress that end a walk
_KICKS = 6  # walks without progress that end a restart


@dataclass(frozen=True, eq=False)
class _State:
    """A plan, with the basis that whitens it and its criterion in units of ``scale``."""

    counts: IntArray
    support: IntArray
    basis: FloatArray
    gauge: Gauge
    scale: float
    excess: float

    @property
    def value(self) -> float:
        return self.scale * self.gauge.value

    @property
    def merit(self) -> float:
        return math.log(self.scale) + self.gauge.merit

    def beats(self, other: _State | None, by: float = _SAME) -> bool:
        if other is None or self.excess != other.excess:
            return other is None or self.excess < other.excess
        return self.value < other.value * (1 - by)


class Search:
    """The search, and the ``best`` counts that it has found to be feasible and estimable.

    Parameters
    ----------
    weights, goal
        The approximate optimum on the frame's arms, and its value.
    judge : callable
        The true value of some counts, ``inf`` if they cannot estimate. It is slow.
    """

    def __init__(
        self,
        frame: Frame,
        rules: Rules,
        weights: FloatArray,
        goal: float,
        judge: Callable[[IntArray], float],
        seed: int,
    ) -> None:
        self.frame, self.rules, self.weights = frame, rules, weights
        self.goal, self.judge, self.rng = goal, judge, np.random.default_rng(seed)
        self.arms = np.pad(frame.arms, ((0, 1), (0, 0)))
        self.costs = np.append(frame.region.costs, 0)
        self.ridge = (_RIDGE * frame.region.costs.min()) ** 0.5
        self.runs = rules.total / (rules.sizes @ weights)
        self.slots = int(min(self.runs + 1, 3 * frame.rank))
        self.is_priced = rules.budget is None and bool(np.ptp(frame.region.costs))
        self.best: IntArray | None = None
        self.value, self.has_feasible = math.inf, False
        self.work, self.walks, self.idle, self.effort = 0.0, 0, 0, 1.0
        self.power, self.price = 1.0, 1 / self.runs
        self.terms, self.pool = frame.objective, np.arange(len(self.arms))
        self.refused: set[bytes] = set()

    def offer(self, counts: IntArray) -> None:
        """Keep these counts if they are the best so far."""
        is_whole = self.rules.budget is not None or counts.sum() == self.rules.total
        if counts.any() and is_whole and not self.rules.excess(counts):
            self.has_feasible = True
            if (value := self.judge(counts)) < self.value:
                self.best, self.value = counts.copy(), value

    def run(self, start: IntArray, effort: float, progress: Callable[[float], None] | None) -> None:
        """Walk from ``start``, from kicks to the best plans met and from restarts."""
        self.effort, self.work, self.idle = effort, 0.0, 0
        counts = start = np.append(start, 0)
        home, stale, restarts = None, 0, 0
        while self._done() < 1:
            found = self._walk(counts)
            self.walks += 1
            stale = 0 if found.beats(home) else stale + 1
            home = found if found.beats(home, -_SAME) else home
            assert home is not None
            if stale < _KICKS:
                counts = self._kicked(home.counts, int(self.rng.integers(2, 4 + self.slots // 5)))
            else:
                home, stale, restarts = None, 0, restarts + 1
                counts = self._kicked(start, self.slots) if restarts % 2 else self._redrawn()
            if progress is not None:
                progress(min(self._done(), 1.0))

    def _done(self) -> float:
        """Return the share of the search that is over. It is short if little is left to gain."""
        if self.best is None:
            return max(self.work / (3 * _WORK), self.idle / (20 * self._span())) / self.effort
        gap = self.value / self.goal - 1
        if gap <= _CLOSE:
            return 1.0
        share = self.effort * min(10 * gap**0.5, 1)
        return max(self.work / _WORK, self.idle / (8 * self._span())) / share

    def _span(self) -> float:
        return 25 + self.slots * self.frame.rank

    def _walk(self, counts: IntArray) -> _State:
        """Return the best plan of one tabu walk."""
        rank = self.frame.rank
        self.power = max(self.runs / rank, 1) * 2 ** self.rng.uniform(2, 6)
        stay_out, stay_in = np.zeros((2, len(counts)), int)
        best, least, step, last = None, (math.inf, math.inf), 0, 0
        while True:
            is_wide = step % _PERIOD == 0
            state = self._state(counts, is_wide)
            if state.beats(best):
                best, last = state, step
            if (state.excess, state.merit + _SAME / self.runs) < least:
                least, last = (state.excess, state.merit), step
            if step - last >= min(_PATIENCE, 3 * self.slots) or self._done() >= 1:
                break
            self.price *= 1.5 if state.excess else 1 / 1.2
            self.price = min(max(self.price, 1e-2 / self.runs), 1e12)
            step += 1
            swap = self._swap(state, stay_in > step, stay_out > step, least[1], is_wide)
            if swap is None:
                break
            stay_out[swap[0]] = step + self.rng.integers(2, 4 + min(self.slots, 8))
            stay_in[swap[1]] = step + self.rng.integers(1, 4)
            counts = counts.copy()
            counts[swap[0]] -= 1
            counts[swap[1]] += 1
            counts[-1] = 0
        assert best is not None
        return best

    def _state(self, counts: IntArray, is_wide: bool) -> _State:
        """Measure a plan, and keep it if it is the best so far."""
        frame, rank = self.frame, self.frame.rank
        support = np.flatnonzero(counts != 0)
        scale = self.rules.budget or float(self.costs[support] @ counts[support])
        rows = self.arms[support] * np.sqrt(counts[support])[:, None]
        root = np.concatenate([rows, frame.prior * scale**0.5, self.ridge * np.eye(rank)])
        basis = whitener_of_root(root)
        self.work += _STEP + len(counts) + len(root) * rank * (10 + rank / 3)
        self.idle += 1
        is_partial = len(frame.objective) > _TERMS
        if is_partial and is_wide:
            self.terms = frame.objective.restricted(frame.objective.worst(basis, _TERMS)[0])
            self.work += 2 * _STEP + min(len(frame.objective), 2e5) * rank * (2 + rank / 10)
        measure = gauge(self.terms.transformed(basis), self.power)
        state = _State(counts, support, basis, measure, scale, self.rules.excess(counts))
        self.has_feasible |= bool(support.size) and not state.excess
        if state.excess or not support.size or state.value >= self.value * (1 - _SAME):
            return state
        if is_partial and not is_wide:
            return self._state(counts, True)
        self._record(state)
        return state

    def _record(self, state: _State) -> None:
        counts, value = state.counts[:-1], state.value
        ridge = self.ridge**2 * state.basis.T @ state.basis
        if ridge.trace() > 1e-4:  # the plan is singular or nearly so, and the ridge may hide that
            key = state.support.tobytes()
            if key in self.refused or len(ridge) * np.vdot(ridge, state.gauge.slope) > 0.1:
                return
            value = self.judge(counts)
            self.work += 10 * _STEP + 20 * self.arms.size
            if math.isinf(value):
                self.refused.add(key)
        if value < self.value:
            self.idle *= value > self.value * (1 - _CLOSE)
            self.best, self.value = counts, value

    def _swap(
        self, state: _State, kept: IntArray, barred: IntArray, least: float, is_wide: bool
    ) -> tuple[int, int] | None:
        """Choose the arm that loses a run and the arm that gains it."""
        out = self._leavers(state)
        into = np.arange(len(self.arms)) if is_wide else self.pool
        into = into[state.counts[into] < self.rules.limits[into]]
        if len(into) > _POOL:
            parts = np.array_split(into, -(-len(into) // _POOL))
            lows = [self._changes(state, out, part)[0].min(axis=0) for part in parts]
            into = into[largest(-np.concatenate(lows), _POOL)]
            self.pool = np.union1d(into, np.append(state.support, len(self.arms) - 1))
            self.pool = self.pool if len(self.pool) <= _POOL else into
        if not into.size or not out.size:
            return None
        change, extra = self._changes(state, out, into)
        measure = state.gauge
        if measure.finalists or state.excess or change.min() > least - state.merit - _SAME:
            change[kept[out]] = np.inf
            change[:, barred[into]] = np.inf
        # A swap between copies of one arm changes nothing, and would only stall the walk.
        change[np.abs(change) < _SAME / self.runs] = np.inf
        flat = change.ravel()
        choice = int(flat.argmin())
        if math.isinf(flat[choice]):
            return None
        if measure.finalists:
            finalists = largest(-flat, measure.finalists)
            finalists = finalists[np.isfinite(flat[finalists])]
            rows, columns = np.divmod(finalists, len(into))
            merits, values = measure.closely(
                self.arms[out[rows]] @ state.basis, self.arms[into[columns]] @ state.basis
            )
            self.work += _STEP + measure.work + 5 * flat.size
            added = 0.0 if extra is None else extra[rows, columns]
            values = (
                np.log(values * state.scale / self.value) + added
                if self.best is not None
                else merits + added
            )
            is_record = self.best is not None and not state.excess and values.min() < -_SAME
            choice = finalists[np.argmin(values if is_record else merits + added)]
        return int(out[choice // len(into)]), int(into[choice % len(into)])

    def _leavers(self, state: _State) -> IntArray:
        """Return the arms that may lose a run: the least useful ones, and a few at random."""
        out = state.support
        if len(out) > _OUT:
            rows = self.arms[out] @ state.basis
            use = np.einsum("ij,ij->i", rows @ state.gauge.slope, rows)
            use[self.rng.integers(len(out), size=_OUT // 3)] = 0
            out = out[largest(-use, _OUT)]
        return out if self.rules.budget is None else np.append(out, len(self.arms) - 1)

    def _changes(
        self, state: _State, out: IntArray, into: IntArray
    ) -> tuple[FloatArray, FloatArray | None]:
        """Return each swap's change in merit, and the part that is due to costs and constraints."""
        basis, rank = state.basis, self.frame.rank
        change = state.gauge.roughly(
            self.arms[out] @ basis, self.arms.take(into, 0) @ basis, _VOLUMES[self.walks % 2]
        )
        self.work += change.size * (10 + rank / 8) + len(into) * rank * (3 + rank / 8)
        extra = None
        if self.is_priced:
            # The value is for a unit of cost, of which a prior's share does not depend.
            known = self.frame.prior @ basis
            share = 1 - state.scale * np.vdot(known @ state.gauge.slope, known)
            rest = np.maximum(state.scale - self.costs[out], 0)
            extra = share * np.log(np.add.outer(rest, self.costs[into]) / state.scale)
        if not self.rules.is_free:
            fine = self.price * (self.rules.excess_after(state.counts, out, into) - state.excess)
            extra = fine if extra is None else extra + fine
            self.work += len(self.rules.rows) * (_STEP / 10 + 3 * change.size)
        return change if extra is None else change + extra, extra

    def _kicked(self, counts: IntArray, size: int) -> IntArray:
        """Move up to ``size`` runs to arms that are drawn at random."""
        counts = counts.copy()
        for arm in self.rng.integers(len(counts) - 1, size=size):
            support = np.flatnonzero(counts != 0)
            if counts[arm] < self.rules.limits[arm] and support.size:
                counts[self.rng.choice(support)] -= 1
                counts[arm] += 1
        self.work += size * (_STEP / 10 + len(counts))
        return counts

    def _redrawn(self) -> IntArray:
        """Round the approximate optimum again, each share up or down at random."""
        self.work += 10 * _STEP
        offsets = self.rng.random(len(self.weights))
        return np.append(apportioned(self.rules, self.weights, offsets), 0)
