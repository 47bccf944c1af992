import numpy as np
import pytest

import nodulekit
from nodulekit.report.audit import audit
from tests.studies import quick, simulated_frames

N = 300


def findings(study):
    cohort = nodulekit.assemble(study)
    return [check.answer for check in audit(cohort, np.full(len(cohort.sheet), np.nan)) if check.found]


def clean(seed=0):
    """With what could be mistaken for a fault: stage, many batches, rounding, one shared limit, random gaps."""
    frames, rng = simulated_frames(N, seed), np.random.default_rng(seed + 100)
    sheet, label = frames["samples"], frames["samples"].label
    sheet["site"], sheet["batch"] = rng.choice(list("ABC"), N), rng.integers(0, 40, N)
    sheet["stage"], sheet["histology"] = np.where(label, "I", ""), np.where(label, "carcinoma", "hamartoma")
    sheet["record_id"], sheet["day"] = np.argsort(np.argsort(label)), np.datetime64("2024-01-01") + rng.permutation(N)
    size = np.exp(rng.normal(1.6 + 0.6 * label, 0.35))
    frames["scan"]["width"] = np.where(rng.random(N) < 0.7, size.round(), size.round(2))
    frames["lab"]["marker"] = np.maximum(np.exp(rng.normal(1.5 * label)), 1).round(3)
    frames["lab"] = frames["lab"][rng.random(N) < 0.8]
    return frames


@pytest.mark.parametrize("seed", range(12))
def test_a_clean_cohort_raises_nothing(seed):
    assert findings(clean(seed)) == []


def test_a_clean_cohort_trains_with_no_warning():
    assert nodulekit.train(simulated_frames(N), config=quick(), jobs=1).metrics.warnings == ()


@pytest.mark.parametrize(
    ("column", "make"),
    [
        ("site", lambda y, rng: np.where(rng.random(N) < 0.25 + 0.5 * y, "A", "B")),
        ("scanner", lambda y, rng: np.where(y, "A", "B")),
        ("batch", lambda y, rng: rng.integers(0, 20, N) + 12 * y),
        ("run order", lambda y, rng: rng.normal(1.5 * y)),
        ("day", lambda y, rng: np.datetime64("2024-01-01") + (rng.integers(0, 300, N) + 200 * y)),
    ],
)
def test_a_column_that_follows_the_label(column, make):
    frames = clean()
    frames["samples"][column] = make(frames["samples"].label.to_numpy(), np.random.default_rng(1))
    [found] = findings(frames)
    assert f"the column {column!r} alone predicts" in found


def test_a_test_that_mostly_cancers_had():
    frames = simulated_frames(N)
    frames["lab"] = frames["lab"][(frames["samples"].label == 1) | (np.arange(N) % 3 == 0)]
    [found] = findings(frames)
    assert "pattern of missing modalities" in found


@pytest.mark.parametrize(("limits", "marked"), [((0.52, 0.61), True), ((0.52, 0.61), False), ((0.01, 0.7), False)])
def test_detection_limits_that_follow_the_label(limits, marked):
    frames = simulated_frames(N)
    limit, values = np.array(limits)[frames["samples"].label], np.exp(np.random.default_rng(1).normal(size=N)).round(3)
    frames["lab"]["IL6"] = [f"{'<' * marked}{a}" if v < a else str(v) for v, a in zip(values, limit, strict=True)]
    [found] = findings(frames)
    assert "detection limits" in found and "IL6" in found


def test_a_feature_that_is_too_good():
    frames = simulated_frames(N)
    frames["lab"]["biopsy"] = np.random.default_rng(1).normal(-4 * frames["samples"].label)
    [found] = findings(frames)
    assert "Too good" in found and "biopsy" in found


def test_a_site_where_the_low_band_is_unsafe():
    frames = simulated_frames(600, effect=1.5)
    label, odd = frames["samples"].label, np.arange(600) < 24
    frames["samples"] = frames["samples"].assign(
        clinic=np.where(odd, "odd", "usual"), label=np.where(odd, 1 - label, label)
    )
    warnings = nodulekit.train(frames, config=quick(), jobs=1).metrics.warnings
    assert [text for text in warnings if "where clinic is 'odd'" in text]


@pytest.mark.parametrize(
    ("cohort", "expected"),
    [
        ("zhao_ipn", "'id_series' alone predicts the label, with AUC 0.72"),
        ("cancerseek_lung", "detection limits differ"),
        ("uk_nodules", None),
        ("luna25_subset", "Empty cells follow the label"),
        ("dong_granuloma", None),
    ],
)
def test_real_cohorts(reference_data, cohort, expected):
    found = findings(reference_data / "data/cohorts" / cohort)
    assert [expected in text for text in found] == [True] * bool(expected)
