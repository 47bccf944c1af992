"""A panel without a reference: Bismark's and DRAGEN's XM tags say which cytosines are in CpGs."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pysam

from nodulekit.errors import InputError
from nodulekit.schema import Ints
from nodulekit_methylation.bam.calling import ON_READ, ON_REFERENCE
from nodulekit_methylation.bam.stream import READS_PER_BATCH, opened
from nodulekit_methylation.genome.regions import with_cpgs
from nodulekit_methylation.haplotypes import spread
from nodulekit_methylation.panel import CONTIG_SHIFT, FLANK, Panel, Region, contig_key, contig_name

MOST_CYTOSINES = 50_000_000
"""About what reduced-representation sequencing covers, twice over."""

# A mark is a locus above two bits that say what is there.
_OTHER_C, _OTHER_G, _CPG = range(3)
_IN_CPG, _OUTSIDE_CPG = (np.isin(np.arange(256), list(letters)) for letters in (b"zZ", b"xXhH"))


def called_panel(path: Path, panel: Panel | None) -> Panel:
    """The panel's regions with the CpGs that the file's reads cover; without a panel, all those CpGs."""
    with opened(path, None) as source:
        contigs = list(source.references)
        numbers = {contig_key(contig): number for number, contig in enumerate(contigs)}
        regions = list(panel.regions) if panel else []
        origins = [numbers.get(contig_key(region.contig), -1) << CONTIG_SHIFT for region in regions]
        spans = [(at + r.start - FLANK, at + r.end + FLANK) for at, r in zip(origins, regions, strict=True)]
        marks = _gather(path, _runs(path, source), spans or [(0, len(contigs) << CONTIG_SHIFT)])
    if not panel:
        cpgs = marks[marks & 3 == _CPG] >> 2
        for group in np.split(cpgs, np.flatnonzero(np.diff(cpgs) > 2 * FLANK) + 1) if len(cpgs) else ():
            number, start = divmod(int(group[0]), 1 << CONTIG_SHIFT)
            end = start + int(group[-1] - group[0]) + 1
            regions.append(Region(name="", contig=contig_name(contigs[number]), start=start, end=end))
            origins.append(number << CONTIG_SHIFT)
    filled = [with_cpgs(r, r.contig, partial(_bases, marks, at)) for at, r in zip(origins, regions, strict=True)]
    if not any(region.cpgs for region in filled):
        raise InputError(
            f"{path}: none of its reads covers a CpG of the panel. "
            "Check that the panel is this assay's, and on the genome build of the alignment"
        )
    return Panel(tuple(filled))


def _runs(path: Path, source: pysam.AlignmentFile) -> Iterator[tuple[int, bool, str]]:
    """The locus, strand and XM letters of each aligned run, less the bases beside a gap: their context is false."""
    for read in source.fetch(until_eof=True):
        if read.is_unmapped or read.is_secondary or read.is_supplementary:
            continue
        # BS-Seeker2 has both tags too, with other meanings.
        is_bismarks = read.has_tag("XG") and read.get_tag("XG") in ("CT", "GA") and read.has_tag("XM")
        if not (is_bismarks and isinstance(letters := read.get_tag("XM"), str)):
            raise InputError(
                f"{path}: has no XM tags of Bismark's kind to tell its CpGs; set `reference` to the genome's FASTA file"
            )
        start = locus = read.reference_id << CONTIG_SHIFT | read.reference_start
        offset, end, bottom = 0, start + (read.reference_length or 0), read.get_tag("XG") == "GA"
        for operation, size in read.cigartuples or ():
            if (ON_READ & ON_REFERENCE) >> operation & 1:
                left, right = bottom and locus > start, not bottom and locus + size < end
                yield locus + left, bottom, letters[offset + left : offset + size - right]
            offset += size * (ON_READ >> operation & 1)
            locus += size * (ON_REFERENCE >> operation & 1)


def _gather(path: Path, runs: Iterator[tuple[int, bool, str]], spans: list[tuple[int, int]]) -> Ints:
    """The sorted, distinct marks within the spans."""
    starts, ends = np.array(sorted(spans)).T
    reach, parts = np.maximum.accumulate([0, *ends]), [np.zeros(0, np.int64)]
    while batch := list(islice(runs, READS_PER_BATCH)):
        first, strands, texts = zip(*batch, strict=True)
        run, loci = spread(np.array(first), np.add(first, [len(text) for text in texts]))
        letters, bottom = np.frombuffer("".join(texts).encode("ascii", "replace"), np.uint8), np.array(strands)[run]
        marks = np.concatenate(
            [(loci << 2 | bottom)[_OUTSIDE_CPG[letters]], (loci - bottom << 2 | _CPG)[_IN_CPG[letters]]]
        )
        parts.append(np.unique(marks[marks >> 2 < reach[np.searchsorted(starts, marks >> 2, side="right")]]))
        if sum(map(len, parts)) > 2 * len(parts[0]):
            parts = [np.unique(np.concatenate(parts))]
        if len(parts[0]) > MOST_CYTOSINES:
            raise InputError(f"{path}: covers over {MOST_CYTOSINES:,} cytosines; set `regions` and `reference`")
    return np.unique(np.concatenate(parts))


def _bases(marks: Ints, origin: int, start: int, end: int) -> str:
    """A stand-in for the reference: the known cytosines of both strands, with A between them."""
    first = origin + start
    own = marks[np.searchsorted(marks, first << 2) : np.searchsorted(marks, origin + end << 2)]
    bases = np.full(end - start + 1, b"A")
    for kind, shift, base in ((_OTHER_C, 0, b"C"), (_OTHER_G, 0, b"G"), (_CPG, 0, b"C"), (_CPG, 1, b"G")):
        bases[(own[own & 3 == kind] >> 2) - first + shift] = base
    return bases[:-1].tobytes().decode()
