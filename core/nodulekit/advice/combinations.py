"""What each sample's risk would be from only some of its modalities."""

from collections.abc import Mapping

import numpy as np

from nodulekit.runtime.inputs import Inputs
from nodulekit.runtime.scorer_file import ScorerFile
from nodulekit.schema.card import ModelCard
from nodulekit.schema.combination import Combination, combinations_of
from nodulekit.schema.features import Floats, Ints, Values, is_present


def combinations_scored(card: ModelCard, values: Mapping[str, Values], risk: Floats) -> Ints:
    """Each row's modalities; none for a refused row."""
    absent = np.zeros(len(risk), bool)
    present = [is_present(values[name]) if name in values else absent for name in card.modalities]
    return np.where(np.isfinite(risk), combinations_of(present), 0)


def combination_risks(scorer: ScorerFile, inputs: Inputs, risk: Floats) -> Floats:
    """A column per entry of the card's `thresholds`, with NaN for the rows that lack one of its modalities."""
    subsets, had = scorer.card.thresholds, combinations_scored(scorer.card, inputs.values, risk)
    risks = np.full((inputs.rows, len(subsets)), np.nan)
    for combination, subset in zip(Combination.every(len(scorer.card.modalities)), subsets, strict=True):
        risks[had == combination, combination - 1] = risk[had == combination]
        had_more = np.flatnonzero(combination.is_within(had) & (had != combination))
        if len(had_more) and subset.offered:
            risks[had_more, combination - 1] = scorer.results(inputs.only(subset.modalities).take(had_more))["risk"]
    return risks
