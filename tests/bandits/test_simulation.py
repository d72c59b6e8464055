import math

import joblib
import numpy as np
import pytest

import bandits
import optdesign as od

ARMS = np.eye(3)
WORLD = bandits.LinearBandit(ARMS, [1, 0.4, 0.4], sigma=2)


def tracking(**options):
    return bandits.DesignTracking(ARMS, **{"sigma": 2} | options)


def samples(**options):
    return bandits.simulate(tracking(), WORLD, 4, **options)["DesignTracking"].samples.tolist()


def test_the_figures_are_those_of_the_runs():
    summary = bandits.simulate({"mine": tracking()}, WORLD, 5, seed=3)["mine"]
    seeds = np.random.SeedSequence(3).spawn(5)
    pulls = [bandits.run(tracking(), WORLD.reseeded(seed)).samples for seed in seeds]
    assert summary.samples.tolist() == pulls
    assert summary.standard_error == pytest.approx(np.std(pulls, ddof=1) / math.sqrt(5))
    rho = (1 + math.sqrt(2)) ** 2 / 0.6**2
    assert summary.ratio == pytest.approx(np.mean(pulls) / (2 * 4 * rho * 0.9 * math.log(19)))


def test_workers_change_nothing():
    assert samples(workers=2) == samples() != samples(seed=1)


def test_it_runs_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config(backend="dask", n_jobs=-1),
    ):
        remote = samples()
    assert stream.data
    assert remote == samples()


def test_wrong_answers_are_counted():
    # The model cannot see that the middle point is best, and answers with an end.
    line = [[1, 0], [1, 1], [1, 2]]
    hill = bandits.FunctionBandit(line, lambda x: [0, 9, 3][int(x[1])])
    result = bandits.simulate(
        {eps: bandits.PhasedElimination(line, sigma=1, epsilon=eps) for eps in (0, 6)}, hill, 3
    )
    assert (result["0"].error_rate, result["6"].error_rate) == (1, 0)
    assert result["0"].ratio is None


@pytest.mark.parametrize(
    ("options", "world"),
    [
        ({"delta": 0.5}, WORLD),
        ({"epsilon": 0.1}, WORLD),
        ({}, bandits.LinearBandit(ARMS, [1, 0, 0], noise="bernoulli")),
        ({}, bandits.LinearBandit(ARMS, [1, 1, 0])),
    ],
)
def test_no_lower_bound_is_given_where_none_applies(options, world):
    result = bandits.simulate(tracking(**options), world, 1, max_samples=50)
    assert result["DesignTracking"].lower_bound is None


def test_unfinished_runs_give_no_ratio():
    result = bandits.simulate(tracking(), WORLD, 2, max_samples=5)
    assert (result["DesignTracking"].unfinished, result["DesignTracking"].ratio) == (2, None)
    assert "≥ 5" in str(result)


def test_a_horizon_gives_regret():
    summary = bandits.simulate(bandits.LinUCB(ARMS, sigma=2), WORLD, 2, horizon=1500)["LinUCB"]
    world = WORLD.reseeded(np.random.SeedSequence(0).spawn(2)[1])
    trace = bandits.run(bandits.LinUCB(ARMS, sigma=2), world, horizon=1500)
    assert summary.steps[[0, -1]].tolist() == [1, 1500]
    assert summary.regret[1, -1] == pytest.approx(0.6 * trace.counts[1:].sum())


def test_misuse_is_named():
    used = tracking()
    used.tell([1, 1, 1], [0, 0, 0])
    for arguments, options, cause in [
        ((bandits.DesignTracking, WORLD), {}, "Expected an algorithm"),
        (([tracking(), tracking()], WORLD), {}, "same name"),
        ((used, WORLD), {}, "already seen"),
        ((tracking(), bandits.LiveBandit(ARMS, sum)), {}, "true means"),
        ((tracking(), bandits.LinearBandit(np.eye(2), [1, 0])), {}, "has 3 arms"),
        ((tracking(), WORLD), {"horizon": 5}, "stops by itself"),
        ((bandits.LinUCB(ARMS, sigma=1), WORLD), {}, "give it a horizon"),
        ((tracking(), WORLD), {"runs": 0}, "runs"),
    ]:
        with pytest.raises(od.InputError, match=cause):
            bandits.simulate(*arguments, **options)
