"""Files of SPSS, Stata and SAS, and files that hold no table."""

import gzip
import io
import pickle
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from nodulekit import InputError
from nodulekit.cohort.sheet import read_sheet
from nodulekit.tables import is_table, read_features, read_grid, read_table

FRAME = pd.DataFrame(
    {
        "id": [12345678901.0, 2, 3],
        "label": [2.0, 1, 1],
        "size": [1.5, 2.5, 999],
        "pain": [0.0, 3, 4],
        "age": [60, -1, 70],
    }
)
LABELS = {"label": {1: "1. benign", 2: "2. malignant"}, "size": {999: "not measured"}, "pain": {0: "none"}}


def write_sav(path, **options):
    pyreadstat.write_sav(FRAME, path, variable_value_labels=LABELS, missing_ranges={"age": [-1]}, **options)


def write_dta(path, **options):
    frame = FRAME.astype({"age": object}).replace({"age": {-1: "a"}})
    pyreadstat.write_dta(frame, path, variable_value_labels=LABELS, missing_user_values={"age": ["a"]}, **options)


@pytest.mark.parametrize(("name", "write"), [("t.sav", write_sav), ("t.dta", write_dta)])
def test_labels_missing_codes_and_units(name, write, tmp_path):
    write(tmp_path / name, column_labels={"size": "Largest diameter (cm)", "pain": "Pain within 5 years"})
    table = read_table(tmp_path / name)
    sheet, features = read_sheet(table), read_features(table)
    assert (list(sheet.sample_ids), sheet.labels.tolist()) == (["12345678901", "2", "3"], [1, 0, 0])
    assert is_table(tmp_path / name) and features.names[1:] == ["size (cm)", "pain", "age"]
    np.testing.assert_array_equal(features.matrix[:, 1:], [[1.5, 0, 60], [2.5, 3, np.nan], [np.nan, 4, 70]])
    assert not features.findings


def test_a_label_that_contradicts_its_variables_name_is_refused(tmp_path):
    frame = pd.DataFrame({"id": ["a"], "size_mm": [3.0]})
    pyreadstat.write_xport(frame, tmp_path / "t.xpt", column_labels={"size_mm": "Size in cm"})
    with pytest.raises(InputError, match="also given as cm"):
        read_table(tmp_path / "t.xpt")


@pytest.mark.parametrize("spelling", ["{}. {}", "{} = {}", "{} - {}", "({}) {}", "[{}] {}"])
def test_a_label_may_repeat_its_code(spelling, tmp_path):
    labels = {"x": {1: spelling.format(1, "No"), 2: spelling.format(2, "Yes")}, "y": {1: "1-5", 6: "6 - 10"}}
    frame = pd.DataFrame({"id": ["a", "b"], "x": [1.0, 2.0], "y": [1.0, 6.0]})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    table = read_table(tmp_path / "t.sav")
    assert (table.text("x"), table.text("y")) == (["No", "Yes"], ["1-5", "6 - 10"])


def test_missing_codes_of_text_and_an_empty_variable(tmp_path):
    frame = pd.DataFrame({"id": ["a", "b"], "lobe": ["X", "U"], "x": [np.nan, np.nan]})
    labels = {"lobe": {"U": "upper", "L": "lower"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", missing_ranges={"lobe": ["X"]}, variable_value_labels=labels)
    table = read_table(tmp_path / "t.sav")
    assert (table.text("lobe"), table.text("x")) == (["", "upper"], ["", ""])


def test_statas_short_floats_keep_their_digits(tmp_path):
    pd.DataFrame({"id": ["a"], "x": np.float32([1.1])}).to_stata(tmp_path / "t.dta", write_index=False)
    assert read_features(read_table(tmp_path / "t.dta")).matrix.tolist() == [[1.1]]


def test_sas_takes_its_labels_from_the_catalog_beside_it(tmp_path, monkeypatch):
    frame = pd.DataFrame({"id": ["a", "b"], "sex": [2.0, 1.0]})
    pyreadstat.write_xport(frame, tmp_path / "t.xpt", variable_format={"sex": "SEXF6."})
    (tmp_path / "formats.sas7bcat").touch()
    catalog = SimpleNamespace(value_labels={"SEXF": {1.0: "male", 2.0: "female"}})  # only SAS can write a real one
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: ({}, catalog))
    assert read_table(tmp_path / "t.xpt").text("sex") == ["female", "male"]


def test_sas_shows_a_share_as_a_percentage(tmp_path):
    frame = pd.DataFrame({"id": ["a"], "x": [0.5]})
    pyreadstat.write_xport(frame, tmp_path / "t.xpt", variable_format={"x": "PERCENT8.1"})
    assert read_features(read_table(tmp_path / "t.xpt")).matrix.tolist() == [[50]]


@pytest.mark.parametrize(("name", "write"), [("t.sav", write_sav), ("t.dta", write_dta)])
def test_a_file_that_is_cut_short_is_refused(name, write, tmp_path):
    write(tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="not a readable"):
        read_table(tmp_path / name)


@pytest.mark.parametrize("name", ["sample.sav", "sample_missing.sav", "sample.dta", "sample.sas7bdat", "sample.xpt"])
def test_pyreadstats_public_files(name, reference_data):
    table = read_table(reference_data / "data/formats/spss-stata-sas" / name)
    numbers = table.numbers(table.require("mynum")).values
    assert numbers[:3].tolist() == [1.1, 1.2, -1000.3] and np.isnan(numbers[5:]).all()
    assert table.text(table.require("mylabl"))[1] == ("Female" if name.endswith((".sav", ".dta")) else "2")


def zipped(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, "sample_id,x\na,1\n")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("t.rds", b"BZh91AY&SY", "an R data file.*write.csv"),
        ("t.csv", gzip.compress(b"X\n\0\0\0\x03\0\x04"), "an R data file"),
        ("t.csv", gzip.compress(b"sample_id,x\na,1\n"), r"add \.gz to its name"),
        ("t.pdf", b"%PDF-1.7\n\xe2\xe3", "a PDF"),
        ("t.xls", b"\r\n<html xmlns:o='urn'><table><tr><td>sample_id</td></tr></table>", "an HTML page.*save it as"),
        ("t.xls", "<TABLE><TR><TD>sample_id".encode("utf-16"), "an HTML page"),
        (
            "t.xls",
            b'<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Table>',
            "XML",
        ),
        ("t.csv", b"\x89PNG\r\n\x1a\n\0\0", "an image"),
        ("t.xlsx", zipped("t.csv"), "a zip archive; unpack"),
        ("t.docx", zipped("word/document.xml"), "a Word document"),
        ("t.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + "EncryptedPackage".encode("utf-16-le"), "password"),
        ("t.pkl", pickle.dumps([1]), "a Python pickle"),
        ("t.txt", b'[\n {"sample_id": "a"}]', "JSON"),
        ("t.csv", bytes(range(255, -1, -1)) * 4, "a binary file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("read", [read_table, read_grid])
def test_a_file_that_holds_no_table_is_named(name, content, kind, read, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=kind) as refusal:
        read(tmp_path / name)
    said = str(refusal.value).removeprefix(str(tmp_path))
    assert said.isascii() and said.isprintable() and "sample_id" not in said


@pytest.mark.parametrize(
    ("text", "mend"),
    [("Dear all\nthe table follows\n", "not a table"), ("a,61,12.5\nb,70,8\n", "add a header"), ("who,x\na,1", "ids")],
)
def test_a_table_with_no_ids_gets_the_mend_that_fits(text, mend, tmp_path):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(InputError, match=mend):
        read_features(read_table(tmp_path / "t.txt"))


def test_an_archive_that_would_unpack_without_limit_is_not_opened(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(InputError, match="another method than deflate"):
        read_table(tmp_path / "t.xlsx")
