"""The command for one patient's CT."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import nodulekit
from nodulekit_cli.console import FINDINGS, pairs, tally, tell

app = typer.Typer()


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


@app.command()
def assess(
    ct: Annotated[
        Path, typer.Argument(metavar="CT", help="A DICOM folder or ZIP, or a NIfTI, NRRD or MetaImage file.")
    ],
    at: Annotated[list[str] | None, _option("X,Y,Z", "A point inside a nodule, in patient mm (LPS).")] = None,
    pixel: Annotated[
        list[str] | None, _option("COLUMN,ROW,IMAGE", "The same as a PACS shows it: from 0, and the InstanceNumber.")
    ] = None,
    mask: Annotated[list[Path] | None, _option("FILE", "A mask, SEG or RTSTRUCT. Each segment is a nodule.")] = None,
    marks: Annotated[list[Path] | None, _option("FILE", "3D Slicer markups, or a LUNA-style CSV.")] = None,
    given: Annotated[
        list[str] | None, _option("NAME=VALUE", "What a scan cannot supply. 2:NAME=VALUE is for the second nodule.")
    ] = None,
    prior: Annotated[Path | None, _option("CT", "The same patient's earlier scan.")] = None,
    prior_at: Annotated[list[str] | None, _option("X,Y,Z", "The nodule on the earlier scan.")] = None,
    prior_mask: Annotated[list[Path] | None, _option("FILE", "Its mask on the earlier scan.")] = None,
    days: Annotated[float | None, _option("N", "The time between the scans; by default from their dates.")] = None,
    scorer: Annotated[list[str] | None, _option("S", "An .onnx file or a name; by default all ready-made.")] = None,
    guideline: Annotated[list[str] | None, _option("G", "A guideline; by default all that apply.")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The file or folder to write; else stdout.")] = None,
    format: Annotated[str | None, _option("F", "csv, json, html, fhir or dicom-sr.")] = None,
    segment: Annotated[list[str] | None, _option("NUMBER|NAME", "Only this segment of the mask.")] = None,
    series: Annotated[str | None, _option("NUMBER|UID", "The series, where the CT has several.")] = None,
    prior_series: Annotated[str | None, _option("NUMBER|UID", "The same for the earlier scan.")] = None,
) -> None:
    """Measure one patient's nodules on a CT, and give each its risks and next step."""
    values = pairs(given, "--given")
    if len({tuple(pairs([item], "--given").items()) for item in given or ()}) > len(values):
        raise typer.BadParameter("a name has two values; for one nodule write 2:NAME=VALUE", param_hint="--given")
    assessment = nodulekit.assess(
        ct,
        at=at or (),
        pixel=pixel or (),
        mask=mask or (),
        marks=marks or (),
        given=values,
        prior=prior,
        prior_at=prior_at or (),
        prior_mask=prior_mask or (),
        days=days,
        scorers=scorer or (),
        guidelines=guideline or (),
        segments=segment or (),
        series=series,
        prior_series=prior_series,
    )
    left_out = assessment.write(out or sys.stdout.buffer, format)
    tell([*assessment.notes, *left_out], "note: ")
    tell(dict.fromkeys(line for nodule in assessment for line in nodule.remarks()), "note: ")
    tell((f"{nodule.sample_id}: {doubt}" for nodule in assessment for doubt in nodule.doubts()), "warning: ")
    counts = Counter[str](nodule.status for nodule in assessment)
    tell([f"Nodules measured: {tally(counts)}. {' '.join(assessment.cautions)}"])
    raise typer.Exit(FINDINGS if counts["refused"] else 0)
