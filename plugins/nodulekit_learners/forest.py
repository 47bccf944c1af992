"""A class-weighted random forest, tuned by out-of-bag error (Breiman, Mach Learn 45:5, 2001)."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import JsonValue
from spox import Var

from nodulekit.export import Graph, columns
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import MIN_PATIENTS, CanonicalOrder, Classifier, Context
from nodulekit_learners.parameters import Counts
from nodulekit_learners.ranks import Levels, Ranks
from nodulekit_learners.resampling import LEFT_OUT, draw_subsamples
from nodulekit_learners.tree_kernels import Growth, add_tree, grow_tree
from nodulekit_learners.trees import Forest

MTRY = (5, 10, 15, 20, 25, 30)
_TRIAL_TREES = 100
_IN_BAG = 0.632
"""The share of patients that a bootstrap would hold. None repeats here, so a leaf's three are distinct."""
_WORTHWHILE = 0.995


class Bagging:
    """A forest that can go on growing, and knows its out-of-bag error."""

    def __init__(self, levels: Levels, y: Ints, context: Context, mtry: int) -> None:
        self.levels, self.y, self.mtry, self._patient = levels, y, mtry, context.patient
        self.class_weights: Floats = len(y) / 2 / np.bincount(y)[y]
        self.trees: list[tuple[Ints, Floats]] = []
        self.out_of_bag: list[Ints] = []
        self._targets = np.column_stack([self.class_weights * y, self.class_weights, context.patient_weights])
        self._rng, self._state = np.random.default_rng(context.seed), np.array([context.seed], np.int64)
        self._votes, self._voters = np.zeros(len(y)), np.zeros(len(y))

    @classmethod
    def best_of(cls, levels: Levels, y: Ints, context: Context, mtry: Sequence[int], most_trees: int) -> Self:
        """The best of some small forests, one for each number of columns tried at a split."""
        trials = [cls(levels, y, context, m) for m in sorted({min(m, len(levels)) for m in mtry})]
        return min(trials, key=lambda trial: trial.grow_to(min(_TRIAL_TREES, most_trees)))

    def grow_to(self, size: int) -> float:
        """Add trees, and return the class-weighted out-of-bag Brier score."""
        growth, rows = Growth(64, float(MIN_PATIENTS), self.mtry, 0.0), len(self.y)
        nodes, values = np.empty((2 * rows, 3), np.int64), np.empty(2 * rows)
        for drawn in draw_subsamples(self.y, self._patient, _IN_BAG, size - len(self.trees), self._rng):
            outside, votes = drawn == LEFT_OUT, np.zeros(rows)
            inside = np.flatnonzero(~outside)
            count = grow_tree(self.levels, inside, self._targets, growth, self._state, nodes, values)
            add_tree(self.levels, nodes, values, votes)
            self._votes += votes * outside
            self._voters += outside
            self.trees.append((nodes[:count].copy(), values[:count].copy()))
            self.out_of_bag.append(np.flatnonzero(outside))
        risks = np.divide(self._votes, self._voters, out=np.full(rows, 0.5), where=self._voters > 0)
        return float(np.average((risks - self.y) ** 2, weights=self.class_weights))


class TunedForest(Classifier):
    """Takes the best `mtry`, then goes up the sizes in `trees` while each lowers the error by 0.5% or more."""

    def __init__(self, mtry: Counts = MTRY, trees: Counts = (100, 500, 1000, 2000)) -> None:
        self.mtry, self.trees = mtry, trees

    def fit(self, X: Floats, y: Ints, context: Context) -> Self:
        self.order_ = CanonicalOrder.of(X, y, context)
        X, y, context = self.order_.arrange(X, y, context)
        self.ranks_, lowest = Ranks.fit(X, context.patient), np.inf
        bagging = Bagging.best_of(self.ranks_(X), y, context, self.mtry, min(self.trees))
        for size in sorted(self.trees):
            if (error := bagging.grow_to(size)) > _WORTHWHILE * lowest:
                break
            lowest = error
        scale = (1 - 2 * Forest.FLOOR) / len(bagging.trees)
        self.forest_ = Forest([(nodes, values * scale) for nodes, values in bagging.trees])
        self.mtry_, self.error_ = bagging.mtry, error
        return self

    def decision_function(self, X: Floats, context: Context) -> Floats:
        return self.forest_(self.ranks_(self.order_.sort_columns(X)))

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        return self.order_.restore_columns(self.forest_.columns_used(width))

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        return columns(self.forest_.to_onnx(self.ranks_.to_onnx(self.order_.to_onnx(x))), 0)

    def describe(self) -> dict[str, JsonValue]:
        return {"mtry": self.mtry_, "trees": len(self.forest_.trees), "out_of_bag_brier": round(self.error_, 4)}
