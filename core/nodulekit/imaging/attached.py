"""A nodule's scan and mask again, from what its extractor attached to its features."""

import base64
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.dicom_folder import DicomFolder
from nodulekit.imaging.geometry import Grid, Nodule, Patch
from nodulekit.imaging.raster_files import read_raster
from nodulekit.imaging.scan import Scan


def reopened(attachment: Mapping[str, Any]) -> tuple[Scan, Nodule]:
    """An `InputError` if the scan's files are gone, or hold another scan by now."""
    stated = attachment["mask"]
    bits = np.unpackbits(np.frombuffer(base64.b64decode(stated["bits"]), np.uint8), count=np.prod(stated["shape"]))
    mask = Patch(bits.reshape(stated["shape"]).astype(bool), np.array(stated["start"]))
    scan = _scan(attachment)
    measured = Grid.from_steps(stated["shape"], stated["origin"], stated["steps"])
    is_in_place = scan.grid.shape.tolist() == stated["scan_shape"] and measured.covers_same(scan.grid.cropped(mask.box))
    if is_in_place:
        scan.require(mask.box, margin_mm=0)
    if not is_in_place or scan.source(mask.box)["specimen"] != attachment["specimen"]:
        raise InputError(f"{scan.path}: no longer holds the scan that was measured")
    return scan, Nodule(scan.grid, mask, scan.read, stated["source"])


def _scan(attachment: Mapping[str, Any]) -> Scan:
    if "path" in attachment:
        return read_raster(Path(attachment["path"]))
    if "slices" not in attachment:
        raise InputError("the features do not say where their scan is")
    slices = attachment["slices"]
    holders = [own["path"] if "member" in own else Path(own["path"]).parent for own in slices]
    return DicomFolder([Path(os.path.commonpath(holders))]).series(attachment["series_uid"], None)
