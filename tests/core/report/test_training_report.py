import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

import nodulekit
from nodulekit import InputError, Metrics, ModalityConfig, Recipe
from tests.core.report.helpers import FORMULA, MARKUP, page, rows, summary, table
from tests.studies import QUICK, quick, simulated_frames, write_study


def held_out(folder, frames):
    return pd.read_csv(folder / "cv-scores.csv").drop(columns="label").merge(frames["samples"], on="sample_id")


def test_metrics_are_those_of_the_score_tables(reported, frames):
    metrics, scores = Metrics.model_validate_json((reported / "metrics.json").read_text()), held_out(reported, frames)
    assert metrics.auc.value == approx(roc_auc_score(scores.label, scores.risk))
    assert metrics.brier == approx(brier_score_loss(scores.label, scores.risk))
    assert metrics.bands["low"]["benign"] == sum((scores.band == "low") & (scores.label == 0))
    assert metrics.comparators["old score"].auc.value == approx(roc_auc_score(scores.label, scores["old score"]))
    assert (metrics.samples, metrics.patients) == (len(scores), scores.patient_id.nunique())
    later = pd.read_csv(reported / "test-scores.csv")
    assert metrics.test_sets["later"].auc.value == approx(roc_auc_score(later.label, later.risk))


def test_the_summary_says_how_good_against_what_and_on_whom(reported):
    text, auc = summary(reported), json.loads((reported / "metrics.json").read_text())["auc"]
    assert f"AUC {auc['value']:.3f} (95% CI {auc['low']:.3f}" in text
    assert all(words in text for words in ("Better than old score", "size alone", "at 3 sites", "survived"))


def test_every_figure_and_table_is_also_a_file(reported):
    soup = page(reported)
    figures = {figure["id"].removeprefix("figure-") for figure in soup.find_all("figure")}
    assert figures == {file.stem for file in (reported / "report-figures").iterdir()}
    assert figures >= {"flow", "curves-comparators", "risks", "subgroups", "heat-map", "principal-components"}
    for file in (reported / "report-figures").iterdir():
        assert ElementTree.parse(file).getroot().tag.endswith("svg")
    assert all(table(reported, own["id"].removeprefix("table-")) for own in soup.select(".table"))


def test_users_text_stays_text(reported):
    soup = page(reported)
    assert MARKUP in soup.get_text() and not soup.select("[onerror], script")
    assert all(image["src"].startswith("data:") for image in soup.find_all("img"))
    drawn = "".join(ElementTree.parse(reported / "report-figures/subgroups.svg").getroot().itertext())
    assert MARKUP in drawn
    cells = [cell for file in reported.rglob("*.csv") for row in rows(file) for cell in row.values()]
    assert f"'{FORMULA}" in cells and not any(cell.startswith("=") for cell in cells)


def test_neither_page_nor_scorer_names_a_patient(reported):
    assert "CASE0x" not in (reported / "report.html").read_text(encoding="utf-8")
    assert not re.search("CASE0x|north|old score|later", (reported / "scorer.json").read_text())


def test_worker_processes_change_nothing(reported, frames):
    trained = nodulekit.train(frames, config=quick(), compare=["old score"], jobs=2)
    assert trained.scorer.content == (reported / "scorer.onnx").read_bytes()
    assert trained.metrics == Metrics.model_validate_json((reported / "metrics.json").read_text(encoding="utf-8"))


def test_table_one_describes_those_who_have_the_modality(reported, frames):
    ages = frames["lab"].merge(frames["samples"].query("split == 'train' and label == 1")).age
    lines = {row["Characteristic"]: row for row in table(reported, "characteristics")}
    assert lines["age"]["Malignant"] == "{:.4g} ({:.4g} to {:.4g})".format(*ages.quantile([0.5, 0.25, 0.75]))
    assert lines["lab"]["Malignant"].startswith(f"{len(ages)} (") and "age: missing" not in lines


def test_many_modalities_get_short_names(tmp_path):
    frames = simulated_frames(60)
    study = dict.fromkeys("abcde", frames["lab"]) | {"samples": frames["samples"]}
    nodulekit.train(study, tmp_path, config=quick(*"abcde", folds=2), jobs=1)
    assert {row["Model"] for row in table(tmp_path, "discrimination")} >= {"a", "all but c"}


def test_subgroups(reported, frames):
    scores, levels = held_out(reported, frames), {row["Level"]: row for row in table(reported, "subgroups")}
    north, early = scores[scores.site == "north"], scores[(scores.stage == "I") | (scores.label == 0)]
    assert float(levels["north"]["AUC"]) == approx(roc_auc_score(north.label, north.risk))
    assert float(levels["I"]["AUC"]) == approx(roc_auc_score(early.label, early.risk))
    assert levels["only benign"]["AUC"] == "not estimable: no malignant nodule"
    assert "over 6, up to 10" in levels


def test_a_site_left_out_is_scored_by_a_fit_without_it(reported, frames):
    sheet = frames["samples"].query("split == 'train'")
    apart = frames | {"samples": sheet.assign(split=np.where(sheet.site == "north", "test", "train"))}
    expected = nodulekit.train(apart, config=quick(), validate=False).metrics.test_sets["test"].auc.value
    [north] = (row for row in table(reported, "sites") if row["Site"] == "north")
    assert float(north["AUC, site left out"]) == approx(expected)


def test_odds_ratios_are_those_of_a_plain_fit(reported, frames):
    data = frames["lab"].merge(frames["samples"].query("split == 'train'"))
    X = data[["age", "CEA (ng/mL)", "ratio"]]
    weights = LogisticRegression(C=np.inf, tol=1e-9).fit((X - X.mean()) / X.std(ddof=0), data.label).coef_[0]
    shown = {row["Term"]: float(row["Odds ratio"]) for row in table(reported, "odds-ratios")}
    assert [shown[f"{name}, per SD"] for name in X] == approx(np.exp(weights), rel=1e-3)


def test_recipes_share_the_folds_and_one_report(plug, tmp_path):
    inputs = {name: {name: ModalityConfig(model=QUICK)} for name in ("scan", "lab")}
    plug(nodulekit_recipes=[Recipe(name=f"{name}-only", summary="", inputs=own) for name, own in inputs.items()])
    frames = simulated_frames(60)
    study = write_study(tmp_path / "study", frames | {"lab": frames["lab"][17:]})
    trained = nodulekit.train(study, tmp_path / "out", recipe=["scan-only", "lab-only"], jobs=1)
    default, lab = (pd.read_csv(tmp_path / folder / "cv-scores.csv") for folder in ("out", "out/lab-only"))
    assert len(lab) == 43 and list(lab.fold) == list(default.fold[17:])
    assert trained.metrics.comparators["recipe lab-only"].auc.value == approx(roc_auc_score(lab.label, lab.risk))
    assert "recipe scan-only" in summary(tmp_path / "out")
    alone = nodulekit.train(study, recipe=["lab-only"], validate=False)
    assert list(alone.scorer.card.modalities) == ["lab"] and not alone.recipes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"compare": "mayoo"}, "name a ready-made scorer"),
        ({"compare": "stage"}, "is not a number"),
        ({"assume": {"age": 60}}, "no scorer in this run"),
    ],
)
def test_a_bad_comparator_is_named(frames, arguments, message):
    with pytest.raises(InputError, match=message):
        nodulekit.train(frames, config=quick(), **arguments)


def test_a_tiny_study_with_no_signal_still_gets_a_report(tmp_path):
    frames = simulated_frames(16, effect=0)
    frames["samples"]["site"] = np.where(frames["samples"].label == 1, "a", "b")
    warnings = " ".join(nodulekit.train(frames, tmp_path, config=quick(), jobs=1).metrics.warnings)
    assert "Too few events" in warnings and "'site' alone predicts" in warnings
    assert "cannot support a fit" in page(tmp_path).find(id="sites").get_text()


def test_without_validation_nothing_is_drawn_and_old_figures_go(reported, tmp_path):
    study, out = write_study(tmp_path / "study", simulated_frames(60)), tmp_path / "out"
    (study / "lab.csv").write_text((study / "lab.csv").read_text() + "stranger,1,1,50\n")
    shutil.copytree(reported, out)
    code = "import sys, nodulekit; nodulekit.train(*sys.argv[1:], validate=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, study, out], capture_output=True, text=True, check=True)
    assert not {"matplotlib", "statsmodels"} & set(loaded.stdout.split())
    assert "lab.csv: ignored 1 row" in summary(out) and str(tmp_path) not in summary(out)
    assert "was not validated" in summary(out) and not list((out / "report-figures").iterdir())


def test_the_report_lists_what_a_selector_kept(tmp_path):
    config = nodulekit.Study(modalities={"lab": ModalityConfig(model=("impute", "significance", "logistic"))})
    frames = simulated_frames(200)
    nodulekit.train({name: frames[name] for name in ("samples", "lab")}, tmp_path, config=config, validate=False)
    assert table(tmp_path, "selection") == [
        {"Model": "lab", "Selector": "significance", "Kept": "1 of 3", "Features": "CEA (ng/mL)"}
    ]
