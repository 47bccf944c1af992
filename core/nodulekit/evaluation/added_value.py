"""What modalities add: the scorer against the same study refitted without them, on the same folds."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nodulekit import stats
from nodulekit.evaluation.interval import Interval
from nodulekit.evaluation.scored import Evaluation
from nodulekit.schema.base import Frozen
from nodulekit.schema.features import Floats
from nodulekit.stats.estimates import Scored, variance_of_class_means

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.65)
GUIDELINE_CUTS = (0.05, 0.65)
"""The risk categories of the American College of Chest Physicians (Gould et al., Chest 143:e93S, 2013)."""


class AddedValue(Frozen):
    """The scorer minus a refit, on the rows that have a risk from both and one of the added modalities."""

    added: tuple[str, ...]
    to: tuple[str, ...]
    is_baseline: bool = False
    samples: int
    auc: Interval | None = None
    """The refit's."""
    scorer_auc: Interval | None = None
    difference: Interval | None = None
    p: float | None = None
    not_estimable: str | None = None
    net_benefit: dict[float, Interval | None] = {}
    """By risk threshold; null where both treat the same nodules."""
    categorical_nri: Interval | None = None
    continuous_nri: Interval | None = None
    idi: Interval | None = None


def added_values(evaluation: Evaluation) -> tuple[AddedValue, ...]:
    """The baseline's comes first."""
    found = []
    for names, risk in evaluation.refits.items():
        if added := tuple(name for name in evaluation.scores.card.modalities if name not in names):
            has_added = np.any([evaluation.cohort.assays[name].present for name in added], axis=0)
            both = has_added & np.isfinite(risk)
            old, new = evaluation.rows(risk, both), evaluation.rows(where=both).score
            kept = tuple(name for name in names if name in evaluation.scores.card.modalities)
            result = added_value(old, new, added, kept, evaluation.prevalence_among(both))
            found.append(result.model_copy(update={"is_baseline": names == evaluation.baseline}))
    return tuple(found)


def added_value(
    refit: Scored, new: Floats, added: tuple[str, ...], to: tuple[str, ...], prevalence: float | None = None
) -> AddedValue:
    y, old, patient = refit
    result = AddedValue(added=added, to=to, samples=len(y))
    figures: dict[str, object] = {}
    try:
        figures["scorer_auc"] = Interval.of(stats.auc(y, new, patient))
        figures["auc"] = Interval.of(stats.auc(y, old, patient))
        difference = stats.compare_paired(y, new, old, patient)
    except stats.NotEstimable as reason:
        return result.model_copy(update=figures | {"not_estimable": str(reason)})
    figures |= {
        "difference": Interval.of(difference),
        "p": difference.p,
        "net_benefit": {at: _interval(partial(net_benefit_gain, refit, new, at, prevalence)) for at in THRESHOLDS},
        "categorical_nri": _interval(lambda: stats.nri(y, old, new, patient, GUIDELINE_CUTS).total),
        "continuous_nri": _interval(lambda: stats.nri(y, old, new, patient).total),
        "idi": _interval(lambda: stats.idi(y, old, new, patient)),
    }
    return result.model_copy(update=figures)


def net_benefit_gain(old: Scored, new: Floats, threshold: float, prevalence: float | None = None) -> stats.Difference:
    """The new risks' net benefit minus the old ones'. The prevalence, by default the rows' own, is taken as known."""
    y, prevalence = old.y, prevalence or old.y.mean()
    newly_treated = (new > threshold).astype(float) - (old.score > threshold)
    gain = newly_treated * np.where(y == 1, prevalence, -(1 - prevalence) * threshold / (1 - threshold))
    se = variance_of_class_means(gain, y, np.unique(old.patient, return_inverse=True)[1]) ** 0.5
    return stats.Difference.wald(gain[y == 1].mean() + gain[y == 0].mean(), se)


def _interval(statistic: Callable[[], stats.Difference]) -> Interval | None:
    try:
        return Interval.of(statistic())
    except stats.NotEstimable:
        return None
