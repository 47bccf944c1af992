"""Excel and OpenDocument workbooks, read as their user sees them."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

from nodulekit.errors import InputError
from nodulekit.tables.layout import HEADER_SEARCH_ROWS, Grid
from nodulekit.tables.names import name_key
from nodulekit.tables.workbooks.cells import Extent, cell_text
from nodulekit.tables.workbooks.ods import read_ods
from nodulekit.tables.workbooks.xls import read_xls
from nodulekit.tables.workbooks.xlsx import read_xlsx

__all__ = ["cell_text", "read_sheet_grid"]

MAX_WORKBOOK_BYTES = 1 << 30
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, ParseError, ExpatError),
    *(ArithmeticError, EOFError, LookupError, RuntimeError, ValueError),
)


def read_sheet_grid(content: bytes, kind: str, source: str, sheet: str | None, header_has: Sequence[str]) -> Grid:
    """The named sheet; else the only one that holds one of `header_has`; else the fullest.

    Without `header_has`, it is the first with any cells.
    """
    try:
        sheets = _read_sheets(content, kind, source, sheet)
    except _DAMAGE as error:
        raise InputError(f"{source}: not a readable workbook ({type(error).__name__}); save it again") from None
    if sheet and not sheets:
        raise InputError(f"{source}: has no sheet named {sheet!r}; check its spelling")
    tables = [name for name, grid in sheets.items() if _has_header(grid, header_has)]
    if header_has and not tables:
        tables = _fullest(sheets)
    if len(tables) > 1:
        raise InputError(f"{source}: the sheets {', '.join(tables)} each hold a table; save each as a file of its own")
    return sheets[tables[0]] if tables else next((grid for grid in sheets.values() if grid), [])


def _read_sheets(content: bytes, kind: str, source: str, only: str | None) -> dict[str, Grid]:
    extent = Extent(source)
    if kind == "xls":
        return read_xls(content, only, extent)
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{source}: unpacks to more than the limit of {MAX_WORKBOOK_BYTES >> 20:,} MiB; save it as CSV"
        )
    return read_ods(archive, only, extent) if kind == "ods" else read_xlsx(content, archive, only, extent)


def _fullest(sheets: dict[str, Grid]) -> list[str]:
    """A table with no ids still outweighs a sheet of notes or codes. Another of like size may be more of its rows."""
    cells = {name: sum(bool(cell) for row in grid for cell in row) for name, grid in sheets.items()}
    return [name for name, count in cells.items() if count and 4 * count >= max(cells.values())]


def _has_header(grid: Grid, header_has: Sequence[str]) -> bool:
    wanted = set(map(name_key, header_has))
    return any(wanted.intersection(map(name_key, row)) and sum(map(bool, row)) > 1 for row in grid[:HEADER_SEARCH_ROWS])
