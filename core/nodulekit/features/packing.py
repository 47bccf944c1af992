"""`Features` as bytes, with no pickle: for the cache, and for the way back from a worker."""

import io
import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from nodulekit.schema.extraction import Extraction
from nodulekit.schema.features import Feature, Features, Records
from nodulekit.schema.findings import Finding

_COLUMNS = TypeAdapter(tuple[Feature, ...])


def describe(features: Features) -> dict[str, Any]:
    """All but the ids, columns and numbers, ready for JSON."""
    names = ("findings", "batches", "attachments", "notes", "patients", "settings", "by_patient", "ready_made")
    description = {name: getattr(features, name) for name in names}
    description["extractions"] = {key: made.model_dump() for key, made in features.extractions.items()}
    if conditions := features.conditions:
        rows = np.where(np.isnan(conditions.matrix), None, conditions.matrix).tolist()  # type: ignore[call-overload]
        columns = _COLUMNS.dump_python(conditions.columns, mode="json", exclude_defaults=True)
        description["conditions"] = {"columns": columns, "rows": dict(zip(features.sample_ids, rows, strict=True))}
    return description


def described(description: dict[str, Any], sample_ids: Sequence[str]) -> dict[str, Any]:
    """The arguments of `Features` that `describe` kept, for these samples."""
    arguments = description | {
        "findings": [Finding(*finding) for finding in description["findings"]],
        "extractions": {key: Extraction(**made) for key, made in description.get("extractions", {}).items()},
    }
    if conditions := description.get("conditions"):
        columns = _COLUMNS.validate_python(conditions["columns"])
        rows = [conditions["rows"].get(key, [None] * len(columns)) for key in sample_ids]
        arguments["conditions"] = Features(sample_ids, columns, np.array(rows, float).reshape(-1, len(columns)))
    return arguments


def pack(features: Features) -> bytes:
    values = features.values
    is_records = isinstance(values, Records)
    arrays = [values.sample_index, values.count, *values.columns.values()] if isinstance(values, Records) else [values]
    arrays += [] if features.censoring is None else [features.censoring]
    stream = io.BytesIO()
    header = [list(features.sample_ids), describe(features), is_records, len(arrays)]
    stream.write(json.dumps(header).encode() + b"\n")
    stream.write(_COLUMNS.dump_json(features.columns, exclude_defaults=True) + b"\n")
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def unpack(content: bytes) -> Features:
    stream = io.BytesIO(content)
    ids, description, is_records, count = json.loads(stream.readline())
    columns = _parse_columns(stream.readline())
    first, *rest = (np.load(stream, allow_pickle=False) for _ in range(count))
    if is_records:
        named = {column.name: array for column, array in zip(columns, rest[1:], strict=True)}
        return Features(ids, columns, Records(len(ids), first, named, rest[0]), **described(description, ids))
    return Features(ids, columns, first, rest[0] if rest else None, **described(description, ids))


@lru_cache(maxsize=16)
def _parse_columns(content: bytes) -> tuple[Feature, ...]:
    """Samples of one assay have the same columns: parse them once."""
    return _COLUMNS.validate_json(content)
