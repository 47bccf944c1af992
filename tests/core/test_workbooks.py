"""The three kinds of workbook give one result."""

import zipfile

import numpy as np
import openpyxl
import pytest
import xlwt

from nodulekit import InputError
from nodulekit.tables import read_features, read_grid, read_table
from tests.workbooks import ods_cell, write_ods

ERROR = object()
KINDS = ["xlsx", "xls", "ods"]
ODS_STYLES = (
    '<number:number-style style:name="N1"><number:number/><number:text> cm</number:text></number:number-style>'
    '<style:style style:name="cm" style:data-style-name="N1"/>'
)


def write_xlsx(path, cells):
    book = openpyxl.Workbook()
    for (row, column), (value, code) in cells.items():
        book.active.cell(row + 1, column + 1, "#DIV/0!" if value is ERROR else value).number_format = code
    book.save(path)


def write_xls(path, cells):
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for (row, column), (value, code) in cells.items():
        if value is ERROR:
            sheet.row(row).set_cell_error(column, "#DIV/0!")
        else:
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    book.save(str(path))


def as_ods_cell(value, code):
    if value is ERROR:
        return '<table:table-cell table:formula="of:=1/0" calcext:value-type="error"><text:p>#DIV/0!</text:p></table:table-cell>'  # noqa: E501
    if code.endswith("%"):
        return ods_cell(value).replace('"float"', '"percentage"')
    return ods_cell(value, 'table:style-name="cm"' if "cm" in code else "")


def write(folder, kind, rows):
    """A cell is a value, or a value and its format."""
    rows = [[cell if isinstance(cell, tuple) else (cell, "General") for cell in row] for row in rows]
    path = folder / f"t.{kind}"
    if kind == "ods":
        body = ("".join(as_ods_cell(*cell) for cell in row) for row in rows)
        write_ods(path, "".join(f"<table:table-row>{row}</table:table-row>" for row in body), ODS_STYLES)
    else:
        cells = {(at, column): cell for at, row in enumerate(rows) for column, cell in enumerate(row)}
        {"xlsx": write_xlsx, "xls": write_xls}[kind](path, cells)
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_percentages_and_errors_are_read_as_shown(kind, tmp_path):
    rows = [["sample_id", "share (%)", "cea"], ["a", (0.85, "0%"), 2.5], ["b", (0.01234, "0.000%"), ERROR]]
    features = read_features(read_table(write(tmp_path, kind, rows)))
    np.testing.assert_array_equal(features.matrix, [[85, 2.5], [1.234, np.nan]])
    assert [(finding.sample_id, finding.refuses) for finding in features.findings] == [("b", True)]


def test_an_error_among_a_few_whole_numbers_is_no_category(tmp_path):
    features = read_features(read_table(write(tmp_path, "xlsx", [["id", "count"], ["a", 1], ["b", ERROR]])))
    assert [(finding.sample_id, finding.refuses) for finding in features.findings] == [("b", True)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_unit_in_a_number_format_is_used(kind, tmp_path):
    rows = [["sample_id", "size_mm"], ["a", (3.0, '0.0" cm"')], ["b", 8]]
    assert read_features(read_table(write(tmp_path, kind, rows))).matrix.tolist() == [[30], [8]]


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        (r"0.0\ \c\m", "3 cm"),
        ('General" cm"', "3 cm"),
        ('[Red]#,##0.0" cm"_);(0.0)', "3 cm"),
        ("0.0 [$cm]", "3 cm"),
        ('"cm "0.0', "3 cm"),
        ('0" in"', "3 in"),
        ('0" nodules"', "3"),
        ("0.00E+00", "3"),
    ],
)
def test_the_ways_to_write_a_unit_in_a_format(code, shown, tmp_path):
    assert read_grid(write(tmp_path, "xlsx", [[(3, code)]])) == [[shown]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["t.csv", "t.xls", "t.xlsx"])
def test_a_workbook_is_known_by_its_content(kind, name, tmp_path):
    path = write(tmp_path, kind, [["sample_id", "x"], ["a", 1.5]]).rename(tmp_path / name)
    assert read_features(read_table(path)).matrix.tolist() == [[1.5]]


def test_text_that_is_named_as_a_workbook_is_read(tmp_path):
    (tmp_path / "t.xls").write_text("sample_id\tx\na\t1.5\n")
    assert read_features(read_table(tmp_path / "t.xls")).matrix.tolist() == [[1.5]]


def test_repeated_merged_and_annotated_cells_of_opendocument(tmp_path):
    note = "<office:annotation><text:p>check this</text:p></office:annotation>"
    rows = [
        ods_cell("a").replace("<text:p>", f"{note}<text:p>") + ods_cell(2, 'table:number-columns-repeated="2"'),
        ods_cell("b<text:s/>c") + ods_cell(5, 'table:number-rows-spanned="2"') + ods_cell(3).replace(">3<", ">3,0 cm<"),
        ods_cell("d") + '<table:covered-table-cell/><table:table-cell table:number-columns-repeated="16000"/>',
    ]
    unused = '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
    write_ods(tmp_path / "t.ods", "".join(f"<table:table-row>{row}</table:table-row>" for row in rows) + unused)
    assert read_grid(tmp_path / "t.ods") == [["a", "2", "2"], ["b c", "5", "3 cm"], ["d", "5", ""]]


def far_xlsx_in_other_spelling(path):
    write_xlsx(path.with_name("plain.xlsx"), {(0, 0): ("id", "General"), (999_999, 39): (1, "General")})
    with zipfile.ZipFile(path.with_name("plain.xlsx")) as plain, zipfile.ZipFile(path, "w") as archive:
        for name in plain.namelist():
            archive.writestr(name, plain.read(name).replace(b'<c r="AN1000000"', b"<c s='0'\nr='AN1000000'"))


def repeated_ods(path, cells, rows_between):
    gap = f'<table:table-row table:number-rows-repeated="{rows_between}">{cells}</table:table-row>'
    write_ods(
        path, f"{gap}<table:table-row>{ods_cell(1, 'table:number-columns-repeated=' + repr('40'))}</table:table-row>"
    )


@pytest.mark.parametrize(
    ("name", "make", "place"),
    [
        ("t.xlsx", far_xlsx_in_other_spelling, "AN1000000"),
        ("t.xls", lambda path: write_xls(path, {(0, 0): ("id", "General"), (65535, 255): (1, "General")}), "IV65536"),
        ("t.ods", lambda path: repeated_ods(path, "<table:table-cell/>", 999_999), "AN1000000"),
        ("t.ods", lambda path: repeated_ods(path, ods_cell(1), 999_999), "AN1000000"),
    ],
)
def test_a_small_file_that_spans_millions_of_cells_is_refused(name, make, place, tmp_path):
    make(tmp_path / name)
    with pytest.raises(InputError, match=f"reaches to {place}.*stray cells"):
        read_table(tmp_path / name)


def test_a_far_cell_with_a_format_and_no_value_does_no_harm(tmp_path):
    write_xlsx(tmp_path / "t.xlsx", {(0, 0): ("id", "General"), (999_999, 999): (None, "0%")})
    assert read_grid(tmp_path / "t.xlsx") == [["id"]]
