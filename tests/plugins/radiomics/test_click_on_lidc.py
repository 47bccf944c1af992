"""The click and the type against LIDC's radiologists, and growth on simulated pairs of their scans."""

import csv

import numpy as np
import pytest

from nodulekit.imaging import NoduleOptions, measure, read_nodule, type_doubts
from tests.plugins.radiomics import lidc, simulated_pairs


@pytest.fixture(scope="module")
def held_out(imaging):
    return [crop for crop in lidc.tight_crops(imaging) if crop.is_held_out]


@pytest.fixture(scope="module")
def wide_table(imaging):
    with (imaging / "wide_crops/nodules.csv").open() as stream:
        return {row["case"]: row for row in csv.DictReader(stream)}


def readers_mean(row, name):
    return np.mean([float(row[f"{name}_{reader}"]) for reader in range(int(row["n_readers"]))])


def test_our_readers_diameters_are_pylidcs(imaging, wide_table):
    for crop in lidc.wide_crops(imaging):
        assert crop.readers_long_mm == pytest.approx(readers_mean(wide_table[crop.case], "long_diameter_mm"), abs=0.7)


def test_dice_on_held_out_patients(held_out):
    assert np.mean([crop.dice(crop.clicked) for crop in held_out]) >= 0.84


def test_large_nodules_keep_their_long_diameter(held_out):
    errors = [crop.long_mm(crop.clicked) - crop.readers_long_mm for crop in held_out if crop.readers_long_mm > 20]
    assert len(errors) > 40
    assert abs(np.mean(errors)) < 2


def test_large_ground_glass_keeps_its_volume(imaging, held_out, wide_table):
    shares = [crop.clicked.sum() / crop.consensus.sum() for crop in held_out if crop.is_large_ground_glass]
    assert 0.8 < np.median(shares) < 1.25
    [faint] = [crop for crop in lidc.wide_crops(imaging) if crop.case == "LIDC-IDRI-0002_n1"]
    expected = readers_mean(wide_table[faint.case], "voxel_volume_mm3")
    assert faint.measure(faint.clicked).volume_mm3 == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("pixel", [(316, 367), (310, 360), (324, 372)])
def test_a_spiculated_nodule_in_its_dicom_series(imaging, wide_table, pixel):
    at = (-166 + 0.703125 * pixel[0], -171.7 + 0.703125 * pixel[1], -115)
    found = measure(read_nodule(imaging / "lidc_0001_dicom/ct", NoduleOptions(at=at)).nodule)
    expected = readers_mean(wide_table["LIDC-IDRI-0001_n1"], "long_diameter_mm")
    assert found.long_diameter_mm == pytest.approx(expected, abs=3)


def test_the_rough_mask_is_that_of_the_first_release(imaging):
    with (imaging / "wide_crops/one_click.csv").open() as stream:
        released = {row["case"]: row for row in csv.DictReader(stream)}
    for crop in lidc.wide_crops(imaging):
        found = crop.measure(crop.click(crop.centre, refine=False))
        assert found.volume_mm3 == pytest.approx(float(released[crop.case]["click_volume_mm3"]), abs=0.01)
        assert found.nodule_type == released[crop.case]["click_type"]


@pytest.mark.parametrize("outline", ["click", "drawn"])
def test_part_solid_nodules_are_typed_so_or_possibly_so(imaging, outline):
    readings = lidc.type_readings(imaging)
    called = lidc.part_solid_out_of_fold(readings)
    rated = np.array([reading.crop.rated_type if reading.outline == outline else "" for reading in readings])
    assert called[rated == "part-solid"].mean() >= 0.7
    assert called[rated == "solid"].mean() < 0.1


def test_the_type_rule_has_the_fitted_constants(imaging):
    weights, limits = lidc.fit_type_rule(lidc.type_readings(imaging))
    assert weights == pytest.approx(type_doubts.WEIGHTS, abs=0.05)
    assert limits == pytest.approx(type_doubts.SUBSOLID_FROM, abs=0.05)


def test_an_unchanged_nodule_is_rarely_called_growing_in_simulated_pairs(imaging):
    pairs = [pair for crop in lidc.wide_crops(imaging) for pair in simulated_pairs.compared(crop, 1, repeats=4)]
    assert np.mean([pair.growing == "yes" for pair in pairs]) <= 0.05


def test_a_doubled_nodule_is_called_growing_in_simulated_pairs(imaging):
    crops = [crop for crop in lidc.wide_crops(imaging) if crop.long_mm(crop.clicked) >= 8]
    pairs = [pair for crop in crops for pair in simulated_pairs.compared(crop, 2, repeats=20)]
    assert np.mean([pair.growing == "yes" for pair in pairs]) >= 0.95
