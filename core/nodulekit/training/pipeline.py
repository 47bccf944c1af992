"""Fits a list of steps, and gives each training row a score from steps that never saw its patient's label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import clone
from spox import Var

from nodulekit.export import Graph
from nodulekit.schema.features import Bools, Feature, Floats, Ints, Records
from nodulekit.steps import Classifier, Context, CrossFitting, Step, Transformer
from nodulekit.training.even_gaps import with_even_gaps


@dataclass(frozen=True)
class Pipeline:
    """Fitted steps, each with the columns that it takes. If none is a classifier, every row gets the base rate."""

    stages: tuple[tuple[Step, tuple[Feature, ...]], ...] = ()

    @property
    def is_constant(self) -> bool:
        return not self.stages or not isinstance(self.stages[-1][0], Classifier)

    def __call__(self, X: Any, context: Context) -> Floats:
        if self.is_constant or not len(X):
            return np.zeros(len(X))
        for step, features in self.stages:
            X = _apply(step, X, replace(context, features=features, censoring=None))
        return np.asarray(X)

    def needed_inputs(self, width: int) -> Bools:
        """Which of the first step's columns can change the score."""
        if self.is_constant:
            return np.zeros(width, bool)
        needed = None
        for step, features in reversed(self.stages):
            needed = step.needed_inputs(len(features), needed)
        return np.asarray(needed)

    def reliance(self) -> Floats | None:
        """As its classifier says, if no step stands before that."""
        step = self.stages[0][0]
        return step.reliance() if isinstance(step, Classifier) else None

    def to_onnx(self, x: Any, graph: Graph) -> Var | None:
        if self.is_constant:
            return None
        for step, _ in self.stages:
            x = step.to_onnx(x, graph)
        score: Var = x
        return score


def cross_fit(steps: Sequence[Step], X: Any, y: Ints, context: Context) -> tuple[Pipeline, Floats]:
    """Leading steps that use no labels, or cross-fit themselves, are fitted once; the rest once per inner fold too."""
    if not isinstance(X, Records) and (even := with_even_gaps(X, y, context.patient, context.seed)) is not X:
        X, context = even, replace(context, as_measured=X)
    nested = next((at for at, s in enumerate(steps) if s.uses_labels and not isinstance(s, CrossFitting)), len(steps))
    head, X, context = _fit(steps[:nested], X, y, context, with_output=True)
    if nested == len(steps) or not context.features:
        return head, np.zeros(len(y)) if head.is_constant else X
    scores, kept_nothing = np.empty(len(y)), []
    measured, context = X if context.as_measured is None else context.as_measured, replace(context, as_measured=None)
    for fitting, held_out in context.splits(y):
        inner = _fit(steps[nested:], X[fitting], y[fitting], context.take(fitting))[0]
        scores[held_out] = logit(y.mean()) if inner.is_constant else inner(measured[held_out], context.take(held_out))
        kept_nothing.append(inner.is_constant)
    if np.mean(kept_nothing) > 0.5:  # thresholds from mostly constant scores would not hold for a model that varies
        return head, np.zeros(len(y))
    return Pipeline(head.stages + _fit(steps[nested:], X, y, context)[0].stages), scores


def _fit(
    steps: Sequence[Step], X: Any, y: Ints, context: Context, with_output: bool = False
) -> tuple[Pipeline, Any, Context]:
    stages = []
    for template in steps:
        if not context.features:  # a selector kept nothing
            break
        step = clone(template)
        stages.append((step, context.features))
        if isinstance(step, Classifier) and not with_output:
            step.fit(X, y, context)
        elif isinstance(step, CrossFitting):
            X, context = step.fit_out_of_fold(X, y, context), replace(context, as_measured=None)
        else:
            X = _apply(step.fit(X, y, context), X, context)
            if context.as_measured is not None:
                context = replace(context, as_measured=_apply(step, context.as_measured, context))
        if isinstance(step, Transformer):
            context = _with_features(context, step.output_features(context.features))
    return Pipeline(tuple(stages)), X, context


def _apply(step: Step, X: Any, context: Context) -> Floats:
    output: Floats = step.transform(X, context) if isinstance(step, Transformer) else step.decision_function(X, context)
    return output


def _with_features(context: Context, features: tuple[Feature, ...]) -> Context:
    """Censoring follows the columns that keep their names."""
    if context.censoring is None or features is context.features:
        return replace(context, features=features)
    positions = {feature.name: at for at, feature in enumerate(context.features)}
    padded = np.pad(context.censoring, ((0, 0), (0, 1)))
    return replace(context, features=features, censoring=padded[:, [positions.get(f.name, -1) for f in features]])
