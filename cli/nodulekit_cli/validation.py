"""Commands that end in a report."""

from pathlib import Path
from typing import Annotated, Any

import typer

import nodulekit
from nodulekit_cli import spreadsheets as table
from nodulekit_cli.console import (
    FINDINGS,
    Assumptions,
    Jobs,
    Renames,
    Scheduler,
    ScorerArgument,
    StudyArgument,
    pairs,
    tell,
)

app = typer.Typer()

Folder = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for the outputs.")]
Comparators = Annotated[
    list[str] | None,
    typer.Option("--compare", metavar="SCORER", help="Another scorer, a table or column of scores, or size."),
]
Prevalence = Annotated[
    str | None,
    typer.Option(metavar="P", help="For a case-control study: its population's share of cancers, as 0.05 or 5%."),
]
Subsets = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE", help="Also report on these rows alone, such as basis=pathology."),
]


@app.command()
@table.with_options
def train(
    study: StudyArgument,
    out: Folder,
    recipe: Annotated[
        list[str] | None, typer.Option(help="A study template. Several are compared with the default.")
    ] = None,
    compare: Comparators = None,
    rename: Renames = None,
    assume: Assumptions = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The scorer's name.")] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="M,...", help="Report what is added to these modalities; by default clinical and CT."),
    ] = None,
    panel: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Use at most K assay markers, beside clinical and CT data.")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Validate on this many splits, and show the spread.")
    ] = None,
    prevalence: Prevalence = None,
    subset: Subsets = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same scorer.")] = 0,
    validate: Annotated[bool, typer.Option(help="Run nested cross-validation.")] = True,
    **roles: Any,
) -> None:
    """Fit, validate and export a scorer. --map and --assume apply to the scorers of --compare."""
    data = table.described(study, **roles)
    with nodulekit.on_cluster(scheduler):
        trained = nodulekit.train(
            data,
            out,
            recipe=recipe,
            compare=compare or (),
            rename=pairs(rename, "--map"),
            assume=pairs(assume, "--assume"),
            name=name,
            baseline=baseline,
            panel=panel,
            repeats=repeats,
            prevalence=prevalence,
            subset=subset or None,
            seed=seed,
            validate=validate,
            jobs=jobs,
        )
    summarise(trained, out)


@app.command()
@table.with_options
def evaluate(
    scorer: ScorerArgument,
    study: StudyArgument,
    out: Folder,
    compare: Comparators = None,
    rename: Renames = None,
    assume: Assumptions = None,
    prevalence: Prevalence = None,
    subset: Subsets = None,
    jobs: Jobs = None,
    **roles: Any,
) -> None:
    """Report how a frozen scorer does on new labelled data."""
    data = table.described(study, **roles)
    renames, assumptions = pairs(rename, "--map"), pairs(assume, "--assume")
    evaluated = nodulekit.evaluate(
        scorer,
        data,
        out,
        compare=compare or (),
        rename=renames,
        assume=assumptions,
        prevalence=prevalence,
        subset=subset or None,
        jobs=jobs,
    )
    tell(evaluated.metrics.warnings, "warning: ")
    tell([*evaluated.report_data.headlines(), f"Open {out / 'report.html'}. For research use only."])
    if refused := int((evaluated.scores.status == "refused").sum()):
        tell([f"{refused} row(s) were refused; {out / 'scores.csv'} says why."])
        raise typer.Exit(FINDINGS)


def summarise(trained: "nodulekit.Trained", out: Path) -> None:
    tell(trained.metrics.warnings, "warning: ")
    for name, recipe in trained.recipes.items():
        tell([text for text in recipe.metrics.warnings if text not in trained.metrics.warnings], f"warning: {name}: ")
        tell(recipe.report_data.headlines(), f"{name}: ")
    tell(trained.report_data.headlines())
    tell([f"Wrote {out / 'scorer.onnx'}. Open {out / 'report.html'}. For research use only."])
