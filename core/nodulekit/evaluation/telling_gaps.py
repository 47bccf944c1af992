"""The columns whose empty cells tell the label."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import ndtr

from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.shortcuts import ALPHA, SHORTCUT_AUC
from nodulekit.schema.features import Records


def has_gaps(cohort: Cohort, modalities: Iterable[str]) -> bool:
    """Whether a row that has one of these modalities lacks some of its values."""
    assays = [cohort.assays[name] for name in modalities]
    tables = [own.features.values[own.present] for own in assays if not isinstance(own.features.values, Records)]
    return any(np.isnan(table).any() for table in tables)


def telling_gaps(cohort: Cohort) -> dict[str, tuple[float, float]]:
    """By `modality: column`, the share of benign and of malignant patients in whom it is empty; the starkest first.

    The gap alone must give the AUC that the audit asks of a grouping, and pass the chi-squared test, allowing for
    the number of columns that have gaps.
    """
    tested = list(_tested(cohort))
    found = {
        name: (benign, malignant)
        for name, benign, malignant, p in tested
        if 0.5 + abs(malignant - benign) / 2 >= SHORTCUT_AUC and p * len(tested) < ALPHA
    }
    return dict(sorted(found.items(), key=lambda item: -abs(item[1][1] - item[1][0])))


def _tested(cohort: Cohort) -> Iterator[tuple[str, float, float, float]]:
    """Among those who have the modality. A patient counts once for each label, by their first nodule."""
    for name, assay in cohort.assays.items():
        rows = np.flatnonzero(assay.present)
        y = cohort.sheet.labels[rows]
        if isinstance(assay.features.values, Records) or len(np.unique(y)) < 2:
            continue
        first = np.unique([cohort.sheet.patients[rows], y], axis=1, return_index=True)[1]
        gaps, y = np.isnan(assay.features.values[rows[first]]), y[first]
        benign, malignant, overall = gaps[y == 0].mean(axis=0), gaps[y == 1].mean(axis=0), gaps.mean(axis=0)
        for at in np.flatnonzero((overall > 0) & (overall < 1)):
            se = np.sqrt(overall[at] * (1 - overall[at]) / (len(y) * y.var()))
            p = 2 * ndtr(-abs(malignant[at] - benign[at]) / se)
            yield f"{name}: {assay.features.columns[at].name}", float(benign[at]), float(malignant[at]), float(p)
