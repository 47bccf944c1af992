"""A fitted estimator as nodes of the graph, in float64."""

from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, RobustScaler, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeClassifier
from spox import Var

from nodulekit.errors import ExportError
from nodulekit.export import columns, const, linear, log_odds, op
from nodulekit.export.graph import stack_columns
from nodulekit.schema.features import Floats
from nodulekit.scikit import classifiers, transformers
from nodulekit.scikit.trees import boosted_trees, histogram_trees, vote_of_trees

_SUREST = 1e-4
"""A vote of trees is often exactly 0 or 1, which has no log-odds."""
VOTING_TREES = (DecisionTreeClassifier, RandomForestClassifier, ExtraTreesClassifier)
BOOSTED_TREES = (GradientBoostingClassifier, HistGradientBoostingClassifier)
_RISKS = {
    GaussianNB: classifiers.gaussian_bayes,
    (BernoulliNB, ComplementNB, MultinomialNB): classifiers.discrete_bayes,
    QuadraticDiscriminantAnalysis: classifiers.quadratic_discriminant,
    MLPClassifier: classifiers.neural_network,
}
_TRANSFORMS = {
    SimpleImputer: transformers.imputed,
    StandardScaler: transformers.standard_scaled,
    RobustScaler: transformers.robust_scaled,
    Normalizer: transformers.normalised,
    (PCA, IncrementalPCA): transformers.principal_components,
    (TruncatedSVD, GaussianRandomProjection, NeighborhoodComponentsAnalysis): transformers.projected,
    LinearDiscriminantAnalysis: transformers.discriminants,
}


def is_linear(classifier: Any) -> bool:
    return all(hasattr(classifier, name) for name in ("coef_", "intercept_", "decision_function"))


def score_of(classifier: Any, X: Floats) -> Floats:
    if isinstance(classifier, BOOSTED_TREES) or is_linear(classifier):
        return np.asarray(classifier.decision_function(X))
    return np.asarray(logit(classifier.predict_proba(X)[:, 1].clip(_SUREST, 1 - _SUREST)))


def export_classifier(classifier: Any, x: Var) -> Var:
    """As `score_of`."""
    if is_linear(classifier):
        return _linear_score(classifier, x)
    if isinstance(classifier, GradientBoostingClassifier):
        return boosted_trees(classifier, x)
    if isinstance(classifier, HistGradientBoostingClassifier):
        return histogram_trees(classifier, x)
    risk = vote_of_trees(classifier, x) if isinstance(classifier, VOTING_TREES) else _risk(classifier, x)
    return log_odds(op.clip(risk, const(_SUREST), const(1 - _SUREST)))


def export_transformer(transformer: Any, x: Var) -> Var:
    if _changes_nothing(transformer):
        return x
    if hasattr(transformer, "get_support"):
        return columns(x, transformer.get_support(indices=True))
    if isinstance(transformer, Pipeline):
        for _, part in transformer.steps:
            x = export_transformer(part, x)
        return x
    if isinstance(transformer, FeatureUnion | ColumnTransformer):
        return _side_by_side(transformer, x)
    return _by_class(_TRANSFORMS, transformer, x)


def _linear_score(classifier: Any, x: Var) -> Var:
    return linear(x, np.ravel(classifier.coef_), np.ravel(classifier.intercept_)[0])


def _risk(classifier: Any, x: Var) -> Var:
    """As `predict_proba(X)[:, 1]`, for a classifier that may lie inside another."""
    if isinstance(classifier, (*VOTING_TREES, *BOOSTED_TREES)):  # nothing has raised their `min_samples_leaf`
        raise ExportError("it has trees inside another estimator, where a leaf may be a single patient")
    if is_linear(classifier):
        return op.sigmoid(_linear_score(classifier, x))
    if hasattr(classifier, "best_estimator_"):
        return _risk(classifier.best_estimator_, x)
    if isinstance(classifier, Pipeline):
        return _risk(classifier[-1], export_transformer(classifier[:-1], x))
    if isinstance(classifier, OneVsRestClassifier):
        return _risk(classifier.estimators_[0], x)
    if isinstance(classifier, VotingClassifier | StackingClassifier):
        risks = stack_columns([_risk(member, x) for member in classifier.estimators_])
        if isinstance(classifier, VotingClassifier):
            weights = np.array(classifier.weights or np.ones(len(classifier.estimators_)))
            return linear(risks, weights / weights.sum())
        return _risk(classifier.final_estimator_, op.concat([risks, x], axis=1) if classifier.passthrough else risks)
    return _by_class(_RISKS, classifier, x)


def _changes_nothing(transformer: Any) -> bool:
    if isinstance(transformer, FunctionTransformer):
        return transformer.func is None
    return transformer in (None, "passthrough")


def _side_by_side(joined: Any, x: Var) -> Var:
    if isinstance(joined, FeatureUnion):
        parts = [(name, part, slice(None)) for name, part in joined.transformer_list]
    else:
        parts = joined.transformers_
    weights, outputs = joined.transformer_weights or {}, []
    for name, part, chosen in parts:
        positions = np.arange(joined.n_features_in_)[chosen]
        if part != "drop" and positions.size:
            outputs.append(op.mul(export_transformer(part, columns(x, positions)), const(weights.get(name, 1))))
    return op.concat(outputs, axis=1)


def _by_class(exporters: dict[Any, Any], estimator: Any, x: Var) -> Var:
    for kinds, export in exporters.items():
        if isinstance(estimator, kinds):
            exported: Var = export(estimator, x)
            return exported
    raise ExportError(f"nodulekit has no exporter for {type(estimator).__name__}")
