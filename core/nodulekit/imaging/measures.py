"""What a radiologist reports, measured on the scan's own voxels."""

from dataclasses import dataclass

import numpy as np

from nodulekit.imaging.geometry import Array, Nodule
from nodulekit.imaging.nodule_types import NoduleType, type_of
from nodulekit.imaging.outlines import longest_chord, with_rim
from nodulekit.imaging.type_doubts import other_types, type_signs
from nodulekit.imaging.uncertainty import Interval, diameter_interval, volume_interval
from nodulekit.schema.findings import Finding


@dataclass(frozen=True)
class Measures:
    """One nodule's size and type on one scan. The names are those of the radiomics plugin's columns."""

    long_diameter_mm: float
    short_diameter_mm: float
    volume_mm3: float
    mean_attenuation_hu: float
    solid_diameter_mm: float
    solid_fraction: float
    nodule_type: NoduleType
    other_types: tuple[NoduleType, ...] = ()
    """What else it may be, where the type is too close to call."""
    long_axis: tuple[tuple[float, ...], ...] = ()
    """The two ends of the long diameter, as (x, y, z) in the patient."""

    @property
    def mean_diameter_mm(self) -> float:
        return (self.long_diameter_mm + self.short_diameter_mm) / 2

    @property
    def diameter_product_mm2(self) -> float:
        return self.long_diameter_mm * self.short_diameter_mm

    @property
    def long_diameter_interval(self) -> Interval:
        return diameter_interval(self.long_diameter_mm)

    @property
    def mean_diameter_interval(self) -> Interval:
        return diameter_interval(self.mean_diameter_mm)

    @property
    def volume_interval(self) -> Interval:
        return volume_interval(self.volume_mm3, self.mean_diameter_mm)

    def findings(self, sample_id: str) -> list[Finding]:
        """A flag on `nodule_type` for each of the other types, with a code such as `possibly-part-solid`."""
        return [
            Finding(
                sample_id,
                f"the nodule measures as {self.nodule_type}, but may be {other}; check its type on thin slices",
                feature="nodule_type",
                code=f"possibly-{other}",
            )
            for other in self.other_types
        ]


def measure(nodule: Nodule) -> Measures:
    """A nodule's diameters, volume and type.

    Parameters
    ----------
    nodule
        A mask on its scan, such as `read_nodule(ct, options).nodule`.

    Returns
    -------
    Measures
        The values, the intervals of the sizes, and any other type that the nodule may have.
    """
    nodule = nodule.axial()
    mask, spacing, image = nodule.mask.values, nodule.grid.spacing, nodule.read(nodule.mask.box)
    voxels = np.count_nonzero(mask)
    long, short, _ = _axial_diameters(mask, spacing)
    typed = type_of(image, mask, spacing)
    if typed.nodule_type == "part-solid":
        solid_diameter, _, _ = _axial_diameters(typed.solid_part, spacing)
    else:
        solid_diameter = long if typed.nodule_type == "solid" else 0.0
    return Measures(
        long_diameter_mm=long,
        short_diameter_mm=short,
        volume_mm3=float(voxels * spacing.prod()),
        mean_attenuation_hu=float(image[mask].mean(dtype=float)),
        solid_diameter_mm=solid_diameter,
        solid_fraction=float(np.count_nonzero(typed.dense) / voxels),
        nodule_type=typed.nodule_type,
        other_types=other_types(typed.nodule_type, type_signs(nodule), nodule.outline),
        long_axis=tuple(map(tuple, long_axis_of(nodule))),
    )


def long_axis_of(nodule: Nodule) -> list[list[float]]:
    """The two ends of the long diameter, as (x, y, z) in the patient."""
    nodule = nodule.axial()
    _, _, ends = _axial_diameters(nodule.mask.values, nodule.grid.spacing)
    return [end.tolist() for end in nodule.grid.points(nodule.mask.start + ends)]


def _axial_diameters(mask: Array, spacing: Array) -> tuple[float, float, Array]:
    """The longest chord of any axial slice, that slice's width at right angles to it, and the chord's ends as indices.

    The outline runs halfway between the voxels inside and those outside.
    """
    padded = with_rim(mask)
    edges = [np.argwhere(np.diff(padded, axis=axis)) + np.eye(3)[axis] / 2 for axis in (1, 2)]
    points = np.concatenate(edges) * spacing
    points = points[points[:, 0].argsort(kind="stable")]
    long, first, last = longest_chord(points, 0)
    _, down, right = (points[last] - points[first]) / long
    short = np.ptp(points[points[:, 0] == points[first, 0]] @ [0, right, -down])
    return float(long), float(short), points[[first, last]] / spacing - 1
