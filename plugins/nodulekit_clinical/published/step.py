"""A published formula as a study's base model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import JsonValue
from spox import Var

from nodulekit import Feature, InputError
from nodulekit.errors import listed
from nodulekit.export import Graph, columns, const, fill_missing, op
from nodulekit.schema import CardFeature, Floats, Ints
from nodulekit.steps import Classifier, Context
from nodulekit.tables import Table
from nodulekit.vocabulary import conversion_factor
from nodulekit_clinical.published.models import MODELS
from nodulekit_clinical.published.nodes import Node
from nodulekit_clinical.reading import ClinicalOptions, read_clinical


class _Input:
    """One of a formula's inputs: a study's column or its indicators, and what to assume where missing."""

    def __init__(self, wanted: CardFeature, features: Sequence[Feature], assumed: float | None) -> None:
        self.wanted, self.assumed = wanted, assumed
        found = [at for at, feature in enumerate(features) if feature.concept == wanted.concept]
        source = [features[at].annotations.get("indicator_of", features[at].name) for at in found]
        self.positions = [at for at, name in zip(found, source, strict=True) if name == source[0]]
        self.factor, self.levels, self.baseline = (
            1.0,
            [features[at].name.rpartition("=")[2] for at in self.positions],
            "",
        )
        if not found:
            if assumed is None and wanted.if_missing == "refuse":
                raise InputError(f"it needs {wanted.name}; add that column, or state it under `assume`")
            return
        first = features[found[0]]
        all_levels = first.annotations.get("levels")
        if isinstance(all_levels, list):
            self.baseline = next((str(level) for level in all_levels if level not in self.levels), "")
        strange = {*self.levels, self.baseline} - {*(wanted.categories or ()), ""}
        if strange if wanted.categories else "indicator_of" in first.annotations:
            raise InputError(f"{source[0]!r} has values that it does not know, {listed(sorted(strange))}; correct them")
        if wanted.unit:
            factor = conversion_factor(first.unit or "", wanted.unit)
            if factor is None:
                raise InputError(f"it needs the unit of {first.name!r}; put it in the header, as in {wanted.name}")
            self.factor = factor


class _Patient:
    """The study's matrix as a formula's patient. `column` and `fill` work on arrays, or on graph nodes."""

    def __init__(
        self,
        inputs: Mapping[str, _Input],
        column: Callable[[int], Any],
        blank: Any,
        fill: Callable[[Any, float], Any],
    ) -> None:
        self.inputs, self.column, self.blank, self.fill = inputs, column, blank, fill

    def __getitem__(self, concept: str) -> Any:
        source = self.inputs[concept]
        value = self.column(source.positions[0]) * source.factor if source.positions else self.blank
        return value if source.assumed is None else self.fill(value, source.assumed)

    def among(self, concept: str, *levels: str) -> Any:
        source = self.inputs[concept]
        base = float(source.baseline in levels)
        terms = [
            self.column(at) * ((level in levels) - base)
            for at, level in zip(source.positions, source.levels, strict=True)
        ]
        value = sum(terms, base) if terms else self.blank
        if source.assumed is None:
            return value
        return self.fill(value, float((source.wanted.categories or ())[int(source.assumed)] in levels))

    def only_if(self, condition: Any, concept: str) -> Any:
        value = self[concept]
        return value.or_zero_unless(condition) if isinstance(value, Node) else np.where(condition == 0, 0, value)


class Published(Classifier):
    """The log-odds of a ready-made scorer; the core recalibrates them to the study.

    `assume` states a value for the missing cells of a variable, such as `{ smoking = "never" }`.
    """

    uses_labels = False

    def __init__(self, scorer: str = "brock", assume: Mapping[str, JsonValue] | None = None) -> None:
        self.scorer = scorer
        self.assume = assume

    def fit(self, X: Floats, y: Ints, context: Context) -> Self:
        if self.scorer not in MODELS:
            raise InputError(f"no published formula {self.scorer!r}; choose one of {listed(MODELS, 9)}")
        features, assumed = MODELS[self.scorer].features, _read_assumptions(self.assume or {})
        if unused := set(assumed) - {"lobe", *(feature.concept for feature in features)}:
            raise InputError(f"{self.scorer} does not use {listed(sorted(unused))}; take it out of `assume`")
        self.inputs_ = {str(f.concept): _Input(f, context.features, assumed.get(str(f.concept))) for f in features}
        return self

    def decision_function(self, X: Floats, context: Context) -> Floats:
        patient = _Patient(
            self.inputs_,
            lambda at: X[:, at],
            np.full(len(X), np.nan),
            lambda v, fill: np.nan_to_num(v, nan=fill),
        )
        for concept, source in self.inputs_.items():
            wanted = source.wanted
            values = patient.among(concept) if wanted.categories else patient[concept]
            if wanted.if_missing == "refuse" and (count := np.isnan(values).sum()):
                raise InputError(f"{wanted.name} is missing or rare in {count} row(s); fill it in, or use `assume`")
            if (
                wanted.minimum is not None
                and (wrong := values[(values < wanted.minimum) | (values > wanted.maximum)]).size
            ):
                raise InputError(
                    f"{wanted.name} is {wrong[0]:g}, which is implausible for {self.scorer}; check its unit"
                )
        return np.asarray(MODELS[self.scorer].formula(patient))

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        blank = Node(op.mul(columns(x, 0), const(np.nan)))
        patient = _Patient(
            self.inputs_,
            lambda at: Node(columns(x, at)),
            blank,
            lambda v, fill: Node(fill_missing(v.var, fill)),
        )
        for concept, source in self.inputs_.items():
            wanted = source.wanted
            values = (patient.among(concept) if wanted.categories else patient[concept]).var
            if wanted.if_missing == "refuse":
                graph.refuse(op.isnan(values), f"{wanted.name} is missing, and {self.scorer} needs it", "needed-value")
            if wanted.minimum is not None:
                wrong = op.or_(
                    op.less(values, const(wanted.minimum)),
                    op.greater(values, const(wanted.maximum or np.inf)),
                )
                graph.refuse(
                    wrong,
                    f"{wanted.name} is implausible for {self.scorer}; check its value and unit",
                    "impossible-value",
                )
            if source.assumed is not None and source.positions:
                graph.flag(
                    op.isnan(columns(x, source.positions[0])), f"{wanted.name} is missing, and was assumed", "assumed"
                )
        score: Var = MODELS[self.scorer].formula(patient).var
        return score

    def describe(self) -> dict[str, JsonValue]:
        return {"citations": list(MODELS[self.scorer].citations)}


def _read_assumptions(assume: Mapping[str, JsonValue]) -> dict[str, float]:
    """By concept, in standard units; a category as its position among the vocabulary's levels."""
    cells = {name: pa.array([str(value)]) for name, value in {"sample_id": "1", **assume}.items()}
    row = read_clinical(Table("assume", cells, np.array([1])), ClinicalOptions(for_formula=True))
    if row.findings:
        raise InputError(*dict.fromkeys(finding.text for finding in row.findings))
    standard = {feature.concept: feature.unit for model in MODELS.values() for feature in model.features}
    return {
        column.concept or column.name: value
        * (conversion_factor(column.unit or "", standard.get(column.concept) or "") or 1)
        for column, value in zip(row.columns, row.matrix[0].tolist(), strict=True)
        if not np.isnan(value)
    }
