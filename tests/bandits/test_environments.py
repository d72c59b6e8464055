import numpy as np
import pytest
from scipy import stats

import bandits
import optdesign as od

ARMS = np.eye(2)
THETA = [0.3, 0.8]


@pytest.mark.parametrize("noise", ["gaussian", "bernoulli", "bounded"])
def test_a_batch_is_distributed_as_its_single_pulls(noise):
    environment = bandits.LinearBandit(ARMS, THETA, sigma=2, noise=noise)
    batches = np.array([environment.pull([4, 0]) for _ in range(1500)])[:, :, 0]
    singles = np.array([environment.sample(0) for _ in range(6000)]).reshape(-1, 4)
    for drawn, summed in zip(batches.T, [singles.sum(1), (singles**2).sum(1)], strict=True):
        assert stats.ks_2samp(drawn, summed, method="asymp").pvalue > 1e-3
    assert singles.std() == pytest.approx(0.21**0.5 if noise == "bernoulli" else 2, rel=0.04)
    assert singles.mean() == pytest.approx(0.3, abs=0.1)


@pytest.mark.parametrize("noise", ["gaussian", "bernoulli"])
def test_a_batch_can_be_too_large_to_draw_pull_by_pull(noise):
    totals, _ = bandits.LinearBandit(ARMS, THETA, noise=noise).pull([10**14, 10**14])
    assert totals / 10**14 == pytest.approx(THETA, abs=1e-6)


def test_bounded_noise_is_bounded():
    environment = bandits.LinearBandit(ARMS, [0, 0], noise="bounded")
    assert 1.7 < max(abs(environment.sample(0)) for _ in range(2000)) <= 3**0.5


def test_a_seed_fixes_the_rewards():
    first, second = (bandits.LinearBandit(ARMS, THETA, seed=seed) for seed in (1, 2))
    again = second.reseeded(1)
    assert first.sample(0) == again.sample(0) != second.sample(0)


def test_the_users_function_is_called_once_a_pull():
    rewards = iter([1, 2, 4])
    totals, squares = bandits.LiveBandit(ARMS, lambda arm: next(rewards)).pull([2, 1])
    assert (totals.tolist(), squares.tolist()) == ([3, 4], [5, 16])


def test_any_function_can_give_the_means():
    points = np.linspace(0, 3, 7)[:, None]
    assert bandits.FunctionBandit(points, np.sin).means == pytest.approx(np.sin(points[:, 0]))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bandits.LinearBandit(ARMS, [1]), "theta has 1 entries"),
        (lambda: bandits.LinearBandit(ARMS, [0, 2], noise="bernoulli"), "arm 1 has 2"),
        (lambda: bandits.LinearBandit(ARMS, THETA, noise="cauchy"), "noise must be"),
        (lambda: bandits.LinearBandit(ARMS, THETA, sigma=-1), "sigma"),
        (lambda: bandits.LinearBandit(ARMS, THETA).sample(-1), "arm must be"),
        (lambda: bandits.LinearBandit(ARMS, THETA).sample(2), "from 0 to 1"),
        (lambda: bandits.LinearBandit(ARMS, THETA).pull([1.5, 0]), "whole numbers"),
        (lambda: bandits.LiveBandit(ARMS, lambda arm: np.nan).pull([0, 1]), "at arm 1"),
        (lambda: bandits.LiveBandit(ARMS, lambda arm: None).pull([1, 0]), "not a number"),
        (lambda: bandits.FunctionBandit(ARMS, 3), "callable"),
    ],
)
def test_bad_input_is_named(make, cause):
    with pytest.raises(od.InputError, match=cause):
        make()
