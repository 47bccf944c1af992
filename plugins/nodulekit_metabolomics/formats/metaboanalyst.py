"""MetaboAnalyst's tables, either way round. Each sample's class follows its name, and is never a predictor."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulekit import wanted_columns
from nodulekit.tables import ID_COLUMNS, Grid, MatrixLayout, Table, read_matrix
from nodulekit.vocabulary import is_unit, name_key, split_unit
from nodulekit_metabolomics.assay import PATIENT, Assay, is_text
from nodulekit_metabolomics.formats.peaks import RAW_SUFFIX, from_matrix, kind_of_run, run_well

_CLASS = (
    r"#?(class|group|sample)?[ _.]?(label|class|group|type)s?|phenotype|condition|diagnosis|outcome|disease|treatment"
    r"|cancer|malignan(t|cy)"
)
_RUN_FACTS = r"batch|(injection[ _.]?|run[ _.]?)?order"
_COVARIATE = re.compile(r"sex|gender|smok.*", re.IGNORECASE)
_METABOLITE_CLASS = re.compile(r"amino ?acid|carnitine|amine|lipid|glycer", re.IGNORECASE)
_IN_COLUMNS = MatrixLayout(
    "a MetaboAnalyst table",
    samples=(rf"(.+?)(?:{RAW_SUFFIX})?",),
    undetected_words=r"n\.?d\.?|n/f",
)


def class_row(rows: Grid) -> str | None:
    """With samples in columns, the name of the row below the header, which holds their classes."""
    filled = [cells for row in rows if len(cells := [cell for cell in row if cell]) > 1]
    widest = max(map(len, filled), default=0)
    filled = [cells for cells in filled if 2 * len(cells) > widest]
    if len(filled) < 3:
        return None
    header, (name, *classes), (_, *values), *_ = filled
    if any(is_unit(cell.strip("()[]")) or _METABOLITE_CLASS.search(cell) for cell in classes):
        return None  # it describes metabolites
    if re.fullmatch(f"{_CLASS}|{_RUN_FACTS}", name, re.IGNORECASE) and name_key(name) != name_key(header[0]):
        return name
    repeats = 1 < len(set(classes)) < len(classes) and len(classes) + 1 >= len(header)
    return name if repeats and is_text(classes) and not any(is_text([cell]) for cell in values) else None


def read_samples_in_columns(path: Path, classes: str) -> Assay:
    matrix = read_matrix(path, replace(_IN_COLUMNS, sample_rows=f"{re.escape(classes)}|{_CLASS}|{_RUN_FACTS}"))
    wells = []
    for at, name in enumerate(matrix.sample_ids):
        details = {key: cells[at] for key, cells in matrix.sample_rows.items()}
        batch = next((cell for key, cell in details.items() if name_key(key) == "batch"), "")
        wells.append(run_well(name, at, details)._replace(plate=batch))
    units = {split_unit(name)[1] for name in matrix.feature_ids}
    assay = from_matrix(matrix, wells, matrix.feature_ids, units.pop() if len(units) == 1 else None)
    return replace(assay, notes=[*assay.notes, f"{path}: has samples in columns; {classes!r} is their class"])


def without_classes(table: Table) -> Table:
    """With samples in rows: the table less its second column, and less the blanks and QCs that this marks."""
    names = list(table.columns)
    if len(names) < 3 or not _holds_classes(table, names):
        return table
    if not table.find(*ID_COLUMNS):
        table = table.rename({names[0]: "sample_id"})
    kinds = list(map(kind_of_run, table.text(names[1])))
    rows = np.flatnonzero([kind == PATIENT for kind in kinds])
    notes = [*table.notes, f"{table.source}: left out {names[1]!r}, which holds the samples' classes"]
    if 0 < len(rows) < len(table):
        notes.append(f"{table.source}: left out {len(table) - len(rows)} blank(s), QC(s) or pool(s)")
        table = table.take(rows)
    return replace(table.select([name for name in table.columns if name != names[1]]), notes=notes)


def _holds_classes(table: Table, names: Sequence[str]) -> bool:
    """By its name, or as the one column of words after the ids."""
    name = names[1]
    if name_key(name) in {name_key(column.name) for column in wanted_columns() or ()}:
        return False
    if re.fullmatch(_CLASS, name, re.IGNORECASE):
        return True
    is_known = name_key(name) in map(name_key, (*ID_COLUMNS, "batch", "site")) or _COVARIATE.fullmatch(name)
    return not is_known and is_text(table.text(name)) and not is_text(table.text(names[2]))
