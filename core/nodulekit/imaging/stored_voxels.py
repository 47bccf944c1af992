"""The voxels of a volume's file. Plain ones are mapped into memory, and packed ones are unpacked."""

from collections.abc import Iterator
from io import BufferedReader
from math import prod
from pathlib import Path
from typing import Any, cast

import numpy as np
from isal import igzip, isal_zlib

from nodulekit.imaging.geometry import Array

GZIP_MAGIC = b"\x1f\x8b"
_CHUNK = 1 << 19  # fits the processor's cache


def plain_voxels(path: Path, dtype: np.dtype[Any], shape: tuple[int, ...], offset: int) -> Array:
    return np.asarray(np.memmap(path, dtype, "r", offset, shape))


def packed_voxels(path: Path, dtype: np.dtype[Any], shape: tuple[int, ...], offset: int, skip: int) -> Array:
    """The array in the zlib stream that starts at `offset`, or `skip` bytes into the gzip stream that does.

    All of it is unpacked, wherever the nodule is: only the checksum at the end shows a damaged voxel.
    """
    size = prod(shape) * dtype.itemsize
    if size > 1100 * path.stat().st_size:  # more than deflate can pack
        raise ValueError("it is shorter than its header says")
    content, filled = np.zeros(size, np.uint8), 0
    with path.open("rb") as file:
        file.seek(offset)
        is_gzip = file.read(2) == GZIP_MAGIC
        file.seek(offset)
        for piece in _gzip_pieces(file, skip) if is_gzip else _zlib_pieces(file):
            part = content[filled : filled + len(piece)]
            values = np.frombuffer(piece, np.uint8, len(part))
            if values.max(initial=0):  # most of a mask is empty, and untouched memory costs nothing
                part[:] = values
            filled += len(piece)
            if filled > size + (_CHUNK if is_gzip else 0):  # NIfTI and NRRD allow bytes after the voxels
                raise ValueError("it is longer than its header says")
    if filled < size:
        raise ValueError("it is shorter than its header says")
    return content.view(dtype).reshape(shape)


def _gzip_pieces(file: BufferedReader, skip: int) -> Iterator[bytes]:
    with cast(Any, igzip).IGzipFile(fileobj=file) as stream:
        stream.seek(skip)
        while piece := stream.read(_CHUNK):
            yield piece


def _zlib_pieces(file: BufferedReader) -> Iterator[bytes]:
    stream = isal_zlib.decompressobj()
    while not stream.eof:
        packed = stream.unconsumed_tail or file.read(_CHUNK // 8)
        piece = stream.decompress(packed, _CHUNK)
        if not packed and not piece and not stream.eof:
            raise ValueError("it ends before its checksum")
        yield piece
