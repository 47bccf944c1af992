"""The extractor: a count and a highest allele fraction for each level."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import JsonValue

from nodulekit import Features, Finding, InputError
from nodulekit.errors import listed
from nodulekit.tables import ID_COLUMNS, is_table, read_table
from nodulekit_mutation.assay import DEPTH
from nodulekit_mutation.calls import Calls
from nodulekit_mutation.formats import (
    calls_from_table,
    holds_variants,
    no_table_of_variants,
    read_any_table,
    read_files,
)
from nodulekit_mutation.formats.maf import names_variants
from nodulekit_mutation.graded import grade_files
from nodulekit_mutation.levels import LEVELS
from nodulekit_mutation.options import MutationOptions
from nodulekit_mutation.ready_made import FEATURES, read_ready_made


def extract(files: Sequence[Path], options: MutationOptions) -> Features:
    """One cohort's table, or the files of one sample."""
    if len(files) == 1 and is_table(files[0]):
        table = read_any_table(files[0])
        if holds_variants(table):
            return summarise([calls_from_table(table, files[0], options)], options)
        try:
            return read_ready_made(table)
        except InputError:
            if names_variants(table):  # its ids repeat or are absent, but mending those would not help
                raise no_table_of_variants(files[0]) from None
            raise
    return summarise(read_files(files, options), options)


def summarise(files: Sequence[Calls], options: MutationOptions) -> Features:
    graded = grade_files(files, options, _sequenced(options.sequenced, files) if options.sequenced else None)
    samples, notes = graded.samples, list(graded.notes)
    if len(samples) > 1 and not options.sequenced:
        notes.append("a sample with no row in a table of variants counts as not sequenced; see `sequenced`")
    sample = pc.index_in(graded.table["sample_id"], pa.array(samples, pa.string())).to_numpy()
    kept = graded.dropped == 0
    cell = (sample[kept], graded.table["level"].to_numpy()[kept] - 1)
    values = np.zeros((len(samples), len(LEVELS), 2))
    np.add.at(values[:, :, 0], cell, 1)
    with np.errstate(invalid="ignore"):  # one unknown fraction leaves the highest unknown
        np.maximum.at(values[:, :, 1], cell, graded.table["vaf"].to_numpy()[kept])
    doubts = [
        Finding(samples[row], f"{count} variant(s): {doubt.text}", code=doubt.code)
        for doubt, where in graded.doubts.items()
        for row, count in zip(*np.unique(sample[where], return_counts=True), strict=True)
    ]
    return Features(
        samples,
        FEATURES,
        values.reshape(len(samples), len(FEATURES)),
        findings=[*graded.findings, *doubts],
        attachments=_specimens(files, samples),
        notes=notes,
    ).with_condition(DEPTH, graded.depth)


def _specimens(files: Sequence[Calls], samples: Sequence[str]) -> dict[str, dict[str, JsonValue]]:
    """The names in one sample's files, by which the core tells if they are another patient's."""
    names: list[JsonValue] = [*dict.fromkeys(name for calls in files for name in calls.specimen_names)]
    return {samples[0]: {"specimen": {"names": names}}} if names and len(samples) == 1 else {}


def _sequenced(path: Path, files: Sequence[Calls]) -> list[str]:
    table = read_table(path)
    samples = list(dict.fromkeys(filter(None, table.text(table.require(*ID_COLUMNS, "Tumor_Sample_Barcode")))))
    with_variants = {sample for calls in files for sample in pc.unique(calls.table["sample_id"]).to_pylist()}
    if unlisted := sorted(with_variants.difference(samples)):
        raise InputError(f"{table.source}: lacks {listed(unlisted)}, which have variants; list every sample")
    return samples
