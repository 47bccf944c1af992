import json
import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import pytest

import nodulekit
from nodulekit import InputError, Sample, Scorer
from nodulekit.export.scorer_file import with_card
from tests.studies import quick, simulated_frames, write_study

SCAN = {"size_mm": 9.0, "margin": "smooth", "texture": 0.2}
LAB = {"CEA (ng/mL)": 1.5, "ratio": 5.0, "age": 61}


def one(trained, **modalities):
    return trained.scorer.score_one({"sample_id": "a", "modalities": modalities})


BARE = """
import itertools, json, os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
inputs = {name: np.array(rows) for name, rows in json.load(sys.stdin).items()}
patterns = itertools.product([1, np.nan], repeat=len(inputs))
feeds = ({name: rows * keep for (name, rows), keep in zip(inputs.items(), pattern)} for pattern in patterns)
print(json.dumps([session.run(["risk"], feed)[0].tolist() for feed in feeds]))
assert "nodulekit" not in sys.modules
"""


def test_bare_onnxruntime_matches_the_estimators_for_every_pattern(trained, tmp_path):
    (tmp_path / "s.onnx").write_bytes(trained.scorer.content)
    frames, inputs = simulated_frames(50, seed=3), {}
    for name, modality in trained.scorer.card.modalities.items():
        columns = [frames[name][f.name].map(f.categories.index if f.categories else float) for f in modality.features]
        inputs[name] = np.column_stack(columns).tolist()
    bare = subprocess.run(
        [sys.executable, "-c", BARE, tmp_path / "s.onnx"],
        input=json.dumps(inputs),
        capture_output=True,
        text=True,
    )
    cohort, rows = nodulekit.assemble(frames), np.arange(50)
    patterns = [{}, {"lab": rows}, {"scan": rows}, {"lab": rows, "scan": rows}]
    expected = [trained.fitted.predict(cohort, hidden)["risk"] for hidden in patterns]
    np.testing.assert_allclose(json.loads(bare.stdout), expected, rtol=0, atol=1e-9)
    assert bare.stderr == ""


def test_the_file_is_standard_onnx_with_a_replaceable_last_stage(trained):
    model = onnx.load_from_string(trained.scorer.content)
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == 10
    assert {(opset.domain, opset.version) for opset in model.opset_import} == {("", 21), ("ai.onnx.ml", 5)}
    assert [value.name for value in model.graph.input] == ["scan", "lab"]
    assert {tensor.name for tensor in model.graph.initializer} == {"calibration", "thresholds"}


def test_the_file_holds_no_id_name_value_or_path(tmp_path):
    frames = simulated_frames(90)
    frames["lab"]["name"] = [f"Person{row}" for row in range(90)]
    frames["scan"].loc[0, "margin"] = "rare disease"
    content = nodulekit.train(write_study(tmp_path, frames), validate=False).scorer.content
    for secret in (
        b"CASE",
        b"Person",
        b"rare disease",
        str(tmp_path).encode(),
        b"/work",
        sys.prefix.encode(),
    ):
        assert secret not in content
    for value in np.concatenate([frames["lab"].iloc[:, 1:4].to_numpy().ravel(), frames["scan"]["texture"]]):
        assert value.tobytes() not in content
        assert repr(float(value))[:12].encode() not in content


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({}, "ok", ""),
        ({"ratio": np.inf}, "refused", "ratio is infinite"),
        ({"ratio": "-inf"}, "refused", "ratio is infinite"),
        ({"CEA (ng/mL)": -1}, "refused", "CEA (ng/mL) is infinite or physically impossible"),
        ({"ratio": "see note"}, "refused", "'see note' is not a number"),
        ({"age": 610}, "flagged", "age is far outside the training range"),
        ({"age": -5}, "flagged", "negative values"),
        ({"CEA (ng/mL)": 1e5}, "flagged", "far outside"),
        ({"age": None}, "flagged", "age is missing"),
        ({"age": None, "ratio": None}, "flagged", "most values are missing"),
    ],
)
def test_guards(trained, change, status, cause):
    result = one(trained, scan=SCAN, lab=LAB | change)
    assert result.status == status
    assert cause in result.reason
    assert (result.risk is None) == (result.band is None) == (status == "refused")


@pytest.mark.parametrize("code", [-1, 2, 0.5])
def test_the_graph_itself_flags_an_unseen_category(trained, code):
    assert trained.scorer.run({"scan": np.array([[9, code, 0.2]])}, 1)["status"].tolist() == ["flagged"]


def test_an_unseen_category_or_a_missing_column_is_flagged_and_no_modality_is_refused(trained):
    assert "margin has a category unseen" in one(trained, scan=SCAN | {"margin": "lobulated"}).reason
    assert "missing column 'texture'" in one(trained, scan={"size_mm": 9, "margin": "smooth"}).reason
    assert one(trained).status == one(trained, scan={"colour": 3}, lab=LAB).status == "refused"


def test_a_column_that_had_gaps_in_training_is_still_flagged_when_the_table_lacks_it():
    frames = simulated_frames(80)
    frames["lab"].loc[::4, "age"] = np.nan
    scorer = nodulekit.train(frames, config=quick(), validate=False).scorer
    assert scorer.score(frames["lab"])[0].status == "ok"
    assert set(scorer.score(frames["lab"].drop(columns="age")).status) == {"flagged"}


def test_other_spellings_and_units_give_the_same_risk(trained):
    spelt = {"Size (cm)": "0,9", "MARGIN": " Smooth", "texture": "0,2"}
    result = one(trained, Scan=spelt, lab={"cea [pg/ml]": 1500, "Ratio": 5, "Age": 61})
    assert (result.status, result.risk) == ("ok", pytest.approx(one(trained, scan=SCAN, lab=LAB).risk))
    assert one(trained, lab={"CEA (nmol/L)": 1.5, "ratio": 5, "age": 61}).status == "refused"


def test_every_kind_of_input_gives_the_same_scores(trained, tmp_path):
    frames = simulated_frames(12, seed=5)
    expected = trained.scorer.score(write_study(tmp_path / "study", frames))
    wide = frames["scan"].merge(frames["lab"])
    rows = {name: frames[name].set_index("sample_id").to_dict("index") for name in ("scan", "lab")}
    samples = [Sample(sample_id=key, modalities={name: rows[name][key] for name in rows}) for key in wide.sample_id]
    wide.to_excel(tmp_path / "today.xlsx", index=False)
    (tmp_path / "s.jsonl").write_text("\n".join(sample.model_dump_json() for sample in samples))
    (tmp_path / "s.json").write_text(json.dumps([sample.model_dump() for sample in samples], indent=2))
    nodulekit.assemble(frames).save(tmp_path / "c.h5mu")
    no_sheet = write_study(tmp_path / "bare", {name: frames[name] for name in rows})
    prefixed = wide.rename(columns={"age": "lab.age"})
    for data in (
        wide,
        prefixed,
        samples,
        no_sheet,
        *(tmp_path / f for f in ("today.xlsx", "s.jsonl", "s.json", "c.h5mu")),
    ):
        scores = trained.scorer.score(data)
        assert list(scores.sample_ids) == list(expected.sample_ids)
        np.testing.assert_allclose(scores.risk, expected.risk, atol=1e-12)


def test_one_bad_row_does_not_stop_the_rest(trained):
    table = simulated_frames(3, seed=5)["lab"]
    expected = trained.scorer.score(table)
    scores = trained.scorer.score(table.assign(age=["pending", *table["age"][1:].astype(str)]))
    assert (scores[0].status, scores[0].risks) == ("refused", {"scan": None, "lab": None})
    assert list(scores)[1:] == list(expected)[1:]


def test_an_assumption_fills_only_missing_cells_and_flags_them(trained):
    table = pd.DataFrame([SCAN, SCAN | {"margin": None}, SCAN | {"margin": "spiculated"}]).rename(
        columns={"texture": "t"}
    )
    scores = trained.scorer.score(table, assume={"margin": "spiculated"}, rename={"t": "texture"})
    assert scores.status.tolist() == ["ok", "flagged", "ok"]
    assert scores.risk[0] != scores.risk[1] == scores.risk[2]
    with pytest.raises(InputError, match="cannot assume colour"):
        trained.scorer.score(table, assume={"colour": "red"})


def test_input_with_nothing_to_score_is_an_error(trained):
    with pytest.raises(InputError, match="has none of the scorer's columns"):
        trained.scorer.score(pd.DataFrame({"sample_id": ["a"], "height": [1]}))


@pytest.mark.parametrize(("n", "width"), [(80, 3), (80, 3000), (1000, 40)])
def test_few_ordinary_rows_are_flagged_however_many_features_there_are(n, width):
    rng = np.random.default_rng(width)

    def frames(rows):
        tails = {"normal": rng.normal(2, 1, (rows, width)), "skewed": rng.lognormal(0, 1.5, (rows, width))}
        tables = {name: pd.DataFrame(values).add_prefix(name) for name, values in tails.items()}
        return {"samples": pd.DataFrame({"label": np.arange(rows) % 2}), **tables}

    scorer = nodulekit.train(frames(n), config=quick("normal", "skewed"), validate=False).scorer
    assert (scorer.score(frames(600)).status != "ok").mean() <= 0.03


def resaved(content, change):
    model = onnx.load_from_string(content)
    change(model)
    return model.SerializeToString()


def newer(model):
    model.metadata_props[0].value = model.metadata_props[0].value.replace('"format_version":1', '"format_version":7')


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: content[:-90], "truncated|checksum"),
        (lambda content: b"sample_id,risk\n", "another kind of file"),
        (
            lambda content: resaved(content, lambda m: m.ClearField("metadata_props")),
            "not a nodulekit scorer",
        ),
        (lambda content: resaved(content, newer), "format version 7, newer"),
        (lambda content: content.replace(b"spiculated", b"spiculatex"), "checksum is wrong"),
    ],
)
def test_a_damaged_foreign_or_newer_scorer_names_the_cause(trained, damage, cause):
    with pytest.raises(InputError, match=cause):
        Scorer(damage(trained.scorer.content))


def test_verify_notices_a_runtime_that_differs_from_the_vectors(trained):
    assert trained.scorer.verify() == []
    assert set(trained.scorer.card.test_vectors.outputs["status"]) == {"ok", "flagged", "refused"}
    card = trained.scorer.card.model_copy(deep=True)
    card.test_vectors.outputs["risk"][0] += 1e-7
    scorer = Scorer(with_card(onnx.load_from_string(trained.scorer.content), card))
    with pytest.raises(InputError, match="does not reproduce the scorer's test vectors"):
        scorer.score_one({"sample_id": "a"})
    (fault,) = scorer.verify()
    assert "the output risk" in fault


def test_extracted_features_score_alike_as_csv_and_as_anndata(trained, tmp_path):
    simulated_frames(6, seed=3)["lab"].to_csv(tmp_path / "today.csv", index=False)
    command = [sys.executable, "-m", "nodulekit_cli", "extract", "table", "today.csv", "-o", "today.h5ad"]
    subprocess.run(command, cwd=tmp_path, check=True)
    as_csv, as_anndata = (trained.scorer.score(tmp_path / f"today.{suffix}") for suffix in ("csv", "h5ad"))
    assert np.isfinite(as_csv.risk).all()
    assert list(as_anndata) == list(as_csv)
