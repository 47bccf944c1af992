import gzip
from dataclasses import replace

import numpy as np
import openpyxl
import pytest

from nodulekit import InputError
from nodulekit.tables import MatrixLayout, find_matrix_layout, parse_matrix, read_matrix

NAN = np.nan
LAYOUT = MatrixLayout(
    "a test matrix", ids=("Group",), requires=("gene",), annotations={"gene": "Gene"}, marks={"Decoy": r"\+"}
)
ROWS = [
    ["Group", "Gene", "S1", "S2", "Decoy"],
    ["A", "1,2", 1.5, 0, ""],
    ["B", "b", "", 4, ""],
    ["C", "c", 5, 6, "+"],
]


def text(rows, separator="\t", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def parse(rows, **changes):
    return parse_matrix(text(rows), "m.txt", replace(LAYOUT, **changes))


FORMS = {
    "plain.txt": text(ROWS).encode(),
    "windows.txt": text(ROWS, end="\r\n").encode("utf-16"),
    "mac.txt": text(ROWS, end="\r").rstrip("\r").encode(),
    "european.csv": text(ROWS, ";").replace("1.5", "1,5").encode(),
    "reversed.txt": text([[row[4], row[2], row[3], row[1], row[0]] for row in ROWS]).encode(),
    "titled.txt": text(
        [["An export"], [], *ROWS[:2], [], *ROWS[2:], ["Total", "", 6.5, 10, ""], ["* a note"]]
    ).encode(),
    "trailing.txt": text([ROWS[0], *([*row, "", ""] for row in ROWS[1:])]).encode(),
    "geo.txt.gz": gzip.compress(text([*[["!Series", "x"]] * 80, *ROWS, ["!series_matrix_table_end"]]).encode()),
}


@pytest.mark.parametrize("name", [*FORMS, "book.xlsx"])
def test_every_form_gives_the_same_features(tmp_path, name):
    if name in FORMS:
        (tmp_path / name).write_bytes(FORMS[name])
    else:
        book = openpyxl.Workbook()
        for row in ROWS:
            book.active.append(row)
        book.save(tmp_path / name)
    assert find_matrix_layout(tmp_path / name, [replace(LAYOUT, requires=("absent",)), LAYOUT]) is LAYOUT
    features = read_matrix(tmp_path / name, LAYOUT).features()
    assert (features.sample_ids, features.names) == (["S1", "S2"], ["A", "B"])
    np.testing.assert_array_equal(features.matrix, [[1.5, NAN], [0, 4]])
    assert features.columns[0].annotations == {"gene": "1,2"}


@pytest.mark.parametrize("content", [b"", b"sample_id,Gene\na,1\n", b"\x89PNG\0\0\xff"])
def test_another_file_has_no_layout(tmp_path, content):
    (tmp_path / "other.csv").write_bytes(content)
    assert find_matrix_layout(tmp_path / "other.csv", [LAYOUT]) is None


def test_the_layout_says_what_zero_and_empty_mean():
    matrix = parse(ROWS, zero="missing", empty="undetected")
    np.testing.assert_array_equal(matrix.values, [[1.5, NAN], [NAN, 4]])
    assert matrix.censoring.tolist() == [[0, -1], [0, 0]]
    assert parse(ROWS, zero="undetected").censoring.tolist() == [[0, 0], [-1, 0]]


def test_short_rows_are_read_only_where_the_vendor_writes_them():
    rows = [ROWS[0], ["Z", "z", 7], *ROWS[1:], ["Y", "y"]]
    matrix = parse(rows, short_rows=True)
    assert matrix.feature_ids == ["Z", "A", "B", "Y"]
    np.testing.assert_array_equal(matrix.values, [[7, 1.5, NAN, NAN], [NAN, 0, 4, NAN]])
    with pytest.raises(InputError, match="row 2: has fewer cells"):
        parse(rows)


def test_the_first_pattern_that_matches_names_the_samples():
    rows = [["Group", "Raw a", "Scaled a", "Raw b", "Scaled b"], ["A", 1, 2, 3, 4]]
    matrix = parse(rows, samples=("best (.+)", "scaled (.+)", "raw (.+)"))
    assert (matrix.sample_ids, matrix.values.tolist()) == (["a", "b"], [[2], [4]])


@pytest.mark.parametrize("header", [["a", "p", "b", "p"], ["a", "a.p", "b", "b.p"]])
def test_companions_belong_to_the_sample_that_they_name_or_follow(header):
    matrix = parse([["Group", *header], ["A", 1, 0.1, 2, 0.2]], companions={"detection": r"(?:(.+)\.)?p"})
    assert (matrix.values.tolist(), matrix.companions["detection"].tolist()) == ([[1], [2]], [[0.1], [0.2]])


def test_rows_about_samples_and_columns_of_words_are_no_values():
    rows = [["", "a", "b", "Remark"], ["Label", 0, 1, ""], ["A", 1, 2, "odd"], ["B", 3, 4, ""]]
    matrix = parse(rows, ids=(), sample_rows="label")
    assert (matrix.feature_ids, matrix.sample_rows) == (["A", "B"], {"Label": ["0", "1"]})
    assert matrix.sample_ids == ["a", "b"] and "'Remark'" in matrix.notes[0]


def test_an_unreadable_cell_refuses_its_sample():
    findings = parse([*ROWS, ["D", "d", "1o", "inf", ""]], empty="undetected").features().findings
    assert [(found.sample_id, found.feature, found.refuses) for found in findings] == [
        ("S1", "D", True),
        ("S2", "D", True),
    ]
    assert "row 5, column 'S1'" in findings[0].message


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*ROWS, ROWS[1]], "'A' occurs more than once.*rows 2 and 5"),
        ([["Group", "S1", "S1"], ["A", 1, 2]], "duplicate sample 'S1'"),
        ([*ROWS, ["D", "d", 1, 2, "", 3]], "row 5: has more cells"),
        ([*ROWS, ["D", '"d', 1, 2, ""], ["E", "e", 1, 2, ""]], "quote"),
        ([["Group", "Gene"], ["A", "a"]], "no column of a sample"),
        (ROWS[:1], "no row of a feature"),
    ],
)
def test_refusals(rows, message):
    with pytest.raises(InputError, match=message):
        parse(rows)
