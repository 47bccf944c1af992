"""`metrics.json`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from nodulekit import stats
from nodulekit.evaluation.added_value import AddedValue, added_values
from nodulekit.evaluation.importance import Importance
from nodulekit.evaluation.interval import Interval
from nodulekit.evaluation.panel_sizes import PanelResults
from nodulekit.evaluation.repeats import Repeats
from nodulekit.evaluation.sample_size import SampleSize
from nodulekit.evaluation.scored import Comparator, Evaluation
from nodulekit.evaluation.sites import SiteSpread
from nodulekit.evaluation.staged import StagedPolicy, compare_strategies
from nodulekit.schema.base import Frozen
from nodulekit.schema.card import ModelCard, Population
from nodulekit.schema.features import Floats
from nodulekit.stats.roc import area


class Comparison(Frozen):
    """The scorer against another score, on the rows that have both."""

    samples: int
    auc: Interval | None = None
    scorer_auc: Interval | None = None
    difference: Interval | None = None
    """The scorer's AUC minus the other's."""
    p: float | None = None
    not_estimable: str | None = None


class Survival(Frozen):
    """How much of the cross-validated AUC holds on new data."""

    cross_validated_auc: Interval
    share: float | None
    """Of its margin over 0.5; null if it had none to speak of."""


class Performance(Frozen):
    """Over the labelled rows that got a risk; null where it cannot be estimated."""

    samples: int = 0
    patients: int = 0
    malignant: int = 0
    auc: Interval | None = None
    not_estimable: str | None = None
    """Why there is no AUC."""
    brier: float | None = None
    mean_fold_auc: float | None = None
    calibration_slope: Interval | None = None
    calibration_intercept: Interval | None = None
    bands: dict[str, dict[str, int]] = {}
    """Benign and malignant nodules in each band."""
    comparators: dict[str, Comparison] = {}
    added_value: tuple[AddedValue, ...] = ()
    """In cross-validation: over the baseline, and over all modalities but one."""
    survival: Survival | None = None
    staged_policy: StagedPolicy | None = None
    """Against testing everyone, if the scorer has costs."""
    stated_prevalence: float | None = None
    """For a study sampled by diagnosis: the prevalence that the Brier score, calibration and costs are for."""
    subsets: dict[str, "Performance"] = {}
    """The same figures for each stated subset."""

    @property
    def bands_given(self) -> list[str]:
        return [name for name, counts in self.bands.items() if any(counts.values())]

    def for_card(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"auc", "brier", "mean_fold_auc", "bands"})


class Check(Frozen):
    """One question of the audit."""

    question: str
    answer: str
    found: bool = False
    """Whether the answer is a reason for distrust. It is then also among the warnings."""
    column: str | None = None
    """The sample-sheet column that it is about."""


class Metrics(Performance):
    """The top-level figures are pooled over `cv-scores.csv` after `train`, and over `scores.csv` after `evaluate`."""

    population: Population
    """On whom the scorer was fitted."""
    test_sets: dict[str, Performance] = {}
    leave_site_out_auc: Interval | None = None
    """The weighted mean of the AUCs within sites, each scored by a fit without it."""
    leave_site_out_spread: SiteSpread | None = None
    apparent_auc: float | None = None
    """The final scorer's, on its own training rows. It is no estimate of accuracy."""
    repeats: Repeats | None = None
    sample_size: SampleSize | None = None
    """What Riley's criteria ask of the training cohort."""
    importance: tuple[Importance, ...] = ()
    panel: PanelResults | None = None
    audit: tuple[Check, ...] = ()
    warnings: tuple[str, ...] = ()


def measure(
    evaluation: Evaluation, comparators: Mapping[str, Comparator] | None = None, frozen: ModelCard | None = None
) -> Performance:
    """`frozen` is the scorer's card, if these rows are new to it."""
    y, risk, patient = rows = evaluation.rows()
    band = evaluation.scores.band[evaluation.usable]
    figures: dict[str, Any] = {}
    try:
        figures["brier"] = stats.brier(y, risk, evaluation.prevalence)
        figures["auc"] = Interval.of(stats.auc(*rows))
    except stats.NotEstimable as reason:
        figures["not_estimable"] = str(reason)
    with suppress(stats.NotEstimable):
        slope, intercept, _ = stats.calibration(*rows, prevalence=evaluation.prevalence)
        figures |= {"calibration_slope": Interval.of(slope), "calibration_intercept": Interval.of(intercept)}
    folds = [evaluation.rows(where=np.equal(evaluation.folds or "", k)) for k in sorted(set(evaluation.folds or ()))]
    by_fold = [area(fold.y, fold.score) for fold in folds if min(fold.patients_by_class)]
    return Performance(
        **figures,
        samples=len(y),
        patients=len(set(patient)),
        malignant=int(y.sum()),
        mean_fold_auc=float(np.mean(by_fold)) if by_fold else None,
        bands={
            name: {"benign": int(np.sum(1 - y[band == name])), "malignant": int(y[band == name].sum())}
            for name in ("low", "intermediate", "high")
        },
        comparators={name: compare(evaluation, c.of(evaluation.cohort)) for name, c in (comparators or {}).items()},
        added_value=added_values(evaluation),
        survival=_survival(frozen, figures["auc"]) if frozen and "auc" in figures else None,
        staged_policy=compare_strategies(evaluation),
        stated_prevalence=evaluation.prevalence,
    )


def compare(evaluation: Evaluation, score: Floats) -> Comparison:
    theirs, ours = evaluation.rows(score), evaluation.rows(where=np.isfinite(score))
    figures: dict[str, Any] = {}
    try:
        figures["scorer_auc"] = Interval.of(stats.auc(*ours))
        figures["auc"] = Interval.of(stats.auc(*theirs))
        difference = stats.compare_paired(ours.y, ours.score, theirs.score, ours.patient)
        figures |= {"difference": Interval.of(difference), "p": difference.p}
    except stats.NotEstimable as reason:
        figures["not_estimable"] = str(reason)
    return Comparison(samples=len(ours.y), **figures)


def _survival(card: ModelCard, now: Interval) -> Survival | None:
    if not (stated := (card.validation or {}).get("auc")):
        return None
    before = Interval.model_validate(stated)
    share = max(now.value - 0.5, 0) / (before.value - 0.5) if before.value >= 0.55 else None
    return Survival(cross_validated_auc=before, share=share)
