"""Reads VCF, MAF, ANNOVAR and plain tables of variants into `Calls`."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from nodulekit import InputError
from nodulekit.files import stem
from nodulekit.tables import ID_COLUMNS, Table, read_table
from nodulekit_mutation.calls import Calls, call_table
from nodulekit_mutation.formats import annovar, cells, maf
from nodulekit_mutation.formats.columns import ColumnOptions
from nodulekit_mutation.formats.twins import read_with_twins
from nodulekit_mutation.formats.vcf import read_vcf, read_vcf_sites

HEADERS = ("Hugo_Symbol", "Chr", *ID_COLUMNS, "Chromosome", "chrom", "gene")


def _is_vcf(path: Path) -> bool:
    return bool(re.search(r"\.(vcf|bcf)(\.b?gz)?$", path.name, re.I))


def holds_variants(table: Table) -> bool:
    """Whether a table has a row per variant, and not a row of features per sample."""
    return annovar.is_annovar(table) or maf.is_maf(table)


def read_any_table(path: Path) -> Table:
    """A table of variants or of features."""
    try:
        table = read_table(path, HEADERS)
        # Programs that write MAFs drop the empty cells at the end of a row. A short last row alone is a cut one.
        if maf.is_maf(table) and any(line != table.lines[-1] for line in table.faults):
            return read_table(path, HEADERS, pad_rows=True)
        return table
    except InputError:
        with_twins = read_with_twins(path, HEADERS) if path.suffix.lower() != ".parquet" else None
        if with_twins is None or not holds_variants(with_twins):
            raise
        return with_twins


def calls_from_table(table: Table, path: Path, options: ColumnOptions, name: str | None = None) -> Calls:
    if annovar.is_annovar(table):
        return annovar.read_annovar(table, name or stem(path), options)
    if maf.is_maf(table):
        return maf.read_maf(table, name or stem(path))
    raise no_table_of_variants(path)


def no_table_of_variants(path: Path) -> InputError:
    return InputError(
        f"{path}: is no VCF, MAF or ANNOVAR file; a table of variants needs a column of genes "
        "and one of consequences or protein changes"
    )


def read_calls(path: Path, options: ColumnOptions, name: str | None = None) -> Calls:
    """One file, unfiltered. A sample that the file does not name takes `name`, or else the file's."""
    if _is_vcf(path):
        return read_vcf(path, name or stem(path), options)
    return calls_from_table(read_any_table(path), path, options, name)


def read_files(files: Sequence[Path], options: ColumnOptions) -> list[Calls]:
    """The files of one sample, or of one cohort."""
    return [read_calls(path, options, stem(files[0])) for path in files]


def read_sites(path: Path) -> pa.Table:
    """The variants of any VCF or table, annotated or not."""
    if _is_vcf(path):
        return read_vcf_sites(path)
    return call_table(**cells.read_positions(read_table(path, cells.CHROM), required=True))
