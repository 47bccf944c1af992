"""The extractor."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Literal

import numpy as np

from nodulekit import Feature, Features, Finding, InputError, merge_features
from nodulekit.tables import read_table
from nodulekit_metabolomics.assay import Assay, Status, in_one_unit
from nodulekit_metabolomics.controls import coefficients_of_variation, scale_to_targets
from nodulekit_metabolomics.formats import find_layout, read_assays
from nodulekit_metabolomics.options import MetabolomicsOptions
from nodulekit_metabolomics.ready_made import read_ready_made
from nodulekit_metabolomics.sums import with_class_sums
from nodulekit_metabolomics.wells import batches_of, patients_of, require_measured_once, with_distinct_samples


def extract(files: Sequence[Path], options: MetabolomicsOptions) -> Features:
    """All vendor files of a study, or its ready-made tables."""
    layouts = set(map(find_layout, files))
    if layouts == {None}:
        return merge_features([read_ready_made(read_table(path)) for path in files])
    assays = in_one_unit(read_assays(files, options.unit, options.id_column))
    variation = coefficients_of_variation(assays)
    if targets := options.targets():
        assays = [scale_to_targets(assay, targets) for assay in assays]
    if options.half_lod:
        assays = [assay.with_half_lod() for assay in assays]
    assays = [patients_of(assay, options) for assay in assays]
    if not any(assay.wells for assay in assays):
        raise InputError(f"{assays[0].source}: holds no patient's sample, only controls or nothing; export the samples")
    require_measured_once(assays)
    columns = _columns(assays, variation)
    parts = [_as_features(part, columns) for assay in assays for part in with_distinct_samples(assay)]
    features = _with_file_facts(merge_features(parts), assays)
    if layouts == {"metaboanalyst"} and not targets:  # the same table as with samples in rows, only turned
        return replace(features, ready_made=True)
    return with_class_sums(features) if options.class_sums and any(assay.classes for assay in assays) else features


def _columns(assays: Sequence[Assay], variation: dict[str, float]) -> dict[str, Feature]:
    """Each metabolite, described by all the files that have it."""
    unit = assays[0].unit
    scale: Literal["linear", "log2"] = "log2" if re.search(r"log ?_?2", unit or "", re.I) else "linear"
    classes = {name: group for assay in assays for name, group in assay.classes.items()}
    minimum = 0 if classes else None  # a kit's amounts, in whatever unit; a deposit's may be centred
    limits: dict[str, list[float]] = defaultdict(list)
    for assay in assays:
        for name, per_plate in assay.limits.items():
            limits[name] += per_plate

    def column(name: str) -> Feature:
        lod = median(limits[name]) if limits.get(name) else None
        facts = {"class": classes.get(name), "lod": lod, "qc_cv": variation.get(name)}
        known = {key: value for key, value in facts.items() if value is not None}
        return Feature(name=name, unit=unit, scale=scale, minimum=minimum, annotations={**known})

    return {name: column(name) for name in dict.fromkeys(name for assay in assays for name in assay.metabolites)}


def _as_features(assay: Assay, columns: dict[str, Feature]) -> Features:
    return Features(
        [well.sample_id for well in assay.wells],
        tuple(columns[name] for name in assay.metabolites),
        assay.values,
        assay.censoring,
    )


def _with_file_facts(features: Features, assays: Sequence[Assay]) -> Features:
    """With the batches, findings and notes, which take all files to settle."""
    batches, missed = batches_of(assays)
    empty = [
        Finding(features.sample_ids[row], "has no usable value", code="no-values")
        for row in np.flatnonzero(np.isnan(features.matrix).all(axis=1)).tolist()
    ]
    samples = set(features.sample_ids)
    own = dict.fromkeys(finding for assay in assays for finding in assay.findings if finding.sample_id in samples)
    counts = np.array([sum(np.count_nonzero(assay.status == status.value) for assay in assays) for status in Status])
    counts[Status.NOT_MEASURED] += features.matrix.size - counts.sum()
    cells = ", ".join(f"{counts[status]:,} {status.label}" for status in Status if counts[status])
    summary = f"{len(samples)} samples by {len(features.columns)} metabolites: {cells}"
    notes = [*(note for assay in assays for note in assay.notes), summary]
    return replace(features, findings=[*own, *missed, *empty], batches=batches, notes=notes)
