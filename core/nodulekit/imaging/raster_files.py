"""Reads and writes the formats that hold a whole volume, each known by its file's name."""

from collections.abc import Callable
from pathlib import Path

from nodulekit.errors import InputError
from nodulekit.imaging.geometry import Array, Grid
from nodulekit.imaging.metaimage import read_metaimage
from nodulekit.imaging.nifti import read_nifti, write_nifti
from nodulekit.imaging.nrrd_files import read_nrrd, write_nrrd
from nodulekit.imaging.rasters import Raster
from nodulekit.imaging.scan import reading

_FORMATS: dict[str, tuple[tuple[str, ...], Callable[[Path], Raster]]] = {
    "NIfTI": ((".nii", ".nii.gz"), read_nifti),
    "NRRD": ((".nrrd", ".nhdr"), read_nrrd),
    "MetaImage": ((".mha", ".mhd"), read_metaimage),
}


def is_raster(path: Path) -> bool:
    return _format_of(path) is not None and not path.is_dir()


def read_raster(path: Path) -> Raster:
    name = _format_of(path)
    if name is None:
        raise InputError(f"{path}: is not named as a NIfTI, NRRD or MetaImage file")
    _, read = _FORMATS[name]
    with reading(path, name):
        raster = read(path)
    if raster.layers.dtype.kind not in "iuf":
        raise InputError(f"{path}: holds colours or complex numbers; export one number per voxel")
    return raster


def write_raster(path: Path, grid: Grid, values: Array) -> None:
    """Write values of the grid's shape as NRRD if the file is named `.nrrd` or `.nhdr`, and otherwise as NIfTI."""
    write = write_nrrd if _format_of(path) == "NRRD" else write_nifti
    write(path, grid, values)


def _format_of(path: Path) -> str | None:
    return next((name for name, (suffixes, _) in _FORMATS.items() if path.name.lower().endswith(suffixes)), None)
