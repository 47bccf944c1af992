"""NIfTI and NRRD files."""

import gzip
import re
from dataclasses import dataclass, field
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

import nibabel
import nrrd  # type: ignore[import-untyped]
import numpy as np

from nodulekit.errors import InputError
from nodulekit_radiomics.geometry import Array, Box, Grid
from nodulekit_radiomics.reading.scan import Scan, check_size, checked_grid, reading
from nodulekit_radiomics.reading.stored_voxels import packed_voxels, plain_voxels

NIFTI_SUFFIXES, NRRD_SUFFIXES = (".nii", ".nii.gz"), (".nrrd", ".nhdr")
_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_NRRD_SPACES = {
    **dict.fromkeys(["left-posterior-superior", "lps"], (1, 1, 1)),
    **dict.fromkeys(["right-anterior-superior", "ras"], (-1, -1, 1)),
    **dict.fromkeys(["left-anterior-superior", "las"], (1, -1, 1)),
}


@dataclass
class Raster(Scan):
    path: Path
    grid: Grid
    layers: Array  # by layer, slice, row and column
    slope: float = 1.0
    intercept: float = 0.0
    fields: dict[str, Any] = field(default_factory=dict)

    def read(self, box: Box) -> Array:
        values = self.scaled(self.layers[0][box.slices])
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError(f"{self.path}: has NaN or infinite voxels near the nodule; export it again")
        return values

    def scaled(self, stored: Array) -> Array:
        if (self.slope, self.intercept) == (1, 0):
            return np.asarray(stored, stored.dtype.newbyteorder("="))
        return np.asarray(stored * self.slope + self.intercept, np.float32)


def is_raster(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI_SUFFIXES + NRRD_SUFFIXES) and not path.is_dir()


def read_raster(path: Path) -> Raster:
    is_nifti = path.name.lower().endswith(NIFTI_SUFFIXES)
    with reading(path, "NIfTI" if is_nifti else "NRRD"):
        raster = _read_nifti(path) if is_nifti else _read_nrrd(path)
    if raster.layers.dtype.kind not in "iuf":
        raise InputError(f"{path}: holds colours or complex numbers; export one number per voxel")
    return raster


def write_raster(path: Path, grid: Grid, values: Array) -> None:
    """NIfTI or NRRD, as the name says."""
    if path.name.lower().endswith(NRRD_SUFFIXES):
        header = {
            "space": "left-posterior-superior",
            "space directions": grid.steps[::-1],
            "space origin": grid.origin,
        }
        nrrd.write(str(path), values, header, compression_level=1, index_order="C")
        return
    affine = np.eye(4)
    affine[:3] = (np.array([*grid.steps[::-1], grid.origin]) * _RAS_TO_LPS).T
    image = nibabel.Nifti1Image(values.T, affine)
    image.set_qform(affine, code="scanner")
    image.header.set_xyzt_units("mm")
    image.to_filename(path)


def _read_nifti(path: Path) -> Raster:
    with path.open("rb") as stream:
        packed = stream.peek(2).startswith(b"\x1f\x8b")
        start = (gzip.GzipFile(fileobj=stream) if packed else stream).read(540)
    kind: Any = nibabel.Nifti2Header if start[4:7] == b"n+2" else nibabel.Nifti1Header
    header = kind(start[: kind.sizeof_hdr], check=False)
    if header["magic"] != kind.single_magic:
        raise ValueError("its header is missing")
    if not header["sform_code"] and not header["qform_code"]:
        raise InputError(f"{path}: states no position or orientation (no sform or qform); export it with them")
    shape = (*header.get_data_shape(), 1, 1)[::-1]
    check_size(path, header.get_data_shape()[::-1])
    millimetres = {1: 1e3, 3: 1e-3}.get(int(header["xyzt_units"]) & 7, 1.0)
    affine = header.get_best_affine()[:3].T * _RAS_TO_LPS * millimetres
    grid = checked_grid(path, shape[-3:], affine[3], affine[2::-1])
    offset = max(header.get_data_offset(), kind.single_vox_offset)
    dtype, layered = header.get_data_dtype(), (prod(shape[:-3]), *shape[-3:])
    stored = packed_voxels(path, dtype, layered, 0, offset) if packed else plain_voxels(path, dtype, layered, offset)
    slope, intercept = header.get_slope_inter()
    return Raster(path, grid, stored, slope or 1.0, intercept or 0.0)


def _read_nrrd(path: Path) -> Raster:
    with path.open("rb") as stream:
        header = nrrd.read_header(stream)
        sizes, offset = header["sizes"], stream.tell()
        check_size(path, sizes[::-1])
        signs = _NRRD_SPACES.get(header.get("space", "").lower())
        if signs is None or "space directions" not in header:
            raise InputError(f"{path}: states no 3D patient space (`space`, `space directions`); export it with them")
        steps = np.array([[np.nan] * 3 if step is None else step for step in header["space directions"]])
        spatial = np.flatnonzero(~np.isnan(steps[:, 0]))[::-1]
        if len(spatial) != 3:
            raise InputError(f"{path}: has {len(spatial)} spatial axes; export a 3D volume")
        origin = header.get("space origin", np.zeros(3)) * signs
        grid = checked_grid(path, sizes[spatial], origin, steps[spatial] * signs)
        attached = not any(re.fullmatch("data ?file|(line|byte) ?skip", key) for key in header)
        shape = tuple(sizes[::-1].tolist())
        if attached and header["encoding"] == "raw":
            stored = plain_voxels(path, _nrrd_type(header), shape, offset)
        elif attached and header["encoding"] in ("gzip", "gz"):
            stored = packed_voxels(path, _nrrd_type(header), shape, offset, 0)
        else:
            stored = nrrd.read_data(header, stream, str(path), index_order="C")
    spatial_last = np.moveaxis(stored, (len(sizes) - 1 - spatial).tolist(), [-3, -2, -1])
    return Raster(path, grid, spatial_last.reshape(-1, *grid.shape), fields=dict(header))


def _nrrd_type(header: dict[str, Any]) -> np.dtype[Any]:
    """The format allows C's many spellings of each type, so pynrrd is asked to read a single voxel."""
    one_voxel = {**header, "encoding": "raw", "dimension": 1, "sizes": np.ones(1, int)}
    return np.asarray(nrrd.read_data(one_voxel, BytesIO(bytes(8)))).dtype
