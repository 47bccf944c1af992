"""Several files' features as one table. They may hold other samples, other columns, or both."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from nodulekit.errors import InputError, listed
from nodulekit.features.matching import match_columns
from nodulekit.schema.features import Feature, Features, Floats, Ints, Records
from nodulekit.schema.findings import Finding
from nodulekit.tables.names import text_key
from nodulekit.tables.units import conversion_factor

_NOTE = re.compile(r"(?:[^:]*[./][^:]*: )?(?:(?P<count>\d+) )?(?P<text>.+)")

Twice = Literal["raise", "flag", "keep first"]


def failed(sample_id: str, error: InputError) -> Features:
    """A sample with no values, and the reason."""
    finding = Finding(sample_id, "; ".join(error.problems), refuses=True, code="unreadable-file")
    return Features([sample_id], (), np.empty((1, 0)), findings=[finding])


def merge_features(parts: Sequence[Features], twice: Twice = "raise") -> Features:
    """Rows match by id, and columns by name or concept. A column keeps the name and unit of its first part.

    `twice` says what happens where two parts have a value for one cell: an `InputError`; or the first value is
    kept, with or without a flag where they differ. Units that do not convert are an `InputError`.
    """
    if len(parts) == 1:
        return parts[0]
    positions = {key: row for row, key in enumerate(dict.fromkeys(key for part in parts for key in part.sample_ids))}
    ids, filled = list(positions), [part for part in parts if part.columns]
    rows = [np.array([positions[key] for key in part.sample_ids], np.int64) for part in filled]
    is_records = any(isinstance(part.values, Records) for part in parts)
    merged = _merged_records(ids, filled, rows) if is_records else _merged_matrices(ids, filled, rows, twice)
    conditions = [part.conditions for part in parts if part.conditions]
    unknown = Features(ids, (), np.empty((len(ids), 0)))
    return replace(
        merged,
        findings=[*(finding for part in parts if not part.columns for finding in part.findings), *merged.findings],
        batches={key: batch for part in reversed(parts) for key, batch in part.batches.items()},
        attachments={key: kept for part in parts for key, kept in part.attachments.items()},
        notes=_merged_notes([note for part in parts for note in part.notes]),
        patients=_merged_patients(parts),
        settings={key: value for part in parts for key, value in part.settings.items()},
        by_patient=bool(filled) and all(part.by_patient for part in filled),
        ready_made=all(part.ready_made for part in filled),
        conditions=merge_features([unknown, *conditions], "keep first") if conditions else None,
        extractions={key: made for part in parts for key, made in part.extractions.items()},
    )


def _merged_patients(parts: Sequence[Features]) -> dict[str, str]:
    patients: dict[str, str] = {}
    for sample, patient in (pair for part in parts for pair in part.patients.items()):
        if patients.setdefault(sample, patient).casefold() != patient.casefold():
            raise InputError(f"the files give sample {sample!r} to {listed([patients[sample], patient])}; correct one")
    return patients


def _merged_notes(notes: Sequence[str]) -> list[str]:
    """Notes that differ only in their file and leading count, such as `a.vcf: 3 variants dropped`, are added up."""
    alike: dict[str, list[tuple[str, int]]] = {}
    for note in notes:
        match = _NOTE.fullmatch(note)
        alike.setdefault(match["text"] if match else note, []).append((note, int((match and match["count"]) or 0)))
    totals = {text: sum(count for _, count in group) for text, group in alike.items()}
    return [
        group[0][0] if len(group) == 1 else f"{totals[text] or ''} {text} (in {len(group)} files)".lstrip()
        for text, group in alike.items()
    ]


def _merged_records(ids: list[str], parts: Sequence[Features], rows: Sequence[Ints]) -> Features:
    columns, tables = parts[0].columns, [part.values for part in parts if isinstance(part.values, Records)]
    if len(tables) < len(parts) or any(part.columns != columns for part in parts):
        raise InputError("the files give record tables of different layouts; extract them with the same options")
    if len(repeated := np.flatnonzero(np.bincount(np.concatenate(rows)) > 1)):
        raise InputError(f"duplicate sample {listed(ids[row] for row in repeated)}; keep one file of each")
    records = Records(
        len(ids),
        np.concatenate([own[table.sample_index] for own, table in zip(rows, tables, strict=True)]),
        {column.name: np.concatenate([table.columns[column.name] for table in tables]) for column in columns},
        np.concatenate([table.count for table in tables]),
    )
    return Features(ids, columns, records, findings=[finding for part in parts for finding in part.findings])


def _merged_matrices(ids: list[str], parts: Sequence[Features], rows: Sequence[Ints], twice: Twice) -> Features:
    # One extractor's samples share their tuple of columns, which is then matched only once.
    layouts = {id(part.columns): part for part in parts}
    columns: list[Feature] = []
    places = {key: _place(part, columns) for key, part in layouts.items()}
    to_convert = {key: _unlike(part.columns, columns, places[key]) for key, part in layouts.items()}
    values = np.full((len(ids), len(columns)), np.nan)
    censoring = np.zeros(values.shape, np.int8) if any(part.censoring is not None for part in parts) else None
    findings: list[Finding] = []
    for part, own_rows in zip(parts, rows, strict=True):
        place, new = places[id(part.columns)], part.matrix.copy()
        for at in to_convert[id(part.columns)]:
            new[:, at] = _converted(new[:, at], part.columns[at], columns[place[at]])
        block = np.ix_(own_rows, np.array(place, np.int64))
        old = values[block]
        is_gap = np.isnan(old)
        if (is_rival := ~is_gap & ~np.isnan(new)).any():
            findings += _rivals(part, [columns[at] for at in place], is_rival, ~np.isclose(old, new), twice)
        values[block] = np.where(is_gap, new, old)
        if censoring is not None and part.censoring is not None:
            censoring[block] = np.where(is_gap & (part.censoring != 0), part.censoring, censoring[block])
        if part.findings:
            names = {own: columns[at].name for own, at in zip(part.names, place, strict=True)}
            findings += [
                found._replace(feature=names.get(found.feature or "", found.feature)) for found in part.findings
            ]
    return Features(ids, tuple(columns), values, censoring, findings)


def _place(part: Features, columns: list[Feature]) -> list[int]:
    """The position of each of a part's columns among `columns`, which gains the new ones and any new levels."""
    places: dict[int, int] = {}
    for place, candidates in enumerate(match_columns(columns, part.columns)):
        for at in candidates:
            first, own = columns[place], part.columns[at]
            is_another_quantity = first.concept and own.concept and first.concept != own.concept
            if at not in places and not is_another_quantity:
                places[at], columns[place] = place, _with_levels_of(first, own)
                break
    taken = {column.name for column in columns}
    for at, column in enumerate(part.columns):
        if at not in places:
            if column.name in taken:
                raise InputError(f"{column.name!r} is one quantity in one file and another in the next; rename one")
            places[at] = len(columns)
            columns.append(column)
    return [places[at] for at in range(len(part.columns))]


def _with_levels_of(first: Feature, second: Feature) -> Feature:
    if first.categories == second.categories:
        return first
    levels = {text_key(level): level for level in (*(second.categories or ()), *(first.categories or ()))}
    return first.model_copy(update={"categories": tuple(levels[key] for key in sorted(levels))})


def _unlike(own: Sequence[Feature], merged: Sequence[Feature], place: Sequence[int]) -> list[int]:
    def coding(column: Feature) -> tuple[object, ...]:
        return column.unit, column.scale, column.categories

    return [at for at, column in enumerate(own) if coding(column) != coding(merged[place[at]])]


def _converted(values: Floats, own: Feature, merged: Feature) -> Floats:
    """In the merged column's unit, or by the codes of its levels."""
    known = ~np.isnan(values)
    if not known.any():
        return values
    if merged.categories is not None:
        if own.categories is None:
            raise InputError(f"{own.name!r} holds numbers in one file and text in another; correct the text")
        keys = [text_key(level) for level in merged.categories]
        codes = np.array([keys.index(text_key(level)) for level in own.categories], float)
        return np.where(known, codes[np.nan_to_num(values).astype(int)], np.nan)
    factor = conversion_factor(own.unit or "", merged.unit or "")
    if factor is None or own.scale != merged.scale:
        raise InputError(
            f"mixed scales: {merged.name!r} is in {merged.unit or 'no stated unit'} ({merged.scale}) in one file and "
            f"in {own.unit or 'no stated unit'} ({own.scale}) in another; export all files alike"
        )
    return values * factor


def _rivals(
    part: Features, columns: Sequence[Feature], is_rival: np.ndarray, differs: np.ndarray, twice: Twice
) -> list[Finding]:
    """What becomes of the cells of `part` that an earlier part has filled."""
    if twice == "raise":
        samples = listed(part.sample_ids[row] for row in np.flatnonzero(is_rival.any(axis=1)).tolist())
        name = columns[int(is_rival.any(axis=0).argmax())].name
        raise InputError(f"duplicate sample {samples}: {name!r} occurs more than once; keep one value of each")
    if twice == "keep first":
        return []
    why = "{feature} differs between two tables; check that the right value was used"
    cells = np.argwhere(is_rival & differs).tolist()
    return [Finding(part.sample_ids[row], why, columns[at].name, code="rival-values") for row, at in cells]
