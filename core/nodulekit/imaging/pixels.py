"""From the column, row and image number that a PACS shows to a point in the patient."""

from contextlib import suppress

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.dicom_files import Frame, plane_axes, text
from nodulekit.imaging.dicom_folder import DicomFolder
from nodulekit.imaging.dicom_series import SAME_PLACE_MM
from nodulekit.imaging.geometry import Array
from nodulekit.imaging.marking import ScanFiles
from nodulekit.imaging.scan import reading


class NumberedImages:
    """A CT's slices by InstanceNumber; or, in a multi-frame file, by their frame's number from 1."""

    def __init__(self, ct: ScanFiles, series: str | None = None) -> None:
        if not isinstance(ct.content, DicomFolder):
            raise InputError(f"{ct.path}: only DICOM slices have image numbers; point with --at X,Y,Z or --mask")
        self.path = ct.path
        self._frames: dict[int, list[Frame]] = {}
        for frame in (own for own in ct.content.frames() if _is_of(own, series)):
            is_multi_frame = int(text(frame.dataset, "NumberOfFrames") or 1) > 1
            with suppress(ValueError):
                number = frame.number + 1 if is_multi_frame else int(text(frame.dataset, "InstanceNumber"))
                self._frames.setdefault(number, []).append(frame)

    def point(self, column: float, row: float, image: float) -> Array:
        """The patient's (x, y, z). Columns and rows count from 0."""
        if not self._frames:
            raise InputError(f"{self.path}: has no numbered CT slices; check it and any --series, or point with --at")
        if image not in self._frames:
            raise InputError(
                f"{self.path}: has no image {image:g}; its InstanceNumbers run from {min(self._frames)} to "
                f"{max(self._frames)}, and --pixel takes COLUMN,ROW,IMAGE"
            )
        frames = self._frames[int(image)]
        if len({text(frame.dataset, "SeriesInstanceUID") for frame in frames}) > 1:
            numbers = ", ".join(sorted({_series_name(frame) for frame in frames}))
            raise InputError(f"{self.path}: several series have an image {image:g}; give --series as one of: {numbers}")
        with reading(self.path, "a DICOM series"):
            columns, rows = frames[0].dataset.Columns, frames[0].dataset.Rows
            points = np.array([frame.position() + [row, column] @ plane_axes(frame.plane())[1] for frame in frames])
        if not (0 <= column < columns and 0 <= row < rows):
            raise InputError(
                f"{self.path}: column {column:g}, row {row:g} is outside the image, whose columns run from 0 to "
                f"{columns - 1} and rows from 0 to {rows - 1}"
            )
        if np.ptp(points, axis=0).max() > SAME_PLACE_MM:
            raise InputError(f"{self.path}: several slices are numbered {image:g}; point with --at X,Y,Z")
        return np.asarray(points[0])


def _series_name(frame: Frame) -> str:
    return text(frame.dataset, "SeriesNumber") or text(frame.dataset, "SeriesInstanceUID")


def _is_of(frame: Frame, series: str | None) -> bool:
    names = text(frame.dataset, "SeriesInstanceUID"), text(frame.dataset, "SeriesNumber")
    return series is None or series.partition("/")[0] in names
