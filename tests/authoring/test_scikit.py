from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import ComplementNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import nodulekit
from nodulekit import InputError, IntegratorSpec, StepSpec, Study
from nodulekit.scikit import named, wrap
from nodulekit.steps import Context
from nodulekit.steps.standalone import StandaloneStep
from nodulekit.training.fitting import Fitted
from tests.studies import simulated_frames

ORDINARY = {
    "LogisticRegression": {},
    "LinearDiscriminantAnalysis": {},
    "QuadraticDiscriminantAnalysis": {},
    "RidgeClassifier": {},
    "LinearSVC": {},
    "SVC": {"kernel": "linear"},
    "GaussianNB": {},
    "BernoulliNB": {"binarize": 0.2},
    "MLPClassifier": {"hidden_layer_sizes": [8], "max_iter": 20},
    "DecisionTreeClassifier": {},
    "RandomForestClassifier": {"n_estimators": 8, "class_weight": "balanced"},
    "ExtraTreesClassifier": {"n_estimators": 8},
    "GradientBoostingClassifier": {"n_estimators": 8},
    "HistGradientBoostingClassifier": {"max_iter": 8},
    "StandardScaler": {},
    "RobustScaler": {},
    "SimpleImputer": {},
    "PCA": {"n_components": 2},
    "IncrementalPCA": {"whiten": True},
    "TruncatedSVD": {},
    "GaussianRandomProjection": {"n_components": 2},
    "NeighborhoodComponentsAnalysis": {},
    "Normalizer": {},
    "SelectKBest": {"k": 2},
}


def rows(seed, n=90):
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    X = rng.normal(y[:, None], 1, (n, 5))
    return np.where(rng.random(X.shape) < 0.08, np.nan, X), y


def train(*steps, **study):
    config = Study(modalities={"scan": {"model": steps}, "lab": {"model": steps}}, **study)
    return nodulekit.train(simulated_frames(60), config=config, validate=False)


@pytest.fixture
def no_fitting(monkeypatch):
    monkeypatch.setattr(Fitted, "fit", lambda *_: pytest.fail("training began"))


@pytest.mark.parametrize("name", ORDINARY)
def test_the_graph_gives_scikit_learns_values_on_new_rows_with_gaps(name):
    (X, y), (new, _) = rows(0), rows(1)
    step, context = wrap(named(name, **ORDINARY[name])), Context.for_arrays(X, y)
    step.check(context.features)
    step.fit(X, y, context)
    expected = (step.transform if hasattr(step, "transform") else step.decision_function)(new, context)
    np.testing.assert_allclose(StandaloneStep(step, X, context).run(new, context)[0], expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("middle", [PCA(3), RFE(LogisticRegression()), LinearDiscriminantAnalysis()], ids=str)
@pytest.mark.parametrize("add_indicator", [False, True])
def test_a_wrapped_pipeline_and_its_graph_predict_as_the_bare_one_does(middle, add_indicator):
    (X, y), (new, _) = rows(0), rows(1)
    bare = make_pipeline(SimpleImputer(add_indicator=add_indicator), StandardScaler(), middle, LogisticRegression())
    context = Context.for_arrays(X, y)
    wrap(bare).check(context.features)
    step, expected = wrap(bare).fit(X, y, context), bare.fit(X, y).decision_function(new)
    np.testing.assert_allclose(step.decision_function(new, context), expected, atol=1e-12)
    np.testing.assert_allclose(StandaloneStep(step, X, context).run(new, context)[0], expected, atol=1e-10)


MEMBERS = [("linear", LogisticRegression()), ("bayes", GaussianNB())]


@pytest.mark.parametrize(
    "estimator",
    [
        MultinomialNB(class_prior=[0.3, 0.7]),
        ComplementNB(norm=True),
        QuadraticDiscriminantAnalysis(reg_param=0.3, priors=[0.8, 0.2]),
        *(MLPClassifier((4, 3), activation=name, max_iter=5) for name in ("identity", "logistic", "tanh")),
        StandardScaler(with_mean=False),
        StandardScaler(with_std=False),
        RobustScaler(with_centering=False, unit_variance=True),
        Normalizer("l1"),
        Normalizer("max"),
        PCA(whiten=True),
        make_pipeline(LinearDiscriminantAnalysis(solver="eigen"), LogisticRegression()),
        GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {"logisticregression__C": [0.1, 1]}),
        OneVsRestClassifier(LogisticRegression()),
        VotingClassifier(MEMBERS, voting="soft", weights=[1, 3]),
        StackingClassifier(MEMBERS, passthrough=True),
        FeatureUnion([("pca", PCA(2)), ("all", "passthrough")], transformer_weights={"pca": 2}),
        make_column_transformer((StandardScaler(), [3, 1]), ("drop", [0]), remainder="passthrough"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_options_and_composites_export_exactly(estimator):
    wrap(estimator).check(())


def test_a_column_named_by_its_place_keeps_that_place():
    X, y = rows(0)
    context = Context.for_arrays(X, y)
    context = replace(context, features=context.features[::-1])
    step = wrap(make_pipeline(make_column_transformer(("passthrough", [0])), LogisticRegression())).fit(X, y, context)
    others_changed = np.column_stack([X[:, 0], X[::-1, 1:]])
    assert (step.decision_function(others_changed, context) == step.decision_function(X, context)).all()


def test_class_weights_as_toml_writes_them():
    X, y = np.zeros((20, 1)), np.arange(20) % 2
    context = Context.for_arrays(X, y)
    step = wrap(named("DecisionTreeClassifier", class_weight={"0": 1, "1": 3})).fit(X, y, context)
    assert step.predict_proba(X, context)[0, 1] == pytest.approx(3 / 4)


def test_a_selector_around_a_classifier_gives_columns():
    X, y = rows(0)
    context = Context.for_arrays(X, y)
    step = wrap(RFE(LogisticRegression(), n_features_to_select=2)).fit(X, y, context)
    assert step.transform(X, context).shape == (90, 2)


def test_each_leaf_covers_three_patients_however_many_nodules_they_have():
    X, y = rows(0)
    X, patient = np.repeat(X, 3, axis=0), np.repeat(np.arange(90), 3)
    context = Context.for_arrays(X, y[patient])
    context.patient[:] = patient
    [part] = wrap(DecisionTreeClassifier()).fit(X, y[patient], context).parts_
    leaves = part.estimator.apply(X)
    assert len(set(leaves)) > 5
    assert min(len(set(patient[leaves == leaf])) for leaf in leaves) >= 3


def test_a_study_names_a_class_and_gets_the_same_scorer_each_time():
    steps = [
        {"step": "sklearn", "estimator": "PCA", "n_components": 2},
        {"step": "sklearn", "estimator": "RandomForestClassifier", "n_estimators": 5},
    ]
    scorer = train(*steps).scorer
    assert scorer.verify() == []
    assert scorer.content == train(*steps).scorer.content


def scaled_bayes(var_smoothing: float = 1e-9):
    return make_pipeline(StandardScaler(), GaussianNB(var_smoothing=var_smoothing))


def test_a_spec_names_a_class_or_a_function_as_a_step_or_an_integrator(plug):
    plug(
        nodulekit_steps=[StepSpec(name="bayes", summary="", estimator=f"{__name__}:scaled_bayes")],
        nodulekit_integrators=[
            IntegratorSpec(name="plain", summary="", estimator="sklearn.linear_model:LogisticRegression")
        ],
    )
    scorer = train({"step": "bayes", "var_smoothing": 1e-6}, integrator={"step": "plain", "C": 2}).scorer
    new = simulated_frames(200, seed=1)
    assert nodulekit.stats.auc(new["samples"]["label"], scorer.score(new).risk).value > 0.8
    assert np.isfinite(scorer.score({"lab": new["lab"]}).risk).all()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"estimator": "KNeighborsClassifier"}, "keeps the training rows.*use the step 'ensemble'"),
        ({"estimator": "SVC"}, 'support vectors.*kernel = "linear"'),
        ({"estimator": "GaussianProcessClassifier"}, "keeps the training rows"),
        ({"estimator": "AdaBoostClassifier"}, "cannot go into a scorer.*write its to_onnx"),
        ({"estimator": "NearestCentroid"}, "no float64 ONNX form"),
        ({"estimator": "RandomForest"}, "try 'RandomForestClassifier'"),
        ({"estimator": "os.system"}, "has no classifier or transformer"),
        ({"estimator": "LogisticRegression", "depth": 2}, "its parameters are 'C'"),
        ({"estimator": "LogisticRegression", "C": -1}, "'C' parameter"),
        ({"estimator": "SelfTrainingClassifier"}, "no scikit-learn classifier or transformer"),
        ({}, "its parameters are 'estimator'"),
    ],
)
def test_what_cannot_work_is_refused_before_training(step, message, no_fitting):
    with pytest.raises(InputError, match=message):
        train({"step": "sklearn", **step})


class HomeMade(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.n_features_in_ = X.shape[1]
        return self

    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (make_pipeline(KNNImputer(), LogisticRegression()), "KNNImputer keeps"),
        (GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3]}), "KNeighborsClassifier keeps"),
        (GridSearchCV(RandomForestClassifier(3), {"min_samples_leaf": [1]}), "trees inside another estimator"),
        (
            GridSearchCV(make_pipeline(GaussianNB()), {"gaussiannb": [KNeighborsClassifier()]}),
            "KNeighborsClassifier keeps",
        ),
        (
            GridSearchCV(make_pipeline(StandardScaler(), GaussianNB()), {"standardscaler": [MinMaxScaler()]}),
            "MinMaxScaler keeps",
        ),
        (make_pipeline(PCA(20), AdaBoostClassifier()), "AdaBoostClassifier cannot go into a scorer"),
        (SimpleImputer(missing_values=0), "other values than scikit-learn"),
        (named("LabelEncoder"), "cannot be fitted as a step"),
        (LinearRegression(), "no scikit-learn classifier or transformer"),
        (HomeMade(), "write its to_onnx"),
    ],
)
def test_nested_and_foreign_estimators_are_refused_too(estimator, message):
    with pytest.raises(InputError, match=message):
        wrap(estimator).check(())
