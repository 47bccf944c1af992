"""What an extractor returns: named values for one or more samples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from nodulekit.errors import InputError, listed
from nodulekit.schema.base import Frozen
from nodulekit.schema.extraction import Extraction
from nodulekit.schema.findings import Finding

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

LARGEST = 1e150
"""Nothing measured is this large, and its square still fits a double."""


class Follows(Frozen):
    """How a column follows from others of its row. Every route fills its gaps so, the bare graph too."""

    concepts: tuple[str, ...]
    levels: dict[str, float] = {}
    """For one text column: the value that each of its levels implies. A row that states another is refused."""
    factor: float = 1
    """Otherwise the value is the product of those columns and this."""


class Feature(Frozen):
    """One column. Its name, unit and values always agree: a column that is converted is also renamed."""

    name: str
    unit: str | None = None
    scale: Literal["linear", "log2"] = "linear"
    categories: tuple[str, ...] | None = None
    """For a text column, its levels; a value is the position of its level, from 0."""
    concept: str | None = None
    """The quantity in a shared vocabulary. Columns of one concept match, however they are spelt."""
    minimum: float | None = None
    """A value below this is impossible: an error in training, and refused in scoring."""
    maximum: float | None = None
    whole: bool = False
    """Whether a fraction is impossible too, as for an answer of 0 or 1."""
    follows: Follows | None = None
    dtype: Literal["double", "int64"] = "double"
    """Only a record table's column may be `int64`."""
    annotations: dict[str, JsonValue] = {}
    """Facts about the column, never about a patient: they go into the scorer's card."""


def limits_of(features: Sequence[Feature]) -> tuple[Floats, Floats]:
    """The lowest and highest value that each column can have."""
    lowest = np.array([-LARGEST if f.minimum is None else f.minimum for f in features])
    return lowest, np.array([LARGEST if f.maximum is None else f.maximum for f in features])


@dataclass(frozen=True)
class Records:
    """Any number of weighted records per sample, such as haplotypes. A sample with none is absent."""

    samples: int
    sample_index: Ints
    columns: Mapping[str, NDArray[Any]]
    count: Ints

    def __len__(self) -> int:
        return self.samples

    @property
    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.sample_index, self.count, *self.columns.values()

    @cached_property
    def _by_sample(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.sample_index, kind="stable")
        return order, self.sample_index[order]

    def __getitem__(self, rows: Ints) -> "Records":
        """The records of these samples, renumbered; a row may repeat, and -1 is a sample with none."""
        order, ordered = self._by_sample
        starts = np.searchsorted(ordered, rows, side="left")
        sizes = np.searchsorted(ordered, rows, side="right") - starts
        chosen = order[np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)]
        return Records(
            len(rows),
            np.repeat(np.arange(len(rows)), sizes),
            {name: column[chosen] for name, column in self.columns.items()},
            self.count[chosen],
        )


Values = Floats | Records


def take_rows(values: Values, rows: Ints) -> Values:
    """These rows of a matrix or record table; -1 gives an absent sample."""
    if isinstance(values, Records):
        return values[rows]
    taken = np.full((len(rows), values.shape[1]), np.nan)
    taken[rows >= 0] = values[rows[rows >= 0]]
    return taken


def is_present(values: Values) -> Bools:
    """For each sample, whether it has any value."""
    if isinstance(values, Records):
        return np.bincount(values.sample_index, minlength=len(values)) > 0
    return np.asarray(~np.isnan(values).all(axis=1))


@dataclass(frozen=True)
class Features:
    """One modality's values for some samples: a float64 matrix with NaN for missing, or a record table."""

    sample_ids: Sequence[str]
    columns: tuple[Feature, ...]
    values: Values
    censoring: NDArray[np.int8] | None = None
    """Per cell: -1 below a limit, 1 above one, else 0."""
    findings: Sequence[Finding] = ()
    batches: Mapping[str, str] = field(default_factory=dict)
    """The plate or run of each sample, where the file says."""
    attachments: Mapping[str, Mapping[str, JsonValue]] = field(default_factory=dict)
    """Per sample, what writers need, such as source UIDs. They never reach a scorer."""
    notes: Sequence[str] = ()
    """What was dropped or assumed, with counts; shown on stderr and in the report."""
    patients: Mapping[str, str] = field(default_factory=dict)
    """The patient of each sample, where the file says."""
    settings: Mapping[str, JsonValue] = field(default_factory=dict)
    """Options that the files themselves settle; they join the portable options in the card."""
    by_patient: bool = False
    """Whether `sample_ids` name patients."""
    ready_made: bool = False
    """Whether the values were read from a feature table, so that no extraction settings stand behind them."""
    conditions: "Features | None" = None
    """Facts about the same samples that no model uses, but that decide whether one applies. See `with_condition`."""
    extractions: Mapping[str, Extraction] = field(default_factory=dict)
    """What each sample was extracted with. The core fills it in."""

    def __post_init__(self) -> None:
        for what, names in (("id", self.sample_ids), ("column", self.names)):
            if len(set(names)) != len(names):
                repeated = [name for name, count in Counter(names).items() if count > 1]
                raise InputError(f"the {what} {listed(repeated)} occurs more than once; keep one of each")
        width = len(self.values.columns) if isinstance(self.values, Records) else self.values.shape[1]
        if (len(self.values), width) != (len(self.sample_ids), len(self.columns)):
            raise ValueError("values need one row per sample id and one column per feature")
        if self.conditions and len(self.conditions.sample_ids) != len(self.sample_ids):
            raise ValueError("conditions need the same samples as the values")

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def matrix(self) -> Floats:
        """The values of a dense modality."""
        if isinstance(self.values, Records):
            raise InputError("these features are a record table, and a table of one row per sample is needed")
        return self.values

    def with_condition(self, condition: Feature, values: Sequence[float | str | None] | Floats) -> Self:
        """With one more condition, such as slice thickness: a number or a text per sample, or None where unknown.

        Training learns what is ordinary, and its scorer flags a text that few patients had, or a number more than
        1.5 times beyond their range. The condition's annotations may set another `tolerance` than 1.5, and with
        `flag_if` as `lower` or `higher`, only that side is flagged.
        """
        if texts := sorted({value for value in values if isinstance(value, str)}):
            levels = tuple(dict.fromkeys([*(condition.categories or ()), *texts]))
            condition = condition.model_copy(update={"categories": levels})
            values = [None if value is None else levels.index(str(value)) for value in values]
        known = self.conditions or Features(self.sample_ids, (), np.empty((len(self.sample_ids), 0)))
        matrix = np.column_stack([known.matrix, np.array(values, float)])
        return replace(self, conditions=Features(self.sample_ids, (*known.columns, condition), matrix))

    def reindex(self, sample_ids: Sequence[str], rows: Ints) -> Self:
        """Row `rows[i]` under the id `sample_ids[i]`; -1 leaves that sample absent."""
        new_ids: dict[str, list[str]] = {}
        if self.findings or self.batches or self.attachments or self.patients or self.extractions:
            for new, row in zip(sample_ids, rows, strict=True):
                if row >= 0:
                    new_ids.setdefault(self.sample_ids[row], []).append(new)
        censoring = None
        if self.censoring is not None:
            censoring = np.zeros((len(rows), len(self.columns)), np.int8)
            censoring[rows >= 0] = self.censoring[rows[rows >= 0]]
        return replace(
            self,
            sample_ids=sample_ids,
            values=take_rows(self.values, rows),
            censoring=censoring,
            findings=[f._replace(sample_id=new) for f in self.findings for new in new_ids.get(f.sample_id, ())],
            batches={new: batch for old, batch in self.batches.items() for new in new_ids.get(old, ())},
            patients={new: patient for old, patient in self.patients.items() for new in new_ids.get(old, ())},
            attachments={new: kept for old, kept in self.attachments.items() for new in new_ids.get(old, ())},
            conditions=self.conditions and self.conditions.reindex(sample_ids, rows),
            extractions={new: made for old, made in self.extractions.items() for new in new_ids.get(old, ())},
        )

    def select(self, columns: Sequence[int]) -> Self:
        """These columns of a dense modality."""
        kept = {None, *(self.columns[index].name for index in columns)}
        return replace(
            self,
            columns=tuple(self.columns[index] for index in columns),
            values=self.matrix[:, columns],
            censoring=None if self.censoring is None else self.censoring[:, columns],
            findings=[finding for finding in self.findings if finding.feature in kept],
        )
