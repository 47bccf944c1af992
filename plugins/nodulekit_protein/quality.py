"""What becomes of a sample once all its files are merged: its QC verdict, and whether it failed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nodulekit import Feature, Features, Finding, merge_features

PASS, WARNING = "pass", "warning"
QC = Feature(name="qc", categories=(PASS, WARNING))
"""The vendor's verdict on a sample. As a condition it reaches every runtime, and a finding does not."""


def merged_runs(parts: Sequence[Features]) -> Features:
    """Vendor files as one table. A sample has its worst verdict, and fails if it has no value at all."""
    verdicts: dict[str, str] = {}
    for part in parts:
        for sample, verdict in _verdicts(part).items():
            if verdicts.get(sample) != WARNING:
                verdicts[sample] = verdict
    merged = merge_features([_without_verdicts(part) for part in parts])
    if verdicts:
        merged = merged.with_condition(QC, [verdicts.get(sample) for sample in merged.sample_ids])
    failures = [
        Finding(merged.sample_ids[row], "has no valid protein value; run it again", refuses=True, code="no-values")
        for row in np.flatnonzero(np.isnan(merged.matrix).all(axis=1)).tolist()
    ]
    return replace(merged, findings=[*merged.findings, *failures])


def _verdicts(part: Features) -> dict[str, str]:
    if part.conditions is None or QC not in part.conditions.columns:
        return {}
    levels = part.conditions.matrix[:, part.conditions.columns.index(QC)].tolist()
    pairs = zip(part.sample_ids, levels, strict=True)
    return {sample: (PASS, WARNING)[int(level)] for sample, level in pairs if not np.isnan(level)}


def _without_verdicts(part: Features) -> Features:
    if part.conditions is None:
        return part
    others = [at for at, column in enumerate(part.conditions.columns) if column != QC]
    return replace(part, conditions=part.conditions.select(others) if others else None)
