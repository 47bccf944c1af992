"""Writes the mask that one click gives, with its picture."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nodulekit.errors import InputError, validating
from nodulekit.files import staged, stem
from nodulekit.imaging import NoduleOptions, measure, read_nodule, write_raster
from nodulekit_radiomics.overlay import write_overlay

_STAMP = "nodulekit outline of the mask with SHA-256 "
_PNG_HEADER_BYTES = 4096


class Written(NamedTuple):
    overlay: Path
    summary: str
    remarks: list[str]


def write_mask(
    ct: Path, at: str | Sequence[float], output: Path, series: str | None = None, force: bool = False
) -> Written:
    """Segment the nodule at a point (LPS mm), and write its mask on the scan's grid and a PNG beside it."""
    with validating("segment"):
        options = NoduleOptions.model_validate({"at": at, "series": series})
    if not output.name.lower().endswith((".nii", ".nii.gz", ".nrrd")) or output.is_dir():
        raise InputError(f"{output}: name the mask's file with .nii.gz, .nii or .nrrd")
    if output.exists() and ct.exists() and output.samefile(ct):
        raise InputError(f"{output}: is the scan itself; name another file for the mask")
    overlay = output.with_name(f"{stem(output)}.png")
    if not force:
        _require_replaceable(output, overlay)
    marked = read_nodule(ct, options)
    nodule = marked.nodule
    measures = measure(nodule)
    size = f"{measures.long_diameter_mm:.1f} x {measures.short_diameter_mm:.1f} mm, {measures.volume_mm3:.0f} mm3"
    summary = f"{measures.nodule_type} nodule, {size}"
    with staged(output.parent) as scratch:
        write_raster(scratch / output.name, nodule.grid, nodule.mask.pasted(nodule.grid.box).view(np.uint8))
        write_overlay(scratch / overlay.name, nodule, np.array(options.at), summary, _stamp(scratch / output.name))
    findings = [*marked.findings, *measures.findings(marked.scan.sample_id)]
    return Written(overlay, summary, [finding.text for finding in findings])


def _stamp(mask: Path) -> str:
    """The picture names its mask's content, so that a mask which someone has since corrected is not taken for ours."""
    with mask.open("rb") as stream:
        return _STAMP + hashlib.file_digest(stream, "sha256").hexdigest()


def _require_replaceable(mask: Path, picture: Path) -> None:
    header = b""
    if picture.is_file():
        with picture.open("rb") as stream:
            header = stream.read(_PNG_HEADER_BYTES)
    mend = "was not written by this command, or has changed since; name another file, or add --force"
    if mask.is_file() and mask.stat().st_size and _stamp(mask).encode() not in header:
        raise InputError(f"{mask}: {mend}")
    if header and _STAMP.encode() not in header:
        raise InputError(f"{picture}: {mend}")
