"""A picture of a mask on its scan, for a person to check."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nodulekit.imaging import Array, Nodule

_BLACK_HU, _WHITE_HU = -1350, 150  # the lung window
_SURROUNDINGS_MM = 20
_AXIAL_VIEWS = 6


def write_overlay(path: Path, nodule: Nodule, point: Array, title: str, comment: str) -> None:
    """Axial slices from one end of the mask to the other, then three views through the click."""
    nodule = nodule.axial()
    box = nodule.mask.box.grown(_SURROUNDINGS_MM / nodule.grid.spacing, nodule.grid.shape)
    grid, image, mask = nodule.grid.cropped(box), nodule.read(box), nodule.mask.pasted(box)
    click = grid.indices(point)
    figure = Figure(figsize=(12, 6.6), layout="constrained")
    figure.suptitle(title)
    upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=[1, 2]).flat

    # One slice past each end shows whether the mask stops where the nodule does.
    ends = nodule.mask.box.moved(-box.start).grown(1, box.shape)
    depths = np.unique(np.linspace(ends.start[0], ends.stop[0] - 1, _AXIAL_VIEWS).round().astype(int))
    for axes, depth in zip(upper.subplots(1, len(depths), squeeze=False).flat, depths, strict=True):
        _draw(axes, image[depth], mask[depth], grid.spacing[1:], f"z = {grid.points([depth, 0, 0])[2]:.1f} mm")
    for axis, (axes, view) in enumerate(zip(lower.subplots(1, 3), ("Axial", "Coronal", "Sagittal"), strict=True)):
        at = int(np.clip(round(click[axis]), 0, grid.shape[axis] - 1))
        _draw(axes, image.take(at, axis), mask.take(at, axis), np.delete(grid.spacing, axis), view)
        axes.plot(*np.delete(click, axis)[::-1], "+", color="deepskyblue")
        if axis:
            axes.invert_yaxis()  # the head is up
    figure.savefig(path, dpi=100, metadata={"Comment": comment})


def _draw(axes: Axes, image: Array, mask: Array, spacing: Array, title: str) -> None:
    axes.imshow(image, cmap="gray", vmin=_BLACK_HU, vmax=_WHITE_HU, aspect=spacing[0] / spacing[1])
    if mask.any():
        axes.contour(mask, [0.5], colors="orangered", linewidths=1)
    axes.set_title(title, fontsize="medium")
    axes.set_axis_off()
