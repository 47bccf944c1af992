"""Simulated shapes whose size is known, and the real case for leaks."""

import nibabel
import numpy as np
import pytest
from matplotlib.image import imread
from scipy import ndimage

from nodulekit import Feature, InputError
from nodulekit.imaging import NoduleOptions, measure, read_nodule
from nodulekit.imaging.raster_files import read_raster
from nodulekit.imaging.segmentation import segment_at
from nodulekit.schema.wanted import reading_for
from nodulekit_radiomics.click_to_mask import write_mask
from nodulekit_radiomics.measure_columns import NODULE_TYPES
from tests.plugins.radiomics.helpers import assert_same, axial_grid, features, nifti, remarks, save, values

GRID = axial_grid((33, 90, 110), (1.25, 0.8, 0.65), origin=(-35.0, -35.0, -20.0))
X, Y, Z = GRID.points(np.indices(tuple(GRID.shape)).T).T
RADIUS = np.sqrt(X**2 + Y**2 + Z**2)
BALL = RADIUS < 7
VESSEL, WALL = (np.hypot(Y, Z - 2) < 1.5), Y > 5.5


def scene(folder, *parts):
    """Lung with parts laid over it, blurred and noisy."""
    image = np.full(GRID.shape, -860.0)
    for part, attenuation in parts:
        image[part] = attenuation
    image = ndimage.gaussian_filter(image, 0.5 / GRID.spacing) + np.random.default_rng(0).normal(0, 25, GRID.shape)
    return save(folder / "ct.nii", nifti(image.astype(np.int16), GRID))


def dice(left, right):
    return 2 * (left & right).sum() / (left.sum() + right.sum())


SCENES = {
    "free": ([(BALL, 20)], BALL, "solid"),
    "on a vessel": ([(VESSEL, 40), (BALL, 20)], BALL, "solid"),
    "on the chest wall": ([(WALL, 40), (BALL, 20)], BALL & ~WALL, "solid"),
    "on a thin chest wall": ([(WALL, 40), (Y > 22, -1000), (BALL, 20)], BALL & ~WALL, "solid"),
    "calcified": ([(BALL, 20), (RADIUS < 3, 1200)], BALL, "solid"),
    "ground glass": ([(BALL, -620)], BALL, "ground-glass"),
    "part-solid": ([(BALL, -580), (RADIUS < 3.5, 20)], BALL, "part-solid"),
}


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize("at", [(0, 0, 0), (3, -2, 1), (-4, -4, -2.5)])
def test_one_click_finds_the_nodule_and_its_type(tmp_path, name, at):
    parts, truth, kind = SCENES[name]
    scan = read_raster(scene(tmp_path, *parts))
    found = segment_at(scan, at)[0].pasted(GRID.box)
    assert dice(found, truth) > 0.85
    assert RADIUS[found].max() < 10
    assert NODULE_TYPES[int(values(scan.path, at=at, parameters={})["nodule_type"])] == kind


@pytest.mark.parametrize(
    ("at", "cause"),
    [((-20, -20, 0), "in clear lung"), ((-20, 20, 0), "in the chest wall"), ((0, 0, 90), "outside the scan")],
)
def test_a_click_beside_the_nodule_is_refused(tmp_path, at, cause):
    with pytest.raises(InputError, match=cause):
        write_mask(scene(tmp_path, (WALL, 40), (BALL, 20)), at, tmp_path / "mask.nrrd")
    assert [path.name for path in tmp_path.iterdir()] == ["ct.nii"]


def test_a_nodule_cut_by_the_scans_end_is_flagged(tmp_path):
    ct = scene(tmp_path, (np.roll(BALL, 15, axis=0) & (Z > 0), 20))
    assert "reaches the edge" in remarks(features(ct, at=(0, 0, 18)))


@pytest.mark.parametrize("name", ["mask.nii.gz", "mask.nrrd"])
def test_the_written_mask_gives_the_clicks_features_and_has_a_picture(tmp_path, name):
    ct = save(tmp_path / "ras.nii", nibabel.as_closest_canonical(nibabel.load(scene(tmp_path, (BALL, 20)))))
    write_mask(ct, "1,0,0", tmp_path / "out" / name)
    assert_same(features(ct, tmp_path / "out" / name), features(tmp_path / "ct.nii", at="1,0,0"))
    red, green, _, _ = imread(tmp_path / "out/mask.png").T
    assert (red > green + 0.5).sum() > 500


@pytest.mark.parametrize(("name", "cause"), [("ct.nii", "the scan itself"), ("mask.png", r"\.nii\.gz")])
def test_unsafe_outputs_are_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write_mask(scene(tmp_path, (BALL, 20)), "0,0,0", tmp_path / name)


@pytest.mark.parametrize("changed", ["mask.nii.gz", "mask.png"])
def test_only_its_own_unchanged_output_is_replaced_unasked(tmp_path, changed):
    ct, output = scene(tmp_path, (BALL, 20)), tmp_path / "mask.nii.gz"
    for _ in range(2):
        write_mask(ct, "0,0,0", output)
    (tmp_path / changed).write_bytes(b"corrected by hand")
    with pytest.raises(InputError, match="--force"):
        write_mask(ct, "0,0,0", output)
    assert (tmp_path / changed).read_bytes() == b"corrected by hand"
    write_mask(ct, "0,0,0", output, force=True)
    assert dice(read_raster(output).layers[0] > 0, BALL) > 0.85


@pytest.mark.parametrize("at", ["56.2,86.3,-115.9", "56,95,-115", "47,82,-117.5", "55.5,96.9,-115"])
def test_the_click_does_not_leak_on_whole_slices(tmp_path, imaging, at):
    write_mask(imaging / "lidc_0001_dicom/ct", at, tmp_path / "mask.nrrd")
    found = read_raster(tmp_path / "mask.nrrd").layers[0] > 0
    union = read_raster(imaging / "lidc_0001_dicom/mask.nrrd").layers[0] > 0
    assert dice(found, union) > 0.8
    assert not (found & ~ndimage.binary_dilation(union, iterations=3)).any()


def test_diameters_of_a_tilted_ellipsoid(tmp_path):
    along, across = X * np.cos(0.5) + Y * np.sin(0.5), Y * np.cos(0.5) - X * np.sin(0.5)
    mask = (along / 10) ** 2 + (across / 5) ** 2 + (Z / 14) ** 2 < 1  # longest from head to foot, which is not axial
    found = values(scene(tmp_path, (ndimage.binary_dilation(mask), 30)), save(tmp_path / "m.nii", nifti(mask, GRID)))
    long, short = found["long_diameter_mm"], found["short_diameter_mm"]
    assert (long, short) == pytest.approx((20, 10), abs=0.8)
    assert (found["diameter_product_mm2"], found["mean_diameter_mm"]) == (long * short, (long + short) / 2)
    assert found["volume_mm3"] == pytest.approx(4 / 3 * np.pi * 10 * 5 * 14, rel=0.02)
    assert found["mean_attenuation_hu"] == pytest.approx(30, abs=15)
    assert found["solid_diameter_mm"] == long


@pytest.mark.parametrize(("outer", "core"), [(7, 3.5), (14, 3), (7, 0)])
def test_the_solid_component(tmp_path, outer, core):
    ct = scene(tmp_path, (outer > RADIUS, -600), (core > RADIUS, 20))
    found = values(ct, save(tmp_path / "m.nii", nifti(outer > RADIUS, GRID)), parameters={})
    assert found["solid_diameter_mm"] == pytest.approx(2 * core, abs=0.8)
    assert NODULE_TYPES[int(found["nodule_type"])] == ("part-solid" if core else "ground-glass")


def test_the_long_axis_lies_in_the_patient_however_the_scan_is_stored(tmp_path):
    rod = ((X - 3) / 10) ** 2 + ((Y + 2) / 4) ** 2 + (Z / 4) ** 2 < 1
    ct = save(tmp_path / "ras.nii", nibabel.as_closest_canonical(nibabel.load(scene(tmp_path, (rod, 20)))))
    found = measure(read_nodule(ct, NoduleOptions(mask=save(tmp_path / "m.nii", nifti(rod, GRID)))).nodule)
    np.testing.assert_allclose(sorted(found.long_axis), [(-7, -2, 0), (13, -2, 0)], atol=1.3)


def test_a_large_nodule_keeps_its_spicules(tmp_path):
    body, spicules = RADIUS < 12, (np.hypot(Y, Z) < 1.3) & (np.abs(X) < 14.5)
    found = values(scene(tmp_path, (body | spicules, 20)), at=(0, 0, 0), parameters={})
    assert found["long_diameter_mm"] == pytest.approx(29, abs=1.5)


def test_wide_ground_glass_does_not_take_in_the_chest_wall(tmp_path):
    found = values(scene(tmp_path, (RADIUS < 13, -650), (Y > 8, 40)), at=(0, 0, 0), parameters={})
    assert NODULE_TYPES[int(found["nodule_type"])] == "ground-glass"
    assert found["long_diameter_mm"] == pytest.approx(26, abs=3)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([(BALL, 20)], []),
        ([(BALL, -620)], []),
        ([(BALL, -580), (RADIUS < 3.5, 20)], []),
        ([(BALL, -500), (RADIUS < 5, 20)], ["possibly-part-solid"]),
        ([(RADIUS < 5, -600), (RADIUS < 2, 20)], ["possibly-part-solid"]),
    ],
)
def test_a_thin_rim_or_a_small_core_leaves_the_type_in_doubt(tmp_path, parts, expected):
    ct = scene(tmp_path, *parts)
    flags = measure(read_nodule(ct, NoduleOptions(at=(0, 0, 0))).nodule).findings("ct")
    assert [(flag.code, flag.feature, flag.severity) for flag in flags] == [
        (code, "nodule_type", "flag") for code in expected
    ]
    assert features(ct, at=(0, 0, 0), parameters={}).findings == [flag._replace(is_note=True) for flag in flags]


@pytest.mark.parametrize(
    ("wanted", "card", "refine"),
    [
        (["volume_mm3"], {"clicks": True}, False),
        (["volume_mm3"], {"mask_source": "drawn"}, False),
        (["volume_mm3"], {}, True),
        (["volume_mm3", "outline"], {"mask_source": "union"}, True),
    ],
)
def test_a_scorer_of_the_first_release_gets_the_click_that_it_knows(tmp_path, wanted, card, refine):
    scan = read_raster(scene(tmp_path, (RADIUS < 12, -620)))
    voxels = {choice: segment_at(scan, (0, 0, 0), choice)[0].values.sum() for choice in (False, True)}
    assert voxels[False] != voxels[True]
    with reading_for(tuple(Feature(name=name) for name in wanted)):
        found = values(scan.path, at=(0, 0, 0), **card)
    assert found["volume_mm3"] == pytest.approx(voxels[refine] * GRID.spacing.prod())
