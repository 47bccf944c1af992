"""The integrator, and a calibration and thresholds for every combination of modalities."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from spox import Var

from nodulekit.cohort.checks import patients_by_class
from nodulekit.export import Graph, columns, op, stack_columns
from nodulekit.export.last_stage import MIN_CALIBRATION_PATIENTS
from nodulekit.schema.card import Subset
from nodulekit.schema.combination import Combination, combinations_of
from nodulekit.schema.features import Feature, Floats, Ints
from nodulekit.schema.study import Thresholds
from nodulekit.steps import Classifier, Context, PlattScaling
from nodulekit.training.base_models import Block
from nodulekit.training.blanks import Blanked, targets_with_a_blank
from nodulekit.training.plan import Plan
from nodulekit.training.summaries import Labelled
from nodulekit.training.thresholds import choose_thresholds, low_band


def combinations(plan: Plan, blocks: Mapping[str, Block]) -> Ints:
    """Each row's modalities, in the plan's order."""
    return combinations_of([blocks[name].present for name in plan.modalities])


@dataclass(frozen=True)
class Fusion:
    plan: Plan
    features: tuple[Feature, ...]
    """The integrator's columns: a risk per base model, then the covariates."""
    covariates: Mapping[str, Sequence[int]]
    """The covariates' positions among their modality's encoded columns."""
    integrator: Classifier
    subsets: tuple[Subset, ...] = ()
    scores: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """Each training row's out-of-fold score from each combination; NaN where it lacks a modality."""
    out_of_fold: Floats = field(default_factory=lambda: np.empty(0))
    """Each training row's risk from that score, with all the modalities that it has."""

    @classmethod
    def fit(
        cls,
        plan: Plan,
        risks: Floats,
        blocks: Mapping[str, Block],
        y: Ints,
        context: Context,
        targets: Thresholds,
        blanks: Sequence[Blanked] = (),
        only: Collection[int] | None = None,
    ) -> Self:
        """From out-of-fold risks, for every combination or `only` for some.

        Each combination is calibrated on all rows that have at least its modalities, with the others hidden, and to
        the same prevalence. So that a modality is absent is never evidence, even where absence follows the label.
        """
        covariates = {
            name: [
                at
                for at, feature in enumerate(blocks[name].context.features)
                if feature.annotations.get("indicator_of", feature.name) in wanted
            ]
            for name, wanted in plan.covariates.items()
        }
        features = [
            Feature(name=m.name, concept="risk", annotations={"modalities": list(m.modalities)}) for m in plan.models
        ]
        features += [blocks[name].context.features[at] for name, positions in covariates.items() for at in positions]
        fusion = cls(plan, tuple(features), covariates, plan.integrator)
        X, context = fusion._table(risks, blocks), replace(context, features=fusion.features)
        inner = [
            (clone(plan.integrator).fit(X[fitting], y[fitting], context.take(fitting)), held_out)
            for fitting, held_out in context.splits(y)
        ]
        final = clone(plan.integrator).fit(X, y, context)
        has, subsets = combinations(plan, blocks), []
        tables = [X, *(fusion._table(*blanked) for blanked in blanks)]
        every = list(Combination.every(len(plan.modalities)))
        table, own_risks = np.full((len(X), len(every)), np.nan), np.full(len(X), np.nan)
        for combination in every:
            names = combination.names(plan.modalities)
            has_covariates = any(covariates.get(name) for name in names)
            has_model = any(set(model.modalities) <= set(names) for model in plan.models)
            if not (has_covariates or has_model) or (only is not None and combination not in only):
                subsets.append(Subset(modalities=names, offered=False))
                continue
            shown, scores = fusion._hide(X, np.full(len(X), combination)), table[:, combination - 1]
            for integrator, held_out in inner:
                if len(rows := held_out[combination.is_within(has[held_out])]):
                    scores[rows] = integrator.decision_function(shown[rows], context.take(rows))
            rows = np.flatnonzero(np.isfinite(scores))
            shipped, *blanked = (
                final.decision_function(fusion._hide(own[rows], np.full(len(rows), combination)), context.take(rows))
                if len(rows)
                else scores[rows]
                for own in tables
            )
            with_blanks = [scores[rows] + own - shipped for own in blanked]
            labelled = Labelled(scores[rows], y[rows], context.patient[rows], context.site[rows])
            subsets.append(subset := _last_stage(names, labelled, shipped, with_blanks, y.mean(), targets))
            own_risks[has == combination] = expit(subset.slope * scores[has == combination] + subset.intercept)
        return replace(fusion, integrator=final, subsets=tuple(subsets), scores=table, out_of_fold=own_risks)

    def risk(self, risks: Floats, blocks: Mapping[str, Block], context: Context) -> Floats:
        has = combinations(self.plan, blocks)
        table = np.array([[np.nan] * 2, *([s.slope, s.intercept] if s.offered else [np.nan] * 2 for s in self.subsets)])
        rows = np.flatnonzero(np.isfinite(table[has, 0]))
        X, scores = self._hide(self._table(risks, blocks), has), np.full(len(has), np.nan)
        scores[rows] = self.integrator.decision_function(X[rows], replace(context.take(rows), features=self.features))
        return np.asarray(expit(table[has, 0] * scores + table[has, 1]))

    def to_onnx(self, risks: Sequence[Var], encoded: Mapping[str, Any], graph: Graph) -> Var:
        raw = [columns(encoded[name], positions) for name, positions in self.covariates.items() if positions]
        return self.integrator.to_onnx(op.concat([stack_columns(risks), *raw], axis=1), graph)

    def _table(self, risks: Floats, blocks: Mapping[str, Block]) -> Floats:
        return np.hstack([risks, *(np.asarray(blocks[name].X)[:, at] for name, at in self.covariates.items())])

    def _hide(self, X: Floats, has: Ints) -> Floats:
        """NaN in the columns that need a modality outside each row's combination."""
        sources = [model.modalities for model in self.plan.models]
        sources += [(name,) for name, positions in self.covariates.items() for _ in positions]
        shown = [Combination.of(names, self.plan.modalities).is_within(has) for names in sources]
        return np.where(np.column_stack(shown), X, np.nan)


def _last_stage(
    names: tuple[str, ...],
    rows: Labelled,
    shipped: Floats,
    with_blanks: Sequence[Floats],
    prevalence: float,
    targets: Thresholds,
) -> Subset:
    """`shipped` are these rows' scores from the final integrator, and `with_blanks` those with one column blank."""
    scores, y, patient, site = rows
    benign, malignant = patients_by_class(y, patient)
    enough = min(benign, malignant) >= MIN_CALIBRATION_PATIENTS
    calibration = PlattScaling.fit(scores, y, prevalence) if enough else PlattScaling(1, 0)
    limits = choose_thresholds(expit(calibration(scores)), y, patient, targets, site)
    if (rule_out := limits["rule_out"]) is not None:
        # Where scores tie, the final integrator can put a whole block just under the folds' threshold.
        ceilings = [low_band(expit(calibration(shipped)), y, patient, targets)]
        ceilings += [
            low_band(expit(calibration(own)), y, patient, targets_with_a_blank(targets)) for own in with_blanks
        ]
        limits["rule_out"] = min(rule_out, *(ceiling.limit for ceiling in ceilings if ceiling.limit is not None))
    return Subset(modalities=names, malignant=malignant, benign=benign, **calibration._asdict(), **limits)
