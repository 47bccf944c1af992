import hashlib
import zipfile

import numpy as np
import pandas as pd
import pytest

from nodulekit import InputError
from tests.plugins.protein.helpers import export, frame, read, save

NPX = [[-1, -0.75, -0.5], [0, 0.25, 0.5]]
WIDE = [
    ["Study", "Olink NPX Manager"],
    ["NPX data"],
    ["Panel", "Onc(v.1)", "Neuro(v.2)", "Onc(v.1)", "Neuro", "Onc", "Neuro", "Onc", "Onc"],
    ["Assay", "IL6", "IL6", "CTRL", "Plate ID", "Plate ID", "QC Warning", "QC Warning", "Inc Ctrl"],
    ["OlinkID", "OID00001", "OID00002", "OID00003"],
    [],
    ["S1", -1, -0.75, -0.5, "P1", "P1", "Pass", "Pass", 9],
    ["S2", 0, 0.25, 0.5, "P2", "P2", "Pass", "Pass", 9],
    [],
    ["LOD", -0.9, -0.9, -0.9],
    ["Missing Data freq.", 0.5, 0, 0],
]


def deliver(path, content, checksum):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("npx.csv", content)
        archive.writestr("MD5_checksum.txt", checksum)


def deliver_whole(path):
    content = export().to_csv(index=False).encode()
    deliver(path, content, hashlib.md5(content).hexdigest())


LAYOUTS = {
    "semicolons.csv": lambda path: export().to_csv(path, sep=";", index=False),
    "commas.csv": lambda path: export().to_csv(path, sep=";", decimal=",", index=False),
    "unicode.txt": lambda path: export().to_csv(path, sep="\t", encoding="utf-16", index=False),
    "titled.csv": lambda path: path.write_text("My export\n\n" + export().to_csv(index=False) + ",,,,,,,\n\n"),
    "lower.csv.gz": lambda path: export().rename(columns=str.lower).iloc[:, ::-1].to_csv(path, index=False),
    "long.parquet": lambda path: export().to_parquet(path, row_group_size=2),
    "long.xlsx": lambda path: export().to_excel(path, index=False),
    "delivery.zip": deliver_whole,
    "wide.xlsx": lambda path: pd.DataFrame(WIDE).to_excel(path, index=False, header=False),
    "wide.csv": lambda path: pd.DataFrame(WIDE).to_csv(path, sep=";", index=False, header=False),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_features(tmp_path, name):
    LAYOUTS[name](tmp_path / name)
    features = read(tmp_path / name)
    assert (features.sample_ids, features.names) == (["S1", "S2"], ["OID00001", "OID00002", "OID00003"])
    assert features.matrix.tolist() == NPX
    assert features.censoring.tolist() == [[-1, 0, 0], [0, 0, 0]]
    assert [(c.annotations["protein"], c.scale) for c in features.columns] == [
        (p, "log2") for p in ("IL6", "IL6", "CTRL")
    ]
    assert features.batches["S1"] == "P1" and not features.findings


def test_controls_go_by_id_and_are_named(tmp_path):
    path = save(tmp_path, export(["CONTROL_SAMPLE_1", "Control 7", "CONTROL_SAMPLE_1", "Neg Ctrl", "007", "pool"]))
    features = read(path, exclude="po*")
    assert features.sample_ids == ["Control 7", "007"]
    assert "3 control sample(s): 'CONTROL_SAMPLE_1', 'Neg Ctrl', 'pool'" in features.notes[0]


def test_types_decide_where_the_file_has_them(tmp_path):
    typed = export(
        ["A", "B"],
        SampleType=["PLATE_CONTROL"] * 3 + ["SAMPLE"] * 3,
        AssayType=["ext_ctrl", "assay", "assay"] * 2,
    )
    features = read(save(tmp_path, typed))
    assert (features.sample_ids, features.names, features.matrix.tolist()) == (
        ["B"],
        ["OID00002", "OID00003"],
        [[0.25, 0.5]],
    )
    assert "1 control assay(s)" in features.notes[1]


def test_a_failure_is_missing_and_a_warning_is_kept_and_flagged(tmp_path):
    qc = ["FAIL", "Pass", "PASS", "Warning", "pass", "NA", "Fail", "Fail", "Fail"]
    features = read(save(tmp_path, export(["A", "B", "C"], QC_Warning=qc, AssayQC=["PASS", "WARN", "PASS"] * 3)))
    np.testing.assert_array_equal(features.matrix, [[np.nan, -0.75, -0.5], NPX[1], [np.nan] * 3])
    assert {(f.sample_id, f.feature, f.refuses) for f in features.findings} == {
        *((sample, None, False) for sample in "ABC"),
        *((sample, "OID00002", False) for sample in "AB"),
        ("C", None, True),
    }
    assert "4 value(s) failed QC" in features.notes[0]


def test_a_rerun_replaces_a_failed_run(tmp_path):
    features = read(save(tmp_path, export(["A", "A"], QC_Warning=["FAIL"] * 3 + ["PASS"] * 3)))
    assert features.matrix.tolist() == NPX[1:] and not features.findings


def test_wide_qc_and_lod_belong_to_their_panel_and_plate(tmp_path):
    sheet = [*WIDE[:7], ["S2", 0, 0.25, 0.5, "P2", "P2", "Fail", "Pass"]]
    sheet += [["Plate LOD", -5, -5, -5, "P1", "P1"], ["Plate LOD", 0.1, 0.1, 0.1, "P2", "P2"]]
    features = read(save(tmp_path, pd.DataFrame(sheet), header=False))
    np.testing.assert_array_equal(features.matrix, [NPX[0], [0, np.nan, 0.5]])
    assert features.censoring.tolist() == [[0, 0, 0], [-1, 0, 0]]


def concentrations(**columns):
    return export(**{"Quantified_value": 5.0, "Unit": "pg/mL"} | columns).drop(columns=["NPX", "LOD"])


def test_concentrations_are_linear_and_their_limits_stand_in(tmp_path):
    cells = ["< LLOQ", "> ULOQ", "No Data", "0.5", "7", "8"]
    features = read(save(tmp_path, concentrations(Quantified_value=cells, LLOQ=1, ULOQ=900)))
    np.testing.assert_array_equal(features.matrix, [[0.5, 900, np.nan], [0.5, 7, 8]])
    assert features.censoring.tolist() == [[-1, 1, 0], [-1, 0, 0]]
    assert {(column.unit, column.scale) for column in features.columns} == {("pg/mL", "linear")}


def test_text_in_place_of_a_value_refuses_that_sample(tmp_path):
    [finding] = read(save(tmp_path, export(NPX=[1, 2, 3, "oops", 5, 6]))).findings
    assert (finding.sample_id, finding.feature, finding.refuses) == ("S2", "OID00001", True)
    assert "row 5" in finding.message


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (export(["A", "A"]), "duplicate sample 'A'.*rows 2 and 5"),
        (export(["A", ""]), "row 7: the SampleID is empty"),
        (export(Sample_Type="CONTROL"), "every row is a control.*controls=by_id"),
        (export(Sample_Type="thing"), "unknown sample type 'thing'"),
        (export(QC_Warning="maybe"), "unknown QC result 'maybe'"),
        (export().rename(columns={"NPX": "Ct"}), "Ct values"),
        (export(Unit=["NPX"] * 3 + ["pg/mL"] * 3), "row 5: mixed scales"),
        (pd.concat([export(), concentrations(samples=["C"])]), "mixed scales"),
        (concentrations(Unit=["pg/mL"] * 3 + ["ng/mL"] * 3), "mixed scales"),
        (concentrations(Unit="blobs"), "unknown unit 'blobs'"),
        (export().iloc[:0], "no rows"),
    ],
)
def test_bad_exports_are_refused_with_the_cause(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, table))


def test_a_damaged_delivery_is_refused(tmp_path):
    deliver(tmp_path / "npx.zip", export().to_csv(index=False), "0" * 32)
    with pytest.raises(InputError, match="does not match its checksum"):
        read(tmp_path / "npx.zip")


def test_files_join_by_sample_and_never_across_scales(tmp_path):
    panels = [save(tmp_path, rows, f"{panel}.csv") for panel, rows in export().groupby("Panel")]
    joined = read(*panels)
    assert frame(joined).sort_index(axis=1).to_numpy().tolist() == NPX and not joined.findings
    with pytest.raises(InputError, match="mixed scales"):
        read(panels[0], save(tmp_path, concentrations(samples=["C"])))


def test_the_worst_of_several_qc_columns_counts(tmp_path):
    features = read(save(tmp_path, export(SampleQC="PASS", QC_Warning=["FAIL", *["PASS"] * 5])))
    assert frame(features).isna().to_numpy().tolist() == [[True, False, False], [False] * 3]


def test_concentrations_under_the_name_npx_are_refused(tmp_path):
    with pytest.raises(InputError, match="1200 is no NPX"):
        read(save(tmp_path, export(NPX=1200.0)))


def test_an_export_without_olink_ids_is_refused(tmp_path):
    with pytest.raises(InputError, match="no OlinkID column"):
        read(save(tmp_path, export().drop(columns="OlinkID")))


def test_kept_ids_that_look_like_controls_are_named(tmp_path):
    features = read(save(tmp_path, export(("S1", "NC1", "Plate1_IPC_1"), SampleType="Plasma")))
    assert list(features.sample_ids) == ["S1", "NC1"]
    assert any("took 'NC1' for patients" in note for note in features.notes)


def test_a_wide_sheet_need_not_start_at_a1(tmp_path):
    pd.DataFrame(WIDE).to_excel(tmp_path / "olink.xlsx", header=False, index=False, startrow=2, startcol=1)
    assert read(tmp_path / "olink.xlsx").matrix.tolist() == NPX[:2]
