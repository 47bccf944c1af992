"""Who the samples and patients are, where the sample sheet is absent or does not say."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from nodulekit.cohort.parts import Assay, SampleSheet
from nodulekit.errors import InputError
from nodulekit.features.matching import match_ids


def implied_sheet(assays: Mapping[str, Assay]) -> SampleSheet:
    """Every id that the assays hold, once; a patient's result joins their nodules and is no sample of its own."""
    ids: list[str] = []
    patients = _stated_patients(assays.values())
    for name, assay in sorted(assays.items(), key=lambda item: (item[1].features.by_patient, item[1].level)):
        own = assay.features.sample_ids
        known = ids if assay.level == "nodule" else [*ids, *{patients[key] for key in ids if key in patients}]
        # An id that differs only in leading zeros is left for the join to report.
        unpadded = {key.lstrip("0") for key in known}
        new = [
            key
            for key, at in zip(own, match_ids(own, known), strict=True)
            if at < 0 and key.lstrip("0") not in unpadded
        ]
        if ids and assay.features.by_patient and len(new) == len(own):
            raise InputError(f"{name}: its patients match no sample; add samples.csv with sample_id and patient_id")
        ids += new
    return SampleSheet.unlabelled(ids)


def with_patients(sheet: SampleSheet, assays: Iterable[Assay]) -> SampleSheet:
    """A `patient_id` that only the tables have still groups the folds, and joins blood results."""
    patients = {} if "patient_id" in sheet.columns else _stated_patients(assays)
    if not patients:
        return sheet
    names, rows = list(patients.values()), match_ids(sheet.sample_ids, list(patients))
    column = [key if row < 0 else names[row] for key, row in zip(sheet.sample_ids, rows.tolist(), strict=True)]
    return replace(sheet, columns={**sheet.columns, "patient_id": column})


def _stated_patients(assays: Iterable[Assay]) -> dict[str, str]:
    return {key: patient for assay in reversed(list(assays)) for key, patient in assay.features.patients.items()}
