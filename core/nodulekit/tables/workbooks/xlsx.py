"""Excel's `.xlsx`. calamine reads the values, after a survey of what it does not tell.

openpyxl tells everything, and is slower than both together: see tests/benchmarks/bench_tables.py.
"""

import io
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from nodulekit.tables.layout import Grid
from nodulekit.tables.numbers import UNCOMPUTED
from nodulekit.tables.workbooks.cells import (
    PERCENTAGE,
    Extent,
    NumberFormat,
    cell_text,
    excel_format,
    fill_merged,
)

_BUILT_IN_FORMATS = {"9": PERCENTAGE, "10": PERCENTAGE}  # ECMA-376 part 1, 18.8.30


def read_xlsx(content: bytes, archive: ZipFile, only: str | None, extent: Extent) -> dict[str, Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    formats, sheets = _formats_by_style(archive), {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name, part in _sheet_parts(archive).items():
            if only in (None, name):
                survey = _Survey(formats)
                survey.read(archive, part)
                extent.add_sheet(survey.rows, survey.columns, survey.filled)
                sheets[name] = _as_shown(book, name, survey) if survey.filled else []
    except CalamineError as error:
        raise ValueError(error) from None
    return sheets


class _Survey:
    """How far a sheet's values reach, which have a telling format, and which formulas were never computed."""

    def __init__(self, formats: Mapping[str, NumberFormat]) -> None:
        self.rows = self.columns = self.filled = 0
        self.formatted: dict[tuple[int, int], NumberFormat] = {}
        self.formulas: list[tuple[int, int]] = []
        self._formats = formats
        self._row = self._column = 0
        self._cell: Mapping[str, str] = {}

    def read(self, archive: ZipFile, part: str) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        with archive.open(part) as stream:
            parser.ParseFile(stream)

    def _start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if ":" in tag:
            tag = tag.partition(":")[2]
        if tag == "c":
            self._cell = attributes
            if place := attributes.get("r"):
                letters = place.rstrip("0123456789")
                self._row, self._column = int(place[len(letters) :]), _column_number(letters)
            else:
                self._column += 1
        elif tag in ("v", "is", "f"):
            self._note_value(is_formula=tag == "f")
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0

    def _note_value(self, is_formula: bool) -> None:
        self.filled += 1
        if self._row > self.rows:
            self.rows = self._row
        if self._column > self.columns:
            self.columns = self._column
        if is_formula and self._cell.get("t", "n") == "n":  # one that gives text may rightly be empty
            self.formulas.append((self._row - 1, self._column - 1))
        if self._formats and (number_format := self._formats.get(self._cell.get("s", "0"))):
            self.formatted[self._row - 1, self._column - 1] = number_format


@lru_cache(maxsize=1 << 14)
def _column_number(letters: str) -> int:
    """1 for `A`."""
    if not (letters.isascii() and letters.isalpha() and len(letters) <= 3):
        raise ValueError("no such column")
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _as_shown(book: Any, name: str, survey: _Survey) -> Grid:
    from python_calamine import CellError

    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    values += [[] for _ in range(survey.rows - len(values))]
    for cells in values:
        cells += [""] * (survey.columns - len(cells))
    grid = [[cell.value if isinstance(cell, CellError) else cell_text(cell) for cell in row] for row in values]
    for (row, column), number_format in survey.formatted.items():
        if type(values[row][column]) in (int, float):
            grid[row][column] = number_format.show(float(values[row][column]))
    for row, column in survey.formulas:
        grid[row][column] = grid[row][column] or UNCOMPUTED
    merges = sheet.merged_cell_ranges
    fill_merged(grid, ((top, bottom, left) for (top, left), (bottom, right) in merges if left == right))
    return grid


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    """The file within the archive of each sheet, by the sheet's name."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/").removeprefix("xl/") for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {sheet.attrib["name"]: parts[link] for sheet in sheets for key, link in sheet.items() if key.endswith("}id")}


def _formats_by_style(archive: ZipFile) -> dict[str, NumberFormat]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    formats = _BUILT_IN_FORMATS | {code.get("numFmtId", ""): excel_format(code.get("formatCode", "")) for code in own}
    used = (formats.get(style.get("numFmtId", "")) for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(at): number_format for at, number_format in enumerate(used) if number_format}
