"""A design problem: the arms, the criterion and every option."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from optdesign.basis import Weighted
from optdesign.criteria import Criterion
from optdesign.errors import InputError, TooLargeError
from optdesign.inputs import (
    MAX_ENTRIES,
    floats,
    frozen,
    numbers,
    numbers_and_floats,
    per_arm,
    positive,
    rounded,
)
from optdesign.prior import prior_rows
from optdesign.region import Region, region_of
from optdesign.rows import Rows, Table

MAX_COLUMNS = 5_000
_OPTIONS = ("max_weight", "constraints", "costs", "prior", "prior_counts")


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    r"""Choose weights λ on the arms, summing to 1, to minimise a criterion of the information

    .. math:: A(\lambda) = \frac{\sum_i \lambda_i x_i x_i^\top}{c^\top \lambda}
              + \frac{P + \sum_i m_i x_i x_i^\top}{N}.

    Integers, ``Fraction``, ``Decimal`` and strings such as ``"0.1"`` or ``"1/3"`` mean exactly
    the number typed, and are kept so. A float means its binary value.

    Parameters
    ----------
    arms : array_like, shape (n, d)
        One arm :math:`x_i` per row. The columns may be dependent.
    criterion : Criterion
    max_weight : number or array_like of shape (n,), optional
        A cap on each weight.
    constraints : scipy.optimize.LinearConstraint or a sequence of them, optional
        Linear constraints on the weights.
    costs : array_like, shape (n,), optional
        The cost c of one run of each arm. The value is then for one unit of cost, and the weights
        are still shares of the runs.
    prior : array_like, shape (d, d), optional
        Information P that is already there, counted in samples.
    prior_counts : array_like, shape (n,), optional
        Runs m that were already made.
    runs : number, optional
        The number N of new runs, or with ``costs`` their total cost. A prior needs it.

    Examples
    --------
    >>> from optdesign import G
    >>> Problem([[1, 0], [0, 1], [1, 1]], G(), max_weight="1/2")
    Problem(3 arms in 2 dimensions, G(), with max_weight)
    """

    arms: Any
    criterion: Criterion
    _: KW_ONLY
    max_weight: Any = None
    constraints: Any = ()
    costs: Any = None
    prior: Any = None
    prior_counts: Any = None
    runs: Any = None
    _table: Table = field(init=False)

    def __post_init__(self) -> None:
        _refuse_large(getattr(self.arms, "shape", ()))
        self._set("_table", Table(*numbers_and_floats(self.arms, "arms", 2)))
        self._set("arms", self._table.given)
        _refuse_large(self.shape)
        count, width = self.shape
        if not isinstance(self.criterion, Criterion):
            raise InputError(
                "criterion must be an object such as optdesign.XY() or optdesign.RhoStar(theta), "
                f"but is {self.criterion!r:.60}."
            )
        self.criterion.check_width(width)
        is_list = isinstance(self.max_weight, list | tuple)
        if self.max_weight is not None and not is_list and np.ndim(self.max_weight) == 0:
            cap = numbers(self.max_weight, "max_weight", 0)
            positive(cap, "max_weight")
            self._set("max_weight", np.broadcast_to(cap, count))
        elif self.max_weight is not None:
            self._set("max_weight", per_arm(self.max_weight, "max_weight", count))
        for name in ("costs", "prior_counts"):
            if getattr(self, name) is not None:
                self._set(name, per_arm(getattr(self, name), name, count))
        if self.costs is not None and not rounded(self.costs).all():
            arm = int(np.argmin(rounded(self.costs)))
            raise InputError(f"costs must be positive, but entry {arm} is 0.", (arm,))
        self._set("constraints", _checked_constraints(self.constraints, count))
        if self.runs is not None:
            positive(self.runs, "runs")
            self._set("runs", numbers(self.runs, "runs", 0).item())
        elif self.prior is not None or self.prior_counts is not None:
            raise InputError(
                "A prior needs runs=N, the number of new runs: the design is for A + prior/N."
            )
        if self.prior is not None:
            self._set("prior", numbers(self.prior, "prior", 2))
            if self.prior.shape != (width, width):
                raise InputError(
                    f"prior has shape {self.prior.shape}, but the arms need ({width}, {width})."
                )
            _ = self._prior

    @property
    def shape(self) -> tuple[int, int]:
        """The number of arms and their dimension."""
        return self.arms.shape

    @property
    def options(self) -> tuple[str, ...]:
        """The names of the options that shape this problem."""
        given = (name for name in _OPTIONS if getattr(self, name) is not None)
        return tuple(name for name in given if name != "constraints" or self.constraints)

    def __repr__(self) -> str:
        options = ", ".join(self.options)
        return (
            f"Problem({self.shape[0]} arms in {self.shape[1]} dimensions, {self.criterion!r}"
            f"{', with ' if options else ''}{options})"
        )

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    @cached_property
    def _targets(self) -> Rows:
        return self.criterion.targets(self._table)

    @cached_property
    def _region(self) -> Region:
        return region_of(self.shape[0], self.max_weight, self.constraints, self.costs)

    @cached_property
    def _prior(self) -> tuple[list[Weighted], float]:
        """The prior over the number of runs, as weighted rows, and their relative error."""
        parts, error = [], 0.0
        if self.prior is not None:
            part, error = prior_rows(self.prior)
            parts.append(part)
        if self.prior_counts is not None:
            counts = rounded(self.prior_counts)
            parts.append((Rows(self._table, np.flatnonzero(counts)), counts[counts > 0]))
        return [(rows, weights / float(self.runs)) for rows, weights in parts if len(rows)], error


def checked_problem(problem: Any) -> Problem:
    """Return ``problem``, or say what it should have been."""
    if not isinstance(problem, Problem):
        raise InputError(
            "problem must be an optdesign.Problem(arms, criterion), but is a "
            f"{type(problem).__name__}."
        )
    return problem


def _refuse_large(shape: tuple[int, ...]) -> None:
    if len(shape) == 2 and (shape[1] > MAX_COLUMNS or shape[0] * shape[1] > MAX_ENTRIES):
        raise TooLargeError(
            f"arms has {shape[0]:,} rows and {shape[1]:,} columns; the limits are {MAX_COLUMNS:,} "
            f"columns and {MAX_ENTRIES:,} entries. Each arm is a row: transpose the arms if need "
            "be, or solve on a sample of them."
        )


def _checked_constraints(given: Any, count: int) -> tuple[Any, ...]:
    if given is None or (isinstance(given, list | tuple) and not given):
        return ()
    from scipy.optimize import LinearConstraint

    checked = []
    for at, entry in enumerate(given if isinstance(given, list | tuple) else [given]):
        name = f"constraints[{at}]"
        if not isinstance(entry, LinearConstraint):
            raise InputError(
                f"{name} must be a scipy.optimize.LinearConstraint, but is a "
                f"{type(entry).__name__}. Add any other kind in cvxpy, through formulate."
            )
        matrix = floats(entry.A, name, 2)
        if matrix.shape[1] != count:
            raise InputError(f"{name} has {matrix.shape[1]} columns, but there are {count} arms.")
        copy = LinearConstraint(matrix, np.array(entry.lb, float), np.array(entry.ub, float))
        if np.isnan(frozen(copy.lb)).any() or np.isnan(frozen(copy.ub)).any():
            raise InputError(f"{name} has a bound that is NaN; use ±inf for no bound.")
        checked.append(copy)
    return tuple(checked)
