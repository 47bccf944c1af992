"""The wrapper, which gives an estimator the contract of `nodulekit.steps`."""

import difflib
import warnings
from contextlib import suppress
from typing import Any, Self

import numpy as np
from pydantic import JsonValue
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import all_estimators, get_tags
from spox import Var

from nodulekit.errors import InputError, listed
from nodulekit.export import Graph, fill_missing
from nodulekit.schema.features import Bools, Feature, Floats, Ints
from nodulekit.scikit.exporters import export_classifier, export_transformer, score_of
from nodulekit.scikit.needs import read_by_classifier, read_by_transformer
from nodulekit.scikit.privacy import fit_privately, refuse_keepers, smallest_leaf
from nodulekit.steps import CanonicalOrder, Classifier, Context, Step, Transformer, blurred_quantiles
from nodulekit.steps.standalone import StandaloneStep

_TRIAL_ROWS = 101
_FEWEST_TRIAL_COLUMNS = 6
_BY_PLACE = {"transformers", "monotonic_cst", "interaction_cst", "categorical_features"}
_BY_HAND = "subclass Transformer or Classifier from nodulekit.steps, and write its to_onnx"


class _UnsuitedRows(InputError):
    """An estimator that cannot be fitted to these rows, though it might be to others."""


def named(estimator: str, **parameters: Any) -> Any:
    """One of scikit-learn's own classes. A study names no module, so that opening one runs no foreign code."""
    known = dict(all_estimators(["classifier", "transformer"]))
    if estimator not in known:
        close = listed(difflib.get_close_matches(estimator.rpartition(".")[2], known) or ["LogisticRegression"])
        raise InputError(f"scikit-learn has no classifier or transformer {estimator!r}; try {close}")
    try:
        return known[estimator](**{key: _from_toml(value) for key, value in parameters.items()})
    except TypeError as error:
        raise InputError(f"{error}; its parameters are {listed(known[estimator]._get_param_names(), 30)}") from None


def _from_toml(value: Any) -> Any:
    """TOML has no tuples, and no numbers as keys, which `class_weight` needs."""
    if isinstance(value, dict):
        return {{"0": 0, "1": 1}.get(key, key): inner for key, inner in value.items()}
    return tuple(value) if isinstance(value, list) else value


def wrap(estimator: Any) -> Step:
    """A classifier, a transformer or a `Pipeline` of them, as a step."""
    classifies = False
    if isinstance(estimator, BaseEstimator):
        refuse_keepers(estimator)
        with suppress(AttributeError):  # from one that lacks its inner estimator
            # A selector such as RFE takes on the kind of the estimator inside it.
            classifies = is_classifier(estimator) and not hasattr(_templates(estimator)[-1], "get_support")
        if getattr(estimator, "estimator", "") is None and not hasattr(estimator, "predict"):
            classifies = False  # in scikit-learn 1.7, one that lacks its inner estimator raises nothing
    if not classifies and not (isinstance(estimator, BaseEstimator) and hasattr(estimator, "transform")):
        raise InputError(f"{type(estimator).__name__} is no scikit-learn classifier or transformer; {_BY_HAND}")
    return (WrappedClassifier if classifies else WrappedTransformer)(estimator)


class _Part:
    """One fitted estimator. If it cannot take missing values, it gets the training median in their place."""

    def __init__(self, template: Any, X: Floats, y: Ints, context: Context, classifies: bool) -> None:
        self.classifies, self.input_width = classifies, X.shape[1]
        self.estimator, stated = clone(template), template.get_params()
        seeds = [key for key, value in stated.items() if key.endswith("random_state") and value is None]
        self.estimator.set_params(**dict.fromkeys(seeds, context.seed))
        if stated.get("min_samples_leaf", 0) > 0:
            self.estimator.set_params(min_samples_leaf=smallest_leaf(stated["min_samples_leaf"], context.patient))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            takes_missing = get_tags(template).input_tags.allow_nan
            self.fill = None if takes_missing else np.nan_to_num(blurred_quantiles(X, context.patient, [0.5])[0])
            fit_privately(self.estimator, self.filled(X), y, context.patient)
            self.width = 1 if classifies else self(X[:1]).shape[1]
        self.converged = not any(issubclass(warning.category, ConvergenceWarning) for warning in caught)

    def filled(self, X: Floats) -> Floats:
        return X.copy() if self.fill is None else np.where(np.isnan(X), self.fill, X)

    def __call__(self, X: Floats) -> Floats:
        if self.classifies:
            return score_of(self.estimator, self.filled(X))
        return np.asarray(self.estimator.transform(self.filled(X)), np.float64)

    def needed_inputs(self, needed_outputs: Bools) -> Bools:
        if self.classifies:
            read = read_by_classifier(self.estimator, self.input_width)
        else:
            read = read_by_transformer(self.estimator, self.input_width, needed_outputs)
        return np.isin(np.arange(self.input_width), read)

    def to_onnx(self, x: Var) -> Var:
        x = x if self.fill is None else fill_missing(x, self.fill)
        if self.classifies:
            return export_classifier(self.estimator, x)
        return export_transformer(self.estimator, x)

    def output_features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        if hasattr(self.estimator, "get_support"):
            return tuple(features[at] for at in self.estimator.get_support(indices=True))
        if hasattr(self.estimator, "get_feature_names_out"):
            names = self.estimator.get_feature_names_out([feature.name for feature in features])
        else:
            names = [f"{type(self.estimator).__name__.lower()}{at}" for at in range(self.width)]
        return tuple(Feature(name=str(name)) for name in names)


def _templates(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [estimator]
    return [part for _, own in estimator.steps if own not in (None, "passthrough") for part in _templates(own)]


def _draws_at_random(estimator: Any) -> bool:
    """Unless it names columns by their place, which sorting them would change."""
    parameters = estimator.get_params()
    stated = {key.rpartition("__")[2] for key, value in parameters.items() if isinstance(value, list | tuple | dict)}
    return any(key.endswith("random_state") for key in parameters) and not stated & _BY_PLACE


class _Wrapped(Step):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def _name(self) -> str:
        return " + ".join(type(part).__name__ for part in _templates(self.estimator))

    def fit(self, X: Floats, y: Ints, context: Context) -> Self:
        self.parts_: list[_Part] = []
        self.order_ = CanonicalOrder(np.arange(len(X)), np.arange(X.shape[1]))
        if _draws_at_random(self.estimator):
            self.order_ = CanonicalOrder.of(X, y, context)
        X, y, context = self.order_.arrange(X, y, context)
        templates = _templates(self.estimator)
        for position, template in enumerate(templates, 1):
            classifies = isinstance(self, Classifier) and position == len(templates)
            try:
                X = self.parts_[-1](X) if self.parts_ else X
                self.parts_.append(_Part(template, X, y, context, classifies))
            except (TypeError, AttributeError) as error:  # a bad parameter, or an estimator for text or labels
                raise InputError(f"{type(template).__name__} cannot be fitted as a step: {error}") from error
            except ValueError as error:
                raise _UnsuitedRows(f"{type(template).__name__}: {error}") from error
        return self

    def _apply(self, X: Floats, context: Context) -> Floats:
        X = self.order_.sort_columns(X)
        for part in self.parts_:
            X = part(X)
        return X

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        needed = np.ones(self.parts_[-1].width, bool) if needed_outputs is None else needed_outputs
        for part in reversed(self.parts_):
            needed = part.needed_inputs(needed)
        return self.order_.restore_columns(needed)

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        x = self.order_.to_onnx(x)
        for part in self.parts_:
            x = part.to_onnx(x)
        return x

    def describe(self) -> dict[str, JsonValue]:
        facts: dict[str, JsonValue] = {"estimator": self._name}
        if leaf := getattr(self.parts_[-1].estimator, "min_samples_leaf", None):
            facts["min_samples_leaf"] = leaf
        if not all(part.converged for part in self.parts_):
            facts["warnings"] = [f"{self._name} did not converge; put the step 'zscore' first, or raise max_iter"]
        return facts

    def check(self, features: tuple[Feature, ...]) -> None:
        """Fit and export it on made-up rows, so that nothing fails after hours of validation."""
        try:
            fault = self._trial(max(len(features), _FEWEST_TRIAL_COLUMNS))
        except _UnsuitedRows:  # the study's rows may suit its parameters, so judge the parts that these do
            *first, last = _templates(self.estimator)
            for part in [*map(WrappedTransformer, first), type(self)(last)] if first else []:
                part.check(features)
            return
        if fault:
            instead = "a linear model, a forest or gradient boosting" if isinstance(self, Classifier) else "PCA"
            raise InputError(
                f"{self._name} cannot go into a scorer: {fault}; use a built-in step, {instead}, or {_BY_HAND}"
            )

    def _trial(self, width: int) -> str | None:
        """Why it cannot be exported, if so. Gaps and zeros take paths of their own through an estimator."""
        rng, y = np.random.default_rng(0), np.arange(_TRIAL_ROWS) % 2
        X, new = rng.lognormal(y[:, None], 0.7, (2, len(y), width))
        X[::9, 0] = np.nan
        new[rng.random(new.shape) < 0.1] = np.nan
        new[rng.random(new.shape) < 0.02] = 0
        context = Context.for_arrays(X, y)
        step = clone(self).fit(X, y, context)
        try:
            expected, lone = step._apply(new, context), StandaloneStep(step, X, context)
            if not np.allclose(lone.run(new, context)[0], expected, self.tolerance, self.tolerance, equal_nan=True):
                return "its ONNX form gives other values than scikit-learn does"
        except Exception as error:  # spox and onnxruntime raise every kind
            return f"it has no float64 ONNX form ({str(error).strip().partition(chr(10))[0][:160]})"
        return "it keeps training rows" if lone.holds_rows(X) else None


class WrappedClassifier(_Wrapped, Classifier):
    decision_function = _Wrapped._apply


class WrappedTransformer(_Wrapped, Transformer):
    transform = _Wrapped._apply

    def output_features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        features = self.order_.sort_features(features)
        for part in self.parts_:
            features = part.output_features(features)
        return features
