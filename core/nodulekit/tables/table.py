"""A table with a header, whose columns are read as text or numbers on request."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit.errors import InputError, listed
from nodulekit.schema.features import Ints
from nodulekit.tables.names import name_key
from nodulekit.tables.numbers import Numbers, decimal_marks, looks_numeric, parse_numbers
from nodulekit.tables.units import split_unit

SAMPLE_COLUMNS = ("sample_id", "sample", "sample_name")
PATIENT_COLUMNS = (
    *(f"{who}{kind}" for who in ("patient", "subject", "participant") for kind in ("_id", "", "_no", "_number")),
    "mrn",
)
_OTHER_IDS = (
    "sample_identification",
    "specimen_id",
    "accession",
    "accession_number",
    "case_id",
    "record_id",
    "study_id",
)
ID_COLUMNS = (*SAMPLE_COLUMNS, "id", *PATIENT_COLUMNS, *_OTHER_IDS)

_PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
_WRAPPED = re.compile(r"""^"(.*)"$|^'(?=[=+@-])(.*)$""", re.DOTALL)


def clean(cell: str) -> str:
    """A cell without padding, leftover quotes, or the apostrophe that keeps it from being a formula."""
    cell = cell.strip(_PADDING)
    if cell.startswith(("'", '"')):
        cell = _WRAPPED.sub(r"\1\2", cell)
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)


def trimmed(column: pa.Array) -> pa.Array:
    """Any column as text, with null as the empty string."""
    return pc.utf8_trim(pc.cast(column, pa.string()).fill_null(""), _PADDING)


def has_text(column: pa.Array) -> pa.Array:
    """Which cells are filled."""
    return pc.not_equal(trimmed(column), "") if column.type == pa.string() else pc.is_valid(column)


@dataclass(frozen=True)
class Table:
    """Columns are found by name, whatever their letter case or spacing, and never by position."""

    source: str
    """The file's name, for messages."""
    columns: Mapping[str, pa.Array]
    lines: Ints
    """Each row's number in the file, from 1."""
    faults: Mapping[int, str] = field(default_factory=dict)
    """Why a whole row cannot be trusted, by line."""
    notes: Sequence[str] = ()
    not_samples: str = ""
    """Why its rows must not be taken for samples, and the mend. Asking for its column of ids then fails."""

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, *names: str) -> str | None:
        """The column of the first of these names that the table has, as the file spells it."""
        spelt = (name if name in self.columns else self._by_key.get(name_key(name)) for name in names)
        return next((name for name in spelt if name is not None), None)

    def require(self, *names: str) -> str:
        wants_ids = names[0] == ID_COLUMNS[0]
        if wants_ids and self.not_samples:
            raise InputError(f"{self.source}: {self.not_samples}")
        if (found := self.find(*names)) is None:
            shown = listed((name[:60] for name in self.columns), 8)
            mend = self._mend_for_ids() if wants_ids else "add one"
            raise InputError(f"{self.source}: no {names[0]!r} column among {shown}; {mend}")
        return found

    def _mend_for_ids(self) -> str:
        if len(self.columns) < 2:
            return "this is not a table whose cells are set apart by commas, semicolons or tabs; save it as CSV"
        if 2 * sum(map(looks_numeric, self.columns)) >= len(self.columns):
            return "its first row holds numbers, so add a header that names every column"
        return "give that name to the column of ids, or add one"

    def row(self, row: int) -> dict[str, str]:
        """A row's filled cells as text, by column."""
        cells = {name: column[row].as_py() for name, column in self.columns.items()}
        return {name: text for name, cell in cells.items() if cell is not None and (text := clean(str(cell)))}

    def where(self, row: int, column: str | None = None) -> str:
        """The start of a message about a row or cell."""
        return f"{self.source}, row {self.lines[row]}" + (f", column {column!r}" if column else "")

    def codes(self, column: str) -> tuple[Ints, list[str]]:
        """Each row's position in the column's distinct texts, and those texts. Quick on long tables."""
        encoded = pc.cast(self.columns[column], pa.string()).fill_null("").dictionary_encode()
        positions: dict[str, int] = {}
        merged = [positions.setdefault(clean(text), len(positions)) for text in encoded.dictionary.to_pylist()]
        return np.array(merged, np.int64)[encoded.indices.to_numpy()], list(positions)

    def text(self, column: str) -> list[str]:
        cells = trimmed(self.columns[column])
        texts: list[str] = cells.to_numpy(zero_copy_only=False).tolist()
        content = "".join(texts)
        return texts if content.isascii() and "'" not in content and '"' not in content else list(map(clean, texts))

    def numbers(self, column: str) -> Numbers:
        cells = self.columns[column]
        if not pa.types.is_temporal(cells.type) and (cells.type != pa.string() or not self._has_decimal_comma):
            try:
                pc.cast(cells[:100], pa.float64(), safe=False)  # failing on all of a long column is slow
                values = pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True)
                return Numbers(values, np.zeros(len(self), np.int8), {})
            except pa.ArrowInvalid:
                pass
        codes, texts = self.codes(column)
        marks = self._marks if any("," in text or "." in text for text in texts) else ()
        distinct = parse_numbers(texts, marks, split_unit(column)[1])
        rows = np.flatnonzero(np.isin(codes, list(distinct.unread)))
        unread = dict(zip(rows.tolist(), map(distinct.unread.__getitem__, codes[rows].tolist()), strict=True))
        return Numbers(distinct.values[codes], distinct.censoring[codes], unread, distinct.unit)

    def take(self, rows: Ints) -> Self:
        is_run = len(rows) and (np.diff(rows) == 1).all()
        taken = {k: v[rows[0] : rows[-1] + 1] if is_run else v.take(rows) for k, v in self.columns.items()}
        return replace(self, columns=taken, lines=self.lines[rows])

    def select(self, names: Sequence[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names})

    def rename(self, names: Mapping[str, str]) -> Self:
        """Give new names to those of these columns that the table has."""
        renamed = {found: new for old, new in names.items() if (found := self.find(old)) is not None}
        if taken := [new for new in renamed.values() if (own := self.find(new)) is not None and own not in renamed]:
            raise InputError(f"{self.source}: already has the column {listed(taken)}; map to another name")
        return replace(self, columns={renamed.get(name, name): cells for name, cells in self.columns.items()})

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {name_key(name): name for name in reversed(list(self.columns))}

    def _marks_in(self, mark: str) -> set[str]:
        """The decimal marks proved by a sample of the cells that hold `mark`."""
        texts = [cells for cells in self.columns.values() if cells.type == pa.string()]
        found: set[str] = set()
        for cells in texts:
            data = cells.buffers()[2]
            if data is not None and mark.encode() in data.to_pybytes():
                found |= decimal_marks(pc.unique(cells.filter(pc.match_substring(cells, mark)))[:200].to_pylist())
                if mark in found:
                    break
        return found

    @cached_property
    def _has_decimal_comma(self) -> bool:
        return "," in self._marks_in(",")

    @cached_property
    def _marks(self) -> set[str]:
        return self._marks_in(",") | self._marks_in(".")
