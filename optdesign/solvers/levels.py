"""The constraint that a design's precision is at least the level t, as Newton's method sees it.

For a differentiable criterion it is one inequality hⱼ = 1/gⱼ ≥ t for each term. For the
eigenvalue it is a matrix inequality. Both are written at a design whose information is I.
"""

from __future__ import annotations

import numpy as np

from optdesign.criteria.objective import root_of
from optdesign.frame import Frame
from optdesign.inputs import FloatArray
from optdesign.linalg import moments, packed, squares, triangle, unpacked


class Terms:
    """The slacks hⱼ/t − 1 of a differentiable criterion, and their multipliers."""

    def __init__(self, frame: Frame, ceiling: float, least: FloatArray) -> None:
        """Take the highest level up to ``ceiling`` that leaves each slack at least ``least``."""
        self.frame = frame
        values, self.roots = frame.objective.linearised()
        self.value = values.max()
        self.level = min(ceiling, 1 / (values * (1 + least)).max())
        self.heights = 1 / (values * self.level)
        self.slack = np.maximum(self.heights - 1, least)
        self.centre = np.ones(len(values))

    def begin(self, multipliers: FloatArray) -> None:
        self.dual = multipliers

    def follow(self, last: Terms, dual: FloatArray, step: FloatArray) -> None:
        """Take over the multipliers from the last point, whose basis times ``step`` is ours."""
        self.dual = dual

    def log_barrier(self) -> float:
        return float(np.log(self.slack).sum())

    def strength(self) -> float:
        """Return the level that the witness proves, over t."""
        return float(self.dual.sum())

    def linearise(self) -> FloatArray:
        """Return the gradient of each slack in the weights and in the relative level."""
        arms, prior = self.frame.arms, self.frame.prior
        count, size, rank = self.roots.shape
        flat = self.roots.reshape(-1, rank)
        self.products = flat @ arms.T
        self.slopes = np.square(self.products)
        if size > 1:
            self.slopes = self.slopes.reshape(count, size, -1).sum(axis=1)
        rows = np.empty((count, len(arms) + 1))
        np.multiply(self.slopes, self.heights[:, None], out=rows[:, :-1])
        rows[:, -1] = -self.heights
        if len(prior):
            known = squares(flat @ prior.T).reshape(count, size).sum(axis=1)
            rows[:, :-1] += np.outer(known * self.heights, self.frame.region.costs)
        self.slack_scale, self.dual_scale = self.slack, self.dual
        return rows

    def hessian(self) -> FloatArray:
        arms, (count, size, rank) = self.frame.arms, self.roots.shape
        shares = self._shares()
        each = shares if size == 1 else np.repeat(shares, size)
        if count * size <= rank:
            inner = (self.products.T * each) @ self.products
        else:
            flat = self.roots.reshape(-1, rank)
            inner = arms @ ((flat.T * each) @ flat) @ arms.T
        inner *= arms @ arms.T
        inner -= (self.slopes.T * shares) @ self.slopes
        return inner

    def hessian_root(self) -> FloatArray:
        """Return U with ``U @ U.T`` the Hessian, in r(r+1)/2 columns."""
        shares = self._shares()
        gradients = self.roots.transpose(0, 2, 1) @ self.roots
        spectrum, axes = np.linalg.eigh(np.tensordot(shares, gradients, 1))
        first, second = np.triu_indices(len(axes))
        slopes = packed(axes.T @ gradients @ axes)
        core = np.diag((spectrum[first] + spectrum[second]) / 2) - (slopes.T * shares) @ slopes
        return moments(self.frame.arms @ axes) @ root_of(core).T

    def _shares(self) -> FloatArray:
        return self.frame.objective.curvature * self.dual * self.heights

    def amend_products(self, products: FloatArray, slack: FloatArray, dual: FloatArray) -> None:
        """The product of two steps is entry by entry, as the caller assumes."""

    def amend_speeds(self, speeds: FloatArray) -> None:
        """A step's speed toward the boundary is entry by entry, as the caller assumes."""

    def witness(self) -> FloatArray:
        return self.roots * np.sqrt(self.dual * self.heights)[:, None, None]


class Matrix:
    """The slack I − t YᵀY of the eigenvalue criterion, and its matrix multiplier Z.

    Both are packed as vectors in the Nesterov-Todd basis, where they are equal and diagonal.
    """

    def __init__(self, frame: Frame, ceiling: float, least: FloatArray) -> None:
        self.frame = frame
        axes = frame.objective.axes  # type: ignore[attr-defined]
        self.need = axes.T @ axes
        spectrum, self.axes = np.linalg.eigh(self.need)
        self.value = spectrum[-1]
        # The inequality is linear, so only the first point has to choose its level.
        self.level = min(
            ceiling, 1 / (self.value * (1 + (least[0] if np.isinf(ceiling) else 1e-15)))
        )
        self.room = 1 - self.level * spectrum
        self.centre = packed(np.eye(frame.rank))

    def begin(self, multipliers: FloatArray) -> None:
        self._scale(self.axes / np.sqrt(self.room * (1 / self.room).sum()))

    def follow(self, last: Matrix, dual: FloatArray, step: FloatArray) -> None:
        root = last.basis @ root_of(unpacked(dual, self.frame.rank)).T
        self._scale(np.linalg.solve(step, root))

    def _scale(self, root: FloatArray) -> None:
        self.root = root
        left, spectrum, _ = np.linalg.svd((self.axes * np.sqrt(self.room)).T @ root)
        self.spectrum = np.maximum(spectrum, 1e-150)
        self.basis = self.axes / np.sqrt(self.room) @ left * np.sqrt(self.spectrum)
        self.slack = self.dual = packed(np.diag(self.spectrum))
        first, second = np.triu_indices(len(root))
        self.slack_scale = self.dual_scale = (self.spectrum[first] + self.spectrum[second]) / 2

    def log_barrier(self) -> float:
        return float(np.log(self.room).sum())

    def strength(self) -> float:
        return float(self.level * (self.need @ self.root * self.root).sum())

    def linearise(self) -> FloatArray:
        prior = self.frame.prior @ self.basis
        rows = moments(self.frame.arms @ self.basis).T
        rows += np.outer(packed(prior.T @ prior), self.frame.region.costs)
        return np.column_stack([rows, -packed(self.basis.T @ self.need @ self.basis) * self.level])

    def hessian(self) -> FloatArray:
        return np.zeros((len(self.frame.arms),) * 2)

    def hessian_root(self) -> FloatArray:
        return np.zeros((len(self.frame.arms), 0))

    def amend_products(self, products: FloatArray, slack: FloatArray, dual: FloatArray) -> None:
        product = unpacked(slack, self.frame.rank) @ unpacked(dual, self.frame.rank)
        products[:] = packed(product + product.T) / 2

    def amend_speeds(self, speeds: FloatArray) -> None:
        step = unpacked(speeds * self.slack_scale, self.frame.rank)
        speeds[:] = np.linalg.eigvalsh(step / np.sqrt(np.outer(self.spectrum, self.spectrum)))[0]

    def witness(self) -> FloatArray:
        return triangle(self.root.T)[None]
