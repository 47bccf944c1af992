"""Small neural networks, one per inner fold."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from spox import Var

from nodulekit.export import Graph, const, linear, op
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import CanonicalOrder, Classifier, Context, CrossFitting
from nodulekit_learners.parameters import Count, Counts, NonNegative, Positive
from nodulekit_learners.preparation import mean_and_scale, require_complete

_LOG_ODDS_LIMIT = 12.0


@dataclass(frozen=True)
class _Member:
    means: Floats
    layers: list[tuple[Floats, Floats]]

    def __call__(self, X: Floats) -> Floats:
        """Its risk."""
        values = X - self.means
        for weights, biases in self.layers[:-1]:
            values = np.maximum(values @ weights + biases, 0)
        weights, bias = self.layers[-1]
        return np.asarray(expit(np.clip(values @ weights[:, 0] + bias, -_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT)))

    def to_onnx(self, x: Var) -> Var:
        values = op.sub(x, const(self.means))
        for weights, biases in self.layers[:-1]:
            values = op.max([linear(values, weights, biases), const(0)])
        weights, bias = self.layers[-1]
        score = linear(values, weights[:, 0], bias)
        return op.sigmoid(op.clip(score, const(-_LOG_ODDS_LIMIT), const(_LOG_ODDS_LIMIT)))


class Network(CrossFitting, Classifier):
    """ReLU layers on standardised columns, fitted by Adam on the cross-entropy. A new sample gets the mean risk.

    Training lasts a fixed number of `epochs`: stopping by the held-out fold would spoil that fold's scores.
    """

    def __init__(
        self,
        layers: Counts = (32, 16, 8),
        epochs: Count = 40,
        batch_size: Count = 32,
        learning_rate: Positive = 0.002,
        penalty: NonNegative = 1.0,
    ) -> None:
        self.layers, self.epochs, self.batch_size = layers, epochs, batch_size
        self.learning_rate, self.penalty = learning_rate, penalty

    def fit_out_of_fold(self, X: Floats, y: Ints, context: Context) -> Floats:
        self.order_ = CanonicalOrder.of(require_complete(X), y, context)
        X, y, context = self.order_.arrange(X, y, context)
        self.members_: list[_Member] = []
        scores, measured = np.empty(len(y)), X if context.as_measured is None else context.as_measured
        for number, (fitting, held_out) in enumerate(context.splits(y)):
            self.members_.append(self._train(X[fitting], y[fitting], context.seed + number))
            scores[held_out] = logit(self.members_[-1](measured[held_out]))
        return self.order_.restore_rows(scores)

    def _train(self, X: Floats, y: Ints, seed: int) -> _Member:
        means, scales = mean_and_scale(X)
        model = MLPClassifier(
            self.layers,
            alpha=self.penalty,
            batch_size=min(self.batch_size, len(y)),
            learning_rate_init=self.learning_rate,
            max_iter=self.epochs,
            n_iter_no_change=self.epochs,
            random_state=seed,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit((X - means) / scales, y)
        weights = [model.coefs_[0] / scales[:, None], *model.coefs_[1:]]
        return _Member(means, list(zip(weights, model.intercepts_, strict=True)))

    def decision_function(self, X: Floats, context: Context) -> Floats:
        X = self.order_.sort_columns(X)
        return np.asarray(logit(np.mean([member(X) for member in self.members_], axis=0)))

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        first_layers = np.hstack([member.layers[0][0] for member in self.members_])
        return self.order_.restore_columns(np.asarray(first_layers.any(axis=1)))

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        x = self.order_.to_onnx(x)
        total = op.sum([member.to_onnx(x) for member in self.members_])
        return op.log(op.div(total, op.sub(const(len(self.members_)), total)))
