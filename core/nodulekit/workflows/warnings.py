"""What a user must know about a fit."""

from collections.abc import Iterator

from nodulekit.advice.band_rules import low_band_remarks, whom
from nodulekit.cohort.checks import training_rows
from nodulekit.cohort.cohort import Cohort
from nodulekit.report.data import SIMULATED
from nodulekit.schema.card import ModelCard
from nodulekit.schema.study import MOST_MISSED, Thresholds
from nodulekit.training.fitting import Fitted
from nodulekit.training.thresholds import patients_needed


def fit_warnings(cohort: Cohort, training: Cohort, fitted: Fitted, card: ModelCard) -> list[str]:
    warnings = [SIMULATED] if cohort.study.simulated else []
    warnings += [*fitted.plan.warnings, *_about_bands(card, cohort.study.thresholds)]
    eligible = sum(map(cohort.is_training_split, cohort.sheet.column("split")))
    if empty := eligible - len(training_rows(cohort)):
        warnings.append(f"{empty} sample(s) have no modality, and were left out")
    warnings += [note for encoding in fitted.encodings.values() for note in encoding.notes]
    for model in fitted.models:
        if model.pipeline.is_constant:
            warnings.append(f"{model.plan.name}: no feature was kept, so this model gives everyone the base rate")
        for step, _ in model.pipeline.stages:
            stated = step.describe().get("warnings")
            warnings += [f"{model.plan.name}: {text}" for text in stated] if isinstance(stated, list) else []
    return [*warnings, *cohort.failures, *cohort.notes]


def _about_bands(card: ModelCard, targets: Thresholds) -> Iterator[str]:
    if (sensitivity := targets.rule_out_sensitivity) is not None:
        yield from low_band_remarks(card)
        if targets.confidence and sensitivity < 1 - MOST_MISSED:
            yield (
                f"The low band is stricter than rule_out_sensitivity = {sensitivity:g} asks, since it must miss "
                f"at most {MOST_MISSED:.0%} of cancers; `confidence = false` under [thresholds] drops that rule"
            )
    lacking = [subset for subset in card.thresholds if subset.offered and subset.rule_in is None]
    if (specificity := targets.rule_in_specificity) is not None and lacking:
        yield (
            f"The high band is not offered for {whom(card, lacking)}: its target of {specificity:.1%} takes "
            f"{patients_needed(specificity)} patients with a benign nodule, and at most "
            f"{max(subset.benign or 0 for subset in lacking)} had those modalities"
        )
