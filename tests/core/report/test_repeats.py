import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import nodulekit
from nodulekit import InputError
from nodulekit_cli.main import main
from tests.core.report.helpers import page, summary, table
from tests.studies import quick, simulated_frames, write_study


def test_repeats_are_the_runs_with_the_next_seeds(tmp_path):
    frames, config = simulated_frames(300, effect=1.4), quick("lab", folds=3)
    repeated = nodulekit.train(frames, tmp_path, config=config, repeats=3, seed=4, jobs=1)
    alone = [nodulekit.train(frames, config=config, seed=seed, jobs=1) for seed in (4, 5, 6)]
    repeats, label = repeated.metrics.repeats, frames["samples"].label
    assert repeated.scorer.content == alone[0].scorer.content and alone[0].metrics.repeats is None
    assert repeats.auc == approx([roc_auc_score(label, own.validation.scores.risk) for own in alone])
    assert list(repeats.rule_out) == [own.scorer.card.thresholds[-1].rule_out for own in alone]
    times_low = sum(own.validation.scores.band == "low" for own in alone)
    assert (repeats.always_low, repeats.ever_low) == (sum(times_low == 3), sum(times_low > 0))
    assert repeats.always_low < repeats.ever_low
    assert [int(row["splits_low"]) for row in table(tmp_path, "repeat-patients")] == list(times_low)
    assert f"Over 3 splits: AUC {min(repeats.auc):.3f} to {max(repeats.auc):.3f}" in summary(tmp_path)
    auc = table(tmp_path, "optimism")[0]
    apparent = roc_auc_score(label, repeated.scorer.score(frames).risk)
    assert (float(auc["Apparent"]), float(auc["Validated"])) == approx((apparent, np.mean(repeats.auc)))
    alone[0].save(tmp_path)
    assert not list(tmp_path.glob("report-*/repeat*"))


@pytest.mark.parametrize("folds_are_batches", [False, True])
def test_the_sheets_folds_come_first_and_stay_if_they_keep_batches_together(folds_are_batches):
    frames = simulated_frames(90)
    frames["samples"] = frames["samples"].assign(
        fold=np.arange(90) % 3, batch=np.arange(90) % (6 if folds_are_batches else 2)
    )
    splits = nodulekit.train(frames, config=quick("lab", repeats=2), jobs=1).report_data.splits
    first, second = (list(split.validation.folds) for split in splits)
    assert first == list(frames["samples"].fold.astype(str)) and len(set(second)) == 3
    assert (first == second) == folds_are_batches


def test_a_patients_nodules_stay_together():
    frames = simulated_frames(90)
    frames["samples"] = frames["samples"].assign(
        patient_id=[f"p{at // 2}" for at in range(90)], fold=np.arange(90) // 30
    )
    second = nodulekit.train(frames, config=quick("lab"), repeats=2, jobs=1).report_data.splits[1]
    assert pd.Series(second.validation.folds).groupby(frames["samples"].patient_id).nunique().max() == 1


@pytest.mark.parametrize("arguments", [{"repeats": 0}, {"repeats": 3, "validate": False}])
def test_impossible_repeats_are_refused(arguments):
    with pytest.raises(InputError, match="repeats"):
        nodulekit.train(simulated_frames(40), **arguments)


def test_the_command_takes_every_option(tmp_path, monkeypatch):
    frames = simulated_frames(60)
    study = write_study(tmp_path / "pilot", frames, 'folds = 2\n[modalities.scan]\nmodel = ["impute", "logistic"]\n')
    options = ["--name", "Lung <A>", "--repeats", "2", "--prevalence", "5%", "--subset", "margin=smooth", "--jobs", "1"]
    monkeypatch.setattr(sys, "argv", ["nodulekit", "train", str(study), "-o", str(tmp_path / "out"), *options])
    with pytest.raises(SystemExit) as stopped:
        main()
    card = nodulekit.Scorer(tmp_path / "out/scorer.onnx").card
    assert not stopped.value.code and (card.name, card.population.prevalence) == ("Lung <A>", 0.05)
    assert page(tmp_path / "out").h1.get_text().startswith("Lung <A> on pilot, ")
    assert "Over 2 splits" in summary(tmp_path / "out") and "subset margin=smooth" in summary(tmp_path / "out")
