"""Whether a batch is distributed like the patients that the scorer knows, feature by feature.

The shares of patients below each knot, and between knots, are compared by the likelihood ratio of a 2 x 2 table.
By Chernoff's bound a ratio of r or more has a chance under 2 / r, and that is shared out over all comparisons.
A patient's rows may be all alike, so together they are worth no more than one.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nodulekit.schema.card import CardFeature, ModelCard
from nodulekit.schema.features import Floats, Values, is_present
from nodulekit.schema.summaries import Distribution

FALSE_ALARMS = 0.05
MIN_PATIENTS = 5
MIN_GAP = 0.1
"""A share must differ by this much: in a large batch, even a trivial difference is significant."""
_MOST_ROWS = 2000
_NAMED = 5
_KNOTS = 5
_TINY = 1e-12
_SPANS = np.array([(0, 1), (0, 2), (0, 3), (0, 4), (0, 5), (1, 5), (2, 4)]).T
"""Each comparison's lower and upper knot, from 1; 0 is no lower limit. The last two see a change of spread."""


class Drift(NamedTuple):
    """One modality that differs."""

    modality: str
    features: tuple[str, ...]
    """All that differ, the clearest first."""
    message: str


def find_drift(card: ModelCard, inputs: Mapping[str, Values], patients: Sequence[str]) -> list[Drift]:
    """`inputs` are in the card's layout."""
    summaries = {name: summary for name in inputs if (summary := card.modalities[name].distribution)}
    if len(patients) < MIN_PATIENTS or not summaries:
        return []
    comparisons = _SPANS.shape[1] * sum(len(summary.knots) for summary in summaries.values())
    spread = np.linspace(0, len(patients) - 1, min(len(patients), _MOST_ROWS)).round().astype(np.int64)
    found = []
    for name, summary in summaries.items():
        rows = spread[is_present(inputs[name][spread])]
        if summary.row_weight is None:
            rows = np.array(list({patients[row]: row for row in rows[::-1]}.values()), np.int64)
        values = np.asarray(inputs[name])[rows]
        evidence = _evidence(values, row_weight(patients[row] for row in rows), summary)
        drifted = np.flatnonzero(evidence > np.log(2 * comparisons / FALSE_ALARMS))
        if len(drifted):
            order = drifted[np.argsort(-evidence[drifted], kind="stable")].tolist()
            found.append(_describe(name, card.modalities[name].features, summary, values, order))
    return found


def row_weight(patients: Iterable[Hashable]) -> float:
    """From each row's patient: the effective number of patients (Kish, 1965) over the number of rows."""
    sizes = Counter(patients).values()
    return sum(sizes) / max(sum(size**2 for size in sizes), 1)


def count_below(values: Floats, knots: Floats) -> Floats:
    """For each row of `knots`, the values at or below it. A unit's conversion must not push a tie over."""
    return np.array([(values <= row).sum(axis=0) for row in knots + 1e-9 * np.abs(knots)], float)


def _evidence(values: Floats, weight: float, summary: Distribution) -> Floats:
    """Per feature, the largest log likelihood ratio among the comparisons whose gap matters."""
    knots = np.array([_padded(own or (np.inf,)) for own in summary.knots]).T
    known = np.array([_padded(own[:-1] or own) for own in summary.counts]).T
    known_total, total = np.array([own[-1] for own in summary.counts]), (~np.isnan(values)).sum(axis=0)
    new, old = (
        np.diff(np.pad(counts, ((1, 0), (0, 0)))[_SPANS], axis=0)[0] for counts in (count_below(values, knots), known)
    )
    new, total = new * weight, total * weight
    old, known_total = old * (summary.row_weight or 1), known_total * (summary.row_weight or 1)
    ratio = _log_likelihood(new, total) + _log_likelihood(old, known_total)
    ratio -= _log_likelihood(new + old, total + known_total)
    gap = np.abs(new / np.maximum(total, _TINY) - old / np.maximum(known_total, _TINY))
    return np.asarray(np.where((gap >= MIN_GAP) & (total >= MIN_PATIENTS), ratio, 0).max(axis=0))


def _padded(entries: tuple[float, ...]) -> tuple[float, ...]:
    return (entries + entries[-1:] * _KNOTS)[:_KNOTS]


def _log_likelihood(count: Floats, total: Floats) -> Floats:
    """Of a binomial at its best fit."""
    parts = np.array([count, total - count])
    return np.asarray((parts * np.log(np.maximum(parts, _TINY) / np.maximum(total, _TINY))).sum(axis=0))


def _describe(
    modality: str, features: Sequence[CardFeature], summary: Distribution, values: Floats, drifted: list[int]
) -> Drift:
    changes = [_change(features[at], values[:, at], summary.typical[at]) for at in drifted[:_NAMED]]
    if len(drifted) > _NAMED:
        changes.append(f"and {len(drifted) - _NAMED} more")
    known = "the cohort that the scorer was adapted to" if summary.local else "the training data"
    return Drift(
        modality,
        tuple(features[at].name for at in drifted),
        f"{modality} has drifted from {known} in {len(drifted)} of {len(features)} features: {', '.join(changes)}. "
        "Look for a wrong unit, a new scanner or reagent lot, or another kind of patient: the risks may not hold",
    )


def _change(feature: CardFeature, values: Floats, typical: float | None) -> str:
    if feature.categories is not None or typical is None:
        return f"{feature.name!r} (other shares of its categories)"
    if max((values < typical).sum(), (values > typical).sum()) < 0.6 * (~np.isnan(values)).sum():
        return f"{feature.name!r} (another spread around the median)"
    median = float(np.nanquantile(values, 0.5, method="lower"))
    return f"{feature.name!r} (median {median:.4g}, was {typical:.4g})"
