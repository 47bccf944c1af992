"""The regions of an assay, with all that reading a sample needs to know of the reference."""

import re
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.schema import Frozen, Ints

FLANK = 300
"""Reference bases kept on each side of a region's CpGs, to judge the conversion of the reads there."""
CONTIG_SHIFT = 32
"""A locus is one integer: the contig's number in the panel above this bit, the 0-based position below."""


def contig_name(name: str) -> str:
    """`3`, `Chr3` and `chr3` are one contig, as are `MT` and `chrM`. Other names stay as they are."""
    usual = re.fullmatch(r"(?:CHR)?(\d{1,2}|[XYM]|MT)", name.upper())
    return f"chr{usual[1].replace('MT', 'M')}" if usual else name


def contig_key(name: str) -> str:
    """What two spellings of a contig have in common."""
    return contig_name(name).lower().removeprefix("chr")


def find_cpgs(sequence: str) -> Ints:
    """The 0-based offset of the C of each CpG."""
    bases = np.frombuffer(sequence.encode(), np.uint8)
    return np.flatnonzero((bases[:-1] == ord("C")) & (bases[1:] == ord("G")))


class Region(Frozen):
    """A BED interval. A CpG belongs to it when its C does."""

    name: str
    contig: str
    start: int
    end: int
    cpgs: tuple[int, ...] = ()
    """1-based positions of the Cs; known when a reference was given."""
    sequence: str = ""
    """The reference from `FLANK` bases before the first CpG to as many after the last."""
    cpg_indices: tuple[int, int] | None = None
    """The half-open range of wgbs_tools' CpG numbers, by which pat files place their reads."""

    @property
    def sequence_start(self) -> int:
        return max(self.cpgs[0] - 1 - FLANK, 0)


class Panel:
    """Regions laid out as arrays. Its sites are its distinct CpGs in genome order; regions may share some."""

    def __init__(self, regions: tuple[Region, ...]) -> None:
        self.regions = regions
        self.contigs = list(dict.fromkeys(region.contig for region in regions))
        self._numbers = {contig_key(contig): number for number, contig in enumerate(self.contigs)}
        self.has_reference = any(region.cpgs for region in regions)
        # Without a reference, wgbs_tools' numbers stand in for positions: they have the same order.
        own = [
            self.origin(region.contig)
            + (np.array(region.cpgs, int) - 1 if self.has_reference else np.arange(*region.cpg_indices or (0, 0)))
            for region in regions
        ]
        self.loci: Ints = np.unique(np.concatenate(own))
        self.first: Ints = np.searchsorted(self.loci, [loci[0] if len(loci) else 0 for loci in own])
        self.stop: Ints = self.first + np.array([len(loci) for loci in own], np.int64)

    def origin(self, contig: str) -> int:
        """The locus of a contig's first base; negative when the panel does not touch the contig."""
        return self._numbers.get(contig_key(contig), -1) << CONTIG_SHIFT

    @cached_property
    def site_names(self) -> list[str]:
        return site_names(self.contigs, self.loci)

    @cached_property
    def windows(self) -> list[tuple[int, str]]:
        """The known stretches of reference, disjoint and in order, as (locus, sequence)."""
        pieces = sorted(
            (self.origin(region.contig) + region.sequence_start, region.sequence)
            for region in self.regions
            if region.cpgs
        )
        merged: list[tuple[int, list[str]]] = []
        end = -1
        for start, sequence in pieces:
            if start > end:
                merged.append((start, []))
            merged[-1][1].append(sequence[max(end - start, 0) :])
            end = max(end, start + len(sequence))
        return [(start, "".join(parts)) for start, parts in merged]

    def ranges_among(self, contigs: list[str], loci: Ints) -> tuple[Ints, Ints]:
        """Each region's range among sorted sites that a file, and no reference, has named."""
        numbers = {contig_key(contig): number for number, contig in enumerate(contigs)}
        origins = np.array([numbers.get(contig_key(region.contig), -1) for region in self.regions]) << CONTIG_SHIFT
        first, stop = np.searchsorted(loci, origins + np.array([(r.start, r.end) for r in self.regions]).T)
        return first, stop


def site_names(contigs: list[str], loci: Ints) -> list[str]:
    numbers, positions = np.divmod(loci, 1 << CONTIG_SHIFT)
    return [f"{contigs[n]}:{p + 1}" for n, p in zip(numbers.tolist(), positions.tolist(), strict=True)]


def range_sums(values: NDArray[Any], first: Ints, stop: Ints) -> NDArray[Any]:
    """The sum of `values[first:stop]` for each range."""
    running = np.concatenate([np.zeros_like(values, shape=(1, *values.shape[1:])), np.cumsum(values, axis=0)])
    sums: NDArray[Any] = running[stop] - running[first]
    return sums
