"""Training on a case-control study, for a population with another share of cancers."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import logit

import nodulekit
from nodulekit import InputError, ModalityConfig, Study
from nodulekit.schema.study import Thresholds
from tests.core.report.helpers import summary, table
from tests.studies import QUICK, quick, simulated_frames, write_study

FRAMES = simulated_frames(400, effect=0.8)
COSTS = {"scan": ModalityConfig(model=QUICK, cost=0), "lab": ModalityConfig(model=QUICK, cost=100)}
LOOSE = {"rule_out_sensitivity": 0.85, "confidence": None}


@pytest.fixture(scope="module")
def uncapped():
    config = Study(modalities=COSTS, folds=4, thresholds=Thresholds(**LOOSE, rule_out_max_risk=None))
    return nodulekit.train(FRAMES, config=config, jobs=1)


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("moved"), Study(modalities=COSTS, folds=4, thresholds=Thresholds(**LOOSE))
    return nodulekit.train(FRAMES, folder, config=config, prevalence="5%", jobs=1), folder


def test_risks_follow_bayes_rule_and_the_cap_waits_for_them(uncapped, moved):
    trained, folder = moved
    assert trained.scorer.card.population.prevalence == 0.05 and trained.scorer.card.targets.rule_out_max_risk == 0.1
    pairs = [
        (uncapped.scorer.score(FRAMES).to_frame(), trained.scorer.score(FRAMES).to_frame()),
        (uncapped.validation.scores.to_frame(), pd.read_csv(folder / "cv-scores.csv")),
    ]
    for before, after in pairs:
        for name in ("risk", "risk_lab"):
            assert list(logit(after[name])) == approx(list(logit(before[name]) + logit(0.05)), abs=1e-6)
        assert list(after.likelihood_ratio) == approx(list(before.likelihood_ratio))
        assert list(after.band) == list(before.band) and before.risk[before.band == "low"].max() > 0.1


def test_the_cap_holds_at_a_higher_prevalence():
    config = Study(modalities=COSTS, folds=2, thresholds=Thresholds(**LOOSE), prevalence=0.6)
    trained = nodulekit.train(FRAMES, config=config, jobs=1)
    scores = trained.validation.scores
    assert 0 < scores.risk[scores.band == "low"].max() < 0.1
    assert all(max(own.rule_out, own.staged_rule_out or 0) <= 0.1 for own in trained.scorer.card.thresholds)


def test_the_report_is_for_that_population(uncapped, moved):
    trained, folder = moved
    scores = pd.read_csv(folder / "cv-scores.csv")
    y, weights = scores.label, np.where(scores.label, 0.05, 0.95)
    low = scores.band == "low"
    assert trained.metrics.brier == approx(np.average((scores.risk - y) ** 2, weights=weights))
    assert trained.metrics.calibration_intercept.value == approx(uncapped.metrics.calibration_intercept.value, abs=1e-6)
    missed = np.average(y[low], weights=weights[low])
    accuracy = {row["Measure"]: row["Rule-out: low is negative"] for row in table(folder, "accuracy")}
    assert (float(accuracy["NPV"]), float(table(folder, "bands")[0]["Share malignant"])) == approx((1 - missed, missed))
    gain = (scores.risk > 0.1) * np.where(y, 1, -1 / 9)
    assert float(table(folder, "net-benefit")[1]["Net benefit"]) == approx(np.average(gain, weights=weights))
    undecided = np.average(scores.band == "intermediate", weights=weights)
    assert trained.metrics.staged_policy.everyone.undecided == approx(undecided)
    assert "assume that 5% of nodules" in summary(folder) and "risks are too" not in summary(folder)


def test_a_study_file_states_it_for_every_command(moved, tmp_path):
    scorer, study = moved[0].scorer, write_study(tmp_path, simulated_frames(300, seed=1, effect=0.8))
    assert any("risks are too low" in text for text in nodulekit.evaluate(scorer, study).metrics.warnings)
    (study / "study.toml").write_text('prevalence = "5%"\n')
    intercept = nodulekit.evaluate(scorer, study).metrics.calibration_intercept
    assert intercept.low < 0 < intercept.high
    assert nodulekit.adapt(scorer, study).scorer.card.population.prevalence == 0.05


@pytest.mark.parametrize("prevalence", [5, "0", "100%", "often", float("nan")])
def test_an_impossible_prevalence_is_refused(prevalence):
    with pytest.raises(InputError, match="prevalence"):
        nodulekit.train(FRAMES, config=quick(), prevalence=prevalence)
