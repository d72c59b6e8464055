"""What people write when they do not have this package. Each returns its weights."""

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog


def rho_directions(arms, theta):
    best = np.argmax(arms @ theta)
    differences = np.delete(arms[best] - arms, best, axis=0)
    return differences / (differences @ theta)[:, None]


def xy_directions(arms):
    first, second = np.triu_indices(len(arms), 1)
    return arms[first] - arms[second]


def _scaled(directions):
    """Unscaled, the directions of ρ* cost SCS a hundred times the iterations."""
    return directions / np.linalg.norm(directions, axis=1).max()


def _information(arms, weights):
    d = arms.shape[1]
    outer = np.einsum("ia,ib->abi", arms, arms).reshape(d * d, -1)
    return cp.reshape(outer @ weights, (d, d), order="C")


def textbook_cvxpy(arms, directions):
    """One ``matrix_frac`` for each direction, and cvxpy's default solver."""
    directions = _scaled(directions)
    weights = cp.Variable(len(arms), nonneg=True)
    information = arms.T @ cp.diag(weights) @ arms
    worst = cp.max(cp.hstack([cp.matrix_frac(y, information) for y in directions]))
    cp.Problem(cp.Minimize(worst), [cp.sum(weights) == 1]).solve()
    return np.maximum(weights.value, 0)


def expert_cvxpy(arms, directions, max_weight=None, constraint=None):
    """One semidefinite block for all the directions, scaled, and Clarabel."""
    n, d = arms.shape
    directions = _scaled(directions)
    weights, worst = cp.Variable(n, nonneg=True), cp.Variable()
    covariance = cp.Variable((d, d), symmetric=True)
    forms = np.einsum("ja,jb->jab", directions, directions).reshape(len(directions), -1)
    rules = [
        cp.sum(weights) == 1,
        cp.bmat([[_information(arms, weights), np.eye(d)], [np.eye(d), covariance]]) >> 0,
        forms @ cp.vec(covariance, order="C") <= worst,
    ]
    if max_weight is not None:
        rules.append(weights <= max_weight)
    if constraint is not None:
        rules.append(constraint.A @ weights <= constraint.ub)
    cp.Problem(cp.Minimize(worst), rules).solve(solver="CLARABEL")
    return np.maximum(weights.value, 0)


def log_det_cvxpy(arms):
    weights = cp.Variable(len(arms), nonneg=True)
    objective = cp.Maximize(cp.log_det(_information(arms, weights)))
    cp.Problem(objective, [cp.sum(weights) == 1]).solve(solver="CLARABEL")
    return np.maximum(weights.value, 0)


def multiplicative(arms, criterion, tol, most):
    """The multiplicative algorithm for "D" or "A", to a gap of ``tol`` or for ``most`` steps."""
    weights = np.full(len(arms), 1 / len(arms))
    for _ in range(most):
        solved = arms @ np.linalg.inv((arms.T * weights) @ arms)
        scores = np.einsum("ij,ij->i", solved, arms if criterion == "D" else solved)
        scores /= scores @ weights
        if scores.max() <= 1 + tol:
            break
        weights *= scores if criterion == "D" else np.sqrt(scores)
        weights = np.where(weights > 1e-100, weights, 0) / weights.sum()
    return weights


def highs_sparsify(arms, weights):
    """A vertex of the least total weight with the same information."""
    first, second = np.triu_indices(arms.shape[1])
    moments = (arms[:, first] * arms[:, second]).T
    return linprog(np.ones(len(arms)), A_eq=moments, b_eq=moments @ weights, method="highs").x
