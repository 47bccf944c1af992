"""One nodule in, one result out."""

from typing import Literal

from pydantic import ConfigDict

from nodulekit.schema.base import Frozen

Cell = float | bool | str | None


class Sample(Frozen):
    """One nodule of one patient, with whichever tests they have had."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    sample_id: str
    patient_id: str | None = None
    site: str | None = None
    batch: str | None = None
    modalities: dict[str, dict[str, Cell] | None] = {}
    """Values by modality and feature name. Null is a missing value, or an absent modality."""


class Result(Frozen):
    """A refused sample has no risk, band or call."""

    sample_id: str
    risk: float | None
    """The probability of malignancy, from 0 to 1, at the prevalence that the card states."""
    band: Literal["low", "intermediate", "high"] | None
    status: Literal["ok", "flagged", "refused"]
    reason: str = ""
    call: Literal["positive", "negative"] | None = None
    """From a single cut-off, where the scorer has one. `negative` is no rule-out."""
    risks: dict[str, float | None] = {}
    """Each base model's own risk."""
    likelihood_ratio: float | None = None
    """By how much the tests multiply the odds of cancer, whatever the prevalence. Null if the card states none."""
