"""What a scorer takes from one modality, and how that becomes a numeric matrix for the steps."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
from spox import Var

from nodulekit.cohort.checks import MAX_IMPOSSIBLE
from nodulekit.errors import listed
from nodulekit.export import columns, const, op
from nodulekit.schema.card import CardFeature
from nodulekit.schema.features import Feature, Features, Floats, Ints, Records, Values, is_present, limits_of
from nodulekit.steps import MIN_PATIENTS
from nodulekit.training.gaps import gaps_are_ordinary
from nodulekit.training.staff import names_staff
from nodulekit.vocabulary import name_key, physical_limits

MAX_CATEGORIES = 200

Learnt = tuple[dict[str, Any] | None, str]
"""A column's fields for the card, or None to leave it out; and a remark, with braces for its name."""

_STAFF: Learnt = None, "left out {}: it seems to name staff; if it is a measurement, give it another name"
_IDENTIFIER = re.compile(r"(^|[\W_])(id|no|nr|number|accession|barcode|index|row)\W*$", re.IGNORECASE)


@dataclass(frozen=True)
class Encoding:
    """Steps get the columns in order of name, so that a file's order of columns changes nothing."""

    features: tuple[CardFeature, ...]
    records: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def fit(cls, found: Features, patient: Ints, modality: str, modalities: int = 1) -> Self:
        """Keep the columns and categories that enough patients share: a rare text may identify someone."""
        if isinstance(found.values, Records):
            return cls(tuple(CardFeature(**dict(column)) for column in found.columns), records=True)
        present = is_present(found.values)
        if len(np.unique(patient[present])) < MIN_PATIENTS:  # a fold without the modality: its model is the base rate
            return cls((CardFeature(**dict(found.columns[0]) | {"categories": found.columns[0].categories and ()}),))
        kept, remarks = [], defaultdict(list)
        may_lack = gaps_are_ordinary(np.isnan(found.values[present]), found.columns, patient[present], modalities)
        for column, values, is_optional in zip(found.columns, found.values.T, may_lack, strict=True):
            filled = ~np.isnan(values)
            learn = _learn_numbers if column.categories is None else _learn_categories
            update, remark = _STAFF if names_staff(column) else learn(column, values[filled], patient[filled])
            if update is not None:
                update["if_missing"] = "impute" if is_optional else "flag"
                kept.append(CardFeature(**dict(column) | update))
            if remark:
                remarks[remark].append(column.name)
        return cls(tuple(kept), notes=tuple(f"{modality}: {t.format(listed(names))}" for t, names in remarks.items()))

    @cached_property
    def _layout(self) -> list[tuple[int, int | None]]:
        """Per output, its column and, for an indicator, its level. Two levels need one indicator."""
        order = sorted(range(len(self.features)), key=lambda at: (name_key(self.features[at].name), at))
        levels = [
            None if f.categories is None else range(len(f.categories) == 2, len(f.categories)) for f in self.features
        ]
        return [(at, level) for at in order for level in levels[at] or [None]]

    @cached_property
    def sources(self) -> Ints:
        return np.array([at for at, _ in self._layout], np.int64)

    @cached_property
    def _levels(self) -> Floats:
        return np.array([np.nan if level is None else level for _, level in self._layout], float)

    @cached_property
    def output_features(self) -> tuple[Feature, ...]:
        if self.records:
            return self.features
        return tuple(
            feature
            if level is None
            else Feature(
                name=f"{feature.name}={(feature.categories or ())[level]}",
                concept=feature.concept,
                annotations=feature.annotations
                | {"indicator_of": feature.name, "levels": list(feature.categories or ())},
            )
            for feature, level in ((self.features[at], level) for at, level in self._layout)
        )

    def __call__(self, values: Values) -> Values:
        """From the card's layout, in which an unseen category is negative."""
        if isinstance(values, Records):
            return values
        lowest, highest = limits_of(self.features)
        x = np.where((values < lowest) | (values > highest), np.nan, values)[:, self.sources]
        coded = ~np.isnan(self._levels)
        x[:, coded] = np.where(x[:, coded] >= 0, x[:, coded] == self._levels[coded], np.nan)
        return x

    def to_onnx(self, x: Any, used: Ints) -> Any:
        """`x` has only the `used` features. No output that matters depends on the others, which are given as 1."""
        if self.records:
            return x
        places = np.full(len(self.features), len(used))
        places[used] = np.arange(len(used))
        if len(used) < len(self.features):
            x = op.pad(x, const([0, 0, 0, 1], np.int64), const(1))
        picked: Var = columns(x, places[self.sources])
        if np.isnan(self._levels).all():
            return picked
        indicators = op.cast(op.equal(picked, const(self._levels)), to=np.float64)
        return op.where(op.or_(op.isnan(picked), const(np.isnan(self._levels), np.bool_)), picked, indicators)


def _learn_categories(column: Feature, codes: Floats, patient: Ints) -> Learnt:
    levels = column.categories or ()
    pairs = np.unique(np.column_stack([codes, patient]).astype(int), axis=0)
    common = np.bincount(pairs[:, 0], minlength=len(levels)) >= MIN_PATIENTS
    covered = common[codes.astype(int)]
    if covered.sum() <= len(codes) / 2 or common.sum() > MAX_CATEGORIES:
        return None, "left out {}: text that few patients share"
    rare = f"categories of fewer than {MIN_PATIENTS} patients count as missing in {{}}"
    return {"categories": tuple(compress(levels, common))}, "" if covered.all() else rare


def _learn_numbers(column: Feature, values: Floats, patient: Ints) -> Learnt:
    patients = len(np.unique(patient))
    if patients < MIN_PATIENTS:
        return None, "left out {}: nearly empty"
    if _IDENTIFIER.search(column.name) and not (values % 1).any() and len(np.unique(values)) >= patients:
        return None, "left out {}: an identifier"
    lowest, highest = physical_limits(column.unit)
    if lowest is None or column.concept is not None or (column.minimum, column.maximum) != (None, None):
        return {}, ""
    impossible = np.mean((values < lowest) | (values > (highest or np.inf)))
    if impossible > MAX_IMPOSSIBLE:
        return {}, "{} has many values impossible for its unit, so it is taken for a difference or a score"
    slips = (
        "{} has values impossible for its unit, such as a code for missing; they were not learnt from, and scoring "
        "refuses them. If the column is a difference, take the unit out of its header"
    )
    return {"minimum": lowest, "maximum": highest}, slips if impossible else ""
