"""NRRD files, with their voxels attached or apart."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import nrrd  # type: ignore[import-untyped]
import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.geometry import Array, Grid
from nodulekit.imaging.rasters import Raster, millimetres_in
from nodulekit.imaging.scan import check_size, checked_grid
from nodulekit.imaging.stored_voxels import packed_voxels, plain_voxels

_SIGNS_TO_LPS = {
    **dict.fromkeys(["left-posterior-superior", "lps"], (1, 1, 1)),
    **dict.fromkeys(["right-anterior-superior", "ras"], (-1, -1, 1)),
    **dict.fromkeys(["left-anterior-superior", "las"], (1, -1, 1)),
}


def read_nrrd(path: Path) -> Raster:
    with path.open("rb") as stream:
        header = nrrd.read_header(stream)
        sizes, offset = header["sizes"], stream.tell()
        check_size(path, sizes[::-1])
        grid, spatial = _grid(path, header)
        attached = not any(re.fullmatch("data ?file|(line|byte) ?skip", key) for key in header)
        shape = tuple(sizes[::-1].tolist())
        if attached and header["encoding"] == "raw":
            stored = plain_voxels(path, _number_type(header), shape, offset)
        elif attached and header["encoding"] in ("gzip", "gz"):
            stored = packed_voxels(path, _number_type(header), shape, offset, 0)
        else:
            stored = nrrd.read_data(header, stream, str(path), index_order="C")
    spatial_last = np.moveaxis(stored, (len(sizes) - 1 - spatial).tolist(), [-3, -2, -1])
    return Raster(path, grid, spatial_last.reshape(-1, *grid.shape), fields=dict(header))


def write_nrrd(path: Path, grid: Grid, values: Array) -> None:
    header = {"space": "left-posterior-superior", "space directions": grid.steps[::-1], "space origin": grid.origin}
    nrrd.write(str(path), values, header, compression_level=1, index_order="C")


def _grid(path: Path, header: dict[str, Any]) -> tuple[Grid, Array]:
    """And which of the file's axes are the slices, the rows and the columns."""
    signs = _SIGNS_TO_LPS.get(header.get("space", "").lower())
    if signs is None or "space directions" not in header:
        raise InputError(f"{path}: states no 3D patient space (`space`, `space directions`); export it with them")
    steps = np.array([[np.nan] * 3 if step is None else step for step in header["space directions"]])
    spatial = np.flatnonzero(~np.isnan(steps[:, 0]))[::-1]
    if len(spatial) != 3:
        raise InputError(f"{path}: has {len(spatial)} spatial axes; export a 3D volume")
    # `units` is meant for files with no `space`, but some writers put the unit there all the same.
    of_axes = [unit for axis, unit in enumerate(header.get("units", ())) if axis in spatial]
    units = header.get("space units") or of_axes or ["mm"]
    to_lps_mm = np.multiply(signs, [millimetres_in(path, unit) for unit in units])
    origin = header.get("space origin", np.zeros(3))
    return checked_grid(path, header["sizes"][spatial], origin * to_lps_mm, steps[spatial] * to_lps_mm), spatial


def _number_type(header: dict[str, Any]) -> np.dtype[Any]:
    """The format allows C's many spellings of each type, so pynrrd is asked to read a single voxel."""
    one_voxel = {**header, "encoding": "raw", "dimension": 1, "sizes": np.ones(1, int)}
    return np.asarray(nrrd.read_data(one_voxel, BytesIO(bytes(8)))).dtype
