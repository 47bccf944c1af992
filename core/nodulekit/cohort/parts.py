"""The parts of a cohort: its sample sheet, and one assay for each modality."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import JsonValue

from nodulekit.schema.features import Bools, Features, Floats, Ints, is_present
from nodulekit.schema.study import Level


class InferredPatients(NamedTuple):
    by_sample: Mapping[str, str]
    evidence: str
    """What they were inferred from, to follow the word "from" in a sentence."""


@dataclass(frozen=True)
class SampleSheet:
    """One row per nodule. Nothing in it is a predictor."""

    sample_ids: Sequence[str]
    labels: Floats
    """1 for malignant, 0 for benign, NaN for unknown."""
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """All other columns, as text: `patient_id`, `site`, `batch`, `split`, `fold` and any subgroups."""
    source: str | None = None
    """The file, for messages; None if there was no sheet, and these are just the ids found."""
    inferred: InferredPatients | None = None
    """Who the patients seem to be, where no `patient_id` says."""
    numbered: bool = False
    """Whether the ids are just row numbers, which name nobody outside this table."""

    @classmethod
    def unlabelled(cls, sample_ids: Sequence[str]) -> Self:
        return cls(sample_ids, np.full(len(sample_ids), np.nan))

    def __len__(self) -> int:
        return len(self.sample_ids)

    def column(self, name: str) -> Sequence[str]:
        """A column's text; all empty if the sheet lacks it."""
        return self.sample_ids if name == "sample_id" else self.columns.get(name) or [""] * len(self)

    @property
    def patient_basis(self) -> Literal["stated", "inferred", "unknown"]:
        """How the patients are known. If `unknown`, each row counts as a patient, and nothing was grouped."""
        if "patient_id" in self.columns:
            return "stated"
        return "inferred" if self.inferred else "unknown"

    @cached_property
    def patient_ids(self) -> Sequence[str]:
        if self.inferred:
            return [self.inferred.by_sample.get(key, key) for key in self.sample_ids]
        return self.columns.get("patient_id", self.sample_ids)

    @cached_property
    def patients(self) -> Ints:
        """Each row's patient, as a number."""
        return np.unique(np.array(self.patient_ids, str), return_inverse=True)[1]

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            sample_ids=[self.sample_ids[row] for row in rows],
            labels=self.labels[rows],
            columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()},
        )


@dataclass(frozen=True)
class Assay:
    """One modality of a cohort, and how it was made."""

    features: Features
    plugin: str = "table"
    version: str = "1"
    options: dict[str, JsonValue] | None = None
    level: Level = "nodule"
    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that an option named."""

    @property
    def provenance(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("plugin", "version", "options", "level", "files")}

    @cached_property
    def present(self) -> Bools:
        return is_present(self.features.values)
