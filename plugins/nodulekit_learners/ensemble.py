"""The default base model. It needs no tuning, imputing or scaling."""

import numpy as np
from pydantic import JsonValue
from scipy.special import logit
from spox import Var

from nodulekit.export import Graph, linear, op
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import CanonicalOrder, Classifier, Context, CrossFitting, PlattScaling, fit_logistic
from nodulekit_learners.ranks import Ranks
from nodulekit_learners.ridge import KernelRidge, LinearRidge
from nodulekit_learners.trees import Boosting, Forest, Trees, cross_fit_trees

_SHRINKAGE = 5.0
_FOREST_LEAVES = 2
"""The forest's leaves hold this many times the fewest patients: they give less away, and cost no accuracy."""


class Ensemble(CrossFitting, Classifier):
    """Four unlike learners on the ranks, stacked on their out-of-fold scores.

    They draw rows and columns at random, so they get them in one order.
    """

    def fit_out_of_fold(self, X: Floats, y: Ints, context: Context) -> Floats:
        self.order_ = CanonicalOrder.of(X, y, context)
        X, y, context = self.order_.arrange(X, y, context)
        self.ranks_ = Ranks.fit(X, context.patient)
        self.indicators_ = np.array(["indicator_of" in feature.annotations for feature in context.features])
        levels, splits, weights = self.ranks_(X), list(context.splits(y)), context.patient_weights
        measured = levels if context.as_measured is None else self.ranks_(context.as_measured)
        patients = len(np.unique(context.patient))
        fitted: dict[str, tuple[LinearRidge | KernelRidge | Trees, Floats]] = {
            "linear": LinearRidge.cross_fit(levels, measured, y, splits),
            "kernel": KernelRidge.cross_fit(levels, measured, y, splits, patients, context.seed),
            "forest": cross_fit_trees(Forest, levels, measured, y, weights / _FOREST_LEAVES, splits, context.seed),
            "boosting": cross_fit_trees(Boosting, levels, measured, y, weights, splits, context.seed),
        }
        self.learners_ = {name: learner for name, (learner, _) in fitted.items()}
        scores = np.column_stack([own for _, own in fitted.values()])
        self.weights_, self.intercept_ = _blend(scores, y)
        blended = np.empty(len(y))
        for fitting, held_out in splits:  # the blend, too, must not have seen the rows that it scores
            blend, intercept = _blend(scores[fitting], y[fitting])
            blended[held_out] = scores[held_out] @ blend + intercept - logit(y[fitting].mean()) + logit(y.mean())
        return self.order_.restore_rows(blended)

    def decision_function(self, X: Floats, context: Context) -> Floats:
        levels = self.ranks_(self.order_.sort_columns(X))
        scores = np.column_stack([learner(levels) for learner in self.learners_.values()])
        return np.asarray(scores @ self.weights_ + self.intercept_)

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        """Text that never varied is still asked for, so that a category unseen in training is flagged."""
        return self.order_.restore_columns(self.ranks_.needed_inputs() | self.indicators_)

    def reliance(self) -> Floats:
        """A column's share of the linear weights, plus its shares of the forest's and of the boosted trees' splits."""
        shares = np.zeros(len(self.indicators_))
        for learner in self.learners_.values():
            if not isinstance(learner, KernelRidge):
                own = learner.splits(len(shares)) if isinstance(learner, Trees) else np.abs(learner.weights)
                shares += own / (own.sum() or 1)
        return self.order_.restore_columns(shares)

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        levels = self.ranks_.to_onnx(self.order_.to_onnx(x))
        scores = op.concat([learner.to_onnx(levels) for learner in self.learners_.values()], axis=1)
        return linear(scores, self.weights_, self.intercept_)

    def describe(self) -> dict[str, JsonValue]:
        return {"weights": {name: round(float(w), 3) for name, w in zip(self.learners_, self.weights_, strict=True)}}


def _blend(scores: Floats, y: Ints) -> tuple[Floats, float]:
    """Calibrate each learner, then weigh them: never negatively, and shrunk toward equal."""
    slopes = np.array([PlattScaling.fit(column, y, y.mean()).slope for column in scores.T])
    weights, intercept = fit_logistic(
        scores * slopes, y, np.full(len(slopes), 1 / len(slopes)), _SHRINKAGE, lowest=0.02
    )
    return weights * slopes, intercept
