"""What a card keeps for explanations and advice, from risks that the models were not fitted on."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, ndtri

from nodulekit.advice.staging import BANDS, band_numbers, stages
from nodulekit.cohort.checks import patients_by_class
from nodulekit.export.last_stage import MIN_CALIBRATION_PATIENTS
from nodulekit.schema.card import ModelCard, Subset
from nodulekit.schema.combination import Combination
from nodulekit.schema.features import Bools, Floats, Ints
from nodulekit.schema.study import Thresholds
from nodulekit.schema.summaries import BandCounts, Forecast, Precision
from nodulekit.steps import MIN_PATIENTS
from nodulekit.training.thresholds import Sites, choose_thresholds

MIN_FORECAST_PATIENTS = 10
_MOST_INTERVALS = 16
_NORMAL_PRIOR = 30
"""The normal shape counts as this many patients."""
Source = Literal["validation", "training", "adaptation"]


class Labelled(NamedTuple):
    """Fused scores before calibration, or risks: one per row, or a column per combination with NaN where absent."""

    values: Floats
    y: Ints
    patient: Ints
    site: Sites = None

    def of(self, combination: Combination | Sequence[Combination]) -> Self:
        """The rows that have this combination, or all of these."""
        values = self.values[:, np.subtract(combination, 1)]
        return self._replace(values=values).where(np.isfinite(values if values.ndim == 1 else values.sum(axis=1)))

    def where(self, rows: Bools) -> Self:
        site = None if self.site is None else self.site[rows]
        return self._replace(values=self.values[rows], y=self.y[rows], patient=self.patient[rows], site=site)

    @property
    def fewest(self) -> int:
        """The patients of the rarer class."""
        return min(patients_by_class(self.y, self.patient))


def with_summaries(card: ModelCard, scores: Labelled) -> ModelCard:
    """A newly fitted card, with each combination's precision, band counts, forecasts and staged thresholds."""
    subsets = []
    for combination, subset in zip(Combination.every(len(card.modalities)), card.thresholds, strict=True):
        if (own := scores.of(combination)).fewest >= MIN_CALIBRATION_PATIENTS:
            forecasts = fit_forecasts(card, combination, scores, MIN_FORECAST_PATIENTS)
            subset = described(subset, own, scores.y.mean(), "training").model_copy(update={"forecasts": forecasts})
        subsets.append(subset)
    card = card.model_copy(update={"thresholds": tuple(subsets)})
    limits = staged_limits(card, scores, card.targets or Thresholds())
    return with_staged(card, dict.fromkeys(stages(card), limits))


def described(subset: Subset, scores: Labelled, prevalence: float, source: Source) -> Subset:
    """With the precision of its calibration on these rows, and their bands."""
    log_odds = subset.slope * scores.values + subset.intercept
    bands = np.take(BANDS, band_numbers(expit(log_odds), subset.rule_out, subset.rule_in))
    precision = _precision(scores._replace(values=log_odds), prevalence)
    return subset.model_copy(update={"precision": precision, "bands": count_bands(bands, scores.y, source)})


def count_bands(bands: np.ndarray, y: Ints | Floats, source: Source) -> BandCounts:
    benign, malignant = ([int((bands[y == label] == band).sum()) for band in BANDS] for label in (0, 1))
    return BandCounts.model_validate({"source": source, "benign": benign, "malignant": malignant})


def _precision(rows: Labelled, prevalence: float) -> Precision:
    """Wald errors of a logistic recalibration, widened where a patient's nodules err together."""
    log_odds, y, patient, _ = rows
    risk = expit(log_odds + logit(y.mean()) - logit(prevalence))
    weight = np.maximum(risk * (1 - risk), 1e-12)
    centre = weight @ log_odds / weight.sum()

    def error(term: Floats) -> float:
        gradient = (y - risk) * term
        design_effect = max(np.square(np.bincount(patient, gradient)).sum() / (gradient @ gradient + 1e-12), 1)
        return float(np.sqrt(design_effect / (weight @ term**2 + 1e-12)))

    return Precision(centre=centre, level_error=error(np.ones(len(y))), slope_error=error(log_odds - centre))


def fit_forecasts(
    card: ModelCard, done: Combination, scores: Labelled, fewest: int
) -> dict[str, tuple[Forecast, Forecast]]:
    """For each modality that could be added, where at least `fewest` patients of each class had it too."""
    return {
        name: (_forecast(pair, 0), _forecast(pair, 1))
        for at, name in enumerate(card.modalities)
        if not done.has(at) and (pair := scores.of([done, done.plus(at)])).fewest >= fewest
    }


def _forecast(pair: Labelled, label: int) -> Forecast:
    """A least-squares line. Its residuals' quantiles are shrunk toward a normal's, the more the fewer patients."""
    (before, after), patients = pair.values[pair.y == label].T, len(np.unique(pair.patient[pair.y == label]))
    centred = before - before.mean()
    slope = float(f"{centred @ after / (centred @ centred + 1e-9):.5g}")
    rest = after - slope * before
    intervals = min(patients // MIN_PATIENTS, _MOST_INTERVALS)
    levels, trust = np.arange(1, intervals) / intervals, patients / (patients + _NORMAL_PRIOR)
    normal = rest.mean() + ndtri(levels) * rest.std(ddof=2) * np.sqrt(1 + 2 / patients)
    quantiles = trust * np.quantile(rest, levels) + (1 - trust) * normal
    return Forecast(slope=slope, quantiles=tuple(float(f"{value:.5g}") for value in quantiles))


def staged_risks(card: ModelCard, scores: Labelled) -> Labelled:
    """A column of risks per look, for the rows that had every one."""
    subsets, rows = [card.thresholds[look - 1] for look in stages(card)], scores.of(stages(card))
    return rows._replace(values=expit(rows.values * [s.slope for s in subsets] + [s.intercept for s in subsets]))


def staged_limits(card: ModelCard, scores: Labelled, targets: Thresholds) -> tuple[float | None, float | None]:
    """One rule-out and one rule-in risk for all looks.

    A patient counts once, by their worst risk at any look, so the conformal guarantee holds for all looks together.
    """
    risks, y, patient, site = staged_risks(card, scores)
    worst = np.where(y == 1, risks.min(axis=1), risks.max(axis=1))
    limits = choose_thresholds(worst, y, patient, targets.model_copy(update={"call": None}), site)
    return limits["rule_out"], limits["rule_in"]


def with_staged(card: ModelCard, limits: dict[Combination, tuple[float | None, float | None]]) -> ModelCard:
    """With these limits by look, but none looser than that combination's own band."""
    subsets = []
    for combination, subset in zip(Combination.every(len(card.modalities)), card.thresholds, strict=True):
        low, high = limits.get(combination, (None, None))
        low = None if low is None or subset.rule_out is None else min(low, subset.rule_out)
        high = None if high is None or subset.rule_in is None else max(high, subset.rule_in)
        subsets.append(subset.model_copy(update={"staged_rule_out": low, "staged_rule_in": high}))
    return card.model_copy(update={"thresholds": tuple(subsets)})
