"""The columns that all tables of variants share: samples, sites and read counts."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit import InputError
from nodulekit.tables import ID_COLUMNS, MISSING, Table
from nodulekit.vocabulary import spelling_key, text_key

CHROM = ("Chromosome", "chr", "chrom", "#chrom")
START = ("Start_Position", "Start Pos", "start", "pos", "position")
_POSITIONS = {
    "chrom": CHROM,
    "pos": START,
    "ref": ("Reference_Allele", "ref"),
    "alt": ("Tumor_Seq_Allele2", "alt", "Var"),
}
_SAMPLES = ("Tumor_Sample_Barcode", *(header for header in ID_COLUMNS if header != "id"), "Samples")
_PLACEHOLDERS = {"", "TUMOR", "NORMAL", "__UNKNOWN__"}
_COUNTS = {
    "ref_reads": ("t_ref_count", "ref_reads"),
    "alt_reads": ("t_alt_count", "alt_reads", "Variant Reads", "cfDNA distinct mutant reads"),
    "depth": ("t_depth", "depth", "cfDNA distinct reads", "read depth", "total depth", "DP", "coverage"),
    "white_cell_ref_reads": ("n_ref_count", "Ref Reads (Normal)", "Ref Reads (N)"),
    "white_cell_alt_reads": (
        *("n_alt_count", "white_cell_alt_reads", "wbc distinct mutant reads"),
        *("Variant Reads (Normal)", "Variant Reads (N)"),
    ),
    "white_cell_depth": ("n_depth", "white_cell_depth", "wbc distinct reads"),
}
# A bare `AF` is not among them: in MAF and ANNOVAR it is the frequency in a population.
_FRACTION = re.compile(
    r"%?((t|tumou?r|plasma|cfdna)?vaf|tumorf|itumorvafwu|(variant|mutant)?allele(fraction|frequency|freqt?))"
    r"(%|pct|percent)?"
)
_WHITE_CELL_FRACTION = re.compile(r"%?((n|normal|wbc|whitecell)vaf|allelefreq(n|normal))(%|pct|percent)?")


def text_column(table: Table, name: str) -> pa.Array | None:
    column = table.find(name)
    return None if column is None else pa.array(table.text(column), pa.string())


def text(table: Table, *names: str) -> list[str]:
    """Each row's cell in the first of these columns that fills it."""
    columns = [table.text(column) for name in names if (column := table.find(name))]
    return [next(filter(None, cells), "") for cells in zip([""] * len(table), *columns, strict=True)]


def numbers(table: Table, *names: str) -> Any:
    """The first of these columns; none of its numbers can be negative."""
    column = table.find(*names)
    if column is None:
        return np.full(len(table), np.nan)
    read = table.numbers(column)
    faults = {row: why for row, why in read.unread.items() if table.columns[column][row].as_py().strip() != "."}
    for row in np.flatnonzero((read.values < 0) | np.isinf(read.values))[:1]:
        faults[row] = f"{read.values[row]:g} is impossible; correct it"
    if faults:
        raise InputError(f"{table.where(min(faults), column)}: {faults[min(faults)]}")
    return read.values


def require_whole_rows(table: Table) -> None:
    for line, fault in table.faults.items():
        raise InputError(f"{table.source}, row {line}: {fault}")


def read_positions(table: Table, required: bool = False) -> dict[str, Any]:
    if required:
        for names in _POSITIONS.values():
            table.require(*names)
    elif not all(table.find(*names) for names in _POSITIONS.values()):
        return _positions_in_one_cell(table)
    sites = {name: text(table, *names) for name, names in _POSITIONS.items() if name != "pos"}
    # Some older MAFs put the variant in the first tumour allele.
    alleles = zip(sites["ref"], sites["alt"], text(table, "Tumor_Seq_Allele1"), strict=True)
    sites["alt"] = [first or alt if alt in (ref, "") else alt for ref, alt, first in alleles]
    return {**sites, "pos": np.nan_to_num(numbers(table, *_POSITIONS["pos"]))}


def _positions_in_one_cell(table: Table) -> dict[str, Any]:
    """Sites written like `chr11_533769-533769_T_A` or `17:7577538 C>T`; other rows have no position."""
    site = re.compile(r"((?:chr)?\w{1,2}?)(?:\.fa)?[:_](\d+)(?:-\d+)?[:_ ]([ACGT-]+)[_>/:]([ACGT-]+)")
    cells = text(table, *(name for name in table.columns if re.search("position|site", name, re.I)))
    found = [match.groups() if (match := site.fullmatch(cell)) else ("", "0", "", "") for cell in cells]
    sites: dict[str, Any] = {name: [row[at] for row in found] for at, name in enumerate(_POSITIONS)}
    return sites | {"pos": list(map(int, sites["pos"]))}


def read_samples(table: Table, name: str) -> list[str]:
    """Each row's sample; `name` if the table has no such column, or only vcf2maf's placeholder."""
    column = table.find(*_SAMPLES)
    samples = table.text(column) if column else []
    if set(samples) <= _PLACEHOLDERS:
        return [name] * len(table)
    if "" in samples:
        raise InputError(f"{table.where(samples.index(''), column)}: the id is empty; fill it in")
    return samples


def read_specimen_names(table: Table) -> list[str]:
    """What a table of one sample calls its tumour and its normal."""
    tumours, normals = set(text(table, *_SAMPLES)), set(text(table, "Matched_Norm_Sample_Barcode"))
    if len(tumours) > 1:
        return []
    names = [*tumours, *sorted(normals)]
    return [name for name in names if name not in _PLACEHOLDERS and text_key(name) not in MISSING]


def read_depths(table: Table) -> dict[str, Any]:
    counts = {name: numbers(table, *names) for name, names in _COUNTS.items()}
    for name, values in counts.items():
        for row in np.flatnonzero(values % 1 > 0)[:1]:
            where = table.where(row, table.find(*_COUNTS[name]))
            raise InputError(f"{where}: {values[row]:g} is no count of reads; write it with no thousands separator")
    for side in ("", "white_cell_"):
        alt, depth = counts[f"{side}alt_reads"], counts[f"{side}depth"]
        counts[f"{side}depth"] = depth = np.where(np.isnan(depth), counts[f"{side}ref_reads"] + alt, depth)
        for row in np.flatnonzero(alt > depth)[:1]:
            raise InputError(f"{table.where(row)}: has {alt[row]:g} alt reads of {depth[row]:g}; correct the counts")
    with np.errstate(invalid="ignore"):
        vaf = counts["alt_reads"] / counts["depth"]
    if np.isnan(vaf).any():
        vaf = np.where(np.isnan(vaf), _stated_fractions(table, _FRACTION), vaf)
    if np.isnan(counts["white_cell_alt_reads"]).any():
        counts["white_cell_vaf"] = _stated_fractions(table, _WHITE_CELL_FRACTION)
    return counts | {"vaf": vaf}


def _stated_fractions(table: Table, header: re.Pattern[str]) -> Any:
    column = next((name for name in table.columns if header.fullmatch(spelling_key(name))), None)
    if column is None:
        return np.full(len(table), np.nan)
    is_percent = re.search("%|pct|percent", column, re.I) or table.numbers(column).unit == "%"
    values = numbers(table, column) / (100 if is_percent else 1)
    for row in np.flatnonzero(values > 1)[:1]:
        raise InputError(
            f"{table.where(row, column)}: a fraction cannot exceed 1; if these are percentages, "
            "head the column 'VAF (%)'"
        )
    return values
