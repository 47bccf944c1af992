"""Text, workbooks, parquet, statistical files and DataFrames as one `Table`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit.errors import InputError
from nodulekit.files import decode, read_bytes, stem
from nodulekit.tables.kinds import table_kind
from nodulekit.tables.layout import (
    Grid,
    above_header,
    build_table,
    find_header,
    find_separator,
    require_size,
    split_rows,
)
from nodulekit.tables.names import name_key
from nodulekit.tables.orientation import can_be_turned
from nodulekit.tables.separated import parse_table
from nodulekit.tables.stated_units import unit_in, with_unit
from nodulekit.tables.statistical import read_statistical
from nodulekit.tables.table import ID_COLUMNS, Table, clean
from nodulekit.tables.workbooks import cell_text, read_sheet_grid

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
STATISTICAL = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")
SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".parquet", *WORKBOOKS, *STATISTICAL)


def _suffix(path: Path) -> str:
    return path.name[len(stem(path)) :].lower().removesuffix(".gz")


def is_table(path: Path) -> bool:
    """Whether the file's name says that it is a table."""
    return _suffix(path) in SUFFIXES


def read_table(
    path: Path, header_has: Sequence[str] = ID_COLUMNS, sheet: str | None = None, *, pad_rows: bool = False
) -> Table:
    """Read any table, whatever its file is named. Its header is the row with one of `header_has`, else the first full.

    `pad_rows` is for a vendor's layout that drops the empty cells at the end of a row.
    """
    content, source = read_bytes(path), str(path)
    kind = table_kind(content, path)
    if kind == "text":
        text = decode(content)
        del content
        table = parse_table(text, source, header_has, pad_rows=pad_rows)
    elif f".{kind}" in WORKBOOKS:
        table = table_from_grid(read_sheet_grid(content, kind, source, sheet, header_has), source, header_has)
    else:
        table = _read_typed(content, kind, path)
    return _with_samples_in_rows(table) if header_has == ID_COLUMNS else table


def read_grid(path: Path, sheet: str | None = None, header_has: Sequence[str] = ()) -> Grid:
    """Every row as text, for vendor layouts that are not one plain table. Rows may differ in length."""
    content, source = read_bytes(path), str(path)
    kind = table_kind(content, path)
    if kind == "text":
        text = decode(content)
        rows = split_rows(text, find_separator(text, header_has, source), source)
        return [[clean(cell) for cell in row] for row in rows]
    if f".{kind}" in WORKBOOKS:
        return read_sheet_grid(content, kind, source, sheet, header_has)
    return _as_grid(_read_typed(content, kind, path))


def table_from_grid(grid: Grid, source: str, header_has: Sequence[str] = ID_COLUMNS) -> Table:
    """A table from rows of text. Short rows are padded."""
    start = find_header(grid, header_has, source)
    width = max(map(len, grid[start:]))
    header, *rows = [row + [""] * (width - len(row)) for row in grid[start:]]
    columns = [pa.array([row[index] or None for row in rows], pa.string()) for index in range(width)]
    return build_table(source, header, columns, np.arange(len(rows)) + start + 2, {}, *above_header(grid, start))


def as_table(data: Any, source: str = "the table") -> Table:
    """A path or a pandas DataFrame, whose index is the sample id if no column is."""
    if isinstance(data, str | Path):
        return read_table(Path(data))
    header = [_column_name(name, source) for name in data.columns]
    columns = [_from_series(data.iloc[:, index]) for index in range(len(header))]
    index_name = str(data.index.name)
    if name_key(index_name) in map(name_key, ID_COLUMNS):
        if index_name not in header:
            header, columns = [index_name, *header], [_from_series(data.index.to_series()), *columns]
    elif not set(map(name_key, header)) & set(map(name_key, ID_COLUMNS)):
        header, columns = ["", *header], [_from_series(data.index.to_series()), *columns]
    return _with_samples_in_rows(build_table(source, header, columns, np.arange(len(data)) + 1, {}))


def _column_name(name: object, source: str) -> str:
    """The two levels of a DataFrame's header may be a name and its unit."""
    if not (isinstance(name, tuple) and len(name) == 2):
        return str(name)
    upper, lower = ("" if str(level).startswith("Unnamed: ") else str(level) for level in name)
    return with_unit(upper, unit_in(lower), source) if unit_in(lower) or not lower else str(name)


def _with_samples_in_rows(table: Table) -> Table:
    """A table whose samples are evidently in its columns, turned round."""
    if not table.not_samples:
        return table
    values = table
    if table.find("Hugo_Symbol"):  # cBioPortal names each gene twice
        values = table.select([name for name in table.columns if name != table.find("Entrez_Gene_Id")])
    if not can_be_turned(values):
        return table
    header, *rows = zip(*_as_grid(values), strict=True)
    columns = [pa.array([cell or None for cell in cells], pa.string()) for cells in zip(*rows, strict=True)]
    corner = header[0] if table.find(*ID_COLUMNS) else "sample_id"
    turned = build_table(f"{table.source} (turned round)", [corner, *header[1:]], columns, np.arange(len(rows)) + 2, {})
    return replace(turned, notes=[*table.notes, *turned.notes, f"{table.source}: read its columns as the samples"])


def _as_grid(table: Table) -> Grid:
    return [list(table.columns), *map(list, zip(*map(table.text, table.columns), strict=True))]


def _read_typed(content: bytes, kind: str, path: Path) -> Table:
    return _read_parquet(content, path) if kind == "parquet" else read_statistical(content, kind, path)


def _from_series(series: Any) -> pa.Array:
    if series.dtype.kind in "iuf":
        return pa.array(series, from_pandas=True)
    return pa.array(
        [None if gone else cell_text(cell) for cell, gone in zip(series, series.isna(), strict=True)],
        pa.string(),
    )


def _read_parquet(content: bytes, path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(content))
        require_size(str(path), file.metadata.num_rows, file.metadata.num_columns)
        parsed = file.read(use_threads=False)
        parsed.validate(full=True)  # the reader does not check that text is UTF-8
        numeric = (pa.types.is_integer, pa.types.is_floating)
        columns = [
            (column if any(test(column.type) for test in numeric) else column.cast(pa.string())).combine_chunks()
            for column in parsed.columns
        ]
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path}: not a readable parquet table ({error}); export it again") from None
    header = parsed.column_names
    details = [column.metadata or {} for column in parsed.schema]
    units = [decode(stated.get(b"unit") or stated.get(b"units", b"")) for stated in details]
    if header and header[-1] == "__index_level_0__":  # pandas stores the row names last
        header, columns, units = [header[-1], *header[:-1]], [columns[-1], *columns[:-1]], ["", *units[:-1]]
    return build_table(str(path), header, columns, np.arange(parsed.num_rows) + 1, {}, units)
