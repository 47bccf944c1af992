from dataclasses import replace

import numpy as np

from nodulekit.evaluation.validation import validate_and_fit
from nodulekit.registry import registry
from nodulekit.schema.study import step_config
from nodulekit.stats import auc
from nodulekit.workflows.train import prepare

RECIPES = (
    "haplotype-stack",
    "multianalyte-bayes",
    "comethylation-triage",
    "radiometabolic-logistic",
    "radiometabolic-forest",
    "routine-lasso",
)


def with_settings(steps, settings):
    """The steps, with some parameters set by step name."""
    configs = map(step_config, steps)
    return tuple(step_config(config.model_dump() | settings.get(config.step, {})) for config in configs)


def steps_of(recipe, name):
    return registry().recipes[recipe].inputs[name].model


def shuffled(cohort, seed=0):
    labels = np.random.default_rng(seed).permutation(cohort.sheet.labels)
    return replace(cohort, sheet=replace(cohort.sheet, labels=labels))


def validated_auc(study, config=None):
    """Nested cross-validation alone, with no report."""
    _, training, plan = prepare(study, config)
    held_out = validate_and_fit(training, training, plan, 0, 1)[1]
    return auc(held_out.cohort.sheet.labels.astype(int), held_out.scores.risk).value


def parity_gap(trained):
    """The largest difference between the scorer and the estimators; NaN if either leaves a training row unscored."""
    return np.abs(trained.scorer.score(trained.cohort).risk - trained.fitted.predict(trained.cohort)["risk"]).max()
