"""What a plate's quality controls say: each metabolite's CV, and how to scale the plate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nodulekit import Finding, InputError
from nodulekit.schema import Floats
from nodulekit.vocabulary import conversion_factor
from nodulekit_metabolomics.assay import POOL, Assay, Status, in_one_unit, median_of_columns

REPLICATED_QC = "qc level 2"
"""The kit's mid-level control, which Biocrates has run several times on every plate."""
MIN_REPLICATES = 3


def _replicates(assay: Assay, kind: str) -> Iterator[tuple[str, Floats]]:
    """For each plate, the quantified values of its wells of this kind."""
    values = np.where(np.isin(assay.status, (Status.VALID, Status.BELOW_LLOQ)), assay.values, np.nan)
    for plate in dict.fromkeys(well.plate for well in assay.wells):
        yield plate, values[[(well.plate, well.kind) == (plate, kind) for well in assay.wells]]


def coefficients_of_variation(assays: Sequence[Assay]) -> dict[str, float]:
    """Each metabolite's median within-plate CV, as a fraction; from pools where a file has no QCs."""
    found: dict[str, list[float]] = defaultdict(list)
    for assay in assays:
        kind = REPLICATED_QC if any(well.kind == REPLICATED_QC for well in assay.wells) else POOL
        for _, values in _replicates(assay, kind):
            enough = np.flatnonzero((values > 0).sum(axis=0) >= MIN_REPLICATES)
            ratios = np.nanstd(values[:, enough], axis=0, ddof=1) / np.nanmean(values[:, enough], axis=0)
            for at, ratio in zip(enough.tolist(), ratios, strict=True):
                found[assay.metabolites[at]].append(ratio)
    return {name: float(np.median(ratios)) for name, ratios in found.items()}


def reference_targets(assays: Sequence[Assay]) -> dict[str, dict[str, float]]:
    """By unit, each metabolite's median QC over the reference plates."""
    medians: dict[str, list[float]] = defaultdict(list)
    for assay in in_one_unit(assays):
        for _, values in _replicates(assay, REPLICATED_QC):
            for name, median in zip(assay.metabolites, median_of_columns(values), strict=True):
                medians[name] += [median] if median > 0 else []
    targets = {name: float(np.median(values)) for name, values in medians.items() if values}
    if not targets:
        raise InputError(f"{assays[0].source}: has no wells of type QC Level 2; export them too")
    return {assays[0].unit or "": targets}


def scale_to_targets(assay: Assay, targets: dict[str, dict[str, float]]) -> Assay:
    """Multiply each plate by target / its own median QC. A plate that cannot be scaled is flagged."""
    unit, by_name = next(iter(targets.items()))
    factor = conversion_factor(unit, assay.unit or "")
    if factor is None:
        raise InputError(f"{assay.source}: is in {assay.unit}, but the QC targets in {unit}; export it in {unit}")
    target = factor * np.array([by_name.get(name, np.nan) for name in assay.metabolites])
    values, findings, notes = assay.values.copy(), list(assay.findings), list(assay.notes)
    for plate, controls in _replicates(assay, REPLICATED_QC):
        rows = np.flatnonzero([well.plate == plate for well in assay.wells])
        median = median_of_columns(controls)
        scalable = (median > 0) & (target > 0)
        values[np.ix_(rows, np.flatnonzero(scalable))] *= target[scalable] / median[scalable]
        notes.append(f"{assay.source}: scaled {scalable.sum()} of {len(target)} metabolites by plate {plate}'s QCs")
        if 2 * scalable.sum() < (target > 0).sum():
            why = f"plate {plate} has too few QC values to be scaled"
            findings += [Finding(assay.wells[row].sample_id, why, code="plate-not-scaled") for row in rows.tolist()]
    return replace(assay, values=values, findings=findings, notes=notes)
