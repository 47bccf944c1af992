"""Reads a study's files as the scorer's modalities, with the plugins and settings that its card names."""

import re
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from nodulekit.cohort.assemble import from_files
from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.extraction import Job
from nodulekit.cohort.parts import SampleSheet
from nodulekit.cohort.sheet import read_sheet
from nodulekit.cohort.sources import NoFiles, Source
from nodulekit.cohort.study_file import load_study, plugin_of, unlisted_tables, unusable_files
from nodulekit.errors import InputError, Problems, listed
from nodulekit.features.further_columns import is_saved_table
from nodulekit.features.matching import match_columns
from nodulekit.files import stem
from nodulekit.registry import registry
from nodulekit.schema.card import CardModality, ModelCard
from nodulekit.schema.features import Feature
from nodulekit.schema.study import ModalityConfig, Study
from nodulekit.scoring.extractors import extractor_fault
from nodulekit.scoring.measures import wanted_measures
from nodulekit.scoring.table_inputs import (
    for_formula,
    from_one_table,
    modality_named,
    share_columns,
    table_job,
)
from nodulekit.tables import Table, is_table, read_ids, read_opening, read_table

_LARGEST_HEADER = 1 << 16
_LONG_EXPORT = 1 << 22


def from_file(path: Path, card: ModelCard, rename: Mapping[str, str], jobs: int | None, labelled: bool) -> Cohort:
    """One table, or one modality's raw file."""
    name = modality_named(stem(path), card) or (next(iter(card.modalities)) if len(card.modalities) == 1 else None)
    if name and (not is_table(path) or _is_vendor_table(path, card, name)):
        study = Study(modalities={name: pinned(ModalityConfig(source=(path.name,)), card.modalities[name])})
        return _extracted(study, path.parent, None, card, jobs, rename)
    return from_one_table(read_table(path).rename(rename), stem(path), card, labelled)


def pinned(config: ModalityConfig, modality: CardModality) -> ModalityConfig:
    """The study's files, with the scorer's plugin and settings."""
    job = table_job(modality)
    if not all(is_table(Path(source)) for source in config.source) and (fault := extractor_fault(modality)):
        raise InputError(fault)
    options = {**config.options, **job.settings} if job.spec.name == modality.plugin else {}
    return ModalityConfig(source=config.source, plugin=job.spec.name, options=options, level=modality.level)


def _is_vendor_table(path: Path, card: ModelCard, name: str) -> bool:
    """Whether one modality's extractor should get this table, and not just its share of the columns."""
    if not table_job(card.modalities[name]).spec.extracts_tables or is_saved_table(path):
        return False
    if len(card.modalities) == 1 and path.stat().st_size > _LONG_EXPORT and not _has_prefixed_columns(path, name):
        return True  # without reading it twice
    try:
        table = read_table(path)
        if set(table.columns) <= {feature.name for feature in card.modalities[name].features}:
            return False  # the markers alone, without even ids
        shares = share_columns(table, stem(path), card)
        # DIA-NN's `Protein.Group` only looks like one of the scorer's columns behind its modality's name.
        prefixed = [Feature(name=column) for header, column in shares.get(name, {}).items() if header != column]
        return shares.keys() <= {name} and not any(match_columns(card.modalities[name].features, prefixed))
    except InputError:
        return True


def _has_prefixed_columns(path: Path, modality: str) -> bool:
    return bool(re.search(rf"(?i)\b{re.escape(modality)}[.:]\w", read_opening(path, _LARGEST_HEADER)))


def _extracted(
    study: Study, root: Path, sheet: SampleSheet | None, card: ModelCard, jobs: int | None, rename: Mapping[str, str]
) -> Cohort:
    problems = Problems()
    wanted = {
        name: card.modalities[name].columns if name in card.modalities else wanted_measures(card, config.plugin or "")
        for name, config in study.modalities.items()
    }
    cohort = from_files(study, root, sheet, problems, jobs, rename=rename, wanted=wanted)
    problems.raise_any()
    return cohort


def from_study(path: Path, card: ModelCard, rename: Mapping[str, str], jobs: int | None, labelled: bool) -> Cohort:
    study, root = load_study(path)
    has_sheet = labelled or (root / study.samples).exists() or "samples" in study.model_fields_set
    sheet = read_sheet(read_table(root / study.samples), labelled) if has_sheet else None
    if card.published:
        tables = _plain_tables(study, root, rename)
        cohort = for_formula(tables, sheet, _with_study_options(card, study)) if tables else None
        cohort = cohort if cohort and cohort.assays else None
        used, notes = {name for name, _, _ in tables}, list[str]()
    else:
        configs, used, notes = _scorers_modalities(study, root, sheet, card)
        own = study.model_copy(update={"modalities": configs})
        cohort = _extracted(own, root, sheet, card, jobs, rename) if configs else None
    scans = _scans(study, used, card)
    for name, config in scans.items():
        try:
            measured = _extracted(
                Study(modalities={name: config}), root, cohort.sheet if cohort else sheet, card, jobs, {}
            )
        except InputError as error:
            if cohort is None:
                raise
            notes.append(f"scored without {name}: {error.problems[0]}")
        else:
            cohort = replace(cohort, assays={**cohort.assays, **measured.assays}) if cohort else measured
            notes += measured.failures
    if cohort is None:
        advice = f"{root}: has none of the scorer's modalities ({listed(card.modalities, 12)}); name a table after each"
        raise InputError(advice, *unusable_files(root))
    if not card.published and (unused := [name for name in study.modalities if name not in {*used, *scans}]):
        notes.insert(0, f"ignored {listed(unused, 12)}, which the scorer does not use")
    return replace(cohort, study=study, notes=[*unlisted_tables(study, root), *notes, *cohort.notes])


def _scorers_modalities(
    study: Study, root: Path, sheet: SampleSheet | None, card: ModelCard
) -> tuple[dict[str, ModalityConfig], set[str], list[str]]:
    """Those that the study has files for, with the card's settings; their names in the study; and notes."""
    names = {own: name for name in study.modalities if (own := modality_named(name, card))}
    for name, modality in card.modalities.items():
        if name not in names and modality.assay and modality.assay in study.modalities:
            names[name] = modality.assay
    configs, notes = {}, []
    for name, stated in ((name, study.modalities[own]) for name, own in names.items()):
        config, kept = pinned(stated, card.modalities[name]), card.modalities[name].options or {}
        if overruled := [key for key, value in stated.options.items() if kept.get(key, value) != value]:
            notes.append(f"{name}: the scorer's own {listed(overruled)} was used, and not the study's")
        try:
            source = Source.find(name, config, table_job(card.modalities[name]).spec, root, sheet)
            if len(names) > 1 and all(map(_has_no_rows, source.jobs)):
                raise NoFiles(f"{source.description} has no rows")
            configs[name] = config
        except NoFiles as error:
            notes.append(f"scored without {name}: {error}")
    return configs, set(names.values()), notes


def _scans(study: Study, used: set[str], card: ModelCard) -> dict[str, ModalityConfig]:
    """The study's other modalities that measure something which the scorer wants."""
    plugins = {name: config.plugin or name.lower() for name, config in study.modalities.items() if name not in used}
    return {
        name: study.modalities[name].model_copy(update={"plugin": plugin, "columns": None})
        for name, plugin in plugins.items()
        if wanted_measures(card, plugin) and not modality_named(name, card)
    }


def _has_no_rows(job: Job) -> bool:
    """Whether it is just a header, as on a day when nobody had that test."""
    is_small = all(is_table(path) and path.stat().st_size < _LARGEST_HEADER for path in job.files)
    with suppress(InputError):
        return is_small and not any(len(read_table(path)) for path in job.files)
    return False


def _with_study_options(card: ModelCard, study: Study) -> ModelCard:
    """A published formula reads its tables with the study's options for that plugin, such as their units."""
    [(name, modality)] = card.modalities.items()
    configs = [config for own, config in study.modalities.items() if (config.plugin or own).lower() == modality.plugin]
    stated = {key: value for config in configs for key, value in config.options.items()}
    merged = modality.model_copy(update={"options": stated | (modality.options or {})})
    return card.model_copy(update={"modalities": {name: merged}})


def _plain_tables(study: Study, root: Path, rename: Mapping[str, str]) -> list[tuple[str, str | None, Table]]:
    """The study's tables of one row per sample or patient. An assay's vendor export need not be one."""
    tables = {}
    for name, config in study.modalities.items():
        plugin = config.plugin or name.lower()
        is_absent = plugin in registry().faults or (config.plugin and plugin not in registry().modalities)
        may_be_export = is_absent or registry().modalities[plugin_of(name, config)].extracts_tables
        for file in (root / source for source in config.source):
            with suppress(InputError) if may_be_export else nullcontext():
                if is_table(file) and file.exists():
                    read_ids(table := read_table(file).rename(rename))
                    tables[file] = name, config.plugin, table
    return list(tables.values())
