"""DICOM files as frames: where each one lies, read from its header alone."""

import warnings
from collections.abc import Sequence
from io import BufferedReader, BytesIO
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple, cast
from zipfile import ZipFile, ZipInfo

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.datadict import tag_for_keyword
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import pixel_array
from pydicom.tag import BaseTag
from pydicom.uid import UID, CTImageStorage, ImplicitVRLittleEndian

from nodulekit.errors import InputError
from nodulekit.imaging.geometry import Array
from nodulekit.imaging.scan import check_size, reading

_SHARED_GROUPS, _PER_FRAME_GROUPS = BaseTag(0x52009229), BaseTag(0x52009230)
_HEADER_BYTES = 4096


class DicomFile(NamedTuple):
    """A file that may be DICOM, on disk or in an archive."""

    path: Path  # in an archive, only for messages
    archive: ZipFile | None = None
    member: ZipInfo | None = None

    def open(self) -> BufferedReader:
        if self.archive and self.member:
            return BufferedReader(cast(Any, self.archive.open(self.member)), _HEADER_BYTES)
        return self.path.open("rb")

    def location(self) -> dict[str, str]:
        """What a writer needs to open it again."""
        if self.archive and self.member:
            return {"path": str(Path(self.archive.filename or "").resolve()), "member": self.member.filename}
        return {"path": str(self.path.resolve())}

    def fetch_pixels(self, dataset: Dataset) -> None:
        """pydicom reads those of a file on disk by itself, when they are first used."""
        if self.archive and self.member and "PixelData" not in dataset:
            with self.archive.open(self.member) as stream:
                content = stream.read(self.member.file_size)
            dataset.add(pydicom.dcmread(BytesIO(content), force=True)["PixelData"])


def read_header(file: DicomFile) -> Dataset | None:
    """A DICOM file, with its pixels left unread until they are used; None for any other file."""
    with reading(file.path, "DICOM"), file.open() as stream, warnings.catch_warnings(action="ignore"):
        start = stream.peek(132)
        if start[128:132] != b"DICM" and start[:2] not in (b"\x02\x00", b"\x08\x00"):
            return None
        if file.archive:
            dataset = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
        else:
            dataset = pydicom.dcmread(stream, defer_size=4096, force=True)
    is_ct_slice = dataset.file_meta.get("MediaStorageSOPClassUID") == CTImageStorage
    if is_ct_slice and ("Rows" if file.archive else "PixelData") not in dataset:
        raise InputError(f"{file.path}: damaged or cut short, as it has no pixels")
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return dataset


def patient_of(dataset: Dataset) -> str:
    """The PatientID, in the file's own character set."""
    with warnings.catch_warnings(action="ignore"):
        return str(dataset.get("PatientID") or "").strip()


def text(dataset: Dataset, keyword: str) -> str:
    """A code, UID or decimal as it is written, which is several times faster than pydicom's checked value."""
    element = dataset.get_item(BaseTag(tag_for_keyword(keyword) or 0))
    value: Any = None if element is None else element.value
    if isinstance(value, bytes):
        return value.decode("latin-1").strip("\0 ")
    if isinstance(value, Sequence) and not isinstance(value, str):
        return "\\".join(map(str, value))
    return "" if value is None else str(value)


def decimals(written: str) -> Array:
    return np.array(written.split("\\") if written else [], float)


class Frame(NamedTuple):
    """One image plane: a whole file, or part of a multi-frame one."""

    file: DicomFile
    dataset: Dataset
    number: int  # from 0

    def group(self, name: str) -> Dataset:
        """A functional group: the frame's own, else the shared one, else the file's plain attributes."""
        for sequence, at in ((_PER_FRAME_GROUPS, self.number), (_SHARED_GROUPS, 0)):
            groups = self.dataset.get(sequence)
            if groups and groups.value and (found := groups.value[at].get(name)):
                return cast(Dataset, found[0])
        return self.dataset

    def position(self) -> Array:
        return decimals(text(self.group("PlanePositionSequence"), "ImagePositionPatient"))

    def plane(self) -> tuple[str, str]:
        """The orientation and pixel spacing, as written."""
        return (
            text(self.group("PlaneOrientationSequence"), "ImageOrientationPatient"),
            text(self.group("PixelMeasuresSequence"), "PixelSpacing"),
        )

    def pixels(self) -> Array:
        syntax = self.dataset.file_meta.TransferSyntaxUID
        if not _has_decoder(syntax):
            raise InputError(
                f"{self.file.path}: its pixels are stored as {syntax.name}, which nodulekit cannot decode; "
                "export it uncompressed"
            )
        with reading(self.file.path, "a DICOM image that can be decoded"), warnings.catch_warnings(action="ignore"):
            self.file.fetch_pixels(self.dataset)
            if self.dataset.BitsAllocated == 1 and not syntax.is_encapsulated:
                return self._bits()
            return pixel_array(self.dataset, index=self.number)

    def _bits(self) -> Array:
        """Binary frames follow each other bit by bit (PS3.5 8.1.1), which pydicom 3.0 misreads one at a time."""
        rows, columns, content = self.dataset.Rows, self.dataset.Columns, self.dataset.PixelData
        count, stride = int(text(self.dataset, "NumberOfFrames") or 1), rows * columns
        if len(content) > _even(ceil(count * stride / 8)) and len(content) == _even(count * ceil(stride / 8)):
            stride = 8 * ceil(stride / 8)  # some writers start each frame on a byte
        first_byte, first_bit = divmod(self.number * stride, 8)
        stored = np.frombuffer(content, np.uint8, ceil((first_bit + rows * columns) / 8), first_byte)
        return np.unpackbits(stored, bitorder="little")[first_bit : first_bit + rows * columns].reshape(rows, columns)


def _even(length: int) -> int:
    return length + length % 2


def _has_decoder(syntax: UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def frames_of(file: DicomFile, dataset: Dataset) -> list[Frame]:
    count = int(text(dataset, "NumberOfFrames") or 1)
    if count > 1:
        check_size(file.path, (count, dataset.Rows, dataset.Columns))
    return [Frame(file, dataset, number) for number in range(count)]


def plane_axes(plane: tuple[str, str]) -> tuple[Array, Array]:
    """The unit normal, and the steps from row to row and from column to column.

    PixelSpacing gives the distance between rows first, while the orientation starts with the way along a row.
    """
    along_row, along_column = (way / np.linalg.norm(way) for way in decimals(plane[0]).reshape(2, 3))
    normal = np.cross(along_row, along_column)
    return normal / np.linalg.norm(normal), np.array([along_column, along_row]) * decimals(plane[1])[:, None]
