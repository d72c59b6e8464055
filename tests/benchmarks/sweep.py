"""Solve many seeded problems, check each design, and compare a sample with exact proofs.

Run ``python -m tests.benchmarks.sweep [problems] [solver] [prove every] [larger]``. With
the word ``larger``, the problems are those of ``families.larger``.
"""

import sys
from collections import Counter, defaultdict

from joblib import Parallel, delayed

import optdesign as od
from tests import families


def run(seed, solver, every, is_larger):
    """Return the solver's name, the gap, what the proof said, and the fault if there was one."""
    make = families.larger if is_larger else families.problem
    problem = make(seed, options=seed // len(families.FAMILIES) % 2)
    try:
        design = od.solve(problem, solver=solver, time_limit=60)
        if solver in ("auto", "newton"):
            families.check(design)
    except (od.OptDesignError, AssertionError) as error:
        return solver, 0.0, "", f"seed {seed}, {problem}: {error!r:.200}"
    if not every or seed % every:
        return design.solver, design.gap, "", None
    try:
        proof = od.prove(problem, digits=15, floats="binary")
    except od.RankError:  # dependent only to rounding: the binary numbers pose another problem
        return design.solver, design.gap, "", None
    except od.OptDesignError as error:
        return design.solver, design.gap, "", f"seed {seed}, {problem}: {error!r:.200}"
    is_true = design.lower <= proof.upper and proof.lower <= design.value
    return design.solver, design.gap, "proved", None if is_true else f"seed {seed}: FALSE BOUND"


def main(count=2200, solver="newton", every=0, kind=None):
    is_larger = kind == "larger"
    results = Parallel(n_jobs=-1)(
        delayed(run)(seed, solver, every, is_larger) for seed in range(count)
    )
    by_family = defaultdict(list)
    for seed, result in enumerate(results):
        family = families.larger if is_larger else families.FAMILIES[seed % len(families.FAMILIES)]
        by_family[family.__name__].append(result)
    print("| Family | Problems | Largest gap | Compared with a proof | Faults |")
    print("|---|---|---|---|---|")
    for name, rows in by_family.items():
        _, gaps, proofs, faults = zip(*rows, strict=True)
        counts = f"{proofs.count('proved')} | {sum(map(bool, faults))}"
        print(f"| {name} | {len(rows)} | {max(gaps):.0e} | {counts} |")
    print("\nAnswered by:", dict(Counter(result[0] for result in results if not result[3])))
    faults = [result[3] for result in results if result[3]]
    print(*faults, sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*(int(word) if word.isdigit() else word for word in sys.argv[1:])))
