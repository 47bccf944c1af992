"""Columns of one row that depend on each other: one that follows from others, and the sizes of one nodule."""

from collections.abc import Mapping, Sequence

import numpy as np

from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Feature, Floats, Values
from nodulekit.tables.units import conversion_factor

BALL = 6 / np.pi
"""A ball's diameter cubed, over its volume."""
_STANDARD_UNITS = {"diameter": "mm", "volume": "mm3"}
_SMALLEST_NODULE_MM, LARGEST_NODULE_CM = 3, 8
_SMALLEST_MEASURED_MM = 1.5


def sources_of(column: Feature, columns: Sequence[Feature]) -> list[int]:
    """The positions of the columns that this one follows from; none unless all of them are there."""
    if column.follows is None:
        return []
    concepts = [own.concept for own in columns]
    found = [concepts.index(concept) for concept in column.follows.concepts if concept in concepts]
    is_text = bool(column.follows.levels)
    usable = [at for at in found if (columns[at].categories is not None) == is_text]
    return usable if len(usable) == len(column.follows.concepts) else []


def implied_by_level(column: Feature, source: Feature) -> Floats:
    """The value of `column` for each level of `source`; and last, NaN for an unknown one."""
    levels = column.follows.levels if column.follows else {}
    return np.array([*(levels.get(level, np.nan) for level in source.categories or ()), np.nan])


def size_factor(column: Feature) -> float | None:
    """What turns a diameter into mm, or a volume into mm3. None for any other column, or an unknown unit."""
    unit = _STANDARD_UNITS.get(column.concept or "")
    return conversion_factor(column.unit, unit) if unit and column.unit and column.categories is None else None


def as_diameter(values: Floats, column: Feature) -> Floats:
    """In mm; NaN for a size that is not positive."""
    standard = np.where(values > 0, values, np.nan) * (size_factor(column) or np.nan)
    return np.cbrt(BALL * standard) if column.concept == "volume" else standard


def is_in_centimetres(values: Floats, column: Feature) -> bool:
    """Whether diameters said to be in mm cannot be: none is large, and most are tiny or one is too tiny to see."""
    if column.concept != "diameter" or size_factor(column) != 1:
        return False
    known = values[values > 0]
    small = np.unique(known[known < _SMALLEST_NODULE_MM])
    if len(small) < 2 or known.max() > LARGEST_NODULE_CM:
        return False
    return bool(np.median(known) < _SMALLEST_NODULE_MM or small[0] < _SMALLEST_MEASURED_MM)


def made_consistent(card: ModelCard, values: Mapping[str, Values]) -> dict[str, Values]:
    """Made-up rows in the card's layout, changed as little as it takes for no two features to contradict."""
    dense = {name: np.array(own) for name, own in values.items() if not card.modalities[name].records}
    for name, matrix in dense.items():
        features = card.modalities[name].features
        for at, feature in enumerate(features):
            if feature.follows and feature.follows.levels and (sources := sources_of(feature, features)):
                codes = np.nan_to_num(matrix[:, sources[0]], nan=-1).astype(int)
                implied = implied_by_level(feature, features[sources[0]])[codes]
                matrix[:, at] = np.where(np.isnan(implied), matrix[:, at], implied)

    def cells(modality: str, name: str) -> Floats | None:
        names = [feature.name for feature in card.modalities[modality].features]
        return dense[modality][:, names.index(name)] if modality in dense and name in names else None

    for check in card.size_checks:
        diameter, other = cells(*check.diameter), cells(*check.other)
        if diameter is not None and other is not None:
            column = card.column(*check.other)
            ratio = as_diameter(diameter, card.column(*check.diameter)) / as_diameter(other, column)
            excess = np.nan_to_num(ratio / np.clip(ratio, 1.1 * check.low, check.high / 1.1), nan=1)
            other *= excess ** (3 if column.concept == "volume" else 1)
    return {**values, **dense}
