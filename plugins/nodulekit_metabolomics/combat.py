"""ComBat: Johnson, Li and Rabinovic, Biostatistics 2007, 8:118; parametric, with no covariate."""

from typing import Any, Self

import numpy as np
from pydantic import JsonValue
from spox import Var

from nodulekit import Feature
from nodulekit.export import Graph, const, op
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import MIN_PATIENTS, Context, Transformer

_CONVERGED, _MAX_ROUNDS = 1e-8, 1000


def shrink(mean: Floats, variance: Floats, count: Floats) -> tuple[Floats, Floats]:
    """One batch's posterior shift and variance per standardised column: the paper's equation 3.1.

    The priors, normal and inverse gamma, take their moments from the columns.
    """
    if len(mean) < 2 or not variance.var() > 0:
        return mean, variance
    centre, spread = mean.mean(), mean.var(ddof=1)
    shape = 2 + variance.mean() ** 2 / variance.var(ddof=1)
    scale = variance.mean() * (shape - 1)
    posterior = variance
    for _ in range(_MAX_ROUNDS):
        shift = (count * spread * mean + posterior * centre) / (count * spread + posterior)
        squares = (count - 1) * variance + count * (mean - shift) ** 2
        previous, posterior = posterior, (scale + squares / 2) / (count / 2 + shape - 1)
        if np.abs(posterior / previous - 1).max() < _CONVERGED:
            break
    return shift, posterior


class ComBat(Transformer):
    """Learns a factor and an offset per batch and column, so that one new sample can be corrected alone.

    A batch that training did not see, or saw with too few patients, is left as it is, and flagged.
    """

    uses_labels = False

    def fit(self, X: Any, y: Ints, context: Context) -> Self:
        named = [batch for batch in np.unique(context.batch).tolist() if batch]
        self.levels_ = [b for b in named if len(np.unique(context.patient[context.batch == b])) >= MIN_PATIENTS]
        # The last row of each is for an unknown batch.
        self.factors_ = np.ones((len(self.levels_) + 1, X.shape[1]))
        self.offsets_ = np.zeros_like(self.factors_)
        if len(self.levels_) > 1:
            self._estimate([np.ma.masked_invalid(X[context.batch == batch]) for batch in self.levels_])
        return self

    def _estimate(self, batches: list[Any]) -> None:
        counts = np.array([batch.count(axis=0) for batch in batches], float)
        means = np.array([batch.mean(axis=0).filled(0) for batch in batches])
        squares = np.array([batch.var(axis=0).filled(0) for batch in batches]) * counts
        varies = np.array([(batch.max(axis=0) > batch.min(axis=0)).filled(False) for batch in batches])
        # As in sva, a column that is constant within a batch is not adjusted anywhere.
        usable = (counts >= MIN_PATIENTS) & (varies | (counts < MIN_PATIENTS)).all(axis=0)
        total = np.maximum(counts.sum(axis=0), 1)
        grand_mean, deviation = (means * counts).sum(axis=0) / total, np.sqrt(squares.sum(axis=0) / total)
        for row, at in enumerate(map(np.flatnonzero, usable)):
            centre, unit, count = grand_mean[at], deviation[at], counts[row, at]
            shift, variance = shrink((means[row, at] - centre) / unit, squares[row, at] / (count - 1) / unit**2, count)
            self.factors_[row, at] = variance**-0.5
            self.offsets_[row, at] = centre - (centre + shift * unit) * variance**-0.5

    def transform(self, X: Any, context: Context) -> Floats:
        rows = {batch: row for row, batch in enumerate(self.levels_)}
        level = np.array([rows.get(batch, -1) for batch in context.batch.tolist()], np.int64)
        return np.asarray(X * self.factors_[level] + self.offsets_[level])

    def output_features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        return tuple(feature.model_copy(update={"minimum": None, "maximum": None}) for feature in features)

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        return np.ones(width, bool) if needed_outputs is None else needed_outputs

    def to_onnx(self, x: Any, graph: Graph) -> Var:
        if not self.levels_:
            return op.identity(x)
        level = op.expand(graph.level_of("batch", self.levels_), op.shape(x, end=1))
        graph.flag(op.less(level, const(0, np.int64)), "its batch is new or not stated, so is not corrected")
        factors, offsets = (op.gather(const(table), level, axis=0) for table in (self.factors_, self.offsets_))
        return op.add(op.mul(x, factors), offsets)

    def describe(self) -> dict[str, JsonValue]:
        warnings: list[JsonValue] = (
            [] if len(self.levels_) > 1 else ["combat saw fewer than two batches and changed nothing"]
        )
        return {"batches": len(self.levels_), "warnings": warnings}
