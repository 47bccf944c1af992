"""CSV, TSV, workbooks, parquet and DataFrames as one `Table`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nodulekit.errors import InputError
from nodulekit.files import read_bytes, read_text, stem
from nodulekit.tables.layout import (
    Grid,
    build_table,
    find_header,
    find_separator,
    require_size,
    split_rows,
)
from nodulekit.tables.names import name_key
from nodulekit.tables.separated import parse_table
from nodulekit.tables.table import ID_COLUMNS, Table, clean
from nodulekit.tables.workbooks import cell_text, read_sheet_grid

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".parquet", *WORKBOOKS)


def _suffix(path: Path) -> str:
    return path.name[len(stem(path)) :].lower().removesuffix(".gz")


def is_table(path: Path) -> bool:
    """Whether the file's name says that it is a table."""
    return _suffix(path) in SUFFIXES


def read_table(path: Path, header_has: Sequence[str] = ID_COLUMNS, sheet: str | None = None) -> Table:
    """Read any table. Its header is the row that holds one of `header_has`, else the first full row."""
    if _suffix(path) == ".parquet":
        return _read_parquet(path)
    if _suffix(path) in WORKBOOKS:
        return table_from_grid(read_grid(path, sheet, header_has), str(path), header_has)
    return parse_table(read_text(path), str(path), header_has)


def read_grid(path: Path, sheet: str | None = None, header_has: Sequence[str] = ()) -> Grid:
    """Every row as text, for vendor layouts that are not one plain table. Rows may differ in length."""
    if _suffix(path) in WORKBOOKS:
        return read_sheet_grid(path, sheet, header_has)
    text = read_text(path)
    rows = split_rows(text, find_separator(text, header_has, str(path)), str(path))
    return [[clean(cell) for cell in row] for row in rows]


def table_from_grid(grid: Grid, source: str, header_has: Sequence[str] = ID_COLUMNS) -> Table:
    start = find_header(grid, header_has, source)
    width = max(map(len, grid[start:]))
    header, *rows = [row + [""] * (width - len(row)) for row in grid[start:]]
    columns = [pa.array([row[index] or None for row in rows], pa.string()) for index in range(width)]
    return build_table(source, header, columns, np.arange(len(rows)) + start + 2, {})


def as_table(data: Any, source: str = "the table") -> Table:
    """A path or a pandas DataFrame, whose index is the sample id if no column is."""
    if isinstance(data, str | Path):
        return read_table(Path(data))
    header = [str(name) for name in data.columns]
    columns = [_from_series(data.iloc[:, index]) for index in range(len(header))]
    has_id = set(map(name_key, header)) & set(map(name_key, ID_COLUMNS))
    if not has_id or name_key(str(data.index.name)) in map(name_key, ID_COLUMNS):
        named = name_key(str(data.index.name)) in map(name_key, ID_COLUMNS)
        index_name = str(data.index.name) if named else "sample_id"
        if index_name not in header:
            header, columns = [index_name, *header], [_from_series(data.index.to_series()), *columns]
    return build_table(source, header, columns, np.arange(len(data)) + 1, {})


def _from_series(series: Any) -> pa.Array:
    if series.dtype.kind in "iuf":
        return pa.array(series, from_pandas=True)
    return pa.array(
        [None if gone else cell_text(cell) for cell, gone in zip(series, series.isna(), strict=True)],
        pa.string(),
    )


def _read_parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(read_bytes(path)))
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
    if header and header[-1] == "__index_level_0__":  # pandas stores the row names last
        header, columns = [header[-1], *header[:-1]], [columns[-1], *columns[:-1]]
    return build_table(str(path), header, columns, np.arange(parsed.num_rows) + 1, {})
