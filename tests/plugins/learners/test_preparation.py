from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import zscore

from nodulekit import Feature, InputError
from nodulekit.steps import blurred_quantiles
from nodulekit_learners.preparation import BenignScale, Impute, Log2, ZScore
from nodulekit_learners.resampling import LEFT_OUT, draw_subsamples
from tests.plugins.learners.helpers import doubled, exported, planted, with_sites


def test_log2_adds_one_and_leaves_indicators():
    X, y, context = planted(4, 2)
    features = (Feature(name="a"), Feature(name="b=c", annotations={"indicator_of": "b"}))
    X, context = np.array([[1, 0], [3, 1], [7, 1], [np.nan, 0]]), replace(context, features=features)
    np.testing.assert_array_equal(Log2().fit(X, y, context).transform(X, context)[:, 0], [1, 2, 3, np.nan])
    np.testing.assert_array_equal(Log2(0).fit(X, y, context).transform(X, context)[:, 1], X[:, 1])


def test_log2_takes_no_log_twice_and_no_value_without_one():
    X, y, context = planted(20, 2)
    step = Log2().fit(X, y, context)
    with pytest.raises(InputError, match="'x0', 'x1': already on a log scale"):
        Log2().fit(X, y, replace(context, features=step.output_features(context.features)))
    X[3, 1] = -1
    with pytest.raises(InputError, match="'x1', with values of -1 or less"):
        Log2().fit(X, y, context)
    assert list(np.flatnonzero(exported(step, X)[1])) == [3]


def test_imputing_and_scaling_use_the_training_rows():
    X, y, context = planted(21, 3)
    filled = Impute().fit(X, y, context).transform(np.full((1, 3), np.nan), context)
    ordered = np.sort(X, axis=0)
    assert ((ordered[8] < filled[0]) & (filled[0] < ordered[13])).all()
    np.testing.assert_allclose(ZScore().fit(X, y, context).transform(X, context), zscore(X))


def robustly_scaled(X, benign):
    low, median, high = blurred_quantiles(benign, np.arange(len(benign)), [0.25, 0.5, 0.75])
    return (X - median) / (high - low)


def test_benign_scale_is_by_site_and_pooled_for_small_or_new_ones():
    X, y, context = planted(128, 3)
    context = with_sites(context, ["a"] * 60 + ["b"] * 60 + ["small"] * 8)
    step = BenignScale().fit(X, y, context)
    for site, rows in {"a": context.site == "a", "b": context.site == "b", "small": True, "": True}.items():
        expected = robustly_scaled(X, X[rows & (y == 0)])
        np.testing.assert_allclose(step.transform(X, with_sites(context, [site] * 128)), expected)
        scaled, flagged = exported(step, X, [site])
        np.testing.assert_allclose(scaled, expected)
        assert flagged.tolist() == [site not in ("a", "b")] * 128


def test_benign_scale_asks_for_no_site_where_there_was_one():
    X, y, context = planted(60, 3)
    scaled, flagged = exported(BenignScale().fit(X, y, with_sites(context, ["a"] * 60)), X)
    np.testing.assert_allclose(scaled, robustly_scaled(X, X[y == 0]))
    assert not flagged.any()


def test_subsamples_keep_patients_whole_and_classes_in_proportion():
    _, y, context = doubled(*planted(100))
    drawn = draw_subsamples(y, context.patient, 0.8, 50, 0, folds=10)
    assert (drawn[:, ::2] == drawn[:, 1::2]).all()
    assert len(np.unique(drawn, axis=0)) == 50
    assert set((drawn != LEFT_OUT) @ y) == {2 * round(0.8 * y.sum() / 2)}
    assert all(np.ptp(np.bincount(row[row != LEFT_OUT], minlength=10)) <= 2 for row in drawn)
