"""How large a proof may be. A small file can ask for hours of arithmetic, so work counts too."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from flint import fmpq, fmpz

from optdesign.errors import InputError
from optdesign.inputs import whole
from optdesign.proofs.claim import Claim, Statement

BYTES = 256 * 2**20  # of a file
CELLS = 4_000_000  # in one matrix
CHARACTERS = 1_000_000  # in one number
COLUMNS = 300
DIGITS = 1000
DIRECTIONS = 5_000_000
WORK = 2 * 10**11  # products of machine words, roughly
_BITS = 2**20  # of a common denominator


def checked_digits(digits: int) -> int:
    """Return a number of digits that a user asked for."""
    if whole(digits, "digits") > DIGITS:
        raise InputError(f"digits must be at most {DIGITS:,}, but is {digits}.")
    return int(digits)


def arms_excess(rows: int, columns: int) -> str | None:
    """Say what is past the limits in a matrix of arms or items, if anything is."""
    return _past("columns", columns, COLUMNS) or _past("numbers in a matrix", rows * columns, CELLS)


def shape_excess(statement: Statement) -> str | None:
    """Say what is past the limits in a problem, if anything is."""
    n, d = len(statement.arms), len(statement.arms[0])
    return (
        arms_excess(max(n, len(statement.vectors)), d)
        or _past("numbers in its constraints", n * len(statement.constraints), CELLS)
        or _past("directions", _directions(statement), DIRECTIONS)
    )


def work_excess(claim: Claim) -> str | None:
    """Say so if the numbers in a claim would grow too long to work with."""
    statement, witness = claim.statement, claim.witness
    arms, vectors, d = statement.arms, statement.vectors, len(statement.arms[0])
    counts, costs = statement.prior_counts or (), statement.costs
    used = {*claim.weights, *(i for i, count in enumerate(counts) if count)}
    named = {i for key in witness.directions for i in key}
    summed = vectors if statement.criterion in ("I", "L") else [vectors[i] for i in named]
    # The lengths of the entries of A and of W, each over a common denominator.
    information = 2 * _length(chain.from_iterable(arms[i] for i in used))
    information += _length(claim.weights.values()) + _length([*counts, statement.runs or fmpq(1)])
    information += _length(chain.from_iterable(statement.prior or ()))
    information += _length(costs[i] for i in used) if costs else 0
    information += _length([claim.upper, claim.lower]) if statement.criterion in ("D", "E") else 0
    form = 2 * _length(chain(*witness.matrix)) + 2 * _length(chain(*summed))
    form += _length([*witness.directions.values(), *witness.constraints.values()])
    form += _length(witness.caps.values())
    form += _length((statement.max_weight or ())[i] for i in witness.caps if statement.max_weight)
    form += 2 * _length(statement.theta or ())
    rows = (statement.constraints[k] for k in witness.constraints)
    form += _length(x for row in rows for x in (*row.row, row.lower, row.upper) if x)
    entry = 1 + max(x.height_bits() for row in (*arms, *vectors) for x in row) / 64
    inverse = d * information
    work = (
        inverse * (d**3 + entry * d * (d * len(vectors) + _directions(statement)))
        + inverse**1.5 * (d * d + _directions(statement)) * 20
        + form * (d**3 + (entry * d * d + len(witness.constraints)) * len(arms))
        + form**1.5 * (d * d + len(arms)) * 20
    )
    if statement.criterion in ("D", "E") or statement.prior:
        work += (form + information) * d**4
    if work > WORK:
        return f"its numbers are too long for a problem of {len(arms):,} arms and {d} columns"
    return None


def _past(name: str, count: int, limit: int) -> str | None:
    return f"it has {count:,} {name}, and the limit is {limit:,}" if count > limit else None


def _directions(statement: Statement) -> int:
    count = len(statement.vectors)
    if statement.criterion == "XY":
        return count * (count - 1) // 2
    return statement.top * (count - statement.top) if statement.top else count


def _length(numbers: Iterable[fmpq]) -> float:
    """Machine words in the longest numerator, once the numbers share a denominator."""
    common, longest = fmpz(1), 0
    for number in numbers:
        common, longest = common.lcm(number.q), max(longest, number.p.bit_length())
        if common.bit_length() > _BITS:
            return float(WORK)
    return (longest + common.bit_length()) / 64
