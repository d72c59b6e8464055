import math
from fractions import Fraction

import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

import optdesign as od
from optdesign.features import exponents, polynomial


def test_two_variables_have_six_quadratic_features():
    x1, x2 = 0.3, -1.7
    assert polynomial([[x1, x2]], 2)[0] == pytest.approx([1, x1, x2, x1**2, x1 * x2, x2**2])


@pytest.mark.parametrize(("variables", "degree"), [(1, 19), (2, 5), (4, 3), (30, 2)])
def test_monomials_are_those_of_scikit_learn(variables, degree):
    points = np.random.default_rng(degree).normal(size=(7, variables))
    reference = PolynomialFeatures(degree).fit(points)
    assert np.array_equal(exponents(variables, degree), reference.powers_)
    assert polynomial(points, degree) == pytest.approx(reference.transform(points), rel=1e-13)


@pytest.mark.parametrize(("variables", "degree"), [(1, 0), (1, 7), (2, 2), (5, 4)])
def test_kernel_basis_has_the_polynomial_kernel_as_inner_product(variables, degree):
    points = np.random.default_rng(degree).normal(size=(6, variables))
    features = polynomial(points, degree, basis="kernel")
    assert features @ features.T == pytest.approx((1 + points @ points.T) ** degree)


def test_legendre_basis_is_orthonormal_on_its_box():
    nodes, masses = np.polynomial.legendre.leggauss(20)
    points = [(150 + 50 * u, 0.5 + 0.5 * v) for u in nodes for v in nodes]
    features = polynomial(points, 19, basis="legendre", domain=([100, 0], [200, 1]))
    moments = features.T @ (np.outer(masses, masses).reshape(-1, 1) / 4 * features)
    assert np.abs(moments - np.eye(math.comb(21, 2))).max() < 1e-12


def test_a_point_gets_the_same_features_whatever_is_lifted_with_it():
    alone = polynomial([0.2], 6, basis="legendre")
    assert np.array_equal(alone[0], polynomial([0.2, 0.7, 3.0], 6, basis="legendre")[0])


@pytest.mark.parametrize("point", ["0.1", Fraction(1, 3), 101])
def test_exact_points_give_exact_monomials(point):
    assert polynomial([point], 19)[0].tolist() == [Fraction(point) ** k for k in range(20)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": [1.0], "degree": -1}, "degree"),
        ({"points": [1.0], "degree": 1.5}, "degree"),
        ({"points": [np.nan], "degree": 1}, "finite"),
        ({"points": [[1, 2], [3]], "degree": 1}, "ragged"),
        ({"points": [1.0], "degree": 1, "basis": "fourier"}, "basis"),
        ({"points": [1.0], "degree": 1, "domain": (0, 1)}, "legendre"),
        ({"points": [1.0], "degree": 1, "basis": "legendre", "domain": (1, 1)}, "low < high"),
        ({"points": [1.0], "degree": 1, "basis": "legendre", "domain": (0, 1, 2)}, "domain"),
        ({"points": [1e30], "degree": 19}, "legendre"),
        ({"points": [0.0], "degree": 3000, "basis": "kernel"}, "beyond"),
        ({"points": np.ones((1, 1000)), "degree": 1000}, "limit"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(od.InputError, match=message):
        polynomial(**arguments)
