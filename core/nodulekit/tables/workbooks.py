"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from nodulekit.errors import InputError
from nodulekit.files import read_bytes
from nodulekit.tables.layout import (
    HEADER_SEARCH_ROWS,
    Grid,
)
from nodulekit.tables.names import name_key
from nodulekit.tables.table import clean
from nodulekit.tables.xlsx_cells import column_number, shown_cells

MAX_WORKBOOK_BYTES = 1 << 30
MAX_SHEET_CELLS = 50_000_000
_MOST_SHEET_COLUMNS = 16_384


def read_sheet_grid(path: Path, sheet: str | None, header_has: Sequence[str]) -> Grid:
    """The named sheet; else the only one that holds one of `header_has`; else the first with any cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    content = read_bytes(path)
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if zipfile.is_zipfile(io.BytesIO(content)) else None
        if archive:
            _require_modest(archive, path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {name: _as_shown(book, name, archive) for name in ([sheet] if sheet else book.sheet_names)}
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        ArithmeticError,
        EOFError,
        KeyError,
        ParseError,
        NotImplementedError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(f"{path}: not a readable workbook ({error}); save it again") from None
    wanted = set(map(name_key, header_has))
    tables = [
        name
        for name, grid in sheets.items()
        if any(
            len(wanted.intersection(map(name_key, row))) and sum(map(bool, row)) > 1
            for row in grid[:HEADER_SEARCH_ROWS]
        )
    ]
    if len(tables) > 1:
        raise InputError(f"{path}: the sheets {', '.join(tables)} each hold a table; save each as a file of its own")
    return sheets[tables[0]] if tables else next((grid for grid in sheets.values() if grid), [])


def _as_shown(book: Any, name: str, archive: zipfile.ZipFile | None) -> Grid:
    """A sheet as its user sees it. A cell that is merged down several rows speaks for each of them."""
    is_xlsx = archive is not None and "xl/workbook.xml" in archive.namelist()
    has_merges = is_xlsx or archive is None  # the reader gives none for OpenDocument
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    grid = [[cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    for row, column, text in shown_cells(archive, name) if archive and is_xlsx else ():
        grid += [[] for _ in range(row + 1 - len(grid))]
        grid[row] += [""] * (column + 1 - len(grid[row]))
        grid[row][column] = text
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_merges else ():
        for cells in grid[top + 1 : bottom + 1] if left == right else ():
            if left < min(len(cells), len(grid[top])):
                cells[left] = grid[top][left]
    return grid


def _require_modest(archive: zipfile.ZipFile, path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away can ask for gigabytes."""
    if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path}: unpacks to more than the limit of {MAX_WORKBOOK_BYTES >> 20:,} MiB; save it as CSV")
    for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/") and name.endswith(".xml")):
        sheet = archive.read(name)
        rows = max(map(int, re.findall(rb'row r="(\d{1,9})"', sheet)), default=0)
        if rows * _MOST_SHEET_COLUMNS > MAX_SHEET_CELLS:
            letters = max(re.findall(rb'c r="([A-Z]{1,3})', sheet), key=lambda name: (len(name), name), default=b"A")
            if rows * column_number(letters) > MAX_SHEET_CELLS:
                raise InputError(
                    f"{path}: a sheet reaches to {letters.decode()}{rows}, past the limit of {MAX_SHEET_CELLS:,} "
                    "cells; delete any stray cells, or save it as CSV"
                )


def cell_text(cell: object) -> str:
    """A typed cell as text that reads back to the same value, whatever decimal mark its neighbours use."""
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(float(cell))
        return f"{text}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return clean(str(cell))
