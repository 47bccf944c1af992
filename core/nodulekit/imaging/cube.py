"""A block of Hounsfield units round a nodule, of one size and spacing whatever the scan's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from nodulekit.imaging.geometry import Array, Box, Grid
from nodulekit.imaging.marking import Files, MarkedScan, read_nodule
from nodulekit.imaging.options import NoduleOptions
from nodulekit.schema.features import Feature, Features
from nodulekit.schema.findings import Finding

AIR_HU = -1000.0
MAX_CUBE_VOXELS = 1 << 27


@dataclass(frozen=True, eq=False)
class Cube:
    """Its axes run towards the patient's head, back and left, and its middle is the mask's centre of mass."""

    image: Array
    """Hounsfield units, as float32. What lies beyond the scan is air."""
    mask: Array
    grid: Grid
    findings: Sequence[Finding]
    source: MarkedScan

    def as_features(self, columns: Sequence[Feature], values: ArrayLike) -> Features:
        """An extractor's result: one value for each column, with the cube's findings, conditions and attachments."""
        return replace(self.source, findings=self.findings).as_features(columns, values)


def read_cube(
    files: Files,
    options: NoduleOptions | None = None,
    *,
    size: int | Sequence[int] = 64,
    spacing: float | Sequence[float] = 1.0,
) -> Cube:
    """Cut a cube round a nodule, by linear interpolation.

    Parameters
    ----------
    files
        A DICOM folder, archive or DICOMDIR, DICOM files, or a NIfTI, NRRD or MetaImage file.
    options
        The mask or the click. By default the only SEG or RTSTRUCT among the files.
    size, spacing
        The number of voxels and the millimetres between them: one for all axes, or (slices, rows, columns).

    Returns
    -------
    Cube
        The image, the mask, their grid and the findings. What cannot be used is an `InputError`.

    Examples
    --------
    >>> cube = read_cube("ct/", NoduleOptions(mask="seg.dcm"), size=48, spacing=0.7)  # doctest: +SKIP
    >>> cube.image[cube.mask].mean()  # doctest: +SKIP
    """
    shape, steps = np.broadcast_to(size, 3).astype(int), np.diag(np.broadcast_to(spacing, 3))[:, ::-1]
    if shape.min() < 1 or shape.prod(dtype=float) > MAX_CUBE_VOXELS or not 0 < np.min(spacing) < np.inf:
        raise ValueError(f"a cube needs a positive size and spacing, and at most {MAX_CUBE_VOXELS:,} voxels")
    marked = read_nodule(files, options)
    scan, outline = marked.scan, marked.mask
    voxels = np.argwhere(outline.values) + outline.start
    grid = Grid.from_steps(shape, scan.grid.points(voxels.mean(axis=0)) - (shape - 1) / 2 @ steps, steps)

    reached = scan.grid.indices(grid.points(grid.box.corners()))
    box = Box(np.floor(reached.min(axis=0)).astype(int), np.ceil(reached.max(axis=0)).astype(int) + 1)
    box = box.grown(0, scan.grid.shape)
    findings = list(dict.fromkeys([*marked.findings, *scan.require(box, margin_mm=0)]))
    # The rim repeats the outer voxels, which reach half a step past their centres.
    with_edges = scan.grid.cropped(Box(box.start - 1, box.stop + 1))
    image = _sampled(np.pad(scan.read(box), 1, "edge"), with_edges, grid, order=1)
    is_scanned = _sampled(np.pad(np.ones(box.shape, bool), 1), with_edges, grid, order=0) > 0
    image[~is_scanned] = AIR_HU
    round_outline = scan.grid.cropped(Box(outline.box.start - 1, outline.box.stop + 1))
    mask = _sampled(np.pad(outline.values, 1), round_outline, grid, order=1) >= 0.5

    if not is_scanned.all():
        remark = f"{1 - is_scanned.mean():.0%} of the cube lies beyond the scan, and was filled with air"
        findings.append(scan.finding("cube-beyond-scan", remark, is_note=True))
    if (np.abs(grid.indices(scan.grid.points(voxels)) - (shape - 1) / 2) > shape / 2).any():
        findings.append(scan.finding("nodule-beyond-cube", "the nodule is larger than the cube, which holds a part"))
    if not mask.any():
        findings.append(scan.finding("nodule-lost-in-cube", "the nodule is too small to fill a voxel of the cube"))
    return Cube(image, mask, grid, findings, marked)


def _sampled(values: Array, own: Grid, target: Grid, order: int) -> Array:
    """At the target's voxels, with zeros beyond the values."""
    matrix = (target.steps @ np.linalg.inv(own.steps)).T
    start, shape = own.indices(target.origin), tuple(target.shape)
    return np.asarray(ndimage.affine_transform(values.astype(np.float32), matrix, start, shape, order=order))
