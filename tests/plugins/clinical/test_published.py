import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import nodulekit
from nodulekit import InputError, Scorer, SimulatedSample
from nodulekit_clinical.published.scorers import build
from nodulekit_clinical.simulator import simulate

NAMES = ("mayo", "brock", "va", "herder", "pkuph", "wei")
PATIENT = {
    "age_years": 62,
    "female": 0,
    "smoking": "never",
    "years_since_quit": 0,
    "prior_extrathoracic_cancer": 0,
    "family_history_lung_cancer": 0,
    "family_history_any_cancer": 0,
    "emphysema": 0,
    "diameter_mm": 10,
    "nodule_type": "solid",
    "upper_lobe": 0,
    "nodule_count": 1,
    "spiculation": 0,
    "calcification": 0,
    "clear_border": 0,
    "pet_uptake": "absent",
    "albumin_g_l": 43,
}


def score(name, drop=(), assume=None, rename=None, **changes):
    row = {key: value for key, value in (PATIENT | changes).items() if key not in drop}
    return Scorer(name).score(pd.DataFrame([{"sample_id": "a", **row}]), assume=assume, rename=rename)[0]


def test_published_examples():
    assert score("va").risk == pytest.approx(0.079, abs=5e-4)  # Eur Radiol 2019;29:5367, Table 2
    # That table's uncentred form of Brock, for a man of 65 with one solid lower-lobe nodule of 8 mm.
    uncentred = 0.2761 + 0.0287 * 65 - 5.3854 * 0.8**-0.5 - 0.0824
    assert logit(score("brock", age_years=65, diameter_mm=8).risk) == pytest.approx(uncentred, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "change", "odds_ratio"),
    [
        ("va", {"smoking": "current"}, 7.9),
        ("va", {"age_years": 72}, 2.2),
        ("wei", {"albumin_g_l": 44}, 1.224),
        ("wei", {"clear_border": 1}, 0.234),
    ],
)
def test_the_papers_odds_ratios(name, change, odds_ratio):
    assert np.exp(logit(score(name, **change).risk) - logit(score(name).risk)) == pytest.approx(odds_ratio, rel=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_each_scorer_is_whole_and_takes_headers_as_people_write_them(name):
    scorer = Scorer(name)
    assert scorer.verify() == []
    assert scorer.card.provenance.citations and scorer.card.population.description
    assert {feature.name for feature in scorer.card.modalities["clinical"].features} <= set(PATIENT)
    typed = {"Age": 62, "Sex": "F", "Diameter (cm)": 1.0, "Lobe": "Lingula", "Albumin [g/dL]": 4.3}
    respelt = score(name, drop=("age_years", "female", "diameter_mm", "upper_lobe", "albumin_g_l"), **typed)
    plain = score(name, female=1, upper_lobe=1)
    assert (respelt.status, respelt.risk) == (plain.status, pytest.approx(plain.risk))
    assert plain.status == ("flagged" if name == "brock" else "ok")  # a never-smoker


@pytest.mark.parametrize("name", NAMES)
def test_the_shipped_file_is_what_the_source_builds(name):
    stale = "run: python -m nodulekit_clinical.published.scorers"
    shipped, fresh = Scorer(name), Scorer(build(name))
    assert shipped.card.model_dump(exclude={"test_vectors"}) == fresh.card.model_dump(exclude={"test_vectors"}), stale
    shipped.card = fresh.card
    assert shipped.verify() == [], stale


@pytest.mark.parametrize("name", NAMES)
def test_sample_json_gives_the_tables_result(name):
    sample = {"sample_id": "a", "modalities": {"clinical": PATIENT | {"female": True, "spiculation": True}}}
    assert Scorer(name).score_one(sample) == score(name, female=1, spiculation=1)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("mayo", {"smoking": "unknown"}, "smoking is missing"),
        ("mayo", {"smoking": "passive"}, "'passive' is not a known smoking value"),
        ("mayo", {"drop": ["spiculation"]}, "spiculation is missing"),
        ("mayo", {"spiculation": 3}, "'3' is not a known spiculation value"),
        ("mayo", {"drop": ["diameter_mm"], "diameter": 10}, "--map 'diameter=diameter_mm'"),
        ("brock", {"drop": ["female"], "Sex": 1}, "1=male, 2=female"),
        ("brock", {"diameter_mm": 0.8}, "diameter_mm"),
        ("brock", {"nodule_count": 0}, "nodule_count"),
        ("brock", {"age_years": -1}, "age_years"),
        ("va", {"smoking": "former", "years_since_quit": None}, "years_since_quit is missing"),
        ("wei", {"albumin_g_l": 4.4}, "albumin_g_l"),
        ("wei", {"drop": ["albumin_g_l"], "albumin": 44}, "has no unit"),
    ],
)
def test_what_is_missing_or_implausible_is_refused(name, change, cause):
    result = score(name, **change)
    assert (result.status, result.risk, result.band) == ("refused", None, None)
    assert cause in result.reason


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("brock", {"age_years": 35}),
        ("brock", {"diameter_mm": 1.8}),
        ("mayo", {"diameter_mm": 35}),
        ("va", {"diameter_mm": 5}),
    ],
)
def test_a_patient_outside_the_population_is_flagged(name, change):
    result = score(name, **change)
    assert result.status == "flagged" and "population" in result.reason and result.risk > 0


def test_a_bound_in_place_of_a_size_is_flagged():
    result = score("brock", diameter_mm="<8")
    assert result.status == "flagged" and "only a bound" in result.reason


def test_only_a_former_smoker_needs_years_since_quitting():
    assert score("va", years_since_quit=None) == score("va")
    contradictory = score("va", smoking="current", years_since_quit=10)
    assert (contradictory.status, contradictory.risk) == ("flagged", score("va", smoking="current").risk)


def test_an_assumption_fills_only_missing_cells():
    assume = {"prior_extrathoracic_cancer": "no"}
    filled = score("mayo", drop=list(assume), assume=assume)
    assert (filled.status, filled.risk) == ("flagged", score("mayo").risk)
    assert score("mayo", prior_extrathoracic_cancer=1, assume=assume) == score("mayo", prior_extrathoracic_cancer=1)


def test_bands_follow_the_guidelines_and_a_cutoff_is_no_rule_out():
    grave = {"age_years": 75, "diameter_mm": 28, "spiculation": 1, "upper_lobe": 1, "pet_uptake": "intense"}
    assert [score(name).band for name in NAMES[:4]] == ["low", "intermediate", "intermediate", "low"]
    assert score("brock", smoking="current").band == "low"  # as a never-smoker he is flagged
    assert [score(name, **grave).band for name in NAMES[:4]] == [
        "high",
        "intermediate",
        "intermediate",
        "high",
    ]
    for name in ("pkuph", "wei"):
        mild = score(name, age_years=35, clear_border=1)
        assert (mild.call, mild.band, score(name).call) == ("negative", "intermediate", "positive")


def test_a_study_states_the_unit(tmp_path):
    (tmp_path / "clinical.csv").write_text("sample_id,age,albumin,clear_border\na,62,4.3,no\n")
    config = '[modalities.clinical]\nsource = "clinical.csv"\noptions = { units = { albumin = "g/dL" } }\n'
    (tmp_path / "study.toml").write_text(config)
    assert Scorer("wei").score(tmp_path)[0] == score("wei")


def test_scoring_imports_no_scikit_learn(tmp_path):
    pd.DataFrame([{"sample_id": "a", **PATIENT}]).to_csv(tmp_path / "patients.csv", index=False)
    code = "import sys, nodulekit; nodulekit.Scorer('brock').score(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "patients.csv"], text=True).split()
    assert "nodulekit_clinical.reading" in modules and not {"sklearn", "anndata", "numba", "spox"} & set(modules)


def study(folder, model, edit=lambda sheet: sheet):
    rng = np.random.default_rng(1)
    samples = [SimulatedSample(f"n{at}", f"p{at}", "a", at % 2 * 1.2 + rng.normal()) for at in range(160)]
    simulate(folder, samples, rng)
    edit(pd.read_csv(folder / "clinical.csv")).to_csv(folder / "clinical.csv", index=False)
    (folder / "samples.csv").write_text("sample_id,label\n" + "".join(f"n{at},{at % 2}\n" for at in range(160)))
    (folder / "study.toml").write_text(f'[modalities.clinical]\nsource = "clinical.csv"\nmodel = [{model}]\n')
    return folder


def assert_recalibrates(trained, published):
    slope, intercept = np.polyfit(logit(published), logit(trained), 1)
    assert slope > 0
    np.testing.assert_allclose(logit(trained), slope * logit(published) + intercept, atol=1e-7)


@pytest.mark.parametrize("name", ["brock", "va", "herder", "wei"])
def test_a_formula_serves_as_a_base_model(tmp_path, name):
    folder = study(tmp_path, f'{{ step = "published", scorer = "{name}" }}')
    trained = nodulekit.train(folder, validate=False, jobs=1).scorer.score(folder)
    assert_recalibrates(trained.risks["clinical"], Scorer(name).score(folder).risk)


def test_the_step_takes_assumptions_other_units_and_two_levels(tmp_path):
    def edit(sheet):
        sheet["Diameter (cm)"] = sheet.pop("Diameter (mm)") / 10
        sheet["Smoking"] = sheet["Smoking"].replace({"never": "former"}).mask(sheet.index < 5)
        return sheet.drop(columns="Prior extrathoracic cancer")

    with pytest.raises(InputError, match="needs prior_extrathoracic_cancer"):
        nodulekit.train(study(tmp_path, '{ step = "published", scorer = "mayo" }', edit), validate=False, jobs=1)
    model = '{ step = "published", scorer = "mayo", assume = { prior_cancer = "no", smoking = "never" } }'
    trained = nodulekit.train(study(tmp_path, model, edit), validate=False, jobs=1).scorer.score(tmp_path)
    published = Scorer("mayo").score(tmp_path, assume={"prior_cancer": "no", "smoking": "never"})
    assert_recalibrates(trained.risks["clinical"], published.risk)
    assert set(trained.status[:5]) == {"flagged"}


@pytest.mark.parametrize("name", NAMES)
def test_the_worked_cases(reference_data, name):
    path = reference_data / "reference/clinical-models.csv"
    expected = pd.read_csv(path)[{"brock": "p_brock_full_spiculation"}.get(name, f"p_{name}")]
    assert len(expected) == 32
    np.testing.assert_allclose(Scorer(name).score(path).risk, expected, rtol=0, atol=1e-8)


def test_uk_nodules(reference_data):
    folder = reference_data / "data/cohorts/uk_nodules"
    labels = pd.read_csv(folder / "samples.csv", index_col="sample_id")["label"]

    def refused_and_auc(name, **assume):
        scores = Scorer(name).score(folder, rename={"diameter": "diameter_mm"}, assume=assume).to_frame()
        scored = scores[scores.status != "refused"]
        return len(scores) - len(scored), round(roc_auc_score(labels[scored.sample_id], scored.risk), 2)

    assert refused_and_auc("mayo", prior_extrathoracic_cancer="no") == (304, 0.84)
    assert refused_and_auc("mayo", prior_extrathoracic_cancer="no", smoking="never") == (0, 0.86)
    absent = {
        "family_history_lung_cancer": "no",
        "emphysema": "no",
        "nodule_type": "solid",
        "nodule_count": 1,
    }
    assert refused_and_auc("brock", **absent) == (0, 0.88)


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("brock", {"smoking": "never"}, "never smoked"),
        ("mayo", {"Cancer in the past 5 years": "yes"}, "cancer in the past 5 years"),
        ("herder", {"prior_extrathoracic_cancer": 1, "Years since cancer": 2}, "cancer in the past 5 years"),
        ("mayo", {"Previous lung cancer": "Y"}, "lung cancer before"),
        ("va", {"nodule_count": 3}, "several nodules"),
        ("mayo", {"smoking": "no", "Pack-years": 40}, "read as never"),
    ],
)
def test_other_columns_can_flag_a_patient(name, change, reason):
    result = score(name, **({"smoking": "current"} | change))
    assert result.status == "flagged"
    assert reason in result.reason


def test_a_history_within_the_population_is_not_flagged():
    assert score("mayo", prior_extrathoracic_cancer=1, years_since_cancer=7, prior_lung_cancer="no").status == "ok"
    assert score("brock", smoking="former", nodule_count=3).status == "ok"
    assert score("brock", smoking="unknown").status == "ok"


def test_the_lobe_fills_a_gap_in_upper_lobe_and_must_agree_with_it():
    assert score("mayo", upper_lobe=None, lobe="Right upper lobe (RUL)").risk == score("mayo", upper_lobe=1).risk
    assert score("mayo", upper_lobe=0, lobe="RUL").status == "refused"
    assert score("mayo", upper_lobe=0, lobe="RLL").status == "ok"


def test_half_a_nodule_is_refused():
    assert score("brock", nodule_count=1.5).status == "refused"


@pytest.mark.parametrize(
    ("codes", "statuses"),
    [([0, 1, 9], "ok ok refused"), ([0, 1, 2], "flagged flagged refused"), ([1, 2], "refused refused")],
)
def test_a_stray_code_spoils_other_rows_only_if_it_may_be_another_scale(codes, statuses):
    rows = [PATIENT | {"sample_id": f"p{code}", "spiculation": code} for code in codes]
    assert [result.status for result in Scorer("mayo").score(pd.DataFrame(rows))] == statuses.split()


@pytest.mark.parametrize(
    ("name", "change", "status", "reason"),
    [
        ("brock", {"nodule_count": 99}, "refused", "nodule_count"),
        ("brock", {"nodule_count": 40}, "flagged", "nodule_count is outside"),
        ("va", {"smoking": "former", "years_since_quit": 99}, "refused", "too long for this age"),
        ("mayo", {"spiculation": "no?"}, "refused", "'no?' is not a known"),
        ("mayo", {"prior_extrathoracic_cancer": ">0"}, "refused", "'>0' is not a known"),
        ("mayo", {"Long axis (cm)": 2.0}, "flagged", "differ"),
        ("mayo", {"Long axis (cm)": 1.0}, "ok", ""),
        ("mayo", {"Short axis (mm)": 14}, "flagged", "less than the short diameter"),
        ("mayo", {"prior_lung_cancer": "NSCLC"}, "flagged", "'NSCLC' is not a known prior_lung_cancer"),
        ("mayo", {"nodule_count": "multiple"}, "flagged", "'multiple' is not a number"),
    ],
)
def test_a_doubtful_row_is_never_ok(name, change, status, reason):
    result = score(name, **{"smoking": "current"} | change)
    assert result.status == status and reason in result.reason
