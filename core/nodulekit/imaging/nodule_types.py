"""Whether a nodule is solid, part-solid or ground glass, and what else it may be."""

from typing import Literal, NamedTuple

import numpy as np

from nodulekit.imaging.geometry import Array
from nodulekit.imaging.morphology import distance_to, largest_part

NoduleType = Literal["solid", "part-solid", "ground-glass"]

SOLID_HU = -300
_BLUR_MM = 1.5  # even a solid nodule's edge is this thick and less dense
_SOLID_SHARE = 0.8  # of the mask, counting that edge
_GROUND_GLASS_SHARE = 0.1  # a crossing vessel or noise makes up to this much of a pure ground-glass nodule dense
_SMALLEST_SOLID_MM3 = 65.0  # but a part as large as a 5 mm ball is solid in a nodule of any size


class Typed(NamedTuple):
    nodule_type: NoduleType
    other_types: tuple[NoduleType, ...]
    dense: Array
    solid_part: Array


def type_of(image: Array, mask: Array, spacing: Array) -> Typed:
    dense = mask & (image >= SOLID_HU)
    solid = largest_part(dense) if dense.any() else dense
    if np.count_nonzero(solid) < min(
        _GROUND_GLASS_SHARE * np.count_nonzero(mask), _SMALLEST_SOLID_MM3 / spacing.prod()
    ):
        return Typed("ground-glass", ("part-solid",) if dense.any() else (), dense, solid)
    reach = np.maximum(spacing / _BLUR_MM, 1)  # at least one voxel along each axis
    share = (distance_to(dense, spacing / reach, _BLUR_MM)[mask] <= _BLUR_MM + 1e-3).mean()
    if share < _SOLID_SHARE:
        return Typed("part-solid", (), dense, solid)
    return Typed("solid", ("part-solid",) if share < 0.9 else (), dense, solid)
