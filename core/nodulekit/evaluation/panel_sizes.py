"""How often the validation folds chose each marker, and what panels of other sizes would give."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nodulekit import stats
from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.interval import Interval
from nodulekit.schema.base import Frozen
from nodulekit.schema.features import Floats
from nodulekit.training.blocks import values_of
from nodulekit.training.encoding import Encoding
from nodulekit.training.fitting import Fitted
from nodulekit.training.marker_search import normal_scores, regression
from nodulekit.training.panel import Marker, Panel, evidence


class ChosenMarker(Frozen):
    modality: str
    marker: str
    rank: int | None
    """Its place in the scorer's panel; null if only folds chose it."""
    folds: int
    """How many validation folds had it in their panels."""


class PanelResults(Frozen):
    size: int
    """The most markers that were allowed."""
    markers: tuple[ChosenMarker, ...]
    auc_by_size: dict[int, Interval] = {}
    """Held out, of the logistic regression that chooses the markers."""


class FoldPanel(NamedTuple):
    markers: tuple[Marker, ...]
    risks: Floats
    """Per held-out row, with 0, 1, 2 and more markers."""


def fold_panel(fitted: Fitted, panel: Panel, training: Cohort, held_out: Cohort) -> FoldPanel:
    y, weights = training.sheet.labels.astype(np.int64), fitted.context.patient_weights
    free = {at: model for at, model in enumerate(fitted.models) if not fitted.plan.uses_assays(model.plan)}
    known = [evidence([fitted.out_of_fold[:, at] for at in free], len(y), y.mean())]
    risks = [model.risk(fitted.block(model, held_out)) for model in free.values()]
    new = [evidence(risks, len(held_out.sheet), y.mean())]
    for marker in panel.ranked:
        reference = _columns(marker, training)
        known.append(normal_scores(reference, reference))
        new.append(normal_scores(_columns(marker, held_out), reference))
    by_size = [
        regression(np.hstack(known[:end]), y, weights).predict_proba(np.hstack(new[:end]))[:, 1]
        for end in range(1, len(known) + 1)
    ]
    return FoldPanel(panel.markers, np.column_stack(by_size))


def _columns(marker: Marker, cohort: Cohort) -> Floats:
    encoding = Encoding((marker.feature,))
    return np.asarray(encoding(values_of(cohort, {marker.modality: encoding})[marker.modality]))


def panel_results(final: Panel, folds: Sequence[FoldPanel], held_out: Sequence[Cohort]) -> PanelResults:
    ranks = {(marker.modality, marker.feature.name): at + 1 for at, marker in enumerate(final.markers)}
    chosen = [(marker.modality, marker.feature.name) for fold in folds for marker in fold.markers]
    markers = [
        ChosenMarker(modality=key[0], marker=key[1], rank=ranks.get(key), folds=chosen.count(key))
        for key in dict.fromkeys([*ranks, *chosen])
    ]
    y = np.concatenate([cohort.sheet.labels for cohort in held_out])
    patients = [patient for cohort in held_out for patient in cohort.sheet.patient_ids]
    aucs = {}
    for size in range(min(fold.risks.shape[1] for fold in folds)):
        with suppress(stats.NotEstimable):
            aucs[size] = Interval.of(stats.auc(y, np.concatenate([fold.risks[:, size] for fold in folds]), patients))
    return PanelResults(size=final.size, markers=tuple(sorted(markers, key=lambda own: -own.folds)), auc_by_size=aucs)
