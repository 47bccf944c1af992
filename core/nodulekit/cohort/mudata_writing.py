"""A cohort as MuData, with one AnnData per modality; `docs/study.md` describes the layout."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import mudata
import numpy as np
import pandas as pd

from nodulekit.cohort.parts import Assay, SampleSheet
from nodulekit.features.anndata_format import KEY, quietly, require_room, to_anndata
from nodulekit.outputs import output_file
from nodulekit.schema.study import Study

COHORT_FORMAT_VERSION = 2
"""Format 1 had no conditions, codes or fingerprints, and is otherwise the same."""


def to_mudata(sheet: SampleSheet, assays: Mapping[str, Assay], study: Study, notes: Sequence[str]) -> Any:
    columns = {
        "label": sheet.labels,
        **{name: np.array(cells, object) for name, cells in sheet.columns.items()},
    }
    obs = pd.DataFrame(columns, index=pd.Index(list(sheet.sample_ids), dtype=object, name="sample_id"))
    modalities = {
        name: to_anndata(assay.features, np.flatnonzero(assay.present), **assay.provenance)
        for name, assay in assays.items()
    }
    with quietly():
        data = mudata.MuData(modalities)
        data.obs = obs.loc[data.obs_names].rename(columns=lambda name: name.replace("/", "\N{DIVISION SLASH}"))
    paths = {"samples": True, "table": True, "modalities": {"__all__": {"source", "options"}}}
    data.uns[KEY] = json.dumps(
        {
            "format_version": COHORT_FORMAT_VERSION,
            "study": study.model_dump(mode="json", exclude_unset=True, exclude=paths),  # type: ignore[arg-type]
            "notes": list(notes),
            "order": list(sheet.sample_ids),
            "unmeasured": obs.drop(data.obs_names).to_dict("index"),
        }
    )
    return data


def write_mudata(data: Any, assays: Iterable[Assay], path: Path) -> None:
    with output_file(path) as scratch, quietly():
        require_room(scratch.parent, (assay.features for assay in assays))
        data.write(scratch)
