"""One risk as the page shows it: its own flags, what its band means, and what moved it."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from nodulekit.advice.band_rules import low_band_remark, low_band_rules
from nodulekit.advice.staging import BANDS, has_costs
from nodulekit.schema.card import ModelCard, Subset
from nodulekit.schema.explanation import ExplainedResult, Explanation, Mover
from nodulekit.schema.findings import Finding, sentences
from nodulekit.schema.sample import Result
from nodulekit.scoring.scores import Scores
from nodulekit.scoring.wording import label, name_in_words, percent, usual_range, value_in_words

_SMALL_RISK = 0.1
_FOR_A_SHARE = 5
"""With fewer nodules of a class in a band, its share of cancers is too unsure to print."""
_SOURCES = {
    "validation": "In cross-validation",
    "training": "In the training data, with no validation,",
    "adaptation": "In the local cohort, with no validation,",
}


class Reason(NamedTuple):
    """A value that moved the risk, in words."""

    label: str
    modality: str
    value: str
    compared_with: str
    usual_range: str
    position: str | None
    effect: float


class Panel(NamedTuple):
    """A refused result has no subset, and so nothing but its flags."""

    scorer: str
    card: ModelCard
    result: Result
    flags: Sequence[str]
    subset: Subset | None = None
    meaning: Sequence[str] = ()
    why: Explanation | None = None
    reasons: Sequence[Reason] = ()

    @property
    def missing(self) -> list[str]:
        return [name for name in self.card.modalities if self.subset and name not in self.subset.modalities]

    @property
    def has_costs(self) -> bool:
        return has_costs(self.card)


def panel_of(scorer: str, scores: Scores, row: int, combination: int, said: Collection[str] = ()) -> Panel:
    """`combination` is that of the row's modalities. Flags whose message is among those `said` are not repeated."""
    card, result = scores.card, scores[row]
    findings = [finding for finding in scores.findings(row) if not finding.is_note and finding.message not in said]
    flags = sentences(_in_words(finding, card) for finding in findings)
    if not combination or result.band is None:
        return Panel(scorer, card, result, flags)
    subset = card.thresholds[combination - 1]
    why = result.explanation if isinstance(result, ExplainedResult) else None
    meaning = [*_record(card, subset, result.band), *_rule(card, subset, result)]
    reasons = [_reason(mover, card) for mover in why.features] if why else []
    return Panel(scorer, card, result, flags, subset, meaning, why, reasons)


def _in_words(finding: Finding, card: ModelCard) -> Finding:
    modality = card.modalities.get(finding.modality or "")
    column = next((own for own in modality.columns if own.name == finding.feature), None) if modality else None
    return finding._replace(
        feature=name_in_words(column) if column else finding.feature,
        modality=finding.modality if len(card.modalities) > 1 else None,
    )


def _reason(mover: Mover, card: ModelCard) -> Reason:
    column = card.column(mover.modality, mover.feature)
    value, typical = value_in_words(column, mover.value), value_in_words(column, mover.compared_with)
    return Reason(label(column), mover.modality, value, typical, usual_range(column), mover.position, mover.effect)


def _record(card: ModelCard, subset: Subset, band: str) -> Iterator[str]:
    """Who fell in this band."""
    counts, at, prevalence = subset.bands, BANDS.index(band), card.population.prevalence
    if counts is None:
        yield "The scorer holds no figures on how this band has performed."
        return
    cancers, benign = counts.malignant[at], counts.benign[at]
    before = card.parent and (counts.source != "adaptation" or subset.recalibrated == "prevalence")
    yield (
        f"{_SOURCES[counts.source]} {'(before it was adapted) ' if before else ''}with these tests, this band held "
        f"{cancers:,} of {sum(counts.malignant):,} cancers and {benign:,} of {sum(counts.benign):,} benign nodules."
    )
    if not cancers and not benign:
        yield "So this band is untested."
    if min(cancers, benign) >= _FOR_A_SHARE and prevalence:
        odds = prevalence / (1 - prevalence) * cancers / sum(counts.malignant) * sum(counts.benign) / benign
        yield f"So {percent(odds / (1 + odds))} of its nodules are cancer, where {percent(prevalence)} of all are."


def _rule(card: ModelCard, subset: Subset, result: Result) -> Iterator[str]:
    """How the band was set."""
    band = result.band
    if band == "low":
        yield from low_band_rules(card)
        if subset.rule_out and subset.rule_out > _SMALL_RISK:
            yield f"This scorer's low band reaches a risk of {percent(subset.rule_out)}, which is not a small risk."
    elif band == "intermediate":
        yield "It neither rules cancer out nor rules it in."
        lacking = [name for name, limit in (("low", subset.rule_out), ("high", subset.rule_in)) if limit is None]
        if lacking:
            yield f"The scorer offers no {' or '.join(lacking)} band for these tests."
        if subset.rule_out is not None and result.risk is not None and result.risk < subset.rule_out:
            yield "The risk is under the low band's limit, but a flagged sample is never low."
    elif card.targets and card.targets.rule_in_specificity:
        wrong = 100 * (1 - card.targets.rule_in_specificity)
        yield f"It was set to hold at most {wrong:.3g}% of benign nodules, on average."
    else:
        yield "Its limit comes from a published guideline."
    if subset.low_band_note:
        yield low_band_remark(subset, "these tests")
