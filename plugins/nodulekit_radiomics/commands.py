"""`nodulekit radiomics ...`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False)


@app.callback()
def radiomics() -> None:
    """Tools for CT scans."""


@app.command()
def segment(
    ct: Annotated[Path, typer.Argument(metavar="CT", help="DICOM, NIfTI, NRRD or MetaImage.")],
    at: Annotated[str, typer.Option(metavar="X,Y,Z", help="A point inside the nodule, in patient mm (LPS).")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The mask: .nii.gz, .nii or .nrrd.")],
    series: Annotated[str | None, typer.Option(help="The series' UID or number, if there are several.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that this command did not write.")] = False,
) -> None:
    """Outline a nodule from one click. A picture to check the outline is written beside the mask."""
    from nodulekit_radiomics.click_to_mask import write_mask

    written = write_mask(ct, at, output, series, force)
    for line in (f"Wrote {output}: {written.summary}. Check it in {written.overlay}.", *written.remarks):
        typer.echo(line, err=True)
