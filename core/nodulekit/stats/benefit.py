"""What acting on a risk would do: decision curves, and triage into three bands."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nodulekit.errors import InputError
from nodulekit.schema.features import Floats, Ints
from nodulekit.stats.estimates import Estimate, Scored, normal_quantile, variance_of_class_means
from nodulekit.stats.proportions import share
from nodulekit.stats.two_by_two import Accuracy, accuracy

BANDS = ("low", "intermediate", "high")


class Benefit(NamedTuple):
    """At each threshold. Divide by `prevalence` to standardise."""

    threshold: Floats
    true_positive_rate: Floats
    false_positive_rate: Floats
    net_benefit: Floats
    treat_all: Floats
    prevalence: float

    @property
    def standardised(self) -> Floats:
        return self.net_benefit / self.prevalence


def net_benefit(
    y: ArrayLike,
    risk: ArrayLike,
    thresholds: ArrayLike,
    prevalence: float | None = None,
    inclusive: bool = False,
) -> Benefit:
    """Vickers and Elkin, Med Decis Making 26:565 (2006). A risk equal to the threshold is positive if `inclusive`.

    Another `prevalence` reweights the classes, and leaves the risks as they are.
    """
    rows, at = Scored.of_risks(y, risk), np.atleast_1d(np.asarray(thresholds, float))
    prevalence = float(rows.y.mean()) if prevalence is None else prevalence
    if not (((at >= 0) & (at < 1)).all() and 0 < prevalence < 1):
        raise InputError("thresholds and the prevalence must lie between 0 and 1")
    classes = (np.sort(rows.score[rows.y == k]) for k in (1, 0))
    caught, alarmed = (1 - np.searchsorted(s, at, "left" if inclusive else "right") / len(s) for s in classes)
    harm = (1 - prevalence) * at / (1 - at)
    return Benefit(at, caught, alarmed, prevalence * caught - harm * alarmed, prevalence - harm, prevalence)


def net_benefit_intervals(
    y: ArrayLike,
    risk: ArrayLike,
    thresholds: ArrayLike,
    patient: ArrayLike | None = None,
    prevalence: float | None = None,
    standardised: bool = False,
    level: float = 0.95,
) -> list[Estimate]:
    """The net benefit at each threshold, with its Wald interval (Marsh, Janes and Pepe, Biometrics 76:843, 2020).

    A stated `prevalence` is taken as known. Without one, the interval allows for chance in the sample's own.
    """
    y, risk, patient = Scored.of_risks(y, risk, patient, least=2)
    benefit, z = net_benefit(y, risk, thresholds, prevalence), normal_quantile(level)
    scale = benefit.prevalence if standardised else 1.0
    most, estimates = benefit.prevalence / scale, []
    for threshold, value in zip(benefit.threshold, benefit.net_benefit / scale, strict=True):
        gain = np.where(y == 1, 1, -threshold / (1 - threshold)) * (risk > threshold) / scale
        if prevalence is not None:
            variance = variance_of_class_means(gain * np.where(y == 1, prevalence, 1 - prevalence), y, patient)
        elif standardised:
            variance = _variance_of_mean(gain - value * y / scale, patient)  # the delta method, for a ratio
        else:
            variance = _variance_of_mean(gain, patient)
        margin = z * variance**0.5
        estimates.append(Estimate(float(value), float(value - margin), min(float(value + margin), most)))
    return estimates


def _variance_of_mean(values: Floats, patient: Ints) -> float:
    totals = np.bincount(patient, values - values.mean()) / len(values)
    return float(totals @ totals) * len(totals) / (len(totals) - 1)


class BandTable(NamedTuple):
    counts: dict[str, tuple[int, int]]
    """Benign and malignant rows in each band."""
    rule_out: Accuracy
    """Of calling all but the low band positive."""
    rule_in: Accuracy
    """Of calling only the high band positive."""
    procedures_avoided: Estimate
    """The share of benign rows in the low band: those spared, if all others go on to a procedure."""
    cancers_missed: Estimate
    """The share of malignant rows in the low band."""


def band_table(y: ArrayLike, band: ArrayLike, patient: ArrayLike | None = None) -> BandTable:
    """`band` is `low`, `intermediate` or `high` for each row."""
    if not np.isin(band := np.asarray(band, str), BANDS).all():
        raise InputError("every band must be low, intermediate or high; leave out the rows that have none")
    y, low, patient = Scored.of(y, band == "low", patient)
    return BandTable(
        {name: (int(np.sum(1 - y[band == name])), int(y[band == name].sum())) for name in BANDS},
        accuracy(y, 1 - low, patient),
        accuracy(y, band == "high", patient),
        *(share(low[y == label], patient[y == label]) for label in (0, 1)),
    )
