"""What a radiologist reports, measured on the scan's own voxels."""

import numpy as np

from nodulekit.imaging import Array, Nodule, distance_to, largest_part
from nodulekit_radiomics.measure_columns import NODULE_TYPES
from nodulekit_radiomics.outlines import longest_chord, with_rim

SOLID_HU = -300
_BLUR_MM = 1.5  # even a solid nodule's edge is this thick and less dense
_SOLID_SHARE = 0.8  # of the mask, counting that edge
_GROUND_GLASS_SHARE = 0.1  # a crossing vessel or noise makes up to this much of a pure ground-glass nodule dense
_SMALLEST_SOLID_MM3 = 65.0  # but a part as large as a 5 mm ball is solid in a nodule of any size


def measure(nodule: Nodule) -> list[float]:
    """The values of `MEASURES`."""
    nodule = nodule.axial()
    mask, spacing, image = nodule.mask.values, nodule.grid.spacing, nodule.read(nodule.mask.box)
    voxels = np.count_nonzero(mask)
    long, short = axial_diameters(mask, spacing)
    dense = mask & (image >= SOLID_HU)
    solid = largest_part(dense) if dense.any() else dense
    solid_voxels = np.count_nonzero(solid)
    if solid_voxels < min(_GROUND_GLASS_SHARE * voxels, _SMALLEST_SOLID_MM3 / spacing.prod()):
        kind, solid_diameter = "ground-glass", 0.0
    else:
        reach = np.maximum(spacing / _BLUR_MM, 1)  # at least one voxel along each axis
        blurred = distance_to(dense, spacing / reach, _BLUR_MM)[mask] <= _BLUR_MM + 1e-3
        kind = "solid" if blurred.mean() >= _SOLID_SHARE else "part-solid"
        solid_diameter = long if kind == "solid" else axial_diameters(solid, spacing)[0]
    sizes = [long, short, (long + short) / 2, long * short, voxels * spacing.prod()]
    solid_fraction = np.count_nonzero(dense) / voxels
    return [*sizes, image[mask].mean(dtype=float), solid_diameter, solid_fraction, NODULE_TYPES.index(kind)]


def axial_diameters(mask: Array, spacing: Array) -> tuple[float, float]:
    """The longest chord of any axial slice, and that slice's width at right angles to it.

    The outline runs halfway between the voxels inside and those outside.
    """
    padded = with_rim(mask)
    edges = [np.argwhere(np.diff(padded, axis=axis)) + np.eye(3)[axis] / 2 for axis in (1, 2)]
    points = np.concatenate(edges) * spacing
    points = points[points[:, 0].argsort(kind="stable")]
    long, first, last = longest_chord(points, 0)
    _, down, right = (points[last] - points[first]) / long
    return long, float(np.ptp(points[points[:, 0] == points[first, 0]] @ [0, right, -down]))
