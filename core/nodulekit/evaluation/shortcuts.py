"""Whether something that is no biology tells the label: a grouping of the rows, or the value of a detection limit."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtrc

from nodulekit.schema.features import Bools, Floats, Ints
from nodulekit.stats.roc import area
from nodulekit.steps.folds import deal_folds

ALPHA = 0.005
SHORTCUT_AUC = 0.6
_FOLDS = 10
_SMALLEST_LEVEL = 3
_TIES = 5
"""A limit is shared by this many patients, and by this many times as many as the values around it."""


class Shortcut(NamedTuple):
    auc: float
    """Of each level's share of cancers, learnt without the rows that it is judged on."""
    p: float

    @property
    def is_telling(self) -> bool:
        return self.auc >= SHORTCUT_AUC and self.p < ALPHA


def shortcut(codes: Ints, y: Ints, patient: Ints) -> Shortcut:
    """A patient counts once for each label and level. Tiny levels are merged, as they could only be memorised."""
    patient, y, codes = np.unique([patient, y, codes], axis=1)
    level = np.unique(codes, return_inverse=True)[1]
    level = np.unique(np.where(np.bincount(level)[level] < _SMALLEST_LEVEL, -1, level), return_inverse=True)[1]
    if np.bincount(y, minlength=2).min() < _TIES or not level.any():
        return Shortcut(0.5, 1.0)
    sizes, cancers, base = np.bincount(level), np.bincount(level, y), y.mean()
    p = chdtrc(len(sizes) - 1, np.sum((cancers - sizes * base) ** 2 / (sizes * base * (1 - base))))
    folds, excess = deal_folds(y, patient, _FOLDS, 0), np.empty(len(y))
    for fold in np.unique(folds):
        known = folds != fold
        residuals = np.bincount(level[known], y[known] - base, len(sizes))
        excess[~known] = (residuals / (np.bincount(level[known], minlength=len(sizes)) + 1))[level[~known]]
    # Pairs from different folds would be judged by different shares, which biases the AUC downward.
    return Shortcut(area_within(folds, y, excess) or 0.5, float(p))


def area_within(codes: Ints, y: Ints, score: Floats) -> float | None:
    """The AUC over the pairs of a case and a control that share a level; None if there is no such pair."""
    groups = [(y[codes == code], score[codes == code]) for code in np.unique(codes)]
    parts = [(area(own, s), own.sum() * (1 - own).sum()) for own, s in groups if 0 < own.sum() < len(own)]
    return float(np.average([a for a, _ in parts], weights=[pairs for _, pairs in parts])) if parts else None


def limit_levels(values: Floats, marked: Bools) -> Ints | None:
    """For the cells up to the highest detection limit: which limit each is at, or 0 if it was measured. Else -1.

    A limit is marked as one, or is a low value that is tied far more often than its neighbours. None if every
    sample could have had the same limit.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if not len(distinct) or counts.max() < _TIES:
        return None
    is_limit = np.isin(distinct, values[marked]) & (counts >= _SMALLEST_LEVEL)
    limits = distinct[is_limit | _tied_low_values(distinct, counts)]
    if not len(limits) or limits[-1] == distinct[0]:
        return None
    levels = np.where(np.isin(values, limits), np.searchsorted(limits, values) + 1, 0)
    return np.where(values <= limits[-1], levels, -1)


def _tied_low_values(distinct: Floats, counts: Ints) -> Bools:
    """Counts and grades are tied by nature, and evenly spaced ties come from rounding; neither is a limit."""
    usual = np.quantile(sliding_window_view(np.pad(counts, 30, "reflect"), 61), 0.25, axis=1)
    heaped = counts >= _TIES * usual
    gaps = np.unique(np.diff(distinct[heaped]).round(9), return_counts=True)[1]
    if np.count_nonzero(counts <= 2) < 20 or gaps.max(initial=0) >= max(3, gaps.sum() / 2):
        return np.zeros(len(counts), bool)
    return np.asarray(heaped & (np.cumsum(np.where(heaped, 0, counts)) <= 0.4 * counts.sum()))
