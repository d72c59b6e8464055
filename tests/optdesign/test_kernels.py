import numpy as np
import pytest
from sklearn.gaussian_process import kernels as sk
from sklearn.metrics.pairwise import rbf_kernel

import optdesign as od
from optdesign.kernels import RBF, Gram, Linear, Matern, Polynomial, embed

POINTS = np.random.default_rng(0).uniform(-1, 1, size=(40, 3))
GRID = np.linspace(-1, 1, 41)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Linear(), sk.DotProduct(0)),
        (Polynomial(3, offset=4), sk.DotProduct(2) ** 3),
        (RBF(0.7), sk.RBF(0.7)),
        (RBF([0.5, 1, 2]), sk.RBF([0.5, 1, 2])),
        *[(Matern(0.7, nu), sk.Matern(0.7, nu=nu)) for nu in (0.5, 1.5, 2.5, 0.8, 4.2)],
    ],
)
def test_kernels_are_those_of_scikit_learn(ours, theirs):
    assert ours(POINTS, POINTS[:9]) == pytest.approx(theirs(POINTS, POINTS[:9]), abs=1e-12)


@pytest.mark.parametrize("nu", [0.5, 2.5, 3.3, 25])
def test_matern_is_one_nearby_and_zero_far_away(nu):
    assert Matern(1, nu)([0.0], [0, 1e-200, 1e-15, 1e90])[0] == pytest.approx([1, 1, 1, 0])


def test_distances_lose_no_digits_far_from_the_origin():
    assert RBF(0.3)([2.0**40], [2.0**40 + 0.25]).item() == pytest.approx(
        np.exp(-0.5 * (0.25 / 0.3) ** 2), rel=1e-14
    )


@pytest.mark.parametrize("variables", [1, 2, 3, 4])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_functions_of_two_vectors_and_of_two_matrices_both_work(variables, count):
    points = np.random.default_rng(1).normal(size=(count, variables))
    for kernel in (np.dot, lambda x, y: np.sum(x * y), lambda x, y: x @ y.T, sk.DotProduct(0)):
        assert Gram(kernel, points)(points, points) == pytest.approx(points @ points.T)


@pytest.mark.parametrize(
    "kernel", [RBF(0.3), RBF(30), Matern(0.3), Matern(2, nu=7.7), Polynomial(9), sk.RBF(0.3)]
)
def test_features_have_the_kernel_as_inner_product(kernel):
    items = np.linspace(-2, 2, 300)[:, None]
    space = embed(kernel, GRID, items)
    features, points = np.vstack([space.arms, space.items]), np.vstack([GRID[:, None], items])
    matrix = kernel(points, points)
    scale = np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    assert (np.abs(features @ features.T - matrix) / scale).max() < 1e-12


def test_a_kernel_with_rounding_noise_is_not_mistaken_for_an_indefinite_one():
    points = 30 + np.linspace(0, 1, 200)[:, None]
    space = embed(lambda x, y: rbf_kernel(x, y, gamma=8), points)
    assert np.abs(space.arms @ space.arms.T - RBF(0.25)(points, points)).max() < 1e-9


@pytest.mark.parametrize(
    ("kernel", "rank"), [(Linear(), 3), (Polynomial(2), 10), (Polynomial(4), 35)]
)
def test_a_kernel_of_finite_rank_gives_that_many_features(kernel, rank):
    points = np.random.default_rng(rank).uniform(-1, 1, size=(300, 3))
    assert embed(kernel, points).arms.shape == (300, rank)


def test_identical_points_get_identical_features():
    space = embed(RBF(0.3), GRID, items=GRID[[7, 7]])
    assert np.array_equal(space.items, space.arms[[7, 7]])


def test_a_kernel_that_vanishes_gives_zero_features():
    assert not embed(Linear(), [0.0, 0.0]).arms.any()
    assert embed(Linear(), [0.0, 2.0]).arms.tolist() == [[0], [2]]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda x, y: np.tanh(2 * x @ y.T + 1), "positive semidefinite"),
        (lambda x, y: -x @ y.T, "positive semidefinite"),
        (lambda x, y: 1e-30 * np.linalg.norm(x - y), "positive semidefinite"),
        (lambda x, y: RBF(1)(x, y + 0.1), "differs"),
        (lambda x, y: np.nan, "finite"),
        (lambda x: 1.0, "two points"),
        (lambda x, y: x * y, "two points"),
        (sk.RBF() + sk.WhiteKernel(), "ridge"),
        (RBF, "callable"),
        ("rbf", "callable"),
        (RBF([1, 2]), "bandwidth"),
    ],
)
def test_what_is_not_a_kernel_is_refused(kernel, message):
    with pytest.raises(od.InputError, match=message):
        embed(kernel, POINTS)


@pytest.mark.parametrize(
    "build",
    [
        lambda: RBF(0),
        lambda: RBF([1, -1]),
        lambda: Matern(np.nan),
        lambda: Matern(1, nu=0),
        lambda: Matern(1, nu=200),
        lambda: Polynomial(0),
        lambda: Polynomial(2, offset=-1),
        lambda: embed(RBF(), GRID).prior(0),
        lambda: embed(RBF(), GRID).prior(1e-15),
        lambda: embed(RBF(), GRID, items=POINTS),
        lambda: embed(RBF(), GRID).directions(GRID**2),
        lambda: embed(RBF(), GRID).directions([1, 2]),
        lambda: embed(RBF(), [0, 0, 1]).directions([3, 2, 1]),
        lambda: embed(RBF(), np.arange(20_000.0)),
    ],
)
def test_bad_settings_are_refused(build):
    with pytest.raises(od.InputError):
        build()


def covariance(kernel, points, counts, items, ridge):
    """Ridge regression's covariance at the items, by the kernel identity and with no features."""
    used = counts > 0
    across = kernel(points[used], items)
    inner = kernel(points[used], points[used]) + np.diag(ridge / counts[used])
    return (kernel(items, items) - across.T @ np.linalg.solve(inner, across)) / ridge


@pytest.mark.parametrize("kernel", [RBF(0.4), Matern(0.5)])
@pytest.mark.parametrize("criterion", ["G", "XY", "rho"])
def test_designs_on_features_have_the_kernels_own_variances(kernel, criterion):
    items, ridge, runs = np.linspace(-0.93, 1.1, 12), 0.5, 60
    values = np.sin(2 * items)
    space = embed(kernel, GRID, items)
    goal = {
        "G": od.G(space.items),
        "XY": od.XY(space.items),
        "rho": od.Minimax(space.directions(values)),
    }[criterion]
    design = od.solve(od.Problem(space.arms, goal, prior=space.prior(ridge), runs=runs))

    def value(weights):
        joint = runs * covariance(kernel, GRID, runs * weights, items, ridge)
        pairs = np.add.outer(joint.diagonal(), joint.diagonal()) - 2 * joint
        gaps = values.max() - values
        ratios = pairs[values.argmax(), gaps > 0] / gaps[gaps > 0] ** 2
        return {"G": joint.diagonal().max(), "XY": pairs.max(), "rho": ratios.max()}[criterion]

    assert design.value == pytest.approx(value(design.weights), rel=1e-8)
    assert design.gap <= 1e-8
    assert len(design.support) < len(GRID)
    others = np.random.default_rng(0).dirichlet(np.ones(len(GRID)), size=20)
    assert all(design.lower <= value(0.9 * design.weights + 0.1 * other) for other in others)


def test_directions_from_values_give_rho_star_of_the_function():
    space = embed(RBF(0.4), GRID[::4])
    theta = space.arms[7] - 0.5 * space.arms[1]  # the function k(·, x₇) − k(·, x₁)/2
    options = {"prior": space.prior(1), "runs": 100}
    by_values = od.Minimax(space.directions(space.items @ theta))
    assert od.solve(od.Problem(space.arms, by_values, **options)).value == pytest.approx(
        od.solve(od.Problem(space.arms, od.RhoStar(theta), **options)).value, rel=1e-7
    )


@pytest.mark.parametrize("kernel", [RBF(1), Matern(0.5, nu=0.5), Polynomial(3), sk.RBF(1)])
def test_the_error_of_many_points_is_about_the_true_one(kernel):
    points = np.random.default_rng(2).uniform(-1, 1, size=(1200, 2))
    space = embed(kernel, points)
    true = np.abs(space.arms @ space.arms.T - kernel(points, points)).max()
    assert true <= 3 * space.error <= 1e-11


def test_a_users_kernel_is_checked_at_every_pair():
    def flawed(left, right):  # right but for one pair of points, neither of which is a pivot
        at = (np.add.outer(left[:, 0], right[:, 0]) == 1201) & (np.abs(left - right.T) == 1)
        return left @ right.T + 1000.0 * at

    with pytest.raises(od.InputError, match="positive semidefinite"):
        embed(flawed, np.arange(1000.0))
