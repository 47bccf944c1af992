"""Nested cross-validation. Each fold fits and exports a whole scorer, so what is validated is what ships."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nodulekit.cohort.checks import MIN_CLASS_PATIENTS, patients_by_class
from nodulekit.cohort.cohort import Cohort
from nodulekit.errors import InputError
from nodulekit.evaluation.confounders import find_confounders
from nodulekit.evaluation.importance import Part, fold_importance, over_folds
from nodulekit.evaluation.panel_sizes import FoldPanel, fold_panel, panel_results
from nodulekit.evaluation.pooling import pool
from nodulekit.evaluation.refits import refit_all
from nodulekit.evaluation.scored import Evaluation, evaluate_batch
from nodulekit.export import write_scorer
from nodulekit.parallel import run_tasks
from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Floats, Ints
from nodulekit.scoring.batch import Batch
from nodulekit.scoring.scorer import Scorer
from nodulekit.stats.prevalence import log_odds_shift, shifted
from nodulekit.steps.folds import deal_folds
from nodulekit.training.exporting import make_card
from nodulekit.training.fitting import Fitted
from nodulekit.training.plan import Plan
from nodulekit.training.summaries import count_bands

MAX_SITE_FITS = 10
"""Past this many sites, several are left out at a time."""


class Fold(NamedTuple):
    """One fit: on all rows but the held-out ones, which it then scores."""

    cohort: Cohort
    plan: Plan
    seed: int
    held_out: Ints
    score_columns: Collection[str] = ()
    """The sheet's columns that hold other scores, and so are no confounders."""
    finish: Callable[[Scorer], Scorer] | None = None
    """What is done to the final scorer after its export, and so to each fold's."""
    explain: bool = False
    """Whether to refit with fewer modalities, and to measure importance and panels of other sizes."""


class HeldOut(NamedTuple):
    """What one fold found."""

    evaluation: Evaluation
    importance: Mapping[Part, float]
    panel: FoldPanel | None


def outer_folds(cohort: Cohort, seed: int) -> np.ndarray:
    """Each row's fold, as text: the sheet's, else dealt by patient."""
    sheet = cohort.sheet
    if "fold" in sheet.columns:
        return np.array(sheet.columns["fold"], object)
    return (
        deal_folds(sheet.labels.astype(np.int64), sheet.patients, cohort.study.folds, seed).astype(str).astype(object)
    )


def card_of(fitted: Fitted, training: Cohort, seed: int, score_columns: Collection[str]) -> ModelCard:
    """The same rules set the bands of each fold and those of the final fit."""
    return make_card(fitted, training, seed, find_confounders(training, fitted.plan.modalities, score_columns))


def run_fold(fold: Fold) -> Fitted | HeldOut:
    """With nothing held out, the final fit."""
    training = fold.cohort.take(np.setdiff1d(np.arange(len(fold.cohort.sheet)), fold.held_out))
    fitted = Fitted.fit(training, fold.plan, fold.seed)
    if not len(fold.held_out):
        return fitted
    card = card_of(fitted, training, fold.seed, fold.score_columns)
    scorer = Scorer(write_scorer(card, fitted.to_onnx, test_vectors=False))
    scorer = fold.finish(scorer) if fold.finish else scorer
    held_out = fold.cohort.take(fold.held_out)
    evaluation = evaluate_batch(scorer, Batch.of(held_out, scorer.card), held_out)
    if not fold.explain:
        return HeldOut(evaluation, {}, None)
    shift = log_odds_shift(training.sheet.labels.astype(np.int64), training.study.prevalence)
    refits = {names: shifted(risk, shift) for names, risk in refit_all(fold.plan, fitted, training, held_out).items()}
    return HeldOut(
        replace(evaluation, refits=refits),
        fold_importance(fitted, training, held_out, fold.seed),
        fold_panel(fitted, fitted.panel, training, held_out) if fitted.panel else None,
    )


def with_validated_bands(card: ModelCard, validation: Evaluation) -> ModelCard:
    """With each combination's band counts from validation, where most folds had the bands that the scorer has."""
    subsets = []
    for subset in card.thresholds:
        outputs = validation.combinations.get(subset.modalities)
        most_had_low = 2 * validation.folds_without_low.get(subset.modalities, 0) < len(set(validation.folds or ()))
        if subset.bands and outputs and most_had_low == (subset.rule_out is not None):
            counts = count_bands(outputs["band"], validation.cohort.sheet.labels, "validation")
            subset = subset.model_copy(update={"bands": counts})
        subsets.append(subset)
    return card.model_copy(update={"thresholds": tuple(subsets)})


def validate_and_fit(
    training: Cohort,
    as_listed: Cohort,
    plan: Plan,
    seed: int,
    jobs: int,
    score_columns: Collection[str] = (),
    finish: Callable[[Scorer], Scorer] | None = None,
    explain: bool = False,
) -> tuple[Fitted, Evaluation]:
    """The final fit, and the held-out scores in the order of `as_listed`, which has the same rows."""
    folds = outer_folds(training, seed)
    held_out = [np.empty(0, np.int64), *(np.flatnonzero(folds == fold) for fold in np.unique(folds))]
    tasks = [Fold(training, plan, seed, rows, score_columns, finish, explain) for rows in held_out]
    outcomes = run_tasks(run_fold, tasks, jobs, "Fitting and validating")
    (fitted,) = (outcome for outcome in outcomes if isinstance(outcome, Fitted))
    parts = [outcome for outcome in outcomes if isinstance(outcome, HeldOut)]
    fold_of = dict(zip(training.sheet.sample_ids, folds, strict=True))
    listed_folds = [fold_of[key] for key in as_listed.sheet.sample_ids]
    evaluations, panels = [part.evaluation for part in parts], [part.panel for part in parts if part.panel]
    pooled = pool(evaluations, as_listed, listed_folds, card_of(fitted, training, seed, score_columns))
    if fitted.panel and panels:
        pooled = replace(pooled, panel=panel_results(fitted.panel, panels, [own.cohort for own in evaluations]))
    return fitted, replace(pooled, baseline=plan.baseline, importance=over_folds([part.importance for part in parts]))


def leave_sites_out(training: Cohort, plan: Plan, seed: int, jobs: int) -> dict[str, float] | None:
    """By sample id, the risk from a fit without that sample's site; None unless there are several sites."""
    site = np.array(training.sheet.column("site"), str)
    names, sizes = np.unique(site[site != ""], return_counts=True)
    if len(names) < 2:
        return None
    names = names[np.argsort(-sizes, kind="stable")]
    groups = (names[at::MAX_SITE_FITS] for at in range(min(len(names), MAX_SITE_FITS)))
    tasks = [Fold(training, plan, seed, np.flatnonzero(np.isin(site, group))) for group in groups]
    outcomes = run_tasks(_risks_at_new_site, tasks, jobs, "Leaving sites out")
    return {
        training.sheet.sample_ids[row]: float(risk)
        for task, risks in zip(tasks, outcomes, strict=True)
        for row, risk in zip(task.held_out, risks, strict=True)
    }


def _risks_at_new_site(fold: Fold) -> Floats:
    """NaN where the other sites cannot support a fit. A patient seen at both is kept out of it."""
    sheet, unknown = fold.cohort.sheet, np.full(len(fold.held_out), np.nan)
    elsewhere = np.flatnonzero(~np.isin(sheet.patients, sheet.patients[fold.held_out]))
    if min(patients_by_class(sheet.labels[elsewhere], sheet.patients[elsewhere])) < MIN_CLASS_PATIENTS:
        return unknown
    try:
        fitted = Fitted.fit(fold.cohort.take(elsewhere), fold.plan, fold.seed)
        return fitted.predict(fold.cohort.take(fold.held_out))["risk"]
    except InputError:
        return unknown
