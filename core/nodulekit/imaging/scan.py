"""What every scan offers, whatever its format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import JsonValue

from nodulekit.errors import InputError
from nodulekit.files import stem
from nodulekit.imaging.geometry import Array, Box, Grid
from nodulekit.schema.findings import Finding

MAX_VOXELS = 1 << 30  # 1024 x 1024 x 1024
MARGIN_MM = 30.0  # what lies this close to a nodule moves its filtered features
SHEAR_TOLERANCE = 3e-3  # the cosine between two axes; rounded headers stay far below, and a tilt of 0.5° is 9e-3
_RAW_BYTES = re.compile(r"\\x[0-9a-f]{2}|[^ -~]")


class Protocol(NamedTuple):
    """How a scan was acquired. None is unknown."""

    slice_thickness_mm: float
    contrast: bool | None = None
    kernel: str | None = None


class Scan(ABC):
    """A CT whose voxels are read on demand."""

    path: Path
    grid: Grid
    other_grid: Grid | None = None  # where the header gives a second position that disagrees
    series_uids: frozenset[str] = frozenset()  # several, if an anonymiser gave each slice its own
    frame_uids: frozenset[str] = frozenset()
    patient_id: str = ""

    @cached_property
    def sample_id(self) -> str:
        """The name of its file or folder."""
        path = self.path.absolute()
        return stem(path.parent if is_dicomdir(path) else path)

    @abstractmethod
    def read(self, box: Box) -> Array:
        """Hounsfield units."""

    @abstractmethod
    def require(self, box: Box, margin_mm: float) -> list[Finding]:
        """Refuse a scan that is incomplete within the box or its margin, and give any doubts about it."""

    @abstractmethod
    def protocol(self, box: Box) -> Protocol:
        """That of the slices in the box."""

    @abstractmethod
    def source(self, box: Box) -> dict[str, JsonValue]:
        """What identifies the scan and its patient, and any DICOM objects that the box comes from."""

    def finding(self, code: str, message: str, is_note: bool = False) -> Finding:
        return Finding(self.sample_id, message, code=code, is_note=is_note)


def is_dicomdir(path: Path) -> bool:
    return path.name.upper() in ("DICOMDIR", "DICOMDIR.", "DICOMDIR;1", "DICOMDIR.;1") and path.is_file()


def _described(sizes: Array) -> str:
    return " x ".join(f"{size:g}" for size in sizes[::-1])


def check_size(path: Path, shape: ArrayLike) -> None:
    sizes = np.asarray(shape, float)
    if sizes.prod() > MAX_VOXELS or sizes.min() < 1:
        raise InputError(
            f"{path}: a volume of {_described(sizes)} voxels is "
            + ("empty" if sizes.min() < 1 else f"too large (the limit is {MAX_VOXELS:,} voxels); crop it")
        )


def checked_grid(path: Path, shape: ArrayLike, origin: ArrayLike, steps: ArrayLike) -> Grid:
    """A grid of a bearable size whose axes are at right angles."""
    check_size(path, shape)
    lengths = np.linalg.norm(np.asarray(steps), axis=1)
    if not (np.isfinite(origin).all() and (lengths > 0.01).all() and (lengths < 50).all()):
        raise InputError(
            f"{path}: its position or its voxel spacing of {_described(lengths)} mm "
            "is not that of a CT; export it again, in millimetres"
        )
    grid = Grid.from_steps(shape, origin, steps)
    shear = np.abs(grid.directions @ grid.directions.T - np.eye(3)).max()
    if shear > SHEAR_TOLERANCE:
        raise InputError(
            f"{path}: the slices are sheared by {np.degrees(np.arcsin(min(shear, 1))):.1f} degrees, as "
            "from a gantry tilt; resample the scan and its mask to a rectangular grid"
        )
    return grid


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Name the file when a library fails on it. The parsers raise errors of every kind for a damaged one."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except Exception as error:
        cause = " ".join(str(error).split())
        detail = "" if _RAW_BYTES.search(cause) else f" ({cause[:300]})"
        raise InputError(f"{path}: damaged, cut short or not {what}{detail}; export it again") from None
