"""Which side of the patient a nodule is on, however the patient lay on the table."""

from typing import Literal

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.geometry import Box, Nodule

_TISSUE_HU = -500
_NARROWEST_CHEST_MM = 250  # a narrower field is a crop, or a reconstruction of one lung
_CLEAR_OF_MIDLINE_MM = 30


def side_of(nodule: Nodule) -> Literal["left", "right"] | None:
    """Against the middle of the tissue in its own slice. None near that middle, or without a whole chest."""
    nodule = nodule.axial()
    _, rows, columns = nodule.grid.shape
    column_mm = nodule.grid.spacing[2]
    if columns * column_mm < _NARROWEST_CHEST_MM:
        return None
    depth, _, column = np.argwhere(nodule.mask.values).mean(axis=0) + nodule.mask.start
    whole_slice = Box(np.array([round(depth), 0, 0]), np.array([round(depth) + 1, rows, columns]))
    try:
        _, tissue_columns = np.nonzero(nodule.read(whole_slice)[0] > _TISSUE_HU)
    except InputError:  # voxels far from the nodule may be NaN
        return None
    if not len(tissue_columns):
        return None
    leftwards_mm = (column - tissue_columns.mean()) * column_mm
    if abs(leftwards_mm) < _CLEAR_OF_MIDLINE_MM:
        return None
    return "left" if leftwards_mm > 0 else "right"
