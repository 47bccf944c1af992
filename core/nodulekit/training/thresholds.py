"""Cut-offs from out-of-fold risks, with finite-sample corrections that count patients.

A new patient's risk is equally likely to fall at any rank among n others' (split conformal prediction; Vovk et al.,
2005). So it is below the k-th smallest with probability k / (n + 1), and k = floor((n + 1)(1 - target)) meets the
target on average. One cohort's k-th smallest has more than a share p of new patients below it exactly when fewer than k
of the n fell in that share, which is a binomial tail. A patient counts once, by their worst nodule.
"""

import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc

from nodulekit.schema.features import Floats, Ints
from nodulekit.schema.study import MOST_MISSED, Thresholds
from nodulekit.stats.cutoffs import youden
from nodulekit.stats.estimates import NotEstimable

Sites = NDArray[np.str_] | None

SIGNIFICANCE = 0.05
"""Of the one-sided test that a band misses its target."""
_ROUNDING = 1e-9
_BLUR = 0.05
"""How far a threshold may be rounded, as a share of the risk or of its complement."""


class LowBand(NamedTuple):
    limit: float | None
    note: str | None = None
    """Why it is not offered, or is narrower than its targets alone would make it."""


class Limits(TypedDict):
    """A `Subset`'s fields. A threshold is None where there is no target, or too few patients for it."""

    rule_out: float | None
    rule_in: float | None
    cutoff: float | None
    low_band_note: str | None


def rank_for(patients: int, target: float, confidence: float | None = None) -> int:
    """The place of the patient whose risk is the threshold, from 1; 0 if there are too few."""
    rank = math.floor((patients + 1) * (1 - target) + _ROUNDING)
    while rank and confidence and bdtr(rank - 1, patients, MOST_MISSED) > 1 - confidence:
        rank -= 1
    return rank


def patients_needed(target: float, confidence: float | None = None) -> int:
    """The fewest patients that can support a target: 49 for 98%, and 59 with a confidence of 95%."""
    on_average = max(math.ceil(1 / (1 - target) - 1 - _ROUNDING), 1)
    return next(patients for patients in count(on_average) if rank_for(patients, target, confidence))


def misses_target(wrong: int, patients: int, target: float, tests: int = 1) -> bool:
    """Whether so many patients on the wrong side are more than chance explains, in one of this many tests."""
    return bool(wrong and bdtrc(wrong - 1, patients, 1 - target) * tests < SIGNIFICANCE)


def choose_thresholds(risks: Floats, y: Ints, patient: Ints, targets: Thresholds, site: Sites = None) -> Limits:
    rule_out, note = low_band(risks, y, patient, targets, site)
    benign = risks[y == 0], patient[y == 0]
    rule_in = _upper_bound(*benign, targets.rule_in_specificity)
    if rule_out is not None and rule_in is not None:
        rule_out = min(rule_out, rule_in)
    cutoff = _youden_cutoff(risks, y) if isinstance(targets.call, str) else _upper_bound(*benign, targets.call)
    return Limits(rule_out=rule_out, rule_in=rule_in, cutoff=cutoff, low_band_note=note)


def low_band(risks: Floats, y: Ints, patient: Ints, targets: Thresholds, site: Sites = None) -> LowBand:
    """The highest limit that meets every target, and that no site contradicts."""
    if (target := targets.rule_out_sensitivity) is None:
        return LowBand(None, "the study switches it off")
    lowest = _lowest_per_patient(risks[y == 1], patient[y == 1])
    if not (rank := rank_for(len(lowest), target, targets.confidence)):
        needed = patients_needed(target, targets.confidence)
        return LowBand(None, f"it takes {needed} patients with a malignant nodule, and fewer had these tests")
    limit = capped(_just_below(lowest, rank), targets)
    if failing := list(failing_sites(risks, y, patient, site, limit, target)):
        own_limits = (_just_below(own, max(rank_for(len(own), target), 1)) for own in failing)
        return LowBand(min(limit, *own_limits), f"it missed too many cancers at {len(failing)} of the sites")
    return LowBand(limit)


def capped(limit: float, targets: Thresholds) -> float:
    return min(limit, targets.rule_out_max_risk or 1)


def failing_sites(risks: Floats, y: Ints, patient: Ints, site: Sites, limit: float, target: float) -> Iterator[Floats]:
    """For each site at which the limit misses too many cancers, its patients' lowest risks in order."""
    if site is None or len(names := np.unique(site[y == 1])) < 2:
        return
    for name in names:
        rows = (site == name) & (y == 1)
        lowest = _lowest_per_patient(risks[rows], patient[rows])
        if misses_target(int((lowest < limit).sum()), len(lowest), target, tests=len(names)):
            yield lowest


def _lowest_per_patient(risks: Floats, patient: Ints) -> Floats:
    order = np.argsort(risks, kind="stable")
    return np.sort(risks[order][np.unique(patient[order], return_index=True)[1]])


def _just_below(ordered: Floats, rank: int) -> float:
    """A round number between the value of this rank and the next lower one.

    A patient's exact risk could be turned back into their reading, and a tie must stay on the safe side on any runtime.
    """
    value = float(ordered[rank - 1]) - _ROUNDING
    floor = ordered[ordered < value].max(initial=value - _BLUR * min(abs(value), abs(1 - abs(value))))
    roundings = (math.floor(value * 10**digits) / 10**digits for digits in range(1, 10))
    return next((rounded for rounded in roundings if rounded > floor), value)


def _upper_bound(risks: Floats, patient: Ints, target: float | None) -> float | None:
    """The value that a new patient's highest risk passes with probability at most 1 - target."""
    negated = _lowest_per_patient(-risks, patient)
    rank = 0 if target is None else rank_for(len(negated), target)
    return -_just_below(negated, rank) if rank else None


def _youden_cutoff(risks: Floats, y: Ints) -> float | None:
    try:
        return youden(y, risks).threshold
    except NotEstimable:
        return None
