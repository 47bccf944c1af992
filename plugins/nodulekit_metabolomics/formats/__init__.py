"""Tells the vendors' and repositories' layouts apart, and reads each into an `Assay`."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nodulekit import InputError
from nodulekit.errors import Problems
from nodulekit.tables import WORKBOOKS, Grid, clean, read_grid, read_opening
from nodulekit.vocabulary import is_unit
from nodulekit_metabolomics.assay import Assay, same_unit
from nodulekit_metabolomics.formats import biocrates, metaboanalyst, metabolights, mzmine, mztab, workbench
from nodulekit_metabolomics.formats.workbooks import concentration_sheet

_CELL = r"""["' ]*[\t,;|]["' ]*"""
_MARKS = {
    "mwtab": r"^#METABOLOMICS WORKBENCH",
    "mwtab json": r'"METABOLOMICS WORKBENCH"\s*:',
    "mztab": r"\bmzTab-version\b",
    "mzmine": r"\brow.?(m/z|retention.?time)|\bdatafile:|\bmz_range:m|\.mz(x?ml).* peak (area|height)",
    "ms-dial": r"\bAlignment ID\b.*\bAverage Rt\b",
    "biocrates": r"(Met|Web)IDQ.*\[|^(?=.*(plate|sample)[ _]?bar[ _]?code).*sample[ _]?type",
    "metabolights": r"metabolite.identification",
    "metabolights samples": r"source.name.*sample.name",
    "workbench": rf"""^["' ]*(metabolite[ _]?name|metabolite|samples{_CELL}(class|factors)|factors){_CELL}""",
}
_WORKBENCH_FACTORS = re.compile(rf"""^["' ]*(samples{_CELL})?(class|factors){_CELL}""", re.I | re.M)
_PER_AMOUNT = re.compile(r"[fpnuµμm]?(mol|g)/.*(cell|g)s?\b.*", re.I)
_FIRST_LINES, _LINE_END = 30, 1000


def find_layout(path: Path) -> str | None:
    """None for a ready-made table."""
    if path.suffix.lower() == ".parquet":
        return None
    lines = _first_lines(path)
    opening = "\n".join(_ends_of(line.lstrip("\t,; ")) for line in lines)
    marked = next((layout for layout, mark in _MARKS.items() if re.search(mark, opening, re.I | re.M)), None)
    if marked not in (None, "workbench"):
        return marked
    if marked and _WORKBENCH_FACTORS.search(opening):
        return marked
    return "metaboanalyst" if metaboanalyst.columns_layout(_split(lines)) else marked


def _first_lines(path: Path) -> list[str]:
    if path.suffix.lower() in WORKBOOKS:
        return list(map("\t".join, read_grid(path, concentration_sheet(path), biocrates.HEADERS)[:_FIRST_LINES]))
    return read_opening(path, 1 << 18).splitlines()[:_FIRST_LINES]


def _ends_of(line: str) -> str:
    """The marks stand at a line's start, or at its end if someone turned the columns round."""
    return line if len(line) <= 2 * _LINE_END else line[:_LINE_END] + line[-_LINE_END:]


def _split(lines: list[str]) -> Grid:
    separator = max("\t;,|", key=lambda mark: sum(mark in line for line in lines))
    try:
        rows = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
        return [list(map(clean, row)) for row in rows]
    except csv.Error:
        return []


def _read_metaboanalyst(path: Path) -> Assay:
    layout = metaboanalyst.columns_layout(_split(_first_lines(path)))
    assert layout is not None  # that is how the file was recognised
    return metaboanalyst.read_samples_in_columns(path, layout)


_READERS = {
    "mwtab": workbench.read_mwtab,
    "mwtab json": workbench.read_mwtab_json,
    "metabolights": metabolights.read_assignments,
    "workbench": workbench.read_data_table,
    "mztab": mztab.read_mztab,
    "mzmine": mzmine.read_feature_list,
    "metaboanalyst": _read_metaboanalyst,
}


def read_assays(files: Sequence[Path], unit: str | None = None, id_column: str | None = None) -> list[Assay]:
    """Every well of these files, controls included."""
    assays, sheets, problems = [], [], Problems()
    for path in files:
        with problems.gathering():
            layout = find_layout(path)
            if layout == "metabolights samples":
                sheets.append(path)
            elif layout is None:
                raise InputError(f"{path}: is no vendor's or repository's file; give ready-made tables apart")
            elif layout == "ms-dial":
                raise InputError(f"{path}: is MS-DIAL's alignment table; export the alignment as mzTab-M")
            elif layout == "biocrates":
                assay = biocrates.read_biocrates(path, id_column)
                assays.append(_with_unit(assay, unit, required=True))
            else:
                assays.append(_with_unit(_READERS[layout](path), unit, required=False))
    problems.raise_any()
    if not assays:
        raise InputError(f"{files[0]}: is a MetaboLights sample sheet, with no values; give the m_*.tsv file too")
    for path in sheets:
        assays = [metabolights.describe_samples(assay, path) for assay in assays]
    return assays


def _with_unit(assay: Assay, given: str | None, required: bool) -> Assay:
    if assay.unit and given and not same_unit(assay.unit, given):
        raise InputError(f"{assay.source}: is in {assay.unit}, but unit is set to {given}; remove that option")
    unit = assay.unit or given
    if required and not unit:
        raise InputError(f"{assay.source}: states no unit; give it with, say, --set unit=µM")
    if unit and (required or given) and not (is_unit(unit) or _PER_AMOUNT.fullmatch(unit)):
        raise InputError(f"{assay.source}: unknown unit {unit!r}; use µM, ng/ml, pmol/mg or the like")
    return replace(assay, unit=unit)
