"""An alignment file as a stream of uncompressed BAM bytes."""

import os
import re
import struct
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import deflate
import pysam

from nodulekit.errors import InputError

Blocks = Generator[bytes, None, None]

BLOCK_HEADER = struct.Struct("<4s6x6sH")
BLOCK_START = (b"\x1f\x8b\x08\x04", b"\x06\x00BC\x02\x00")
SMALLEST_BLOCK, LARGEST_BLOCK = 28, 1 << 16
LONGEST_HEADER = 1 << 28
CRAM_ENDING = 38
READS_PER_BATCH = 50_000
_SPECIMEN = re.compile(rb"^@RG(?:\t[^\t\n]*)*?\tSM:([^\t\n\0]*)", re.MULTILINE)


class Header(NamedTuple):
    contigs: list[str]
    specimens: list[str]
    """The distinct SM values of the read groups."""


def damaged(path: Path, how: str) -> InputError:
    return InputError(f"{path}: the file is damaged: {how}. Copy it again, or write it again from its source.")


def open_records(path: Path, reference: Path | None, umi_pattern: str | None) -> tuple[Header, Blocks]:
    """The header of a BAM, SAM or CRAM file, and its records in pieces that may end anywhere."""
    with path.open("rb") as file:
        start = file.read(4)
        file.seek(max(path.stat().st_size - CRAM_ENDING, 0))
        if start == b"CRAM" and b"EOF" not in file.read():  # htslib would only warn
            raise damaged(path, "it is truncated (the end-of-file container is missing)")
    compressed = start.startswith(b"\x1f\x8b")
    direct = compressed and umi_pattern is None and not path.name.lower().endswith(".sam.gz")
    blocks = _inflate(path) if direct else _through_pysam(path, reference, umi_pattern)
    header, rest = _header(path, blocks)

    def records() -> Blocks:
        yield rest
        yield from blocks

    return header, records()


def _inflate(path: Path) -> Blocks:
    """BGZF blocks (SAM specification, section 4.1), each checked against its CRC."""
    block, data, at, passed = b"?", memoryview(b""), 0, 0
    with path.open("rb", buffering=0) as file:
        while True:
            if len(data) - at < LARGEST_BLOCK:
                passed += at
                file.seek(passed)
                data, at = memoryview(file.read(16 * LARGEST_BLOCK)), 0
            if not data:
                break
            if len(data) - at < SMALLEST_BLOCK:
                raise damaged(path, "it is truncated")
            magic, extra, size = BLOCK_HEADER.unpack_from(data, at)
            if (magic, extra) != BLOCK_START or size + 1 < SMALLEST_BLOCK:
                raise damaged(path, f"no BGZF block starts at byte {passed + at:,}")
            whole = data[at : at + size + 1]
            if len(whole) <= size:
                raise damaged(path, "it is truncated")
            try:
                block = deflate.gzip_decompress(whole, LARGEST_BLOCK)
            except (deflate.DeflateError, ValueError):
                raise damaged(path, f"the block at byte {passed + at:,} is corrupt") from None
            at += size + 1
            yield block
    if block:
        raise damaged(path, "it is truncated (the end-of-file block is missing)")


def _header(path: Path, blocks: Iterator[bytes]) -> tuple[Header, bytes]:
    pending = bytearray()

    def take(size: int) -> bytes:
        while 0 <= size <= LONGEST_HEADER and len(pending) < size and (block := next(blocks, None)) is not None:
            pending.extend(block)
        if not 0 <= size <= len(pending):
            raise damaged(path, "its header is corrupt or cut short")
        taken = bytes(pending[:size])
        del pending[:size]
        return taken

    def number() -> int:
        return int.from_bytes(take(4), "little", signed=True)

    if take(4) != b"BAM\x01":
        raise InputError(f"{path}: this is not a BAM file. Give it the ending of its own format.")
    specimens = (name.decode(errors="replace").strip() for name in _SPECIMEN.findall(take(number())))
    contigs = []
    for _ in range(number()):
        contigs.append(take(number())[:-1].decode(errors="replace"))
        number()
    return Header(contigs, [name for name in dict.fromkeys(specimens) if name]), bytes(pending)


@contextmanager
def opened(path: Path, reference: Path | None) -> Iterator[pysam.AlignmentFile]:
    """The file in pysam, whose errors become ours."""
    # Older releases of htslib fetch a CRAM's reference from the internet unless told where else to look.
    os.environ.setdefault("REF_PATH", os.devnull)
    verbosity = pysam.set_verbosity(0)
    try:
        with pysam.AlignmentFile(
            str(path.resolve()), check_sq=False, reference_filename=str(reference) if reference else None
        ) as source:
            yield source
    except InputError:
        raise
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"{path}: cannot be read as BAM, SAM or CRAM ({error}). Check that it is whole and has its header;"
            " a CRAM also needs `reference`, the FASTA file that it was written against."
        ) from None
    finally:
        pysam.set_verbosity(verbosity)


def _through_pysam(path: Path, reference: Path | None, umi_pattern: str | None) -> Blocks:
    """Have htslib write the reads as BAM, a batch at a time."""
    with tempfile.TemporaryDirectory() as folder, opened(path, reference) as source:
        batch, reads, more, first = Path(folder, "batch.bam"), source.fetch(until_eof=True), True, True
        while more:
            more = False
            with pysam.AlignmentFile(str(batch), "wbu", template=source) as sink:
                for read in islice(reads, READS_PER_BATCH):
                    if umi_pattern:
                        found = re.search(umi_pattern, read.query_name or "")
                        read.set_tag("RX", found[1] if found else None)
                    more = sink.write(read) > 0
            blocks = _inflate(batch)
            if not first:
                yield _header(path, blocks)[1]
            yield from blocks
            first = False
