"""Finds the columns of a cohort that a report describes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.schema.features import Feature, Floats, Records
from nodulekit.tables import parse_numbers
from nodulekit.vocabulary import conversion_factor, name_key, split_unit

_SIZES = "diameter", "mean_diameter", "nodule_diameter", "nodule_size", "size", "original_shape_Maximum3DDiameter"
_MOST_INDICATORS = 12


class Column(NamedTuple):
    modality: str
    feature: Feature
    values: Floats

    def is_one_of(self, *names: str) -> bool:
        own = self.feature.concept or split_unit(self.feature.name)[0]
        return name_key(own) in map(name_key, names)


def columns(cohort: Cohort) -> Iterator[Column]:
    """Every feature of the modalities that have one row per sample."""
    for name, assay in cohort.assays.items():
        if not isinstance(assay.features.values, Records):
            for feature, values in zip(assay.features.columns, assay.features.values.T, strict=True):
                yield Column(name, feature, values)


def numeric_columns(cohort: Cohort) -> Iterator[Column]:
    """The same, with a column of text as a 0/1 indicator for each level; with two levels, for the second."""
    for column in columns(cohort):
        modality, feature, values = column
        if feature.categories is None:
            yield column
        elif len(used := np.unique(values[values >= 0])) <= _MOST_INDICATORS:
            for code in used[1:] if len(used) == 2 else used:
                name = f"{feature.name}={feature.categories[int(code)]}"
                yield Column(
                    modality,
                    Feature(name=name, annotations={"indicator_of": feature.name}),
                    np.where(np.isnan(values), np.nan, values == code),
                )


def nodule_size(cohort: Cohort) -> Column | None:
    """The nodule's diameter, from a modality or else the sample sheet; in millimetres if its unit is known."""
    found = [c for c in columns(cohort) if c.feature.categories is None and c.is_one_of(*_SIZES)]
    for name, cells in cohort.sheet.columns.items():
        bare, unit = split_unit(name)
        if name_key(bare) in map(name_key, _SIZES) and not (numbers := parse_numbers(cells, unit=unit)).unread:
            found.append(Column("", Feature(name=name, unit=numbers.unit), numbers.values))
    for column in (c for name in _SIZES for c in found if c.is_one_of(name) and np.isfinite(c.values).any()):
        factor = conversion_factor(column.feature.unit, "mm") if column.feature.unit else None
        feature = column.feature.model_copy(update={"unit": "mm" if factor else None})
        return Column(column.modality, feature, column.values * (factor or 1))
    return None
