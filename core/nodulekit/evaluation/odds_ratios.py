"""Odds ratios for the base models that end in a logistic regression."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from nodulekit import stats
from nodulekit.cohort.cohort import Cohort
from nodulekit.steps import Transformer
from nodulekit.training.base_models import BaseModel
from nodulekit.training.fitting import Fitted

OddsRatios: TypeAlias = "stats.LogisticModel | stats.NotEstimable"

_PATIENTS_PER_TERM = 3


def odds_ratios(fitted: Fitted, cohort: Cohort) -> dict[str, OddsRatios]:
    found: dict[str, OddsRatios] = {}
    for model in fitted.models:
        if "logistic" in model.plan.configs[-1].step and not model.pipeline.is_constant:
            try:
                found[model.plan.name] = _refit(fitted, model, cohort)
            except stats.NotEstimable as reason:
                found[model.plan.name] = reason
    return found


def _refit(fitted: Fitted, model: BaseModel, cohort: Cohort) -> "stats.LogisticModel":
    """Without a penalty, on what the last step was given; per standard deviation, unless a term has two values."""
    block = fitted.block(model, cohort)
    rows = np.flatnonzero(block.present)
    X, context, y = block.X[rows], block.context.take(rows), cohort.sheet.labels[rows]
    for step, features in model.pipeline.stages:
        if isinstance(step, Transformer):
            X = step.transform(X, replace(context, features=features, censoring=None))
    terms, seen_levels = {}, set()
    for feature, values in zip(model.pipeline.stages[-1][1], np.asarray(X).T, strict=True):
        levels = feature.annotations.get("levels")
        if isinstance(levels, list) and len(levels) > 2 and feature.annotations["indicator_of"] not in seen_levels:
            seen_levels.add(feature.annotations["indicator_of"])  # the first level is the reference
        elif (distinct := len(np.unique(values))) > 2:
            terms[f"{feature.name}, per SD"] = values / values.std()
        elif distinct == 2:
            terms[feature.name] = values == values.max()
    if not np.isfinite(np.asarray(X)).all() or min(y.sum(), (1 - y).sum()) < _PATIENTS_PER_TERM * len(terms):
        raise stats.NotEstimable(f"too few complete rows for {len(terms)} terms")
    return stats.logistic(y, terms, context.patient)
