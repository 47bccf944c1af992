"""What every format is read into: a value and a status for each well and metabolite."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from nodulekit import Finding, InputError
from nodulekit.schema import Floats
from nodulekit.tables import MISSING, Table, parse_numbers
from nodulekit.vocabulary import conversion_factor, text_key

PATIENT, POOL = "sample", "pool"
_MARKS = dict.fromkeys(("", "NA", "\\N")) | dict.fromkeys(("ND", "nd", "N.D.", "n.d.", "N/F"), "<LOD")


class Status(IntEnum):
    NOT_MEASURED = 0
    VALID = 1
    BELOW_LOD = 2
    BELOW_LLOQ = 3
    ABOVE_ULOQ = 4
    FAILED = 5

    @property
    def label(self) -> str:
        return ("not measured", "valid", "< LOD", "< LLOQ", "> ULOQ", "failed")[self]


class Well(NamedTuple):
    sample_id: str
    where: str
    """Its row or column in the file, for messages."""
    kind: str = PATIENT
    """`PATIENT`, `POOL`, or the file's name for a blank, standard or QC."""
    plate: str = ""
    details: Mapping[str, str] = {}
    """What else the file says of it. None of this is a predictor."""


@dataclass(frozen=True)
class Assay:
    """One file. A value that is not measured, or failed, is NaN."""

    source: str
    wells: Sequence[Well]
    metabolites: Sequence[str]
    values: Floats
    status: Any
    unit: str | None = None
    classes: Mapping[str, str] = field(default_factory=dict)
    """Each metabolite's class, as Biocrates names it."""
    limits: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Each metabolite's limits of detection, one per plate."""
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()

    @property
    def censoring(self) -> Any:
        is_below = (self.status == Status.BELOW_LOD.value) | (self.status == Status.BELOW_LLOQ.value)
        return (self.status == Status.ABOVE_ULOQ.value).astype(np.int8) - is_below

    def take(self, rows: Sequence[int]) -> Self:
        if list(rows) == list(range(len(self.wells))):
            return self
        wells = [self.wells[row] for row in rows]
        return replace(self, wells=wells, values=self.values[list(rows)], status=self.status[list(rows)])

    def lod(self, metabolite: str) -> float | None:
        """The median over the plates."""
        return float(np.median(limits)) if (limits := self.limits.get(metabolite)) else None

    def with_half_lod(self) -> Self:
        halves = [(self.lod(name) or 0) / 2 for name in self.metabolites]
        return replace(self, values=np.where(self.status == Status.BELOW_LOD, halves, self.values))


def same_unit(first: str | None, second: str | None) -> bool:
    return conversion_factor(first or "", second or "") == 1


def in_one_unit(assays: Sequence[Assay]) -> list[Assay]:
    """All in the first one's unit, their limits of detection too."""
    first, converted = assays[0], []
    for assay in assays:
        factor = conversion_factor(assay.unit or "", first.unit or "")
        if factor is None:
            raise InputError(
                f"{first.source} is in {first.unit or 'no stated unit'}, but {assay.source} in "
                f"{assay.unit or 'no stated unit'}; export all files in one unit"
            )
        limits = {name: [limit * factor for limit in per_plate] for name, per_plate in assay.limits.items()}
        values = assay.values if factor == 1 else assay.values * factor
        converted.append(replace(assay, values=values, limits=limits, unit=first.unit))
    return converted


def is_pool(text: str) -> bool:
    return bool(re.search(r"(?<![a-z])(qc)?pool(ed|s|qc)?(?![a-z])", text, re.I))


def is_text(cells: Iterable[str]) -> bool:
    """Whether these cells hold words, and nothing that is or stands for a measurement."""
    filled = (text for cell in cells if (text := _MARKS.get(cell, cell)) and text_key(text) not in MISSING)
    verdicts = (any(map(str.isalpha, text)) and bool(parse_numbers([text]).unread) for text in filled)
    return next(verdicts, False) and all(verdicts)


def read_cells(rows: Sequence[Sequence[str]], width: int, where: Callable[[int, int], str]) -> tuple[Floats, Any]:
    """A block of numbers, with the status that the cells themselves show. No infinity passes."""
    cells = [_MARKS.get(cell, cell.replace("∞", "inf")) for row in rows for cell in row]
    numbers = Table("", {"cells": pa.array(cells, pa.string())}, np.arange(len(cells))).numbers("cells")
    for at, why in numbers.unread.items():
        raise InputError(f"{where(*divmod(at, width))}: {why}")
    if numbers.unit:
        at = next(at for at, cell in enumerate(cells) if cell and cell.endswith(numbers.unit))
        raise InputError(f"{where(*divmod(at, width))}: holds a unit; keep the file's own unit, and only numbers")
    values, censoring = numbers.values, numbers.censoring
    values[(censoring < 0) & np.isnan(values)] = 0
    status = np.select(
        [censoring < 0, censoring > 0, np.isinf(values), np.isnan(values), values == 0],
        [Status.BELOW_LOD, Status.ABOVE_ULOQ, Status.FAILED, Status.NOT_MEASURED, Status.BELOW_LOD],
        Status.VALID,
    )
    values[np.isinf(values)] = np.nan
    return values.reshape(len(rows), width), status.astype(np.int8).reshape(len(rows), width)


def median_of_columns(values: Floats) -> Floats:
    """NaN for a column with no value."""
    if not len(values):
        return np.full(values.shape[1], np.nan)
    ordered, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    middle = np.take_along_axis(ordered, np.array([np.maximum(counts - 1, 0) // 2, counts // 2]), axis=0)
    return np.asarray(middle.mean(axis=0))
