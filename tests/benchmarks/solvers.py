"""Time ``solve`` and ``sparsify`` beside what people write by hand, in one run.

Run ``python -m tests.benchmarks.solvers``, with any of the words ``minimax``, ``constrained``,
``seeds``, ``classical``, ``sparsify``, ``scale`` and ``stopping`` to choose among the tables.
"""

import contextlib
import signal
import sys
import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
from cvxpy import SolverError
from scipy.optimize import LinearConstraint

import optdesign as od
from tests.benchmarks import baselines
from tests.benchmarks.timing import seconds

HEAD = "| Problem | Ours, s | Our gap | Baseline | Its time, s | Its excess | Speed-up |"


def table(head):
    print(f"\n{head}\n{'|---' * head.count(' |')}|")


def compare(name, make, label, baseline, **options):
    """Time building and solving a problem, and a baseline that returns weights for it."""
    design, found = od.solve(make(), **options), []
    ours = seconds(lambda: od.solve(make(), **options))
    try:
        theirs = seconds(lambda: found.append(baseline()))
    except SolverError:
        print(f"| {name} | {ours:.2g} | {design.gap:.0e} | {label} | fails | | |")
        return
    excess = od.evaluate(design.problem, found[-1]) / design.lower - 1
    print(
        f"| {name} | {ours:.2g} | {design.gap:.0e} | {label} | {theirs:.2g} | {excess:.0e} "
        f"| {theirs / ours:,.1f}× |",
        flush=True,
    )


def sphere(kind, n, d, seed=0, **options):
    """Return a maker of the problem, and the arms."""
    instance = od.instances.sphere(n, d, seed)
    kinds = {
        "ρ*": partial(od.RhoStar, instance.theta),
        "XY": od.XY,
        "D": od.D,
        "A": od.A,
        "G": od.G,
        "E": od.E,
    }
    return (lambda: od.Problem(instance.arms, kinds[kind](), **options)), instance


def by_hand(method, kind, instance, **options):
    arms = instance.arms
    if kind == "XY":
        return lambda: method(arms, baselines.xy_directions(arms), **options)
    return lambda: method(arms, baselines.rho_directions(arms, instance.theta), **options)


def minimax():
    table(HEAD)
    textbook, expert = ("textbook", baselines.textbook_cvxpy), ("expert", baselines.expert_cvxpy)
    for kind, n, d, solver, (label, method) in [
        ("ρ*", 30, 5, "auto", textbook),
        ("XY", 20, 5, "auto", textbook),
        ("ρ*", 30, 5, "newton", expert),
        ("ρ*", 1000, 10, "auto", expert),
        ("XY", 100, 10, "auto", expert),
        ("ρ*", 1000, 20, "auto", expert),
        ("ρ*", 10_000, 20, "auto", expert),
    ]:
        make, instance = sphere(kind, n, d)
        name = f"{kind} {n:,}×{d}" + (", `newton`" if solver == "newton" else "")
        compare(name, make, f"{label} cvxpy", by_hand(method, kind, instance), solver=solver)


def constrained():
    table(HEAD)
    groups = np.random.default_rng(1).random((3, 10_000)) < 0.5
    rule = LinearConstraint(groups.astype(float), ub=0.2)
    for name, ours, theirs in [
        ("`max_weight` 0.01", {"max_weight": 0.01}, {"max_weight": 0.01}),
        ("`max_weight` 0.001", {"max_weight": 0.001}, {"max_weight": 0.001}),
        ("three constraints", {"constraints": rule}, {"constraint": rule}),
    ]:
        make, instance = sphere("ρ*", 10_000, 10, **ours)
        baseline = by_hand(baselines.expert_cvxpy, "ρ*", instance, **theirs)
        compare(f"ρ* 10,000×10, {name}", make, "expert cvxpy", baseline)


def classical_arms():
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 21)] * 3), axis=-1).reshape(-1, 3)
    first, second = np.triu_indices(3)
    sizes = [(1000, 10), (10_000, 20), (100_000, 20)]
    arms = {f"normal {n:,}×{d}": np.random.default_rng(0).normal(size=(n, d)) for n, d in sizes}
    quadratic = np.column_stack([np.ones(len(grid)), grid, grid[:, first] * grid[:, second]])
    return {**arms, "quadratic on 21³": quadratic}


def classical():
    table(HEAD)
    for name, arms in classical_arms().items():
        for criterion in (od.D(), od.A()):
            make, label = partial(od.Problem, arms, criterion), f"{criterion.name} {name}"
            baseline = partial(baselines.multiplicative, arms, criterion.name, 1e-6, 2000)
            compare(label, make, "multiplicative", baseline, tol=1e-6)
            if criterion.name == "D" and arms.size <= 100_000:
                compare(
                    label, make, "cvxpy `log_det`", partial(baselines.log_det_cvxpy, arms), tol=1e-6
                )


def sparsify():
    table("| Problem | Ours, s | HiGHS, s | Speed-up |")
    rng = np.random.default_rng(0)
    arms, weights = rng.normal(size=(100_000, 10)), rng.dirichlet(np.ones(100_000))
    ours, theirs = (
        seconds(partial(f, arms, weights)) for f in (od.sparsify, baselines.highs_sparsify)
    )
    print(f"| `sparsify` 100,000×10 | {ours:.2g} | {theirs:.2g} | {theirs / ours:.0f}× |")


def seeds():
    """ρ* depends on θ, so time it on instances to which nothing was tuned."""
    table("| Problem | Least, s | Median, s | Most, s | Least speed-up | Median speed-up |")
    for n, d, solver in [(30, 5, "newton"), (1000, 10, "auto"), (1000, 20, ""), (2000, 50, "")]:
        ours, ratios = [], []
        for seed in range(10**7, 10**7 + 20):
            make, instance = sphere("ρ*", n, d, seed)
            ours.append(seconds(lambda m=make, s=solver: od.solve(m(), s or "auto"), budget=0.5))
            if solver:
                theirs = seconds(by_hand(baselines.expert_cvxpy, "ρ*", instance), budget=0.5)
                ratios.append(theirs / ours[-1])
        times = " | ".join(f"{took:.2g}" for took in np.quantile(ours, [0, 0.5, 1]))
        gains = f"{min(ratios):.1f}× | {np.median(ratios):.1f}×" if ratios else "|"
        print(f"| ρ* {n:,}×{d} | {times} | {gains} |", flush=True)


def one_pass(arms, matrix):
    product = arms @ matrix
    return np.einsum("ij,ij->i", product, product)


def others():
    rng = np.random.default_rng(7)
    binary, points = (rng.random((20_000, 30)) < 0.2).astype(float), rng.random((400, 2))
    kernel = np.exp(-np.square(points[:, None] - points).sum(axis=2) / 0.18)
    features = np.linalg.cholesky(kernel + 1e-10 * np.eye(400))
    line = np.vander(np.linspace(-1, 1, 100_001), 8)
    return {
        "ρ* on 500 basis vectors": lambda: od.Problem(
            np.eye(500), od.RhoStar(np.linspace(0, 1, 500))
        ),
        "XY on 500 basis vectors": lambda: od.Problem(np.eye(500), od.XY()),
        "I on 0/1 arms, 20,000×30": lambda: od.Problem(binary, od.I()),
        "G of degree 7 on 100,001 points": lambda: od.Problem(line, od.G()),
        "XY with a prior, 400 RBF points": lambda: od.Problem(
            features, od.XY(), prior=np.eye(400), runs=100
        ),
    }


def scale():
    table("| Problem | Seconds | Passes | Peak memory, MB | Gap |")
    sizes = [("ρ*", n, 20) for n in (1000, 10_000, 100_000, 10**6)]
    sizes += [("D", 100_000, 20), ("D", 10**6, 20), ("XY", 5000, 10), ("E", 1000, 10)]
    sizes += [("ρ*", 2000, 50), ("D", 2000, 50), ("ρ*", 1000, 100), ("A", 1000, 100)]
    makers = {f"{kind} {n:,}×{d}": partial(sphere, kind, n, d) for kind, n, d in sizes}
    for name, maker in {**makers, **others()}.items():
        make = maker()[0] if name in makers else maker
        tracemalloc.start()
        design = od.solve(make())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        arms, gap, width = design.problem.arms, design.gap, design.problem.shape[1]
        del design
        took = seconds(lambda make=make: od.solve(make()), budget=3)
        passes = took / seconds(partial(one_pass, arms, np.ones((width, width))), budget=0.5)
        shown = f"{passes:.0f}" if len(arms) >= 10**6 else ""
        print(f"| {name} | {took:.2g} | {shown} | {peak / 1e6:,.0f} | {gap:.0e} |", flush=True)


def stopping():
    """A timer's signal is heard when Ctrl-C would be. This needs a POSIX system."""
    table("| Problem | Seconds under `time_limit=1` | Longest wait for a signal, s |")
    heard = []
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    for kind, n, d in [
        ("ρ*", 10**6, 20),
        ("XY", 200_000, 10),
        ("E", 5000, 100),
        ("D", 20_000, 200),
        ("XY", 2800, 700),
        ("G", 15_000, 1000),
    ]:
        problem = sphere(kind, n, d)[0]()
        heard[:] = [time.perf_counter()]
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        with contextlib.suppress(od.ConvergenceError):
            od.solve(problem, time_limit=1)
        signal.setitimer(signal.ITIMER_REAL, 0)
        took, wait = heard[-1] - heard[0], np.diff(heard).max()
        print(f"| {kind} {n:,}×{d:,} | {took:.1f} | {wait:.2f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # the baselines' "may be inaccurate"
    every = (minimax, constrained, seeds, classical, sparsify, scale, stopping)
    parts = {part.__name__: part for part in every}
    for part in sys.argv[1:] or parts:
        parts[part]()
