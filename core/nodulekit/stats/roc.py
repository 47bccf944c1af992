"""The area under the ROC curve: intervals and comparisons."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from nodulekit.schema.features import Floats, Ints
from nodulekit.stats.estimates import (
    Difference,
    Estimate,
    NotEstimable,
    Scored,
    normal_quantile,
    tail,
    variance_of_class_means,
)

_DRAWS_AT_ONCE = 1 << 15


def placements(y: Ints, score: Floats) -> Floats:
    """For each row, the share of the other class that it is rightly ordered against; ties count one half."""
    level = np.unique(score, return_inverse=True)[1]
    controls, cases = (np.bincount(level, weights / weights.sum()) for weights in (1 - y, y))
    below, above = np.cumsum(controls) - controls / 2, 1 - np.cumsum(cases) + cases / 2
    return np.where(y == 1, below[level], above[level]).clip(0, 1)


def area(y: Ints, score: Floats) -> float:
    """The AUC alone, of unchecked arrays that hold both classes."""
    cases, controls = np.sort(score[y == 1]), np.sort(score[y == 0])
    wins = np.searchsorted(controls, cases, "left").sum() + np.searchsorted(controls, cases, "right").sum()
    return float(wins / (2 * len(cases) * len(controls)))


def auc_variance(y: ArrayLike, score: ArrayLike, patient: ArrayLike | None = None) -> float:
    """DeLong, DeLong and Clarke-Pearson, Biometrics 44:837 (1988)."""
    rows = Scored.of(y, score, patient, least=2).require_spread()
    return variance_of_class_means(placements(rows.y, rows.score), rows.y, rows.patient)


def auc(y: ArrayLike, score: ArrayLike, patient: ArrayLike | None = None, level: float = 0.95) -> Estimate:
    """With DeLong's interval; with Newcombe's where that would have no width, as when the classes do not overlap."""
    rows, z = Scored.of(y, score, patient, least=2), normal_quantile(level)
    value, margin = area(rows.y, rows.score), z * auc_variance(*rows) ** 0.5
    if not margin:
        return score_interval(value, *rows.patients_by_class, z)
    return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0))


def score_interval(value: float, controls: int, cases: int, z: float) -> Estimate:
    """Method 5 of Newcombe, Stat Med 25:559 (2006)."""
    a = np.linspace(0, 1, 100_001)
    spread = 1 + ((controls + cases) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))
    kept = a[(a - value) ** 2 <= z**2 * a * (1 - a) * spread / (controls * cases)]
    return Estimate(value, float(kept[0]), float(kept[-1]))


def compare_paired(
    y: ArrayLike, first: ArrayLike, second: ArrayLike, patient: ArrayLike | None = None, level: float = 0.95
) -> Difference:
    """DeLong's test of the first score's AUC minus the second's, on the same rows."""
    one, other = (Scored.of(y, score, patient, least=2).require_spread() for score in (first, second))
    gaps = placements(one.y, one.score) - placements(one.y, other.score)
    if np.allclose(gaps, 0):
        raise NotEstimable("both scores order the classes alike")
    return Difference.wald(gaps[one.y == 1].mean(), variance_of_class_means(gaps, one.y, one.patient) ** 0.5, level)


def compare_unpaired(first: tuple[ArrayLike, ...], second: tuple[ArrayLike, ...], level: float = 0.95) -> Difference:
    """The first AUC minus the second, each of `(y, score)` or `(y, score, patient)` from patients of its own.

    Student's t with Welch's degrees of freedom, as in pROC.
    """
    samples = [Scored.of(s[0], s[1], s[2] if len(s) > 2 else None, least=2) for s in (first, second)]
    variances = np.array([auc_variance(*rows) for rows in samples])
    if not variances.all():
        raise NotEstimable("the classes do not overlap in one group")
    value = area(samples[0].y, samples[0].score) - area(samples[1].y, samples[1].score)
    se = float(variances.sum() ** 0.5)
    freedom = se**4 / np.sum(variances**2 / [rows.patient.max() for rows in samples])
    margin = float(stdtrit(freedom, 1 - tail(level)) * se)
    p = float(2 * stdtr(freedom, -abs(value / se)))
    return Difference(value, value - margin, value + margin, se, value / se, p)


def bootstrap_auc(
    y: ArrayLike,
    score: ArrayLike,
    patient: ArrayLike | None = None,
    level: float = 0.95,
    replicates: int = 2000,
    seed: int = 0,
) -> Estimate:
    """The percentile interval, resampling patients within their class (benign, malignant or both).

    Rows are sorted once. A replicate is only a count per row, so its AUC is one running sum.
    """
    rows = Scored.of(y, score, patient, least=2).require_spread()
    value = area(rows.y, rows.score)
    if value in (0, 1):
        raise NotEstimable("the classes do not overlap, so every replicate is the same")
    kind = np.sign(np.bincount(rows.patient, rows.y)) + 2 * np.sign(np.bincount(rows.patient, 1 - rows.y))
    slot = np.argsort(np.argsort(kind, kind="stable"))[rows.patient]
    sizes = np.unique(kind, return_counts=True)[1]
    order = np.argsort(rows.score)
    cases, controls = order[rows.y[order] == 1], order[rows.y[order] == 0]
    below, up_to = (np.searchsorted(rows.score[controls], rows.score[cases], s) for s in ("left", "right"))
    rng, step, areas = np.random.default_rng(seed), max(_DRAWS_AT_ONCE // len(order), 1), []
    for done in range(0, replicates, step):
        counts = _resampled_counts(sizes, min(step, replicates - done), rng)
        running = np.zeros((len(counts), len(controls) + 1), np.int64)
        np.cumsum(counts.take(slot[controls], axis=1), axis=1, out=running[:, 1:])
        weights = counts.take(slot[cases], axis=1)
        beaten = running.take(below, axis=1) + running.take(up_to, axis=1)
        areas.append(np.einsum("ij,ij->i", weights, beaten) / (2 * weights.sum(axis=1) * running[:, -1]))
    low, high = np.quantile(np.concatenate(areas), [tail(level), 1 - tail(level)])
    return Estimate(value, float(low), float(high))


def _resampled_counts(sizes: Ints, replicates: int, rng: np.random.Generator) -> Ints:
    """How often each patient is drawn in each replicate; the strata lie side by side."""
    total, starts = int(sizes.sum()), np.cumsum(sizes) - sizes
    draws = np.hstack([rng.integers(a, a + n, (replicates, n)) for a, n in zip(starts, sizes, strict=True)])
    draws += np.arange(replicates)[:, None] * total
    return np.bincount(draws.ravel(), minlength=replicates * total).reshape(replicates, total)
