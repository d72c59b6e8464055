"""What all four best-arm algorithms must do."""

import numpy as np
import pytest

import bandits
import optdesign as od

every = pytest.mark.parametrize(
    "kind", [bandits.DesignTracking, bandits.PhasedElimination, bandits.StaticXY, bandits.Oracle]
)


def make(kind, arms, theta, sigma=1.0, **options):
    return kind(arms, *([theta] if kind is bandits.Oracle else []), sigma=sigma, **options)


def play(kind, arms, theta, sigma=1.0, seed=0, budget=10**9, **options):
    environment = bandits.LinearBandit(arms, theta, sigma, seed)
    return bandits.run(make(kind, arms, theta, sigma, **options), environment, budget)


@every
@pytest.mark.parametrize(
    "instance",
    [od.instances.soare(3), od.instances.transductive(4), od.instances.multivariate(2, 2)],
    ids=["soare", "items that are not arms", "dependent columns"],
)
def test_the_best_item_is_found(kind, instance):
    outcome = play(kind, instance.arms, instance.theta, items=instance.items)
    assert outcome.best == outcome.leader == np.argmax(instance.items @ instance.theta)
    assert outcome.samples == sum(r.samples for r in outcome.rounds) == outcome.counts.sum()
    assert outcome.rounds[-1].survivors.tolist() == [outcome.best]


@every
def test_a_tie_ends_at_the_budget(kind):
    outcome = play(kind, np.eye(3), [0, 1, 1], budget=10**5)
    assert (outcome.finished, outcome.best, outcome.samples) == (False, None, 10**5)
    assert outcome.leader in (1, 2)
    assert "budget" in outcome.reason


def test_the_largest_budget_does_not_overflow():
    outcome = play(bandits.PhasedElimination, np.eye(2), [1, 1], budget=10**15)
    assert outcome.samples == 10**15
    with pytest.raises(od.TooLargeError):
        play(bandits.PhasedElimination, np.eye(2), [1, 1], budget=10**16)


@every
def test_epsilon_settles_a_tie(kind):
    assert play(kind, np.eye(4), [0, 1, 1, 1], epsilon=0.3).best in (1, 2, 3)


@every
def test_a_larger_budget_carries_on(kind):
    algorithm = make(kind, np.eye(2), [0, 0.5])
    environment = bandits.LinearBandit(np.eye(2), [0, 0.5])
    assert not bandits.run(algorithm, environment, max_samples=7).finished
    assert bandits.run(algorithm, environment).best == 1


@every
def test_identical_items_are_one_item(kind):
    assert play(kind, [[0, 1], [1, 0], [1, 0]], [2, 0]).best == 1
    alone = play(kind, [[1, 0], [1, 0]], [2, 0])
    assert (alone.best, alone.samples) == (0, 0)


@every
def test_items_need_only_differ_within_the_span_of_the_arms(kind):
    arms, theta = [[1, 0, 0], [0, 1, 0]], [0, 1, 5]
    assert play(kind, arms, theta, items=[[1, 0, 7], [0, 1, 7]]).best == 1
    with pytest.raises(od.NotEstimableError, match="item 1"):
        make(kind, arms, theta, items=[[1, 0, 7], [0, 1, 8]])


@every
def test_the_basis_does_not_matter(kind):
    sphere = od.instances.sphere(6, 3, seed=2)
    change = np.random.default_rng(0).normal(size=(3, 3)) * [1e-4, 1, 1e4]
    for seed in range(2):
        plain = play(kind, sphere.arms, sphere.theta, seed=seed)
        other = play(kind, sphere.arms @ change, np.linalg.solve(change, sphere.theta), seed=seed)
        assert other.samples == pytest.approx(plain.samples, rel=0.02)


@pytest.mark.parametrize("epsilon", [0, 0.02])
@pytest.mark.parametrize("scale", [1e-30, 1000, 1e30])
def test_tracking_is_free_of_the_rewards_units(scale, epsilon):
    soare = od.instances.soare(3)
    plain, scaled = (
        play(bandits.DesignTracking, soare.arms, soare.theta * s, sigma=s, epsilon=epsilon * s)
        for s in (1, scale)
    )
    assert scaled.counts.tolist() == plain.counts.tolist()


@every
def test_a_sigma_that_is_far_too_small_gives_no_answer(kind):
    environment = bandits.LinearBandit(np.eye(2), [0, 0.1], sigma=20)
    outcome = bandits.run(make(kind, np.eye(2), [0, 0.1]), environment)
    assert (outcome.finished, outcome.best) == (False, None)
    assert "void" in outcome.reason


def test_a_large_mean_is_not_mistaken_for_noise():
    assert play(bandits.DesignTracking, np.eye(2), [1e9, 1e9 + 0.1]).best == 1


@every
@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        (([1], [1]), "counts has 1"),
        (([1, -1], [1, 1]), "negative"),
        (([1, 0.5], [1, 1]), "whole"),
        (([1, 1], [1, np.nan]), "finite"),
        (([1, 0], [1, 1]), "not pulled"),
        (([2, 2], [4, 4], [8, 1]), "squared rewards"),
    ],
)
def test_a_bad_batch_changes_nothing(kind, batch, cause):
    algorithm = make(kind, np.eye(2), [0, 1])
    asked = algorithm.ask()
    with pytest.raises(od.InputError, match=cause):
        algorithm.tell(*batch)
    assert (algorithm.samples, algorithm.ask().tolist()) == (0, asked.tolist())


@pytest.mark.parametrize(
    "options",
    [
        {"delta": 0},
        {"delta": 1},
        {"sigma": 0},
        {"sigma": 1e-200},
        {"epsilon": -1},
        {"batch_size": 0},
        {"items": [[1]]},
    ],
    ids=str,
)
def test_bad_settings_are_named(options):
    with pytest.raises(od.InputError, match=next(iter(options))):
        bandits.DesignTracking(np.eye(2), **{"sigma": 1} | options)


def test_a_finished_algorithm_wants_nothing():
    algorithm = bandits.DesignTracking(np.eye(2), sigma=1)
    algorithm.tell([100, 100], [0, 500])
    assert (algorithm.best, algorithm.ask().tolist()) == (1, [0, 0])
    with pytest.raises(od.InputError, match="already stopped"):
        algorithm.tell([1, 1], [0, 0])


def test_the_yardsticks_follow_their_designs():
    soare = od.instances.soare(2, 0.1)
    for block in play(bandits.Oracle, soare.arms, soare.theta).rounds:
        assert block.weights == pytest.approx([0.04766, 0.95234, 0], abs=1e-5)
    for block in play(bandits.StaticXY, np.eye(4), [1, 0, 0, 0]).rounds:
        assert block.weights == pytest.approx([0.25] * 4)
