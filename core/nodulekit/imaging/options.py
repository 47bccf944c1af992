"""The options that say where in a scan the nodule is."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, FiniteFloat, model_validator

from nodulekit.schema.options import FILE_DETAIL, Options


def _three_numbers(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    written = given.strip("()[] ").replace("\N{MINUS SIGN}", "-")
    parts = written.replace(",", ".").split(";") if ";" in written else written.replace(",", " ").split()
    if len(parts) != 3:
        raise ValueError(f"{given!r} is not X,Y,Z: three numbers in patient millimetres (LPS)")
    return parts


Point = Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat], BeforeValidator(_three_numbers)]
Name = Annotated[str | None, BeforeValidator(lambda given: None if given in (None, "") else str(given))]


class NoduleOptions(Options):
    """Where the nodule is. An extractor of CT can use this class as its options, or derive its own from it."""

    mask: Annotated[Path | None, FILE_DETAIL] = None
    """DICOM SEG, RTSTRUCT, NIfTI, NRRD or MetaImage. By default the only SEG or RTSTRUCT among the scan's files."""
    at: Annotated[Point | None, FILE_DETAIL] = None
    """A click inside the nodule, in place of a mask: X,Y,Z in patient millimetres (LPS)."""
    segment: Annotated[Name, FILE_DETAIL] = None
    """The number or name of the segment, structure or label, where the mask has several."""
    series: Annotated[Name, FILE_DETAIL] = None
    """The UID or number of the series, where the folder has several."""
    mask_source: Annotated[Name, FILE_DETAIL] = None
    """How the mask was made, such as `union` or `consensus`."""

    @model_validator(mode="after")
    def _one_outline(self) -> Self:
        if self.mask and self.at:
            raise ValueError("both `mask` and `at` are given; keep one")
        return self

    def refines_clicks(self) -> bool:
        """False gives a click the rougher outline of version 0.1.0, for a scorer that was trained with that."""
        return True

    def label_and_layer(self) -> tuple[int | None, int | None]:
        """The value and the layer that mark the nodule in a mask of several, when no `segment` is given."""
        return None, None
