"""Gives each row of a lone table an id, and its patient if the table names one."""

import re
from dataclasses import replace

import pyarrow as pa

from nodulekit.cohort.outcomes import is_missing
from nodulekit.errors import InputError
from nodulekit.tables import ID_COLUMNS, PATIENT_COLUMNS, Table
from nodulekit.tables.numbers import looks_numeric
from nodulekit.tables.unit_columns import with_evident_units_applied
from nodulekit.vocabulary import name_key

NUMBERED = "has no column that names each row, so its rows were numbered from 1"
_NUMBER = r"(id|no|nr|num|number|ref|reference|code|identifier|#)"
_OF_A_PATIENT = re.compile(
    rf"(hospital|hosp|nhs|chi|pt|pat|patient|subject|participant|medicalrecord){_NUMBER}|pid|urn"
)
_PT = re.compile(r"Pt\.?")
"""In this letter case alone: PT is a clotting time, and pT a stage."""
_OF_A_ROW = re.compile(
    rf"(study|case|record|serial|s|scan|lab|trial|registry|row|anon|research|sample|){_NUMBER}|case|row|index"
)
_OF_A_NODULE = re.compile(r"(nodule|lesion)(id|ref|reference|code|identifier)")
_PERSONAL = re.compile(
    r"(patient|pt|first|last|sur|fore|full|given|family|)name|initials|dob|dateofbirth|birthdate|address|postcode|zip(code)?"
    r"|(tele)?phone(no|number)?|email|ssn"
)


def identifies(header: str) -> bool:
    """Whether such a column says who or which, so that it is never a predictor."""
    key = name_key(header)
    is_id = key in map(name_key, ID_COLUMNS) or re.search(r"[\s_.](?i:id)$|^(?i:id)[\s_.]|[a-z]ID$", header)
    return bool(is_id) or any(kind.fullmatch(key) for kind in (_OF_A_PATIENT, _OF_A_ROW, _OF_A_NODULE, _PERSONAL))


def lacks_row_ids(table: Table) -> bool:
    """Whether it has no ids, or only those of patients who have several rows."""
    first = table.find(*ID_COLUMNS)
    if first is None:
        return True
    ids = table.text(first)
    is_empty = bool(ids) and not any(ids)
    return is_empty or (first == table.find(*PATIENT_COLUMNS) and len(set(ids)) < len(ids))


def with_row_ids(table: Table, ids: str | None = None, patients: str | None = None) -> Table:
    """With `sample_id`, and `patient_id` if known, from the columns given or else found. No other column is changed."""
    first = table.find(*ID_COLUMNS)
    if (not first and _lacks_header(table)) or (table.not_samples and not ids):
        table.require(*ID_COLUMNS)  # raises, and says what is wrong with the layout
    if not len(table):
        raise InputError(f"{table.source}: has a header and no rows; export it again")
    if first and not any(table.text(first)):  # as an empty first column is read
        return with_row_ids(table.select([name for name in table.columns if name != first]), ids, patients)
    patients = patients or table.find(*PATIENT_COLUMNS) or _patient_column(table)
    if ids is None and first and first != patients:
        ids = first
    if ids is None:
        candidates = [patients, _complete(table, _OF_A_NODULE), _complete(table, _OF_A_ROW)]
        ids = next((name for name in candidates if name and len(set(table.text(name))) == len(table)), None)
    cells = table.columns[ids] if ids else pa.array(map(str, range(1, len(table) + 1)), pa.string())
    own = {"sample_id": cells} | ({"patient_id": table.columns[patients]} if patients else {})
    taken = set(map(name_key, own))
    others = {name: column for name, column in table.columns.items() if name_key(name) not in taken}
    notes = [*table.notes] if ids else [*table.notes, f"{table.source}: {NUMBERED}"]
    named = replace(table, columns=own | others, notes=notes, not_samples="")
    return named if first else with_evident_units_applied(named)


def is_numbered(table: Table) -> bool:
    return any(note.endswith(NUMBERED) for note in table.notes)


def _lacks_header(table: Table) -> bool:
    return len(table.columns) < 2 or 2 * sum(map(looks_numeric, table.columns)) >= len(table.columns)


def _patient_column(table: Table) -> str | None:
    """One with no empty cell; or else one that repeats a patient, since its gaps must not cost the grouping."""
    names = [name for name in table.columns if _OF_A_PATIENT.fullmatch(name_key(name)) or _PT.fullmatch(name)]
    filled = {name: [text for text in table.text(name) if not is_missing(text)] for name in names}
    complete = [name for name, cells in filled.items() if len(cells) == len(table)]
    repeating = [name for name, cells in filled.items() if len(set(cells)) < len(cells)]
    return next(iter(complete or repeating), None)


def _complete(table: Table, kind: re.Pattern[str]) -> str | None:
    """The first column of this kind that has no empty cell."""
    found = (name for name in table.columns if kind.fullmatch(name_key(name)))
    return next((name for name in found if not any(map(is_missing, table.text(name)))), None)
