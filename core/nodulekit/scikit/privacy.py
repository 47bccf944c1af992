"""A scorer is shared, so it may hold nothing that stands for fewer than `MIN_PATIENTS` patients."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import RobustScaler

from nodulekit.errors import InputError
from nodulekit.schema.features import Floats, Ints
from nodulekit.scikit.exporters import BOOSTED_TREES, VOTING_TREES
from nodulekit.steps import MIN_PATIENTS
from nodulekit.steps.blurring import Readings

_NONLINEAR = "the step 'ensemble' or 'network', or HistGradientBoostingClassifier"
_KEEPERS = {  # classes: what they keep, and what to write instead
    "KNeighborsClassifier RadiusNeighborsClassifier GaussianProcessClassifier LabelPropagation LabelSpreading": (
        "the training rows",
        _NONLINEAR,
    ),
    "SVC NuSVC": ("training rows as support vectors", f'kernel = "linear", {_NONLINEAR}'),
    "KNNImputer": ("the training rows", "the step 'impute', or SimpleImputer"),
    "KNeighborsTransformer RadiusNeighborsTransformer KernelPCA Nystroem Isomap LocallyLinearEmbedding": (
        "the training rows",
        "PCA",
    ),
    "KMeans MiniBatchKMeans BisectingKMeans Birch": ("centres, which may be single patients", "PCA"),
    "QuantileTransformer KBinsDiscretizer": ("single patients' values as knots", "the step 'zscore', or RobustScaler"),
    "MinMaxScaler MaxAbsScaler": ("the values of the most extreme patients", "the step 'zscore', or RobustScaler"),
    "OneHotEncoder OrdinalEncoder TargetEncoder": (
        "every value that it saw",
        "nothing in its place: text columns reach a step as indicators",
    ),
    "CalibratedClassifierCV": ("knots that may be single patients", "the estimator inside it: the core calibrates"),
}
_BY_CLASS = {name: advice for names, advice in _KEEPERS.items() for name in names.split()}


def refuse_keepers(estimator: Any) -> None:
    """Raise if the estimator, or any inside it, is of a kind that keeps patients' values."""
    for part in _within(estimator):
        name = next((kind.__name__ for kind in type(part).__mro__ if kind.__name__ in _BY_CLASS), None)
        if name and not (name in ("SVC", "NuSVC") and part.kernel == "linear"):
            kept, instead = _BY_CLASS[name]
            raise InputError(f"{name} keeps {kept}, which would go into the scorer; use {instead}")


def _within(value: Any) -> Iterator[Any]:
    """Every estimator in it, a search's candidates included."""
    if isinstance(value, BaseEstimator):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _within(inner)


def smallest_leaf(stated: float, patient: Ints) -> int:
    """The stated `min_samples_leaf`, or as many rows as are sure to span `MIN_PATIENTS` patients, if that is more."""
    rows = math.ceil(stated * len(patient)) if stated < 1 else int(stated)
    return max(rows, int(np.sort(np.bincount(patient))[1 - MIN_PATIENTS :].sum()) + 1)


def fit_privately(estimator: Any, X: Floats, y: Ints, patient: Ints) -> None:
    """Fit it, so that no median of its own is a reading, and no split lies midway between two."""
    if isinstance(estimator, (*VOTING_TREES, *BOOSTED_TREES)):
        _fit_trees(estimator, X, y, patient)
    else:
        _blur_medians(estimator.fit(X, y), X, patient)


def _fit_trees(model: Any, X: Floats, y: Ints, patient: Ints) -> None:
    """On the numbers of the intervals between knots. Each split then becomes the knot that it stands for."""
    knots = Readings(X, patient).knots()
    intervals = np.column_stack([own.searchsorted(values) for own, values in zip(knots, X.T, strict=True)])
    model.fit(np.where(np.isnan(X), np.nan, intervals), y)
    sizes = np.array([len(own) for own in knots])
    every_knot, starts = np.concatenate(knots), np.cumsum(sizes) - sizes
    for thresholds, columns in _splits(model):
        at = np.flatnonzero(columns >= 0)
        interval = np.minimum(thresholds[at], sizes[columns[at]] - 1).astype(np.int64)
        thresholds[at] = every_knot[starts[columns[at]] + interval]


def _splits(model: Any) -> Iterator[tuple[Floats, Ints]]:
    """Each tree's own array of thresholds, with their columns; a leaf's column is negative."""
    if isinstance(model, HistGradientBoostingClassifier):
        for [tree] in model._predictors:
            yield tree.nodes["num_threshold"], np.where(tree.nodes["is_leaf"], -1, tree.nodes["feature_idx"])
    else:
        for member in np.ravel(getattr(model, "estimators_", [model])):
            yield member.tree_.threshold, member.tree_.feature


def _blur_medians(fitted: Any, X: Floats, patient: Ints) -> None:
    if isinstance(fitted, SimpleImputer) and fitted.strategy not in ("mean", "constant"):
        [fitted.statistics_] = Readings(X, patient).blurred(fitted.statistics_[None])
    elif isinstance(fitted, RobustScaler) and fitted.with_centering:
        [fitted.center_] = Readings(X, patient).blurred(fitted.center_[None])
    for part, inputs in _fitted_parts(fitted, X):
        _blur_medians(part, inputs, patient)


def _fitted_parts(fitted: Any, X: Floats) -> Iterator[tuple[Any, Floats]]:
    """The estimators directly inside it, each with the columns that it gets."""
    if isinstance(fitted, Pipeline):
        for _, part in fitted.steps:
            yield part, X
            X = part.transform(X) if hasattr(part, "transform") else X
    elif isinstance(fitted, ColumnTransformer):
        for _, part, chosen in fitted.transformers_:
            if X[:, chosen].size:
                yield part, X[:, chosen]
    elif isinstance(fitted, FeatureUnion):
        yield from ((part, X) for _, part in fitted.transformer_list)
    elif hasattr(fitted, "best_estimator_"):
        yield fitted.best_estimator_, X
    elif hasattr(fitted, "named_estimators_"):
        yield from ((member, X) for member in fitted.estimators_)
