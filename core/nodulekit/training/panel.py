"""A panel: the few assay markers that add most to the free inputs, and base models that use only those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logit

from nodulekit.cohort.cohort import Cohort
from nodulekit.schema.card import CardFeature
from nodulekit.schema.features import Floats, Ints
from nodulekit.steps import Context, PlattScaling
from nodulekit.training.base_models import BaseModel, Block, block_for, fit_base_model
from nodulekit.training.blocks import blocks_of
from nodulekit.training.encoding import Encoding
from nodulekit.training.marker_search import Search, normal_scores
from nodulekit.training.plan import ModelPlan, Plan

_LEAST_RANKED = 20
"""Markers are ranked at least this far, to show what a larger panel would give."""


class Marker(NamedTuple):
    modality: str
    feature: CardFeature


class InnerPanel(NamedTuple):
    """The panel that was chosen without one inner fold."""

    held_out: Ints
    blocks: Mapping[str, Block]


@dataclass(frozen=True)
class Panel:
    ranked: tuple[Marker, ...]
    """The strongest first."""
    size: int
    inner: tuple[InnerPanel, ...]

    @property
    def markers(self) -> tuple[Marker, ...]:
        return self.ranked[: self.size]

    @classmethod
    def choose(
        cls,
        cohort: Cohort,
        plan: Plan,
        encodings: Mapping[str, Encoding],
        free_risks: Sequence[Floats],
        context: Context,
    ) -> Self:
        """`free_risks` are out of fold, from the models that use no marker."""
        assert plan.panel is not None
        y, assays = cohort.sheet.labels.astype(np.int64), {name: encodings[name] for name in sorted(plan.assays)}
        markers = [Marker(name, feature) for name, encoding in assays.items() for feature in encoding.features]
        sizes = [len(encoding.features) for encoding in assays.values()]
        modality, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
        sources = np.concatenate([start + own.sources for start, own in zip(starts, assays.values(), strict=True)])
        X = np.hstack([np.asarray(block.X) for block in blocks_of(cohort, assays, context).values()])
        search = Search(
            evidence(free_risks, len(y), y.mean()), normal_scores(X, X), sources, y, context.patient_weights
        )
        ranked = search.ranking(plan.panel, _LEAST_RANKED, modality)
        # Each inner panel takes as many markers from each modality as the real one, so that the same models exist.
        quotas, inner = np.bincount(modality[ranked[: plan.panel]], minlength=len(sizes)), []
        for fitting, held_out in context.splits(y):
            chosen = [markers[at] for at in search.take(fitting).panel_with(quotas, modality)]
            inner.append(InnerPanel(held_out, blocks_of(cohort, with_only(chosen, assays), context)))
        return cls(tuple(markers[at] for at in ranked), plan.panel, tuple(inner))


def evidence(risks: Sequence[Floats], rows: int, prevalence: float) -> Floats:
    """Each model's log-odds above the prevalence, or 0 where it is absent; after a column of zeros, in case of none."""
    return np.column_stack([np.zeros(rows), *(np.nan_to_num(logit(risk) - logit(prevalence)) for risk in risks)])


def with_only(markers: Sequence[Marker], encodings: Mapping[str, Encoding]) -> dict[str, Encoding]:
    """The encodings that have any of these markers, cut down to them."""
    chosen = {(marker.modality, marker.feature.name) for marker in markers}
    kept = {name: tuple(f for f in own.features if (name, f.name) in chosen) for name, own in encodings.items()}
    return {name: replace(encodings[name], features=features) for name, features in kept.items() if features}


def fit_on_panel(task: tuple[ModelPlan, Mapping[str, Block], Ints, Context, Panel | None]) -> tuple[BaseModel, Floats]:
    """As `fit_base_model`. Markers flatter the rows that chose them, so each inner fold is scored by its own panel."""
    plan, blocks, y, context, panel = task
    block = block_for(plan.modalities, blocks, context)
    model, risks = fit_base_model(plan, block, y)
    if panel is None or model.pipeline.is_constant or panel.inner[0].blocks.keys().isdisjoint(plan.modalities):
        return model, risks
    scores = np.full(len(y), logit(y.mean()))
    for held_out, markers in panel.inner:
        own = block_for(plan.modalities, {**blocks, **markers}, context)
        is_held_out = np.isin(np.arange(len(y)), held_out)
        # Only this fit's predictions are used, so two folds of its own will do.
        halves = np.unique(context.folds[~is_held_out])[::2]
        halved = replace(own.context, folds=np.isin(context.folds, halves).astype(np.int64))
        pipeline = fit_base_model(plan, Block(own.X, halved, block.present & ~is_held_out), y)[0].pipeline
        if not pipeline.is_constant:
            rows = np.flatnonzero(block.present & is_held_out)
            scores[rows] = pipeline(own.X[rows], own.context.take(rows))
    model = replace(model, calibration=PlattScaling.fit(scores[block.present], y[block.present], y.mean()))
    return model, model.calibrated(scores[block.present], block.present)
