"""The variances of all differences of items, priced from a Gram matrix and never stored."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optdesign.criteria.objective import Objective, Posed, Variables
from optdesign.criteria.variances import Variances
from optdesign.inputs import FloatArray, IntArray
from optdesign.linalg import spread, squares, squares_after, upper

_BLOCK = 2**18  # pairs priced at once
_FEW = 200  # the pairs of this many items are simply listed
_REAL = 1e-10  # below this share of the worst, a variance is that of a copy, and is rounding
_NEAR = 0.7  # a pair below this share of the worst variance is not worth naming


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

    def worst(
        self, whitener: FloatArray, count: int, floor: float = np.inf
    ) -> tuple[IntArray, FloatArray]:
        points = self.items @ whitener
        points -= points.mean(axis=0)
        size = len(points)
        if size <= _FEW:
            first, second = upper(size - 1)
            inner = points @ points.T
            values = (
                inner.diagonal()[first]
                + inner.diagonal()[second + 1]
                - 2 * inner[first, second + 1]
            )
            terms = spread(values, count, floor)
            terms = terms[values[terms] >= _REAL * values.max()]
            return terms, values[terms]
        order = np.argsort(-squares(points))
        first, second, values = _far_pairs(points[order], min(-(-count // size), size - 1))
        low, high = np.sort([order[first], order[second]], axis=0)
        is_real = values > _REAL * values.max()
        terms, at = np.unique((_before(low, size) + high - low - 1)[is_real], return_index=True)
        if not terms.size:
            return np.zeros(1, int), np.zeros(1)
        values = values[is_real][at]
        best = spread(values, count, floor)
        return terms[best], values[best]

    def _listed(self) -> Variances:
        return self.restricted(np.arange(len(self)))


def _far_pairs(points: FloatArray, partners: int) -> tuple[IntArray, IntArray, FloatArray]:
    """Return about ``partners`` far partners for each point, and the squared distances.

    The points are centred, and sorted from the outside in. The very farthest pairs tend to share
    one point, and a working set of those alone says little about the others. So each point names
    its farthest partner in each of several groups, and the groups differ from point to point.
    """
    lengths, ones = squares(points), np.ones(len(points))
    radii = np.sqrt(lengths)
    left = np.column_stack([-2 * points, lengths, ones])
    right = np.column_stack([points, ones, lengths])
    cut = np.sqrt(max(_NEAR * (right @ left[0]).max(), 0))
    rng, found, start = np.random.default_rng(0), [], 0
    while start < len(points):
        # By the triangle inequality, points nearer the centre than this cannot reach the cut.
        reach = int(np.searchsorted(-radii, radii[start] - cut, side="right"))
        if reach == 0:
            break
        rows = np.arange(start, min(start + max(_BLOCK // reach, 8), len(points)))
        start = rows[-1] + 1
        if partners == 1:  # each pair is then met once, from its end nearer the centre
            block = left[rows] @ right[: min(reach, start)].T
            far = block.argmax(axis=1)[:, None]
        else:
            block, groups = left[rows] @ right[:reach].T, min(partners, reach)
            shuffled = np.resize(rng.permutation(reach), (groups, -(-reach // groups)))
            members = (shuffled + rng.integers(reach, size=(len(rows), 1, 1))) % reach
            best = block[np.arange(len(rows))[:, None, None], members].argmax(axis=2, keepdims=True)
            far = np.take_along_axis(members, best, axis=2)[:, :, 0]
        values = np.take_along_axis(block, far, axis=1)
        found.append((np.repeat(rows, far.shape[1]), far.ravel(), values.ravel()))
    first, second, values = map(np.concatenate, zip(*found, strict=True))
    return first, second, values


def pair_of(terms: IntArray, size: int) -> tuple[IntArray, IntArray]:
    """Return the two items of each term."""
    starts = _before(np.arange(size), size)
    first = np.searchsorted(starts, terms, side="right") - 1
    return first, terms - starts[first] + first + 1


def _before(first: IntArray, size: int) -> IntArray:
    return first * (2 * size - first - 1) // 2
