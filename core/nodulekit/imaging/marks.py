"""Files of marks: 3D Slicer's markups, and tables of coordinates such as LUNA's."""

import csv
import json
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nodulekit.errors import InputError, listed
from nodulekit.files import read_text
from nodulekit.imaging.geometry import Array
from nodulekit.imaging.rasters import millimetres_in
from nodulekit.tables import Table, read_table

_LARGEST_MARKUPS = 1 << 24
_TO_LPS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}
_NUMBERED_SYSTEMS = {"0": "RAS", "1": "LPS", "2": "IJK"}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_AXES = {
    ("coordX", "coordY", "coordZ"): "LPS",
    ("l", "p", "s"): "LPS",
    ("r", "a", "s"): "RAS",
    ("x", "y", "z"): "LPS",
}
_SERIES_COLUMNS = ("seriesuid", "series_instance_uid", "series_id", "series", "uid")


class Mark(NamedTuple):
    label: str
    point: Array
    """In patient millimetres, LPS."""


def read_marks(path: Path, names_of_scan: Callable[[], Collection[str]]) -> list[Mark]:
    """A file's marks. Where a table says which series each row is of, only those with one of the scan's names."""
    if path.suffix.lower() in (".fcsv", ".json"):
        content = read_text(path, _LARGEST_MARKUPS)
        try:
            marks = list(_from_json(path, content) if path.suffix.lower() == ".json" else _from_fcsv(path, content))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error):
            raise InputError(f"{path}: does not hold 3D Slicer markups; save the point list again") from None
    else:
        marks = _from_table(read_table(path, header_has=[axes[0] for axes in _AXES]), names_of_scan)
    if not marks:
        raise InputError(f"{path}: has no mark; place a point inside each nodule")
    if unplaced := [mark.label for mark in marks if not np.isfinite(mark.point).all()]:
        raise InputError(f"{path}: {listed(unplaced)} needs three numbers as its position")
    return marks


def _in_lps(path: Path, position: Any, system: str) -> Array:
    name = _NUMBERED_SYSTEMS.get(system, system.upper())
    if name not in _TO_LPS:
        stated = f"is {name}" if name else "is not stated, and left could be taken for right"
        raise InputError(f"{path}: its coordinate system {stated}; save it again in LPS or RAS")
    return np.asarray(np.array(position, float).reshape(3) * _TO_LPS[name])


def _from_fcsv(path: Path, content: str) -> Iterator[Mark]:
    lines = [line for line in content.splitlines() if line.strip()]
    comments = (line.lstrip("# ").partition("=") for line in lines if line.startswith("#"))
    stated = {key.strip().casefold(): value.strip(" ,") for key, _, value in comments}
    columns = [name.strip() for name in stated.get("columns", _FCSV_COLUMNS).split(",")]
    for number, row in enumerate(csv.DictReader((line for line in lines if not line.startswith("#")), columns), 1):
        point = _in_lps(path, [row[axis] for axis in "xyz"], stated.get("coordinatesystem", ""))
        yield Mark(row.get("label") or f"point {number}", point)


def _from_json(path: Path, content: str) -> Iterator[Mark]:
    """A line is a caliper across one nodule, and a box lies round one."""
    for markup in json.loads(content)["markups"]:
        kind, unit = markup["type"], markup.get("coordinateUnits", "mm")
        if kind not in ("Fiducial", "Line", "ROI"):
            raise InputError(f"{path}: holds a markup of the type {kind!r}; mark nodules with points, lines or boxes")
        placed = [own for own in markup.get("controlPoints", ()) if own.get("positionStatus", "defined") == "defined"]
        positions = [(own.get("label") or f"point {number}", own["position"]) for number, own in enumerate(placed, 1)]
        if kind == "ROI" and "center" in markup:
            positions = [(markup.get("name") or "box", markup["center"])]
        elif kind == "Line" and positions:
            positions = [(markup.get("name") or "line", np.mean([position for _, position in positions], axis=0))]
        scale = millimetres_in(path, unit if isinstance(unit, str) else unit[0])  # a list is a UCUM code
        for label, position in positions:
            yield Mark(str(label), scale * _in_lps(path, position, markup.get("coordinateSystem", "LPS")))


def _from_table(table: Table, names_of_scan: Callable[[], Collection[str]]) -> list[Mark]:
    axes = next((axes for axes in _AXES if all(map(table.find, axes))), None)
    if axes is None:
        raise InputError(
            f"{table.source}: has no columns coordX, coordY and coordZ; give a table of patient millimetres "
            "with those, or 3D Slicer's .mrk.json or .fcsv"
        )
    if table.faults:
        raise InputError(*(f"{table.source}, row {line} {why}" for line, why in list(table.faults.items())[:5]))
    if len(table) and (series := table.find(*_SERIES_COLUMNS)):
        table = _rows_of_scan(table, series, names_of_scan())
    if undefined := table.find("defined"):  # Slicer exports the points that are not placed yet, too
        table = table.take(np.flatnonzero(table.numbers(undefined).values != 0))
    points = np.column_stack([table.numbers(table.require(axis)).values for axis in axes]) * _TO_LPS[_AXES[axes]]
    return [Mark(f"row {line}", point) for line, point in zip(table.lines, points, strict=True)]


def _rows_of_scan(table: Table, column: str, names: Collection[str]) -> Table:
    codes, texts = table.codes(column)
    own = [code for code, name in enumerate(texts) if name in names]
    if not own:
        raise InputError(
            f"{table.source}: no row is of this scan, which is {listed(sorted(names), 3)}; its {column} has "
            f"{listed(texts, 2)}. Give this scan's marks, or name the scan's file after its series"
        )
    return table.take(np.flatnonzero(np.isin(codes, own)))
