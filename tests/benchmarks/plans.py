"""N-run plans against the best peer's, plans at scale, and ``verify`` on printed weights.

Run ``python -m tests.benchmarks.plans``. ``--quick`` only shows that the script runs.
"""

import sys
import time
from functools import partial

import numpy as np

import optdesign as od
from tests.benchmarks.timing import seconds
from tests.classical import N_RUN_RECORDS, frank_wolfe, log_det


def head(*names):
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def records(rows, seeds):
    head(
        "Model", "Runs", "Best peer", "Worst seed", "Best seed", "Seeds that match", "Most seconds"
    )
    for model, factors, runs, record in rows:
        arms = model(factors)
        design, found, times = od.solve(od.Problem(arms, od.D())), [], []
        for seed in range(seeds):
            start = time.perf_counter()
            found.append(log_det(arms, od.round_design(design, runs, seed=seed).counts))
            times.append(time.perf_counter() - start)
        matches = sum(value >= record - 5e-5 for value in found)
        print(
            f"| {model.__name__.replace('_', ' ')}, {factors} factors | {runs} | {record} "
            f"| {min(found):.4f} | {max(found):.4f} | {matches} of {seeds} | {max(times):.2f} |"
        )


def scale(count, width, effort):
    head("Problem", "Runs", "Efficiency at least", "Seconds")
    sphere = od.instances.sphere(count, width)
    for criterion in (od.D(), od.G(), od.RhoStar(sphere.theta)):
        design = od.solve(od.Problem(sphere.arms, criterion))
        for runs in (2 * width, 1000, 10**9):
            call = partial(od.round_design, design, runs, effort=effort)
            print(
                f"| {criterion.name}, sphere {count:,}×{width} | {runs:,} "
                f"| {np.floor(call().efficiency[0] * 1e7) / 1e7:.7f} | {seconds(call):.2f} |"
            )


def printed(count, width):
    head("Printed weights, 4 decimals", "Verdict", "Seconds")
    sphere, rng = od.instances.sphere(count, width), np.random.default_rng(0)
    for name, costs in (("", None), (", with costs", rng.uniform(1, 3, count))):
        problem = od.Problem(sphere.arms, od.RhoStar(sphere.theta), costs=costs)
        shares = {"optimal": od.solve(problem).weights, "random": rng.dirichlet(np.ones(count))}
        for kind, weights in shares.items():
            call = partial(od.verify, problem, weights.round(4), decimals=4)
            print(f"| ρ* {count:,}×{width}{name}, {kind} | {call().status} | {seconds(call):.2f} |")


def stalls(sizes, steps):
    head("Basis vectors", f"Frank-Wolfe after {steps:,} steps", "ρ*", "Efficiency")
    for size in sizes:
        arms = np.eye(size)
        weights = frank_wolfe(arms, arms[0] - arms[1:], steps)
        verdict = od.verify(od.Problem(arms, od.RhoStar(arms[0])), weights)
        print(
            f"| {size} | {verdict.value:.2f} | {verdict.optimum[1]:.2f} "
            f"| {verdict.efficiency[1]:.1%} |"
        )


if __name__ == "__main__":
    if "--quick" in sys.argv:
        records(N_RUN_RECORDS[:1], 1)
        scale(50, 2, effort=0.01)
        printed(30, 2)
        stalls([5], 200)
    else:
        records(N_RUN_RECORDS, 10)
        scale(100_000, 20, effort=1)
        printed(5000, 10)
        stalls([5, 10, 50], 50_000)
