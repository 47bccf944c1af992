"""Any table as a guideline's cells, by concept. The modality's own reader understands it, as it does for a scorer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nodulekit.cohort.extraction import Job
from nodulekit.errors import InputError, PluginError, listed
from nodulekit.features.alignment import align
from nodulekit.features.matching import match_columns
from nodulekit.features.relations import is_in_centimetres
from nodulekit.registry import registry
from nodulekit.schema.features import Feature, Features, Floats
from nodulekit.schema.findings import Finding
from nodulekit.schema.guideline import Cells, Doubt
from nodulekit.schema.specs import Guideline
from nodulekit.tables import ID_COLUMNS, PATIENT_COLUMNS, Table, as_table

_NODULE_COLUMNS = ("nodule_id", "nodule_no", "nodule_number", "nodule #", "nodule", "lesion_id", "lesion")
_EXAMINATION_COLUMNS = (
    "exam_id",
    "examination_id",
    "accession",
    "accession_number",
    *(f"{what}_date" for what in ("exam", "examination", "scan", "study", "ct")),
    "date",
    "visit",
    "timepoint",
    "screen",
)


class Rows(NamedTuple):
    sample_ids: Sequence[str]
    patient_ids: Sequence[str]
    examinations: Sequence[tuple[str, str]]
    """Equal for the rows of one examination."""
    cells: Sequence[Cells]
    notes: Sequence[str]


def inputs_of(guideline: Guideline) -> dict[str, Feature]:
    """The guideline's inputs by concept, as its modality's reader describes them."""
    headers = {header: pa.array([None], pa.string()) for header in guideline.inputs}
    empty = Table(guideline.name, {"sample_id": pa.array(["1"]), **headers}, np.array([1]))
    described = {column.name: column for column in _job(guideline).read(empty).columns}
    inputs = {own.concept: own for header in guideline.inputs if (own := described.get(header)) and own.concept}
    if unknown := set(guideline.inputs) - {column.name for column in inputs.values()}:
        raise PluginError(
            f"the guideline {guideline.name!r} has the input {listed(sorted(unknown))}, which is no concept of its "
            f"own in the modality {guideline.modality!r}; spell it as that modality does"
        )
    return inputs


def read_rows(
    guideline: Guideline,
    inputs: Mapping[str, Feature],
    data: Any,
    rename: Mapping[str, str],
    doubts: Iterable[Doubt],
) -> Rows:
    table = _as_table(data)
    notes = [f"{table.source}: has no column {old!r} to rename" for old in rename if not table.find(old)]
    table = _with_nodule_ids(table.rename(rename))
    wanted = tuple(inputs.values())
    features = _job(guideline, wanted).read(table)
    matches = match_columns(wanted, features.columns)
    if not any(matches):
        raise InputError(
            f"{table.source}: has none of the guideline's columns, such as {listed(guideline.inputs)}; "
            "rename its columns, or read them under those names with --map"
        )
    ids = features.sample_ids
    patients = [features.patients.get(key, key) for key in ids]
    examinations = list(zip(patients, _examination_of(table, ids), strict=True))
    sizes = Counter(examinations)
    values, findings = _read_cells(features, inputs, matches)
    uncertain = _place_doubts(doubts, ids, inputs, findings)
    cells = [
        Cells(values[row], findings.get(row, {}), uncertain.get(row, {}), sizes[examination])
        for row, examination in enumerate(examinations)
    ]
    identifying = {table.find(*names) for names in (PATIENT_COLUMNS, _NODULE_COLUMNS, _EXAMINATION_COLUMNS)}
    used = {at for found in matches for at in found}
    unknown = [
        column.name
        for at, column in enumerate(features.columns)
        if at not in used and not column.concept and column.name not in identifying
    ]
    if unknown:
        notes.append(f"{table.source}: ignored {listed(unknown, 30)}; if one is an input, name it with --map")
    return Rows(ids, patients, examinations, cells, [*features.notes, *notes])


def _job(guideline: Guideline, wanted: tuple[Feature, ...] | None = None) -> Job:
    return Job(registry().modalities[guideline.modality], (), guideline.options, wanted=wanted)


def _as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, Path | str) or hasattr(data, "iloc"):
        return as_table(data)
    rows = list(data) if isinstance(data, Iterable) and not isinstance(data, Mapping) else [data]
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise InputError('give a file, a pandas DataFrame, or rows such as {"sample_id": "n1", "diameter_mm": 7}')
    import pandas as pd

    return as_table(pd.DataFrame(rows), "the rows")


def _with_nodule_ids(table: Table) -> Table:
    """A list by patient repeats a patient's id for each nodule, so its rows are named `patient/nodule`."""
    id_column, patient = table.find(*ID_COLUMNS), table.find(*PATIENT_COLUMNS)
    nodule = table.find(*_NODULE_COLUMNS)
    if id_column != patient or table.not_samples:
        return table
    if patient is None:
        return table.rename({nodule: "sample_id"}) if nodule else table
    patients = table.text(patient)
    if "" in patients or (nodule is None and len(set(patients)) == len(patients)):
        return table
    seen: Counter[str] = Counter()
    ids = []
    for key, own in zip(patients, table.text(nodule) if nodule else [""] * len(table), strict=True):
        seen[key] += 1
        ids.append(f"{key}/{own or seen[key]}")
    return replace(table, columns={"sample_id": pa.array(ids), **table.columns})


def _examination_of(table: Table, ids: Sequence[str]) -> list[str]:
    column = table.find(*_EXAMINATION_COLUMNS)
    stated = dict(zip(table.text(table.require(*ID_COLUMNS)), table.text(column), strict=True)) if column else {}
    return [stated.get(key, "") for key in ids]


Findings = dict[int, dict[str | None, list[Finding]]]
"""By row, then by concept."""


def _read_cells(
    features: Features, inputs: Mapping[str, Feature], matches: Sequence[Sequence[int]]
) -> tuple[list[dict[str, Any]], Findings]:
    aligned = align(features, tuple(inputs.values()))
    matrix = np.asarray(aligned.values)
    concepts: dict[str | None, str] = {column.name: concept for concept, column in inputs.items()}
    values: list[dict[str, Any]] = [{} for _ in features.sample_ids]
    findings: Findings = defaultdict(lambda: defaultdict(list))
    for rows, finding in aligned.findings:
        if finding.code == "rival-values":  # of two sizes that differ, the first may be the reassuring one
            finding = finding._replace(refuses=True)
        for row in rows.tolist():
            findings[row][concepts.get(finding.feature)].append(finding)
    for at, (concept, column) in enumerate(inputs.items()):
        numbers = matrix[:, at]
        if features.censoring is not None:
            # A reader takes `<8` as 4, which is the reassuring reading.
            why = "{feature} is only a bound; give the value itself"
            for row in np.flatnonzero(features.censoring[:, list(matches[at])].any(axis=1)).tolist():
                findings[row][concept] = [Finding("", why, column.name, True, "only-a-bound")]
        filled = np.flatnonzero(~np.isnan(numbers)).tolist()
        if is_in_centimetres(numbers, column):
            why = "the values of {feature} are those of nodules in cm, and not in mm; correct the column's unit"
            for row in filled:
                findings[row][concept].append(Finding("", why, column.name, True, "column-in-cm"))
        for row, value in zip(filled, _plain(numbers[filled], column), strict=True):
            values[row][concept] = value
    return values, findings


def _plain(numbers: Floats, column: Feature) -> list[Any]:
    """Levels, booleans or numbers. Rounding keeps 0.6 cm from being a hair under 6 mm."""
    if column.categories is not None:
        return [column.categories[code] if code >= 0 else None for code in numbers.astype(int).tolist()]
    if column.whole and (column.minimum, column.maximum) == (0, 1):
        return list((numbers == 1).tolist())
    return [round(number, 9) for number in numbers.tolist()]


def _place_doubts(
    doubts: Iterable[Doubt], ids: Sequence[str], inputs: Mapping[str, Feature], findings: Findings
) -> dict[int, dict[str, Doubt]]:
    """Those with alternatives are returned by row and concept. The others are added to `findings`, as flags."""
    rows = {key: row for row, key in enumerate(ids)}
    concepts: dict[str | None, str] = {column.name: concept for concept, column in inputs.items()}
    uncertain: dict[int, dict[str, Doubt]] = defaultdict(dict)
    for doubt in doubts:
        if doubt.sample_id not in rows:
            raise InputError(f"a doubt names the sample {doubt.sample_id!r}, which is not among {listed(ids)}")
        row, concept = rows[doubt.sample_id], concepts.get(doubt.concept, doubt.concept)
        if concept is None or not doubt.alternatives:
            findings[row][concept].append(Finding("", doubt.message, code=doubt.code))
        elif concept in inputs:
            _require_known_values(doubt, inputs[concept])
            if earlier := uncertain[row].get(concept):
                both = (*earlier.alternatives, *doubt.alternatives)
                doubt = doubt._replace(message=f"{earlier.message}; {doubt.message}", alternatives=both)
            uncertain[row][concept] = doubt
    return uncertain


def _require_known_values(doubt: Doubt, column: Feature) -> None:
    if column.categories is None:
        wrong, mend = [value for value in doubt.alternatives if isinstance(value, str)], "numbers or booleans"
    else:
        wrong, mend = [str(v) for v in doubt.alternatives if v not in column.categories], listed(column.categories, 9)
    if wrong:
        raise InputError(f"a doubt gives {listed(wrong)} for {column.name}; its alternatives must be {mend}")
