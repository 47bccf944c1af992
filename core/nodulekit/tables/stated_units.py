"""Units that a table states beside its header: in a row of units, in labels, or in a second header."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit.errors import InputError, listed
from nodulekit.tables.names import name_key, text_key
from nodulekit.tables.numbers import MISSING, looks_numeric
from nodulekit.tables.table import ID_COLUMNS, Table, trimmed
from nodulekit.tables.units import (
    UNIT_WORDS,
    conversion_factor,
    header_unit,
    is_unit,
    same_unit,
    split_unit,
    states_unit,
)

_MOST_NAMES = 1000
_ID_SPELLINGS = {name.replace("_", gap) for name in ID_COLUMNS for gap in ("_", " ", "", "-", ".")}
_UNIT_LABELS = {pattern.format(word) for word in UNIT_WORDS for pattern in ("{}", "{}:", "({})", "[{}]")}
_NO_ID = MISSING | _UNIT_LABELS | {"text", "id"}
_IN_LABEL = re.compile(r"[(\[]\s*(?:in\s+)?([^()\[\]]+?)\s*[)\]]|(?:\bin\s|,)\s*(\S+?)[.?:]?$|(?<!\d)[\s_]([cm]m)$")
_IN_REMARK = re.compile(r"(?:\bin\s+|\bunits?\s*[:=]\s*|单位\s*[:\N{FULLWIDTH COLON}]\s*)([\w/]+)", re.IGNORECASE)


def with_unit(name: str, unit: str | None, source: str) -> str:
    """A header that states this unit. One that already states another is refused."""
    own = header_unit(name)
    if unit and own and not same_unit(unit, own):
        raise InputError(f"{source}, column {name!r}: its unit is also given as {unit}; keep only the true one")
    return f"{name} ({unit})" if unit and not own else name


def unit_in(label: str) -> str | None:
    """The unit in `cm`, `Largest diameter (cm)` or `Age in years`. `Cancer within 5 years` has none."""
    found = [label.strip("()[] ").removeprefix("in "), *("".join(groups) for groups in _IN_LABEL.findall(label))]
    return next((text for text in found if states_unit(text)), None)


def with_labels(table: Table, labels: Mapping[str, str]) -> Table:
    """Move the unit in each column's label into its header."""
    id_column = table.find(*ID_COLUMNS)
    names = {name: with_unit(name, unit_in(label), table.source) for name, label in labels.items() if name != id_column}
    renamed = {old: new for old, new in names.items() if old != new}
    return table.rename(renamed) if renamed else table


def with_rows_of_units(table: Table) -> Table:
    """Take in a row of units or labels next to the data. A header that comes again must say the same again."""
    id_column = table.find(*ID_COLUMNS)
    if id_column is None or not len(table) or len(table.columns) < 2:
        return table
    spent: list[int] = []
    joins: list[int] = []
    for row in _rows_that_may_be_headers(table, id_column):
        cells = table.row(row)
        is_first = row == len(spent)
        if _is_row_of_units(cells, id_column):
            agrees = is_first or row == len(table) - 1 or with_labels(table, cells) is table
        elif _is_header(cells, id_column, table):
            in_place = all(table.find(cell) in (None, name) for name, cell in cells.items())
            agrees = (is_first and in_place) or all(_same_column(name, cells.get(name, "")) for name in table.columns)
        else:
            continue
        if not agrees:
            differing = [cell for name, cell in cells.items() if not _same_column(name, cell)]
            raise InputError(
                f"{table.where(row)}: a second header, with other columns or units ({listed(differing)}); "
                "put all rows under one header, or save each table as a file of its own"
            )
        table = with_labels(table, cells)
        if is_first or _is_row_of_units(cells, id_column):
            spent.append(row)
        else:
            joins.append(row)
    if joins and _has_one_row_each(table, id_column, joins):  # else an id may mean another sample in each part
        spent += joins
    return table.take(np.delete(np.arange(len(table)), spent)) if spent else table


def _has_one_row_each(table: Table, id_column: str, headers: list[int]) -> bool:
    ids = np.delete(table.codes(id_column)[0], headers)
    return len(np.unique(ids)) == len(ids)


def _rows_that_may_be_headers(table: Table, id_column: str) -> list[int]:
    """The first rows if they have no id, and any whose id is a column's name."""
    ids = table.columns[id_column]
    rows = {
        row for row, cell in enumerate(trimmed(ids[:2]).to_pylist()) if text_key(cell) in _NO_ID or table.find(cell)
    }
    if ids.type == pa.string():
        names = [*_ID_SPELLINGS, *_UNIT_LABELS, *(name.lower() for name in islice(table.columns, _MOST_NAMES))]
        rows.update(pc.indices_nonzero(pc.is_in(pc.ascii_lower(trimmed(ids)), pa.array(names))).to_pylist())
    return sorted(rows)


def _is_row_of_units(cells: Mapping[str, str], id_column: str) -> bool:
    label = text_key(cells.get(id_column, ""))
    if label not in _NO_ID:
        return False
    others = [cell for name, cell in cells.items() if name != id_column]
    return not any(map(looks_numeric, others)) and (any(map(unit_in, others)) or set(others) == {"-"})


def _is_header(cells: Mapping[str, str], id_column: str, table: Table) -> bool:
    label = cells.get(id_column, "")
    if label.lower() in _ID_SPELLINGS or table.find(label) == id_column:
        return all(cell == name or not looks_numeric(cell) for name, cell in cells.items())
    return bool(table.find(label)) and any(table.find(cell) == id_column for cell in cells.values())


def _same_column(name: str, other: str) -> bool:
    if name_key(name) == name_key(other) or {name.lower(), other.lower()} <= _ID_SPELLINGS:
        return True
    (stem, unit), (other_stem, other_unit) = split_unit(name), split_unit(other)
    return name_key(stem) == name_key(other_stem) and same_unit(unit or "", other_unit or "")


def require_remarks_agree(table: Table, remarks: Iterable[str]) -> None:
    """A title or footnote such as `All sizes in cm` must not contradict every header of its kind."""
    units = list(dict.fromkeys(filter(is_unit, _IN_REMARK.findall("\n".join(remarks)))))
    for unit in units[:_MOST_NAMES]:
        factors = {name: conversion_factor(unit, header_unit(name) or "") for name in table.columns}
        rivals = [name for name, factor in factors.items() if factor]
        if rivals and 1 not in factors.values():
            raise InputError(
                f"{table.source}, column {rivals[0]!r}: a title or note gives the unit {unit}; keep only the true one"
            )
