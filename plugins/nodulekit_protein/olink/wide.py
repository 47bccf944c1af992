"""Olink's wide sheet, a row per sample between labelled header and footer rows, as the long table."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from nodulekit import InputError
from nodulekit.schema import Ints
from nodulekit.tables import HEADER_SEARCH_ROWS, Grid, Table
from nodulekit.vocabulary import spelling_key
from nodulekit_protein.olink.columns import OLINK_ID

_PER_ASSAY = {
    "olinkid": "OlinkID",
    "assay": "Assay",
    "uniprotid": "UniProt",
    "uniprot": "UniProt",
    "panel": "Panel",
    "unit": "Unit",
    "lod": "LOD",
    "maxlod": "MaxLOD",
    "platelod": "PlateLOD",
    "lowestquantifiablelevel": "PlateLQL",
    "lloq": "LLOQ",
    "uloq": "ULOQ",
    "assaywarning": "Assay_Warning",
    "missingdatafreq": None,
    "normalization": None,
    "normalisation": None,
}
"""The long column for each row's label. A label may repeat, once per plate."""
_PER_SAMPLE = {
    "plateid": "PlateID",
    "qcwarning": "QC_Warning",
    "sampleqc": "QC_Warning",
    "sampletype": "SampleType",
}
_SCALES = {"npxdata": "NPX", "quantifieddata": "QuantifiedValue", "ctdata": "Ct"}


def is_wide(grid: Grid) -> bool:
    return any(
        any(map(OLINK_ID.fullmatch, row)) and "olinkid" in map(spelling_key, row) for row in grid[:HEADER_SEARCH_ROWS]
    )


def lengthen(grid: Grid, source: str) -> Table:
    width = max(map(len, grid))
    sheet = np.array([row + [""] * (width - len(row)) for row in grid], object)
    filled = sheet != ""
    top, sheet = filled.any(axis=1).argmax(), sheet[:, filled.any(axis=0).argmax() :]  # it may not start at A1
    labels = [spelling_key(label) for label in sheet[:, 0]]
    if "olinkid" not in labels:
        raise InputError(
            f"{source}: is a wide Olink sheet whose columns were moved; "
            "put the column of labels and sample ids first, or export it again"
        )
    if labels.count("olinkid") != 1:
        raise InputError(
            f"{source}: needs one OlinkID row, and has {labels.count('olinkid')}; save one export per file"
        )
    ids = labels.index("olinkid")
    assays = np.flatnonzero([bool(OLINK_ID.fullmatch(cell)) for cell in sheet[ids]])
    rows, notes = _sample_rows(sheet, labels, assays, source)
    described = {label: sheet[labels.index(label)] for label in ("assay", "panel") if label in labels}
    names, panels = (described.get(label, np.full(sheet.shape[1], "")) for label in ("assay", "panel"))
    beside = {
        column: places
        for column in set(_PER_SAMPLE.values())
        if (places := _panel_columns(names, panels, assays, column)) is not None
    }
    scale = next(
        (label for label in labels[:ids] if label in _SCALES),
        "quantifieddata" if "unit" in labels else "npxdata",
    )
    everywhere = np.ones(len(assays), np.int64)
    cells = {
        "SampleID": _gather(sheet, rows[:, None], 0 * everywhere),
        **{column: _gather(sheet, rows[:, None], places) for column, places in beside.items()},
        _SCALES[scale]: pa.array(sheet[np.ix_(rows, assays)].ravel(), pa.string()),
    }
    for column in {_PER_ASSAY[label] for label in labels if _PER_ASSAY.get(label)}:
        first, *others = [at for at, label in enumerate(labels) if _PER_ASSAY.get(label) == column]
        applies = np.full((len(rows), len(assays)), first)
        if others and (plates := beside.get("PlateID")) is not None:
            for row in others:
                applies[(sheet[np.ix_(rows, plates)] == sheet[row, plates]) & (sheet[row, plates] != "")] = row
        cells[str(column)] = _gather(sheet, applies, assays)
    if labels[top] not in (*_PER_ASSAY, *_SCALES):
        cells["Project"] = _gather(sheet, top + 0 * rows[:, None], 0 * everywhere)
    return Table(source, cells, np.repeat(rows + 1, len(assays)), notes=notes)


def _sample_rows(sheet: np.ndarray, labels: list[str], assays: Ints, source: str) -> tuple[Ints, list[str]]:
    below = range(labels.index("olinkid") + 1, len(sheet))
    rows = [row for row in below if labels[row] not in _PER_ASSAY and any(sheet[row])]
    footer = next((row for row in below if labels[row] in _PER_ASSAY and rows and row > rows[0]), len(sheet))
    others = np.setdiff1d(np.arange(1, sheet.shape[1]), assays)
    # Below the footer's start, a row is a sample only if it has a plate or a QC result.
    samples = [
        row
        for row in rows
        if (any(sheet[row, 1:]) if sheet[row, 0] else any(sheet[row, assays]))
        and (row < footer or any(sheet[row, others]))
    ]
    if not samples:
        raise InputError(f"{source}: has no sample below its OlinkID row; export it again")
    ignored = sum(bool(sheet[row, 0]) for row in rows) - sum(bool(sheet[row, 0]) for row in samples)
    notes = [f"{source}: ignored {ignored} row(s) that hold no sample's values"] if ignored else []
    return np.array(samples), notes


def _panel_columns(names: Sequence[str], panels: Sequence[str], assays: Ints, wanted: str) -> Ints | None:
    """For each assay, the sheet's column that has its panel's plate, QC result or sample type."""
    found = {
        _panel_key(panels[at]): at for at, name in enumerate(names) if _PER_SAMPLE.get(spelling_key(name)) == wanted
    }
    if not found:
        return None
    places = [found.get(_panel_key(panels[at]), max(found.values()) if len(found) == 1 else -1) for at in assays]
    if -1 in places:
        raise InputError(f"the panel {panels[assays[places.index(-1)]]!r} has no {wanted} column; export it again")
    return np.array(places)


def _panel_key(panel: str) -> str:
    return spelling_key(re.sub(r"\(.*\)", "", panel))


def _gather(sheet: np.ndarray, rows: Ints, columns: Ints) -> pa.Array:
    """`sheet[rows, columns]`, flat, with each of the sheet's cells stored once."""
    used_rows, used_columns = np.unique(rows), np.unique(columns)
    indices = np.searchsorted(used_rows, rows) * len(used_columns) + np.searchsorted(used_columns, columns)
    texts = pa.array(sheet[np.ix_(used_rows, used_columns)].ravel(), pa.string())
    return pa.DictionaryArray.from_arrays(indices.ravel().astype(np.int32), texts)
