"""Designs whose answer is a theorem, through ``solve``."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.polynomial import Chebyshev, Legendre

import optdesign as od
from tests.classical import log_det, quadratic

pytestmark = pytest.mark.parametrize("solver", ["auto", "newton"])


def polynomial(degree, support):
    """Return the support first, then a grid that stays clear of it, and their monomials."""
    others = np.linspace(-1, 1, 41)
    others = others[np.abs(others[:, None] - support).min(axis=1) > 0.01]
    return np.vander(np.append(support, others), degree + 1, increasing=True)


def extrema(degree):
    return np.cos(np.pi * np.arange(degree + 1) / degree)


@pytest.mark.parametrize(
    ("degree", "expected"), [(2, np.log(4 / 27)), (3, np.log(16 / 3125)), (4, -10.0549575728)]
)
def test_d_puts_equal_weight_on_the_lobatto_points(solver, degree, expected):
    arms = polynomial(degree, np.append(Legendre.basis(degree).deriv().roots(), [-1, 1]))
    design = od.solve(od.Problem(arms, od.D()), solver)
    assert -(degree + 1) * np.log(design.value) == pytest.approx(expected, abs=1e-7)
    assert log_det(arms, design.weights) == pytest.approx(expected, abs=1e-7)
    assert design.support.tolist() == list(range(degree + 1))
    assert design.weights[design.support] == pytest.approx(1 / (degree + 1), abs=1e-4)


@pytest.mark.parametrize(
    ("degree", "interior", "expected"),
    [
        (2, [0], 8),
        (3, [-0.463951, 0.463951], 37.5202592),
        (4, [-0.676779, 0, 0.676779], 188.6942226),
    ],
)
def test_a_for_polynomials(solver, degree, interior, expected):
    design = od.solve(od.Problem(polynomial(degree, np.append(interior, [-1, 1])), od.A()), solver)
    assert design.value == pytest.approx(expected, rel=2e-8)
    assert design.support.tolist() == list(range(degree + 1))


@pytest.mark.parametrize(("degree", "expected"), [(2, 5), (3, 25), (4, 129)])
def test_e_is_the_squared_length_of_chebyshevs_coefficients(solver, degree, expected):
    coefficients = Chebyshev.basis(degree).convert(kind=np.polynomial.Polynomial).coef
    assert coefficients @ coefficients == expected
    design = od.solve(od.Problem(polynomial(degree, extrema(degree)), od.E()), solver)
    assert design.lower <= expected * (1 + 1e-14)
    assert design.value == pytest.approx(expected, rel=1e-8)
    assert design.support.tolist() == list(range(degree + 1))


@pytest.mark.parametrize("degree", [2, 3, 4, 7])
def test_the_leading_coefficient_halves_the_weight_at_the_ends(solver, degree):
    leading = od.C(np.eye(degree + 1)[degree])
    design = od.solve(od.Problem(polynomial(degree, extrema(degree)), leading), solver)
    assert design.value == pytest.approx(4 ** (degree - 1), rel=1e-8)
    assert design.support.tolist() == list(range(degree + 1))
    shares = [0.5, *[1] * (degree - 1), 0.5]
    assert degree * design.weights[design.support] == pytest.approx(shares, abs=1e-3)


@pytest.mark.parametrize(
    ("factors", "determinant", "trace"),
    [
        (2, -4.471776419, 17.89217184),
        (3, -7.455395909, 29.92547550),
        (4, -10.744098718, 43.84194451),
    ],
)
def test_full_quadratics(solver, factors, determinant, trace):
    arms = quadratic(factors)
    d, a, e = (od.solve(od.Problem(arms, kind()), solver) for kind in (od.D, od.A, od.E))
    assert log_det(arms, d.weights) == pytest.approx(determinant, abs=2e-7)
    assert -arms.shape[1] * np.log(d.value) == pytest.approx(determinant, abs=2e-7)
    assert a.value == pytest.approx(trace, rel=2e-8)
    assert e.value == pytest.approx(5, rel=1e-8)
    # Kiefer and Wolfowitz: the D-optimal design is G-optimal, with the dimension for its value.
    assert od.evaluate(od.Problem(arms, od.G()), d.weights) == pytest.approx(arms.shape[1], 1e-3)


def test_soares_example(solver):
    soare = od.instances.soare(angle=0.1, scale=1)
    design = od.rho_star(soare.arms, soare.theta, solver=solver)
    assert design.value == pytest.approx((1 + 1 / np.tan(0.05)) ** 2, rel=1e-8)
    assert design.weights == pytest.approx([0.04766, 0.95234, 0], abs=2e-5)
    t = Fraction(1, 1000)
    arms = [[1, 0], [0, 1], [(1 - t**2) / (1 + t**2), 2 * t / (1 + t**2)]]
    design = od.rho_star(arms, [1, 0], solver=solver)
    assert design.lower <= 1001**2 <= design.value


@pytest.mark.parametrize("k", [2, 5, 17])
def test_basis_vectors(solver, k):
    design = od.rho_star(np.eye(k), np.eye(k)[0] / 4, solver=solver)
    assert design.value == pytest.approx(16 * (1 + np.sqrt(k - 1)) ** 2, rel=1e-8)
    assert od.xy_allocation(np.eye(k), solver=solver).value == pytest.approx(2 * k, rel=1e-8)


def test_a_logistic_model_is_measured_where_z_tanh_half_z_is_one(solver):
    z = np.union1d(np.arange(-4, 4.1, 0.25), [-1.5434046, 1.5434046])
    chance = 1 / (1 + np.exp(-z))
    arms = np.sqrt(chance * (1 - chance))[:, None] * np.vander(z, 2)
    design = od.solve(od.Problem(arms, od.D()), solver)
    points = z[design.support]
    assert points * np.tanh(points / 2) == pytest.approx([1, 1])
    assert design.weights[design.support] == pytest.approx(0.5, abs=1e-4)


def test_michaelis_menten_is_measured_at_the_end_and_at_one_inner_point(solver):
    rate, half, end = 2.0, 1.0, 8.0
    x = np.linspace(0, end, 81)
    gradients = np.column_stack([x / (half + x), -rate * x / (half + x) ** 2])
    design = od.solve(od.Problem(gradients, od.D()), solver)
    assert x[design.support] == pytest.approx([half * end / (2 * half + end), end])


def test_unequal_noise_gives_neymans_allocation(solver):
    sigma = np.array([1.0, 3.0])
    design = od.solve(od.Problem(np.eye(2) / sigma[:, None], od.XY(np.eye(2))), solver)
    assert design.weights == pytest.approx(sigma / sigma.sum(), abs=1e-4)
    assert design.value == pytest.approx(sigma.sum() ** 2, rel=1e-8)
