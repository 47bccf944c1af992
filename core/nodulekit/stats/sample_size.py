"""How many patients a study needs. Sizes are exact; round them up."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import log_expit, logit, ndtr, ndtri

from nodulekit.errors import InputError

Variance = Literal["binormal", "hanley_mcneil"]

_MOST_OPTIMISM = 0.05
"""In Nagelkerke's R-squared."""
_RISK_MARGIN = 0.05
_UNKNOWN_NAGELKERKE = 0.15
"""What Riley et al. advise assuming where nothing is known of the model's performance."""


def _spread(auc: float, ratio: float, variance: Variance) -> float:
    """An AUC's standard error times the root of the number of cases, with `ratio` controls per case.

    Obuchowski, Lieber and Wians, Clin Chem 50:1118 (2004); Hanley and McNeil, Radiology 143:29 (1982).
    """
    if variance == "hanley_mcneil":
        return math.sqrt((auc / (2 - auc) - auc**2) / ratio + 2 * auc**2 / (1 + auc) - auc**2)
    a = 1.414 * ndtri(auc)
    return math.sqrt(0.0099 * math.exp(-(a**2) / 2) * (5 * a**2 + 8 + (a**2 + 8) / ratio))


def _critical(auc: float, ratio: float, alpha: float, sides: int, variance: Variance) -> float:
    if not (0.5 < auc < 1 and 0 < alpha < 1 and ratio > 0 and sides in (1, 2)):
        raise InputError("give an AUC between 0.5 and 1, alpha between 0 and 1, both classes, and 1 or 2 sides")
    return float(ndtri(1 - alpha / sides) * _spread(0.5, ratio, variance))


def auc_sample_size(
    auc: float,
    power: float = 0.8,
    controls_per_case: float = 1,
    alpha: float = 0.05,
    sides: int = 2,
    variance: Variance = "binormal",
) -> tuple[float, float]:
    """The cases and controls that it takes to tell this AUC from 0.5."""
    _require_shares(power=power)
    needed = _critical(auc, controls_per_case, alpha, sides, variance)
    cases = float((needed + ndtri(power) * _spread(auc, controls_per_case, variance)) / (auc - 0.5)) ** 2
    return cases, cases * controls_per_case


def auc_power(
    auc: float, cases: float, controls: float, alpha: float = 0.05, sides: int = 2, variance: Variance = "binormal"
) -> float:
    ratio = controls / cases if cases > 0 else 0
    needed = _critical(auc, ratio, alpha, sides, variance)
    return float(ndtr((math.sqrt(cases) * (auc - 0.5) - needed) / _spread(auc, ratio, variance)))


def sensitivity_sample_size(
    sensitivity: float, margin: float, prevalence: float, level: float = 0.95
) -> tuple[float, float]:
    """The cases, and all patients, to estimate a sensitivity within `margin` (Buderer, Acad Emerg Med 3:895, 1996)."""
    _require_shares(sensitivity=sensitivity, margin=margin, prevalence=prevalence, level=level)
    cases = float(ndtri((1 + level) / 2)) ** 2 * sensitivity * (1 - sensitivity) / margin**2
    return cases, cases / prevalence


class DevelopmentSize(NamedTuple):
    """The patients that each of Riley's criteria takes."""

    for_shrinkage: float
    """So that the coefficients need little shrinking."""
    for_optimism: float
    """So that the apparent Nagelkerke R-squared is at most 0.05 too high."""
    for_mean_risk: float
    """So that the overall risk is known within 0.05."""
    r_squared: float
    """The Cox-Snell R-squared that was assumed."""

    @property
    def patients(self) -> float:
        """Enough for all three."""
        return max(self.for_shrinkage, self.for_optimism, self.for_mean_risk)


def development_sample_size(
    parameters: int,
    prevalence: float,
    auc: float | None = None,
    r_squared: float | None = None,
    shrinkage: float = 0.9,
) -> DevelopmentSize:
    """The patients that it takes to develop a risk model (Riley et al., Stat Med 38:1276, 2019).

    `parameters` counts all candidates, before any selection. Give the expected `auc` or the Cox-Snell `r_squared`;
    with neither, the model is assumed to explain 15% of the most possible.
    """
    _require_shares(prevalence=prevalence, shrinkage=shrinkage)
    if parameters < 1 or (auc is not None and (r_squared is not None or not 0.5 < auc < 1)):
        raise InputError("give at least one parameter, and an AUC between 0.5 and 1 or an R-squared, but not both")
    null = prevalence * math.log(prevalence) + (1 - prevalence) * math.log1p(-prevalence)
    most = -math.expm1(2 * null)
    if auc is not None:
        r_squared = -math.expm1(2 * (null - _binormal_log_likelihood(auc, prevalence)))
    explained = _UNKNOWN_NAGELKERKE * most if r_squared is None else r_squared
    if not 0 < explained < min(most, shrinkage):
        raise InputError(f"the R-squared {explained:g} must lie between 0 and {min(most, shrinkage):.3g} here")

    def patients_for(factor: float) -> float:
        return parameters / ((factor - 1) * math.log1p(-explained / factor))

    return DevelopmentSize(
        patients_for(shrinkage),
        patients_for(explained / (explained + _MOST_OPTIMISM * most)),
        (1.96 / _RISK_MARGIN) ** 2 * prevalence * (1 - prevalence),
        explained,
    )


def _binormal_log_likelihood(auc: float, prevalence: float) -> float:
    """Per patient, of a calibrated score that is normal in each class, with one variance.

    Riley, Van Calster and Collins (Stat Med 40:859, 2021) simulate this; here it is integrated.
    """
    gap = math.sqrt(2) * ndtri(auc)
    points, weights = np.polynomial.hermite_e.hermegauss(80)
    benign = logit(prevalence) + gap * points - gap**2 / 2
    by_point = prevalence * log_expit(benign + gap**2) + (1 - prevalence) * log_expit(-benign)
    return float(np.average(by_point, weights=weights))


def _require_shares(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < 1:
            raise InputError(f"the {name} {value} must lie between 0 and 1")
