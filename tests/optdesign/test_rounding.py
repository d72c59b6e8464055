import itertools
import pickle

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import optdesign as od
from tests import families
from tests.cases import FINITE, hard_problem
from tests.classical import N_RUN_RECORDS, grid, log_det, quadratic


def solved(arms, criterion, **options):
    return od.solve(od.Problem(arms, criterion, **options), "newton")


LINE = solved([[1, -1], [1, 0], [1, 1]], od.D())


@pytest.mark.parametrize(("model", "factors", "runs", "record"), N_RUN_RECORDS)
def test_the_default_search_matches_the_best_peer(model, factors, runs, record):
    arms = model(factors)
    design = solved(arms, od.D())
    for seed in range(2):
        plan = od.round_design(design, runs, seed=seed)
        assert plan.counts.sum() == runs
        assert log_det(arms, plan.counts) >= record - 5e-5


def small_case(seed):
    """A problem on six arms with some of every option, and the arguments of its plan."""
    rng = np.random.default_rng(seed)
    arms, runs = rng.integers(-9, 10, (6, 3)), int(rng.integers(2, 6))
    flat = np.array([arms[0] + arms[1], arms[0]])
    kinds = [od.D(), od.A(), od.E(), od.G(), od.I(), od.XY(), od.RhoStar(rng.normal(size=3))]
    kinds += [od.C(flat[0]), od.L(flat), od.Minimax(flat)]
    options, size, chosen = {}, {"runs": runs}, rng.random(6) < 0.3
    if chosen[0]:
        options["max_weight"] = 0.55
    if chosen[1]:
        row = rng.integers(0, 3, 6)
        level = row[rng.integers(6, size=runs)].mean()
        options["constraints"] = LinearConstraint(row, rng.choice([level, -np.inf]), level)
    if chosen[2] or chosen[3]:
        options["costs"] = rng.uniform(1, 2, 6)
    if chosen[3]:
        size = {"budget": runs + 0.9}
    if chosen[4]:
        options |= {
            "prior_counts": rng.multinomial(2, [1 / 6] * 6),
            "runs": next(iter(size.values())),
        }
    if chosen[5]:
        size["max_count"] = 1
    return od.Problem(arms, kinds[seed % 10], **options), size, runs


def plain_value(problem, counts, scale):
    """The criterion from its definition, for the information ``counts / scale``."""
    shares = counts / scale
    if problem.prior_counts is not None:
        shares = shares + problem.prior_counts / float(problem.runs)
    return od.evaluate(od.Problem(problem.arms, problem.criterion), shares) / shares.sum()


def is_allowed(problem, counts, size):
    shares = counts / counts.sum()
    return (
        counts.max() <= size.get("max_count", np.inf)
        and (problem.max_weight is None or (shares <= problem.max_weight).all())
        and all(min(rule.residual(shares)) >= -1e-12 for rule in problem.constraints)
        and ("budget" not in size or problem.costs @ counts <= size["budget"])
    )


@pytest.mark.parametrize("seed", range(40))
def test_small_plans_are_the_best_of_all(seed):
    problem, size, runs = small_case(seed)
    costs = np.ones(6) if problem.costs is None else problem.costs
    totals = range(1, runs + 1) if "budget" in size else [runs]
    picks = (itertools.combinations_with_replacement(range(6), total) for total in totals)
    plans = [np.bincount(pick, minlength=6) for pick in itertools.chain(*picks)]
    values = [
        plain_value(problem, counts, size.get("budget", costs @ counts))
        for counts in plans
        if is_allowed(problem, counts, size)
    ]
    if min(values, default=np.inf) == np.inf:
        with pytest.raises((od.NotEstimableError, od.InfeasibleError)):
            od.round_design(od.solve(problem, "newton"), **size)
        return
    design = od.solve(problem, "newton")
    plan = od.round_design(design, **size)
    assert is_allowed(problem, plan.counts, size)
    assert plan.runs in totals
    assert plan.value == pytest.approx(min(values), rel=1e-7)
    assert plan.efficiency == pytest.approx((design.value / min(values),) * 2, rel=1e-6)


@pytest.mark.parametrize("seed", range(22))
def test_no_plan_is_worse_than_the_apportionment_bound(seed):
    design = od.solve(families.problem(seed), "newton")
    runs = 2 * len(design.support) + seed
    plan = od.round_design(design, runs, effort=0.02)
    assert plan.runs == runs
    assert 1 - len(design.support) / runs <= plan.efficiency[0] <= plan.efficiency[1] <= 1


@pytest.mark.parametrize("case", FINITE, ids=lambda case: case["name"])
def test_tiny_weights_that_estimability_needs_get_a_run(case):
    design = od.solve(hard_problem(case), "newton")
    for runs in (design.rank, 50):
        plan = od.round_design(design, runs, effort=0.2)
        assert plan.value == od.evaluate(design.problem, plan.counts) < np.inf


@pytest.mark.parametrize("criterion", [od.D(), od.A(), od.E(), od.G(), od.XY()])
def test_runs_may_be_fewer_than_the_support(criterion):
    design = solved(quadratic(4), criterion)
    plan = od.round_design(design, 15, effort=0.05)
    assert len(design.support) > 15 == np.linalg.matrix_rank(quadratic(4)[plan.support])


def test_runs_may_be_fewer_than_the_parameters():
    arms = np.vander(np.linspace(-1, 1, 9), 4, increasing=True)
    # The optimum for the slope at zero takes four points, yet a quadratic's needs only the ends.
    slope = od.round_design(solved(arms[:, :3], od.C([0, 1, 0])), 2)
    assert slope.support.tolist() == [0, 8]
    design = solved(arms, od.C([0, 1, 0, 0]))
    with pytest.raises(od.NotEstimableError, match="No plan of 2 runs was found"):
        od.round_design(design, 2)
    # Three points a, b and c estimate it if ab + bc + ca = 0.
    points = np.array([-2, 0, 1, 3, 6, 7])
    cubic = solved(np.vander(points, 4, increasing=True), od.C([0, 1, 0, 0]))
    assert points[od.round_design(cubic, 3).support].tolist() == [-2, 3, 6]


def test_too_few_runs_are_refused_with_the_number_needed():
    with pytest.raises(od.NotEstimableError, match="at least 10 different arms"):
        od.round_design(solved(quadratic(3), od.I()), 9)
    made = np.bincount([0, 5, 11, 26], minlength=27)
    design = solved(quadratic(3), od.D(), prior_counts=made, runs=6)
    assert np.linalg.matrix_rank(quadratic(3)[od.round_design(design).counts + made > 0]) == 10
    with pytest.raises(od.NotEstimableError, match="at least 6 different arms"):
        od.round_design(design, 5)


def test_a_prior_is_weighed_against_the_runs_of_the_plan():
    design = solved(np.eye(2), od.A(), prior_counts=[10, 0], runs=1000)
    plan = od.round_design(design, 14)
    assert plan.counts.tolist() == [2, 12]
    assert plan.problem.runs == 14
    assert plan.value == pytest.approx(14 * 2 / 12)
    assert plan.efficiency[0] == pytest.approx(1)


def test_balance_on_every_factor_needs_more_than_single_swaps():
    levels = grid([-1, 0, 1], 3)
    rows = np.array([levels[:, factor] == level for factor in range(3) for level in (-1, 0, 1)])
    design = solved(quadratic(3), od.D(), constraints=LinearConstraint(rows, 1 / 3, 1 / 3))
    plan = od.round_design(design, 12, effort=0.3)
    assert (rows @ plan.counts == 4).all()
    draws = np.random.default_rng(0).permuted(np.tile(np.arange(12) % 3, (300, 3, 1)), axis=2)
    others = [log_det(quadratic(3), np.bincount([9, 3, 1] @ draw, minlength=27)) for draw in draws]
    assert log_det(quadratic(3), plan.counts) >= max(others) - 1e-9
    with pytest.raises(od.InfeasibleError, match="No plan of 13 runs meets the constraints"):
        od.round_design(design, 13)
    assert (rows @ od.round_design(design, 3 * 10**9).counts == 10**9).all()


def test_replicates_are_capped():
    x = np.linspace(-1, 1, 21)
    design = solved(np.vander(x, 2), od.D())
    assert od.round_design(design, 6).support.tolist() == [0, 20]
    assert od.round_design(design, 6, max_count=1).support.tolist() == [0, 1, 2, 18, 19, 20]
    assert od.round_design(design, 21, max_count=1).counts.tolist() == [1] * 21
    assert od.round_design(design, 6, max_count=(x < 0.95) * 3).support.tolist() == [0, 19]
    capped = solved(np.eye(4), od.C([9, 9, 9, 1]), max_weight=0.29)
    assert od.round_design(capped, 100).counts.tolist() == [29, 29, 29, 13]


def test_a_budget_is_kept_and_what_is_left_counts_against_the_plan():
    plan = od.round_design(solved(np.eye(2), od.XY(), costs=[0.1, 0.4]), budget=0.6)
    assert plan.counts.tolist() == [2, 1]
    assert plan.efficiency[0] == pytest.approx(1)
    loose = od.round_design(solved(np.eye(2), od.XY(), costs=[2, 8], runs=13))
    assert (loose.counts.tolist(), loose.cost, loose.budget) == ([2, 1], 12, 13)
    assert loose.efficiency[0] == pytest.approx(12 / 13)


@pytest.mark.parametrize("budget", [70, 95, 125])
def test_one_dear_run_trades_against_thousands_of_cheap_ones(budget):
    design = solved(np.eye(2), od.C([1, 30]), costs=[30, 1 / 128])
    dear = np.arange(1, budget // 30 + 1)
    best = (1 / dear + 900 / (128 * (budget - 30 * dear))).min()
    assert od.round_design(design, budget=budget).value == pytest.approx(best * budget)


def test_many_candidates_and_many_runs():
    arms = np.random.default_rng(0).normal(size=(100_000, 5))
    design = solved(arms, od.D())
    assert od.round_design(design, 10**9).efficiency[0] >= 1 - 1e-7
    assert od.round_design(design, 10**12).runs == 10**12
    assert od.round_design(design, 8, effort=0.1).efficiency[0] > 0.9


def test_a_seed_fixes_the_plan():
    design, shares = solved(quadratic(3), od.A()), []
    plans = [od.round_design(design, 11, seed=4, effort=0.1, progress=shares.append) for _ in "ab"]
    assert plans[0].counts.tolist() == plans[1].counts.tolist()
    assert shares[-1] == 1


def test_a_plan_prints_pickles_and_can_be_verified():
    plan = pickle.loads(pickle.dumps(od.round_design(LINE, 3)))
    assert "[94.28%, 94.281%]" in str(plan)  # the root of 8/9
    assert "× arm 2" in plan._repr_html_()
    assert od.verify(plan.problem, plan).efficiency == pytest.approx(plan.efficiency)
    assert od.round_design(solved(np.eye(2), od.XY([[1, 0]])), 5).efficiency == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, od.InputError, "Give runs=N"),
        ({"runs": 2.5}, od.InputError, "runs must be a whole number"),
        ({"runs": 0}, od.InputError, "runs must be a whole number"),
        ({"runs": 10**30}, od.TooLargeError, "at most"),
        ({"runs": 4, "budget": 4}, od.InputError, "not both"),
        ({"budget": 4}, od.InputError, "needs a problem with costs"),
        ({"runs": 4, "max_count": 1}, od.InfeasibleError, "max_count allows a total of 3"),
        ({"runs": 4, "max_count": [1, 1.5, 2]}, od.InputError, "entry 1 is 1.5"),
        ({"runs": 4, "max_count": [4, 0, 0]}, od.NotEstimableError, "within its cap"),
        ({"runs": 4, "effort": 0}, od.InputError, "effort must be positive"),
        ({"runs": 4, "seed": -1}, od.InputError, "seed must be a whole number"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        od.round_design(LINE, **arguments)
    with pytest.raises(od.InputError, match="must come from solve"):
        od.round_design(LINE.weights, **arguments)
