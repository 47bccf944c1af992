"""The same values give the same risk, band and status by every route. The demo's data is simulated."""

import tempfile
import tomllib
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import nodulekit
from nodulekit.registry import registry
from nodulekit.testing.routes import as_frame, outcomes, require_one_answer, require_same_outcomes, trial_samples
from nodulekit_cli.service import create_app
from tests.plugins.fhir.helpers import bundle_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    nodulekit.train(nodulekit.simulate_study(folder / "study", 60, jobs=1), validate=False, jobs=1).save(folder)
    nodulekit.simulate_study(folder / "new", 6, seed=1, jobs=1)
    return folder


@pytest.fixture(scope="module", params=["demo", *registry().scorers])
def scorer(request):
    return nodulekit.Scorer(
        request.getfixturevalue("demo") / "scorer.onnx" if request.param == "demo" else request.param
    )


@cache
def starting_points(scorer):
    return trial_samples(scorer)


def cells_for(column):
    """Ordinary values, gaps, and values that are unusual or impossible."""
    if column.categories is not None:
        return st.sampled_from([*column.categories, None])
    if column.is_yes_no:
        return st.sampled_from([0, 1, True, None, 0.5, 7])
    typical = column.high or 10
    return st.sampled_from([None, 0, -1, 1, 5, 0.73 * typical, 1.5 * typical, 40 * typical])


@st.composite
def samples_for(draw, scorer):
    samples = []
    for number in range(draw(st.integers(2, 6))):
        modalities = {
            name: dict(cells) for name, cells in draw(st.sampled_from(starting_points(scorer)))["modalities"].items()
        }
        for _ in range(draw(st.integers(0, 3))):
            name = draw(st.sampled_from(sorted(modalities)))
            column = draw(st.sampled_from(scorer.card.modalities[name].columns))
            modalities[name][column.name] = draw(cells_for(column))
        samples.append({"sample_id": f"S{number}", "modalities": modalities})
    return samples


def require_one_answer_by_all_routes(scorer, samples, folder):
    require_one_answer(scorer, samples, folder)
    ids, expected = [sample["sample_id"] for sample in samples], outcomes(scorer.score(samples))
    frame = as_frame(scorer.card, samples)
    frame.to_excel(folder / "all.xlsx", index=False)
    client = TestClient(create_app(scorer), base_url="http://localhost")
    routes = {
        "a workbook": scorer.score(folder / "all.xlsx"),
        "each row alone": [scorer.score(frame.iloc[[row]])[0] for row in range(len(frame))],
        "FHIR": [scorer.score(bundle_of(sample, scorer.card))[0] for sample in samples],
        "HTTP": [nodulekit.Result(**client.post("/score", json=sample).json()) for sample in samples],
        "HTTP in a batch": [nodulekit.Result(**one) for one in client.post("/score/batch", json=samples).json()],
    }
    for route, results in routes.items():
        require_same_outcomes(ids, expected, outcomes(results), route)


def test_samples_of_every_status(scorer, tmp_path):
    samples = starting_points(scorer)
    assert set(scorer.score(samples).status) == {"ok", "flagged", "refused"}
    require_one_answer_by_all_routes(scorer, samples[-40:], tmp_path)


@settings(max_examples=12, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_samples(scorer, data):
    with tempfile.TemporaryDirectory() as scratch:
        require_one_answer_by_all_routes(scorer, data.draw(samples_for(scorer)), Path(scratch))


@pytest.mark.parametrize("suffix", [".csv", ".h5ad"])
def test_extracts_output_scores_as_the_raw_files_do(demo, tmp_path, suffix):
    scorer, study = nodulekit.Scorer(demo / "scorer.onnx"), nodulekit.Study.model_validate(_study_file(demo / "new"))
    for name, config in study.modalities.items():
        named = ((key, _for_first(str(value), demo / "new")) for key, value in config.options.items())
        options = {key: files[0] for key, files in named if files}
        files = [file for source in config.source for file in _for_first(source, demo / "new")]
        alone = demo / "new" / f"{name}.toml"
        alone.write_text(tomli_w.dumps({"modalities": {name: config.model_dump(mode="json", exclude_defaults=True)}}))
        raw = {result.sample_id: result for result in scorer.score(alone)}
        nodulekit.write_features(nodulekit.extract(name, files, options, scorer=scorer), tmp_path / f"{name}{suffix}")
        saved = list(scorer.score(tmp_path / f"{name}{suffix}"))
        expected = [raw.get(result.sample_id) or raw[f"{result.sample_id}A"] for result in saved]
        require_same_outcomes([result.sample_id for result in saved], outcomes(expected), outcomes(saved), name)


def _study_file(folder):
    return tomllib.loads((folder / "study.toml").read_text())


def _for_first(pattern, folder):
    """The files that a study names for its first sample."""
    return sorted(folder.glob(pattern.format(sample_id="SIM1-001A", patient_id="SIM1-001")))


def test_a_cohort_file_scores_as_its_study_does(demo, tmp_path):
    scorer = nodulekit.Scorer(demo / "scorer.onnx")
    nodulekit.assemble(demo / "study", jobs=1, cache=demo / ".cache").save(tmp_path / "cohort.h5mu")
    for own in (scorer, nodulekit.Scorer("mayo")):
        raw, saved = own.score(demo / "study", jobs=1), own.score(tmp_path / "cohort.h5mu")
        require_same_outcomes(raw.sample_ids, outcomes(raw), outcomes(saved), "the cohort file")


def test_the_demos_lobe_and_upper_lobe_must_agree_by_every_route(demo, tmp_path):
    scorer = nodulekit.Scorer(demo / "scorer.onnx")
    cells = starting_points(scorer)[0]["modalities"]["clinical"] | {"Lobe": "left_lower"}
    samples = [
        {"sample_id": f"S{upper}", "modalities": {"clinical": cells | {"upper_lobe": upper}}} for upper in (1, 0, None)
    ]
    wrong, right, filled = scorer.score(samples)
    assert wrong.status == "refused" and "disagree" in wrong.reason
    assert filled.risk == pytest.approx(right.risk, abs=1e-12)
    require_one_answer_by_all_routes(scorer, samples, tmp_path)


def test_a_ct_gives_brock_its_diameter_and_type_and_contradicts_a_wrong_one(demo, tmp_path):
    study, scorer = demo / "new", nodulekit.Scorer("brock")
    measured = nodulekit.extract(
        "radiomics", study / "ct/SIM1-001A", {"mask": study / "masks/SIM1-001A.dcm"}, scorer=scorer
    )
    assert len(measured.columns) < 12
    long, kind = (measured.matrix[0, measured.names.index(name)] for name in ("long_diameter_mm", "nodule_type"))
    patient = {"sample_id": "SIM1-001A", "age": 62, "sex": "F", "family_history_lung_cancer": 0, "emphysema": 0}
    patient |= {"upper_lobe": 1, "nodule_count": 1, "spiculation": 0}
    (tmp_path / "samples.csv").write_text("sample_id\nSIM1-001A\n")
    ct = {"source": str(study / "ct/{sample_id}"), "options": {"mask": str(study / "masks/{sample_id}.dcm")}}
    (tmp_path / "study.toml").write_text(tomli_w.dumps({"modalities": {"clinical": {}, "radiomics": ct}}))

    def score(**stated):
        pd.DataFrame([patient | stated]).to_csv(tmp_path / "clinical.csv", index=False)
        return scorer.score(tmp_path)[0]

    typed = scorer.score_one(
        patient | {"diameter_mm": long, "nodule_type": ("solid", "part_solid", "non_solid")[int(kind)]}
    )
    assert (score().risk, score().status) == (pytest.approx(typed.risk), "ok")
    assert score(diameter_mm=long + 2).risk > typed.risk
    assert "its CT" in score(diameter_mm=long / 5).reason and score(diameter_mm=long / 5).risk is None
