"""The command that applies a guideline."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import nodulekit
from nodulekit.commands import Output, write_output
from nodulekit_cli.console import FINDINGS, Renames, pairs, tally, tell

app = typer.Typer()


@app.command()
def advise(
    guideline: Annotated[
        str, typer.Argument(metavar="GUIDELINE", help="lung-rads, fleischner, bts, or another plugin's guideline.")
    ],
    data: Annotated[Path, typer.Argument(metavar="INPUT", help="A table with one row per nodule.")],
    out: Output = None,
    rename: Renames = None,
) -> None:
    """Give each nodule the next step that a guideline advises."""
    advised = nodulekit.advise(guideline, data, rename=pairs(rename, "--map"))
    write_output(advised.columns(), out, [data])
    counts = Counter[str](advice.status for advice in advised)
    tell(advised.notes, "note: ")
    tell([f"{tally(counts)}. For research use only. {advised.guideline.caveat}".strip()])
    raise typer.Exit(FINDINGS if counts["refused"] else 0)
