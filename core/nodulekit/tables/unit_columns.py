"""Columns that give, row by row, the unit of another column."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nodulekit.errors import InputError, listed
from nodulekit.schema.wanted import wanted_columns
from nodulekit.tables.names import name_key, text_key
from nodulekit.tables.numbers import MISSING, parse_numbers
from nodulekit.tables.table import ID_COLUMNS, Table
from nodulekit.tables.units import (
    UNIT_WORDS,
    conversion_factor,
    header_unit,
    is_unit,
    same_unit,
    split_unit,
    states_unit,
)

_WORD = "|".join(sorted(UNIT_WORDS, key=len, reverse=True))
_UNIT_OF = re.compile(
    rf"(?:{_WORD})(?: of measure(?:ment)?)?|(.+?)[\s_.(\[-]*(?:{_WORD})[)\]]?|(?:{_WORD})[\s_.:(-]+(?:of )?(.+?)\)?",
    re.IGNORECASE | re.DOTALL,
)
_MENTIONS_UNIT = re.compile(_WORD)
_BARE_NUMBER = re.compile(r"[<>≤≥=+\-\d.,' ]*\d(e[+-]?\d+)?", re.IGNORECASE)
_LENGTHS = frozenset({"mm", "cm"})
_SAYS = "but {!r} says"
_RESULTS = ("value", "result", "result_value", "concentration", "numeric_result")


def unit_headers(table: Table) -> Iterator[tuple[str, str]]:
    """Each column that may be one of units, and what its header says they are of: `Size` for `Size unit`."""
    for name in table.columns:
        if _MENTIONS_UNIT.search(name.lower()) and (match := _UNIT_OF.fullmatch(name)):
            yield name, match[1] or match[2] or ""
        elif _holds_only_lengths(table, name):
            yield name, ""


def _holds_only_lengths(table: Table, name: str) -> bool:
    cells = table.columns[name]
    if not len(cells) or cells[0].as_py() not in _LENGTHS or name == table.find(*ID_COLUMNS):
        return False
    return _LENGTHS.issuperset(filter(None, _units(table, name)))


def named_owner(table: Table, stem: str) -> str | None:
    """The column of this name, whatever unit its header adds."""
    if not stem:
        return None
    with_units = (name for name in table.columns if name_key(split_unit(name)[0]) == name_key(stem))
    return table.find(stem, f"{stem} value", f"{stem} result") or next(with_units, None)


def with_evident_units_applied(table: Table) -> Table:
    """Use up the columns of units that need no vocabulary, so that a unit goes wherever its values go.

    A list with a row per result is left to its own reader.
    """
    headers, id_column = list(unit_headers(table)), table.find(*ID_COLUMNS)
    if not headers or id_column is None or table.find(*_RESULTS) or len(table.codes(id_column)[1]) < len(table):
        return table
    for name, stem in headers:
        units, owner = set(_units(table, name)) - {""}, named_owner(table, stem)
        if owner and units and all(map(is_unit, units)):
            owners = [owner]
        elif not owner and any(conversion_factor(unit, "mm") for unit in units):
            owners = _of_the_same_kind(table, name)  # `Size unit` beside `diameter_mm`
        else:
            continue
        agrees = all(same_unit(unit, header_unit(own) or unit) for own in owners for unit in units)
        for own in owners:
            table = _applied(table, own, name)
        if owners and stem and agrees:  # a bare `unit` may also be that of a column whose header has none
            table = _without(table, name)
    return table


def without_unit_columns(table: Table, but: Collection[str] = ()) -> Table:
    """Use up all columns of units. One that could be of several columns is refused."""
    for name, stem in list(unit_headers(table)):
        if name in but or not _holds_units(table, name):
            continue
        for owner in _owners(table, name, stem):
            table = _applied(table, owner, name)
        table = _without(table, name)
    return table


def _owners(table: Table, name: str, stem: str) -> list[str]:
    if named := named_owner(table, stem):
        return [named]
    if same_kind := _of_the_same_kind(table, name):
        return same_kind
    # It may already have been held against a column that has since gone to another modality.
    is_judged = any(_SAYS.format(name) in fault for fault in table.faults.values())
    return [] if is_judged else [_only_possible_owner(table, name)]


def _without(table: Table, name: str) -> Table:
    return table.select([other for other in table.columns if other != name])


def _applied(table: Table, owner: str, name: str) -> Table:
    """The units go into the owner's header if they are all one, else into its cells. A contradiction is a fault."""
    if header_unit(owner):
        return _checked_against_header(table, owner, name)
    cells, units = table.text(owner), _units(table, name)
    if not any(map(is_unit, set(units))):
        _require_usable_units(table, owner, name)
        return table
    faults, written, used = dict(table.faults), list(cells), set()
    for row, (line, cell, unit) in enumerate(zip(table.lines.tolist(), cells, units, strict=True)):
        if not _BARE_NUMBER.fullmatch(cell):
            if (own := parse_numbers([cell]).unit) and unit and not same_unit(own, unit):
                faults[line] = _contradiction(owner, own, name, unit)
        elif unit:
            written[row] = f"{cell} {unit}"
            used.add(unit)
        else:
            faults[line] = f"has no unit in {name!r}, though other rows have; add it"
    if len(used) == 1 and is_unit(unit := used.pop()):
        return replace(table, faults=faults).rename({owner: f"{owner} ({unit})"})
    return replace(table, columns={**table.columns, owner: pa.array(written, pa.string())}, faults=faults)


def _require_usable_units(table: Table, owner: str, name: str) -> None:
    """A unit that we cannot convert must be the column's only one, and the scorer's if that has any."""
    units = set(_units(table, name)) - {""}
    if wanted := _wanted_units().get(name_key(owner)):
        units.add(wanted)
    if len(units) > 1:
        raise InputError(f"{table.source}, column {owner!r}: cannot convert {listed(sorted(units))}; use one unit")


def _wanted_units() -> dict[str, str]:
    features = wanted_columns() or ()
    return {name_key(split_unit(feature.name)[0]): feature.unit for feature in features if feature.unit}


def _units(table: Table, name: str) -> list[str]:
    return ["" if text_key(unit) in MISSING else unit for unit in table.text(name)]


def _holds_units(table: Table, name: str) -> bool:
    return any(map(states_unit, table.codes(name)[1]))  # a `hospital unit` does not


def _of_the_same_kind(table: Table, name: str) -> list[str]:
    """The columns whose header has a unit that this column's units convert to."""
    units = list(filter(is_unit, table.codes(name)[1]))
    stated = {other: own for other in table.columns if (own := header_unit(other))}
    same_kind = [other for other, own in stated.items() if any(conversion_factor(unit, own) for unit in units)]
    return same_kind or ([] if units else list(stated))


def _only_possible_owner(table: Table, name: str) -> str:
    ids = table.find(*ID_COLUMNS)
    bare = [other for other in table.columns if other not in (name, ids) and not header_unit(other)]
    owners = [other for other in bare if np.isfinite(table.numbers(other).values).any()]
    units = table.codes(name)[1]
    fitting = {key for key, own in _wanted_units().items() if any(conversion_factor(unit, own) for unit in units)}
    owners = [owner for owner in owners if name_key(owner) in fitting] or owners
    if len(owners) != 1:
        raise InputError(
            f"{table.source}: cannot tell which column the units in {name!r} are of; "
            f"name it after that column, as in '{(owners or ['size'])[-1]} unit', or remove it"
        )
    return owners[0]


def _checked_against_header(table: Table, owner: str, name: str) -> Table:
    own, faults = header_unit(owner) or "", dict(table.faults)
    for line, cell, unit in zip(table.lines.tolist(), table.text(owner), _units(table, name), strict=True):
        if unit and text_key(cell) not in MISSING and not same_unit(unit, own):
            faults[line] = _contradiction(owner, own, name, unit)
    return replace(table, faults=faults)


def _contradiction(owner: str, own: str, name: str, unit: str) -> str:
    return f"has {owner!r} in {own}, {_SAYS.format(name)} {unit}; keep only the true unit"
