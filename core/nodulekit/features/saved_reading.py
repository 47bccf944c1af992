"""A saved table as `Features` again, with all that its further columns say."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from nodulekit.errors import InputError
from nodulekit.features.further_columns import (
    EMPTY,
    FINDINGS,
    PLAIN,
    Description,
    Further,
    descriptions,
    further_columns,
    parse_description,
    states_no_unit,
)
from nodulekit.features.matching import match_columns
from nodulekit.features.merging import merge_features
from nodulekit.schema.features import Feature, Features, Records
from nodulekit.schema.findings import Finding, status_of
from nodulekit.schema.wanted import wanted_columns
from nodulekit.tables import ID_COLUMNS, Table


def read_saved(table: Table, read: Callable[[Table], Features], plugin: str) -> Features:
    """Any table through a plugin's reader. Rows that were extracted differently are read apart."""
    sets = further_columns(table)
    if not sets or not len(table):
        return read(table)
    if any(description.records for description in descriptions(table)):
        read = _read_records
    ids, heads = table.text(table.require(*ID_COLUMNS)), _first_rows(table, sets)
    texts = [_cells(table, further, "extraction") for further in sets]
    rows_by_texts: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(ids):
        rows_by_texts.setdefault(tuple(own[heads[key]] for own in texts), []).append(row)
    parts = []
    for own_texts, rows in rows_by_texts.items():
        described = [parse_description(text, table) for text in own_texts]
        apart = {header for further in sets for header in further.values()}
        apart |= {condition.name for about in described for condition in about.conditions}
        features = read(table.take(np.array(rows)).select([name for name in table.columns if name not in apart]))
        by_sample = table.take(np.array([heads[key] for key in features.sample_ids], np.int64))
        for further, about in zip(sets, described, strict=True):
            features = replace(features, findings=[*features.findings, *_findings(features, by_sample, further)])
            features = _with_conditions(features, by_sample, about)
            if about.made is None or about.made.plugin == plugin:  # else it describes another modality's columns
                features = _as_extracted(features, about)
        parts.append(features)
    return _in_order(merge_features(parts), ids) if len(parts) > 1 else parts[0]


def _cells(table: Table, further: Further, name: str) -> list[str]:
    """All empty if that column was deleted."""
    if name not in further:
        return [""] * len(table)
    codes, texts = table.codes(further[name])
    texts = ["" if text in EMPTY else text for text in texts]
    return [texts[code] for code in codes.tolist()]


def _first_rows(table: Table, sets: Sequence[Further]) -> dict[str, int]:
    """The row that has each sample's further cells. Of a sample's records only one has, wherever it was sorted to."""
    ids = table.text(table.require(*ID_COLUMNS))
    statuses, extractions = _cells(table, sets[0], "status"), _cells(table, sets[0], "extraction")
    rows: dict[str, int] = {}
    for row, key in enumerate(ids):
        if key not in rows or statuses[row] or extractions[row]:
            rows[key] = row
    return rows


def _in_order(features: Features, ids: Sequence[str]) -> Features:
    positions = {key: row for row, key in enumerate(features.sample_ids)}
    ordered = [key for key in dict.fromkeys(ids) if key in positions]
    return features.reindex(ordered, np.array([positions[key] for key in ordered], np.int64))


def _with_conditions(features: Features, table: Table, about: Description) -> Features:
    for condition in about.conditions:
        if table.find(condition.name) and condition.categories is None:
            features = features.with_condition(condition, table.numbers(condition.name).values)
        elif table.find(condition.name):
            features = features.with_condition(condition, [text or None for text in table.text(condition.name)])
    return features


def _as_extracted(features: Features, about: Description) -> Features:
    """With the units that the header does not state, and the settings."""
    columns = []
    for column in features.columns:
        unit, scale = measure = about.measures.get(column.name, about.measure)
        is_described = measure != PLAIN and states_no_unit(column)
        columns.append(column.model_copy(update={"unit": unit, "scale": scale}) if is_described else column)
    extractions = dict.fromkeys(features.sample_ids, about.made) if about.made else features.extractions
    return replace(features, columns=tuple(columns), extractions=extractions)


def _findings(features: Features, table: Table, further: Further) -> list[Finding]:
    """Those in `findings`; and a status that they do not account for, which a user may have typed, is one more."""
    cells = (_cells(table, further, name) for name in ("status", "reason", "findings"))
    findings = []
    for key, status, reason, coded in zip(features.sample_ids, *cells, strict=True):
        own, status = _decoded(key, coded), status.lower()
        if own is None:
            own = [Finding(key, reason or "its `findings` were changed or cut", refuses=status == "refused")]
        if status == "refused" and status_of(own) != "refused":
            own.append(Finding(key, reason or "its status is refused", refuses=True))
        elif status not in ("", "ok") and status_of(own) == "ok":
            own.append(Finding(key, reason or f"its status is {status}"))
        findings += own
    return findings


def _decoded(sample_id: str, cell: str) -> list[Finding] | None:
    """None if the cell cannot be read."""
    try:
        coded = FINDINGS.validate_json(cell) if cell else []
    except ValidationError:
        return None
    return [
        Finding(sample_id, message, feature, severity == "refusal", code, severity == "note")
        for code, severity, feature, message in coded
    ]


def _read_records(table: Table) -> Features:
    """The levels of a record's text are a whole panel, so only a scorer's card can say what they are."""
    wanted = wanted_columns() or ()
    names = [Feature(name=name) for name in table.columns if name not in ("sample_id", "count", "patient_id", "batch")]
    columns = tuple(column for column, found in zip(wanted, match_columns(wanted, names), strict=True) if found)
    if len(columns) != len(names):
        raise InputError(f"{table.source}: holds records, which only their scorer reads from CSV; extract to .h5ad")
    samples, ids = table.codes("sample_id")
    rows = np.flatnonzero(~np.isnan(table.numbers("count").values))
    filled = table.take(rows)
    cells = {column.name: _record_cells(filled, column) for column in columns}
    count = _record_cells(filled, Feature(name="count", dtype="int64"))
    return Features(ids, columns, Records(len(ids), samples[rows], cells, count), ready_made=True)


def _record_cells(table: Table, column: Feature) -> np.ndarray:
    try:
        if column.categories is None:
            return np.asarray(table.columns[column.name].cast(column.dtype))
        codes, texts = table.codes(column.name)
        positions = {level: at for at, level in enumerate(column.categories)}
        return np.array([positions[text] for text in texts], column.dtype)[codes]
    except (KeyError, pa.ArrowInvalid):
        raise InputError(f"{table.source}: its records do not fit the scorer; extract them with --scorer") from None
