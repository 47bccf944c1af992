"""Decision trees in float64."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import spox.opset.ai.onnx.ml.v5 as ml
from spox import Var

from nodulekit.export.graph import const, op
from nodulekit.schema.features import Bools, Floats, Ints


class Tree(NamedTuple):
    """Per node, the root first. A row goes left when its value is at most the threshold."""

    is_leaf: Bools
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    missing_left: Bools
    value: Floats


_STUMP = Tree(*map(np.array, ([False, True], [0, 0], [0.0, 0], [1, 0], [1, 0], [False, False], [0.0, 0])))


def sum_of_trees(trees: Sequence[Tree], x: Var, keepdims: bool = False) -> Var:
    """double[N], or [N, 1] with `keepdims`: the sum of the leaves that each row reaches."""
    # ONNX numbers splits and leaves apart, and wants a split even in a tree that is one leaf.
    trees = [tree if len(tree.value) > 1 else _STUMP._replace(value=np.repeat(tree.value, 2)) for tree in trees]
    sizes = [len(tree.value) for tree in trees]
    roots = np.cumsum(sizes) - sizes
    nodes = Tree(*map(np.concatenate, zip(*trees, strict=True)))
    leaf = nodes.is_leaf.astype(bool)
    number = np.where(leaf, np.cumsum(leaf), np.cumsum(~leaf)) - 1
    left, right = ((child.astype(np.int64) + np.repeat(roots, sizes))[~leaf] for child in (nodes.left, nodes.right))
    missing_left = nodes.missing_left[~leaf].astype(int)
    left_ids, right_ids, weights = number[left], number[right], nodes.value[leaf]
    # onnxruntime 1.21 to 1.23 takes a root for a leaf when its children have one number, even if one is a leaf and
    # the other a split. Such a leaf is given again under a new number, which is higher than any split's.
    mistaken = np.isin(np.arange(len(left)), number[roots]) & (left_ids == right_ids)
    for ids, child in ((left_ids, left), (right_ids, right)):
        again = np.flatnonzero(mistaken & leaf[child])
        ids[again] = len(weights) + np.arange(len(again))
        weights = np.concatenate([weights, nodes.value[child[again]]])
    total = ml.tree_ensemble(
        x,
        n_targets=1,
        tree_roots=number[roots].tolist(),
        nodes_featureids=nodes.feature[~leaf].tolist(),
        nodes_splits=nodes.threshold[~leaf],
        nodes_modes=np.zeros(len(left), np.uint8),
        nodes_missing_value_tracks_true=missing_left.tolist() if missing_left.any() else None,
        nodes_truenodeids=left_ids.tolist(),
        nodes_trueleafs=leaf[left].astype(int).tolist(),
        nodes_falsenodeids=right_ids.tolist(),
        nodes_falseleafs=leaf[right].astype(int).tolist(),
        leaf_targetids=[0] * len(weights),
        leaf_weights=weights,
    )
    return total if keepdims else op.reshape(total, const([-1], np.int64))
