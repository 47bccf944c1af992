"""Permutation importance (Breiman, Mach Learn 45:5, 2001), on each validation fold's held-out rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.schema.base import Frozen
from nodulekit.schema.features import Bools, Ints
from nodulekit.stats.roc import area
from nodulekit.training.base_models import Block, block_for
from nodulekit.training.blanks import contrast
from nodulekit.training.blocks import blocks_of, context_of
from nodulekit.training.fitting import Fitted

MOST_FEATURES = 30
"""A fold shuffles only this many features, so that the cost does not grow with the square of a table's width."""
TOP = 10
_ROWS, _CELLS, _MOST_SHUFFLES = 500, 1_000_000, 10
"""A small fold is shuffled several times, up to these totals."""


class Part(NamedTuple):
    modality: str
    feature: str | None = None
    """None for the whole modality."""


class Importance(Frozen):
    """How far the held-out AUC falls when a modality or one feature is shuffled between nodules."""

    modality: str
    feature: str | None
    mean: float
    sd: float | None
    by_fold: tuple[float | None, ...]
    """Null where that fold's scorer hardly used it, so it was not shuffled. That counts as 0."""
    folds_in_top: int
    """In how many folds it was the first of the modalities, or among the first ten features."""


def fold_importance(fitted: Fitted, training: Cohort, held_out: Cohort, seed: int) -> dict[Part, float]:
    """Empty unless the held-out rows have both classes."""
    count, width = len(held_out.sheet), sum(len(encoding.features) for encoding in fitted.encodings.values())
    shuffles = int(np.clip(min(_ROWS // count, _CELLS // (count * width)), 1, _MOST_SHUFFLES))
    copies = held_out.take(np.tile(np.arange(count), shuffles), renumber=True)
    context, rng = context_of(copies), np.random.default_rng(seed)
    blocks = blocks_of(copies, fitted.encodings, context)
    base_risks = fitted.base_risks(blocks, context)
    risk = fitted.fusion.risk(base_risks, blocks, context)
    scored = np.isfinite(risk)
    y = copies.sheet.labels[scored].astype(np.int64)
    if len(np.unique(y)) < 2:
        return {}

    def fall(name: str, shuffled: Block) -> float:
        changed, risks = {**blocks, name: shuffled}, base_risks.copy()
        for at, model in enumerate(fitted.models):
            if name in model.plan.modalities:
                risks[:, at] = model.risk(block_for(model.plan.modalities, changed, context))
        return area(y, risk[scored]) - area(y, fitted.fusion.risk(risks, changed, context)[scored])

    falls = {}
    for name, block in sorted(blocks.items()):
        falls[Part(name)] = fall(name, block._replace(X=block.X[_shuffled(block.present, rng)]))
    for name, position in _most_used(fitted, training):
        encoding, X = fitted.encodings[name], np.array(blocks[name].X)
        columns = np.flatnonzero(encoding.sources == position)
        X[:, columns] = X[:, columns][_shuffled(~np.isnan(X[:, columns[0]]), rng)]
        falls[Part(name, encoding.features[position].name)] = fall(name, blocks[name]._replace(X=X))
    return falls


def _shuffled(filled: Bools, rng: np.random.Generator) -> Ints:
    """An order of the rows in which gaps stay where they are."""
    order = np.arange(len(filled))
    order[filled] = rng.permutation(order[filled])
    return order


def _most_used(fitted: Fitted, training: Cohort) -> list[tuple[str, int]]:
    """Features, by modality and position. The held-out labels have no say in which are tried."""
    tables = {name: encoding for name, encoding in fitted.encodings.items() if not encoding.records}
    reliance = {name: np.zeros(len(encoding.features)) for name, encoding in tables.items()}
    for model in fitted.models:
        if tables.keys() >= set(model.plan.modalities) and not model.pipeline.is_constant:
            if (shares := model.pipeline.reliance()) is None:
                X = np.asarray(fitted.block(model, training).X)
                shares = contrast(X, training.sheet.labels.astype(np.int64)) * model.pipeline.needed_inputs(X.shape[1])
            ends = np.cumsum([len(tables[name].sources) for name in model.plan.modalities])
            for name, own in zip(model.plan.modalities, np.split(shares / (shares.sum() or 1), ends[:-1]), strict=True):
                np.add.at(reliance[name], tables[name].sources, own)
    for name, positions in fitted.fusion.covariates.items():
        reliance[name][tables[name].sources[list(positions)]] += 1
    used = [(name, int(at)) for name, own in reliance.items() for at in np.flatnonzero(own)]
    used.sort(key=lambda key: (-reliance[key[0]][key[1]], key[0], tables[key[0]].features[key[1]].name))
    return used[:MOST_FEATURES]


def over_folds(folds: Sequence[Mapping[Part, float]]) -> tuple[Importance, ...]:
    """The modalities and then the features, each from the most important down."""
    folds = [fold for fold in folds if fold]
    in_top = Counter(part for fold in folds for part in _leading(fold))
    found = []
    for part in dict.fromkeys(part for fold in folds for part in fold):
        falls = np.array([fold.get(part, 0) for fold in folds])
        found.append(
            Importance(
                **part._asdict(),
                mean=falls.mean(),
                sd=falls.std(ddof=1) if len(falls) > 1 else None,
                by_fold=tuple(fold.get(part) for fold in folds),
                folds_in_top=in_top[part],
            )
        )
    return tuple(sorted(found, key=lambda own: (own.feature is not None, -own.mean)))


def _leading(fold: Mapping[Part, float]) -> Iterator[Part]:
    helpful = sorted((part for part, fall in fold.items() if fall > 0), key=lambda part: -fold[part])
    yield from [part for part in helpful if part.feature is None][:1]
    yield from [part for part in helpful if part.feature is not None][:TOP]
