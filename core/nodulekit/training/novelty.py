"""The usual ranges of the training data, and limits for "unlike it" that few of its own rows would pass."""

import math

import numpy as np

from nodulekit.export.guards import Ranges, is_size
from nodulekit.schema.card import CardFeature, Novelty
from nodulekit.schema.features import Bools, Floats, Ints
from nodulekit.training.order_statistics import inner_range, last_ranks, rounded

FALSE_ALARMS = 0.016
"""The share of ordinary rows that all modalities' tests may flag together."""
MIN_DISTANCE = 0.5
MIN_DISTANCE_BELOW = 0.1
_FURTHEST_UNSEEN_SIZE = 0.25
_TESTS = 4
"""Those that ordinary rows can fail: a negative value, or a 2 among 0 and 1, is next to never ordinary."""
_TAIL = 0.01
_TAIL_ROWS = 8
_STRAY_ZEROS = 0.002


def describe_ranges(
    values: Floats, features: tuple[CardFeature, ...], patient: Ints, folds: Ints, modalities: int
) -> tuple[tuple[CardFeature, ...], Novelty]:
    """The features with their ranges, and limits set on rows that were held out from those ranges."""
    values = np.where([f.categories is None for f in features], values, np.nan)
    is_linear = np.array([feature.scale == "linear" for feature in features])
    ranges, sizes = _usual_ranges(values, patient, is_linear), np.array([is_size(feature) for feature in features])
    held_out = []
    for fold in np.unique(folds):
        others = _usual_ranges(values[folds != fold], patient[folds != fold], is_linear)
        held_out.append(_strangeness(values[folds == fold], others, sizes))
    distance, below, size_below, outside, negatives, nonbinary = np.hstack(held_out)
    rate = FALSE_ALARMS / _TESTS / modalities
    described = tuple(
        feature.model_copy(update={name: column[at].item() for name, column in ranges._asdict().items()})
        if np.isfinite(ranges.low[at])
        else feature
        for at, feature in enumerate(features)
    )
    novelty = Novelty(
        distance=float(f"{max(_rarely_passed(distance, rate), MIN_DISTANCE):.2g}"),
        below=_limit_below(below, rate),
        size_below=_limit_for_sizes(size_below, rate),
        outside=max(math.ceil(_rarely_passed(outside, rate)), 2),
        negatives=math.ceil(_rarely_passed(negatives, rate)),
        nonbinary=math.ceil(_rarely_passed(nonbinary, rate)),
    )
    return described, novelty


def _usual_ranges(values: Floats, patient: Ints, is_linear: Bools) -> Ranges:
    """The 1st and 99th percentiles, at least a few patients in from each end, rounded outward."""
    no_one = np.full(values.shape[1], np.nan)
    ordered = np.sort(np.vstack([values[np.unique(patient, return_index=True)[1]], no_one]), axis=0)
    low, high = inner_range(ordered, _TAIL)
    median = ordered[last_ranks(ordered) // 2, np.arange(len(low))]
    # A log scale would stretch the step from 0 to 1 of a small count, and then let nearly any value pass.
    is_small_count = (low == 0) & (high < 10 * np.where(values > 0, values, np.inf).min(axis=0, initial=np.inf))
    skewed = (low >= 0) & (high - median > 2 * (median - low)) & ~is_small_count
    width = np.where(high > low, high - low, np.abs(high))
    low = rounded(low, np.where(low > 0, np.minimum(width, low), width), np.floor)
    high = rounded(high, width, np.ceil)
    binary = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0) & ~np.isnan(low)
    positive = is_linear & (low > 0) & (high > low) & ((values <= 0).sum(axis=0) <= _STRAY_ZEROS * len(values))
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    return Ranges(low, high, skewed, binary, positive)


def _strangeness(values: Floats, ranges: Ranges, sizes: Bools) -> Floats:
    """Per row, the statistics that `Novelty` limits."""
    low, high, scaled = (ranges.scaled(part) for part in (ranges.low, ranges.high, values))
    measurable = np.isfinite(low) & (high > low)
    beyond = np.maximum(low - scaled, scaled - high)[:, measurable] / (high - low)[measurable]
    distances = [beyond, *(_under(values, ranges, ranges.positive & kind) for kind in (~sizes, sizes))]
    outside = (values < ranges.low) | (values > ranges.high)
    negative = (values < 0) & (ranges.low >= 0)
    counts = [cells.sum(axis=1) for cells in (outside, negative, (values > 1) & ranges.binary)]
    return np.array([*(np.fmax.reduce(cells, axis=1, initial=0) for cells in distances), *counts])


def _under(values: Floats, ranges: Ranges, columns: Bools) -> Floats:
    """How far these positive columns lie under their ranges, in widths on a log scale."""
    low, high = ranges.low[columns], ranges.high[columns]
    with np.errstate(divide="ignore"):
        return np.asarray((np.log(low) - np.log(np.maximum(values[:, columns], 0))) / np.log(high / low))


def _limit_below(distance: Floats, rate: float) -> float | None:
    """None where ordinary rows reach zero, so that the columns only seemed to be positive."""
    finite = distance[np.isfinite(distance)]
    if len(distance) - len(finite) > max(rate * len(distance), 1):
        return None
    return float(f"{max(_rarely_passed(finite, rate), MIN_DISTANCE_BELOW):.2g}")


def _limit_for_sizes(distance: Floats, rate: float) -> float | None:
    """A size in cm lies only just under a range in mm, so this limit goes little past the rows that were seen."""
    if (limit := _limit_below(distance, rate)) is None:
        return None
    furthest_seen = math.ceil(100 * distance[np.isfinite(distance)].max()) / 100
    return min(limit, max(furthest_seen, _FURTHEST_UNSEEN_SIZE))


def _rarely_passed(statistic: Floats, rate: float) -> float:
    """The conformal quantile. With too few rows for it, an exponential tail is carried on past the largest value."""
    ordered, rank = np.sort(statistic), math.ceil((len(statistic) + 1) * (1 - rate))
    if rank <= len(ordered):
        return float(ordered[rank - 1])
    tail = ordered[-_TAIL_ROWS:]
    further = (tail - tail[0]).mean() * -math.log((len(ordered) + 1) * rate)
    return float(max(1.5 * ordered[-1], ordered[-1] + further))
