"""OpenDocument's `.ods` (ODF 1.3 part 3, chapter 9).

calamine lays out every repeated cell as it opens the file, and tells no formats, errors or merged cells.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from nodulekit.tables.layout import Grid
from nodulekit.tables.numbers import UNCOMPUTED
from nodulekit.tables.table import clean
from nodulekit.tables.workbooks.cells import (
    PERCENTAGE,
    Extent,
    NumberFormat,
    cell_text,
    fill_merged,
    unit_format,
)

_NAMESPACE = "{{urn:oasis:names:tc:opendocument:xmlns:{}:1.0}}"
_OFFICE, _TABLE, _TEXT, _STYLE, _NUMBER = map(_NAMESPACE.format, ("office", "table", "text", "style", "datastyle"))
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_TYPE, _VALUE, _FORMULA = f"{_OFFICE}value-type", f"{_OFFICE}value", f"{_TABLE}formula"
_COLUMNS_REPEATED, _ROWS_REPEATED = f"{_TABLE}number-columns-repeated", f"{_TABLE}number-rows-repeated"
_COLUMNS_SPANNED, _ROWS_SPANNED = f"{_TABLE}number-columns-spanned", f"{_TABLE}number-rows-spanned"
_CELL_STYLE, _DEFAULT_STYLE, _PARAGRAPH = f"{_TABLE}style-name", f"{_TABLE}default-cell-style-name", f"{_TEXT}p"
_ELEMENTS_OF_CELLS = {f"{_TABLE}table-cell", _PARAGRAPH}
_SPACES = (f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break")
_SHOWN_NUMBER = re.compile(r"[-+\d.,\s]+(e[-+]?\d+)?", re.IGNORECASE)
_MOST_COLUMNS = 16_384


def read_ods(archive: ZipFile, only: str | None, extent: Extent) -> dict[str, Grid]:
    formats: dict[str, NumberFormat] = {}
    sheets, sheet = {}, _Sheet(formats)
    for part in ("styles.xml", "content.xml"):
        for _, element in iterparse(archive.open(part)) if part in archive.namelist() else ():
            if element.tag in _ELEMENTS_OF_CELLS:
                continue
            if element.tag == f"{_TABLE}table-row":
                sheet.add_row(element)
                element.clear()
            elif element.tag == f"{_TABLE}table-column":
                sheet.add_column(element)
            elif element.tag == f"{_TABLE}table":
                name = element.get(f"{_TABLE}name")
                if name is not None and only in (None, name):
                    sheets[name] = sheet.laid_out(extent)
                sheet = _Sheet(formats)
            elif number_format := _format_of_style(element, formats):
                formats[element.attrib[f"{_STYLE}name"]] = number_format
    return sheets


def _format_of_style(style: Element, known: Mapping[str, NumberFormat]) -> NumberFormat | None:
    if style.tag == f"{_NUMBER}percentage-style":
        return PERCENTAGE
    if style.tag == f"{_NUMBER}number-style":
        return unit_format("".join(text.text or "" for text in style.iterfind(f"{_NUMBER}text")))
    return known.get(style.get(f"{_STYLE}data-style-name") or style.get(f"{_STYLE}parent-style-name", ""))


class _Run(NamedTuple):
    """Equal cells side by side."""

    start: int
    stop: int
    text: str


@dataclass
class _Sheet:
    """Filled cells as the file gives them, with no repeats laid out."""

    formats: Mapping[str, NumberFormat]
    column_styles: list[str] = field(default_factory=list)
    rows: dict[range, list[_Run]] = field(default_factory=dict)
    merges: list[tuple[int, int, int]] = field(default_factory=list)
    next_row: int = 0

    def add_column(self, column: Element) -> None:
        repeats = min(_count(column, _COLUMNS_REPEATED), _MOST_COLUMNS - len(self.column_styles))
        self.column_styles += [column.get(_DEFAULT_STYLE, "")] * repeats

    def add_row(self, row: Element) -> None:
        runs, start = [], 0
        for cell in row:
            stop = start + _count(cell, _COLUMNS_REPEATED)
            if text := _shown(cell, self._format(cell, row, start) if self.formats else None):
                runs.append(_Run(start, stop, text))
                if _ROWS_SPANNED in cell.attrib and _count(cell, _COLUMNS_SPANNED) == 1:
                    self.merges.append((self.next_row, self.next_row + _count(cell, _ROWS_SPANNED) - 1, start))
            start = stop
        places = range(self.next_row, self.next_row + _count(row, _ROWS_REPEATED))
        self.next_row = places.stop
        if runs:
            self.rows[places] = runs

    def _format(self, cell: Element, row: Element, column: int) -> NumberFormat | None:
        of_column = self.column_styles[column] if column < len(self.column_styles) else ""
        return self.formats.get(cell.get(_CELL_STYLE) or row.get(_DEFAULT_STYLE) or of_column)

    def laid_out(self, extent: Extent) -> Grid:
        height = max((places.stop for places in self.rows), default=0)
        width = max((runs[-1].stop for runs in self.rows.values()), default=0)
        extent.add_sheet(height, width, sum(map(len, self.rows.values())))
        grid = [[""] * width for _ in range(height)]
        for places, runs in self.rows.items():
            for row in places:
                for start, stop, text in runs:
                    grid[row][start:stop] = [text] * (stop - start)
        fill_merged(grid, self.merges)
        return grid


def _count(element: Element, attribute: str) -> int:
    return max(int(element.attrib[attribute]), 1) if attribute in element.attrib else 1


def _shown(cell: Element, number_format: NumberFormat | None) -> str:
    kind, text = cell.get(_TYPE), "\n".join(map(_inner_text, cell.findall(_PARAGRAPH)))
    if cell.get(_CALC_TYPE) == "error" or (_FORMULA in cell.attrib and text.startswith(("#", "Err:"))):
        return text or "#ERROR!"
    if kind in ("float", "percentage", "currency") and (value := cell.get(_VALUE)):
        if kind == "percentage":
            number_format = PERCENTAGE
        elif number_format is None and text != value and (digits := _SHOWN_NUMBER.match(text)):
            number_format = unit_format(text[digits.end() :])
        return number_format.show(float(value)) if number_format else cell_text(float(value))
    if kind == "date":
        return cell.get(f"{_OFFICE}date-value", text).removesuffix("T00:00:00").replace("T", " ")
    if kind == "boolean":
        return cell.get(f"{_OFFICE}boolean-value", text).capitalize()
    if kind != "string" and not text and _FORMULA in cell.attrib and not len(cell):
        return UNCOMPUTED
    return clean(cell.get(f"{_OFFICE}string-value") or text)


def _inner_text(element: Element) -> str:
    text = " " if element.tag in _SPACES else element.text or ""
    for child in element:
        text += _inner_text(child) + (child.tail or "")
    return text
