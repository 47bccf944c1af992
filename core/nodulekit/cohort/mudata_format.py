"""Cohorts as MuData, with one AnnData per modality; `docs/study.md` describes the layout."""

import errno
import json
import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata
import mudata
import numpy as np
import pandas as pd

from nodulekit.cohort.cohort import Assay, Cohort
from nodulekit.cohort.extraction import Job
from nodulekit.cohort.sheet import read_sheet
from nodulekit.cohort.study_file import plugin_of
from nodulekit.errors import InputError, Problems, validating
from nodulekit.features.matching import match_ids
from nodulekit.features.packing import describe, described
from nodulekit.files import atomic, stem
from nodulekit.registry import registry
from nodulekit.schema.features import Feature, Features, Records, is_present
from nodulekit.schema.study import ModalityConfig, Study
from nodulekit.tables import as_table

COHORT_FORMAT_VERSION = 1
KEY = "nodulekit"


@contextmanager
def _quietly() -> Iterator[None]:
    """mudata warns when two modalities share a feature's name, which is usual here, and of its own future."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def to_anndata(features: Features, **provenance: Any) -> Any:
    """The samples that have any value."""
    description = describe(features)
    rows = np.flatnonzero(is_present(features.values))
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


def to_mudata(cohort: Cohort) -> Any:
    sheet = cohort.sheet
    columns = {
        "label": sheet.labels,
        **{name: np.array(cells, object) for name, cells in sheet.columns.items()},
    }
    obs = pd.DataFrame(columns, index=pd.Index(list(sheet.sample_ids), dtype=object, name="sample_id"))
    modalities = {
        name: to_anndata(a.features, plugin=a.plugin, version=a.version, options=a.options, level=a.level)
        for name, a in cohort.assays.items()
    }
    with _quietly():
        data = mudata.MuData(modalities)
        data.obs = obs.loc[data.obs_names].rename(columns=lambda name: name.replace("/", "\N{DIVISION SLASH}"))
    paths = {"samples": True, "modalities": {"__all__": {"source", "options"}}}
    data.uns[KEY] = json.dumps(
        {
            "format_version": COHORT_FORMAT_VERSION,
            "study": cohort.study.model_dump(mode="json", exclude_unset=True, exclude=paths),  # type: ignore[arg-type]
            "notes": list(cohort.notes),
            "order": list(sheet.sample_ids),
            "unmeasured": obs.drop(data.obs_names).to_dict("index"),
        }
    )
    return data


def write_cohort(cohort: Cohort, path: Path) -> None:
    with atomic(path) as scratch, _quietly():
        _require_room(scratch.parent, (assay.features for assay in cohort.assays.values()))
        to_mudata(cohort).write(scratch)


def write_anndata(features: Features, path: Path) -> None:
    with atomic(path) as scratch, _quietly():
        _require_room(scratch.parent, [features])
        to_anndata(features).write_h5ad(scratch)


def _require_room(folder: Path, tables: Iterable[Features]) -> None:
    """HDF5 crashes the process when the disk fills beneath it, so the size is estimated first, on the high side."""
    size = 0
    for table in tables:
        values = table.values
        arrays = values.arrays if isinstance(values, Records) else (values,)
        size += sum(array.nbytes for array in arrays) * 9 // 8 + 1024 * (len(table.columns) + len(values) + 1024)
    if shutil.disk_usage(folder).free < size:
        raise OSError(errno.ENOSPC, "No space left on device")


def read_cohort(path: Path) -> Cohort:
    try:
        with _quietly():
            data = anndata.read_h5ad(path) if path.suffix.lower() == ".h5ad" else mudata.read_h5mu(path)
    except Exception as error:  # h5py and anndata raise all kinds on a damaged file
        raise InputError(f"{path}: not a readable cohort file ({error}); assemble it again") from None
    return from_mudata(data if hasattr(data, "mod") else _alone(data, stem(path)), str(path))


def _alone(data: Any, name: str) -> Any:
    with _quietly():
        wrapped = mudata.MuData({name: data})
        wrapped.obs = data.obs.copy()
    return wrapped


def from_mudata(data: Any, source: str = "the cohort") -> Cohort:
    """Ours, or any MuData or AnnData whose `obs` is the sample sheet."""
    data = data if hasattr(data, "mod") else _alone(data, "features")
    stored = json.loads(data.uns.get(KEY, "{}"))
    if stored.get("format_version", 0) > COHORT_FORMAT_VERSION:
        raise InputError(f"{source}: is in the newer cohort format {stored['format_version']}; upgrade nodulekit")
    obs = data.obs.rename(columns=lambda name: name.replace("\N{DIVISION SLASH}", "/"))
    for modality in data.mod.values() if not stored else ():
        obs = obs.combine_first(modality.obs.astype(object)).loc[obs.index]
    if stored.get("unmeasured"):
        obs = pd.concat([obs.astype(object), pd.DataFrame.from_dict(stored["unmeasured"], "index", dtype=object)])
    order = {key: at for at, key in enumerate(stored.get("order", ()))}
    obs = obs.iloc[np.argsort([order.get(key, len(order)) for key in obs.index], kind="stable")]
    table = as_table(obs.drop(columns="sample_id", errors="ignore").rename_axis("sample_id"), source)
    sheet = read_sheet(table, labelled=table.find("label") is not None)
    problems, assays = Problems(), {}
    for name, modality in data.mod.items():
        with problems.gathering(), validating(f"{source}, modality {name}"):
            assay = _own_assay(modality) if KEY in modality.uns else _foreign_assay(name, modality)
            found = assay.features
            joined = found.reindex(sheet.sample_ids, match_ids(sheet.sample_ids, found.sample_ids))
            absent = set(sheet.sample_ids) - set(found.sample_ids)
            failures = [finding for finding in found.findings if finding.sample_id in absent]
            assays[name] = replace(assay, features=replace(joined, findings=[*joined.findings, *failures]))
    problems.raise_any()
    with validating(source):
        return Cohort(sheet, assays, Study.model_validate(stored.get("study", {})), stored.get("notes", ()))


def _dense(data: Any) -> np.ndarray:
    return np.array(data.X.toarray() if hasattr(data.X, "toarray") else data.X, np.float64)


def _own_assay(data: Any) -> Assay:
    provenance = json.loads(data.uns[KEY])
    columns = tuple(map(Feature.model_validate_json, data.var["feature"]))
    values: Records | np.ndarray
    if records := data.uns.get("records"):
        named = {column.name: records["columns"][str(at)] for at, column in enumerate(columns)}
        values = Records(0, records["sample_index"], named, records["count"])[data.obs["record_index"].to_numpy()]
    else:
        values = _dense(data)
    rest = described(provenance.pop("features"), list(data.obs_names))
    return Assay(Features(list(data.obs_names), columns, values, data.layers.get("censoring"), **rest), **provenance)


def _foreign_assay(name: str, data: Any) -> Assay:
    spec = registry().modalities[plugin_of(name, ModalityConfig())]
    frame = pd.DataFrame(_dense(data), data.obs_names.rename("sample_id"), data.var_names)
    return Assay(Job(spec, (), {}).read(as_table(frame, name)), spec.name, spec.version, level=spec.level)
