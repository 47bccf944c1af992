"""Logistic stacking, with weights of its own for each pattern of absent models."""

import math
from typing import Self

import numpy as np
from scipy.special import logit
from spox import Var

from nodulekit import Feature, InputError
from nodulekit.export import Graph, const, fill_missing, log_odds, op, row_sums
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import Classifier, Context, fit_logistic


class Stack(Classifier):
    """Adds the models' evidence, the log-odds above the prevalence, with non-negative weights.

    The weights shrink toward 1 / sqrt(k) for k models, midway between independent evidence and copies of one piece.
    With few events, free weights do worse than chance.
    """

    def __init__(self, shrinkage: float = 10.0) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: Floats, y: Ints, context: Context) -> Self:
        if any(feature.concept != "risk" for feature in context.features):
            raise InputError("the integrator 'stack' takes no raw features; give them a base model of their own")
        self.base_rate_ = float(logit(y.mean()))
        evidence, needs = logit(X) - self.base_rate_, _needs(context.features)
        self.weights_ = np.zeros((1 << X.shape[1], X.shape[1]))
        for pattern in _patterns(needs):
            rows = ~np.isnan(X[:, pattern]).any(axis=1)
            weights = _prior(needs[pattern])
            if 0 < y[rows].sum() < rows.sum() and len(weights) > 1:
                present = evidence[np.ix_(rows, pattern)]
                weights, _ = fit_logistic(present, y[rows], weights, self.shrinkage, lowest=0.01)
            self.weights_[pattern @ _bits(len(pattern)), pattern] = weights
        return self

    def decision_function(self, X: Floats, context: Context) -> Floats:
        weights = self.weights_[~np.isnan(X) @ _bits(X.shape[1])]
        return np.asarray((weights * np.nan_to_num(logit(X) - self.base_rate_)).sum(axis=1) + self.base_rate_)

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        pattern = op.matmul(op.cast(op.equal(x, x), to=np.int64), const(_bits(self.weights_.shape[1]), np.int64))
        evidence = op.sub(log_odds(x), const(self.base_rate_))
        weighted = op.mul(op.gather(const(self.weights_), pattern), fill_missing(evidence, 0))
        return op.add(row_sums(weighted), const(self.base_rate_))


def _bits(count: int) -> Ints:
    return 1 << np.arange(count)


def _needs(features: tuple[Feature, ...]) -> Bools:
    """Which modalities each model needs; one row per model."""
    stated = [f.annotations.get("modalities") for f in features]
    own = [names if isinstance(names, list) else [f.name] for f, names in zip(features, stated, strict=True)]
    every = sorted({str(name) for names in own for name in names})
    return np.array([[name in names for name in every] for names in own])


def _patterns(needs: Bools) -> Bools:
    """The sets of models that can be present together."""
    subsets = np.arange(1, 1 << needs.shape[1])[:, None] & _bits(needs.shape[1]) > 0
    patterns = np.unique((subsets[:, None, :] | ~needs).all(axis=2), axis=0)
    return np.asarray(patterns[patterns.any(axis=1)])


def _prior(needs: Bools) -> Floats:
    """A model that spans others' modalities repeats their evidence, so it shares half the weight with them."""
    spans = np.array([(row | ~needs).all(axis=1).sum() > 1 and row.sum() > 1 for row in needs])
    if not spans.any() or spans.all():
        return np.full(len(needs), 1 / np.sqrt(len(needs)))
    return np.where(spans, 0.5 / int(spans.sum()), 0.5 / math.sqrt((~spans).sum()))
