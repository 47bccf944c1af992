"""A nodule in three planes, as a small image and lines in millimetres that a page draws over it."""

import base64
import io
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from nodulekit.imaging.geometry import Array, Box, Nodule

_BLACK_HU, _WHITE_HU = -1350, 150  # the lung window
_SURROUNDINGS_MM = 12
_SMALLEST_FIELD_MM = 50
_PLANES = (("Axial", "A", "R"), ("Coronal", "S", "R"), ("Sagittal", "S", "A"))
"""With the sides of the patient that lie at the top and on the left."""


class View(NamedTuple):
    """Positions are in millimetres from the nodule's middle, rightwards and down."""

    plane: str
    top: str
    left: str
    field_mm: float
    png: str
    """In base 64."""
    frame: tuple[float, float, float, float]
    """The image's left, top, width and height."""
    outline: str
    """An SVG path."""
    diameter: str
    """An SVG path, or empty."""


class Picture(NamedTuple):
    caption: str
    views: Sequence[View]


def picture_of(when: str, nodule: Nodule, long_axis: Sequence[Sequence[float]], field_mm: float) -> Picture:
    """The `long_axis` is empty for features that were saved without one."""
    outline = "outline from a click" if nodule.outline == "click" else "outline as drawn"
    diameter = f"{math.dist(*long_axis):.1f} mm along the blue line; " if long_axis else ""
    return Picture(f"{when}: {diameter}{outline}", _views(nodule, field_mm, long_axis))


def field_of(*nodules: Nodule) -> float:
    """The width of a view that holds each of them, so that two scans are shown at one scale."""
    widest = max(float((nodule.mask.box.shape * nodule.grid.spacing).max()) for nodule in nodules)
    return max(round(widest) + 2 * _SURROUNDINGS_MM, _SMALLEST_FIELD_MM)


def _views(nodule: Nodule, field_mm: float, long_axis: Sequence[Sequence[float]]) -> list[View]:
    """The axial plane through the long axis, and each other plane where the nodule is largest."""
    nodule = nodule.axial()
    own, spacing = nodule.mask.box, nodule.grid.spacing
    margin = np.maximum(field_mm / spacing - own.shape, 0) / 2
    box: Box = own.grown(margin, nodule.grid.shape)
    grey = np.asarray(np.interp(nodule.read(box), [_BLACK_HU, _WHITE_HU], [0, 255]).round(), np.uint8)
    mask, middle = nodule.mask.pasted(box), (own.start + own.stop) / 2 - box.start
    ends = nodule.grid.cropped(box).indices(long_axis) if long_axis else np.empty((0, 3))
    views = []
    for axis, (plane, top, left) in enumerate(_PLANES):
        at = int(np.moveaxis(mask, axis, 0).sum(axis=(1, 2)).argmax())
        if axis == 0 and len(ends):
            at = round(ends[0, 0])
        image, inside = np.moveaxis(grey, axis, 0)[at], np.moveaxis(mask, axis, 0)[at]
        steps, centre = np.delete(spacing, axis), np.delete(middle, axis)
        if axis:  # slices run towards the head, which is drawn at the top
            image, inside, centre[0] = image[::-1], inside[::-1], len(image) - centre[0]
        (y, x), (height, width) = (-centre * steps).round(2).tolist(), (image.shape * steps).round(2).tolist()
        diameter = "" if axis else _line((ends[:, 1:] + 0.5 - centre) * steps)
        outline = "".join(_line((edge - centre) * steps) for edge in _edges(inside))
        views.append(View(plane, top, left, field_mm, _png(image), (x, y, width, height), outline, diameter))
    return views


def _edges(inside: Array) -> Array:
    """The two ends of each side of a pixel that parts the mask from the rest, as (row, column)."""
    padded = np.pad(inside.astype(bool), 1)
    level = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])
    upright = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])
    return np.concatenate([level[:, None] + [(0, 0), (0, 1)], upright[:, None] + [(0, 0), (1, 0)]])


def _line(points: Array) -> str:
    return "M" + " ".join(f"{x:.1f} {y:.1f}" for y, x in points) if len(points) else ""


def _png(image: Array) -> str:
    stream = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(image)).save(stream, "PNG")
    return base64.b64encode(stream.getvalue()).decode()
