"""Units stated beside the header, short rows, tables on their side, and the exports of cBioPortal and REDCap."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from nodulekit import InputError
from nodulekit.cohort.sheet import read_sheet
from nodulekit.tables import as_table, parse_table, read_features, read_table
from nodulekit.vocabulary import ANALYTES, Quantity, Vocabulary
from nodulekit.vocabulary.measurements import read_measurements

VOCABULARY = Vocabulary([Quantity("diameter", "size", "mm", 0, 300), *ANALYTES])


def measured(table):
    return read_measurements(table, VOCABULARY, {})


def refused(features):
    return {finding.sample_id for finding in features.findings if finding.refuses}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "t.csv")

    return save


@pytest.mark.parametrize(
    "text",
    [
        "sample_id,n,diameter_mm\n,,cm\na,1,3",
        "sample_id,n,diameter.mm\nunits,-,[cm]\na,1,3",
        "sample_id,n,diameter_mm\n,,inches\na,1,3",
        "sample_id,n,diameter_mm\na,1,3\nUnit,,cm",
        ",,cm\nsample_id,n,diameter_mm\na,1,3",
        "sample_id,n,diameter_mm\nSample,Count,Largest diameter in cm\na,1,3",
        "sample_id,diameter_mm,Nodule,\n,cm,n,lobe\na,3,1,2",
        "sample_id,n,diameter_mm\na,1,30\nsample_id,n,diameter_cm\nb,1,3",
        "sample_id,n,diameter_mm\na,1,30\nb,1,30\n\nSample ID,N,Diameter (cm)\nc,1,3",
        "sample_id,n,diameter_mm\na,1,30\nb,1,30\nn,sample_id,diameter_mm\n1,c,3",
        "sample_id,n,diameter_mm\na,1,30\nsample_id,diameter_mm,n\nb,30,1",
        "All sizes in cm\nsample_id,n,diameter_mm\na,1,3",
        "sample_id,n,diameter_mm\na,1,3\nNote: sizes are in cm",
    ],
)
def test_a_unit_or_header_that_contradicts_the_header_is_refused(text):
    with pytest.raises(InputError, match=r"keep only the true one|a second header"):
        parse_table(text, "t")


@pytest.mark.parametrize("read", [read_features, measured])
@pytest.mark.parametrize(
    "header", ["diameter unit", "Diameter_mm_units", "Size unit", "Unit", "Unit of size", "单位", "scale"]
)
def test_a_column_of_units_never_loses_to_the_header(read, header):
    table = parse_table(f"sample_id,diameter_mm,{header}\na,3,cm\nb,30,mm", "t")
    try:
        assert refused(read(table)) == {"a"}
    except InputError as error:
        assert "also given as cm" in str(error)


@pytest.mark.parametrize("read", [read_features, measured])
@pytest.mark.parametrize("header", ["diameter unit", "Size unit", "Unit"])
def test_a_column_of_units_is_used(read, header):
    features = read(parse_table(f"sample_id,diameter,{header}\na,8,mm\nb,3,cm", "t"))
    assert (features.matrix.tolist(), features.columns[0].unit) == ([[8], [30]], "mm")


def test_a_unit_stays_with_its_values_when_columns_are_chosen():
    table = parse_table("sample_id,cells,cells unit\na,8,10^9/L\nb,3000,/uL", "t").select(["sample_id", "cells"])
    assert read_features(table).matrix.tolist() == [[8], [3]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("sample_id,x,y,unit\na,1,2,cm", "cannot tell which column"), ("id,x,x unit\na,1,in\nb,2,m", "cannot convert")],
)
def test_a_column_of_units_that_cannot_be_applied_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_features(parse_table(text, "t"))


def test_a_contradiction_still_refuses_its_row_once_the_columns_are_parted():
    table = parse_table("sample_id,x,size_mm,Unit\na,1,3,cm\nb,1,30,mm", "t").select(["sample_id", "x", "Unit"])
    features = read_features(table)
    assert (refused(features), features.matrix.tolist()) == ({"a"}, [[1], [1]])


def test_a_hospital_unit_and_a_unit_of_our_ignorance_do_no_harm():
    features = read_features(parse_table("id,bp,bp unit,unit\na,120,mmHg,north\nb,130,mmHg,south", "t"))
    assert (features.names, features.matrix[:, 0].tolist()) == (["bp", "unit"], [120, 130])


def test_units_in_parquet_details_and_in_two_levels_of_a_frame(tmp_path):
    schema = pa.schema([pa.field("sample_id", pa.string()), pa.field("size", pa.float64(), metadata={"unit": "cm"})])
    pyarrow.parquet.write_table(pa.table([["a"], [3.0]], schema=schema), tmp_path / "t.parquet")
    frame = pd.DataFrame([["a", 3.0]], columns=pd.MultiIndex.from_tuples([("sample_id", ""), ("size", "cm")]))
    for source in (tmp_path / "t.parquet", frame):
        assert read_features(as_table(source)).columns[0].unit == "cm"


@pytest.mark.parametrize(
    "text",
    [
        "id,x,y\nb,1,2\na,2\nc,1,\n",
        "id,x,y\nb,1,2\na,1",
        "id,x,y\nb,1,2\na",
        "id,x,y,\nb,1,2,\na,2,\nc,1,,\n",
        "id,x,y\nb,1,2,\na,2,\nc,1,2,\n",
        "id,x,y,\nb,1,2\na,2\nc,1,2\n",
        "id,x,y,\nb,1,2\na,1,5,2\nc,1,2\n",
        "id,x,y\nb,1,2,\na,1,5,2\nc,1,2,\n",
    ],
)
def test_a_row_with_too_few_or_too_many_cells_is_refused_alone(text):
    assert refused(read_features(parse_table(text, "t"))) == {"a"}


def test_a_vendor_layout_may_drop_empty_cells_at_the_end():
    assert not parse_table("id,x,y\nb,1,2\na,2\n", "t", pad_rows=True).faults


def test_a_short_row_of_the_sample_sheet_is_refused_and_its_footnote_is_not():
    assert len(read_sheet(parse_table("sample_id,site,label\na,x,0\nb,x,1\nExported by the registry", "t"))) == 2
    with pytest.raises(InputError, match="row 3 has 2 cell"):
        read_sheet(parse_table("sample_id,fold,label\na,1,0\nb,1\n", "t"))


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Gene,A1,B7", "TP53 EGFR"),
        ("Composite.Element.REF,S1-01,S2-01", "AKT1|Akt TP53|p53"),
        ("sample_id,N1,N2", "age cea"),
        ("sample_id,A,B", "age size_mm"),
        (",Sample_1,Sample_2", "alanine glycine"),
        ("ID,GSM101,GSM102", "ENSG001 ENSG002"),
    ],
)
def test_samples_that_are_evidently_in_columns_are_read_rightly(header, names, saved):
    first, second = names.split()
    features = read_features(saved(f"{header}\n{first},1,2\n{second},3,4\n"))
    assert (features.sample_ids, features.names) == (header.split(",")[1:], [first, second])
    assert features.matrix.tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    "text",
    [
        "sample_id,P1,P2,P3\nalanine,1,2,3\nglycine,4,5,6",
        "sample_id,LC001,LC002,BN001,BN002\nalanine,1,2,3,4\nglycine,4,5,6,7",
        ",LC01,LC02,LC03\nalanine,1,2,3\nglycine,4,5,6",
        "Protein,Description,S1\nIL6,interleukin,2\nTNF,necrosis factor,5",
        "mz,Compound,S1,S2\n90.05,alanine,1,2\n76.04,glycine,3,4",
        "sample_id,Ann,Bob\nCEA,1,2\nCA125,4,5",
        "ID_REF,S1,S2\ncg00000029,0.1,0.2\ncg00000108,0.4,0.5",
    ],
)
def test_samples_that_seem_to_be_in_columns_are_refused_by_name(text, saved):
    with pytest.raises(InputError, match=r"samples seem to be in columns.*transpose"):
        measured(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "sample_id,x1,x2,x3\nusual,1,2,3\nthick,4,5,6",
        ",P1,P2,P3\nN01,1,2,3\nN02,4,5,6",
        "sample_id,P05231,P01375,P10145\nann,1,2,3\nbob,4,5,6",
        "sample_id,age,x,y\nlabel,1,2,3\ngroup,4,5,6",
    ],
)
def test_samples_in_rows_stay_there(text, saved):
    assert read_features(saved(text)).matrix.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("mark", ["[Not Available]", "[Not Applicable]", "[Discrepancy]", ".a", ".Z", ".", "._"])
def test_a_programs_marks_are_missing_among_numbers_and_words(mark):
    features = read_features(parse_table(f"id,x,kind\na,1.5,solid\nb,{mark},{mark}", "t"))
    assert np.isnan(features.matrix[1]).all() and not features.findings


def test_cbioportal_has_its_header_below_its_remarks_and_may_state_a_unit_in_them():
    lines = ["#Patient ID|Sample ID|Size (cm)", "#Who|Which|How large", "#STRING|STRING|NUMBER", "#1|1|1"]
    text = "\n".join([*lines, "PATIENT_ID|SAMPLE_ID|SIZE", "p|p-01|3"]).replace("|", "\t")
    features = read_features(parse_table(text, "t"))
    assert (features.sample_ids, features.patients, features.columns[0].unit) == (["p-01"], {"p-01": "p"}, "cm")


def test_cbioportals_public_file(reference_data):
    table = read_table(reference_data / "data/formats/cbioportal/data_clinical_patient.txt")
    rows = {row["PATIENT_ID"]: row for row in map(table.row, range(len(table)))}
    assert (len(rows), rows["P01"]["AGE"], rows["P11"]["OS_MONTHS"]) == (23, "28", "186")
    assert "OS_STATUS" not in rows["P02"] and not table.faults


@pytest.mark.parametrize(
    "text",
    [
        "pid,redcap_event_name,redcap_data_access_group,age,form_complete,x\n1,base_arm_1,n,61,2,1\n2,base_arm_1,s,70,0,0",
        "Record ID,age,Complete?,x,Complete?\n1,61,Complete,Checked,Complete\n2,70,Incomplete,Unchecked,Unverified",
        "record_id,redcap_repeat_instrument,redcap_repeat_instance,age,x\n1,,,61,\n1,ct,1,,1\n2,,,70,\n2,ct,1,,0",
    ],
)
def test_a_redcap_record_is_one_row_without_redcaps_own_columns(text):
    features = read_features(parse_table(text, "t"))
    assert (features.sample_ids, features.names, features.matrix.tolist()) == (
        ["1", "2"],
        ["age", "x"],
        [[61, 1], [70, 0]],
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("record_id,redcap_event_name,x\n1,base_arm_1,1\n1,year_arm_1,", "redcap_event_name.*export one event"),
        ("Study code,Event Name,x\n1,Baseline,1\n1,Month 6,2", "Event Name.*export one event"),
        ("Record ID,Repeat Instrument,Repeat Instance,x\n1,CT,1,5\n1,CT,2,6", "Repeat Instance.*one instance"),
    ],
)
@pytest.mark.parametrize("read", [read_features, read_sheet])
def test_redcaps_visits_are_not_patients(text, cause, read):
    with pytest.raises(InputError, match=cause):
        read(parse_table(text, "t"))


def test_the_samples_of_one_redcap_record_share_a_patient():
    text = "record_id,redcap_repeat_instance,sample_id,x\n7,1,a,5\n7,2,b,6"
    assert read_features(parse_table(text, "t")).patients == {"a": "7", "b": "7"}


def test_cbioportals_gene_numbers_are_no_sample(saved):
    features = read_features(saved("Hugo_Symbol,Entrez_Gene_Id,S1-01,S2-01\nAKT1,207,1,2\nTP53,7157,3,4\n"))
    assert (features.sample_ids, features.matrix.tolist()) == (["S1-01", "S2-01"], [[1, 3], [2, 4]])
