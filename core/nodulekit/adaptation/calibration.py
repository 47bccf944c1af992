"""How much of a calibration a local cohort can correct.

Few events estimate an intercept well enough and a slope badly (Steyerberg et al., Stat Med 23:2567, 2004).
"""

from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from nodulekit.schema.features import Floats
from nodulekit.stats.estimates import NotEstimable
from nodulekit.stats.roc import auc
from nodulekit.steps.logistic import MIN_SLOPE, fit_logistic
from nodulekit.training.summaries import Labelled

FOR_INTERCEPT = 10
"""Patients of each class."""
FOR_SLOPE = 50
_SLOPE_PENALTY = 4.0
"""A prior on the slope around 1, with a standard deviation of a half."""


def beats_chance(risks: Labelled) -> bool:
    try:
        return auc(risks.y, risks.values, risks.patient).low > 0.5
    except NotEstimable:
        return False


class Correction(NamedTuple):
    """From the parent's log-odds to the local ones."""

    slope: float
    intercept: float
    kind: Literal["prevalence", "intercept", "intercept and slope"]

    @classmethod
    def fit(cls, log_odds: Labelled, before: float | None, prevalence: float) -> Self:
        """To `prevalence`, whatever share of these rows is malignant; with too few, from the prevalence `before`."""
        x, y = log_odds.values, log_odds.y
        if log_odds.fewest < FOR_INTERCEPT:
            return cls(1, float(logit(prevalence) - logit(before)), "prevalence")
        to_prevalence = float(logit(prevalence) - logit(y.mean()))
        if log_odds.fewest >= FOR_SLOPE:
            (slope,), intercept = fit_logistic(x[:, None], y, np.ones(1), _SLOPE_PENALTY, MIN_SLOPE)
            return cls(float(slope), intercept + to_prevalence, "intercept and slope")
        reach = np.abs(x).max() + abs(logit(y.mean())) + 1
        return cls(
            1, brentq(lambda shift: expit(x + shift).mean() - y.mean(), -reach, reach) + to_prevalence, "intercept"
        )

    def __call__(self, log_odds: Floats | float) -> Floats:
        return np.asarray(self.slope * log_odds + self.intercept)

    def moved(self, threshold: float | None) -> float | None:
        """The threshold that divides patients as this one did."""
        return None if threshold is None else float(expit(self(logit(threshold))))
