"""`Features` as one table: the findings, the conditions and the extraction are further columns."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit.features.further_columns import FINDINGS, NAMES, PLAIN, PREFIX, Description, states_no_unit
from nodulekit.schema.features import Feature, Features, Records
from nodulekit.schema.findings import Finding, reason_of, status_of
from nodulekit.tables import Table
from nodulekit.tables.names import name_key


def columns_of(features: Features) -> dict[str, Any]:
    """One row per sample; or for a record table one per record, of which a sample's first has the further columns."""
    ids = np.array(features.sample_ids, object)
    further = _further_cells(features)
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


def _further_cells(features: Features) -> dict[str, Any]:
    ids, columns = features.sample_ids, dict[str, Any]()
    for name, stated in (("patient_id", features.patients), ("batch", features.batches)):
        if stated:
            columns[name] = [stated.get(key) for key in ids]
    columns |= _cells(features.conditions) if features.conditions else {}
    by_sample: dict[str, list[Finding]] = {}
    for finding in dict.fromkeys(features.findings):
        by_sample.setdefault(finding.sample_id, []).append(finding)
    findings = [by_sample.get(key, []) for key in ids]
    prefix = PREFIX if set(map(name_key, features.names)).intersection(NAMES) else ""
    columns[f"{prefix}status"] = [status_of(own) for own in findings]
    columns[f"{prefix}reason"] = [reason_of(own) for own in findings]
    columns[f"{prefix}findings"] = [
        FINDINGS.dump_json([(f.code, f.severity, f.feature, f.message) for f in own]).decode() if own else None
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
    measures = {column.name: (column.unit, column.scale) for column in features.columns if states_no_unit(column)}
    usual = Counter(measures.values()).most_common(1)[0][0] if measures else PLAIN
    exceptions = {name: measure for name, measure in measures.items() if measure != usual}
    return Description(measure=usual, measures=exceptions, conditions=conditions)
