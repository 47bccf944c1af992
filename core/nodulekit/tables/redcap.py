"""REDCap's exports, raw or labelled. A record is a patient; its events and repeated forms are not."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nodulekit.errors import listed
from nodulekit.tables.names import text_key, whole
from nodulekit.tables.numbers import MISSING
from nodulekit.tables.table import ID_COLUMNS, PATIENT_COLUMNS, SAMPLE_COLUMNS, Table, has_text

PER_FORM = ("complete?", "survey timestamp")
"""A labelled export has these headers once for each form."""

_EVENT = ("redcap_event_name", "Event Name")
_INSTRUMENT = ("redcap_repeat_instrument", "Repeat Instrument")
_INSTANCE = ("redcap_repeat_instance", "Repeat Instance")
_GROUP = ("redcap_data_access_group", "Data Access Group")
_SURVEY = ("redcap_survey_identifier", "Survey Identifier")
_FORM_STATE = re.compile(r"[_ ]complete$", re.IGNORECASE)
_FORM_STATES = {"0", "1", "2", "incomplete", "unverified", "complete"}


def by_record(table: Table) -> Table:
    """An export with a row per record or sample, and without REDCap's own columns. Any other table is as it was."""
    names = list(table.columns)
    event, instrument, instance, group, survey = (
        table.find(*spellings) for spellings in (_EVENT, _INSTRUMENT, _INSTANCE, _GROUP, _SURVEY)
    )
    forms = [name for name in names if _is_form_state(table, name)]
    is_export = event or instrument or instance or group or survey or table.find(*PER_FORM)
    if not (is_export or (forms and table.find("record_id"))):
        return table
    stamps = [table.find(_FORM_STATE.sub("_timestamp", name)) for name in forms]
    own = {event, instrument, instance, survey, *forms, *stamps, *map(table.find, PER_FORM)}
    record = table.find("record_id") or names[0]  # a project may give its first field any name
    if record in own:
        return table
    sample = table.find(*SAMPLE_COLUMNS, "nodule_id", "nodule_no")
    new_names = {group: "site"} if group and not table.find("site") else {}
    if sample and sample != record:
        new_names |= {} if table.find(*PATIENT_COLUMNS) else {record: "patient_id"}
    elif not table.find(*ID_COLUMNS):
        new_names[record] = "record_id"
    kept = table.select([name for name in names if name not in own])
    if event or instance:
        has_own_ids = sample not in (None, record) and "" not in table.text(sample or record)
        kept = kept if has_own_ids else _one_row_each(kept, table, record, event, instance)
    return replace(kept, columns={new_names.get(name, name): cells for name, cells in kept.columns.items()})


def _is_form_state(table: Table, name: str) -> bool:
    if not _FORM_STATE.search(name):
        return False
    return all(text_key(whole(cell)) in _FORM_STATES | MISSING for cell in table.codes(name)[1])


def _one_row_each(kept: Table, export: Table, record: str, event: str | None, instance: str | None) -> Table:
    """A record's rows as one, where they are of one event and no form was filled in twice."""
    records, ids = kept.codes(record)
    if len(ids) == len(kept):
        return kept
    first = np.unique(records, return_index=True)[1]
    if event:
        events, names = export.codes(event)
        if (events != events[first][records]).any():
            why = (
                f"a REDCap export with a row for each {event} ({listed(names)}), and visits are not patients; "
                "export one event"
            )
            return replace(kept, not_samples=why)
    if instance is None:
        return kept
    columns = {}
    for name, cells in kept.columns.items():
        filled = np.flatnonzero(has_text(cells).to_numpy(zero_copy_only=False))
        taken = first.copy()
        taken[records[filled]] = filled
        if not cells.take(filled).equals(cells.take(taken[records[filled]])):
            why = (
                f"a REDCap export in which a record has several values of {name!r}, one for each {instance}; "
                "export one instance of each form, or, if they are nodules, a row for each with its nodule_id"
            )
            return replace(kept, not_samples=why)
        columns[name] = cells.take(pa.array(taken))
    own_line = dict(zip(kept.lines.tolist(), kept.lines[first][records].tolist(), strict=True))
    faults = {own_line[line]: why for line, why in kept.faults.items()}
    return replace(kept, columns=columns, lines=kept.lines[first], faults=faults)
