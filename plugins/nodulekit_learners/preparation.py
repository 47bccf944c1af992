"""Transformers that prepare columns for a classifier."""

import warnings
from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from pydantic import Field, JsonValue
from spox import Var

from nodulekit import Feature, InputError
from nodulekit.errors import listed
from nodulekit.export import Graph, const, fill_missing, op
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import MIN_PATIENTS, Context, Transformer, blurred_quantiles
from nodulekit_learners.parameters import NonNegative


def column_summary(summary: Callable[..., Floats], X: Floats) -> Floats:
    """`np.nanmedian` or the like, per column; 0 for a column with no value in these rows."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nan_to_num(summary(X, axis=0))


def mean_and_scale(X: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation. A constant column's scale is infinite, so it is ignored."""
    means, spread = column_summary(np.nanmean, X), column_summary(np.nanstd, X)
    return means, np.where(spread > 1e-12 * np.abs(means), spread, np.inf)


def standardised(X: Floats) -> Floats:
    means, scales = mean_and_scale(X)
    return (X - means) / scales


def require_complete(X: Floats) -> Floats:
    if np.isnan(X).any():
        raise InputError("it has missing values; put the step 'impute' first")
    return X


class ColumnWise(Transformer):
    """Each output column comes from the input column in the same place, and from no other."""

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        return np.ones(width, bool) if needed_outputs is None else needed_outputs


class Log2(ColumnWise):
    """log2(x + offset). The indicators of a text column pass through."""

    uses_labels = False

    def __init__(self, offset: NonNegative = 1.0) -> None:
        self.offset = offset

    def check(self, features: tuple[Feature, ...]) -> None:
        if logs := [feature.name for feature in features if feature.scale == "log2"]:
            raise InputError(
                f"the step 'log2' cannot take {listed(logs)}: already on a log scale, as NPX is; remove the step"
            )

    def fit(self, X: Floats, y: Ints, context: Context) -> Self:
        self.check(context.features)
        self.logged_ = np.array(["indicator_of" not in feature.annotations for feature in context.features])
        if len(outside := np.flatnonzero(self.logged_ & (X + self.offset <= 0).any(axis=0))):
            raise InputError(
                f"the step 'log2' cannot take {listed(context.features[at].name for at in outside)}, with values of "
                f"{0 - self.offset:g} or less; leave those columns out, raise `offset` or remove the step"
            )
        return self

    def transform(self, X: Floats, context: Context) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.logged_, np.log2(X + self.offset), X)

    def output_features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        logged = {"scale": "log2", "minimum": None, "maximum": None}
        return tuple(
            feature.model_copy(update=logged) if is_logged else feature
            for feature, is_logged in zip(features, self.logged_, strict=True)
        )

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        shifted, logged = op.add(x, const(self.offset)), const(self.logged_, np.bool_)
        graph.refuse(op.and_(logged, op.less_or_equal(shifted, const(0))), "a value is too low to have a logarithm")
        return op.where(logged, op.div(op.log(shifted), const(np.log(2))), x)


class Impute(ColumnWise):
    uses_labels = False

    def fit(self, X: Floats, y: Ints, context: Context) -> Self:
        self.medians_ = np.nan_to_num(blurred_quantiles(X, context.patient, [0.5])[0])
        return self

    def transform(self, X: Floats, context: Context) -> Floats:
        return np.where(np.isnan(X), self.medians_, X)

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        return fill_missing(x, self.medians_)


class ZScore(ColumnWise):
    uses_labels = False

    def fit(self, X: Floats, y: Ints, context: Context) -> Self:
        self.means_, scales = mean_and_scale(X)
        self.scales_ = np.where(np.isfinite(scales), scales, 1)
        return self

    def transform(self, X: Floats, context: Context) -> Floats:
        return (X - self.means_) / self.scales_

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        return op.div(op.sub(x, const(self.means_)), const(self.scales_))


class BenignScale(ColumnWise):
    """(x - median) / IQR, of the benign training samples of the row's site.

    A site that is new, unstated or has fewer than `min_patients` benign patients gets those of all sites together.
    That leaves its shift uncorrected, which can hide a cancer, so the scorer flags such a row.
    """

    def __init__(self, by_site: bool = True, min_patients: Annotated[int, Field(ge=MIN_PATIENTS)] = 10) -> None:
        self.by_site, self.min_patients = by_site, min_patients

    def fit(self, X: Floats, y: Ints, context: Context) -> Self:
        benign = {site: (y == 0) & (context.site == site) for site in np.unique(context.site).tolist()}
        by_site = self.by_site and len(benign) > 1
        self.sites_ = [
            site
            for site, rows in benign.items()
            if site and by_site and len(np.unique(context.patient[rows])) >= self.min_patients
        ]
        median, spread = _median_and_iqr(X[y == 0], context.patient[y == 0])
        pooled = np.array([median, np.where(spread > 0, spread, 1)])
        own = [_median_and_iqr(X[benign[site]], context.patient[benign[site]]) for site in self.sites_]
        # The last row is the pooled one, which position -1 picks.
        self.medians_, self.spreads_ = np.stack([*(np.where(o[1] > 0, o, pooled) for o in own), pooled], axis=1)
        return self

    def transform(self, X: Floats, context: Context) -> Floats:
        positions = {site: at for at, site in enumerate(self.sites_)}
        level = np.array([positions.get(site, -1) for site in context.site.tolist()], np.int64)
        return np.asarray((X - self.medians_[level]) / self.spreads_[level])

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        level = const([-1], np.int64)
        if self.sites_:
            level = op.expand(graph.level_of("site", self.sites_), op.shape(x, end=1))
            graph.flag(op.less(level, const(0, np.int64)), "its site is new, small or not stated, so is not corrected")
        medians, spreads = (op.gather(const(table), level, axis=0) for table in (self.medians_, self.spreads_))
        return op.div(op.sub(x, medians), spreads)

    def describe(self) -> dict[str, JsonValue]:
        return {"sites": len(self.sites_)}


def _median_and_iqr(X: Floats, patient: Ints) -> Floats:
    low, median, high = np.nan_to_num(blurred_quantiles(X, patient, [0.25, 0.5, 0.75]))
    return np.array([median, np.where(high - low > 1e-12 * np.abs(median), high - low, 0)])
