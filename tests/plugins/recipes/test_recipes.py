"""Each recipe from simulated raw files, with fewer repeats. The full runs are in the benchmarks."""

import shutil

import numpy as np
import pandas as pd
import pytest

import nodulekit
from nodulekit import InputError, Study
from nodulekit.cohort.recipes import apply_recipe, departures
from nodulekit.cohort.study_file import load_study
from nodulekit.registry import registry
from nodulekit.training import requirements
from tests.plugins.recipes.helpers import RECIPES, parity_gap, shuffled, steps_of, validated_auc, with_settings
from tests.scorer_numbers import readings_held
from tests.studies import simulated_frames, write_study

FEWER = {
    "stability_selection": {"subsamples": 10},
    "forward_bic": {"splits": 4},
    "recursive_elimination": {"runs": 3, "shuffles": 2},
    "forest_importance": {"trees": 100, "mtry": 5},
    "forest": {"trees": 50},
    "network": {"epochs": 15},
    "malignancy_score": {"epochs": 1, "width": 8},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return nodulekit.simulate_study(tmp_path_factory.mktemp("recipes") / "study", 130, jobs=1)


def assembled(study, recipe, config=None):
    return nodulekit.assemble(study, config=config, recipe=recipe, jobs=1, cache=study.parent / "cache")


def quicker(study, recipe):
    config = apply_recipe(load_study(study)[0], recipe)
    modalities = {
        name: own.model_copy(update={"model": with_settings(own.model, FEWER)})
        for name, own in config.modalities.items()
    }
    return config.model_copy(update={"modalities": modalities, "folds": 3})


def changed(study, **modalities):
    config = load_study(study)[0]
    own = {name: config.modalities[name].model_copy(update=update) for name, update in modalities.items()}
    return config.model_copy(update={"modalities": config.modalities | own})


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_finds_the_signal_and_not_noise_and_its_scorer_is_its_estimators(study, recipe):
    if recipe == "haplotype-stack":
        pytest.importorskip("torch")
    cohort = assembled(study, recipe, quicker(study, recipe))
    assert validated_auc(cohort) > 0.65
    assert validated_auc(shuffled(cohort)) == pytest.approx(0.5, abs=0.13)  # 2.5 standard errors
    trained = nodulekit.train(cohort, validate=False, jobs=1)
    assert parity_gap(trained) < 1e-9
    assert trained.scorer.card.provenance.recipe == recipe
    tables = [assay.features.values for assay in cohort.assays.values()]
    assert not any(readings_held(trained.scorer, values) for values in tables if isinstance(values, np.ndarray))
    new = nodulekit.simulate_study(study.parent / recipe, 2, seed=1, jobs=1)
    assert np.isfinite(trained.scorer.score(new, jobs=1).risk).all()


def test_the_papers_repeat_counts_are_the_defaults():
    from nodulekit_learners.selection import elimination, forward, lasso

    assert set(RECIPES) <= set(registry().recipes)
    assert (lasso.StabilitySelection().subsamples, forward.ForwardBic().splits) == (1000, 100)
    assert (elimination.RecursiveElimination().runs, elimination.RecursiveElimination().shuffles) == (20, 10)
    for recipe in RECIPES:
        for name in registry().recipes[recipe].inputs:
            for step in with_settings(steps_of(recipe, name), {}):
                assert not step.parameters.keys() & FEWER.get(step.step, {}).keys()


@pytest.fixture
def tables(study, tmp_path):
    """The study's tables, with raw files that cannot be read: whatever is reported was found before them."""
    for path in (*study.glob("*.csv"), study / "study.toml"):
        shutil.copy(path, tmp_path)
    return tmp_path


def test_a_missing_modality_is_named(tmp_path):
    write_study(tmp_path, simulated_frames(20))
    with pytest.raises(InputError, match=r"(?s)needs the modality 'radiomics'.*'metabolomics'; the study has 'lab'"):
        nodulekit.train(tmp_path, recipe="radiometabolic-forest")


@pytest.mark.parametrize(
    ("recipe", "column", "message"),
    [
        ("comethylation-triage", "Mean attenuation (HU)", "needs the covariate 'clinical.mean_attenuation'"),
        ("multianalyte-bayes", "Alcohol", "clinical: has no column 'alcohol'"),
    ],
)
def test_a_missing_covariate_is_named_before_any_raw_file_is_opened(tables, recipe, column, message):
    pd.read_csv(tables / "clinical.csv").drop(columns=column).to_csv(tables / "clinical.csv", index=False)
    with pytest.raises(InputError, match=message) as raised:
        nodulekit.train(tables, recipe=recipe)
    assert len(raised.value.problems) == 1


def test_an_empty_covariate_is_a_missing_one(tables):
    sheet = pd.read_csv(tables / "clinical.csv")
    sheet.assign(**{"Age (years)": np.nan}).to_csv(tables / "clinical.csv", index=False)
    with pytest.raises(InputError, match=r"^the integrator needs the covariate 'clinical\.age'"):
        nodulekit.train(tables, recipe="comethylation-triage")


def test_a_missing_extra_is_named_before_any_raw_file_is_opened(tables, monkeypatch):
    monkeypatch.setattr(requirements, "find_spec", lambda module: None)
    with pytest.raises(InputError, match=r"^the step 'malignancy_score' needs 'torch'.*nodulekit\[transformer\]'`$"):
        nodulekit.train(tables, recipe="haplotype-stack")


def test_a_log_of_npx_is_an_error_that_check_finds(tables):
    (tables / "study.toml").write_text('[modalities.protein]\nsource = "olink.csv"\nmodel = ["log2", "logistic"]')
    (problem,), _ = nodulekit.check(tables)
    assert "'log2' cannot take 'OID90000'" in problem and "NPX" in problem


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"step": "stability_selection", "threshold": 80}, "threshold: Input should be less than 1"),
        ({"step": "forward_bic", "splits": 0}, "splits: Input should be greater"),
        ({"step": "lasso", "rule": "best"}, "'min' or '1se'"),
        ({"step": "vote", "alfa": 0.1}, "its parameters are 'alpha', 'votes'"),
    ],
)
def test_a_wrong_parameter_is_named(step, message):
    with pytest.raises(InputError, match=message):
        nodulekit.train(simulated_frames(20), config=Study(modalities={"lab": {"model": [step, "logistic"]}}))


def test_a_study_mixes_parts_of_recipes_and_is_told_so(study):
    borrowed = {"markers": {"model": ("multianalyte-bayes.markers",)}, "protein": {"model": ("impute", "svm")}}
    config = changed(study, **borrowed).model_copy(update={"integrator": "radiometabolic-forest"})
    trained = nodulekit.train(assembled(study, "routine-lasso", config), validate=False)
    card = trained.scorer.card
    assert set(card.models) == {"clinical", "markers", "protein", "routine"}
    vote = card.models["markers"].fitted["vote"]
    assert vote["candidates"] == 8
    assert {feature.name for feature in card.modalities["markers"].features} >= set(vote["kept"])
    assert card.integrator.step == "product"
    replaced = "the integrator, the model of markers, the columns of markers, the model of protein"
    assert any(warning.endswith(replaced) for warning in trained.metrics.warnings)


def test_an_option_or_a_joint_model_that_is_not_the_recipes_is_told():
    modalities = {"methylation": {"options": {"features": "sites"}}, "clinical": {}, "markers": {}}
    (warning,) = departures(apply_recipe(Study(modalities=modalities), "comethylation-triage"))
    assert warning.endswith(": the option features of methylation")
    models = {"routine": {"modalities": ["clinical", "markers"], "steps": "ensemble"}}
    (warning,) = departures(apply_recipe(Study(modalities=modalities, models=models), "routine-lasso"))
    assert warning.endswith(": the model routine")


def test_a_borrowed_model_brings_its_columns_only_to_the_same_kind_of_data():
    modalities = {
        "radiomics": {"model": "radiometabolic-forest"},
        "ct": {"model": "radiometabolic-forest.radiomics", "plugin": "radiomics"},
        "lab": {"model": "radiometabolic-forest.radiomics"},
    }
    found = apply_recipe(Study(modalities=modalities), None).modalities.values()
    assert [own.columns for own in found] == [("original_*",), ("original_*",), None]
    assert {own.model[-2:] for own in found} == {("forest_importance", "forest")}


def test_the_card_stores_the_choices_that_were_left_to_defaults():
    model = ["impute", {"step": "vote", "votes": 3}, {"step": "forest", "trees": 20}]
    frames = {name: frame for name, frame in simulated_frames(60).items() if name in ("samples", "lab")}
    card = nodulekit.train(frames, config=Study(modalities={"lab": {"model": model}}), validate=False).scorer.card
    assert [step.parameters for step in card.models["lab"].steps] == [
        {},
        {"alpha": 0.1, "votes": 3},
        {"mtry": [5, 10, 15, 20, 25, 30], "trees": 20},
    ]


def test_a_recipe_finds_its_tables_however_they_are_named_and_given(study, tmp_path):
    names = {"samples": "samples", "clinical": "clinical", "protein": "markers"}
    frames = {name: pd.read_csv(study / f"{file}.csv") for name, file in names.items()}
    nodulekit.init(folder := write_study(tmp_path / "study", frames))
    nodulekit.assemble(folder).save(tmp_path / "cohort.h5mu")
    renamed = {file: frames[name] for name, file in names.items()}
    nodulekit.init(with_markers := write_study(tmp_path / "markers", renamed))
    capitals = {name if name == "samples" else name.title(): frame for name, frame in frames.items()}
    risks = []
    sources = (frames, renamed, capitals, with_markers, write_study(tmp_path / "capitals", capitals))
    for source in (folder, *sources, tmp_path / "cohort.h5mu"):
        scorer = nodulekit.train(source, recipe="routine-lasso", validate=False).scorer
        assert scorer.card.integrator.step == "joint"
        risks.append(scorer.score(source).risk)
    np.testing.assert_allclose(risks[1:], risks[:1] * 6, atol=1e-12)


def test_features_extracted_another_way_do_not_pass_for_the_recipes(study):
    config = load_study(study)[0]
    own = {name: config.modalities[name] for name in ("clinical", "methylation")}
    cohort = assembled(study, None, config.model_copy(update={"modalities": own}))
    with pytest.raises(InputError, match=r"extracted with features = 'regions'.*needs 'comethylation'"):
        nodulekit.train(cohort, recipe="comethylation-triage")
    with pytest.raises(InputError, match="holds only what the recipe 'routine-lasso' uses"):
        nodulekit.train(assembled(study, "routine-lasso"), recipe="multianalyte-bayes")
