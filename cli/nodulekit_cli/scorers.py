"""Commands that take a scorer."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import nodulekit
from nodulekit_cli.console import (
    FINDINGS,
    Assumptions,
    Jobs,
    Renames,
    ScorerArgument,
    pairs,
    tally,
    tell,
)

app = typer.Typer()


@app.command()
def score(
    scorer: ScorerArgument,
    data: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A study, one table, Sample JSON or JSON Lines, or a FHIR Bundle.")
    ],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The file or folder to write; else stdout.")] = None,
    format: Annotated[
        str | None, typer.Option(help="csv, json, jsonl, html, fhir, dicom-sr, or another plugin's format.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add why each risk is what it is, and which test to do next.")
    ] = False,
    rename: Renames = None,
    assume: Assumptions = None,
    jobs: Jobs = None,
) -> None:
    """Give each sample a risk and a band."""
    loaded = nodulekit.Scorer(scorer)
    explain = explain or (format or (out or Path()).suffix[1:]).lower() == "html"
    renames, assumptions = pairs(rename, "--map"), pairs(assume, "--assume")
    options = {"rename": renames, "assume": assumptions, "jobs": jobs, "explain": explain}
    counts, notes = Counter[str](), []
    drift: dict[str, str] = {}
    for scores, left_out in nodulekit.score_into(loaded, data, out or sys.stdout.buffer, format, **options):
        counts.update(scores.status.tolist())
        notes += [*scores.notes, *left_out]
        drift |= {found.modality: found.message for found in scores.drift}
    tell(dict.fromkeys(notes), "note: ")
    tell(drift.values(), "warning: ")
    simulated = " This scorer was trained on simulated data." * loaded.card.population.simulated
    tell([f"{tally(counts)}. For research use only.{simulated}"])
    raise typer.Exit(FINDINGS if counts["refused"] else 0)


@app.command()
def inspect(scorer: ScorerArgument) -> None:
    """Print a scorer's card, as JSON, without its test vectors."""
    card = nodulekit.Scorer(scorer).card
    sys.stdout.buffer.write(card.model_dump_json(indent=2, exclude={"test_vectors"}).encode() + b"\n")


@app.command()
def verify(scorer: ScorerArgument) -> None:
    """Check a scorer's integrity, and run its test vectors on this machine."""
    faults = nodulekit.Scorer(scorer).verify()
    tell(faults, "failed: ")
    print("This runtime does not reproduce the scorer." if faults else "ok: the checksum and all test vectors match.")
    raise typer.Exit(FINDINGS if faults else 0)
