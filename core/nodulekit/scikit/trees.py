"""scikit-learn's trees in float64."""

from typing import Any

import numpy as np
from spox import Var

from nodulekit.export import Tree, const, op, sum_of_trees
from nodulekit.schema.features import Floats


def vote_of_trees(forest: Any, x: Var) -> Var:
    """The probability of a decision tree, random forest or extra trees."""
    trees = [member.tree_ for member in getattr(forest, "estimators_", [forest])]
    shares = [tree.value[:, 0, 1] / tree.value[:, 0].sum(axis=1) / len(trees) for tree in trees]
    return sum_of_trees(list(map(_tree, trees, shares)), _rounded(x))


def boosted_trees(model: Any, x: Var) -> Var:
    """The decision function of `GradientBoostingClassifier`."""
    members, origin = model.estimators_[:, 0], np.zeros((1, model.n_features_in_))
    trees = [_tree(member.tree_, model.learning_rate * member.tree_.value[:, 0, 0]) for member in members]
    prior = model.decision_function(origin)[0] - model.learning_rate * sum(m.predict(origin)[0] for m in members)
    return op.add(sum_of_trees(trees, _rounded(x)), const(prior))


def histogram_trees(model: Any, x: Var) -> Var:
    """The decision function of `HistGradientBoostingClassifier`, which has no public view of its trees."""
    fields = ("is_leaf", "feature_idx", "num_threshold", "left", "right", "missing_go_to_left", "value")
    trees = [Tree(*(predictor.nodes[field] for field in fields)) for [predictor] in model._predictors]
    return op.add(sum_of_trees(trees, x), const(model._baseline_prediction.item()))


def _tree(tree: Any, value: Floats) -> Tree:
    left, right = tree.children_left, tree.children_right
    return Tree(left < 0, tree.feature, tree.threshold, left, right, tree.missing_go_to_left, value)


def _rounded(x: Var) -> Var:
    return op.cast(op.cast(x, to=np.float32), to=np.float64)
