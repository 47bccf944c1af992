"""What a user must know about a fit."""

from nodulekit.cohort.checks import training_rows
from nodulekit.cohort.cohort import Cohort
from nodulekit.errors import listed
from nodulekit.report.subject import SIMULATED
from nodulekit.schema.card import ModelCard
from nodulekit.training.fitting import Fitted
from nodulekit.training.thresholds import patients_needed


def fit_warnings(cohort: Cohort, training: Cohort, fitted: Fitted, card: ModelCard) -> list[str]:
    warnings = [*[SIMULATED] * cohort.study.simulated, *fitted.plan.warnings, *bands_not_offered(card)]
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


def bands_not_offered(card: ModelCard) -> list[str]:
    if card.targets is None:
        return []
    warnings, subsets = [], [subset for subset in card.thresholds if subset.offered]
    for band, target, threshold, group in (
        ("low", card.targets.rule_out_sensitivity, "rule_out", "malignant"),
        ("high", card.targets.rule_in_specificity, "rule_in", "benign"),
    ):
        lacking = [subset for subset in subsets if getattr(subset, threshold) is None]
        if target is not None and lacking:
            names = "any sample" if lacking == subsets else listed(" + ".join(s.modalities) for s in lacking)
            warnings.append(
                f"The {band} band is not offered for {names}: its target of {target:.1%} takes "
                f"{patients_needed(target)} patients with a {group} nodule, and at most "
                f"{max(getattr(s, group) for s in lacking)} had those modalities"
            )
    return warnings
