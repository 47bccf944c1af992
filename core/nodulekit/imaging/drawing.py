"""A mask as its file holds it, and its alignment with a scan in patient space."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.geometry import ALIGNED, Array, Box, Grid, Patch, describe_extent
from nodulekit.imaging.scan import Scan
from nodulekit.schema.findings import Finding


class Drawing(NamedTuple):
    path: Path
    points: Array  # enough of them to span it
    voxels: Callable[[Scan], tuple[Grid, Array]]  # contours and loose frames take their grid from the scan
    series_uid: str = ""
    frame_uid: str = ""
    instance_uids: frozenset[str] = frozenset()
    patient_id: str = ""

    def on(self, scan: Scan) -> tuple[Patch, list[Finding]]:
        """The mask on the scan's grid, and doubts about how it got there."""
        findings = []
        if self.patient_id and scan.patient_id and self.patient_id.casefold() != scan.patient_id.casefold():
            raise InputError(
                f"{self.path}: the mask names another patient (PatientID) than the scan {scan.path}; "
                "give this scan's own mask, or anonymise both alike"
            )
        if self.frame_uid and scan.frame_uids and self.frame_uid not in scan.frame_uids:
            raise self._misplaced(scan, "belongs to another frame of reference than")
        if self.series_uid and scan.series_uids and self.series_uid not in scan.series_uids:
            doubt = "the mask was drawn on another series of the same examination"
            findings.append(scan.finding("mask-of-another-series", doubt))
        reached = scan.grid.indices(self.points)
        if (reached < -0.5 - ALIGNED).any() or (reached > scan.grid.shape - 0.5 + ALIGNED).any():
            raise self._misplaced(scan, "lies partly or wholly outside")
        grid, values = self.voxels(scan)
        mask, moved = _resampled(grid, values, scan.grid)
        if not mask.values.any():
            raise InputError(f"{self.path}: the mask covers no voxel's centre; outline the whole nodule")
        if moved:
            doubt = "the mask is on another grid than the scan, and was resampled to the nearest voxel"
            findings.append(scan.finding("mask-resampled", doubt))
        return mask.trimmed(), findings

    def _misplaced(self, scan: Scan, fault: str) -> InputError:
        return InputError(
            f"{self.path}: the mask {fault} the scan {scan.path}. The mask spans "
            f"{describe_extent(self.points)}, and the scan {scan.grid.extent()}; give this scan's own mask"
        )


def _resampled(own: Grid, values: Array, target: Grid) -> tuple[Patch, bool]:
    """The nearest voxel of the mask for each of the target's, and whether the two grids truly differ."""
    corners = own.box.corners()
    reached = target.indices(own.points(corners))
    start = np.rint(reached[0]).astype(int)
    turn = np.rint(own.steps @ np.linalg.inv(target.steps))
    aligned = np.abs(turn).sum() == 3 and np.abs(reached - (start + corners @ turn)).max() <= ALIGNED
    if aligned and (turn == np.eye(3)).all():
        return Patch(values, start), False
    centres = Box(np.floor(reached.min(axis=0)).astype(int), np.ceil(reached.max(axis=0)).astype(int) + 1)
    box = centres.grown(own.spacing.max() / target.spacing, target.shape)
    plane = np.indices((1, *box.shape[1:])).reshape(3, -1).T + box.start
    mask = np.zeros((box.shape[0], len(plane)), bool)
    for depth, row in enumerate(mask):
        # The small addition breaks every tie the same way.
        nearest = np.floor(own.indices(target.points(plane + np.array([depth, 0, 0]))) + 0.5001).astype(int)
        inside = ((nearest >= 0) & (nearest < own.shape)).all(axis=1)
        row[inside] = values[tuple(nearest[inside].T)]
    return Patch(mask.reshape(box.shape), box.start), not aligned


def choose_segment(path: Path, segments: Sequence[Mapping[str, str]], asked: str | None) -> int:
    """The position of the segment with this number or name, or of the only one."""
    if not segments:
        raise InputError(f"{path}: the mask is empty; outline the nodule")
    matches = list(range(len(segments)))
    if asked is not None:
        wanted = asked.strip().casefold().removesuffix(".0")
        by_number = [at for at in matches if segments[at]["number"] == wanted]
        matches = by_number or [at for at in matches if segments[at]["name"].strip().casefold() == wanted]
    if len(matches) != 1:
        fault = f"holds {len(matches)} segments or labels" if matches else f"has no segment {asked!r}"
        choices = [one["number"] + (f" ({one['name']})" if one["name"] else "") for one in segments[:60]]
        raise InputError(f"{path}: {fault}; set `segment` to one of: {', '.join(choices)}")
    return matches[0]
