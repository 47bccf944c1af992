"""Tables that may mix several modalities' columns, or spread one modality's, as a cohort for a scorer."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit.cohort.assemble import assay_of, join_assays
from nodulekit.cohort.cohort import Assay, Cohort, SampleSheet
from nodulekit.cohort.extraction import Job
from nodulekit.cohort.sheet import read_sheet
from nodulekit.errors import InputError, Problems, listed
from nodulekit.features.matching import match_columns, match_ids
from nodulekit.registry import registry, resolve
from nodulekit.schema.card import CardModality, ModelCard
from nodulekit.schema.features import Feature, Features
from nodulekit.schema.study import ModalityConfig, Study
from nodulekit.tables import ID_COLUMNS, PATIENT_COLUMNS, Table, read_ids
from nodulekit.tables.features import NOT_PREDICTORS
from nodulekit.tables.workbooks import cell_text
from nodulekit.vocabulary import name_key
from nodulekit.vocabulary.laboratory import RESULT_COLUMNS, TEST_COLUMNS


def modality_named(name: str, card: ModelCard) -> str | None:
    return next((own for own in card.modalities if name_key(own) == name_key(name)), None)


def table_job(modality: CardModality) -> Job:
    """With its plugin absent or of another version, a modality can still be read from a ready-made table."""
    if modality.plugin not in registry().modalities:
        return Job(registry().modalities["table"], (), {})
    spec, options = registry().modalities[modality.plugin], modality.options or {}
    if spec.version != modality.version:
        options = {key: value for key, value in options.items() if key in resolve(spec.options).model_fields}
    return Job(spec, (), options)


def read_cells(rows: Sequence[Mapping[str, Any]], modality: CardModality, source: str) -> Features:
    """Rows of values by name, all with the same names, through the modality's table reader."""
    names = [name for name in rows[0] if name_key(name) not in NOT_PREDICTORS]
    cells = [
        [str(at), *("" if row[name] is None else cell_text(row[name]) for name in names)] for at, row in enumerate(rows)
    ]
    columns = dict(zip(["sample_id", *names], (pa.array(column) for column in zip(*cells, strict=True)), strict=True))
    return table_job(modality).read(Table(source, columns, np.arange(len(rows)) + 1))


def column_concept(header: str, modality: CardModality) -> str | None:
    """What the modality's reader takes such a column to hold; None if it does not know the name, or the unit."""
    with suppress(InputError):
        return next((column.concept for column in read_cells([{header: None}], modality, header).columns), None)
    return None


def from_tables(tables: Mapping[str, Table], sheet: SampleSheet | None, card: ModelCard) -> Cohort:
    if card.published:
        return from_one_table(_side_by_side(list(tables.values()), sheet), "", card, sheet=sheet)
    named = {own: table for name, table in tables.items() if (own := modality_named(name, card))}
    borrowed = {name: tables[own.assay] for name, own in card.modalities.items() if own.assay and own.assay in tables}
    return _cohort(borrowed | named, sheet, card)


def _cohort(tables: Mapping[str, Table], sheet: SampleSheet | None, card: ModelCard) -> Cohort:
    problems = Problems()
    parts: dict[str, tuple[Assay, str]] = {}
    for name, table in tables.items():
        job, config = table_job(card.modalities[name]), ModalityConfig(level=card.modalities[name].level)
        with problems.gathering():
            parts[name] = (assay_of(job.read(table), job, config), table.source)
    cohort = join_assays(parts, sheet, Study(), problems)
    problems.raise_any()
    return cohort


def _side_by_side(tables: Sequence[Table], sheet: SampleSheet | None) -> Table:
    """Several tables' columns, joined on their ids."""
    if not tables:
        raise InputError("the study has no table to score")
    keyed = [(table, *read_ids(table)) for table in tables]
    sheet = sheet or SampleSheet.unlabelled(list(dict.fromkeys(key for _, _, ids in keyed for key in ids)))
    columns = {"sample_id": pa.array(sheet.sample_ids)}
    faults: dict[int, str] = {}
    for table, id_column, ids in keyed:
        rows = match_ids(sheet.patient_ids if id_column == table.find(*PATIENT_COLUMNS) else sheet.sample_ids, ids)
        if (rows < 0).all():
            raise InputError(f"{table.source}: matches no sample of {sheet.source}; use the same ids in both")
        faults |= {
            row + 2: table.faults[line] for row, line in enumerate(table.lines[rows].tolist()) if line in table.faults
        }
        for name, cells in table.columns.items():
            if name_key(name) not in NOT_PREDICTORS:
                taken = cells.take(pa.array(rows, mask=rows < 0))
                if name in columns and not columns[name].equals(taken):
                    name = f"{name} in {Path(table.source).name}"
                columns[name] = taken
    return Table(" + ".join(table.source for table in tables), columns, np.arange(len(sheet)) + 2, faults)


def from_one_table(
    table: Table, name: str, card: ModelCard, labelled: bool = False, sheet: SampleSheet | None = None
) -> Cohort:
    """A table that may hold the columns of several modalities, and those of the sample sheet."""
    kept = [column for column in table.columns if name_key(column) in NOT_PREDICTORS]
    if sheet is None and not labelled and (listing := _listed_modalities(table, card)):
        return _cohort(dict.fromkeys(listing, table), None, card)
    if sheet is None:
        wanted = [table.require(*ID_COLUMNS), table.find("site"), table.find("batch"), table.find(*PATIENT_COLUMNS)]
        described = table if labelled else table.select([column for column in wanted if column])
        sheet = read_sheet(replace(described, faults={}), labelled)
    shares = share_columns(table, name, card)
    if not shares:
        raise InputError(
            f"{table.source}: has none of the scorer's columns, such as "
            f"{listed(m.features[0].name for m in card.modalities.values())}; `nodulekit inspect` lists them"
        )
    cohort = _cohort({own: table.select([*kept, *names]).rename(names) for own, names in shares.items()}, sheet, card)
    used = {*kept, table.find("label"), *(column for names in shares.values() for column in names)}
    unused, lacking = [c for c in table.columns if c not in used], [m for m in card.modalities if m not in shares]
    notes = [f"{table.source}: found no column of {listed(lacking, 12)}, and ignored {listed(unused)}"]
    return replace(cohort, notes=[*cohort.notes, *notes]) if unused and lacking else cohort


def _listed_modalities(table: Table, card: ModelCard) -> list[str]:
    """The modalities whose plugins can read it as a laboratory's list, with a row per test."""
    if not (table.find(*TEST_COLUMNS) and table.find(*RESULT_COLUMNS)):
        return []
    names = []
    for name, modality in card.modalities.items():
        with suppress(InputError):
            read = table_job(modality).read(table)
            is_list = not set(read.names) & {table.find(*RESULT_COLUMNS)}
            names += [name] if is_list and any(match_columns(modality.features, read.columns)) else []
    return names


def share_columns(table: Table, named: str, card: ModelCard) -> dict[str, dict[str, str]]:
    """Each modality's columns, with any `modality.` prefix taken off. A plugin also gets those that no name claims."""
    dense = {name: modality for name, modality in card.modalities.items() if not modality.records}
    shares: dict[str, dict[str, str]] = {name: {} for name in dense}
    plain = []
    for column in (column for column in table.columns if name_key(column) not in NOT_PREDICTORS):
        prefixed = re.fullmatch(r"(.+?)[.:](.+)", column)
        if prefixed and (owner := modality_named(prefixed[1], card)) in dense:
            shares[owner][column] = prefixed[2]
        else:
            plain.append(column)
    if len(dense) == 1:
        return {name: share | {column: column for column in plain} for name, share in shares.items()}
    offered = [Feature(name=column) for column in plain]
    claims: dict[str, list[str]] = {column: [] for column in plain}
    for name, modality in dense.items():
        wanted = [feature for feature in modality.features if feature.name not in shares[name].values()]
        for at in {at for found in match_columns(wanted, offered) for at in found}:
            claims[plain[at]].append(name)
    preferred = modality_named(named, card)
    for column, owners in claims.items():
        if len(owners) > 1 and preferred not in owners:
            raise InputError(
                f"{table.source}: {column!r} could belong to {listed(owners)}; write it as {owners[0]}.{column}"
            )
        if owners:
            shares[preferred if preferred in owners else owners[0]][column] = column
    unclaimed = {column: column for column, owners in claims.items() if not owners}
    for name, modality in dense.items():
        if unclaimed and len(shares[name]) < len(modality.features) and any(f.concept for f in modality.features):
            read = table_job(modality).read(table.select([table.require(*ID_COLUMNS), *unclaimed]))
            shares[name] |= unclaimed if any(match_columns(modality.features, read.columns)) else {}
    return {name: share for name, share in shares.items() if share}
