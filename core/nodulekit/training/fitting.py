"""One fit of a whole study, as Python estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from spox import Var

from nodulekit.cohort.cohort import Cohort
from nodulekit.errors import InputError
from nodulekit.export import Graph
from nodulekit.parallel import run_tasks
from nodulekit.registry import registry
from nodulekit.schema.card import CardFeature, CardModality, Novelty, SizeCheck
from nodulekit.schema.extraction import shared_extraction
from nodulekit.schema.features import Floats, Ints, Records, Values, is_present
from nodulekit.schema.study import ModalityConfig
from nodulekit.steps import Context
from nodulekit.steps.folds import deal_folds
from nodulekit.training.base_models import BaseModel, Block, block_for
from nodulekit.training.blanks import worst_blanks
from nodulekit.training.blocks import blocks_of, context_of, values_of
from nodulekit.training.conditions import learn_conditions, learn_size_checks, usual_findings
from nodulekit.training.distribution import describe_distribution
from nodulekit.training.encoding import Encoding
from nodulekit.training.fusion import Fusion
from nodulekit.training.novelty import describe_ranges
from nodulekit.training.panel import Panel, fit_on_panel, with_only
from nodulekit.training.plan import JOINT, ModelPlan, Plan

INNER_FOLDS = 5


@dataclass(frozen=True)
class Fitted:
    """What the scorer file is exported from, and checked against."""

    plan: Plan
    encodings: Mapping[str, Encoding]
    used: Mapping[str, Ints]
    """The positions, among each encoding's features, of those that the fitted models use."""
    inputs: Mapping[str, CardModality]
    size_checks: tuple[SizeCheck, ...]
    models: tuple[BaseModel, ...]
    fusion: Fusion
    out_of_fold: Floats
    """Each training row's risk from each base model, fitted without its patient."""
    context: Context
    """Of the training rows, with their inner folds."""
    panel: Panel | None

    @classmethod
    def fit(cls, cohort: Cohort, plan: Plan, seed: int, jobs: int = 1, title: str | None = None) -> Self:
        y = cohort.sheet.labels.astype(np.int64)
        context = context_of(cohort, deal_folds(y, cohort.sheet.patients, INNER_FOLDS, seed), seed)
        encodings, panel = _encodings(cohort, plan), None
        blocks = blocks_of(cohort, encodings, context)

        def fit_models(models: Sequence[ModelPlan]) -> dict[str, tuple[BaseModel, Floats]]:
            tasks = [(model, {name: blocks[name] for name in model.modalities}, y, context, panel) for model in models]
            return {own[0].plan.name: own for own in run_tasks(fit_on_panel, tasks, jobs, title)}

        done = fit_models([model for model in plan.models if not plan.uses_assays(model)])
        if plan.panel:
            panel = Panel.choose(cohort, plan, encodings, [risk for _, risk in done.values()], context)
            chosen = with_only(panel.markers, encodings)
            plan = plan.only([name for name in plan.modalities if name in chosen or name not in plan.assays])
            encodings = {name: chosen.get(name, encodings[name]) for name in plan.modalities}
            blocks = blocks_of(cohort, encodings, context)
            done |= fit_models([model for model in plan.models if model.name not in done])
        models, risks = zip(*(done[model.name] for model in plan.models), strict=True)
        out_of_fold = np.column_stack(risks)
        blanks = worst_blanks(models, out_of_fold, encodings, blocks, y, context)
        fusion = Fusion.fit(plan, out_of_fold, blocks, y, context, cohort.study.thresholds, blanks)
        used, values = _used_features(encodings, models, fusion), values_of(cohort, encodings)
        asked = {name: own if isinstance(own, Records) else own[:, used[name]] for name, own in values.items()}
        features = {name: tuple(encoding.features[at] for at in used[name]) for name, encoding in encodings.items()}
        inputs = {name: _card_input(cohort, name, features[name], asked, context) for name in plan.modalities}
        size_checks = learn_size_checks(inputs, asked)
        return cls(plan, encodings, used, inputs, size_checks, models, fusion, out_of_fold, context, panel)

    def predict(self, cohort: Cohort, hidden: Mapping[str, Ints] | None = None) -> dict[str, Floats]:
        """`risk` and each `risk_<model>`, with no guards. `hidden` names rows that are to lack a modality."""
        context = context_of(cohort)
        blocks = blocks_of(cohort, self.encodings, context)
        for name, rows in (hidden or {}).items():
            blocks[name].present[rows] = False
        risks = self.base_risks(blocks, context)
        named = {f"risk_{m.plan.name}": risks[:, at] for at, m in enumerate(self.models) if m.plan.name != JOINT}
        return {"risk": self.fusion.risk(risks, blocks, context)} | named

    def base_risks(self, blocks: Mapping[str, Block], context: Context) -> Floats:
        """A column per base model."""
        return np.column_stack([model.risk(block_for(model.plan.modalities, blocks, context)) for model in self.models])

    def block(self, model: BaseModel, cohort: Cohort) -> Block:
        """What one base model is given for these samples."""
        context, encodings = context_of(cohort), {name: self.encodings[name] for name in model.plan.modalities}
        return block_for(model.plan.modalities, blocks_of(cohort, encodings, context), context)

    def to_onnx(self, inputs: Mapping[str, Any], graph: Graph) -> tuple[Var, dict[str, Var]]:
        encoded = {name: encoding.to_onnx(inputs[name], self.used[name]) for name, encoding in self.encodings.items()}
        risks = {model.plan.name: model.to_onnx(encoded, graph) for model in self.models}
        score = self.fusion.to_onnx(list(risks.values()), encoded, graph.within())
        return score, {name: risk for name, risk in risks.items() if name != JOINT}


def _encodings(cohort: Cohort, plan: Plan) -> dict[str, Encoding]:
    encodings = {
        name: Encoding.fit(cohort.assays[name].features, cohort.sheet.patients, name, len(plan.modalities))
        for name in plan.modalities
    }
    if empty := [note for encoding in encodings.values() if not encoding.features for note in encoding.notes]:
        raise InputError(
            *(f"{note}. That leaves it no usable column; remove the table from the study" for note in empty)
        )
    return encodings


def _used_features(encodings: Mapping[str, Encoding], models: Sequence[BaseModel], fusion: Fusion) -> dict[str, Ints]:
    """A modality of which nothing is used keeps all, since it must still be known whether a sample has it."""
    needed = {name: np.zeros(len(encoding.sources), bool) for name, encoding in encodings.items()}
    for model in models:
        if not any(encodings[name].records for name in model.plan.modalities):
            ends = np.cumsum([len(needed[name]) for name in model.plan.modalities])
            parts = np.split(model.pipeline.needed_inputs(int(ends[-1])), ends[:-1])
            for name, own in zip(model.plan.modalities, parts, strict=True):
                needed[name] |= own
    for name, positions in fusion.covariates.items():
        needed[name][list(positions)] = True
    return {
        name: np.unique(encoding.sources[needed[name]]) if needed[name].any() else np.arange(len(encoding.features))
        for name, encoding in encodings.items()
    }


def _card_input(
    cohort: Cohort, name: str, features: tuple[CardFeature, ...], inputs: Mapping[str, Values], context: Context
) -> CardModality:
    assay, values, novelty = cohort.assays[name], inputs[name], Novelty()
    if not isinstance(values, Records) and len(rows := np.flatnonzero(is_present(values))):
        features, novelty = describe_ranges(
            values[rows], features, context.patient[rows], context.folds[rows], len(inputs)
        )
    config = cohort.study.modalities.get(name, ModalityConfig())
    return CardModality(
        plugin=assay.plugin,
        version=assay.version,
        package=registry().requirement(assay.plugin, assay.version),
        options=assay.options,
        files=assay.files,
        extraction=shared_extraction(assay.features.extractions.values()) if assay.options is None else None,
        assay=config.assay,
        level=assay.level,
        records=isinstance(values, Records),
        features=features,
        conditions=learn_conditions(assay.features, context.patient, taken=features),
        usual_findings=usual_findings(assay.features, features, context.patient, len(inputs)),
        novelty=novelty,
        distribution=describe_distribution(values, features, context.patient),
        cost=config.cost,
    )
