"""The image and mask that features are computed on: the scan near the nodule, resampled if asked."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nodulekit.imaging import Array, Box, Grid, Nodule, Patch
from nodulekit_radiomics.features.filters import along
from nodulekit_radiomics.limits import Unmeasurable
from nodulekit_radiomics.parameters import Settings

MAX_REGION_VOXELS = 1 << 26


class Region(NamedTuple):
    image: Array
    mask: Patch
    spacing: Array


def cropped(nodule: Nodule, box: Box) -> Region:
    _check_size(box.shape)
    mask = Patch(nodule.mask.values, nodule.mask.start - box.start)
    return Region(nodule.read(box), mask, nodule.grid.spacing)


def resampled(nodule: Nodule, settings: Settings, like_pyradiomics: bool) -> Region:
    """On PyRadiomics' grid, which starts at the scan's first corner and reaches `padDistance` past the mask.

    `like_pyradiomics` repeats three of its habits: rounding errors settle which voxel is nearest in a tie, what
    lies past the scan's end is 0, and the image keeps its number type, so whole numbers are truncated.
    """
    grid, box = nodule.grid, nodule.mask.box
    asked = np.array(settings.resampledPixelSpacing)[::-1]
    spacing = np.where((asked == 0) | ((box.shape == 1) & like_pyradiomics), grid.spacing, asked)
    if np.allclose(grid.spacing, spacing):
        return cropped(nodule, box.grown(settings.padDistance, grid.shape))

    ratio, slack = grid.spacing / spacing, 0 if like_pyradiomics else 1e-3
    first = np.floor((box.start - 0.5) * ratio - settings.padDistance + slack).clip(0)
    last = np.ceil((box.stop - 0.5) * ratio + settings.padDistance - slack)
    shape = np.minimum(last, np.ceil(grid.shape * ratio - slack) - 1) - first + 1
    _check_size(shape)
    start = 0.5 * (spacing - grid.spacing) / grid.spacing + first / ratio
    positions = [_positions(grid, axis, start[axis], spacing[axis], int(shape[axis])) for axis in range(3)]
    nearest = [np.floor(at + 0.5 + slack).astype(int) for at in positions]

    inside = [np.flatnonzero((at >= box.start[i]) & (at < box.stop[i])) for i, at in enumerate(nearest)]
    mask = nodule.mask.values[np.ix_(*(nearest[i][at] - box.start[i] for i, at in enumerate(inside)))]
    if not mask.any():
        raise Unmeasurable("the mask vanishes when it is resampled; choose a finer resampledPixelSpacing")

    # A spline feels a voxel 18 steps away at 1e-10, which can still change a truncated value.
    covered = Box(np.array([at[0] for at in nearest]), np.array([at[-1] + 1 for at in nearest]))
    source = covered.grown(18 if like_pyradiomics else 3, grid.shape)
    _check_size(source.shape)
    stored = nodule.read(source)
    image = stored.astype(float)
    for axis in np.argsort(ratio).tolist():
        at = nearest[axis] if settings.interpolator == "sitkNearestNeighbor" else positions[axis]
        matrix = _interpolation(at - source.start[axis], source.shape[axis], settings.interpolator == "sitkBSpline")
        if like_pyradiomics:
            matrix[nearest[axis] >= grid.shape[axis]] = 0
        image = along(axis, matrix, image)
    if like_pyradiomics:
        if stored.dtype.kind != "f":
            image = image.clip(np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max)
        image = image.astype(stored.dtype)
    return Region(image, Patch(mask, np.array([at[0] for at in inside])).trimmed(), spacing)


def _positions(grid: Grid, axis: int, start: float, spacing: float, count: int) -> Array:
    """The new voxels' centres as indices of the old, by way of patient space as in ITK, step for step."""
    origin = grid.origin @ grid.directions[axis]
    points = spacing * np.arange(count + 1) + (start * grid.spacing[axis] + origin)
    indices = (points - origin) * (1 / grid.spacing[axis])
    if axis == 2:
        indices = indices[0] + np.arange(count + 1) / count * (indices[-1] - indices[0])
    return np.asarray(indices[:-1])


def _interpolation(positions: Array, size: int, cubic: bool) -> Array:
    """The matrix from a line of `size` voxels to its values at `positions`."""
    if cubic:
        return np.asarray(_spline_weights(positions, size) @ _spline_coefficients(size))
    return np.asarray((1 - np.abs(positions.clip(0, size - 1)[:, None] - np.arange(size))).clip(0))


def _spline_weights(positions: Array, size: int) -> Array:
    """The cubic B-spline at each position, with the line mirrored at its ends (Unser 1999)."""
    knots = np.floor(positions).astype(int)[:, None] + np.arange(-1, 3)
    distance = np.abs(positions[:, None] - knots)
    weights = ((2 - distance) ** 3 - 4 * (1 - distance).clip(0) ** 3) / 6
    period = max(2 * size - 2, 1)
    matrix = np.zeros((len(positions), size))
    np.add.at(matrix, (np.arange(len(positions))[:, None], np.minimum(knots % period, -knots % period)), weights)
    return matrix


@lru_cache(maxsize=128)
def _spline_coefficients(size: int) -> Array:
    return np.linalg.inv(_spline_weights(np.arange(size), size))


def _check_size(shape: Array) -> None:
    if shape.astype(float).prod() > MAX_REGION_VOXELS:
        sizes = " x ".join(f"{size:g}" for size in shape[::-1])
        raise Unmeasurable(
            f"the mask and its margin span {sizes} voxels, past the limit of "
            f"{MAX_REGION_VOXELS:,}; check that it marks one nodule, or resample more coarsely"
        )
