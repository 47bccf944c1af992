"""Writes extracted features."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nodulekit.files import atomic
from nodulekit.schema.features import Feature, Features, Records
from nodulekit.tables import write_csv


def write_features(features: Features, target: Path | str | BinaryIO) -> None:
    """As AnnData if the file is named `.h5ad`, else as CSV. A record table has one row per record."""
    if not isinstance(target, Path | str):
        write_csv(_table(features), target)
    elif Path(target).suffix.lower() == ".h5ad":
        from nodulekit.cohort.mudata_format import write_anndata

        write_anndata(features, Path(target))
    else:
        with atomic(Path(target)) as scratch, scratch.open("wb") as stream:
            write_csv(_table(features), stream)


def _table(features: Features) -> dict[str, Any]:
    ids, values = np.array(features.sample_ids, object), features.values
    if isinstance(values, Records):
        cells = {column.name: _cells(column, values.columns[column.name]) for column in features.columns}
        return {"sample_id": ids[values.sample_index], **cells, "count": values.count}
    failed = {finding.sample_id for finding in features.findings if finding.refuses and finding.feature is None}
    rows = np.array([key not in failed for key in ids], bool)
    cells = {column.name: _cells(column, own) for column, own in zip(features.columns, values[rows].T, strict=True)}
    return {"patient_id" if features.by_patient else "sample_id": ids[rows], **cells}


def _cells(column: Feature, values: np.ndarray) -> np.ndarray:
    if column.categories is None:
        return values
    return np.asarray(np.array([*column.categories, None], object)[np.nan_to_num(values, nan=-1).astype(int)])
