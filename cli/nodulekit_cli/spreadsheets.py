"""The options that make one table a study."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import nodulekit


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="If the study is one table")


Label = Annotated[str | None, _option("--label", "COLUMN", "The outcome's column.")]
Malignant = Annotated[list[str] | None, _option("--malignant", "V,...", "The outcome's values that are cancers.")]
Benign = Annotated[list[str] | None, _option("--benign", "V,...", "Its benign values. Other rows are left out.")]
Id = Annotated[str | None, _option("--id", "COLUMN", "The column that names each nodule.")]
Patient = Annotated[str | None, _option("--patient", "COLUMN", "The column that names its patient.")]
Exclude = Annotated[list[str] | None, _option("--exclude", "COLUMN", "A column that is not to be used.")]
Confirm = Annotated[list[str] | None, _option("--confirm", "COLUMN", "A column that is known before the diagnosis.")]


def described(study: Path | None, command: Sequence[str] = (), **roles: Any) -> Any:
    """The study as the library takes it. `command` is the one that a message completes; by default this one."""
    from nodulekit.cohort.spreadsheet import is_lone_file

    stated = {key: value for key, value in roles.items() if value}
    if study is None or not is_lone_file(study):
        if stated and (study is None or study.exists()):
            why = "is for a study that is one table; give that file, or state it under [table] in study.toml"
            raise typer.BadParameter(why, param_hint=f"--{next(iter(stated))}")
        return study
    spreadsheet = nodulekit.Spreadsheet(study, **stated)
    spreadsheet.command = command or ["nodulekit", *sys.argv[1:]]
    return spreadsheet


def as_training() -> list[str]:
    """The `train` command that follows this `check`."""
    return ["nodulekit", "train", *sys.argv[2:], "-o", "results"]
