"""A scorer holds no patient's reading, and no member of staff's name."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import RobustScaler
from sklearn.tree import DecisionTreeClassifier

import nodulekit
from nodulekit import Feature
from nodulekit.scikit import wrap
from nodulekit.steps import Context, blurred_quantiles
from nodulekit.steps.standalone import StandaloneStep
from nodulekit.training.staff import names_staff
from nodulekit_learners.ranks import Ranks
from tests.scorer_numbers import graph_numbers, readings_held
from tests.studies import quick, simulated_frames


def test_the_knots_are_the_same_for_many_other_readings():
    """So no way of decoding them can tell what the readings were."""
    rng = np.random.default_rng(0)
    readings, patient = rng.normal(50, 20, (60, 1)).round(2), np.arange(60)
    knots, unchanged = Ranks.fit(readings, patient).knots, 0
    for row in range(60):
        others = (readings + step * (patient == row)[:, None] for step in (-0.01, 0.01))
        unchanged += any(np.array_equal(Ranks.fit(other, patient).knots, knots) for other in others)
    assert unchanged == 60


def test_the_card_holds_readings_no_more_often_than_another_cohorts():
    rng = np.random.default_rng(0)
    own, other = rng.lognormal(-1, 0.5, (2, 20, 200)).round(2)
    frames = {"samples": pd.DataFrame({"label": np.arange(20) % 2}), "lab": pd.DataFrame(own).add_prefix("m")}
    modality = nodulekit.train(frames, config=quick("lab"), validate=False).scorer.card.modalities["lab"]
    stated = np.array([(f.low, f.high) for f in modality.features]).T
    hits = [np.mean([(readings == ends).any(axis=0) for ends in stated]) for readings in (own, other)]
    assert hits[0] < hits[1] + 0.1


@pytest.mark.parametrize("model", [None, ("impute", "zscore", "logistic"), ("benign_scale", "impute", "svm")])
def test_no_number_in_a_scorer_is_a_reading(model):
    frames = simulated_frames(61)
    frames["lab"].iloc[::6, 1] = np.nan
    config = nodulekit.Study(modalities={"lab": nodulekit.ModalityConfig(model=model)})
    assert not readings_held(nodulekit.train(frames, config=config, validate=False).scorer, frames["lab"].iloc[:, 1:])


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        SimpleImputer(strategy="median"),
        SimpleImputer(strategy="most_frequent"),
        make_union(make_pipeline(SimpleImputer(strategy="median"), RobustScaler())),
        make_column_transformer((RobustScaler(), [2, 0])),
        DecisionTreeClassifier(),
        RandomForestClassifier(5),
        GradientBoostingClassifier(n_estimators=5),
        HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=5),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_keeps_no_reading_nor_the_midpoint_of_two(estimator):
    y = np.arange(41) % 2
    X = np.random.default_rng(0).normal(50 + 10 * y[:, None], 20, (41, 3)).round(2)
    context = Context.for_arrays(X, y)
    numbers = graph_numbers(StandaloneStep(wrap(estimator).fit(X, y, context), X, context).proto)
    midpoints = (X[:, None] + X[None, :]) / 2
    assert not np.isclose(midpoints.reshape(-1, 1), numbers, rtol=2e-7, atol=0).any()


def test_a_blurred_quantile_is_within_three_patients_and_the_same_for_other_readings():
    X, patient = np.random.default_rng(0).lognormal(0, 2, (41, 200)), np.arange(41)
    quantiles, ordered = blurred_quantiles(X, patient, [0.25, 0.5, 0.75]), np.sort(X, axis=0)
    assert ((ordered[[8, 18, 28]] <= quantiles) & (quantiles < ordered[[13, 23, 33]])).all()
    np.testing.assert_array_equal(blurred_quantiles(X * (1 + 1e-6), patient, [0.25, 0.5, 0.75]), quantiles)


def test_a_quantile_is_exact_only_where_three_patients_share_it():
    X = np.array([[1, 5, 5, 5, 9, 0, 12], [np.nan] * 5 + [4, 7]]).T
    np.testing.assert_array_equal(blurred_quantiles(X, np.arange(7), [0.5]), [[5, np.nan]])
    assert blurred_quantiles(X, np.array([0, 1, 1, 1, 2, 3, 4]), [0.5])[0, 0] != 5


def test_staff_are_no_predictors_even_where_they_tell_the_label():
    frames = simulated_frames(120)
    frames["scan"]["Thoracic surgeon"] = np.where(
        frames["samples"].label | (np.arange(120) < 3), "Okonkwo", "Lindqvist"
    )
    trained = nodulekit.train(frames, config=quick(), validate=False)
    assert b"Okonkwo" not in trained.scorer.content
    assert b"Lindqvist" not in trained.scorer.content
    assert any("seems to name staff" in text for text in trained.metrics.warnings)


@pytest.mark.parametrize(
    ("name", "levels", "expected"),
    [
        ("radiologist", ("A", "B"), True),
        ("reader_2", ("A", "B"), True),
        ("ReferringPhysicianName", ("A", "B"), True),
        ("Surgeon's initials", ("A", "B"), True),
        ("consultant in charge", ("A", "B"), True),
        ("reported by", ("A", "B"), True),
        ("operator_id", None, True),
        ("team", ("Dr. Ames", "Prof Bell"), True),
        ("radiologist_score", None, False),
        ("physician estimate (%)", None, False),
        ("histology", ("A", "B"), False),
        ("HLA-DR", None, False),
        ("GP73", None, False),
    ],
)
def test_which_columns_name_staff(name, levels, expected):
    assert names_staff(Feature(name=name, categories=levels)) == expected
