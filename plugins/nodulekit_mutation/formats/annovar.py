"""ANNOVAR's multianno tables."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit import InputError
from nodulekit.errors import listed
from nodulekit.tables import Table
from nodulekit_mutation.calls import Calls, call_table
from nodulekit_mutation.fields import Fields
from nodulekit_mutation.formats.annovar_effects import annovar_effects, gene_model
from nodulekit_mutation.formats.cells import (
    read_depths,
    read_positions,
    read_samples,
    read_specimen_names,
    require_whole_rows,
    text_column,
)
from nodulekit_mutation.formats.columns import FIXED_COLUMNS, ColumnOptions
from nodulekit_mutation.formats.reads import Alleles, InfoValues, SampleValues, Values, paired_counts
from nodulekit_mutation.formats.verdicts import read_verdicts


def is_annovar(table: Table) -> bool:
    return gene_model(table.columns) is not None


def read_annovar(table: Table, name: str, options: ColumnOptions) -> Calls:
    if list(table.columns)[-1].lower() != "otherinfo":  # older versions put many cells under this one header
        require_whole_rows(table)
    model = gene_model(table.columns) or ""
    for field in ("Func", "Gene", "AAChange"):
        table.require(f"{field}.{model}")
    samples, sites = read_samples(table, name), read_positions(table, required=True)
    for row in np.flatnonzero(sites["pos"] == 0)[:1]:
        raise InputError(f"{table.where(row)}: has no position, so it is none of ANNOVAR's rows; remove it")
    return Calls(
        table.source,
        list(dict.fromkeys(samples)) or [name],
        call_table(sample_id=samples, **sites, **(_copied_from_vcf(table, sites, options) or read_depths(table))),
        annovar_effects(lambda field: text_column(table, field), model),
        table.notes,
        specimen_names=read_specimen_names(table),
    )


def _copied_from_vcf(table: Table, sites: dict[str, Any], options: ColumnOptions) -> dict[str, Any]:
    """With `-vcfinput`, the Otherinfo columns end in the VCF's own, whose samples have lost their names."""
    other = {name: table.text(name) for name in table.columns if name.lower().startswith("otherinfo")}
    start = _start_of_record([cells[0] for cells in other.values() if cells])
    if start is None:
        return {}
    cells = dict(zip(FIXED_COLUMNS, list(other.values())[start:], strict=False))
    vcf = {name: pa.array(texts, pa.string()) for name, texts in cells.items()}
    names, rows = list(other)[start + len(FIXED_COLUMNS) :], np.arange(len(table))
    samples = {name: SampleValues(vcf["FORMAT"], pa.array(other[name], pa.string()), rows) for name in names}
    tumour, normal = (samples.get(name or "") for name in _choose_samples(table.source, names, options))
    alts, info = Fields(vcf["ALT"], ","), Fields(vcf["INFO"], ";")
    number = _allele_numbers(cells, sites["alt"], alts)
    alleles = Alleles(rows, number, alts.sizes, vcf["REF"], alts.at(number))
    sources: list[Values] = [tumour] if tumour else []
    if len(names) <= 1:
        sources.append(InfoValues(info, rows, header=""))
    try:
        return paired_counts(sources, normal, alleles) | read_verdicts(vcf["FILTER"], info, tumour, alleles)
    except ValueError as error:
        raise InputError(f"{table.source}, in the Otherinfo columns: {error}; run ANNOVAR again") from None


def _start_of_record(first_row: list[str]) -> int | None:
    """Where CHROM is: POS is the first number that has bases in the place of REF, and all of a record after it."""
    for at in range(len(first_row) - FIXED_COLUMNS.index("INFO")):
        record = dict(zip(FIXED_COLUMNS, first_row[at:], strict=False))
        if record["POS"].isdigit() and re.fullmatch("[ACGTN]+", record["REF"], re.I) and not record["ID"].isalpha():
            return at
    return None


def _choose_samples(source: str, samples: list[str], options: ColumnOptions) -> tuple[str | None, str | None]:
    if len(samples) <= 1:
        return next(iter(samples), None), None
    if options.tumour not in samples:
        raise InputError(
            f"{source}: cannot tell which of the columns {listed(samples)} is the tumour or plasma; "
            "name it with --set tumour=NAME"
        )
    others = [name for name in samples if name != options.tumour]
    return options.tumour, others[0] if len(others) == 1 else options.normal


def _allele_numbers(vcf: dict[str, list[str]], own_alts: list[str], alts: Fields) -> Any:
    """Each allele of a record gets a row, in order, and all of them carry the whole record."""
    records = list(zip(*(vcf[name] for name in ("CHROM", "POS", "REF", "ALT")), strict=True))
    number = np.zeros(len(records), np.int64)
    for row in np.flatnonzero(alts.sizes > 1):
        choices = vcf["ALT"][row].split(",")
        if own_alts[row] in choices and all(len(bases) == 1 for bases in (vcf["REF"][row], *choices)):
            number[row] = choices.index(own_alts[row])
        elif row and records[row] == records[row - 1]:
            number[row] = number[row - 1] + 1
    return number
