import io
import itertools
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import nodulekit
from nodulekit.schema.card import Subset
from nodulekit.schema.explanation import ExplainedResult
from nodulekit.scoring.explained import risk_interval
from nodulekit.steps import PlattScaling
from nodulekit.training.summaries import Labelled, described
from tests.core.advice.helpers import calibration_gaps, independent_tests, only
from tests.studies import quick, simulated_frames, write_study

SAMPLE = {
    "sample_id": "a",
    "modalities": {
        "scan": {"size_mm": 9.0, "margin": "smooth", "texture": 3.0},
        "lab": {"CEA (ng/mL)": 1.6, "ratio": 5.0, "age": 60.0},
    },
}


@pytest.fixture(scope="module")
def three():
    return nodulekit.train(independent_tests(1500, 0), config=quick(*"abc"), validate=False).scorer


def test_contributions_are_the_mean_gain_over_all_orders(three):
    frames = independent_tests(6, 1)

    def log_odds(names):
        return logit(three.score(only(frames, *names)).risk if names else three.card.population.prevalence)

    for present in ("abc", "ac", "b"):
        orders = list(itertools.permutations(present))
        results = list(three.score(only(frames, *present), explain=True))
        for name in present:
            gains = [log_odds(o[: o.index(name) + 1]) - log_odds(o[: o.index(name)]) for o in orders]
            found = [result.explanation.contributions[name] for result in results]
            np.testing.assert_allclose(found, np.mean(gains, axis=0), atol=1e-12)
        assert all(set(result.explanation.contributions) == set(present) for result in results)


def test_contributions_add_up_whatever_each_row_has_and_the_scores_stay(trained):
    frames = simulated_frames(30, seed=3)
    frames["lab"], frames["scan"] = frames["lab"][10:], frames["scan"][:20]
    plain, table = (trained.scorer.score(frames, explain=flag).to_frame() for flag in (False, True))
    pd.testing.assert_frame_equal(table[plain.columns], plain)
    total = logit(table.prevalence) + table.filter(like="contribution_").sum(axis=1)
    np.testing.assert_allclose(expit(total), table.risk, rtol=0, atol=1e-12)
    assert (table.contribution_lab.isna() == table.chance_low_lab.notna()).all()
    assert table.contribution_lab.isna().sum() == 10
    assert ((table.interval_low < table.risk) & (table.risk < table.interval_high)).all()


def test_a_features_effect_is_what_its_typical_value_would_change(parent):
    [result] = parent.score(SAMPLE, explain=True)
    top = result.explanation.features[0]
    assert (top.modality, top.feature, top.value) == ("scan", "texture", 3.0)
    assert top.percentile >= 97
    assert top.compared_with == pytest.approx(simulated_frames(800)["scan"].texture.median(), abs=0.06)
    for mover in result.explanation.features:
        cells = SAMPLE["modalities"][mover.modality] | {mover.feature: mover.compared_with}
        changed = parent.score_one(SAMPLE | {"modalities": SAMPLE["modalities"] | {mover.modality: cells}})
        assert mover.effect == pytest.approx(logit(result.risk) - logit(changed.risk), abs=1e-9)


def test_percentiles_are_near_those_of_the_training_data(parent):
    training = simulated_frames(800)
    movers = [m for r in parent.score(simulated_frames(40, 5), explain=True) for m in r.explanation.features]
    for mover in (m for m in movers if m.feature != "margin"):
        assert abs(mover.percentile - 100 * (training[mover.modality][mover.feature] <= mover.value).mean()) < 7


def test_the_feature_that_matters_is_found_among_many():
    rng, label = np.random.default_rng(0), np.arange(120) % 2
    wide = pd.DataFrame(rng.normal(size=(120, 1200))).add_prefix("f")
    wide["f777"] += 4 * label
    ids = {"sample_id": [f"s{number}" for number in range(120)]}
    frames = {"samples": pd.DataFrame(ids | {"label": label}), "wide": wide.assign(**ids)}
    scorer = nodulekit.train(frames, config=quick("wide"), validate=False).scorer
    cells = dict(zip(wide.columns, rng.normal(size=1200), strict=True)) | {"f777": 6.0}
    [result] = scorer.score({"sample_id": "new", "modalities": {"wide": cells}}, explain=True)
    assert result.explanation.features[0].feature == "f777"
    assert len(scorer.card.modalities["wide"].distribution.model_dump_json()) < 60 * 1200


@pytest.mark.parametrize("nodules", [1, 3])
def test_the_interval_covers_the_true_risk_95_times_in_100(nodules):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        score = rng.normal(0, 1.5, 300)
        y = (rng.random(300) < expit(0.8 * score - 0.5)).astype(np.int64)
        rows = Labelled(*(np.repeat(column, nodules) for column in (score, y, np.arange(300))))
        fit = PlattScaling.fit(rows.values, rows.y, y.mean())
        subset = described(Subset(modalities=("a",), **fit._asdict()), rows, y.mean(), "training")
        for at in (-3, 0, 3):
            interval = risk_interval(subset, expit(fit(at)))
            covered.append(interval.low < expit(0.8 * at - 0.5) < interval.high)
    assert 0.93 <= np.mean(covered) <= 0.97


def test_the_chances_of_each_band_come_true(three):
    frames, chances, outcomes = independent_tests(1500, 2), [], []
    for present in ("a", "bc"):
        table = three.score(only(frames, *present), explain=True).to_frame()
        for added, band in itertools.product(sorted(set("abc") - set(present)), ("low", "high")):
            chances += list(table[f"chance_{band}_{added}"])
            outcomes += list(three.score(only(frames, *present, added)).band == band)
    assert max(calibration_gaps(chances, outcomes)) < 0.04


def test_a_band_that_is_not_offered_has_no_chance():
    scorer = nodulekit.train(simulated_frames(60), config=quick(), validate=False).scorer
    table = scorer.score(only(simulated_frames(8, 1), "scan"), explain=True).to_frame()
    assert (table.chance_low_lab == 0).all()
    assert table.chance_high_lab.max() > 0.5


def test_a_refused_row_gets_no_explanation_or_advice(parent):
    impossible = {"sample_id": "b", "modalities": {"scan": {"size_mm": -4.0, "margin": "smooth", "texture": 0.0}}}
    scores, stream = parent.score([SAMPLE, impossible, {"sample_id": "c"}], explain=True), io.BytesIO()
    assert list(scores.status) == ["ok", "refused", "refused"]
    assert scores.to_frame().loc[1:, "prevalence":].isna().all(axis=None)
    scores.write(stream, "json")
    results = [ExplainedResult.model_validate(item) for item in json.loads(stream.getvalue())]
    assert [result.explanation is None for result in results] == [False, True, True]
    assert "95% confidence" in results[0].explanation.interval.covers


def test_a_published_formula_is_explained_by_its_own_coefficients():
    row = {"sample_id": "a", "age_years": 70, "smoking": "never", "prior_extrathoracic_cancer": 0}
    row |= {"diameter_mm": 20, "spiculation": 1, "upper_lobe": 0}
    [result] = nodulekit.Scorer("mayo").score(pd.DataFrame([row]), explain=True)
    effects = {mover.feature: mover.effect for mover in result.explanation.features}
    assert effects == pytest.approx({"diameter_mm": 0.1274 * 16, "age_years": 0.0391 * 52, "spiculation": 1.0407})
    assert result.explanation.interval is None
    assert result.explanation.staged_band == result.band


def test_explaining_imports_no_training_library(parent, tmp_path):
    (tmp_path / "scorer.onnx").write_bytes(parent.content)
    write_study(tmp_path / "study", simulated_frames(8, 1))
    program = (
        "import sys, nodulekit; nodulekit.Scorer('scorer.onnx').score('study', explain=True).write('pages.html');"
        "print(sorted({'sklearn', 'anndata', 'numba', 'scipy', 'onnx'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "[]\n"
