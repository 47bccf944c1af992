"""A nodule's CT slices and mask, from what its extractor attached, and the SEG that holds that mask."""

import base64
import zipfile
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
import pydicom
from pydantic import BaseModel
from pydicom import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.sr.codedict import codes

import nodulekit
from nodulekit import InputError

UNICODE = "ISO_IR 192"

# These must be present though they may be empty, and anonymisers often remove them.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate"),
    *("StudyTime", "ReferringPhysicianName", "PositionReferenceIndicator"),
)


class Slice(BaseModel):
    path: Path
    member: str | None = None
    """Its name within `path`, if that is a ZIP archive."""
    sop_instance_uid: str
    frame: int | None = None


class Mask(BaseModel):
    """The mask's box as (slice, row, column), one bit a voxel."""

    source: str
    shape: tuple[int, int, int]
    start: tuple[int, int, int]
    steps: list[list[float]]
    bits: str


class Outline(BaseModel):
    """The attachment of an extractor that read a DICOM series. It has a slice for each plane of the mask's box."""

    slices: list[Slice]
    mask: Mask

    def patient_id(self) -> str:
        return str(_header(self.slices[0]).PatientID or "")

    def images(self) -> list[Dataset]:
        """The headers, read again: a cohort file keeps no patient's name, and a PACS files by them."""
        return [_header(one) for one in {one.sop_instance_uid: one for one in self.slices}.values()]

    def segmentation(self, images: list[Dataset], tracking_id: str, tracking_uid: str) -> highdicom.seg.Segmentation:
        clicked = self.mask.source == "click"
        algorithm = highdicom.AlgorithmIdentificationSequence(
            "nodulekit", codes.cid7162.MorphologicalOperations, nodulekit.__version__
        )
        description = highdicom.seg.SegmentDescription(
            1,
            "Nodule",
            codes.SCT.MorphologicallyAbnormalStructure,
            codes.SCT.Nodule,
            "SEMIAUTOMATIC" if clicked else "MANUAL",
            algorithm if clicked else None,
            tracking_uid=tracking_uid,
            tracking_id=tracking_id,
            anatomic_regions=[codes.SCT.Lung],
        )
        return highdicom.seg.Segmentation(
            images,
            self._frames(images),
            "BINARY",
            [description],
            **new_series(9001, "Nodule mask (research)"),
            content_label="NODULE",
        )

    def _frames(self, images: list[Dataset]) -> np.ndarray:
        """The mask on whole frames: one for each image, or for each frame of a multi-frame one."""
        mask, first = self.mask, images[0]
        bits = np.unpackbits(np.frombuffer(base64.b64decode(mask.bits), np.uint8), count=int(np.prod(mask.shape)))
        frames = np.zeros((int(first.get("NumberOfFrames", 1)) * len(images), first.Rows, first.Columns), np.uint8)
        planes = [at if len(images) > 1 else (one.frame or 1) - 1 for at, one in enumerate(self.slices)]
        rows, columns = (slice(mask.start[axis], mask.start[axis] + mask.shape[axis]) for axis in (1, 2))
        frames[planes, rows, columns] = bits.reshape(mask.shape)
        return frames


def new_series(number: int, description: str) -> dict[str, Any]:
    """What highdicom needs to make an object that is alone in its series."""
    return {
        "series_instance_uid": new_uid(),
        "series_number": number,
        "series_description": description,
        "sop_instance_uid": new_uid(),
        "instance_number": 1,
        "manufacturer": "nodulekit",
        "manufacturer_model_name": "nodulekit",
        "software_versions": nodulekit.__version__,
        "device_serial_number": "0",
        "specific_character_set": UNICODE,
    }


def new_uid() -> str:
    """Under the root for UUIDs, which needs no registered organisation."""
    return pydicom.uid.generate_uid(prefix=None)


def _header(one: Slice) -> Dataset:
    try:
        with (zipfile.Path(one.path, one.member) if one.member else one.path).open("rb") as stream:
            image: Dataset = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
    except (OSError, InvalidDicomError, zipfile.BadZipFile):
        image = Dataset()
    if image.get("SOPInstanceUID") != one.sop_instance_uid:
        raise InputError(f"{one.path}: no longer holds the slice that was measured; score the study's own files")
    image.decode()
    for keyword in _MAY_BE_EMPTY:
        image.setdefault(keyword, None)
    return image
