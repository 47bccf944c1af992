"""What the measures and a plugin's shape features both need of a mask's outline."""

import numpy as np

from nodulekit.imaging.geometry import Array
from nodulekit.jit import compiled


def with_rim(mask: Array) -> Array:
    """A mask with one empty voxel added on every side, several times faster than `np.pad`."""
    padded = np.zeros([size + 2 for size in mask.shape], mask.dtype)
    padded[1:-1, 1:-1, 1:-1] = mask
    return padded


@compiled()
def longest_chord(points: Array, across: int) -> tuple[float, int, int]:
    """Its length and ends, which share the coordinate `across` (-1 for none) that points are sorted by."""
    longest, ends, start = 0.0, (0, 0), 0
    for i in range(len(points)):
        if across >= 0 and points[i, across] != points[start, across]:
            start = i
        z, y, x = points[i, 0], points[i, 1], points[i, 2]
        for j in range(start, i):
            square = (z - points[j, 0]) ** 2 + (y - points[j, 1]) ** 2 + (x - points[j, 2]) ** 2
            if square > longest:
                longest, ends = square, (j, i)
    return np.sqrt(longest), ends[0], ends[1]
