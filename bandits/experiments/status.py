"""Where an experiment stands, in figures and in words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bandits.experiments.analysis import Analysis


class Standing(NamedTuple):
    """One item.

    ``levels`` describes it, if its label is only a number. ``behind`` estimates how far it trails
    the leader, and ``low`` and ``high`` bound that. These three, and ``active``, are None when the
    guarantee is void. ``pulls`` and ``mean`` are its own results, which only arms have.
    """

    label: str
    levels: str
    active: bool | None
    behind: float | None
    low: float | None
    high: float | None
    pulls: int | None
    mean: float | None


@dataclass(frozen=True)
class Status:
    """Where an experiment stands.

    Attributes
    ----------
    verdict : {"running", "finished", "void", "spent"}
        "void" means that the results contradict sigma or the model; "spent", that the budget ran
        out first.
    message : str
        The verdict in words, with what to do.
    best : str or None
        The winner's label, if the verdict is "finished".
    leader : str or None
        What looks best so far. None before the first block is complete, and when void.
    active : tuple of str
        The labels that are still in. When void, none is known to be out.
    samples, missing : int
        The pulls recorded, and those that were asked for and not reported.
    batches : int
        The batches recorded.
    waiting : int or None
        The batch that has been handed out and not recorded.
    noise, model : str
        What the two checks say.
    standings : tuple of Standing
        Every item, the most promising first.
    """

    verdict: str
    message: str
    best: str | None
    leader: str | None
    active: tuple[str, ...]
    samples: int
    missing: int
    batches: int
    waiting: int | None
    noise: str
    model: str
    standings: tuple[Standing, ...]

    @property
    def done(self) -> bool:
        """Whether to stop, with or without a winner."""
        return self.verdict != "running"

    def facts(self) -> list[tuple[str, str]]:
        """Return the summary as headings and text."""
        facts = []
        if self.leader is not None:
            facts.append(("Leader" if self.best is None else "Winner", self.leader))
        if self.verdict != "void":
            more = f" and {len(self.active) - 10:,} more" if len(self.active) > 10 else ""
            facts.append(("Still in", ", ".join(self.active[:10]) + more))
        batches = f"{self.batches:,} batch{'' if self.batches == 1 else 'es'}"
        facts.append(("Pulls", f"{self.samples:,} in {batches}"))
        if self.missing:
            facts.append(("Missing", f"{self.missing:,}. {MISSING}"))
        return [*facts, ("Noise", self.noise), ("Model", self.model)]

    def __str__(self) -> str:
        return "\n".join([self.message, *(f"{name}: {text}" for name, text in self.facts())])


MISSING = (
    "The guarantee assumes that runs went missing for reasons that have nothing to do with the "
    "rewards. A run that failed because of its arm needs a low reward, not a blank."
)


def status_of(analysis: Analysis) -> Status:
    """Report an analysis. Nothing that rests on a rejected assumption is shown."""
    state, tracker, verdict = analysis.state, analysis.tracker, analysis.verdict
    labels, void = state.choices.labels, verdict == "void"
    standings = _standings(analysis)
    recorded = [entry for entry in state.batches if entry.results is not None]
    short = (state.arms.dense(entry.asked) - entry.summed(state.arms).counts for entry in recorded)
    leader = labels[tracker.leader] if not void and (tracker.rounds or tracker.done) else None
    return Status(
        verdict=verdict,
        message=_message(analysis),
        best=leader if verdict == "finished" else None,
        leader=leader,
        active=tuple(row.label for row in standings if row.active is not False),
        samples=int(analysis.seen.counts.sum()),
        missing=sum(int(counts.clip(0).sum()) for counts in short),
        batches=len(recorded),
        waiting=state.waiting,
        noise=str(analysis.noise),
        model=_model(analysis),
        standings=standings,
    )


def _standings(analysis: Analysis) -> tuple[Standing, ...]:
    state, tracker = analysis.state, analysis.tracker
    items, void = tracker.items, analysis.verdict == "void"
    behind = low = high = means = np.full(len(items), np.nan)
    if tracker.rounds and not void:
        behind = tracker.fit.predict(items[tracker.leader] - items) + 0.0
        low, high = tracker.intervals()
    counts, totals, _ = analysis.seen
    if state.items is None:
        means = np.divide(totals, counts, out=means.copy(), where=counts > 0)
    # An item shares the fate of the first one that the model cannot tell from it.
    _, firsts, kinds = np.unique(items, axis=0, return_index=True, return_inverse=True)
    active = np.isin(firsts[kinds.ravel()], tracker.active)
    by_mean = means if state.settings.minimise else -means
    order = np.argsort(by_mean, kind="stable") if void else np.lexsort((behind, ~active))
    return tuple(
        Standing(
            label=state.choices.labels[at],
            levels=state.choices.describe(at),
            active=None if void else bool(active[at]),
            behind=_known(behind[at]),
            low=_known(low[at]),
            high=_known(high[at]),
            pulls=int(counts[at]) if state.items is None else None,
            mean=_known(means[at]),
        )
        for at in order
    )


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _model(analysis: Analysis) -> str:
    freedom = analysis.model.freedom
    if freedom:
        finding = "rejected" if analysis.misfits else "not rejected"
        return f"linear model {finding} ({freedom:,} degrees of freedom)"
    if analysis.checkable:
        return "model unchecked: the arms pulled so far leave no degrees of freedom"
    return "model unchecked: it has a parameter for each arm, so any means would fit it"


def _message(analysis: Analysis) -> str:
    state, settings, verdict = analysis.state, analysis.state.settings, analysis.verdict
    if verdict == "void":
        cause, remedy = (
            (f"the {analysis.noise}", "a larger sigma")
            if analysis.too_noisy
            else (
                f"no linear model in these features fits the results at sigma = {settings.sigma:g}",
                "more terms in the model, or a larger sigma",
            )
        )
        return (
            f"Stop. The guarantee is void, so there is no winner: {cause}. "
            f"Look for a mistyped reward, or start again with {remedy}."
        )
    if verdict == "finished":
        claim = f"within {settings.epsilon:g} of the best" if settings.epsilon else "the best"
        items, best = analysis.tracker.items, analysis.tracker.leader
        twins = int((items == items[best]).all(axis=1).sum()) - 1
        alike = f" The model cannot tell it from {twins} more." if twins else ""
        unchecked = analysis.checkable and not analysis.model.freedom
        name = state.choices.labels[best]
        if levels := state.choices.describe(best):
            name = f"Number {name} ({levels})"
        return (
            f"Stop. {name} is {claim}, with an error probability of at most {settings.delta:g}"
            f"{' if the model holds (model unchecked)' if unchecked else ''}.{alike}"
        )
    if verdict == "spent":
        return (
            f"Stop. The budget of {settings.max_samples:,} pulls is spent, and there is no winner: "
            "those still in are too close to tell apart with it."
        )
    step = f"record batch {state.waiting}" if state.waiting else "run the next batch"
    left = -(-sum(state.owed.values()) // settings.batch_size) + bool(state.waiting)
    later = f" The standings next change after {left} more batches." if left > 1 else ""
    return f"Keep going: {step}.{later}"
