"""Reads the sample sheet."""

import unicodedata

import numpy as np

from nodulekit.cohort.outcomes import PLAIN_LABELS
from nodulekit.cohort.parts import SampleSheet
from nodulekit.cohort.row_ids import is_numbered
from nodulekit.errors import Problems, listed
from nodulekit.schema.features import Bools, Floats
from nodulekit.tables import ID_COLUMNS, PATIENT_COLUMNS, Table, read_ids
from nodulekit.tables.names import whole
from nodulekit.tables.numbers import MISSING
from nodulekit.vocabulary import text_key

_KNOWN = {"patient_id": PATIENT_COLUMNS, **{name: (name,) for name in ("site", "batch", "split", "fold")}}


def read_sheet(table: Table, labelled: bool = True, problems: Problems | None = None) -> SampleSheet:
    """The sheet; labels are not read unless it is `labelled`.

    All its problems are raised at once. Given `problems`, they go there, and the sound rows are returned.
    """
    found = Problems(f"{table.source}, row {line} {why}" for line, why in table.faults.items())
    id_column = table.require(*ID_COLUMNS)
    ids, labels, sound = None, np.full(len(table), np.nan), ~np.isin(table.lines, list(table.faults))
    with found.gathering():
        ids = read_ids(table)[1]
    ids = ids or table.text(id_column)
    if labelled:
        labels, has_label = _read_labels(table, found)
        sound &= has_label
    names = {own: name for name, spellings in _KNOWN.items() if (own := table.find(*spellings))}
    others = [name for name in table.columns if name in names or name not in (id_column, table.find("label"))]
    columns = {names.get(name, name): table.text(name) for name in others}
    if "fold" in columns:
        columns["fold"] = [whole(unicodedata.normalize("NFKC", cell)) for cell in columns["fold"]]
    for name in {"site", "split", "patient_id"} & set(columns):
        spellings: dict[str, str] = {}
        columns[name] = [spellings.setdefault(whole(cell).casefold(), cell) for cell in columns[name]]
    unknown = [row for row, cell in enumerate(columns.get("patient_id", ())) if text_key(cell) in MISSING]
    if len(unknown) == len(table):
        columns.pop("patient_id", None)
    elif not labelled:  # with nothing to fit, a nodule of no known patient stands alone
        for row in unknown:
            columns["patient_id"][row] = ids[row]
    elif unknown:
        sound[unknown] = False
        found.append(
            f"{table.where(unknown[0], 'patient_id')}: is empty ({len(unknown)} such rows); "
            "give every nodule its patient, so that no patient falls on both sides of a fold"
        )
    sheet = SampleSheet(ids, labels, columns, table.source, numbered=is_numbered(table))
    if not found:
        return sheet
    rows = np.array(sorted({ids[row]: row for row in np.flatnonzero(sound) if ids[row]}.values()), np.int64)
    if problems is None or len(rows) <= 0.75 * len(table):  # with much of it gone, other checks would mislead
        found.raise_any()
    else:
        problems += found
    return sheet.take(rows)


def _read_labels(table: Table, problems: Problems) -> tuple[Floats, Bools]:
    """The labels, and which of them could be read."""
    column = table.require("label")
    codes, texts = table.codes(column)
    keys = [text_key(whole(text)) for text in texts]
    unknown = [code for code, key in enumerate(keys) if key not in PLAIN_LABELS and key not in MISSING]
    if unknown:
        problems.append(
            f"{table.where(int(np.argmax(np.isin(codes, unknown))), column)}: unknown label "
            f"{listed((texts[code] for code in unknown), 10)}; use 0/1, benign/malignant or no/yes"
        )
    return np.array([PLAIN_LABELS.get(key, np.nan) for key in keys], float)[codes], ~np.isin(codes, unknown)
