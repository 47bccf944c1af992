"""Whether a scan's values are Hounsfield units, and whether those under a mask are a lung nodule's."""

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.geometry import Array, Box, Patch
from nodulekit.imaging.scan import MARGIN_MM, Scan
from nodulekit.schema.findings import Finding

_FEWEST_TO_JUDGE = 1000  # voxels; a smaller image, such as IBSI's digital phantom, need not show any lung
_SURROUNDINGS_MM = 5.0
# Of 587 LIDC nodules, the faintest is 102 HU above its lung, and the most enclosed has 14% of lung round it.
_FAINTEST_NODULE_HU = 60
_LEAST_LUNG = 0.01


def check_tissue(scan: Scan, mask: Patch) -> list[Finding]:
    """Flag a mask that marks clear lung, or lies away from any, as one from a flipped array does."""
    box = mask.box.grown(_SURROUNDINGS_MM / scan.grid.spacing, scan.grid.shape)
    image, marked = scan.read(box), mask.pasted(box)
    inside, outside = image[marked], image[~marked]
    if findings := check_hounsfield(scan, mask.box, inside):
        return findings
    lung = outside[(outside > -1100) & (outside < -500)]
    mend = "check that it is this scan's mask, and that its array was not flipped"
    if len(lung) < _LEAST_LUNG * len(outside):
        return [scan.finding("mask-outside-lung", f"there is no lung round the mask; {mend}")]
    # The upper quartile still finds the wall of a cavity.
    if len(lung) and _upper_quartile(inside) - _upper_quartile(lung) < _FAINTEST_NODULE_HU:
        return [scan.finding("mask-in-clear-lung", f"the mask holds only lung, no denser than that round it; {mend}")]
    return []


def _upper_quartile(values: Array) -> float:
    rank = 3 * len(values) // 4
    return float(np.partition(values, rank)[rank])


def check_hounsfield(scan: Scan, box: Box, nodule: Array) -> list[Finding]:
    """Refuse values that are shifted, windowed or normalised."""
    slice_axis = np.arange(3) == scan.grid.head_to_foot_axis()
    around = scan.read(box.grown(np.where(slice_axis, 0, MARGIN_MM / scan.grid.spacing), scan.grid.shape))
    if _looks_like_hounsfield(around, float(nodule.mean())):
        return []
    fault = f"the values near the nodule, {around.min():.6g} to {around.max():.6g}, are not Hounsfield units"
    if scan.grid.shape.prod() < _FEWEST_TO_JUDGE and nodule.mean() < 100:
        return [scan.finding("not-hounsfield-units", fault)]
    raise InputError(
        f"{scan.path}: {fault} (lung is near -850 HU). RescaleIntercept may be absent or applied twice, or "
        "the image windowed; export it again in HU"
    )


def _looks_like_hounsfield(around: Array, nodule: float) -> bool:
    """Near any nodule there is lung or, round soft tissue, some fat; and only padding is far below air."""
    lowest = around == around.min()

    def share(low: float, high: float) -> float:
        return np.count_nonzero((around > low) & (around < high)) / around.size

    # Lung that is shifted down twice lies near -1870, and unlike padding it has many values.
    sunk = (around > -1990) & (around < -1300) & ~lowest
    if nodule <= -1024 or sunk.mean() > 0.05:
        return False
    # The noise of unshifted air, and lung clipped by a soft-tissue window, can both pass for fat.
    return share(-1100, -500) > 0.001 or (share(-500, -60) > 0.001 and nodule < 200 and bool(lowest.mean() < 0.05))
