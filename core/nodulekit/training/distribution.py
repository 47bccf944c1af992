"""A few rounded percentiles of each feature, with the number of rows below each."""

from collections.abc import Sequence

import numpy as np

from nodulekit.advice.drift import count_below, row_weight
from nodulekit.schema.card import CardFeature
from nodulekit.schema.features import Floats, Ints, Records, Values, is_present
from nodulekit.schema.summaries import Distribution
from nodulekit.steps import MIN_PATIENTS
from nodulekit.training.order_statistics import AROUND, DOWNWARD, last_ranks, pooled, rounded

_SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def describe_distribution(values: Values, features: Sequence[CardFeature], patient: Ints) -> Distribution | None:
    """The knots are of each patient's first row, and the counts of all rows, as a batch has them. Records have none."""
    if isinstance(values, Records) or not len(rows := np.flatnonzero(is_present(values))):
        return None
    ordered = np.sort(values[rows[np.unique(patient[rows], return_index=True)[1]]], axis=0)
    totals = (~np.isnan(ordered)).sum(axis=0)
    last = last_ranks(ordered)
    inward = np.minimum(MIN_PATIENTS, last // 2)
    ranks = np.clip(np.round(_SHARES[:, None] * last).astype(np.int64), inward, last - inward)
    percentiles = np.array([pooled(ordered, rank, AROUND) for rank in ranks])
    # A knot at a tied maximum would divide no one.
    lower_values = (ordered < ordered[last, np.arange(len(last))]).sum(axis=0)
    under_top = pooled(ordered, np.maximum(lower_values - 1, 0), DOWNWARD)
    width = percentiles[3] - percentiles[1]
    knots = _blurred(np.minimum(percentiles, under_top), width)
    kept = tuple(map(_dividing, knots.T.tolist(), count_below(ordered, knots).T.tolist(), totals.tolist()))
    counts = tuple(
        _counts(column, own) if patients >= MIN_PATIENTS else (0,)
        for column, own, patients in zip(values[rows].T, kept, totals.tolist(), strict=True)
    )
    medians = _blurred(percentiles[2:3], width)[0]
    typical = tuple(_typical(f, ordered[: totals[at], at], medians[at]) for at, f in enumerate(features))
    return Distribution(typical=typical, knots=kept, counts=counts, row_weight=row_weight(patient[rows].tolist()))


def _blurred(percentiles: Floats, width: Floats) -> Floats:
    """To two digits of the value or of the interquartile range, whichever is finer."""
    return np.array(
        [rounded(row, np.minimum(np.abs(row), np.where(width > 0, width, np.inf)), np.rint) for row in percentiles]
    )


def _dividing(knots: list[float], below: list[float], total: int) -> tuple[float, ...]:
    """The knots that leave enough patients on either side."""
    kept, passed = [], 0.0
    for knot, count in zip(knots, below, strict=True):
        if min(count - passed, total - count) >= MIN_PATIENTS:
            kept.append(knot)
            passed = count
    return tuple(kept)


def _counts(column: Floats, knots: Sequence[float]) -> tuple[int, ...]:
    known = column[~np.isnan(column)]
    return (*map(int, count_below(known, np.array(knots))), len(known))


def _typical(feature: CardFeature, values: Floats, median: float) -> float | None:
    if feature.categories is None:
        return float(median) if len(values) >= 2 * MIN_PATIENTS - 1 else None
    patients = np.bincount(values[values >= 0].astype(np.int64), minlength=1)
    return float(patients.argmax()) if patients.max() >= MIN_PATIENTS else None
