import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import nodulekit

pytestmark = pytest.mark.xdist_group("real cohorts")


@pytest.fixture(scope="module")
def cohorts(reference_data):
    return reference_data / "data/cohorts"


@pytest.fixture(scope="module")
def peer(cohorts):
    return pd.read_csv(cohorts / "autogluon.csv", index_col="cohort")["auc"]


@pytest.fixture(scope="module")
def trained_on(cohorts, peer):
    return {name: nodulekit.train(cohorts / name, jobs=1) for name in peer.index}


def mean_fold_auc(trained):
    table = pd.DataFrame(trained.validation.columns())
    return np.mean([roc_auc_score(fold.label, fold.risk) for _, fold in table.groupby("fold")])


def test_the_default_is_ahead_of_autogluon_and_never_far_behind(trained_on, peer):
    lead = pd.Series({name: mean_fold_auc(trained) for name, trained in trained_on.items()}) - peer
    assert lead.mean() > 0
    assert lead.min() >= -0.01


def test_flags_are_rare_on_held_out_rows(trained_on):
    shares = {name: (trained.validation.scores.status != "ok").mean() for name, trained in trained_on.items()}
    print(shares, {name: mean_fold_auc(trained) for name, trained in trained_on.items()})
    assert max(shares.values()) <= 0.03


def test_zhao_ipn(trained_on, cohorts):
    trained, sheet = trained_on["zhao_ipn"], pd.read_csv(cohorts / "zhao_ipn/samples.csv")
    assert list(map(int, trained.validation.folds)) == sheet["fold"].tolist()
    assert mean_fold_auc(trained) >= 0.918
    assert brier_score_loss(sheet["label"], trained.validation.scores.risk) <= 0.085
    assert len(trained.scorer.content) < 20e6
    assert b"SAMPLE_" not in trained.scorer.content


def test_zhao_ipn_scores_with_any_subset_of_its_tables(trained_on, cohorts, tmp_path):
    trained = trained_on["zhao_ipn"]
    names, rows = list(trained.scorer.card.modalities), np.arange(2032)
    for kept in (kept for size in range(1, 5) for kept in itertools.combinations(names, size)):
        (folder := tmp_path / "+".join(kept)).mkdir()
        for name in ("samples", *kept):
            shutil.copy(cohorts / f"zhao_ipn/{name}.csv", folder)
        expected = trained.fitted.predict(trained.cohort, {name: rows for name in names if name not in kept})["risk"]
        np.testing.assert_allclose(trained.scorer.score(folder).risk, expected, rtol=0, atol=1e-9, equal_nan=False)
