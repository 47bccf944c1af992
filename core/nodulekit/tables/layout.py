"""Finds the table in a file: its separator, its header, and the rows that are not data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit.errors import InputError, listed
from nodulekit.schema.features import Ints
from nodulekit.tables.names import name_key, text_key
from nodulekit.tables.numbers import looks_numeric
from nodulekit.tables.orientation import samples_in_columns
from nodulekit.tables.redcap import PER_FORM, by_record
from nodulekit.tables.stated_units import require_remarks_agree, unit_in, with_labels, with_rows_of_units, with_unit
from nodulekit.tables.table import ID_COLUMNS, PATIENT_COLUMNS, SAMPLE_COLUMNS, Table, clean, has_text, trimmed
from nodulekit.tables.unit_columns import with_evident_units_applied
from nodulekit.tables.units import states_unit

Grid = list[list[str]]

MAX_COLUMNS = 1_000_000
MAX_CELLS = 1_000_000_000
HEADER_SEARCH_ROWS = 60
_HEADER_SEARCH_CHARACTERS = 1 << 18
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median"}
_STATISTICS = {"n", "count", "sd", "std", "stdev", "std dev", "sem", "cv", "iqr", "min", "max", "minimum", "maximum"}
"""Any of these could be an id, so they count as summaries only below one."""
_FOOTNOTE = re.compile(r"^(```|#|\*)|^[^\W\d]+\s*(: |\N{FULLWIDTH COLON})|\S\s+\S+\s+\S")
_ROW_COUNT = re.compile(r"(total\W*)?\(?n\s*=\s*[\d,]+\)?", re.IGNORECASE)
_CBIOPORTAL_TYPES = {"STRING", "NUMBER", "BOOLEAN"}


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


def _cbioportal_header(rows: Grid) -> int | None:
    """cBioPortal's header is below rows that start with `#`: display names, descriptions, types and priorities."""
    remarks = list(takewhile(lambda row: row and row[0].startswith("#"), rows))
    has_types = any(len(row) > 1 and {cell.strip("# ") for cell in row[:2]} <= _CBIOPORTAL_TYPES for row in remarks)
    return len(remarks) if has_types and len(remarks) < len(rows) else None


def _named_header(rows: Grid, header_has: Sequence[str]) -> int | None:
    """The first well-filled row that holds the first of these names found."""
    if below_remarks := _cbioportal_header(rows):
        return below_remarks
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
    source: str,
    header: Sequence[str],
    columns: Sequence[pa.Array],
    lines: Ints,
    faults: dict[int, str],
    labels: Sequence[str] = (),
    titles: Sequence[str] = (),
) -> Table:
    """Name the columns, take in their units, and drop the rows that are not data.

    `labels` describe the columns, in order. `titles` are the other text above the header.
    """
    if lower := _lower_header(header, columns, source):
        header, columns, lines = lower, [column[1:] for column in columns], lines[1:]
    names = [" ".join(clean(name).split()) for name in header]
    names = ["" if re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name) else name for name in names]
    in_columns = samples_in_columns(names, columns)
    if names and not names[0] and not {name_key(name) for name in names} & set(map(name_key, ID_COLUMNS)):
        names[0] = "sample_id"  # pandas and R write the row names with no header
    repeated = [key for key, count in Counter(name.casefold() for name in names if name).items() if count > 1]
    if repeated := [name for name in repeated if name not in PER_FORM]:
        raise InputError(f"{source}: the column {listed(repeated)} occurs more than once; keep one of each")
    unnamed = [str(at + 1) for at, name in enumerate(names) if not name and pc.any(has_text(columns[at])).as_py()]
    notes = [f"{source}: ignored column {', '.join(unnamed[:9])}, which has no header"] if unnamed else []
    table = Table(source, {n: c for n, c in zip(names, columns, strict=True) if n}, lines, faults, notes, in_columns)
    table = with_labels(table, {name: label for name, label in zip(names, labels, strict=False) if name and label})
    table, footer = _without_footer(_without_blank_rows(table))
    table = with_rows_of_units(table)
    require_remarks_agree(table, [*titles, *footer])
    if faults:
        kept = np.array(list(faults))[np.isin(list(faults), table.lines)]
        table = replace(table, faults={line: faults[line] for line in kept.tolist()})
    return with_evident_units_applied(_with_nodule_ids(by_record(table)))


def above_header(rows: Grid, start: int) -> tuple[list[str], list[str]]:
    """The labels and the titles among the rows above the header. A row of labels has a cell over each column."""
    above = [[clean(cell) for cell in row] for row in rows[:start]]
    nearest = above[0] if _cbioportal_header(rows) else above[-1] if above else []
    if len(nearest) != len(rows[start]) or any(map(looks_numeric, nearest)):
        nearest = []
    titles = [" ".join(row) for row in above if _filled(row) <= 2]
    return ["", *nearest[1:]], titles


def _lower_header(header: Sequence[str], columns: Sequence[pa.Array], source: str) -> list[str] | None:
    """The names in a header of two rows, whose upper one has titles merged across several columns."""
    if all(map(clean, header)) or not len(columns[0]):
        return None
    pairs = [(clean(name), trimmed(column[:1])[0].as_py()) for name, column in zip(header, columns, strict=True)]
    id_keys = set(map(name_key, ID_COLUMNS))
    ids = [lower in ("", upper) for upper, lower in pairs if name_key(upper) in id_keys]
    if not (ids and all(ids)) or any(looks_numeric(lower) for _, lower in pairs):
        return None
    if not any(lower and not upper and not states_unit(lower.strip("()[]")) for upper, lower in pairs):
        return None
    return [_joined(upper, lower, source) for upper, lower in pairs]


def _joined(upper: str, lower: str, source: str) -> str:
    unit = lower.strip("()[]")
    if not lower or states_unit(unit):
        return with_unit(upper, unit, source) if upper else ""
    return with_unit(lower, unit_in(upper), source)


def _with_nodule_ids(table: Table) -> Table:
    """A table keyed by nodule gets a `sample_id`: the nodule's, after its patient's if it is numbered within them."""
    nodule, patient = table.find("nodule_id", "nodule_no"), table.find(*PATIENT_COLUMNS)
    if nodule is None or table.find(*SAMPLE_COLUMNS, "id"):
        return table
    ids = table.text(nodule)
    if patient and (len(set(ids)) < len(ids) or all(len(key) <= 2 for key in ids)):
        ids = [f"{owner}/{key}" for owner, key in zip(table.text(patient), ids, strict=True)]
    return replace(table, columns={"sample_id": pa.array(ids, pa.string()), **table.columns})


def _without_blank_rows(table: Table) -> Table:
    blank = np.arange(len(table))
    for cells in table.columns.values():
        if not len(blank):
            break
        blank = blank[
            ~has_text(cells if len(blank) == len(table) else cells.take(blank)).to_numpy(zero_copy_only=False)
        ]
    return table.take(np.delete(np.arange(len(table)), blank)) if len(blank) else table


def _without_footer(table: Table) -> tuple[Table, list[str]]:
    """The table without the totals and notes below it, and the text of those notes."""
    id_column, end = table.find(*ID_COLUMNS), len(table)
    remarks: list[str] = []
    for row in range(len(table) - 1, 0, -1) if len(table.columns) > 1 else ():
        cells = table.row(row)
        label = text_key(cells.get(id_column or "", next(iter(cells.values()), ""))).rstrip(":")
        if _is_note(list(cells.values()), table.lines[row] in table.faults) and end == row + 1:
            end = row
            remarks += cells.values()
        elif label in _SUMMARIES:
            end = row
        elif label not in _STATISTICS:
            break
    if end == len(table):
        return table, []
    note = f"{table.source}: ignored {len(table) - end} row(s) of totals or notes below the data"
    return replace(table.take(np.arange(end)), notes=[*table.notes, note]), remarks


def _is_note(cells: Sequence[str], is_ragged: bool) -> bool:
    """A count, or a sentence, in a row of its own. Its commas may have parted it into some cells."""
    if len(cells) == 1 and _ROW_COUNT.fullmatch(cells[0]):
        return True
    if not cells or not _FOOTNOTE.search(cells[0]):
        return False
    if is_ragged:
        return len(cells) == 1 or not any(map(looks_numeric, cells))
    return len(cells) == 1 and not cells[0][-1].isdigit()
