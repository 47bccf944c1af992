"""Puts a modality's features in the card's order, units and category codes, and says what did not fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nodulekit.errors import InputError, listed
from nodulekit.features.matching import match_columns
from nodulekit.schema.card import CardFeature, CardModality
from nodulekit.schema.features import Bools, Feature, Features, Floats, Ints, Records, Values, is_present
from nodulekit.schema.findings import MOST_NAMED, Finding
from nodulekit.tables.names import YES_NO, name_key, text_key, whole
from nodulekit.tables.numbers import parse_numbers
from nodulekit.tables.units import conversion_factor, split_unit

UNSEEN = -1.0


class RowsFinding(NamedTuple):
    """One finding for each of many rows, without their ids."""

    rows: Ints
    finding: Finding


def found_in(rows: Ints, code: str, message: str, feature: str | None = None, refuses: bool = False) -> RowsFinding:
    return RowsFinding(rows, Finding("", message, feature, refuses, code))


@dataclass
class Aligned:
    values: Values
    findings: list[RowsFinding] = field(default_factory=list)
    unstated: Bools | None = None
    """The cells whose column the input lacks, unlike those that it leaves empty; None if there are none."""
    conditions: Floats | None = None

    @property
    def present(self) -> Bools:
        return is_present(self.values)


def align_modality(features: Features, modality: CardModality) -> Aligned:
    """Its features and its conditions. A flag that was usual in training becomes a note."""
    aligned = align(features, modality.features)
    if modality.conditions:
        aligned.conditions, doubts = _align_conditions(features, modality)
        aligned.findings += doubts
    aligned.findings = [
        RowsFinding(rows, finding._replace(is_note=True))
        if finding.code in modality.usual_findings and not finding.refuses
        else RowsFinding(rows, finding)
        for rows, finding in aligned.findings
    ]
    return aligned


def align(features: Features, wanted: Sequence[Feature]) -> Aligned:
    """Findings about columns that are not wanted are dropped, and the others name the wanted column."""
    if isinstance(features.values, Records):
        if [(c.name, c.categories) for c in features.columns] != [(c.name, c.categories) for c in wanted]:
            raise InputError("these records were extracted with other settings than the scorer's")
        return Aligned(features.values, _own_findings(features, {name: name for name in features.names}))
    matches = match_columns(wanted, features.columns)
    values = np.full((len(features.sample_ids), len(wanted)), np.nan)
    names = {features.columns[at].name: c.name for c, found in zip(wanted, matches, strict=True) for at in found}
    findings = _own_findings(features, names)
    for at, (column, found) in enumerate(zip(wanted, matches, strict=True)):
        for index in found:
            own = features.columns[index]
            converted, doubts = _convert(features.values[:, index], own, column, features.ready_made)
            if column.categories is not None and features.censoring is not None:
                _recode_limits(converted, features.values[:, index], features.censoring[:, index], column.categories)
            findings += doubts
            if index != found[0]:
                differs = ~np.isclose(values[:, at], converted) & ~np.isnan(values[:, at] + converted)
                why = f"{listed(features.columns[other].name for other in found)} disagree; keep one"
                findings.append(found_in(np.flatnonzero(differs), "rival-values", why, column.name, refuses=True))
                converted = np.where(np.isnan(converted), values[:, at], converted)
            values[:, at] = converted
    unstated = None if all(matches) else np.broadcast_to([not found for found in matches], values.shape)
    return Aligned(values, [found for found in findings if len(found.rows)], unstated)


def _align_conditions(features: Features, modality: CardModality) -> tuple[Floats, list[RowsFinding]]:
    """A condition comes from the extractor, or else from a column of the table. One that cannot be read is a flag."""
    values = np.full((len(features.sample_ids), len(modality.conditions)), np.nan)
    limited, doubts = {condition.name for condition in modality.conditions if condition.is_limited}, []
    for source in filter(None, [features.conditions, _spare_columns(features, modality)]):
        aligned = align(source, modality.conditions)
        stated = np.asarray(aligned.values)
        for rows, finding in aligned.findings:
            if finding.code in ("wrong-unit", "unstated-unit"):
                stated[rows, [c.name for c in modality.conditions].index(finding.feature or "")] = np.nan
            if finding.feature in limited:
                doubts.append(RowsFinding(rows, finding._replace(refuses=False)))
        values = np.where(np.isnan(values), stated, values)
    return values, doubts


def _spare_columns(features: Features, modality: CardModality) -> Features | None:
    if isinstance(features.values, Records):
        return None
    of_conditions = match_columns(modality.columns, features.columns)[len(modality.features) :]
    return features.select(sorted({at for found in of_conditions for at in found}))


def _own_findings(features: Features, names: dict[str, str]) -> list[RowsFinding]:
    rows = {key: row for row, key in enumerate(features.sample_ids)} if features.findings else {}
    grouped: dict[Finding, list[int]] = {}
    for finding in features.findings:
        if (finding.feature is None or finding.feature in names) and finding.sample_id in rows:
            anonymous = finding._replace(sample_id="", feature=names.get(finding.feature or ""))
            grouped.setdefault(anonymous, []).append(rows[finding.sample_id])
    return [RowsFinding(np.unique(at), finding) for finding, at in grouped.items()]


def _convert(values: Floats, own: Feature, wanted: Feature, ready_made: bool) -> tuple[Floats, list[RowsFinding]]:
    if wanted.categories is not None:
        return _recode(values, own, wanted.categories), []
    if own.categories is not None:
        return _from_text(values, own, wanted)
    if (own.unit, own.scale) == (wanted.unit, wanted.scale):
        return values, []
    filled = np.flatnonzero(~np.isnan(values))
    if own.scale != wanted.scale and not ready_made and ((own.unit and wanted.unit) or wanted.scale == "log2"):
        why = f"{own.name} is on a {own.scale} scale, and the scorer needs {wanted.scale}"
        return values, [found_in(filled, "wrong-unit", why, wanted.name, refuses=True)]
    if own.unit and wanted.unit:
        if (factor := conversion_factor(own.unit, wanted.unit)) is not None:
            return values * factor, []
        why = f"{own.name} is in {own.unit}, and the scorer needs {wanted.unit}"
        return values, [found_in(filled, "wrong-unit", why, wanted.name, refuses=True)]
    if own.unit is None and (wanted.unit is None or name_key(own.name) == name_key(wanted.name)):
        return values, []
    why = f"{own.name} was taken for the scorer's {wanted.name}, but only one states a unit"
    return values, [found_in(filled, "unstated-unit", why, wanted.name)]


def _recode(values: Floats, own: Feature, categories: Sequence[str]) -> Floats:
    codes = {text_key(level): float(code) for code, level in enumerate(categories)}
    if all(key in YES_NO for key in codes):
        answers = {YES_NO[key]: code for key, code in codes.items()}
        codes = {word: answers[answer] for word, answer in YES_NO.items() if answer in answers} | codes
    known = ~np.isnan(values)
    distinct, inverse = np.unique(values[known], return_inverse=True)
    if own.categories is None:
        texts = [f"{value:.12g}" for value in distinct]
    else:
        texts = [own.categories[int(code)] for code in distinct]
    recoded = np.full(len(values), np.nan)
    recoded[known] = np.array([codes.get(text_key(text), codes.get(whole(text), UNSEEN)) for text in texts])[inverse]
    return recoded


def _recode_limits(recoded: Floats, values: Floats, censoring: np.ndarray, categories: Sequence[str]) -> None:
    """A level such as `>2`, which was read as a censored number because no word stood beside it."""
    codes = {level.replace(" ", ""): float(code) for code, level in enumerate(categories)}
    for row in np.flatnonzero(censoring):
        recoded[row] = codes.get(f">{values[row]:g}" if censoring[row] > 0 else f"<{2 * values[row]:g}", UNSEEN)


def _from_text(values: Floats, own: Feature, wanted: Feature) -> tuple[Floats, list[RowsFinding]]:
    """A numeric column in which some cells were text, so that all of it was read as categories."""
    texts = list(own.categories or ())
    if isinstance(wanted, CardFeature) and wanted.is_yes_no:
        texts = [str(YES_NO.get(text_key(text), text)) for text in texts]
    numbers = parse_numbers(texts, unit=split_unit(own.name)[1])
    unread = [
        found_in(np.flatnonzero(values == code), "unreadable-cell", f"{own.name}: {why}", wanted.name, refuses=True)
        for code, why in numbers.unread.items()
    ]
    parsed = np.append(numbers.values, np.nan)[np.nan_to_num(values, nan=-1).astype(int)]
    numeric = own.model_copy(update={"categories": None, "unit": numbers.unit})
    converted, doubts = _convert(parsed, numeric, wanted, ready_made=True)
    return converted, unread + doubts


def missing_columns(aligned: Aligned, wanted: Sequence[Feature]) -> list[RowsFinding]:
    """The rows that have the modality, and still lack a value because the input has no such column."""
    if aligned.unstated is None or isinstance(aligned.values, Records):
        return []
    lacking = aligned.unstated & np.isnan(aligned.values)
    rows = np.flatnonzero(lacking.any(axis=1) & aligned.present)
    findings = []
    for alike in rows_alike(np.packbits(lacking[rows], axis=1)):
        names = listed((wanted[at].name for at in np.flatnonzero(lacking[rows[alike[0]]]).tolist()), MOST_NAMED)
        findings.append(found_in(rows[alike], "missing-column", f"missing column {names}"))
    return findings


def rows_alike(matrix: np.ndarray) -> list[Ints]:
    """The positions of each set of identical rows."""
    if not len(matrix):
        return []
    whole_rows = np.ascontiguousarray(matrix).view(f"V{matrix.itemsize * matrix.shape[1]}").ravel()
    numbers: dict[bytes, int] = {}
    kinds = np.array([numbers.setdefault(row, len(numbers)) for row in whole_rows.tolist()])
    return np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds))[:-1])
