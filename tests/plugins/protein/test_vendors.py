import numpy as np
import pandas as pd
import pytest

import nodulekit
from nodulekit import Feature, InputError
from nodulekit.schema.wanted import reading_for
from nodulekit_protein.options import ProteinOptions
from nodulekit_protein.reading import extract
from tests.plugins.protein.helpers import frame, read

NAN = np.nan


def write(path, rows, separator="\t"):
    quoted = ([f'"{cell}"' if separator in str(cell) else str(cell) for cell in row] for row in rows)
    path.write_text("".join(separator.join(row) + "\n" for row in quoted))
    return path


def codes(features):
    return [(finding.sample_id, finding.code) for finding in features.findings]


def adat(values, extra=(), version="V4"):
    """`values` has each patient's RFU for two human proteins; `extra` has whole rows."""
    margin = [""] * 4
    return [
        ["^HEADER"],
        ["!AssayVersion", version],
        ["PlateTailTest_Plate_2", "FAIL"],
        ["^COL_DATA"],
        ["^ROW_DATA"],
        ["^TABLE_BEGIN"],
        [*margin, "SeqId", "10-1_3", "11-1", "12-1", "13-1"],
        [*margin, "Target", "A", "Fc_MOUSE", "HCE", "B"],
        [*margin, "Organism", "Human", "Mouse", "Human", "Human"],
        [*margin, "Type", "Protein", "Protein", "Hybridization Control Elution", "Protein"],
        ["PlateId", "SampleId", "SampleType", "RowCheck", "", "", "", "", ""],
        *(["Plate 1", name, "Sample", "PASS", "", a, 7, 7, b] for name, (a, b) in values.items()),
        *(["Plate 1", "170261", kind, "PASS", "", 9, 9, 9, 9] for kind in ("Calibrator", "QC", "Buffer")),
        *extra,
    ]


def dia_nn(values):
    header = ["Protein.Group", "Protein.Names", "Genes", "N.Sequences", "N.Proteotypic.Sequences"]
    columns = list(zip(*values.values(), strict=True))
    return [
        [*header, "/data/QC_1.d", *(rf"D:\runs\{name}.raw" for name in values)],
        ["P1;P2", "", "A", 3, 2, 9, *columns[0]],
        ["cRAP-P00761", "", "", 3, 2, 9, 5],
        ["P3", "", "B", 3, 2, 9, *columns[1]],
    ]


def maxquant(values, marks=("Reverse", "Potential contaminant")):
    header = [
        "Protein IDs",
        "Intensity",
        *(f"{kind} {name}" for kind in ("Intensity", "LFQ intensity") for name in values),
    ]
    first, second = zip(*values.values(), strict=True)
    ones = [1] * len(values)
    return [
        [*header, *marks],
        ["P1", 9, *ones, *first],
        ["P2", 9, *ones, *ones, "+"],
        ["P4", 9, *ones, *ones, "", "+"],
        ["P3", 9, *ones, *second],
    ]


def xponent(values, wells=(), beads=None, **blocks):
    """`wells` are further pairs of a name and its values. Each of `blocks` is one well's cells for every well."""
    wells = [("Background0", (1, 1)), ("Standard1", (9, 9)), ("Neg Ctrl", (5, 5)), *values.items(), *wells]

    def table(kind, cells, header=("IL-6", "IL-8", "Total Events")):
        rows = ([f"{at + 1}(1,A{at + 1})", name, *cells(at, own)] for at, (name, own) in enumerate(wells))
        return [["DataType:", kind], ["Location", "Sample", *header], *rows, []]

    rows = [["Program", "xPONENT"], ["Batch", "run 1"], [], ["Results"], []]
    rows += table("Count", lambda at, _: [(beads or {}).get(at, 60), 60, 120])
    rows += table("Median", lambda _, own: [*own, 120])
    if "result" in blocks:
        rows += table("Result", lambda *_: [*blocks["result"], 120])
    dilutions = blocks.get("dilutions", {})
    rows += table("Dilution Factor", lambda at, _: [dilutions.get(at, 2)], ["Dilution Factor"])
    return [*rows, ["DataType:", "Units"], ["Analyte:", "IL-6", "IL-8"], ["Units:", "pg/mL", "ng/mL"], ["-- CRC --"]]


def msd(values, extra=()):
    header = ["Sample", "Assay", "Dilution", "Concentration", "Detection Range", "Calc. Concentration"]
    rows = [
        [name, assay, 2, "", "In Detection Range", value]
        for name, own in values.items()
        for assay, value in zip(("IL-6", "IL-8"), own, strict=True)
    ]
    return [["Plate_7"], header, ["Top", "IL-6", "", 500, "In Detection Range", 498], *rows, *extra]


FORMATS = {
    "a.adat": (adat, "\t", ["10-1", "13-1"], "RFU"),
    "report.pg_matrix.tsv": (dia_nn, "\t", ["P1;P2", "P3"], "MaxLFQ intensity"),
    "proteinGroups.txt": (maxquant, "\t", ["P1", "P3"], "LFQ intensity"),
    "xponent.csv": (xponent, ",", ["IL-6", "IL-8"], "MFI"),
    "msd.csv": (msd, ",", ["IL-6", "IL-8"], None),
}
TWO = {"a": (1.5, 20), "b": (3, 40)}


@pytest.mark.parametrize("name", FORMATS)
def test_only_patients_and_proteins_are_read(tmp_path, name):
    make, separator, names, unit = FORMATS[name]
    features = read(write(tmp_path / name, make(TWO), separator))
    assert (features.sample_ids, features.names, features.columns[0].unit) == (["a", "b"], names, unit)
    assert features.matrix.tolist() == [[1.5, 20], [3, 40]] and not features.findings
    assert read(tmp_path / name, exclude="a").sample_ids == ["b"]


@pytest.mark.parametrize("name", FORMATS)
def test_text_in_a_cell_refuses_that_sample(tmp_path, name):
    make, separator, names, _ = FORMATS[name]
    findings = read(write(tmp_path / name, make(TWO | {"c": (2, "4o")}), separator)).findings
    assert [(found.sample_id, found.feature) for found in findings if found.refuses] == [("c", names[1])]


@pytest.mark.parametrize("name", list(FORMATS)[1:])
def test_a_workbook_gives_the_same(tmp_path, name):
    pd.DataFrame(FORMATS[name][0](TWO)).to_excel(tmp_path / "book.xlsx", header=False, index=False)
    assert read(tmp_path / "book.xlsx").matrix.tolist() == [[1.5, 20], [3, 40]]


@pytest.mark.parametrize("name", FORMATS)
def test_an_export_trains_and_scores(tmp_path, name):
    make, separator, _, _ = FORMATS[name]
    rng = np.random.default_rng(0)
    values = {f"p{at}": np.exp(rng.normal(5 + at % 2, 0.6, 2)).round(2) for at in range(60)}
    write(tmp_path / name, make(values), separator)
    (tmp_path / "samples.csv").write_text("sample_id,label\n" + "".join(f"p{at},{at % 2}\n" for at in range(60)))
    model = '["log2", "zscore", "logistic"]'
    (tmp_path / "study.toml").write_text(f'[modalities.protein]\nsource = "{name}"\nmodel = {model}\n')
    scorer = nodulekit.train(tmp_path, validate=False, jobs=1).scorer
    everyone = scorer.score(tmp_path)
    assert everyone.risk[1::2].mean() - everyone.risk[::2].mean() > 0.3
    alone = scorer.score(write(tmp_path / name, make({"p3": values["p3"]}), separator))
    assert (list(alone.status), alone.risk[0]) == (["ok"], pytest.approx(everyone.risk[3], abs=1e-12))


def test_somascans_checks_are_findings_and_conditions(tmp_path):
    extra = [["Plate 1", "c", "Sample", "FLAG", "", 1, 1, 1, 1], ["Plate 2", "d", "Sample", "PASS", "", 1, 1, 1, 1]]
    features = read(write(tmp_path / "a.adat", adat(TWO, extra, "v4.1")))
    assert codes(features) == [("c", "somascan-row-check"), ("d", "somascan-plate")]
    assert frame(features.conditions).qc.tolist() == [0, 0, 1, 1]
    assert features.conditions.columns[0].categories == ("v4.1",)
    assert (features.batches["d"], features.columns[0].annotations) == ("Plate 2", {"protein": "A"})


def test_what_a_spectrometer_did_not_find_is_censored_and_no_zero(tmp_path):
    for make in (dia_nn, maxquant):
        features = read(write(tmp_path / "groups.txt", make(TWO | {"b": (0, 40)})))
        np.testing.assert_array_equal(features.matrix[1], [NAN, 40])
        assert features.censoring[1].tolist() == [-1, 0]


@pytest.mark.parametrize("marks", [("Reverse", "Contaminant"), ("Decoy", "Only identified by site")])
def test_the_marks_of_other_maxquant_versions(tmp_path, marks):
    assert read(write(tmp_path / "groups.txt", maxquant(TWO, marks))).names == ["P1", "P3"]


def test_a_scorer_gets_the_quantity_that_it_was_trained_on(tmp_path):
    with reading_for((Feature(name="P1", unit="intensity"),)):
        assert extract([write(tmp_path / "groups.txt", maxquant(TWO))], ProteinOptions()).matrix[0, 0] == 1
    with reading_for((Feature(name="IL-6", unit="pg/mL"),)):
        assert (
            extract([write(tmp_path / "x.csv", xponent(TWO, result=(7, 8)), ",")], ProteinOptions()).matrix[0, 0] == 7
        )


@pytest.mark.parametrize("quantity", ["Reporter intensity corrected", "Reporter intensity"])
def test_maxquants_sums_over_channels_or_experiments_are_no_samples(tmp_path, quantity):
    header = ["Protein IDs", "Intensity A", *(f"{quantity} {own}" for own in ("1", "2", "1 A", "2 A", "1 B", "2 B"))]
    features = read(write(tmp_path / "groups.txt", [header, ["P1", 3, 4, 6, 1, 2, 3, 4]]))
    assert (features.sample_ids, features.matrix[:, 0].tolist()) == (["1 A", "2 A", "1 B", "2 B"], [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("names", "patients"), [(["B001", "C001", "LC-7"], ["LC-7"]), (["B001", "C001"], ["B001", "C001"])]
)
def test_msds_default_blanks_and_controls_need_patients_of_other_names(tmp_path, names, patients):
    rows = [["Sample", "Assay", "Concentration", "Calculated Concentration"], ["S001", "IL-6", 100, 99]]
    features = read(write(tmp_path / "m.csv", [*rows, *([name, "IL-6", "", 5] for name in names)], ","))
    assert (features.sample_ids, features.names) == (patients, ["IL-6"])


def test_luminex_concentrations_keep_their_units_and_limits(tmp_path):
    path = write(tmp_path / "x.csv", xponent(TWO, result=("< 3", "> 90")), ",")
    assert read(path).columns[0].unit == "MFI"
    features = read(path, values="concentration")
    assert [column.unit for column in features.columns] == ["pg/mL", "ng/mL"]
    assert (features.matrix[0].tolist(), features.censoring[0].tolist()) == ([1.5, 90], [-1, 1])


def test_luminex_replicates_are_averaged_over_the_wells_with_enough_beads(tmp_path):
    wells = [("a", (99, 30)), ("c", (4, 10)), ("c", (4, 50))]
    features = read(write(tmp_path / "x.csv", xponent(TWO, wells, beads={4: 3, 5: 3}), ","))
    assert features.matrix.tolist() == [[1.5, 25], [3, 40], [4, 30]]
    assert codes(features) == [("c", "replicates-disagree"), ("b", "few-beads")]


def test_fluorescence_at_two_dilutions_is_not_averaged(tmp_path):
    features = read(write(tmp_path / "x.csv", xponent(TWO, [("a", (1, 15))], dilutions={5: 4}), ","))
    assert codes(features) == [("a", "several-dilutions")] and frame(features.conditions).dilution["b"] == 2


@pytest.mark.parametrize(
    ("names", "patients"),
    [
        (["S1", "S2", "X1", "C1"], ["X1"]),
        (["S1", "S2"], ["S1", "S2"]),
        (["S1", "B1", "C1"], ["B1", "C1"]),
        (["A", "B"], ["A", "B"]),
        (["B", "S", "p1"], ["p1"]),
    ],
)
def test_a_numbered_series_is_of_controls_only_where_the_other_names_say_so(tmp_path, names, patients):
    assert read(write(tmp_path / "x.csv", xponent(dict.fromkeys(names, (1, 2))), ",")).sample_ids == patients


def test_msd_values_beyond_the_curve(tmp_path):
    extra = [["c", "IL-6", 2, "", "Below Fit Curve Range", "NaN"], ["c", "IL-8", 2, "", "Above Fit Curve Range", "NaN"]]
    title, header, *rows = msd(TWO, extra)
    features = read(write(tmp_path / "m.csv", [title, header, *rows], ","))
    assert codes(features)[:2] == [("c", "below-unstated-limit"), ("c", "above-unstated-limit")]
    limits = ["Detection Limits: Calc. Low", "Detection Limits: Calc. High"]
    path = write(tmp_path / "m.csv", [title, header + limits, *([*row, 0.5, 100] for row in rows)], ",")
    features = read(path, units={"IL-6": "pg/mL"})
    assert (features.matrix[2].tolist(), features.censoring[2].tolist()) == ([0.5, 200], [-1, 1])
    assert (features.columns[0].unit, features.columns[0].annotations, features.batches["c"]) == (
        "pg/mL",
        {"lod": 1},
        "Plate_7",
    )


def test_msd_wells_are_averaged_unless_excluded_or_on_another_plate(tmp_path):
    rows = [["Plate Name", "Sample", "Assay", "Excluded", "Calc. Concentration"]]
    rows += [["one", "U001", "IL-6", excluded, value] for excluded, value in (("No", 4), ("No", 6), ("Yes", 90))]
    assert read(write(tmp_path / "m.csv", rows, ",")).matrix.tolist() == [[5]]
    with pytest.raises(InputError, match=r"duplicate sample 'U001'.*two plates"):
        read(write(tmp_path / "m.csv", [*rows, ["two", "U001", "IL-6", "No", 5]], ","))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (adat(TWO, [["Plate 1", "c", "Sample", "PASS", "", 1, 1]]), "row 17: has 2 values for 4 SeqIds"),
        (adat(TWO, [adat(TWO)[11]]), "duplicate sample 'a'"),
        ([["Protein IDs", "LFQ intensity a"], ["#!{Type}T", "E"], ["P1", 25.1]], "Perseus"),
        ([["PG.ProteinGroups", "[1] a.raw.PG.Quantity"], ["P1", 5]], "Spectronaut"),
        (adat(TWO)[:4], "no line starts with"),
        ([["Run", "Protein.Group", "Precursor.Id"], ["a", "P1", "AAK2"]], "pg_matrix"),
        ([["Sequence", "Leading razor protein", "id"], ["AAK", "P1", 0]], "proteinGroups.txt"),
        ([["Protein IDs", "Peptide counts (all)", "Intensity"], ["P1", 2, 9]], "no column of a sample"),
        ([row[::-1] for row in xponent(TWO)], "columns were moved"),
        (xponent(TWO)[:12], "no Median table"),
        ([*xponent(TWO), *xponent(TWO)], "several Luminex runs"),
        ([*msd(TWO), *msd(TWO)], "several MSD tables"),
        ([["Sample", "Assay", "Well", "Concentration", "Signal"], ["U001", "IL-6", "A01", "", 9]], "fit the curves"),
        ([["IL6", "Assay"], ["OID00001", "OlinkID"], [1.5, "S1"]], "columns were moved"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "file.txt", rows))


def test_platforms_do_not_mix(tmp_path):
    with pytest.raises(InputError, match=r"mixed scales.*a SomaScan file.*an MSD table"):
        read(write(tmp_path / "a.adat", adat(TWO)), write(tmp_path / "m.csv", msd({"c": (1, 2)}), ","))


PUBLIC = {
    "somascan/example_data10.adat": (
        (9, 4979),
        [("1", "10000-28", 476.5), ("5", "17512-2", 32146.3), ("9", "9999-1", 6978.9)],
    ),
    "diann/report_final.pg_matrix.tsv": (
        (20, 10),
        [("S1", "A0A024R4E5", 380503), ("S3", "A0A024R6I7", 4524910), ("S20", "A0A075B6H7", 8042930)],
    ),
    "maxquant/proteinGroups.txt": (
        (10, 86),
        [("AC381", "sp|O94919", 154580000), ("UT822", "sp|O94919", 211300000), ("AC381", "sp|P0DOX7", 411510000)],
    ),
    "luminex/IGG_CO_1_xponent.csv": (
        (84, 29),
        [("Unknown2", "Spike_6P", 14211), ("Unknown21", "ME", 352), ("Unknown96", "RBD_wuhan", 7926)],
    ),
    "msd/msd_workbench_test_2.csv": ((16, 1), [("U001", "Test", 201), ("U005", "Test", 25.5), ("U020", "Test", 251)]),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_files(reference_data, name):
    shape, spots = PUBLIC[name]
    features = read(reference_data / "data/formats" / name)
    assert features.matrix.shape == shape and not features.findings
    for sample, start, value in spots:
        assert [cell for column, cell in frame(features).loc[sample].items() if column.startswith(start)] == [value]
