"""Excel's older `.xls`, through xlrd, which tells each cell's number format."""

import io
import struct
from collections.abc import Mapping
from typing import Any

from nodulekit.errors import InputError
from nodulekit.tables.layout import Grid
from nodulekit.tables.workbooks.cells import Extent, NumberFormat, cell_text, excel_format, fill_merged

_SLIPS_ON_DAMAGE = (struct.error, AssertionError, AttributeError, TypeError)


def read_xls(content: bytes, only: str | None, extent: Extent) -> dict[str, Grid]:
    import xlrd

    sheets = {}
    try:
        book = xlrd.open_workbook(
            file_contents=content, logfile=io.StringIO(), formatting_info=True, on_demand=True, ragged_rows=True
        )
        codes = {key: excel_format(code.format_str or "") for key, code in book.format_map.items()}
        formats = {at: found for at, style in enumerate(book.xf_list) if (found := codes.get(style.format_key))}
        for name in book.sheet_names():
            if only in (None, name):
                sheets[name] = _as_shown(book.sheet_by_name(name), formats, extent)
                book.unload_sheet(name)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, *_SLIPS_ON_DAMAGE) as error:
        if "encrypted" in str(error):
            raise InputError(f"{extent.source}: is locked with a password; save a copy without one") from None
        raise ValueError(error) from None
    return sheets


def _as_shown(sheet: Any, formats: Mapping[int, NumberFormat], extent: Extent) -> Grid:
    rows = {at: cells for at in range(sheet.nrows) if (cells := _row(sheet, at, formats))}
    height, width = max(rows, default=-1) + 1, max(map(len, rows.values()), default=0)
    extent.add_sheet(height, width, sum(len(cells) - cells.count("") for cells in rows.values()))
    grid = [[""] * width for _ in range(height)]
    for at, cells in rows.items():
        grid[at][: len(cells)] = cells
    fill_merged(grid, ((top, below - 1, left) for top, below, left, after in sheet.merged_cells if after == left + 1))
    return grid


def _row(sheet: Any, row: int, formats: Mapping[int, NumberFormat]) -> list[str]:
    """A row's cells, up to its last filled one."""
    import xlrd

    cells = []
    for column, (kind, value) in enumerate(zip(sheet.row_types(row), sheet.row_values(row), strict=True)):
        if kind == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code.get(value, "#ERROR!")
        elif kind == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            if formats and (number_format := formats.get(sheet.cell_xf_index(row, column))):
                value = number_format.show(value)
            elif kind == xlrd.XL_CELL_DATE:
                moment = xlrd.xldate_as_datetime(value, sheet.book.datemode)
                value = moment.time() if 0 <= value < 1 else moment
        cells.append(cell_text(value))
    while cells and not cells[-1]:
        cells.pop()
    return cells
