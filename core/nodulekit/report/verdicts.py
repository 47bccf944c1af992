"""The results in plain words, and the doubts that they raise."""

from collections import Counter
from collections.abc import Collection, Iterator
from textwrap import shorten

import numpy as np
from scipy.special import bdtrc

from nodulekit import stats
from nodulekit.errors import listed
from nodulekit.evaluation.groups import sheet_groupings
from nodulekit.evaluation.scored import Evaluation
from nodulekit.evaluation.shortcuts import ALPHA
from nodulekit.report.cells import show, without_folders
from nodulekit.report.metrics import Performance
from nodulekit.schema.card import ModelCard

_SURVIVING_SHARE = 0.75


def headline(name: str, figures: Performance) -> str:
    if figures.auc is None:
        return f"{name}: the AUC is not estimable: {figures.not_estimable}."
    auc = figures.auc
    text = f"{name}: AUC {auc.value:.3f} (95% CI {auc.low:.3f} to {auc.high:.3f}), Brier score {figures.brier:.3f}."
    return f"{text} {_survival(figures)}".strip()


def _survival(figures: Performance) -> str:
    """How much of the cross-validated AUC survived, in plain words."""
    if figures.survival is None or figures.auc is None:
        return ""
    before, share = figures.survival.cross_validated_auc.value, figures.survival.share
    text = f"The cross-validated AUC was {before:.3f}, and here it is {figures.auc.value:.3f}"
    if share is None:
        return f"{text}; it had next to no margin over chance (0.5) to survive."
    amount = "all" if share >= 1 else f"{share:.0%}" if share else "none"
    unsure = " The fall is within the uncertainty of the new figure." if share < 1 and figures.auc.high > before else ""
    return f"{text}: {amount} of its margin over chance (0.5) survived.{unsure}"


def doubts(name: str, evaluation: Evaluation, figures: Performance, card: ModelCard) -> Iterator[str]:
    if figures.auc is None:
        yield headline(name, figures)
    elif figures.auc.low <= 0.5:
        yield f"{name}: the AUC of {show(figures.auc.estimate)} does not show that the scorer beats chance."
    yield from _other_bands_in_folds(name, evaluation, card)
    if figures.survival and figures.survival.share is not None and figures.survival.share < _SURVIVING_SHARE:
        yield f"{name}: the scorer does worse than in training. {_survival(figures)}"
    if (shift := figures.calibration_intercept) and abs(shift.value) > 0.5 and shift.low * shift.high > 0:
        yield (
            f"{name}: risks are too {'low' if shift.value > 0 else 'high'}. They average "
            f"{evaluation.rows().score.mean():.0%}, and {figures.malignant / figures.samples:.0%} of nodules are "
            "malignant."
        )
    target, missed = card.targets and card.targets.rule_out_sensitivity, figures.bands["low"]["malignant"]
    if target and missed and stats.proportion(missed, figures.malignant).low > 1 - target:
        yield (
            f"{name}: the low band holds {missed:,} of {figures.malignant:,} cancers "
            f"({missed / figures.malignant:.1%}), clearly more than the {1 - target:.1%} intended."
        )
    if target and missed:
        yield from _unsafe_subgroups(name, evaluation, max(1 - target, missed / figures.malignant), figures.comparators)
    for status, most, what in (
        ("refused", 0.05, "got no risk, and no figure here speaks for them"),
        ("flagged", 0.25, "were flagged"),
    ):
        reasons, total = Counter(evaluation.scores.reason[evaluation.scores.status == status]), len(evaluation.scores)
        if reasons.total() > most * total:
            commonest = shorten(without_folders(reasons.most_common(1)[0][0]), 200)
            yield f"{name}: {reasons.total():,} of {total:,} nodules {what}; most often: {commonest}"


def _other_bands_in_folds(name: str, evaluation: Evaluation, card: ModelCard) -> Iterator[str]:
    """A fold has fewer patients than the final fit, so the same rules can give it other bands."""
    folds = len(set(evaluation.folds or ()))
    lacking = {s.modalities: evaluation.folds_without_low.get(s.modalities, 0) for s in card.thresholds}
    untested = [" + ".join(s.modalities) for s in card.thresholds if s.rule_out is not None and lacking[s.modalities]]
    dropped = [
        " + ".join(s.modalities) for s in card.thresholds if s.rule_out is None and lacking[s.modalities] < folds
    ]
    if untested:
        yield (
            f"{name}: the final scorer has a low band for {listed(untested)}, which some or all folds lacked. So these "
            "figures understate how many benign nodules, and how many cancers, it will call low."
        )
    if dropped:
        yield (
            f"{name}: some folds had a low band for {listed(dropped)}, which the final scorer lacks. So these figures "
            "count nodules as low that it will not."
        )


def _unsafe_subgroups(name: str, evaluation: Evaluation, expected: float, skip: Collection[str]) -> Iterator[str]:
    """Levels of the sample sheet in which the low band misses more patients' cancers than chance explains."""
    sheet, low = evaluation.cohort.sheet, evaluation.scores.band == "low"
    levels = [
        (grouping.name, level, (grouping.codes == code) & evaluation.usable & (sheet.labels == 1))
        for grouping in sheet_groupings(evaluation.cohort, skip)
        for code, level in enumerate(grouping.levels)
    ]
    for column, level, cancers in levels:
        missed, patients = (len(np.unique(sheet.patients[rows])) for rows in (cancers & low, cancers))
        if missed and bdtrc(missed - 1, patients, expected) * len(levels) < ALPHA:
            yield (
                f"{name}: where {column} is {level!r}, the low band misses a cancer in {missed:,} of {patients:,} "
                f"patients ({missed / patients:.1%}). Do not rely on it there."
            )
