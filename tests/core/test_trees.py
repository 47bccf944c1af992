import numpy as np
from spox import Tensor, argument, build

from nodulekit.export import Tree, sum_of_trees
from nodulekit.export.scorer_file import IR_VERSION
from nodulekit.runtime.session import Session


def tree(left, right, threshold, value):
    left, zeros = np.array(left), np.zeros(len(left), int)
    return Tree(left == 0, zeros, np.array(threshold, float), left, np.array(right), zeros > 0, np.array(value, float))


def test_no_root_has_two_children_of_one_number_which_old_runtimes_misread():
    # Split 1 on the left, and leaf 1 on the right; then a tree that is one leaf.
    uneven = tree([1, 2, 0, 0, 0], [3, 4, 0, 0, 0], [0, -1, 0, 0, 0], [0, 0, 1, 2, 4])
    x = argument(Tensor(np.float64, ("N", 1)))
    model = build({"x": x}, {"sum": sum_of_trees([uneven, tree([0], [0], [0], [10])], x)})
    model.ir_version = IR_VERSION
    (node,) = (node for node in model.graph.node if node.op_type == "TreeEnsemble")
    lists = {attribute.name: attribute.ints for attribute in node.attribute}
    assert all(lists["nodes_truenodeids"][root] != lists["nodes_falsenodeids"][root] for root in lists["tree_roots"])
    sums = Session(model.SerializeToString()).run({"x": np.array([[-2.0], [-0.5], [1.0]])})["sum"]
    assert sums.tolist() == [11, 14, 12]
