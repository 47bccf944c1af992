"""Voxel grids in patient space. Arrays are indexed (slice, row, column); points are (x, y, z) in LPS mm."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

ALIGNED = 0.1  # of a voxel: two grids this close are one, and their headers are rounded


class Box(NamedTuple):
    """The voxels from `start` up to, but without, `stop`."""

    start: Array
    stop: Array

    @classmethod
    def around(cls, mask: Array) -> Self:
        """The tightest box round a mask that is not empty."""
        plane = np.asarray(mask.any(axis=0))
        used = [np.flatnonzero(line) for line in (mask.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0))]
        return cls(np.array([at[0] for at in used]), np.array([at[-1] + 1 for at in used]))

    @property
    def shape(self) -> Array:
        return np.asarray(self.stop - self.start)

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start.tolist(), self.stop.tolist()))

    def corners(self) -> Array:
        """The centres of the eight outermost voxels."""
        return np.array(list(product(*zip(self.start, self.stop - 1, strict=True))))

    def grown(self, voxels: ArrayLike, within: Array) -> "Box":
        margin = np.ceil(voxels).astype(int)
        return Box(np.maximum(self.start - margin, 0), np.minimum(self.stop + margin, within))

    def moved(self, by: Array) -> "Box":
        return Box(self.start + by, self.stop + by)


@dataclass(frozen=True, eq=False)
class Grid:
    """Where each voxel of an array lies in the patient."""

    shape: Array
    origin: Array  # the centre of the first voxel
    spacing: Array
    directions: Array  # a unit vector in each row, one for each array axis

    @classmethod
    def from_steps(cls, shape: ArrayLike, origin: ArrayLike, steps: ArrayLike) -> Self:
        spacing = np.linalg.norm(np.asarray(steps), axis=1)
        return cls(np.array(shape), np.array(origin, float), spacing, np.asarray(steps) / spacing[:, None])

    @cached_property
    def steps(self) -> Array:
        return np.asarray(self.directions * self.spacing[:, None])

    @property
    def box(self) -> Box:
        return Box(np.zeros(3, int), self.shape)

    def points(self, indices: ArrayLike) -> Array:
        """The patient's (x, y, z) of each (slice, row, column)."""
        return np.asarray(self.origin + np.asarray(indices) @ self.steps)

    def indices(self, points: ArrayLike) -> Array:
        """The (slice, row, column) of each point, with fractions."""
        return np.asarray((np.asarray(points) - self.origin) @ np.linalg.inv(self.steps))

    def cropped(self, box: Box) -> "Grid":
        return Grid(box.shape, self.points(box.start), self.spacing, self.directions)

    def head_to_foot_axis(self) -> int:
        return int(np.abs(self.directions[:, 2]).argmax())

    def is_default(self) -> bool:
        """Whether it has the 1 mm voxels from the origin that programs give to an array with no geometry."""
        if np.abs(self.spacing - 1).max() > 1e-6:
            return False
        return bool(np.abs(self.points(self.box.corners())).max(axis=1).min() < 1e-6)

    def places_voxels_like(self, other: "Grid") -> bool:
        """Whether each index means the same point in both."""
        corners = self.box.corners()
        return bool(np.abs(other.indices(self.points(corners)) - corners).max() <= ALIGNED)

    def covers_same(self, other: "Grid") -> bool:
        """Whether both have the same voxels, in whatever order."""
        own, others = Turn.to_axial(self).grid(self), Turn.to_axial(other).grid(other)
        return np.array_equal(own.shape, others.shape) and own.places_voxels_like(others)

    def extent(self) -> str:
        return describe_extent(self.points(self.box.corners()))


def describe_extent(points: Array) -> str:
    ranges = zip("xyz", points.min(axis=0), points.max(axis=0), strict=True)
    return ", ".join(f"{axis} {low:.1f} to {high:.1f}" for axis, low, high in ranges) + " mm"


class Patch(NamedTuple):
    """The values in one box of a larger grid."""

    values: Array
    start: Array

    @property
    def box(self) -> Box:
        return Box(self.start, self.start + self.values.shape)

    def within(self, box: Box) -> Array:
        return self.values[box.moved(-self.start).slices]

    def trimmed(self) -> "Patch":
        """A mask without its empty borders."""
        box = Box.around(self.values)
        return Patch(self.values[box.slices], self.start + box.start)

    def pasted(self, box: Box) -> Array:
        """The values within a box that holds them all, with zeros round them."""
        canvas = np.zeros(box.shape, self.values.dtype)
        canvas[self.box.moved(-box.start).slices] = self.values
        return canvas


class Turn(NamedTuple):
    """The reordering and reversal of axes that brings a grid closest to DICOM's axial layout."""

    order: Array
    reversed: Array

    @classmethod
    def to_axial(cls, grid: Grid) -> Self:
        along_zyx = grid.directions[:, ::-1]
        first = int(np.abs(along_zyx[:, 0]).argmax())
        rest = sorted({0, 1, 2} - {first}, key=lambda axis: -abs(along_zyx[axis, 1]))
        order = np.array([first, *rest])
        return cls(order, along_zyx[order, [0, 1, 2]] < 0)

    def grid(self, grid: Grid) -> Grid:
        shape = grid.shape[self.order]
        first_voxel = np.where(self.reversed, shape - 1, 0)[self.order.argsort()]
        directions = grid.directions[self.order] * np.where(self.reversed, -1, 1)[:, None]
        return Grid(shape, grid.points(first_voxel), grid.spacing[self.order], directions)

    def array(self, values: Array) -> Array:
        return np.flip(values.transpose(self.order.tolist()), tuple(np.flatnonzero(self.reversed)))

    def back(self, values: Array) -> Array:
        return np.flip(values, tuple(np.flatnonzero(self.reversed))).transpose(self.order.argsort().tolist())

    def box_before(self, box: Box, turned: Grid) -> Box:
        start = np.where(self.reversed, turned.shape - box.stop, box.start)
        back = self.order.argsort()
        return Box(start[back], (start + box.shape)[back])


class Nodule(NamedTuple):
    """A mask on a scan whose voxels are read only when they are asked for."""

    grid: Grid
    mask: Patch
    read: Callable[[Box], Array]
    outline: str = "drawn"
    """Or `click`."""

    def axial(self) -> "Nodule":
        """The same nodule in DICOM's axial layout, however its file was stored."""
        turn = Turn.to_axial(self.grid)
        if turn.order.tolist() == [0, 1, 2] and not turn.reversed.any():
            return self
        grid, box = turn.grid(self.grid), self.mask.box
        start = np.where(turn.reversed, (self.grid.shape - box.stop)[turn.order], box.start[turn.order])
        mask = Patch(turn.array(self.mask.values), start)
        return Nodule(grid, mask, lambda box: turn.array(self.read(turn.box_before(box, grid))), self.outline)
