import itertools

import numpy as np
import pytest

import optdesign as od
from optdesign.caratheodory import steps
from tests.reference import information, variances


def growth(arms, before, after):
    """Return c such that the new information is c times the old, or fail."""
    old, new = information(arms, before / before.sum()), information(arms, after)
    factor = np.trace(new) / np.trace(old)
    assert new == pytest.approx(factor * old, abs=1e-11 * np.abs(new).max())
    return factor


@pytest.mark.parametrize(("n", "d", "rank"), [(5, 1, 1), (7, 3, 3), (60, 5, 3), (5000, 6, 6)])
def test_any_weights_come_down_to_the_bound_and_lose_nothing(n, d, rank):
    rng = np.random.default_rng(n)
    arms, weights = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d)), rng.random(n) ** 8
    sparse = od.sparsify(arms, weights)
    assert np.count_nonzero(sparse) <= rank * (rank + 1) // 2
    assert sparse.sum() == pytest.approx(1) and sparse.min() >= 0
    assert growth(arms, weights, sparse) >= 1 - 1e-12


@pytest.mark.parametrize(
    ("arms", "most"),
    [
        (np.vander(np.linspace(-1, 1, 400), 6), 11),
        (np.array(list(itertools.product([-1.0, 1.0], repeat=7))), 22),
        (np.vstack([np.eye(40), -np.eye(40), np.zeros((1, 40))]), 40),
    ],
)
def test_the_support_stops_at_the_rank_of_the_moments(arms, most):
    sparse = od.sparsify(arms, np.ones(len(arms)))
    assert np.count_nonzero(sparse) <= most
    assert growth(arms, np.ones(len(arms)), sparse) >= 1 - 1e-12


def test_tiny_weights_keep_their_directions():
    rng = np.random.default_rng(0)
    arms = np.vstack([np.eye(3)[[0, 1]], rng.normal(size=(40, 3))])
    weights = np.append([1, 1], np.full(40, 1e-14))
    before = variances(arms, weights / weights.sum(), np.eye(3))
    assert (variances(arms, od.sparsify(arms, weights), np.eye(3)) <= before * (1 + 1e-10)).all()


def test_zero_arms_keep_one_weight():
    assert sorted(od.sparsify(np.zeros((9, 2)), np.ones(9))) == [0] * 8 + [1]


def test_each_step_removes_an_arm():
    arms = np.random.default_rng(1).normal(size=(8, 2))
    path = list(steps(arms, np.ones(8)))
    assert [np.count_nonzero(weights) for weights in path] == [7, 6, 5, 4, 3]
    factors = [growth(arms, np.ones(8), weights) for weights in path]
    assert factors == sorted(factors) and factors[0] >= 1
