"""Text whose cells are set apart by commas, semicolons, tabs or bars."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nodulekit.errors import InputError
from nodulekit.schema.features import Ints
from nodulekit.tables.layout import (
    HEADER_SEARCH_ROWS,
    MAX_CELLS,
    Grid,
    above_header,
    build_table,
    find_header,
    find_separator,
    opening,
    require_size,
    split_rows,
)
from nodulekit.tables.names import name_key
from nodulekit.tables.table import ID_COLUMNS, Table, clean, has_text


def parse_table(text: str, source: str, header_has: Sequence[str] = ID_COLUMNS, *, pad_rows: bool = False) -> Table:
    """A table from separated text. A row with too few cells is a fault, unless the layout needs `pad_rows`."""
    separator = find_separator(text, header_has, source)
    first_rows = split_rows(opening(text), separator, source, HEADER_SEARCH_ROWS)
    start = find_header(first_rows, header_has, source)
    header, below = first_rows[start], [row for row in first_rows[start + 1 :] if len(row) > 1]
    lacks_id = not set(map(name_key, header)) & set(map(name_key, ID_COLUMNS))
    if lacks_id and below and all(len(row) == len(header) + 1 and row[-1] for row in below[:8]):
        header = ["", *header]  # R's write.table gives the row names no header
    widths = _Widths.of(header, below)
    header = (header + [""] * widths.usual)[: widths.usual]
    content = text.rstrip("\r\n").encode(errors="replace") + b"\n\n"
    may_be_too_large = len(text) * len(header) > MAX_CELLS  # counting lines takes a tenth of the whole time
    require_size(source, max(text.count("\n"), text.count("\r")) if may_be_too_large else 0, len(header))
    ragged: dict[int, list[str]] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = [cell for cells in split_rows(row.text, separator, source) for cell in cells]
        return "skip"

    names = [str(index) for index in range(len(header))]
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
    judged = {position + 1: widths.fault(cells, separator, pad_rows) for position, cells in ragged.items()}
    faults = {line: why for line, why in judged.items() if why}
    for spilt in columns[widths.headed :]:
        for position in positions[has_text(spilt).to_numpy(zero_copy_only=False)].tolist():
            faults.setdefault(position + 1, widths.too_many(widths.usual, separator))
    if '"' in text and len(header) > 1:
        _refuse_swallowed_rows(columns, positions, separator, source)
    first = int(np.searchsorted(positions, start, side="right"))
    data = [column[first:-1] for column in columns]
    return build_table(source, header, data, positions[first:-1] + 1, faults, *above_header(first_rows, start))


class _Widths(NamedTuple):
    """How many cells a row should have. The header, the rows or both may end in spare separators."""

    named: int
    """Up to the last column that has a name."""
    headed: int
    """Up to the header's own end."""
    usual: int
    """What most rows have, where they differ from the header only by empty cells."""

    @classmethod
    def of(cls, header: list[str], below: Grid) -> Self:
        named = _filled_width(header)
        if below and clean(below[0][0]) in ("", header[0]):  # it may be the lower half of the header
            named = max(named, _filled_width(below[0][: len(header)]))
        fitting = Counter(len(row) for row in below if len(row) >= named and _filled_width(row) <= len(header))
        usual = max(fitting, key=lambda width: (fitting[width], width == len(header)), default=len(header))
        return cls(named, len(header), usual)

    def fault(self, cells: list[str], separator: str, pad_rows: bool) -> str | None:
        if _filled_width(cells) > self.named and len(cells) > self.usual:
            return self.too_many(len(cells), separator)
        lost_one_before_its_end = len(cells) < self.usual and not clean(cells[-1])
        if not pad_rows and (len(cells) < self.named or lost_one_before_its_end):
            return (
                f"has {len(cells)} cell(s) where {self.usual} are due, so its values may be in the wrong columns; "
                "add the missing ones, even if they are empty"
            )
        return None

    def too_many(self, count: int, separator: str) -> str:
        return f"has {count} cells under {self.named} headers; quote any text that holds {separator!r}"


def _filled_width(cells: Sequence[str]) -> int:
    return next((len(cells) - at for at, cell in enumerate(reversed(cells)) if clean(cell)), 0)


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
    """Short rows are padded and long ones cut, so that each keeps its id for its refusal."""
    positions = np.concatenate([positions, list(ragged)])
    order = np.argsort(positions)
    added = ([row[at] if at < len(row) else None for row in ragged.values()] for at in range(len(columns)))
    joined = (pa.concat_arrays([own, pa.array(cells, pa.string())]) for own, cells in zip(columns, added, strict=True))
    return [column.take(order) for column in joined], positions[order]
