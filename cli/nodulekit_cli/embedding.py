"""Commands that hand a scorer to other software."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import nodulekit
from nodulekit_cli.console import ScorerArgument, tell

app = typer.Typer()


@app.command()
def export(
    scorer: ScorerArgument, out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write.")]
) -> None:
    """Write the vendor kit: the scorer, its card, schemas, test vectors and checksums."""
    from nodulekit.export.readable_card import RETRAIN

    loaded = nodulekit.Scorer(scorer)
    tell([f"wrote {', '.join(file.name for file in nodulekit.export_kit(loaded, out))} in {out}"])
    if loaded.card.flags_can_be_low:
        tell([RETRAIN], "warning: ")


@app.command()
def serve(
    scorer: ScorerArgument,
    host: Annotated[
        str, typer.Option(help="The IP address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(envvar="NODULEKIT_TOKEN", help="The bearer token to require. Other users can see an argument."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name by which clients reach the service.")
    ] = None,
) -> None:
    """Score over HTTP."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise nodulekit.InputError(
            "serving needs the extra `serve`; in nodulekit's folder, run: pip install '.[serve]'"
        )
    from nodulekit_cli import service

    service.serve(scorer, host, port, token or None, allow_host or ())
