"""Finds a scan or a sequencing file that is filed under the wrong patient.

An extractor may attach to a sample, under `specimen`, its `id` and the `names` that its header gives the patient.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.parts import SampleSheet
from nodulekit.schema.features import Features
from nodulekit.schema.findings import Finding

_SHARED = "the same scan or file also serves another patient; correct the `source`, or the patient_id"
_SWAPPED = "its file's header names another patient of this study; check whose file it is"


def with_specimen_id(features: Features, files: Sequence[Path]) -> Features:
    """A lone sample that its extractor did not identify is known by its files, and by its name in them."""
    if len(features.sample_ids) != 1 or features.ready_made:
        return features
    (sample,) = features.sample_ids
    specimen = _specimen(features, sample)
    place = repr([[str(file.resolve()) for file in files], specimen.get("names") or sample])
    specimen = {"id": hashlib.sha256(place.encode()).hexdigest()[:16], **specimen}
    return replace(features, attachments={sample: {**features.attachments.get(sample, {}), "specimen": specimen}})


def without_mixed_up_samples(features: Features, sheet: SampleSheet) -> Features:
    """Features in the sheet's rows, in which such samples have failed. Without a `patient_id` nothing is known."""
    if "patient_id" not in sheet.columns or not features.attachments:
        return features
    patient_of = dict(zip(sheet.sample_ids, sheet.patient_ids, strict=True))
    named = {name.casefold(): patient for sample, patient in patient_of.items() for name in (sample, patient)}
    specimens = {sample: _specimen(features, sample) for sample in features.attachments}
    served: dict[str, set[str]] = {}
    for sample, specimen in specimens.items():
        if "id" in specimen:
            served.setdefault(specimen["id"], set()).add(patient_of[sample])
    failures = {}
    for sample, specimen in specimens.items():
        in_header = {named[key] for name in specimen.get("names", ()) if (key := str(name).casefold()) in named}
        if len(served.get(specimen.get("id", ""), ())) > 1:
            failures[sample] = Finding(sample, _SHARED, refuses=True, code="shared-specimen")
        elif in_header - {patient_of[sample]}:
            failures[sample] = Finding(sample, _SWAPPED, refuses=True, code="other-patient")
    if not failures:
        return features
    rows = np.array([-1 if sample in failures else row for row, sample in enumerate(sheet.sample_ids)])
    kept = features.reindex(sheet.sample_ids, rows)
    return replace(kept, findings=[*kept.findings, *failures.values()])


def _specimen(features: Features, sample: str) -> dict[str, Any]:
    specimen = features.attachments.get(sample, {}).get("specimen")
    return specimen if isinstance(specimen, dict) else {}
