"""`nodulekit metabolomics ...`"""

from pathlib import Path
from typing import Annotated

import typer

from nodulekit.commands import Output, write_output
from nodulekit_metabolomics.assay import Status
from nodulekit_metabolomics.controls import coefficients_of_variation
from nodulekit_metabolomics.formats import read_assays

app = typer.Typer(help="Look inside metabolomics files.", no_args_is_help=True)

Unit = Annotated[str | None, typer.Option(help="The unit of files that state none.")]


@app.command()
def samples(files: list[Path], unit: Unit = None, output: Output = None) -> None:
    """One row per well, with what the files say of it: a start for the sample sheet."""
    wells = [well for assay in read_assays(files, unit) for well in assay.wells]
    own = {"sample_id": [well.sample_id for well in wells], "kind": [well.kind for well in wells]}
    keys = dict.fromkeys(key for well in wells for key in well.details if key not in own)
    write_output(own | {key: [well.details.get(key) for well in wells] for key in keys}, output, files)


@app.command()
def cells(files: list[Path], unit: Unit = None, output: Output = None) -> None:
    """One row per well and metabolite, with its value and status."""
    rows = [
        (well.sample_id, well.kind, well.plate, name, value, assay.unit, Status(status).label)
        for assay in read_assays(files, unit)
        for well, values, statuses in zip(assay.wells, assay.values.tolist(), assay.status.tolist(), strict=True)
        for name, value, status in zip(assay.metabolites, values, statuses, strict=True)
    ]
    header = ("sample_id", "kind", "plate", "metabolite", "value", "unit", "status")
    write_output({name: [row[at] for row in rows] for at, name in enumerate(header)}, output, files)


@app.command()
def qc(files: list[Path], unit: Unit = None, output: Output = None) -> None:
    """Each metabolite's coefficient of variation among a plate's QCs."""
    variation = coefficients_of_variation(read_assays(files, unit))
    write_output({"metabolite": list(variation), "cv": list(variation.values())}, output, files)
