"""The variances of all differences of items, priced from a Gram matrix and never stored."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optdesign.criteria.objective import Objective, Posed, Variables
from optdesign.criteria.variances import Variances
from optdesign.inputs import FloatArray, IntArray
from optdesign.linalg import largest, squares, squares_after

_BLOCK = 2**18  # pairs priced at once
_NEAR = 0.5  # a pair below this share of the worst variance is not worth naming


@dataclass(eq=False)
class Pairs(Objective):
    """The terms for ``items[i] - items[j]``, i < j, numbered row by row."""

    items: FloatArray
    accuracy: float
    curvature = 2.0
    forms = ("sdp", "socp")

    def __len__(self) -> int:
        return len(self.items) * (len(self.items) - 1) // 2

    def transformed(self, matrix: FloatArray) -> Pairs:
        return Pairs(self.items @ matrix, self.accuracy)

    def scaled(self, factor: float) -> Pairs:
        return Pairs(self.items * factor**0.5, self.accuracy)

    def restricted(self, terms: IntArray) -> Variances:
        first, second = pair_of(terms, len(self.items))
        noise = 2 * self.accuracy * squares(self.items).max() ** 0.5
        return Variances((self.items[first] - self.items[second])[:, None], self.accuracy, noise)

    def linearised(self) -> tuple[FloatArray, FloatArray]:
        return self._listed().linearised()

    def level(self, witness: FloatArray) -> float:
        return self._listed().level(witness)

    def pose(self, design: Variables, form: str) -> Posed:
        return self._listed().pose(design, form)

    def leak(self, null: FloatArray) -> float:
        return float(2 * squares_after(self.items - self.items[0], null).max() ** 0.5)

    def worst(self, whitener: FloatArray, count: int) -> tuple[IntArray, FloatArray]:
        points = self.items @ whitener
        points -= points.mean(axis=0)
        size = len(points)
        lengths = squares(points)
        order = np.argsort(-lengths)
        points, lengths = points[order], lengths[order]
        radii, ones = np.sqrt(lengths), np.ones(size)
        left = np.column_stack([-2 * points, lengths, ones])
        right = np.column_stack([points, ones, lengths])

        # Each item names its farthest partners only: the very worst pairs tend to share one
        # item, and a working set of those alone says little about the others.
        partners = min(-(-count // size), size - 1)
        found: list[tuple[IntArray, IntArray, FloatArray]] = []
        floor, start = _NEAR * float((right @ left[0]).max()), 0
        while start < size:
            # By the triangle inequality, items nearer the centre than this cannot reach the floor.
            reach = int(np.searchsorted(-radii, radii[start] - floor**0.5, side="right"))
            if reach < 2:
                break
            rows = np.arange(start, min(start + max(_BLOCK // reach, 8), size))
            if partners == 1:  # each pair is then met once, from its end nearer the centre
                reach = min(reach, rows[-1] + 1)
            block = left[rows] @ right[:reach].T
            for _ in range(min(partners, reach)):
                far = block.argmax(axis=1)
                found.append((rows, far, block[rows - start, far]))
                block[rows - start, far] = -np.inf
            if sum(len(entry[0]) for entry in found) > 4 * count:
                first, second, values = map(np.concatenate, zip(*found, strict=True))
                best = largest(values, 2 * count)
                found = [(first[best], second[best], values[best])]
                floor = max(floor, values[best].min())
            start = rows[-1] + 1
        first, second, values = map(np.concatenate, zip(*found, strict=True))
        low, high = np.sort([order[first], order[second]], axis=0)
        is_real = values > 1e-10 * values.max()  # the rest are copies, or an item and itself
        terms, at = np.unique((_before(low, size) + high - low - 1)[is_real], return_index=True)
        if not terms.size:
            return np.zeros(1, int), np.zeros(1)
        values = values[is_real][at]
        best = largest(values, count)
        return terms[best], values[best]

    def _listed(self) -> Variances:
        return self.restricted(np.arange(len(self)))


def pair_of(terms: IntArray, size: int) -> tuple[IntArray, IntArray]:
    """Return the two items of each term."""
    starts = _before(np.arange(size), size)
    first = np.searchsorted(starts, terms, side="right") - 1
    return first, terms - starts[first] + first + 1


def _before(first: IntArray, size: int) -> IntArray:
    return first * (2 * size - first - 1) // 2
