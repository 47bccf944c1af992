"""The metabolomics extractor's options."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, JsonValue

from nodulekit import FILE_DETAIL, Options
from nodulekit.schema import Several
from nodulekit_metabolomics.controls import reference_targets
from nodulekit_metabolomics.formats import read_assays

Id = Annotated[str, Field(coerce_numbers_to_str=True)]


class MetabolomicsOptions(Options):
    class_sums: bool = True
    """Add the 12 class sums to a Biocrates export."""
    half_lod: bool = False
    """Replace each cell whose status is `< LOD` with half its file's LOD, or with 0 if none is stated."""
    unit: Annotated[str | None, FILE_DETAIL] = None
    """The unit of files that state none."""
    id_column: Annotated[str | None, FILE_DETAIL] = None
    """The Biocrates column that names samples. By default Sample Identification; in workbooks, bar codes."""
    exclude: Annotated[Several[Id], FILE_DETAIL] = ()
    """Samples to leave out, such as one that occurs twice."""
    keep_pools: Annotated[bool, FILE_DETAIL] = False
    """Treat pooled samples as patients."""
    qc_reference: Annotated[Several[Path], FILE_DETAIL] = ()
    """Biocrates exports whose QCs set the targets that every plate is scaled to."""
    qc_targets: dict[str, dict[str, float]] | None = None
    """Those targets, by unit and metabolite, as a scorer's card holds them. Empty means no scaling."""

    def targets(self) -> dict[str, dict[str, float]]:
        """The card's QC targets; else those of the reference plates."""
        if self.qc_targets is not None or not self.qc_reference:
            return self.qc_targets or {}
        return reference_targets(read_assays(self.qc_reference, self.unit, self.id_column))

    def portable(self) -> dict[str, JsonValue]:
        return super().portable() | {"qc_targets": {unit: {**some} for unit, some in self.targets().items()}}
