"""Moves the edge of a click's rough mask to where radiologists draw it.

A voxel near the rough mask belongs to the nodule if a weighted sum of a few signs is positive. Spicules are then
followed for a length that grows with the nodule. `tests/benchmarks/bench_click.py` fits the weights.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nodulekit.imaging.geometry import Array, Box, Patch
from nodulekit.imaging.morphology import (
    IN_PLANE,
    ball_radius,
    blurred_in_plane,
    distance_to,
    filled_in_plane,
    largest_part,
)
from nodulekit.imaging.nodule_types import lung_among, type_of

FAINTEST_HU = 80  # above the surrounding lung
WEIGHTS = {
    "constant": -1.07,
    "relative density": 1.0,
    "density": 0.61,
    "fading outwards": 0.8,
    "distance": -0.66,
    "in the rough mask": 0.16,
    "in wide ground glass": 7.23,
    "in an irregular nodule": 0.77,
}
_SURROUNDINGS_MM = 10.0
_CLEAR_MM = 2.0  # beyond the nodule's blur
_MAD_TO_SD = 1.48
_FAINT_HU = 400  # above the lung; a denser nodule has no haze
_HAZE_HU = 80  # what is denser counts no more, so that a vessel is not taken for haze
_HAZE_MM = 1.5
_WIDE_RADIUS_MM = 10.0
_WALL_BLUR_MM = 1.5
_SPICULE_HU = 400  # above the surrounding lung
_SPICULE_FREE_RADIUS_MM = 7.0  # what leaves a smaller round nodule is a vessel
_SPICULE_LENGTH = 0.5  # for each further mm of radius
_LONGEST_SPICULE_MM = 6.0


class Surroundings(NamedTuple):
    """A rough mask and the tissue round it."""

    box: Box
    spacing: Array
    rough: Array
    wall: Array
    above_lung: Array  # in HU
    contrast: float  # the nodule's own HU above the lung
    radius: float  # of a ball with the rough mask's volume
    thickness: float  # the radius of the largest ball inside the rough mask


def refined(image: Array, rough: Array, wall: Array, spacing: Array) -> Array:
    """A better mask on the same axial voxels."""
    near = surroundings(image, rough, wall, spacing)
    inside = sum(WEIGHTS[name] * sign for name, sign in signs(near).items()) > 0
    mask = filled_in_plane(_joined_in_plane(inside | _spicules(near), near.rough))
    if not mask.any():
        return rough
    return Patch(largest_part(mask), near.box.start).pasted(Box(np.zeros(3, int), np.array(rough.shape)))


def surroundings(image: Array, rough: Array, wall: Array, spacing: Array) -> Surroundings:
    box = Box.around(rough).grown(_SURROUNDINGS_MM / spacing, np.array(rough.shape))
    image, rough = image[box.slices], rough[box.slices]
    aerated, lung = lung_among(image, distance_to(rough, spacing, _CLEAR_MM) > _CLEAR_MM)
    contrast = max(_own_attenuation(image, rough, spacing) - lung, FAINTEST_HU)
    # The fainter the nodule is against the noise, the more the image is smoothed.
    grain = image - blurred_in_plane(image, 1.5, spacing)
    noise = _MAD_TO_SD * float(np.median(np.abs(grain[aerated]))) if aerated.any() else 0.0
    smooth = blurred_in_plane(image, min(0.2 + 1.5 * noise / contrast, 1.5), spacing)
    radius = ball_radius(rough, spacing)
    thickness = min(float(distance_to(~rough, spacing, radius).max()), radius)
    return Surroundings(box, spacing, rough, wall[box.slices], smooth - lung, contrast, radius, thickness)


def _own_attenuation(image: Array, rough: Array, spacing: Array) -> float:
    """A part-solid nodule ends where its ground glass does, and a calcified one where its soft tissue does."""
    typed = type_of(image, rough, spacing)
    outermost = rough & ~typed.dense if typed.nodule_type == "part-solid" else rough
    return min(float(np.percentile(image[outermost], 60)), 200.0)


def signs(near: Surroundings) -> dict[str, Array]:
    """For each voxel, what speaks for or against its being part of the nodule."""
    density = (near.above_lung / near.contrast).clip(0, 1)
    inside = np.argwhere(near.rough) * near.spacing
    axes = zip(near.rough.shape, near.spacing, inside.mean(axis=0), strict=True)
    offsets = np.ix_(*((np.arange(size) * mm - centre).astype(np.float32) for size, mm, centre in axes))
    return {
        "constant": np.ones_like(density),
        "relative density": np.sqrt(density),
        "density": density * near.contrast / 1000,
        "fading outwards": _fading(density, offsets, near),
        "distance": _ellipsoid_distance(inside, offsets, near.spacing),
        "in the rough mask": near.rough,
        "in wide ground glass": _haze(near),
        "in an irregular nodule": np.sqrt(density) * (1 - near.thickness / near.radius),
    }


def _haze(near: Surroundings) -> Array:
    """Broad, slight density round a wide and faint nodule, whose rough mask holds only its densest part."""
    faintness = 1 - float(np.median(near.above_lung[near.rough])) / _FAINT_HU
    if faintness <= 0:
        return np.zeros_like(near.above_lung)
    is_by_wall = ~near.rough & (distance_to(near.wall, near.spacing, _WALL_BLUR_MM) <= _WALL_BLUR_MM)
    slight = np.where(is_by_wall, 0, near.above_lung / _HAZE_HU).clip(-1, 1)
    broad = blurred_in_plane(slight, _HAZE_MM, near.spacing).clip(0) ** 2 * ~is_by_wall
    return np.asarray(broad * faintness * min(near.radius / _WIDE_RADIUS_MM, 1) ** 3)


def _fading(density: Array, offsets: tuple[Array, ...], near: Surroundings) -> Array:
    """How fast density falls away from the centre, per radius. It does at a nodule's edge, but not along a vessel."""
    blurred = ndimage.gaussian_filter(density, near.radius / 3 / near.spacing, mode="nearest", truncate=3)
    axes = [axis for axis in range(3) if blurred.shape[axis] > 1]
    rise = sum(np.gradient(blurred, float(near.spacing[axis]), axis=axis) * offsets[axis] for axis in axes)
    from_centre = np.sqrt(sum(offset**2 for offset in offsets))
    return np.asarray(-near.radius * rise / from_centre.clip(1e-3))


def _ellipsoid_distance(inside: Array, offsets: tuple[Array, ...], spacing: Array) -> Array:
    """0 at the centre, and 1 on the ellipsoid that has the same moments as the points inside."""
    # A solid ellipsoid's variance along an axis is a fifth of that half-axis squared; a voxel's is a twelfth.
    variances, directions = np.linalg.eigh(np.cov(inside.T, bias=True) + np.diag(spacing**2 / 12))
    scaled = (directions / np.sqrt(5 * variances)).T.astype(np.float32)
    return np.asarray(np.sqrt(sum((z * offsets[0] + y * offsets[1] + x * offsets[2]) ** 2 for z, y, x in scaled)))


def _spicules(near: Surroundings) -> Array:
    """Radiologists follow them within a slice. They are longer on a large nodule, and on one that is far from round."""
    for_size = _SPICULE_LENGTH * (near.radius - _SPICULE_FREE_RADIUS_MM)
    length = float(np.clip(for_size + near.radius - near.thickness, 0, _LONGEST_SPICULE_MM))
    from_rough = distance_to(near.rough, near.spacing, length, axes=(2, 1))
    return np.asarray((from_rough < length) & (near.above_lung > _SPICULE_HU) & ~near.wall)


def _joined_in_plane(mask: Array, rough: Array) -> Array:
    """Without the islands that passing vessels leave in a slice. Past the rough mask's ends, its shadow counts."""
    anchors = np.where(rough.any(axis=(1, 2), keepdims=True), rough, rough.any(axis=0))
    parts, _ = ndimage.label(mask, IN_PLANE)
    return np.asarray(np.isin(parts, parts[anchors & mask]))
