"""What a blank would do to the training cancers' risks, in the columns where a blank raises no flag.

A value that is lost on its way looks like one that was never measured, so the low band must hold without it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from nodulekit.schema.features import Bools, Floats, Ints, Records, is_present
from nodulekit.schema.study import Thresholds
from nodulekit.steps import Context
from nodulekit.training.base_models import BaseModel, Block, block_for
from nodulekit.training.encoding import Encoding

_TRIED = 12
"""Per modality: of the columns that had gaps, those that differ most between the classes."""
BLANKS_KEPT = 4
_MORE_MISSED = 1.75


class Blanked(NamedTuple):
    """The training rows with one column blank."""

    risks: Floats
    """Out of fold, per base model; the cancers' are moved by as much as the blank moves the fitted model."""
    blocks: Mapping[str, Block]


def targets_with_a_blank(targets: Thresholds) -> Thresholds:
    """More cancers may be missed: 3.5% in place of 2%. Shifts on rows that the models know run high."""
    sensitivity = targets.rule_out_sensitivity and targets.rule_out_sensitivity**_MORE_MISSED
    return targets.model_copy(update={"rule_out_sensitivity": sensitivity, "confidence": None})


def worst_blanks(
    models: Sequence[BaseModel],
    risks: Floats,
    encodings: Mapping[str, Encoding],
    blocks: Mapping[str, Block],
    y: Ints,
    context: Context,
) -> list[Blanked]:
    """For the few columns whose loss lowers the cancers' risks most."""

    def log_odds(model: BaseModel, own: Mapping[str, Block]) -> Floats:
        block = block_for(model.plan.modalities, own, context)
        return np.asarray(logit(model.risk(block._replace(present=block.present & (y == 1)))))

    tried: list[tuple[float, Blanked]] = []
    before: dict[int, Floats] = {}
    for name, encoding in encodings.items():
        for without in _each_blanked(blocks[name], encoding, y):
            changed, shift = {**blocks, name: without}, np.zeros(risks.shape)
            for at, model in enumerate(models):
                if name in model.plan.modalities:
                    if at not in before:
                        before[at] = log_odds(model, blocks)
                    shift[:, at] = np.nan_to_num(log_odds(model, changed) - before[at])
            tried.append((shift.clip(max=0).sum(), Blanked(expit(logit(risks) + shift), changed)))
            tried = sorted(tried, key=lambda entry: entry[0])[:BLANKS_KEPT]
    return [blanked for drop, blanked in tried if drop < 0]


def _each_blanked(block: Block, encoding: Encoding, y: Ints) -> Iterator[Block]:
    if not isinstance(X := block.X, Records):
        for source in features_to_blank(X, encoding, y):
            yield block._replace(X=with_blank(X, encoding.sources == source))


def features_to_blank(encoded: Floats, encoding: Encoding, y: Ints) -> list[int]:
    has_gaps = np.array([feature.if_missing == "impute" for feature in encoding.features], bool)
    outputs = np.flatnonzero(has_gaps[encoding.sources])
    strongest = outputs[np.argsort(-contrast(encoded[:, outputs], y), kind="stable")]
    return list(dict.fromkeys(encoding.sources[strongest].tolist()))[:_TRIED]


def with_blank(X: Floats, columns: Bools) -> Floats:
    """A row with no other value stays whole: it would lack the modality, which has thresholds of its own."""
    blank = np.where(columns, np.nan, X)
    return np.where(is_present(blank)[:, None], blank, X)


def contrast(X: Floats, y: Ints) -> Floats:
    """Per column, the size of its correlation with the label, with its gaps at the mean."""
    known = ~np.isnan(X)
    centred = np.where(known, X - np.nansum(X, axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    return np.asarray(np.abs((y - y.mean()) @ centred) / (np.linalg.norm(centred, axis=0) + 1e-300))
