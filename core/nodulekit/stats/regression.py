"""Unpenalised logistic regression, for its intervals."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from nodulekit.stats.estimates import Difference, Estimate, NotEstimable, Scored

INTERCEPT = "(Intercept)"
_ITERATIONS = 25
"""Newton's method takes fewer steps than this, unless a coefficient is infinite."""


class LogisticModel(NamedTuple):
    coefficients: dict[str, Difference]
    """By term, the intercept first, each with its Wald interval and test."""
    log_likelihood: float
    aic: float
    bic: float

    @property
    def odds_ratios(self) -> dict[str, Estimate]:
        return {term: Estimate(*np.exp(c.estimate).tolist()) for term, c in self.coefficients.items()}


def logistic(
    y: ArrayLike,
    columns: Mapping[str, ArrayLike],
    patient: ArrayLike | None = None,
    level: float = 0.95,
    offset: ArrayLike | None = None,
) -> LogisticModel:
    """Standard errors are cluster-robust where patients have several rows."""
    rows = Scored.of(y, y, patient, least=2)
    X = np.column_stack([np.ones(len(rows.y)), *(Scored.of(y, columns[name]).score for name in columns)])
    scales = np.maximum(np.abs(X).max(axis=0), 1e-300)
    if np.linalg.matrix_rank(X := X / scales) < X.shape[1]:
        raise NotEstimable("a predictor is constant, or follows from the others")
    repeats = rows.patient.max() + 1 < len(X)
    covariance = {"cov_type": "cluster", "cov_kwds": {"groups": rows.patient}} if repeats else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = GLM(rows.y, X, Binomial(), offset=offset)
        # From statsmodels' own start, Newton's method overshoots where some offsets are extreme.
        for start in (None, np.zeros(X.shape[1])):
            fit = model.fit(start, _ITERATIONS, tol=1e-8, rtol=1e-8, tol_criterion="params", **covariance)
            if fit.converged:
                break
    if not fit.converged or not np.isfinite(fit.bse).all():
        raise NotEstimable("the predictors separate the classes, so a coefficient is infinite")
    terms = zip([INTERCEPT, *columns], fit.params / scales, fit.bse / scales, strict=True)
    coefficients = {term: Difference.wald(value, se, level) for term, value, se in terms}
    return LogisticModel(coefficients, float(fit.llf), float(fit.aic), float(fit.bic_llf))
