"""The options that make one table a study."""

import sys
from collections.abc import Sequence
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

import nodulekit

_Several = list[str] | None


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="If the study is one table")


def _roles(
    label: Annotated[str | None, _option("--label", "COLUMN", "The outcome's column.")] = None,
    malignant: Annotated[_Several, _option("--malignant", "V,...", "The outcome's values that are cancers.")] = None,
    benign: Annotated[_Several, _option("--benign", "V,...", "Its benign values. Other rows are left out.")] = None,
    id: Annotated[str | None, _option("--id", "COLUMN", "The column that names each nodule.")] = None,
    patient: Annotated[str | None, _option("--patient", "COLUMN", "The column that names its patient.")] = None,
    exclude: Annotated[_Several, _option("--exclude", "COLUMN", "A column that is not to be used.")] = None,
    confirm: Annotated[_Several, _option("--confirm", "COLUMN", "A column that is known before the diagnosis.")] = None,
) -> None: ...


def with_options(command: Any) -> Any:
    """Typer reads options from a signature, so those of `_roles` take the place of the command's `**roles`."""
    *own, _ = signature(command).parameters.values()
    command.__signature__ = Signature([*own, *signature(_roles).parameters.values()])
    return command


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
