"""How much the validated results owe to one split of the patients."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from nodulekit.advice.staging import BANDS
from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.scored import Evaluation
from nodulekit.schema.base import Frozen
from nodulekit.schema.card import Subset
from nodulekit.schema.features import Ints
from nodulekit.stats.roc import area

NO_BAND = -1


class Split(NamedTuple):
    """One run of the whole procedure."""

    seed: int
    thresholds: Sequence[Subset]
    """Those of its final fit."""
    validation: Evaluation


def kept_together(cohort: Cohort) -> str | None:
    """The column whose levels the sheet's own folds never divide. Folds dealt by patient would, and so would leak."""
    sheet = cohort.sheet
    if "fold" not in sheet.columns:
        return None
    groups = {"site": sheet.column("site"), "batch": sheet.column("batch")}
    groups |= {f"{name} batch": cohort.batches(name) for name in cohort.assays}
    for name, cells in groups.items():
        pairs = {(level, fold) for level, fold in zip(cells, sheet.columns["fold"], strict=True) if level}
        if 1 < len({level for level, _ in pairs}) == len(pairs):
            return name
    return None


def for_another_split(cohort: Cohort) -> Cohort:
    """Without the sheet's folds, so that as many are dealt anew; unless they keep sites or batches together."""
    if "fold" not in cohort.sheet.columns or kept_together(cohort):
        return cohort
    others = {name: cells for name, cells in cohort.sheet.columns.items() if name != "fold"}
    study = cohort.study.model_copy(update={"folds": len(set(cohort.sheet.columns["fold"]))})
    return replace(cohort, sheet=replace(cohort.sheet, columns=others), study=study)


def patient_bands(splits: Sequence[Split]) -> Ints:
    """A row for each patient and a column for each split: the place in `BANDS` of their highest nodule's band."""
    patient = splits[0].validation.cohort.sheet.patients
    worst = np.full((patient.max() + 1, len(splits)), NO_BAND)
    for own, split in zip(worst.T, splits, strict=True):
        band = split.validation.scores.band
        np.maximum.at(own, patient, np.select([band == name for name in BANDS], range(len(BANDS)), NO_BAND))
    return worst


class Repeats(Frozen):
    """The spread over splits. Each list has one entry per split, and the first is the one reported elsewhere."""

    auc: tuple[float, ...]
    mean_auc: float
    sd_auc: float
    rule_out: tuple[float | None, ...]
    """The final fit's threshold for a nodule with every modality."""
    rule_in: tuple[float | None, ...]
    low_patients: tuple[int, ...]
    """The patients whose nodules were all low."""
    always_low: int
    ever_low: int
    changed_band: int
    """The patients whose band was not the same in every split."""
    low_not_repeated: float | None
    """The chance that a patient who is low in one split is not low in another."""

    @classmethod
    def of(cls, splits: Sequence[Split]) -> Self | None:
        """None for one split, or where one has no AUC."""
        scored = [split.validation.rows() for split in splits]
        if len(splits) < 2 or not all(min(rows.patients_by_class) for rows in scored):
            return None
        areas, bands = [area(rows.y, rows.score) for rows in scored], patient_bands(splits)
        low = bands == BANDS.index("low")
        times_low = low.sum(axis=1)
        pairs_that_differ, pairs = times_low @ (len(splits) - times_low), times_low.sum() * (len(splits) - 1)
        return cls(
            auc=tuple(areas),
            mean_auc=np.mean(areas),
            sd_auc=np.std(areas, ddof=1),
            rule_out=tuple(split.thresholds[-1].rule_out for split in splits),
            rule_in=tuple(split.thresholds[-1].rule_in for split in splits),
            low_patients=tuple(low.sum(axis=0).tolist()),
            always_low=int(low.all(axis=1).sum()),
            ever_low=int(low.any(axis=1).sum()),
            changed_band=int(np.count_nonzero(np.ptp(bands, axis=1))),
            low_not_repeated=pairs_that_differ / pairs if pairs else None,
        )
