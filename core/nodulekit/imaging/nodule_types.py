"""Whether a nodule is solid, part-solid or ground glass."""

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
    dense: Array
    solid_part: Array  # the largest piece of what is dense


def lung_among(image: Array, candidates: Array) -> tuple[Array, float]:
    """Those of the voxels that are aerated, and their median in HU; a usual value if there are none."""
    aerated = candidates & (image < -500)
    return aerated, float(np.median(image[aerated])) if aerated.any() else -850.0


def type_of(image: Array, mask: Array, spacing: Array) -> Typed:
    """Saved scorers were trained on this rule, so it must not change; `type_doubts` says where it may be wrong."""
    dense = mask & (image >= SOLID_HU)
    solid = largest_part(dense) if dense.any() else dense
    fewest_voxels = min(_GROUND_GLASS_SHARE * np.count_nonzero(mask), _SMALLEST_SOLID_MM3 / spacing.prod())
    if np.count_nonzero(solid) < fewest_voxels:
        return Typed("ground-glass", dense, solid)
    reach = np.maximum(spacing / _BLUR_MM, 1)  # at least one voxel along each axis
    blurred = distance_to(dense, spacing / reach, _BLUR_MM)[mask] <= _BLUR_MM + 1e-3
    return Typed("solid" if blurred.mean() >= _SOLID_SHARE else "part-solid", dense, solid)
