"""Whether a file's cytosines are in CpGs. Others are unmethylated, so they would pull a region's level down."""

import re
from pathlib import Path

import numpy as np

from nodulekit.errors import InputError
from nodulekit.schema import Bools, Floats, Ints
from nodulekit_methylation.genome.columns import Columns

LEAST_PAIRED = 0.9
"""The share of a file's rows that must have the other strand's beside them, to pass for CpGs on that alone."""

_FEWEST_FOR_SPACING = 50
_UNMETHYLATED = 0.05
_DEEP = 10
"""Where one strand of a CpG is read this often, a library of both strands has the other too."""

_OTHERS = r"CH[GH]|CpH|non[-_ ]?CpG"
_IN_NAME = re.compile(rf"[._-]({_OTHERS})[._-]|^({_OTHERS})(?:\.|_context|_(?:CT)?O[TB])", re.I)
_ALL_IN_NAME = re.compile(r"[._]CX[._]")
_IN_TRACK = re.compile(rf"\b({_OTHERS}) (?:merged )?methylation", re.I)
_CPG = re.compile(r"Cp?G[A-Z]?", re.I)
_OTHER = re.compile(rf"{_OTHERS}|Cp?[ACTHMWY][A-Z]?", re.I)


def is_cpg_context(context: str) -> bool | None:
    """For a context such as `CG`, `CpG` or `CHH`; None where the text does not tell."""
    if _CPG.fullmatch(context):
        return True
    return False if _OTHER.fullmatch(context) else None


def context_in_name(name: str) -> str:
    """What a bedMethyl row's name says, if anything: a context, or a motif and offset as in modkit's `m,CGCG,2`."""
    parts = name.split(",")
    if len(parts) == 3 and parts[2].isdecimal():
        return parts[1][int(parts[2]) :][:2]
    return name if name.upper() in ("CG", "CPG", "CHG", "CHH") else ""


def cpg_rows(columns: Columns, codes: Ints, contexts: list[str]) -> tuple[Columns, bool]:
    """Without the rows that are said to be no CpGs; and whether all the rest are said to be CpGs.

    Beside rows of CpGs, those of an open context such as `CN` are left out too.
    """
    verdicts = [is_cpg_context(context) for context in contexts]
    is_cpg = np.array([verdict is True for verdict in verdicts])[codes]
    may_be_cpg = [verdict is None for verdict in verdicts] if not is_cpg.any() else [not text for text in contexts]
    kept = is_cpg | np.array(may_be_cpg)[codes]
    if not kept.any():
        raise _no_cpgs(columns.table.source, f"its rows are of the context {contexts[0]}")
    return columns.rows(kept), bool(is_cpg[kept].all())


def refuse_other_track(columns: Columns) -> None:
    if found := _IN_TRACK.search(" ".join(columns.preamble)):
        raise _no_cpgs(columns.table.source, f"its header says that it holds {found[1]} cytosines")


def refuse_other_name(source: str) -> None:
    """For a file whose rows state no context, when there is no reference to tell it."""
    name = Path(source).name
    if found := _IN_NAME.search(name):
        raise InputError(
            f"{source}: its name says that it holds {found[1] or found[2]} cytosines, and only CpGs count. "
            "Give the sample's CpG file; or if this is it, rename it or set `reference`"
        )
    if _ALL_IN_NAME.search(name):
        raise mixed_contexts(source)


def _no_cpgs(source: str, why: str) -> InputError:
    return InputError(f"{source}: {why}, and only CpGs count; give the sample's CpG file")


def mixed_contexts(source: str) -> InputError:
    return InputError(
        f"{source}: seems to have cytosines outside CpGs too, and does not say which rows they are. "
        "Set `reference` to the genome's FASTA file, or give a file of CpGs alone"
    )


def paired_neighbours(loci: Ints) -> Bools:
    """Which of these sorted, distinct positions lie in a run that can be the C and the G of CpGs."""
    sizes = np.diff(np.flatnonzero(np.diff(loci, prepend=-2) != 1), append=len(loci))
    return np.repeat(sizes % 2 == 0, sizes)


def are_too_close(loci: Ints, placed: bool) -> bool:
    """Two CpGs never start side by side. Rows of either strand do, but even in an island few lie 2 or 3 bases apart."""
    gaps = np.diff(loci)
    adjacent, close = np.sum(gaps == 1), np.sum((gaps == 2) | (gaps == 3))
    if placed:
        return bool(100 * adjacent > len(loci))
    return bool(len(loci) >= _FEWEST_FOR_SPACING and adjacent > 0.1 * len(loci) and close > 0.25 * len(loci))


def lone_rows_stand_out(paired: Bools, methylated: Floats, depth: Floats) -> bool:
    """Whether the rows without the other strand's are unmethylated, and thin coverage does not explain them."""
    lone = ~paired
    if not paired.any() or lone.sum() < 2 or paired.mean() >= LEAST_PAIRED:
        return False
    levels = methylated / np.maximum(depth, 1)
    if np.mean(levels[lone] <= _UNMETHYLATED) < 2 / 3:
        return False
    return bool(np.median(depth[lone]) >= _DEEP or levels[paired].mean() > 2 * levels[lone].mean() + 0.1)
