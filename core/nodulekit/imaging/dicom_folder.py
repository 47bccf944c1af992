"""Finds the CT series, and any mask, among the files that a hospital exports."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nodulekit.errors import InputError, listed
from nodulekit.imaging.dicom_files import (
    DicomFile,
    Frame,
    decimals,
    frames_of,
    plane_axes,
    read_header,
    text,
)
from nodulekit.imaging.dicom_media import files_of, is_archive
from nodulekit.imaging.dicom_series import SAME_PLACE_MM, Series
from nodulekit.imaging.drawing import Drawing
from nodulekit.imaging.other_formats import kind_of
from nodulekit.imaging.scan import reading

MASK_MODALITIES = ("SEG", "RTSTRUCT")
# What the slices of one series still share when each has been given UIDs of its own.
_SERIES_TRAITS = ("PatientID", "StudyDate", "SeriesNumber", "SeriesDescription", "ConvolutionKernel", "SliceThickness")
_FEWEST_TO_REJOIN = 3

Planes = dict[tuple[str, tuple[str, str]], list[Frame]]
"""Frames by their series, orientation and pixel spacing."""


class Stack(NamedTuple):
    """Parallel slices of one series, and of one acquisition where several cover the same place."""

    frames: list[Frame]
    acquisition: str = ""

    def value(self, keyword: str) -> str:
        return text(self.frames[0].dataset, keyword)

    def has(self, keyword: str, values: Container[str]) -> bool:
        return any(text(frame.dataset, keyword) in values for frame in self.frames)

    def names(self) -> list[str]:
        """What the `series` option may call it."""
        series = [name for name in (self.value("SeriesInstanceUID"), self.value("SeriesNumber")) if name]
        return [*series, *(f"{name}/{self.acquisition}" for name in series if self.acquisition)]

    def describe(self) -> str:
        acquisition = f"/{self.acquisition}" if self.acquisition else ""
        number, description = self.value("SeriesNumber"), self.value("SeriesDescription")
        details = filter(None, [number and f"number {number}{acquisition}", description, f"{len(self.frames)} slices"])
        return f"{self.value('SeriesInstanceUID')}{acquisition} ({', '.join(details)})"


class DicomFolder:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.path = paths[0] if len(paths) == 1 else paths[0].parent
        self.masks: list[DicomFile] = []
        self._damaged: list[str] = []
        self._others: set[str] = set()
        self._opened: dict[int, Series] = {}  # by the id of its stack, so that its slices are decoded once
        planes: Planes = {}
        with reading(self.path, "a folder"):
            files = list(files_of(paths))
        for file in files:
            try:
                with reading(file.path, "DICOM"):
                    for frame in self._ct_frames(file):
                        planes.setdefault((text(frame.dataset, "SeriesInstanceUID"), frame.plane()), []).append(frame)
            except InputError as error:  # a slice lost in this way shows as a gap
                self._damaged.append(str(error))
        with reading(self.path, "a DICOM series"):
            self._stacks = [stack for frames in _parallel(_rejoined(planes)) for stack in _acquisitions(frames)]

    def _ct_frames(self, file: DicomFile) -> list[Frame]:
        dataset = read_header(file)
        if dataset is None:
            self._others.add(kind_of(file.path))
            return []
        modality = text(dataset, "Modality")
        if modality in MASK_MODALITIES:
            self.masks.append(file)
        if modality not in ("CT", "") or "LOCALIZER" in text(dataset, "ImageType"):
            self._others.add("scout" if modality == "CT" else modality)
            return []
        frames = frames_of(file, dataset)
        return [frame for frame in frames if all(frame.plane()) and len(frame.position()) == 3]

    def frames(self) -> list[Frame]:
        """The CT slices of every series."""
        return [frame for stack in self._stacks for frame in stack.frames]

    def only_mask(self) -> DicomFile:
        if len(self.masks) != 1:
            names = listed(mask.path.name for mask in self.masks)
            found = f"several masks ({names})" if self.masks else "no DICOM SEG or RTSTRUCT"
            raise InputError(f"{self.path}: holds {found}; set `mask` to one file")
        return self.masks[0]

    def series(self, asked: str | None, drawing: Drawing | None) -> Series:
        """The series that is asked for, else the one that the mask names, else the only one."""
        stacks = [stack for stack in self._stacks if len(stack.frames) > 1] or self._stacks
        if not stacks:
            others = sorted(self._others - {""})
            found = f", only {listed(others)}" if others else ""
            unpack = "unpack it, and " if others and is_archive(self.path) else ""
            raise InputError(
                *self._damaged[:3],
                f"{self.path}: holds no DICOM CT slices with a position{found}; {unpack}name a CT series' folder, "
                "ZIP archive or DICOMDIR, or a NIfTI, NRRD or MetaImage file",
            )
        if len(stacks) >= _FEWEST_TO_REJOIN and all(len(stack.frames) == 1 for stack in stacks):
            raise InputError(
                f"{self.path}: each of its {len(stacks)} slices is a series of its own, as when an anonymiser has "
                "split one; anonymise all of a series' files in one run"
            )
        chosen = stacks
        if asked is not None:
            chosen = [stack for stack in stacks if asked in stack.names()]
        elif drawing:
            chosen = [stack for stack in stacks if stack.has("SeriesInstanceUID", {drawing.series_uid})] or stacks
        if drawing and len(chosen) > 1:
            chosen = [stack for stack in chosen if stack.has("SOPInstanceUID", drawing.instance_uids)] or chosen
        if len(chosen) != 1:
            fault = f"holds {len(chosen)} CT series or acquisitions" if chosen else f"has no series {asked!r}"
            choices = "; ".join(stack.describe() for stack in (chosen or stacks)[:20])
            raise InputError(f"{self.path}: {fault}; set `series` to one of: {choices}")
        [stack] = chosen
        if id(stack) not in self._opened:
            with reading(self.path, "a DICOM series"):
                self._opened[id(stack)] = Series(self.path, stack.frames, self._damaged)
        return self._opened[id(stack)]


def _rejoined(planes: Planes) -> Planes:
    """Join the series of one slice each that differ only in their UIDs and position."""
    sizes = Counter(series for (series, _), frames in planes.items() for _ in frames)
    alike: dict[tuple[str, ...], list[tuple[str, Frame]]] = {}
    for (series, _), frames in planes.items():
        if sizes[series] == 1:
            traits = tuple(text(frames[0].dataset, keyword) for keyword in _SERIES_TRAITS)
            alike.setdefault(traits, []).append((series, frames[0]))
    joined_to = {
        series: group[0][0]
        for group in alike.values()
        if len({tuple(frame.position()) for _, frame in group}) >= _FEWEST_TO_REJOIN
        for series, _ in group
    }
    joined: Planes = {}
    for (series, plane), frames in planes.items():
        joined.setdefault((joined_to.get(series, series), plane), []).extend(frames)
    return joined


def _parallel(planes: Planes) -> list[list[Frame]]:
    """Join the frames of a series whose orientation and pixel spacing differ only by rounding."""
    groups: list[tuple[str, list[float], list[Frame]]] = []
    for (series, plane), frames in planes.items():
        numbers = decimals("\\".join(plane)).tolist()
        for known_series, known_numbers, known in groups:
            if series == known_series and np.allclose(numbers, known_numbers, rtol=0, atol=2e-4):
                known.extend(frames)
                break
        else:
            groups.append((series, numbers, frames))
    return [frames for _, _, frames in groups]


def _acquisitions(frames: list[Frame]) -> list[Stack]:
    """Acquisitions that follow each other along the table make one stack; those that overlap are split."""
    parts: dict[str, list[Frame]] = {}
    for frame in frames:
        number = text(frame.dataset, "AcquisitionNumber")
        if "PerFrameFunctionalGroupsSequence" in frame.dataset:
            number = str(frame.group("FrameContentSequence").get("FrameAcquisitionNumber") or number)
        parts.setdefault(number, []).append(frame)
    if len(parts) > 1:
        normal, _ = plane_axes(frames[0].plane())
        depths = [[frame.position() @ normal for frame in part] for part in parts.values()]
        spans = sorted((min(part), max(part)) for part in depths if len(part) > 1)
        if any(following[0] < span[1] - SAME_PLACE_MM for span, following in pairwise(spans)):
            return [Stack(part, number) for number, part in parts.items()]
    return [Stack(frames)]
