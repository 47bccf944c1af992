"""Slips in the values of held-out cancers of real cohorts. Run with `-s` to see the figures."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

import nodulekit
from nodulekit.advice.drift import find_drift
from tests.core.advice.helpers import rows_of

pytestmark = pytest.mark.xdist_group("slips")

LEAST_BENIGN_LOW = {"zhao_ipn": 0.2, "uk_nodules": 0.3, "nlst": 0}


@pytest.fixture(scope="module", params=LEAST_BENIGN_LOW)
def held_out(request, reference_data):
    """The cohort's name, and for each stored fold a scorer that never saw it, its scores and its labels."""
    folder = reference_data / "data/cohorts" / request.param
    frames = {path.stem: pd.read_csv(path) for path in sorted(folder.glob("*.csv"))}
    sheet, folds = frames["samples"], []
    for fold in range(5):
        scorer = nodulekit.train(rows_of(frames, sheet.sample_id[sheet.fold != fold]), validate=False).scorer
        own = rows_of(frames, sheet.sample_id[sheet.fold == fold])
        folds.append((scorer, scorer.score(own), own["samples"].label.to_numpy() == 1))
    return request.param, folds


def slips(values, features):
    """Each column, and all together. A shifted column has its neighbour's values; text among numbers is refused."""
    numeric = np.array([feature.categories is None for feature in features])
    targets = {feature.name: np.arange(len(features)) == at for at, feature in enumerate(features)}
    for name, columns in (targets | {"all": np.ones(len(features), bool)}).items():
        for factor in (10, 100, 0.1, 0.01) if (columns & numeric).any() else ():
            yield f"{name} times {factor}", np.where(columns & numeric, values * factor, values)
        yield f"{name} blank", np.where(columns, np.nan, values)
        for step in (1, -1):
            neighbours = np.roll(np.where(numeric, values, np.inf), step, axis=1)
            yield f"{name} shifted by {step}", np.where(columns, np.where(numeric, neighbours, -1), values)


def test_no_slip_puts_more_than_three_percent_of_cancers_in_the_low_band(held_out):
    name, folds = held_out
    low, inside = defaultdict(list), defaultdict(list)
    for scorer, scores, is_cancer in folds:
        inputs = {modality: values[is_cancer] for modality, values in scores.inputs.items()}
        for modality, values in inputs.items():
            features = scorer.card.modalities[modality].features
            lowest, highest = np.array([(feature.low, feature.high) for feature in features], float).T
            for slip, altered in slips(values, features):
                low[modality, slip] += list(scorer.run(inputs | {modality: altered}, len(values))["band"] == "low")
                is_usual = (altered >= lowest) & (altered <= highest)
                inside[modality, slip] += list(is_usual[(altered != values) & ~np.isnan(values)])
    over = {slip: np.mean(bands) for slip, bands in low.items() if np.mean(bands) > 0.03}
    print(
        name, len(low), "slips; the worst:", max((np.mean(bands), slip) for slip, bands in low.items()), "over:", over
    )
    assert not {slip: share for slip, share in over.items() if not all(inside[slip])}


def test_without_slips_the_band_is_of_use_and_flags_are_rare(held_out):
    name, folds = held_out
    is_cancer = np.concatenate([labels for _, _, labels in folds])
    low = np.concatenate([scores.band == "low" for _, scores, _ in folds])
    flagged = np.concatenate([scores.status != "ok" for _, scores, _ in folds])
    print(name, "low: benign", low[~is_cancer].mean(), "cancers", low[is_cancer].mean(), "flagged", flagged.mean())
    assert low[~is_cancer].mean() > LEAST_BENIGN_LOW[name]
    assert flagged.mean() <= 0.03


def test_random_rows_and_random_patients_seldom_drift(held_out):
    rng, fired = np.random.default_rng(0), []
    for scorer, scores, _ in held_out[1]:
        patients = np.array(scores.patient_ids or scores.sample_ids)
        for share in (0.02, 0.1, 0.3, 0.6, 1):
            some = rng.choice(np.unique(patients), int(share * len(set(patients))), replace=False)
            for rows in (rng.random(len(patients)) < share, np.isin(patients, some)):
                inputs = {name: values[rows] for name, values in scores.inputs.items()}
                fired.append(bool(find_drift(scorer.card, inputs, patients[rows].tolist())))
    assert np.mean(fired) <= 0.05
