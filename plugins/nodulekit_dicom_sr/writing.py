"""A report and a SEG for each sample that was measured on a DICOM series."""

import hashlib
import re
from collections.abc import Iterator
from math import isfinite
from pathlib import Path

from pydicom import Dataset

from nodulekit import Features, InputError, Scores
from nodulekit.errors import listed, validating
from nodulekit_dicom_sr.filing import DICOM_ID_COLUMN, misfiled
from nodulekit_dicom_sr.outline import Outline, new_uid
from nodulekit_dicom_sr.report import measurement_report


def write_reports(scores: Scores, folder: Path) -> list[str]:
    scans = dict(_scans(scores))
    if not scans:
        raise InputError(
            "a DICOM report belongs to a CT's study, and no sample was measured on a DICOM series; "
            "score a study with the CT files, or use --format fhir"
        )
    outlines = {sample_id: _outline(sample_id, features) for sample_id, features in scans.items()}
    withheld = misfiled(scores, {sample_id: outline.patient_id() for sample_id, outline in outlines.items()})
    notes = []
    if withheld:
        notes.append(
            f"no DICOM report for {listed(withheld)}, whose CT has another PatientID than the study gives; check "
            f"whose CT it is. If the study uses pseudonyms, give the CT's PatientID in a column `{DICOM_ID_COLUMN}`"
        )
    if len(withheld) == len(scans):
        raise InputError(*notes)
    if others := [sample_id for sample_id in scores.sample_ids if sample_id not in scans]:
        notes.append(f"no DICOM report for {listed(others)}, which had no usable DICOM series")
    names = _file_names(list(scans))
    for row, sample_id in enumerate(scores.sample_ids):
        if sample_id in scans and sample_id not in withheld:
            segmentation, report = _objects(scores, row, scans[sample_id], outlines[sample_id])
            segmentation.save_as(folder / f"{names[sample_id]}.seg.dcm")
            report.save_as(folder / f"{names[sample_id]}.sr.dcm")
    return notes


def _outline(sample_id: str, features: Features) -> Outline:
    with validating(f"sample {sample_id!r}, its CT's attachment"):
        return Outline.model_validate(features.attachments[sample_id])


def _objects(scores: Scores, row: int, features: Features, outline: Outline) -> tuple[Dataset, Dataset]:
    """One sample's SEG and report."""
    cells = zip(features.columns, features.matrix[row].tolist(), strict=True)
    measured = {(column.concept, column.unit): value for column, value in cells if isfinite(value)}
    images = outline.images()
    try:
        segmentation = outline.segmentation(images, scores.sample_ids[row], new_uid())
        return segmentation, measurement_report(scores, scores[row], measured, images, segmentation)
    except (ValueError, AttributeError, KeyError, TypeError) as error:  # highdicom's, for a faulty header
        raise InputError(
            f"{outline.slices[0].path}: no valid report can refer to this series ({error}); export it again"
        ) from None


def _scans(scores: Scores) -> Iterator[tuple[str, Features]]:
    """Each sample's first modality that was read from DICOM."""
    for assay in reversed(list(scores.cohort.assays.values()) if scores.cohort else []):
        for sample_id, attachment in assay.features.attachments.items():
            if "slices" in attachment and "mask" in attachment:
                yield sample_id, assay.features


def _file_names(sample_ids: list[str]) -> dict[str, str]:
    """An id that is no safe name on every file system gains a digest, so that no two share a file."""
    plain = {key: re.sub(r"[^A-Za-z0-9_.-]|^[.-]", "_", key)[:100] for key in sample_ids}
    owners = {name.lower(): key for key, name in plain.items() if name == key}
    return {
        key: name if owners.get(name.lower()) == key else f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
        for key, name in plain.items()
    }
