"""Run with `-s` to see the figures that the manual quotes."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss

import nodulekit
from nodulekit.advice.drift import find_drift
from nodulekit.advice.next_test import next_tests
from nodulekit.schema.combination import Combination
from nodulekit.schema.study import Study
from tests.core.advice.helpers import calibration_gaps, only, rows_of

pytestmark = pytest.mark.xdist_group("advice on public cohorts")


def read(reference_data, name):
    return {path.stem: pd.read_csv(path) for path in sorted((reference_data / "data/cohorts" / name).glob("*.csv"))}


@pytest.fixture(scope="module")
def zhao(reference_data):
    return read(reference_data, "zhao_ipn")


def fitted_on(frames, ids, **study):
    return nodulekit.train(rows_of(frames, ids), config=Study(**study), validate=False).scorer


@pytest.fixture(scope="module")
def folds(zhao):
    """For each stored fold, a scorer that never saw it, and its tables."""
    sheet = zhao["samples"]
    ids = [(sheet.sample_id[sheet.fold != k], sheet.sample_id[sheet.fold == k]) for k in range(5)]
    # Under the cap too few of these patients are likely to be low to fill each bin of forecasts.
    uncapped = {"rule_out_max_risk": False}
    return [(fitted_on(zhao, others, thresholds=uncapped), rows_of(zhao, own)) for others, own in ids]


def test_the_chances_of_each_band_are_calibrated_out_of_fold(folds):
    chances, outcomes = {"low": [], "high": []}, {"low": [], "high": []}
    for scorer, frames in folds:
        card = scorer.card
        scores = {frozenset(s.modalities): scorer.score(only(frames, *s.modalities)) for s in card.thresholds}
        for has, names in enumerate(scores, 1):
            for row, risk in enumerate(scores[names].risk):
                for test, band in itertools.product(next_tests(card, Combination(has), risk), chances):
                    chances[band].append(getattr(test, f"chance_{band}"))
                    outcomes[band].append(scores[names | {test.modality}].band[row] == band)
    for band, stated in chances.items():
        table = pd.DataFrame({"stated": stated, "happened": outcomes[band]})
        print(band, len(table), table.groupby(np.digitize(stated, (0.02, 0.1, 0.3, 0.5, 0.7, 0.9))).mean().T.round(3))
        assert max(calibration_gaps(stated, outcomes[band])) < 0.04


def test_random_batches_seldom_drift_and_a_column_scaled_by_ten_does(folds):
    rng, fired, named = np.random.default_rng(0), {10: [], 30: [], 100: [], 300: []}, []
    for scorer, frames in folds:
        scores = scorer.score(frames)

        def batch(size, scores=scores):
            rows = rng.choice(len(scores), size, replace=False)
            return {name: values[rows] for name, values in scores.inputs.items()}, scores.sample_ids[:size]

        for size, found in fired.items():
            found += [bool(find_drift(scorer.card, *batch(size))) for _ in range(60)]
        for name, modality in scorer.card.modalities.items():
            for at, feature in enumerate(modality.features):
                inputs, ids = batch(30)
                inputs[name][:, at] *= 10
                named.append(any(feature.name in drift.features for drift in find_drift(scorer.card, inputs, ids)))
    print("false alarms", {size: np.mean(found) for size, found in fired.items()}, "named", sum(named), len(named))
    assert max(map(np.mean, fired.values())) <= 0.05
    assert np.mean(named) >= 0.95


def test_zhao_ipn_adapted_to_a_quarter_malignant(zhao):
    sheet = zhao["samples"].sample(frac=1, random_state=0)

    def thinned(part):
        benign = part.sample_id[part.label == 0]
        return rows_of(zhao, [*benign, *part.sample_id[part.label == 1][: len(benign) // 3]])

    parent = fitted_on(zhao, sheet.sample_id[:1000])
    local, unseen = thinned(sheet[1000:1500]), thinned(sheet[1500:])
    scorers = parent, nodulekit.adapt(parent, local).scorer, nodulekit.adapt(parent, prevalence=0.25).scorer
    y, risks = unseen["samples"].label, [scorer.score(unseen).risk for scorer in scorers]
    print(len(local["samples"]), len(y), y.mean(), [(risk.mean(), brier_score_loss(y, risk)) for risk in risks])
    before, *after = (abs(risk.mean() - y.mean()) for risk in risks)
    assert before > 0.2
    assert max(after) < 0.05


def test_brock_adapted_on_half_of_uk_nodules_is_better_on_the_other(reference_data):
    frames = read(reference_data, "uk_nodules")
    stated = {"family_history_lung_cancer": "no", "emphysema": "no", "nodule_type": "solid", "nodule_count": 1}
    reading = {"rename": {"diameter": "diameter_mm"}, "assume": stated}
    ids = frames["samples"].sample_id.sample(frac=1, random_state=0)
    local, other = rows_of(frames, ids[:500]), rows_of(frames, ids[500:])
    scorers = nodulekit.Scorer("brock"), nodulekit.adapt("brock", local, **reading).scorer
    before, after = (brier_score_loss(other["samples"].label, s.score(other, **reading).risk) for s in scorers)
    print("Brier score", before, after)
    assert after < before


def test_a_second_metabolomics_study_drifts_from_the_first(reference_data, tmp_path):
    for study in ("ST000368", "ST000369"):
        source = reference_data / f"data/metabolomics/{study}_datatable.txt"
        names, factors = (line.split("\t") for line in source.read_text().splitlines()[:2])
        rows = [f"{n},{int('Healthy' not in f)}\n" for n, f in zip(names, factors, strict=True) if "Serum" in f]
        (tmp_path / study).mkdir()
        (tmp_path / study / "metabolomics.txt").symlink_to(source)
        (tmp_path / study / "samples.csv").write_text("sample_id,label\n" + "".join(rows))
    scorer = nodulekit.train(tmp_path / "ST000368", validate=False).scorer
    [drift] = scorer.score(tmp_path / "ST000369").drift
    print(drift.message)
    assert len(drift.features) > 50
    assert scorer.score(tmp_path / "ST000368").drift == []
