"""The results in plain words, and the doubts that they raise."""

from collections import Counter
from collections.abc import Collection, Iterator
from textwrap import shorten

import numpy as np
from scipy.special import bdtrc

from nodulekit import stats
from nodulekit.errors import listed
from nodulekit.evaluation.groups import sheet_groupings
from nodulekit.evaluation.inputs import outside_population, refusals
from nodulekit.evaluation.repeats import Repeats
from nodulekit.evaluation.scored import Evaluation
from nodulekit.evaluation.shortcuts import ALPHA
from nodulekit.evaluation.sites import site_members
from nodulekit.report.cells import attempt, percent, show, without_folders
from nodulekit.report.metrics import Performance
from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Floats
from nodulekit.stats.prevalence import class_weights

_SURVIVING_SHARE = 0.75
_SITE_LOSS = 0.05
_LARGE_SHIFT = 0.5
"""Of a calibration intercept."""
_UNSTEADY_LOW = 0.25


def headline(name: str, figures: Performance) -> str:
    if figures.auc is None:
        return f"{name}: the AUC is not estimable: {figures.not_estimable}."
    auc = figures.auc
    text = f"{name}: AUC {auc.value:.3f} (95% CI {auc.low:.3f} to {auc.high:.3f}), Brier score {figures.brier:.3f}."
    return f"{text} {_survival(figures)}".strip()


def repeats_headline(repeats: Repeats) -> str:
    text = (
        f"Over {len(repeats.auc)} splits: AUC {min(repeats.auc):.3f} to {max(repeats.auc):.3f}, "
        f"with a mean of {repeats.mean_auc:.3f}."
    )
    if repeats.ever_low:
        text += (
            f" From {min(repeats.low_patients):,} to {max(repeats.low_patients):,} patients were low: "
            f"{repeats.always_low:,} in every split, and {repeats.ever_low:,} in at least one."
        )
    return text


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
    if (shift := figures.calibration_intercept) and _is_far_off(shift.estimate):
        y, risk, _ = evaluation.rows()
        weights = class_weights(y, evaluation.prevalence)
        yield (
            f"{name}: risks are too {'low' if shift.value > 0 else 'high'}. They average "
            f"{np.average(risk, weights=weights):.0%}, and {np.average(y, weights=weights):.0%} of nodules are "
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
    if card.published:
        yield from _cancers_under_the_cutoff(name, evaluation, card)
    yield from _unusual_rows(name, evaluation, card)


def _is_far_off(intercept: "stats.Estimate") -> bool:
    return abs(intercept.value) > _LARGE_SHIFT and intercept.low * intercept.high > 0


def _cancers_under_the_cutoff(name: str, evaluation: Evaluation, card: ModelCard) -> Iterator[str]:
    """A formula's limit has no target to miss. Flagged nodules count too, since its users elsewhere get no flag."""
    subset, cancers = card.thresholds[-1], evaluation.usable & (evaluation.cohort.sheet.labels == 1)
    if (limit := subset.rule_out or subset.cutoff) is None:
        return
    if under := int(np.sum(evaluation.scores.risk[cancers] < limit)):
        text = (
            f"{name}: {under:,} of {cancers.sum():,} cancers ({under / cancers.sum():.0%}) have a risk under the "
            f"cut-off of {percent(limit)}."
        )
        if subset.rule_out and (flagged := under - int(np.sum(evaluation.scores.band[cancers] == "low"))):
            text += f" Only a flag keeps {flagged:,} of them out of the low band."
        yield text


def _unusual_rows(name: str, evaluation: Evaluation, card: ModelCard) -> Iterator[str]:
    scores = evaluation.scores

    def counted(count: int, what: str, reasons: Counter[str]) -> str:
        commonest = shorten(without_folders(reasons.most_common(1)[0][0]), 200)
        return f"{name}: {count:,} of {len(scores):,} nodules {what}; most often: {commonest}"

    refused, flagged = refusals(scores), Counter(scores.reason[scores.status == "flagged"])
    outside, why = outside_population(scores) if card.published else (0, Counter[str]())
    if outside:
        yield counted(outside, "are outside the population that the formula was made for", why)
    if refused.total() > 0.05 * len(scores):
        yield counted(refused.total(), "got no risk, and no figure here speaks for them", refused)
    if flagged.total() > max(0.25 * len(scores), outside):
        yield counted(flagged.total(), "were flagged", flagged)


def site_doubts(
    evaluation: Evaluation, risk: Floats, at_sites: "stats.CombinedAuc | None", overall: Performance
) -> Iterator[str]:
    """`risk` is from fits without each row's site."""
    if overall.auc and at_sites and at_sites.auc.value < min(overall.auc.value - _SITE_LOSS, overall.auc.low):
        yield (
            f"With each site left out of the fit in turn, the AUC falls from {overall.auc.value:.3f} to "
            f"{at_sites.auc.value:.3f} within sites. Expect the lower figure at a new site."
        )
    if evaluation.prevalence is not None:  # each site's share of cancers was chosen, and says nothing
        return
    sites = site_members(evaluation)
    level = 1 - 0.05 / max(len(sites), 1)
    lines = [attempt(stats.calibration, *evaluation.rows(risk, member), level=level) for member in sites.values()]
    if far_off := sum(isinstance(line, stats.Calibration) and _is_far_off(line.intercept) for line in lines):
        yield (
            f"At {far_off} of {len(sites)} sites, risks from a fit without that site were clearly too high or too low. "
            "Recalibrate with `nodulekit adapt` before using the risks at a new site."
        )


def repeat_doubts(repeats: Repeats) -> Iterator[str]:
    if repeats.low_not_repeated is not None and repeats.low_not_repeated > _UNSTEADY_LOW:
        yield (
            f"The low band is unsteady: a patient who is low in one split is not low in another "
            f"{repeats.low_not_repeated:.0%} of the time."
        )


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
