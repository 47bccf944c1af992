"""Puts a modality's features in the card's order, units and category codes, and says what did not fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nodulekit.errors import InputError, listed
from nodulekit.features.matching import match_columns
from nodulekit.schema.features import Bools, Feature, Features, Floats, Ints, Records, Values, is_present
from nodulekit.vocabulary import YES_NO, conversion_factor, name_key, split_unit, text_key

UNSEEN = -1.0


class Remark(NamedTuple):
    """A reason to flag or refuse some rows, found before the graph ran."""

    rows: Ints
    message: str
    refuses: bool = False


class Aligned(NamedTuple):
    values: Values
    remarks: list[Remark]
    absent_columns: Sequence[int] = ()
    """The positions of the wanted columns that the input lacks."""

    @property
    def present(self) -> Bools:
        return is_present(self.values)


def align(features: Features, wanted: Sequence[Feature], modality: str) -> Aligned:
    """Findings about columns that are not wanted are dropped."""
    if isinstance(features.values, Records):
        if [(c.name, c.categories) for c in features.columns] != [(c.name, c.categories) for c in wanted]:
            raise InputError(f"{modality}: these records were extracted with other settings than the scorer's")
        return Aligned(features.values, _remarks(features, set(features.names), modality))
    matches = match_columns(wanted, features.columns)
    values = np.full((len(features.sample_ids), len(wanted)), np.nan)
    remarks = _remarks(features, {features.columns[at].name for found in matches for at in found}, modality)
    for at, (column, found) in enumerate(zip(wanted, matches, strict=True)):
        for index in found:
            own = features.columns[index]
            converted, doubts = _convert(features.values[:, index], own, column, features.ready_made)
            if column.categories is not None and features.censoring is not None:
                _recode_limits(converted, features.values[:, index], features.censoring[:, index], column.categories)
            remarks += [doubt._replace(message=f"{modality}: {doubt.message}") for doubt in doubts if len(doubt.rows)]
            if index != found[0]:
                differs = ~np.isclose(values[:, at], converted) & ~np.isnan(values[:, at] + converted)
                names = listed(features.columns[other].name for other in found)
                remarks += [Remark(np.flatnonzero(differs), f"{modality}: {names} disagree; keep one", True)]
                converted = np.where(np.isnan(converted), values[:, at], converted)
            values[:, at] = converted
    return Aligned(values, remarks, [at for at, found in enumerate(matches) if not found])


def _remarks(features: Features, used: set[str], modality: str) -> list[Remark]:
    rows = {key: row for row, key in enumerate(features.sample_ids)} if features.findings else {}
    grouped: dict[tuple[str, bool], list[int]] = {}
    for finding in features.findings:
        if (finding.feature is None or finding.feature in used) and finding.sample_id in rows:
            grouped.setdefault((finding.message, finding.refuses), []).append(rows[finding.sample_id])
    return [Remark(np.unique(at), f"{modality}: {message}", refuses) for (message, refuses), at in grouped.items()]


def _convert(values: Floats, own: Feature, wanted: Feature, ready_made: bool) -> tuple[Floats, list[Remark]]:
    if wanted.categories is not None:
        return _recode(values, own, wanted.categories), []
    if own.categories is not None:
        return _from_text(values, own, wanted)
    if (own.unit, own.scale) == (wanted.unit, wanted.scale):
        return values, []
    filled = np.flatnonzero(~np.isnan(values))
    if own.scale != wanted.scale and not ready_made and ((own.unit and wanted.unit) or wanted.scale == "log2"):
        return values, [
            Remark(filled, f"{own.name} is on a {own.scale} scale, and the scorer needs {wanted.scale}", True)
        ]
    if own.unit and wanted.unit:
        if (factor := conversion_factor(own.unit, wanted.unit)) is not None:
            return values * factor, []
        return values, [Remark(filled, f"{own.name} is in {own.unit}, and the scorer needs {wanted.unit}", True)]
    if own.unit is None and (wanted.unit is None or name_key(own.name) == name_key(wanted.name)):
        return values, []
    return values, [Remark(filled, f"{own.name} was taken for the scorer's {wanted.name}, but only one states a unit")]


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
    recoded[known] = np.array([codes.get(text_key(text), UNSEEN) for text in texts])[inverse]
    return recoded


def _recode_limits(recoded: Floats, values: Floats, censoring: np.ndarray, categories: Sequence[str]) -> None:
    """A level such as `>2`, which was read as a censored number because no word stood beside it."""
    codes = {level.replace(" ", ""): float(code) for code, level in enumerate(categories)}
    for row in np.flatnonzero(censoring):
        recoded[row] = codes.get(f">{values[row]:g}" if censoring[row] > 0 else f"<{2 * values[row]:g}", UNSEEN)


def _from_text(values: Floats, own: Feature, wanted: Feature) -> tuple[Floats, list[Remark]]:
    """A numeric column in which some cells were text, so that all of it was read as categories."""
    from nodulekit.tables import parse_numbers

    texts = list(own.categories or ())
    if getattr(wanted, "low", None) in (0, 1, None) and (getattr(wanted, "high", None) or wanted.maximum or 0) <= 1:
        texts = [str(YES_NO.get(text_key(text), text)) for text in texts]
    numbers = parse_numbers(texts, unit=split_unit(own.name)[1])
    remarks = [
        Remark(np.flatnonzero(values == code), f"{own.name}: {why}", True) for code, why in numbers.unread.items()
    ]
    parsed = np.append(numbers.values, np.nan)[np.nan_to_num(values, nan=-1).astype(int)]
    numeric = own.model_copy(update={"categories": None, "unit": numbers.unit})
    converted, doubts = _convert(parsed, numeric, wanted, ready_made=True)
    return converted, remarks + doubts


def missing_columns(aligned: Aligned, wanted: Sequence[Feature], modality: str) -> list[Remark]:
    """The rows that have the modality, and still lack a value because the input has no such column."""
    if not aligned.absent_columns or isinstance(aligned.values, Records):
        return []
    lacking = [at for at in aligned.absent_columns if np.isnan(aligned.values[:, at]).all()]
    message = f"{modality}: missing column {listed((wanted[at].name for at in lacking), 12)}"
    return [Remark(np.flatnonzero(aligned.present), message)] if lacking else []
