"""Steps for values below the limit of detection. A scorer gets no status, so both go by the value alone."""

from typing import Any, Self

import numpy as np
from pydantic import JsonValue
from spox import Var

from nodulekit import Feature, InputError
from nodulekit.export import Graph, columns, const, op
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import MIN_PATIENTS, Context, Transformer


def _limits(X: Floats, features: tuple[Feature, ...]) -> Floats:
    """Per column, the value below which nothing was detected: its stated LOD, or else just above zero.

    Columns that are no amounts, such as logs and 0/1 indicators, get no limit.
    """
    stated = np.array([f.annotations.get("lod") or np.finfo(float).tiny for f in features], float)
    is_amount = np.array([f.scale == "linear" for f in features]) & ~(X < 0).any(axis=0)
    is_indicator = (np.isnan(X) | (X == 0) | (X == 1)).all(axis=0) & (X == 1).any(axis=0)
    return np.where(is_amount & ~is_indicator, stated, -np.inf)


class DropUndetected(Transformer):
    """Keeps the columns that are measured, and at or above their LOD, in `min_share` of the training rows."""

    uses_labels = False

    def __init__(self, min_share: float = 0.5) -> None:
        self.min_share = min_share

    def fit(self, X: Any, y: Ints, context: Context) -> Self:
        detected = np.greater_equal(X, _limits(X, context.features)).mean(axis=0)
        self.kept_ = np.flatnonzero(detected >= self.min_share)
        self.dropped_ = X.shape[1] - len(self.kept_)
        if not len(self.kept_):
            raise InputError(
                f"drop_undetected: no column is detected in {self.min_share:.0%} of samples; lower min_share"
            )
        return self

    def transform(self, X: Any, context: Context) -> Floats:
        return np.asarray(X[:, self.kept_])

    def output_features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        return tuple(features[at] for at in self.kept_)

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        return np.isin(np.arange(width), self.kept_ if needed_outputs is None else self.kept_[needed_outputs])

    def to_onnx(self, x: Any, graph: Graph) -> Var:
        return columns(x, self.kept_)

    def describe(self) -> dict[str, JsonValue]:
        return {"kept": len(self.kept_), "dropped": self.dropped_}


class HalfLod(Transformer):
    """LOD/2 below the LOD. Where none is stated, a zero becomes half the mean of the lowest positive values.

    A failed value stays missing, for `impute` to fill; a negative one stays, for a later guard to refuse.
    """

    uses_labels = False

    def fit(self, X: Any, y: Ints, context: Context) -> Self:
        self.limits_ = _limits(X, context.features)
        positive = np.where(X > 0, X, np.inf)[np.unique(context.patient, return_index=True)[1]]
        lowest = np.sort(positive, axis=0)[:MIN_PATIENTS].mean(axis=0)
        is_stated = self.limits_ > np.finfo(float).tiny
        self.fill_ = np.where(is_stated, self.limits_, np.where(np.isfinite(lowest), lowest, 0)) / 2
        return self

    def transform(self, X: Any, context: Context) -> Floats:
        return np.where((X >= 0) & np.less(X, self.limits_), self.fill_, X)

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        return np.ones(width, bool) if needed_outputs is None else needed_outputs

    def to_onnx(self, x: Any, graph: Graph) -> Var:
        below = op.and_(op.greater_or_equal(x, const(0)), op.less(x, const(self.limits_)))
        return op.where(below, const(self.fill_), x)
