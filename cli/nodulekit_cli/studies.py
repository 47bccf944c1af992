"""Commands that take a study."""

import sys
from pathlib import Path
from shlex import quote
from typing import Annotated, Any

import typer

import nodulekit
from nodulekit.commands import Settings, parse_settings
from nodulekit.outputs.kinds import Kind
from nodulekit.outputs.writing import require_replaceable
from nodulekit_cli import spreadsheets as table
from nodulekit_cli.console import FINDINGS, Jobs, RecipeOption, Scheduler, StudyArgument, tell
from nodulekit_cli.validation import summarise

app = typer.Typer()

_MOST_SHOWN = 20


@app.command()
def demo(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo"), jobs: Jobs = None) -> None:
    """Simulate a study as raw files, then train, report and score."""
    tell([f"Simulating a study in {folder / 'study'}, then training on it. No real patient is involved."])
    trained, scores = nodulekit.run_demo(folder, jobs)
    summarise(trained, folder)
    scorer, study, new, out = (quote(str(folder / name)) for name in ("scorer.onnx", "study", "new-patients", "recipe"))
    tell(
        [
            f"\nNew simulated patients, scored from their raw files into {folder / 'scores.csv'}:",
            *(f"  {r.sample_id}  {r.status}" + (f"  risk {r.risk:.2f}, {r.band}" if r.band else "") for r in scores),
            f"\nOpen {folder / 'report.html'}. The data is simulated, so it says nothing about accuracy. Try next:",
            f"  nodulekit inspect {scorer}",
            f"  nodulekit score {scorer} {new}",
            f"  nodulekit train {study} -o {out} --recipe comethylation-triage",
        ]
    )


@app.command()
@table.with_options
def init(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A folder, or one table.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Where a table's study.toml goes; else beside it.")
    ] = None,
    **roles: Any,
) -> None:
    """Write a study.toml from what a folder or one table holds."""
    data = table.described(study, **roles)
    written = nodulekit.init(data, out)
    tell([f"Wrote {written}. Edit it if you wish, then run:", f"  nodulekit train {quote(str(written))} -o results"])


@app.command()
@table.with_options
def check(
    study: StudyArgument,
    recipe: RecipeOption = None,
    jobs: Jobs = None,
    **roles: Any,
) -> None:
    """List every problem in a study's inputs."""
    if not study.exists():
        raise nodulekit.InputError(f"{study}: no such file or folder")
    data = table.described(study, table.as_training(), **roles)
    problems, notes = nodulekit.check(data, recipe=recipe, jobs=jobs)
    tell(notes, "note: ")
    tell(problems, "problem: ")
    print(f"{len(problems)} problem(s) found." if problems else "No problems found.")
    if not problems and isinstance(data, nodulekit.Spreadsheet):
        tell([f"Next, {data.restated({})}"])
    raise typer.Exit(FINDINGS if problems else 0)


@app.command()
def extract(
    modality: Annotated[str, typer.Argument(metavar="MODALITY")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="A .csv or .h5ad file; else CSV on stdout.")] = None,
    scorer: Annotated[
        str | None, typer.Option("--scorer", metavar="SCORER", help="Extract with the settings of this scorer.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Extract one modality's features from files."""
    features = nodulekit.extract(modality, files, parse_settings(settings), jobs, scorer)
    nodulekit.write_features(features, out or sys.stdout.buffer)
    tell(features.notes, "note: ")
    for severity, prefix in (("note", "note: "), ("flag", "flagged: "), ("refusal", "refused: ")):
        found = list(dict.fromkeys(f"{f.sample_id}: {f.text}" for f in features.findings if f.severity == severity))
        tell(found[:_MOST_SHOWN], prefix)
        if len(found) > _MOST_SHOWN:
            tell([f"and {len(found) - _MOST_SHOWN} more"], prefix)
    raise typer.Exit(FINDINGS if any(finding.refuses for finding in features.findings) else 0)


@app.command()
def assemble(
    study: StudyArgument,
    out: Annotated[Path, typer.Option("--out", "-o", help="The .h5mu file to write.")],
    recipe: RecipeOption = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Extract every modality into one cohort file. A rerun redoes only what is missing."""
    if out.suffix.lower() != ".h5mu":
        raise typer.BadParameter("the cohort file's name must end in .h5mu", param_hint="-o")
    require_replaceable(out, Kind.COHORT)
    with nodulekit.on_cluster(scheduler):
        cohort = nodulekit.assemble(study, recipe=recipe, jobs=jobs, cache=out.with_suffix(".cache"))
    cohort.save(out)
    tell(cohort.notes, "note: ")
    tell(cohort.failures, "failed: ")
    counts = ", ".join(f"{name} {assay.present.sum()}" for name, assay in cohort.assays.items())
    tell([f"Wrote {out}: {len(cohort.sheet)} samples ({counts})"])
    raise typer.Exit(FINDINGS if cohort.failures else 0)
