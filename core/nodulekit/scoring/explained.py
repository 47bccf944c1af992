"""Scores with an explanation for every row that has a risk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from math import hypot
from statistics import NormalDist
from typing import Any

from nodulekit.advice.combinations import combination_risks, combinations_scored
from nodulekit.advice.contributions import shapley_values
from nodulekit.advice.movers import Movers
from nodulekit.advice.next_test import next_tests
from nodulekit.advice.odds import expit, logit
from nodulekit.advice.staging import BANDS, band_numbers, stages
from nodulekit.runtime.inputs import Inputs
from nodulekit.runtime.scorer_file import ScorerFile
from nodulekit.schema.card import Subset
from nodulekit.schema.combination import Combination
from nodulekit.schema.explanation import ExplainedResult, Explanation, Mover, RiskInterval
from nodulekit.scoring.scores import Scores

_COVERS = (
    "95% confidence interval for the share of cancers among nodules with this score and these tests. It covers the "
    "sampling error of the calibration; not measurement error, a change of population, or what another model would say."
)
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class ExplainedScores(Scores):
    explanations: Sequence[Explanation | None] = ()
    """None for a refused row."""

    def __getitem__(self, row: int) -> ExplainedResult:
        return ExplainedResult(**dict(super().__getitem__(row)), explanation=self.explanations[row])

    def columns(self, further: Mapping[str, Any] | None = None) -> dict[str, Any]:
        names = ["prevalence", *(f"contribution_{name}" for name in self.card.modalities), "top_features"]
        names += [f"chance_{band}_{name}" for name in self.card.modalities for band in ("low", "high")]
        names += ["staged_band", "interval_low", "interval_high", "interval_covers"]
        rows = [_cells(explanation) if explanation else {} for explanation in self.explanations]
        return super().columns({name: [cells.get(name) for cells in rows] for name in names} | dict(further or {}))


def explained(scorer: ScorerFile, scores: Scores, inputs: Inputs) -> ExplainedScores:
    card, movers, prevalence = scorer.card, Movers(scorer, inputs), scorer.card.population.prevalence
    combinations, stopping_points = combinations_scored(card, scores.inputs, scores.risk), set(stages(card))
    shares = None
    if prevalence:
        shares = shapley_values(combination_risks(scorer, inputs, scores.risk), combinations, prevalence)

    def explain_row(row: int, done: Combination, risk: float) -> Explanation:
        subset = card.thresholds[done - 1]
        present = dict(zip(done.names(card.modalities), done.positions, strict=True))
        limits = subset.staged_rule_out, subset.staged_rule_in
        if len(stopping_points) == 1:  # with one chance to stop, there is nothing to correct for
            limits = subset.rule_out, subset.rule_in
        staged_band = BANDS[int(band_numbers(risk, *limits, flagged=scores.status[row] != "ok"))]
        return Explanation(
            prevalence=prevalence,
            contributions={} if shares is None else {name: shares[row, at] for name, at in present.items()},
            features=movers.of(row),
            interval=risk_interval(subset, risk),
            next_tests=next_tests(card, done, risk, flagged=scores.status[row] != "ok"),
            staged_band=staged_band if done in stopping_points else None,
        )

    rows = enumerate(zip(combinations.tolist(), scores.risk.tolist(), strict=True))
    explanations = [explain_row(row, Combination(done), risk) if done else None for row, (done, risk) in rows]
    return ExplainedScores(**{f.name: getattr(scores, f.name) for f in fields(Scores)}, explanations=explanations)


def risk_interval(subset: Subset, risk: float) -> RiskInterval | None:
    if (precision := subset.precision) is None:
        return None
    log_odds = float(logit(risk))
    margin = _Z * hypot(precision.level_error, precision.slope_error * (log_odds - precision.centre))
    low, high = expit([log_odds - margin, log_odds + margin])
    borrowed = " The calibration is from another population, moved to this prevalence."
    return RiskInterval(low=low, high=high, covers=_COVERS + borrowed * (subset.recalibrated == "prevalence"))


def _cells(explanation: Explanation) -> dict[str, Any]:
    cells: dict[str, Any] = {f"contribution_{name}": value for name, value in explanation.contributions.items()}
    cells |= {f"interval_{key}": value for key, value in explanation.interval or ()}
    for test in explanation.next_tests:
        cells |= {f"chance_low_{test.modality}": test.chance_low, f"chance_high_{test.modality}": test.chance_high}
    top = "; ".join(map(_in_words, explanation.features))
    return cells | {"prevalence": explanation.prevalence, "top_features": top, "staged_band": explanation.staged_band}


def _in_words(mover: Mover) -> str:
    value = mover.value if isinstance(mover.value, str) else f"{mover.value:.6g}"
    place = [f"percentile {mover.percentile}"] * (mover.percentile is not None)
    place += [f"{mover.position} the usual range"] * (mover.position is not None)
    return f"{mover.modality}.{mover.feature} = {value} ({', '.join([f'{mover.effect:+.2f} log-odds', *place])})"
