"""Features of a matrix of grey level by size: runs, zones and dependences (IBSI manual, 3.7, 3.8, 3.11)."""

import numpy as np

from nodulekit.imaging import Array
from nodulekit.jit import compiled
from nodulekit_radiomics.features.distributions import moments, sum_of_squares


@compiled(fastmath=True)
def size_features(counts: Array, sizes: Array, greys: Array, voxels: int, terms: Array) -> tuple[float, ...]:
    """The sixteen shared features. `counts[j, i]` groups have size `sizes[j]` and level `greys[i]`."""
    by_grey, by_size = np.zeros(len(greys), np.int64), np.zeros(len(sizes), np.int64)
    small = large = low = high = small_low = small_high = large_low = large_high = weighted = 0.0
    for j in range(len(sizes)):
        groups, dark, bright = 0, 0.0, 0.0
        for i in range(len(greys)):
            count, square = counts[j, i], float(greys[i]) ** 2
            by_grey[i] += count
            groups += count
            dark += count / square
            bright += count * square
            weighted += terms[np.uint32(count)]
        by_size[j] = groups
        square = float(sizes[j]) ** 2
        small, large = small + groups / square, large + groups * square
        low, high = low + dark, high + bright
        small_low, small_high = small_low + dark / square, small_high + bright / square
        large_low, large_high = large_low + dark * square, large_high + bright * square
    total = by_size.sum()
    grey_spread, size_spread = sum_of_squares(by_grey) / total, sum_of_squares(by_size) / total
    return (
        small / total,
        large / total,
        low / total,
        high / total,
        small_low / total,
        small_high / total,
        large_low / total,
        large_high / total,
        grey_spread,
        grey_spread / total,
        moments(greys, by_grey)[1],
        size_spread,
        size_spread / total,
        moments(sizes, by_size)[1],
        (terms[total] - weighted) / total,
        total / voxels,
    )
