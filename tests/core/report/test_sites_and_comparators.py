import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import nodulekit
from nodulekit import InputError
from tests.core.report.helpers import drawn_text, page, summary, table
from tests.studies import quick, simulated_frames


def test_sites_that_differ_only_in_prevalence_keep_their_auc():
    rng, site = np.random.default_rng(0), np.arange(600) % 2
    label, ids = rng.binomial(1, np.where(site, 0.8, 0.2)), [f"s{number}" for number in range(600)]
    marker = rng.normal(0.85 * label)
    frames = {
        "samples": pd.DataFrame({"sample_id": ids, "label": label, "site": np.where(site, "east", "west")}),
        "lab": pd.DataFrame({"sample_id": ids, "marker": marker}),
    }
    metrics = nodulekit.train(frames, config=quick("lab"), jobs=1).metrics
    within = sorted(roc_auc_score(label[site == at], marker[site == at]) for at in (0, 1))
    spread = metrics.leave_site_out_spread
    assert (spread.lowest, spread.highest) == approx(within, abs=1e-3)
    assert within[0] < metrics.leave_site_out_auc.value < within[1]
    warnings = " ".join(metrics.warnings)
    assert "the AUC falls" not in warnings and "At 2 of 2 sites, risks" in warnings


def test_the_sites_table_has_the_headline(reported):
    combined = table(reported, "sites")[-1]
    assert combined["Site"] == "Within sites, combined"
    assert f"in turn: AUC {float(combined['AUC, site left out']):.3f}" in summary(reported)


def test_a_comparator_is_also_shown_recalibrated_out_of_fold(reported, frames):
    scores = pd.read_csv(reported / "cv-scores.csv").drop(columns="label").merge(frames["samples"], on="sample_id")
    y, old = scores.label, scores["old score"]
    plain = LogisticRegression(C=np.inf, tol=1e-10)
    new = cross_val_predict(plain, logit(old).to_frame(), y, cv=PredefinedSplit(scores.fold), method="predict_proba")
    shown = {row["Against"]: row["IDI"] for row in table(reported, "reclassification")}
    for name, risk in (("old score", old), ("old score, recalibrated", new[:, 1])):
        gain = scores.risk - risk
        assert float(shown[name]) == approx(gain[y == 1].mean() - gain[y == 0].mean(), abs=1e-5)
    for name in ("calibration", "net-benefit"):
        assert {"old score", "old score, recalibrated"} <= {row["Model"] for row in table(reported, name)}
    assert "recalibration out of fold" in page(reported).find(id="methods").get_text()


def test_net_benefit_has_intervals(reported):
    rows = [row for row in table(reported, "net-benefit") if row["Model"] == "Scorer"][:15]
    assert all(float(r["Net benefit low"]) < float(r["Net benefit"]) < float(r["Net benefit high"]) for r in rows)


def test_subgroups_have_calibration_curves_and_stages(reported, frames):
    scores = pd.read_csv(reported / "cv-scores.csv").drop(columns="label").merge(frames["samples"], on="sample_id")
    north = scores[scores.site == "north"]
    [row] = (row for row in table(reported, "subgroup-calibration") if row["Level"] == "north")
    assert (float(row["Mean risk"]), float(row["Share malignant"])) == approx((north.risk.mean(), north.label.mean()))
    assert expit(logit(north.risk) + float(row["Intercept"])).mean() == approx(north.label.mean())
    middle = scores.merge(frames["scan"]).query("6 < size_mm <= 10")
    auc = roc_auc_score(middle.label, middle.risk)
    assert f"over 6, up to 10 (n = {len(middle)}), AUC {auc:.2f}" in drawn_text(reported, "roc-by-size")
    assert f"II (n = {sum(scores.stage == 'II')})" in drawn_text(reported, "risks-by-stage")


def test_the_audit_gives_rileys_sample_size(reported):
    metrics = nodulekit.Metrics.model_validate_json((reported / "metrics.json").read_text(encoding="utf-8"))
    size = metrics.sample_size
    assert (size.parameters, size.patients, size.assumed_auc) == (6, metrics.patients, metrics.auc.value)
    assert (
        size.needed > 380 and f"take {size.needed} patients for 6 candidate" in table(reported, "audit")[-1]["Answer"]
    )


@pytest.fixture(scope="module")
def scorer():
    return nodulekit.train(simulated_frames(120), config=quick(), validate=False).scorer


def test_a_stated_subset_has_results_of_its_own(scorer, tmp_path):
    frames = simulated_frames(150, seed=1)
    sheet = frames["samples"]
    sheet["Basis"] = np.resize(["resection", "Biopsy", "follow-up, 2 years"], 150)
    subsets = ["basis=resection, biopsy", "basis=follow-up, 2 years", "margin=smooth"]
    found = nodulekit.evaluate(scorer, frames, tmp_path, subset=subsets)
    members = [sheet.index % 3 < 2, sheet.index % 3 == 2, frames["scan"].margin == "smooth"]
    for stated, member in zip(subsets, members, strict=True):
        auc = roc_auc_score(sheet.label[member], found.scores.risk[member])
        assert found.metrics.subsets[stated].auc.value == approx(auc)
        assert f"subset {stated}: AUC {auc:.3f}" in summary(tmp_path)
    assert table(tmp_path, "subset-1-discrimination")[0]["Nodules"] == "100"
    nodulekit.evaluate(scorer, frames, tmp_path)
    assert not list(tmp_path.glob("report-*/subset-*"))


@pytest.mark.parametrize(
    ("subset", "message"),
    [("margin", "must be COLUMN=VALUE"), ("basis=biopsy", "no feature has"), ("margin=smoth", "'smooth'")],
)
def test_a_bad_subset_stops_training_before_the_fit(subset, message):
    with pytest.raises(InputError, match=message):
        nodulekit.train(simulated_frames(40), config=quick(), subset=subset)


def test_no_figure_has_more_than_six_curves(scorer, tmp_path):
    frames, rng = simulated_frames(60, seed=1), np.random.default_rng(0)
    others = {f"other{number}": rng.normal(size=60) for number in range(7)}
    frames["samples"] = frames["samples"].assign(**others)
    nodulekit.evaluate(scorer, frames, tmp_path, compare=list(others))
    counts = [drawn_text(tmp_path, name).count(", AUC") for name in ("curves-comparators", "curves-comparators-2")]
    assert counts == [6, 4]


def test_a_spreadsheets_excluded_column_can_state_a_subset(tmp_path):
    frames = simulated_frames(60)
    sheet = frames["samples"].merge(frames["lab"]).assign(basis=["pathology", "CT", "pathology"] * 20)
    sheet.to_excel(tmp_path / "our audit.xlsx", index=False)
    study = nodulekit.Spreadsheet(tmp_path / "our audit.xlsx", label="label", exclude="basis")
    trained = nodulekit.train(
        study, tmp_path / "out", config=nodulekit.Study(folds=2), subset="basis=pathology", jobs=1
    )
    assert trained.metrics.subsets["basis=pathology"].samples == 40
    assert " on our audit, " in page(tmp_path / "out").h1.get_text()
