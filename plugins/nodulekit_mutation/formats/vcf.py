"""VCF: the header, and the records, block by block."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit import Finding, InputError
from nodulekit.errors import listed
from nodulekit_mutation.calls import SWAPPED, Calls, call_table, effect_table
from nodulekit_mutation.fields import Fields, Spans
from nodulekit_mutation.formats.annotations import effect_reader
from nodulekit_mutation.formats.columns import FIXED_COLUMNS, ColumnOptions, Columns, choose_columns, specimen_names
from nodulekit_mutation.formats.reads import Alleles, InfoValues, NoFractionError, SampleValues, Values, paired_counts
from nodulekit_mutation.formats.verdicts import filter_descriptions, read_verdicts

MAX_RECORDS = 10_000_000
_BLOCK_BYTES, _MAX_HEADER_BYTES = 8 << 20, 64 << 20
_GZIP_START = b"\x1f\x8b"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
"""The empty block that closes a bgzip file (the SAM specification, 4.1.2)."""
_BGZF_MARK = slice(12, 14)


@dataclass
class _File:
    path: Path
    header: str
    columns: list[str]
    first_records: bytes
    more_records: Iterator[bytes]
    signs_of_a_cut: list[str] = field(default_factory=list)

    @property
    def samples(self) -> list[str]:
        return self.columns[len(FIXED_COLUMNS) :]


@contextmanager
def _open(path: Path) -> Iterator[_File]:
    """Annotation makes up most of a VCF and little of it is kept, so the file is never held whole."""
    try:
        start, end = _both_ends(path)
        with gzip.open(path) if start.startswith(_GZIP_START) else path.open("rb") as stream:
            texts = iter(lambda: stream.read(_BLOCK_BYTES) + stream.readline(_MAX_HEADER_BYTES), b"")
            file = _split_header(path, texts)
            if start[_BGZF_MARK] == _BGZF_END[_BGZF_MARK] and end != _BGZF_END:
                file.signs_of_a_cut.append("it lacks bgzip's closing block")
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    except NoFractionError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, pa.ArrowException) as error:
        raise InputError(
            f"{path}: has a broken record ({str(error)[:160]}); it may be cut short, so export it again"
        ) from None


def _both_ends(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as stream:
        start = stream.read(len(_BGZF_END))
        stream.seek(-len(start), os.SEEK_END)
        return start, stream.read()


def _split_header(path: Path, texts: Iterator[bytes]) -> _File:
    above = b""
    for text in texts:
        if not above and text.startswith(b"BCF"):
            raise InputError(f"{path}: is a BCF; convert it with: bcftools view -o OUT.vcf IN.bcf")
        if line := re.search(rb"#CHROM\tPOS\tID\tREF\tALT\t[^\r\n]*", text):
            columns = line[0][1:].decode(errors="replace").rstrip().split("\t")
            if len(set(columns)) < len(columns):
                raise InputError(f"{path}: duplicate sample in {listed(columns[len(FIXED_COLUMNS) :])}; rename one")
            header = "\n".join((above + text[: line.start()]).decode(errors="replace").splitlines())
            return _File(path, header, columns, text[line.end() :], texts)
        if len(above := above + text) > _MAX_HEADER_BYTES:
            break
    raise InputError(f"{path}: is no VCF text, as it has no tab-separated #CHROM line; export it again from the caller")


def _blocks(file: _File) -> Iterator[dict[str, Spans]]:
    """Some thousands of records at a time, by column."""
    records = 0
    for text in chain([file.first_records], file.more_records):
        data = np.frombuffer(text.replace(b"\r", b"\n"), np.uint8)
        lines = Fields(Spans(data, np.array([0]), np.array([len(data)])), "\n").parts
        cells = Fields(lines.take(lines.ends > lines.starts), "\t")
        for row in np.flatnonzero(cells.sizes < len(file.columns))[:1]:
            raise ValueError(f"number {records + row + 1} has {cells.sizes[row]} of {len(file.columns)} columns")
        if len(cells.sizes) and not text.endswith((b"\n", b"\r")):
            last = data[lines.starts[-1] :].tobytes().split(b"\t")
            if len(last) > len(FIXED_COLUMNS) and last[-1].count(b":") < last[len(FIXED_COLUMNS) - 1].count(b":"):
                raise ValueError("the last one ends in the middle of its read counts")
            file.signs_of_a_cut.append("its last record has no line end")
        if (records := records + len(cells.sizes)) > MAX_RECORDS:
            raise InputError(f"{file.path}: has over {MAX_RECORDS:,} records; keep those on your panel")
        if len(cells.sizes):
            yield {name: cells.spans(at) for at, name in enumerate(file.columns)}


def _alleles(block: dict[str, Spans]) -> tuple[Fields, dict[str, Any]]:
    """The block's ALT column, and the site of each allele in it."""
    alts = Fields(block["ALT"].text(), ",")
    chrom, pos, ref = (block[name].text().take(alts.rows) for name in ("CHROM", "POS", "REF"))
    return alts, {"chrom": chrom, "pos": pos.cast(pa.int64()), "ref": ref, "alt": alts.flat}


def read_vcf_sites(path: Path) -> pa.Table:
    with _open(path) as file:
        return pa.concat_tables([call_table([]), *(call_table(**_alleles(b)[1]) for b in _blocks(file))])


def read_vcf(path: Path, sample_id: str, options: ColumnOptions) -> Calls:
    calls, effects, count = [call_table([])], [effect_table([], [])], 0
    with _open(path) as file:
        if missing := [name for name in ("FILTER", "INFO") if name not in file.columns]:
            raise InputError(f"{path}: its #CHROM line lacks {listed(missing)}; export it again from the caller")
        read_effects = effect_reader(file.header, file.first_records, str(path))
        columns = choose_columns(path, file.header, file.samples, _vardict_case(file), options)
        for block in _blocks(file):
            alts, sites = _alleles(block)
            record, info = alts.rows, Fields(block["INFO"], ";")
            number = np.arange(len(record)) - alts.starts[record]
            alleles = Alleles(record, number, alts.sizes[record], sites["ref"], sites["alt"])
            calls.append(call_table(sample_id=sample_id, **sites, **_evidence(file, block, info, columns, alleles)))
            if read_effects:
                effects.append(read_effects(info, block["REF"].text(), alts, count))
            count += len(record)
    return Calls(
        str(path),
        [sample_id],
        pa.concat_tables(calls),
        pa.concat_tables(effects),
        findings=list(_findings(file, sample_id, columns, options)),
        specimen_names=specimen_names(file.header, columns),
        filter_descriptions=filter_descriptions(file.header),
    )


def _vardict_case(file: _File) -> str | None:
    match = re.search(rb"[\t;]SAMPLE=([^;\t]+)", file.first_records[: 1 << 16])
    return match[1].decode(errors="replace") if match else None


def _evidence(file: _File, block: dict[str, Spans], info: Fields, columns: Columns, alleles: Alleles) -> dict[str, Any]:
    """Each allele's read counts, filter and somatic status."""
    formats = block["FORMAT"].text() if columns.tumour else None
    tumour, normal = (
        SampleValues(formats, block[name].text(), alleles.record) if name else None
        for name in (columns.tumour, columns.normal)
    )
    sources: list[Values] = [tumour] if tumour else []
    if len(file.samples) <= 1:
        sources.append(InfoValues(info, alleles.record, file.header))
    return paired_counts(sources, normal, alleles) | read_verdicts(block["FILTER"].text(), info, tumour, alleles)


def _findings(file: _File, sample_id: str, columns: Columns, options: ColumnOptions) -> Iterator[Finding]:
    if file.signs_of_a_cut:
        message = f"the VCF may be cut short, as {file.signs_of_a_cut[0]}; copy or export it again"
        yield Finding(sample_id, message, code="cut-short")
    if columns.sound_swapped and options.tumour is None:
        message = (
            f"tumour and normal look swapped, as the tumour's column is {columns.tumour!r} and the normal's "
            f"{columns.normal!r}; name them with --set tumour=NAME"
        )
        yield Finding(sample_id, message, code=SWAPPED)
    if columns.unread:
        message = (
            f"read the column {columns.tumour!r} as the tumour or plasma, and left {listed(columns.unread)} unread; "
            "choose with --set tumour=NAME and normal=NAME"
        )
        yield Finding(sample_id, message, code="unread-sample-column", is_note=True)
