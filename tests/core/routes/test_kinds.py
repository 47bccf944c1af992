"""The ways in which routes have disagreed, each on small simulated data."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nodulekit
from nodulekit import Feature, Features, Finding, InputError, ModalityConfig, Options, Scorer, Study
from nodulekit.schema.card import CardFeature
from nodulekit.scoring.exact import ExactEncoder
from tests.embedding.patients import VALUES, sample
from tests.embedding.tools import run
from tests.studies import simulated_frames

LOGISTIC = ("impute", "logistic")
ROWS = 90


def cohort(**columns):
    rng, ids = np.random.default_rng(0), [f"s{row}" for row in range(ROWS)]
    label = np.arange(ROWS) % 2
    table = {name: make(rng, label) for name, make in columns.items()}
    return pd.DataFrame({"sample_id": ids, "label": label}), pd.DataFrame({"sample_id": ids, **table})


def fit(samples, table, name="clinical", model=LOGISTIC):
    config = Study(modalities={name: ModalityConfig(model=model)})
    return nodulekit.train({"samples": samples, name: table}, config=config, validate=False, jobs=1).scorer


def answers(yes, no):
    return lambda rng, label: np.where(rng.random(ROWS) < 0.2 + 0.6 * label, yes, no)


def sizes(rng, label):
    return np.exp(rng.normal(2.2 + 0.4 * label, 0.3)).round(1)


@pytest.mark.parametrize(
    ("trained", "header", "cell", "neighbour"),
    [
        ({"Spiculation": answers("yes", "no")}, "spiculated", 1, 9),
        ({"Spiculation": answers("+", "-")}, "Spiculation", "-", "+"),
        ({"Sex": answers("M", "F")}, "Sex", "F", 3),
        ({"grade": answers("none", "2")}, "grade", "none", "2"),
        ({"Age": lambda rng, label: rng.integers(50, 70, ROWS) + 5 * label}, "Age", 61, 0.4),
    ],
)
def test_other_rows_never_change_a_value(trained, header, cell, neighbour):
    scorer = fit(*cohort(diameter_mm=sizes, **trained))
    table = pd.DataFrame({"sample_id": list("abc"), "diameter_mm": 9.0, header: [cell, neighbour, neighbour]})
    alone, beside = scorer.score(table[:1]), scorer.score(table)
    assert not np.isnan(alone.inputs["clinical"]).any()
    assert beside[0].risk == pytest.approx(alone[0].risk, abs=1e-12)


@pytest.mark.parametrize("plugin", ["clinical", "table", "metabolomics", "protein"])
def test_files_in_two_units_merge_and_keep_their_patients(plugin, tmp_path):
    (tmp_path / "a.csv").write_text("sample_id,patient_id,CEA (ng/mL)\na,p,2\nb,p,3\n")
    (tmp_path / "b.csv").write_text("sample_id,patient_id,cea (ng/L)\nc,q,2000\nd,q,3000\n")
    features = nodulekit.extract(plugin, sorted(tmp_path.iterdir()))
    assert features.matrix.tolist() == [[2], [3], [2], [3]]
    assert features.patients == {"a": "p", "b": "p", "c": "q", "d": "q"}


def test_two_spellings_of_a_concept_merge(tmp_path):
    (tmp_path / "a.csv").write_text("sample_id,Diameter (mm),Age (years),Sex\na,12,60,M\n")
    (tmp_path / "b.csv").write_text("sample_id,gender,nodule size (cm),age (years)\nb,female,1.5,70\n")
    features = nodulekit.extract("clinical", sorted(tmp_path.iterdir()))
    assert (features.names, features.matrix.tolist()) == (
        ["Diameter (mm)", "Age (years)", "Sex"],
        [[12, 60, 0], [15, 70, 1]],
    )


def test_a_reason_names_every_offending_input():
    bad = sample(age_years=-1, diameter_mm=900, nodule_count=None, spiculation=None)
    for result in (Scorer("brock").score_one(bad), Scorer("brock").score(bad["modalities"]["clinical"] | {"id": 1})[0]):
        assert all(name in result.reason for name in ("age_years", "diameter_mm", "nodule_count", "spiculation"))


def test_findings_are_coded():
    scores = Scorer("brock").score([sample("a", smoking="never"), sample("b", diameter_mm="large")])
    assert [(f.sample_id, f.code, f.severity, f.feature) for row in (0, 1) for f in scores.findings(row)] == [
        ("a", "outside-conditions", "flag", "smoking"),
        ("b", "unreadable-cell", "refusal", "diameter_mm"),
    ]


def test_a_scorer_asks_only_for_the_columns_that_its_model_uses():
    noise = {f"x{number}": lambda rng, label: rng.normal(size=ROWS) for number in range(12)}
    samples, table = cohort(marker=lambda rng, label: rng.normal(2.5 * label), **noise)
    select = {"step": "sklearn", "estimator": "SelectKBest", "k": 2}
    scorer = fit(samples, table, "blood", (select, *LOGISTIC))
    names = [feature.name for feature in scorer.card.modalities["blood"].features]
    assert len(names) == 2 and "marker" in names
    few, every = scorer.score(table[["sample_id", *names]]), scorer.score(table)
    assert few.risk.tolist() == every.risk.tolist() and few.status.tolist() == every.status.tolist()


class TraceOptions(Options):
    weights: Path


def read_trace(files, options):
    """A line of a value, a depth and a verdict."""
    value, depth, verdict = files[0].read_text().split()
    key, values = files[0].stem, np.array([[float(value) * float(options.weights.read_text())]])
    findings = [Finding(key, f"the run is {verdict}", code=verdict)] if verdict != "fine" else []
    features = Features([key], (Feature(name="z", unit="mm"),), values, findings=findings)
    return features.with_condition(Feature(name="depth", annotations={"flag_if": "lower"}), [float(depth)])


@pytest.fixture
def traces(plug, tmp_path):
    """A scorer on an assay whose runs were often `noisy`, at a depth near 100; and a way to write studies of it."""
    plug(
        nodulekit_modalities=[
            nodulekit.Modality(
                name="trace",
                summary="A trace",
                extractor=f"{__name__}:read_trace",
                options=f"{__name__}:TraceOptions",
                model=LOGISTIC,
            )
        ]
    )

    def study(name, lines, weights="2"):
        (folder := tmp_path / name).mkdir()
        for row, line in enumerate(lines):
            (folder / f"s{row}.trace").write_text(line)
        (folder / "w").write_text(weights)
        (folder / "samples.csv").write_text("sample_id,label\n" + "".join(f"s{r},{r % 2}\n" for r in range(len(lines))))
        (folder / "study.toml").write_text('[modalities.trace]\nsource = "{sample_id}.trace"\noptions.weights = "w"\n')
        return folder

    rng = np.random.default_rng(0)
    lines = [f"{rng.normal(9 + row % 2)} {90 + row} {'noisy' if row % 4 < 1 else 'fine'}" for row in range(40)]
    return nodulekit.train(study("training", lines), validate=False, jobs=1).scorer, study


def test_findings_and_conditions_survive_every_file_that_we_write(traces, tmp_path):
    scorer, study = traces
    folder = study("new", ["9 100 fine", "9 5 fine", "9 9000 fine", "9 100 noisy", "9 100 smeared", "broken"])
    expected = ["ok", "flagged", "ok", "ok", "flagged", "refused"]
    raw = scorer.score(folder)
    assert raw.status.tolist() == expected
    assert [finding.severity for finding in raw.findings(3)] == ["note"]
    features = nodulekit.extract("trace", sorted(folder.glob("*.trace")), {"weights": folder / "w"})
    nodulekit.assemble(folder).save(tmp_path / "cohort.h5mu")
    for name in ("trace.csv", "trace.h5ad"):
        nodulekit.write_features(features, tmp_path / name)
    pd.read_csv(tmp_path / "trace.csv").to_excel(tmp_path / "resaved.xlsx", index=False)
    for name in ("trace.csv", "trace.h5ad", "cohort.h5mu", "resaved.xlsx"):
        saved = scorer.score(tmp_path / name)
        assert saved.status.tolist() == expected, name
        np.testing.assert_allclose(saved.risk, raw.risk, atol=1e-12)


def test_a_file_that_an_option_names_must_be_the_same(traces, tmp_path):
    scorer, study = traces
    assert scorer.score(study("same", ["9 100 fine"])).status.tolist() == ["ok"]
    swapped = study("swapped", ["9 100 fine"], weights="2.1")
    options = {"weights": swapped / "w"}
    nodulekit.write_features(nodulekit.extract("trace", swapped / "s0.trace", options), tmp_path / "trace.csv")
    for attempt in (
        lambda: scorer.score(swapped),
        lambda: scorer.score(tmp_path / "trace.csv"),
        lambda: nodulekit.extract("trace", swapped / "s0.trace", options, scorer=scorer),
    ):
        with pytest.raises(InputError, match="'weights' must name the very file"):
            attempt()


def test_a_scorer_trained_on_extracted_features_knows_their_settings(traces, tmp_path):
    _, study = traces

    def extracted(folder):
        features = nodulekit.extract("trace", sorted(folder.glob("*.trace")), {"weights": folder / "w"}, jobs=1)
        nodulekit.write_features(features, folder / "trace.csv")
        return folder / "trace.csv"

    extracted(tmp_path / "training")
    (tmp_path / "training/study.toml").unlink()
    scorer = nodulekit.train(tmp_path / "training", validate=False, jobs=1).scorer
    same, swapped = study("same", ["9 100 fine"]), study("swapped", ["9 100 fine"], weights="2.1")
    assert [scorer.score(data)[0].status for data in (same, extracted(same))] == ["ok", "ok"]
    assert all("other settings" in scorer.score(data)[0].reason for data in (swapped, extracted(swapped)))


def test_one_file_does_not_serve_two_patients(traces):
    scorer, study = traces
    folder = study("shared", ["9 100 fine"] * 3)
    (folder / "samples.csv").write_text("sample_id,patient_id,file\na,p,s0\nb,q,s0\nc,r,s1\nd,r,s1\n")
    (folder / "study.toml").write_text((folder / "study.toml").read_text().replace("sample_id", "file"))
    assert scorer.score(folder).status.tolist() == ["refused", "refused", "ok", "ok"]


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("brock", {"previous_diameter_mm": 3}, "growing"),
        ("brock", {"volume_mm3": 100, "previous_volume_mm3": 75}, "growing"),
        ("brock", {"VDT (days)": 200}, "growing"),
        ("brock", {"VDT": 200}, "no unit"),
        ("brock", {"Baseline diameter (mm)": 3}, "growing"),
        ("brock", {"Growth (mm)": 2}, "growing"),
        ("brock", {"interval_change": "increased"}, "growing"),
        ("brock", {"slow_growth": "yes"}, "growing"),
        ("brock", {"solid_diameter_mm": 5, "previous_solid_diameter_mm": 2}, "growing"),
        ("brock", {"mean_diameter_mm": 25}, "less than the mean"),
        ("brock", {"smoking": None, "pack_years": 0}, "never smoked"),
        ("brock", {"smoking": None, "never_smoker": 1}, "never smoked"),
        ("brock", {"Lung cancer history": 1}, "lung cancer before"),
        ("brock", {"Perifissural nodule": "Y"}, "perifissural"),
        ("brock", {"calcification_pattern": "central"}, "benignly calcified"),
        ("herder", {"nodule_type": None, "subsolid": "yes"}, "subsolid"),
        ("herder", {"nodule_type": None, "GGN": 0, "part_solid": 1}, "subsolid"),
        ("brock", {"prior_lung_cancer": "yes"}, "lung cancer before"),
        ("brock", {"perifissural": True}, "perifissural"),
        ("brock", {"location": "perifissural"}, "'perifissural'"),
        ("brock", {"prior_extrathoracic_cancer": "lung"}, "'lung'"),
        ("brock", {"New nodule": "yes"}, "new since an earlier scan"),
        ("brock", {"calcification": "popcorn"}, "calcification"),
        ("herder", {"nodule_type": "ground glass"}, "subsolid"),
        ("mayo", {"benign_calcification": 1}, "benignly calcified"),
        ("mayo", {"nodule_count": 3}, "several nodules"),
    ],
)
def test_a_formula_knows_when_it_does_not_apply(name, change, reason):
    patient = VALUES | {"sample_id": "a", "diameter_mm": 6, "nodule_type": "solid", "nodule_count": 1, "age_years": 51}
    patient |= {"smoking": "former", "prior_extrathoracic_cancer": 0, "pet_uptake": "absent", "upper_lobe": 0}
    usual, outside = (
        Scorer(name).score_one(patient | {"previous_diameter_mm": 5.5}),
        Scorer(name).score_one(patient | change),
    )
    assert (usual.band, usual.status) == ("low", "ok")
    assert (outside.band, outside.status, outside.risk) == ("intermediate", "flagged", usual.risk)
    assert reason in outside.reason


@pytest.mark.parametrize(("previous", "status"), [(11.5, "ok"), (10, "flagged")])
def test_the_doubling_time_that_extract_adds_changes_no_status(previous, status, tmp_path):
    row = VALUES | {"sample_id": "a", "previous_diameter_mm": previous, "scan_interval_days": 90}
    pd.DataFrame([row]).to_csv(tmp_path / "raw.csv", index=False)
    nodulekit.write_features(nodulekit.extract("clinical", tmp_path / "raw.csv"), tmp_path / "saved.csv")
    assert pd.read_csv(tmp_path / "saved.csv").volume_doubling_time_days[0] < 600
    assert [Scorer("brock").score(tmp_path / name)[0].status for name in ("raw.csv", "saved.csv")] == [status] * 2


def test_a_scans_nodule_type_is_a_condition_too():
    ids = {"sample_id": list("abc")}
    patient = {"age": 50, "smoking": "former", "prior_cancer": 0, "spiculation": 0, "upper_lobe": 0, "pet": "absent"}
    clinical = pd.DataFrame(ids | patient | {"nodule_type": [None, None, "solid"]})
    scan = pd.DataFrame(ids | {"long_diameter_mm": 9, "nodule_type": ["solid", "ground-glass", "part-solid"]})
    assert Scorer("herder").score({"clinical": clinical, "radiomics": scan}).status.tolist() == ["ok", "flagged", "ok"]


def test_a_diameter_that_its_volume_contradicts_is_refused():
    trained = fit(*cohort(diameter_mm=sizes))
    with_volume = fit(
        *cohort(
            diameter_mm=lambda rng, y: 8 + 4 * y + rng.random(ROWS),
            volume_mm3=lambda rng, y: 300 + 500 * y + 90 * rng.random(ROWS),
        )
    )
    for scorer in (Scorer("brock"), trained, with_volume):
        rows = [VALUES | {"sample_id": str(size), "diameter_mm": size, "volume_mm3": 14_000} for size in (30, 3)]
        assert [result.risk is None for result in scorer.score(rows)] == [False, True]


@pytest.mark.parametrize("seed", range(4))
def test_one_size_in_centimetres_is_flagged(seed):
    long = np.random.default_rng(seed).uniform(4, 26, ROWS).round(1)
    scorer = fit(*cohort(diameter_mm=lambda rng, label: long + label))
    rows = [{"sample_id": str(size), "diameter_mm": size} for size in (24, 6, 2.4)]
    assert scorer.score(rows).status.tolist() == ["ok", "ok", "flagged"]


def test_a_column_in_centimetres_is_refused_whole():
    rows = [VALUES | {"sample_id": str(size), "diameter_mm": size} for size in (0.9, 1.4, 2.2, 3.1, 4.5)]
    assert set(Scorer("brock").score(rows).status) == {"refused"}
    samples, table = cohort(diameter_mm=lambda rng, label: sizes(rng, label) / 10)
    with pytest.raises(InputError, match="in cm"):
        fit(samples, table)


def test_the_likelihood_ratio_does_not_depend_on_the_prevalence(trained):
    frames = simulated_frames()
    before, after = trained.scorer.score(frames), nodulekit.adapt(trained.scorer, prevalence=0.05).scorer.score(frames)
    np.testing.assert_allclose(after.likelihood_ratio, before.likelihood_ratio, rtol=1e-6)
    prevalence, risk = trained.scorer.card.population.prevalence, before[0].risk
    assert before[0].likelihood_ratio == pytest.approx(risk / (1 - risk) / (prevalence / (1 - prevalence)))


def test_samples_spelt_as_the_card_need_only_the_small_libraries(tmp_path):
    (tmp_path / "scorer.onnx").write_bytes(Scorer("brock").content)
    script = f"""
import sys
import lazy_loader, numpy, onnxruntime, pydantic
before = set(sys.modules)
import nodulekit
from nodulekit.schema.card import CardFeature
from nodulekit.scoring.exact import ExactEncoder
scorer = nodulekit.Scorer({str(tmp_path / "scorer.onnx")!r})
samples = {[sample("a", smoking="never"), sample("b", diameter_mm=None)]}
assert [result.status for result in scorer.score(samples)] == ["flagged", "refused"] and not scorer.verify()
assert scorer.score_one(samples[0]).reason
print(*{{name.partition(".")[0] for name in set(sys.modules) - before}} - set(sys.stdlib_module_names))
"""
    of_those_libraries = {"google", "pydantic", "pydantic_core", "annotated_types", "typing_inspection", "numpy"}
    loaded = {name for name in run(sys.executable, "-c", script).stdout.split() if not name.startswith("_sysconfig")}
    assert loaded <= {"nodulekit", "typing_extensions", *of_those_libraries}


def test_a_lobe_that_an_older_graph_does_not_compare_goes_to_the_reader():
    features = (CardFeature(name="lobe", concept="lobe"), CardFeature(name="upper_lobe", concept="upper_lobe"))
    card = nodulekit.Scorer("brock").card
    older = card.modalities["clinical"].model_copy(update={"features": features, "conditions": ()})
    sample = nodulekit.Sample(sample_id="a", modalities={"clinical": {"lobe": 1, "upper_lobe": 1}})
    _, for_the_reader = ExactEncoder(card.model_copy(update={"modalities": {"clinical": older}})).encode([sample])
    assert for_the_reader == [0]
