"""A panel from a BED file and a FASTA reference."""

from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from nodulekit.errors import InputError, listed
from nodulekit_methylation.genome.columns import Columns, read_columns
from nodulekit_methylation.genome.fasta import Fetch, read_contigs, version
from nodulekit_methylation.panel import FLANK, Region, contig_key, contig_name, find_cpgs

MOST_BASES = 250_000_000
"""Twice the largest capture panels."""


def read_panel(bed: Path | None, reference: Path | None) -> tuple[Region, ...]:
    return _read_panel(bed, reference, version(bed), version(reference))


def is_too_large(reference: Path) -> bool:
    """Whether it has more bases than a panel may, as a whole genome does."""
    return _is_too_large(reference, version(reference))


@lru_cache(maxsize=4)
def _is_too_large(reference: Path, _: object) -> bool:
    return any(bases > MOST_BASES for bases in accumulate(length for _, length, _ in read_contigs(reference)))


@lru_cache(maxsize=4)
def _read_panel(bed: Path | None, reference: Path | None, *_: object) -> tuple[Region, ...]:
    regions = read_bed(bed) if bed else []
    if reference is None:
        return tuple(regions)
    wanted: dict[str, list[int]] = {}
    for number, region in enumerate(regions):
        wanted.setdefault(contig_key(region.contig), []).append(number)
    bases = 0
    for name, length, fetch in read_contigs(reference):
        if not bed:
            wanted[contig_key(name)] = [len(regions)]
            regions.append(Region(name=contig_name(name), contig=name, start=0, end=length))
        bases += sum(min(regions[at].end, length) - regions[at].start for at in wanted.get(contig_key(name), ()))
        if bases > MOST_BASES:
            raise InputError(
                f"{bed or reference}: a panel may have up to {MOST_BASES:,} bases; set `regions` to a smaller BED file"
            )
        for number in wanted.pop(contig_key(name), []):
            if regions[number].start >= length > 0:
                raise InputError(
                    f"{bed}: {regions[number].name} lies beyond the end of {name} in {reference}; "
                    "use the genome build that the panel was designed on"
                )
            regions[number] = with_cpgs(regions[number], contig_name(name), fetch)
    if wanted:
        absent = listed(regions[numbers[0]].contig for numbers in wanted.values())
        raise InputError(f"{reference}: has no contig {absent}, which {bed} names; use the panel's own reference")
    if not any(region.cpgs for region in regions):
        raise InputError(f"{reference}: has no CpG in the panel's regions; check that both are of one genome build")
    return tuple(regions)


def with_cpgs(region: Region, contig: str, fetch: Fetch) -> Region:
    start = max(region.start - FLANK, 0)
    sequence = fetch(start, region.end + FLANK + 1).upper()
    cpgs = find_cpgs(sequence) + start
    cpgs = cpgs[(cpgs >= region.start) & (cpgs < region.end)]
    kept = sequence[max(cpgs[0] - FLANK - start, 0) : cpgs[-1] + 2 + FLANK - start] if len(cpgs) else ""
    return region.model_copy(update={"contig": contig, "cpgs": tuple((cpgs + 1).tolist()), "sequence": kept})


def read_intervals(columns: Columns) -> list[tuple[str, int, int]]:
    """The contig, start and end of each row of a BED file."""
    at_contig = columns.named("chr", "chrom", "chromosome", "contig", "seqnames") or 1
    at_start, at_end = columns.named("start", "chromStart") or 2, columns.named("end", "chromEnd") or 3
    starts, ends = columns.whole(at_start), columns.whole(at_end)
    columns.refuse(ends <= starts, at_end, "is not past the start; a BED interval is 0-based and excludes its end")
    codes, contigs = columns.contigs(at_contig)
    spelt = {contig_key(name): contig_name(name) for name in reversed(contigs)}
    names = [spelt[contig_key(name)] for name in contigs]
    return list(zip((names[code] for code in codes), starts.tolist(), ends.tolist(), strict=True))


def read_bed(path: Path) -> list[Region]:
    """Regions are named by the fourth column if that tells them apart, else by their 1-based coordinates."""
    columns = read_columns(path)
    intervals = read_intervals(columns)
    rows = {interval: row for row, interval in enumerate(intervals)}
    names = columns.text(columns.named("name") or 4) if columns.width > 3 else [""] * len(intervals)
    indices = _cpg_indices(columns)
    usable = {names[row] for row in rows.values() if names[row].strip(".+-") and "," not in names[row]}
    if indices or len(usable) < len(rows) or all(map(str.isdigit, usable)):
        names = [f"{contig}:{start + 1}-{end}" for contig, start, end in intervals]
    return [
        Region(
            name=names[row],
            contig=contig,
            start=start,
            end=end,
            cpg_indices=indices[row] if indices else None,
        )
        for (contig, start, end), row in rows.items()
    ]


def _cpg_indices(columns: Columns) -> list[tuple[int, int]]:
    """wgbs_tools' startCpG and endCpG, if that is what the fourth and fifth columns can be."""
    if columns.width < 5:
        return []
    first, stop = columns.table.numbers("4").values, columns.table.numbers("5").values
    room = (columns.table.numbers("3").values - columns.table.numbers("2").values) / 2 + 1
    if not ((first >= 1) & (stop > first) & (stop - first <= room) & (first % 1 == 0) & (stop % 1 == 0)).all():
        return []
    return list(zip(columns.whole(4).tolist(), columns.whole(5).tolist(), strict=True))
