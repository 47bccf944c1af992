"""Writes the mask that one click gives, with its picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nodulekit.errors import InputError, validating
from nodulekit.files import staged, stem
from nodulekit.imaging import NoduleOptions, read_nodule, write_raster
from nodulekit_radiomics.measure_columns import NODULE_TYPES
from nodulekit_radiomics.measures import measure
from nodulekit_radiomics.overlay import write_overlay


class Written(NamedTuple):
    overlay: Path
    summary: str
    remarks: list[str]


def write_mask(ct: Path, at: str | Sequence[float], output: Path, series: str | None = None) -> Written:
    """Segment the nodule at a point (LPS mm), and write its mask on the scan's grid and a PNG beside it."""
    with validating("segment"):
        options = NoduleOptions.model_validate({"at": at, "series": series})
    if not output.name.lower().endswith((".nii", ".nii.gz", ".nrrd")) or output.is_dir():
        raise InputError(f"{output}: name the mask's file with .nii.gz, .nii or .nrrd")
    if output.exists() and ct.exists() and output.samefile(ct):
        raise InputError(f"{output}: is the scan itself; name another file for the mask")
    marked = read_nodule(ct, options)
    nodule = marked.nodule
    long, short, _, _, volume, *_, kind = measure(nodule)
    summary = f"{NODULE_TYPES[int(kind)]} nodule, {long:.1f} x {short:.1f} mm, {volume:.0f} mm3"
    overlay = output.with_name(f"{stem(output)}.png")
    with staged(output.parent) as scratch:
        write_raster(scratch / output.name, nodule.grid, nodule.mask.pasted(nodule.grid.box).view(np.uint8))
        write_overlay(scratch / overlay.name, nodule, np.array(options.at), summary)
    return Written(overlay, summary, [finding.text for finding in marked.findings])
