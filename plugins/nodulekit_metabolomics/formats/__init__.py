"""Tells the vendors' and repositories' layouts apart, and reads each into an `Assay`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nodulekit import InputError
from nodulekit.errors import Problems
from nodulekit.files import read_text
from nodulekit.tables import WORKBOOKS, read_grid
from nodulekit.vocabulary import is_unit
from nodulekit_metabolomics.assay import Assay, same_unit
from nodulekit_metabolomics.formats import biocrates, metabolights, workbench
from nodulekit_metabolomics.formats.workbooks import concentration_sheet

_CELL = r"""["' ]*[\t,;|]["' ]*"""
_MARKS = {
    "mwtab": r"^#METABOLOMICS WORKBENCH",
    "mwtab json": r'"METABOLOMICS WORKBENCH"\s*:',
    "biocrates": r"(Met|Web)IDQ.*\[|^(?=.*(plate|sample)[ _]?bar[ _]?code).*sample[ _]?type",
    "metabolights": r"metabolite.identification",
    "metabolights samples": r"source.name.*sample.name",
    "workbench": rf"""^["' ]*(metabolite[ _]?name|metabolite|samples{_CELL}(class|factors)|factors){_CELL}""",
}
_PER_AMOUNT = re.compile(r"[fpnuµμm]?(mol|g)/.*(cell|g)s?\b.*", re.I)
_READERS = {
    "mwtab": workbench.read_mwtab,
    "mwtab json": workbench.read_mwtab_json,
    "metabolights": metabolights.read_assignments,
    "workbench": workbench.read_data_table,
}


def find_layout(path: Path) -> str | None:
    """None for a ready-made table."""
    if path.suffix.lower() == ".parquet":
        return None
    is_workbook = path.suffix.lower() in WORKBOOKS
    lines = (
        map("\t".join, read_grid(path, concentration_sheet(path), biocrates.HEADERS)[:30])
        if is_workbook
        else read_text(path)[: 1 << 16].splitlines()[:30]
    )
    opening = "\n".join(line[:1000].lstrip("\t,; ") for line in lines)
    return next((layout for layout, mark in _MARKS.items() if re.search(mark, opening, re.I | re.M)), None)


def read_assays(files: Sequence[Path], unit: str | None = None, id_column: str | None = None) -> list[Assay]:
    """Every well of these files, controls included."""
    assays, sheets, problems = [], [], Problems()
    for path in files:
        with problems.gathering():
            layout = find_layout(path)
            if layout == "metabolights samples":
                sheets.append(path)
            elif layout is None:
                raise InputError(
                    f"{path}: is no Biocrates, Workbench or MetaboLights file; give ready-made tables apart"
                )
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
