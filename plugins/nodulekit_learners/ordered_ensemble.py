"""The ensemble as a step: its learners draw rows and columns at random, so they get them in one order."""

from spox import Var

from nodulekit.export import Graph
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import CanonicalOrder, Context
from nodulekit_learners.ensemble import Ensemble


class OrderedEnsemble(Ensemble):
    def fit_out_of_fold(self, X: Floats, y: Ints, context: Context) -> Floats:
        self.order_ = CanonicalOrder.of(X, y, context)
        return self.order_.restore_rows(super().fit_out_of_fold(*self.order_.arrange(X, y, context)))

    def decision_function(self, X: Floats, context: Context) -> Floats:
        return super().decision_function(self.order_.sort_columns(X), context)

    def needed_inputs(self, width: int, needed_outputs: Bools | None) -> Bools:
        return self.order_.restore_columns(super().needed_inputs(width, needed_outputs))

    def to_onnx(self, x: Var, graph: Graph) -> Var:
        return super().to_onnx(self.order_.to_onnx(x), graph)
