import numpy as np

from nodulekit import Feature
from nodulekit.schema.wanted import reading_for
from nodulekit_protein.options import ProteinOptions
from nodulekit_protein.reading import extract
from tests.plugins.protein.helpers import export, read, save

NPX = Feature(name="OID00001", concept="OID00001", unit="NPX", scale="log2")


def scored(path, column):
    with reading_for((column,)):
        return extract([path], ProteinOptions())


def test_two_files_keep_their_patients(tmp_path):
    (tmp_path / "a.csv").write_text("sample_id,patient_id,CEA (ng/mL)\na,P1,2\n")
    (tmp_path / "b.csv").write_text("sample_id,patient_id,CEA (ng/L)\nb,P1,3000\n")
    features = read(tmp_path / "a.csv", tmp_path / "b.csv")
    assert (features.matrix.tolist(), features.patients) == ([[2], [3]], {"a": "P1", "b": "P1"})


def test_a_sample_has_the_worst_verdict_of_its_files(tmp_path):
    rows = export(["S1", "S2", "S3"])
    rows.loc[2, "QC_Warning"], rows.loc[5, "QC_Warning"] = "WARN", "FAIL"
    is_last = rows.OlinkID == "OID00003"
    features = read(save(tmp_path, rows[~is_last], "a.csv"), save(tmp_path, rows[is_last], "b.csv"))
    (qc,) = features.conditions.columns
    assert [qc.categories[int(level)] for level in features.conditions.matrix[:, 0]] == ["warning", "warning", "pass"]
    assert [finding.code for finding in features.findings] == ["olink-sample-warning", "olink-failed-values"]
    assert read(save(tmp_path, rows.drop(columns="QC_Warning"))).conditions is None


def test_files_that_were_judged_carry_the_scorers_marks(tmp_path):
    features = read(save(tmp_path, export()), reference_marks=["trained"], one_project=True)
    assert "trained" in features.settings["reference_marks"] and not features.findings


def test_the_card_and_not_the_other_rows_says_what_is_npx(tmp_path):
    (tmp_path / "table.csv").write_text("id,OID00001\na,2\nb,336\n")
    features = scored(tmp_path / "table.csv", NPX)
    assert features.columns[0].scale == "log2"
    (tmp_path / "table.csv").write_text("id,OID00001\na,2\n")
    assert scored(tmp_path / "table.csv", Feature(name="OID00001", concept="OID00001")).columns[0].scale == "linear"


def test_the_card_chooses_between_npx_and_concentrations(tmp_path):
    path = save(tmp_path, export(Quantified_value=7.0, Unit="pg/mL"))
    np.testing.assert_array_equal(scored(path, Feature(name="OID00001", concept="OID00001", unit="pg/mL")).matrix, 7)
    assert scored(path, NPX).matrix[0, 0] == -1
