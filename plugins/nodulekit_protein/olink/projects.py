"""NPX is relative to its project: bridging one to another, and flagging those that are not bridged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nodulekit import Features, Finding, InputError
from nodulekit.errors import listed
from nodulekit.schema import Floats
from nodulekit_protein.olink.long import Export
from nodulekit_protein.options import ProteinOptions
from nodulekit_protein.quality import merged_runs

FEWEST_BRIDGES = 3
ADVISED_BRIDGES = 8
"""The least that Olink advises for any product."""


def combine(exports: Sequence[Export], reference: Sequence[Export], options: ProteinOptions) -> Features:
    """All exports as one table on one scale."""
    units = {(export.source, "NPX" if _is_npx(export) else "concentrations") for export in (*exports, *reference)}
    if len({unit for _, unit in units}) > 1:
        kinds = " and ".join(f"{source} has {unit}" for unit, source in {u: s for s, u in sorted(units)}.items())
        raise InputError(f"mixed scales: {kinds}; export all files alike, or make them two modalities")
    if not _is_npx(exports[0]):
        if reference:
            raise InputError(f"{exports[0].source}: holds concentrations, which are not bridged; drop `bridge_to`")
        return merged_runs([export.features for export in exports])
    trained = set(options.reference_marks)
    if reference:
        anchor = merged_runs([export.features for export in reference])
        marks = {mark for export in reference for mark in export.marks}
        native = [export.source == reference[0].source or bool(export.marks & marks) for export in exports]
        parts = [
            export.features if own else bridge(export, anchor, reference[0].source, shared_too=not any(native))
            for export, own in zip(exports, native, strict=True)
        ]
        foreign = [bool(trained and not trained & marks)] * len(exports)
    else:
        parts = [export.features for export in exports]
        foreign, marks = _unbridged(exports, trained)
    whose = "the scorer's training data" if trained else "the other files"
    parts = [
        _flagged(part, export.source, whose) if flag and not options.one_project else part
        for export, part, flag in zip(exports, parts, foreign, strict=True)
    ]
    if options.one_project and not reference:
        marks = {mark for export in exports for mark in export.marks}
    # Every file has now been judged against the scorer's project, so nothing later need judge it again.
    return replace(_merged(parts), settings={"reference_marks": [*sorted(marks | trained)]})


def _merged(parts: Sequence[Features]) -> Features:
    """These are all NPX, so the only fault can be a sample that two files measured."""
    try:
        return merged_runs(parts)
    except InputError as error:
        raise InputError(f"{error}, or for bridge samples use --set bridge_to=REFERENCE_FILE") from None


def _is_npx(export: Export) -> bool:
    return all(column.scale == "log2" for column in export.features.columns)


def _unbridged(exports: Sequence[Export], trained: set[str]) -> tuple[list[bool], set[str]]:
    """Which exports are not of the scorer's project; with no scorer, of their assays' largest export."""
    marks, assays = set(trained), set[str]()
    foreign = [True] * len(exports)
    for at in sorted(range(len(exports)), key=lambda at: -len(exports[at].features.sample_ids)):
        export = exports[at]
        if export.marks & marks or not (trained or assays.intersection(export.features.names)):
            foreign[at] = False
            marks |= export.marks
            assays |= set(export.features.names)
    return foreign, marks


def _flagged(features: Features, source: str, whose: str) -> Features:
    why = f"its NPX is not bridged to the Olink project of {whose}"
    flags = [Finding(sample, why, code="olink-unbridged") for sample in features.sample_ids]
    note = f"{source}: {len(flags)} sample(s) flagged: {why}; set bridge_to=FILE, or one_project=true"
    return replace(features, findings=[*features.findings, *flags], notes=[*features.notes, note])


def bridging_offsets(features: Features, reference: Features) -> tuple[Floats, list[str]]:
    """Per assay, the median of reference minus own NPX (NaN if too few pairs); and the shared samples."""
    shared = sorted(set(features.sample_ids) & set(reference.sample_ids))
    own, theirs = (
        table.matrix[[rows[sample] for sample in shared]]
        for table in (features, reference)
        for rows in [{sample: row for row, sample in enumerate(table.sample_ids)}]
    )
    columns = {column.concept: at for at, column in enumerate(reference.columns)}
    padded = np.column_stack([theirs, np.full(len(shared), np.nan)])
    differences = padded[:, [columns.get(column.concept, -1) for column in features.columns]] - own
    enough = np.count_nonzero(~np.isnan(differences), axis=0) >= FEWEST_BRIDGES
    offsets = np.full(len(features.columns), np.nan)
    if enough.any():
        offsets[enough] = np.nanmedian(differences[:, enough], axis=0)
    return offsets, shared


def bridge(export: Export, reference: Features, reference_source: str, shared_too: bool) -> Features:
    """The export on the reference's scale. Its bridge samples stay only if `shared_too`."""
    features = export.features
    offsets, shared = bridging_offsets(features, reference)
    if np.isnan(offsets).all():
        raise InputError(
            f"{export.source}: cannot be bridged to {reference_source}: "
            f"they share {len(shared)} sample id(s), and "
            f"it takes {FEWEST_BRIDGES} with the same OlinkIDs; give each bridge sample one id in both"
        )
    lost = [name for name, offset in zip(features.names, offsets, strict=True) if np.isnan(offset)]
    note = f"{export.source}: bridged to {reference_source} by {len(shared)} shared samples"
    if not shared_too:
        note += ", which keep the reference's values"
    if lost:
        note += f"; {len(lost)} assay(s) with too few pairs are missing, {listed(lost)}"
    few = f"its NPX is bridged by only {len(shared)} samples, and {ADVISED_BRIDGES} or more are advised"
    flags = [
        Finding(sample, few, code="olink-few-bridges")
        for sample in features.sample_ids
        if len(shared) < ADVISED_BRIDGES
    ]
    columns = tuple(
        column
        if np.isnan(offset)
        else column.model_copy(update={"annotations": column.annotations | {"bridge_offset": offset}})
        for column, offset in zip(features.columns, offsets.tolist(), strict=True)
    )
    bridged = replace(
        features,
        columns=columns,
        values=features.matrix + offsets,
        findings=[*features.findings, *flags],
        notes=[*features.notes, note],
    )
    rows = np.flatnonzero(shared_too | ~np.isin(features.sample_ids, shared))
    return bridged.reindex([features.sample_ids[row] for row in rows.tolist()], rows)
