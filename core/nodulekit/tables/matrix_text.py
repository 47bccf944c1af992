"""Finds a matrix in a file's text, and splits out the columns that are wanted."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nodulekit.errors import InputError
from nodulekit.files import decode, read_text
from nodulekit.schema.features import Bools
from nodulekit.tables.layout import HEADER_SEARCH_ROWS, find_header, find_separator, require_size, split_rows
from nodulekit.tables.reading import WORKBOOKS, read_grid
from nodulekit.tables.table import Table, clean

_LONGEST_LINE = 1 << 22
_TITLE_CHARACTERS, _WHOLE_LINES = 1 << 14, 3
_LINE_END = re.compile(r"[\r\n]+")
_PREAMBLE = re.compile(r'(?:"?[!#][^\r\n]*(?:\r\n?|\n)|\r\n?|\n)*')
"""GEO and cBioPortal put any number of marked lines above the header."""


class Header(NamedTuple):
    names: list[str]
    separator: str
    first_column: int
    """The first that the row below it fills."""
    preamble: str
    row: int
    """Its position among the rows after the preamble."""


def read_opening(path: Path, size: int = 1 << 16) -> str:
    """A text file's first lines, of about `size` bytes, to tell what it is without reading all of it."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            return decode(stream.read(size) + stream.readline(_LONGEST_LINE))
    except (OSError, EOFError, zlib.error):
        return read_text(path)  # which says what is wrong


def text_of(path: Path, ids: Sequence[str], opening_only: bool = False) -> str:
    """A text file's content, or a workbook's sheet as text."""
    if path.suffix.lower() in WORKBOOKS:
        sheet = io.StringIO()
        csv.writer(sheet, delimiter="\t").writerows(read_grid(path, None, ids))
        return sheet.getvalue()
    return read_opening(path, 1 << 20) if opening_only else read_text(path)


def locate_header(text: str, ids: Sequence[str], source: str) -> Header:
    header_is_marked = any(name.startswith(("#", "!")) for name in ids)  # as MetaboAnalyst's `#NAME`
    found = None if header_is_marked else _PREAMBLE.match(text)
    preamble = found[0] if found else ""
    start = _first_rows(text, len(preamble))
    separator = find_separator(start, ids, source)
    rows = split_rows(start, separator, source, HEADER_SEARCH_ROWS)
    row = find_header(rows, ids, source)
    filled_below = (at for cells in rows[row + 1 :] for at, cell in enumerate(cells) if clean(cell))
    return Header(
        [" ".join(clean(name).split()) for name in rows[row]], separator, next(filled_below, 0), preamble, row
    )


def _first_rows(text: str, start: int) -> str:
    """Room for any title, then a few whole lines. A matrix's rows are long, and more of them tell nothing new."""
    end = start + _TITLE_CHARACTERS
    for _ in range(_WHOLE_LINES):
        line_end = _LINE_END.search(text, end)
        end = line_end.end() if line_end else len(text)
    return text[start:end]


def read_columns(
    text: str, header: Header, positions: Sequence[int], numeric: Sequence[int], source: str
) -> tuple[Table, Bools]:
    """The rows below the header, with each column named by its position; and which rows had too few cells.

    The `numeric` columns come as numbers if all their cells are plain ones, which is quicker, and else as text.
    """
    require_size(source, text.count("\n") or text.count("\r"), len(positions))
    as_text = {str(at): pa.string() for at in positions}
    with suppress(pa.ArrowInvalid):
        return _read_as(as_text | {str(at): pa.float64() for at in numeric}, text, header, source)
    try:
        return _read_as(as_text, text, header, source)
    except pa.ArrowInvalid:
        raise InputError(f"{source}: not a readable table; look for an unclosed quote") from None


def _read_as(types: Mapping[str, pa.DataType], text: str, header: Header, source: str) -> tuple[Table, Bools]:
    width, separator = len(header.names), header.separator
    above = len(header.preamble.splitlines())
    refitted: dict[int, str] = {}
    short, overlong = [], []

    def refit(row: Any) -> str:
        content = row.text.rstrip(separator)
        cells = row.actual_columns - (len(row.text) - len(content))
        if cells > width:
            overlong.append(row.number)
        elif row.actual_columns < width:
            short.append(row.number)
        refitted[row.number] = content + separator * (width - cells)
        return "skip"

    body, has_quotes = text[len(header.preamble) :], '"' in text
    if has_quotes or not body.endswith("\n"):
        body += "\n\n"  # an open quote would swallow this empty line
    parsed = _parse(body, header, types, header.row + 1, refit)
    numbers = np.arange(parsed.num_rows + len(refitted)) + header.row + 2
    if overlong:
        raise InputError(
            f"{source}, row {above + overlong[0]}: has more cells than the header; quote any text that holds "
            f"{separator!r}, or export it again"
        )
    if has_quotes and (numbers[-1] in refitted or any(column[-1].is_valid for column in parsed.columns)):
        raise InputError(f"{source}, row {above + numbers[-1]}: a quote is opened and never closed; close or remove it")
    if refitted:
        padded = _parse("\n".join(refitted.values()), header, types)
        order = np.concatenate([np.setdiff1d(numbers, list(refitted)), list(refitted)])
        parsed = pa.concat_tables([parsed, padded]).take(np.argsort(order))
    columns = {name: cells.combine_chunks() for name, cells in zip(parsed.column_names, parsed.columns, strict=True)}
    return Table(source, columns, numbers + above), np.isin(numbers, short)


def _parse(
    text: str, header: Header, types: Mapping[str, pa.DataType], skipped: int = 0, on_misfit: Any = None
) -> pa.Table:
    names = [str(at) for at in range(len(header.names))]
    # Small blocks are quicker. If a row does not fit one, the second try, with no numbers, has larger ones.
    least = 1 << 22 if pa.float64() in types.values() else 1 << 24
    block_size = min(max(least, len(names) << 13), 1 << 30)
    return pyarrow.csv.read_csv(
        pa.BufferReader(text.encode(errors="replace")),
        pyarrow.csv.ReadOptions(
            column_names=names, skip_rows_after_names=skipped, use_threads=False, block_size=block_size
        ),
        pyarrow.csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values='"' in text,
            ignore_empty_lines=False,
            invalid_row_handler=on_misfit,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=["", "NA", "null"], strings_can_be_null=True
        ),
    )
