"""Methylation-correlated blocks."""

from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import JsonValue
from spox import Var

from nodulekit import Feature, InputError
from nodulekit.export import Graph, columns, const, fill_missing, op, row_sums
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import MIN_PATIENTS, Context, Transformer


class MethylationBlocks(Transformer):
    """The mean beta of each run of `min_sites` or more linked CpGs, over those of them that are measured.

    Neighbours are linked when they are at most `max_gap` bases apart and have a Pearson correlation of at least
    `min_correlation` among the benign and among the malignant samples. Columns that are no CpGs pass through.
    """

    def __init__(self, max_gap: int = 100, min_correlation: float = 0.9, min_sites: int = 3) -> None:
        self.max_gap, self.min_correlation, self.min_sites = max_gap, min_correlation, min_sites

    def check(self, features: tuple[Feature, ...]) -> None:
        if not any("position" in feature.annotations for feature in features):
            raise InputError('methylation_blocks needs columns named like chr3:119527857; set features = "sites"')

    def fit(self, X: Floats, y: Ints, context: Context) -> Self:
        self.check(context.features)
        places = sorted(
            (str(feature.annotations["contig"]), int(str(feature.annotations["position"])), column)
            for column, feature in enumerate(context.features)
            if "position" in feature.annotations
        )
        order = np.array([column for _, _, column in places])
        linked = np.array([a[0] == b[0] and b[1] - a[1] <= self.max_gap for a, b in pairwise(places)], bool)
        for label in (0, 1):
            betas = X[y == label][:, order]
            linked &= _correlations(betas[:, :-1], betas[:, 1:]) >= self.min_correlation
        runs = np.split(np.arange(len(order)), np.flatnonzero(~linked) + 1)
        runs = [run for run in runs if len(run) >= self.min_sites]
        others = np.setdiff1d(np.arange(X.shape[1]), order)
        self.names_ = [f"{places[run[0]][0]}:{places[run[0]][1]}-{places[run[-1]][1]}" for run in runs]
        self.columns_ = np.concatenate([*(order[run] for run in runs), others])
        self.sizes_ = np.array([*map(len, runs), *[1] * len(others)], np.int64)
        return self

    def transform(self, X: Floats, context: Context) -> Floats:
        betas, starts = X[:, self.columns_], np.cumsum(self.sizes_) - self.sizes_
        measured = np.add.reduceat(~np.isnan(betas), starts, axis=1, dtype=np.int64)
        sums = np.add.reduceat(np.where(np.isnan(betas), 0, betas), starts, axis=1)
        return np.where(measured > 0, sums / np.maximum(measured, 1), np.nan)

    def output_features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        others = self.columns_[self.sizes_[: len(self.names_)].sum() :]
        return (
            *(Feature(name=name, minimum=0, maximum=1) for name in self.names_),
            *(features[at] for at in others),
        )

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        needed = np.zeros(width, bool)
        members = self.columns_ if needed_outputs is None else self.columns_[np.repeat(needed_outputs, self.sizes_)]
        needed[members] = True
        return needed

    def describe(self) -> dict[str, JsonValue]:
        none = f"no {self.min_sites} neighbouring CpGs correlate at {self.min_correlation} in both classes"
        return {"blocks": [*self.names_]} if self.names_ else {"warnings": [f"{none}; lower min_correlation"]}

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        betas, block = columns(x, self.columns_), np.repeat(np.arange(len(self.sizes_)), self.sizes_)
        zeros = op.constant_of_shape(op.shape(columns(betas, np.arange(len(self.sizes_)))), value=np.zeros(1))
        into = op.expand(const(block, np.int64), op.shape(betas))
        sums, measured = (
            op.scatter_elements(zeros, into, values, axis=1, reduction="add")
            for values in (fill_missing(betas, 0), op.cast(op.not_(op.isnan(betas)), to=np.float64))
        )
        means = op.div(sums, measured)  # 0 / 0 is missing
        graph.refuse(
            op.equal(row_sums(measured), const(0)),
            "no CpG of any methylation block is measured",
        )
        return means


def _correlations(one: Floats, other: Floats) -> Floats:
    """Pearson's r per column, over the rows that have both; 0 where too few do, or where either is constant."""
    both = ~np.isnan(one + other)
    pairs = both.sum(axis=0)
    a, b = (np.where(both, v - np.where(both, v, 0).sum(axis=0) / np.maximum(pairs, 1), 0) for v in (one, other))
    squares = (a * a).sum(axis=0), (b * b).sum(axis=0)
    defined = (pairs >= MIN_PATIENTS) & (np.minimum(*squares) > 1e-20)
    return np.asarray((a * b).sum(axis=0) / np.sqrt(np.where(defined, squares[0] * squares[1], np.inf)))
