"""Read counts from a VCF, as each caller writes them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit_mutation.fields import Fields, as_numbers, distinct, per_text

_FRACTIONS = ("AF", "VAF", "FA", "VF", "FREQ")
_POPULATION = re.compile(
    r"^##INFO=<ID=AF,.*(population|gnomad|exac|1000 ?g|annovar|AC/AN)|^##INFO=<ID=AN,", re.I | re.M
)


class NoFractionError(ValueError):
    """The record is whole, but its allele fraction is on another scale."""


class Alleles(NamedTuple):
    """A block's alternative alleles, each with its record and its number in that record, from 0."""

    record: Any
    number: Any
    siblings: Any
    """How many alternative alleles its record has."""
    ref: pa.Array
    alt: pa.Array


class Values(ABC):
    """A sample's FORMAT values or a record's INFO values, with a row per alternative allele."""

    @abstractmethod
    def has(self, *keys: str) -> bool: ...

    @abstractmethod
    def text(self, key: str) -> pa.Array: ...

    def values(self, key: str) -> Fields:
        return Fields(self.text(key), ",")

    def first(self, key: str) -> Any:
        return as_numbers(self.values(key).at(0))


class SampleValues(Values):
    def __init__(self, formats: pa.Array, cells: pa.Array, record: Any) -> None:
        self._codes, texts = distinct(formats)
        self._layouts = [text.split(":") for text in texts]
        self._fields, self._record = Fields(cells, ":"), record

    def has(self, *keys: str) -> bool:
        return any(set(keys) <= set(layout) for layout in self._layouts)

    def text(self, key: str) -> pa.Array:
        position = np.array([layout.index(key) if key in layout else -1 for layout in self._layouts])
        return self._fields.at(position[self._codes]).take(self._record)


class InfoValues(Values):
    """INFO counts the reads of all samples together, so it serves only where there is no more than one."""

    def __init__(self, info: Fields, record: Any, header: str) -> None:
        self._info, self._record, self._header = info, record, header

    def has(self, *keys: str) -> bool:
        if "AF" in keys and (_POPULATION.search(self._header) or self.has("AN") or self.has("ANNOVAR_DATE")):
            return False  # it is then a frequency among people or genotypes, not among reads
        return all(map(self._info.has, keys))

    def text(self, key: str) -> pa.Array:
        return self._info.value_of(key).text().take(self._record)


def _counted(sample: Values, alleles: Alleles) -> Iterator[tuple[Any, Any, Any]]:
    """Reference reads, alt reads and depth by each convention that the file uses, the best first."""
    number, unknown = alleles.number, np.full(len(alleles.record), np.nan)

    def of_record(counts: Any) -> Any:
        return np.bincount(alleles.record, np.nan_to_num(counts))[alleles.record]

    if sample.has("VD", "DP"):  # VarDict gives each allele its own record, so only DP counts them all
        depths = sample.values("AD")
        yield np.where(depths.sizes > 1, as_numbers(depths.at(0)), np.nan), sample.first("VD"), sample.first("DP")
    if sample.has("AD"):
        depths = sample.values("AD")
        counts = np.append(as_numbers(depths.flat), np.nan)
        own = counts[np.where(number + 1 < depths.sizes, depths.starts + number + 1, -1)]
        yield counts[depths.starts], own, np.bincount(depths.rows, np.nan_to_num(counts[:-1]))
    for alts, refs in (("AD", "RD"), ("AO", "RO"), ("TIR", "TAR")):  # VarScan, freebayes, Strelka's indels
        if sample.has(alts, refs):
            own, reference = as_numbers(sample.values(alts).at(number)), sample.first(refs)
            yield reference, own, reference + of_record(own)
    if sample.has("AU", "CU", "GU", "TU"):  # Strelka's SNVs; the first of two values is tier 1
        tiers = np.array([*(sample.first(f"{base}U") for base in "ACGT"), unknown])
        reference, own = (
            tiers[per_text(bases, _position_of_base, int), np.arange(len(number))]
            for bases in (alleles.ref, alleles.alt)
        )
        yield reference, own, reference + of_record(own)
    if sample.has("DP4"):  # reference, then all other alleles together, each on both strands
        strands = sample.values("DP4")
        reference, own = (as_numbers(strands.at(at)) + as_numbers(strands.at(at + 1)) for at in (0, 2))
        yield reference, np.where(alleles.siblings == 1, own, np.nan), reference + own
    for alts, total in (("NV", "NR"), ("AO", "DP")):  # Platypus; freebayes or Torrent with no RO
        if sample.has(alts, total):
            yield unknown, as_numbers(sample.values(alts).at(number)), sample.first(total)


def _position_of_base(bases: str) -> int:
    return "ACGT".find(bases) if len(bases) == 1 else -1


def _stated_fraction(sample: Values, alleles: Alleles) -> Any:
    fraction = np.full(len(alleles.record), np.nan)
    for key in filter(sample.has, _FRACTIONS):
        texts = sample.values(key).at(alleles.number)
        is_percent = pc.ends_with(texts, "%").to_numpy(zero_copy_only=False)
        stated = as_numbers(pc.utf8_rtrim(texts, "%")) / np.where(is_percent, 100, 1)
        fraction = np.where(np.isnan(fraction), stated, fraction)
        if ((fraction < 0) | (fraction > 1)).any():
            raise NoFractionError(f"{key} must be a fraction from 0 to 1, or end in %; convert any percentages")
    return fraction


def read_counts(sources: list[Values], alleles: Alleles) -> dict[str, Any]:
    """`ref_reads`, `alt_reads`, `depth` and `vaf` of one sample. A stated fraction serves only where no counts do."""
    found = np.full((3, len(alleles.record)), np.nan)
    for counts in (counts for source in sources for counts in _counted(source, alleles)):
        found = np.where(np.isnan(found[1]) & ~np.isnan(counts[1]), counts, found)
        if not np.isnan(found[1]).any():
            break
    reference, own, depth = found
    if (found < 0).any() or (own > depth).any():
        raise ValueError("read counts are negative, or exceed the depth")
    with np.errstate(invalid="ignore"):
        vaf = np.where(own == 0, 0, own / depth)
    for source in sources:
        if not np.isnan(vaf).any():
            break
        vaf = np.where(np.isnan(vaf), _stated_fraction(source, alleles), vaf)
        if source.has("GT"):  # with no fraction either, the genotype still says if the sample has it
            vaf[np.isnan(vaf) & per_text(source.text("GT"), _is_reference)] = 0
    for source in sources:
        if np.isnan(depth).any() and source.has("DP"):
            depth = np.where(np.isnan(depth), source.first("DP"), depth)
    return {"ref_reads": reference, "alt_reads": np.where(np.isnan(own), vaf * depth, own), "depth": depth, "vaf": vaf}


def _is_reference(genotype: str) -> bool:
    return bool(genotype) and not genotype.strip("0./|")


def paired_counts(tumour: list[Values], normal: Values | None, alleles: Alleles) -> dict[str, Any]:
    """The tumour's `read_counts`, with those of the white cells if there are any."""
    counts = read_counts(tumour, alleles)
    if normal is not None:
        cells = read_counts([normal], alleles)
        counts |= {f"white_cell_{name}": cells[name] for name in ("alt_reads", "depth")}
        if np.isnan(cells["depth"]).any():
            counts["white_cell_vaf"] = _stated_fraction(normal, alleles)
    return counts
