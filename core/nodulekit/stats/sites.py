"""One AUC from those of several sites."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nodulekit.stats.estimates import Estimate, NotEstimable, Scored, normal_quantile, variance_of_class_means
from nodulekit.stats.roc import area, placements, score_interval


class CombinedAuc(NamedTuple):
    auc: Estimate
    between_sd: float
    """The standard deviation of the sites' true AUCs, beyond what chance explains."""
    lowest: float
    highest: float
    sites: int


def combine_aucs(samples: Sequence[tuple[ArrayLike, ...]], level: float = 0.95) -> CombinedAuc:
    """The mean of the AUCs within sites, each given as `(y, score)` or `(y, score, patient)`.

    No nodule is compared with another site's, so the sites' prevalence and calibration do not matter. A site with m
    malignant and n benign patients weighs mn / (m + n); weights from its variance would favour small sites with lucky
    AUCs. The interval is that of random effects (DerSimonian and Kacker, Contemp Clin Trials 28:105, 2007).
    """
    sites = [Scored.of(own[0], own[1], own[2] if len(own) > 2 else None, least=2) for own in samples]
    if not sites:
        raise NotEstimable("no site has two patients of each class")
    areas = np.array([area(site.y, site.score) for site in sites])
    variances = np.array([variance_of_class_means(placements(y, score), y, patient) for y, score, patient in sites])
    benign, malignant = np.transpose([site.patients_by_class for site in sites])
    weights = benign * malignant / (benign + malignant)
    weights /= weights.sum()
    mean, between = float(np.clip(weights @ areas, areas.min(), areas.max())), 0.0
    if len(sites) > 1:
        by_chance = (weights * (1 - weights)) @ variances
        between = max(float((weights @ (areas - mean) ** 2 - by_chance) / (1 - weights @ weights)), 0.0)
    z = normal_quantile(level)
    if margin := z * float(weights**2 @ (variances + between)) ** 0.5:
        estimate = Estimate(mean, max(mean - margin, 0.0), min(mean + margin, 1.0))
    else:
        estimate = score_interval(mean, int(benign.sum()), int(malignant.sum()), z)
    return CombinedAuc(estimate, between**0.5, float(areas.min()), float(areas.max()), len(sites))
