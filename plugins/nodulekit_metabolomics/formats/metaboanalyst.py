"""MetaboAnalyst's tables, either way round. Each sample's class follows its name, and is never a predictor."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulekit import InputError, wanted_columns
from nodulekit.errors import listed
from nodulekit.tables import ID_COLUMNS, Grid, MatrixLayout, Table, read_matrix
from nodulekit.vocabulary import is_unit, name_key, split_unit
from nodulekit_metabolomics.assay import PATIENT, Assay, is_text
from nodulekit_metabolomics.formats.peaks import RAW_SUFFIX, from_matrix, kind_of_run, run_well

_CLASS = (
    r"#?(class|group|sample)?[ _.]?(label|class|group|type)s?|phenotype|condition|diagnosis|outcome|disease|treatment"
    r"|cancer|malignan(t|cy)|(disease[ _.]?)?status"
)
_RUN_FACTS = r"batch|(injection[ _.]?|run[ _.]?)?order"
_SECOND_FACTORS = r"time([ _.]?point)?|subject|sex|gender"
_TELLING_ROWS, _TELLING_CELLS = 8, 100
_DIGIT = re.compile(r"\d")
_COVARIATE = re.compile(r"sex|gender|smok.*", re.IGNORECASE)
_METABOLITE_CLASS = re.compile(r"amino ?acid|carnitine|amine|lipid|glycer", re.IGNORECASE)
_IN_COLUMNS = MatrixLayout(
    "a MetaboAnalyst table",
    samples=(rf"(.+?)(?:{RAW_SUFFIX})?",),
    undetected_words=r"n\.?d\.?|n/f",
)


def columns_layout(rows: Grid) -> MatrixLayout | None:
    """The layout of a table whose first rows show samples in columns, with their classes below their names."""
    widest = max((sum(map(bool, row)) for row in rows), default=0)
    full = [row for row in rows if 2 * sum(map(bool, row)) > widest > 1]
    if len(full) < 3:
        return None
    header, *below = full[:_TELLING_ROWS]
    id_keys = set(map(name_key, ID_COLUMNS))
    named = [at for at, name in enumerate(header) if name_key(name) in id_keys]
    side = named[0] if named else next(at for at, cell in enumerate(below[-1]) if cell)
    samples = [name for at, name in enumerate(header) if name and at != side]
    cells = [(row[side], [cell for at, cell in enumerate(row) if cell and at != side]) for row in below if row[side:]]
    cells = [
        (name, own)
        for name, own in cells
        if name and not any(is_unit(cell.strip("()[]")) for cell in set(own[:_TELLING_CELLS]))
    ]
    if len(cells) < 2 or not _are_classes(*cells[0], [own for _, own in cells[1:]], samples):
        return None
    class_row = r"\s+".join(map(re.escape, cells[0][0].split()))
    sample_rows = f"{class_row}|{_CLASS}|{_SECOND_FACTORS}|{_RUN_FACTS}|units?"
    return replace(_IN_COLUMNS, ids=(header[side],) if header[side] else (), sample_rows=sample_rows)


def _are_classes(name: str, cells: list[str], other_rows: Grid, samples: list[str]) -> bool:
    """By the row's name; else as a few repeated words, or codes, above rows of measurements."""
    if any(map(_METABOLITE_CLASS.search, cells)):
        return False
    if re.fullmatch(f"{_CLASS}|{_RUN_FACTS}", name, re.IGNORECASE):
        return True
    if not 1 < len(set(cells)) < len(cells) == len(samples) or any(is_text([cell]) for cell in other_rows[0]):
        return False
    if is_text(cells):
        return True
    # A patient's row could hold codes too, but patients are numbered, and few metabolites are.
    is_turned = not _DIGIT.search(name) and all(map(_DIGIT.search, samples))
    coded = [all(map(_DIGIT.fullmatch, row)) for row in (cells, *other_rows)]
    return is_turned and coded[0] and not any(coded[1:])


def read_samples_in_columns(path: Path, layout: MatrixLayout) -> Assay:
    matrix = read_matrix(path, layout)
    if not matrix.sample_rows:
        raise InputError(f"{path}: seems to have samples in columns; head the row of their classes `Label`")
    wells = []
    for at, name in enumerate(matrix.sample_ids):
        details = {key: cells[at] for key, cells in matrix.sample_rows.items()}
        batch = next((cell for key, cell in details.items() if name_key(key) == "batch"), "")
        wells.append(run_well(name, at, details)._replace(plate=batch))
    units = {split_unit(name)[1] for name in matrix.feature_ids}
    assay = from_matrix(matrix, wells, matrix.feature_ids, units.pop() if len(units) == 1 else None)
    return replace(
        assay, notes=[*assay.notes, f"{path}: has samples in columns; left out {listed(matrix.sample_rows)}"]
    )


def without_classes(table: Table) -> Table:
    """With samples in rows: the table less the classes beside its ids, and less the blanks and QCs that they mark."""
    names = list(table.columns)
    if len(names) < 3:
        return table
    id_column = table.find(*ID_COLUMNS)
    if id_column == names[-1]:
        names.reverse()
    classes = names[1]
    if not _holds_classes(table, classes, names[2]):
        return table
    rows = np.flatnonzero([kind_of_run(cell) == PATIENT for cell in table.text(classes)])
    notes = [*table.notes, f"{table.source}: left out {classes!r}, which holds the samples' classes"]
    if 0 < len(rows) < len(table):
        notes.append(f"{table.source}: left out {len(table) - len(rows)} blank(s), QC(s) or pool(s)")
        table = table.take(rows)
    table = replace(table.select([name for name in table.columns if name != classes]), notes=notes)
    return table if id_column else table.rename({names[0]: "sample_id"})


def _holds_classes(table: Table, name: str, following: str) -> bool:
    """By its name, or as the one column of words before the numbers."""
    if name_key(name) in {name_key(column.name) for column in wanted_columns() or ()}:
        return False
    if re.fullmatch(_CLASS, name, re.IGNORECASE):
        return True
    is_known = name_key(name) in map(name_key, (*ID_COLUMNS, "batch", "site")) or _COVARIATE.fullmatch(name)
    return not is_known and is_text(table.text(name)) and not is_text(table.text(following))
