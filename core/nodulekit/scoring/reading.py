"""Any input as a batch. The routes differ only in how they yield tables or files; one reader then takes them all."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from nodulekit.cohort.assemble import assembled
from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.inferred_patients import with_inferred_patients
from nodulekit.cohort.parts import Assay
from nodulekit.cohort.sheet import read_sheet
from nodulekit.cohort.splitting import for_scoring
from nodulekit.cohort.spreadsheet import Spreadsheet, as_spreadsheet
from nodulekit.errors import InputError, listed
from nodulekit.features.saved_table import table_of
from nodulekit.files import stem
from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Records
from nodulekit.scoring.batch import Batch, assay_names
from nodulekit.scoring.extractors import naming_extractor_faults
from nodulekit.scoring.measures import add_measures
from nodulekit.scoring.samples import is_row
from nodulekit.scoring.study_inputs import from_file, from_study
from nodulekit.scoring.table_inputs import for_formula, from_one_table, from_tables, measures_of, modality_named
from nodulekit.tables import Table, as_table
from nodulekit.tables.names import name_key


def read_input(data: Any, card: ModelCard, rename: Mapping[str, str], jobs: int | None, labelled: bool) -> Batch:
    """A study of any kind, one table or DataFrame, rows of values by column, or one raw file."""
    with naming_extractor_faults(card):
        cohort = _as_cohort(data, card, rename, jobs, labelled)
        return laid_out(with_inferred_patients(cohort) if labelled else cohort, card)


def laid_out(cohort: Cohort, card: ModelCard) -> Batch:
    """In the card's layout, with what the cohort's scans can add."""
    batch = Batch.of(cohort, card)
    add_measures(batch, cohort)
    if not batch.modalities and card.published:
        wanted = listed(feature.name for modality in card.modalities.values() for feature in modality.features)
        raise InputError(f"the input has none of the scorer's columns ({wanted}); check it, or rename its columns")
    if not batch.modalities:
        raise InputError(
            f"none of the scorer's modalities ({listed(card.modalities, 12)}) is among the input's "
            f"({listed(cohort.assays, 12) or 'none'}); name each table after its modality"
        )
    for name, own in assay_names(cohort, card).items():
        aligned = batch.modalities[name]
        if aligned.unstated is not None and aligned.unstated.all() and not aligned.present.any():
            raise InputError(
                f"{name}: has none of the scorer's columns ({listed(f.name for f in card.modalities[name].features)}); "
                f"it has {listed(cohort.assays[own].features.names) or 'no others'}; "
                "check the file, or rename its columns"
            )
    return batch


def _as_cohort(data: Any, card: ModelCard, rename: Mapping[str, str], jobs: int | None, labelled: bool) -> Cohort:
    if (cohort := assembled(data)) is not None:
        return _read_again(cohort, card, rename)
    if (spreadsheet := _described_table(data, labelled)) is not None:
        return _from_spreadsheet(spreadsheet, card, rename, labelled)
    if is_row(data) or isinstance(data, list | tuple):
        import pandas as pd

        data = pd.DataFrame([data] if is_row(data) else data)
    if isinstance(data, Mapping):
        tables = {name: _table(frame, name).rename(rename) for name, frame in data.items()}
        sheet = read_sheet(tables.pop("samples"), labelled) if "samples" in tables else None
        return from_tables(tables, sheet, card)
    if isinstance(data, Table):
        return from_one_table(data.rename(rename), stem(Path(data.source)), card, labelled)
    if not isinstance(data, Path | str):
        return from_one_table(_table(data, "the table").rename(rename), "", card, labelled)
    path = Path(data)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    read = from_study if path.is_dir() or path.suffix.lower() == ".toml" else from_file
    return read(path, card, rename, jobs, labelled)


def _described_table(data: Any, labelled: bool) -> Spreadsheet | None:
    """A lone file or DataFrame is a study only if its outcomes are wanted. Otherwise it may be a vendor's export."""
    found = as_spreadsheet(data)
    return found if found and (labelled or found.study_file or isinstance(data, Spreadsheet)) else None


def _from_spreadsheet(spreadsheet: Spreadsheet, card: ModelCard, rename: Mapping[str, str], labelled: bool) -> Cohort:
    table, of_sheet, notes = for_scoring(spreadsheet, rename, labelled)
    sheet = None if of_sheet is None else read_sheet(replace(of_sheet, faults={}))
    cohort = from_one_table(table, stem(Path(table.source)), card, sheet=sheet)
    return replace(cohort, study=spreadsheet.config, notes=[*notes, *cohort.notes])


def _table(data: Any, name: str) -> Table:
    if not (isinstance(data, Path | str) or (hasattr(data, "iloc") and hasattr(data, "columns"))):
        raise InputError(
            f"{name}: cannot read a {type(data).__name__}; give a pandas DataFrame, a file, "
            'or a sample such as {"sample_id": "n1", "modalities": {"clinical": {"age_years": 67}}}'
        )
    return as_table(data, name)


def _read_again(cohort: Cohort, card: ModelCard, rename: Mapping[str, str]) -> Cohort:
    """A cohort's tables were understood without the scorer, so they go through its reader as `extract`'s CSV does."""
    if len(cohort.assays) == 1:
        [(name, assay)] = cohort.assays.items()
        if (
            assay.features.ready_made
            and not measures_of(name, assay.plugin)
            and not isinstance(assay.features.values, Records)
        ):
            table = _with_sheet_columns(table_of(assay.features, name), cohort)
            read = from_one_table(table.rename(rename), name, card, sheet=cohort.sheet)
            return replace(cohort, assays=read.assays)
        cohort = replace(cohort, assays={_modality_of(name, assay, card): assay})
    used = set(cohort.assays if card.published else assay_names(cohort, card).values())
    tables = {
        name: table_of(assay.features, name).rename(rename)
        for name, assay in cohort.assays.items()
        if name in used and assay.features.ready_made and not isinstance(assay.features.values, Records)
    }
    if not tables:
        return cohort
    if card.published:
        read = for_formula(
            [(name, cohort.assays[name].plugin, table) for name, table in tables.items()], cohort.sheet, card
        )
    else:
        read = from_tables(tables, cohort.sheet, card)
    assays = {(name in tables and modality_named(name, card)) or name: assay for name, assay in cohort.assays.items()}
    return replace(cohort, assays=assays | dict(read.assays))


def _with_sheet_columns(table: Table, cohort: Cohort) -> Table:
    """An AnnData keeps text, such as the sex, in `obs`. Our own cohort files keep no feature there."""
    if cohort.study.modalities:
        return table
    extra = {name: pa.array(cells, pa.string()) for name, cells in cohort.sheet.columns.items() if not table.find(name)}
    return replace(table, columns={**table.columns, **extra})


def _modality_of(name: str, assay: Assay, card: ModelCard) -> str:
    """A lone AnnData has only its file's name. It is the modality whose columns it has, if there is just one."""
    if card.published or modality_named(name, card):
        return name
    keys = set(map(name_key, assay.features.names))
    fitting = [
        own for own, modality in card.modalities.items() if any(name_key(f.name) in keys for f in modality.features)
    ]
    return fitting[0] if len(fitting) == 1 else name
