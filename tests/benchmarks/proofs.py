"""Proofs of ρ* against expert cvxpy's unproved answer: ``python -m tests.benchmarks.proofs``."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import optdesign as od
from tests.benchmarks.baselines import expert_cvxpy, rho_directions
from tests.benchmarks.timing import seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", type=int, default=1000)
    parser.add_argument("--columns", type=int, default=20)
    size = parser.parse_args()
    instance = od.instances.sphere(size.arms, size.columns, seed=0)
    problem = od.Problem(instance.arms, od.RhoStar(instance.theta))
    directions = rho_directions(instance.arms, instance.theta)
    expert = seconds(partial(expert_cvxpy, instance.arms, directions), budget=6)

    print(f"| ρ* {size.arms:,}×{size.columns} | Make, s | Over cvxpy's | Check, s | File, MB |")
    print("|---|---|---|---|---|")
    print(f"| Expert cvxpy, unproved | {expert:.3g} | 1 | | |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "proof.json")
        for digits in (12, 50):
            make = partial(od.prove, problem, digits, floats="binary")
            make().save(path)
            making = seconds(make, budget=6)
            checking = seconds(partial(od.check_proof, path))
            cells = (making, making / expert, checking, path.stat().st_size / 1e6)
            print(f"| Proof of {digits} digits |", *(f"{cell:.3g} |" for cell in cells))


if __name__ == "__main__":
    main()
