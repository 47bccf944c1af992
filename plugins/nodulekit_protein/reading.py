"""Tells the platforms' exports and other protein tables apart, and reads each."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nodulekit import Features, InputError, merge_features
from nodulekit.files import read_text
from nodulekit.tables import WORKBOOKS, Grid, Table, read_opening
from nodulekit_protein.markers import read_markers
from nodulekit_protein.olink.columns import ASSAY, NPX
from nodulekit_protein.olink.files import open_sheet, open_table, sheet_table
from nodulekit_protein.olink.long import Export, read_long
from nodulekit_protein.olink.projects import combine
from nodulekit_protein.options import ProteinOptions
from nodulekit_protein.quality import merged_runs
from nodulekit_protein.vendors import luminex, msd, somascan, spectrometry

_OLINK, _PLAIN = "an Olink export", "a plain table"
_OPENING_ROWS = 200
_IS_ADAT = re.compile(r'^"?\^(HEADER|TABLE_BEGIN)', re.IGNORECASE | re.MULTILINE)
_IS_XPONENT = re.compile(r"\bProgram\W+(xPONENT|Luminex)|\bDataType:", re.IGNORECASE)
_MAY_BE_SPECTROMETRY = re.compile(r"protein.?(group|ids)|genes", re.IGNORECASE)
_DIA_NN_PRECURSORS = "is DIA-NN's report of precursors; give the report.pg_matrix.tsv beside it"
_UNUSABLE = {
    r"\bPrecursor\.Id\b": _DIA_NN_PRECURSORS,
    r"\bLeading (razor )?proteins?\b": "is MaxQuant's table of peptides or sites; give the proteinGroups.txt beside it",
    r"\bRatio [HM]/[LM]\b": "is MaxQuant's result for labelled (SILAC) samples; give a table of one row per sample",
    r"#!\{Type\}": "is a Perseus matrix, whose values may be logged or imputed; give the search's own table",
    r"\bPG\.(ProteinGroups|Quantity)\b": "is Spectronaut's report; give its quantities as a table of a row per sample",
    r"\bRP1 MEDIAN\b": "is in the INTELLIFLEX format; export the run in the xPONENT format",
    r"={5,}\s*Data\b": "holds MSD's raw signals; fit the curves in Discovery Workbench, and export its data table",
    r"\bMTD\s+mzTab-version": "is an mzTab file; give the search's own table of proteins, or one of a row per sample",
}
"""Files that we know and cannot use, by what their first lines hold."""


class _File(NamedTuple):
    source: str
    kind: str
    features: Sequence[Features] = ()
    olink: Sequence[Export] = ()


def extract(files: Sequence[Path], options: ProteinOptions) -> Features:
    return _merged([_read_file(path, options) for path in files], options)


def read_proteins(table: Table, options: ProteinOptions | None = None) -> Features:
    options = options or ProteinOptions()
    return _merged([_read_table(table, "", options)], options)


def _read_file(path: Path, options: ProteinOptions) -> _File:
    source, suffix = str(path), path.suffix.lower()
    if suffix in (".zip", ".parquet"):
        return _read_table(open_table(path), "", options)
    sheet = open_sheet(path) if suffix in WORKBOOKS else None
    opening = read_opening(path) if sheet is None else _as_text(sheet[:_OPENING_ROWS])
    if _IS_ADAT.search(opening):
        if sheet is not None:
            raise InputError(f"{path}: is a SomaScan file that was saved as a workbook; give the .adat file")
        return _File(source, "a SomaScan file", [somascan.read_adat(path, options)])
    if _IS_XPONENT.search(opening):
        text = read_text(path) if sheet is None else _as_text(sheet)
        return _File(source, "a Luminex export", [luminex.read_xponent(text, source, options)])
    for mark, why in _UNUSABLE.items():
        if re.search(mark, opening):
            raise InputError(f"{path}: {why}")
    if _MAY_BE_SPECTROMETRY.search(opening) and (layout := spectrometry.layout_of(path)):
        return _File(source, layout.name, [spectrometry.read_protein_groups(path, layout, options)])
    return _read_table(open_table(path) if sheet is None else sheet_table(sheet, source), opening, options)


def _as_text(sheet: Grid) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(sheet)
    return text.getvalue()


def _read_table(table: Table, opening: str, options: ProteinOptions) -> _File:
    if table.find(*ASSAY):
        return _File(table.source, _OLINK, olink=read_long(table, options))
    if table.find(*NPX) and table.find("Assay"):
        raise InputError(f"{table.source}: has no OlinkID column, and panels share protein names; export it too")
    if table.find("Precursor.Id"):
        raise InputError(f"{table.source}: {_DIA_NN_PRECURSORS}")
    if msd.is_msd(table):
        return _File(table.source, "an MSD table", [msd.read_workbench(table, opening, options)])
    return _File(table.source, _PLAIN, [read_markers(table, options)])


def _merged(files: Sequence[_File], options: ProteinOptions) -> Features:
    first = files[0]
    for other in files:
        if other.kind != first.kind:
            raise InputError(
                f"mixed scales: {first.source} is {first.kind} and {other.source} is {other.kind}; "
                "make them two modalities"
            )
    if first.kind == _OLINK:
        return combine([export for file in files for export in file.olink], _reference(options), options)
    if options.bridge_to:
        raise InputError(f"{first.source}: is not an Olink export, so it cannot be bridged; drop `bridge_to`")
    parts = [features for file in files for features in file.features]
    return merge_features(parts) if first.kind == _PLAIN else merged_runs(parts)


def _reference(options: ProteinOptions) -> list[Export]:
    if options.bridge_to is None:
        return []
    table = open_table(options.bridge_to)
    table.require(*ASSAY)
    return read_long(table, options)
