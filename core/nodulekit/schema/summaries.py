"""The fitted summaries in a card, from which explanations, advice and drift checks are made."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nodulekit.schema.base import Frozen


class Distribution(Frozen):
    """A modality's values, one entry per feature. Every interval between knots holds at least three patients."""

    local: bool = False
    """Whether it describes the cohort that the scorer was adapted to, and not the training data."""
    typical: tuple[float | None, ...]
    """The rounded median, or the commonest category's code."""
    knots: tuple[tuple[float, ...], ...]
    """Up to five rounded percentiles, ascending."""
    counts: tuple[tuple[int, ...], ...]
    """The rows at or below each knot, and then all that had a value."""
    row_weight: float | None = None
    """What a row is worth in independent patients. Null where the counts are of each patient's first row alone."""

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if len(self.typical) != len(self.knots) or [len(k) + 1 for k in self.knots] != [*map(len, self.counts)]:
            raise ValueError("each feature needs a typical value, and one more count than knots")
        return self


class Precision(Frozen):
    """The calibration's standard error at log-odds x is hypot(level_error, slope_error * (x - centre))."""

    centre: float
    level_error: float
    slope_error: float


class Forecast(Frozen):
    """In one class, the fused score after one more test: slope * the score before it, plus a random part.

    Scores are those before calibration.
    """

    slope: float
    quantiles: Annotated[tuple[float, ...], Field(min_length=2)]
    """Of the random part, smoothed; they divide it into equally likely intervals."""


class BandCounts(Frozen):
    """Nodules in the low, intermediate and high band."""

    source: Literal["validation", "training", "adaptation"]
    """Nested cross-validation; or, unvalidated, the out-of-fold or local risks that the last stage was fitted on."""
    benign: tuple[int, int, int]
    malignant: tuple[int, int, int]
