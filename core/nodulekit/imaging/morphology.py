"""Distances and connected parts of masks, in millimetres on any grid."""

import numpy as np
from scipy import ndimage

from nodulekit.imaging.geometry import Array
from nodulekit.jit import compiled

IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], [(1, 1), (0, 0), (0, 0)])
_TOUCHING = np.ones((3, 3, 3), bool)


def distance_to(mask: Array, spacing: Array, limit: float, axes: tuple[int, ...] = (2, 1, 0)) -> Array:
    """Each voxel's distance from the nearest one of the mask: exact up to `limit`, and beyond it too large.

    The limit makes this many times faster than SciPy's transform.
    """
    squares = np.where(mask, np.float32(0), np.float32(np.inf))
    for axis in axes:
        lines = np.ascontiguousarray(squares.swapaxes(0, axis))
        spread = _spread(lines.reshape(len(lines), -1), float(spacing[axis]), int(limit / spacing[axis]) + 1)
        squares = spread.reshape(lines.shape).swapaxes(0, axis)
    return np.sqrt(squares)


@compiled(fastmath={"nnan", "nsz"})
def _spread(squares: Array, step: float, reach: int) -> Array:
    """One pass of Saito and Toriwaki's transform (1994), down all columns at once."""
    result = squares.copy()
    for i in range(len(squares)):
        row = result[i]
        for j in range(max(i - reach, 0), min(i + reach + 1, len(squares))):
            other, extra = squares[j], np.float32(((i - j) * step) ** 2)
            for k in range(len(row)):
                row[k] = min(row[k], other[k] + extra)
    return result


def blurred_in_plane(image: Array, sigma_mm: float, spacing: Array) -> Array:
    return np.asarray(ndimage.gaussian_filter(image, sigma_mm / spacing * [0, 1, 1], mode="nearest", truncate=3))


def ball_radius(mask: Array, spacing: Array) -> float:
    """That of a ball with the mask's volume."""
    return float(np.cbrt(np.count_nonzero(mask) * spacing.prod() * 3 / (4 * np.pi)))


def filled_in_plane(mask: Array) -> Array:
    """With whatever it encloses in a slice, since air bronchograms and cavities belong to a nodule."""
    gaps, count = ndimage.label(~mask, IN_PLANE)
    enclosed = np.ones(count + 1, bool)
    for edge in (gaps[:, 0], gaps[:, -1], gaps[:, :, 0], gaps[:, :, -1]):
        enclosed[edge] = False
    return np.asarray(mask | enclosed[gaps])


def part_with(mask: Array, voxel: tuple[int, ...]) -> Array:
    """The voxels that are joined to this one by their faces."""
    parts, _ = ndimage.label(mask)
    return np.asarray((parts == parts[voxel]) & mask)


def largest_part(mask: Array) -> Array:
    parts, _ = ndimage.label(mask, _TOUCHING)
    return np.asarray(parts == np.bincount(parts[mask]).argmax())
