"""Small logistic models that shrink toward a prior: all calibration and stacking rests on them."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit

from nodulekit.schema.features import Floats, Ints

MIN_SLOPE = 0.1
"""Calibration may flatten a score, but never erase or reverse its order."""


def fit_logistic(X: Floats, y: Ints, prior: Floats, penalty: float, lowest: float = 0) -> tuple[Floats, float]:
    """Weights of at least `lowest` and a free intercept that minimise log loss + penalty / 2 * |w - prior|^2.

    Damped Newton steps, each solved as non-negative least squares. `y` must hold both classes.
    """
    means = X.mean(axis=0)
    X = X - means

    def loss(weights: Floats, intercept: float) -> float:
        score = X @ weights + intercept
        return float(np.logaddexp(0, score).sum() - y @ score + penalty / 2 * np.sum((weights - prior) ** 2))

    weights, intercept = np.full(X.shape[1], float(lowest)), float(logit(y.mean()))
    current = loss(weights, intercept)
    for _ in range(50):
        risk = expit(X @ weights + intercept)
        variance = np.maximum(risk * (1 - risk), 1e-12)
        centre = variance @ X / variance.sum()  # centring on this takes the intercept out of the system
        centred = X - centre
        root = np.linalg.cholesky((centred.T * variance) @ centred + penalty * np.eye(len(weights)))
        descent = centred.T @ (y - risk) - penalty * (weights - prior)
        step = nnls(root.T, root.T @ (weights - lowest) + np.linalg.solve(root, descent))[0] + lowest - weights
        shift = (y - risk).sum() / variance.sum() - centre @ step
        for _ in range(30):
            if (reached := loss(weights + step, intercept + shift)) <= current:
                break
            step, shift = step / 2, shift / 2
        weights, intercept, gain, current = weights + step, intercept + shift, current - reached, reached
        if gain < 1e-7:
            break
    return weights, float(intercept - means @ weights)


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
