import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score, roc_curve

import nodulekit
from nodulekit.schema.study import Thresholds
from nodulekit.steps.folds import deal_folds
from nodulekit.steps.logistic import fit_logistic
from nodulekit.training.fitting import Fitted
from nodulekit.training.plan import make_plan
from nodulekit.training.thresholds import choose_thresholds, patients_needed
from tests.studies import quick, simulated_frames, write_study


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 30)), min_size=10, max_size=80), st.integers(0, 9))
def test_folds_keep_patients_whole_and_are_even(rows, seed):
    y, patient = np.array(rows).T
    per_patient = pd.Series(deal_folds(y, patient, 5, seed)).groupby(patient)
    assert (per_patient.nunique() == 1).all()
    assert np.ptp(np.bincount(per_patient.first(), minlength=5)) <= 1


@pytest.mark.parametrize("seed", range(4))
def test_the_logistic_fit_matches_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=80)
    X, prior = rng.normal(np.outer(y, [1, -1, 6 * (seed == 3)])), np.full(3, 0.5)

    def loss(p):
        return np.logaddexp(0, (1 - 2 * y) * (X @ p[:3] + p[3])).sum() + np.sum((p[:3] - prior) ** 2)

    expected = minimize(loss, np.zeros(4), bounds=[(0, None)] * 3 + [(None, None)], tol=1e-14).x
    weights, intercept = fit_logistic(X, y, prior, penalty=2)
    np.testing.assert_allclose([*weights, intercept], expected, atol=1e-4)


def test_rule_out_takes_59_patients_however_many_nodules_they_have():
    def rule_out(patients):
        patient = np.repeat(np.arange(patients), 2)
        risks = np.linspace(0.02, 0.9, 2 * patients)
        return choose_thresholds(risks, np.ones(len(risks), int), patient, Thresholds())["rule_out"]

    assert patients_needed(0.98) == 49
    assert patients_needed(0.98, 0.95) == 59  # 0.95 ** 59 is the first power under 5%
    assert rule_out(58) is None
    assert 0.019 <= rule_out(59) < 0.02


def test_crossed_thresholds_drop_rule_out_to_rule_in():
    y = np.repeat([0, 1], 99)
    risks = np.concatenate([np.arange(1, 100) / 1000, np.linspace(0.8, 0.9, 99)])
    chosen = choose_thresholds(risks, y, np.arange(198), Thresholds())
    assert chosen["rule_out"] == chosen["rule_in"]
    assert 0.090 < chosen["rule_in"] < 0.091


def test_youdens_cutoff_matches_the_roc_curve():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    risks = rng.normal(y).round(1)
    false_positive, true_positive, thresholds = roc_curve(y, risks)
    cutoff = choose_thresholds(risks, y, np.arange(200), Thresholds(call="youden"))["cutoff"]
    assert ((risks > cutoff) == (risks >= thresholds[np.argmax(true_positive - false_positive)])).all()


def test_rule_out_meets_its_target_on_new_patients_on_average():
    """For each subset of modalities, through the whole fit; the standard error of each mean is about 0.002."""
    sensitivities, new = [], nodulekit.assemble(simulated_frames(2000, seed=1000))
    malignant = np.flatnonzero(new.sheet.labels == 1)

    uncapped = Thresholds(rule_out_max_risk=False)
    for seed in range(60):
        cohort = nodulekit.assemble(simulated_frames(200, seed), config=quick(thresholds=uncapped))
        fitted = Fitted.fit(cohort, make_plan(cohort), seed)
        hidden = [{"lab": malignant}, {"scan": malignant}, {}]
        risks = [fitted.predict(new, rows)["risk"][malignant] for rows in hidden]
        sensitivities.append([np.mean(r >= s.rule_out) for r, s in zip(risks, fitted.fusion.subsets, strict=True)])
    assert all(0.98 - 2 * 0.002 < mean < 0.995 for mean in np.mean(sensitivities, axis=0))


def noise_with_traps(seed, patients=200):
    """Three near-copies of each patient, and a modality that mostly those with cancer have."""
    rng = np.random.default_rng(seed)
    patient, label = np.repeat(np.arange(patients), 3), np.repeat(rng.permutation(patients) % 2, 3)
    ids = [f"S{row}" for row in range(len(label))]

    def table():
        values = rng.normal(size=(patients, 8))[patient] + rng.normal(0, 0.01, (len(ids), 8))
        return pd.DataFrame(values, pd.Index(ids, name="sample_id")).add_prefix("x")

    tested = rng.random(patients)[patient] < np.where(label, 0.9, 0.2)
    sheet = pd.DataFrame({"sample_id": ids, "patient_id": patient, "label": label})
    return {"samples": sheet, "scan": table(), "lab": table()[tested]}


def test_noise_with_near_duplicates_and_telling_absence_validates_at_chance():
    """Either leak would give over 0.8; by chance alone, the mean of three is within 0.07 of a half."""
    aucs = [nodulekit.train(noise_with_traps(seed), jobs=1).metrics.auc.value for seed in range(3)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.07)


def test_every_subset_is_calibrated_to_one_prevalence_though_absence_follows_the_label():
    frames = simulated_frames(1500)
    tested = np.random.default_rng(1).random(1500) < np.where(frames["samples"]["label"], 0.9, 0.3)
    scorer = nodulekit.train(frames | {"lab": frames["lab"][tested]}, config=quick(), validate=False).scorer
    new = simulated_frames(4000, seed=1)
    for names in (["lab"], ["scan"], ["lab", "scan"]):
        assert scorer.score({name: new[name] for name in names}).risk.mean() == pytest.approx(0.5, abs=0.03)


def test_a_folds_scores_do_not_depend_on_its_own_labels():
    frames = simulated_frames(150)
    frames["samples"]["fold"] = fold = np.arange(150) % 3
    first = nodulekit.train(frames, config=quick(), jobs=1).validation.scores
    frames["samples"].loc[fold == 0, "label"] ^= 1
    second = nodulekit.train(frames, config=quick(), jobs=1).validation.scores
    assert (first.risk == second.risk).tolist() == (fold == 0).tolist()
    assert (first.band == second.band)[fold == 0].all()


def test_test_rows_touch_no_fit_and_are_reported(tmp_path):
    frames = simulated_frames(100)
    alone = nodulekit.train({name: frame[:80] for name, frame in frames.items()}, config=quick(), jobs=1)
    frames["samples"]["split"] = ["Discovery"] * 80 + ["external"] * 20
    trained = nodulekit.train(frames, tmp_path, config=quick(), jobs=1)
    assert trained.scorer.content == alone.scorer.content
    assert len(pd.read_csv(tmp_path / "cv-scores.csv")) == 80
    tested = pd.read_csv(tmp_path / "test-scores.csv")
    assert trained.metrics.test_sets["external"].auc.value == pytest.approx(roc_auc_score(tested.label, tested.risk))
    assert any("takes 59 patients" in warning for warning in trained.metrics.warnings)
    assert "low" not in set(tested.band)


def test_the_scorer_does_not_depend_on_jobs_or_on_the_order_of_rows(tmp_path):
    frames = simulated_frames(80)
    here = nodulekit.train(write_study(tmp_path / "a", frames), jobs=1)
    shuffled = {name: frame.sample(frac=1, random_state=len(name)) for name, frame in frames.items()}
    assert nodulekit.train(write_study(tmp_path / "b", shuffled), jobs=2).scorer.content == here.scorer.content


def test_risks_do_not_depend_on_the_order_of_columns(trained):
    frames = simulated_frames()
    reversed_columns = {name: frame.iloc[:, ::-1] for name, frame in frames.items()}
    other = nodulekit.train(reversed_columns, validate=False).scorer
    np.testing.assert_allclose(other.score(frames).risk, trained.scorer.score(frames).risk, atol=1e-12)


def test_a_modality_of_one_class_is_left_out_with_a_warning():
    frames = simulated_frames(80)
    frames["lab"] = frames["lab"][frames["samples"]["label"] == 1]
    trained = nodulekit.train(frames, config=quick(), validate=False)
    assert list(trained.scorer.card.modalities) == ["scan"]
    assert any("left out lab" in warning for warning in trained.metrics.warnings)


def test_an_interrupted_run_leaves_earlier_outputs_whole(tmp_path, monkeypatch):
    nodulekit.train(simulated_frames(60), tmp_path, config=quick(), jobs=1)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    later = nodulekit.train(simulated_frames(60, seed=1), config=quick(), jobs=1)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("nodulekit.evaluation.validation.Evaluation.columns", interrupt)
    with pytest.raises(KeyboardInterrupt):
        later.save(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
