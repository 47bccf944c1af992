"""Files with a row per cytosine or call: Bismark's, bedGraph, bedMethyl, methylKit and DSS."""

import re
from pathlib import Path

import numpy as np

from nodulekit.errors import InputError
from nodulekit.schema import Ints
from nodulekit.tables import ID_COLUMNS, parse_numbers
from nodulekit_methylation.betas import BETA_NAME
from nodulekit_methylation.formats.bedmethyl import read_bedmethyl
from nodulekit_methylation.formats.contexts import cpg_rows, refuse_other_track
from nodulekit_methylation.formats.rows import Rows, is_reverse
from nodulekit_methylation.genome.columns import Columns

_CALL_CONTEXTS = {"z": "CpG", "x": "CHG", "h": "CHH", "u": "non-CpG"}


def read_rows(columns: Columns, scale: str | None) -> Rows:
    """The rows that may be CpGs. None has more methylated calls than calls."""
    refuse_other_track(columns)
    layout = layout_of(columns)
    if layout is None:
        raise InputError(
            f"{columns.table.source}: its {columns.width} columns fit no known layout; give a BAM, pat or mHap file, "
            "a Bismark coverage file or CpG report, bedGraph, bedMethyl, methylKit, `chr pos N X`, or a beta matrix"
        )
    in_cpgs = False
    if context := columns.named("context"):
        columns, in_cpgs = cpg_rows(columns, *columns.codes(context))
    rows = _levels(columns, scale) if layout == "levels" else _READERS[layout](columns)
    rows.columns.refuse(rows.position < 0, 2, "lies before the contig's first CpG can; correct it")
    rows.columns.refuse(rows.methylated > rows.depth, 2, "has more methylated calls than calls; export the file again")
    return rows._replace(in_cpgs=rows.in_cpgs or in_cpgs)


def layout_of(columns: Columns) -> str | None:
    if columns.named("freqC"):
        return "methylkit"
    if columns.named("N") and columns.named("X") and columns.named("pos"):
        return "dss"
    if columns.named(*ID_COLUMNS) or BETA_NAME.fullmatch(columns.first(1)):
        return None
    if columns.width >= 5 and columns.first(2) in ("+", "-") and columns.first(5).lower() in _CALL_CONTEXTS:
        return "calls"
    if columns.width >= 6 and columns.first(3) in ("+", "-"):
        return "report"
    start, end = parse_numbers([columns.first(2), columns.first(3)], ".").values
    if start % 1 or end <= 1 or end - start not in (0, 1, 2):  # two betas are no interval
        return None
    if columns.width >= 11 and columns.first(6) in ("+", "-", "."):
        return "bedmethyl"
    if (
        columns.header
        and columns.width == 6
        and (parse_numbers([columns.first(5), columns.first(6)], ".").values % 1).any()
    ):
        return None  # no counts, but three samples' betas
    return {4: "levels", 6: "coverage"}.get(columns.width)


def _interval(columns: Columns) -> tuple[Ints, bool]:
    """A width of 0 is a 1-based cytosine, 1 a 0-based one, and 2 a whole CpG."""
    start, end = columns.whole(2), columns.whole(3)
    width = end - start
    columns.refuse(width != width[0], 3, "makes an interval of another width than the first row's; give CpGs alone")
    if width[0] == 1 and "merged_CpG_evidence" in Path(columns.table.source).name:
        return start - 1, True  # Bismark's merged file gives the C and the G, both 1-based
    return start - (width[0] == 0), bool(width[0] == 2)


def _coverage(columns: Columns) -> Rows:
    """Bismark's coverage file, or MethylDackel's bedGraph. The level tells which count is which."""
    columns = columns.only(columns.counts(5) + columns.counts(6) > 0, "covered CpGs")
    position, placed = _interval(columns)
    level, one, other = columns.numbers(4, 100), columns.counts(5), columns.counts(6)
    for methylated, depth in ((one, one + other), (other, one), (one, other), (other, one + other)):
        beta = methylated / np.maximum(depth, 1)
        if (methylated <= depth).all() and any(
            (np.abs(beta * scale - level) <= scale / 99).all() for scale in (100, 1)
        ):
            return Rows(columns, position, methylated, depth, placed)
    worst = np.argmax(np.abs(100 * one / np.maximum(one + other, 1) - level))
    raise columns.fault(int(worst), 4, "does not follow from the row's two counts; export the file again")


def _levels(columns: Columns, scale: str | None) -> Rows:
    """A bedGraph of four columns. Only its maker's header or the `scale` option gives its scale."""
    position, placed = _interval(columns)
    track = " ".join(columns.preamble).strip()
    if re.search(r"methylation (counts|logit)", track):
        raise InputError(f"{columns.table.source}: holds no methylation levels; run MethylDackel with its defaults")
    if scale is None and "methylation fractions" in track:
        scale = "fraction"
    if scale is None and track == "track type=bedGraph" and columns.numbers(4, 100).max() > 1:
        scale = "percent"  # as Bismark writes it; the maximum only rules out another tool's fractions
    if scale is None:
        raise InputError(
            f"{columns.table.source}: has levels and no counts, so its scale is unknown; "
            "set `scale` to percent or fraction, or give the file with counts"
        )
    if scale == "m-value":
        raise InputError(f"{columns.table.source}: M-values are read from matrices only; give percentages or fractions")
    full = 100 if scale == "percent" else 1
    level = columns.numbers(4, full, "check `scale`")
    return Rows(columns, position, level / full, np.ones(len(level)), placed, counted=False)


def _report(columns: Columns) -> Rows:
    columns, in_cpgs = cpg_rows(columns, *columns.codes(6))
    if not in_cpgs:
        raise columns.fault(0, 6, "is no context such as CG, as a cytosine report has there; give the CpG report")
    methylated = columns.counts(4)
    position = columns.whole(2) - 1 - is_reverse(columns, 3)
    return Rows(columns, position, methylated, methylated + columns.counts(5), placed=True, in_cpgs=True)


def _calls(columns: Columns) -> Rows:
    """Bismark's methylation extractor: a read, + or -, the contig, the position, and a letter for the context."""
    codes, letters = columns.codes(5)
    known = np.array([letter.lower() in _CALL_CONTEXTS for letter in letters])
    columns.refuse(~known[codes], 5, "is none of Bismark's calls; export the file again")
    columns, _ = cpg_rows(columns, codes, [_CALL_CONTEXTS[letter.lower()] for letter in letters])
    methylated = columns.is_any(2, ("+",)).astype(float)
    position = columns.whole(4) - 1
    return Rows(columns, position, methylated, np.ones(len(position)), placed=False, in_cpgs=True, at_contig=3)


def _methylkit(columns: Columns) -> Rows:
    contig, base, strand, coverage, level = (
        _required(columns, name) for name in ("chr", "base", "strand", "coverage", "freqC")
    )
    depth, methylated = columns.counts(coverage), columns.numbers(level, 100)
    total = methylated + columns.numbers(_required(columns, "freqT"), 100)
    full = 1 if np.allclose(total, 1, atol=0.02) else 100
    position = columns.whole(base) - 1 - is_reverse(columns, strand)
    return Rows(columns, position, np.rint(methylated * depth / full), depth, placed=True, at_contig=contig)


def _dss(columns: Columns) -> Rows:
    """DSS takes each row for one site, and so do we unless a reference can merge the strands."""
    depth, methylated = columns.counts(_required(columns, "N")), columns.counts(_required(columns, "X"))
    columns.refuse(methylated > depth, _required(columns, "X"), "exceeds N; N is all calls, X the methylated ones")
    position = columns.whole(_required(columns, "pos")) - 1
    return Rows(columns, position, methylated, depth, True, at_contig=_required(columns, "chr"))


def _required(columns: Columns, name: str) -> int:
    if (column := columns.named(name)) is None:
        raise InputError(f"{columns.table.source}: has no column {name!r}; export it again")
    return column


_READERS = {
    "methylkit": _methylkit,
    "dss": _dss,
    "report": _report,
    "bedmethyl": read_bedmethyl,
    "calls": _calls,
    "coverage": _coverage,
}
