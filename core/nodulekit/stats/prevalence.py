"""From a study that was sampled by diagnosis to a population with another share of cancers."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from nodulekit.errors import InputError
from nodulekit.schema.features import Floats, Ints
from nodulekit.stats.estimates import NotEstimable


def log_odds_shift(y: Ints, prevalence: float | None) -> float:
    """The population's log-odds of cancer less the sample's; 0 where no prevalence is stated."""
    if prevalence is None:
        return 0.0
    if not 0 < prevalence < 1:
        raise InputError(f"the prevalence {prevalence} must lie between 0 and 1")
    if not 0 < y.sum() < len(y):
        raise NotEstimable("it takes both classes to stand for another prevalence")
    return float(logit(prevalence) - logit(y.mean()))


def shifted(risk: ArrayLike, shift: float) -> Floats:
    """Bayes' rule: these risks or shares, with their log-odds moved by `shift`."""
    risk = np.asarray(risk, float)
    return np.asarray(expit(logit(risk) + shift)) if shift else risk


def class_weights(y: Ints, prevalence: float | None) -> Floats:
    """How many of the population's nodules each row stands for, with a benign one as 1."""
    return np.where(y == 1, np.exp(log_odds_shift(y, prevalence)), 1.0)
