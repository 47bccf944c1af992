"""MetaImage files, as ITK's MetaIO defines them: `.mha` with its voxels, or `.mhd` with them in another file."""

import os
import re
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.errors import InputError
from nodulekit.files import read_bytes
from nodulekit.imaging.geometry import Array, Grid
from nodulekit.imaging.rasters import Raster, millimetres_in
from nodulekit.imaging.scan import check_size, checked_grid, reading
from nodulekit.imaging.stored_voxels import packed_voxels, plain_voxels

Header = dict[str, str]

_FIELD = re.compile(r"\ufeff?\s*(\w+)\s*[=:](.*)")
_MAX_HEADER_BYTES = 1 << 20
_LINE_END_BYTES = 2  # an editor may have added one after the voxels
_NUMBER_TYPES = {
    **{"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8", "FLOAT": "f4", "DOUBLE": "f8"},
    **{"UCHAR": "u1", "USHORT": "u2", "UINT": "u4", "ULONG": "u4", "ULONG_LONG": "u8"},
}


def read_metaimage(path: Path) -> Raster:
    header, header_bytes = _read_header(path)
    sizes = [int(size) for size in header["DimSize"].split()]
    if len(sizes) < 3:
        raise InputError(f"{path}: has {len(sizes)} spatial axes; export a 3D volume")
    channels = int(header.get("ElementNumberOfChannels", 1))
    check_size(path, [*sizes[::-1], channels] if channels != 1 else sizes[::-1])
    grid = _grid(path, header, sizes)
    stored = _voxels(path, header, header_bytes, (*sizes[::-1], channels))
    slope = float(header.get("ElementToIntensityFunctionSlope", 1))
    intercept = float(header.get("ElementToIntensityFunctionOffset", 0))
    return Raster(path, grid, np.moveaxis(stored, -1, 0).reshape(-1, *grid.shape), slope, intercept)


def _read_header(path: Path) -> tuple[Header, int]:
    """Its fields, of which `ElementDataFile` is always the last, and its length."""
    header: Header = {}
    with path.open("rb") as stream:
        while "ElementDataFile" not in header:
            line = stream.readline(_MAX_HEADER_BYTES)
            if not line or stream.tell() > _MAX_HEADER_BYTES:
                raise ValueError("its header has no ElementDataFile")
            if field := _FIELD.match(os.fsdecode(line)):
                header[field[1]] = field[2].strip()
        if absent := [key for key in ("DimSize", "ElementType") if key not in header]:
            raise ValueError(f"its header has no {absent[0]}")
        return header, stream.tell()


def _numbers(header: Header, *synonyms: str) -> Array | None:
    return next((np.array(header[key].split(), float) for key in synonyms if key in header), None)


def _is_set(header: Header, *synonyms: str) -> bool:
    return next((header[key].lower().startswith(("t", "1")) for key in synonyms if key in header), False)


def _grid(path: Path, header: Header, sizes: list[int]) -> Grid:
    """The space is LPS, and the matrix lists each axis's direction in turn. Like ITK, we use no other orientation."""
    spacing = _numbers(header, "ElementSpacing", "ElementSize")
    if spacing is None:
        raise InputError(f"{path}: states no voxel size (`ElementSpacing`); export it with the scan's geometry")
    origin = _numbers(header, "Origin", "Offset", "Position")
    matrix = _numbers(header, "TransformMatrix", "Rotation", "Orientation")
    directions = np.eye(3) if matrix is None else matrix.reshape(len(sizes), len(sizes))[:3, :3]
    millimetres = millimetres_in(path, header.get("DistanceUnits", "mm"))
    steps = directions * spacing[:3, None] * millimetres
    return checked_grid(path, sizes[2::-1], np.zeros(3) if origin is None else origin[:3] * millimetres, steps[::-1])


def _number_type(path: Path, header: Header) -> np.dtype[Any]:
    name = header["ElementType"].upper().removeprefix("MET_").removesuffix("_ARRAY")
    if name not in _NUMBER_TYPES:
        raise InputError(f"{path}: its voxels are of type {header['ElementType']!r}; export them as MET_SHORT")
    byte_order = ">" if _is_set(header, "BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    return np.dtype(byte_order + _NUMBER_TYPES[name])


def _voxels(path: Path, header: Header, header_bytes: int, shape: tuple[int, ...]) -> Array:
    dtype, name = _number_type(path, header), header["ElementDataFile"]
    file, offset = (path, header_bytes) if name.upper() == "LOCAL" else (_data_file(path, name), 0)
    skipped = int(header.get("HeaderSize", 0))
    if skipped > 0:
        offset = skipped
    with reading(file, f"the voxels that {path.name} describes"):
        if _is_set(header, "CompressedData"):
            return packed_voxels(file, dtype, shape, offset, 0)
        if "BinaryData" in header and not _is_set(header, "BinaryData"):
            return np.array(read_bytes(file)[offset:].split(), float).reshape(shape)
        spare = file.stat().st_size - offset - prod(shape) * dtype.itemsize
        if skipped == -1 and spare > 0:  # the voxels end the file
            offset, spare = offset + spare, 0
        if not 0 <= spare <= _LINE_END_BYTES:
            raise ValueError(f"it is {'shorter' if spare < 0 else 'longer'} than DimSize and ElementType say")
        return plain_voxels(file, dtype, shape, offset)


def _data_file(path: Path, name: str) -> Path:
    file = path.parent / name.replace("\\", "/")
    if file.is_file():
        return file
    if name.upper().startswith("LIST") or "%" in name:
        raise InputError(f"{path}: is a MetaImage with a file for each slice; save it as one .mha file")
    raise InputError(f"{path}: its voxels are in {name!r}, which is not beside it; copy both files")
