"""The `adapt` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import nodulekit
from nodulekit.schema.study import as_share
from nodulekit_cli import spreadsheets as table
from nodulekit_cli.console import Assumptions, Jobs, Renames, ScorerArgument, pairs, tell

app = typer.Typer()


@app.command()
@table.with_options
def adapt(
    scorer: ScorerArgument,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="NEW", help="The new .onnx file, or a folder for it.")],
    study: Annotated[Path | None, typer.Argument(metavar="[STUDY]", help="A labelled local cohort.")] = None,
    prevalence: Annotated[
        float | None,
        typer.Option(parser=as_share, metavar="P", help="The local share of cancers, as 0.05 or 5%. Needs no STUDY."),
    ] = None,
    rename: Renames = None,
    assume: Assumptions = None,
    jobs: Jobs = None,
    **roles: Any,
) -> None:
    """Recalibrate a scorer for another population."""
    data = table.described(study, **roles)
    renames, assumptions = pairs(rename, "--map"), pairs(assume, "--assume")
    adapted = nodulekit.adapt(scorer, data, out, prevalence=prevalence, rename=renames, assume=assumptions, jobs=jobs)
    tell(adapted.warnings, "warning: ")
    tell(
        [*adapted.changes, f"Wrote {out}. Check it on other patients with `nodulekit evaluate`. For research use only."]
    )
