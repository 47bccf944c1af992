"""Tables that may mix several modalities' columns, or spread one modality's, as a cohort for a scorer."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit.cohort.assemble import assay_of, join_assays
from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.extraction import Job
from nodulekit.cohort.parts import Assay, SampleSheet
from nodulekit.cohort.row_ids import lacks_row_ids, with_row_ids
from nodulekit.cohort.sheet import read_sheet
from nodulekit.cohort.sorting import with_lobes_named
from nodulekit.errors import InputError, Problems, listed
from nodulekit.features.further_columns import descriptions, not_features
from nodulekit.features.matching import match_columns
from nodulekit.features.merging import merge_features
from nodulekit.registry import registry, resolve
from nodulekit.schema.card import CardModality, ModelCard
from nodulekit.schema.features import Feature, Features
from nodulekit.schema.specs import Modality
from nodulekit.schema.study import ModalityConfig, Study
from nodulekit.tables import ID_COLUMNS, PATIENT_COLUMNS, Table
from nodulekit.tables.features import NOT_PREDICTORS
from nodulekit.tables.workbooks import cell_text
from nodulekit.vocabulary import name_key
from nodulekit.vocabulary.laboratory import RESULT_COLUMNS, TEST_COLUMNS


def modality_named(name: str, card: ModelCard) -> str | None:
    return next((own for own in card.modalities if name_key(own) == name_key(name)), None)


def table_job(modality: CardModality) -> Job:
    """With its plugin absent or of another version, a modality can still be read from a ready-made table."""
    if modality.plugin not in registry().modalities:
        return Job(registry().modalities["table"], (), {}, wanted=modality.columns)
    spec, options = registry().modalities[modality.plugin], modality.options or {}
    if spec.version != modality.version:
        options = {key: value for key, value in options.items() if key in resolve(spec.options).model_fields}
    return Job(spec, (), options, wanted=modality.columns)


def table_of_rows(rows: Sequence[Mapping[str, Any]], source: str) -> Table:
    """Rows of values by name, all with the same names. Their ids are their positions."""
    columns = {"sample_id": pa.array(map(str, range(len(rows))), pa.string())}
    for name in rows[0]:
        if name_key(name) not in NOT_PREDICTORS:
            columns[name] = pa.array([None if row[name] is None else cell_text(row[name]) for row in rows], pa.string())
    return Table(source, columns, np.arange(len(rows)) + 1)


def read_cells(rows: Sequence[Mapping[str, Any]], modality: CardModality, source: str) -> Features:
    return table_job(modality).read(table_of_rows(rows, source))


def column_concept(header: str, modality: CardModality) -> str | None:
    """What the modality's reader takes such a column to hold; None if it does not know the name, or the unit."""
    with suppress(InputError):
        return next((column.concept for column in read_cells([{header: None}], modality, header).columns), None)
    return None


def _spec_of(name: str, plugin: str | None) -> Modality:
    plugin = plugin or name.lower()
    return registry().modalities[plugin if plugin in registry().modalities else "table"]


def measures_of(name: str, plugin: str | None = None) -> tuple[str, ...]:
    """The concepts that a study's modality can give to any scorer, as a CT gives a diameter."""
    return _spec_of(name, plugin).measures


def from_tables(tables: Mapping[str, Table], sheet: SampleSheet | None, card: ModelCard) -> Cohort:
    """Tables by the names of their modalities."""
    if card.published:
        return for_formula([(name, None, table) for name, table in tables.items()], sheet, card)
    named = {own: table for name, table in tables.items() if (own := modality_named(name, card))}
    borrowed = {name: tables[own.assay] for name, own in card.modalities.items() if own.assay and own.assay in tables}
    jobs = {name: (table_job(card.modalities[name]), table) for name, table in (borrowed | named).items()}
    for name, table in tables.items():
        if measures_of(name) and all(table is not used for _, used in jobs.values()):
            jobs[name] = Job(registry().modalities[name.lower()], (), {}), table
    return _cohort(jobs, sheet, card)


def _cohort(jobs: Mapping[str, tuple[Job, Table]], sheet: SampleSheet | None, card: ModelCard) -> Cohort:
    problems = Problems()
    parts: dict[str, tuple[Assay, str]] = {}
    for name, (job, table) in jobs.items():
        config = ModalityConfig(level=card.modalities[name].level if name in card.modalities else None)
        with problems.gathering():
            parts[name] = (assay_of(job.read(table), job, config), table.source)
    cohort = join_assays(parts, sheet, Study(), problems)
    problems.raise_any()
    return cohort


def for_formula(tables: Sequence[tuple[str, str | None, Table]], sheet: SampleSheet | None, card: ModelCard) -> Cohort:
    """A published formula takes its columns from all of a study's tables, each with its modality's name and plugin.

    The measures in a table of CT features stay apart, as those of a scan do.
    """
    [(name, modality)] = card.modalities.items()
    job = table_job(modality)
    tables = sorted(tables, key=lambda named: name_key(named[0]) != name_key(name))
    parts = {}
    of_scans: dict[str, str] = {}
    for own, plugin, table in tables:
        features, spec = job.read(table), _spec_of(own, plugin)
        matched = {at for found in match_columns(modality.columns, features.columns) for at in found}
        if matched:
            level = "patient" if features.by_patient else spec.level
            parts[table.source] = Assay(features.select(sorted(matched)), spec.name, level=level), table.source
            of_scans |= {table.source: own} if spec.measures else {}
    problems = Problems()
    cohort = join_assays(parts, sheet, Study(), problems)
    problems.raise_any()
    assays = {own: cohort.assays[source] for source, own in of_scans.items()}
    stated = [_without_measures(assay) for assay in cohort.assays.values()]
    if stated := [features for features in stated if features.columns]:
        assays[name] = Assay(merge_features(stated, twice="flag"), job.spec.name, job.spec.version)
    return replace(cohort, assays=assays)


def _without_measures(assay: Assay) -> Features:
    measures, columns = measures_of(assay.plugin), assay.features.columns
    return assay.features.select([at for at, column in enumerate(columns) if column.concept not in measures])


def from_one_table(
    table: Table, name: str, card: ModelCard, labelled: bool = False, sheet: SampleSheet | None = None
) -> Cohort:
    """A table that may hold the columns of several modalities, and those of the sample sheet."""
    if sheet is None and not labelled:
        table = with_lobes_named(table)
    if sheet is None and lacks_row_ids(table) and not _listed_modalities(table, card):
        table = with_row_ids(table)
    further = not_features(table)
    kept = [*(column for column in table.columns if name_key(column) in NOT_PREDICTORS), *further]
    if (
        sheet is None
        and not labelled
        and (whole := _record_modalities(table, name, card) or _listed_modalities(table, card))
    ):
        return _cohort({own: (table_job(card.modalities[own]), table) for own in whole}, None, card)
    if sheet is None:
        wanted = [table.require(*ID_COLUMNS), table.find("site"), table.find("batch"), table.find(*PATIENT_COLUMNS)]
        of_sheet = table if labelled else table.select([column for column in wanted if column])
        sheet = read_sheet(replace(of_sheet, faults={}), labelled)
    shares = share_columns(table.select([column for column in table.columns if column not in further]), name, card)
    if not shares:
        raise InputError(
            f"{table.source}: has none of the scorer's columns, such as "
            f"{listed(m.features[0].name for m in card.modalities.values())}; `nodulekit inspect` lists them"
        )
    tables = {own: table.select([*kept, *names]).rename(names) for own, names in shares.items()}
    cohort = _cohort({own: (table_job(card.modalities[own]), share) for own, share in tables.items()}, sheet, card)
    used = {*kept, table.find("label"), *(column for names in shares.values() for column in names)}
    unused, lacking = [c for c in table.columns if c not in used], [m for m in card.modalities if m not in shares]
    notes = [f"{table.source}: found no column of {listed(lacking, 12)}, and ignored {listed(unused)}"]
    return replace(cohort, notes=list(dict.fromkeys([*cohort.notes, *(notes if unused and lacking else ())])))


def _record_modalities(table: Table, named: str, card: ModelCard) -> list[str]:
    """The modality whose records this is, if `extract` wrote it with a row per record."""
    plugins = {about.made.plugin for about in descriptions(table) if about.records and about.made}
    fitting = [name for name, modality in card.modalities.items() if modality.records and modality.plugin in plugins]
    return [name for name in fitting if name == modality_named(named, card)] or fitting[:1]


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
    for name, modality in dense.items():
        if shares[name] or any(name in owners for owners in claims.values()):
            spare = [Feature(name=column) for column in plain if claims[column] in ([], [name])]
            wanted = [condition for condition in modality.conditions if condition.name not in shares[name].values()]
            shares[name] |= {spare[at].name: spare[at].name for found in match_columns(wanted, spare) for at in found}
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
        if unclaimed and any(feature.concept for feature in modality.features):
            read = table_job(modality).read(table.select([table.require(*ID_COLUMNS), *unclaimed]))
            is_known = shares[name] and any(column.concept for column in read.columns)
            if is_known or any(match_columns(modality.features, read.columns)):
                shares[name] |= unclaimed
    return {name: share for name, share in shares.items() if share}
