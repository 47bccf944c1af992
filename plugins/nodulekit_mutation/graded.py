"""Files in; every call out, with its level or the reason why it was dropped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit import Finding, InputError
from nodulekit.errors import listed
from nodulekit_mutation.assay import judge_assays
from nodulekit_mutation.calls import Calls
from nodulekit_mutation.fields import per_text
from nodulekit_mutation.filters import DROPS, NOT_SOMATIC, REPEATED, Doubt, repeats, screen
from nodulekit_mutation.genes import GeneLists, gene_lists, symbols_by_ensembl_id
from nodulekit_mutation.levels import NO_ANNOTATION, NO_PREDICTORS, NO_RESIDUE, NO_ROLE, grade
from nodulekit_mutation.options import MutationOptions

_DOUBTFUL_REASONS = {
    NO_ANNOTATION: Doubt("unannotated-variant", "no annotation, so counted in level 4"),
    NO_PREDICTORS: Doubt("no-predictors", NO_PREDICTORS),
    NO_RESIDUE: Doubt("no-residue", NO_RESIDUE),
}
ENSEMBL_ONLY = Doubt(
    "no-gene-symbol", "named by an Ensembl id that cannot be looked up in your gene lists; annotate with symbols"
)
NEAR_EXON_14 = Doubt("near-met-exon-14", "close to a splice site of MET exon 14, so may be a driver that skips it")
UNKNOWN_DRIVER = Doubt(
    "driver-of-unknown-status",
    "would be level 1 or 2, but dropped as the caller does not know if it is somatic; sequence the white cells",
)


@dataclass(frozen=True)
class Graded:
    samples: list[str]
    table: pa.Table
    """As `levels.grade` gives it."""
    dropped: Any
    """Per call, a position in `DROPS`; 0 if it is kept."""
    doubts: dict[Doubt, Any]
    """Which calls each doubt applies to."""
    notes: list[str]
    depth: Any
    """Per sample."""
    findings: list[Finding]
    """Those about a sample's files or its assay, rather than one of its variants."""


def grade_files(files: Sequence[Calls], options: MutationOptions, samples: Sequence[str] | None = None) -> Graded:
    """Screen and grade these files. Those of one sample, such as its SNVs and its indels, add up.

    `samples` is everyone who was sequenced, where some of them may have no row in the files.
    """
    genes, screened = gene_lists(options), [screen(calls, options) for calls in files]
    for calls in files:
        _require_annotation(calls)
    table = pa.concat_tables([grade(calls, genes, options.literal) for calls in files])
    dropped = np.concatenate([codes for codes, _ in screened])
    dropped[repeats(table, dropped == 0)] = DROPS.index(REPEATED)
    kept = dropped == 0

    doubts = {doubt: np.concatenate([found[doubt] for _, found in screened]) for doubt in screened[0][1]}
    doubts = {doubt: where & kept for doubt, where in (doubts | _doubts_about_levels(table, genes)).items()}
    is_unknown = per_text(table["status"], lambda status: "unknown" in status.lower())
    doubts[UNKNOWN_DRIVER] = is_unknown & (dropped == DROPS.index(NOT_SOMATIC)) & (table["level"].to_numpy() <= 2)

    source = ", ".join(calls.source for calls in files)
    notes = [note for calls in files for note in calls.notes]
    counts = zip(DROPS[1:], np.bincount(dropped, minlength=len(DROPS))[1:], strict=True)
    notes += [f"{source}: {count} variant(s) dropped: {reason}" for reason, count in counts if count]
    if (roleless := per_text(table["reason"], NO_ROLE.__eq__) & kept).any():
        names = listed(dict.fromkeys(table["gene"].filter(roleless).to_pylist()))
        notes.append(f"{source}: {roleless.sum()} hotspot(s) are level 3, as {names} have no role; set roles")

    if samples is None:
        samples = list(dict.fromkeys(sample for calls in files for sample in calls.samples))
    depth, failures = judge_assays(files, samples, positives=table["sample_id"].filter(kept).unique())
    wanted = set(samples)
    from_files = dict.fromkeys(finding for calls in files for finding in calls.findings if finding.sample_id in wanted)
    return Graded(list(samples), table, dropped, doubts, notes, depth, [*from_files, *failures])


def _doubts_about_levels(table: pa.Table, genes: GeneLists) -> dict[Doubt, Any]:
    level = table["level"].to_numpy()
    doubts = {doubt: per_text(table["reason"], reason.__eq__) for reason, doubt in _DOUBTFUL_REASONS.items()}
    doubts[NEAR_EXON_14] = table["near_exon_14"].to_numpy() & (level > 1)
    if genes.roles.keys() - symbols_by_ensembl_id().values():
        doubts[ENSEMBL_ONLY] = per_text(table["gene"], lambda gene: gene.startswith("ENSG")) & (level == 3)
    return doubts


def _require_annotation(calls: Calls) -> None:
    if len(calls.table) and not len(calls.effects):
        raise InputError(
            f"{calls.source}: the variants are not annotated with genes and consequences, so they cannot "
            "be graded; annotate them with: vep --cache --vcf --everything -i IN.vcf -o OUT.vcf"
        )
