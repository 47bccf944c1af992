import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodulekit import InputError
from nodulekit.files import read_bytes
from nodulekit.tables import as_table, parse_table, read_features, read_table, write_csv

CLEAN = "sample_id,age,sex,CEA (µg/L)\n007,61,Male,1200.5\nSample#1,70,Female,2.25\nÖ39,55,Male,\n"
IDS = ["007", "Sample#1", "Ö39"]
VALUES = [[61, 1, 1200.5], [70, 0, 2.25], [55, 1, np.nan]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

AS_SAVED = {
    "clean": CLEAN.encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "semicolons and decimal commas": SEMICOLONS.encode(),
    "thousands points": SEMICOLONS.replace("1200", "1.200").encode(),
    "thousands spaces": SEMICOLONS.replace("1200", "1\xa0200").encode(),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"').encode(),
    "byte-order mark and Windows line ends": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "Windows code page": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": f"Nodule study, 2026\n\n{CLEAN}".encode(),
    "title with separators": f"Nodule study,,,\n,,,\n{CLEAN}".encode(),
    "separator line": f"sep=;\n{SEMICOLONS}".encode(),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,\n").encode(),
    "stray spaces": CLEAN.replace(",", " , ").encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").encode(),
    "trailing separator on the header alone": CLEAN.replace("\n", ",\n", 1).encode(),
    "trailing separator on the rows alone": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1).encode(),
    "footnotes with commas": f"{CLEAN}Source: PACS\nMeasured by one reader, in 2026\n".encode(),
    "two files joined": CLEAN.replace("Ö39", CLEAN.splitlines()[0] + "\nÖ39").encode(),
    "units above the header": (",,,µg/L\n" + CLEAN.replace(" (µg/L)", "")).encode(),
    "units below the data": (CLEAN.replace(" (µg/L)", "") + "Unit,,,µg/L\n").encode(),
    "a row of labels": CLEAN.replace(" (µg/L)\n", "\nSample ID,Age,Sex,Serum CEA (µg/L)\n").encode(),
    "letter case": CLEAN.replace("sample_id", "Sample ID").replace("55,Male", "55,MALE").encode(),
    "totals and a footnote": f"{CLEAN}Total,186,,1202.75\nExported by the lab system\n".encode(),
    "units row": CLEAN.replace(" (µg/L)\n", "\n,,,µg/L\n").encode(),
    "R's write.table": CLEAN.replace("sample_id,", "").replace("Male,\n", "Male,NA\n").encode(),
    "row names": CLEAN.replace("sample_id", "").encode(),
}


def features_of(text):
    return read_features(parse_table(text, "t.csv"))


def assert_clean(features):
    assert list(features.sample_ids) == IDS
    assert features.names == ["age", "sex", "CEA (µg/L)"]
    assert [level.lower() for level in features.columns[1].categories] == ["female", "male"]
    assert features.columns[2].unit == "µg/L"
    np.testing.assert_array_equal(features.values, VALUES)
    assert not features.findings


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(form, tmp_path):
    (tmp_path / "t.CSV").write_bytes(AS_SAVED[form])
    assert_clean(read_features(read_table(tmp_path / "t.CSV")))


def test_other_containers_give_the_clean_result(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"sample_id": str})
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.set_index("sample_id").rename_axis(None).to_parquet(tmp_path / "indexed.parquet")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for source in [*tmp_path.iterdir(), frame, frame.set_index("sample_id")]:
        assert_clean(read_features(as_table(source)))


def test_typed_cells_keep_their_values_beside_text_with_decimal_commas(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for row in [["sample_id", "x"], [12, 1.234], [13, "2,5"]]:
        (book["data"] if "data" in book else book.create_sheet("data")).append(row)
    book.save(tmp_path / "t.xlsx")
    features = read_features(read_table(tmp_path / "t.xlsx"))
    assert (features.sample_ids, features.values.tolist()) == (["12", "13"], [[1.234], [2.5]])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1,234|12,5", [1.234, 12.5]),
        ("1,234|12.5", [1234, 12.5]),
        ("1.234|12,5", [1234, 12.5]),
        ("1.234|12", [1.234, 12]),
        ("0,123|1,234", [0.123, 1.234]),
        ("<0.5|>1000", [0.25, 1000]),
        ("8 mm|1.2 cm", [8, 12]),
        ("\N{MINUS SIGN}2|1,5E-3", [-2, 0.0015]),
        ("unknown|3", [np.nan, 3]),
    ],
)
def test_numbers(cells, expected):
    first, second = cells.split("|")
    np.testing.assert_array_equal(features_of(f"sample_id;x\na;{first}\nb;{second}").values[:, 0], expected)


def test_another_column_settles_the_decimal_mark():
    assert features_of("sample_id;x;y\na;1.234;2,5\nb;950;3").values[:, 0].tolist() == [1234, 950]


def test_cells_are_converted_to_the_unit_in_the_header():
    assert features_of("sample_id,size_mm\na,1.2 cm\nb,8").values[:, 0].tolist() == [12, 8]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sample_id;x\na;1,234\nb;12", "row 2, column 'x': '1,234' is ambiguous"),
        ("sample_id,x\nb,1.5\na,about 3", "row 3, column 'x': 'about 3' is not a number"),
        ("sample_id,x\na,8 mm\nb,3.0\nc,2.5", "only some cells state a unit"),
        ("sample_id,x\na,3.0\nb,8 mm", "only some cells state a unit"),
        ("sample_id,x\na,1,5\nb,2", "row 2 has 3 cells under 2 headers"),
    ],
)
def test_a_doubtful_cell_refuses_its_row_alone(text, cause):
    (finding,) = features_of(text).findings
    assert (finding.sample_id, finding.refuses) == ("a", True)
    assert cause in finding.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("sample_id,x\n", "no rows"),
        ("sample_id,x,X\na,1,2", "'x' occurs more than once"),
        ("sample_id,x\na,1\n\na,2", r"duplicate sample_id 'a' .*rows 2, 4"),
        ("sample_id,x\na,1\n,2", "row 3.*id is empty"),
        ("name,x\na,1", "no 'sample_id' column"),
        ('sample_id,x,note\na,1,"big\nb,3,\nc,5,"ok"\n', "row 2: a quote runs on"),
        ('sample_id,x,y\na,"1,2\nb,3,4\nc,5,6\n', "quote"),
        ('sample_id,x,y\na,1,"2\nb,3,4\nc,5,6\n', "quote"),
    ],
)
def test_an_unusable_table_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        features_of(text)


def test_none_is_a_category_and_numbered_levels_stay_categories():
    features = features_of("sample_id,calcification,rads\na,None,2\nb,central,3\nc,N/A,4A")
    assert [column.categories for column in features.columns] == [("central", "None"), ("2", "3", "4A")]


def test_a_measurement_that_is_mostly_words_keeps_its_numbers():
    features = features_of("sample_id,x (ng/mL)\na,ND\nb,ND\nc,not detected\nd,3")
    assert (features.values[3, 0], features.censoring[2, 0]) == (3, -1)
    assert [finding.sample_id for finding in features.findings if finding.refuses] == ["a", "b"]


def test_ids_sheet_columns_and_dates_are_not_predictors():
    features = features_of("sample_id,patient_id,site,fold,visit,x\na,7,north,1,31/01/2024,3")
    assert features.names == ["x"]


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(bytes(3 << 20)))
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read_bytes(tmp_path / "t.csv.gz", 1 << 20)


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=8))
def test_written_numbers_read_back_exactly(values):
    stream = io.BytesIO()
    write_csv({"sample_id": [f"s{at}" for at in range(len(values))], "x": np.array(values)}, stream)
    np.testing.assert_array_equal(features_of(stream.getvalue().decode()).values[:, 0], values)


def test_text_that_starts_like_a_formula_stays_text_and_reads_back():
    ids, stream = ["=1+1", "@a", "+b", "-12", 'a,"b"'], io.BytesIO()
    write_csv({"sample_id": ids, "x": [1, 2, 3, 4, 5]}, stream)
    assert stream.getvalue().decode().splitlines()[1:5] == ["'=1+1,1", "'@a,2", "'+b,3", "-12,4"]
    assert features_of(stream.getvalue().decode()).sample_ids == ids


def workbook(path, rows, merges=(), formats=()):
    book = openpyxl.Workbook()
    book.create_sheet("Results")
    for row in rows:
        book["Results"].append(row)
    for span in merges:
        book["Results"].merge_cells(span)
    for place, code in dict(formats).items():
        book["Results"][place].number_format = code
    book.save(path)
    return read_features(read_table(path))


@pytest.mark.parametrize("cell", ["#DIV/0!", "#VALUE!", "#REF!", "=B2*2"])
def test_a_workbooks_error_or_uncomputed_formula_refuses_its_row(tmp_path, cell):
    rows = [["sample_id", "cea"], ["a", 1.5], ["b", "#N/A"], ["c", 2.5], ["d", cell]]
    [finding] = workbook(tmp_path / "t.xlsx", rows).findings
    assert (finding.sample_id, finding.refuses) == ("d", True)
    shown = "=(a formula that was never computed)" if cell.startswith("=") else cell
    assert f"row 5, column 'cea': '{shown}' is not a number" in finding.message


def test_a_percentage_is_read_as_the_workbook_shows_it(tmp_path):
    rows = [["sample_id", "Neutrophils (%)", "Sign (%)"], ["a", 0.65, 65], ["b", 0.01234, 1.5], ["c", 70, 70]]
    formats = {"B2": "0%", "B3": "0.000%", "C2": '0"%"', "C3": "0.0\\%"}
    assert workbook(tmp_path / "t.xlsx", rows, formats=formats).matrix.tolist() == [[65, 65], [1.234, 1.5], [70, 70]]


def test_merged_headers_and_cells_speak_for_all_that_they_span(tmp_path):
    rows = [["sample_id", "age", "Nodule"], [None, None, "size_mm", "count"], ["a", 61, 8, 2], ["b", None, 12, 2]]
    features = workbook(tmp_path / "t.xlsx", rows, merges=["A1:A2", "B1:B2", "C1:D1", "B3:B4"])
    assert list(features.names) == ["age", "size_mm", "count"]
    assert features.matrix.tolist() == [[61, 8, 2], [61, 12, 2]]


def test_a_header_of_two_rows_in_text():
    features = read_features(parse_table("sample_id,CEA,Nodule,\n,ng/mL,size_mm,count\na,1.5,8,2\n", "t"))
    assert list(features.names) == ["CEA (ng/mL)", "size_mm", "count"]


@pytest.mark.parametrize(("footer", "ids"), [("Mean,2\nSD,1\nn,2", ["a", "b"]), ("SD,1", ["a", "b", "SD"])])
def test_statistics_are_dropped_only_below_a_summary(footer, ids):
    assert parse_table(f"sample_id,x\na,1\nb,3\n{footer}\n", "t").text("sample_id") == ids


@pytest.mark.parametrize("footer", ["n = 2", "N=2,", "Total (n = 2),"])
def test_a_count_below_the_data_is_no_sample(footer):
    assert parse_table(f"sample_id,x\na,1\nb,3\n{footer}\n", "t").text("sample_id") == ["a", "b"]


def test_spellings_of_yes_and_no_are_two_levels():
    features = read_features(parse_table("sample_id,tag\na,yes\nb,Y\nc,1\nd,no\ne,FALSE\nf,no\ng,yes\nh,\n", "t"))
    assert features.columns[0].categories == ("no", "yes")
    np.testing.assert_array_equal(features.matrix[:, 0], [1, 1, 1, 0, 0, 0, 1, np.nan])


def test_parquet_with_damaged_text_is_refused(tmp_path):
    path = tmp_path / "t.parquet"
    pd.DataFrame({"sample_id": ["first", "second"], "x": [1, 2]}).to_parquet(path, compression=None)
    path.write_bytes(path.read_bytes().replace(b"second", b"sec\xa9nd"))
    with pytest.raises(InputError, match="not a readable parquet"):
        read_table(path)
