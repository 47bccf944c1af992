"""The risks of scikit-learn's naive Bayes, QDA and neural network, as nodes of the graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.naive_bayes import BernoulliNB
from spox import Var

from nodulekit.export import const, linear, op, row_sums

_ACTIVATIONS: dict[str, Callable[[Var], Var]] = {
    "identity": op.identity,
    "logistic": op.sigmoid,
    "tanh": op.tanh,
    "relu": lambda x: op.max([x, const(0)]),
}


def gaussian_bayes(model: Any, x: Var) -> Var:
    distances = [
        _squared_lengths(op.div(op.sub(x, const(mean)), const(np.sqrt(variance))))
        for mean, variance in zip(model.theta_, model.var_, strict=True)
    ]
    return _between_normals(distances, model.var_, model.class_prior_)


def quadratic_discriminant(model: Any, x: Var) -> Var:
    distances = [
        _squared_lengths(op.matmul(op.sub(x, const(mean)), const(rotation / np.sqrt(variance))))
        for mean, rotation, variance in zip(model.means_, model.rotations_, model.scalings_, strict=True)
    ]
    return _between_normals(distances, model.scalings_, model.priors_)


def discrete_bayes(model: Any, x: Var) -> Var:
    """Bernoulli, complement and multinomial naive Bayes are linear in the log-odds."""
    log_rates, zeros = model.feature_log_prob_, np.zeros((1, model.n_features_in_))
    if isinstance(model, BernoulliNB):
        log_rates = log_rates - np.log1p(-np.exp(log_rates))
        if model.binarize is not None:
            x, zeros = op.cast(op.greater(x, const(model.binarize)), to=np.float64), zeros + model.binarize
    benign, malignant = model.predict_joint_log_proba(zeros)[0]
    return op.sigmoid(linear(x, log_rates[1] - log_rates[0], malignant - benign))


def neural_network(model: Any, x: Var) -> Var:
    for weights, biases in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
        x = _ACTIVATIONS[model.activation](linear(x, weights, biases))
    return op.sigmoid(linear(x, model.coefs_[-1][:, 0], model.intercepts_[-1][0]))


def _squared_lengths(x: Var) -> Var:
    return row_sums(op.mul(x, x))


def _between_normals(distances: list[Var], variances: Any, priors: Any) -> Var:
    """Bayes' rule, from each class's squared Mahalanobis distance, its variances along its axes and its prior."""
    benign, malignant = (np.log(prior) - np.log(own).sum() / 2 for prior, own in zip(priors, variances, strict=True))
    return op.sigmoid(op.add(op.div(op.sub(*distances), const(2)), const(malignant - benign)))
