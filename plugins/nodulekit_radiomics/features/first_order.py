"""Statistics of the intensities, whatever their place (IBSI reference manual, sections 3.3 and 3.4)."""

import numpy as np

from nodulekit.imaging import Array
from nodulekit.jit import compiled
from nodulekit_radiomics.features.distributions import entropy, moments, sum_of_squares


@compiled(fastmath=True)
def first_order_features(
    ordered: Array, histogram: Array, shift: float, voxel_volume: float, terms: Array
) -> tuple[float, ...]:
    """`names.FIRST_ORDER`, from the sorted intensities and the voxel count of each grey level."""
    count = len(ordered)
    low, high = _percentile(ordered, 0.1), _percentile(ordered, 0.9)
    mean, variance, third, fourth = moments(ordered, np.ones(count))
    flat = ordered[0] == ordered[-1]
    first, last = 0, count
    while ordered[first] < low:
        first += 1
    while ordered[last - 1] > high:
        last -= 1
    mean_square = variance + (mean + shift) ** 2
    return (
        ordered[0],
        low,
        _percentile(ordered, 0.5),
        high,
        ordered[-1],
        _percentile(ordered, 0.75) - _percentile(ordered, 0.25),
        ordered[-1] - ordered[0],
        mean,
        variance,
        np.sqrt(variance),
        0.0 if flat else third / variance**1.5,
        0.0 if flat else fourth / variance**2,
        _mean_deviation(ordered),
        _mean_deviation(ordered[first:last]) if first < last else np.nan,
        mean_square * count,
        mean_square * count * voxel_volume,
        np.sqrt(mean_square),
        entropy(histogram, terms),
        sum_of_squares(histogram) / count**2,
    )


@compiled()
def _percentile(ordered: Array, share: float) -> float:
    """With linear interpolation between ranks, as in NumPy."""
    rank = share * (len(ordered) - 1)
    below = int(rank)
    above = min(below + 1, len(ordered) - 1)
    return float(ordered[below] + (rank - below) * (ordered[above] - ordered[below]))


@compiled(fastmath=True)
def _mean_deviation(values: Array) -> float:
    mean = values.sum() / len(values)
    total = 0.0
    for value in values:
        total += abs(value - mean)
    return total / len(values)
