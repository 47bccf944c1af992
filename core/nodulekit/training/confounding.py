"""Whether scores tell the label among patients who are alike in something else that tells it."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri

from nodulekit.schema.card import Subset
from nodulekit.schema.features import Floats, Ints
from nodulekit.stats.roc import area

Confounders = Mapping[str, Ints]
"""Each row's level, by the words that name the confounder."""

_Z = float(ndtri(0.975))


def beats_chance_within(level: Ints, y: Ints, score: Floats, patient: Ints) -> bool:
    """The rank-sum test, summed over the levels. A patient counts once for each label and level, by their mean."""
    (level, y, _), entry = np.unique([level, y, patient], axis=1, return_inverse=True)
    score = np.bincount(entry.ravel(), score) / np.bincount(entry.ravel())
    excess = variance = 0.0
    for code in np.intersect1d(level[y == 0], level[y == 1]):
        labels = y[level == code]
        pairs = int(labels.sum()) * int((1 - labels).sum())
        excess += (area(labels, score[level == code]) - 0.5) * pairs
        variance += pairs * (len(labels) + 1) / 12
    return bool(excess > _Z * variance**0.5)


def confounded(scores: Floats, y: Ints, patient: Ints, confounders: Confounders) -> str | None:
    """In words, the first confounder within which these scores fail. Rows with no score are NaN."""
    rows = np.isfinite(scores)
    for name, level in confounders.items():
        if not beats_chance_within(level[rows], y[rows], scores[rows], patient[rows]):
            return f"the scorer is not shown to beat chance within the levels of {name}, a possible confounder"
    return None


def without_confounded_band(subset: Subset, scores: Floats, y: Ints, patient: Ints, confounders: Confounders) -> Subset:
    if subset.rule_out is not None and (why := confounded(scores, y, patient, confounders)):
        return subset.model_copy(update={"rule_out": None, "low_band_note": why})
    return subset
