"""Which wells are patients', and which batch each patient's sample ran in."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nodulekit import Finding, InputError
from nodulekit.errors import Problems, listed
from nodulekit_metabolomics.assay import PATIENT, POOL, Assay, Status
from nodulekit_metabolomics.options import MetabolomicsOptions

_MOST_PROBLEMS = 10


def patients_of(assay: Assay, options: MetabolomicsOptions) -> Assay:
    """The assay without its blanks, standards, QCs, pools and excluded samples."""
    wanted = (PATIENT, POOL) if options.keep_pools else (PATIENT,)
    kinds = ["excluded" if well.sample_id in options.exclude else well.kind for well in assay.wells]
    kept = assay.take([row for row, kind in enumerate(kinds) if kind in wanted])
    for well in kept.wells:
        if not well.sample_id:
            raise InputError(f"{assay.source}, {well.where}: the sample has no id; fill it in")
    others = Counter("standard" if kind.startswith("standard") else kind for kind in kinds if kind not in wanted)
    if not others:
        return kept
    counts = ", ".join(f"{count} {kind}" for kind, count in others.items())
    return replace(kept, notes=[*assay.notes, f"{assay.source}: left out {counts}"])


def require_measured_once(assays: Sequence[Assay]) -> None:
    """No cell may be measured twice, even if it failed once: we never average, nor choose."""
    wells: dict[str, list[tuple[Assay, int]]] = defaultdict(list)
    for assay in assays:
        for row, well in enumerate(assay.wells):
            wells[well.sample_id].append((assay, row))
    problems = Problems()
    for sample, own in wells.items():
        if len(own) == 1:
            continue
        measured = Counter(
            assay.metabolites[at]
            for assay, row in own
            for at in np.flatnonzero(assay.status[row] != Status.NOT_MEASURED).tolist()
        )
        if twice := [name for name, count in measured.items() if count > 1]:
            places = " and ".join(f"{assay.source}, {assay.wells[row].where}" for assay, row in own)
            problems.append(
                f"duplicate sample {sample!r}: {twice[0]} is measured twice ({places}); "
                f"remove one, or drop both with --set exclude={sample!r}"
            )
        if len(problems) == _MOST_PROBLEMS:
            break
    problems.raise_any()


def with_distinct_samples(assay: Assay) -> list[Assay]:
    """A file that has a sample on several plates, as parts that each have it once."""
    seen: Counter[str] = Counter()
    rows: dict[int, list[int]] = defaultdict(list)
    for row, well in enumerate(assay.wells):
        seen[well.sample_id] += 1
        rows[seen[well.sample_id]].append(row)
    return [assay.take(own) for own in rows.values()]


def batches_of(assays: Sequence[Assay]) -> tuple[dict[str, str], list[Finding]]:
    """Each sample's batch, and flags for the samples that missed one of its plates.

    A kit runs the same samples on several plates, each with its own bar code; the lowest names the batch.
    """
    plates: dict[str, set[str]] = defaultdict(set)
    for well in (well for assay in assays for well in assay.wells if well.plate):
        plates[well.sample_id].add(well.plate)
    together = Counter((one, other) for own in plates.values() for one in own for other in own)
    mates: dict[str, set[str]] = defaultdict(set)
    for (one, other), count in together.items():
        if 2 * count > together[one, one]:
            mates[one].add(other)
    batches, findings = {}, []
    for sample, own in plates.items():
        expected = own.union(*(mates[plate] for plate in own))
        batches[sample] = min(expected)
        if missed := sorted(expected - own):
            findings.append(Finding(sample, f"has no row on its batch's plate {listed(missed)}", code="missed-plate"))
    return batches, findings
