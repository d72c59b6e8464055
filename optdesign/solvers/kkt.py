"""The linear system of a Newton step.

It is ``(H + diag(D)) dx - R.T dy = f`` and ``R dx + softness * dy = g``, where x holds the weights
and then the level. Rows whose softness tends to zero stay rows: folding them into H would round
away the small curvatures that decide among nearly equal arms.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from optdesign.inputs import FloatArray
from optdesign.linalg import largest, squares, whitener

Solve = Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]

_SMALL = 90  # up to this size, one LU factorisation of everything is the quickest
_STRIP = 96
_STIFF = 1e2  # a row that adds more than this to a unit diagonal is not folded
_EMPTY = 1e-100  # the size given to a row that is zero on the working arms
_RIDGE = 1e-15  # keeps the system regular where arms or rows repeat


class Hessian(NamedTuple):
    """The matrix ``(arms @ arms.T) * (left @ right.T) - less.T @ less``."""

    arms: FloatArray
    left: FloatArray
    right: FloatArray
    less: FloatArray


def dense(hessian: Hessian, diagonal: FloatArray, rows: FloatArray, softness: FloatArray) -> Solve:
    """Factor the system with H written out."""
    count = len(diagonal)
    if count + len(rows) <= _SMALL:
        return _bordered(_written(hessian, diagonal, count), rows, softness)
    # Split each row into a part soft enough to fold, and a stiff remainder if there is one.
    matrix = _written(hessian, diagonal, _STRIP)
    stiffness = np.square(rows[:, :count]) @ (1 / (matrix.diagonal()[:count] + 1)) / _STIFF
    stiff = np.flatnonzero(stiffness > 2 * softness)
    folded_softness = softness + _EMPTY
    folded_softness[stiff] = stiffness[stiff]
    rest = softness[stiff] / (1 - softness[stiff] / stiffness[stiff])
    scale = folded_softness**-0.5
    folded = rows * scale[:, None]

    def factor(rows: FloatArray, softness: FloatArray) -> Solve:
        fuller = blas.dsyrk(1.0, folded.T, 1.0, matrix.T, lower=1, overwrite_c=1)
        return _by_cholesky(fuller, rows, softness) or _bordered(
            _written(hessian, diagonal, count) + folded.T @ folded, rows, softness
        )

    inner = _compressed(factor, rows[stiff], rest)

    def solve(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
        right = g * scale
        dx, extra = inner(f + right @ folded, g[stiff])
        dy = (right - folded @ dx) * scale
        dy[stiff] += extra
        return dx, dy

    return solve


def _written(hessian: Hessian, diagonal: FloatArray, strip: int) -> FloatArray:
    """Return H + diag(D), with zeros for the level; only its upper half, if in several strips."""
    arms, left, right, less = hessian
    count = len(arms)
    matrix = np.zeros((count + 1, count + 1))
    for start in range(0, count, strip):  # a strip stays in the cache while it is worked on
        rows = slice(start, min(start + strip, count))
        block = left[rows] @ right[start:].T
        block *= arms[rows].copy() @ arms[start:].T
        np.subtract(block, less[:, rows].T.copy() @ less[:, start:], out=matrix[rows, start:count])
    entries = matrix.reshape(-1)[: -1 : count + 2]
    np.add(np.maximum(entries, 0), diagonal, out=entries)
    return matrix


def _compressed(
    factor: Callable[[FloatArray, FloatArray], Solve], rows: FloatArray, softness: FloatArray
) -> Solve:
    """Factor with at most as many soft rows as columns, so that time is linear in their number."""
    soft, size = np.flatnonzero(softness), rows.shape[1]
    if len(soft) <= 2 * size:
        return factor(rows, softness)
    hard, scale = np.flatnonzero(softness == 0), softness[soft] ** -0.5
    basis, few = scipy.linalg.qr(rows[soft] * scale[:, None], mode="economic", check_finite=False)
    inner = factor(np.vstack([few, rows[hard]]), np.append(np.ones(size), softness[hard]))

    def solve(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
        right, dy = g[soft] * scale, np.empty(len(g))
        inside = right @ basis
        dx, few_y = inner(f, np.append(inside, g[hard]))
        outside = right - basis @ inside
        dy[soft], dy[hard] = (
            (outside + basis @ (few_y[:size] - outside @ basis)) * scale,
            few_y[size:],
        )
        return dx, dy

    return solve


def _by_cholesky(matrix: FloatArray, rows: FloatArray, softness: FloatArray) -> Solve | None:
    """Eliminate x, for half the work of an LU factorisation; None if rounding forbids it."""
    matrix.T.reshape(-1)[:: len(matrix) + 1] *= 1 + 10 * _RIDGE
    factor, failed = lapack.dpotrf(matrix, lower=1, clean=0, overwrite_a=1)
    if failed or not len(rows):
        return None
    half = blas.dtrsm(1.0, factor, rows.T, lower=1)
    schur = half.T @ half
    if (softness < 1e-13 * schur.diagonal()).sum() > 1 and whitener(
        schur - 1e-11 * np.diag(schur.diagonal())
    ) is None:
        return None
    small, failed = lapack.dpotrf(schur + np.diag(softness))
    if failed:
        return None

    def solve(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
        forward = blas.dtrsv(factor, f, lower=1)
        dy = lapack.dpotrs(small, g - forward @ half)[0]
        return blas.dtrsv(factor, forward + half @ dy, lower=1, trans=1), dy

    return solve


def _bordered(matrix: FloatArray, rows: FloatArray, softness: FloatArray) -> Solve:
    """Factor the whole system, equilibrated."""
    size = len(matrix)
    total = size + len(rows)
    system = np.zeros((total, total))
    system[:size, :size] = matrix
    np.negative(rows, out=system[size:, :size])
    system[:size, size:] = system[size:, :size].T
    diagonal = system.reshape(-1)[:: total + 1]
    scale = 1 / (diagonal + 1)
    scale[size:] = 1 / (np.square(rows) @ scale[:size] + softness + _EMPTY)
    diagonal[:size] *= 1 + _RIDGE
    diagonal[size:] = -softness - (softness == 0) * (10 * _RIDGE / scale[size:])
    return _factored(system, np.sqrt(scale), size)


def _factored(system: FloatArray, scale: FloatArray, size: int) -> Solve:
    system *= scale
    system *= scale[:, None]
    factor, pivots, _ = lapack.dgetrf(system.T, overwrite_a=1)

    def solve(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
        both = lapack.dgetrs(factor, pivots, np.concatenate([f, -g]) * scale)[0] * scale
        return both[:size], both[size:]

    return solve


def low_rank(
    root: FloatArray, diagonal: FloatArray, rows: FloatArray, softness: FloatArray
) -> Solve:
    """Factor the system for H = ``root @ root.T``, in time linear in the number of weights.

    The columns of ``root`` become rows of softness one. Weights near a bound have a large
    diagonal and are eliminated first; the few others stay in a small dense system.
    """
    count, width = root.shape
    border = np.hstack([root, rows[:, :count].T])
    level = np.concatenate([np.zeros(width), rows[:, count]])
    soft = np.concatenate([np.ones(width), softness])
    free = largest((squares(root) + 1) / diagonal, len(soft))
    inverse = 1 / diagonal
    inverse[free] = 0
    half = border * np.sqrt(inverse)[:, None]
    size = len(free) + 1
    system = np.zeros((size + len(soft), size + len(soft)))
    system[size:, size:] = -(half.T @ half)
    system[:size, size:] = -np.vstack([border[free], level])
    system[size:, :size] = system[:size, size:].T
    entries = system.reshape(-1)[:: len(system) + 1]
    entries += np.concatenate([diagonal[free], [0], -soft])
    entries *= 1 + _RIDGE
    scale = np.ones(len(system))
    scale[: size - 1] = 1 / (diagonal[free] + squares(root[free]) + 1)
    scale[size:] = 1 / (np.square(system[size:, :size]) @ scale[:size] - entries[size:] + _EMPTY)
    entries[size:] -= (soft == 0) * (10 * _RIDGE / scale[size:])
    inner = _factored(system, np.sqrt(scale), size)

    def once(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
        few, dy = inner(np.append(f[free], f[count]), g - (f[:count] * inverse) @ border)
        dx = np.append((f[:count] + border @ dy) * inverse, few[-1])
        dx[free] = few[:-1]
        return dx, dy

    def solve(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
        g = np.concatenate([np.zeros(width), g])
        dx, dy = once(f, g)
        # The elimination is not backward stable when many weights are free, so refine once.
        f_left = f - np.append(diagonal * dx[:count] - border @ dy, -level @ dy)
        more_x, more_y = once(f_left, g - dx[:count] @ border - level * dx[count] - soft * dy)
        return dx + more_x, (dy + more_y)[width:]

    return solve


def with_total(
    solve: Solve, pull: FloatArray, stiffness: float, rows: int
) -> Callable[[FloatArray, FloatArray, float], tuple[FloatArray, FloatArray, float]]:
    """Add the step ds = sum(dw) + offset of a total that the caps follow.

    It adds ``pull * ds`` to f, and ``pull @ dx - stiffness * ds`` to each weight's entry of f.
    """
    ones, none = np.append(np.ones(len(pull) - 1), 0), np.zeros(rows)
    (by_total, y_total), (by_price, y_price) = solve(pull, none), solve(ones, none)
    a, b = 1 - ones @ by_total, -ones @ by_price
    c, d = stiffness - pull @ by_total, 1 - pull @ by_price

    def solve_with_total(
        f: FloatArray, g: FloatArray, offset: float
    ) -> tuple[FloatArray, FloatArray, float]:
        dx, dy = solve(f, g)
        first, second = ones @ dx + offset, pull @ dx
        total, price = np.array([d * first - b * second, a * second - c * first]) / (a * d - b * c)
        return (
            dx + total * by_total + price * by_price,
            dy + total * y_total + price * y_price,
            total,
        )

    return solve_with_total
