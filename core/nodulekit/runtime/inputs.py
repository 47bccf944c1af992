"""Rows in a card's layout, with what is already known against them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nodulekit.schema.features import Bools, Floats, Ints, Values

Text = Mapping[str, Sequence[str]]
"""The optional site and batch inputs."""


@dataclass(frozen=True)
class Inputs:
    rows: int
    values: Mapping[str, Values]
    """By modality. One that is left out is absent."""
    text: Text = field(default_factory=dict)
    conditions: Mapping[str, Floats] = field(default_factory=dict)
    flagged: Mapping[str | None, Bools] = field(default_factory=dict)
    """The rows that were flagged as they were read, by modality; under None, whatever their modalities."""
    refused: Bools | None = None

    def only(self, modalities: Collection[str]) -> Self:
        """As if the other tests had not been done. A refused row stays refused."""
        return replace(
            self,
            values={name: own for name, own in self.values.items() if name in modalities},
            conditions={name: own for name, own in self.conditions.items() if name in modalities},
            flagged={name: own for name, own in self.flagged.items() if name is None or name in modalities},
        )

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            rows=len(rows),
            values={name: own[rows] for name, own in self.values.items()},
            text={name: np.array(cells, object)[rows].tolist() for name, cells in self.text.items()},
            conditions={name: own[rows] for name, own in self.conditions.items()},
            flagged={name: own[rows] for name, own in self.flagged.items()},
            refused=None if self.refused is None else self.refused[rows],
        )
