"""Training on a case-control study: the fit is made as sampled, and then moved to the prevalence that it states."""

from dataclasses import replace

import numpy as np

from nodulekit.adaptation.last_stage import LastStage
from nodulekit.adaptation.local_cohort import LocalCohort
from nodulekit.advice.odds import logit
from nodulekit.advice.staging import stages
from nodulekit.cohort.cohort import Cohort
from nodulekit.export.recalibrated import rewrite_scorer
from nodulekit.schema.card import ModelCard
from nodulekit.schema.study import Study
from nodulekit.scoring.scorer import Scorer
from nodulekit.training.summaries import Labelled, with_staged


def as_sampled(cohort: Cohort) -> Cohort:
    """The cohort to fit on. `rule_out_max_risk` limits the population's risks, so it waits until they are moved."""
    if cohort.study.prevalence is None:
        return cohort
    targets = cohort.study.thresholds.model_copy(update={"rule_out_max_risk": None})
    return replace(cohort, study=cohort.study.model_copy(update={"thresholds": targets}))


def moved_card(card: ModelCard, study: Study) -> ModelCard:
    """A newly fitted card, with its risks and bands at the study's stated prevalence, if it has one."""
    if study.prevalence is None:
        return card
    no_rows = np.empty(0, np.int64)
    nobody = LocalCohort(Labelled(np.empty((0, len(card.thresholds))), no_rows, no_rows), {})
    moved = LastStage(card, nobody, study.prevalence, study.thresholds, frozenset()).card()
    # Each fold's scorer was moved too, so the counts from validation still hold.
    subsets = [
        new.model_copy(update={"bands": old.bands}) if old.bands and old.bands.source == "validation" else new
        for old, new in zip(card.thresholds, moved.thresholds, strict=True)
    ]
    stated = f"Sampled by diagnosis; its risks are for a stated prevalence of {100 * study.prevalence:.3g}%."
    description = f"{card.population.description}. {stated}" if card.population.description else stated
    population = card.population.model_copy(update={"prevalence": study.prevalence, "description": description})
    moved = moved.model_copy(update={"thresholds": tuple(subsets), "population": population})
    looks = {look: subsets[look - 1] for look in stages(moved)}
    return with_staged(moved, {look: (own.staged_rule_out, own.staged_rule_in) for look, own in looks.items()})


def moved_scorer(scorer: Scorer, study: Study) -> Scorer:
    """The same for a whole scorer, with each base model's own risk."""
    if study.prevalence is None:
        return scorer
    shift = float(logit(study.prevalence) - logit(scorer.card.population.prevalence or study.prevalence))
    base_models = dict.fromkeys(LocalCohort.empty(scorer).base_risks, (1.0, shift))
    return Scorer(rewrite_scorer(scorer.content, moved_card(scorer.card, study), base_models))
