"""bedMethyl, whose columns after the eleventh differ between ENCODE, modkit and modbam2bed."""

import numpy as np

from nodulekit.errors import InputError, listed
from nodulekit.schema import Floats
from nodulekit.tables import parse_numbers
from nodulekit_methylation.formats.contexts import context_in_name, cpg_rows, is_cpg_context
from nodulekit_methylation.formats.rows import Rows, is_reverse
from nodulekit_methylation.genome.columns import Columns
from nodulekit_methylation.panel import CONTIG_SHIFT

_MODKIT_WIDTH = 18
_MODBAM2BED_WIDTHS = (14, 15, 16)
_METHYL, _HYDROXYMETHYL, _ANY_ON_C, _OTHER = range(4)
_MODIFICATIONS = {
    **dict.fromkeys(("m", "5mC", "27551"), _METHYL),
    **dict.fromkeys(("h", "5hmC", "76792"), _HYDROXYMETHYL),
    **dict.fromkeys(("C", "modC"), _ANY_ON_C),
    **dict.fromkeys(("6mA", "4mC", "5fC", "5caC", "5hmU", "5fU", "5caU", "5oxoG"), _OTHER),
}


def read_bedmethyl(columns: Columns) -> Rows:
    """One row for each cytosine, with its 5hmC added to its 5mC."""
    names_modifications = columns.width >= _MODKIT_WIDTH or columns.first(4).split(",")[0] in _MODIFICATIONS
    columns, in_cpgs = _cpgs(columns)
    if names_modifications:
        columns = _methylation(columns)
    if not _is_modkit(columns) and not _is_extended(columns):
        columns = columns.only(~np.isnan(columns.table.numbers("11").values), "covered CpGs")
    methylated, depth = _counts(columns)
    columns.refuse(methylated > depth, 10, "is less than the methylated calls; export the file again")
    start, reverse = columns.whole(2), is_reverse(columns, 6)
    places = (columns.codes(1)[0] << CONTIG_SHIFT | start) << 1 | reverse
    _, first, cytosine = np.unique(places, return_index=True, return_inverse=True)
    # A cytosine has a row for each modification, and modkit repeats those for each motif that matches it.
    kinds = _kinds(columns) if names_modifications else np.zeros(len(start), int)
    by_kind = np.zeros((len(first), _OTHER))
    by_kind[cytosine[::-1], kinds[::-1]] = methylated[::-1]
    columns.refuse(
        by_kind[cytosine, kinds] != methylated,
        2,
        "is listed twice with different counts; give one sample's file, with its haplotypes together",
    )
    modified = np.maximum(by_kind[:, _METHYL] + by_kind[:, _HYDROXYMETHYL], by_kind[:, _ANY_ON_C])
    calls = np.zeros(len(first))
    np.maximum.at(calls, cytosine, depth)
    kept = columns._replace(table=columns.table.take(first))
    return Rows(kept, (start - reverse)[first], modified, calls, placed=True, in_cpgs=in_cpgs)


def _cpgs(columns: Columns) -> tuple[Columns, bool]:
    """The context is in the name, or in the twelfth column of ENCODE's files from gemBS."""
    if columns.width > 11 and is_cpg_context(columns.first(12)) is not None:
        return cpg_rows(columns, *columns.codes(12))
    codes, names = columns.codes(4)
    return cpg_rows(columns, codes, [context_in_name(name) for name in names])


def _kinds(columns: Columns) -> np.ndarray:
    codes, names = columns.codes(4)
    return np.array([_MODIFICATIONS.get(name.split(",")[0], _OTHER) for name in names])[codes]


def _methylation(columns: Columns) -> Columns:
    kinds = _kinds(columns)
    if not np.isin(kinds, (_METHYL, _ANY_ON_C)).any():
        raise InputError(
            f"{columns.table.source}: has rows of {listed(columns.codes(4)[1])} and none of methylated cytosines "
            "(m, 5mC or C); export those"
        )
    return columns.rows(kinds != _OTHER)


def _is_modkit(columns: Columns) -> bool:
    return columns.width >= _MODKIT_WIDTH


def _is_extended(columns: Columns) -> bool:
    """Whether it is from `modbam2bed --extended`, which adds counts of canonical, modified and filtered calls."""
    counts = parse_numbers([columns.first(column) for column in (12, 13, 14)], ".").values
    return columns.width in _MODBAM2BED_WIDTHS and bool((counts % 1 == 0).all())


def _counts(columns: Columns) -> tuple[Floats, Floats]:
    """Each row's modified calls, and all its calls. modbam2bed's coverage also counts reads with no call."""
    coverage = columns.counts(10)
    if _is_modkit(columns):
        return columns.counts(12), coverage
    if _is_extended(columns):
        modified, others = columns.counts(13), columns.counts(16) if columns.width == 16 else 0
        return modified, columns.counts(12) + modified + others
    if columns.first(4) in ("5mC", "5hmC", "modC"):
        # Its score is the thousandths of the coverage that are calls. Other programs' scores do not fit that.
        calls = coverage * columns.table.numbers("5").values / 1000
        if ((np.abs(calls - np.rint(calls)) <= coverage / 1000) & (calls > 0.5) & (calls <= coverage)).all():
            coverage = np.rint(calls)
    return np.rint(columns.numbers(11, 100) * coverage / 100), coverage
