"""One modality's features as AnnData; `docs/study.md` describes the layout."""

import errno
import json
import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

from nodulekit.features.packing import describe, described
from nodulekit.outputs import output_file
from nodulekit.schema.features import Feature, Features, Ints, Records

KEY = "nodulekit"


@contextmanager
def quietly() -> Iterator[None]:
    """mudata warns when two modalities share a feature's name, which is usual here, and of its own future."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def to_anndata(features: Features, rows: Ints, **provenance: Any) -> Any:
    """These rows. The findings of the others are kept too, since they say why those are absent."""
    description = describe(features)
    features = features.reindex([features.sample_ids[row] for row in rows.tolist()], rows)
    var = pd.DataFrame(
        {
            "unit": [column.unit or "" for column in features.columns],
            "feature": [column.model_dump_json(exclude_defaults=True) for column in features.columns],
        },
        index=pd.Index(features.names, dtype=object),
        dtype=object,
    )
    obs = pd.DataFrame(index=pd.Index(list(features.sample_ids), dtype=object, name="sample_id"))
    uns: dict[str, Any] = {KEY: json.dumps(provenance | {"features": description})}
    if isinstance(records := features.values, Records):
        obs["record_index"] = np.arange(len(rows))  # so that the records follow any subset of the rows
        arrays = {str(at): column for at, column in enumerate(records.columns.values())}
        uns["records"] = {"sample_index": records.sample_index, "count": records.count, "columns": arrays}
        return anndata.AnnData(obs=obs, var=var, uns=uns)
    layers = {} if features.censoring is None else {"censoring": features.censoring}
    return anndata.AnnData(features.values, obs=obs, var=var, uns=uns, layers=layers)


def write_anndata(features: Features, path: Path) -> None:
    with output_file(path) as scratch, quietly():
        require_room(scratch.parent, [features])
        to_anndata(features, np.arange(len(features.sample_ids))).write_h5ad(scratch)


def require_room(folder: Path, tables: Iterable[Features]) -> None:
    """HDF5 crashes the process when the disk fills beneath it, so the size is estimated first, on the high side."""
    size = 0
    for table in tables:
        values = table.values
        arrays = values.arrays if isinstance(values, Records) else (values,)
        size += sum(array.nbytes for array in arrays) * 9 // 8 + 1024 * (len(table.columns) + len(values) + 1024)
    if shutil.disk_usage(folder).free < size:
        raise OSError(errno.ENOSPC, "No space left on device")


def from_anndata(data: Any) -> tuple[Features, dict[str, Any]]:
    """One that `to_anndata` made, or any rows of it; and the provenance that it was given."""
    provenance, ids = json.loads(data.uns[KEY]), list(data.obs_names)
    columns = tuple(map(Feature.model_validate_json, data.var["feature"]))
    values: Records | np.ndarray
    if records := data.uns.get("records"):
        named = {column.name: records["columns"][str(at)] for at, column in enumerate(columns)}
        values = Records(0, records["sample_index"], named, records["count"])[data.obs["record_index"].to_numpy()]
    else:
        values = np.array(dense(data), np.float64)
    rest = described(provenance.pop("features"), ids)
    return Features(ids, columns, values, data.layers.get("censoring"), **rest), provenance


def dense(data: Any) -> np.ndarray:
    return np.asarray(data.X.toarray() if hasattr(data.X, "toarray") else data.X)
