"""The columns that a fitted estimator reads. One that is not known here is taken to read them all."""

from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from nodulekit.schema.features import Bools, Ints
from nodulekit.scikit.exporters import is_linear

_COLUMN_WISE = (RobustScaler, StandardScaler)


def read_by_classifier(classifier: Any, width: int) -> Ints:
    if is_linear(classifier):
        return np.flatnonzero(classifier.coef_)
    if isinstance(classifier, HistGradientBoostingClassifier):
        nodes = np.concatenate([predictor.nodes for [predictor] in classifier._predictors])
        return np.unique(nodes["feature_idx"][nodes["is_leaf"] == 0])
    if isinstance(classifier, GradientBoostingClassifier):
        return _split_on(classifier.estimators_[:, 0])
    if isinstance(classifier, RandomForestClassifier | ExtraTreesClassifier):
        return _split_on(classifier.estimators_)
    if isinstance(classifier, DecisionTreeClassifier):
        return _split_on([classifier])
    return np.arange(width)


def read_by_transformer(transformer: Any, width: int, needed_outputs: Bools) -> Ints:
    if hasattr(transformer, "get_support"):
        sources = transformer.get_support(indices=True)
    elif isinstance(transformer, SimpleImputer):
        sources = np.flatnonzero(~np.isnan(transformer.statistics_))
        if transformer.add_indicator:
            sources = np.concatenate([sources, transformer.indicator_.features_])
    elif type(transformer) in _COLUMN_WISE:
        sources = np.arange(width)
    else:
        return np.arange(width)
    return np.unique(sources[needed_outputs])


def _split_on(trees: Any) -> Ints:
    features = np.concatenate([tree.tree_.feature for tree in trees])
    return np.unique(features[features >= 0])
