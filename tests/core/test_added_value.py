import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats
from sklearn.metrics import confusion_matrix, roc_auc_score

import nodulekit
from nodulekit.evaluation.added_value import net_benefit_gain
from nodulekit.stats.estimates import Scored
from nodulekit.workflows.train import prepare
from tests.benchmarks.bench_added_value import blood_adds, interacting_cohort
from tests.studies import QUICK, quick, write_study


@pytest.fixture(scope="module")
def frames():
    return interacting_cohort(0, n=240)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("added")


@pytest.fixture(scope="module")
def trained(frames, out):
    return nodulekit.train(frames, out, config=nodulekit.Study(folds=3), jobs=1)


def without(frames, name):
    return {key: frame for key, frame in frames.items() if key != name}


def test_a_refit_is_the_study_trained_without_that_table(trained, frames, out):
    smaller = nodulekit.train(without(frames, "blood"), config=nodulekit.Study(folds=3), jobs=1).validation.scores.risk
    np.testing.assert_allclose(trained.validation.refits["clinical", "ct"], smaller, atol=1e-9)
    y, risk, result = frames["samples"]["label"], trained.validation.scores.risk, trained.metrics.added_value[0]
    assert (result.is_baseline, result.added, result.to) == (True, ("blood",), ("clinical", "ct"))
    assert result.difference.value == pytest.approx(roc_auc_score(y, risk) - roc_auc_score(y, smaller))
    assert result.idi.value == pytest.approx((risk - smaller)[y == 1].mean() - (risk - smaller)[y == 0].mean())
    row = pd.read_csv(out / "report-tables/discrimination.csv", index_col="Model").loc["clinical + ct"]
    assert row["AUC"] == pytest.approx(roc_auc_score(y, smaller))
    assert row["P"] == pytest.approx(result.p)
    assert "is not shown to improve on the baseline" in (out / "report.html").read_text(encoding="utf-8")


def test_noise_adds_nothing_and_a_real_marker_does():
    assert all(blood_adds(interacting_cohort(seed, n=300)).difference.low < 0 for seed in (1, 2))
    assert blood_adds(interacting_cohort(3, blood_effect=1.5, n=300)).difference.low > 0


def test_evaluate_refits_nothing_so_tests_no_combination(trained, tmp_path):
    nodulekit.evaluate(trained.scorer, interacting_cohort(9, n=200), tmp_path)
    table = pd.read_csv(tmp_path / "report-tables/discrimination.csv")
    combinations = table[table["Group"] == "Combinations"]
    assert len(combinations) == 3
    assert combinations[["P", "The scorer's lead low"]].isna().all(axis=None)
    assert "refitted in each fold" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_stated_baseline_is_refitted_and_other_pairs_get_no_p(frames, tmp_path):
    frames = frames | {"urine": frames["blood"].assign(marker=frames["blood"]["marker"].to_numpy()[::-1])}
    config = quick("clinical", "ct", "blood", "urine", folds=2)
    trained = nodulekit.train(frames, tmp_path, config=config, baseline="ct, Blood", jobs=1)
    assert [result.to for result in trained.metrics.added_value if result.is_baseline] == [("ct", "blood")]
    p = pd.read_csv(tmp_path / "report-tables/discrimination.csv", index_col="Model")["P"]
    assert p[["ct + blood", "clinical + ct + blood"]].notna().all()
    assert np.isnan(p["clinical + ct"])


def test_a_studys_own_model_over_several_tables_is_refitted_too(frames):
    def risks(names):
        models = {"wide": {"modalities": names, "steps": QUICK}}
        config = nodulekit.Study(modalities={n: {"model": ()} for n in names}, models=models, integrator="joint")
        return nodulekit.train({name: frames[name] for name in ("samples", *names)}, config=config, jobs=1).validation

    refit = risks(("clinical", "ct", "blood")).refits["clinical", "ct"]
    np.testing.assert_allclose(refit, risks(("clinical", "ct")).scores.risk, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "is_routine"), [("CT", True), ("radiomics_expanded", True), ("ct_dna", False), ("lactate", False)]
)
def test_the_default_baseline_is_the_history_and_the_scan(frames, name, is_routine):
    plan = prepare(without(frames, "ct") | {name: frames["ct"]})[2]
    assert plan.baseline == (("clinical", name) if is_routine else ("clinical",))


@pytest.mark.parametrize(
    ("baseline", "message"), [('"pet"', "choose among"), ('["clinical", "ct", "blood"]', "has every modality")]
)
def test_a_baseline_that_cannot_be_is_refused(frames, tmp_path, baseline, message):
    with pytest.raises(nodulekit.InputError, match=message):
        nodulekit.train(write_study(tmp_path, frames, f"baseline = {baseline}"))


def test_the_gain_in_net_benefit_is_that_of_the_counts():
    rng = np.random.default_rng(0)
    y = (rng.random(500) < 0.3).astype(int)
    old, new = (scipy_stats.norm.cdf(rng.normal(shift * y - 1)) for shift in (0.5, 1.5))

    def gain(rows):
        (_, more_alarms), (_, more_found) = np.subtract(*(confusion_matrix(y[rows], r[rows] > 0.2) for r in (new, old)))
        return (more_found - more_alarms * 0.2 / 0.8) / len(rows)

    found, classes = net_benefit_gain(Scored.of(y, old), new, 0.2), [np.flatnonzero(y == k) for k in (0, 1)]
    assert found.value == pytest.approx(gain(np.arange(500)))
    draws = [gain(np.concatenate([rng.choice(rows, len(rows)) for rows in classes])) for _ in range(400)]
    assert found.se == pytest.approx(np.std(draws), rel=0.1)
