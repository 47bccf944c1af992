"""What a report is made of. All text is plain; only the page's template writes markup."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nodulekit.report.cells import Cell, exact
from nodulekit.stats.estimates import NotEstimable

Row = Mapping[str, Cell]


@dataclass(frozen=True)
class Table:
    name: str
    """Its file's stem."""
    caption: str
    rows: Sequence[Row]
    note: str = ""
    shown: int | None = None
    """How many rows the page shows; the file has all."""
    unshown: Sequence[str] = ()
    """Columns that only the file has."""
    grouped: bool = False
    """Whether the first column names groups of rows."""
    unshown_rows: Collection[int] = ()
    """The places of rows that only the file has."""

    @property
    def shown_rows(self) -> list[Row]:
        return [row for at, row in enumerate(self.rows) if at not in self.unshown_rows][: self.shown]

    @property
    def header(self) -> list[str]:
        return [name for name in _keys(self.rows) if name not in self.unshown]

    def columns(self) -> dict[str, list[Any]]:
        rows = [{k: v for name, cell in row.items() for k, v in exact(name, cell).items()} for row in self.rows]
        return {name: [row.get(name) for row in rows] for name in _keys(rows)}


def _keys(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """In the order of the fullest row."""
    return list(dict.fromkeys(key for row in (max(rows, key=len), *rows) for key in row))


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    svg: bytes


@dataclass(frozen=True)
class Points:
    """A list, with a heading."""

    heading: str
    items: Sequence[str]
    alert: bool = False


Block = str | Table | Figure | Points


@dataclass(frozen=True)
class Section:
    name: str
    """Its anchor."""
    title: str
    blocks: Sequence[Block]


class Contents:
    """What a report's sections turned out to hold, so that Methods and the checklists claim nothing else."""

    def __init__(self, sections: Iterable[Section]) -> None:
        blocks = [block for section in sections for block in section.blocks]
        tables = [block for block in blocks if isinstance(block, Table)]
        self._tables = [table.name for table in tables]
        self._figures = [block.name for block in blocks if isinstance(block, Figure)]
        self._columns = {
            name
            for table in tables
            for row in table.rows
            for name, cell in row.items()
            if not isinstance(cell, str | NotEstimable | None)
        }

    def has_table(self, name: str) -> bool:
        """For any set or subset."""
        return any(own.endswith(name) for own in self._tables)

    def has_figure(self, name: str) -> bool:
        return any(own.endswith(name) for own in self._figures)

    def has_numbers(self, heading: str) -> bool:
        """Whether any column with these words in its heading has a result."""
        return any(heading in name for name in self._columns)
