"""One form for a nodule, so that its features do not depend on the format that held it."""

import numpy as np

from nodulekit.imaging import Array, Grid, Nodule


def in_common_form(nodule: Nodule) -> Nodule:
    """Axial, placed in NIfTI's single precision, and with whole numbers as integers."""
    grid, mask, read, _ = nodule.axial()
    origin, spacing = (part.astype(np.float32).astype(float) for part in (grid.origin, grid.spacing))
    return Nodule(Grid(grid.shape, origin, spacing, grid.directions), mask, lambda box: _whole_as_integers(read(box)))


def has_other_form(nodule: Nodule) -> bool:
    """Whether the common form changes its axes or its number type."""
    image = nodule.read(nodule.mask.box)
    return nodule.axial() is not nodule or _whole_as_integers(image) is not image


def _whole_as_integers(values: Array) -> Array:
    return values.astype(np.int32) if values.dtype.kind == "f" and (values == np.rint(values)).all() else values
