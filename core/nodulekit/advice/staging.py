"""Ordering tests in turn, and stopping once one decides.

Each look at a risk is another chance to put a cancer in the low band, so a policy has stricter thresholds of its own.
"""

import numpy as np
from numpy.typing import ArrayLike

from nodulekit.advice.combinations import combinations_scored
from nodulekit.runtime.inputs import Inputs
from nodulekit.runtime.scorer_file import ScorerFile
from nodulekit.runtime.session import Tensors
from nodulekit.schema.card import ModelCard
from nodulekit.schema.combination import Combination
from nodulekit.schema.features import Floats, Ints

BANDS = ("low", "intermediate", "high")


def has_costs(card: ModelCard) -> bool:
    return any(modality.cost for modality in card.modalities.values())


def stages(card: ModelCard) -> list[Combination]:
    """The combinations at which testing may stop: cheapest first, equal costs together; with no costs, every one."""
    costs = {name: modality.cost or 0 for name, modality in card.modalities.items()}
    candidates = list(Combination.every(len(costs)))
    if has_costs(card):
        paid_for = ([name for name in costs if costs[name] <= most] for most in sorted(set(costs.values())))
        candidates = [Combination.of(names, costs) for names in paid_for]
    return [combination for combination in candidates if card.thresholds[combination - 1].offered]


def band_numbers(risk: ArrayLike, rule_out: float | None, rule_in: float | None, flagged: ArrayLike = False) -> Ints:
    """Positions in `BANDS`, by the graph's own rule."""
    low = np.less(risk, -np.inf if rule_out is None else rule_out) & np.logical_not(flagged)
    return np.asarray(1 - low + np.greater(risk, np.inf if rule_in is None else rule_in))


def follow_policy(scorer: ScorerFile, inputs: Inputs, risk: Floats) -> Tensors:
    """The `band` that the policy ends in, and the `combination` tested by then; 0 for rows that lack a modality."""
    card = scorer.card
    band, tested = np.full(inputs.rows, "", object), np.zeros(inputs.rows, np.int64)
    undecided = np.flatnonzero(combinations_scored(card, inputs.values, risk) == len(card.thresholds))
    for stage in stages(card):
        if not len(undecided):
            break
        subset = card.thresholds[stage - 1]
        outputs = scorer.results(inputs.only(subset.modalities).take(undecided))
        flagged = outputs["status"] != "ok"
        numbers = band_numbers(outputs["risk"], subset.staged_rule_out, subset.staged_rule_in, flagged)
        band[undecided], tested[undecided] = np.take(BANDS, numbers), stage
        undecided = undecided[band[undecided] == "intermediate"]
    return {"band": band, "combination": tested}
