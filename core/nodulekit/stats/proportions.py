"""Intervals for a proportion."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit, gammaln
from scipy.stats import binom, binomtest
from statsmodels.stats.proportion import proportion_confint

from nodulekit.errors import InputError
from nodulekit.stats.estimates import Estimate, NotEstimable, Scored, as_numbers, patient_numbers, tail
from nodulekit.stats.prevalence import log_odds_shift, shifted

Method = Literal["wilson", "wilson_continuity", "wilson_poisson", "clopper_pearson", "sterne"]


def proportion(count: float, total: float, method: Method = "wilson", level: float = 0.95) -> Estimate:
    """`wilson_poisson` widens Wilson's interval where the count is one from either end, as R's Hmisc does."""
    if not 0 <= count <= total:
        raise InputError(f"the count {count} must lie between 0 and its total, {total}")
    if not total:
        raise NotEstimable("no nodule")
    alpha, x, n = 2 * tail(level), round(count), round(total)
    if method == "sterne":
        low, high = _sterne_lower(x, n, alpha), 1 - _sterne_lower(n - x, n, alpha)
    elif method == "wilson_continuity":
        low, high = binomtest(x, n).proportion_ci(level, "wilsoncc")
    elif method in ("wilson", "wilson_poisson", "clopper_pearson"):
        low, high = proportion_confint(count, total, alpha, "beta" if method == "clopper_pearson" else "wilson")
    else:
        raise InputError(f"no interval is called {method!r}; use wilson, clopper_pearson or sterne")
    if method == "wilson_poisson":
        low = -np.log(level) / n if x == 1 else low
        high = 1 + np.log(level) / n if x == n - 1 else high
    value = float(count / total)
    return Estimate(value, min(float(low), value), max(float(high), value))


def _sterne_lower(x: int, n: int, alpha: float) -> float:
    """The least p at which the outcomes no likelier than x have probability over alpha (Biometrika 41:275, 1954).

    That probability jumps where an outcome k becomes as likely as x, and has no peak between two jumps.
    """
    if x == 0:
        return 0.0
    k = np.arange(x)
    jumps = expit((gammaln(x + 1) + gammaln(n - x + 1) - gammaln(k + 1) - gammaln(n - k + 1)) / (x - k))
    first = int(np.argmax(binom.cdf(k, n, jumps) + binom.sf(x - 1, n, jumps) > alpha))

    def excess(p: float) -> float:
        return float(binom.cdf(first - 1, n, p) + binom.sf(x - 1, n, p) - alpha)

    if excess(jumps[first]) <= 0:
        return float(jumps[first])
    return float(brentq(excess, jumps[first - 1] if first else 0, jumps[first], xtol=1e-14))


def effective_counts(hits: ArrayLike, patient: ArrayLike | None = None) -> tuple[float, float]:
    """The count and total, each over the design effect of patients with several rows (Rao and Scott, 1992)."""
    if not np.isin(hit := as_numbers(hits, "row"), (0, 1)).all():
        raise InputError("every row must be true or false; leave out those that are unknown")
    member = patient_numbers(patient, len(hit))
    sizes = np.bincount(member)
    if len(sizes) == len(hit):
        return float(hit.sum()), float(len(hit))
    mean, whole_patients = hit.mean(), float(sizes @ sizes) / len(hit)
    if mean in (0, 1) or len(sizes) < 2:  # nothing shows how alike a patient's rows are, so assume fully
        effect = whole_patients
    else:
        residuals = np.bincount(member, hit - mean)
        effect = max(float(residuals @ residuals) / (len(hit) * mean * (1 - mean)), 1)
    return float(hit.sum() / effect), float(len(hit) / effect)


def share(
    hits: ArrayLike, patient: ArrayLike | None = None, method: Method = "wilson", level: float = 0.95
) -> Estimate:
    """The proportion of rows that are true."""
    return proportion(*effective_counts(hits, patient), method, level)


def share_malignant(
    y: ArrayLike,
    among: ArrayLike,
    patient: ArrayLike | None = None,
    prevalence: float | None = None,
    level: float = 0.95,
) -> Estimate:
    """The share of cancers among the chosen rows, in a population in which all rows have this `prevalence`."""
    rows = Scored.of(y, among, patient, least=0)
    chosen = rows.score == 1
    sampled = share(rows.y[chosen], rows.patient[chosen], level=level)
    return Estimate(*shifted(sampled, log_odds_shift(rows.y, prevalence)).tolist())
