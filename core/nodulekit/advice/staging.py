"""Ordering tests in turn, and stopping once one decides.

Each look at a risk is another chance to put a cancer in the low band, so a policy has stricter thresholds of its own.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from nodulekit.advice.combinations import Text, combination_risks
from nodulekit.runtime.session import Tensors
from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Ints
from nodulekit.scoring.scores import Scores

if TYPE_CHECKING:
    from nodulekit.scoring.scorer import Scorer

BANDS = ("low", "intermediate", "high")


def has_costs(card: ModelCard) -> bool:
    return any(modality.cost for modality in card.modalities.values())


def looks(card: ModelCard) -> list[int]:
    """The combinations at which testing may stop: cheapest first, equal costs together; with no costs, every one."""
    costs = [modality.cost or 0 for modality in card.modalities.values()]
    stages = [sum(1 << at for at, cost in enumerate(costs) if cost <= paid) for paid in sorted(set(costs))]
    candidates = stages if has_costs(card) else range(1, len(card.thresholds) + 1)
    return [bits for bits in candidates if card.thresholds[bits - 1].offered]


def band_numbers(risk: ArrayLike, rule_out: float | None, rule_in: float | None) -> Ints:
    """Positions in `BANDS`, by the graph's own rule."""
    low = np.less(risk, -np.inf if rule_out is None else rule_out)
    return np.asarray(1 - low + np.greater(risk, np.inf if rule_in is None else rule_in))


def follow_policy(scorer: "Scorer", scores: Scores, text: Text) -> Tensors:
    """The `band` that the policy ends in, and the `combination` tested by then; 0 for rows that lack a modality."""
    stages = looks(scorer.card)
    risks = combination_risks(scorer, scores, text, stages)
    band, tested = np.full(len(scores), "", object), np.zeros(len(scores), np.int64)
    undecided = np.flatnonzero(np.isfinite(risks[:, -1]))
    for bits in stages:
        subset = scorer.card.thresholds[bits - 1]
        numbers = band_numbers(risks[undecided, bits - 1], subset.staged_rule_out, subset.staged_rule_in)
        band[undecided], tested[undecided] = np.take(BANDS, numbers), bits
        undecided = undecided[band[undecided] == "intermediate"]
    return {"band": band, "combination": tested}
