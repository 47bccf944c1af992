"""A fitted estimator as nodes of the graph: by our own exporter where there is one, else by skl2onnx."""

from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.tree import DecisionTreeClassifier
from spox import Var, inline

from nodulekit.errors import ExportError
from nodulekit.export import columns, const, fill_missing, linear, log_odds, op
from nodulekit.schema.features import Floats
from nodulekit.scikit.trees import boosted_trees, histogram_trees, vote_of_trees

_SUREST = 1e-4
"""A vote of trees is often exactly 0 or 1, which has no log-odds."""


def score_of(classifier: Any, X: Floats) -> Floats:
    is_boosted = isinstance(classifier, GradientBoostingClassifier | HistGradientBoostingClassifier)
    if is_boosted or is_linear(classifier):
        return np.asarray(classifier.decision_function(X))
    return np.asarray(logit(classifier.predict_proba(X)[:, 1].clip(_SUREST, 1 - _SUREST)))


def export_classifier(classifier: Any, x: Var) -> Var:
    """As `score_of`."""
    if is_linear(classifier):
        return linear(x, np.ravel(classifier.coef_), np.ravel(classifier.intercept_)[0])
    if isinstance(classifier, GradientBoostingClassifier):
        return boosted_trees(classifier, x)
    if isinstance(classifier, HistGradientBoostingClassifier):
        return histogram_trees(classifier, x)
    if isinstance(classifier, DecisionTreeClassifier | RandomForestClassifier | ExtraTreesClassifier):
        risk = vote_of_trees(classifier, x)
    else:
        risk = columns(_converted(classifier, x, 2), 1)
    return log_odds(op.clip(risk, const(_SUREST), const(1 - _SUREST)))


def export_transformer(transformer: Any, x: Var, width: int) -> Var:
    """`width` is the number of columns that it gives."""
    if hasattr(transformer, "get_support"):
        return columns(x, transformer.get_support(indices=True))
    if isinstance(transformer, SimpleImputer):
        filled = columns(fill_missing(x, transformer.statistics_), np.flatnonzero(~np.isnan(transformer.statistics_)))
        if not transformer.add_indicator:
            return filled
        gaps = op.isnan(columns(x, transformer.indicator_.features_))
        return op.concat([filled, op.cast(gaps, to=np.float64)], axis=1)
    if isinstance(transformer, LinearDiscriminantAnalysis):  # skl2onnx knows it only as a classifier
        origin = transformer.transform(np.zeros((1, transformer.n_features_in_)))
        weights = transformer.transform(np.eye(transformer.n_features_in_)) - origin
        return linear(x, weights, origin)
    return _converted(transformer, x, width)


def is_linear(classifier: Any) -> bool:
    return all(hasattr(classifier, name) for name in ("coef_", "intercept_", "decision_function"))


def _converted(estimator: Any, x: Var, width: int) -> Var:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import DoubleTensorType

    model = convert_sklearn(
        estimator,
        name=type(estimator).__name__,
        initial_types=[("x", DoubleTensorType([None, estimator.n_features_in_]))],
        target_opset={"": 21, "ai.onnx.ml": 5},
        options={id(estimator): {"zipmap": False}} if is_classifier(estimator) else None,
    )
    if any(node.op_type.startswith(("TreeEnsemble", "SVM")) for node in model.graph.node):
        raise ExportError("it has trees or support vectors inside another estimator, where they may be single patients")
    *_, output = inline(model)(x).values()
    return op.reshape(output, const([-1, width], np.int64))
