"""A random forest and gradient boosting on rank levels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit
from spox import Var

from nodulekit.export import Tree, const, op, sum_of_trees
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import MIN_PATIENTS
from nodulekit_learners.ranks import Levels
from nodulekit_learners.tree_kernels import (
    CURVATURE,
    CUT,
    FEATURE,
    GRADIENT,
    LEFT,
    Growth,
    add_tree,
    grow_tree,
)

_MOST_CANDIDATES = 100


@dataclass(frozen=True)
class Trees:
    """The sum of some trees' leaves."""

    trees: list[tuple[Ints, Floats]]

    def __call__(self, levels: Levels) -> Floats:
        scores = np.zeros(levels.shape[1])
        for nodes, values in self.trees:
            add_tree(levels, nodes, values, scores)
        return scores

    def columns_used(self, width: int) -> Bools:
        return self.splits(width) > 0

    def splits(self, width: int) -> Ints:
        """How many nodes split on each column."""
        features = np.concatenate([nodes[:, FEATURE] for nodes, _ in self.trees])
        return np.bincount(features[features >= 0], minlength=width)

    def to_onnx(self, levels: Var) -> Var:
        """double[N, 1], as each learner of the ensemble gives."""
        trees = [
            Tree(
                n[:, FEATURE] < 0,
                n[:, FEATURE],
                n[:, CUT].astype(float) + 0.5,
                n[:, LEFT],
                n[:, LEFT] + 1,
                np.zeros(len(n), bool),
                values,
            )
            for n, values in self.trees
        ]
        return sum_of_trees(trees, op.cast(levels, to=np.float64), keepdims=True)


class Grower:
    """Grows trees, each on its own random share of the rows."""

    def __init__(self, levels: Levels, weights: Floats, growth: Growth, share: float, seed: int) -> None:
        self.levels, self.growth, self.share = levels, growth, share
        self.targets = np.column_stack([np.zeros(len(weights)), np.ones(len(weights)), weights])
        self._rng, self._state = np.random.default_rng(seed), np.array([seed], np.int64)
        self._nodes, self._values = np.empty((2 * len(weights), 3), np.int64), np.empty(2 * len(weights))

    def grow(self, gradient: Floats, curvature: Floats | float, scale: float) -> tuple[Ints, Floats]:
        self.targets[:, GRADIENT], self.targets[:, CURVATURE] = gradient, curvature
        rows = np.flatnonzero(self._rng.random(len(gradient)) < self.share)
        rows = rows if len(rows) >= 2 * MIN_PATIENTS else np.arange(len(gradient))
        count = grow_tree(self.levels, rows, self.targets, self.growth, self._state, self._nodes, self._values)
        return self._nodes[:count].copy(), self._values[:count] * scale


def _candidates(columns: int, share: float) -> int:
    return max(math.ceil(math.sqrt(columns)), min(int(columns * share), _MOST_CANDIDATES))


class Forest(Trees):
    """Deep trees that vote (Breiman, Mach Learn 45:5, 2001); its score is the vote's log-odds."""

    SIZE = 100
    FLOOR = 0.01

    @classmethod
    def fit(cls, levels: Levels, y: Ints, weights: Floats, seed: int) -> Self:
        leaf = max(float(MIN_PATIENTS), len(y) / 700)  # so that the file stops growing with the cohort
        grower = Grower(levels, weights, Growth(64, leaf, _candidates(len(levels), 0.1), 0.0), 0.63, seed)
        return cls([grower.grow(y.astype(float), 1.0, (1 - 2 * cls.FLOOR) / cls.SIZE) for _ in range(cls.SIZE)])

    def __call__(self, levels: Levels) -> Floats:
        return np.asarray(logit(super().__call__(levels) + self.FLOOR))

    def to_onnx(self, levels: Var) -> Var:
        vote = super().to_onnx(levels)
        return op.log(op.div(op.add(vote, const(self.FLOOR)), op.sub(const(1 - self.FLOOR), vote)))


class Boosting(Trees):
    """Shallow trees, each a Newton step on the log loss; its score is the log-odds above the base rate."""

    SIZE = 150
    RATE = 0.05

    @classmethod
    def fit(cls, levels: Levels, y: Ints, weights: Floats, seed: int) -> Self:
        depth = 3 if len(y) < 3000 else 4
        grower = Grower(levels, weights, Growth(depth, 5.0, _candidates(len(levels), 0.2), 3.0), 0.6, seed)
        scores, trees = np.full(len(y), logit(y.mean())), []
        for _ in range(cls.SIZE):
            risk = expit(scores)
            trees.append(grower.grow(y - risk, risk * (1 - risk), cls.RATE))
            add_tree(levels, *trees[-1], scores)
        return cls(trees)


def cross_fit_trees(
    kind: type[Forest | Boosting],
    levels: Levels,
    measured: Levels,
    y: Ints,
    weights: Floats,
    splits: Iterable[tuple[Ints, Ints]],
    seed: int,
) -> tuple[Trees, Floats]:
    """Fitted on `levels`; held-out rows are scored from `measured`."""
    scores = np.empty(len(y))
    for number, (fitting, held_out) in enumerate(splits, 1):
        model = kind.fit(levels.take(fitting, axis=1), y[fitting], weights[fitting], seed + number)
        scores[held_out] = model(measured.take(held_out, axis=1))
    return kind.fit(levels, y, weights, seed), scores
