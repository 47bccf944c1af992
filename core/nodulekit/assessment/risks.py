"""One scorer's risk for one nodule, or what the scorer still needs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nodulekit.assessment.facts import Facts
from nodulekit.assessment.scorer_inputs import formula_batch, name_to_give, reads_ct, trained_batch
from nodulekit.errors import InputError
from nodulekit.features.alignment import RowsFinding
from nodulekit.schema.card import ModelCard
from nodulekit.schema.findings import Finding
from nodulekit.scoring.batch import Batch
from nodulekit.scoring.explained import explained
from nodulekit.scoring.scorer import Scorer
from nodulekit.scoring.scores import Scores

_MOST_NAMED = 12


class Risk(NamedTuple):
    card: ModelCard
    scores: Scores | None = None
    """One explained row; None if the scorer was not run."""
    needs: Sequence[str] = ()
    """The names to give, for it to run."""
    remark: str = ""
    """Why it was not run, or which of its tests it was run without."""


def risk_of(scorer: Scorer, facts: Facts, ct: Path) -> Risk:
    try:
        return _of_formula(scorer, facts) if scorer.card.published else _of_trained(scorer, facts, ct)
    except InputError as error:
        return Risk(scorer.card, remark="; ".join(error.problems))


def to_give(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        return f"needs --given {', '.join(names[:3])} and {len(names) - 3} more, which `nodulekit inspect` lists"
    return f"needs --given {', '.join(names)}"


def _of_formula(scorer: Scorer, facts: Facts) -> Risk:
    card = scorer.card
    batch, needs = formula_batch(card, facts.row())
    if needs:
        return Risk(card, needs=needs, remark=to_give(needs))
    findings = list(_doubts(card, facts, has_own_checks=False))
    scores = _scored(scorer, batch, facts, findings)
    if any(finding.code == "needed-value" for finding in scores.findings(0)):
        [(name, modality)] = card.modalities.items()
        gaps = np.flatnonzero(np.isnan(np.asarray(scores.inputs[name])[0])).tolist()
        needs = [name_to_give(modality.features[at]) for at in gaps]
        return Risk(card, needs=needs, remark=to_give(needs))
    if scores.band[0] == "low":
        at_most = scorer.score_batch(formula_batch(card, facts.row("high"))[0]).risk[0]
        if at_most >= (card.thresholds[0].rule_out or 0):
            largest = facts.nodule.today.measures.long_diameter_interval.high
            why = (
                f"the size is too close to the low band's limit to call: at {largest:.1f} mm the risk is {at_most:.1%}"
            )
            scores = _scored(scorer, batch, facts, [*findings, Finding("", why, code="size-near-limit")])
    return Risk(card, scores)


def _of_trained(scorer: Scorer, facts: Facts, ct: Path) -> Risk:
    card = scorer.card
    batch, needs = trained_batch(card, facts, ct)
    lacking = [
        f"{name} needs its own files" if card.modalities[name].records else f"{name} {to_give(names)}"
        for name, names in needs.items()
    ]
    if not batch.modalities:
        return Risk(card, needs=[name for names in needs.values() for name in names], remark="; ".join(lacking))
    has_own_checks = any(reads_ct(card.modalities[name]) for name in batch.modalities)
    scores = _scored(scorer, batch, facts, list(_doubts(card, facts, has_own_checks)))
    return Risk(card, scores, remark="; ".join(lacking))


def _doubts(card: ModelCard, facts: Facts, has_own_checks: bool) -> Iterator[Finding]:
    """An extractor checks the outline itself, and its scorer knows which doubts were usual in training."""
    nodule = facts.nodule
    used = {column.concept or column.name for modality in card.modalities.values() for column in modality.columns}
    if not has_own_checks:
        yield from facts.measure_findings()
    yield from nodule.findings
    knows_growth = used & {"growing", "volume_doubling_time", "doublings_per_year"}
    is_overruled = "growing" in facts.given and not facts.given["growing"].value
    if nodule.growth and nodule.growth.growing == "yes" and (is_overruled or not knows_growth):
        yield Finding("", "the nodule is growing, which this model does not take into account", code="growing")


def _scored(scorer: Scorer, batch: Batch, facts: Facts, findings: Sequence[Finding]) -> Scores:
    nodule = facts.nodule
    batch = replace(
        batch,
        sample_ids=[nodule.sample_id],
        patient_ids=[nodule.today.header.patient_id or nodule.today.marked.scan.sample_id],
        cohort=None,
        other_findings=[RowsFinding(np.array([0]), finding) for finding in findings],
    )
    return explained(scorer, scorer.score_batch(batch), batch.inputs())
