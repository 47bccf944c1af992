"""Summaries of a table of counts, shared by the feature classes."""

import numpy as np

from nodulekit.imaging import Array
from nodulekit.jit import compiled


def entropy_terms(most: int) -> Array:
    """`c log2 c` for every count up to `most`. Looking it up is much cheaper than the logarithm."""
    counts = np.arange(most + 1.0)
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))


@compiled(fastmath=True)
def entropy(counts: Array, terms: Array) -> float:
    """Shannon entropy in bits."""
    total, weighted = 0, 0.0
    for count in counts:
        total += count
        weighted += terms[count]
    return float((terms[total] - weighted) / total)


@compiled(fastmath=True)
def moments(values: Array, counts: Array) -> tuple[float, float, float, float]:
    """The mean and the second, third and fourth central moments."""
    total = mean = second = third = fourth = 0.0
    for i in range(len(counts)):
        total += counts[i]
        mean += counts[i] * values[i]
    mean /= total
    for i in range(len(counts)):
        deviation = values[i] - mean
        square = counts[i] * deviation * deviation
        second += square
        third += square * deviation
        fourth += square * deviation * deviation
    return mean, second / total, third / total, fourth / total


@compiled(fastmath=True)
def sum_of_squares(counts: Array) -> float:
    total = 0.0
    for count in counts:
        total += float(count) * count
    return total
