import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

import nodulekit
from nodulekit import InputError, Scorer, adapt
from tests.core.advice.helpers import calibration_gaps, clinic, only
from tests.studies import quick, simulated_frames, write_study


def mayo_clinic(n, seed):
    rng = np.random.default_rng(seed)
    ids, size = [f"m{seed}x{number}" for number in range(n)], rng.uniform(4, 30, n)
    cells = {"age_years": 65, "smoking": "current", "prior_extrathoracic_cancer": 0, "spiculation": 0, "upper_lobe": 1}
    return {
        "samples": pd.DataFrame({"sample_id": ids, "label": (rng.random(n) < expit(size / 4 - 6)).astype(int)}),
        "clinical": pd.DataFrame({"sample_id": ids, "diameter_mm": size, **cells}),
    }


def test_a_prevalence_moves_every_risk_by_bayes_rule_and_no_one_changes_band(parent):
    moved, frames = adapt(parent, prevalence=0.05).scorer, simulated_frames(300, 1)
    frames["lab"] = frames["lab"][100:]
    before, after = (scorer.score(frames, explain=True).to_frame() for scorer in (parent, moved))
    for name in ("risk", "risk_scan", "risk_lab", "interval_low"):
        np.testing.assert_allclose(logit(after[name]), logit(before[name]) + logit(0.05), atol=1e-9)
    assert after.risk_lab.isna().sum() == 100
    for name in ("band", "staged_band", "status"):
        assert after[name].equals(before[name])
    np.testing.assert_allclose(after.contribution_scan, before.contribution_scan, atol=1e-9)
    assert moved.verify() == []


def test_advice_stays_calibrated_at_the_new_prevalence():
    parent = nodulekit.train(simulated_frames(4000), config=quick(), validate=False).scorer
    moved, frames = adapt(parent, prevalence=0.1).scorer, clinic(400, 3600, 1)
    table, band = moved.score(only(frames, "scan"), explain=True).to_frame(), moved.score(frames).band
    chances, outcomes = [*table.chance_low_lab, *table.chance_high_lab], [*(band == "low"), *(band == "high")]
    assert max(calibration_gaps(chances, outcomes)) < 0.05


def test_the_card_records_its_parents_and_claims_none_of_their_validation():
    first = nodulekit.train(simulated_frames(160), config=quick(), jobs=1).scorer
    second = adapt(first, clinic(20, 60, 1)).scorer
    third = adapt(second, prevalence=0.5).scorer
    assert second.card.validation is None
    assert second.card.parent.validation == first.card.validation
    assert (second.card.population.prevalence, second.card.population.patients) == (0.25, 80)
    assert {s.bands.source for s in first.card.thresholds} == {"validation"}
    assert {s.bands.source for s in second.card.thresholds} == {"adaptation"}
    assert third.card.parent.sha256 == hashlib.sha256(second.content).hexdigest()
    assert third.card.parent.parent.sha256 == hashlib.sha256(first.content).hexdigest()
    assert third.verify() == second.verify() == []
    assert b"CASE" not in third.content
    risks = [scorer.score(simulated_frames(9, 2)).risks["lab"] for scorer in (second, third)]
    np.testing.assert_allclose(logit(risks[1]), logit(risks[0]) + np.log(3))


def test_few_events_refit_the_intercept_and_keep_the_rule_out(parent):
    local, new = clinic(12, 28, 1), simulated_frames(200, 2)
    adapted = adapt(parent, local)
    scores = adapted.scorer.score(local)
    assert {s.recalibrated for s in adapted.scorer.card.thresholds} == {"intercept"}
    assert [scores.risk.mean(), scores.risks["scan"].mean()] == pytest.approx([0.3, 0.3])
    assert np.ptp(logit(scores.risk) - logit(parent.score(local).risk)) < 1e-9
    assert ((adapted.scorer.score(new).band == "low") == (parent.score(new).band == "low")).all()
    assert any("low band holds the same patients" in text and "takes 59" in text for text in adapted.changes)


def test_many_events_refit_the_slope_and_the_thresholds(parent):
    local = clinic(299, 899, 1, effect=0.5)
    adapted, y = adapt(parent, local).scorer, local["samples"].label.to_numpy()
    expected = sm.Logit(y, sm.add_constant(logit(parent.score(local).risk))).fit(disp=0).predict()
    scores = adapted.score(local)
    np.testing.assert_allclose(scores.risk, expected, atol=0.01)
    # floor(300 x 2%) - 1 cancers are under the conformal threshold, and floor(900 x 10%) - 1 benign nodules over it.
    assert ((scores.band[y == 1] == "low").sum(), (scores.band[y == 0] == "high").sum()) == (5, 89)
    assert adapted.card.thresholds[-1].bands.malignant[0] == 5
    looks = [adapted.score(only(local, *s.modalities), explain=True).to_frame() for s in adapted.card.thresholds]
    assert 0 < np.any([table.staged_band[y == 1] == "low" for table in looks], axis=0).sum() <= 5


def test_a_rule_out_that_the_local_cancers_contradict_is_withdrawn(parent):
    adapted = adapt(parent, clinic(40, 100, 1, effect=0))
    assert all(s.rule_out is None and s.staged_rule_out is None for s in adapted.scorer.card.thresholds)
    assert "low" not in adapted.scorer.score(simulated_frames(200, 2)).band
    assert any("low band was withdrawn" in text for text in adapted.changes)


def test_a_modality_that_the_clinic_lacks_still_moves_to_its_prevalence(parent):
    adapted, frames = adapt(parent, only(clinic(15, 60, 1), "scan")).scorer, only(simulated_frames(9, 2), "lab")
    kinds = {s.modalities: s.recalibrated for s in adapted.card.thresholds}
    assert kinds == {("scan",): "intercept", ("lab",): "prevalence", ("scan", "lab"): "prevalence"}
    np.testing.assert_allclose(logit(adapted.score(frames).risk), logit(parent.score(frames).risk) + logit(0.2))


def test_a_case_control_cohort_takes_a_stated_prevalence(parent):
    adapted = adapt(parent, clinic(100, 100, 1), prevalence=0.05).scorer
    assert adapted.score(clinic(100, 1900, 2)).risk.mean() == pytest.approx(0.05, abs=0.01)


def with_shifted_ratio(frames):
    return frames | {"lab": frames["lab"].assign(ratio=frames["lab"].ratio + 1.5)}


def test_drift_that_few_cancers_cannot_answer_takes_the_low_band_and_stays_in_sight(parent):
    adapted = adapt(parent, with_shifted_ratio(clinic(30, 30, 1)))
    card = adapted.scorer.card
    assert any("'ratio'" in text and "drifted" in text for text in adapted.warnings)
    assert [s.modalities for s in card.thresholds if s.rule_out is not None] == [("scan",)]
    assert all(s.staged_rule_out is None for s in card.thresholds if "lab" in s.modalities)
    assert "drifted in 'lab'" in card.audit[-1]
    [drift] = adapted.scorer.score(with_shifted_ratio(clinic(30, 30, 2))).drift
    assert "the training data" in drift.message


def test_a_band_that_the_local_cohort_proves_measures_drift_from_that_cohort(parent):
    adapted = adapt(parent, with_shifted_ratio(clinic(70, 70, 1))).scorer
    assert all(s.rule_out is not None for s in adapted.card.thresholds)
    assert adapted.score(with_shifted_ratio(clinic(20, 20, 2))).drift == []
    assert "adapted to" in adapted.score(clinic(30, 30, 2)).drift[0].message


def with_kernel(frames, kernel):
    cohort = nodulekit.assemble(frames, config=quick())
    scan = cohort.assays["scan"]
    features = scan.features.with_condition(nodulekit.Feature(name="kernel"), [kernel] * len(cohort.sheet))
    return replace(cohort, assays={**cohort.assays, "scan": replace(scan, features=features)})


def test_the_local_protocols_join_the_conditions_and_are_no_drift():
    parent = nodulekit.train(with_kernel(simulated_frames(400), "soft"), validate=False).scorer
    adapted = adapt(parent, with_kernel(clinic(30, 30, 1), "sharp"))
    assert adapted.warnings == ()
    assert adapted.scorer.verify() == []
    new = simulated_frames(100, 2)
    assert set(parent.score(with_kernel(new, "sharp")).status) == {"flagged"}
    for kernel, has_low in (("soft", True), ("sharp", True), ("bone", False)):
        assert ("low" in adapted.scorer.score(with_kernel(new, kernel)).band) == has_low


def test_a_published_formula_keeps_its_guideline_until_the_cohort_can_set_a_band():
    few, many = (adapt("mayo", mayo_clinic(n, 0)).scorer for n in (100, 600))
    assert few.card.targets.rule_out_sensitivity is None
    assert many.card.targets.rule_out_sensitivity == 0.98
    new = mayo_clinic(2000, 1)
    scores = many.score(new)
    assert np.abs(scores.risk - expit(new["clinical"].diameter_mm / 4 - 6)).mean() < 0.03
    np.testing.assert_allclose(scores.risks["clinical"], scores.risk)


def test_with_no_labels_a_guidelines_low_band_may_narrow_and_never_widens():
    frames = mayo_clinic(300, 0)
    frames["clinical"] = frames["clinical"].assign(age_years=40, smoking="never")
    lower, higher = (adapt("mayo", prevalence=prevalence).scorer for prevalence in (0.05, 0.4))
    before, same, fewer = (scorer.score(frames).band == "low" for scorer in (Scorer("mayo"), lower, higher))
    assert (same == before).all()
    assert 0 < fewer.sum() < before.sum() < 300
    assert (higher.card.thresholds[0].rule_out, higher.card.targets) == (0.05, None)


def test_a_few_labels_do_not_widen_a_guidelines_low_band():
    frames = mayo_clinic(130, 0)
    frames["clinical"] = frames["clinical"].assign(age_years=40, smoking="never")
    lower, higher = (adapt("mayo", frames, prevalence=prevalence).scorer for prevalence in (0.02, 0.5))
    assert list(lower.score(frames).band == "low") == list(Scorer("mayo").score(frames).band == "low")
    assert higher.card.thresholds[0].rule_out == 0.05


def test_a_published_cut_off_calls_the_same_patients():
    frame = pd.DataFrame({"sample_id": range(40), "age_years": range(40, 80), "albumin_g_l": 42, "clear_border": 0})
    before, after = (scorer.score(frame).call for scorer in (Scorer("wei"), adapt("wei", prevalence=0.1).scorer))
    assert list(before) == list(after)
    assert set(after) == {"positive", "negative"}


def test_the_studys_targets_and_splits_count(parent, tmp_path):
    frames = clinic(60, 60, 1)
    frames["samples"]["split"] = np.where(np.arange(120) < 80, "train", "test")
    toml = "[thresholds]\nrule_out_sensitivity = 0.9\nconfidence = false\nrule_in_specificity = false\n"
    adapted = adapt(parent, write_study(tmp_path, frames, toml))
    card = adapted.scorer.card
    assert (card.population.samples, card.targets.rule_out_sensitivity, card.targets.rule_in_specificity) == (
        80,
        0.9,
        None,
    )
    assert all(s.rule_out and s.rule_in is None for s in card.thresholds)
    assert any("left out 40" in text for text in adapted.warnings)


def test_too_few_events_is_a_refusal_that_says_how_many_are_needed(parent, tmp_path):
    with pytest.raises(InputError, match=r"9 patients with a malignant nodule and 90 .* at least 10 of each"):
        adapt(parent, clinic(9, 90, 1), tmp_path / "new.onnx")
    frames = clinic(30, 30, 1)
    frames["samples"]["patient_id"] = frames["samples"].label * 10 + np.arange(60) % 4
    with pytest.raises(InputError, match="4 patients"):
        adapt(parent, frames)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "prevalence", "message"),
    [
        ("mayo", None, "nothing to adapt"),
        ("mayo", 5, "give 0.05"),
        ("mayo", np.nan, "between"),
        ("pkuph", 0.1, "states no"),
    ],
)
def test_an_impossible_request_is_refused(name, prevalence, message):
    with pytest.raises(InputError, match=message):
        adapt(name, prevalence=prevalence)


def test_the_training_study_cannot_adapt_its_own_scorer(parent):
    with pytest.raises(InputError, match="trained on this very study"):
        adapt(parent, simulated_frames(800))


def test_only_an_earlier_adaptation_is_overwritten(parent, tmp_path):
    (original := tmp_path / "scorer.onnx").write_bytes(parent.content)
    for out in (original, tmp_path):
        with pytest.raises(InputError, match="would be lost"):
            adapt(original, out=out, prevalence=0.1)
    for prevalence in (0.1, 0.2):
        adapt(original, out=tmp_path / "new.onnx", prevalence=prevalence)
    with pytest.raises(InputError, match="would be lost"):
        adapt(tmp_path / "new.onnx", out=tmp_path / "new.onnx", prevalence=0.3)
    assert original.read_bytes() == parent.content
    card = nodulekit.ModelCard.model_validate_json((tmp_path / "new.json").read_bytes())
    assert card == Scorer(tmp_path / "new.onnx").card
    assert card.population.prevalence == 0.2


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda lab: lab.assign(**{"CEA (ng/mL)": 1000 * lab["CEA (ng/mL)"]}), "most local rows are flagged"),
        (lambda lab: lab.assign(**{"CEA (ng/mL)": 8, "ratio": 5, "age": 60}), "not shown to beat chance"),
    ],
)
def test_faulty_local_values_rule_no_one_else_out(parent, spoil, reason):
    local, sound = clinic(70, 70, 1), simulated_frames(300, 2)
    adapted = adapt(parent, local | {"lab": spoil(local["lab"])})
    before, after = (scorer.score(only(sound, "lab")).band == "low" for scorer in (parent, adapted.scorer))
    assert not (after & ~before).any()
    assert any(reason in text for text in adapted.changes)


def test_a_scorer_that_fails_locally_is_said_to(parent):
    assert any("beat chance" in text for text in adapt(parent, clinic(30, 30, 1, effect=-1)).warnings)
    assert adapt(parent, clinic(30, 30, 1)).warnings == ()


def test_training_patients_are_left_out_but_not_others_with_their_ids(tmp_path):
    old, new = simulated_frames(120), simulated_frames(80, seed=1)
    nodulekit.train(old, tmp_path, config=quick(), validate=False)
    ids = old["samples"].sample_id[40:].to_numpy()
    mixed = {name: pd.concat([old[name][:40], new[name].assign(sample_id=ids)]) for name in old}
    assert adapt(tmp_path / "scorer.onnx", mixed).scorer.card.population.samples == 80


def test_a_band_that_is_reset_holds_when_a_column_with_ordinary_gaps_is_blank():
    def cohort(seed, share_blank):
        rng, label = np.random.default_rng(seed), np.arange(1500) % 2
        strong = np.where(rng.random(1500) < share_blank, np.nan, rng.normal(3 * label))
        ids = [f"s{seed}x{number}" for number in range(1500)]
        lab = pd.DataFrame({"sample_id": ids, "strong": strong, "weak": rng.normal(label)})
        return {"samples": pd.DataFrame({"sample_id": ids, "label": label}), "lab": lab}

    parent = nodulekit.train(cohort(0, 0.1), config=quick("lab"), validate=False).scorer
    adapted = adapt(parent, cohort(1, 0), prevalence=0.05)
    assert any("low band was reset" in change for change in adapted.changes)
    new = cohort(2, 1)
    assert np.mean(adapted.scorer.score(new).band[new["samples"].label == 1] == "low") < 0.05
