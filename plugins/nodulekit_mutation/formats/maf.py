"""MAF, cBioPortal's export, and a laboratory's own table with a row per variant."""

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit import Finding
from nodulekit.tables import MISSING, Table
from nodulekit.vocabulary import text_key
from nodulekit_mutation.calls import Calls, call_table, effect_table
from nodulekit_mutation.effects import kind_of, stated_or_implied
from nodulekit_mutation.formats.cells import (
    CHROM,
    START,
    read_depths,
    read_positions,
    read_samples,
    read_specimen_names,
    require_whole_rows,
    text,
    text_column,
)
from nodulekit_mutation.genes import GENE_COLUMNS
from nodulekit_mutation.predictors import POLYPHEN_FIELDS, SIFT_FIELDS, first_prediction
from nodulekit_mutation.reported import changes_in, coding_in

_CONSEQUENCE = ("Consequence", "Variant_Classification", "effect", "Mutation Type")
_CHANGE = (
    "HGVSp_Short",
    "HGVSp",
    "Protein_Change",
    "AAChange",
    "Amino_Acid_Change",
    "Mutation",
    "Variant",
    "Alteration",
)
_CODING = ("HGVSc", "cDNA_Change", "CDS_Change", "Nucleotide_Change")
_QUALITY = ("QC", "QC_status", "QC_result", "sample_QC")
_NO_VARIANT = MISSING | {"wt", "wild type", "wild-type", "wildtype", "none", "negative", "not detected", "no mutation"}
_FAILURE = re.compile(
    r"\bfail|\bqns\b|insufficient|inadequate|invalid|inconclusive|indeterminate|\bno.?call|\blow.(depth|coverage)"
    r"|\bnot.(tested|done|sequenced|evaluable)",
    re.I,
)
_FILTERS = dict.fromkeys(MISSING, "") | dict.fromkeys(("pass", "passed", "ok", "keep", "accept", "accepted"), "PASS")
"""Any other word drops its variant, and a patient left with none would look free of mutations."""


def is_maf(table: Table) -> bool:
    return bool(table.find(*GENE_COLUMNS) and table.find(*_CONSEQUENCE, *_CHANGE))


def names_variants(table: Table) -> bool:
    """Whether a table has any column that only a table of variants would."""
    return table.find(*GENE_COLUMNS, *_CHANGE, *CHROM) is not None


def read_maf(table: Table, name: str) -> Calls:
    require_whole_rows(table)
    samples, depths = read_samples(table, name), read_depths(table)
    filters = [_FILTERS.get(text_key(cell), cell) if cell != "." else cell for cell in text(table, "FILTER")]
    verdicts = {"filter": filters, "status": text(table, "Mutation_Status", "MS")}
    records = call_table(sample_id=samples, **read_positions(table), **verdicts, **depths)
    is_variant, failures = _sort_rows(table)
    notes = list(table.notes)
    is_masked = np.isnan(depths["white_cell_alt_reads"]) & (depths["white_cell_depth"] > 0) & is_variant
    if masked := is_masked.sum():
        notes.append(f"{table.source}: {masked} variants omit the normal's alt reads; the caller's word is taken")
    rows, changes = _one_variant_per_row(table, np.flatnonzero(is_variant), records["pos"].to_numpy())
    failed = {samples[row]: why for row, why in failures.items()}
    return Calls(
        table.source,
        list(dict.fromkeys(samples)) or [name],
        records.take(rows),
        _read_effects(table.take(rows), changes),
        notes,
        findings=[
            Finding(sample, f"the table says {why!r}, so the assay may have failed; repeat it", code="assay-failed")
            for sample, why in failed.items()
        ],
        negatives=records.filter(~is_variant),
        specimen_names=read_specimen_names(table),
    )


def _typed(table: Table, *names: str) -> list[str]:
    """Cells that people type, without full-width letters or a closing full stop."""
    return [unicodedata.normalize("NFKC", cell).removesuffix(".") for cell in text(table, *names)]


def _sort_rows(table: Table) -> tuple[Any, dict[int, str]]:
    """Which rows hold a variant; and, by row, the words in which the laboratory reports a failed assay.

    A sample without mutations has a row that is empty, or says `WT` or the like.
    """
    is_variant, failures = np.ones(len(table), np.bool_), {}
    columns = (text(table, *names) for names in (GENE_COLUMNS, _CHANGE, _CONSEQUENCE, START, ["FILTER"], _QUALITY))
    for row, (gene, change, consequence, start, verdict, quality) in enumerate(zip(*columns, strict=True)):
        if text_key(start) in _NO_VARIANT:
            if failure := next(filter(_FAILURE.search, (change, gene, consequence)), None):
                is_variant[row], failures[row] = False, failure
            elif _reports_none(*map(text_key, (gene, change, consequence))):
                is_variant[row] = False
                if _FAILURE.search(verdict):
                    failures[row] = verdict
        if _FAILURE.search(quality):
            failures[row] = quality
    return is_variant, failures


def _reports_none(gene: str, change: str, consequence: str) -> bool:
    """`EGFR, WT` is no variant, but `EGFR` alone is one that is not described."""
    return {change, consequence} <= _NO_VARIANT and (gene in _NO_VARIANT or change not in MISSING)


def _one_variant_per_row(table: Table, rows: Any, positions: Any) -> tuple[Any, list[tuple[str, ...]]]:
    """These rows, with one like `L858R;T790M` repeated for each variant; and the protein changes of each.

    Where a row has a position or names transcripts, its changes are those of one variant on several of them.
    """
    cells = _typed(table, *_CHANGE)
    repeated: list[int] = []
    changes: list[tuple[str, ...]] = []
    for row in rows.tolist():
        found = changes_in(cells[row])
        is_one_variant = positions[row] or re.search("NM_|NP_|ENS[TP]", cells[row])
        groups = [found] if is_one_variant else [(change,) for change in found]
        repeated += [row] * len(groups)
        changes += groups
    return np.array(repeated, np.int64), changes


def _read_effects(table: Table, changes: list[tuple[str, ...]]) -> pa.Table:
    """The chosen transcript from its own columns, and the others from `all_effects`."""
    genes = [gene.upper() for gene in _typed(table, table.require(*GENE_COLUMNS))]
    codings = [
        own or coding_in(cell) for own, cell in zip(_typed(table, *_CODING), _typed(table, *_CHANGE), strict=True)
    ]
    first_changes, stated = [found[0] for found in changes], text(table, *_CONSEQUENCE)
    consequences = list(map(stated_or_implied, stated, first_changes, codings))
    chosen = effect_table(
        np.arange(len(table)),
        np.ones(len(table)),
        gene=genes,
        consequence=consequences,
        change=first_changes,
        coding=codings,
        codon=text(table, "Protein_position"),
        amino_acids=text(table, "Amino_acids"),
        sift=_predictions(table, SIFT_FIELDS, "SIFT"),
        polyphen=_predictions(table, POLYPHEN_FIELDS, "Polyphen-2"),
    )
    annotated = [bool(terms and (gene or not kind_of(terms))) for gene, terms in zip(genes, consequences, strict=True)]
    others = [
        (row, *fields[:3])
        for row, cell in enumerate(text(table, "all_effects"))
        for fields in (entry.split(",") for entry in cell.split(";"))
        if len(fields) > 2 and fields[2]
    ]
    others += [(row, genes[row], consequences[row], other) for row, found in enumerate(changes) for other in found[1:]]
    calls, gene, consequence, change = ([entry[at] for entry in others] for at in range(4))
    return pa.concat_tables(
        [
            chosen.filter(np.array(annotated, np.bool_)),
            effect_table(calls, np.zeros(len(calls)), gene=gene, consequence=consequence, change=change),
        ]
    )


def _predictions(table: Table, fields: tuple[str, ...], predictor: str) -> pa.Array:
    """From the predictor's own columns, or else from cBioPortal's `SIFT: ...;Polyphen-2: ...`."""
    impacts = [cell.partition(f"{predictor}:")[2].partition(";")[0] for cell in text(table, "Functional Impact")]
    columns = [*(text_column(table, field) for field in fields), pa.array(impacts, pa.string())]
    return first_prediction(columns, len(table))
