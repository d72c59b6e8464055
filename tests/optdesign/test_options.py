import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import optdesign as od
from tests import families
from tests.reference import assert_encloses, assert_overlap, information

SOLVERS = ["auto", "newton"]
LINE = np.vander(np.linspace(-1, 1, 21), 2, increasing=True)


@pytest.mark.parametrize("solver", SOLVERS)
def test_costs_enter_by_their_square_roots(solver):
    costs = np.array([1.0, 4.0, 900.0])
    design = od.solve(od.Problem(np.eye(3), od.A(), costs=costs), solver=solver)
    assert_encloses(design, 33**2)
    assert design.weights == pytest.approx(costs**-0.5 / (costs**-0.5).sum(), abs=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_cap_fills_the_ends_of_a_line_first(solver):
    design = od.solve(od.Problem(LINE, od.C([0, 1]), max_weight="1/4"), solver=solver)
    assert_encloses(design, 2 / (1 + LINE[1, 1] ** 2))
    assert design.support.tolist() == [0, 1, 19, 20]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("criterion", [od.XY(), od.D(), od.E(), od.I()])
def test_caps_that_leave_one_design_give_it(criterion, solver):
    problem = od.Problem(LINE, criterion, max_weight="1/21", costs=np.arange(1, 22))
    design = od.solve(problem, solver=solver)
    assert design.weights == pytest.approx(np.ones(21) / 21, abs=1e-12)
    assert design.value == pytest.approx(od.evaluate(problem, np.ones(21)), rel=1e-10)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("bounds", [(-np.inf, 0.1), (0.1, 0.1), (0.05, 0.1)])
def test_a_binding_constraint_moves_the_optimum(bounds, solver):
    rule = LinearConstraint([1, 0, 0], *bounds)
    design = od.solve(od.Problem(np.eye(3), od.A(), constraints=[rule, rule]), solver=solver)
    assert_encloses(design, 10 + 2 / 0.45)


@pytest.mark.parametrize("solver", SOLVERS)
def test_earlier_runs_are_topped_up(solver):
    for prior in ({"prior_counts": [6, 2, 0]}, {"prior": np.diag([6, 2, 0])}):
        design = od.solve(od.Problem(np.eye(3), od.G(), runs=6, **prior), solver=solver)
        assert_encloses(design, 6 / 4)
        assert design.weights == pytest.approx([0, 2 / 6, 4 / 6], abs=1e-6)


def test_a_prior_makes_a_direction_estimable():
    problem = od.Problem([[1, 0]], od.C([1, 1]), prior=[[0, 0], [0, 2]], runs=4)
    assert_encloses(od.solve(problem), 1 + 2)


def test_a_prior_in_raw_units_equals_the_runs_that_gave_it():
    arms = np.vander(np.arange(2015, 2026), 3)
    for counts in ([2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 3], [5] + [0] * 10):
        options = [{"prior_counts": counts}, {"prior": (arms.T * counts) @ arms}]
        assert_overlap(*(od.solve(od.Problem(arms, od.I(), runs=9, **kind)) for kind in options))


@pytest.mark.parametrize("solver", SOLVERS)
def test_arms_that_constraints_forbid_do_not_count_toward_the_span(solver):
    options = [{"constraints": LinearConstraint([0, 0, 1], ub=0)}, {"max_weight": [1, 1, 0]}]
    for forbid in options:
        design = od.solve(od.Problem(np.eye(3), od.C([1, 1, 0]), **forbid), solver=solver)
        assert_encloses(design, 4)
        with pytest.raises(od.NotEstimableError, match=r"item 2.*constraints allow"):
            od.solve(od.Problem(np.eye(3), od.G(), **forbid), solver=solver)


@pytest.mark.parametrize("solver", ["auto", "newton", "SCS"])
@pytest.mark.parametrize(
    "options",
    [
        {"max_weight": 0.3},
        {"constraints": LinearConstraint([1, 0, 0], lb=1.5)},
        {"constraints": LinearConstraint([[1, 0, 0], [0, 1, 0]], lb=0.6)},
        {"constraints": LinearConstraint([[1, 0, 0], [0, 1, 0]], lb=0.5 + 1e-9)},
        {"constraints": LinearConstraint([1, 1, 0], ub=0.5), "max_weight": 0.4},
    ],
)
def test_infeasibility_is_reported_as_such(options, solver):
    with pytest.raises(od.InfeasibleError, match="infeasible"):
        od.solve(od.Problem(np.eye(3), od.G(), **options), solver=solver)


def test_a_constraint_may_leave_very_little_room():
    rule = LinearConstraint([1, 0, 0], ub=1e-9)
    design = od.solve(od.Problem(np.eye(3), od.A(), constraints=rule), solver="newton")
    assert_encloses(design, 1e9 + 4 / (1 - 1e-9))


@pytest.mark.parametrize("criterion", [od.D(), od.A(), od.E()])
def test_every_option_at_once_agrees_with_a_program_written_by_hand(criterion):
    rng = np.random.default_rng(0)
    arms, costs, row = rng.normal(size=(15, 3)), rng.uniform(0.5, 2, 15), rng.normal(size=15)
    counts, rule = rng.integers(0, 2, 15), LinearConstraint(row, lb=0.3)
    problem = od.Problem(
        arms, criterion, max_weight=0.2, constraints=rule, costs=costs, prior_counts=counts, runs=30
    )
    runs = cp.Variable(15, nonneg=True)
    matrix = arms.T @ cp.diag(runs) @ arms + information(arms, counts) / 30
    goals = {
        "D": cp.exp(-cp.log_det(matrix) / 3),
        "A": cp.tr_inv(matrix),
        "E": cp.inv_pos(cp.lambda_min(matrix)),
    }
    rules = [costs @ runs == 1, runs <= 0.2 * cp.sum(runs), row @ runs >= 0.3 * cp.sum(runs)]
    value = cp.Problem(cp.Minimize(goals[criterion.name]), rules).solve(solver="CLARABEL")
    assert od.solve(problem, solver="newton").value == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize("cap", [1e-2, 1e-3])
def test_a_small_cap_on_many_arms_is_met(cap):
    sphere = od.instances.sphere(4000, 4)
    design = od.solve(od.Problem(sphere.arms, od.RhoStar(sphere.theta), max_weight=cap))
    families.check(design)
    assert len(design.support) >= 1 / cap
