"""Which calls are somatic."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nodulekit import InputError
from nodulekit_mutation.calls import Calls, site_keys
from nodulekit_mutation.fields import distinct, per_text
from nodulekit_mutation.formats import read_calls
from nodulekit_mutation.formats.columns import ColumnOptions
from nodulekit_mutation.options import MutationOptions
from nodulekit_mutation.sites import LISTS, listed_sites

FAILED, NOT_SOMATIC = "did not pass the caller's filters", "not somatic, by the caller"
FEW_READS, IN_WHITE_CELLS = "too few alt reads", "in white cells: germline or clonal haematopoiesis"
NO_ALLELE, REPEATED = "no allele of bases", "listed twice"
DROPS = ("", FAILED, NOT_SOMATIC, NO_ALLELE, FEW_READS, IN_WHITE_CELLS, *LISTS.values(), REPEATED)

_NOT_SOMATIC = re.compile(r"germline|loh|afdiff|deletion|reference|wildtype|modification|unknown", re.I)


class Doubt(NamedTuple):
    """A reason to flag a sample that has such variants."""

    code: str
    text: str


UNFILTERED = Doubt("unfiltered-calls", "from a file that the caller's filters were never run on")
NO_WHITE_CELLS = Doubt("no-white-cells", "no matched white-cell coverage, so may be germline or clonal haematopoiesis")
NO_READS = Doubt("no-read-counts", "no read counts, so no allele fraction")


def has_failed(table: pa.Table) -> Any:
    return per_text(table["filter"], lambda text: text.upper() not in ("PASS", "", "."))


def is_not_somatic(table: pa.Table) -> Any:
    return per_text(table["status"], lambda text: bool(_NOT_SOMATIC.search(text)))


def in_white_cells(vaf: Any, white_cell_alt_reads: Any, white_cell_depth: Any, ratio: float) -> Any:
    """Whether plasma fails to exceed white cells by `ratio`. With no plasma fraction, any read is enough.

    Blood cells shed most of the DNA in plasma, so their variants show at like fractions in both. A tumour's
    reach the white cells only as stray tumour cells or errors, far more weakly.
    """
    return np.asarray(white_cell_alt_reads * ratio > np.nan_to_num(vaf) * white_cell_depth)


def screen(calls: Calls, options: MutationOptions) -> tuple[Any, dict[Doubt, Any]]:
    """Why each call is dropped, as a position in `DROPS`; and which calls each doubt applies to."""
    sample, _ = distinct(calls.table["sample_id"])
    was_filtered = np.isin(sample, sample[per_text(calls.table["filter"], lambda text: text.upper() == "PASS")])
    unmarked = per_text(calls.table["filter"], lambda text: text == ".")
    failed = has_failed(calls.table) | (unmarked & was_filtered)  # where filters were run, `.` did not earn a PASS
    dropped = np.zeros(len(calls.table), np.int8)
    for reason, where in _causes(calls, failed, options):
        dropped[(dropped == 0) & where] = DROPS.index(reason)
    is_covered = calls.numbers("white_cell_depth") > 0
    has_fraction_only = np.isnan(calls.numbers("white_cell_depth")) & ~np.isnan(calls.numbers("white_cell_vaf"))
    return dropped, {
        UNFILTERED: unmarked,
        NO_WHITE_CELLS: ~(is_covered | has_fraction_only) & (options.white_cells is None),
        NO_READS: np.isnan(calls.numbers("vaf")),
    }


def _causes(calls: Calls, failed: Any, options: MutationOptions) -> Iterator[tuple[str, Any]]:
    vaf, ratio = calls.numbers("vaf"), options.white_cell_ratio
    yield FAILED, failed
    yield NOT_SOMATIC, is_not_somatic(calls.table)
    yield NO_ALLELE, per_text(calls.table["alt"], lambda text: text in ("*", ".", "<*>", "<NON_REF>"))
    reads, depth = calls.numbers("white_cell_alt_reads"), calls.numbers("white_cell_depth")
    yield IN_WHITE_CELLS, in_white_cells(vaf, reads, depth, ratio)
    yield IN_WHITE_CELLS, np.isnan(reads) & in_white_cells(vaf, calls.numbers("white_cell_vaf"), 1, ratio)
    # Reads that were worked out from a rounded fraction are not whole.
    yield FEW_READS, (calls.numbers("alt_reads").round() < options.min_alt_reads) | (vaf == 0)
    lists = listed_sites(options)
    keys = site_keys(calls.table) if lists or options.white_cells else []
    if "" in keys:
        raise InputError(
            f"{calls.source}: some variants have no position to look up in the other files; "
            "add the columns Chromosome, Start_Position, Reference_Allele and Tumor_Seq_Allele2"
        )
    if options.white_cells:
        cells = read_calls(options.white_cells, ColumnOptions(tumour=options.normal))
        if len(cells.samples) > 1 or len(calls.samples) > 1:
            raise InputError(f"{options.white_cells}: white_cells pairs files of one sample each; split them")
        fractions = dict(zip(site_keys(cells.table), np.nan_to_num(cells.numbers("vaf"), nan=1), strict=True))
        found = np.array([fractions.get(key, 0.0) for key in keys])
        yield IN_WHITE_CELLS, in_white_cells(vaf, found, 1, ratio)
    for name, sites in lists.items():
        yield LISTS[name], np.array([key in sites for key in keys], np.bool_)


def repeats(table: pa.Table, kept: Any) -> list[int]:
    """The kept rows that repeat an earlier one, as when two callers' files are given for one sample."""
    rows = np.flatnonzero(kept)
    _, group, sizes = np.unique(table["pos"].to_numpy()[rows], return_inverse=True, return_counts=True)
    rows = rows[sizes[group] > 1]
    suspects = table.select(["sample_id", "chrom", "pos", "ref", "alt", "gene", "change"]).take(rows)
    first: dict[tuple[str, str], int] = {}
    return [
        row
        for row, sample, key in zip(
            rows.tolist(), suspects["sample_id"].to_pylist(), variant_keys(suspects), strict=True
        )
        if first.setdefault((sample, key or str(row)), row) != row
    ]


def variant_keys(table: pa.Table) -> list[str]:
    """Each variant's site, or its gene and protein change where it has no position; else empty."""
    rows = zip(site_keys(table), table["gene"].to_pylist(), table["change"].to_pylist(), strict=True)
    return [site or (change and f"{gene} {change}") for site, gene, change in rows]
