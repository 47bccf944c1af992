"""From the column, row and image number that a PACS shows to a point in the patient."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.dicom_files import Frame, frames_of, plane_axes, read_header, text
from nodulekit.imaging.dicom_media import files_of
from nodulekit.imaging.dicom_series import SAME_PLACE_MM
from nodulekit.imaging.geometry import Array
from nodulekit.imaging.raster_files import is_raster
from nodulekit.imaging.scan import reading


class NumberedImages:
    """A CT's slices by InstanceNumber; or, in a multi-frame file, by their frame's number from 1."""

    def __init__(self, path: Path, series: str | None = None) -> None:
        if is_raster(path):
            raise InputError(f"{path}: only DICOM slices have image numbers; point with --at X,Y,Z or --mask")
        self.path = path
        self._frames: dict[int, list[Frame]] = {}
        for frame in _ct_frames(path, series):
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


def _ct_frames(path: Path, series: str | None) -> Iterator[Frame]:
    with reading(path, "a folder"):
        files = list(files_of([path]))
    for file in files:
        # A damaged file is reported when the scan is read, if it matters.
        with suppress(InputError), reading(file.path, "DICOM"):
            dataset = read_header(file)
            if not dataset or text(dataset, "Modality") not in ("CT", "") or "LOCALIZER" in text(dataset, "ImageType"):
                continue
            names = text(dataset, "SeriesInstanceUID"), text(dataset, "SeriesNumber")
            if series is None or series.partition("/")[0] in names:
                yield from (own for own in frames_of(file, dataset) if all(own.plane()) and len(own.position()) == 3)
