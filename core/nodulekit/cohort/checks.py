"""What makes a cohort unfit to train on."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.parts import SampleSheet
from nodulekit.errors import listed
from nodulekit.features.relations import is_in_centimetres
from nodulekit.schema.features import Features, Floats, Ints, Records, limits_of
from nodulekit.vocabulary import name_key, physical_limits

MIN_CLASS_PATIENTS = 8
MAX_IMPOSSIBLE = 0.1
"""With a larger share of values that its unit rules out, a column is not that quantity."""
_WIDEST_TYPED = 500
"""A wider table is an instrument's, and some column of it will have a lone 99 by chance."""
_MOST_SHOWN = 10
_CODES_FOR_MISSING = (9, 99, 888, 999, 8888, 9999, 99999, -1, -9, -88, -99, -999, -9999)


def patients_by_class(labels: Floats | Ints, patient: Ints, exclusive: bool = False) -> tuple[int, int]:
    """How many patients have a benign nodule, and a malignant one. If `exclusive`, one with both is malignant."""
    benign, malignant = (set(patient[labels == label].tolist()) for label in (0, 1))
    return len(benign - malignant if exclusive else benign), len(malignant)


def training_rows(cohort: Cohort) -> Ints:
    """The rows that may touch a fit: of a training split, and with any modality."""
    allowed = np.array([cohort.is_training_split(split) for split in cohort.sheet.column("split")], bool)
    measured = np.any([assay.present for assay in cohort.assays.values()], axis=0) if cohort.assays else True
    return np.flatnonzero(allowed & measured)


def training_problems(cohort: Cohort) -> list[str]:
    problems = list(_split_problems(cohort))
    rows = training_rows(cohort)
    if not len(rows):
        return problems or [f"{cohort.sheet.source}: no training sample has any value; check the tables"]
    training = cohort.take(rows)
    problems += _label_problems(training.sheet, cohort.study.folds)
    problems += value_problems(training)
    for name, assay in training.assays.items():
        problems += _leaks(name, assay.features, training.sheet.labels)
    return problems


def value_problems(cohort: Cohort) -> Iterator[str]:
    """The cells that must be corrected, whatever the labels are."""
    row = "data row" if cohort.sheet.numbered else "sample"
    for name, assay in cohort.assays.items():
        yield from _cell_problems(name, assay.features, row)
        yield from _codes_for_missing(name, assay.features, row)


def _in_several(sheet: SampleSheet, column: str) -> Iterator[str]:
    seen = defaultdict(set)
    for patient, value in zip(sheet.patient_ids, sheet.columns[column], strict=True):
        seen[patient].add(value)
    if torn := [patient for patient, values in seen.items() if len(values) > 1]:
        doubt = (
            f". Patients were inferred from {sheet.inferred.evidence}; if wrongly, add a patient_id"
            if sheet.inferred
            else ""
        )
        yield (
            f"{sheet.source}: the patient {listed(torn)} is in more than one {column} "
            f"({listed(sorted(seen[torn[0]]))}); keep all of a patient's nodules in one {column}{doubt}"
        )


def _split_problems(cohort: Cohort) -> Iterator[str]:
    sheet = cohort.sheet
    if "split" not in sheet.columns:
        return
    splits = sheet.columns["split"]
    if blank := [key for key, split in zip(sheet.sample_ids, splits, strict=True) if not split]:
        yield f"{sheet.source}: the split is empty for {listed(blank)}; fill it in"
    if not any(map(cohort.is_training_split, splits)):
        yield (
            f"{sheet.source}: no split is for training: it has {listed(sorted(set(splits)))}; "
            "call one 'train', or name it under `training_splits` in study.toml"
        )
    yield from _in_several(sheet, "split")


def _label_problems(sheet: SampleSheet, folds: int) -> Iterator[str]:
    if blank := [key for key, label in zip(sheet.sample_ids, sheet.labels, strict=True) if np.isnan(label)]:
        yield f"{sheet.source}: the label is missing for {listed(blank)}; fill it in, or remove those rows"
        return
    benign, malignant = patients_by_class(sheet.labels, sheet.patients)
    needed = max(MIN_CLASS_PATIENTS, folds)
    if not (benign and malignant):
        yield f"{sheet.source}: only one class, {'benign' if benign else 'malignant'}, is in training; both are needed"
    elif min(benign, malignant) < needed:
        yield (
            f"{sheet.source}: too few cases for {folds} folds: {malignant} malignant and {benign} benign training "
            f"patients, and it takes at least {needed} of each"
        )
    elif "fold" in sheet.columns:
        yield from _fold_problems(sheet)


def _fold_problems(sheet: SampleSheet) -> Iterator[str]:
    folds = np.array(sheet.columns["fold"], object)
    if blank := [sheet.sample_ids[row] for row in np.flatnonzero(folds == "").tolist()]:
        yield f"{sheet.source}: the fold is empty for {listed(blank)}; fill it in, or remove the column"
    yield from _in_several(sheet, "fold")
    for fold in np.unique(folds):
        if min(patients_by_class(sheet.labels[folds != fold], sheet.patients[folds != fold])) < MIN_CLASS_PATIENTS // 2:
            yield f"{sheet.source}: too few cases of one class lie outside fold {fold!r} to fit on; spread the folds"


def _cell_problems(modality: str, features: Features, row_name: str) -> Iterator[str]:
    unread = list(dict.fromkeys(f.text for f in features.findings if f.refuses and f.feature is not None))
    yield from unread[:_MOST_SHOWN]
    if len(unread) > _MOST_SHOWN:
        yield f"{modality}: {len(unread) - _MOST_SHOWN} more cells cannot be read"
    if isinstance(features.values, Records):
        return
    if not features.columns:
        yield f"{modality}: has no feature column; add some, or remove the table"
    for column, values in zip(features.columns, features.values.T, strict=True):
        if is_in_centimetres(values, column):
            yield f"{modality}, column {column.name!r}: its values are those of nodules in cm; correct its unit"
    lowest, highest = limits_of(features.columns)
    impossible = (features.values < lowest) | (features.values > highest)
    for at in np.flatnonzero(impossible.any(axis=0))[:_MOST_SHOWN]:
        rows = np.flatnonzero(impossible[:, at]).tolist()
        yield (
            f"{modality}, column {features.columns[at].name!r}: {features.values[rows[0], at]:g} is infinite or "
            f"impossible ({row_name} {listed(features.sample_ids[row] for row in rows)}); correct it or clear the cell"
        )


def _codes_for_missing(modality: str, features: Features, row_name: str) -> Iterator[str]:
    """A model would learn from 999 as from a measurement, and no guard would find it unusual in a new patient."""
    if isinstance(features.values, Records) or not features.ready_made:
        return
    values = features.values if features.censoring is None else np.where(features.censoring, np.nan, features.values)
    codes = [code for code in _CODES_FOR_MISSING if len(features.columns) <= _WIDEST_TYPED or code <= -99]
    ends = np.array([np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)])
    lowest, highest = limits_of(features.columns)
    for end, at in np.argwhere(np.isin(ends, codes) & (ends >= lowest) & (ends <= highest)).tolist():
        column, code, own = features.columns[at], ends[end, at], values[:, at]
        if column.categories is None and _stands_apart(code, own[~np.isnan(own)], column.unit):
            samples = listed(features.sample_ids[row] for row in np.flatnonzero(own == code).tolist())
            yield (
                f"{modality}, column {column.name!r}: {code:g} looks like a code for a missing value ({row_name} "
                f"{samples}); clear those cells or, if it was measured, write {code:g}.01"
            )


def _stands_apart(code: float, values: Floats, unit: str | None) -> bool:
    """Whether a column's highest or lowest value is too far from the others, for how often it occurs."""
    count, (lowest, highest) = int(np.sum(values == code)), physical_limits(unit)
    if lowest is not None and not lowest <= code <= (highest or np.inf) and count <= MAX_IMPOSSIBLE * len(values):
        return False  # training leaves out a few values that their unit rules out
    others = values[(values != code) & ~(np.isin(values, _CODES_FOR_MISSING) & (abs(values) > 99))]
    if len(np.unique(others)) < 2:
        return False
    if code == -1:  # also a level of scales, and a result of differences
        return bool(count > 1 and others.min() > 0 and len(np.unique(others)) > 2)
    if code < 0:
        return bool(others.min() > code / 10)
    gap = 10 if count == 1 else 3 if count == 2 or code == 9 else 1.1
    return bool(others.max() * gap < code)


def _leaks(modality: str, features: Features, labels: Floats) -> Iterator[str]:
    """Columns that are the label under another name, such as a diagnosis, or a stage that only cancers have."""
    if isinstance(features.values, Records):
        return
    if {"risk", "band", "status", "reason"} <= set(features.names):
        yield f"{modality}: is a table of scores, not of features; move it out of the study"
        return
    measured = ~np.isnan(features.values).all(axis=1) & ~np.isnan(labels)
    values, malignant = features.values[measured], labels[measured] == 1
    if min(malignant.sum(), (~malignant).sum()) < MIN_CLASS_PATIENTS // 2:
        return
    for at, column in enumerate(features.columns):
        named = name_key(column.name) == "label"
        if named or _repeats(values[:, at], malignant, column.categories is not None):
            yield f"{modality}, column {column.name!r}: repeats the label, so any model would look perfect; remove it"


def _repeats(values: Floats, malignant: np.ndarray, categorical: bool) -> bool:
    gaps = np.isnan(values)
    if (gaps == malignant).all() or (gaps != malignant).all():
        return True
    cases, controls = values[malignant & ~gaps], values[~malignant & ~gaps]
    if min(len(cases), len(controls)) < MIN_CLASS_PATIENTS // 2 or cases[0] in controls:
        return False
    if categorical:
        return not np.intersect1d(cases, controls).size and len(np.unique(values[~gaps])) * 5 <= (~gaps).sum()
    return not np.ptp(cases) and not np.ptp(controls)
