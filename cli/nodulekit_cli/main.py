"""The `nodulekit` program."""

import atexit
import gc
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import nodulekit
from nodulekit_cli import adaptation, assessment, embedding, guidelines, plugins, scorers, studies, validation
from nodulekit_cli.console import UNUSABLE, tell
from nodulekit_cli.force import guard_outputs


class WithPluginCommands(TyperGroup):
    """Loads a modality's own commands only when they are called."""

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if (command := super().get_command(ctx, cmd_name)) is not None:
            return guard_outputs(command)
        from nodulekit.registry import registry, resolve

        if cmd_name not in registry().modalities and cmd_name not in registry().faults:
            return None
        reference = registry().modalities[cmd_name].commands
        return guard_outputs(typer.main.get_group(resolve(reference))) if reference else None


app = typer.Typer(
    cls=WithPluginCommands,
    help="From a lung-nodule study to one validated, portable risk scorer. For research use only.",
    epilog="A modality may have commands of its own: nodulekit MODALITY --help.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(studies.app)
app.add_typer(validation.app)
app.add_typer(scorers.app)
app.add_typer(assessment.app)
app.add_typer(guidelines.app)
app.add_typer(adaptation.app)
app.add_typer(embedding.app)
app.add_typer(plugins.app, name="plugins")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"nodulekit {nodulekit.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    # Work is spread over processes; idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    # Most objects are the libraries' own and live to the end; collecting among them takes a tenth of a command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (nodulekit.NodulekitError, OSError, MemoryError) as error:
        if isinstance(error, nodulekit.NodulekitError):
            tell(error.problems, "error: ")
        else:
            tell([str(error) or "out of memory"], "error: ")
        sys.exit(UNUSABLE)
