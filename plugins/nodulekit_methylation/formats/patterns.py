"""Files of ready haplotypes: wgbs_tools' pat and mHapTools' mHap."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from nodulekit.errors import InputError
from nodulekit.schema import Ints
from nodulekit_methylation.genome.columns import Columns
from nodulekit_methylation.genome.fasta import read_contigs, version
from nodulekit_methylation.haplotypes import (
    METHYLATED,
    UNCALLED,
    UNMETHYLATED,
    Haplotypes,
    distinct,
    ragged,
    spread,
)
from nodulekit_methylation.panel import Panel, contig_key, find_cpgs
from nodulekit_methylation.words import Bytes

LEAST_ON_CPGS = 0.8
"""The share of an mHap file's rows whose ends and length must fit the reference."""

_PAT = {"C": METHYLATED, "H": METHYLATED, "T": UNMETHYLATED, ".": UNCALLED}
_MHAP = {"1": METHYLATED, "0": UNMETHYLATED}


def read_pat(columns: Columns, panel: Panel, numbers: Ints) -> Haplotypes:
    """A row has a contig, the number of its first CpG in the whole genome, a pattern and a count."""
    first, (at, sizes, states) = columns.whole(2), _patterns(columns, 3, _PAT)
    codes, contigs = columns.contigs(1)
    origins = np.array([panel.origin(name) for name in contigs])[codes]
    rows = np.flatnonzero(origins >= 0)
    contig_of_site = panel.loci & -1 << 32
    starts = origins[rows] + first[rows]
    return _place(contig_of_site + numbers, starts, at[rows], sizes[rows], states, columns.whole(4)[rows])


def site_numbers(columns: Columns, panel: Panel, firsts: Sequence[int] | None, reference: Path | None) -> Ints:
    """wgbs_tools' number of each site: from the panel, else from each region's first, else from the genome."""
    if all(region.cpg_indices for region in panel.regions):
        ranges = [region.cpg_indices or (0, 0) for region in panel.regions]
    elif firsts and len(firsts) == len(panel.regions):
        ranges = [(first, first + size) for first, size in zip(firsts, panel.stop - panel.first, strict=True)]
    elif reference:
        return _numbers_in_genome(columns, panel, reference)
    else:
        raise InputError(
            f"{columns.table.source}: places reads by CpG number. Set `reference` to the genome that it was made "
            "with, or add the numbers to the panel with `wgbstools convert -L`"
        )
    numbers = np.zeros(len(panel.loci), int)
    for region, (start, end), low, high in zip(panel.regions, ranges, panel.first, panel.stop, strict=True):
        if end - start != high - low:
            raise InputError(
                f"{columns.table.source}: the panel numbers {end - start} CpGs in {region.name}, and the "
                f"reference has {high - low}; use the genome build that the panel was made with"
            )
        numbers[low:high] = np.arange(start, end)
    return numbers


def _numbers_in_genome(columns: Columns, panel: Panel, reference: Path) -> Ints:
    ranges, numbers = _numbering(reference, panel, version(reference))
    (codes, contigs), first, sizes = columns.contigs(1), columns.whole(2), _patterns(columns, 3, _PAT)[1]
    low, high = np.array([ranges.get(contig_key(name), (0, 1 << 40)) for name in contigs])[codes].T
    columns.refuse(
        (first < low) | (first + sizes > high),
        2,
        f"is no CpG of its contig in {reference}; use the whole genome that wgbs_tools was set up with",
    )
    return numbers


@lru_cache(maxsize=2)
def _numbering(reference: Path, panel: Panel, _: object) -> tuple[dict[str, tuple[int, int]], Ints]:
    """Each contig's range of CpG numbers, and the sites' own. They count from 1 through 1-22, X, Y and M."""
    totals, within = {}, {}
    for name, length, fetch in read_contigs(reference):
        cpgs = find_cpgs(fetch(0, length).upper())
        sites = np.flatnonzero(panel.loci & -1 << 32 == panel.origin(name))
        totals[contig_key(name)] = len(cpgs)
        within[contig_key(name)] = sites, np.searchsorted(cpgs, panel.loci[sites] - panel.origin(name))
    usual = [key for key in (*map(str, range(1, 100)), "x", "y", "m") if key in totals]
    ranges, numbers, start = {}, np.zeros(len(panel.loci), int), 1
    for key in dict.fromkeys([*usual, *totals]):
        numbers[within[key][0]] = start + within[key][1]
        ranges[key] = start, start + totals[key]
        start += totals[key]
    return ranges, numbers


def read_mhap(columns: Columns, panel: Panel) -> Haplotypes:
    """A row has a contig, the 1-based positions of its first and last CpG, a pattern and a count."""
    codes, contigs = columns.contigs(1)
    origins = np.array([panel.origin(name) for name in contigs])[codes]
    start, end = origins + columns.whole(2) - 1, origins + columns.whole(3) - 1
    at, sizes, states = _patterns(columns, 4, _MHAP)
    touches = np.searchsorted(panel.loci, start) < np.searchsorted(panel.loci, end, side="right")
    low = np.array([first for first, _ in panel.windows])
    high = low + [len(sequence) - 1 for _, sequence in panel.windows]
    cpgs = np.concatenate([first + find_cpgs(sequence) for first, sequence in panel.windows])
    # The reference is known only near the panel, so a row is anchored by whichever end lies there.
    window = np.minimum(np.searchsorted(low, panel.loci, side="right") - 1, len(low) - 1)[
        np.minimum(np.searchsorted(panel.loci, start), len(panel.loci) - 1)
    ]
    start_known, end_known = start >= low[window], end < high[window]
    columns.refuse(touches & ~start_known & ~end_known, 3, "ends a fragment too long to place; widen the region")
    from_start, from_end = np.searchsorted(cpgs, start), np.searchsorted(cpgs, end) + 1 - sizes
    fits = (~start_known | np.isin(start, cpgs)) & (~end_known | np.isin(end, cpgs))
    fits &= ~(start_known & end_known) | (from_start == from_end)
    if touches.any() and fits[touches].mean() < LEAST_ON_CPGS:
        raise InputError(
            f"{columns.table.source}: only {fits[touches].mean():.0%} of its rows in the panel match the "
            "reference's CpGs; use the genome build that it was made with"
        )
    rows = np.flatnonzero(touches & fits)
    first = np.where(start_known, from_start, from_end)[rows]
    numbers = np.searchsorted(cpgs, panel.loci)
    return _place(numbers, first, at[rows], sizes[rows], states, columns.whole(5)[rows])


def _patterns(columns: Columns, column: int, meaning: dict[str, int]) -> tuple[Ints, Ints, Bytes]:
    """Where each row's pattern starts among the states, its length, and the states."""
    codes, patterns = columns.codes(column)
    allowed = re.compile(f"[{re.escape(''.join(meaning))}]+")
    wrong = np.array([not allowed.fullmatch(pattern) for pattern in patterns])
    columns.refuse(wrong[codes], column, f"is not a pattern of {', '.join(meaning)}; export the file again")
    sizes = np.array([len(pattern) for pattern in patterns])
    table = bytes.maketrans("".join(meaning).encode(), bytes(meaning.values()))
    states = np.frombuffer("".join(patterns).encode().translate(table), np.uint8)
    return (np.cumsum(sizes) - sizes)[codes], sizes[codes], states


def _place(numbers: Ints, first: Ints, at: Ints, sizes: Ints, states: Bytes, counts: Ints) -> Haplotypes:
    """Keep the panel's part of patterns that run over consecutive `numbers`."""
    low, high = np.searchsorted(numbers, first), np.searchsorted(numbers, first + sizes)
    row, site = spread(low, high)
    return distinct(ragged(low, high - low, states[at[row] + numbers[site] - first[row]], counts))
