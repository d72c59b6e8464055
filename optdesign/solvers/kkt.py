"""The linear system of a Newton step.

It is ``(H + diag(D)) dx - R.T dy = f`` and ``R dx + softness * dy = g``, where x holds the weights
and then the level. Rows whose softness tends to zero stay rows: folding them into H would round
away the small curvatures that decide among nearly equal arms.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from optdesign.inputs import FloatArray
from optdesign.linalg import largest, squares

Solve = Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]

_STIFF = 1e4  # a row that adds more than this to a unit diagonal is not folded
_RIDGE = 1e-14


def dense(matrix: FloatArray, rows: FloatArray, softness: FloatArray) -> Solve:
    """Factor the system for ``matrix`` = H + diag(D), which leaves out the level and is used up."""
    count = len(matrix)
    scale = np.ones(count + 1)
    scale[:count] = matrix.diagonal() ** -0.5
    rows = rows * scale
    stiffness = squares(rows[:, :count])
    kept = np.flatnonzero(stiffness >= _STIFF * softness) if len(rows) > 20 + count // 4 else None
    folded = None
    if kept is not None:
        folded = rows / np.where(stiffness >= _STIFF * softness, np.inf, softness)[:, None]
        fold = folded.T @ rows
        everything, rows, stiffness = rows, rows[kept], stiffness[kept]
    soft = softness if kept is None else softness[kept]
    row_scale = (stiffness + soft + 1e-300) ** -0.5
    size = count + 1 + len(rows)
    system = np.zeros((size, size))
    np.multiply(matrix, scale[:count], out=matrix)
    np.multiply(matrix, scale[:count, None], out=system[:count, :count])
    if folded is not None:
        system[: count + 1, : count + 1] += fold
    np.multiply(rows, -row_scale[:, None], out=system[count + 1 :, : count + 1])
    system[: count + 1, count + 1 :] = system[count + 1 :, : count + 1].T
    diagonal = system.reshape(-1)[:: size + 1]
    diagonal[:count] += _RIDGE
    diagonal[count + 1 :] = -_RIDGE - soft * row_scale**2
    factor, pivots, _ = lapack.dgetrf(system.T, overwrite_a=1)

    def solve(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
        if folded is None:
            both = lapack.dgetrs(factor, pivots, np.concatenate([f * scale, -g * row_scale]))[0]
            return both[: count + 1] * scale, both[count + 1 :] * row_scale
        right = np.concatenate([f * scale + g @ folded, -g[kept] * row_scale])
        both = lapack.dgetrs(factor, pivots, right)[0]
        dy = (g - everything @ both[: count + 1]) / np.maximum(softness, 1e-300)
        dy[kept] = both[count + 1 :] * row_scale
        return both[: count + 1] * scale, dy

    return solve


def low_rank(
    root: FloatArray, diagonal: FloatArray, rows: FloatArray, softness: FloatArray
) -> Solve:
    """Factor the system for H = ``root @ root.T``, in time linear in the number of weights.

    Weights near a bound have a large diagonal and are eliminated first. The few others join the
    rows in a small dense system.
    """
    count, width = root.shape
    border = np.hstack([root, rows[:, :count].T])
    soft = np.concatenate([np.ones(width), softness])
    free = largest(squares(root) / diagonal, width + min(len(rows), width))
    inverse = 1 / diagonal
    inverse[free] = 0
    half = border * np.sqrt(inverse)[:, None]
    first = len(free) + 1
    system = np.zeros((first + len(soft), first + len(soft)))
    system[first:, first:] = -(half.T @ half)
    system[: first - 1, first:] = -border[free]
    system[first - 1, first + width :] = -rows[:, count]
    system[first:, :first] = system[:first, first:].T
    system.flat[:: len(system) + 1] += np.concatenate([diagonal[free], [0], -soft])
    scale = np.ones(len(system))
    scale[: first - 1] = (diagonal[free] + squares(root[free])) ** -0.5
    scale[first:] = (
        squares(border[free].T * scale[: first - 1]) - system.diagonal()[first:]
    ) ** -0.5
    system *= np.outer(scale, scale)
    system.flat[:: len(system) + 1] += np.where(np.arange(len(system)) < first, _RIDGE, -_RIDGE)
    factor, pivots, _ = lapack.dgetrf(system.T, overwrite_a=1)

    def once(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
        right = np.concatenate([f[free], f[count:], (f[:count] * inverse) @ border - g])
        both = lapack.dgetrs(factor, pivots, right * scale)[0] * scale
        dx = np.append((f[:count] + border @ both[first:]) * inverse, both[first - 1])
        dx[free] = both[: first - 1]
        return dx, both[first:]

    def solve(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
        g = np.concatenate([np.zeros(width), g])
        dx, dy = once(f, g)
        # The elimination is not backward stable when many weights are free, so refine once.
        f_left = f - np.append(diagonal * dx[:count] - border @ dy, -rows[:, count] @ dy[width:])
        g_left = g - dx[:count] @ border - soft * dy
        g_left[width:] -= rows[:, count] * dx[count]
        more_x, more_y = once(f_left, g_left)
        return dx + more_x, (dy + more_y)[width:]

    return solve
