"""A patient's results reach all their nodules, and a row's result does not depend on its neighbours."""

import json

import numpy as np
import pandas as pd
import pytest

import nodulekit
from nodulekit import InputError
from nodulekit.cohort.checks import training_problems
from nodulekit.features.merging import merge_features
from tests.studies import quick, simulated_frames, write_study


@pytest.fixture(scope="module")
def frames():
    frames = simulated_frames(120)
    frames["samples"]["patient_id"] = [f"P{row // 2}" for row in range(120)]
    frames["lab"] = (
        frames["lab"][::2].assign(sample_id=frames["samples"]["patient_id"]).rename(columns={"sample_id": "patient_id"})
    )
    frames["scan"]["emphysema"] = ["None", "Mild", ">2", None] * 30
    frames["scan"]["solid"] = [0, 0, 0, 0, 1] * 24
    frames["scan"]["Accession no."] = 4410020 + np.arange(120)
    frames["scan"].loc[7, "size_mm"] = -999
    return frames


@pytest.fixture(scope="module")
def scorer(frames):
    return nodulekit.train(frames, config=quick(), validate=False).scorer


def test_blood_reaches_every_nodule_with_no_sample_sheet(scorer, frames, tmp_path):
    expected = scorer.score(frames).risk
    scan = frames["scan"].merge(frames["samples"][["sample_id", "patient_id"]])
    np.testing.assert_array_equal(
        scorer.score(write_study(tmp_path, {"scan": scan, "lab": frames["lab"]})).risk, expected
    )
    wide = scan.merge(frames["lab"])
    wide.loc[1::2, list(frames["lab"])[1:]] = np.nan
    np.testing.assert_array_equal(scorer.score(wide).risk, expected)
    with pytest.raises(InputError, match="its patients match no sample"):
        scorer.score({"scan": frames["scan"], "lab": frames["lab"]})


@pytest.mark.parametrize(("table", "column"), [("scan", "patient_id"), ("samples", "Patient No"), ("samples", "MRN")])
def test_patients_are_grouped_wherever_and_however_their_column_is_written(table, column):
    frames = simulated_frames(20)
    frames[table][column] = np.arange(20) // 2
    assert nodulekit.assemble(frames).sheet.patients.tolist() == (np.arange(20) // 2).tolist()


def test_a_category_scores_the_same_alone_as_among_others(scorer, frames):
    together = scorer.score(frames["scan"][:4])
    alone = [scorer.score(frames["scan"][row : row + 1])[0] for row in range(4)]
    assert [result.risk for result in alone] == pytest.approx(together.risk, abs=1e-12)
    assert [(result.band, result.status) for result in alone] == [(result.band, result.status) for result in together]
    assert len(set(together.inputs["scan"][:3, 3])) == 3


def test_a_code_for_missing_is_never_an_ok_row(scorer, frames):
    scan = frames["scan"][:3].assign(size_mm=[-999, 8, 8], solid=[0, 9, 1])
    assert scorer.score(scan).status.tolist() == ["refused", "flagged", "ok"]


def test_a_numbered_identifier_stays_out_of_the_scorer(scorer):
    assert b"Accession" not in scorer.content


def test_a_unit_that_training_lacked_is_flagged(scorer, frames):
    assert "only one states a unit" in scorer.score(frames["scan"][:1].assign(texture="1 cm"))[0].reason


def test_results_that_were_not_used_are_mentioned(scorer, frames, tmp_path):
    cells = frames["scan"].iloc[0, 1:-1].to_dict()
    misspelt = scorer.score_one({"sample_id": "a", "modalities": {"scan": cells, "labs": {"age": 60}}})
    assert (misspelt.status, misspelt.reason) == ("flagged", "ignored the unknown modality 'labs'")
    assert "found no column of 'lab'" in scorer.score(frames["scan"].assign(years=60)).notes[0]
    assert "left out 'lab.csv'" in nodulekit.assemble(write_study(tmp_path, frames, "[modalities.scan]")).notes[0]


def test_one_odd_sample_or_an_empty_table_does_not_stop_scoring(scorer, frames, tmp_path):
    lines = [
        {"sample_id": key, "modalities": {"lab": {"CEA (ng/mL)": 1, "ratio": 5, "age": age}}}
        for key, age in (("a", [60]), ("b", 60))
    ]
    (tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert scorer.score(tmp_path / "s.jsonl").status.tolist() == ["refused", "ok"]
    sheet = frames["samples"][:2].assign(patient_id=["P0", None])
    today = write_study(tmp_path / "today", {"samples": sheet, "scan": frames["scan"][:2], "lab": frames["lab"][:0]})
    assert scorer.score(today).status.tolist() == ["ok", "ok"]


def test_a_modality_that_only_one_fold_has_still_validates():
    frames = simulated_frames(90)
    frames["samples"]["fold"] = np.arange(90) // 30
    frames["lab"] = frames["lab"][:30]
    scores = nodulekit.train(frames, config=quick(), jobs=1).validation.scores
    assert pd.notna(scores.risk).all()
    np.testing.assert_allclose(scores.risks["lab"][:30], frames["samples"]["label"][30:].mean())


def test_notes_from_many_files_are_added_up():
    notes = [["a.vcf: 3 variants dropped", "a.vcf: no normal"], ["x/b.vcf: 4 variants dropped", "x/b.vcf: 1 odd line"]]
    parts = [nodulekit.Features([str(at)], (), np.empty((1, 0)), notes=own) for at, own in enumerate(notes)]
    assert merge_features(parts).notes == ["7 variants dropped (in 2 files)", "a.vcf: no normal", "x/b.vcf: 1 odd line"]


def test_a_table_keyed_by_patient_and_nodule(scorer, frames):
    keys = {"Patient ID": ["P1", "P1", "P2"], "Nodule ID": [1, 2, 1]}
    scores = scorer.score(frames["scan"][:3].drop(columns="sample_id").assign(**keys))
    assert scores.sample_ids == ["P1/1", "P1/2", "P2/1"]
    np.testing.assert_array_equal(scores.risk, scorer.score(frames["scan"][:3]).risk)


def test_a_list_of_results_scores_under_any_file_name(tmp_path):
    rows = ["Specimen ID,Test,Result,Unit", "a,Age,62,years", "a,Albumin,4.3,g/dL", "a,Clear border,no,"]
    (tmp_path / "today.csv").write_text("\n".join(rows))
    expected = 1 / (1 + np.exp(11.02 - 0.061 * 62 - 0.202 * 43))
    assert nodulekit.Scorer("wei").score(tmp_path / "today.csv").risk == pytest.approx([expected])


def test_patient_ids_that_lost_their_zeros_are_an_error_though_longer_ones_match():
    sheet = pd.DataFrame({"sample_id": ["a", "b"], "patient_id": ["007", "107"], "label": [0, 1]})
    with pytest.raises(InputError, match="has the id '7' where samples has '007'"):
        nodulekit.assemble({"samples": sheet, "blood": pd.DataFrame({"patient_id": [7, 107], "cea": [1.5, 2.5]})})


def problems_with(name, usual, odd):
    ids = [f"s{row}" for row in range(40)]
    table = pd.DataFrame({"sample_id": ids, name: [*odd, *usual * 40][:40]})
    sheet = pd.DataFrame({"sample_id": ids, "label": [0, 1] * 20})
    return training_problems(nodulekit.assemble({"samples": sheet, "clinical": table}))


@pytest.mark.parametrize(
    ("name", "usual", "odd"),
    [
        ("Pack years", [0, 20, 45], [999]),
        ("Pack years", [0, 20, 45], [999, 888, 999, 888]),
        ("Age", [50, 61, 83], [99] * 4),
        ("Vacuole", [0, 1, 1], [9, 9]),
        ("FEV1", [2.1, 3.4, 2.8], [-1, -1]),
        ("Wall (mm)", [2.1, 3.4, 2.8], [-99] * 8),
        ("Age", [50, 61, 83], [999]),
    ],
)
def test_a_code_for_missing_is_not_learnt_from(name, usual, odd):
    [problem] = problems_with(name, usual, odd)
    assert f"column {name!r}: {odd[0]} " in problem and "sample 's0'" in problem


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ([95, 97, 98], [99] * 9),
        ([6, 7, 8], [9] * 9),
        ([0, 1, 1], [-1] * 9),
        ([200, 300, 450], [999]),
        ([1, 2, 4], [">999"] * 4),
    ],
)
def test_a_measurement_that_equals_such_a_code_is_kept(usual, odd):
    assert problems_with("x", usual, odd) == []


def test_a_table_under_patients_ids_joins_unless_one_has_several_nodules():
    sheet = pd.DataFrame({"sample_id": ["n1", "n2", "n3"], "patient_id": ["a", "b", "c"], "label": [0, 1, 0]})
    tables = {"samples": sheet, "lab": pd.DataFrame({"sample_id": ["c", "a"], "level": [3.5, 1.5]})}
    np.testing.assert_array_equal(nodulekit.assemble(tables).assays["lab"].features.values[:, 0], [1.5, np.nan, 3.5])
    with pytest.raises(InputError, match="name that column patient_id"):
        nodulekit.assemble(tables | {"samples": sheet.assign(patient_id=["a", "a", "c"])})
