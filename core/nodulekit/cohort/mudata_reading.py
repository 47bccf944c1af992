"""Reads a cohort file of any format so far, or anyone's MuData or AnnData."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata
import mudata
import numpy as np
import pandas as pd

from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.extraction import Job
from nodulekit.cohort.mudata_writing import COHORT_FORMAT_VERSION
from nodulekit.cohort.parts import Assay
from nodulekit.cohort.sheet import read_sheet
from nodulekit.cohort.study_file import plugin_of
from nodulekit.errors import InputError, Problems, validating
from nodulekit.features.anndata_format import KEY, dense, from_anndata, quietly
from nodulekit.features.matching import match_ids
from nodulekit.files import stem
from nodulekit.registry import registry
from nodulekit.schema.study import ModalityConfig, Study
from nodulekit.tables import as_table


def read_cohort(path: Path) -> Cohort:
    try:
        with quietly():
            data = anndata.read_h5ad(path) if path.suffix.lower() == ".h5ad" else mudata.read_h5mu(path)
    except Exception as error:  # h5py and anndata raise all kinds on a damaged file
        raise InputError(f"{path}: not a readable cohort file ({error}); assemble it again") from None
    return from_mudata(data if hasattr(data, "mod") else _alone(data, stem(path)), str(path))


def _alone(data: Any, name: str) -> Any:
    with quietly():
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


def _own_assay(data: Any) -> Assay:
    features, provenance = from_anndata(data)
    if not provenance and features.extractions:  # `extract` wrote it
        made = next(iter(features.extractions.values()))
        provenance = {"plugin": made.plugin, "version": made.version}
    return Assay(features, **provenance)


def _foreign_assay(name: str, data: Any) -> Assay:
    spec = registry().modalities[plugin_of(name, ModalityConfig())]
    frame = pd.DataFrame(dense(data), data.obs_names.rename("sample_id"), data.var_names)
    return Assay(Job(spec, (), {}).read(as_table(frame, name)), spec.name, spec.version, level=spec.level)
