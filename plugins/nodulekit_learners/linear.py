"""What linear classifiers share. They take no missing values, so put `impute` before them."""

import numpy as np
from spox import Var

from nodulekit.export import Graph, const, linear, op
from nodulekit.schema import Bools, Floats
from nodulekit.steps import Classifier, Context


def with_intercept(X: Floats) -> Floats:
    """X after a column of ones."""
    return np.ascontiguousarray(np.column_stack([np.ones(len(X)), X]))


class Linear(Classifier):
    means_: Floats
    """Taken off first: a large mean with a small spread would cost the sum its digits."""
    weights_: Floats
    intercept_: float

    def decision_function(self, X: Floats, context: Context) -> Floats:
        return (X - self.means_) @ self.weights_ + self.intercept_

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        return np.asarray(self.weights_ != 0)

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        return linear(op.sub(x, const(self.means_)), self.weights_, self.intercept_)
