"""The columns that follow the features in a saved table, and how to know them after a user has edited it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from nodulekit.errors import InputError
from nodulekit.schema.base import Frozen
from nodulekit.schema.extraction import Extraction
from nodulekit.schema.features import Feature
from nodulekit.schema.findings import Severity
from nodulekit.tables import Table, is_table, read_opening, read_table
from nodulekit.tables.units import split_unit

NAMES = ("status", "reason", "findings", "extraction")
PREFIX = "nodulekit_"
"""Goes before those names where a feature has one of them."""
FINDINGS = TypeAdapter(list[tuple[str, Severity, str | None, str]])
"""A cell of `findings`: the code, severity, feature and message of each."""
EMPTY = ("", "NA")
"""R saves an empty cell as the second."""

_HEADER = re.compile(rf"(?P<prefix>.*[._:])?(?P<name>{'|'.join(NAMES)})(?P<suffix>[._].*)?", re.IGNORECASE)
_OWN_CELLS = {"findings": '[["', "extraction": '{"'}
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".gz")
_OPENING_BYTES, _LARGEST_WORKBOOK = 1 << 12, 4 << 20

Further = dict[str, str]
"""The headers that one saved table's further columns now have, by their names."""
Measure = tuple[str | None, Literal["linear", "log2"]]
PLAIN: Measure = (None, "linear")


class Description(Frozen):
    """The `extraction` column: what the header cannot say. Every row has it, so that rows can be moved freely."""

    made: Extraction | None = None
    measure: Measure = PLAIN
    """The unit and scale of the columns whose names state no unit."""
    measures: dict[str, Measure] = {}
    """The exceptions to that."""
    conditions: tuple[Feature, ...] = ()
    records: bool = False


def states_no_unit(column: Feature) -> bool:
    return column.categories is None and split_unit(column.name)[1] is None


def further_columns(table: Table) -> list[Further]:
    """One set for each saved table that went into this one. A join gives them names such as `status_x`."""
    sets: dict[tuple[str, str], Further] = {}
    for match in filter(None, map(_HEADER.fullmatch, table.columns)):
        affixes = (match["prefix"] or "").lower(), (match["suffix"] or "").lower()
        sets.setdefault(affixes, {})[match["name"].lower()] = match[0]
    as_saved = (PREFIX, "") if (PREFIX, "") in sets else ("", "")
    return [further for affixes, further in sets.items() if _is_ours(table, further, affixes == as_saved)]


def _is_ours(table: Table, further: Further, is_named_as_saved: bool) -> bool:
    """A cell that only we write proves it. Else our statuses do, but not those of a table of scores."""
    for name, start in _OWN_CELLS.items():
        if name in further and any(text.startswith(start) for text in table.codes(further[name])[1]):
            return True
    statuses = {text.lower() for text in _filled(table, further["status"])} if "status" in further else set()
    if not statuses or not statuses <= {"ok", "flagged", "refused"}:
        return False
    if "findings" in further:
        return True
    return is_named_as_saved and not table.find("risk") and ("reason" in further or "flagged" in statuses)


def _filled(table: Table, header: str) -> list[str]:
    return [text for text in table.codes(header)[1] if text not in EMPTY]


def is_saved_table(path: Path) -> bool:
    """Whether a file has such columns, without reading all of a vendor's long export."""
    if not (is_table(path) and path.is_file()):
        return False
    with suppress(InputError):
        if path.suffix.lower() in _TEXT_SUFFIXES:
            opening = read_opening(path, _OPENING_BYTES).lower()
            is_candidate = sum(word in opening for word in (*NAMES, "flagged")) > 1
        else:
            is_candidate = path.stat().st_size < _LARGEST_WORKBOOK
        return is_candidate and bool(further_columns(read_table(path)))
    return False


def descriptions(table: Table) -> list[Description]:
    """The distinct cells of the `extraction` columns."""
    headers = [further["extraction"] for further in further_columns(table) if "extraction" in further]
    return [parse_description(text, table) for header in headers for text in _filled(table, header)]


def parse_description(text: str, table: Table) -> Description:
    try:
        return Description.model_validate_json(text or "{}")
    except ValidationError:
        raise InputError(f"{table.source}: its `extraction` column was changed or cut; extract it again") from None


def not_features(table: Table) -> list[str]:
    """The headers of the further columns and of the conditions."""
    conditions = dict.fromkeys(condition.name for about in descriptions(table) for condition in about.conditions)
    further = [header for own in further_columns(table) for header in own.values()]
    return [*further, *filter(table.find, conditions)]
