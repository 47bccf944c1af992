"""Tables of known quantities, wide or long, with each unit taken from wherever the file states it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
import pyarrow as pa

from nodulekit.errors import InputError, Problems, listed
from nodulekit.schema.features import Feature, Features, Floats
from nodulekit.schema.findings import Finding
from nodulekit.schema.options import FILE_DETAIL, Options
from nodulekit.tables import ID_COLUMNS, Numbers, Table, read_features
from nodulekit.tables.names import name_key, text_key
from nodulekit.tables.numbers import MISSING
from nodulekit.tables.orientation import refusal
from nodulekit.tables.unit_columns import named_owner, unit_headers, without_unit_columns
from nodulekit.tables.units import conversion_factor, is_unit, physical_limits, split_unit
from nodulekit.vocabulary.laboratory import widen
from nodulekit.vocabulary.variables import Header, Quantity, Vocabulary

__all__ = [
    "Column",
    "MeasurementOptions",
    "describe",
    "read_measurements",
    "row_faults",
    "widen",
    "with_columns",
]

_IDS_LOOKED_AT = 40
_NUMBER_AND_UNIT = re.compile(r"([<>≤≥]?=?\s*[+-]?[\d.,]*\d)\s*([^\d\s.,].*|(?<=\s)10.*/.*)")

_HIGH_OR_LOW = re.compile(r"(?<=\d)(\s*[↑↓]+|\s+\(?(HH?|LL?)\)?)$")


class MeasurementOptions(Options):
    units: Annotated[dict[str, str], FILE_DETAIL] = {}
    """The units of columns that state none, such as `{ albumin = "g/dL" }`."""


class Column(NamedTuple):
    """One column as read, with why some of its cells cannot be used, or deserve a look, by row."""

    feature: Feature
    values: Floats
    censoring: np.ndarray | None = None
    faults: Mapping[int, str] = {}
    doubts: Mapping[int, str] = {}


def with_columns(features: Features, columns: Mapping[str, Column]) -> Features:
    """Put each column in place of the one that its key names, or else at the end."""
    names = list(dict.fromkeys([*features.names, *columns]))
    added = ((0, 0), (0, len(names) - len(features.columns)))
    values = np.pad(features.matrix, added)
    censoring = np.zeros(values.shape, np.int8) if features.censoring is None else np.pad(features.censoring, added)
    described = dict(zip(features.names, features.columns, strict=True))
    findings = [finding for finding in features.findings if finding.feature not in columns]
    for at, name in enumerate(names):
        if column := columns.get(name):
            described[name], values[:, at] = column.feature, column.values
            censoring[:, at] = 0 if column.censoring is None else column.censoring
            unknown = np.flatnonzero((censoring[:, at] != 0) & np.isnan(column.values)).tolist()
            beyond = dict.fromkeys(unknown, f"{column.feature.name} is beyond a limit that is not stated")
            kinds = {"unreadable-cell": column.faults, "doubtful-cell": column.doubts, "unstated-limit": beyond}
            findings += [
                Finding(features.sample_ids[row], why, column.feature.name, code == "unreadable-cell", code)
                for code, rows in kinds.items()
                for row, why in rows.items()
            ]
    return replace(
        features,
        columns=tuple(described.values()),
        values=values,
        censoring=censoring if censoring.any() else None,
        findings=findings,
    )


def row_faults(table: Table) -> dict[int, str]:
    """The rows that cannot be trusted in any column."""
    rows = np.flatnonzero(np.isin(table.lines, list(table.faults))).tolist()
    return {row: f"{table.where(row)} {table.faults[table.lines[row]]}" for row in rows}


def read_measurements(table: Table, vocabulary: Vocabulary, units: Mapping[str, str]) -> Features:
    """Read a table of one row per sample. Its quantities get concept, unit and limits; the rest is kept."""
    _require_samples_in_rows(table, vocabulary)
    claimed = [name for _, name in _unit_columns(table, _quantities(table, vocabulary), vocabulary)]
    table = without_unit_columns(table, but=claimed)
    table = _with_shares_apart(table, vocabulary, units)
    quantities = _quantities(table, vocabulary)
    unit_columns = dict(_unit_columns(table, quantities, vocabulary))
    stated = dict(_stated_units(table, quantities, units, vocabulary))
    columns, problems = {}, Problems()
    for name in table.columns:
        if name in quantities or name in unit_columns or name in stated:
            with problems.gathering():
                cells = _cells(table, name, unit_columns.get(name), stated.get(name))
                if cells is not None:
                    columns[name] = _measure(table, name, quantities.get(name), cells)
    problems.raise_any()
    spent = {unit_columns[name] for name in columns if name in unit_columns}
    plain = read_features(table.select([name for name in table.columns if name not in spent]))
    return with_columns(plain, columns)


def _require_samples_in_rows(table: Table, vocabulary: Vocabulary) -> None:
    """Known variables that are down the column of ids, and not along the header, show a table on its side."""
    id_column = table.find(*ID_COLUMNS)
    if id_column is None or any(map(vocabulary.find, table.columns)):
        return
    ids = table.select([id_column]).take(np.arange(min(len(table), _IDS_LOOKED_AT))).text(id_column)
    known = [name for name in ids if len(name) > 2 and vocabulary.find(name)]
    if len(known) >= max(2, len(ids) / 4):
        raise InputError(f"{table.source}: {refusal([name for name in table.columns if name != id_column], known)}")


def _quantities(table: Table, vocabulary: Vocabulary) -> dict[str, Header]:
    headers = ((name, vocabulary.find(name)) for name in table.columns)
    return {name: header for name, header in headers if header and isinstance(header.variable, Quantity)}


def _with_shares_apart(table: Table, vocabulary: Vocabulary, units: Mapping[str, str]) -> Table:
    """Neutrophils in % are another quantity than their count, so such rows move to a column of their own."""
    quantities, columns = _quantities(table, vocabulary), dict(table.columns)
    unit_columns = dict(_unit_columns(table, quantities, vocabulary))
    stated = dict(_stated_units(table, quantities, units, vocabulary))
    for name, header in quantities.items():
        share = vocabulary.find(title := f"{name} (%)")
        if header.unit or not share or share.variable is header.variable or table.find(title):
            continue
        cells = np.array(table.text(name), object)
        own = table.text(unit_columns[name]) if name in unit_columns else [stated.get(name, "")] * len(table)
        moves = np.array([unit == "%" or cell.endswith("%") for cell, unit in zip(cells, own, strict=True)])
        if moves.any():
            columns[name], columns[title] = (pa.array(np.where(rows, cells, "")) for rows in (~moves, moves))
            if MISSING.issuperset(map(text_key, cells[~moves])):
                columns = {key: own for key, own in columns.items() if key not in (name, unit_columns.get(name))}
    return table if columns.keys() == table.columns.keys() else replace(table, columns=columns)


def _unit_columns(table: Table, quantities: Mapping[str, Header], vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    """Each column that has a column of units, and that column."""
    stems = {name_key(header.stem): name for name, header in quantities.items()}
    for name, stem in unit_headers(table):
        units, meant = table.codes(name)[1], vocabulary.named(stem)[:1]
        spelt_otherwise = [column for column, header in quantities.items() if header.variable in meant]
        owner = named_owner(table, stem) or stems.get(name_key(stem))
        holds_units = any(is_unit(cell) or "/" in cell for cell in units)  # a `hospital unit` does not
        if owner:
            owners = [owner] if owner in quantities or holds_units else []
        else:
            owners = spelt_otherwise or [column for column, header in quantities.items() if _takes(header, units)]
        if len(owners) > 1:
            raise InputError(
                f"{table.source}: the column {name!r} could belong to {listed(owners)}; "
                f"state each unit in its header, or name the column '{owners[0]} unit'"
            )
        yield from ((column, name) for column in owners)


def _takes(header: Header, units: Sequence[str]) -> bool:
    return isinstance(header.variable, Quantity) and not header.unit and any(map(header.variable.factor, units))


def _stated_units(
    table: Table, quantities: Mapping[str, Header], units: Mapping[str, str], vocabulary: Vocabulary
) -> Iterator[tuple[str, str]]:
    """The study's units, by column. They name a variable in any spelling, and this table may lack it."""
    for name, unit in units.items():
        meant = vocabulary.named(name)
        found = [column for column, header in quantities.items() if header.variable in meant[:1]]
        if not (meant or table.find(name)):
            raise InputError(f"{table.source}: the option `units` names {name!r}, which is no column; check it")
        yield from ((column, unit) for column in found or filter(None, [table.find(name)]))


class _Cells(NamedTuple):
    numbers: Numbers
    units: list[str]
    """Each row's own unit, or the empty string."""
    unit_column: str | None
    study_unit: str | None


def _cells(table: Table, name: str, unit_column: str | None, study_unit: str | None) -> _Cells | None:
    """A column's numbers apart from their units; None if it holds words, such as `normal` and `raised`."""
    numbers = table.numbers(name)
    units = [""] * len(table)
    if unit_column:
        units = ["" if text_key(unit) in MISSING else unit for unit in table.text(unit_column)]
    if numbers.unit or numbers.unread:
        texts = [_HIGH_OR_LOW.sub("", text) for text in table.text(name)]
        for row, match in enumerate(map(_NUMBER_AND_UNIT.fullmatch, texts)):
            if match and (is_unit(match[2]) or re.fullmatch(r"[^\W\d]+/[^\W\d]+", match[2])):
                texts[row], units[row] = match[1], match[2]
        numbers = replace(table, columns={**table.columns, name: pa.array(texts)}).numbers(name)
        has_words = any(re.search(r"[^\W\d]|\d\s*(-|\+)", texts[row]) for row in numbers.unread)
        if has_words and np.isnan(numbers.values).all() and len(set(texts)) > 1 + ("" in texts):
            return None
    units = [unit if present else "" for unit, present in zip(units, ~np.isnan(numbers.values), strict=True)]
    return _Cells(numbers, units, unit_column, study_unit)


def _measure(table: Table, name: str, header: Header | None, cells: _Cells) -> Column:
    """A column in one unit: the header's, else the one that all rows share, else the standard one."""
    stem, in_header = (header.stem, header.unit) if header else split_unit(name)
    declared = in_header or cells.study_unit
    row_units = [unit or declared or "" for unit in cells.units]
    used = list(dict.fromkeys(filter(None, [in_header, cells.study_unit, *row_units])))
    quantity = header.variable if header else Quantity(stem, unit=next(iter(used), None))
    assert isinstance(quantity, Quantity)
    sizes = {unit: _size(quantity, unit, table, name, cells.units) for unit in used}
    rivals = [cells.study_unit, *(used if cells.unit_column else ())]
    if in_header and (others := [unit for unit in rivals if unit and sizes[unit] != sizes[in_header]]):
        raise InputError(
            f"{table.source}, column {name!r}: its unit is also given as {others[0]}; keep only the true one"
        )
    unit = in_header or (used[0] if len(set(sizes.values())) == 1 else quantity.unit if used else None)
    if unit and quantity.unit and conversion_factor(unit, quantity.unit) != sizes.get(unit, 1.0):
        unit = quantity.unit  # only this quantity's own table converts the file's unit
    size = sizes.get(unit or "", 1.0)
    factors = {source: float(f"{of / size:.12g}") for source, of in sizes.items()} | {"": np.nan if used else 1.0}
    values = cells.numbers.values * np.array([factors[source] for source in row_units])
    faults = {row: f"{table.where(row, name)}: {why}" for row, why in cells.numbers.unread.items()}
    for row in np.flatnonzero(np.isnan(values) & ~np.isnan(cells.numbers.values)).tolist():
        faults[row] = f"{table.where(row, name)}: has no unit, though other rows have; add it"
    converted = {factors[source] for source in ([in_header] if in_header else used)} - {1.0}
    title = f"{stem} ({unit})" if unit and (converted or (cells.unit_column and not in_header)) else name
    if header is None:
        low, high = physical_limits(unit)
        feature = Feature(name=title, unit=unit, minimum=low, maximum=high)
    else:
        feature = describe(quantity, title, unit)
    return Column(feature, values, cells.numbers.censoring, faults | _implausible(table, name, feature, values))


def _implausible(table: Table, name: str, feature: Feature, values: Floats) -> dict[int, str]:
    low, high = (np.nan if limit is None else limit for limit in (feature.minimum, feature.maximum))
    return row_faults(table) | {
        row: f"{table.where(row, name)}: {values[row]:g} is implausible; check the value and its unit"
        for row in np.flatnonzero((values < low) | (values > high) | np.isinf(values)).tolist()
    }


def _size(quantity: Quantity, unit: str, table: Table, name: str, row_units: list[str]) -> float:
    if (size := quantity.factor(unit)) is not None:
        return size
    mend = f"convert the values to {quantity.unit} and say so" if quantity.unit else "it takes none"
    if unit in row_units:
        raise InputError(f"{table.where(row_units.index(unit), name)}: unknown unit {unit!r} for {name}; {mend}")
    raise InputError(
        f"{table.source}, column {name!r}: unknown unit {unit!r} for {quantity.name}; {mend}, "
        "or rename the column if that is no unit"
    )


def describe(quantity: Quantity, name: str, unit: str | None) -> Feature:
    """A column of this quantity. With no unit it may be on any scale, so it has no limits."""
    size = quantity.factor(unit) if unit else None
    low, high = (
        None if size is None or limit is None else float(f"{limit / size:.12g}")
        for limit in (quantity.minimum, quantity.maximum)
    )
    return Feature(
        name=name,
        unit=unit,
        concept=quantity.name,
        minimum=low,
        maximum=high,
        annotations={"loinc": quantity.loinc} if quantity.loinc else {},
    )
