"""The step that prepares allele fractions for a log."""

from typing import Any, Self

import numpy as np
from spox import Var

from nodulekit import Feature
from nodulekit.export import Graph, const, op
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import Context, Transformer


def _is_fraction(feature: Feature) -> bool:
    return (feature.concept or "").endswith("_max_vaf") and feature.unit is None


class VafPercent(Transformer):
    """Fractions in plasma are so small that log2(x + 1) would leave them as they are; percentages are not."""

    uses_labels = False

    def fit(self, X: Any, y: Ints, context: Context) -> Self:
        self.factors_ = np.where(list(map(_is_fraction, context.features)), 100.0, 1.0)
        return self

    def transform(self, X: Any, context: Context) -> Floats:
        return np.asarray(X * self.factors_)

    def output_features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        return tuple(
            f.model_copy(update={"name": f"{f.name} (%)", "unit": "%", "maximum": 100}) if _is_fraction(f) else f
            for f in features
        )

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        return np.ones(width, bool) if needed_outputs is None else needed_outputs

    def to_onnx(self, x: Any, graph: Graph) -> Var:
        return op.mul(x, const(self.factors_))
