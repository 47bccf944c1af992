"""Labelled samples with their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nodulekit.advice.staging import follow_policy, has_costs
from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.importance import Importance
from nodulekit.evaluation.panel_sizes import PanelResults
from nodulekit.runtime.session import Tensors
from nodulekit.schema.features import Bools, Floats
from nodulekit.scoring.batch import Batch
from nodulekit.scoring.scorer import Scorer
from nodulekit.scoring.scores import Scores
from nodulekit.stats.estimates import Scored
from nodulekit.stats.prevalence import log_odds_shift, shifted

_MODALITIES_WITH_ALL_COMBINATIONS = 4


class Comparator(NamedTuple):
    """Another score for the same samples."""

    by_id: Mapping[str, float]
    is_risk: bool
    """Whether it is a probability, so that calibration and net benefit apply."""
    citations: Sequence[str] = ()
    handling: Sequence[str] = ()
    """What was assumed for it, outside its population or refused, as clauses for Methods."""

    def of(self, cohort: Cohort) -> Floats:
        return np.array([self.by_id.get(key, np.nan) for key in cohort.sheet.sample_ids], float)


@dataclass(frozen=True)
class Evaluation:
    """Labelled samples, scored by a scorer that never saw their patients."""

    cohort: Cohort
    scores: Scores
    combinations: Mapping[tuple[str, ...], Tensors] = field(default_factory=dict)
    """`risk` and `band` from just these modalities; NaN and empty for rows that lack one of them."""
    folds: Sequence[str] | None = None
    policy: Tensors = field(default_factory=dict)
    """Where the staged policy ends for each row, if the scorer has costs."""
    folds_without_low: Mapping[tuple[str, ...], int] = field(default_factory=dict)
    """For each combination, how many folds' scorers offered no low band."""
    refits: Mapping[tuple[str, ...], Floats] = field(default_factory=dict)
    """The risks of the study refitted with just these modalities, on the same folds."""
    baseline: tuple[str, ...] = ()
    importance: tuple[Importance, ...] = ()
    panel: PanelResults | None = None
    within: Bools | bool = True
    """The rows that count, where results are wanted for a subset."""

    @property
    def usable(self) -> Bools:
        """The rows that count, and have a label and a risk."""
        return self._scored & self.within

    @property
    def _scored(self) -> Bools:
        return np.isfinite(self.scores.risk + self.cohort.sheet.labels)

    @property
    def prevalence(self) -> float | None:
        """Of the population that the usable rows stand for; None unless the study was sampled by diagnosis."""
        return self.prevalence_among(True)

    def prevalence_among(self, where: Bools | bool) -> float | None:
        """A subgroup that has more cancers in the sample has more in the population too."""
        stated, labels, kept = self.cohort.study.prevalence, self.cohort.sheet.labels, self.usable & where
        if stated is None or not 0 < labels[kept].sum() < kept.sum():
            return None
        if np.array_equal(kept, self._scored):
            return stated
        return float(shifted(labels[kept].mean(), log_odds_shift(labels[self._scored].astype(np.int64), stated)))

    def rows(self, score: Floats | None = None, where: Bools | bool = True) -> Scored:
        """The usable rows that have this score, by default the risk, as the statistics take them."""
        sheet, score = self.cohort.sheet, self.scores.risk if score is None else score
        kept = self.usable & np.isfinite(score) & where
        return Scored(sheet.labels[kept].astype(np.int64), score[kept], sheet.patients[kept])

    def as_comparator(self) -> Comparator:
        return Comparator(dict(zip(self.scores.sample_ids, self.scores.risk.tolist(), strict=True)), is_risk=True)

    def columns(self) -> dict[str, Any]:
        labels = [None if np.isnan(label) else int(label) for label in self.cohort.sheet.labels]
        return self.scores.columns({"label": labels} | ({} if self.folds is None else {"fold": self.folds}))


def evaluate_batch(scorer: Scorer, batch: Batch, cohort: Cohort) -> Evaluation:
    """The scores, and those from each combination of modalities; with many modalities, from some of them."""
    scores, count = scorer.score_batch(batch), len(scorer.card.modalities)
    inputs, combinations = batch.inputs(), {}
    for subset in scorer.card.thresholds:
        names = subset.modalities
        shown = count <= _MODALITIES_WITH_ALL_COMBINATIONS or len(names) in (1, count - 1, count)
        if shown and subset.offered and set(names) <= set(scores.inputs):
            outputs = scorer.results(inputs.only(names))
            usable = np.all([batch.modalities[name].present for name in names], axis=0) & (scores.status != "refused")
            combinations[names] = {
                "risk": np.where(usable, outputs["risk"], np.nan),
                "band": np.where(usable, outputs["band"], ""),
            }
    policy = follow_policy(scorer, inputs, scores.risk) if has_costs(scorer.card) else {}
    return Evaluation(cohort, scores, combinations, policy=policy)
