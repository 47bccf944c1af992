"""Real exports and deposits. The expected values were read with Python's csv and openpyxl."""

from collections import Counter
from dataclasses import replace

import numpy as np
import openpyxl
import pytest

from nodulekit import InputError, train
from nodulekit_metabolomics.assay import Status
from nodulekit_metabolomics.formats import read_assays
from nodulekit_metabolomics.sums import with_class_sums
from tests.plugins.metabolomics.helpers import cell, read

EXPECTED = {  # samples with pools, metabolites, unit, and spot cells
    "p400/Batch1_LC1.txt": (77, 41, "ng/ml", ["5078_1/Ala=28555", "5030_2/ADMA=76.1", "5018_2/t4-OH-Pro=684"]),
    "p400/Batch1_LC2.txt": (77, 1, "ng/ml", ["5078_1/Ile=12220", "5030_2/Ile=9807", "5018_2/Ile=11533"]),
    "p400/Batch1_FIA1.txt": (
        76,
        316,
        "ng/ml",
        ["5078_1/AC(0:0)=4265", "Pool batch1_01/PC-O(33:1)=nan", "5018_2/TG(56:9)=1139"],
    ),
    "p400/Batch1_FIA2.txt": (
        76,
        44,
        "ng/ml",
        ["5078_1/AC(4:0-DC)=3.81", "Pool batch1_01/AC(12:1)=37.2", "5018_2/AC(19:0)=1.49"],
    ),
    "p400/Batch3_LC1.txt": (29, 41, "ng/ml", ["5010_1/Ala=22437", "Pool batch4_03/ADMA=91.7", "5090_1/t4-OH-Pro=973"]),
    "p400/Batch3_LC2.txt": (29, 1, "ng/ml", ["5010_1/Ile=8384", "Pool batch4_03/Ile=10340", "5090_1/Ile=9589"]),
    "p400/Batch3_FIA1.txt": (
        29,
        315,
        "ng/ml",
        ["5010_1/AC(0:0)=4668", "Pool batch4_03/PC-O(33:1)=nan", "5090_1/TG(56:9)=306"],
    ),
    "p400/Batch3_FIA2.txt": (
        29,
        44,
        "ng/ml",
        ["5010_1/AC(4:0-DC)=1.65", "Pool batch4_03/AC(12:1)=31.6", "5090_1/AC(19:0)=0.899"],
    ),
    "metidq_quant500.xlsx": (
        74,
        630,
        "µM",
        ["1030420836/C0=203", "1030427331/PC ae C40:5=25.1", "1030427398/Choline=0"],
    ),
    "webidq_quant500xl_plasma.xlsx": (
        20,
        1019,
        "µM",
        ["1098765082/C0=16.4", "1098765256/PE 38:6=17.938833", "1098765374/Choline=17.3"],
    ),
    "webidq_quant500xl_cells.xlsx": (
        18,
        1019,
        "pmol/Cell",
        ["1052232415/C0=88.56", "1052232502/PE 38:6=1403.1", "1052232589/Choline=519.8"],
    ),
    "ST000368_datatable.txt": (
        191,
        152,
        None,
        ["140225dlvsa44_1/1_5-anhydroglucitol=6799", "140226dlvsa35_1/inosine=49", "140228dlvsa42_1/xylose=698"],
    ),
    "ST000369_datatable.txt": (
        181,
        181,
        None,
        ["130729dlvsa13_1/1_5-anhydroglucitol=8185", "130801dlvsa19_2/hippuric acid=6640"],
    ),
    **dict.fromkeys(
        ["ST000122_AN000204.txt", "ST000122_AN000204.json"],
        (42, 14, "pg/ml", ["CER030_294717_ML_1/17-hydroxypregnenolone=946.25", "CER085_251176_ML_5/Cortexone=3.25"]),
    ),
}


@pytest.fixture(scope="module")
def data(reference_data):
    return reference_data / "data/metabolomics"


def assay_of(path):
    return read_assays([path])[0]


@pytest.mark.parametrize("name", EXPECTED)
def test_counts_and_spot_values(data, name):
    samples, metabolites, unit, spots = EXPECTED[name]
    features = read(data / name, keep_pools=True, class_sums=False)
    assert (features.matrix.shape, features.columns[0].unit) == ((samples, metabolites), unit)
    for place, value in (spot.split("=") for spot in spots):
        np.testing.assert_equal(cell(features, *place.split("/")), float(value))


@pytest.mark.parametrize(
    ("name", "valid", "below", "beyond", "missing"),
    [
        ("metidq_quant500.xlsx", 21990, 21789, 2841, 0),
        ("webidq_quant500xl_plasma.xlsx", 15419, 3978, 983, 762),
        ("webidq_quant500xl_cells.xlsx", 14280, 3243, 819, 155),
    ],
)
def test_colours(data, name, valid, below, beyond, missing):
    assay = assay_of(data / name)
    assay = assay.take([row for row, well in enumerate(assay.wells) if well.kind == "sample"])
    count = np.bincount(assay.status.ravel())
    assert (count[Status.VALID], count[Status.BELOW_LOD], count[Status.BELOW_LLOQ :].sum()) == (valid, below, beyond)
    assert np.isnan(assay.values).sum() == missing


def test_status_words(data):
    count = np.bincount(assay_of(data / "p400/Batch3_FIA1.txt").status.ravel())
    blank = 198  # the blank's cells that say Valid, and hold NA
    assert [*count[:4], count[4:].sum()] == [2202 + blank, 6487 - blank, 3064, 1461, 16]


@pytest.mark.parametrize(("batch", "shape", "flagged"), [(1, (70, 402 + 12), ["5007_2"]), (3, (26, 401 + 12), [])])
def test_a_batch_is_four_files(data, batch, shape, flagged):
    features = read(sorted(data.glob(f"p400/Batch{batch}_*")))
    assert (features.matrix.shape, len(set(features.batches.values()))) == (shape, 1)
    assert [finding.sample_id for finding in features.findings] == flagged


def test_sums_agree_with_the_vendors_own(data):
    assay, features = assay_of(data / "metidq_quant500.xlsx"), read(data / "metidq_quant500.xlsx", class_sums=False)
    status = assay.status[[well.kind == "sample" for well in assay.wells]]
    detected = np.where(status == Status.BELOW_LOD, 0, features.matrix)  # MetIDQ sums only these
    summed = with_class_sums(replace(features, values=detected))
    sums = dict(zip(summed.names, summed.matrix.T, strict=True))
    header, *rows = openpyxl.load_workbook(data / "metidq_quant500.xlsx", read_only=True).active.values
    rows = [dict(zip(header, row, strict=False)) for row in rows if len(row) > 2 and row[2] == "Sample"]
    for ours, theirs in {"TG": "TGs", "DG": "DGs", "amino acids": "AAs", "cholesterol esters": "CEs"}.items():
        expected = [float(str(row[f"Sum of {theirs}"]).replace("NA", "0")) for row in rows]
        np.testing.assert_allclose(sums[f"Sum of {ours}"], expected, rtol=0.01)


def test_metabolights_has_a_sample_twice(data):
    files = [data / "m_MTBLS2028_lipids_maf.tsv", data / "s_MTBLS2028.txt"]
    with pytest.raises(InputError, match="duplicate sample 'smp 532'"):
        read(files)
    assert np.isnan(assay_of(files[0]).values).sum() == 869
    features = read(files, exclude="smp 532")
    assert features.matrix.shape == (115, 141)
    spots = [("smp 22", "lysoPC a C14:0"), ("PND 100_521", "PC ae C38:6"), ("smp 22", "C18:2")]
    assert [cell(features, *spot) for spot in spots] == [5.77, 1.03, 0.02]


def test_train_on_one_serum_study_and_score_the_other(data, tmp_path):
    labels = {}
    for study in ("ST000368", "ST000369"):
        (tmp_path / study).mkdir()
        (tmp_path / study / "metabolomics.txt").symlink_to(data / f"{study}_datatable.txt")
        serum = [w for w in assay_of(data / f"{study}_datatable.txt").wells if w.details["Organ"] == "Serum"]
        labels[study] = {w.sample_id: int(w.details["Cancer status"] != "Healthy") for w in serum}
        rows = "".join(f"{sample},{label}\n" for sample, label in labels[study].items())
        (tmp_path / study / "samples.csv").write_text("sample_id,label\n" + rows)
    assert [Counter(own.values()) for own in labels.values()] == [{0: 43, 1: 43}, {0: 31, 1: 49}]
    scores = train(tmp_path / "ST000368", validate=False, jobs=1).scorer.score(tmp_path / "ST000369")
    assert set(scores.sample_ids) == set(labels["ST000369"])
    assert np.isfinite(scores.risk).all()
    assert set(scores.status) == {"flagged"}  # the second study lacks some metabolites
    assert np.isnan(scores.inputs["metabolomics"]).all(axis=0).sum() == 152 - 138  # 137 names, and one respelt
    assert any("ignored 101 row" in note for note in scores.notes)


def test_a_ready_made_table_trains_unchanged(reference_data, tmp_path):
    for name in ("samples.csv", "metabolomics.csv"):
        (tmp_path / name).symlink_to(reference_data / "data/cohorts/franzosa_ibd" / name)
    expected = np.genfromtxt(tmp_path / "metabolomics.csv", delimiter=",", skip_header=1)[:, 1:]
    np.testing.assert_array_equal(read(tmp_path / "metabolomics.csv").matrix, expected)
    assert len(train(tmp_path, validate=False, jobs=1).scorer.card.modalities["metabolomics"].features) == 346
