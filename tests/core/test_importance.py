import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nodulekit
from nodulekit.evaluation.importance import MOST_FEATURES
from tests.studies import quick, simulated_frames


def study_of(X, y):
    ids = [f"s{number:04d}" for number in range(len(y))]
    lab = pd.DataFrame(X).add_prefix("m").assign(sample_id=ids)
    return {"samples": pd.DataFrame({"sample_id": ids, "label": y}), "lab": lab}


def test_it_agrees_with_scikit_learns_permutation_importance():
    y = np.arange(2000) % 2
    X = np.random.default_rng(0).normal(np.outer(y, [1.2, 0.6, 0]))
    trained = nodulekit.train(study_of(X, y), config=quick("lab"), jobs=1)
    folds, falls = np.array(trained.validation.folds), []
    for fold in sorted(set(folds)):
        model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[folds != fold], y[folds != fold])
        held_out = X[folds == fold], y[folds == fold]
        falls.append(permutation_importance(model, *held_out, scoring="roc_auc", random_state=0).importances_mean)
    whole, *features = trained.metrics.importance
    assert [own.feature for own in features] == ["m0", "m1", "m2"]
    np.testing.assert_allclose([own.mean for own in features], np.mean(falls, axis=0), rtol=0.12, atol=0.003)
    assert features[0].sd == pytest.approx(pd.Series(features[0].by_fold).std())
    assert whole.mean == pytest.approx(trained.metrics.mean_fold_auc - 0.5, abs=0.04)


def test_on_a_wide_table_each_fold_tries_a_few_and_finds_the_signal():
    y = np.arange(150) % 2
    X = np.random.default_rng(0).normal(size=(150, 600))
    X[:, 417] += 2 * y
    trained = nodulekit.train(study_of(X, y), config=nodulekit.Study(folds=3), jobs=1)
    _, best, *others = trained.metrics.importance
    assert (best.feature, best.folds_in_top) == ("m417", 3)
    assert best.mean > 0.2 > 5 * others[0].mean
    assert sum(own.by_fold[0] is not None for own in (best, *others)) == MOST_FEATURES


def test_a_text_column_is_one_feature_and_the_report_has_the_tables(tmp_path):
    nodulekit.train(simulated_frames(), tmp_path, config=quick(), jobs=1)
    features = pd.read_csv(tmp_path / "report-tables/importance-features.csv")
    assert sorted(features["Feature"][features["Modality"] == "scan"]) == ["margin", "size_mm", "texture"]
    assert set(pd.read_csv(tmp_path / "report-tables/importance-modalities.csv")["Modality"]) == {"scan", "lab"}
