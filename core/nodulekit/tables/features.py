"""A table of one row per sample, as `Features`."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from nodulekit.errors import InputError, listed
from nodulekit.schema.card import CardFeature
from nodulekit.schema.features import Feature, Features, Floats
from nodulekit.schema.findings import Finding
from nodulekit.schema.wanted import wanted_columns
from nodulekit.tables.names import YES_NO, name_key, text_key
from nodulekit.tables.numbers import MISSING, UNCOMPUTED, Numbers, looks_numeric
from nodulekit.tables.table import ID_COLUMNS, PATIENT_COLUMNS, Table
from nodulekit.tables.unit_columns import without_unit_columns
from nodulekit.tables.units import split_unit

NOT_PREDICTORS = frozenset(map(name_key, (*ID_COLUMNS, "nodule_id", "nodule_no", "site", "batch", "split", "fold")))
MAX_NUMBERED_LEVELS = 12
"""A text column such as Lung-RADS (2, 3, 4A) has no more whole-number levels than this."""
_MOST_STAND_IN_WORDS = 3

_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]$|Err:\d+$|" + re.escape(UNCOMPUTED))
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{4})([ t]\d\d?:.*)?", re.I)


def read_ids(table: Table) -> tuple[str, list[str]]:
    """The id column's name and its cells, none of them empty or repeated."""
    column = table.require(*ID_COLUMNS)
    if not len(table):
        raise InputError(f"{table.source}: has a header and no rows; export it again")
    ids = table.text(column)
    if "" in ids:
        raise InputError(f"{table.where(ids.index(''), column)}: the id is empty; fill it in or remove the row")
    if len(set(ids)) < len(ids):
        repeated = [name for name, count in Counter(ids).items() if count > 1]
        rows = [str(line) for line, name in zip(table.lines, ids, strict=True) if name == repeated[0]]
        raise InputError(
            f"{table.source}: duplicate {column} {listed(repeated)} ({repeated[0]!r} is in rows "
            f"{', '.join(rows[:5])}); give each row an id of its own"
        )
    return column, ids


def read_features(table: Table, options: object = None) -> Features:
    """Every column but the ids: numbers, with the unit in the header, or else categories."""
    id_column, ids = read_ids(table)
    table = without_unit_columns(table)
    names = [name for name in table.columns if name_key(name) not in NOT_PREDICTORS]
    values = np.empty((len(ids), len(names)), order="F")
    censoring = np.zeros(values.shape, np.int8, order="F")
    columns, dates = [], []
    wanted = _wanted_by_name()
    findings = [
        Finding(ids[row], f"{table.where(row)} {table.faults[table.lines[row]]}", name, True, "broken-row")
        for row in np.flatnonzero(np.isin(table.lines, list(table.faults))).tolist()
        for name in names
    ]
    for at, name in enumerate(names):
        numbers, known = table.numbers(name), wanted.get(name_key(name)) or wanted.get(_bare_key(name))
        if _is_text(table, name, numbers, known):
            codes, texts = table.codes(name)
            categories, levels = as_categories(texts, np.bincount(codes), merge_answers=known is None)
            columns.append(Feature(name=name, categories=categories))
            values[:, at] = levels[codes]
            if known is None and all(map(_DATE.fullmatch, categories)):
                dates.append(name)
            continue
        columns.append(Feature(name=name, unit=split_unit(name)[1] or numbers.unit))
        values[:, at], censoring[:, at] = numbers.values, numbers.censoring
        findings += [
            Finding(ids[row], f"{table.where(row, name)}: {why}", name, True, "unreadable-cell")
            for row, why in numbers.unread.items()
        ]
        if numbers.censoring.any():
            findings += [
                Finding(ids[row], f"{name} is beyond a limit that is not stated", name, code="unstated-limit")
                for row in np.flatnonzero((numbers.censoring != 0) & np.isnan(numbers.values))
            ]
    notes = [f"{table.source}: dates are not predictors; left out {listed(dates)}"] if dates else []
    by_patient = name_key(id_column) in map(name_key, PATIENT_COLUMNS)
    features = Features(
        ids,
        tuple(columns),
        values,
        censoring if censoring.any() else None,
        findings,
        batches=_cells_by_id(table, ids, "batch"),
        patients={} if by_patient else _cells_by_id(table, ids, *PATIENT_COLUMNS),
        notes=[*table.notes, *notes],
        by_patient=by_patient,
        ready_made=True,
    )
    return features.select([at for at, name in enumerate(names) if name not in dates]) if dates else features


def _wanted_by_name() -> dict[str, Feature]:
    wanted = wanted_columns() or ()
    return {_bare_key(column.name): column for column in wanted} | {name_key(column.name): column for column in wanted}


def _bare_key(name: str) -> str:
    return name_key(split_unit(name)[0])


def _is_text(table: Table, name: str, numbers: Numbers, known: Feature | None) -> bool:
    """A scorer's column is of the kind that it was in training. Only another is judged by its cells."""
    if known is not None:
        may_be_answers = isinstance(known, CardFeature) and known.is_yes_no and bool(numbers.unread)
        return may_be_answers or (known.categories is not None and table.columns[name].type == pa.string())
    if not numbers.unread and not np.isnan(numbers.values).all():
        return False
    codes, texts = table.codes(name)
    return not _is_numeric(name, numbers, texts, np.bincount(codes))


def _cells_by_id(table: Table, ids: Sequence[str], *names: str) -> dict[str, str]:
    column = table.find(*names)
    cells = zip(ids, table.text(column), strict=True) if column else ()
    return {key: cell for key, cell in cells if cell.casefold() not in MISSING}


def _is_numeric(name: str, numbers: Numbers, texts: Sequence[str], counts: Sequence[int] | np.ndarray) -> bool:
    """Whether a column that is not all numbers is numbers with gaps and typing errors, rather than categories."""
    numeric = {text: count for text, count in zip(texts, counts, strict=True) if looks_numeric(text)}
    others = [text for text in texts if text not in numeric and text_key(text) not in MISSING]
    count_of = dict(zip(texts, counts, strict=True))
    words = [count_of[text] for text in others if not _SHEET_ERROR.match(text)]  # an error is never a level
    if not words or (not numbers.unread and numbers.censoring.any()):
        return True
    if sum(words) <= 2 and sum(numeric.values()) >= 50 * sum(words):  # a slip, too rare to be a level
        return True
    read = numbers.values[np.isfinite(numbers.values)]
    is_measured = len(numeric) > MAX_NUMBERED_LEVELS or (read % 1).any() or (numeric and split_unit(name)[1])
    return bool(is_measured) and (sum(numeric.values()) >= sum(words) or len(words) <= _MOST_STAND_IN_WORDS)


def as_categories(
    texts: Sequence[str], counts: Sequence[int] | np.ndarray, merge_answers: bool = True
) -> tuple[tuple[str, ...], Floats]:
    """The levels among distinct texts, each in its commonest spelling, and each text's code."""
    own = {text: text_key(text) for text in texts}
    if merge_answers and YES_NO.keys() >= set(own.values()) - MISSING:  # `Y`, `yes` and `1` are one answer
        own = {text: ("no", "yes")[YES_NO[key]] if key in YES_NO else key for text, key in own.items()}
    spellings: dict[str, str] = {}
    for _, text in sorted(zip(-np.asarray(counts), texts, strict=True)):
        spellings.setdefault(own[text], text)
    keys = sorted(set(spellings) - MISSING)
    codes = {key: float(code) for code, key in enumerate(keys)}
    return tuple(spellings[key] for key in keys), np.array([codes.get(own[text], np.nan) for text in texts])
