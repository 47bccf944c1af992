"""Calibration: whether risks match the share of nodules that are malignant.

A `prevalence` says that the rows were sampled by diagnosis, and that the risks are for a population with that share.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, expit, logit, ndtr

from nodulekit.schema.features import Floats, Ints
from nodulekit.stats.estimates import Estimate, NotEstimable, Scored, Test
from nodulekit.stats.prevalence import class_weights, log_odds_shift, shifted
from nodulekit.stats.proportions import share_malignant
from nodulekit.stats.regression import INTERCEPT, logistic

_NEVER_CERTAIN = 1e-12


class Calibration(NamedTuple):
    slope: Estimate
    """Ideally 1; below it, risks are too extreme."""
    intercept: Estimate
    """With the slope fixed at 1. Ideally 0; above it, risks are too low."""
    intercept_with_slope: Estimate


class HosmerLemeshow(NamedTuple):
    statistic: float
    df: int
    p: float
    sizes: Ints
    observed: Floats
    expected: Floats


def brier(y: ArrayLike, risk: ArrayLike, prevalence: float | None = None) -> float:
    rows = Scored.of_risks(y, risk, least=0)
    if not len(rows.y):
        raise NotEstimable("no scored nodule has a label")
    weights = class_weights(rows.y, prevalence)
    # An exact sum is the same in any order of rows.
    return math.fsum(weights * (rows.score - rows.y) ** 2) / math.fsum(weights)


def _log_odds(risk: Floats) -> Floats:
    return np.asarray(logit(risk.clip(_NEVER_CERTAIN, 1 - _NEVER_CERTAIN)))


def calibration(
    y: ArrayLike,
    risk: ArrayLike,
    patient: ArrayLike | None = None,
    level: float = 0.95,
    prevalence: float | None = None,
) -> Calibration:
    """Logistic regression of the label on the risk's log-odds (Cox, Biometrika 45:562, 1958)."""
    rows = Scored.of_risks(y, risk, patient).require_spread()
    log_odds = _log_odds(rows.score)
    sampling = np.full(len(log_odds), -log_odds_shift(rows.y, prevalence))
    free = logistic(rows.y, {"slope": log_odds}, rows.patient, level, offset=sampling).coefficients
    fixed = logistic(rows.y, {}, rows.patient, level, offset=log_odds + sampling).coefficients
    return Calibration(free["slope"].estimate, fixed[INTERCEPT].estimate, free[INTERCEPT].estimate)


def recalibrated(y: ArrayLike, risk: ArrayLike, fold: ArrayLike, prevalence: float | None = None) -> Floats:
    """The risks with a new intercept and slope. Each fold's are fitted on the other folds, so none flatters itself."""
    y, risk, fold = Scored.of_risks(y, risk, fold).require_spread()
    log_odds, new = _log_odds(risk), np.empty(len(y))
    for held_out in (fold == number for number in range(fold.max() + 1)):
        line = logistic(y[~held_out], {"slope": log_odds[~held_out]}).coefficients
        intercept = line[INTERCEPT].value + log_odds_shift(y[~held_out], prevalence)
        new[held_out] = expit(intercept + line["slope"].value * log_odds[held_out])
    return new


def _bins(risk: Floats, groups: int) -> Ints:
    """Between distinct quantiles, closed on the right; so tied risks share a bin."""
    edges = np.unique(np.quantile(risk, np.linspace(0, 1, groups + 1)))
    return np.unique(np.searchsorted(edges[1:-1], risk), return_inverse=True)[1]


def calibration_curve(
    y: ArrayLike, risk: ArrayLike, patient: ArrayLike | None = None, groups: int = 10, prevalence: float | None = None
) -> list[tuple[float, Estimate]]:
    """For each quantile group of risk, its mean risk and the share that is malignant."""
    rows = Scored.of_risks(y, risk, patient)
    bins = _bins(rows.score, groups)
    members = (bins == at for at in range(bins.max() + 1))
    weights = class_weights(rows.y, prevalence)
    return [
        (float(np.average(rows.score[m], weights=weights[m])), share_malignant(rows.y, m, rows.patient, prevalence))
        for m in members
    ]


def hosmer_lemeshow(
    y: ArrayLike, risk: ArrayLike, groups: int = 10, fitted: bool = True, prevalence: float | None = None
) -> HosmerLemeshow:
    """`fitted` says that the model was fitted on these rows, which costs two degrees of freedom."""
    rows = Scored.of_risks(y, risk)
    bins = _bins(rows.score, groups)
    as_sampled = shifted(rows.score, -log_odds_shift(rows.y, prevalence))
    sizes, observed, expected = np.bincount(bins), np.bincount(bins, rows.y), np.bincount(bins, as_sampled)
    variance = expected * (1 - expected / sizes)
    if len(sizes) < 3 or not variance.all():
        raise NotEstimable("the risks are too heavily tied to group")
    statistic, df = float(np.sum((observed - expected) ** 2 / variance)), len(sizes) - 2 * fitted
    return HosmerLemeshow(
        statistic, df, float(chdtrc(df, statistic)), sizes, observed.astype(float), expected.astype(float)
    )


def spiegelhalter(y: ArrayLike, risk: ArrayLike) -> Test:
    """Whether the Brier score is what calibrated risks would give (Stat Med 5:421, 1986)."""
    y, p, _ = Scored.of_risks(y, risk)
    if not (variance := np.sum((1 - 2 * p) ** 2 * p * (1 - p))):
        raise NotEstimable("every risk is 0, one half or 1")
    z = float(np.sum((y - p) * (1 - 2 * p)) / np.sqrt(variance))
    return Test(z, float(2 * ndtr(-abs(z))))
