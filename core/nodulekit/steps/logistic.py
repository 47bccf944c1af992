"""Small logistic models that shrink toward a prior: all calibration and stacking rests on them."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit

from nodulekit.schema.features import Floats, Ints

MIN_SLOPE = 0.1
"""Calibration may flatten a score, but never erase or reverse its order."""
_CONVERGENCE = {"ftol": 1e-15, "gtol": 1e-9, "maxcor": 30}


def fit_logistic(X: Floats, y: Ints, prior: Floats, penalty: float, lowest: float = 0) -> tuple[Floats, float]:
    """Weights of at least `lowest` and a free intercept that minimise log loss + penalty / 2 * |w - prior|^2.

    `y` must hold both classes.
    """
    means = X.mean(axis=0)
    design = np.column_stack([X - means, np.ones(len(X))])
    penalties, targets = np.append(np.full(len(means), penalty), 0), np.append(np.broadcast_to(prior, len(means)), 0)
    # The optimiser works in units of about one standard error, whatever the columns' scales.
    units = 1 / np.sqrt(y.var() * (design**2).sum(axis=0) + penalties)

    def loss_and_gradient(position: Floats) -> tuple[float, Floats]:
        coefficients = position * units
        score, departure = design @ coefficients, coefficients - targets
        loss = np.logaddexp(0, (1 - 2 * y) * score).sum() + penalties @ departure**2 / 2
        return loss, ((expit(score) - y) @ design + penalties * departure) * units

    floors = np.full(len(means), float(lowest))
    start, bounds = np.append(floors, logit(y.mean())) / units, Bounds(np.append(floors, -np.inf) / units)
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=_CONVERGENCE)
    coefficients = found.x * units
    weights = np.maximum(coefficients[:-1], lowest)  # the change of units may round below it
    return weights, float(coefficients[-1] - means @ weights)


class PlattScaling(NamedTuple):
    """Platt scaling: a score to log-odds."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, score: Floats, y: Ints, prevalence: float) -> Self:
        """Calibrate to `prevalence`, whatever share of these rows is malignant (Bayes' rule on the prior)."""
        (slope,), intercept = fit_logistic(score[:, None], y, np.ones(1), penalty=0.5, lowest=MIN_SLOPE)
        return cls(float(slope), float(intercept + logit(prevalence) - logit(y.mean())))

    def __call__(self, score: Floats) -> Floats:
        return self.slope * score + self.intercept
