"""What it takes for a scorer to offer a low band, and what it says when it does not."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binomtest, norm

import nodulekit
from nodulekit import Scorer, adapt
from nodulekit.export.readable_card import readable_card
from nodulekit.schema.study import Thresholds
from nodulekit.training.fitting import Fitted
from nodulekit.training.plan import make_plan
from nodulekit.training.thresholds import low_band, rank_for
from tests.core.advice.helpers import clinic
from tests.studies import quick, simulated_frames

RELEASED = Path(__file__).parents[1] / "archives/format-1/scorer.onnx"


def blood_study(label, shift, seed=0, **sheet):
    """Four markers, each moved by a row's `shift`."""
    ids = [f"s{seed}x{row}" for row in range(len(label))]
    values = np.random.default_rng(seed).normal(size=(len(label), 4)) + np.reshape(shift, (-1, 1))
    return {
        "samples": pd.DataFrame({"sample_id": ids, "label": label, **sheet}),
        "blood": pd.DataFrame(values).add_prefix("m").assign(sample_id=ids),
    }


def trained_on(frames, validate=False, **settings):
    return nodulekit.train(frames, config=quick("blood", **settings), validate=validate, jobs=1)


def page_of(scores):
    scores.write(stream := io.BytesIO(), "html")
    return stream.getvalue().decode()


@pytest.mark.parametrize("patients", [58, 59, 92, 93, 200, 1000])
def test_the_rank_is_the_highest_whose_miss_is_under_five_percent_with_confidence(patients):
    safe = [rank for rank in range(1, patients) if beta.cdf(0.05, rank, patients + 1 - rank) >= 0.95]
    assert rank_for(patients, 0.9, 0.95) == max(safe, default=0)


@pytest.mark.parametrize("patients", [120, 200, 600])
def test_few_scorers_miss_more_than_five_percent_of_new_cancers(patients):
    new, misses = nodulekit.assemble(blood_study(np.ones(3000, int), 1.0, seed=9999)), []
    for seed in range(60):
        label = np.arange(patients) % 2
        cohort = nodulekit.assemble(blood_study(label, label, seed), config=quick("blood"))
        fitted = Fitted.fit(cohort, make_plan(cohort), seed)
        misses.append(np.mean(fitted.predict(new)["risk"] < fitted.fusion.subsets[0].rule_out))
    misses = np.array(misses)
    print(patients, "mean miss", misses.mean(), "scorers over 5%", np.mean(misses > 0.05))
    assert binomtest(int((misses > 0.05).sum()), len(misses), 0.05, alternative="greater").pvalue > 0.05
    assert 0.002 < misses.mean() < 0.02 + norm.ppf(0.95) * misses.std(ddof=1) / np.sqrt(len(misses))


def test_no_high_risk_is_low_unless_the_study_allows_it():
    label = (np.arange(600) % 5 > 0).astype(int)
    frames, new = blood_study(label, label), blood_study(label, label, seed=1)
    highest = []
    for settings in ({}, {"thresholds": Thresholds(rule_out_max_risk=False)}):
        scores = trained_on(frames, **settings).scorer.score(new)
        highest.append(scores.risk[scores.band == "low"].max())
    assert highest[0] < 0.1 < 0.2 < highest[1]


def test_a_higher_prevalence_narrows_the_band_and_the_staged_band():
    parent = nodulekit.train(simulated_frames(400), config=quick(), validate=False).scorer
    adapted = adapt(parent, prevalence=0.8)
    table = adapted.scorer.score(simulated_frames(400, 1), explain=True).to_frame()
    assert (table.band == "low").any()
    assert table.risk[(table.band == "low") | (table.staged_band == "low")].max() < 0.1
    assert any("narrowed to risks under 10.0%" in text for text in adapted.changes)


def test_too_few_cancers_give_no_band_and_say_so_everywhere():
    label = np.arange(110) % 2
    frames = blood_study(label, label)
    trained = trained_on(frames)
    texts = (
        " ".join(trained.metrics.warnings),
        readable_card(trained.scorer.card),
        page_of(trained.scorer.score(frames)),
    )
    assert all("takes 59 patients" in text for text in texts)
    assert trained_on(frames, thresholds=Thresholds(confidence=False)).scorer.card.has_low_band


def test_the_report_says_when_the_folds_lacked_the_band_that_ships():
    label = np.arange(130) % 2
    trained = trained_on(blood_study(label, label), validate=True)
    assert any("folds lacked" in text for text in trained.metrics.warnings)
    assert trained.scorer.card.thresholds[0].bands.source == "training"


def at_two_sites(effect, seed=0):
    """One site has nearly all the cancers, and reads higher."""
    rng = np.random.default_rng(seed)
    surgical = np.arange(400) % 2
    label = np.where(rng.random(400) < 0.9, surgical, 1 - surgical)
    return blood_study(label, 2 * surgical + effect * label, seed, site=np.where(surgical, "Mercy", "Grace"))


@pytest.mark.parametrize("validate", [False, True])
def test_a_scorer_that_only_knows_the_site_has_no_low_band(validate):
    trained = trained_on(at_two_sites(effect=0), validate)
    card, scores = trained.scorer.card, trained.scorer.score(at_two_sites(0, seed=1))
    assert "low" not in scores.band
    assert "'site'" in card.thresholds[0].low_band_note
    assert all("Possible confounder" in text for text in (*card.audit, readable_card(card), page_of(scores)))
    assert card.audit
    assert b"Mercy" not in trained.scorer.content
    assert not validate or "low" not in trained.validation.scores.band


def test_a_scorer_that_works_within_sites_keeps_its_band_and_the_finding():
    card = trained_on(at_two_sites(effect=1.5)).scorer.card
    assert card.has_low_band
    assert "Possible confounder" in card.audit[0]


def test_a_confounded_local_cohort_gives_no_band_back():
    parent = trained_on(at_two_sites(effect=0)).scorer
    assert not adapt(parent, at_two_sites(0, seed=1)).scorer.card.has_low_band


def test_a_band_that_fails_at_one_site_is_tightened_until_it_holds_there():
    risks, y, patient = np.linspace(0.01, 0.9, 400), np.ones(400, int), np.arange(400)
    by_chance = np.where(patient % 10 == 3, "small", "large")
    fails = np.where((patient < 6) | (patient >= 366), "small", "large")
    pooled, spread, tightened = (low_band(risks, y, patient, Thresholds(), site) for site in (None, by_chance, fails))
    assert (risks < pooled.limit).sum() == 7
    assert spread == pooled
    assert not (risks[fails == "small"] < tightened.limit).any()
    assert "1 of the sites" in tightened.note


def test_training_tightens_the_band_for_a_site_that_reads_low():
    label, small = np.arange(1200) % 2, np.arange(1200) < 120
    frames = blood_study(label, label - 0.6 * small, site=np.where(small, "A", "B"))
    with_sites = trained_on(frames)
    without = trained_on(frames | {"samples": frames["samples"].drop(columns="site")})
    assert with_sites.scorer.card.thresholds[0].rule_out < without.scorer.card.thresholds[0].rule_out
    assert any("was narrowed" in text for text in with_sites.metrics.warnings)


def test_a_formulas_low_means_surveillance_on_its_card_and_page():
    scorer = Scorer("mayo")
    cells = {"age_years": 40, "smoking": "never", "prior_extrathoracic_cancer": 0, "spiculation": 0, "upper_lobe": 0}
    scores = scorer.score(pd.DataFrame([{"sample_id": "a", "diameter_mm": 6, **cells}]))
    assert list(scores.band) == ["low"]
    texts = scorer.card.model_dump_json(), readable_card(scorer.card), page_of(scores), " ".join(scorer.card.cautions)
    assert all("CT surveillance, never discharge" in text for text in texts)


def test_a_released_scorer_claims_no_new_rule_until_it_is_adapted():
    released = Scorer(RELEASED)
    assert (released.card.targets.confidence, released.card.targets.rule_out_max_risk) == (None, None)
    adapted = adapt(released, prevalence=0.8).scorer
    assert json.loads(adapted.card.model_dump_json())["targets"]["rule_out_max_risk"] == 0.1
    assert all(subset.rule_out is None or subset.rule_out <= 0.1 for subset in adapted.card.thresholds)
    assert adapted.verify() == []


def test_a_size_a_little_under_its_range_on_a_linear_scale_is_flagged():
    frames = simulated_frames(300)
    frames["scan"]["size_mm"] = np.random.default_rng(0).uniform(4.5, 30, 300)
    scorer = nodulekit.train(frames, config=quick(), validate=False).scorer
    rows = pd.DataFrame({"sample_id": ["a", "b", "c"], "size_mm": [23.7, 2.37, 4.5], "margin": "smooth", "texture": 0})
    assert list(scorer.score({"scan": rows}).status) == ["ok", "flagged", "ok"]


def test_gaps_scattered_over_a_wide_panel_are_ordinary_in_any_column():
    def frames(seed):
        rng = np.random.default_rng(seed)
        values = np.where(rng.random((150, 200)) < 0.005, np.nan, rng.normal(size=(150, 200)))
        return {"samples": pd.DataFrame({"label": np.arange(150) % 2}), "blood": pd.DataFrame(values).add_prefix("m")}

    assert (trained_on(frames(0)).scorer.score(frames(1)).status != "ok").mean() <= 0.03


def test_a_rare_gap_in_training_does_not_make_gaps_ordinary():
    frames = simulated_frames(1000)
    frames["lab"].loc[0, "age"] = frames["lab"].loc[:199, "ratio"] = np.nan
    scorer = nodulekit.train(frames, config=quick(), validate=False).scorer
    new = clinic(1, 1, seed=1)["lab"]
    new.loc[0, "age"] = new.loc[1, "ratio"] = np.nan
    assert list(scorer.score({"lab": new}).status) == ["flagged", "ok"]
