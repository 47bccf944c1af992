"""Samples that are spelt as the card is go straight into the graph, with no table and no plugin.

The general reader gives them the same values, which a property test and a contract check of every modality show.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from nodulekit.runtime.inputs import Inputs
from nodulekit.schema.card import CardFeature, CardModality, ModelCard
from nodulekit.schema.features import Floats
from nodulekit.schema.sample import Cell, Sample


class _Columns:
    """Look-up tables made once per scorer, since one patient must take well under a millisecond."""

    def __init__(self, modality: CardModality) -> None:
        self._features = {feature.name: _codes(feature) for feature in modality.features}
        self._conditions = {condition.name: _codes(condition) for condition in modality.conditions}
        self._names = {*self._features, *self._conditions}
        self._yes_no = {column.name for column in modality.columns if column.is_yes_no}

    def encode(self, cells: Mapping[str, Cell]) -> tuple[list[float], list[float] | None] | None:
        """The features, and any conditions; None unless it has every feature, no other name, and plain values."""
        has_more = len(cells) > len(self._features)
        if has_more and not cells.keys() <= self._names:
            return None
        if bool in set(map(type, cells.values())) and any(
            isinstance(cell, bool) and name not in self._yes_no for name, cell in cells.items()
        ):
            return None
        try:
            features = _numbers(cells, self._features)
            if not has_more:
                return features, None
            return features, _numbers(dict.fromkeys(self._conditions) | dict(cells), self._conditions)
        except (KeyError, TypeError):
            return None


def _codes(column: CardFeature) -> dict[Cell, float] | None:
    return None if column.categories is None else {level: float(at) for at, level in enumerate(column.categories)}


def _numbers(cells: Mapping[str, Cell], columns: Mapping[str, dict[Cell, float] | None]) -> list[float]:
    """Raises `KeyError` for an absent name or unknown category, and `TypeError` for text in place of a number."""
    return [
        np.nan if (cell := cells[name]) is None else cell + 0.0 if codes is None else codes[cell]  # type: ignore[operator]
        for name, codes in columns.items()
    ]


def _graph_suffices(modality: CardModality) -> bool:
    """Records need their reader. So does a scorer of 0.1.0 with both of these, whose graph does not compare them."""
    unrelated = {feature.concept for feature in modality.features if not feature.follows}
    return not modality.records and not {"lobe", "upper_lobe"} <= unrelated


class ExactEncoder:
    def __init__(self, card: ModelCard) -> None:
        self._columns = {name: _Columns(own) for name, own in card.modalities.items() if _graph_suffices(own)}
        self._text = [name for name in card.optional_inputs if name == "site" or name.endswith("batch")]

    def encode(self, samples: Sequence[Sample]) -> tuple[Inputs, list[int]]:
        """The graph's inputs for all these samples, and the rows that are empty as they are spelt otherwise."""
        values: dict[str, Floats] = {}
        conditions: dict[str, Floats] = {}
        others = []
        for row, sample in enumerate(samples):
            encoded = {
                name: self._columns[name].encode(cells) if name in self._columns else None
                for name, cells in sample.modalities.items()
                if cells
            }
            if None in encoded.values():
                others.append(row)
                continue
            for name, numbers in encoded.items():
                for matrices, own in zip((values, conditions), numbers or (), strict=True):
                    if own is not None:
                        if name not in matrices:
                            matrices[name] = np.full((len(samples), len(own)), np.nan)
                        matrices[name][row] = own
        text = {name: [(own.site if name == "site" else own.batch) or "" for own in samples] for name in self._text}
        return Inputs(len(samples), values, text, conditions), others
