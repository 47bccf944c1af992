"""The protein plugin's options."""

from pathlib import Path
from typing import Annotated, Literal

from nodulekit import FILE_DETAIL
from nodulekit.schema import Several
from nodulekit.vocabulary.measurements import MeasurementOptions


class ProteinOptions(MeasurementOptions):
    controls: Annotated[Literal["by_type", "by_id", "keep"], FILE_DETAIL] = "by_type"
    """How control samples are found. With no type column, `by_type` goes by the usual ids."""
    exclude: Annotated[Several[str], FILE_DETAIL] = ()
    """Further samples of a vendor's export to leave out, as ids or `*` patterns."""
    values: Literal["npx", "concentration"] = "npx"
    """Which to take from an export that has both. For Luminex, the default is fluorescence."""
    bridge_to: Annotated[Path | None, FILE_DETAIL] = None
    """The Olink export of the reference project. Others are shifted onto it by their shared samples."""
    one_project: Annotated[bool, FILE_DETAIL] = False
    """States that all Olink files, and a scorer's training data, were normalised together."""
    reference_marks: tuple[str, ...] = ()
    """Set by training: digests by which the Olink project of a scorer is known again."""
