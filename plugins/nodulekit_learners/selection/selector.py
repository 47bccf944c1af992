"""What selectors share."""

from abc import abstractmethod
from typing import Self

import numpy as np
from pydantic import JsonValue
from spox import Var

from nodulekit import Feature
from nodulekit.export import Graph, columns
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import CanonicalOrder, Context, Transformer


class Selector(Transformer):
    """Keeps some columns. If it keeps none, the core gives everyone the base rate and says so."""

    @abstractmethod
    def choose(self, X: Floats, y: Ints, context: Context) -> tuple[Bools, Floats]:
        """Per column, whether it stays, and the figure that decided it."""

    def fit(self, X: Floats, y: Ints, context: Context) -> Self:
        order = CanonicalOrder.of(X, y, context)
        kept, self.scores_ = map(order.restore_columns, self.choose(*order.arrange(X, y, context)))
        self.kept_, self.features_ = np.flatnonzero(kept), context.features
        return self

    def transform(self, X: Floats, context: Context) -> Floats:
        return X[:, self.kept_]

    def output_features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        return tuple(features[at] for at in self.kept_)

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        return np.isin(np.arange(width), self.kept_ if needed_outputs is None else self.kept_[needed_outputs])

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        return columns(x, self.kept_)

    def describe(self) -> dict[str, JsonValue]:
        scores: dict[str, JsonValue] = {self.features_[at].name: float(f"{self.scores_[at]:.4g}") for at in self.kept_}
        return {"candidates": len(self.features_), "kept": list(scores), "scores": scores}


def above_elbow(scores: Floats) -> Bools:
    """The positive scores above the elbow: where the sorted curve falls furthest below the line between its ends."""
    curve = np.sort(scores)[::-1]
    sag = np.linspace(curve[0], curve[-1], len(curve)) - curve
    elbow = curve[np.argmax(sag)] if sag.max() > 1e-9 * abs(curve[0]) else 0
    return np.asarray(scores > max(elbow, 0))
