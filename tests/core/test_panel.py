from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm, rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import nodulekit
from nodulekit.training import marker_search
from nodulekit.training.fitting import Fitted
from nodulekit.training.marker_search import Search, normal_scores
from nodulekit.workflows.train import prepare
from tests.studies import quick, write_study


def marker_study(n=240, width=25, effect=1.2):
    """Two real markers in two assays, one that only repeats the scan, and an assay of noise."""
    rng = np.random.default_rng(0)
    y, ids = np.arange(n) % 2, [f"s{number:04d}" for number in range(n)]
    frames = {"samples": pd.DataFrame({"label": y}), "ct": pd.DataFrame({"density": rng.normal(1.5 * effect * y)})}
    for name in ("blood", "sputum", "urine"):
        frames[name] = pd.DataFrame(rng.normal(size=(n, width))).add_prefix(name[0])
    frames["blood"]["b3"] += effect * y
    frames["urine"]["u7"] += effect * y
    frames["blood"]["b5"] = frames["ct"]["density"] + rng.normal(0, 0.1, n)
    return {name: frame.assign(sample_id=ids) for name, frame in frames.items()}


def test_the_scorer_needs_only_its_panel_and_the_report_shows_it(tmp_path):
    frames = marker_study()
    trained = nodulekit.train(frames, tmp_path, config=nodulekit.Study(folds=3), panel=2, jobs=1)
    asked = {name: [feature.name for feature in own.features] for name, own in trained.scorer.card.modalities.items()}
    assert asked == {"ct": ["density"], "blood": ["b3"], "urine": ["u7"]}
    few = trained.scorer.score({name: frames[name][["sample_id", *own]] for name, own in asked.items()})
    np.testing.assert_array_equal(few.risk, trained.scorer.score(frames).risk)
    assert (few.status == "ok").mean() > 0.95
    panel = trained.metrics.panel
    assert {marker.marker: marker.folds for marker in panel.markers} == {"b3": 3, "u7": 3}
    assert panel.auc_by_size[0].value + 0.03 < panel.auc_by_size[2].value > panel.auc_by_size[20].value
    assert (tmp_path / "report-figures/panel.svg").exists()
    assert "at most 2 assay markers" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_on_noise_validation_gives_chance(tmp_path):
    config = quick("ct", "blood", "sputum", "urine", panel=3)
    assert nodulekit.train(marker_study(160, 150, effect=0), tmp_path, config=config, jobs=1).metrics.auc.low < 0.5


def test_the_scores_that_set_thresholds_are_not_those_of_the_rows_that_chose_the_markers():
    """One shuffle alone varies by 0.06."""
    frames, rng, aucs = marker_study(160, 150, effect=0), np.random.default_rng(0), []
    _, cohort, plan = prepare(frames, quick("ct", "blood", "sputum", "urine", panel=3))
    for _ in range(6):
        shuffled = replace(cohort, sheet=replace(cohort.sheet, labels=rng.permutation(cohort.sheet.labels)))
        aucs.append(roc_auc_score(shuffled.sheet.labels, Fitted.fit(shuffled, plan, 0).fusion.out_of_fold))
    assert np.mean(aucs) < 0.6


def test_the_curve_is_that_of_a_plain_regression_on_each_folds_markers():
    frames = {name: frame for name, frame in marker_study().items() if name in ("samples", "urine")}
    trained = nodulekit.train(frames, config=quick("urine", folds=3), panel=1, jobs=1)
    folds, y, x = np.array(trained.validation.folds), frames["samples"]["label"], frames["urine"]["u7"].to_numpy()
    risk = np.empty(len(y))
    for fold in set(folds):
        known = x[folds != fold]
        ranks = np.array([np.sum(known < value) + (np.sum(known == value) + 1) / 2 for value in x])
        z = norm.ppf(ranks / (len(known) + 1))[:, None]
        model = LogisticRegression(C=1 / marker_search.PENALTY).fit(z[folds != fold], y[folds != fold])
        risk[folds == fold] = model.predict_proba(z[folds == fold])[:, 1]
    assert trained.metrics.panel.auc_by_size[1].value == pytest.approx(roc_auc_score(y, risk), abs=1e-3)


def test_the_search_uses_raos_score_test(monkeypatch):
    monkeypatch.setattr(marker_search, "PENALTY", 1e-9)
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    free, X = rng.normal(y[:, None], size=(200, 1)), rng.normal(0.4 * y[:, None], size=(200, 4)).round(1)
    Z = normal_scores(X, X)
    np.testing.assert_allclose(Z, norm.ppf(rankdata(X, axis=0) / 201))
    fit = sm.GLM(y, sm.add_constant(np.column_stack([free, Z[:, 0]])), sm.families.Binomial()).fit()
    expected = [np.ravel(fit.score_test(exog_extra=Z[:, [at]])[0])[0] for at in (1, 2, 3)]
    np.testing.assert_allclose(Search(free, Z, np.arange(4), y, np.ones(200)).gains([0])[1:], expected, rtol=1e-2)


def test_a_costless_table_is_kept_whole_and_a_large_panel_takes_all(tmp_path):
    folder = write_study(tmp_path, marker_study(n=80, width=8), "panel = 50\n")
    _, cohort, plan = prepare(folder)
    assert len(Fitted.fit(cohort, plan, 0).panel.markers) == 24
    config = nodulekit.Study(modalities={"blood": {"cost": 0}}, panel=1)
    assert prepare(marker_study(n=80, width=8), config)[2].assays == {"sputum", "urine"}


@pytest.mark.parametrize(("tables", "size", "message"), [(["ct"], 3, "only free inputs"), (["blood"], 0, "panel")])
def test_a_panel_that_cannot_be_is_refused(tables, size, message):
    frames = {name: frame for name, frame in marker_study().items() if name in ("samples", *tables)}
    with pytest.raises(nodulekit.InputError, match=message):
        nodulekit.train(frames, panel=size)
