"""The extractor's options."""

from pathlib import Path
from typing import Annotated

from pydantic import JsonValue

from nodulekit import FILE_DETAIL, wanted_columns
from nodulekit.imaging import NoduleOptions
from nodulekit_radiomics.parameters import DEFAULT, Parameters, read_parameters


class RadiomicsOptions(NoduleOptions):
    params: Annotated[Path | None, FILE_DETAIL] = None
    """A PyRadiomics parameter file, whose content goes into the card. By default 1316 features at 1 mm."""
    parameters: Parameters | None = None
    """The content of such a file, as a scorer's card holds it. It takes precedence over `params`."""
    like_pyradiomics: bool | None = None
    """Resample with PyRadiomics' rounding. By default on with own parameters."""
    as_stored: bool = False
    """Keep the file's axis order and number type, as PyRadiomics does. Values then depend on the file's format."""
    clicks: Annotated[bool, FILE_DETAIL] = False
    """Whether the study had clicks. Only the card of a scorer with no `outline` condition holds it."""

    def resolved(self) -> tuple[Parameters, bool]:
        """The parameters in force, and `like_pyradiomics`."""
        own = self.parameters or (self.params and read_parameters(self.params))
        return own or DEFAULT, bool(own) if self.like_pyradiomics is None else self.like_pyradiomics

    def refines_clicks(self) -> bool:
        """Every card of version 0.1.0 that was trained on raw files holds one of these options, and no later one."""
        return not (lacks_outline_condition() and (self.clicks or self.mask_source))

    def label_and_layer(self) -> tuple[int | None, int | None]:
        """These describe a user's masks, so they come from their own parameter file even when scoring."""
        setting = (read_parameters(self.params) if self.params else self.resolved()[0]).setting
        return setting.label, setting.label_channel

    def portable(self) -> dict[str, JsonValue]:
        parameters, like_pyradiomics = self.resolved()
        written = parameters.model_dump(
            mode="json", exclude_unset=True, exclude={"setting": {"label", "label_channel"}}
        )
        return {"parameters": written, "like_pyradiomics": like_pyradiomics, "as_stored": self.as_stored}


def lacks_outline_condition() -> bool:
    """Whether files are being read for a scorer that does not check the kind of outline itself."""
    wanted = wanted_columns()
    return wanted is not None and all(column.name != "outline" for column in wanted)
