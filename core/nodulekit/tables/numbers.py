"""Numbers as people write them: decimal commas, thousands marks, `<0.5` and `8 mm`."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodulekit.schema.features import Floats
from nodulekit.tables.names import text_key
from nodulekit.tables.units import conversion_factor, is_unit

_PLACEHOLDERS = (
    "not available, not applicable, not evaluated, not reported, not requested, not submitted, unknown, pending,"
    " discrepancy, completed, redacted, na"
)
MISSING = frozenset(
    {
        *("", "na", "n/a", "nan", "null", "<na>", "-", "--", "\N{EM DASH}", "\N{EN DASH}", "?", "#n/a"),
        *(f"[{words}]" for words in _PLACEHOLDERS.split(", ")),  # TCGA and cBioPortal
        *(f".{letter}" for letter in ("", *ascii_lowercase)),  # Stata and SAS
    }
)
"""Missing in any column, as `text_key` spells them."""
NO_NUMBER = MISSING | {
    *("none", "unknown", "missing", "not done", "not available", "not measured", "nr", "n.a"),
    *("not applicable", "not reported", "not recorded", "not known", "don't know", "refused"),
    *("unk", "nask", "asku", "navu"),  # REDCap's codes for missing data
}
"""Missing in a column of numbers."""
UNCOMPUTED = "=(a formula that was never computed)"
"""Stands for a workbook's cell that has a formula and no value."""

_NUMBER = re.compile(r"([<>≤≥]=?)?\s*([+-]?(?:\d(?:[\d.,' ]*[\d.,])?|[.,]\d+|inf(?:inity)?))(e[+-]?\d+)?\s*(.*)", re.I)
_POWER_IN_UNIT = re.compile(r"(?<=\d)\s+(?=10[*^e]*[1-9]\d?/)", re.I)
_UNKNOWN_LIMIT = re.compile(r"([<>])\s*[lu]?lo[dq]|b[dq]l|bl[dq]|not detect(ed|able)|undetectable", re.I)
_GROUPED = {mark: re.compile(rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{others}]\d{{3}})+)(?:[{mark}]\d*)?")
            for mark, others in ((".", ",' "), (",", ".' "))}  # fmt: skip


class Numbers(NamedTuple):
    """A column read as numbers. A value below a limit is half that limit, and one above is the limit."""

    values: Floats
    censoring: NDArray[np.int8]
    """-1 below a limit, 1 above one, else 0. A bare `<LOD` is censored, and NaN."""
    unread: dict[int, str]
    """Why each cell that holds something is NaN, by row."""
    unit: str | None = None
    """The unit written in the cells, as in `8 mm`; all values are in it."""


def _parts(cell: str) -> tuple[str, str, str, str] | None:
    """Comparison, digits, exponent and unit."""
    plain = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()
    if "/" in plain:  # the digits of `10^9/L` are no part of the number
        plain = _POWER_IN_UNIT.sub(" x", plain)
    match = _NUMBER.fullmatch(plain)
    if match is None or (match[4] and not is_unit(match[4])):
        return None
    return match[1] or "", match[2], match[3] or "", match[4]


def _readings(digits: str) -> dict[str, str]:
    """The digits in Python's spelling, under each decimal mark that fits them."""
    if digits[-1].isalpha():
        return dict.fromkeys(".,", digits)
    return {
        mark: re.sub(rf"[^\d{mark}+-]", "", digits).replace(",", ".")
        for mark, pattern in _GROUPED.items()
        if pattern.fullmatch(digits)
    }


def looks_numeric(cell: str) -> bool:
    parts = _parts(cell)
    return bool(parts and _readings(parts[1]))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove: `12,5` proves the comma, and `1,234` proves nothing."""
    readings = (_readings(parts[1]) for parts in map(_parts, cells) if parts)
    return {mark for reading in readings if len(reading) == 1 for mark in reading}


def parse_numbers(cells: Sequence[str], marks: Iterable[str] = (), unit: str | None = None) -> Numbers:
    """Read cells of one column. `marks`, proved elsewhere in the file, settle what the column itself does not.

    `unit` is the header's; cells that state another are converted to it.
    """
    settled = decimal_marks(cells) or set(marks)
    values, censoring = np.full(len(cells), np.nan), np.zeros(len(cells), np.int8)
    unread: dict[int, str] = {}
    stated = unit
    with_unit: list[int] = []
    bare: list[int] = []
    for row, cell in enumerate(cells):
        parts = _parts(cell)
        readings = _readings(parts[1]) if parts else {}
        if not parts or not readings:
            if limit := _UNKNOWN_LIMIT.fullmatch(cell):
                censoring[row] = 1 if limit[1] == ">" else -1
            elif text_key(cell) not in NO_NUMBER:
                unread[row] = f"{cell[:40]!r} is not a number; correct it or leave the cell empty"
            continue
        comparison, digits, exponent, cell_unit = parts
        if len(set(readings.values())) > 1:
            likely = settled or ({"."} if "." in digits else set())
            if len(likely) != 1:
                unread[row] = (
                    f"{cell!r} is ambiguous: it could be {readings['.']} or {readings[',']}; "
                    "write numbers with a decimal point and no thousands separator"
                )
                continue
            readings = {mark: readings[mark] for mark in likely}
        (with_unit if cell_unit else bare).append(row)
        unit = unit or cell_unit or None
        factor = conversion_factor(cell_unit, unit) if cell_unit and unit else 1.0
        if factor is None:
            unread[row] = f"{cell!r} is not in {unit}, like the rest of its column; use one unit"
            continue
        censoring[row] = 0 if not comparison else -1 if comparison[0] in "<≤" else 1
        value = float(next(iter(readings.values())) + exponent * digits[-1].isdigit()) * factor
        values[row] = value / 2 if censoring[row] < 0 < value else value
    bare = [row for row in bare if values[row]]
    if stated is None and with_unit and bare:  # a neighbour's unit says nothing of this cell: doubt the fewer
        few_have_units = len(with_unit) < len(bare)
        for row in with_unit if few_have_units else bare:
            values[row], unread[row] = np.nan, f"{cells[row]!r}: only some cells state a unit; put it in the header"
        unit = None if few_have_units else unit
    return Numbers(values, censoring, unread, unit)
