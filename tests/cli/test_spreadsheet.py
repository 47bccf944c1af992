"""One hospital spreadsheet as a study."""

import csv
import io
import json
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nodulekit
from nodulekit import InputError, Spreadsheet

CANCERS = ["Adenocarcinoma", "Non-small cell carcinoma, NOS", 'Squamous "basaloid" carcinoma']
BENIGN = ["Benign on follow-up", "Granuloma (Wegener's)", "No evidence of malignancy"]
DOUBTFUL = ["Lost to follow-up", "Probably benign", "Granuloma or carcinoma", "Atypical cells", "Not benign"]
MAPPED = {"label": "Histology", "malignant": CANCERS, "benign": BENIGN, "exclude": "Follow-up (months)"}


def clinic(rows=160, seed=0):
    rng = np.random.default_rng(seed)
    cancer = np.arange(rows) % 2
    columns = {
        "Age": rng.integers(50, 80, rows),
        "Sex": rng.choice(["M", "F"], rows),
        "Size (mm)": (rng.uniform(5, 15, rows) + 4 * cancer).round(1),
        "Histology": np.where(cancer, rng.choice(CANCERS, rows), rng.choice(BENIGN, rows)),
        "Follow-up (months)": rng.integers(3, 36, rows),
    }
    return pd.DataFrame(columns)


def workbook(frame, path):
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"Column": ["Histology"], "Meaning": ["Final diagnosis"]}).to_excel(writer, sheet_name="Key")
        pd.DataFrame([["Nodule clinic audit"]]).to_excel(writer, index=False, header=False)
        frame.to_excel(writer, index=False, startrow=2)
    return path


def printed(outcome):
    """The arguments of the command that a message ends with."""
    return shlex.split(next(line for line in outcome.err.splitlines() if line.startswith("  nodulekit ")))[1:]


def refusal(study):
    with pytest.raises(InputError) as raised:
        nodulekit.assemble(study)
    return str(raised.value)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_real_workbook_gets_to_a_report_in_two_commands(cli, reference_data):
    folder = reference_data / "data/cohorts/uk_nodules"
    sheet, *tables = (pd.read_csv(folder / f"{name}.csv", index_col=0) for name in ("samples", "clinical", "ct"))
    frame = pd.concat(tables, axis=1).assign(
        Histology=np.where(sheet.label, np.resize(CANCERS, 999), np.resize(BENIGN, 999)),
        **{"Follow-up months": np.where(sheet.label, np.nan, 24)},
    )
    first = cli("train", workbook(frame, "audit.xlsx"), "-o", "out", "--no-validate")
    second = cli(*printed(first))
    assert (first.code, second.code) == (2, 0), second.err
    assert "report.html" in second.err
    population = json.loads(Path("out/scorer.json").read_text("utf-8"))["population"]
    assert (population["samples"], population["malignant"]) == (999, 224)


def test_from_a_workbook_to_scores_evaluation_and_adaptation(cli):
    frame = clinic()
    frame.loc[:4, "Histology"] = DOUBTFUL
    first = cli("train", workbook(frame, "my audit.xlsx"), "-o", "out", "--no-validate")
    assert all(text in first.err for text in [*CANCERS, *BENIGN, *DOUBTFUL, "Follow-up (months)"])
    command = printed(first)
    assert not any(text in word for text in DOUBTFUL for word in command)
    second = cli(*command)
    assert "left out 5 row(s)" in second.err
    card = nodulekit.Scorer("out/scorer.onnx").card
    assert (card.population.samples, card.population.malignant) == (155, 78)
    assert {name: [f.name for f in own.features] for name, own in card.modalities.items()} == {
        "clinical": ["Age", "Sex"],
        "ct": ["Size (mm)"],
    }

    options = command[command.index("--label") :]
    assert cli(*printed(cli("init", "my audit.xlsx", *options)), "--no-validate").code == 0
    assert tomllib.loads(Path("study.toml").read_text("utf-8"))["table"]["modalities"]["ct"] == ["Size (mm)"]
    new = workbook(clinic(seed=1), "new.xlsx")
    clinic(seed=1).assign(**{"Hospital No": [f"H{row}" for row in range(160)]}).to_csv("named.csv", index=False)
    numbered, named = (
        list(csv.DictReader(io.StringIO(cli("score", scorer, table).out)))
        for scorer, table in (("out/scorer.onnx", new), ("results/scorer.onnx", "named.csv"))
    )
    assert [row["risk"] for row in numbered] == [row["risk"] for row in named]
    assert (numbered[0]["sample_id"], named[0]["sample_id"]) == ("1", "H0")

    asked = cli("evaluate", "out/scorer.onnx", new, "-o", "checked", "--compare", "Follow-up (months)")
    evaluated = cli(*printed(asked))
    assert evaluated.code == 0, evaluated.err
    assert "Follow-up (months)" in Path("checked/report-tables/discrimination.csv").read_text("utf-8")
    assert cli("adapt", "out/scorer.onnx", new, "-o", "adapted.onnx", *options).code == 0


def test_a_published_formula_is_compared_on_the_same_table():
    frame = clinic().assign(Smoking="never", Spiculation="no", Lobe="RUL", **{"Prior cancer": "no"})
    evaluated = nodulekit.evaluate("mayo", Spreadsheet(frame, **MAPPED), compare="mayo")
    assert np.isfinite(evaluated.scores.risk).all()


def test_check_leads_to_train(cli):
    clinic().to_csv("t.csv", index=False)
    command = printed(cli("check", "t.csv"))
    assert command[:2] == ["train", "t.csv"]
    assert printed(cli("check", "t.csv", *command[4:]))[0] == "train"


@pytest.mark.parametrize(("header", "values"), [("Outcome", [1, 2]), ("Benign", ["yes", "no"]), ("Group", ["A", "B"])])
def test_codes_are_never_presumed(header, values):
    frame = clinic()[["Age", "Sex"]].assign(**{header: values * 80})
    assert "malignant=['VALUE,...']" in refusal(Spreadsheet(frame, label=header))
    cohort = nodulekit.assemble(Spreadsheet(frame, label=header, malignant=values[1], benign=values[0]))
    assert cohort.sheet.labels.tolist() == [0, 1] * 80


@pytest.mark.parametrize(
    ("value", "proposal"),
    [
        ("Atypical carcinoid", "malignant"),
        ("Malignant (no histology)", "malignant"),
        ("Non-caseating granuloma", "benign"),
        ("Non-malignant", "benign"),
        ("Stable at 24 months", "benign"),
        ("No growth at 2 years", "benign"),
        ("Squamous cell ca", "malignant"),
        ("No growth at 3 months", "left out"),
        ("Stable at 3 months", "left out"),
        ("Malignancy not excluded", "left out"),
        ("Non-diagnostic", "left out"),
        ("Scar carcinoma", "left out"),
        ("Benign?", "left out"),
    ],
)
def test_only_a_value_that_leaves_no_doubt_is_proposed(value, proposal):
    frame = clinic()
    frame.loc[0, "Histology"] = value
    [line] = [line for line in refusal(frame).splitlines() if line.endswith(f"  {value}")]
    assert line.strip().startswith(proposal)


def test_the_rest_is_never_benign():
    assert "benign=['" in refusal(Spreadsheet(clinic(), **MAPPED | {"benign": ()}))
    assert "both malignant and benign" in refusal(Spreadsheet(clinic(), **MAPPED | {"benign": CANCERS[0]}))


def test_a_misspelt_value_does_not_cost_its_cancers():
    misspelt = ["Adenocarcinom", *CANCERS[1:]]
    assert "No row has 'Adenocarcinom'" in refusal(Spreadsheet(clinic(), **MAPPED | {"malignant": misspelt}))
    assert len(nodulekit.assemble(Spreadsheet(clinic(), **MAPPED | {"malignant": misspelt + CANCERS})).sheet) == 160


def test_stacked_frames_are_numbered():
    cohort = nodulekit.assemble(Spreadsheet(pd.concat([clinic(), clinic(seed=1)]), **MAPPED))
    assert list(cohort.sheet.sample_ids) == [str(row) for row in range(1, 321)]


def test_an_index_may_name_the_patients():
    frame = clinic().set_axis(pd.Index([f"H{row // 2}" for row in range(160)], name="Hospital No"))
    assert len(set(nodulekit.assemble(Spreadsheet(frame, **MAPPED)).sheet.patients)) == 80


def test_markers_alone_are_scored_without_ids():
    labels = np.arange(60) % 2
    markers = pd.DataFrame(np.random.default_rng(0).random((60, 2)) + labels[:, None] / 3, columns=["IL6", "IL8"])
    nodulekit.train(markers.add_prefix("protein.").assign(label=labels), "out", validate=False, jobs=1)
    markers.to_csv("plain.csv", index=False)
    markers.add_prefix("protein.").to_csv("prefixed.csv", index=False)
    plain, prefixed = map(nodulekit.Scorer("out/scorer.onnx").score, ("plain.csv", "prefixed.csv"))
    assert np.isfinite(plain.risk).all()
    assert plain.risk.tolist() == prefixed.risk.tolist()


def test_a_list_may_hold_values_with_commas():
    cohort = nodulekit.assemble(Spreadsheet(clinic(), **MAPPED | {"malignant": ",".join(CANCERS).lower()}))
    assert cohort.sheet.labels.tolist() == [0, 1] * 80


@pytest.mark.parametrize(
    ("header", "if_benign", "if_malignant"),
    [
        ("pTNM", ["x", "y"], ["x", "y"]),
        ("OS_months", [3, 9], [4, 9]),
        ("DateOfSurgery", [None, "2020-01-02"], ["2021-03-04", None]),
        ("Group", ["none", "none"], ["IA", "IIB"]),
        ("Nodes taken", [None, None], [3, 8]),
        ("Referred", ["no", "no", "no", "no"], ["yes", "yes", "yes", "no"]),
        ("Visits", [5, 6], [1, 2]),
        ("Age at death", [70, 80], [70, 80]),
        ("Months followed", [3, 9], [3, 9]),
        ("EGFR", [None], ["mutated", "wild type", None, None, None, None, None, None]),
    ],
)
def test_a_late_column_stops_training_until_it_is_excluded_or_confirmed(header, if_benign, if_malignant):
    frame = clinic().assign(
        **{header: np.ravel([np.resize(np.array(own, object), 80) for own in (if_benign, if_malignant)], "F")}
    )
    assert repr(header) in refusal(Spreadsheet(frame, **MAPPED))
    nodulekit.assemble(Spreadsheet(frame, **MAPPED, confirm=header))
    cohort = nodulekit.assemble(Spreadsheet(frame, **MAPPED | {"exclude": [header, MAPPED["exclude"]]}))
    assert not any(header in assay.features.names for assay in cohort.assays.values())


def test_excluding_a_late_column_brings_no_other_to_light(cli):
    rng = np.random.default_rng(0)
    is_filled = (np.arange(160) % 2 == 0) | (rng.random(160) < 0.3)
    names = ["Follow-up (months)", "Visits", "Letters", "Calls"]
    frame = clinic().assign(**{name: np.where(is_filled, rng.integers(1, 30, 160), np.nan) for name in names})
    frame.to_csv("t.csv", index=False)
    assert cli("check", "t.csv", *printed(cli("check", "t.csv"))[4:]).code == 0


def test_the_first_message_lists_the_cells_to_correct_and_ends_with_the_command(cli):
    frame = clinic().astype(object)
    frame.loc[3, "Size (mm)"], frame.loc[4, "Age"], frame.loc[5, "Follow-up (months)"] = "approx 6", 999, "about 3"
    first = cli("train", workbook(frame, "audit.xlsx"), "-o", "out")
    assert "row 7, column 'Size (mm)': 'approx 6'" in first.err
    assert "999 is infinite or impossible (data row '5')" in first.err
    assert "about 3" not in first.err
    assert first.err.splitlines()[-1].startswith("  nodulekit train audit.xlsx")


@pytest.mark.parametrize("header", ["Hospital No", "Pt"])
def test_an_empty_hospital_number_does_not_cost_the_grouping(header):
    frame = clinic().assign(**{header: [f"H{row // 2}" for row in range(160)]})
    assert f"the table: took the patients from {header!r}" in nodulekit.assemble(Spreadsheet(frame, **MAPPED)).notes
    frame.loc[7, header] = None
    assert "give every nodule its patient" in refusal(Spreadsheet(frame, **MAPPED))


def test_anndata_needs_no_extraction(cli):
    Path("x.h5ad").write_bytes(b"\x89HDF\r\n\x1a\n")
    assert "give the file itself to `score`" in cli("extract", "protein", "x.h5ad").err


def test_columns_are_sorted_and_what_identifies_is_left_out():
    rng, rows = np.random.default_rng(0), np.arange(160)
    numbers = ["Age at diagnosis", "CEA (ng/mL)", "original_glcm_Idm", "protein.IL6", "Marker X"]
    frame = (
        clinic()
        .drop(columns="Age")
        .assign(
            **{name: rng.uniform(40, 80, 160).round(2) for name in numbers},
            **{"Previous surgery": rng.choice(["yes", "no"], 160), "Hospital number": rows // 2, "No.": rows + 1},
            Site=rng.choice(["RUL", "LLL"], 160),
            Surname=rng.choice(["Ash", "Birch"], 160),
            Centre=rng.choice(["A", "B"], 160),
            Findings=[f"seen on day {row}" for row in rows],
            fold=rows // 32,
        )
    )
    cohort = nodulekit.assemble(Spreadsheet(frame, **MAPPED))
    assert {name: assay.features.names for name, assay in cohort.assays.items()} == {
        "blood": ["CEA (ng/mL)"],
        "clinical": ["Sex", "Age at diagnosis", "Previous surgery"],
        "ct": ["Size (mm)", "Lobe", "upper_lobe"],
        "other": ["Marker X"],
        "protein": ["IL6"],
        "radiomics": ["original_glcm_Idm"],
    }
    assert set(cohort.sheet.columns) == {"patient_id", "site", "fold"}
    assert len(set(cohort.sheet.patients)) == 80


def test_in_a_folder_a_late_column_is_a_warning():
    frame = clinic().rename_axis("sample_id")
    study = {"samples": frame[[]].assign(label=[0, 1] * 80), "clinical": frame.drop(columns="Histology")}
    problems, notes = nodulekit.check(study)
    assert not problems
    assert any("Follow-up (months)" in note for note in notes)


@pytest.mark.parametrize(
    ("name", "content", "kind"), [("clinical.rds", b"\x1f\x8b", "R data"), ("lab.pdf", b"%PDF-1.7", "PDF")]
)
def test_a_file_that_is_no_table_is_named(tmp_path, name, content, kind):
    (tmp_path / "samples.csv").write_text("sample_id,label\na,0\nb,1\n")
    (tmp_path / name).write_bytes(content)
    assert kind in refusal(tmp_path)
    assert "sample_id" not in refusal(tmp_path)
    assert kind in refusal(tmp_path / name)
