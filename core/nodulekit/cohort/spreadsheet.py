"""One table or DataFrame as a study: what the user says about it, and how to tell them what else to say."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from nodulekit.cohort.study_file import STUDY_FILE, load_study
from nodulekit.errors import validating
from nodulekit.schema.study import ColumnRoles, Study
from nodulekit.tables import ID_COLUMNS, Table, as_table, read_table

Values = str | int | Sequence[str | int]
_COHORT_FILES = (".toml", ".h5mu", ".h5ad")


class Spreadsheet:
    """One table as a study, for `train`, `check`, `init`, `assemble`, `evaluate` and `adapt`.

    `data` is a file or a DataFrame with a row per nodule. `label` names the outcome's column, and `malignant` and
    `benign` its values; rows with any other value are left out. `id` and `patient` name those columns. `exclude`
    names columns that are no predictors, and `confirm` those that are known before the diagnosis, though they do not
    look it.

        train(Spreadsheet(frame, label="Histology", malignant=["Adenocarcinoma"], benign=["Granuloma"]), "out")
    """

    def __init__(
        self,
        data: Any,
        *,
        label: str | None = None,
        malignant: Values = (),
        benign: Values = (),
        id: str | None = None,
        patient: str | None = None,
        exclude: str | Sequence[str] = (),
        confirm: str | Sequence[str] = (),
    ) -> None:
        self.data = Path(data) if isinstance(data, str) else data
        roles = {"label": label, "malignant": malignant, "benign": benign, "id": id, "patient": patient}
        with validating("the spreadsheet"):
            self.roles = ColumnRoles.model_validate(roles | {"exclude": exclude, "confirm": confirm})
        self.config = Study()
        """The rest of its `study.toml`, if it has one."""
        self.study_file: Path | None = None
        self.command: Sequence[str] = ()
        """The command line that named it, if one did. A message adds the options that are still needed."""
        self.compared: Sequence[str] = ()
        """The columns that `--compare` names, which the sample sheet must then hold."""

    def read(self) -> Table:
        if isinstance(self.data, Path):
            table = read_table(self.data)
            unfound = [name for name in (self.roles.label, self.roles.id) if name and not table.find(name)]
            return read_table(self.data, (*unfound, *ID_COLUMNS)) if unfound else table
        frame = self.data
        if frame.index.has_duplicates and frame.index.name is None and frame.index.dtype.kind == "i":
            frame = frame.reset_index(drop=True)  # as `concat` leaves it
        elif frame.index.has_duplicates and frame.index.name not in (None, *frame.columns):
            frame = frame.reset_index()  # it may name the patients
        table = as_table(frame)
        is_counted = frame.index.name is None and list(frame.index) == list(range(len(frame)))
        has_own_ids = "sample_id" in frame.columns or table.find("nodule_id", "nodule_no")
        if self.roles.label and is_counted and not has_own_ids:  # so that it is numbered as its file would be
            return table.select([name for name in table.columns if name != "sample_id"])
        return table

    def restated(self, added: Mapping[str, str | Sequence[str]]) -> str:
        """What to run or write, in the form that the user is using, so that these roles are stated too."""
        if self.command:
            return f"run:\n  {command_line([*self.command, *_options(added)])}"
        roles = self.roles.model_dump(exclude_defaults=True, exclude={"modalities"})
        for key, new in added.items():
            roles[key] = new if isinstance(new, str) else [*roles.get(key, ()), *new]
        if self.study_file:
            return f"write this under [table] in {self.study_file}:\n{tomli_w.dumps(roles)}"
        arguments = ", ".join(f"{key}={value!r}" for key, value in roles.items())
        return f"give the study as:\n  nodulekit.Spreadsheet(table, {arguments})"


def as_spreadsheet(study: Any, config: Study | None = None, compare: str | Sequence[str] = ()) -> Spreadsheet | None:
    """The study, if it is one table: given as such, as a file or DataFrame, or in a `study.toml`."""
    found = study if isinstance(study, Spreadsheet) else _named_by(study, config)
    if found is None:
        return None
    own = Spreadsheet(found.data)
    vars(own).update(vars(found))
    own.config = config or found.config
    own.roles = config.table if config and config.table else found.roles
    own.compared = [compare] if isinstance(compare, str) else [*map(str, compare)] or found.compared
    return own


def is_lone_file(path: Path) -> bool:
    """Whether a study at this path can only be one table."""
    return path.is_file() and path.suffix.lower() not in _COHORT_FILES


def _named_by(study: Any, config: Study | None) -> Spreadsheet | None:
    if not isinstance(study, Path | str):
        return Spreadsheet(study) if hasattr(study, "iloc") else None
    path = Path(study)
    if is_lone_file(path):
        return Spreadsheet(path)
    file = path / STUDY_FILE if path.is_dir() else path
    if file.suffix.lower() != ".toml" or not file.is_file():
        return None
    stated, root = load_study(path, config)
    if stated.table is None:
        return None
    found = Spreadsheet(root / stated.samples)
    found.roles, found.config, found.study_file = stated.table, stated, file
    return found


def command_line(words: Sequence[str]) -> str:
    """Quoted for this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _options(roles: Mapping[str, str | Sequence[str]]) -> list[str]:
    """Values share one option, unless they hold commas."""
    words = []
    for key, value in roles.items():
        items = [value] if isinstance(value, str) else list(value)
        if key in ("malignant", "benign"):
            plain = ",".join(item for item in items if "," not in item)
            items = [item for item in (plain, *(item for item in items if "," in item)) if item]
        words += [word for item in items for word in (f"--{key}", item)]
    return words
