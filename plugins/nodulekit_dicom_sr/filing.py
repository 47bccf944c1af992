"""Finds the samples whose report a PACS would file under another patient than the study's."""

from collections.abc import Mapping

from nodulekit import Scores

DICOM_ID_COLUMN = "dicom_patient_id"


def misfiled(scores: Scores, in_headers: Mapping[str, str]) -> list[str]:
    """`in_headers` has the PatientID of each sample's CT, which its report must repeat."""
    headers = {sample: _key(patient) for sample, patient in in_headers.items()}
    stated = _stated_patients(scores)
    # Where no patient is stated, a swap still shows: the CT names a sample whose own CT names someone else.
    by_name = {_key(sample): patient for sample, patient in headers.items()}
    return [
        sample
        for sample, patient in headers.items()
        if patient and patient != (stated.get(sample) or by_name.get(patient, patient))
    ]


def _stated_patients(scores: Scores) -> dict[str, str]:
    columns = scores.cohort.sheet.columns if scores.cohort else {}
    stated = {}
    for name in ("patient_id", DICOM_ID_COLUMN):
        if name in columns:
            cells = zip(scores.sample_ids, columns[name], strict=True)
            stated.update({sample: _key(patient) for sample, patient in cells if patient})
    return stated


def _key(patient: str) -> str:
    """An id may be written `SYSTEM|VALUE`, to name its issuer."""
    return patient.rpartition("|")[2].strip().casefold()
