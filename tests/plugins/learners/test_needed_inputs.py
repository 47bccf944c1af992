import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from nodulekit.scikit import wrap
from nodulekit.steps import Context
from nodulekit_learners.forest import TunedForest
from nodulekit_learners.logistic import Logistic
from nodulekit_learners.network import Network
from nodulekit_learners.preparation import BenignScale, Impute, Log2, ZScore
from nodulekit_learners.selection.vote import Vote
from nodulekit_learners.svm import LinearSvm

Y = np.arange(80) % 2
X = np.ones((80, 4))
X[:, [1, 3]] = np.random.default_rng(0).lognormal(Y[:, None], 0.7, (80, 2))


def needed(step, outputs=None, X=X):
    step.fit(X, Y, Context.for_arrays(X, Y))
    return np.flatnonzero(step.needed_inputs(4, None if outputs is None else np.array(outputs))).tolist()


@pytest.mark.parametrize(
    "step",
    [
        Logistic(),
        LinearSvm(),
        Network(epochs=2),
        TunedForest(trees=(20,)),
        wrap(DecisionTreeClassifier()),
        wrap(RandomForestClassifier(10)),
        wrap(GradientBoostingClassifier(n_estimators=10)),
        wrap(HistGradientBoostingClassifier(max_iter=10)),
        wrap(make_pipeline(StandardScaler(), RidgeClassifier(solver="cholesky"))),
        wrap(make_pipeline(SelectKBest(k=2), StandardScaler(), LogisticRegression())),
    ],
)
def test_a_classifier_needs_no_constant_column(step):
    assert needed(step) == [1, 3]


@pytest.mark.parametrize("step", [Log2(), Impute(), ZScore(), BenignScale(), wrap(StandardScaler())])
def test_a_column_wise_step_needs_what_is_needed_of_it(step):
    assert needed(step, [False, False, True, False]) == [2]


@pytest.mark.parametrize("step", [Vote(), wrap(SelectKBest(k=2))])
def test_a_selector_needs_the_kept_columns_that_are_needed(step):
    assert needed(step, [False, True]) == [3]


@pytest.mark.parametrize("estimator", [PCA(), Normalizer()])
def test_a_step_that_mixes_columns_needs_them_all(estimator):
    assert needed(wrap(estimator), [True, False, False, False]) == [0, 1, 2, 3]


def test_an_imputer_that_drops_and_adds_columns_traces_each_to_its_source():
    gappy = X.copy()
    gappy[:, 0] = gappy[0, 3] = np.nan
    outputs = [True, False, False, False, True]  # columns 1, 2 and 3, then the indicators of 0 and 3
    assert needed(wrap(SimpleImputer(add_indicator=True)), outputs, gappy) == [1, 3]
