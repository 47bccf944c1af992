"""One stack of CT slices as a volume. Slices are decoded only when they are read."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from nodulekit.errors import InputError
from nodulekit.imaging.dicom_files import Frame, patient_of, plane_axes, text
from nodulekit.imaging.dicom_protocol import protocol_of
from nodulekit.imaging.geometry import Array, Box
from nodulekit.imaging.scan import Protocol, Scan, checked_grid, reading
from nodulekit.schema.findings import Finding

SAME_PLACE_MM = 0.02
_OFF_GRID = 0.15  # of a voxel; positions are often rounded to a tenth of a millimetre


class Series(Scan):
    """The grid has the spacing of the longest regular run. A fault elsewhere matters only near the nodule."""

    def __init__(self, path: Path, frames: list[Frame], damaged: Sequence[str] = ()) -> None:
        self.path, self._damaged = path, damaged
        first = frames[0].dataset
        self.patient_id = patient_of(first)
        self.series_uids, self.frame_uids = _uids(frames, "SeriesInstanceUID"), _uids(frames, "FrameOfReferenceUID")
        normal, in_plane = plane_axes(frames[0].plane())
        positions = np.array([frame.position() for frame in frames])
        order = np.argsort(positions @ normal, kind="stable")
        frames, positions = [frames[at] for at in order], positions[order]

        distinct = positions[np.diff(positions @ normal, prepend=-np.inf) > SAME_PLACE_MM]
        if len(distinct) < 2:
            raise InputError(f"{path}: holds a single slice; give the folder with the whole series")
        run = distinct[_longest_regular_run(np.diff(distinct @ normal))]
        step = (run[-1] - run[0]) / (len(run) - 1)
        checked_grid(path, (1, 1, 1), run[0], [step, *in_plane])  # a tilt shows only in the positions
        indices = (positions - run[0]) @ np.linalg.inv([step, *in_plane])
        slots = np.rint(indices[:, 0]).astype(int)
        on_grid = (np.abs(indices - slots[:, None] * [1, 0, 0]) <= [_OFF_GRID, 0.5, 0.5]).all(axis=1)
        lowest = on_grid.argmax()
        origin = positions[lowest] if lowest == 0 else run[0] + slots[0] * step
        slots -= slots[0]
        shape = (slots[-1] + 1, first.Rows, first.Columns)
        self.grid = checked_grid(path, shape, origin, [normal * (step @ normal), *in_plane])

        self._frames: dict[int, list[Frame]] = {}
        for at in np.flatnonzero(on_grid):
            self._frames.setdefault(int(slots[at]), []).append(frames[at])
        self._present, self._uneven = np.array(list(self._frames)), set(slots[~on_grid].tolist())
        self._decoded: dict[int, tuple[Array, float, float]] = {}
        self._rescaled = any(_rescale_of(frame) for frame in frames[:: max(len(frames) // 8, 1)])

    def require(self, box: Box, margin_mm: float) -> list[Finding]:
        near = box.grown(margin_mm / self.grid.spacing, self.grid.shape)
        for slot in range(near.start[0], near.stop[0]):
            if slot in self._uneven or slot not in self._frames:
                fault = "the slice spacing is uneven" if slot in self._uneven else "a slice is missing"
                raise InputError(
                    f"{self.path}: {fault} at {self._where(slot)}, a gap near the nodule "
                    f"(slices are {self.grid.spacing[0]:.3g} mm apart elsewhere); export it again",
                    *self._damaged[:3],
                )
        findings = []
        if self._damaged and (near.start[0] == 0 or near.stop[0] == self.grid.shape[0]):  # a lost end leaves no gap
            doubt = f"the scan ends near the nodule, and slices may be lost: {self._damaged[0]}"
            findings.append(self.finding("slices-may-be-lost", doubt))
        if len(self.series_uids) > 1:
            remark = "each slice has its own series UID, as some anonymisers leave them; they were read as one series"
            findings.append(self.finding("series-rejoined", remark, is_note=True))
        return findings

    def protocol(self, box: Box) -> Protocol:
        middle = self._frames[int(box.start[0] + box.stop[0]) // 2][0]
        with reading(middle.file.path, "a CT slice"):
            return protocol_of(middle, float(self.grid.spacing[0]))

    def read(self, box: Box) -> Array:
        # Past the margin that `require` guards, the nearest slice stands in for a missing one.
        slots = self._present[np.abs(self._present - np.arange(box.start[0], box.stop[0])[:, None]).argmin(1)]
        slices = [self._decode(slot) for slot in slots.tolist()]
        whole = all(slope.is_integer() and intercept.is_integer() for _, slope, intercept in slices)
        values = np.empty(box.shape, np.int32 if whole else np.float64)
        for depth, (pixels, slope, intercept) in enumerate(slices):
            values[depth] = pixels[box.slices[1:]] * slope + intercept
        return values

    def source(self, box: Box) -> dict[str, JsonValue]:
        frames = [self._frames[slot][0] for slot in range(box.start[0], box.stop[0])]
        specimen: dict[str, JsonValue] = {"names": [self.patient_id] if self.patient_id else []}
        if self.series_uids:
            specimen["id"] = min(self.series_uids)
        return {
            "specimen": specimen,
            "study_uid": text(frames[0].dataset, "StudyInstanceUID"),
            "series_uid": text(frames[0].dataset, "SeriesInstanceUID"),
            "frame_of_reference_uid": text(frames[0].dataset, "FrameOfReferenceUID"),
            "slices": [
                {
                    **frame.file.location(),
                    "sop_class_uid": text(frame.dataset, "SOPClassUID"),
                    "sop_instance_uid": text(frame.dataset, "SOPInstanceUID"),
                    "frame": frame.number + 1 if "NumberOfFrames" in frame.dataset else None,
                }
                for frame in frames
            ],
        }

    def _decode(self, slot: int) -> tuple[Array, float, float]:
        if slot not in self._decoded:
            frame, *copies = self._frames[slot]
            with reading(frame.file.path, "a CT slice"):
                pixels, rescale = frame.pixels(), _rescale_of(frame)
            if pixels.shape != tuple(self.grid.shape[1:]):
                raise InputError(f"{frame.file.path}: differs from its series in size or colour; export it again")
            if not rescale and self._rescaled:
                raise InputError(
                    f"{frame.file.path}: lacks the RescaleSlope and RescaleIntercept that other slices have, so "
                    "its Hounsfield units are unknown; export the series again"
                )
            for copy in copies:
                if _rescale_of(copy) != rescale or not np.array_equal(copy.pixels(), pixels):
                    raise InputError(
                        f"{self.path}: {frame.file.path.name} and {copy.file.path.name} are different images at the "
                        f"same position ({self._where(slot)}); remove the duplicate, or keep one acquisition"
                    )
            self._decoded[slot] = (pixels, *(rescale or (1.0, 0.0)))
        return self._decoded[slot]

    def _where(self, slot: int) -> str:
        axis = int(np.abs(self.grid.directions[0]).argmax())
        return f"{'xyz'[axis]} = {self.grid.points([slot, 0, 0])[axis]:.1f} mm"


def _uids(frames: list[Frame], keyword: str) -> frozenset[str]:
    return frozenset(text(frame.dataset, keyword) for frame in frames) - {""}


def _rescale_of(frame: Frame) -> tuple[float, float] | None:
    group = frame.group("PixelValueTransformationSequence")
    intercept = text(group, "RescaleIntercept")
    return (float(text(group, "RescaleSlope") or 1), float(intercept)) if intercept else None


def _longest_regular_run(gaps: Array) -> slice:
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    breaks = np.flatnonzero(np.r_[True, np.abs(gaps / usual - 1) > 0.19, True])
    longest = np.diff(breaks).argmax()
    return slice(breaks[longest], breaks[longest + 1])
