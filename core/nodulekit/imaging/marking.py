"""Opens a scan and finds its nodule, whatever the formats."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydantic import JsonValue

from nodulekit.errors import InputError, listed
from nodulekit.imaging.dicom_files import DicomFile
from nodulekit.imaging.dicom_folder import DicomFolder
from nodulekit.imaging.dicom_masks import read_dicom_mask
from nodulekit.imaging.dicom_media import is_archive
from nodulekit.imaging.drawing import Drawing
from nodulekit.imaging.geometry import Grid, Nodule, Patch
from nodulekit.imaging.hounsfield import check_tissue
from nodulekit.imaging.label_maps import read_label_map
from nodulekit.imaging.measures import long_axis_of
from nodulekit.imaging.morphology import largest_part
from nodulekit.imaging.options import NoduleOptions
from nodulekit.imaging.raster_files import is_raster, read_raster
from nodulekit.imaging.rasters import Raster
from nodulekit.imaging.scan import MARGIN_MM, Protocol, Scan
from nodulekit.imaging.segmentation import segment_at
from nodulekit.schema.features import Feature, Features
from nodulekit.schema.findings import Finding

Files = Path | str | Sequence[Path | str]

_ONE_PIECE = 0.8  # of a mask's voxels; stray specks are common and harmless
_WIDEST_MM = 150

_SLICE_THICKNESS = Feature(name="slice_thickness_mm", unit="mm", minimum=0)
_CONTRAST = Feature(name="contrast", categories=("no", "yes"))
_KERNEL = Feature(name="kernel", categories=())
_OUTLINE = Feature(name="outline", categories=("click", "drawn"))
_MASK_SOURCE = Feature(name="mask_source", categories=())


@dataclass(frozen=True)
class MarkedScan:
    """A scan with one nodule marked on its own voxels, and what is doubtful about either."""

    scan: Scan
    mask: Patch
    findings: Sequence[Finding]
    mask_path: Path | None = None
    """None if the mask is from a click."""
    mask_source: str | None = None

    @property
    def nodule(self) -> Nodule:
        return Nodule(self.scan.grid, self.mask, self.scan.read, self.outline)

    @property
    def protocol(self) -> Protocol:
        """That of the nodule's slices."""
        return self.scan.protocol(self.mask.box)

    @property
    def outline(self) -> str:
        return "drawn" if self.mask_path else "click"

    def as_features(self, columns: Sequence[Feature], values: ArrayLike) -> Features:
        """An extractor's result: one value for each column, with the scan's findings, conditions and attachments."""
        sample_id = self.scan.sample_id
        return Features(
            [sample_id],
            tuple(columns),
            np.asarray(values, float).reshape(1, -1),
            findings=list(self.findings),
            attachments={sample_id: {**self.scan.source(self.mask.box), "mask": self._packed_mask()}},
            conditions=self._conditions(),
        )

    def _conditions(self) -> Features | None:
        protocol = self.protocol
        return (
            Features([self.scan.sample_id], (), np.empty((1, 0)))
            .with_condition(_SLICE_THICKNESS, [round(protocol.slice_thickness_mm, 3)])
            .with_condition(_CONTRAST, [protocol.contrast])
            .with_condition(_KERNEL, [protocol.kernel])
            .with_condition(_OUTLINE, [self.outline])
            .with_condition(_MASK_SOURCE, [self.mask_source])
            .conditions
        )

    def _packed_mask(self) -> dict[str, JsonValue]:
        """The mask's box, one bit a voxel, with its place in the scan and in the patient."""
        grid = self.scan.grid.cropped(self.mask.box)
        return {
            "source": self.outline,
            "shape": grid.shape.tolist(),
            "start": self.mask.start.tolist(),
            "scan_shape": self.scan.grid.shape.tolist(),
            "origin": grid.origin.tolist(),
            "steps": grid.steps.tolist(),
            "long_axis": [[*end] for end in long_axis_of(self.nodule)],
            "bits": base64.b64encode(np.packbits(self.mask.values).tobytes()).decode(),
        }


class ScanFiles:
    """A CT's files, read once however many nodules are marked on them."""

    def __init__(self, files: Files) -> None:
        self.paths = [Path(files)] if isinstance(files, Path | str) else [Path(file) for file in files]

    @property
    def path(self) -> Path:
        return self.paths[0]

    @cached_property
    def content(self) -> Raster | DicomFolder:
        return _read_volume(self.paths) if any(map(is_raster, self.paths)) else DicomFolder(self.paths)

    def scan(self, series: str | None = None, drawing: Drawing | None = None) -> Scan:
        if isinstance(self.content, Raster):
            return replace(self.content)  # it shares the voxels, but a mask may settle its grid
        return self.content.series(series, drawing)

    def nodule(self, options: NoduleOptions) -> MarkedScan:
        scan, drawing, findings = self._with_drawing(options)
        if drawing:
            mask, doubts = drawing.on(scan)
        elif options.at:
            mask, doubts = segment_at(scan, options.at, options.refines_clicks())
        else:
            raise InputError(f"{scan.path}: the nodule is not marked; set `mask` to a mask file, or `at` to X,Y,Z")
        findings += [*doubts, *_check_form(scan, mask), *scan.require(mask.box, MARGIN_MM), *check_tissue(scan, mask)]
        if drawing is None:
            return MarkedScan(scan, mask, findings)
        return MarkedScan(scan, mask, findings, drawing.path, options.mask_source and options.mask_source.casefold())

    def _with_drawing(self, options: NoduleOptions) -> tuple[Scan, Drawing | None, list[Finding]]:
        """The scan, and the mask that the options name or, with no click, that lies among the DICOM files."""
        label_map, drawing = None, None
        if options.mask and is_raster(options.mask):
            label_map = read_raster(options.mask)
        elif options.mask:
            drawing = read_dicom_mask(_dicom_mask_at(options.mask), options.segment)
        elif not options.at and isinstance(self.content, DicomFolder) and self.content.masks:
            drawing = read_dicom_mask(self.content.only_mask(), options.segment)
        scan = self.scan(options.series, drawing)
        findings = _settle_rival_grids(scan, label_map)
        if label_map:
            drawing = read_label_map(label_map, options.segment, *options.label_and_layer())
        return scan, drawing, findings


def read_scan(files: Files, series: str | None = None) -> Scan:
    """Open a CT with no nodule marked, and so with none of the checks near one.

    Parameters
    ----------
    files
        A DICOM folder, archive or DICOMDIR, DICOM files, or a NIfTI, NRRD or MetaImage file.
    series
        The UID or number of the series, where there are several.

    Returns
    -------
    Scan
        Its `grid`, and `read(box)` for Hounsfield units: `scan.read(scan.grid.box)` is the whole volume.
    """
    return ScanFiles(files).scan(series)


def read_nodule(files: Files, options: NoduleOptions | None = None) -> MarkedScan:
    """Open a CT, mark a nodule on its voxels, and check both.

    Parameters
    ----------
    files
        As for `read_scan`.
    options
        The mask or the click, such as `NoduleOptions(at="56.2,86.3,-115.9")`.

    Returns
    -------
    MarkedScan
        The scan, the mask and the findings. What cannot be used is an `InputError`.
    """
    return ScanFiles(files).nodule(options or NoduleOptions())


def _read_volume(paths: Sequence[Path]) -> Raster:
    if len(paths) > 1:
        raise InputError(f"{listed(paths)}: one sample takes one scan; name its mask with `mask`")
    raster = read_raster(paths[0])
    if (volumes := len(raster.layers)) > 1:
        raise InputError(f"{raster.path}: holds {volumes} volumes; export the one to measure")
    return raster


def _dicom_mask_at(path: Path) -> DicomFile:
    """Archives deliver a segmentation in a folder of its own."""
    return DicomFolder([path]).only_mask() if path.is_dir() or is_archive(path) else DicomFile(path)


def _settle_rival_grids(scan: Scan, mask: Raster | None) -> list[Finding]:
    """Where a NIfTI header gives two positions, take those in which the mask covers the scan voxel for voxel."""
    volumes = {"scan": scan, "mask": mask}
    doubtful = {role: _grids(volume) for role, volume in volumes.items() if volume and volume.other_grid}
    if not doubtful:
        return []
    is_only_shifted = all(np.allclose(first.steps, second.steps, atol=1e-3) for first, second in doubtful.values())
    disagreement = f"the qform and sform of the {' and of the '.join(doubtful)} disagree"
    if mask and (fitting := [pair for pair in product(_grids(scan), _grids(mask)) if pair[0].covers_same(pair[1])]):
        scan.grid, mask.grid = fitting[0]
        if is_only_shifted:
            return [scan.finding("nifti-forms-shifted", f"{disagreement}; the one that fits was used", is_note=True)]
    doubt = f"{disagreement}, so the nodule's place or size may be wrong; convert it again, or set both forms alike"
    return [scan.finding("nifti-forms-disagree", doubt)]


def _grids(volume: Scan) -> list[Grid]:
    return [volume.grid, volume.other_grid] if volume.other_grid else [volume.grid]


def _check_form(scan: Scan, mask: Patch) -> list[Finding]:
    findings = []
    if np.count_nonzero(largest_part(mask.values)) < _ONE_PIECE * np.count_nonzero(mask.values):
        doubt = "the mask is in separate pieces; check that it marks one nodule, on every slice"
        findings.append(scan.finding("mask-in-pieces", doubt))
    if (across := (mask.box.shape * scan.grid.spacing).max()) > _WIDEST_MM:
        doubt = f"the mask is {across:.0f} mm across; check that it marks the nodule, and not the lung round it"
        findings.append(scan.finding("mask-too-wide", doubt))
    if mask.box.shape.min() == 1:
        doubt = "the mask lies in a single slice, so its texture and shape are not those of a volume"
        findings.append(scan.finding("mask-in-one-slice", doubt))
    return findings
