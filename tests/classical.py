"""Classical problems that tests and benchmarks share."""

import itertools

import numpy as np

import optdesign as od


def grid(levels, factors):
    return np.array(list(itertools.product(levels, repeat=factors)), float)


def quadratic(factors):
    """The full quadratic model on three levels of each factor."""
    return od.features.polynomial(grid([-1, 0, 1], factors), 2)


def main_effects(factors):
    """An intercept, and two levels of each factor."""
    return od.features.polynomial(grid([-1, 1], factors), 1)


def log_det(arms, weights):
    return float(np.linalg.slogdet((arms.T * weights) @ arms)[1])


# The model, its factors, the runs, and the highest log det XᵀX that other packages reach.
N_RUN_RECORDS = [
    (quadratic, 3, 14, 18.6913),
    (quadratic, 4, 20, 33.4698),
    (quadratic, 5, 26, 53.1144),
    (quadratic, 6, 34, 78.4455),
    (main_effects, 10, 11, 25.3996),
    (main_effects, 14, 15, 39.6157),
]


def frank_wolfe(arms, directions, steps):
    """Frank-Wolfe on whichever direction is worst, which does not converge to the minimax."""
    weights = np.full(len(arms), 1 / len(arms))
    for step in range(steps):
        solved = np.linalg.solve((arms.T * weights) @ arms, directions.T)
        worst = np.argmax(np.sum(directions.T * solved, axis=0))
        weights *= 1 - 2 / (step + 3)
        weights[np.argmax((arms @ solved[:, worst]) ** 2)] += 2 / (step + 3)
    return weights
