import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score

import nodulekit
from nodulekit.evaluation.telling_gaps import _tested
from nodulekit.report.audit import audit
from nodulekit.training.even_gaps import with_even_gaps
from nodulekit.training.fitting import Fitted
from nodulekit.workflows.train import prepare


def gappy(seed, n, columns, empty, together=False, effect=0.0):
    """Columns that are `empty` in these shares of benign and malignant rows, beside a full column of noise."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    X = rng.normal(effect * y[:, None], size=(n, columns))
    X = np.where(rng.random((n, 1 if together else columns)) < np.take(empty, y)[:, None], np.nan, X)
    ids = {"sample_id": [f"s{number:04d}" for number in range(n)]}
    lab = ids | {"full": rng.normal(size=n)} | {f"m{at}": column for at, column in enumerate(X.T)}
    return {"samples": pd.DataFrame(ids | {"label": y}), "lab": pd.DataFrame(lab)}


def fit(frames, model=None):
    _, cohort, plan = prepare(frames, nodulekit.Study(modalities={"lab": {"model": model}}))
    return Fitted.fit(cohort, plan, 0)


def auc_on(fitted, frames):
    return roc_auc_score(frames["samples"]["label"], fitted.predict(nodulekit.assemble(frames))["risk"])


def test_each_column_ends_with_one_share_of_gaps_and_no_new_value():
    X = gappy(0, 300, 8, (0.1, 0.6))["lab"].iloc[:, 1:].to_numpy()
    y = (np.arange(300) % 2) * (np.arange(300) < 200)
    even = with_even_gaps(X, y, np.arange(300), 0)
    shares = pd.DataFrame(even).isna().groupby(y).mean()
    np.testing.assert_allclose(shares.loc[0], shares.loc[1], atol=0.5 / 100)
    np.testing.assert_allclose(shares.max(), pd.DataFrame(X).isna().groupby(y).mean().max(), atol=0.5 / 100)
    assert ((even == X) | np.isnan(even)).all()


def test_a_column_is_never_left_with_the_readings_of_under_three_patients():
    y = np.arange(40) % 2
    X = np.where((y == 0) | (np.arange(40) == 1), np.arange(40.0), np.nan)[:, None]
    assert np.isnan(with_even_gaps(X, y, np.arange(40), 0)).all()


@pytest.mark.parametrize("model", [None, ("impute", {"step": "forest", "trees": [100], "mtry": [2]})])
@pytest.mark.parametrize(
    "kind", [(1, (0.15, 0.85)), (1, (0.0, 0.9)), (12, (0.7, 0.2), True), (60, (0.05, 0.25))], ids=str
)
def test_gaps_alone_give_no_skill(kind, model):
    """The gaps themselves would give AUCs of 0.75 or more. What is left is a fit's luck, in either direction."""
    aucs = [auc_on(fit(gappy(seed, 240, *kind), model), gappy(99, 1000, *kind)) for seed in range(3)]
    assert abs(np.mean(aucs) - 0.5) < 0.08


def test_the_values_of_such_a_column_still_count():
    fitted = fit(gappy(0, 400, 1, (0.7, 0.0), effect=2.0))
    assert auc_on(fitted, gappy(1, 1000, 1, (0.0, 0.0), effect=2.0)) > 0.88


def test_thresholds_rest_on_the_values_that_were_measured():
    frames = gappy(0, 400, 1, (0.7, 0.0), effect=2.0)
    cancers = frames["samples"]["label"] == 1
    assert np.corrcoef(fit(frames).out_of_fold[cancers, 0], frames["lab"]["m0"][cancers])[0, 1] > 0.75


@pytest.mark.parametrize(("empty", "found"), [((0.2, 0.7), True), ((0.4, 0.4), False)])
def test_the_audit_names_such_a_column(empty, found):
    frames = gappy(0, 200, 1, empty)
    cohort = nodulekit.assemble(frames)
    (check,) = (check for check in audit(cohort, np.full(200, np.nan)) if "empty cells" in check.question)
    assert (check.found, "lab: m0" in check.answer) == (found, found)
    counts = pd.crosstab(frames["samples"]["label"], frames["lab"]["m0"].isna())
    assert next(_tested(cohort))[3] == pytest.approx(chi2_contingency(counts, correction=False).pvalue)
