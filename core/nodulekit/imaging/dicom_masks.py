"""DICOM segmentations (PS3.3 C.8.20) and RT structure sets (PS3.3 C.8.8.6)."""

from collections.abc import Iterator

import numpy as np
from pydicom import Dataset

from nodulekit.errors import InputError
from nodulekit.imaging.dicom_files import (
    DicomFile,
    Frame,
    decimals,
    frames_of,
    patient_of,
    plane_axes,
    read_header,
    text,
)
from nodulekit.imaging.dicom_series import SAME_PLACE_MM
from nodulekit.imaging.drawing import Drawing, choose_segment
from nodulekit.imaging.geometry import ALIGNED, Array, Box, Grid
from nodulekit.imaging.other_formats import kind_of
from nodulekit.imaging.scan import Scan, checked_grid, reading


def read_dicom_mask(file: DicomFile, segment: str | None) -> Drawing:
    path, dataset = file.path, read_header(file)
    modality = None if dataset is None else text(dataset, "Modality")
    if dataset is None or modality not in ("SEG", "RTSTRUCT"):
        kind = f"a DICOM {modality} image" if modality else kind_of(path)
        raise InputError(
            f"{path}: is {f'{kind} and ' if kind else ''}not a mask that can be read; "
            "give a DICOM SEG or RTSTRUCT, or a NIfTI, NRRD or MetaImage file"
        )
    read = _read_segmentation if modality == "SEG" else _read_structures
    with reading(path, f"a DICOM {modality}"):
        return read(file, dataset, segment)._replace(patient_id=patient_of(dataset))


def _nested(dataset: Dataset, *keywords: str) -> Iterator[Dataset]:
    """The items at the end of a path of sequences, any of which may be absent."""
    for item in dataset.get(keywords[0]) or ():
        yield from _nested(item, *keywords[1:]) if keywords[1:] else [item]


def _segment_of(frame: Frame) -> int:
    return int(frame.group("SegmentIdentificationSequence").ReferencedSegmentNumber)


def _read_segmentation(file: DicomFile, dataset: Dataset, segment: str | None) -> Drawing:
    path = file.path
    items = [item for item in dataset.SegmentSequence if item.SegmentNumber]  # 0 is a label map's background
    listing = [{"number": str(item.SegmentNumber), "name": item.get("SegmentLabel") or ""} for item in items]
    number = items[choose_segment(path, listing, segment)].SegmentNumber
    is_label_map = dataset.SegmentationType == "LABELMAP"
    half = (dataset.get("MaximumFractionalValue") or 1) / 2 if dataset.SegmentationType == "FRACTIONAL" else 1
    frames, planes = [], []
    for frame in frames_of(file, dataset):
        if is_label_map or _segment_of(frame) == number:
            plane = frame.pixels() == number if is_label_map else frame.pixels() >= half
            if plane.any():
                frames.append(frame)
                planes.append(plane)
    if not frames:
        raise InputError(f"{path}: segment {number} is empty; outline the nodule, or set another `segment`")

    normal, in_plane = plane_axes(frames[0].plane())
    box = Box.around(np.array(planes))
    drawn = [plane[box.slices[1:]].copy() for plane in planes]
    firsts = np.array([frame.position() for frame in frames]) + box.start[1:] @ in_plane
    corners = (box.corners()[:4] - box.start)[:, 1:] @ in_plane
    depths = firsts @ normal - (firsts @ normal).min()
    series = [text(item, "SeriesInstanceUID") for item in _nested(dataset, "ReferencedSeriesSequence")]
    measures = frames[0].group("PixelMeasuresSequence")
    declared = abs(float(text(measures, "SpacingBetweenSlices") or 0))
    thickness = float(text(measures, "SliceThickness") or 0)

    def voxels(scan: Scan) -> tuple[Grid, Array]:
        # Empty frames are left out, so the positions alone do not give the distance between slices.
        of_scan = np.abs(scan.grid.steps @ normal).max()
        gaps = np.diff(np.sort(depths))
        closest = min(gaps[gaps > SAME_PLACE_MM], default=0)
        guesses = [of_scan] if scan.series_uids.intersection(series) else []
        for step in filter(None, [*guesses, declared, closest, thickness, of_scan]):
            slots = np.rint(depths / step).astype(int)
            if np.abs(depths / step - slots).max() <= 2 * ALIGNED:
                break
        else:
            raise InputError(f"{path}: its frames are unevenly spaced; export the segmentation again")
        shape = (slots.max() + 1, *box.shape[1:])
        grid = checked_grid(path, shape, firsts[depths.argmin()], [normal * step, *in_plane])
        if np.abs(grid.indices(firsts)[:, 1:]).max() > 0.5:
            raise InputError(f"{path}: its frames are shifted against each other; export the segmentation again")
        values = np.zeros(shape, bool)
        for slot, plane in zip(slots, drawn, strict=True):
            values[slot] |= plane
        return grid, values

    sources = [
        text(item, "ReferencedSOPInstanceUID")
        for frame in frames
        for item in _nested(frame.group("DerivationImageSequence"), "SourceImageSequence")
    ]
    points = (firsts[:, None] + corners).reshape(-1, 3)
    return Drawing(path, points, voxels, [*series, ""][0], text(dataset, "FrameOfReferenceUID"), frozenset(sources))


def _read_structures(file: DicomFile, dataset: Dataset, segment: str | None) -> Drawing:
    path = file.path
    outlines = {
        int(item.ReferencedROINumber): [
            contour
            for contour in _nested(item, "ContourSequence")
            if text(contour, "ContourGeometricType").startswith("CLOSED")
        ]
        for item in _nested(dataset, "ROIContourSequence")
    }
    items = [item for item in _nested(dataset, "StructureSetROISequence") if outlines.get(int(item.ROINumber))]
    listing = [{"number": str(int(item.ROINumber)), "name": item.get("ROIName") or ""} for item in items]
    chosen = items[choose_segment(path, listing, segment)]
    contours = outlines[int(chosen.ROINumber)]
    # A contour that is repeated would cancel itself, and one of two points encloses nothing.
    written = dict.fromkeys(text(contour, "ContourData") for contour in contours)
    polygons = [polygon for points in written if len(polygon := decimals(points).reshape(-1, 3)) > 2]
    if not polygons:
        raise InputError(f"{path}: structure {chosen.ROINumber} encloses nothing; outline the nodule")

    def voxels(scan: Scan) -> tuple[Grid, Array]:
        placed = [scan.grid.indices(polygon) for polygon in polygons]
        points = np.concatenate(placed)
        across = int(np.max([np.ptp(polygon, axis=0) for polygon in placed], axis=0).argmin())
        if any(np.abs(polygon[:, across] - np.rint(polygon[0, across])).max() > 0.25 for polygon in placed):
            raise InputError(f"{path}: its contours lie off the slices of {scan.path}; give the series it was drawn on")
        ends = np.rint([points.min(axis=0), points.max(axis=0)]).astype(int).clip(0, scan.grid.shape - 1)
        box = Box(ends[0], ends[1] + 1)
        values = np.zeros(box.shape, bool)
        for polygon in placed:
            plane = np.moveaxis(values, across, 0)[round(polygon[0, across]) - box.start[across]]
            plane ^= _enclosed(np.delete(polygon - box.start, across, axis=1), plane.shape)
        return scan.grid.cropped(box), values

    frame_uid = text(chosen, "ReferencedFrameOfReferenceUID")
    series = [
        text(item, "SeriesInstanceUID")
        for frame in _nested(dataset, "ReferencedFrameOfReferenceSequence")
        if text(frame, "FrameOfReferenceUID") == frame_uid
        for item in _nested(frame, "RTReferencedStudySequence", "RTReferencedSeriesSequence")
    ]
    sources = [
        text(item, "ReferencedSOPInstanceUID")
        for contour in contours
        for item in _nested(contour, "ContourImageSequence")
    ]
    return Drawing(path, np.concatenate(polygons), voxels, [*series, ""][0], frame_uid, frozenset(sources))


def _enclosed(polygon: Array, shape: tuple[int, ...]) -> Array:
    """The pixel centres that have an odd number of the polygon's edges to their left."""
    polygon = polygon.round(6)  # so that a vertex on a centre is not moved to either side by rounding errors
    following = np.roll(polygon, -1, axis=0)
    lines = np.arange(shape[0])[:, None]
    rows, edges = np.nonzero((polygon[:, 0] <= lines) != (following[:, 0] <= lines))
    start, run = polygon[edges], following[edges] - polygon[edges]
    columns = np.ceil(start[:, 1] + (rows - start[:, 0]) * run[:, 1] / run[:, 0]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), int)
    np.add.at(crossings, (rows, columns.clip(0, shape[1])), 1)
    return np.asarray(crossings.cumsum(axis=1)[:, :-1] % 2 == 1)
