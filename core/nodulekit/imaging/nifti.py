"""NIfTI-1 and NIfTI-2 files."""

import gzip
from math import prod
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.geometry import Array, Grid
from nodulekit.imaging.rasters import Raster
from nodulekit.imaging.scan import check_size, checked_grid
from nodulekit.imaging.stored_voxels import GZIP_MAGIC, packed_voxels, plain_voxels

_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_MILLIMETRES = {1: 1e3, 3: 1e-3}  # by the codes of metres and microns
_SCANNER_CODE = 1


def read_nifti(path: Path) -> Raster:
    with path.open("rb") as stream:
        packed = stream.peek(2).startswith(GZIP_MAGIC)
        start = (gzip.GzipFile(fileobj=stream) if packed else stream).read(540)
    kind: Any = nibabel.Nifti2Header if start[4:7] == b"n+2" else nibabel.Nifti1Header
    header = kind(start[: kind.sizeof_hdr], check=False)
    if header["magic"] != kind.single_magic:
        raise ValueError("its header is missing")
    shape = (*header.get_data_shape(), 1, 1)[::-1]
    check_size(path, header.get_data_shape()[::-1])
    grid, other_grid = _grids(path, header, shape[-3:])
    offset = max(header.get_data_offset(), kind.single_vox_offset)
    dtype, layered = header.get_data_dtype(), (prod(shape[:-3]), *shape[-3:])
    stored = packed_voxels(path, dtype, layered, 0, offset) if packed else plain_voxels(path, dtype, layered, offset)
    slope, intercept = header.get_slope_inter()
    return Raster(path, grid, stored, slope or 1.0, intercept or 0.0, other_grid=other_grid)


def write_nifti(path: Path, grid: Grid, values: Array) -> None:
    affine = np.eye(4)
    affine[:3] = (np.array([*grid.steps[::-1], grid.origin]) * _RAS_TO_LPS).T
    image = nibabel.Nifti1Image(values.T, affine)
    image.set_qform(affine, code="scanner")
    image.header.set_xyzt_units("mm")
    image.to_filename(path)


def _grids(path: Path, header: Any, shape: tuple[int, ...]) -> tuple[Grid, Grid | None]:
    """The likelier of the header's two forms, and the other where they disagree."""
    millimetres = _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)

    def placed(affine: Array) -> Grid:
        rows = affine[:3].T * _RAS_TO_LPS * millimetres
        return checked_grid(path, shape, rows[3], rows[2::-1])

    if not header["sform_code"] and not header["qform_code"]:
        raise InputError(f"{path}: states no position or orientation (no sform or qform); export it with them")
    if not header["sform_code"]:
        return placed(_qform(header)), None
    sform = placed(header.get_sform())
    if not header["qform_code"]:
        return sform, None
    try:
        qform = placed(_qform(header))
    except (InputError, ValueError):  # it is no position at all, so it is no rival
        return sform, None
    if qform.places_voxels_like(sform):
        return sform, None
    # Clicks and DICOM masks are in the scanner's coordinates.
    is_qform_the_scanners = header["qform_code"] == _SCANNER_CODE and header["sform_code"] != _SCANNER_CODE
    return (qform, sform) if is_qform_the_scanners else (sform, qform)


def _qform(header: Any) -> Array:
    """Only the sign of `pixdim[0]` counts, and 0 stands for 1 (nifti1.h, method 2)."""
    handedness = -1 if header["pixdim"][0] < 0 else 1
    header["pixdim"] = [handedness, *np.abs(header["pixdim"][1:])]
    return np.asarray(header.get_qform())
