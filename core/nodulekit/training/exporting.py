"""A fitted study as a scorer: its card, its graph, and the check that the graph is the estimators."""

from importlib.metadata import packages_distributions, version

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.digest import data_digest
from nodulekit.errors import ExportError
from nodulekit.export import write_scorer
from nodulekit.export.last_stage import NO_FINITE_RISK
from nodulekit.schema.card import CardModel, ModelCard, Population, Provenance
from nodulekit.schema.combination import Combination
from nodulekit.schema.features import take_rows
from nodulekit.scoring.batch import Batch
from nodulekit.scoring.scorer import Scorer
from nodulekit.training.confounding import Confounders, without_confounded_band
from nodulekit.training.fitting import Fitted
from nodulekit.training.summaries import Labelled, with_summaries

_LIBRARIES = ("nodulekit", "numpy", "scipy", "scikit-learn", "onnx", "onnxruntime")
_CHECKED_ROWS = 256
_CHECKED_RECORD_ROWS = 32


def make_card(fitted: Fitted, cohort: Cohort, seed: int, confounders: Confounders) -> ModelCard:
    labels, plan = cohort.sheet.labels, fitted.plan
    models = {
        model.plan.name: CardModel(
            modalities=model.plan.modalities,
            steps=model.plan.configs,
            fitted={
                config.step: facts
                for config, (step, _) in zip(model.plan.configs, model.pipeline.stages, strict=False)
                if (facts := step.describe())
            },
        )
        for model in fitted.models
    }
    steps = [plan.integrator, *(step for model in plan.models for step in model.steps)]
    modules = {type(step).__module__.partition(".")[0] for step in steps}
    plugins = {name for module in modules for name in _distributions(module)}
    y, patient, site = labels.astype(np.int64), cohort.sheet.patients, np.array(cohort.sheet.column("site"), str)
    subsets = tuple(
        without_confounded_band(subset, scores, y, patient, confounders)
        for subset, scores in zip(fitted.fusion.subsets, fitted.fusion.scores.T, strict=True)
    )
    card = ModelCard(
        modalities=dict(fitted.inputs),
        models=models,
        integrator=plan.integrator_config,
        size_checks=fitted.size_checks,
        targets=cohort.study.thresholds,
        thresholds=subsets,
        population=Population(
            description="Simulated data" if cohort.study.simulated else "",
            prevalence=labels.mean(),
            samples=len(labels),
            patients=len(set(cohort.sheet.patient_ids)),
            malignant=int(labels.sum()),
            simulated=cohort.study.simulated,
        ),
        provenance=Provenance(
            versions={name: version(name) for name in sorted({*_LIBRARIES, *plugins})},
            seed=seed,
            data_sha256=data_digest(cohort),
            recipe=cohort.study.recipe,
        ),
    )
    return with_summaries(card, Labelled(fitted.fusion.scores, y, patient, site))


def _distributions(module: str) -> list[str]:
    built_in = module in ("nodulekit", "nodulekit_learners", "nodulekit_integrators")
    return [] if built_in else packages_distributions().get(module, [])


def export(fitted: Fitted, card: ModelCard, cohort: Cohort) -> Scorer:
    """The scorer, once it has matched the estimators on training rows under every pattern of missing modalities."""
    scorer = Scorer(write_scorer(card, fitted.to_onnx))
    patterns = len(card.thresholds) + 1
    has_records = any(modality.records for modality in card.modalities.values())
    size = max(_CHECKED_RECORD_ROWS if has_records else _CHECKED_ROWS, 2 * patterns)
    fullest = np.argsort(-np.sum([assay.present for assay in cohort.assays.values()], axis=0), kind="stable")
    spread = np.linspace(0, len(fullest) - 1, size - patterns).astype(int)
    sample = cohort.take(np.concatenate([np.resize(fullest, patterns), spread]), renumber=True)
    batch, pattern = Batch.of(sample, scorer.card), np.arange(size) % patterns
    is_shown = {
        name: batch.modalities[name].present & ~Combination.of([name], card.modalities).is_within(pattern)
        for name in card.modalities
    }
    hidden = {name: np.flatnonzero(~rows) for name, rows in is_shown.items()}
    inputs = {
        name: take_rows(aligned.values, np.where(is_shown[name], np.arange(size), -1))
        for name, aligned in batch.modalities.items()
    }
    outputs = scorer.run(inputs, size, batch.text)
    guards = [guard.action == "refuse" and guard.message != NO_FINITE_RISK for guard in scorer.card.guards]
    checked = ~outputs["findings"][:, guards].any(axis=1)
    if not checked.any():
        raise ExportError("the exported scorer refuses every training row; a step's guards are at fault")
    tolerance = max(step.tolerance for model in fitted.plan.models for step in (*model.steps, fitted.plan.integrator))
    for name, expected in reversed(fitted.predict(sample, hidden).items()):
        if not np.allclose(outputs[name][checked], expected[checked], rtol=0, atol=tolerance, equal_nan=True):
            gap = np.abs(np.nan_to_num(outputs[name], nan=2) - np.nan_to_num(expected, nan=2))[checked].max()
            raise ExportError(
                f"the exported {name} differs from the fitted estimators by {gap:.3g}, more than {tolerance:g}; "
                "a step's to_onnx or needed_inputs is at fault, so no scorer was written"
            )
    return scorer
