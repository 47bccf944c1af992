"""Any kind of study as a `Cohort`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nodulekit.cohort.checks import training_rows, value_problems
from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.extraction import Job, run_jobs
from nodulekit.cohort.hindsight import hindsight_warnings
from nodulekit.cohort.joining import join_to_sheet, select_columns
from nodulekit.cohort.parts import Assay, SampleSheet
from nodulekit.cohort.patients import implied_sheet, with_patients
from nodulekit.cohort.recipes import apply_recipe, require_same_extraction
from nodulekit.cohort.sheet import read_sheet
from nodulekit.cohort.sorting import plugin_for, without_prefix
from nodulekit.cohort.sources import Source, per_sample_options
from nodulekit.cohort.specimens import without_mixed_up_samples
from nodulekit.cohort.splitting import Parts, for_training
from nodulekit.cohort.spreadsheet import Spreadsheet, as_spreadsheet
from nodulekit.cohort.study_file import load_study, plugin_of, unlisted_tables, unusable_files, why_no_sheet
from nodulekit.errors import InputError, Problems, listed
from nodulekit.registry import registry
from nodulekit.schema.features import Feature, Features
from nodulekit.schema.study import ModalityConfig, Study
from nodulekit.tables import Table, as_table, read_table


def assemble(
    study: Any,
    *,
    config: Study | None = None,
    recipe: str | None = None,
    jobs: int | None = None,
    cache: Path | str | None = None,
) -> Cohort:
    """Read a study, raising all its problems at once.

    `study` is a folder, a `study.toml`, one table or `Spreadsheet`, an `.h5mu` file, a `Cohort`, MuData or AnnData,
    or a dict of DataFrames whose `samples` is the sample sheet. `config` takes the place of `study.toml`. Features
    extracted from raw files are kept in the folder `cache`, if one is given.
    """
    problems = Problems()
    cohort = assemble_what_can_be(study, problems, config, recipe, jobs, Path(cache) if cache else None)
    problems.raise_any()
    return cohort


def assemble_what_can_be(
    study: Any,
    problems: Problems,
    config: Study | None = None,
    recipe: str | None = None,
    jobs: int | None = None,
    cache: Path | None = None,
) -> Cohort:
    """The modalities that can be read; why the others cannot is added to `problems`."""
    if (cohort := assembled(study)) is not None:
        return _configure(cohort, config, recipe)
    if spreadsheet := as_spreadsheet(study, config):
        return _from_spreadsheet(spreadsheet, recipe, problems)
    if isinstance(study, Mapping):
        return _with_hindsight_noted(_from_named_tables(study, config or Study(), recipe, problems))
    if not isinstance(study, Path | str):
        raise InputError(
            "a study is a path, a DataFrame, a Cohort, MuData, AnnData, or a dict of DataFrames with `samples`"
        )
    config, root = load_study(Path(study), config)
    notes, config = unlisted_tables(config, root), apply_recipe(config, recipe)
    if not (root / config.samples).exists():
        raise InputError(*why_no_sheet(config, root))
    if not config.modalities:
        advice = "add a table with a sample_id column and one column per feature"
        advice += f", or give {root / config.samples} itself as the study if it holds the features"
        problems += unusable_files(root) or [f"{root}: no modality; {advice}"]
    sheet = None
    with problems.gathering():
        sheet = read_sheet(read_table(root / config.samples), problems=problems)
    cohort = from_files(config, root, sheet, problems, jobs, cache)
    return _with_hindsight_noted(replace(cohort, notes=[*notes, *cohort.notes]))


def _with_hindsight_noted(cohort: Cohort) -> Cohort:
    return replace(cohort, notes=[*cohort.notes, *hindsight_warnings(cohort)])


def _from_named_tables(tables: Mapping[str, Any], config: Study, recipe: str | None, problems: Problems) -> Cohort:
    own = _over_recipe(config, [name for name in tables if name != "samples"], recipe)
    cohort = from_frames(tables, own, problems)
    return cohort if problems else _configure(cohort, config, recipe)


def _from_spreadsheet(spreadsheet: Spreadsheet, recipe: str | None, problems: Problems) -> Cohort:
    parts = for_training(spreadsheet)
    if parts.question is None:
        return _from_parts(parts, spreadsheet.config, recipe, problems)
    # The command that the question prints should be the last, so what would stop that one is said now.
    with problems.gathering():
        proposed = _from_parts(parts, spreadsheet.config, recipe, problems)
        problems += value_problems(proposed.take(training_rows(proposed)))
    raise InputError(*dict.fromkeys(problems), parts.question)


def _from_parts(parts: Parts, config: Study, recipe: str | None, problems: Problems) -> Cohort:
    if with_files := [name for name, own in config.modalities.items() if own.source]:
        raise InputError(f"{listed(with_files)} has a `source`, and a study with [table] is one file; make it a folder")
    tables, modalities = {"samples": parts.sheet}, {}
    for name, table in parts.modalities.items():
        tables[name] = table.rename({column: without_prefix(column, name) for column in table.columns})
        own = config.modalities.get(name, ModalityConfig())
        modalities[name] = (
            own if own.plugin or not plugin_for(name) else own.model_copy(update={"plugin": plugin_for(name)})
        )
    cohort = _from_named_tables(tables, config.model_copy(update={"modalities": modalities}), recipe, problems)
    return replace(cohort, notes=[*parts.notes, *cohort.notes])


def assembled(study: Any) -> Cohort | None:
    """The cohort that `study` already is, if it is one."""
    if isinstance(study, Cohort):
        return study
    is_file = isinstance(study, Path | str) and Path(study).suffix.lower() in (".h5mu", ".h5ad")
    if not is_file and not hasattr(study, "obs_names"):
        return None
    from nodulekit.cohort.mudata_reading import from_mudata, read_cohort

    return read_cohort(Path(study)) if is_file else from_mudata(study)


def from_files(
    study: Study,
    root: Path,
    sheet: SampleSheet | None,
    problems: Problems,
    jobs: int | None,
    cache: Path | None = None,
    rename: Mapping[str, str] | None = None,
    wanted: Mapping[str, tuple[Feature, ...]] | None = None,
) -> Cohort:
    """Extract every modality, or its `wanted` columns. Without a sheet, the samples are all that the files hold."""
    sources = {}
    for name, config in study.modalities.items():
        with problems.gathering():
            source = Source.find(name, config, registry().modalities[plugin_of(name, config)], root, sheet)
            source.check_options()
            sources[name] = source
    work = [
        job._replace(rename=rename, wanted=(wanted or {}).get(name))
        for name, source in sources.items()
        for job in source.jobs
    ]
    outcomes = iter(run_jobs(work, jobs, cache))
    parts = {}
    for name, source in sources.items():
        own = [next(outcomes) for _ in source.jobs]
        with problems.gathering():
            features = source.join(own, sheet)
            job, *others = (job for job, outcome in zip(source.jobs, own, strict=True) if isinstance(outcome, Features))
            _require_alike(name, job, others)
            parts[name] = (assay_of(features, job, study.modalities[name]), source.description)
    return join_assays(parts, sheet, study, problems)


def _require_alike(name: str, first: Job, others: list[Job]) -> None:
    """A scorer has one set of extraction settings, so a per-sample option must not change them."""
    others = [job for job in others if job.settings != first.settings and not job.reads_table]
    settings = first.options().portable() if others else {}
    for own in (job.options().portable() for job in others):
        if differing := [key for key in settings.keys() & own.keys() if settings[key] != own[key]]:
            raise InputError(
                f"{name}: its samples were extracted with different {listed(differing)}; give all the same"
            )


def from_frames(frames: Mapping[str, Any], study: Study, problems: Problems) -> Cohort:
    if "samples" not in frames:
        raise InputError("the study has no `samples`; add a table with the columns sample_id and label")
    sheet = read_sheet(_table(frames["samples"], "samples"), problems=problems)
    parts = {}
    for name, frame in frames.items():
        config = study.modalities.get(name, ModalityConfig())
        with problems.gathering():
            if name != "samples":
                job = Job(registry().modalities[plugin_of(name, config)], (), config.options)
                table = frame.to_df() if hasattr(frame, "obs_names") else frame
                features = frame if isinstance(frame, Features) else job.read(_table(table, name))
                parts[name] = (assay_of(features, job, config), name)
    return join_assays(parts, sheet, study, problems)


def _table(data: Any, name: str) -> Table:
    return data if isinstance(data, Table) else as_table(data, name)


def assay_of(features: Features, job: Job, config: ModalityConfig) -> Assay:
    has_settings = job.spec.extractor is None or not (features.ready_made or job.reads_table)
    level = config.level or ("patient" if features.by_patient else job.spec.level)
    options = {**job.options().portable(), **features.settings} if has_settings else None
    files = job.fingerprints(apart=per_sample_options(config)) if has_settings else {}
    return Assay(features, job.spec.name, job.spec.version, options, level, files)


def join_assays(
    parts: Mapping[str, tuple[Assay, str]], sheet: SampleSheet | None, study: Study, problems: Problems
) -> Cohort:
    """Put each assay, named for messages by its source, in the sheet's order."""
    found = {name: assay for name, (assay, _) in parts.items()}
    sheet = with_patients(implied_sheet(found) if sheet is None else sheet, found.values())
    assays = {}
    for name, (assay, source) in parts.items():
        with problems.gathering():
            features = select_columns(assay.features, study.modalities.get(name, ModalityConfig()).columns, name)
            features = join_to_sheet(features, sheet, source, assay.level == "patient")
            assays[name] = replace(assay, features=without_mixed_up_samples(features, sheet))
    return Cohort(sheet, assays, study, [note for assay in assays.values() for note in assay.features.notes])


def _configure(cohort: Cohort, config: Study | None, recipe: str | None) -> Cohort:
    """An assembled cohort under other settings."""
    if config is None and recipe in (None, cohort.study.recipe):
        return cohort
    if config is None and cohort.study.recipe:
        raise InputError(f"the cohort holds only what the recipe {cohort.study.recipe!r} uses; assemble it anew")
    study = _over_recipe(config or cohort.study, cohort.assays, recipe)
    sources = {name: name if name in cohort.assays else own.assay or name for name, own in study.modalities.items()}
    if absent := [name for name, source in sources.items() if source not in cohort.assays]:
        raise InputError(f"the cohort has no modality {listed(absent)}; train from the study's folder instead")
    assays = {
        name: replace(
            assay := cohort.assays[sources[name]],
            features=select_columns(assay.features, own.columns, name),
            level=own.level or assay.level,
        )
        for name, own in study.modalities.items()
    }
    require_same_extraction(study, assays)
    return replace(cohort, assays=assays, study=study)


def _over_recipe(study: Study, present: Iterable[str], recipe: str | None) -> Study:
    modalities = {name: ModalityConfig() for name in present} | study.modalities
    return apply_recipe(study.model_copy(update={"modalities": modalities}), recipe)
