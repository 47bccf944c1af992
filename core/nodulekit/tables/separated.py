"""Text whose cells are set apart by commas, semicolons, tabs or bars."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nodulekit.errors import InputError
from nodulekit.schema.features import Ints
from nodulekit.tables.layout import (
    HEADER_SEARCH_ROWS,
    build_table,
    find_header,
    find_separator,
    opening,
    require_size,
    split_rows,
)
from nodulekit.tables.names import name_key
from nodulekit.tables.table import ID_COLUMNS, Table, clean


def parse_table(text: str, source: str, header_has: Sequence[str] = ID_COLUMNS) -> Table:
    """A table from separated text."""
    separator = find_separator(text, header_has, source)
    first_rows = split_rows(opening(text), separator, source, HEADER_SEARCH_ROWS)
    start = find_header(first_rows, header_has, source)
    header, below = first_rows[start], [row for row in first_rows[start + 1 : start + 9] if row]
    lacks_id = not set(map(name_key, header)) & set(map(name_key, ID_COLUMNS))
    if lacks_id and below and all(len(row) == len(header) + 1 and row[-1] for row in below):
        header = ["", *header]  # R's write.table gives the row names no header
    require_size(source, max(text.count("\n"), text.count("\r")), len(header))
    ragged: dict[int, list[str]] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = [cell for cells in split_rows(row.text, separator, source) for cell in cells]
        return "skip"

    names, content = (
        [str(index) for index in range(len(header))],
        text.rstrip("\r\n").encode(errors="replace") + b"\n\n",
    )
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=min(max(1 << 24, len(names) << 13), 1 << 30)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["", "NA"],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{source}: not a readable table ({error}); look for an unclosed quote") from None
    positions = np.delete(np.arange(parsed.num_rows + len(ragged)), list(ragged))
    last = len(positions) + len(ragged)  # the empty line that we added, unless a quote swallowed it
    if last - 1 in ragged or parsed.columns[-1][-1].is_valid:
        raise InputError(f"{source}, row {last}: a quote is opened and never closed; close or remove it")
    ragged = {position: cells for position, cells in ragged.items() if position > start and any(map(clean, cells))}
    columns = [column.combine_chunks() for column in parsed.columns]
    if ragged:
        columns, positions = _with_ragged_rows(columns, positions, ragged)
    faults = {
        position + 1: f"has {len(cells)} cells under {len(header)} headers; quote any text that holds {separator!r}"
        for position, cells in ragged.items()
        if any(map(clean, cells[len(header) :]))
    }
    if '"' in text and len(header) > 1:
        _refuse_swallowed_rows(columns, positions, separator, source)
    first = int(np.searchsorted(positions, start, side="right"))
    return build_table(source, header, [column[first:-1] for column in columns], positions[first:-1] + 1, faults)


def _refuse_swallowed_rows(columns: Sequence[pa.Array], positions: Ints, separator: str, source: str) -> None:
    """A stray quote that a later one closes turns the rows between them into one cell."""
    for cells in columns:
        broken = pc.match_substring(cells, "\n").fill_null(False).to_numpy(zero_copy_only=False)
        for row in np.flatnonzero(broken).tolist():
            if cells[row].as_py().partition("\n")[2].count(separator) >= max(len(columns) - 1, 2):
                raise InputError(
                    f"{source}, row {positions[row] + 1}: a quote runs on over the next rows; close or remove it"
                )


def _with_ragged_rows(
    columns: Sequence[pa.Array], positions: Ints, ragged: dict[int, list[str]]
) -> tuple[list[pa.Array], Ints]:
    """Short rows are padded, as spreadsheets do, and long ones cut."""
    positions = np.concatenate([positions, list(ragged)])
    order = np.argsort(positions)
    added = ([row[at] if at < len(row) else None for row in ragged.values()] for at in range(len(columns)))
    joined = (pa.concat_arrays([own, pa.array(cells, pa.string())]) for own, cells in zip(columns, added, strict=True))
    return [column.take(order) for column in joined], positions[order]
