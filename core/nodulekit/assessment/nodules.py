"""Outlines and measures each nodule that was pointed at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nodulekit.assessment.pointing import Pointer
from nodulekit.errors import InputError
from nodulekit.imaging.growth import Growth
from nodulekit.imaging.header import Header, header_of
from nodulekit.imaging.marking import MarkedScan, ScanFiles
from nodulekit.imaging.measures import Measures, measure
from nodulekit.schema.findings import Finding

_SAME_NODULE = 0.5  # the share of the smaller outline that lies within the larger
_LARGEST_RATIO = 30  # of their volumes; an outline that is larger still is a lobe round the nodule


@dataclass(frozen=True)
class Sighting:
    """One nodule on one scan."""

    pointer: Pointer
    marked: MarkedScan
    measures: Measures

    @cached_property
    def header(self) -> Header:
        return header_of(self.marked.scan, self.marked.mask.box)

    @cached_property
    def voxels(self) -> set[tuple[int, ...]]:
        mask = self.marked.mask
        return set(map(tuple, (np.argwhere(mask.values) + mask.start).tolist()))


@dataclass(frozen=True)
class MeasuredNodule:
    """One nodule today, and on any earlier scan."""

    sample_id: str
    today: Sighting
    earlier: Sighting | None = None
    growth: Growth | None = None
    findings: tuple[Finding, ...] = ()
    """Those beside the doubts about today's outline and type, which every extractor has for itself."""

    def with_finding(self, code: str, message: str, is_note: bool = False) -> "MeasuredNodule":
        return replace(self, findings=(*self.findings, Finding(self.sample_id, message, code=code, is_note=is_note)))


def sight(ct: ScanFiles, pointer: Pointer) -> Sighting:
    marked = ct.nodule(pointer.options)
    return Sighting(pointer, marked, measure(marked.nodule))


def sight_each(ct: ScanFiles, pointers: Sequence[Pointer]) -> list[Sighting | InputError]:
    """One mark that cannot be measured spares the rest. If none can, that is the error."""
    outcomes: list[Sighting | InputError] = []
    for pointer in pointers:
        try:
            outcomes.append(sight(ct, pointer))
        except InputError as error:
            outcomes.append(error)
    errors = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
    if len(errors) == len(outcomes):
        raise InputError(*dict.fromkeys(problem for error in errors for problem in error.problems))
    if len({own.marked.scan.series_uids for own in outcomes if isinstance(own, Sighting)}) > 1:
        raise InputError(f"{ct.path}: the masks were drawn on different series; choose one with --series")
    return outcomes


def repeated_marks(outcomes: Sequence[Sighting | InputError]) -> dict[int, int]:
    """The marks that are of a nodule which another mark outlines more widely, each with that mark's position."""
    sightings = {at: own for at, own in enumerate(outcomes) if isinstance(own, Sighting)}
    kept: list[int] = []
    repeated = {}
    for at in sorted(sightings, key=lambda at: -sightings[at].measures.volume_mm3):
        larger = next((other for other in kept if _is_within(sightings[at], sightings[other])), None)
        if larger is None:
            kept.append(at)
        else:
            repeated[at] = larger
    return repeated


def _is_within(smaller: Sighting, larger: Sighting) -> bool:
    if larger.measures.volume_mm3 > _LARGEST_RATIO * smaller.measures.volume_mm3:
        return False
    return len(smaller.voxels & larger.voxels) > _SAME_NODULE * len(smaller.voxels)
