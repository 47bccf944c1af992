"""scikit-learn's imputer, scalers and projections, as nodes of the graph."""

from typing import Any

import numpy as np
from spox import Var

from nodulekit.export import columns, const, fill_missing, linear, op

_EPSILON = np.finfo(float).eps


def imputed(imputer: Any, x: Var) -> Var:
    filled = columns(fill_missing(x, imputer.statistics_), np.flatnonzero(~np.isnan(imputer.statistics_)))
    if not imputer.add_indicator:
        return filled
    gaps = op.isnan(columns(x, imputer.indicator_.features_))
    return op.concat([filled, op.cast(gaps, to=np.float64)], axis=1)


def standard_scaled(scaler: Any, x: Var) -> Var:
    centred = op.sub(x, const(scaler.mean_)) if scaler.with_mean else x
    return op.div(centred, const(scaler.scale_)) if scaler.with_std else centred


def robust_scaled(scaler: Any, x: Var) -> Var:
    centred = op.sub(x, const(scaler.center_)) if scaler.with_centering else x
    return op.div(centred, const(scaler.scale_)) if scaler.with_scaling else centred


def normalised(normaliser: Any, x: Var) -> Var:
    along_rows = const([1], np.int64)
    if normaliser.norm == "l1":
        length = op.reduce_sum(op.abs(x), along_rows)
    elif normaliser.norm == "l2":
        length = op.sqrt(op.reduce_sum(op.mul(x, x), along_rows))
    else:
        length = op.reduce_max(op.abs(x), along_rows)
    return op.div(x, op.where(op.less(length, const(10 * _EPSILON)), const(1), length))


def principal_components(pca: Any, x: Var) -> Var:
    scales = np.maximum(np.sqrt(pca.explained_variance_), _EPSILON) if pca.whiten else 1
    return op.matmul(op.sub(x, const(pca.mean_)), const(pca.components_.T / scales))


def projected(projection: Any, x: Var) -> Var:
    return op.matmul(x, const(projection.components_.T))


def discriminants(lda: Any, x: Var) -> Var:
    origin = lda.transform(np.zeros((1, lda.n_features_in_)))
    return linear(x, lda.scalings_[:, : origin.shape[1]], origin)
