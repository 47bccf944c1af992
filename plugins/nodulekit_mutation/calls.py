"""What every format is read into: one row per called allele, and one per effect on a transcript."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit import Finding

SWAPPED = "swapped-samples"
READS = ("ref_reads", "alt_reads", "depth", "vaf", "white_cell_alt_reads", "white_cell_depth")
_CALL_TEXTS = ("sample_id", "chrom", "ref", "alt", "filter", "status")
_EFFECT_TEXTS = ("gene", "consequence", "change", "coding", "codon", "amino_acids", "sift", "polyphen")


@dataclass(frozen=True)
class Calls:
    """One file's calls. Text that the file does not give is empty, and such a number is NaN."""

    source: str
    samples: Sequence[str]
    """Every sample in the file, with or without calls."""
    table: pa.Table
    """Made by `call_table`."""
    effects: pa.Table
    """Made by `effect_table`."""
    notes: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    negatives: pa.Table = field(default_factory=lambda: call_table([]))
    """The rows by which a laboratory reports no variant. They are no calls, but may tell of the assay's depth."""
    specimen_names: Sequence[str] = ()
    """What a file of one sample calls its tumour and its normal."""
    filter_descriptions: Mapping[str, str] = field(default_factory=dict)

    def numbers(self, name: str) -> Any:
        return self.table[name].to_numpy()


def _texts(names: Sequence[str], given: dict[str, Any], rows: int) -> dict[str, pa.Array]:
    cells = {name: given.get(name, "") for name in names}
    return {
        name: pa.repeat(text, rows) if isinstance(text, str) else pa.array(text, pa.string())
        for name, text in cells.items()
    }


def call_table(pos: Any, **columns: Any) -> pa.Table:
    """`pos` is 1-based, or 0 if unknown. `filter` is as in VCF; `status` is the caller's somatic verdict.

    `white_cell_vaf` is needed only where the white cells have no read counts.
    """
    numbers = {name: columns.get(name, np.full(len(pos), np.nan)) for name in (*READS, "white_cell_vaf")}
    return pa.table({"pos": np.asarray(pos, np.int64), **_texts(_CALL_TEXTS, columns, len(pos)), **numbers})


def effect_table(call: Any, primary: Any, **columns: Any) -> pa.Table:
    """`call` is a row of the calls, and `primary` marks a gene's chosen transcript.

    `change` and `coding` are HGVS p. and c.; `codon` and `amino_acids` stand in where VEP ran without HGVS.
    """
    marks = {"call": np.asarray(call, np.int64), "primary": np.asarray(primary, np.bool_)}
    return pa.table(marks | _texts(_EFFECT_TEXTS, columns, len(call)))


def trim(pos: int, ref: str, alt: str) -> tuple[int, str, str]:
    """A variant without the bases that both alleles share, as MAF and ANNOVAR write it."""
    ref, alt = ref.upper().strip("-"), alt.upper().strip("-")
    pos += not ref  # an insertion is placed at the base before it
    while min(len(ref), len(alt)) > 1 and ref[-1] == alt[-1]:  # from the right first keeps an indel leftmost
        ref, alt = ref[:-1], alt[:-1]
    while ref and alt and ref[0] == alt[0]:
        pos, ref, alt = pos + 1, ref[1:], alt[1:]
    while ref and alt and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    return pos - (not ref), ref or "-", alt or "-"


def site_keys(table: pa.Table) -> list[str]:
    """A text per variant that is the same in every format, with or without `chr`; empty with no position."""
    rows = zip(*(table[name].to_pylist() for name in ("chrom", "pos", "ref", "alt")), strict=True)
    return [
        "{}:{}:{}>{}".format(chrom.upper().removeprefix("CHR").replace("MT", "M"), *trim(pos, ref, alt)) if pos else ""
        for chrom, pos, ref, alt in rows
    ]
