"""`init`: writes a `study.toml` for editing."""

import os
import textwrap
from pathlib import Path
from typing import Any

import tomli_w

from nodulekit.cohort.sorting import plugin_for
from nodulekit.cohort.splitting import for_training
from nodulekit.cohort.spreadsheet import Spreadsheet, is_lone_file
from nodulekit.cohort.study_file import STUDY_FILE, load_study, plugin_of, why_no_sheet
from nodulekit.errors import InputError
from nodulekit.files import atomic
from nodulekit.schema.study import ModalityConfig, Study


def init(study: Spreadsheet | Path | str, out: Path | str | None = None) -> Path:
    """Write a `study.toml` that spells out what a folder holds, or how one table's columns are sorted.

    A table's goes beside it, unless `out` names another folder or a `.toml` file. Returns the file's path.
    """
    if not isinstance(study, Spreadsheet) and is_lone_file(Path(study)):
        study = Spreadsheet(study)
    if isinstance(study, Spreadsheet):
        if not isinstance(study.data, Path):
            raise InputError("a study.toml names its table's file; save the DataFrame, and give that file")
        place = Path(out or study.data.parent)
        target = _unused(place if place.suffix.lower() == ".toml" else place / STUDY_FILE)
        samples, content = Path(os.path.relpath(study.data.resolve(), target.parent.resolve())), _of_table(study)
    else:
        if out is not None and Path(out) != Path(study):
            raise InputError(f"{study}: a folder's {STUDY_FILE} goes into that folder; leave out -o")
        target = _unused(Path(study) / STUDY_FILE)
        samples, content = _of_folder(Path(study))
    defaults = {"integrator": Study().integrator, "thresholds": Study().thresholds.model_dump(exclude_none=True)}
    sections = [
        tomli_w.dumps({"samples": samples.as_posix()}),
        "# The defaults. What you set here overrides a recipe too.\n" + textwrap.indent(tomli_w.dumps(defaults), "# "),
        tomli_w.dumps(content),
    ]
    target.parent.mkdir(parents=True, exist_ok=True)
    with atomic(target) as scratch:
        scratch.write_text("\n".join(sections), encoding="utf-8")
    return target


def _unused(target: Path) -> Path:
    if target.exists():
        raise InputError(f"{target}: already exists; edit it, or remove it first")
    return target


def _of_folder(folder: Path) -> tuple[Path, dict[str, Any]]:
    study, root = load_study(folder)
    if not (root / study.samples).exists():
        raise InputError(*why_no_sheet(study, root))
    modalities = {
        name: {"source": config.source[0], "plugin": plugin_of(name, config)}
        for name, config in study.modalities.items()
    }
    return study.samples, {"modalities": modalities}


def _of_table(spreadsheet: Spreadsheet) -> dict[str, Any]:
    parts = for_training(spreadsheet)
    if parts.question:
        raise InputError(parts.question)
    tables = parts.modalities
    columns = {name: [column for column in table.columns if column != "sample_id"] for name, table in tables.items()}
    plugins = {name: {"plugin": plugin_of(name, ModalityConfig(plugin=plugin_for(name)))} for name in tables}
    return {
        "table": spreadsheet.roles.model_dump(exclude_defaults=True) | {"modalities": columns},
        "modalities": plugins,
    }
