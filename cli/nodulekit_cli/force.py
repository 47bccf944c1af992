"""Gives `--force` to every command that writes, a plugin's too, and keeps it from replacing what it reads."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from nodulekit.outputs import protecting, replacing_anything

_HELP = "Replace files that are not this command's earlier output. An input is never replaced."
_NEVER_FOLDERS = ("modality", "scorer", "scorers", "compare", "recipe", "format", "guideline", "name")
"""The arguments that may be names. A folder that is also called `protein` or `brock` is no input."""


def guard_outputs(command: Any) -> Any:
    """The same command or group, changed in place."""
    if isinstance(command, TyperGroup):
        for own in command.commands.values():
            guard_outputs(own)
        return command
    outputs = [own.name for own in command.params if "-o" in own.opts or (command.name, own.name) == ("demo", "folder")]
    if not outputs or any("--force" in own.opts for own in command.params):
        return command
    command.params.append(_force_option())
    run = command.callback

    def guarded(force: bool, **arguments: Any) -> Any:
        others = {name: value for name, value in arguments.items() if name not in outputs}
        with replacing_anything(force), protecting(lambda: _inputs(others)):
            return run(**arguments)

    command.callback = guarded
    return command


def _force_option() -> Any:
    """Typer builds it from a signature, since its own classes are not for us to construct."""
    app = typer.Typer(add_completion=False)

    @app.command()
    def command(force: Annotated[bool, typer.Option("--force", help=_HELP)] = False) -> None: ...

    return typer.main.get_command(app).params[0]


def _inputs(arguments: Mapping[str, Any]) -> Iterator[Path]:
    """Every argument that names a file or a study, also as the value in KEY=VALUE or the table in TABLE:COLUMN."""
    from nodulekit.cohort.input_files import input_files

    for name, given in arguments.items():
        values = given if isinstance(given, list | tuple) else [given]
        for text in (str(value) for value in values if isinstance(value, Path | str)):
            if not (name in _NEVER_FOLDERS and Path(text).is_dir()):
                yield from input_files(text, text.partition("=")[2], text.rpartition(":")[0])
