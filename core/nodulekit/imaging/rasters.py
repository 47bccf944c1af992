"""A volume from one file: a scan, or a mask."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import JsonValue

from nodulekit.errors import InputError
from nodulekit.imaging.geometry import Array, Box, Grid
from nodulekit.imaging.scan import Protocol, Scan
from nodulekit.schema.findings import Finding

_DIGESTED_VOXELS = 1 << 18
_MILLIMETRES = {
    **dict.fromkeys(["mm", "millimeter", "millimetre", "", "?"], 1.0),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 10.0),
    **dict.fromkeys(["m", "meter", "metre"], 1e3),
    **dict.fromkeys(["um", "\N{GREEK SMALL LETTER MU}m", "micron", "micrometer", "micrometre"], 1e-3),
}


@dataclass
class Raster(Scan):
    path: Path
    grid: Grid
    layers: Array  # by layer, slice, row and column
    slope: float = 1.0
    intercept: float = 0.0
    fields: dict[str, Any] = field(default_factory=dict)
    other_grid: Grid | None = None

    def read(self, box: Box) -> Array:
        values = self.scaled(self.layers[0][box.slices])
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError(f"{self.path}: has NaN or infinite voxels near the nodule; export it again")
        return values

    def scaled(self, stored: Array) -> Array:
        if (self.slope, self.intercept) == (1, 0):
            return np.asarray(stored, stored.dtype.newbyteorder("="))
        return np.asarray(stored * self.slope + self.intercept, np.float32)

    def require(self, box: Box, margin_mm: float) -> list[Finding]:
        if not self.grid.is_default():
            return []
        doubt = (
            "the scan has 1 mm voxels from the origin, the default geometry of an array saved without its own, "
            "so every size may be wrong; convert it again with the scan's spacing and position"
        )
        return [self.finding("default-geometry", doubt)]

    def protocol(self, box: Box) -> Protocol:
        """Pixels are square, so the slices lie along the axis of another spacing; else from head to foot."""
        spacing = self.grid.spacing
        is_unique = np.isclose(spacing, spacing[:, None], rtol=1e-3).sum(axis=1) == 1
        axis = is_unique.argmax() if is_unique.sum() == 1 else self.grid.head_to_foot_axis()
        return Protocol(float(spacing[axis]))

    def source(self, box: Box) -> dict[str, JsonValue]:
        """A digest of some evenly spread slices tells one scan from another, wherever their nodules are."""
        volume = self.layers[0]
        count = min(len(volume), max(_DIGESTED_VOXELS // volume[0].size, 3))
        digest = hashlib.sha256(str(volume.shape).encode())
        for depth in (2 * np.arange(count) + 1) * len(volume) // (2 * count):
            digest.update(np.ascontiguousarray(self.scaled(volume[depth])).data)
        return {"specimen": {"id": digest.hexdigest(), "names": []}, "path": str(self.path.resolve())}


def millimetres_in(path: Path, unit: str) -> float:
    """How many make this unit of a header."""
    name = unit.strip().casefold()
    if name not in _MILLIMETRES and name.endswith("s") and len(name) > 3:
        name = name[:-1]
    if name not in _MILLIMETRES:
        raise InputError(f"{path}: gives its geometry in {unit!r}; export it in millimetres")
    return _MILLIMETRES[name]
