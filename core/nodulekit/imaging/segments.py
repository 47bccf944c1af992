"""Which segments a mask holds, so that each can be read as a nodule."""

from pathlib import Path

import numpy as np

from nodulekit.imaging.dicom_files import DicomFile, read_header
from nodulekit.imaging.dicom_folder import DicomFolder
from nodulekit.imaging.dicom_media import is_archive
from nodulekit.imaging.raster_files import is_raster, read_raster
from nodulekit.imaging.scan import reading


def segments_of(mask: Path) -> list[str]:
    """Each one's number, as the `segment` option takes it. A file that is no mask has none."""
    if is_raster(mask):
        return _labels(mask)
    dataset = read_header(DicomFolder([mask]).only_mask() if mask.is_dir() or is_archive(mask) else DicomFile(mask))
    if dataset is None:
        return []
    with reading(mask, "a DICOM SEG or RTSTRUCT"):
        segments = [item.SegmentNumber for item in dataset.get("SegmentSequence") or () if item.SegmentNumber]
        structures = [
            item.ReferencedROINumber
            for item in dataset.get("ROIContourSequence") or ()
            if any(own.ContourGeometricType.startswith("CLOSED") for own in item.get("ContourSequence") or ())
        ]
        return [str(int(number)) for number in (*segments, *structures)]


def _labels(mask: Path) -> list[str]:
    """Layers that repeat a value are numbered in their order."""
    raster = read_raster(mask)
    values: list[float] = []
    for layer in map(raster.scaled, raster.layers):
        found = np.unique(np.nan_to_num(layer[layer != 0].astype(float)).round(2))
        values += found[found != 0].tolist()
    if (np.array(values) % 1).any() or min(values, default=0) < 0:  # an image, or a map of probabilities
        return []
    is_by_value = len(set(values)) == len(values)
    return [f"{value:g}" if is_by_value else str(at + 1) for at, value in enumerate(values)]
