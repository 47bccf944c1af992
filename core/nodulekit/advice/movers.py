"""The features that moved a risk most: each is set to its typical value in turn, and the graph is run again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nodulekit.advice.odds import logit
from nodulekit.features.relations import made_consistent
from nodulekit.runtime.inputs import Inputs
from nodulekit.runtime.scorer_file import ScorerFile
from nodulekit.schema.card import CardFeature, CardModality
from nodulekit.schema.explanation import Mover
from nodulekit.schema.features import Floats, Ints

SHOWN = 5
_SINGLY = 256
"""More features than this are narrowed down in groups first, as trying each would take quadratic time."""
_GROUPS = 64
_NO_EFFECT = 1e-9


class Movers:
    """Record tables have no features to name, and are left out of these runs."""

    def __init__(self, scorer: ScorerFile, inputs: Inputs) -> None:
        self.scorer, self.text = scorer, inputs.text
        dense = {n: m for n, m in scorer.card.modalities.items() if n in inputs.values and not m.records}
        self.inputs = {name: np.asarray(inputs.values[name]) for name in dense}
        self.columns = [(name, at) for name, modality in dense.items() for at in range(len(modality.features))]
        self.typical = np.array([_typical(dense[name], at) for name, at in self.columns], float)
        self.ends = np.cumsum([len(modality.features) for modality in dense.values()])

    def of(self, row: int) -> tuple[Mover, ...]:
        if not self.inputs:
            return ()
        values = np.concatenate([matrix[row] for matrix in self.inputs.values()])
        candidates = np.flatnonzero(np.abs(values - self.typical) > 0)
        while len(candidates) > _SINGLY:
            groups = np.array_split(candidates, _GROUPS)
            strongest = _by_size(self._effects(row, values, groups))[: _GROUPS // 4]
            candidates = np.concatenate([groups[at] for at in strongest])
        effects = self._effects(row, values, list(candidates[:, None]))
        return tuple(
            self._mover(candidates[at], values[candidates[at]], effects[at])
            for at in _by_size(effects)[:SHOWN]
            if abs(effects[at]) > _NO_EFFECT
        )

    def _effects(self, row: int, values: Floats, groups: Sequence[Ints]) -> Floats:
        """The log-odds that each group of features adds; 0 where the scorer would refuse the changed row."""
        variants = np.tile(values, (len(groups) + 1, 1))
        for variant, group in zip(variants[1:], groups, strict=True):
            variant[group] = self.typical[group]
        inputs = dict(zip(self.inputs, np.split(variants, self.ends[:-1], axis=1), strict=True))
        text = {name: [cells[row]] * len(variants) for name, cells in self.text.items()}
        log_odds = logit(self.scorer.run(made_consistent(self.scorer.card, inputs), len(variants), text)["risk"])
        return np.asarray(np.nan_to_num(log_odds[0] - log_odds[1:]))

    def _mover(self, column: int, value: float, effect: float) -> Mover:
        name, at = self.columns[column]
        modality = self.scorer.card.modalities[name]
        feature = modality.features[at]
        return Mover(
            modality=name,
            feature=feature.name,
            value=_stated(feature, value),
            unit=feature.unit,
            compared_with=_stated(feature, self.typical[column]),
            effect=effect,
            **_place(modality, at, value),
        )


def _by_size(effects: Floats) -> Ints:
    return np.argsort(-np.abs(effects), kind="stable")


def _typical(modality: CardModality, at: int) -> float | None:
    if modality.distribution and modality.distribution.typical[at] is not None:
        return modality.distribution.typical[at]
    feature = modality.features[at]
    return 0 if feature.categories else feature.minimum if feature.low is None else feature.low


def _stated(feature: CardFeature, value: float) -> float | str:
    if feature.categories is None:
        return float(value)
    return feature.categories[int(value)] if 0 <= value < len(feature.categories) else "an unseen category"


def _place(modality: CardModality, at: int, value: float) -> dict[str, Any]:
    """A number's `position` and `percentile`."""
    feature, summary = modality.features[at], modality.distribution
    if feature.low is None or feature.high is None or feature.binary:
        return {}
    place: dict[str, Any] = {
        "position": "below" if value < feature.low else "above" if value > feature.high else "within"
    }
    if summary and len(knots := summary.knots[at]) > 2:  # fewer knots mean few distinct values
        *below, rows = summary.counts[at]
        edges = [np.nextafter(min(feature.low, knots[0]), -np.inf), *knots, max(feature.high, knots[-1])]
        place["percentile"] = int(np.clip(np.interp(value, edges, [0, *below, rows]) * 100 / rows, 1, 99).round())
    return place
