"""The `html` format: one self-contained page per nodule, for a clinician."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import jinja2
import numpy as np

from nodulekit.advice.band_rules import low_band_remark, low_band_rules
from nodulekit.advice.combinations import combinations_scored
from nodulekit.advice.odds import logit
from nodulekit.advice.staging import BANDS, has_costs
from nodulekit.schema.card import ModelCard, Subset
from nodulekit.schema.findings import sentences
from nodulekit.schema.sample import Result
from nodulekit.scoring.scores import Scores

_AXIS_END = 6.0
"""The risk axis is in log-odds, and runs this far each way."""
_SMALL_RISK = 0.1
_FOR_A_SHARE = 5
"""With fewer nodules of a class in a band, its share of cancers is too unsure to print."""
_SOURCES = {
    "validation": "In cross-validation",
    "training": "In the training data, with no validation,",
    "adaptation": "In the local cohort, with no validation,",
}


def write_html(scores: Scores, stream: BinaryIO) -> None:
    """Scores that were not explained give pages without the explanation."""
    loader = jinja2.PackageLoader("nodulekit.scoring")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {
        "percent": percent,
        "chance": _chance,
        "number": _number,
        "odds": _odds_factor,
        "on_axis": _on_axis,
    }
    parts = templates.get_template("results.html").generate(card=scores.card, pages=_pages(scores))
    stream.writelines(part.encode() for part in parts)


def _pages(scores: Scores) -> Iterator[dict[str, Any]]:
    card, drift = scores.card, scores.drift
    combinations = combinations_scored(card, scores.inputs, scores.risk)
    for row, (result, has) in enumerate(zip(scores, combinations.tolist(), strict=True)):
        patient = scores.patient_ids[row] if scores.patient_ids else result.sample_id
        reasons = sentences(finding for finding in scores.findings(row) if not finding.is_note)
        page = {"result": result, "patient": patient, "reasons": reasons}
        if not has or result.band is None:
            yield page
            continue
        subset = card.thresholds[has - 1]
        yield page | {
            "subset": subset,
            "drift": [found.message for found in drift if found.modality in subset.modalities],
            "meaning": [*_record(card, subset, result.band), *_rule(card, subset, result)],
            "has_costs": has_costs(card),
        }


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


def percent(share: float) -> str:
    """Never 0% or 100%: nothing here is certain."""
    if not 0.001 <= share <= 0.999:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if 0.1 <= share <= 0.9 else f"{share:.1%}"


def _chance(share: float | None) -> str:
    if share is None:
        return "unknown"
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def _number(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def _odds_factor(log_odds: float) -> str:
    factor = float(np.exp(abs(log_odds)))
    sign = "\N{MULTIPLICATION SIGN}" if log_odds >= 0 else "\N{DIVISION SIGN}"
    return f"{sign} {factor:.{1 if factor < 10 else 0}f}" if factor < 1000 else f"{sign} >1,000"


def _on_axis(risk: float) -> float:
    """In percent of the axis's length."""
    return round(50 + 50 * float(np.clip(logit(risk) / _AXIS_END, -1, 1)), 2)
