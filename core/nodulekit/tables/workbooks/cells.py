"""What all kinds of workbook share: a cell as text, number formats, merged cells and the limit of size."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from typing import NamedTuple

from nodulekit.errors import InputError
from nodulekit.tables.layout import Grid
from nodulekit.tables.table import clean
from nodulekit.tables.units import states_unit

MAX_SHEET_CELLS = 50_000_000
_SMALL_SHEET_CELLS = 2_000_000
_MOST_CELLS_PER_FILLED = 100
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DIGIT_PLACES = re.compile(r"General|[-+]?[0#?][0#?.,]*(E[-+]0+)?", re.IGNORECASE)
# Quoted text, an escaped character, a currency's name, padding, a colour or condition (ECMA-376 part 1, 18.8.31).
_FORMAT_TEXT = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|[_*].|\[[^\]]*\]')


def cell_text(cell: object) -> str:
    """A typed cell as text that reads back to the same value, whatever decimal mark its neighbours use."""
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 1e16:
            return str(int(cell))
        text = repr(float(cell))
        return f"{text}0" if text[-4:-3] == "." and _LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return clean(str(cell))


class NumberFormat(NamedTuple):
    """A format that changes what a number says: 0.65 shown as `65%`, or 3 as `3 cm`."""

    unit: str
    is_percentage: bool = False

    def show(self, value: float) -> str:
        if self.is_percentage:
            value = float(Decimal(repr(value)).scaleb(2))
        return cell_text(value) + ("%" if self.unit == "%" else f" {self.unit}")


PERCENTAGE = NumberFormat("%", is_percentage=True)


def unit_format(text: str) -> NumberFormat | None:
    """The format whose text beside the number is this, if that is a unit."""
    unit = clean(text).strip("()[] ")
    return NumberFormat(unit) if states_unit(unit) else None


def excel_format(code: str) -> NumberFormat | None:
    """What a code such as `0.0%` or `0.0" cm"` says of its numbers; None if nothing."""
    if "%" in _FORMAT_TEXT.sub("", code):
        return PERCENTAGE
    for section in code.split(";"):
        written = _FORMAT_TEXT.sub(lambda match: "".join(match.groups("")), section)
        if found := unit_format(_DIGIT_PLACES.sub("", written, count=1)):
            return found
    return None


def fill_merged(grid: Grid, merges: Iterable[tuple[int, int, int]]) -> None:
    """A cell that is merged down several rows speaks for each. Merges are top row, bottom row and column."""
    for top, bottom, column in merges:
        if top < len(grid) and column < len(grid[top]):
            for cells in grid[top + 1 : bottom + 1]:
                cells[column] = grid[top][column]


@dataclass
class Extent:
    """A sheet is held as a full rectangle, so one stray cell far away can ask for gigabytes."""

    source: str
    area: int = 0
    filled: int = 0

    def add_sheet(self, rows: int, columns: int, filled: int) -> None:
        """Refuse the workbook before this sheet is laid out, if it would be too large or nearly all empty."""
        self.area += rows * max(columns, 4)  # a row itself takes as much room as a few cells
        self.filled += filled
        limit = min(max(_SMALL_SHEET_CELLS, _MOST_CELLS_PER_FILLED * self.filled), MAX_SHEET_CELLS)
        if self.area > limit:
            raise InputError(
                f"{self.source}: a sheet reaches to {_letters(columns)}{rows}, past the limit of {limit:,} cells for "
                f"a workbook with {self.filled:,} filled; delete any stray cells, or save it as CSV"
            )


def _letters(column: int) -> str:
    """`A` for 1."""
    letters = ""
    while column > 0:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return letters
