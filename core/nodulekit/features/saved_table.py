"""`Features` as one table, and back: the findings, the conditions and the extraction are further columns."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from nodulekit.errors import InputError
from nodulekit.features.matching import match_columns
from nodulekit.features.merging import merge_features
from nodulekit.schema.base import Frozen
from nodulekit.schema.extraction import Extraction
from nodulekit.schema.features import Feature, Features, Records
from nodulekit.schema.findings import Finding, Severity, reason_of, status_of
from nodulekit.schema.wanted import wanted_columns
from nodulekit.tables import ID_COLUMNS, Table, is_table, read_opening, read_table
from nodulekit.tables.names import name_key
from nodulekit.tables.units import split_unit

_FURTHER_COLUMNS = ("status", "reason", "findings", "extraction")
_PREFIX = "nodulekit_"
"""Goes before those names where a feature has one of them."""
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".gz")
_OPENING_BYTES, _LARGEST_WORKBOOK = 1 << 12, 4 << 20
_FINDINGS = TypeAdapter(list[tuple[str, Severity, str | None, str]])

Measure = tuple[str | None, Literal["linear", "log2"]]
_PLAIN: Measure = (None, "linear")


class Description(Frozen):
    """The `extraction` column: what the header cannot say. Every row has it, so that rows can be moved freely."""

    made: Extraction | None = None
    measure: Measure = _PLAIN
    """The unit and scale of the columns whose names state no unit."""
    measures: dict[str, Measure] = {}
    """The exceptions to that."""
    conditions: tuple[Feature, ...] = ()
    records: bool = False


def columns_of(features: Features) -> dict[str, Any]:
    """One row per sample; or for a record table one per record, of which a sample's first has the further columns."""
    ids = np.array(features.sample_ids, object)
    further = _further_columns(features)
    if not isinstance(records := features.values, Records):
        return {"patient_id" if features.by_patient else "sample_id": ids, **_cells(features), **further}
    failed = np.setdiff1d(np.arange(len(ids)), records.sample_index)
    rows = np.concatenate([records.sample_index, failed])
    is_first = np.isin(np.arange(len(rows)), np.unique(rows, return_index=True)[1])
    cells = {c.name: _decoded(c, records.columns[c.name]) for c in features.columns} | {"count": records.count}
    return {
        "sample_id": ids[rows],
        **{name: np.append(own.astype(object), [None] * len(failed)) for name, own in cells.items()},
        **{name: np.where(is_first, np.array(own, object)[rows], None) for name, own in further.items()},
    }


def table_of(features: Features, source: str) -> Table:
    """Dense features as they would be read back from their CSV."""
    columns = {name: pa.array(cells, from_pandas=True) for name, cells in columns_of(features).items()}
    typed = {name: cells.cast(pa.string()) if cells.type == pa.null() else cells for name, cells in columns.items()}
    return Table(source, typed, np.arange(len(features.sample_ids)) + 1)


def _cells(features: Features) -> dict[str, np.ndarray]:
    return {c.name: _decoded(c, values) for c, values in zip(features.columns, features.matrix.T, strict=True)}


def _decoded(column: Feature, values: np.ndarray) -> np.ndarray:
    if column.categories is None:
        return values
    return np.asarray(np.array([*column.categories, None], object)[np.nan_to_num(values, nan=-1).astype(int)])


def _further_columns(features: Features) -> dict[str, Any]:
    ids, columns = features.sample_ids, dict[str, Any]()
    for name, stated in (("patient_id", features.patients), ("batch", features.batches)):
        if stated:
            columns[name] = [stated.get(key) for key in ids]
    columns |= _cells(features.conditions) if features.conditions else {}
    by_sample: dict[str, list[Finding]] = {}
    for finding in dict.fromkeys(features.findings):
        by_sample.setdefault(finding.sample_id, []).append(finding)
    findings = [by_sample.get(key, []) for key in ids]
    prefix = _PREFIX if set(map(name_key, features.names)).intersection(_FURTHER_COLUMNS) else ""
    columns[f"{prefix}status"] = [status_of(own) for own in findings]
    columns[f"{prefix}reason"] = [reason_of(own) for own in findings]
    columns[f"{prefix}findings"] = [
        _FINDINGS.dump_json([(f.code, f.severity, f.feature, f.message) for f in own]).decode() if own else None
        for own in findings
    ]
    shared = _describe(features)
    if features.extractions or shared != Description():
        described = (shared.model_copy(update={"made": features.extractions.get(key)}) for key in ids)
        columns[f"{prefix}extraction"] = [own.model_dump_json(exclude_defaults=True) for own in described]
    return columns


def _describe(features: Features) -> Description:
    conditions = tuple(
        column.model_copy(update={"categories": column.categories and ()})
        for column in (features.conditions.columns if features.conditions else ())
    )
    if isinstance(features.values, Records):
        return Description(conditions=conditions, records=True)
    measures = {column.name: (column.unit, column.scale) for column in features.columns if _is_unstated(column)}
    usual = Counter(measures.values()).most_common(1)[0][0] if measures else _PLAIN
    exceptions = {name: measure for name, measure in measures.items() if measure != usual}
    return Description(measure=usual, measures=exceptions, conditions=conditions)


def _is_unstated(column: Feature) -> bool:
    return column.categories is None and split_unit(column.name)[1] is None


def further_columns(table: Table) -> dict[str, str]:
    """The headers of `status`, `reason`, `findings` and `extraction`, if this is a table that we saved."""
    for prefix in (_PREFIX, ""):
        found = {name: header for name in _FURTHER_COLUMNS if (header := table.find(prefix + name))}
        if found.keys() >= {"status", "reason"} and not table.find("risk"):
            statuses = set(table.codes(found["status"])[1]) - {""}
            if statuses and statuses <= {"ok", "flagged", "refused"}:
                return found
    return {}


def is_saved_table(path: Path) -> bool:
    """Whether a file is such a table, without reading all of a vendor's long export."""
    if not (is_table(path) and path.is_file()):
        return False
    with suppress(InputError):
        if path.suffix.lower() in _TEXT_SUFFIXES:
            opening = read_opening(path, _OPENING_BYTES).lower()
            is_candidate = "status" in opening and "reason" in opening
        else:
            is_candidate = path.stat().st_size < _LARGEST_WORKBOOK
        return is_candidate and bool(further_columns(read_table(path)))
    return False


def descriptions(table: Table) -> list[Description]:
    """The distinct cells of the `extraction` column."""
    header = further_columns(table).get("extraction")
    return [_parsed(text, table) for text in table.codes(header)[1] if text] if header else []


def _parsed(text: str, table: Table) -> Description:
    try:
        return Description.model_validate_json(text or "{}")
    except ValidationError:
        raise InputError(f"{table.source}: its `extraction` column was changed or cut; extract it again") from None


def read_saved(table: Table, read: Callable[[Table], Features], plugin: str) -> Features:
    """A table through a plugin's reader, with all that its further columns say, if it has them."""
    further = further_columns(table)
    if not further:
        return read(table)
    ids = np.array(table.text(table.require(*ID_COLUMNS)), object)
    codes, texts = table.codes(further["extraction"]) if "extraction" in further else (np.zeros(len(table), int), [""])
    if any(description.records for description in descriptions(table)):
        first_rows = {key: row for row, key in reversed(list(enumerate(ids))) if texts[codes[row]]}
        codes, read = codes[[first_rows.get(key, 0) for key in ids]], _read_records
    parts = []
    for code in np.unique(codes):
        rows, description = table.take(np.flatnonzero(codes == code)), _parsed(texts[code], table)
        apart = {*further.values(), *(condition.name for condition in description.conditions)}
        features = read(rows.select([name for name in rows.columns if name not in apart]))
        parts.append(_restored(features, rows, further, description, plugin))
    merged = merge_features(parts)
    positions = {key: row for row, key in enumerate(merged.sample_ids)}
    ordered = [key for key in dict.fromkeys(ids) if key in positions]
    return merged.reindex(ordered, np.array([positions[key] for key in ordered], np.int64)) if parts[1:] else merged


def _restored(features: Features, table: Table, further: dict[str, str], about: Description, plugin: str) -> Features:
    ids, statuses = table.text(table.require(*ID_COLUMNS)), table.text(further["status"])
    described_in: dict[str, int] = {}
    for row, key in enumerate(ids):
        if key not in described_in or statuses[row]:
            described_in[key] = row
    table = table.take(np.array([described_in[key] for key in features.sample_ids], np.int64))
    features = replace(features, findings=[*features.findings, *_findings(table, features, further)])
    for condition in about.conditions:
        if table.find(condition.name) and condition.categories is None:
            features = features.with_condition(condition, table.numbers(condition.name).values)
        elif table.find(condition.name):
            features = features.with_condition(condition, [text or None for text in table.text(condition.name)])
    if about.made and about.made.plugin != plugin:  # another modality is reading its share of the columns
        return features
    columns = tuple(
        _measured(column, about.measures.get(column.name, about.measure)) if _is_unstated(column) else column
        for column in features.columns
    )
    extractions = dict.fromkeys(features.sample_ids, about.made) if about.made else {}
    return replace(features, columns=columns, extractions=extractions)


def _measured(column: Feature, measure: Measure) -> Feature:
    return column if measure == _PLAIN else column.model_copy(update={"unit": measure[0], "scale": measure[1]})


def _findings(table: Table, features: Features, further: dict[str, str]) -> list[Finding]:
    """From the `findings` column; or where that is gone, from the status and its reason."""
    statuses, reasons = table.text(further["status"]), table.text(further["reason"])
    coded = table.text(further["findings"]) if "findings" in further else [""] * len(table)
    findings = []
    for key, status, reason, cell in zip(features.sample_ids, statuses, reasons, coded, strict=True):
        own = []
        with suppress(ValidationError):
            own = [
                Finding(key, message, feature, severity == "refusal", code, severity == "note")
                for code, severity, feature, message in (_FINDINGS.validate_json(cell) if cell else ())
            ]
        if not own and status in ("flagged", "refused"):
            own = [Finding(key, reason or f"was {status} when it was extracted", refuses=status == "refused")]
        findings += own
    return findings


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
