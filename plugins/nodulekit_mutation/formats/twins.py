"""MAFs that several tools have annotated, whose columns may share a name but for its case: `Strand` and `STRAND`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nodulekit import InputError
from nodulekit.tables import Table, read_grid, table_from_grid
from nodulekit.vocabulary import name_key


@dataclass(frozen=True)
class _TableWithTwins(Table):
    ambiguous: frozenset[str] = frozenset()
    """The columns whose twin has other cells. They are refused only if they are asked for."""

    def find(self, *names: str) -> str | None:
        found = super().find(*names)
        if found in self.ambiguous:
            raise InputError(f"{self.source}: the column {found!r} occurs more than once, and differs; keep one")
        return found


def read_with_twins(path: Path, header_has: Sequence[str]) -> Table | None:
    """The table with only the first column of each name; None if no name is repeated."""
    grid, keys = read_grid(path, header_has=header_has), set(map(name_key, header_has))
    start = next((at for at, row in enumerate(grid) if keys.intersection(map(name_key, row))), None)
    if start is None:
        return None
    header = grid[start]
    names = [name.casefold() for name in header]
    first = {name: at for at, name in reversed(list(enumerate(names)))}
    twins = {at: first[name] for at, name in enumerate(names) if name and first[name] != at}
    if not twins:
        return None
    rows = {line: row for line, row in enumerate(grid[start:], start + 1) if any(row) and not row[0].startswith("#")}
    for line, row in rows.items():
        if len(row) != len(header):
            raise InputError(f"{path}, row {line}: has {len(row)} cells under {len(header)} headers; export it again")
    body = [row for row in rows.values() if row is not header]
    ambiguous = frozenset(header[one] for other, one in twins.items() if any(row[one] != row[other] for row in body))
    without_twins = [[cell for at, cell in enumerate(row) if at not in twins] for row in grid]
    table = table_from_grid(without_twins, str(path), header_has)
    return _TableWithTwins(table.source, table.columns, table.lines, table.faults, table.notes, ambiguous=ambiguous)
