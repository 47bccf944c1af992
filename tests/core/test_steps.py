from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from nodulekit import Records
from nodulekit.export import const, op
from nodulekit.scikit import named, wrap
from nodulekit.steps import Context, Transformer, fit_logistic
from nodulekit.steps.standalone import StandaloneStep
from nodulekit_learners.ensemble import Ensemble
from nodulekit_learners.forest import TunedForest
from nodulekit_learners.network import Network
from nodulekit_learners.selection.importance import ForestImportance


def nodules_and_a_shuffle():
    """Three nodules to a patient, in two orders, and the positions of the second's rows and columns in the first."""
    rng, y = np.random.default_rng(0), np.arange(90) % 2
    X = rng.normal(y[:, None] * rng.random(12))
    context = replace(Context.for_arrays(X, y), patient=np.arange(90) // 3, folds=np.arange(90) // 3 % 5)
    rows, columns = rng.permutation(90), rng.permutation(12)
    shuffled = replace(context.take(rows), features=tuple(context.features[at] for at in columns))
    return (X, y, context), (X[np.ix_(rows, columns)], y[rows], shuffled), rows, columns


@pytest.mark.parametrize(
    "step", [Ensemble(), TunedForest(trees=(20,)), Network(epochs=2), wrap(named("ExtraTreesClassifier"))]
)
def test_random_draws_follow_the_nodules_and_not_their_order(step):
    first, second, rows, _ = nodules_and_a_shuffle()
    expected = step.fit(*first).decision_function(first[0], first[2])[rows]
    X, _, context = second
    np.testing.assert_allclose(step.fit(*second).decision_function(X, context), expected, atol=1e-9)
    np.testing.assert_allclose(StandaloneStep(step, X, context).run(X, context)[0], expected, atol=1e-9)


@pytest.mark.parametrize("step", [Ensemble(), Network(epochs=2)])
def test_out_of_fold_scores_come_back_in_the_order_given(step):
    first, second, rows, _ = nodules_and_a_shuffle()
    np.testing.assert_allclose(step.fit_out_of_fold(*second), step.fit_out_of_fold(*first)[rows], atol=1e-9)


def test_a_selectors_scores_follow_their_columns():
    first, second, _, columns = nodules_and_a_shuffle()
    step = ForestImportance(trees=30)
    np.testing.assert_allclose(step.fit(*second).scores_, step.fit(*first).scores_[columns])


class Keeps(Transformer):
    def __init__(self, kept):
        self.kept = kept

    def fit(self, X, y, context):
        return self

    def transform(self, X, context):
        return self.kept

    def to_onnx(self, x, graph):
        return op.add(const(self.kept, np.int64), x.samples)


def test_a_graph_that_holds_one_samples_records_is_found_out():
    lengths = np.random.default_rng(0).integers(100, 200, 200)
    records = Records(10, np.arange(200) // 20, {"x0": lengths.astype(float)}, np.ones(200, np.int64))
    context = Context.for_arrays(np.empty((10, 1)), np.arange(10) % 2)

    def holds(kept):
        return StandaloneStep(Keeps(kept), records, context).holds_rows(records)

    assert holds(lengths[40:60])
    assert holds(np.column_stack([lengths, lengths + 1]))
    assert not holds(np.bincount(lengths))


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_the_bounded_logistic_fit_is_scikit_learns_where_no_bound_holds_it(scale):
    y = np.arange(80) % 2
    X = np.random.default_rng(0).normal(y[:, None] * [1, 2]) * scale
    expected = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(X, y).decision_function(X)
    weights, intercept = fit_logistic(X, y, np.zeros(2), penalty=2)
    np.testing.assert_allclose(X @ weights + intercept, expected, atol=1e-6)
