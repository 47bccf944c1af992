"""Opens a protein file as a table: Olink's zip, parquet, long text and wide sheets, or any other table."""

import hashlib
import io
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from nodulekit import InputError
from nodulekit.errors import listed
from nodulekit.files import MAX_FILE_BYTES, decode, read_bytes, require_deflate
from nodulekit.tables import (
    ID_COLUMNS,
    WORKBOOKS,
    Grid,
    Table,
    is_table,
    parse_table,
    read_grid,
    read_table,
    table_from_grid,
)
from nodulekit.vocabulary import name_key
from nodulekit_protein.olink import columns
from nodulekit_protein.olink.wide import is_wide, lengthen

_OPENING = 1 << 20
_WIDE_TEXT = re.compile(r"(?:^|[\r\n])\W*olink.?id\W+OID\d|OID\d+\W+olink.?id", re.IGNORECASE)
_CHECKSUM = re.compile(rb"\b(?:[0-9a-f]{32}){1,2}\b")
_TEXTS, _NUMBERS = set(map(name_key, columns.TEXTS)), set(map(name_key, columns.NUMBERS))


def open_table(path: Path) -> Table:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".zip":
        name, content = _unzip(path)
        source = f"{path} ({name})"
        return _read_typed(content, source) or parse_table(decode(content), source)
    if not is_table(path):
        read_grid(path)  # which names a PDF, an R file and the like for what they are
        raise InputError(
            f"{path}: is not a protein file; give a table, or an export of Olink, SomaScan, DIA-NN, MaxQuant, "
            "Luminex or MSD"
        )
    if suffix in WORKBOOKS:
        return sheet_table(open_sheet(path), str(path))
    content = read_bytes(path)
    if table := _read_typed(content, str(path)):
        return table
    opening = "" if suffix == ".parquet" else decode(content[:_OPENING])
    if "olink" in opening.lower() and _WIDE_TEXT.search(opening):
        return lengthen(read_grid(path, header_has=columns.ASSAY), str(path))
    del content
    return read_table(path)


def open_sheet(path: Path) -> Grid:
    return read_grid(path, header_has=(*columns.ASSAY, *ID_COLUMNS))


def sheet_table(grid: Grid, source: str) -> Table:
    return lengthen(grid, source) if is_wide(grid) else table_from_grid(grid, source)


def _unzip(path: Path) -> tuple[str, bytes]:
    """The one data file of a delivery, checked against the MD5 or SHA-256 file beside it."""
    try:
        with zipfile.ZipFile(io.BytesIO(read_bytes(path))) as archive:
            require_deflate(archive, path, "unpack it, and name the export to read")
            members = [m for m in archive.infolist() if not PurePosixPath(m.filename).name.startswith(".")]
            data = [m for m in members if m.filename.lower().endswith((".csv", ".parquet"))]
            if len(data) != 1:
                raise InputError(
                    f"{path}: holds {listed(m.filename for m in data) or 'no CSV or parquet file'}; "
                    "unpack it, and name the export to read"
                )
            if sum(member.file_size for member in members) > MAX_FILE_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of {MAX_FILE_BYTES >> 20:,} MiB; split it")
            content = archive.read(data[0])
            stated = [
                digest.decode()
                for member in members
                if member not in data and "checksum" in PurePosixPath(member.filename).name.lower()
                for digest in _CHECKSUM.findall(archive.read(member).lower())
            ]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: not a readable zip ({error}); download it again") from None
    kinds = {"md5" if len(digest) == 32 else "sha256" for digest in stated}
    if any(hashlib.new(kind, content, usedforsecurity=False).hexdigest() not in stated for kind in kinds):
        raise InputError(
            f"{path}: {data[0].filename} does not match its checksum; download it again, "
            "or unpack it if you changed it on purpose"
        )
    return data[0].filename, content


def _read_typed(content: bytes, source: str) -> Table | None:
    """A long export as the instrument wrote it: only the columns in use, with each text stored once.

    These run to millions of rows. For any other file the answer is None, and the general reader takes it.
    """
    try:
        parsed = _typed_parquet(content) if content.startswith(b"PAR1") else _typed_text(content)
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        return None
    if parsed is None or not parsed.num_rows:
        return None
    cells = {name: column.combine_chunks() for name, column in zip(parsed.column_names, parsed.columns, strict=True)}
    table = Table(source, cells, np.arange(parsed.num_rows) + (1 if content.startswith(b"PAR1") else 2))
    assays, names = columns.codes(table, columns.ASSAY)
    is_tidy = np.array([bool(columns.OLINK_ID.fullmatch(name)) for name in names])[assays].all()
    return table if is_tidy else None


def _in_use(header: list[str]) -> tuple[list[str], list[str]]:
    """The text and number columns to read; none unless this is a long export with distinct column names."""
    keys = [name_key(name) for name in header]
    if name_key(columns.ASSAY[0]) not in keys or len(set(keys)) < len(keys):
        return [], []
    return [name for name in header if name_key(name) in _TEXTS], [n for n in header if name_key(n) in _NUMBERS]


def _typed_parquet(content: bytes) -> pa.Table | None:
    texts, numbers = _in_use(pyarrow.parquet.read_schema(pa.BufferReader(content)).names)
    if not texts:
        return None
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(content), read_dictionary=texts)
    return file.read(texts + numbers, use_threads=False)


def _typed_text(content: bytes) -> pa.Table | None:
    line = content[:_OPENING].splitlines()[0].decode("utf-8-sig") if content else ""
    separator = max(";,\t", key=line.count)
    texts, numbers = _in_use([name.strip('"') for name in line.split(separator)])
    if not texts:
        return None
    types = dict.fromkeys(texts, pa.dictionary(pa.int32(), pa.string())) | dict.fromkeys(numbers, pa.float64())
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 23),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=texts + numbers),
    )
