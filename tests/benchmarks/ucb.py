"""A step of LinUCB against MABWiser's, and of KernelUCB against a scikit-learn refit.

Run ``python -m tests.benchmarks.ucb``, with ``mabwiser`` installed. A step is one choice among
200 arms in 5 dimensions and one update. ``--quick`` only shows that the script runs.
"""

import copy
import pickle
import sys

import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import bandits
import optdesign as od
from tests.benchmarks.timing import seconds

BETA, BANDWIDTH = 4.0, 1.0
INSTANCE = od.instances.sphere(200, 5)
ARMS, MEANS = INSTANCE.arms, INSTANCE.arms @ INSTANCE.theta


def history(steps):
    """Uniform pulls: every arm is soon in the kernel matrix, which is the worst case for us."""
    rng = np.random.default_rng(0)
    pulls = rng.integers(len(ARMS), size=steps)
    return pulls, MEANS[pulls] + rng.normal(size=steps)


def ours(policy, past, steps):
    """Return the seconds of a step after ``past`` pulls, the bytes kept, and the next choice."""
    for arm, reward in zip(*(part.tolist() for part in history(past)), strict=True):
        policy.update(arm, reward)
    means = MEANS.tolist()

    def play():
        twin = copy.deepcopy(policy)
        for _ in range(steps):
            arm = twin.select()
            twin.update(arm, means[arm])

    return seconds(play) / steps, len(pickle.dumps(policy)), policy.select()


def mabwiser(past, steps):
    """One shared model: MABWiser has a single arm, and our arms are its contexts."""
    pulls, rewards = history(past)
    model = MAB([0], LearningPolicy.LinUCB(alpha=BETA**0.5, l2_lambda=1.0))
    model.fit(np.zeros(past, int), rewards, ARMS[pulls])

    def choose():
        return int(np.argmax([bound[0] for bound in model.predict_expectations(ARMS)]))

    def play():
        for _ in range(steps):
            arm = choose()
            model.partial_fit([0], [MEANS[arm]], ARMS[arm : arm + 1])

    choice = choose()
    return seconds(play) / steps, choice


def refit(past):
    pulls, rewards = history(past)

    def choose():
        process = GaussianProcessRegressor(RBF(BANDWIDTH), alpha=1.0, optimizer=None)
        mean, deviation = process.fit(ARMS[pulls], rewards).predict(ARMS, return_std=True)
        return int(np.argmax(mean + BETA**0.5 * deviation))

    return seconds(choose), choose()


def main(quick):
    past, later, steps = (20, 50, 5) if quick else (1000, 100_000, 1000)
    policies = {
        "LinUCB": lambda: bandits.LinUCB(ARMS, sigma=1.0, beta=BETA),
        "KernelUCB": lambda: bandits.KernelUCB(ARMS, od.kernels.RBF(BANDWIDTH), 1.0, beta=BETA),
    }
    peers = {"MABWiser": mabwiser(past, steps // 5), "scikit-learn refit": refit(past)}
    print(
        f"| Policy | µs a step, from step {past:,} | From step {later:,} | kB kept at each "
        "| Peer | Its µs | Ratio |\n|---|---|---|---|---|---|---|"
    )
    for (name, build), (peer, (theirs, their_choice)) in zip(
        policies.items(), peers.items(), strict=True
    ):
        early, size, choice = ours(build(), past, steps)
        late, late_size, _ = ours(build(), later, steps)
        if choice != their_choice:
            raise SystemExit(f"{name} chose arm {choice}, but {peer} chose {their_choice}.")
        print(
            f"| {name} | {early * 1e6:.1f} | {late * 1e6:.1f} "
            f"| {size / 1e3:.0f}, {late_size / 1e3:.0f} "
            f"| {peer} | {theirs * 1e6:,.0f} | {theirs / early:,.0f}× |"
        )


if __name__ == "__main__":
    main(quick="--quick" in sys.argv)
