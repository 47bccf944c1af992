"""Groups the rows of one patient in a study that has no `patient_id`, so that no fold is tested on its own patients."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.parts import InferredPatients
from nodulekit.cohort.repeats import find_repeat
from nodulekit.errors import listed
from nodulekit.schema.features import Feature, Floats, Ints, Records

_MOST_COLUMNS_OF_A_MODALITY = 1000
_MOST_BLOCKS = 3
_MOST_DIFFERENCE = {"sex": 0, "age": 10}
"""Between two rows of one patient."""


def with_inferred_patients(cohort: Cohort) -> Cohort:
    """The cohort with such rows as one patient, in one fold, and a note that says so."""
    sheet = cohort.sheet
    if sheet.patient_basis != "unknown":
        return cohort
    patient, signs = _patients(cohort)
    if not signs:
        return cohort
    # A patient is named after their lowest id, so that the order of rows changes nothing.
    named_after: dict[int, int] = {}
    for row in sorted(range(len(sheet)), key=sheet.sample_ids.__getitem__):
        named_after.setdefault(patient[row], row)
    leaders = [named_after[own] for own in patient]
    names = {key: sheet.sample_ids[row] for key, row in zip(sheet.sample_ids, leaders, strict=True)}
    inferred = InferredPatients(names, " and from ".join(signs))
    sizes = np.bincount(patient)
    example = [sheet.sample_ids[row] for row in np.flatnonzero(patient == np.argmax(sizes > 1)).tolist()]
    note = (
        f"{sheet.source}: has no patient_id, so {sizes[sizes > 1].sum():,} rows were grouped as {(sizes > 1).sum():,} "
        f"patient(s), judging from {inferred.evidence}; one is {listed(example)}. State each row's patient to be sure"
    )
    columns = dict(sheet.columns)
    if "fold" in columns:
        columns["fold"] = [sheet.columns["fold"][row] for row in leaders]
        if moved := sum(new != old for new, old in zip(columns["fold"], sheet.columns["fold"], strict=True)):
            note += f". {moved:,} row(s) moved to their patient's fold"
    return replace(cohort, sheet=replace(sheet, columns=columns, inferred=inferred), notes=[*cohort.notes, note])


def _patients(cohort: Cohort) -> tuple[Ints, list[str]]:
    """Each row's patient, as their first row, and what showed it."""
    first: dict[str, int] = {}
    patient = np.array([first.setdefault(key.casefold(), row) for row, key in enumerate(cohort.sheet.sample_ids)], int)
    signs = ["ids that differ only in letter case"] if len(first) < len(patient) else []
    parts = list(_measured(cohort))
    if not parts:
        return patient, signs
    all_columns, all_values = [c for columns, _ in parts for c in columns], np.hstack([values for _, values in parts])
    # A block may lie across modalities, or in one whose columns the others would crowd out.
    for columns, values in [(all_columns, all_values), *parts]:
        for _ in range(_MOST_BLOCKS):
            rows, position = np.unique(patient, return_inverse=True)  # rows already grouped prove nothing more
            repeat = find_repeat(values[rows])
            if repeat is None or not _could_be_patients(repeat.first, all_columns, all_values[rows]):
                break
            patient = rows[repeat.first[position]]
            signs.append(f"repeated values of {listed((columns[at].name for at in repeat.columns), 3)}")
    return patient, list(dict.fromkeys(signs))


def _measured(cohort: Cohort) -> Iterator[tuple[list[Feature], Floats]]:
    """Each modality's columns, without the values at an assay's limit, which unrelated patients share."""
    for assay in cohort.assays.values():
        features = assay.features
        if not isinstance(features.values, Records):
            taken = slice(None, None, 1 + len(features.columns) // _MOST_COLUMNS_OF_A_MODALITY)
            values = features.values[:, taken]
            if features.censoring is not None:
                values = np.where(features.censoring[:, taken], np.nan, values)
            yield list(features.columns[taken]), values


def _could_be_patients(first: Ints, columns: list[Feature], values: Floats) -> bool:
    """Rows that share values and not their sex or age share something else, such as a plate."""
    later = np.flatnonzero(first != np.arange(len(first)))
    for column, own in zip(columns, values.T, strict=True):
        most = _MOST_DIFFERENCE.get(column.concept or "")
        if most is not None and np.mean(abs(own[later] - own[first[later]]) > most) > 0.1:
            return False
    return True
