"""Whether new data holds patients that the scorer was trained on. The scorer cannot tell; the files beside it can."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.parts import SampleSheet
from nodulekit.features.matching import match_ids
from nodulekit.files import read_text
from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Bools, Records, Values
from nodulekit.tables import read_table

TRAINING_ROWS = "training-rows.csv"
_DISTINCTIVE = 10
"""Two patients do not share this many different values by chance."""
_DISTINCTIVE_WITH_ID = 3
"""Nor this many, and their id too."""


def _digests(inputs: Mapping[str, Values], ids: Sequence[str]) -> list[list[str]]:
    """For each row, a digest of each modality that is distinctive, alone or together with the id."""
    found: list[list[str]] = [[] for _ in ids]
    for values in inputs.values():
        if not isinstance(values, Records):
            with np.errstate(over="ignore"):
                rounded = np.ascontiguousarray(np.nan_to_num(values, nan=0.0), np.float32)
            variety = np.count_nonzero(np.diff(np.sort(rounded), axis=1), axis=1) + 1
            for row in np.flatnonzero(variety >= _DISTINCTIVE_WITH_ID).tolist():
                key = ids[row].casefold().encode() if variety[row] < _DISTINCTIVE else b""
                found[row].append("h" + hashlib.sha256(key + rounded[row].tobytes()).hexdigest()[:20])
    return found


def training_rows_table(sheet: SampleSheet, inputs: Mapping[str, Values]) -> dict[str, Any]:
    digests = [" ".join(own) for own in _digests(inputs, sheet.sample_ids)]
    return {"sample_id": sheet.sample_ids, "patient_id": sheet.patient_ids, "digests": digests}


def seen_in_training(
    folder: Path, card: ModelCard, sheet: SampleSheet, inputs: Mapping[str, Values]
) -> tuple[Bools, Bools] | None:
    """The rows whose patient has an id of the training data, and those whose patient has its very values.

    None if `folder` does not hold this scorer's training outputs.
    """
    files = [folder / name for name in (TRAINING_ROWS, "cv-scores.csv") if (folder / name).is_file()]
    beside, digest = folder / "scorer.json", card.provenance.data_sha256
    if not files or not digest or (beside.is_file() and digest not in read_text(beside)):
        return None
    table = read_table(files[0])
    samples, patients, digests = (
        table.text(name) if table.find(name) else [] for name in ("sample_id", "patient_id", "digests")
    )
    known = {digest for cell in digests for digest in cell.split()}
    same_id = (match_ids(sheet.sample_ids, samples) >= 0) | (
        match_ids(sheet.patient_ids, list(dict.fromkeys(patients or samples))) >= 0
    )
    same_id &= not sheet.numbered
    same_values = np.array([not known.isdisjoint(own) for own in _digests(inputs, sheet.sample_ids)], bool)
    by_id, by_values = (np.isin(sheet.patients, sheet.patients[rows]) for rows in (same_id, same_values))
    return by_id, by_values
