"""A comparator's risks, recalibrated to this cohort as the scorer's were."""

from dataclasses import replace

import numpy as np

from nodulekit import stats
from nodulekit.evaluation.scored import Evaluation
from nodulekit.schema.features import Floats
from nodulekit.steps.folds import deal_folds

_FOLDS = 5


def recalibrated(evaluation: Evaluation, risk: Floats) -> Floats:
    """Out of fold: on the validation's own folds, or else on folds dealt by patient. NaN where a row has no risk."""
    evaluation = replace(evaluation, within=True)  # the scorer was not calibrated to a subset either
    kept, rows = evaluation.usable & np.isfinite(risk), evaluation.rows(risk)
    if evaluation.folds is None:
        folds = deal_folds(rows.y, rows.patient, _FOLDS, seed=0)
    else:
        folds = np.array(evaluation.folds)[kept]
    new = np.full(len(risk), np.nan)
    new[kept] = stats.recalibrated(rows.y, rows.score, folds, evaluation.prevalence)
    return new
