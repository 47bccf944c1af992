"""Masks in NIfTI, NRRD and MetaImage files, 3D Slicer's layered segmentations among them."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.drawing import Drawing, choose_segment
from nodulekit.imaging.geometry import Array, Box, Grid, Patch
from nodulekit.imaging.rasters import Raster
from nodulekit.imaging.scan import Scan


class Label(NamedTuple):
    layer: int
    value: float
    name: str


def read_label_map(raster: Raster, segment: str | None, label: int | None, layer: int | None) -> Drawing:
    """`label` and `layer` come from a parameter file, and count only when no `segment` is asked for."""
    path = raster.path
    layers = {at: drawn for at, stored in enumerate(raster.layers) if (drawn := _drawn_part(raster, stored))}
    names = _slicer_names(raster)
    labels = [
        Label(at, value, names.get((at, value), ""))
        for at, drawn in layers.items()
        for value in _label_values(path, drawn.values)
    ]
    if segment is None and labels:
        # Nearly every parameter file says `label: 1`, which is no reason to refuse a mask of 255.
        if label is not None and (label != 1 or len(labels) > 1):
            labels = [one for one in labels if one.value == label]
        labels = [one for one in labels if layer in (None, one.layer)]
        if not labels:
            raise InputError(f"{path}: lacks the parameter file's label or label_channel; set `segment`")
    # Layers may repeat a value, and are then numbered in their order.
    by_value = len({one.value for one in labels}) == len(labels)
    segments = [
        {"number": f"{one.value:g}" if by_value else str(at + 1), "name": one.name} for at, one in enumerate(labels)
    ]
    chosen = labels[choose_segment(path, segments, segment)]
    drawn = layers[chosen.layer]
    mask = Patch(drawn.values == chosen.value, drawn.start).trimmed()
    whole, grid = raster.grid, raster.grid.cropped(mask.box)

    def voxels(scan: Scan) -> tuple[Grid, Array]:
        if whole.is_default() and not scan.grid.is_default() and {*whole.shape} == {*scan.grid.shape}:
            raise InputError(
                f"{path}: the mask has 1 mm voxels at the origin, as if saved without the geometry of "
                f"{scan.path}; save it with the scan's affine"
            )
        return grid, mask.values

    return Drawing(path, grid.points(grid.box.corners()), voxels)


def _drawn_part(raster: Raster, stored: Array) -> Patch | None:
    """The box that is not zero. One quick pass finds its slices, as most of a scan's mask is empty."""
    slices = np.arange(len(stored))
    if not raster.intercept and stored.flags.c_contiguous:
        slices = np.flatnonzero(stored.reshape(len(stored), -1).view(np.uint8).max(axis=1))
    if not len(slices):
        return None
    values = raster.scaled(stored[slices[0] : slices[-1] + 1])
    if values.dtype.kind == "f":
        values = np.nan_to_num(values).round(2)  # scaling leaves a label just short of its whole number
    if not (drawn := values != 0).any():
        return None
    box = Box.around(drawn)
    return Patch(values[box.slices].copy(), box.start + np.array([slices[0], 0, 0]))


def _label_values(path: Path, values: Array) -> list[float]:
    found = np.unique(values[values != 0])
    if len(found) > 255 or (len(found) > 1 and found[0] < 0):
        raise InputError(
            f"{path}: has {len(found):,} different values from {found[0]:g} to {found[-1]:g}, so it is "
            "an image and not a mask; give the mask, with 0 for the background"
        )
    if len(found) > 1 and (found % 1).any():
        raise InputError(f"{path}: holds fractions and not labels; threshold the mask")
    return list(found)


def _slicer_names(raster: Raster) -> dict[tuple[int, float], str]:
    fields = raster.fields
    numbers = [match[1] for key in fields if (match := re.fullmatch(r"Segment(\d+)_Name", key))]
    return {
        (int(fields.get(f"Segment{n}_Layer") or n), float(fields.get(f"Segment{n}_LabelValue", 1))): fields[
            f"Segment{n}_Name"
        ]
        for n in numbers
    }
