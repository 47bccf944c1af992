"""The graph's inputs, and the guards that the card implies for them."""

from typing import NamedTuple

import numpy as np
from spox import Tensor, Var, argument

from nodulekit.export.graph import Graph, RecordVars, const, count_columns, op
from nodulekit.schema.card import RATIO_LIMITS, CardFeature, CardModality
from nodulekit.schema.features import LARGEST, Bools, Feature, Floats, limits_of

_MARGIN = 1.25


class Ranges(NamedTuple):
    """The card's usual ranges as vectors; the graph and the choice of its limits both use them."""

    low: Floats
    high: Floats
    skewed: Bools
    binary: Bools
    positive: Bools

    @classmethod
    def of(cls, features: tuple[CardFeature, ...]) -> "Ranges":
        low = np.array([-np.inf if f.low is None else f.low for f in features])
        high = np.array([np.inf if f.high is None else f.high for f in features])
        skewed, binary, positive = np.array([(f.skewed, f.binary, f.positive) for f in features]).T
        return cls(low, high, skewed, binary, positive)

    @property
    def log_offset(self) -> Floats:
        return np.where(self.skewed, self.high / 1000, 1)

    def scaled(self, values: Floats) -> Floats:
        return np.where(self.skewed, np.log(np.maximum(values, 0) + self.log_offset), values)

    def unscaled(self, values: Floats) -> Floats:
        return np.where(self.skewed, np.exp(np.where(self.skewed, values, 0)) - self.log_offset, values)

    def widened(self, widths: float) -> tuple[Floats, Floats]:
        """The ranges with this many of their widths added at each end. One of no width has no bounds."""
        low, high = self.scaled(self.low), self.scaled(self.high)
        margin = np.where(high > low, widths * np.minimum(high - low, LARGEST), np.inf) if widths else 0
        with np.errstate(over="ignore"):
            low, high = self.unscaled(low - margin), self.unscaled(high + margin)
        return np.where(self.skewed & (low <= 0), -np.inf, low), high  # the log scale reads negatives as zero

    def floors(self, widths: Floats) -> Floats:
        """For each positive quantity, the value this many widths under its range on a log scale; else NaN."""
        low, high = np.where(self.positive, self.low, 1), np.where(self.positive, self.high, 1)
        return np.where(self.positive, low * (low / high) ** widths, np.nan)

    @property
    def tenfold_floors(self) -> Floats:
        """For each positive quantity, what a tenth of any usual value lies under, as far as that is itself unusual.

        A learnt floor hangs on the cohort's smallest patient, and may let a large nodule pass when it is typed in cm.
        """
        return np.where(self.positive, np.minimum(self.high * _MARGIN / 10, self.low / _MARGIN), np.nan)


def is_size(feature: Feature) -> bool:
    return feature.concept in RATIO_LIMITS or feature.unit in ("mm", "cm", "mm3", "cm3")


def _is_diameter(feature: Feature) -> bool:
    """A plain table's columns have no concept, so there the name must tell."""
    if feature.concept:
        return feature.concept in ("diameter", "mean_diameter")
    name = feature.name.lower()
    return "diam" in name or ("size" in name and feature.unit in ("mm", "cm"))


def declare(name: str, modality: CardModality) -> dict[str, Var]:
    """A modality's inputs, by name."""
    if not modality.records:
        return {name: argument(Tensor(np.float64, ("N", len(modality.features))))}
    types = {"sample_index": "int64", **{f.name: f.dtype for f in modality.features}, "count": "int64"}
    return {
        f"{name}.{column}": argument(Tensor(np.dtype(kind), (f"{name}.records",))) for column, kind in types.items()
    }


def _among(where: Var, columns: Bools) -> Var:
    return where if columns.all() else op.and_(where, const(columns, np.bool_))


def _outside(x: Var, low: Floats, high: Floats) -> Var:
    return op.or_(op.less(x, const(low)), op.greater(x, const(high)))


def has_dense(x: Var, modality: CardModality) -> Var:
    missing = count_columns(op.isnan(x))
    return op.reshape(op.less(missing, const(len(modality.features), np.int32)), const([-1], np.int64))


def guard_dense(x: Var, modality: CardModality, graph: Graph, published: bool) -> Var:
    """Add a dense modality's guards, and return it with impossible values and unseen categories made missing."""
    features, missing = modality.features, op.isnan(x)
    unusable = _outside(x, *limits_of(features))
    if (whole := np.array([f.whole for f in features])).any():
        unusable = op.or_(unusable, _among(op.greater(x, op.floor(x)), whole))
    graph.refuse(
        unusable, "{feature} is infinite or physically impossible; check its value and unit", "impossible-value"
    )
    needed = np.array([f.if_missing == "refuse" for f in features])
    if needed.any():
        graph.refuse(_among(missing, needed), "{feature} is missing, and this model needs it", "needed-value")
    expected = np.array([f.if_missing == "flag" for f in features])
    if expected.any():
        graph.flag(
            _among(missing, expected), "{feature} is missing, which it seldom or never was in training", "missing-value"
        )
    if not needed.all():
        graph.flag_many(missing, len(features) // 2, "most values are missing", "mostly-missing", named=True)
    if any(f.categories is not None for f in features):
        unseen = _unseen(x, features)
        if needed.any():
            graph.refuse(_among(unseen, needed), "{feature} has a category that this model lacks", "unknown-category")
        if not needed.all():
            graph.flag(
                unseen, "{feature} has a category unseen or rare in training, and counts as missing", "unseen-category"
            )
        unusable = op.or_(unusable, unseen)
    ranges = Ranges.of(features)
    if published:
        graph.flag(
            _outside(x, ranges.low, ranges.high), "{feature} is outside the model's population", "outside-population"
        )
    else:
        _guard_novelty(x, modality, ranges, graph)
    return op.where(unusable, const(np.nan), x)


def _unseen(x: Var, features: tuple[CardFeature, ...]) -> Var:
    coded = np.array([f.categories is not None for f in features])
    last = np.array([np.inf if f.categories is None else len(f.categories) - 1 for f in features])
    fractional = _among(op.greater(x, op.floor(x)), coded)
    return op.or_(_outside(x, np.where(coded, 0, -np.inf), last), fractional)


def _guard_novelty(x: Var, modality: CardModality, ranges: Ranges, graph: Graph) -> None:
    limits = modality.novelty
    lowest, highest = ranges.widened(limits.distance)
    below = np.array([limits.size_below if is_size(f) else limits.below for f in modality.features], float)
    lowest = np.fmax(lowest, ranges.floors(below))
    is_diameter = np.array([_is_diameter(f) for f in modality.features])
    lowest = np.fmax(lowest, np.where(is_diameter, ranges.tenfold_floors, np.nan))
    graph.flag(_outside(x, lowest, highest), "{feature} is far outside the training range", "far-outside-range")
    if (ranges.low >= 0).any():
        negative = op.less(x, const(np.where(ranges.low >= 0, 0, -np.inf)))
        graph.flag_many(
            negative, limits.negatives, "has negative values, unlike the training data", "negative-values", named=True
        )
    if ranges.binary.any():
        other = op.greater(x, const(np.where(ranges.binary, 1, np.inf)))
        graph.flag_many(other, limits.nonbinary, "has a value above 1 in a column of 0 and 1", "not-binary", named=True)
    if limits.outside < len(modality.features):
        outside = _outside(x, ranges.low, ranges.high)
        graph.flag_many(
            outside, limits.outside, "many values are outside the training range", "many-outside-range", named=True
        )


def _per_sample(samples: Var, sample_index: Var, where: Var) -> Var:
    """bool[N]: whether `where` holds for any of each sample's records."""
    zeros = op.constant_of_shape(samples, value=np.zeros(1))
    sums = op.scatter_elements(zeros, sample_index, op.cast(where, to=np.float64), reduction="add")
    return op.reshape(op.greater(sums, const(0)), const([-1], np.int64))


def has_records(name: str, inputs: dict[str, Var], samples: Var) -> Var:
    count = inputs[f"{name}.count"]
    return _per_sample(samples, inputs[f"{name}.sample_index"], op.equal(count, count))


def guard_records(name: str, inputs: dict[str, Var], modality: CardModality, samples: Var, graph: Graph) -> RecordVars:
    """Refuse samples with an impossible record, and clamp it so that no step can index out of bounds."""
    sample_index, count = inputs[f"{name}.sample_index"], inputs[f"{name}.count"]
    impossible, clamped = (
        op.or_(op.less(count, const(1, np.int64)), op.less(sample_index, const(0, np.int64))),
        {},
    )
    for feature in modality.features:
        column = clamped[feature.name] = inputs[f"{name}.{feature.name}"]
        limits = (feature.minimum, feature.maximum) if feature.categories is None else (0, len(feature.categories) - 1)
        if feature.dtype == "double":
            limits = (
                -LARGEST if limits[0] is None else limits[0],
                LARGEST if limits[1] is None else limits[1],
            )
        for limit, within in zip(limits, (op.greater_or_equal, op.less_or_equal), strict=True):
            if limit is not None:
                bound = const(limit, feature.dtype)
                impossible = op.or_(impossible, op.not_(within(column, bound)))
                clamped[feature.name] = op.where(within(column, bound), clamped[feature.name], bound)
    graph.refuse(_per_sample(samples, sample_index, impossible), "a record has an impossible value", "impossible-value")
    return RecordVars(samples, sample_index, clamped, count)
