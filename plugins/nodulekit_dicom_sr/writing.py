"""A report and a SEG for each sample that was measured on a DICOM series."""

import hashlib
import re
from collections.abc import Iterator
from math import isfinite
from pathlib import Path

from nodulekit import Assessment, Features, InputError, Scores
from nodulekit.errors import listed, validating
from nodulekit_dicom_sr.assessed import assessed
from nodulekit_dicom_sr.filing import DICOM_ID_COLUMN, misfiled
from nodulekit_dicom_sr.outline import Outline, new_uid
from nodulekit_dicom_sr.report import Content, measurement_report, verdicts_of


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
            _save(_scored(scores, row, scans[sample_id]), outlines[sample_id], sample_id, folder / names[sample_id])
    return notes


def write_assessment(assessment: Assessment, folder: Path) -> list[str]:
    attachments = {nodule.sample_id: nodule.attachment for nodule in assessment}
    on_dicom = [nodule for nodule in assessment if "slices" in attachments[nodule.sample_id]]
    if not on_dicom:
        raise InputError("a DICOM report belongs to a CT's study, and this scan is no DICOM series; use --format fhir")
    names = _file_names(list(attachments))
    for nodule in on_dicom:
        outline = Outline.model_validate(attachments[nodule.sample_id])
        _save(assessed(nodule, assessment), outline, nodule.sample_id, folder / names[nodule.sample_id])
    others = [nodule.sample_id for nodule in assessment if nodule.measures is None]
    return [f"no DICOM report for {listed(others)}, which could not be measured"] if others else []


def _outline(sample_id: str, features: Features) -> Outline:
    with validating(f"sample {sample_id!r}, its CT's attachment"):
        return Outline.model_validate(features.attachments[sample_id])


def _scored(scores: Scores, row: int, features: Features) -> Content:
    cells = zip(features.columns, features.matrix[row].tolist(), strict=True)
    measured = {(column.concept, column.unit): value for column, value in cells if isfinite(value)}
    result = scores[row]
    remarks = [] if result.status == "ok" else [f"{result.status.capitalize()}: {result.reason}"]
    return Content(measured, [(scores, result)], verdicts_of(result), [*remarks, *scores.card.cautions])


def _save(content: Content, outline: Outline, sample_id: str, stem: Path) -> None:
    """One nodule's SEG and report."""
    images = outline.images()
    try:
        segmentation = outline.segmentation(images, sample_id, new_uid())
        report = measurement_report(content, images, segmentation)
    except (ValueError, AttributeError, KeyError, TypeError) as error:  # highdicom's, for a faulty header
        raise InputError(
            f"{outline.slices[0].path}: no valid report can refer to this series ({error}); export it again"
        ) from None
    segmentation.save_as(f"{stem}.seg.dcm")
    report.save_as(f"{stem}.sr.dcm")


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
