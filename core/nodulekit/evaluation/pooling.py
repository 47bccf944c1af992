"""Joins the validation folds' results. With a panel, a fold may use other modalities than the final scorer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.scored import Evaluation
from nodulekit.runtime.session import Tensors
from nodulekit.schema.card import ModelCard
from nodulekit.scoring.scores import Scores
from nodulekit.training.plan import JOINT

Names = tuple[str, ...]


def pool(parts: Sequence[Evaluation], cohort: Cohort, folds: Sequence[str], card: ModelCard) -> Evaluation:
    """The folds' evaluations as one, in the order of `cohort`, for the models and combinations of the final `card`."""
    rows = {key: at for at, key in enumerate(key for part in parts for key in part.scores.sample_ids)}
    order = [rows[key] for key in cohort.sheet.sample_ids]

    def joined(arrays: Sequence[Any], absent: float | str = np.nan) -> Any:
        """A fold's array is None if it has no such result."""
        filled = [np.full(len(p.scores), absent) if own is None else own for p, own in zip(parts, arrays, strict=True)]
        return np.concatenate(filled)[order]

    names = ("risk", "band", "status", "reason")
    scores = Scores(
        card,
        cohort.sheet.sample_ids,
        **{name: joined([getattr(part.scores, name) for part in parts]) for name in names},
        risks={name: joined([part.scores.risks.get(name) for part in parts]) for name in card.models if name != JOINT},
        call=joined([part.scores.call for part in parts], "").astype(object) if card.has_call else None,
        cohort=cohort,
    )
    combinations, without_low = {}, {}
    for key in (subset.modalities for subset in card.thresholds):
        alike = [(part, _counterpart(key, card, part.scores.card)) for part in parts]
        outputs: list[Tensors] = [part.combinations.get(own, {}) for part, own in alike]
        if any(outputs):
            risk, band = ([own.get(name) for own in outputs] for name in ("risk", "band"))
            combinations[key] = {"risk": joined(risk), "band": joined(band, "")}
        without_low[key] = sum(not _has_low_band(part.scores.card, own) for part, own in alike)
    policy = {
        name: joined([part.policy[name] for part in parts])
        for name in parts[0].policy
        if all(list(part.scores.card.modalities) == list(card.modalities) for part in parts)
    }
    refits = {
        key: joined([part.refits[key] for part in parts])
        for key in parts[0].refits
        if all(key in part.refits for part in parts)
    }
    return Evaluation(cohort, scores, combinations, folds, policy, without_low, refits)


def _counterpart(names: Names, final: ModelCard, fold: ModelCard) -> Names:
    """A fold's combination for one of the final scorer. All of its modalities stand for all of the other's."""
    is_everything = len(names) == len(final.modalities)
    return tuple(name for name in fold.modalities if is_everything or name in names)


def _has_low_band(card: ModelCard, names: Names) -> bool:
    return any(subset.modalities == names and subset.rule_out is not None for subset in card.thresholds)
