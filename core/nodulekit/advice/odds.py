"""Log-odds without scipy, which scoring does not import."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nodulekit.schema.features import Floats

Risk = TypeVar("Risk", float, Floats)

_TINY = 1e-17


def logit(risk: ArrayLike) -> Floats:
    """Finite even for a risk that has rounded to 0 or 1."""
    inside = np.clip(np.asarray(risk, float), 1e-300, np.nextafter(1, 0))
    return np.asarray(np.log(inside) - np.log1p(-inside))


def expit(log_odds: ArrayLike) -> Floats:
    return np.asarray(np.exp(np.minimum(log_odds, 0)) / (1 + np.exp(-np.abs(log_odds))))


def likelihood_ratio(risk: Risk, prevalence: float) -> Risk:
    """The odds of a risk over those of the prevalence that it assumes. Finite even for a risk that has rounded to 1."""
    return risk / (1 - risk + _TINY) * (1 - prevalence) / prevalence
