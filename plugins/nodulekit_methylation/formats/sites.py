"""A file's rows as counts per CpG, with the two strands together."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodulekit import wanted_columns
from nodulekit.errors import InputError
from nodulekit.schema import Bools, Floats, Ints
from nodulekit_methylation.betas import place_of
from nodulekit_methylation.formats import contexts
from nodulekit_methylation.formats.layouts import layout_of, read_rows
from nodulekit_methylation.formats.rows import Rows
from nodulekit_methylation.genome.columns import Columns
from nodulekit_methylation.genome.fasta import read_contigs
from nodulekit_methylation.options import MethylationOptions
from nodulekit_methylation.panel import CONTIG_SHIFT, Panel, contig_key, contig_name

LEAST_FITTING = 0.9
"""The share of a file's rows that must be cytosines in the reference. By chance, about half are."""


class Sites(NamedTuple):
    """Counts per CpG, both strands together."""

    contigs: list[str]
    loci: Ints
    methylated: Floats
    depth: Floats
    counted: bool = True
    """If not, the file held only levels, and each of its rows stands as one call."""
    notes: tuple[str, ...] = ()


def read_sites(columns: Columns, options: MethylationOptions, panel: Panel | None) -> Sites:
    """With a reference, the panel's sites; without one, those of the file."""
    rows, source = read_rows(columns, options.scale), columns.table.source
    panel = panel if panel and panel.has_reference else None
    scorers_sites = _scorers_sites() if options.sites_from_genome and not options.reference else []
    knows_cpgs = bool(panel or options.reference or scorers_sites)
    if layout_of(columns) == "dss" and (knows_cpgs or options.features == "regions"):
        rows = rows._replace(placed=False)
    if not (knows_cpgs or rows.in_cpgs):
        contexts.refuse_other_name(source)
    codes, names = rows.columns.contigs(rows.at_contig)
    contigs = panel.contigs if panel else list({contig_key(name): contig_name(name) for name in names}.values())
    given, notes = _origins(contigs, names)[codes] + rows.position, tuple[str, ...]()
    if panel:
        loci, site = panel.loci, _on_panel(given, rows, panel)
    elif options.reference:
        kept, placed = _on_genome(given, contigs, rows, options.reference)
        loci, site = np.unique(placed[kept]), np.full(len(given), -1)
        site[kept] = np.searchsorted(loci, placed[kept])
    elif scorers_sites:
        contigs = list({contig_key(name): name for name in (*contigs, *(c for c, _ in scorers_sites))}.values())
        own_contigs, positions = zip(*scorers_sites, strict=True)
        loci = np.unique(_origins(contigs, own_contigs) + positions - 1)
        site = _among(loci, given, rows.placed)
    elif rows.placed or options.merged_strands or options.features == "regions":
        loci, site = np.unique(given, return_inverse=True)
        if options.features == "regions" and not rows.in_cpgs and _has_other_cytosines(loci, site, rows):
            raise contexts.mixed_contexts(source)
    else:
        loci, site, notes = _by_neighbours(given, source)
    methylated, depth = (_sums(site, values, len(loci)) for values in (rows.methylated, rows.depth))
    return Sites(contigs, loci, methylated, depth, rows.counted, notes)


def _scorers_sites() -> list[tuple[str, int]]:
    """A genome is too large for a card, but the scorer's columns name the CpGs that it needs."""
    return [place for column in wanted_columns() or () if (place := place_of(column.name))]


def _origins(contigs: list[str], names: Sequence[str]) -> Ints:
    """The locus of the first base of each name's contig; negative for one that is not among them."""
    numbers = {contig_key(contig): number for number, contig in enumerate(contigs)}
    own = {name: numbers.get(contig_key(name), -1) for name in set(names)}
    return np.array([own[name] for name in names], np.int64) << CONTIG_SHIFT


def _sums(site: Ints, values: Floats, sites: int) -> Floats:
    return np.bincount(site + 1, values, sites + 1)[1:].astype(float)


def _among(loci: Ints, given: Ints, placed: bool) -> Ints:
    """Each row's site, or -1. A row that is not `placed` may be at the G."""
    site = np.searchsorted(loci, given, side="right") - 1
    return np.where((site >= 0) & (given - loci[site] <= (0 if placed else 1)), site, -1)


def _has_other_cytosines(loci: Ints, site: Ints, rows: Rows) -> bool:
    paired = np.bincount(site) > 1 if rows.placed else contexts.paired_neighbours(loci)
    methylated, depth = (_sums(site, values, len(loci)) for values in (rows.methylated, rows.depth))
    return contexts.are_too_close(loci, rows.placed) or contexts.lone_rows_stand_out(paired, methylated, depth)


def _by_neighbours(given: Ints, source: str) -> tuple[Ints, Ints, tuple[str, ...]]:
    """The CpGs and each row's site, where the positions alone show which rows belong together."""
    loci, row = np.unique(given, return_inverse=True)
    if not (np.diff(loci) == 1).any():
        unmerged = "each has one row and is named by it, so a row of the bottom strand by its G; `reference` tells"
        return loci, row, (f"{len(loci)} CpGs have no strand: {unmerged}",)
    paired = contexts.paired_neighbours(loci)
    if paired.mean() < contexts.LEAST_PAIRED:
        raise InputError(
            f"{source}: {1 - paired.mean():.0%} of its rows lack the other strand's, and it does not say whether "
            "such a position is a CpG's C or its G. Set `reference` to the genome's FASTA file, or give the CpG report"
        )
    notes = () if paired.all() else (f"{np.sum(~paired)} cytosines without the other strand left out; set `reference`",)
    return loci[paired][::2], np.where(paired, (np.cumsum(paired) - 1) // 2, -1)[row], notes


def _on_panel(given: Ints, rows: Rows, panel: Panel) -> Ints:
    """Each row's site, or -1. The rows near the panel show whether the reference is the right one."""
    starts = np.array([start for start, _ in panel.windows])
    sizes = np.array([len(sequence) + 1 for _, sequence in panel.windows])
    window = np.searchsorted(starts, given, side="right") - 1
    near = np.flatnonzero((window >= 0) & (given + 1 < (starts + sizes)[window]))
    places = given[near] + (np.cumsum(sizes) - sizes - starts)[window[near]]
    _require_cytosines(_around("N".join(sequence for _, sequence in panel.windows), places), rows)
    return _among(panel.loci, given, rows.placed)


def _on_genome(given: Ints, contigs: list[str], rows: Rows, reference: Path) -> tuple[Bools, Ints]:
    """Which rows are at CpGs of the reference, and the locus of each one's C."""
    numbers = {contig_key(name): number for number, name in enumerate(contigs)}
    bases, known = np.zeros((3, len(given)), "S1"), np.zeros(len(given), bool)
    for name, _, fetch in read_contigs(reference):
        if contig_key(name) in numbers:
            own = np.flatnonzero(given >> CONTIG_SHIFT == numbers[contig_key(name)])
            start, stop = max(int(rows.position[own].min()) - 1, 0), int(rows.position[own].max()) + 2
            bases[:, own], known[own] = _around(fetch(start, stop).upper(), rows.position[own] - start), True
    if not known.any():
        raise InputError(f"{reference}: has none of the contigs of {rows.columns.table.source}; use its own genome")
    _require_cytosines(bases[:, known], rows)
    at_c, at_g = ((bases[at] == b"C") & (bases[at + 1] == b"G") for at in (1, 0))
    at_g &= not rows.placed
    return at_c | at_g, given - at_g


def _around(sequence: str, places: Ints) -> NDArray[np.bytes_]:
    """The base before, at and after each place."""
    return np.frombuffer(f"N{sequence}N".encode(), "S1").take(places + np.arange(3)[:, None], mode="clip")


def _require_cytosines(bases: NDArray[np.bytes_], rows: Rows) -> None:
    """Not every row need be a CpG: some tools report all cytosines."""
    fits = (bases[1] == b"C") | (bases[1 + rows.placed] == b"G")
    if len(fits) and fits.mean() < LEAST_FITTING:
        raise InputError(
            f"{rows.columns.table.source}: only {fits.mean():.0%} of its positions are cytosines in the "
            "reference. Use the genome build that it was made with"
        )
    in_cpg = (bases[1] == b"C") & (bases[2] == b"G")
    if not rows.placed:
        in_cpg |= (bases[0] == b"C") & (bases[1] == b"G")
    if len(fits) and not in_cpg.any():
        raise InputError(
            f"{rows.columns.table.source}: has only cytosines outside the reference's CpGs, as a CHG or CHH file does. "
            "Give the sample's CpG file, and the genome build that it was made with"
        )
