"""Checks of a step or an integrator, on made-up rows or on those of the modality that its trial names."""

import json
import re
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from nodulekit.cohort.extraction import run_jobs
from nodulekit.errors import InputError
from nodulekit.features.alignment import align
from nodulekit.registry import registry
from nodulekit.registry.faults import located
from nodulekit.schema.features import Bools, Feature, Floats, Ints, Records
from nodulekit.schema.specs import EstimatorSpec, IntegratorSpec
from nodulekit.steps import Classifier, Context, Transformer
from nodulekit.steps.standalone import StandaloneStep, has_records, has_row
from nodulekit.testing.check import ContractError, DoesNotApply, require
from nodulekit.testing.simulation import Simulation
from nodulekit.training.encoding import Encoding
from nodulekit.training.estimators import make_step

_ROWS, _NEW_ROWS, _COLUMNS, _MODELS = 83, 17, 12, 4
_SIMULATED_PATIENTS = 64
_SOLVER_TOLERANCE = 1e-5
_OTHER_SEEDS = range(1, 5)


class Rows(NamedTuple):
    X: Any
    y: Ints
    context: Context

    def take(self, rows: Ints) -> Self:
        return type(self)(self.X[rows], self.y[rows], self.context.take(rows))

    def with_gaps(self) -> Self:
        """About a tenth of the cells or records missing, but no row empty."""
        if isinstance(self.X, Records):
            return self.with_records(np.random.default_rng(0).random(len(self.X.count)) >= 0.1)
        gaps = np.random.default_rng(0).random(self.X.shape) < 0.1
        gaps[np.arange(len(gaps)), np.isnan(self.X).argmin(axis=1)] = False
        return self._replace(X=np.where(gaps, np.nan, self.X))

    def with_records(self, chosen: Bools) -> Self:
        """Those records, and each sample's first."""
        first = np.unique(self.X.sample_index, return_index=True)[1]
        kept = np.union1d(np.flatnonzero(chosen), first)
        columns = {name: column[kept] for name, column in self.X.columns.items()}
        return self._replace(X=Records(len(self.X), self.X.sample_index[kept], columns, self.X.count[kept]))


class EstimatorChecks:
    NAMES = (
        "is_deterministic",
        "is_independent_of_other_samples",
        "declares_its_use_of_labels",
        "ignores_row_and_column_order",
        "handles_missing_values",
        "declares_the_inputs_it_needs",
        "onnx_equals_python",
        "export_holds_no_training_row",
        "raises_input_error_on_bad_input",
    )

    def __init__(self, spec: EstimatorSpec) -> None:
        self.spec, self.is_integrator = spec, isinstance(spec, IntegratorSpec)

    def is_deterministic(self) -> None:
        again = _output(self._fit(self._training), self._new)
        require(_same(again, self._expected, 0), "two fits on the same rows differ; draw from context.seed")

    def is_independent_of_other_samples(self) -> None:
        for rows in (np.array([0]), np.array([5, 2, 3])):
            require(
                _same(_output(self._step, self._new.take(rows)), self._expected[rows]),
                "a row's output depends on the rows beside it; learn in fit, and only apply afterwards",
            )

    def declares_its_use_of_labels(self) -> None:
        """A step that says it uses none is fitted once for all inner folds, on the held-out rows too."""
        if not self._step.uses_labels:
            shuffled = self._training._replace(y=np.random.default_rng(0).permutation(self._training.y))
            require(
                _same(_output(self._fit(shuffled), self._new), self._expected),
                "other labels change its fit, so they would leak into held-out rows; remove `uses_labels = False`",
            )

    def ignores_row_and_column_order(self) -> None:
        rng, (X, _, context) = np.random.default_rng(0), self._training
        training, new = self._training.take(rng.permutation(len(X))), self._new
        trials = {"rows": (training, new)}
        if not isinstance(X, Records):
            order = rng.permutation(X.shape[1])
            trials["columns"] = _with_columns(self._training, order), _with_columns(new, order)
        expected = _by_name(self._step, self._new)
        for what, (training, new) in trials.items():
            if _same(_by_name(self._fit(training), new), expected, _SOLVER_TOLERANCE):
                continue
            for seed in _OTHER_SEEDS:
                reseeded = self._fit(self._training._replace(context=replace(context, seed=seed)))
                if not _same(_by_name(reseeded, self._new), expected, _SOLVER_TOLERANCE):
                    raise DoesNotApply("it draws at random; fit it in nodulekit.steps.CanonicalOrder")
            raise ContractError(f"the order of the {what} changes the fit; find columns through context.features")

    def handles_missing_values(self) -> None:
        """A step works round them or says so. An integrator scores every row that has any risk."""
        step, gappy = self._step, self._new.with_gaps()
        try:
            step = self._fit(self._training.with_gaps())
            lost = np.isnan(_output(step, self._new)) & ~np.isnan(self._expected) if self._same_width(step) else False
            require(not np.any(lost), "missing values in training make its output NaN; skip them, or raise InputError")
        except InputError as error:
            require(not self.is_integrator, f"an integrator must take NaN for an absent model: {error}")
        if self.is_integrator:
            subsets = np.arange(_NEW_ROWS)[:, None] % (2**_MODELS - 1) + 1
            gappy = gappy._replace(X=np.where(subsets >> np.arange(_MODELS) & 1, self._new.X, np.nan))
            require(np.isfinite(_output(step, gappy)).all(), "it gives no score to a row that has only some risks")
        self._require_parity(step, gappy, "with missing values, ")

    def declares_the_inputs_it_needs(self) -> None:
        """A scorer does not ask for the other inputs. Records are always read whole."""
        step, new = self._step, self._new
        if isinstance(new.X, Records):
            return
        width = new.X.shape[1]
        for outputs in _some_outputs(self._expected):
            needed = np.asarray(step.needed_inputs(width, outputs))
            require(needed.dtype == bool and needed.shape == (width,), "needed_inputs must give a bool per column")
            found = _output(step, new._replace(X=np.where(needed, new.X, np.roll(new.X, 1, axis=0))))
            compared = slice(None) if outputs is None else outputs
            require(
                _same(found[..., compared], self._expected[..., compared]),
                "an input that needed_inputs leaves out changes its output; mark that input, or remove the method",
            )

    def onnx_equals_python(self) -> None:
        self._require_parity(self._step, self._new)
        if not isinstance(self._new.X, Records) and not self.is_integrator:
            unseen = np.full(len(self._new.y), "elsewhere")
            far = self._new.X * np.resize([30, 0.01, 0, -1], (len(unseen), 1))
            context = replace(self._new.context, site=unseen, batch=unseen)
            self._require_parity(self._step, Rows(far, self._new.y, context), "on unusual rows, ")

    def export_holds_no_training_row(self) -> None:
        X, mend = self._training.X, "keep only what stands for MIN_PATIENTS patients or more"
        require(not self._graph(self._step).holds_rows(X), f"its graph holds training rows; {mend}")
        numbers = np.array(re.findall(r"\d+(?:\.\d+)?(?:e-?\d+)?", json.dumps(self._step.describe())), float)
        described = has_records([numbers], X) if isinstance(X, Records) else has_row(numbers, X)
        require(not described, f"its describe() holds a training row; {mend}")

    def raises_input_error_on_bad_input(self) -> None:
        for what, rows in self._awkward_rows().items():
            try:
                _output(self._fit(rows), rows)
            except InputError:
                continue
            except ContractError:
                raise
            except Exception as error:
                raise ContractError(f"{what} raises {located(error)}; raise nodulekit.InputError") from error

    def _awkward_rows(self) -> dict[str, Rows]:
        if isinstance(X := self._training.X, Records):  # the core refuses impossible records
            return {"a single record in each sample": self._training.with_records(np.zeros(len(X.count), bool))}
        first = np.arange(X.shape[1]) == 0
        trials = {
            "a constant column": self._training._replace(X=np.where(first, 0.5, X)),
            "an empty column": self._training._replace(X=np.where(first, np.nan, X)),
            "a single column": _with_columns(self._training, np.array([0])),
        }
        if not self.is_integrator:
            trials["negative values"] = self._training._replace(X=-X)
        return trials

    def _require_parity(self, step: Any, rows: Rows, when: str = "") -> None:
        """On each row that the graph does not refuse."""
        if _output(step, self._new).size == 0:
            raise DoesNotApply("it keeps no column of these rows; give its spec a Trial")
        found, refused = self._graph(step).run(rows.X, rows.context)
        require(when or not refused.all(), "its guards refuse every row")
        if len(kept := np.flatnonzero(~refused)):
            expected = _output(step, rows.take(kept))
            require(found.dtype == np.float64, f"to_onnx gives {found.dtype}; cast it to float64")
            require(found.shape[1:] == expected.shape[1:], f"to_onnx gives shape {found.shape}, not {expected.shape}")
            require(
                _same(found[kept], expected, step.tolerance),
                f"{when}to_onnx and Python differ; make them agree, or refuse such rows with graph.refuse",
            )

    def _graph(self, step: Any) -> StandaloneStep:
        return StandaloneStep(step, self._training.X, self._training.context)

    def _same_width(self, step: Any) -> bool:
        return _output(step, self._new).shape == self._expected.shape

    def _fit(self, rows: Rows) -> Any:
        for module, requirement in getattr(self.spec, "requires", {}).items():
            if find_spec(module) is None:
                raise DoesNotApply(f"it needs `pip install '{requirement}'`")
        step = make_step(self.spec, self.spec.trial.parameters)
        require(isinstance(step, Classifier if self.is_integrator else Classifier | Transformer), "it is no classifier")
        require(
            step.takes_records == isinstance(rows.X, Records),
            "it takes records; give its spec trial=Trial(modality=NAME), for a modality that returns Records"
            if step.takes_records
            else "its Trial gives it records; set `takes_records = True` in its class, or name another modality",
        )
        step.check(rows.context.features)
        given: Any = rows.X if isinstance(rows.X, Records) else rows.X.copy()
        with np.errstate(all="ignore"):
            fitted = clone(step).fit(given, rows.y, rows.context)
        require(fitted is not None, "its fit must return self")
        require(given is rows.X or _same(given, rows.X, 0), "its fit changes X, which other steps share; copy it first")
        return fitted

    @cached_property
    def _step(self) -> Any:
        return self._fit(self._training)

    @cached_property
    def _expected(self) -> Floats:
        return _output(self._step, self._new)

    @property
    def _training(self) -> Rows:
        return self._rows.take(np.arange(len(self._rows.y) - _NEW_ROWS))

    @property
    def _new(self) -> Rows:
        return self._rows.take(np.arange(len(self._rows.y))[-_NEW_ROWS:])

    @cached_property
    def _rows(self) -> Rows:
        if self.spec.trial.modality:
            X, features = self._simulated(self.spec.trial.modality)
        else:
            X, features = self._made_up()
        y = np.arange(len(X)) % 2
        place = np.resize(["north", "north", "south", "south"], len(y))
        return Rows(
            X, y, replace(Context.for_arrays(np.empty((len(y), 0)), y), features=features, site=place, batch=place)
        )

    def _made_up(self) -> tuple[Floats, tuple[Feature, ...]]:
        rng, y = np.random.default_rng(0), np.arange(_ROWS + _NEW_ROWS)[:, None] % 2
        if self.is_integrator:
            names = [f"model{at}" for at in range(_MODELS)]
            risks = tuple(Feature(name=name, concept="risk", annotations={"modalities": [name]}) for name in names)
            return expit(rng.normal((y - 0.5) * np.linspace(2, 0.5, _MODELS))), risks
        effects = np.where(np.arange(_COLUMNS) % 4 == 1, 1.5, 0)
        return np.exp(1 + rng.normal(y * effects) / 3), tuple(Feature(name=f"x{at:02}") for at in range(_COLUMNS))

    def _simulated(self, modality: str) -> tuple[Any, tuple[Feature, ...]]:
        """As training would hand them to a first step."""
        study = Simulation(registry().modalities[modality], _SIMULATED_PATIENTS)
        source, ids = study.source(next(iter(study.configs)), options=self.spec.trial.options), study.sheet.sample_ids
        found = source.join(run_jobs(source.jobs, 1), study.sheet)
        found = found.reindex(ids, np.array([list(found.sample_ids).index(key) for key in ids]))
        encoding = Encoding.fit(found, study.sheet.patients, modality)
        return encoding(align(found, encoding.features).values), encoding.output_features


def _output(step: Any, rows: Rows) -> Floats:
    given: Any = rows.X if isinstance(rows.X, Records) else rows.X.copy()
    with np.errstate(all="ignore"):
        if isinstance(step, Classifier):
            output, shape = np.asarray(step.decision_function(given, rows.context)), (len(rows.y),)
            require(output.shape == shape, f"decision_function must give one score per row, not shape {output.shape}")
        elif width := len(step.output_features(rows.context.features)):
            output = np.asarray(step.transform(given, rows.context))
            require(output.shape == (len(rows.y), width), f"output_features must name the columns of {output.shape}")
        else:
            output = np.empty((len(rows.y), 0))
    require(given is rows.X or _same(given, rows.X, 0), "it changes X, which other steps share; copy it first")
    return output


def _some_outputs(output: Floats) -> list[Bools | None]:
    """What later steps might need: a classifier's score; or all of a transformer's columns, or every other one."""
    if output.ndim == 1:
        return [None]
    is_even = np.arange(output.shape[1]) % 2 == 0
    return [np.ones_like(is_even), is_even, ~is_even]


def _by_name(step: Any, rows: Rows) -> Floats:
    """Its output, with any columns in order of name."""
    if isinstance(step, Classifier):
        return _output(step, rows)
    return _output(step, rows)[:, np.argsort([f.name for f in step.output_features(rows.context.features)])]


def _with_columns(rows: Rows, columns: Ints) -> Rows:
    features = tuple(rows.context.features[at] for at in columns)
    return Rows(rows.X[:, columns], rows.y, replace(rows.context, features=features))


def _same(one: Floats, other: Floats, tolerance: float = 1e-9) -> bool:
    return one.shape == other.shape and np.allclose(one, other, tolerance, tolerance, equal_nan=True)
