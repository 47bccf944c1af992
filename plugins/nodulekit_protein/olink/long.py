"""Olink's long table, a row per sample and assay, as one matrix with its QC."""

import hashlib
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodulekit import Feature, Features, Finding, InputError
from nodulekit.errors import listed
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.tables import Table
from nodulekit.vocabulary import spelling_key
from nodulekit_protein.olink import columns
from nodulekit_protein.olink.controls import is_control_assay, is_control_sample
from nodulekit_protein.olink.values import Readings, assay_units, read_values
from nodulekit_protein.options import ProteinOptions
from nodulekit_protein.quality import PASS, QC, WARNING

MAX_CELLS = 300_000_000
_ASSAY_WARNING = "Olink's assay QC warns of {feature}"
_PASS, _WARN, _FAIL = 0, 1, 2
_QC_WORDS = {
    **dict.fromkeys(("", "na", "pass", "passed", "ok"), _PASS),
    **dict.fromkeys(("warn", "warning", "manualwarn", "manualwarning"), _WARN),
    **dict.fromkeys(("fail", "failed", "manualfail", "excluded"), _FAIL),
}


class Export(NamedTuple):
    """One project's part of one file."""

    source: str
    features: Features
    marks: frozenset[str]
    """Digests of its project's name and plates. Exports that share one were normalised together."""


class _Axis(NamedTuple):
    """The samples or the assays that are kept."""

    names: list[str]
    of_row: columns.Codes
    """Each row's position in `names`, or -1."""
    rows: Ints
    """A row of each."""


def read_long(table: Table, options: ProteinOptions) -> list[Export]:
    for line, fault in table.faults.items():
        raise InputError(f"{table.source}, row {line} {fault}")
    table.require(*columns.SAMPLE)
    if not len(table):
        raise InputError(f"{table.source}: has a header and no rows; export it again")
    projects, names = columns.codes(table, columns.PROJECT)
    if len(names) == 1 or (projects == projects[0]).all():
        return [_read_project(table, names[projects[0]], options)]
    return [
        _read_project(table.take(np.flatnonzero(projects == code)), names[code], options)
        for code in np.unique(projects)
    ]


def _read_project(table: Table, project: str, options: ProteinOptions) -> Export:
    controls, notes = is_control_sample(table, options)
    samples, assays = _axis(table, columns.SAMPLE, controls), _axis(table, columns.ASSAY, controls)
    readings = read_values(table, options)
    assays, described, dropped = _describe(table, assays, readings)
    shape = len(samples.names), len(assays.names)
    if shape[0] * shape[1] > MAX_CELLS:
        raise InputError(f"{table.source}: more than the limit of {MAX_CELLS:,} samples times assays; split it")
    kept = ~controls & (assays.of_row >= 0)
    sample_qc, assay_qc = _qc(table, columns.SAMPLE_QC), _qc(table, columns.ASSAY_QC)
    failed = kept & ((sample_qc == _FAIL) | (assay_qc == _FAIL))
    valid = kept & ~failed & ~np.isnan(readings.values)
    spare = shape[0] * shape[1]  # one cell past the matrix takes the rows that are not used
    cells = np.where(valid, samples.of_row.astype(np.int64) * shape[1] + assays.of_row, spare)
    values, censoring = np.full(spare + 1, np.nan), np.zeros(spare + 1, np.int8)
    values[cells], censoring[cells] = readings.values, readings.censoring
    matrix = values[:-1].reshape(shape)
    measured = ~np.isnan(matrix)
    if np.count_nonzero(measured) < np.count_nonzero(valid):
        raise _duplicate(table, cells, spare, samples, assays)
    warned, doubtful = valid & (sample_qc == _WARN), valid & (assay_qc == _WARN)
    lost = np.flatnonzero(failed)
    lost = lost[~measured[samples.of_row[lost], assays.of_row[lost]]]  # a rerun may have replaced it
    findings = [
        *_per_sample(samples, np.flatnonzero(warned), "Olink's sample QC warns of {} value(s)", "olink-sample-warning"),
        *_per_sample(samples, lost, "{} value(s) failed Olink's QC, and are missing", "olink-failed-values"),
        *(
            Finding(samples.names[sample], _ASSAY_WARNING, assays.names[assay], code="olink-assay-warning")
            for sample, assay in zip(samples.of_row[doubtful].tolist(), assays.of_row[doubtful].tolist(), strict=True)
        ),
        *(
            Finding(
                samples.names[samples.of_row[row]],
                why,
                assays.names[assays.of_row[row]],
                refuses=True,
                code="unreadable-cell",
            )
            for row, why in readings.unread.items()
            if kept[row] and not failed[row]
        ),
    ]
    counts = {
        "control assay(s) left out": dropped,
        "value(s) failed QC and are missing": len(lost),
        "value(s) are empty in the file": np.count_nonzero(kept & ~failed & ~valid),
        "value(s) with a sample QC warning kept": np.count_nonzero(warned),
        "value(s) with an assay QC warning kept": np.count_nonzero(doubtful),
        "value(s) beyond a limit of detection kept and marked": np.count_nonzero(censoring[:-1]),
    }
    if tally := ", ".join(f"{count:,} {what}" for what, count in counts.items() if count):
        notes.append(f"{table.source}: {tally}")
    batches, marks = _plates(table, samples, assays, readings.lod)
    features = Features(
        samples.names,
        described,
        matrix,
        censoring[:-1].reshape(shape) if censoring[:-1].any() else None,
        findings,
        batches,
        notes=[*table.notes, *notes],
    )
    if table.find(*columns.SAMPLE_QC):
        troubled = np.concatenate([np.flatnonzero(warned), lost[sample_qc[lost] == _FAIL]])
        troubles = np.bincount(samples.of_row[troubled], minlength=len(samples.names))
        features = features.with_condition(QC, [WARNING if count else PASS for count in troubles])
    named = {_digest(project)} if spelling_key(project) not in ("", "na") else set()
    return Export(table.source, features, frozenset(marks | named))


def _axis(table: Table, column: tuple[str, ...], dropped: Bools) -> _Axis:
    codes, names = columns.codes(table, column)
    rows = np.full(len(names) + 1, -1)
    rows[np.where(dropped, -1, codes) if dropped.any() else codes] = np.arange(len(table))
    if "" in names and rows[names.index("")] >= 0:
        raise InputError(
            f"{table.where(rows[names.index('')])}: the {column[0]} is empty; fill it in or remove the row"
        )
    return _keep(_Axis(names, codes, rows[:-1]), np.flatnonzero(rows[:-1] >= 0))


def _keep(axis: _Axis, chosen: Ints) -> _Axis:
    of_row = axis.of_row
    if (chosen != np.arange(len(chosen))).any() or of_row.max() >= len(chosen):
        positions = np.full(len(axis.names) + 1, -1, np.int32)
        positions[chosen] = np.arange(len(chosen))
        of_row = positions[of_row]
    return _Axis([axis.names[at] for at in chosen], of_row, axis.rows[chosen])


def _describe(table: Table, assays: _Axis, readings: Readings) -> tuple[_Axis, tuple[Feature, ...], int]:
    """The assays that are proteins, their features, and how many were controls."""
    one_each = table.take(assays.rows)

    def texts(*names: str) -> list[str]:
        codes, distinct = columns.codes(one_each, names)
        return [distinct[code] for code in codes]

    facts = {key: texts(name) for key, name in columns.ANNOTATIONS.items()}
    is_control = list(map(is_control_assay, facts["protein"], texts(*columns.ASSAY_TYPE)))
    chosen = np.flatnonzero(np.logical_not(is_control))
    assays = _keep(assays, chosen)
    if strange := [at for at, name in enumerate(assays.names) if not columns.OLINK_ID.fullmatch(name)]:
        raise InputError(
            f"{table.where(assays.rows[strange[0]])}: {assays.names[strange[0]]!r} is no OlinkID, "
            "such as OID20049; correct it or remove its rows"
        )
    units = ["NPX"] * len(chosen) if readings.is_npx else assay_units(table, assays.of_row, assays.rows, readings)
    features = tuple(
        Feature(
            name=name,
            unit=unit,
            scale="log2" if readings.is_npx else "linear",
            concept=name.upper(),
            minimum=None if readings.is_npx else 0,
            annotations={key: known[at] for key, known in facts.items() if known[at]},
        )
        for name, unit, at in zip(assays.names, units, chosen.tolist(), strict=True)
    )
    return assays, features, sum(is_control)


def _qc(table: Table, names: tuple[str, ...]) -> NDArray[np.int8]:
    """The worst result in any of these columns."""
    return reduce(np.maximum, (_results(table, name) for name in list(filter(table.find, names)) or names[:1]))


def _results(table: Table, column: str) -> NDArray[np.int8]:
    codes, words = columns.codes(table, (column,))
    results = np.array([_QC_WORDS.get(spelling_key(word), -1) for word in words], np.int8)[codes]
    if results.min() < 0:
        row = int(results.argmin())
        raise InputError(
            f"{table.where(row, table.find(column))}: unknown QC result {words[codes[row]]!r}; write PASS, WARN or FAIL"
        )
    return results


def _per_sample(samples: _Axis, rows: Ints, message: str, code: str) -> list[Finding]:
    counts = np.bincount(samples.of_row[rows], minlength=len(samples.names))
    return [Finding(samples.names[at], message.format(counts[at]), code=code) for at in np.flatnonzero(counts)]


def _duplicate(table: Table, cells: Ints, spare: int, samples: _Axis, assays: _Axis) -> InputError:
    repeated = np.flatnonzero((np.bincount(cells)[cells] > 1) & (cells != spare))
    first, second = np.flatnonzero(cells == cells[repeated[0]])[:2]
    names = [samples.names[at] for at in np.unique(samples.of_row[repeated])]
    return InputError(
        f"{table.source}: duplicate sample {listed(names)}: {assays.names[assays.of_row[first]]} of "
        f"{samples.names[samples.of_row[first]]!r} is in rows {table.lines[first]} and "
        f"{table.lines[second]}; "
        "give each run an id of its own, or leave the sample out with --set exclude=ID"
    )


def _plates(table: Table, samples: _Axis, assays: _Axis, lod: Floats) -> tuple[dict[str, str], set[str]]:
    """Each sample's plate, and a digest of each plate. Projects reuse `Plate1`, so it takes in an LOD."""
    plates, names = columns.codes(table, columns.PLATE)
    ran = np.zeros((len(samples.names) + 1, len(names)), bool)
    ran[samples.of_row, plates] = True
    batches = {
        sample: min(on)
        for sample, row in zip(samples.names, ran, strict=False)
        if (on := [names[at] for at in np.flatnonzero(row) if names[at]])
    }
    ranks = np.append(np.argsort(np.argsort(assays.names)), len(assays.names)).astype(np.int32)[assays.of_row]
    lowest = np.full(len(names), len(assays.names), np.int32)
    np.minimum.at(lowest, plates, ranks)
    rows = np.flatnonzero(ranks == lowest[plates])
    limits = set(zip(plates[rows].tolist(), np.char.mod("%.3f", lod[rows]).tolist(), strict=True))
    return batches, {_digest(f"{names[plate]} {limit}") for plate, limit in limits if names[plate]}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
