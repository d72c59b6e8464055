"""Does some design within tol of optimal round to the printed weights?"""

import dataclasses
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import optdesign as od
from tests import families


def rounds_to(weights, printed, decimals):
    is_near = np.abs(weights - printed).max() <= 0.5 * 10.0**-decimals + 1e-15
    return is_near and weights.min() >= 0 and weights.sum() == pytest.approx(1, abs=1e-13)


def test_a_weight_that_prints_as_zero_may_be_all_that_makes_the_value_finite():
    soare = od.instances.soare(angle=1e-3)
    problem = od.Problem(soare.arms, od.RhoStar(soare.theta))
    verdict = od.verify(problem, [0.000, 1.000, 0.000], decimals=3)
    assert (verdict.status, verdict.value) == ("optimal", np.inf)
    assert rounds_to(verdict.unrounded, [0, 1, 0], 3)
    assert od.verify(problem, verdict.unrounded).status == "optimal"
    assert "rounds to these weights" in str(verdict)
    assert od.verify(problem, [0, 1, 0]).status == "suboptimal"
    assert od.verify(problem, [0, 1, 0], decimals=4).status == "suboptimal"


def test_the_best_rounding_is_at_the_edge_of_the_box():
    # The value is 1/(w(1 − w)), and the w nearest to ½ that prints as 0.3 is 0.35.
    problem = od.Problem(np.eye(2), od.XY())
    verdict = od.verify(problem, [0.3, 0.7], decimals=1)
    low, high = verdict.unrounded_efficiency
    assert low <= Fraction(91, 100) <= high <= low + 1e-8
    assert verdict.unrounded == pytest.approx([0.35, 0.65])
    assert verdict.efficiency[0] == pytest.approx(0.84)
    tols = (9 / 91 - 1e-9, 9 / 91, 9 / 91 + 1e-9)
    statuses = [od.verify(problem, [0.3, 0.7], tol, decimals=1).status for tol in tols]
    assert statuses == ["suboptimal", "undecided", "optimal"]


def test_any_of_many_optima_will_do():
    problem = od.Problem([[1, 0], [1, 0], [0, 1]], od.D())
    assert od.verify(problem, [0.13, 0.38, 0.5], decimals=2).status == "optimal"
    assert od.verify(problem, [0.13, 0.39, 0.49], decimals=2).status == "suboptimal"


@pytest.mark.parametrize(
    ("printed", "point"), [([0.5, 0.4], [0.55, 0.45]), ([0.6, 0.5], [0.55, 0.45])]
)
def test_a_box_may_hold_a_single_design(printed, point):
    verdict = od.verify(od.Problem(np.eye(2), od.XY()), printed, decimals=1)
    assert verdict.unrounded == pytest.approx(point)
    assert verdict.unrounded_efficiency == pytest.approx((0.99, 0.99))


@pytest.mark.parametrize("seed", range(33))
def test_the_box_agrees_with_the_same_bounds_as_plain_constraints(seed):
    rng = np.random.default_rng(seed)
    arms = rng.normal(size=(12, 3))
    kinds = [od.D(), od.A(), od.E(), od.XY(), od.RhoStar(rng.normal(size=3)), od.C(arms[0])]
    problem = families.with_options(od.Problem(arms, kinds[seed % 6]), rng)
    other = od.solve(dataclasses.replace(problem, criterion=od.C(arms[1])), "newton", 1e-4)
    decimals, optimum = 1 + seed % 4, od.solve(problem, "newton")
    printed = np.round(0.7 * optimum.weights + 0.3 * other.weights, decimals)
    half = 0.5 * 10.0**-decimals
    box = LinearConstraint(np.eye(12), printed - half, printed + half)
    boxed = dataclasses.replace(problem, constraints=(*problem.constraints, box))
    expected = optimum.value / od.solve(boxed, "newton", 1e-7).value

    verdict = od.verify(problem, printed, decimals=decimals)
    assert verdict.unrounded_efficiency == pytest.approx((expected, expected), rel=2e-6)
    assert rounds_to(verdict.unrounded, printed, decimals)
    assert od.verify(problem, verdict.unrounded).status == verdict.status
    assert od.verify(problem, np.round(optimum.weights, decimals), decimals=decimals)


@pytest.mark.parametrize("costs", [None, np.repeat([1, 2], 2000)])
def test_thousands_of_printed_weights(costs):
    # Each group of copies can gain or lose 2000 halves of the last digit, which is 0.1.
    problem = od.Problem(np.repeat(np.eye(2), 2000, axis=0), od.A(), costs=costs)
    verdict = od.verify(problem, np.repeat([0.0001, 0.0004], 2000), decimals=4)
    price = 1 if costs is None else 2
    expected = (1 + price**0.5) ** 2 / ((1 / 0.3 + 1 / 0.7) * (0.3 + 0.7 * price))
    assert verdict.status == "suboptimal"
    assert verdict.unrounded_efficiency == pytest.approx((expected, expected), rel=1e-7)


def test_printing_may_break_a_constraint_that_the_design_kept():
    problem = od.Problem(np.eye(2), od.A(), max_weight=["1/6", 1])
    verdict = od.verify(problem, [0.17, 0.83], decimals=2)
    assert verdict.status == "optimal"
    assert verdict.efficiency[0] > 1
    assert "max_weight of arm 0" in verdict.notes[0]
    with pytest.raises(od.InfeasibleError, match="no design that rounds to them"):
        od.verify(problem, [0.18, 0.82], decimals=2)
    quota = od.Problem(np.eye(3), od.A(), constraints=LinearConstraint([1, 1, 0], 0, 0.5))
    with pytest.raises(od.InfeasibleError, match="no design that rounds to them"):
        od.verify(quota, [0.26, 0.26, 0.48], decimals=2)


@pytest.mark.parametrize("decimals", [2, 3, 6, 9, 12])
@pytest.mark.parametrize("kind", ["equal", "below", "touching"])
def test_rounding_in_floats_never_empties_a_box_that_holds_a_design(kind, decimals):
    rng = np.random.default_rng(decimals)
    for _ in range(4):
        weights = (rng.dirichlet(np.ones(3), 3) / 3).ravel()
        groups = np.repeat(np.eye(3), 3, axis=1)  # the three rows are dependent, given the sum
        rule = LinearConstraint(groups, 1 / 3 if kind == "equal" else 0, 1 / 3)
        printed = weights.round(decimals)
        if kind == "touching":
            weights[0] = printed[0] + 0.5 * 10.0**-decimals
            weights[1:] *= (1 - weights[0]) / weights[1:].sum()
            printed[1:] = weights[1:].round(decimals)
            rule = LinearConstraint(np.eye(9)[0], weights[0], weights[0])
        problem = od.Problem(rng.normal(size=(9, 3)), od.G(), constraints=rule)
        verdict = od.verify(problem, printed, decimals=decimals)
        assert verdict.status == "suboptimal"
        assert rounds_to(verdict.unrounded, printed, decimals)
        assert verdict.unrounded_efficiency[1] >= od.verify(problem, weights).efficiency[0]


def test_a_constraint_may_leave_the_box_no_design_with_a_finite_value():
    rule = LinearConstraint([1, -1, -10, 0], 0, np.inf)  # 0.45 and 0.45 leave nothing for arm 2
    problem = od.Problem([[1, 0], [1, 0], [0, 1], [1, 0]], od.A(), constraints=rule)
    verdict = od.verify(problem, [0.4, 0.5, 0, 0.1], decimals=1)
    assert verdict.status == "suboptimal"
    assert verdict.unrounded_efficiency[1] < 1e-6


@pytest.mark.parametrize(
    ("weights", "decimals", "message"),
    [
        ([47.7, 52.3], 1, "Divide percentages by 100"),
        ([0.4, 0.5], 2, "they sum to 0.9"),
        ([0.4766, 0.5234], 3, "arm 0 is 0.4766, which has more than 3 decimals"),
        ([0.5, 0.5], -1, "decimals must be a whole number"),
        ([0.5, 0.5], 13, "the limit is 12"),
    ],
)
def test_weights_that_nothing_rounds_to_are_refused(weights, decimals, message):
    with pytest.raises(od.InputError, match=message):
        od.verify(od.Problem(np.eye(2), od.XY()), weights, decimals=decimals)
