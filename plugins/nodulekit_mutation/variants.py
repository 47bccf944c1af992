"""The per-variant table, and the agreement between tissue and plasma."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nodulekit import InputError
from nodulekit.errors import listed, validating
from nodulekit_mutation.calls import READS
from nodulekit_mutation.effects import short_change
from nodulekit_mutation.filters import DROPS, FAILED, NOT_SOMATIC, variant_keys
from nodulekit_mutation.formats import read_files
from nodulekit_mutation.graded import Graded, grade_files
from nodulekit_mutation.levels import CHANGE_COLUMNS
from nodulekit_mutation.options import MutationOptions

Files = str | Path | Sequence[str | Path]


def variant_table(files: Files, **options: Any) -> pd.DataFrame:
    """One row per called allele: its `level` if it is `kept`, the `reason` either way, and any `flag`.

    `options` are the extractor's. `attrs["notes"]` counts what was dropped, and says what is wrong with a whole sample.
    """
    graded = _grade_each(files, options)
    table = pd.concat(map(_rows, graded), ignore_index=True)
    table.attrs["notes"] = _notes(graded)
    return table


def concordance(tissue: Files, plasma: Files, **options: Any) -> pd.DataFrame:
    """Per patient, how many kept variants the tissue and the plasma have, and how many they share.

    Samples pair by id; one on each side pair whatever their ids. A share of nothing is NaN.
    """
    sides = _grade_each(tissue, options), _grade_each(plasma, options)
    placed = all(file.table["pos"].to_numpy()[file.dropped == 0].all() for side in sides for file in side)
    in_tissue, in_plasma = (_kept_by_sample(side, placed) for side in sides)
    if len(in_tissue) == len(in_plasma) == 1:
        in_tissue = dict(zip(in_plasma, in_tissue.values(), strict=True))
    paired = [sample for sample in in_plasma if sample in in_tissue]
    if not paired:
        raise InputError(
            f"no sample is in both tissue ({listed(in_tissue)}) and plasma ({listed(in_plasma)}); "
            "give a patient's two files, or rows, the same name"
        )
    table = pd.DataFrame(
        [(s, len(in_tissue[s]), len(in_plasma[s]), len(in_tissue[s] & in_plasma[s])) for s in paired],
        columns=["sample_id", "tissue", "plasma", "shared"],
    )
    table["tissue_found_in_plasma"] = table.shared / table.tissue
    table["plasma_found_in_tissue"] = table.shared / table.plasma
    table["jaccard"] = table.shared / (table.tissue + table.plasma - table.shared)
    table.attrs["notes"] = _notes([*sides[0], *sides[1]])
    if alone := sorted(in_tissue.keys() ^ in_plasma.keys()):
        table.attrs["notes"].append(f"left out {len(alone)} sample(s) with no partner: {listed(alone)}")
    return table


def _notes(files: list[Graded]) -> list[str]:
    findings = [f"{finding.sample_id}: {finding.text}" for file in files for finding in file.findings]
    return [*(note for file in files for note in file.notes), *findings]


def _grade_each(files: Files, options: dict[str, Any]) -> list[Graded]:
    with validating("mutation options"):
        settings = MutationOptions(**options)
    paths = [Path(files)] if isinstance(files, str | Path) else list(map(Path, files))
    if not paths:
        raise InputError("no variant file was given; name at least one")
    return [grade_files(read_files([path], settings), settings) for path in paths]


def _changes(graded: Graded) -> list[str]:
    return list(map(short_change, *(graded.table[name].to_pylist() for name in CHANGE_COLUMNS)))


def _kept_by_sample(files: list[Graded], by_site: bool) -> dict[str, set[str]]:
    """Where either side lacks positions, both are compared by gene and protein change."""
    kept: dict[str, set[str]] = {sample: set() for file in files for sample in file.samples}
    for file in files:
        keys, samples = variant_keys(file.table), file.table["sample_id"].to_pylist()
        if not by_site:
            rows = zip(file.table["gene"].to_pylist(), _changes(file), keys, strict=True)
            keys = [f"{gene} {change}" if change else site for gene, change, site in rows]
        for row in np.flatnonzero(file.dropped == 0):
            kept[samples[row]].add(keys[row] or f"{id(file)} {row}")
    return kept


def _rows(graded: Graded) -> pd.DataFrame:
    calls, kept = graded.table.to_pandas(), graded.dropped == 0
    table: pd.DataFrame = calls[["sample_id", "chrom", "pos", "ref", "alt", "gene", "consequence", *READS]].copy()
    table.insert(7, "protein_change", pd.Series(_changes(graded), dtype=object))
    for name in ("pos", *(name for name in READS if name != "vaf")):
        table[name] = table[name].round().astype("Int64")
    table["pos"] = table["pos"].where(calls.pos > 0)
    table["kept"], table["level"] = kept, calls.level.astype("Int64").where(kept)
    reason = np.where(kept, calls.reason, np.array(DROPS, object)[graded.dropped])
    for cause, detail in ((FAILED, "filter"), (NOT_SOMATIC, "status")):
        reason = np.where(reason == cause, cause + " (" + calls[detail] + ")", reason)
    table["reason"] = reason
    texts, doubts = [doubt.text for doubt in graded.doubts], np.column_stack(list(graded.doubts.values()))
    table["flag"] = ["; ".join(compress(texts, row)) for row in doubts.tolist()]
    return table
