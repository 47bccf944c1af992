"""The contract for steps: whatever learns from labels or other patients, and can write itself as ONNX."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue
from scipy.special import expit
from sklearn.base import BaseEstimator
from spox import Var

from nodulekit.errors import InputError
from nodulekit.export.graph import Graph
from nodulekit.schema.features import Bools, Feature, Floats, Ints
from nodulekit.steps.folds import deal_folds

MIN_PATIENTS = 3
"""No leaf, interval or category in a scorer may stand for fewer patients than this."""


@dataclass(frozen=True)
class Context:
    """What a step knows of its rows and columns, beside X and y."""

    features: tuple[Feature, ...]
    """X's columns. Text columns arrive as 0/1 indicators named `column=level`."""
    patient: Ints
    site: NDArray[np.str_]
    """Empty where unknown, as is `batch`."""
    batch: NDArray[np.str_]
    folds: Ints
    """The inner fold of each row, shared by all cross-fitting within one outer fold."""
    censoring: NDArray[np.int8] | None = None
    """Per cell of X. A scorer has no such input, so use it to fit, never to transform."""
    seed: int = 0
    as_measured: Floats | None = None
    """X before its gaps were evened out between the classes; None if it has no gap. Score held-out rows from it."""

    @classmethod
    def for_arrays(cls, X: Floats, y: Ints, seed: int = 0, concept: str | None = None) -> Self:
        """For trying a step on its own: one patient per row, and five folds. An integrator's concept is `risk`."""
        patient, unknown = np.arange(len(y)), np.full(len(y), "")
        features = tuple(Feature(name=f"x{index}", concept=concept) for index in range(X.shape[1]))
        return cls(features, patient, unknown, unknown, deal_folds(y, patient, 5, seed), seed=seed)

    def take(self, rows: Ints) -> Self:
        censoring = None if self.censoring is None else self.censoring[rows]
        as_measured = None if self.as_measured is None else self.as_measured[rows]
        columns = {name: getattr(self, name)[rows] for name in ("patient", "site", "batch", "folds")}
        return replace(self, censoring=censoring, as_measured=as_measured, **columns)

    def splits(self, y: Ints) -> Iterator[tuple[Ints, Ints]]:
        """The rows to fit on and the rows held out, for each inner fold.

        Where a rare modality leaves nearly all of a class in one fold, its patients are dealt afresh.
        """
        folds = self.folds
        if any(np.bincount(y[folds != fold], minlength=2).min() < 2 for fold in np.unique(folds)):
            folds = deal_folds(y, self.patient, 5, self.seed)
        for fold in np.unique(folds):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def require_risks(self) -> None:
        """For an integrator that takes only the base models' risks."""
        if any(feature.concept != "risk" for feature in self.features):
            raise InputError("this integrator takes no raw `features`; use the integrator 'logistic'")

    @property
    def patient_weights(self) -> Floats:
        """Row weights that add up to one for each patient."""
        return np.asarray(1 / np.bincount(self.patient)[self.patient])


class Step(BaseEstimator, ABC):  # type: ignore[misc]
    """A scikit-learn estimator whose `__init__` parameters are what a study may set.

    X is a float64 matrix with NaN for missing values, or `Records` if the step `takes_records`.
    It holds only samples that have the modality.
    """

    uses_labels: ClassVar[bool] = True
    """If not, one fit serves all inner folds."""
    takes_records: ClassVar[bool] = False
    tolerance: ClassVar[float] = 1e-9
    """How far the exported risk may differ from Python's."""

    @abstractmethod
    def fit(self, X: Any, y: Ints, context: Context) -> Self: ...

    @abstractmethod
    def to_onnx(self, x: Any, graph: Graph) -> Var:
        """The fitted step over `double[N, F]`, or over `RecordVars`. Absent samples are all NaN, and ignored."""

    def check(self, features: tuple[Feature, ...]) -> None:
        """Before any fit, raise `InputError` if the columns that the model starts from do not suit this step."""

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        """Which of a fitted step's `width` input columns can change the outputs that are needed, or a guard on them.

        `needed_outputs` marks a transformer's columns, and is None for a classifier. A scorer does not ask for a
        column that no step needs, and gives the step 1 in its place.
        """
        return np.ones(width, bool)

    def describe(self) -> dict[str, JsonValue]:
        """Facts of the fit for the card and report; nothing about a patient. `warnings` is a list of text."""
        return {}


class Transformer(Step):
    """Gives `double[N, F']`."""

    @abstractmethod
    def transform(self, X: Any, context: Context) -> Floats: ...

    def output_features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        return features


class Classifier(Step):
    """Gives `double[N]`, roughly the log-odds of malignancy; the core calibrates it out of fold."""

    @abstractmethod
    def decision_function(self, X: Any, context: Context) -> Floats: ...

    def reliance(self) -> Floats | None:
        """Roughly how much the fit rests on each input column, if it can tell. Importance tries the highest first."""
        return None

    def predict_proba(self, X: Any, context: Context) -> Floats:
        risk = expit(self.decision_function(X, context))
        return np.column_stack([1 - risk, risk])


class CrossFitting(Step):
    """A step that makes its own out-of-fold output, so that the core need not nest it in the inner folds."""

    @abstractmethod
    def fit_out_of_fold(self, X: Any, y: Ints, context: Context) -> Floats:
        """Fit, and return each row's output from parts fitted on the other `context.splits(y)`."""

    def fit(self, X: Any, y: Ints, context: Context) -> Self:
        self.fit_out_of_fold(X, y, context)
        return self
