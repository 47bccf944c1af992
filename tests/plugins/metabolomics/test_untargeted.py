import numpy as np
import pytest

import nodulekit
from nodulekit import InputError
from tests.plugins.metabolomics.helpers import export, read, write

TWO = {"a1": (1.5, 20.5), "b2": (3.5, 40.5)}


def by_metabolite(values):
    return list(zip(*values.values(), strict=True))


def mzmine(values, quantity="area"):
    first, second = by_metabolite(values)
    runs = [f"{name}.mzML Peak {quantity}" for name in ("PPL_blank_1", "QC02", *values)]
    return [
        ["row ID", "row m/z", "row retention time", *runs, ""],
        [7, 150.12783, 3.194, 9, 9, *first, ""],
        [8, 200, 4, 9, 9, *second, ""],
    ]


def modular(values):
    runs = [f"datafile:{name}.mzML:{field}" for name in ("Blank", *values) for field in ("height", "area", "rt")]
    cells = [[cell for value in (9, *row) for cell in (1, value, 2)] for row in by_metabolite(values)]
    return [["id", "area", "mz", "rt", *runs], [7, 99, 150.12783, 3.194, *cells[0]], [8, 99, 200, 4, *cells[1]]]


def mztab(values, version="2.0.0-M"):
    first, second = by_metabolite(values)
    abundances = [f"abundance_assay[{at + 1}]" for at in range(len(values) + 1)]
    return [
        ["COM", "A comment"],
        ["MTD", "mzTab-version", version],
        ["MTD", "assay[1]", "solvent"],
        *(["MTD", f"ms_run[{at + 2}]-location", f"file:///runs/{name}.mzML"] for at, name in enumerate(values)),
        *(["MTD", f"assay[{at + 2}]-ms_run_ref", f"ms_run[{at + 2}]"] for at in range(len(values))),
        ["MTD", "study_variable[1]", "Blank"],
        ["MTD", "study_variable[1]-assay_refs", "assay[1]"],
        ["MTD", "small_molecule-quantification_unit", "[UO, UO:0000064, micromolar, ]"],
        [],
        ["SMH", "SML_ID", "SMF_ID_REFS", "chemical_name", *abundances, "abundance_study_variable[1]"],
        ["SML", 1, 5, "Alanine", 9, *first, 9],
        ["COM", "Another"],
        ["SML", 2, "6 | 5", "null", 9, *second, 9],
        [],
        ["SFH", "SMF_ID", "exp_mass_to_charge", "retention_time_in_seconds", *abundances],
        ["SMF", 6, 200, 240, 9, *second],
    ]


def in_columns(values, label="Label", classes=(0, 1)):
    first, second = by_metabolite(values)
    own = [classes[at % 2] for at in range(len(values))]
    return [["Sample", *values, "mix"], [label, *own, "QC"], ["Ala", *first, 9], ["Gly", *second, 9]]


def in_rows(values, label="Muscle loss", classes=("standard care", "control")):
    rows = ([name, classes[at % 2], *own] for at, (name, own) in enumerate(values.items()))
    return [["Name", label, "Ala", "Gly"], *rows, ["mix", "QC", 9, 9]]


PEAKS = ["7 150.1278@3.19", "8 200.0000@4.00"]
FORMATS = {
    mzmine: (PEAKS, "peak area"),
    modular: (PEAKS, "peak area"),
    mztab: (["Alanine", "SML 2 200.0000@4.00"], "µM"),
    in_columns: (["Ala", "Gly"], None),
    in_rows: (["Ala", "Gly"], None),
}


@pytest.mark.parametrize("make", FORMATS)
def test_only_patients_and_metabolites_are_read(tmp_path, make):
    features = read(write(tmp_path / "file.txt", make(TWO)))
    assert (features.names, features.columns[0].unit) == FORMATS[make]
    assert (features.sample_ids, features.matrix.tolist()) == (["a1", "b2"], [[1.5, 20.5], [3.5, 40.5]])
    assert not features.findings


@pytest.mark.parametrize("make", FORMATS)
def test_a_file_trains_and_scores(tmp_path, make):
    rng = np.random.default_rng(0)
    values = {f"p{at}": np.exp(rng.normal(5 + at % 2, 0.6, 2)).round(2) for at in range(60)}
    write(tmp_path / "file.txt", make(values))
    (tmp_path / "samples.csv").write_text("sample_id,label\n" + "".join(f"p{at},{at % 2}\n" for at in range(60)))
    model = '["log2", "zscore", "logistic"]'
    (tmp_path / "study.toml").write_text(f'[modalities.metabolomics]\nsource = "file.txt"\nmodel = {model}\n')
    scorer = nodulekit.train(tmp_path, validate=False, jobs=1).scorer
    assert [column.name for column in scorer.card.modalities["metabolomics"].features] == FORMATS[make][0]
    everyone = scorer.score(tmp_path)
    assert everyone.risk[1::2].mean() - everyone.risk[::2].mean() > 0.3
    alone = scorer.score(write(tmp_path / "new.txt", make({"p3": values["p3"]})))
    assert (list(alone.status), alone.risk[0]) == (["ok"], pytest.approx(everyone.risk[3], abs=1e-12))


@pytest.mark.parametrize(("make", "cell"), [(mzmine, 0), (modular, ""), (mztab, 0), (in_columns, "ND")])
def test_a_peak_that_was_not_found_is_a_censored_zero(tmp_path, make, cell):
    features = read(write(tmp_path / "file.txt", make(TWO | {"b2": (cell, 4), "c3": (cell, cell)})))
    assert (features.matrix[1].tolist(), features.censoring[1].tolist()) == ([0, 4], [-1, 0])
    assert [(finding.sample_id, finding.code) for finding in features.findings] == [("c3", "no-peaks")]


def test_mztabs_null_is_missing(tmp_path):
    assert np.isnan(read(write(tmp_path / "a.mztab", mztab(TWO | {"b2": ("null", 4)}))).matrix[1, 0])


def test_an_mztab_with_peaks_alone(tmp_path):
    features = read(write(tmp_path / "a.mztab", [row for row in mztab(TWO) if row[:1] not in (["SMH"], ["SML"])]))
    assert (features.names, features.matrix.tolist()) == (["SMF 6 200.0000@4.00"], [[20.5], [40.5]])


def test_heights_serve_where_there_are_no_areas_and_do_not_mix_with_them(tmp_path):
    heights = write(tmp_path / "heights.csv", mzmine(TWO, "height"), ",")
    assert read(heights).columns[0].unit == "peak height"
    with pytest.raises(InputError, match="export all files in one unit"):
        read([heights, write(tmp_path / "areas.csv", mzmine({"c3": (1, 2)}), ",")])


@pytest.mark.parametrize("corner", ["Sample", "Filename", "Metabolite", ""])
@pytest.mark.parametrize(
    "classes", [["Group", "x", "y", "z", "w"], ["Wasting", "ill", "well"] + ["ill"] * 2, ["Wasting", 0, 0, 1, 1]]
)
def test_the_row_of_classes_is_known_by_its_name_or_its_cells(tmp_path, corner, classes):
    rows = [[corner, "P1", "P2", "P3", "P4"], classes, ["Ala", 1.5, 2, 3, 4], ["Gly", 5.5, 6, 7, 8]]
    features = read(write(tmp_path / "m.csv", rows, ","))
    assert (features.sample_ids, features.names) == (["P1", "P2", "P3", "P4"], ["Ala", "Gly"])


@pytest.mark.parametrize("second", [["unit", "µM", "µM", "nM"], ["P0", 0, 0, 1], ["P0", "ND", "ND", "<LOD"]])
def test_a_table_of_a_row_per_sample_is_not_turned(tmp_path, second):
    rows = [["sample_id", "C0", "C2", "C3"], second, ["P1", 1.5, 2, 3], ["P2", 4.5, 5, 6]]
    assert read(write(tmp_path / "m.csv", rows, ",")).sample_ids[-2:] == ["P1", "P2"]


def test_either_way_round_is_a_ready_made_table(tmp_path):
    assert all(read(write(tmp_path / "m.txt", make(TWO))).ready_made for make in (in_rows, in_columns))


def test_a_coded_class_is_known_by_its_header_and_sex_is_no_class(tmp_path):
    assert read(write(tmp_path / "m.txt", in_rows(TWO, "Label", (0, 1))[:-1])).names == ["Ala", "Gly"]
    rows = [["id", "sex", "Ala"], ["a", "female", 1], ["b", "male", 2]]
    assert read(write(tmp_path / "m.txt", rows)).names == ["sex", "Ala"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (mztab(TWO, "1.0.0"), "not mzTab-M 2"),
        (mztab(TWO | {"b2": ("4o", 4)}), r"row 13, column 'abundance_assay\[3\]': '4o' is not a number"),
        ([*mzmine(TWO), [9, 300, 5, 9]], "row 4: has fewer cells"),
        ([row[1:] for row in mzmine(TWO)], "export it with the row ID"),
        ([row[::-1] for row in export([("a", 3, 4)])[:5]], "columns were moved"),
    ],
)
def test_refusals(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "file.txt", rows))


PUBLIC = {
    "mzmine/FeatureMatrix.csv": (
        (12, 300),
        [("_A5M_Pos_MS2_rep1", "1458 ", 160484.12), ("_M_Pos_MS2_rep1", "1322 ", 54086.22)],
    ),
    "mztab-m/msdial_4_gcms_tms_height_mzTab.mztab": (
        (6, 486),
        [("Cont13_1", "SML 0 ", 3039.111), ("Cont13_1", "SML 36 ", 2224.444), ("MeKO_01_03_1", "SML 298 ", 33739.33)],
    ),
    "metaboanalyst/metaboanalyst_v1_example.csv": (
        (77, 63),
        [("PIF_001", "Alanine", 314.19), ("PIF_041", "Citrate", 3604.72), ("PIF_077", "Valine", 10.59)],
    ),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_files(reference_data, name):
    shape, spots = PUBLIC[name]
    features = read(reference_data / "data/formats" / name)
    assert features.matrix.shape == shape and not features.findings
    for ending, part, value in spots:
        (row,) = (at for at, sample in enumerate(features.sample_ids) if sample.endswith(ending))
        assert [features.matrix[row, at] for at, own in enumerate(features.names) if f" {part}" in f" {own}"] == [value]


@pytest.mark.parametrize(
    ("corner", "label"),
    [("#NAME", "#CLASS"), ("Sample", "Cate\N{COMBINING ACUTE ACCENT}gorie"), ("Sample", '"Muscle\nloss"')],
)
def test_the_row_of_classes_is_left_out_however_it_is_spelt(tmp_path, corner, label):
    text = f"{corner},P1,P2,P3,P4\n{label},0,0,1,1\nAla,1.5,2,3,4\nGly,5.5,6,7,8\n"
    (tmp_path / "m.csv").write_text(text, encoding="utf-8")
    features = read(tmp_path / "m.csv")
    assert (features.sample_ids, features.names) == (["P1", "P2", "P3", "P4"], ["Ala", "Gly"])


def test_a_second_factor_is_no_metabolite(tmp_path):
    rows = [["Sample", "ann", "bob"], ["Status", 0, 1], ["Time", 0, 2], ["Sex", "F", "M"], ["Ala", 1.5, 2]]
    features = read(write(tmp_path / "m.csv", rows, ","))
    assert (features.sample_ids, features.names) == (["ann", "bob"], ["Ala"])


def test_an_mztab_assay_of_a_blank_sample_is_no_patient(tmp_path):
    facts = [["MTD", "sample[1]", "Extraction blank"], ["MTD", "assay[2]-sample_ref", "sample[1]"]]
    first, *rest = mztab(TWO)
    assert read(write(tmp_path / "a.mztab", [first, *facts, *rest])).sample_ids == ["b2"]


def test_ms_dials_own_table_is_named(tmp_path):
    rows = [["Alignment ID", "Average Rt(min)", "Metabolite name", "S1"], [0, 1.1, "Ala", 10]]
    with pytest.raises(InputError, match=r"MS-DIAL.*mzTab-M"):
        read(write(tmp_path / "height.txt", rows))
