"""A nodule's mask from one click.

Threshold between the lung and the clicked tissue, take away the chest wall, and cut off vessels with an
opening scaled to the nodule's own thickness. That rough mask is what version 0.1.0 gave, and scorers trained on
its clicks still need it as it is. `edges` then refines it. The constants were tuned on half of the LIDC patients;
the benchmark measures on the other half.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from nodulekit.errors import InputError
from nodulekit.imaging.edges import FAINTEST_HU, refined
from nodulekit.imaging.geometry import Array, Box, Grid, Patch, Turn
from nodulekit.imaging.hounsfield import check_hounsfield
from nodulekit.imaging.morphology import IN_PLANE, distance_to, filled_in_plane, part_with
from nodulekit.imaging.scan import MARGIN_MM, Scan
from nodulekit.schema.findings import Finding

REACH_MM = 35.0
_CLICK_MM = 2.5  # the tissue this near the click is taken for the nodule's
_SEED_MM = 4.5  # how far from the click the thickest point is sought
_WALL_MM = 22.0  # the radius of a disc that fits into the chest wall, but not into a nodule
_LEVEL = 0.37  # the threshold, from lung (0) to nodule (1); radiologists draw outside the half-way line
_OPENING = 0.62  # what is thinner than this share of the nodule is a vessel
_RIM_MM = 1.2  # given back after the opening, which rounds off lobes
_GROUND_GLASS_HU = 170  # above the surrounding lung
_HALO_MM = 1.5  # a fainter rim that is thicker than this is ground glass, and not blur


class Blob(NamedTuple):
    mask: Array
    thickness: float  # the radius of the largest ball inside


class Rough(NamedTuple):
    """The axial voxels within reach of a click, with the nodule and the chest wall among them."""

    box: Box
    spacing: Array
    image: Array
    mask: Array
    wall: Array


def segment_at(scan: Scan, point: ArrayLike, refine: bool = True) -> tuple[Patch, list[Finding]]:
    """The mask of the nodule at a point in patient space, and reasons to look at it."""
    box, spacing, image, mask, wall = rough_mask_at(scan, point)
    if refine:
        mask = refined(image, mask, wall, spacing)
    found = Patch(Turn.to_axial(scan.grid).back(mask), box.start).trimmed()
    rim = ndimage.binary_dilation(mask, IN_PLANE) & ~mask
    doubts = {}
    if (found.box.start == box.start).any() or (found.box.stop == box.stop).any():
        doubts["click-at-edge"] = "reaches the edge of the scan or of the search"
    if (found.box.shape * scan.grid.spacing > 35).any():
        doubts["click-too-wide"] = "is over 35 mm across"
    if wall[rim].mean() > 0.3:
        doubts["click-on-wall"] = "lies broadly on the chest wall"
    return found, [scan.finding(code, f"the mask from the click {doubt}; check it") for code, doubt in doubts.items()]


def rough_mask_at(scan: Scan, point: ArrayLike) -> Rough:
    click = f"{scan.path}: the click at {', '.join(f'{mm:g}' for mm in np.asarray(point))}"
    voxel = np.floor(scan.grid.indices(point) + 0.5)
    if (voxel < 0).any() or (voxel >= scan.grid.shape).any():
        raise InputError(
            f"{click} is outside the scan, which spans {scan.grid.extent()}. Give patient millimetres in "
            "LPS; for RAS, as 3D Slicer shows, change the signs of X and Y"
        )
    clicked = Box(voxel.astype(int), voxel.astype(int) + 1)
    scan.require(clicked, MARGIN_MM)
    box = clicked.grown(REACH_MM / scan.grid.spacing, scan.grid.shape)
    image = scan.read(box)
    check_hounsfield(scan, clicked, scan.read(clicked).clip(-1000))
    turn = Turn.to_axial(scan.grid)
    grid = turn.grid(scan.grid.cropped(box))
    image = turn.array(image).astype(np.float32).clip(-1100)
    from_click = _distances_from(grid.indices(point), grid)
    wall = _chest_wall(_lung(image, grid.spacing, from_click), grid.spacing)
    mask = _outline(image, grid.spacing, from_click, wall)
    if not mask[from_click <= max(_CLICK_MM, from_click.min())].any():
        where = "in the chest wall, the mediastinum or a mass" if wall.flat[from_click.argmin()] else "in clear lung"
        raise InputError(f"{click} is {where}, and no nodule was found; click inside the nodule, or draw a mask")
    # A click near the edge takes blur for the nodule's tissue, so it is repeated at the centre that it found.
    from_centre = _distances_from(np.argwhere(mask).mean(axis=0), grid)
    if from_click.flat[from_centre.argmin()] > _CLICK_MM:
        centred = _outline(image, grid.spacing, from_centre, wall)
        mask = centred if (centred & mask).any() else mask
    return Rough(box, grid.spacing, image, mask, wall)


def _distances_from(index: Array, grid: Grid) -> Array:
    offsets = [(np.arange(size) - at) * mm for size, at, mm in zip(grid.shape, index, grid.spacing, strict=True)]
    return np.asarray(np.sqrt(sum(np.square(offset, dtype=np.float32) for offset in np.ix_(*offsets))))


def _outline(image: Array, spacing: Array, from_click: Array, wall: Array) -> Array:
    smooth = ndimage.gaussian_filter(image, 0.3 / spacing, mode="nearest")
    # Capped, so that a calcified centre does not lift the threshold above soft tissue.
    nodule = min(np.percentile(smooth[from_click <= max(_CLICK_MM, from_click.min())], 75), 300)
    aerated = smooth[(from_click < _WALL_MM) & (smooth < -500)]
    lung = np.percentile(aerated, 30) if len(aerated) else -850
    if nodule - lung < FAINTEST_HU:
        return np.zeros(image.shape, bool)
    threshold = lung + _LEVEL * (nodule - lung)
    dense = _blob((smooth > threshold) & ~wall, spacing, from_click)
    mask = dense.mask
    if lung + _GROUND_GLASS_HU < threshold:
        faint = _blob((smooth > lung + _GROUND_GLASS_HU) & ~wall, spacing, from_click)
        if faint.thickness > dense.thickness + _HALO_MM:
            mask = mask | faint.mask
    return np.asarray(ndimage.gaussian_filter(mask.astype(np.float32), 0.6 / spacing, mode="nearest") > 0.45)


def _blob(tissue: Array, spacing: Array, from_click: Array) -> Blob:
    """The thick part of the tissue near the click."""
    tissue = filled_in_plane(tissue)
    depth = distance_to(~tissue, spacing, _WALL_MM).clip(max=_WALL_MM)
    merit = np.where(tissue & (from_click <= _SEED_MM), depth - 0.3 * from_click, -np.inf)
    seed = tuple(map(int, np.unravel_index(merit.argmax(), merit.shape)))
    if np.isinf(merit[seed]):
        return Blob(np.zeros_like(tissue), 0.0)
    thickness = float(depth[seed])
    radius = _OPENING * thickness
    core = part_with((depth >= radius) & (from_click <= from_click[seed] + 2 * thickness + 2), seed)
    opened = distance_to(core, spacing, radius + _RIM_MM) <= radius + _RIM_MM
    return Blob(part_with(opened & tissue, seed), thickness)


def _lung(image: Array, spacing: Array, from_click: Array) -> Array:
    """The air round the click, without that beyond the skin, which would make a thin chest wall look like a nodule."""
    air = ndimage.gaussian_filter(image, 0.6 / spacing * [0, 1, 1], mode="nearest") < -400
    parts, _ = ndimage.label(air)
    nearness = np.bincount(parts[air], np.exp(-from_click[air] / 3), minlength=1)
    return np.asarray((nearness > nearness.max() / 10)[parts])


def _chest_wall(lung: Array, spacing: Array) -> Array:
    """In each slice, whatever a large disc can cover without touching the lung."""
    margin = np.ceil(_WALL_MM / spacing + 1).astype(int) * [0, 1, 1]
    padded = np.pad(lung, np.c_[margin, margin])
    centres = distance_to(padded, spacing, _WALL_MM, axes=(2, 1)) > _WALL_MM
    covered = distance_to(centres, spacing, _WALL_MM, axes=(2, 1)) <= _WALL_MM
    return np.asarray(covered[Box(margin, margin + lung.shape).slices])
