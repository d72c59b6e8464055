"""Notice printed floats whose meaning depends on how they are read.

A cell means the decimal that it shows. When a program prints floats whose columns are dependent,
the rounding in the last digits makes those decimals independent. The exact answer is then about
the rounding errors, and is not the one that the floats had.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

import optdesign
from optdesign import inputs
from optdesign.errors import InputError, RankError
from optdesign.inputs import FloatArray, Numbers
from optdesign.tables import cells
from optdesign.tables.table import Table

EITHER_READING = (
    "Pass --cells floats if a program printed these numbers, or --cells typed if every digit "
    "is meant."
)
_CLEARLY_INDEPENDENT = 1e-9  # an eigenvalue of the correlations, so the square of a singular value


def is_dump(table: Table, columns: Iterable[int] | None = None) -> bool:
    """Whether any number in these columns looks like a float printed in full."""
    for j in range(len(table.names)) if columns is None else columns:
        if table.columns[j].dtype == cells.TEXT and table.is_numeric(j):
            column = table.columns[j]
            long = column[np.strings.str_len(column) >= 15]
            spelled = (cells.number(cell, table.decimal) for cell in long[:: len(long) // 500 + 1])
            if any(cells.is_float_dump(str(cell)) for cell in spelled):
                return True
    return False


def check_rank(typed: Numbers, columns: list[FloatArray] | None, table: Table) -> None:
    """Refuse arms whose rank as typed is not their rank as floats, which ``columns`` may hold."""
    nearest = np.column_stack(columns) if columns else inputs.floats(typed, "arms", 2)
    scaled = nearest / np.maximum(np.abs(nearest).max(axis=0), 1e-300)
    spectrum = np.linalg.eigvalsh(scaled.T @ scaled)
    if spectrum[0] > _CLEARLY_INDEPENDENT * spectrum[-1]:
        return
    try:
        as_floats = _rank(nearest)
    except RankError:
        cause = "as floats they are too close to dependent for a rank to be trusted"
    else:
        if as_floats == min(nearest.shape) or as_floats == (exact := _rank(typed)):
            return
        cause = f"they have rank {as_floats} as floats, but rank {exact} digit for digit"
    raise InputError(
        f"The arms of {table.source} can be read in two ways: {cause}. {EITHER_READING}"
    )


def _rank(arms: Numbers) -> int:
    return optdesign.least_squares(arms, np.ones(len(arms)), np.zeros(len(arms))).rank
