from dataclasses import replace

import numpy as np
import pytest
import tomli_w

from nodulekit import Feature, SimulatedSample, train
from nodulekit.steps import Context
from nodulekit_metabolomics.censoring import DropUndetected, HalfLod
from nodulekit_metabolomics.combat import ComBat
from nodulekit_metabolomics.simulate import simulate

NAN = np.nan


def context_for(X, **known):
    return replace(Context.for_arrays(X, np.arange(len(X)) % 2), **known)


def corrected(X, batch):
    context = context_for(X, batch=np.array(batch, str))
    return ComBat().fit(X, None, context).transform(X, context)


def test_half_lod_and_drop_undetected():
    X = np.array([[1, 0, -1, 0, 0], [0, 2, 0, 1, 0], [4, 4, 1, 1, 0], [NAN, 6, 2, 0, 5], [9, 90, 3, 1, NAN]])
    context = context_for(X)
    context = replace(context, features=(Feature(name="a", annotations={"lod": 4}), *context.features[1:]))
    filled = HalfLod().fit(X, None, context).transform(X, context)
    np.testing.assert_array_equal(filled[:, 0], [2, 2, 4, NAN, 9])
    np.testing.assert_array_equal(filled[:, 1], [2, 2, 4, 6, 90])
    np.testing.assert_array_equal(filled[:, 2:], X[:, 2:])  # a log, an indicator, and too few values to go by
    assert DropUndetected().fit(X, None, context).kept_.tolist() == [1, 2, 3]


def plain_combat(X, batch):
    """Johnson, Li and Rabinovic (2007), section 3, cell by cell."""
    groups = [batch == name for name in np.unique(batch)]
    residuals = np.vstack([X[rows] - X[rows].mean(axis=0) for rows in groups])
    sigma, result = np.sqrt((residuals**2).mean(axis=0)), np.empty_like(X)
    for rows in groups:
        z, n = ((X - X.mean(axis=0)) / sigma)[rows], rows.sum()
        gammas, deltas = z.mean(axis=0), z.var(axis=0, ddof=1)
        tau, m, s = gammas.var(ddof=1), deltas.mean(), deltas.var(ddof=1)
        for at in range(X.shape[1]):
            delta = deltas[at]
            for _ in range(100):
                gamma = (n * tau * gammas[at] + delta * gammas.mean()) / (n * tau + delta)
                delta = ((m**3 + m * s) / s + ((z[:, at] - gamma) ** 2).sum() / 2) / (n / 2 + (m**2 + 2 * s) / s - 1)
            result[rows, at] = (z[:, at] - gamma) / np.sqrt(delta) * sigma[at] + X[:, at].mean()
    return result


def test_combat_matches_the_papers_formulas():
    rng, batch = np.random.default_rng(0), np.repeat([0, 1, 2], [8, 20, 12])
    X = rng.normal(rng.normal(size=(3, 6))[batch], 1 + batch[:, None])
    np.testing.assert_allclose(corrected(X, batch), plain_combat(X, batch), atol=1e-7)


def test_combat_matches_r(reference_data):
    given, expected = (
        np.loadtxt(reference_data / "reference/statistics" / name, delimiter=",", skiprows=1)
        for name in ("batches.csv", "combat-plain.csv")
    )
    np.testing.assert_allclose(corrected(given[:, 2:], given[:, 1]), expected, atol=1e-4)


def test_combat_leaves_alone_what_it_cannot_estimate():
    batch = np.array(["a"] * 10 + ["b"] * 10 + ["lone", ""])
    X = np.random.default_rng(0).normal(5 * (batch == "b")[:, None], size=(22, 5))
    X[:10, 0], X[:9, 1], X[:, 2] = 0.1, NAN, NAN
    result = corrected(X, batch)
    np.testing.assert_array_equal(result[20:], X[20:])
    np.testing.assert_array_equal(result[:, 0], X[:, 0])
    np.testing.assert_array_equal(np.isnan(result), np.isnan(X))
    assert abs(result[:10, 3:].mean() - result[10:20, 3:].mean()) < 0.5


def test_a_step_needs_only_the_columns_behind_its_needed_outputs():
    X, y = np.array([[0, 2, 3], [0, 4, 5], [0, 6, 7], [0, 8, 9.0]] * 3), np.arange(12) % 2
    context, needed = Context.for_arrays(X, y), np.array([False, False, True])
    assert DropUndetected().fit(X, y, context).needed_inputs(3, needed[1:]).tolist() == needed.tolist()
    for step in (HalfLod(), ComBat()):
        assert step.fit(X, y, context).needed_inputs(3, needed).tolist() == needed.tolist()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, labels = tmp_path_factory.mktemp("study"), np.arange(90) % 2
    samples = [SimulatedSample(f"N{at:02}", f"P{at:02}", "", 1.2 * label) for at, label in enumerate(labels)]
    config = simulate(folder, samples, np.random.default_rng(0))["metabolomics"]
    rows = "".join(f"{s.sample_id},{s.patient_id},{label}\n" for s, label in zip(samples, labels, strict=True))
    (folder / "samples.csv").write_text("sample_id,patient_id,label\n" + rows)
    model = ["drop_undetected", "half_lod", "combat", "impute", "zscore", "logistic"]
    (folder / "study.toml").write_text(
        tomli_w.dumps({"modalities": {"metabolomics": {"source": config.source, "model": model}}})
    )
    return folder, train(folder, validate=False, jobs=1)


def test_the_exported_steps_reproduce_python(study):
    folder, trained = study
    scores = trained.scorer.score(folder, jobs=1)
    np.testing.assert_allclose(scores.risk, trained.fitted.predict(trained.cohort)["risk"], atol=1e-9)
    assert scores.risk[1::2].mean() - scores.risk[::2].mean() > 0.15
    assert not any("batch" in reason for reason in scores.reason)


def test_one_new_sample_is_corrected_or_flagged(study):
    folder, trained = study
    scores = trained.scorer.score(folder, jobs=1)
    names = [feature.name for feature in trained.scorer.card.modalities["metabolomics"].features]
    assert sum(name.startswith("Sum of") for name in names) == 12
    values = {n: float(x) for n, x in zip(names, scores.inputs["metabolomics"][0], strict=True) if not np.isnan(x)}
    known, new, unstated = (
        trained.scorer.score_one({"sample_id": "x", "batch": batch, "modalities": {"metabolomics": values}})
        for batch in (
            next(f"10000000{n}0-1" for n in (1, 2) if "P00" in (folder / f"metabolomics/batch{n}_LC.txt").read_text()),
            "new",
            None,
        )
    )
    assert known.risk == pytest.approx(scores.risk[0], abs=1e-12)
    assert new.risk == unstated.risk != known.risk
    assert new.status == unstated.status == "flagged"
    assert "batch is new" in new.reason
