"""One base model: its steps and their calibration, from modalities to a risk."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit
from spox import Var

from nodulekit.cohort.checks import patients_by_class
from nodulekit.errors import InputError, NodulekitError
from nodulekit.export import Graph, const, op
from nodulekit.schema.features import Bools, Floats, Ints, Records, Values
from nodulekit.steps import MIN_PATIENTS, Context, PlattScaling
from nodulekit.training.pipeline import Pipeline, cross_fit
from nodulekit.training.plan import ModelPlan

LOG_ODDS_LIMIT = 12.0
"""No base model may be surer than this, so that an integrator can take the logit of its risk."""


class Block(NamedTuple):
    """One modality, encoded for the steps."""

    X: Values
    context: Context
    present: Bools


def block_for(modalities: Sequence[str], by_modality: Mapping[str, Block], context: Context) -> Block:
    """These modalities' columns side by side; present where all of them are."""
    blocks = [by_modality[name] for name in modalities]
    if len(blocks) == 1:
        return blocks[0]
    matrices = [np.asarray(block.X) for block in blocks]
    censoring = None
    if any(block.context.censoring is not None for block in blocks):
        marks = [block.context.censoring for block in blocks]
        censoring = np.hstack(
            [np.zeros(X.shape, np.int8) if m is None else m for X, m in zip(matrices, marks, strict=True)]
        )
    features = tuple(feature for block in blocks for feature in block.context.features)
    context = replace(context, features=features, censoring=censoring)
    return Block(np.hstack(matrices), context, np.all([block.present for block in blocks], axis=0))


@dataclass(frozen=True)
class BaseModel:
    plan: ModelPlan
    pipeline: Pipeline
    calibration: PlattScaling

    def risk(self, block: Block) -> Floats:
        """NaN where the model is absent."""
        rows = np.flatnonzero(block.present)
        return self.calibrated(self.pipeline(block.X[rows], block.context.take(rows)), block.present)

    def calibrated(self, scores: Floats, present: Bools) -> Floats:
        risk = np.full(len(present), np.nan)
        risk[present] = expit(np.clip(self.calibration(scores), -LOG_ODDS_LIMIT, LOG_ODDS_LIMIT))
        return risk

    def to_onnx(self, encoded: Mapping[str, Any], graph: Graph) -> Var:
        parts = [encoded[name] for name in self.plan.modalities]
        graph = graph.within(*self.plan.modalities)
        score = self.pipeline.to_onnx(parts[0] if len(parts) == 1 else op.concat(parts, axis=1), graph)
        present = graph.present[self.plan.modalities[0]]
        for name in self.plan.modalities[1:]:
            present = op.and_(present, graph.present[name])
        log_odds = const(self.calibration.intercept)
        if score is not None:
            graph.refuse(op.isnan(score), "its model gives no risk for these values", "no-risk")
            log_odds = op.add(op.mul(score, const(self.calibration.slope)), log_odds)
        risk = op.sigmoid(op.clip(log_odds, const(-LOG_ODDS_LIMIT), const(LOG_ODDS_LIMIT)))
        return op.where(present, risk, const(np.nan))


def _specimens(block: Block) -> Ints:
    """A number per row, shared by a patient's nodules unless their values differ, as two draws' or tissues' do."""
    patient = block.context.patient
    seen: dict[tuple[int, bytes], int] = {}
    numbers = np.arange(len(patient))
    for row in np.flatnonzero(np.bincount(patient)[patient] > 1):
        own = block.X[np.array([row])]
        arrays = own.arrays if isinstance(own, Records) else (own,)
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()
        numbers[row] = seen.setdefault((int(patient[row]), digest), int(row))
    return numbers


def fit_base_model(plan: ModelPlan, block: Block, y: Ints) -> tuple[BaseModel, Floats]:
    """The model, and every training row's out-of-fold risk.

    Risks are calibrated to the whole cohort's prevalence: who had a test says nothing about the result.
    """
    rows, patient = np.flatnonzero(block.present), block.context.patient
    fitting, labels, spread = rows, y[rows], np.arange(len(rows))
    if plan.per_patient:
        specimen = _specimens(block)
        _, first, spread = np.unique(specimen[rows], return_index=True, return_inverse=True)
        fitting = rows[first]
        labels = (np.bincount(specimen, weights=y) > 0)[specimen[fitting]].astype(np.int64)
    if min(patients_by_class(labels, patient[fitting])) < MIN_PATIENTS or not block.context.features:
        model = BaseModel(plan, Pipeline(), PlattScaling(0, logit(y.mean())))
        return model, model.calibrated(np.zeros(len(rows)), block.present)
    try:
        pipeline, scores = cross_fit(plan.steps, block.X[fitting], labels, block.context.take(fitting))
    except (NodulekitError, ValueError, TypeError) as error:
        raise InputError(f"the model {plan.name!r} cannot be fitted: {error}") from error
    if not np.isfinite(scores).all():
        raise InputError(
            f"the model {plan.name!r} gives no finite score for some rows; start it with the step 'impute'"
        )
    if pipeline.is_constant:
        scores, calibration = np.zeros(len(fitting)), PlattScaling(0, logit(y.mean()))
    else:
        calibration = PlattScaling.fit(scores[spread], y[rows], y.mean())
    model = BaseModel(plan, pipeline, calibration)
    return model, model.calibrated(scores[spread], block.present)
