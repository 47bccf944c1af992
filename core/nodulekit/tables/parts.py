"""A long text table, read a part at a time."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nodulekit.files import MAX_FILE_BYTES, decode
from nodulekit.tables.kinds import table_kind
from nodulekit.tables.reading import read_table
from nodulekit.tables.separated import parse_table
from nodulekit.tables.table import Table


def read_in_parts(path: Path, part_bytes: int) -> Iterator[Table]:
    """Tables of about this size, each under the file's own header, with the file's row numbers."""
    with path.open("rb") as stream:
        opening = stream.read(part_bytes)
        if b"\0" in opening or b"\n" not in opening or table_kind(opening, path) != "text":
            yield read_table(path)  # its lines cannot be found among the bytes
            return
        head, skipped = b"", 0
        while part := opening or stream.read(part_bytes):
            part, opening = part + stream.readline(MAX_FILE_BYTES), b""
            while part.count(b'"') % 2 and len(part) < 2 * part_bytes and (more := stream.readline(part_bytes)):
                part += more  # a quoted cell spans the line end
            if head and not part.strip(b" \t\r\n,;|"):
                continue
            table = parse_table(decode(head + part), str(path))
            yield replace(table, lines=table.lines + skipped, faults={k + skipped: v for k, v in table.faults.items()})
            if not head and len(table):
                head = b"".join(part.splitlines(keepends=True)[: table.lines[0] - 1])
                skipped -= head.count(b"\n")
            skipped += part.count(b"\n")
