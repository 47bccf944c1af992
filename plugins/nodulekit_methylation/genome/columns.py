"""Genomic tables, whose columns go by position and which may have no header."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from nodulekit.errors import InputError
from nodulekit.files import read_text
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.tables import HEADER_SEARCH_ROWS, WORKBOOKS, Table, parse_table, read_grid
from nodulekit.vocabulary import name_key

LARGEST = (1 << 31) - 1

_NUMBER = re.compile(r"-?\d[\d,.' ]*(e\+?\d+)?", re.I)
_LINE = re.compile(r"([^\r\n]*)(?:\r\n|[\r\n]|$)")


class Columns(NamedTuple):
    """A table whose columns are named `1`, `2` and so on."""

    table: Table
    preamble: list[str]
    """The lines above the data."""
    header: list[str]
    """The name keys of the last of those that is as wide as the data, if any."""

    @property
    def width(self) -> int:
        return len(self.table.columns)

    def named(self, *names: str) -> int | None:
        return next((self.header.index(key) + 1 for key in map(name_key, names) if key in self.header), None)

    def first(self, column: int) -> str:
        return self.table.take(np.zeros(1, int)).text(str(column))[0] if column <= self.width else ""

    def text(self, column: int) -> list[str]:
        return self.table.text(self._name(column))

    def codes(self, column: int) -> tuple[Ints, list[str]]:
        return self.table.codes(self._name(column))

    def is_any(self, column: int, texts: Collection[str]) -> Bools:
        codes, names = self.codes(column)
        return np.array([name in texts for name in names])[codes]

    def rows(self, kept: Bools) -> Self:
        return self if kept.all() else self._replace(table=self.table.take(np.flatnonzero(kept)))

    def only(self, kept: Bools, what: str) -> Self:
        if not kept.any():
            raise InputError(f"{self.table.source}: has no rows of {what}; export those")
        return self.rows(kept)

    def contigs(self, column: int) -> tuple[Ints, list[str]]:
        codes, names = self.codes(column)
        self.refuse(np.array([not name for name in names])[codes], column, "is no contig; fill it in")
        return codes, names

    def numbers(self, column: int, highest: float = LARGEST, mend: str = "correct it") -> Floats:
        values = self.table.numbers(self._name(column))
        wrong = ~((values.values >= 0) & (values.values <= highest)) | (values.censoring != 0)
        self.refuse(wrong, column, f"is not a number from 0 to {highest:,}; {mend}")
        return values.values

    def whole(self, column: int) -> Ints:
        # No coordinate or count has decimals, so `1,234` is not ambiguous here.
        if self.table.numbers(self._name(column)).unread:
            cells = (re.fullmatch(r"\d{1,3}([,' ]\d{3}){0,3}", cell) for cell in self.text(column))
            digits = np.array([int(re.sub(r"\D", "", cell[0])) if cell else -1 for cell in cells])
            if ((digits >= 0) & (digits <= LARGEST)).all():
                return digits
        values = self.numbers(column)
        self.refuse(values % 1 != 0, column, "is not a whole number; correct it")
        return values.astype(np.int64)

    def counts(self, column: int) -> Floats:
        return self.whole(column).astype(np.float64)

    def refuse(self, wrong: np.ndarray, column: int, why: str) -> None:
        if wrong.any():
            raise self.fault(int(np.argmax(wrong)), column, why)

    def _name(self, column: int) -> str:
        if column > self.width:
            raise InputError(f"{self.table.where(0)}: has {self.width} columns, and column {column} is needed; add it")
        return str(column)

    def fault(self, row: int, column: int, why: str) -> InputError:
        cell = self.table.take(np.array([row])).text(self._name(column))[0]
        return InputError(f"{self.table.where(row)}, column {column}: {cell!r} {why}")


def read_columns(path: Path, first_row_only: bool = False) -> Columns:
    workbook = path.suffix.lower() in WORKBOOKS
    text = "\n".join(map("\t".join, read_grid(path))) if workbook else read_text(path)
    above, line, separator = _first_row(text, path)
    body, cells = line[0] if first_row_only else text[line.start() :], _cells(line[1], separator)
    if "#" in body or "track" in body:
        body = re.sub(r"(?m)^(#|track\b).*", "", body)
    headers = (_cells(remark.lstrip("# "), separator) for remark in reversed(above))
    header = next((row for row in headers if len(row) >= max(len(cells) - 1, 3)), [])
    if separator == " " or (len(cells) == 10 and len(cells[9].split()) > 1):  # modkit mixes tabs and spaces
        body, separator, cells = re.sub(r"(?m)^\t", "", re.sub(r"[ \t]+", "\t", body)), "\t", line[1].split()
    while not cells[-1] and len(cells) > len(header):
        cells.pop()
    names = [str(number + 1) for number in range(len(cells))]
    table = parse_table(separator.join(["contig", *names[1:]]) + "\n" + body, str(path), ["contig"])
    columns = dict(zip(names, table.columns.values(), strict=True))
    table = replace(table, columns=columns, lines=table.lines + len(above) - 1)
    return Columns(table, above, [name_key(cell) for cell in header])


def _first_row(text: str, path: Path) -> tuple[list[str], re.Match[str], str]:
    """The lines above the first that has a number in its second or third cell; that line; its separator."""
    above: list[str] = []
    for line in _LINE.finditer(text):
        if not line[1].lstrip().startswith(("#", "track", "browser")):
            separator = next((mark for mark in "\t;," if line[1].count(mark) >= 2), " ")
            cells = _cells(line[1], separator)
            is_call = cells[1:2] in (["+"], ["-"])  # Bismark's calls start with a read's name and its state
            if len(cells) > 2 and any(map(_NUMBER.fullmatch, cells[3:4] if is_call else cells[1:3])):
                return above, line, separator
            if len(above) > HEADER_SEARCH_ROWS:
                break
        above.append(line[1])
    if "\0" in text[:4096] or text.startswith("%PDF"):
        read_grid(path)  # which names a PDF, an R file and the like for what they are
    raise InputError(f"{path}: has no rows that start with a contig and a position; export it again")


def _cells(line: str, separator: str) -> list[str]:
    if separator == "," and '"' in line:  # a BED file's colour has commas of its own
        line = re.sub(r'"[^"]*"', lambda quoted: quoted[0].replace(",", " "), line)
    return [cell.strip("\" '") for cell in line.split(None if separator == " " else separator)]
