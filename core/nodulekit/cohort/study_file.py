"""Finds a study's description: its `study.toml`, or the tables in its folder."""

import glob
import tomllib
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path

from nodulekit.errors import InputError, PluginError, Problems, listed, validating
from nodulekit.files import read_bytes, read_text, stem
from nodulekit.registry import registry
from nodulekit.schema.study import ModalityConfig, Study
from nodulekit.tables import is_table
from nodulekit.tables.kinds import table_kind

STUDY_FILE = "study.toml"
MAX_STUDY_FILE_BYTES = 1 << 20
_MOST_LOOKED_AT = 5
_LARGEST_LOOKED_AT = 1 << 28
_NOT_MODALITIES = {"readme", "license", "licence", "notes", "changelog", "citation"}
_NOT_MODALITIES |= {"cv-scores", "test-scores", "training-rows"}  # our own outputs


def load_study(path: Path, study: Study | None = None) -> tuple[Study, Path]:
    """The study with its sheet and modalities named, and the folder where its relative paths start."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir() and path.suffix.lower() != ".toml":
        raise InputError(f"{path}: not a study; give a table, a folder, a study.toml or an .h5mu file")
    root, file = (path, path / STUDY_FILE) if path.is_dir() else (path.parent, path)
    study = study or (_read_toml(file) if file.exists() else Study())
    if study.table:
        return study, root
    tables = _tables_in(root)
    if "samples" not in study.model_fields_set and "samples" in tables:
        study = study.model_copy(update={"samples": Path(_only(tables["samples"]).name)})
    found = {name: paths for name, paths in tables.items() if name != "samples" and root / study.samples not in paths}
    modalities = study.modalities or {stem(paths[0]): ModalityConfig() for paths in found.values()}
    for name, config in modalities.items():
        if not config.source and name.casefold() in found:
            source = (glob.escape(_only(found[name.casefold()]).name),)
            modalities = modalities | {name: config.model_copy(update={"source": source})}
    return study.model_copy(update={"modalities": modalities}), root


def unlisted_tables(study: Study, root: Path) -> list[str]:
    """A note on the tables in the folder that the study file does not mention, and on a `protein.rds` or the like."""
    mentioned = repr(study.model_dump(mode="json", include={"samples", "modalities"}))
    patterns = [source for config in study.modalities.values() for source in config.source]
    names = [path.name for paths in _tables_in(root).values() for path in paths]
    unlisted = [name for name in names if name not in mentioned and not any(fnmatch(name, p) for p in patterns)]
    notes = [f"left out {listed(unlisted, 12)}: {STUDY_FILE} lists other modalities"] if unlisted else []
    unread = {name for name in registry().modalities if name not in mentioned}
    return notes + [f"left out {why}" for why in unusable_files(root, unread)]


def plugin_of(name: str, config: ModalityConfig) -> str:
    """The plugin that the study names; else the one of the modality's name; else the plain table."""
    if config.plugin is None and name.lower() in registry().faults:
        raise PluginError(f"the plugin {name.lower()!r} failed to load: {registry().faults[name.lower()]}")
    return config.plugin or (name.lower() if name.lower() in registry().modalities else "table")


def why_no_sheet(study: Study, root: Path) -> list[str]:
    sheet = root / study.samples
    if unusable := unusable_files(root, [stem(sheet)]):
        return unusable
    tables = [path for paths in _tables_in(root).values() for path in paths]
    alone = f", or give {tables[0]} itself as the study" if len(tables) == 1 else ""
    return [f"{sheet}: no such file; add a table with the columns sample_id and label{alone}"]


def unusable_files(root: Path, stems: Collection[str] | None = None) -> list[str]:
    """What the folder's files of these names, or of any, are, if they are no tables that we can read."""
    files = [path for path in sorted(root.iterdir()) if path.is_file() and not is_table(path) and _may_be_data(path)]
    files = [path for path in files if stems is None or stem(path).casefold() in stems]
    problems = Problems()
    for path in [path for path in files if path.stat().st_size <= _LARGEST_LOOKED_AT][:_MOST_LOOKED_AT]:
        with problems.gathering():
            table_kind(read_bytes(path), path)
    return problems


def _may_be_data(path: Path) -> bool:
    name = stem(path).casefold()
    return not name.startswith((".", "~$")) and name not in _NOT_MODALITIES


def _read_toml(path: Path) -> Study:
    try:
        content = tomllib.loads(read_text(path, MAX_STUDY_FILE_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    with validating(path):
        return Study.model_validate(content)


def _tables_in(folder: Path) -> dict[str, list[Path]]:
    tables: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir(), key=lambda path: path.name.casefold()):
        if is_table(path) and _may_be_data(path):
            tables.setdefault(stem(path).casefold(), []).append(path)
    return tables


def _only(paths: list[Path]) -> Path:
    if len(paths) > 1:
        raise InputError(f"{paths[0].parent}: {listed(path.name for path in paths)} have one name; keep one of them")
    return paths[0]
