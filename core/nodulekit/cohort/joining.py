"""Puts a modality's features in the rows of the sample sheet."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from nodulekit.cohort.parts import SampleSheet
from nodulekit.errors import InputError, listed
from nodulekit.features.matching import match_ids
from nodulekit.schema.features import Features, is_present
from nodulekit.tables.names import whole
from nodulekit.vocabulary import name_key


def join_to_sheet(features: Features, sheet: SampleSheet, source: str, per_patient: bool) -> Features:
    """The sheet's rows. A patient's result, under their own id or any of their nodules', serves all their nodules."""
    ids = features.sample_ids
    if ids == sheet.sample_ids and "patient_id" not in sheet.columns:
        return replace(features, by_patient=False)
    rows = match_ids(sheet.patient_ids if features.by_patient else sheet.sample_ids, ids)
    if per_patient and "patient_id" in sheet.columns:
        rows = np.where(rows < 0, match_ids(sheet.patient_ids, ids), rows)
        filled = np.append(is_present(features.values), False)[rows]
        shared = np.full(len(sheet), -1)
        for row in sorted(np.flatnonzero(filled).tolist(), key=lambda row: sheet.sample_ids[row], reverse=True):
            shared[sheet.patients[row]] = rows[row]
        rows = np.where(filled | (shared[sheet.patients] < 0), rows, shared[sheet.patients])
    if (rows < 0).all():  # a laboratory's `sample_id` is often the patient's
        rows = match_ids(sheet.patient_ids, ids)
        if np.bincount(rows[rows >= 0], minlength=1).max() > 1:
            raise InputError(
                f"{source}: its ids are patients', and some have several nodules; if a row holds for all of a "
                "patient's nodules, name that column patient_id; else use the sample sheet's sample ids"
            )
    if (rows < 0).all():
        raise InputError(
            f"{source}: matches no sample of {sheet.source}: its ids are like {listed(ids[:2])} and the "
            f"sheet's like {listed(sheet.sample_ids[:2])}; use the same ids in both"
        )
    unlisted = [ids[row] for row in np.setdiff1d(np.arange(len(ids)), rows)]
    keys = [sheet.patient_ids] if features.by_patient else [sheet.sample_ids, *[sheet.patient_ids] * per_patient]
    lacking = {own[row].lstrip("0"): own[row] for row in np.flatnonzero(rows < 0).tolist() for own in keys}
    if clipped := [key for key in unlisted if whole(key).lstrip("0") in lacking]:
        raise InputError(
            f"{source}: has the id {clipped[0]!r} where {sheet.source} has "
            f"{lacking[whole(clipped[0]).lstrip('0')]!r}; "
            "a spreadsheet may have dropped leading zeros; store ids as text, the same in both"
        )
    notes = [f"{source}: ignored {len(unlisted)} row(s) whose ids are not in the sample sheet"] if unlisted else []
    return replace(features.reindex(sheet.sample_ids, rows), notes=[*features.notes, *notes], by_patient=False)


def select_columns(features: Features, patterns: Sequence[str] | None, modality: str) -> Features:
    """The columns whose name or concept is, or matches, one of the patterns."""
    if patterns is None:
        return features
    keys = [{name_key(column.name), name_key(column.concept or column.name)} for column in features.columns]
    chosen: set[int] = set()
    unmatched = []
    for pattern in patterns:
        wanted = name_key(pattern)
        found = {at for at, own in enumerate(keys) if any(fnmatchcase(key, wanted) for key in own)}
        unmatched += [] if found else [pattern]
        chosen |= found
    if unmatched:
        raise InputError(f"{modality}: has no column {listed(unmatched, 12)}; add it, or change `columns`")
    return features.select(sorted(chosen))
