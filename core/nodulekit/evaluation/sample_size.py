"""Whether the training cohort was large enough for its candidate predictors, by Riley's criteria."""

import math
from collections.abc import Collection
from typing import Self

import numpy as np

from nodulekit import stats
from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.variables import Column, columns
from nodulekit.schema.base import Frozen

_AUCS_TO_PLAN_FOR = (0.55, 0.99)
"""Nearer to chance, the size grows without limit and says nothing."""


class SampleSize(Frozen):
    patients: int
    needed: int
    parameters: int
    """Before any selection. A record table, such as haplotypes, is not counted."""
    assumed_auc: float | None
    """The validated AUC; null where 15% of the highest possible R-squared was assumed instead."""

    @classmethod
    def of(cls, training: Cohort, modalities: Collection[str], auc: float | None) -> Self | None:
        """None where there is no column to count."""
        parameters = sum(_parameters(column) for column in columns(training) if column.modality in modalities)
        if not parameters:
            return None
        least, most = _AUCS_TO_PLAN_FOR
        auc = None if auc is None or auc < least else min(auc, most)
        size = stats.development_sample_size(parameters, float(training.sheet.labels.mean()), auc)
        patients = len(set(training.sheet.patient_ids))
        return cls(patients=patients, needed=math.ceil(size.patients), parameters=parameters, assumed_auc=auc)

    @property
    def is_enough(self) -> bool:
        return self.patients >= self.needed


def _parameters(column: Column) -> int:
    known = column.values[np.isfinite(column.values)]
    if not len(known) or not np.ptp(known):
        return 0
    return 1 if column.feature.categories is None else len(np.unique(known)) - 1
