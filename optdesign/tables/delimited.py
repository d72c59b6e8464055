"""Split a text file into rows of cells."""

from __future__ import annotations

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import charset_normalizer

from optdesign.errors import InputError
from optdesign.tables import cells
from optdesign.tables.layout import SAMPLE, Row

SPACES = " "
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.I)
_COMMENT = re.compile(r"\s*(?:[#%](?:\s|$)|```)")


def split(
    data: bytes, source: str, decimal: str | None, encoding: str | None
) -> tuple[Iterator[Row], str]:
    """Return the numbered rows of a text file, and its separator."""
    lines = _lines(data, source, encoding)
    head = list(islice(lines, SAMPLE))
    if head and (declared := _SEPARATOR_LINE.fullmatch(head[0])):
        separator, head[0] = declared[1], ""
    else:
        separator = _separator(head, decimal, source.lower().endswith((".csv", ".tsv")))
    return _rows(_split(chain(head, lines), separator, strict=True), separator, source), separator


def _lines(data: bytes, source: str, encoding: str | None) -> Iterator[str]:
    # The first encoding that fits, however messy its text: the library's own ranking reads a
    # lone typographic minus in UTF-8 as three Windows characters.
    matches = charset_normalizer.from_bytes(
        data,
        cp_isolation=[encoding.lower().removesuffix("-sig")] if encoding else _ENCODINGS,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match):
        raise InputError(
            f"{source} is not xlsx, .npy, or text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}"
            ". Save it as UTF-8 CSV, or name its encoding with --encoding."
        )
    lines = io.TextIOWrapper(io.BytesIO(data), encoding=match.encoding)
    return chain([lines.readline().removeprefix("\ufeff")], lines)


def _separator(head: list[str], decimal: str | None, delimited: bool) -> str:
    """Choose the separator that splits the most lines alike, and leaves the most numbers."""
    lines = [line for line in head if line.strip() and not _COMMENT.match(line)]
    scores = {mark: _score(lines, mark) for mark in "\t;," if mark != decimal}
    best = max(scores, key=scores.__getitem__)
    alike, numbers = scores[best]
    spaced_alike, spaced_numbers = _score(lines, SPACES)
    if alike:
        return SPACES if spaced_numbers == 1 > numbers else best
    if spaced_alike and (spaced_numbers > 0.5 or not delimited):
        return SPACES
    # One column, in which a comma can only be a decimal mark or part of a label.
    return "\t"


def _score(lines: list[str], separator: str) -> tuple[int, float]:
    try:
        rows = [[cell.strip() for cell in row] for row in _split(lines, separator, strict=False)]
    except csv.Error:
        return 0, 0.0
    body = rows[len(rows) // 2 :]
    widths = Counter(map(len, body))
    width = max(widths, key=lambda w: (widths[w], w), default=0)
    if width < 2:
        return 0, 0.0
    filled = [cell for row in body[-20:] for cell in row if cell]
    numbers = sum(map(cells.is_number, filled)) / max(len(filled), 1)
    return sum(len(row) == width for row in rows), numbers


def _split(lines: Iterable[str], separator: str, strict: bool) -> Iterator[list[str]]:
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    lines = iter(lines)
    for line in lines:
        if '"' in line or separator == SPACES:  # a quoted cell may go on over later lines
            rest = chain([line], lines)
            yield from csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=strict)
        else:
            text = line.removesuffix("\n")  # splitting is five times as quick as the reader
            yield text.split(separator) if text else []


def _rows(rows: Iterable[list[str]], separator: str, source: str) -> Iterator[Row]:
    at, started = 0, False
    try:
        for at, row in enumerate(rows, 1):
            if not row:
                continue
            # "# 1" in a row of several cells may be a label, and "#" the name of a column.
            remark = (separator == SPACES or len(row) == 1) and _COMMENT.match(row[0])
            if not started and _COMMENT.match(row[0]) and (remark or row[0].strip() != "#"):
                # NumPy writes the header as a comment.
                names = [row[0].lstrip("#%` "), *row[1:]]
                if not any(cells.is_number(name.strip()) for name in names):
                    yield -at, names[1:] if separator == SPACES else names
                    continue
            if not remark:
                started = True
                yield at, row
    except csv.Error as error:
        raise InputError(
            f"{source}, row {at + 1} cannot be split into cells ({error}). "
            "Look there for a quotation mark that is not closed, or for text after a closing one."
        ) from error
