"""The one reader of a matrix with a row per feature and a column per sample."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nodulekit.errors import InputError, listed
from nodulekit.schema.features import Bools, Feature, Features, Floats
from nodulekit.schema.findings import Finding
from nodulekit.tables.matrix_layout import MatrixLayout, Roles, column_roles, matches
from nodulekit.tables.matrix_text import locate_header, read_columns, text_of
from nodulekit.tables.numbers import Numbers
from nodulekit.tables.table import Table, has_text

_SUMMARY = re.compile(r"(grand )?totals?:?|(sum|mean|average|median):?", re.IGNORECASE)
_REMARK = re.compile(r"[!#*`]|\S+\s+\S+\s+\S")


@dataclass(frozen=True)
class Matrix:
    """A vendor's matrix, turned so that each sample is a row."""

    source: str
    layout: MatrixLayout
    sample_ids: list[str]
    feature_ids: list[str]
    values: Floats
    censoring: NDArray[np.int8]
    annotations: Mapping[str, list[str]]
    """Each feature's text, under those keys of the layout that the file has."""
    companions: Mapping[str, Floats]
    """Shaped as `values`, under those keys of the layout that the file has; NaN where a sample has none."""
    sample_rows: Mapping[str, list[str]]
    """Each sample's text, by the id of the row."""
    unread: Mapping[tuple[int, int], str]
    """By sample and feature, why a cell that holds something is NaN."""
    notes: Sequence[str]

    def features(self, minimum: float | None = None) -> Features:
        """With the layout's unit and scale, the annotations, and a refusal for each unreadable cell."""
        columns = tuple(
            Feature(
                name=name,
                unit=self.layout.unit,
                scale=self.layout.scale,
                minimum=minimum,
                annotations={key: texts[at] for key, texts in self.annotations.items() if texts[at]},
            )
            for at, name in enumerate(self.feature_ids)
        )
        findings = [
            Finding(self.sample_ids[row], why, self.feature_ids[at], refuses=True, code="unreadable-cell")
            for (row, at), why in self.unread.items()
        ]
        censoring = self.censoring if self.censoring.any() else None
        return Features(self.sample_ids, columns, self.values, censoring, findings, notes=self.notes)


def find_matrix_layout(path: Path, layouts: Sequence[MatrixLayout]) -> MatrixLayout | None:
    """The first of these layouts that the header of a text file or workbook fits, if any."""
    ids = [name for layout in layouts for name in layout.ids]
    text = text_of(path, [layout.ids[0] for layout in layouts if layout.ids], opening_only=True)
    try:
        header = locate_header(text, ids, str(path))
    except InputError:
        return None
    return next((layout for layout in layouts if layout.fits(header.names)), None)


def read_matrix(path: Path, layout: MatrixLayout) -> Matrix:
    """Read a text file or workbook of this layout. What is left out is counted in the notes."""
    return parse_matrix(text_of(path, layout.ids[:1]), str(path), layout)


def parse_matrix(text: str, source: str, layout: MatrixLayout) -> Matrix:
    """As `read_matrix`, from separated text."""
    header = locate_header(text, layout.ids, source)
    roles = column_roles(header.names, header.first_column, layout, source)
    numeric = [] if layout.sample_rows else roles.measured  # a batch `01` is text
    table, is_short = read_columns(text, header, roles.used, numeric, source)
    ids = _row_ids(table, roles)
    describes_samples = _matching(layout.sample_rows, ids)
    is_feature, notes = _feature_rows(table, roles, ids)
    if not layout.short_rows and (cut := np.flatnonzero(is_short & is_feature)).size:
        raise InputError(f"{table.where(cut[0])}: has fewer cells than the header; export it again")
    is_marked = _marked_rows(table, roles) & is_feature
    if is_marked.any():
        notes.append(f"{source}: left out {is_marked.sum():,} decoy, contaminant or otherwise marked row(s)")
    rows = np.flatnonzero(is_feature & ~is_marked & ~describes_samples)
    kept = table.take(rows)
    feature_ids = [ids[row] for row in rows.tolist()]
    _require_distinct(feature_ids, kept, layout)

    numbers = _numbers(kept, list(roles.samples))
    for at, own in numbers.items():
        _censor_words(own, kept, at, layout.undetected_words)
    samples = {at: name for at, name in roles.samples.items() if not _holds_words(numbers[at])}
    if not samples:
        raise InputError(f"{source}: is {layout.name} that holds words and no numbers; export the values")
    if wordy := [header.names[at] for at in roles.samples if at not in samples]:
        notes.append(f"{source}: left out {len(wordy)} column(s) of words: {listed(wordy)}")
    values, censoring, unread = _cells([numbers[at] for at in samples], [header.names[at] for at in samples], kept)
    _apply_meanings(values, censoring, unread, layout)
    described = table.take(np.flatnonzero(describes_samples))
    return Matrix(
        source,
        layout,
        list(samples.values()),
        feature_ids,
        values,
        censoring,
        {key: kept.text(str(at)) for key, at in roles.annotations.items()},
        {key: _companion(kept, own, list(samples.values()), header.names) for key, own in roles.companions.items()},
        {
            ids[row]: [described.text(str(at))[position] for at in samples]
            for position, row in enumerate(np.flatnonzero(describes_samples).tolist())
        },
        unread,
        notes,
    )


def _row_ids(table: Table, roles: Roles) -> list[str]:
    ids = table.text(str(roles.ids[0]))
    for at in roles.ids[1:]:
        ids = [first or second for first, second in zip(ids, table.text(str(at)), strict=True)]
    return ids


def _matching(pattern: str | None, texts: Sequence[str]) -> Bools:
    if pattern is None:
        return np.zeros(len(texts), bool)
    return np.array([matches(pattern, text) is not None for text in texts], bool)


def _feature_rows(table: Table, roles: Roles, ids: Sequence[str]) -> tuple[Bools, list[str]]:
    """Which rows have an id, and are no remark or total; and notes on the others."""
    has_id = np.array(list(map(bool, ids)), bool)
    is_bare = _empty_rows(table, [at for at in roles.used if at not in roles.ids])
    is_feature = has_id.copy()
    for row in np.flatnonzero(has_id & is_bare).tolist():
        is_feature[row] = not _REMARK.match(ids[row])
    for row in np.flatnonzero(is_feature)[::-1].tolist():
        if not _SUMMARY.fullmatch(ids[row]):
            break
        is_feature[row] = False
    dropped = np.count_nonzero(~is_feature & ~is_bare)
    return is_feature, [f"{table.source}: left out {dropped:,} row(s) of totals or with no id"] if dropped else []


def _empty_rows(table: Table, positions: Sequence[int]) -> Bools:
    rows = np.arange(len(table))
    for at in positions:
        if not rows.size:
            break
        rows = rows[~has_text(table.columns[str(at)].take(rows)).to_numpy(zero_copy_only=False)]
    return np.isin(np.arange(len(table)), rows)


def _marked_rows(table: Table, roles: Roles) -> Bools:
    is_marked = np.zeros(len(table), bool)
    for at, mark in roles.marks.items():
        codes, texts = table.codes(str(at))
        is_marked |= _matching(mark, texts)[codes]
    return is_marked


def _require_distinct(ids: Sequence[str], table: Table, layout: MatrixLayout) -> None:
    if not ids:
        raise InputError(f"{table.source}: is {layout.name} with no row of a feature; export it again")
    if len(set(ids)) < len(ids):
        name = Counter(ids).most_common(1)[0][0]
        first, second = table.lines[np.array(ids) == name][:2]
        raise InputError(
            f"{table.source}: the feature {name!r} occurs more than once, in rows {first} and {second}; "
            "rename or remove one of each"
        )


def _numbers(table: Table, positions: Sequence[int]) -> dict[int, Numbers]:
    """These columns are read apart from the rest, so that a comma in a name is not taken for a decimal mark."""
    own = table.select([str(at) for at in positions])
    if all(cells.type == pa.float64() for cells in own.columns.values()):  # parsed already, so they need no copy
        return {
            at: Numbers(own.columns[str(at)].to_numpy(zero_copy_only=False), np.zeros(len(own), np.int8), {})
            for at in positions
        }
    return {at: own.numbers(str(at)) for at in positions}


def _censor_words(numbers: Numbers, table: Table, position: int, pattern: str | None) -> None:
    """Change the cells that say in words that nothing was detected, in place, from unread to censored."""
    texts = table.text(str(position)) if numbers.unread and pattern else []
    for row in [row for row in numbers.unread if texts and matches(pattern, texts[row])]:
        del numbers.unread[row]
        numbers.censoring[row] = -1


def _holds_words(numbers: Numbers) -> bool:
    """Whether a column is one that someone added, such as remarks, and not a sample with a slip in it."""
    return bool(numbers.unread) and bool(np.isnan(numbers.values).all())


def _cells(
    columns: Sequence[Numbers], headers: Sequence[str], table: Table
) -> tuple[Floats, NDArray[np.int8], dict[tuple[int, int], str]]:
    values = np.array([numbers.values for numbers in columns])
    unread: dict[tuple[int, int], str] = {}
    for sample, (numbers, name) in enumerate(zip(columns, headers, strict=True)):
        if numbers.unit:
            raise InputError(f"{table.source}, column {name!r}: its cells state {numbers.unit}; keep only the numbers")
        unread |= {(sample, row): f"{table.where(row, name)}: {why}" for row, why in numbers.unread.items()}
    for cell in np.flatnonzero(np.isinf(values)).tolist():
        sample, row = divmod(cell, len(table))
        unread[sample, row] = f"{table.where(row, headers[sample])}: is infinite; correct it or leave the cell empty"
        values[sample, row] = np.nan
    return values, np.array([numbers.censoring for numbers in columns]), unread


def _apply_meanings(
    values: Floats, censoring: NDArray[np.int8], unread: Mapping[tuple[int, int], str], layout: MatrixLayout
) -> None:
    """Change the empty cells and the zeros, in place, to what the layout says that they mean."""
    if layout.empty == "undetected":
        censoring[np.isnan(values) & (censoring == 0)] = -1
        for cell in unread:
            censoring[cell] = 0
    if layout.zero == "undetected":
        censoring[values == 0] = -1
    if layout.zero != "value":
        values[values == 0] = np.nan


def _companion(table: Table, positions: Mapping[str, int], samples: Sequence[str], headers: Sequence[str]) -> Floats:
    numbers = _numbers(table, list(positions.values()))
    values = np.full((len(samples), len(table)), np.nan)
    for row, sample in enumerate(samples):
        if (at := positions.get(sample)) is None:
            continue
        for line, why in numbers[at].unread.items():
            raise InputError(f"{table.where(line, headers[at])}: {why}")
        values[row] = numbers[at].values
    return values
