"""The ways of pointing at a nodule, each turned into the options that read it."""

from collections.abc import Sequence
from math import isfinite
from pathlib import Path
from typing import NamedTuple

from nodulekit.errors import InputError, validating
from nodulekit.imaging.marking import ScanFiles
from nodulekit.imaging.marks import read_marks
from nodulekit.imaging.options import NoduleOptions
from nodulekit.imaging.pixels import NumberedImages
from nodulekit.imaging.segments import segments_of

MOST_MARKS = 100

Position = str | Sequence[float]


class Pointer(NamedTuple):
    label: str
    """How the user pointed, such as `pixel 316,367,90`."""
    options: NoduleOptions


def pointers_on(
    ct: ScanFiles,
    series: str | None,
    at: Sequence[Position] = (),
    pixel: Sequence[Position] = (),
    marks: Sequence[Path] = (),
    masks: Sequence[Path] = (),
    segments: Sequence[str] = (),
) -> list[Pointer]:
    """In the order of these arguments. Each segment of a mask is a nodule, unless some `segments` are chosen."""
    if absent := [path for path in (ct.path, *masks, *marks) if not path.exists()]:
        raise InputError(*(f"{path}: no such file or folder" for path in absent))
    if segments and not masks:
        raise InputError("--segment chooses among the segments of a mask; give --mask too")
    points = [(f"at {_written(point)}", point) for point in at]
    if pixel:
        images = NumberedImages(ct, series)
        points += [(f"pixel {_written(own)}", images.point(*_column_row_image(own)).tolist()) for own in pixel]
    for path in marks:
        found = read_marks(path, lambda: _names_of(ct, series))
        points += [(f"{path.name}, {mark.label}", mark.point.tolist()) for mark in found]
    pointers = []
    for label, point in points:
        with validating(label):
            pointers.append(Pointer(label, NoduleOptions.model_validate({"at": point, "series": series})))
    for path in masks:
        pointers += _in_mask(path, series, segments)
    if len(pointers) > MOST_MARKS:
        raise InputError(
            f"{ct.path}: has {len(pointers):,} marks, and {MOST_MARKS} is the most; keep the nodules, without a "
            "detector's unlikely candidates"
        )
    return pointers


def _in_mask(path: Path, series: str | None, chosen: Sequence[str]) -> list[Pointer]:
    segments = chosen or segments_of(path)
    if not chosen and not 1 < len(segments) <= MOST_MARKS:  # the reader says what is wrong with any but one
        return [Pointer(path.name, NoduleOptions(mask=path, series=series))]
    return [
        Pointer(f"{path.name}, segment {own}", NoduleOptions(mask=path, segment=own, series=series)) for own in segments
    ]


def _names_of(ct: ScanFiles, series: str | None) -> frozenset[str]:
    """LUNA's files are named after their series. A DICOM folder's name counts for nothing beside its UID."""
    scan = ct.scan(series)
    return scan.series_uids or frozenset([scan.sample_id, ct.path.name])


def _written(position: Position) -> str:
    return position if isinstance(position, str) else ",".join(f"{number:g}" for number in position)


def _column_row_image(position: Position) -> list[float]:
    try:
        numbers = [float(part) for part in _written(position).strip("()[] ").replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) != 3 or not all(map(isfinite, numbers)):
        raise InputError(f"--pixel {_written(position)}: write it as COLUMN,ROW,IMAGE, such as 316,367,90")
    return numbers
