"""Parts a spreadsheet into a sample sheet and a table per modality, or says what the user must settle first."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nodulekit.cohort import outcomes, sorting
from nodulekit.cohort.hindsight import is_named_for_afterwards, late_columns
from nodulekit.cohort.outcomes import Classes
from nodulekit.cohort.row_ids import identifies, with_row_ids
from nodulekit.cohort.spreadsheet import Spreadsheet
from nodulekit.errors import InputError, listed
from nodulekit.schema.features import Feature, Floats
from nodulekit.schema.study import ColumnRoles
from nodulekit.tables import Table, read_features
from nodulekit.tables.features import NOT_PREDICTORS
from nodulekit.vocabulary import name_key

_DESIGN = ("sample_id", "patient_id", "site", "batch", "split", "fold")
_SITES = ("site", "centre", "center", "hospital", "institution", "study_site", "study_centre", "study_center")
_REMARKS = re.compile(r"(comment|note|remark)s?|freetext")
_MOST_LEVELS = 30
"""A column of text with more values, few of which recur, is free text or dates."""
_MOST_VALUES_SHOWN = 60


class Parts(NamedTuple):
    sheet: Table
    modalities: dict[str, Table]
    """Under the table's own headers."""
    notes: list[str]
    question: str | None
    """What the user has still to settle. Until then, these are only the parts that the proposal would give."""


@dataclass(frozen=True)
class _Outcome:
    column: str
    cells: Sequence[str]
    counts: Counter[str]
    classes: Classes
    """As stated; or as proposed, if the user has still to agree."""
    stated: Classes
    is_settled: bool

    @property
    def labels(self) -> Floats:
        """Two codes of unknown meaning still show which columns follow them."""
        values = list(self.counts)
        is_coded = not self.classes.has_both and len(values) == 2
        return outcomes.labels_of(self.cells, Classes(values[:1], values[1:], []) if is_coded else self.classes)


def for_training(spreadsheet: Spreadsheet) -> Parts:
    table, roles = _read(spreadsheet, {})
    outcome = _outcome(table, roles, spreadsheet)
    spoken_for = {outcome.column, roles.id, roles.patient, *roles.exclude, *roles.subgroups}
    keys = _key_columns(table)
    spoken_for |= {*map(table.find, _DESIGN), *keys}
    chosen = [name for names in roles.modalities.values() for name in names]
    free = [name for name in chosen or table.columns if name not in spoken_for]
    units = sorting.unit_columns(table.select(free))
    named = [name for name in free if name not in units and name_key(name) not in NOT_PREDICTORS]
    columns, values = _as_features(
        table, [name for name in named if chosen or name in roles.confirm or not identifies(name)]
    )
    late = {name: why for name, why in late_columns(columns, values, outcome.labels) if name not in roles.confirm}
    question = _questions(spreadsheet, table.source, outcome, late) if late or not outcome.is_settled else None
    homes = roles.modalities or _sorted(columns, values, units, roles.confirm)
    usable = set(free) - set(late)
    modalities = {name: kept for name, names in homes.items() if (kept := [own for own in names if own in usable])}
    rows = np.flatnonzero(~np.isnan(outcome.labels))
    if question and not (modalities and len(rows)):
        raise InputError(question)
    if not modalities:
        raise InputError(f"{table.source}: no column is left to predict from; add some, or exclude fewer")
    used = {name for names in modalities.values() for name in names}
    sheet = _sheet(table, outcome, [*roles.subgroups, *filter(None, map(table.find, spreadsheet.compared))])
    notes = [*table.notes, *_outcome_notes(table.source, outcome, roles), *_column_notes(table, roles, modalities)]
    notes += [f"{table.source}: took the {what} from {name!r}" for name, what in keys.items()]
    if unused := [name for name in table.columns if name not in {*used, *spoken_for}]:
        why = "no modality lists them" if chosen else "they are ids, dates, free text or empty"
        notes.append(f"{table.source}: left out the columns {listed(unused, 12)}, since {why}")
    classed = replace(table, notes=()).take(rows)
    tables = {name: classed.select(["sample_id", *names]) for name, names in modalities.items()}
    return Parts(sheet.take(rows), tables, notes, question)


def for_scoring(
    spreadsheet: Spreadsheet, rename: Mapping[str, str], labelled: bool
) -> tuple[Table, Table | None, list[str]]:
    """The columns that a scorer may take; if `labelled`, the sample sheet; and notes."""
    table, roles = _read(spreadsheet, rename, may_lack=("exclude", "confirm", "subgroups", "modalities"))
    offered = table.select([name for name in table.columns if name not in roles.exclude])
    if not labelled:
        return offered, None, []
    outcome = _outcome(table, roles, spreadsheet)
    if not outcome.is_settled:
        raise InputError(_questions(spreadsheet, table.source, outcome, {}))
    others = [name for name in offered.columns if name not in (outcome.column, roles.id, roles.patient)]
    subgroups = [name for name in others if not identifies(name)]
    if roles.label:  # a hospital's own sheet, in which the audit would take a follow-up time for a shortcut
        subgroups = [name for name in subgroups if name in roles.subgroups or not is_named_for_afterwards(name)]
    sheet = _sheet(table, outcome, [*subgroups, *filter(None, map(table.find, spreadsheet.compared))])
    offered = offered.select([name for name in offered.columns if name != outcome.column])
    return offered, sheet, list(_outcome_notes(table.source, outcome, roles))


def _read(
    spreadsheet: Spreadsheet, rename: Mapping[str, str], may_lack: Sequence[str] = ()
) -> tuple[Table, ColumnRoles]:
    """The table with ids, and the roles with its columns as it spells them."""
    table, stated = spreadsheet.read().rename(rename), spreadsheet.roles
    if "site" not in map(name_key, stated.exclude):
        table = sorting.with_lobes_named(table)

    def spelt(key: str, names: Iterable[str]) -> list[str]:
        found = [own for name in names for own in _columns_named(table, name, required=key not in may_lack)]
        return list(dict.fromkeys(found))

    update: dict[str, object] = {key: spelt(key, getattr(stated, key)) for key in ("exclude", "confirm", "subgroups")}
    update |= {key: spelt(key, [name])[0] for key in ("label", "id", "patient") if (name := getattr(stated, key))}
    update["modalities"] = {name: spelt("modalities", names) for name, names in stated.modalities.items()}
    roles = stated.model_copy(update=update)
    # An excluded `fold` or `Patient ID` is not used in any way.
    unused = [
        name for name in roles.exclude if name_key(name) in NOT_PREDICTORS and name not in (roles.id, roles.patient)
    ]
    table = with_row_ids(table.select([name for name in table.columns if name not in unused]), roles.id, roles.patient)
    site = table.find(*_SITES)
    claimed = {
        *roles.exclude,
        *roles.confirm,
        *roles.subgroups,
        *(n for names in roles.modalities.values() for n in names),
    }
    return (table.rename({site: "site"}) if site and site not in claimed else table), roles


def _key_columns(table: Table) -> dict[str, str]:
    """The table's own columns that became the ids or the patients, and which."""
    return {
        name: what
        for key, what in (("sample_id", "ids"), ("patient_id", "patients"))
        for name, cells in table.columns.items()
        if name not in _DESIGN and cells is table.columns.get(key)
    }


def _columns_named(table: Table, name: str, required: bool) -> list[str]:
    """The column of this name; or several, if it is a list with commas."""
    if found := table.find(name):
        return [found]
    several = [table.find(part.strip()) for part in name.split(",")]
    if required and not all(several):
        close = get_close_matches(name, list(table.columns), 1)
        mend = f"did you mean {close[0]!r}?" if close else f"it has {listed(table.columns, 20)}"
        raise InputError(f"{table.source}: has no column {name!r}; {mend}")
    return [column for column in several if column]


def _outcome(table: Table, roles: ColumnRoles, spreadsheet: Spreadsheet) -> _Outcome:
    column = named = roles.label or table.find("label")
    if column is None:
        known = sorting.concepts_of(list(table.columns))
        column = outcomes.likely_outcome(
            table, [name for name in table.columns if not (name in known or identifies(name))]
        )
    if column is None:
        raise InputError(
            f"{table.source}: no column is called label; it has {listed(list(table.columns)[1:], 30)}. "
            f"With the outcome's column in place of COLUMN, {spreadsheet.restated({'label': 'COLUMN'})}"
        )
    cells = table.text(column)
    counts = outcomes.count_values(cells)
    stated = outcomes.stated_classes(column, counts, roles.malignant, roles.benign)
    is_plain = all(map(outcomes.is_missing, stated.neither))
    # A cohort for evaluation may lack a class; one whose every value is plain leaves nothing to ask.
    is_mapped = stated.has_both and bool(roles.malignant or roles.benign)
    proposed = outcomes.proposed_classes(stated)
    is_misspelt = bool(_absent_values(roles, counts)) and proposed != stated
    is_settled = bool(named) and (is_plain or is_mapped) and not is_misspelt
    return _Outcome(column, cells, counts, stated if is_settled else proposed, stated, is_settled)


def _absent_values(roles: ColumnRoles, counts: Counter[str]) -> list[str]:
    present = set(map(outcomes.value_key, counts))
    named = outcomes.named_values([*roles.malignant, *roles.benign], counts)
    return [text for text in named if outcomes.value_key(text) not in present]


def _as_features(table: Table, names: Sequence[str]) -> tuple[list[Feature], Floats]:
    """Each column on its own terms, with the concept of its header. Dates count as empty."""
    plain = {str(at): name for at, name in enumerate(names)}  # so that no header is taken for another's unit
    cells = {"sample_id": pa.array(map(str, range(len(table))), pa.string())}
    read = read_features(
        Table(table.source, cells | {key: table.columns[name] for key, name in plain.items()}, table.lines)
    )
    concepts = sorting.concepts_of(names)
    columns = [Feature(name=name, concept=concepts.get(name)) for name in names]
    values = np.full((len(table), len(names)), np.nan)
    for column, own in zip(read.columns, read.matrix.T, strict=True):
        at = int(column.name)
        columns[at], values[:, at] = columns[at].model_copy(update={"categories": column.categories}), own
    return columns, values


def _sorted(
    columns: Sequence[Feature], values: Floats, units: dict[str, str], confirmed: Sequence[str]
) -> dict[str, list[str]]:
    homes = {
        column.name: sorting.modality_of(column, own)
        for column, own in zip(columns, values.T, strict=True)
        if column.name in confirmed or _can_predict(column, own)
    }
    for name, owner in units.items():
        concept = sorting.concepts_of([owner]).get(owner) if owner else None
        homes[name] = homes.get(owner) or (sorting.modality_of_concept(concept) if concept else sorting.CT)
    return {home: [name for name in homes if homes[name] == home] for home in sorted(set(homes.values()))}


def _can_predict(column: Feature, values: Floats) -> bool:
    """Free text would put patients' words into the scorer, and a row counter often follows the outcome."""
    filled = values[~np.isnan(values)]
    if column.concept or not len(filled):
        return bool(len(filled))
    if column.categories is None:
        return not (np.diff(values) == 1).all()
    levels = len(column.categories)
    is_free_text = (levels > _MOST_LEVELS and 10 * levels > len(filled)) or 2 * levels > len(filled)
    return not is_free_text and not _REMARKS.fullmatch(name_key(column.name))


def _sheet(table: Table, outcome: _Outcome, others: Sequence[str]) -> Table:
    names = dict.fromkeys([*filter(None, map(table.find, _DESIGN)), *others])
    columns = {name: table.columns[name] for name in names if name_key(name) != "label"}
    labels = pa.array([None if np.isnan(label) else f"{label:.0f}" for label in outcome.labels], pa.string())
    return replace(table, columns=columns | {"label": labels})


def _questions(spreadsheet: Spreadsheet, source: str, outcome: _Outcome, late: dict[str, str]) -> str:
    """One message with all that the user must settle, and the way to say it."""
    lines: list[str] = []
    added: dict[str, str | Sequence[str]] = {}
    if not outcome.is_settled:
        lines += _about_values(outcome)
        if absent := _absent_values(spreadsheet.roles, outcome.counts):
            lines.append(f"No row has {listed(absent)}. Correct or remove what you gave, or add the values proposed.")
        added |= {} if spreadsheet.roles.label else {"label": outcome.column}
        added |= _mapping(outcome, spreadsheet.roles)
    if late:
        lines.append("These columns look known only after the diagnosis, so a model must not use them:")
        lines += [f"  {name!r}: {why}" for name, why in late.items()]
        option = "--confirm in place of its --exclude" if spreadsheet.command else "it under confirm and not exclude"
        lines.append(f"If one is in fact known when the nodule is found, give {option}.")
        added["exclude"] = list(late)
    start = "If that is right" if outcome.classes.has_both else "With each class's values in place of VALUE,..."
    return f"{source}: " + "\n".join([*lines, f"{start}, {spreadsheet.restated(added)}"])


def _about_values(outcome: _Outcome) -> Iterator[str]:
    yield f"say which values of {outcome.column!r} are malignant and which benign. Check this proposal:"
    for title, values in zip(("malignant", "benign", "left out"), outcome.classes, strict=True):
        yield from (f"  {title:<9} {outcome.counts[text]:>6,}  {text}" for text in values[:_MOST_VALUES_SHOWN])
        if len(values) > _MOST_VALUES_SHOWN:
            yield f"  {title:<9} and {len(values) - _MOST_VALUES_SHOWN:,} more values"
    if empty := len(outcome.cells) - outcome.counts.total():
        yield f"  {'left out':<9} {empty:>6,}  (empty)"
    if outcome.classes.neither:
        yield "The rows of a value that is left out are not used. Add it to a class if you know which it is."


def _mapping(outcome: _Outcome, roles: ColumnRoles) -> dict[str, Sequence[str]]:
    """The values to add to each class. Once a class has any, its plain values must be named too."""
    if outcome.stated.has_both and all(map(outcomes.is_missing, outcome.stated.neither)):
        return {}
    added: dict[str, Sequence[str]] = {}
    for key in ("malignant", "benign"):
        named = getattr(outcome.stated, key) if getattr(roles, key) else ()
        proposed = getattr(outcome.classes, key)
        added[key] = [text for text in proposed if text not in named] if proposed else ["VALUE,..."]
    return added


def _outcome_notes(source: str, outcome: _Outcome, roles: ColumnRoles) -> Iterator[str]:
    def counted(values: Sequence[str]) -> str:
        shown = ", ".join(f"{text!r} ({outcome.counts[text]:,})" for text in values[:_MOST_VALUES_SHOWN])
        return shown + (" and others" if len(values) > _MOST_VALUES_SHOWN else "")

    malignant, benign, neither = outcome.classes
    if roles.malignant or roles.benign:
        yield f"{source}: in {outcome.column!r}, malignant is {counted(malignant)}; benign is {counted(benign)}"
    if left_out := int(np.isnan(outcome.labels).sum()):
        empty = len(outcome.cells) - outcome.counts.total()
        which = ", ".join(filter(None, [counted(neither), f"empty ({empty:,})" if empty else ""]))
        yield f"{source}: left out {left_out:,} row(s) whose {outcome.column!r} is of neither class: {which}"
    if absent := _absent_values(roles, outcome.counts):
        yield f"{source}: no row has {listed(absent)} in {outcome.column!r}; check the spelling"


def _column_notes(table: Table, roles: ColumnRoles, modalities: dict[str, list[str]]) -> Iterator[str]:
    if not roles.modalities:
        shown = "; ".join(f"{name}: {listed(names, 8)}" for name, names in modalities.items())
        yield f"{table.source}: its columns were sorted as {shown}. `nodulekit init` writes this down for editing"
    if roles.exclude:
        yield f"{table.source}: excluded {listed(roles.exclude, 12)}"
    if roles.confirm:
        yield f"{table.source}: the analyst confirmed that {listed(roles.confirm, 12)} is known before the diagnosis"
