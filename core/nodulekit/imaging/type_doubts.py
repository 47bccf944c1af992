"""Where a nodule's measured type is too close to call.

The weights are a logistic regression on radiologists' texture ratings, which `tests/benchmarks/bench_click.py` fits.
"""

from typing import NamedTuple

import numpy as np

from nodulekit.imaging.geometry import Nodule
from nodulekit.imaging.morphology import ball_radius, blurred_in_plane, distance_to
from nodulekit.imaging.nodule_types import SOLID_HU, NoduleType, lung_among

WEIGHTS = (-11.26, 1.29, -3.63)
SUBSOLID_FROM = {"click": 0.48, "drawn": 0.59}  # people draw more ground glass into a mask than a click does
_SURROUNDINGS_MM = 7.0
_BLUR_MM = 1.5
_RIM_MM = 2.0  # ground glass this close to the mask may have been left out of it
_GROUND_GLASS_HU = 150  # above the surrounding lung
_NEARLY_SOLID_HU = -500
_MIDDLE_SHARE = 0.6  # of the largest slice's area; the end slices are blurred with the lung
_THICK_SLICES = 0.6  # of the radius


class TypeSigns(NamedTuple):
    inner_density: float  # the mean inside the blurred edge, in 1000 HU
    ground_glass_width: float  # the logarithm of its area for each voxel of the outline
    slice_over_radius: float  # thick slices make a small solid nodule look faint
    densest_hu: float

    @property
    def weighed(self) -> tuple[float, float, float]:
        return self.inner_density, self.ground_glass_width, self.slice_over_radius


def type_signs(nodule: Nodule) -> TypeSigns:
    """From the middle slices of an axial nodule."""
    spacing = nodule.grid.spacing
    box = nodule.mask.box.grown(_SURROUNDINGS_MM / spacing * [0, 1, 1], nodule.grid.shape)
    whole_mask = nodule.mask.pasted(box)
    whole_image = blurred_in_plane(nodule.read(box).astype(np.float32).clip(-1100), 0.5, spacing)
    areas = whole_mask.sum(axis=(1, 2))
    is_middle = areas >= _MIDDLE_SHARE * areas.max()
    image, mask = whole_image[is_middle], whole_mask[is_middle]

    depth = distance_to(~mask, spacing, 2 * _BLUR_MM, axes=(2, 1))
    inner = depth >= min(_BLUR_MM, 0.7 * depth.max())
    outline = mask & (depth <= 1.1 * spacing[1:].max())
    is_near = distance_to(mask, spacing, _RIM_MM, axes=(2, 1)) <= _RIM_MM
    _, lung = lung_among(image, ~is_near)
    is_past_blur = distance_to(image > SOLID_HU, spacing, _BLUR_MM, axes=(2, 1)) > _BLUR_MM
    ground_glass = is_near & is_past_blur & (image > lung + _GROUND_GLASS_HU)
    return TypeSigns(
        inner_density=float(image[inner].clip(max=0).mean()) / 1000,
        ground_glass_width=float(np.log(0.01 + ground_glass.sum() / max(int(outline.sum()), 1))),
        slice_over_radius=float(spacing[0]) / ball_radius(whole_mask, spacing),
        densest_hu=float(whole_image[whole_mask].max()),
    )


def other_types(measured: NoduleType, signs: TypeSigns, outline: str) -> tuple[NoduleType, ...]:
    looks_subsolid = bool(np.dot(WEIGHTS, signs.weighed) >= SUBSOLID_FROM[outline])
    return other_types_given(measured, signs, looks_subsolid)


def other_types_given(measured: NoduleType, signs: TypeSigns, looks_subsolid: bool) -> tuple[NoduleType, ...]:
    if measured == "solid":
        return ("part-solid",) if looks_subsolid else ()
    if measured == "part-solid":
        return () if looks_subsolid else ("solid",)
    if signs.densest_hu < _NEARLY_SOLID_HU:
        return ()
    may_be_blurred = signs.slice_over_radius >= _THICK_SLICES or not looks_subsolid
    return ("part-solid", "solid") if may_be_blurred else ("part-solid",)
