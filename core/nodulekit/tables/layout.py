"""Finds the table in a file: its separator, its header, and the rows that are not data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit.errors import InputError, listed
from nodulekit.schema.features import Ints
from nodulekit.tables.names import name_key, text_key
from nodulekit.tables.numbers import looks_numeric
from nodulekit.tables.table import ID_COLUMNS, PATIENT_COLUMNS, SAMPLE_COLUMNS, Table, clean, trimmed
from nodulekit.tables.units import is_unit, split_unit

Grid = list[list[str]]

MAX_COLUMNS = 1_000_000
MAX_CELLS = 1_000_000_000
HEADER_SEARCH_ROWS = 60
_HEADER_SEARCH_CHARACTERS = 1 << 18
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median"}
_STATISTICS = {"n", "count", "sd", "std", "stdev", "std dev", "sem", "cv", "iqr", "min", "max", "minimum", "maximum"}
"""Any of these could be an id, so they count as summaries only below one."""
_FOOTNOTE = re.compile(r"^(```|#|\*)|\S\s+\S+\s+\S")


def require_size(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(f"{source}: larger than the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells; split it")


def split_rows(text: str, separator: str, source: str, most: int | None = None) -> Grid:
    try:
        return list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), most))
    except csv.Error as error:
        raise InputError(f"{source}: not a readable table ({error}); look for an unclosed quote") from None


def opening(text: str) -> str:
    """Enough whole lines to find the header in."""
    end = re.compile(r"[\r\n]").search(text, _HEADER_SEARCH_CHARACTERS)
    return text[: end.start()] if end else text


def find_separator(text: str, header_has: Sequence[str], source: str) -> str:
    """The separator that reveals a known column name; else the one that gives rows of one width."""

    def merit(separator: str) -> tuple[bool, int, int]:
        try:
            rows = split_rows(opening(text), separator, source, HEADER_SEARCH_ROWS)
        except InputError:
            return False, 0, 0
        if (header := _named_header(rows, header_has)) is not None:
            return True, len(rows[header]), 0
        width, count = (Counter(len(row) for row in rows if len(row) > 1).most_common(1) or [(0, 0)])[0]
        return False, count, width

    return max("\t;,|", key=merit)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _named_header(rows: Grid, header_has: Sequence[str]) -> int | None:
    """The first well-filled row that holds the first of these names found."""
    widest = max(map(_filled, rows), default=0)
    keys = [{name_key(clean(cell)) for cell in row if cell[:1].isalpha() or not cell[-1:].isdigit()} for row in rows]
    for name in map(name_key, header_has):
        for index, row in enumerate(rows):
            if name in keys[index] and 2 * _filled(row) >= widest:
                # Below a full row of text, the name is a value, such as the type `Sample`.
                if not any(_filled(above) >= max(widest, 3) and _filled(row) > 2 and any(map(looks_numeric, row))
                           for above in rows[:index]):  # fmt: skip
                    return index
                break
    return None


def find_header(rows: Grid, header_has: Sequence[str], source: str) -> int:
    """The header's position, below any title or export details."""
    rows = rows[:HEADER_SEARCH_ROWS]
    widest = max(map(_filled, rows), default=0)
    if not widest:
        raise InputError(f"{source}: is empty; export it again")
    named = _named_header(rows, header_has)
    full = (index for index, row in enumerate(rows) if _filled(row) >= widest - 1 and 2 * _filled(row) > widest)
    return next(full) if named is None else named


def build_table(
    source: str, header: Sequence[str], columns: Sequence[pa.Array], lines: Ints, faults: dict[int, str]
) -> Table:
    """Name the columns, and drop empty rows, a row of units and summaries below the data."""
    if lower := _lower_header(header, columns):
        header, columns, lines = lower, [column[1:] for column in columns], lines[1:]
    names = [" ".join(clean(name).split()) for name in header]
    names = ["" if re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name) else name for name in names]
    if names and not names[0] and not {name_key(name) for name in names} & set(map(name_key, ID_COLUMNS)):
        names[0] = "sample_id"  # pandas and R write the row names with no header
    repeated = [key for key, count in Counter(name.casefold() for name in names if name).items() if count > 1]
    if repeated:
        raise InputError(f"{source}: the column {listed(repeated)} occurs more than once; keep one of each")
    unnamed = [str(at + 1) for at, name in enumerate(names) if not name and pc.any(_has_text(columns[at])).as_py()]
    notes = [f"{source}: ignored column {', '.join(unnamed[:9])}, which has no header"] if unnamed else []
    table = Table(source, {n: c for n, c in zip(names, columns, strict=True) if n}, lines, faults, notes)
    return _with_nodule_ids(_without_footer(_with_units_row(_without_blank_rows(table))))


def _lower_header(header: Sequence[str], columns: Sequence[pa.Array]) -> list[str] | None:
    """The names in a header of two rows, whose upper one has titles merged across several columns."""
    if all(map(clean, header)) or not len(columns[0]):
        return None
    pairs = [(clean(name), trimmed(column[:1])[0].as_py()) for name, column in zip(header, columns, strict=True)]
    id_keys = set(map(name_key, ID_COLUMNS))
    ids = [lower in ("", upper) for upper, lower in pairs if name_key(upper) in id_keys]
    if not (ids and all(ids)) or any(looks_numeric(lower) for _, lower in pairs):
        return None
    if not any(lower and not upper and not is_unit(lower) for upper, lower in pairs):
        return None
    return [f"{upper} ({lower})" if is_unit(lower) else lower or upper for upper, lower in pairs]


def _with_nodule_ids(table: Table) -> Table:
    """A table keyed by nodule gets a `sample_id`: the nodule's, after its patient's if it is numbered within them."""
    nodule, patient = table.find("nodule_id", "nodule_no"), table.find(*PATIENT_COLUMNS)
    if nodule is None or table.find(*SAMPLE_COLUMNS, "id"):
        return table
    ids = table.text(nodule)
    if patient and (len(set(ids)) < len(ids) or all(len(key) <= 2 for key in ids)):
        ids = [f"{owner}/{key}" for owner, key in zip(table.text(patient), ids, strict=True)]
    return replace(table, columns={"sample_id": pa.array(ids, pa.string()), **table.columns})


def _has_text(column: pa.Array) -> pa.Array:
    return pc.not_equal(trimmed(column), "") if column.type == pa.string() else pc.is_valid(column)


def _without_blank_rows(table: Table) -> Table:
    blank = np.arange(len(table))
    for cells in table.columns.values():
        if not len(blank):
            break
        blank = blank[
            ~_has_text(cells if len(blank) == len(table) else cells.take(blank)).to_numpy(zero_copy_only=False)
        ]
    return table.take(np.delete(np.arange(len(table)), blank)) if len(blank) else table


def _row(table: Table, row: int) -> dict[str, str]:
    cells = {name: column[row].as_py() for name, column in table.columns.items()}
    return {name: clean(str(cell)) for name, cell in cells.items() if cell is not None and clean(str(cell))}


def _with_units_row(table: Table) -> Table:
    """Move units from the row below the header into the header."""
    id_column = table.find(*ID_COLUMNS)
    if id_column is None or not len(table):
        return table
    cells = {name: cell.strip("()[]") for name, cell in _row(table, 0).items()}
    if text_key(cells.pop(id_column, "")) not in ("", "-", "unit", "units", "text", "id"):
        return table
    has_units = any(map(is_unit, cells.values())) or set(cells.values()) == {"-"}
    if any(map(looks_numeric, cells.values())) or not has_units:
        return table
    stated = {name: f"{name} ({unit})" for name, unit in cells.items() if is_unit(unit) and not split_unit(name)[1]}
    return table.take(np.arange(1, len(table))).rename(stated)


def _without_footer(table: Table) -> Table:
    id_column, end = table.find(*ID_COLUMNS), len(table)
    for row in range(len(table) - 1, 0, -1) if len(table.columns) > 1 else ():
        cells = _row(table, row)
        first = next(iter(cells.values()))
        label = text_key(cells.get(id_column or "", first)).rstrip(":")
        is_note = len(cells) == 1 and _FOOTNOTE.search(first) and not first[-1].isdigit()
        if label in _SUMMARIES or (is_note and end == row + 1):
            end = row
        elif label not in _STATISTICS:
            break
    if end == len(table):
        return table
    note = f"{table.source}: ignored {len(table) - end} row(s) of totals or notes below the data"
    return replace(table.take(np.arange(end)), notes=[*table.notes, note])
