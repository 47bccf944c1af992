import json
import shutil

import numpy as np
import pytest

from nodulekit import InputError, assess
from nodulekit.imaging import read_scan
from nodulekit.imaging.header import header_of
from nodulekit.imaging.marking import ScanFiles
from nodulekit.imaging.marks import read_marks
from nodulekit.imaging.pixels import NumberedImages
from nodulekit_radiomics.simulator import ct_slices, segmentation
from tests.core.assessment.helpers import GRID, LEFT, NOW, RIGHT, ball, lung, write_ct

QUICK = {"scorers": ["mayo"], "guidelines": ["lung-rads"]}
FCSV = "# Markups fiducial file version = 4.13\n# CoordinateSystem = {}\n# columns = id,x,y,z,label\n1,{},{},3,F-1\n"


def markups(*points, **markup):
    return json.dumps({"markups": [{"type": "Fiducial", "controlPoints": [*points], **markup}]})


def marks(folder, name, content):
    (folder / name).write_text(content)
    return [mark.point.tolist() for mark in read_marks(folder / name, lambda: {"1.2.30"})]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.fcsv", FCSV.format("LPS", 1, 2)),
        ("a.fcsv", FCSV.format("1", 1, 2)),
        ("a.fcsv", FCSV.format("0", -1, -2)),
        ("a.fcsv", FCSV.format("RAS", -1, -2).replace("\n", "\r\n")),
        ("a.mrk.json", markups({"position": [1, 2, 3]}, {"position": [0, 0, 0], "positionStatus": "undefined"})),
        ("a.mrk.json", markups({"position": [-1, -2, 3]}, coordinateSystem="RAS")),
        ("a.mrk.json", markups({"position": [1000, 2000, 3000]}, coordinateUnits="um")),
        ("a.mrk.json", markups({"position": [0, 0, 3]}, {"position": [2, 4, 3]}, type="Line")),
        ("a.mrk.json", markups(type="ROI", center=[1, 2, 3])),
        ("a.csv", "seriesuid,coordX,coordY,coordZ,probability\n1.2.3,7,8,9,0.9\n1.2.30,1,2,3,0.8\n"),
        ("a.csv", "SeriesInstanceUID;CoordZ;CoordY;CoordX\n1.2.30;3,0;2,0;1,0\n"),
        ("a.csv", "label,r,a,s,defined\nF-1,-1,-2,3,1\nF-2,0,0,0,0\n"),
    ],
)
def test_every_file_of_marks_gives_lps_millimetres(tmp_path, name, content):
    assert marks(tmp_path, name, content) == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.fcsv", "1,1,2,3\n", "left could be taken for right"),
        ("a.fcsv", FCSV.format("2", 1, 2), "is IJK"),
        ("a.fcsv", FCSV.format("LPS", "x", 2), "does not hold 3D Slicer markups"),
        ("a.json", "[1]", "does not hold 3D Slicer markups"),
        ("a.mrk.json", markups(), "has no mark"),
        ("a.mrk.json", markups({"position": [1, 2, 3]}, type="Curve"), "points, lines or boxes"),
        ("a.csv", "seriesuid,coordX,coordY,coordZ\n1.2.3,1,2,3\n", "no row is of this scan"),
        ("a.csv", "seriesuid,coordX,coordY,coordZ\n1.2.30,1,,3\n", "'row 2' needs three numbers"),
        ("a.csv", "id,size\n1,2\n", "has no columns coordX"),
    ],
)
def test_marks_in_doubt_are_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        marks(tmp_path, name, content)


@pytest.mark.parametrize("name", ["afids.fcsv", "afids.mrk.json"])
def test_slicers_own_files(reference_data, name):
    found = read_marks(reference_data / "data/formats/slicer-markups" / name, set)
    assert len(found) == 32
    assert found[31].point == pytest.approx([13.34325, -17.0885, -13.35225])


def test_a_pixel_counts_from_0_in_the_image_of_that_number(ct):
    images = NumberedImages(ScanFiles(ct))
    assert images.point(27, 30, 116) == pytest.approx(RIGHT)
    assert images.point(0, 0, 132) == pytest.approx(GRID.origin)
    for position, message in (((27, 30, 16), "run from 101 to 132"), ((130, 30, 116), "outside the image")):
        with pytest.raises(InputError, match=message):
            images.point(*position)


def test_a_pixel_among_several_series_needs_one_chosen(ct, tmp_path):
    shutil.copytree(ct, tmp_path / "both" / "a")
    write_ct(tmp_path / "both" / "b", {RIGHT: 7}, SeriesNumber=5)
    with pytest.raises(InputError, match="--series as one of: 1, 5"):
        assess(tmp_path / "both", pixel="27,30,116", **QUICK)
    [nodule] = assess(tmp_path / "both", pixel="27,30,116", series="5", **QUICK)
    assert nodule.measures.long_diameter_mm == pytest.approx(7, abs=1.5)


def test_the_ways_of_pointing_agree_and_one_nodule_counts_once(ct, single, tmp_path):
    [uid] = read_scan(ct).series_uids
    rows = [(uid, *RIGHT), (uid, *LEFT), ("1.2.3", 0, 44, -100)]
    table = tmp_path / "marks.csv"
    table.write_text("seriesuid,coordX,coordY,coordZ\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    found = assess(ct, pixel=(27, 30, 116), marks=table, **QUICK)
    assert [(row["sample_id"], row["nodule_count"]) for row in found.rows()] == [("now-1", 2), ("now-2", 2)]
    assert found[0].measures.volume_mm3 == pytest.approx(single[0].measures.volume_mm3, rel=0.02)
    assert "marks the same nodule" in found.notes[0]


def test_each_segment_of_a_seg_is_a_nodule(ct, tmp_path):
    masks = {"A": ball(RIGHT, 12), "B": ball(LEFT, 8.5), "A by another reader": ball(RIGHT, 11)}
    segmentation(ct_slices(lung(NOW), GRID, "P1", str(ct)), masks).save_as(tmp_path / "seg.dcm")
    volumes = [nodule.measures.volume_mm3 for nodule in assess(ct, mask=tmp_path / "seg.dcm", **QUICK)]
    assert volumes == pytest.approx([np.pi / 6 * 12**3, np.pi / 6 * 8.5**3], rel=0.05)
    assert len(assess(ct, mask=tmp_path / "seg.dcm", segments="B", **QUICK)) == 1


@pytest.mark.parametrize(
    ("stated", "age", "sex"),
    [
        ({}, 64, "female"),
        ({"PatientAge": "", "PatientBirthDate": "19600602", "PatientSex": "M"}, 64, "male"),
        ({"PatientAge": "064M", "PatientSex": "O"}, 5, None),
        ({"PatientAge": "000Y", "PatientBirthDate": "19000101", "PatientSex": ""}, None, None),
        ({"PatientBirthDate": "19800101"}, None, "female"),
    ],
)
def test_age_and_sex_come_from_the_header_unless_in_doubt(tmp_path, stated, age, sex):
    archive = shutil.make_archive(tmp_path / "ct", "zip", write_ct(tmp_path / "ct", {RIGHT: 8}, **stated))
    scan = read_scan(archive)
    header = header_of(scan, scan.grid.box)
    assert (header.age_years, header.sex, str(header.scan_date)) == (age, sex, "2025-06-01")
