"""NIfTI and NRRD scans."""

import gzip

import nibabel
import nrrd
import numpy as np
import pytest

from nodulekit import InputError
from nodulekit.imaging import stored_voxels
from nodulekit.imaging.raster_files import read_raster, write_raster
from tests.plugins.radiomics.helpers import (
    CENTRE,
    GRID,
    IMAGE,
    MASK,
    affine_of,
    assert_same,
    axial_grid,
    codes,
    conditions,
    features,
    nifti,
    remarks,
    save,
    slices,
    values,
    write_series,
)


def scaled():
    image = nifti(2 * (IMAGE + 1024))
    image.header.set_slope_inter(0.5, -1024)
    return image


def in_metres():
    image = nibabel.Nifti2Image(IMAGE.T, np.diag([1e-3, 1e-3, 1e-3, 1]) @ affine_of(GRID))
    image.header.set_xyzt_units("meter")
    return image


def sheared(by):
    image = nifti(IMAGE)
    image.affine[1, 2] = by
    return image


VARIANTS = {
    "float": lambda: nifti(IMAGE.astype(np.float32)),
    "scaled": scaled,
    "metres": in_metres,
    "ras": lambda: nibabel.as_closest_canonical(nifti(IMAGE)),
    "sagittal": lambda: nifti(IMAGE).as_reoriented(np.array([[2, 1], [0, -1], [1, -1]])),
    "4d": lambda: nibabel.Nifti1Image(IMAGE.T[..., None], affine_of(GRID)),
    "big-endian": lambda: nibabel.Nifti1Image(IMAGE.T, affine_of(GRID), nifti(IMAGE).header.as_byteswapped(">")),
    "rounded": lambda: sheared(1e-5),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_default_features_do_not_depend_on_how_the_scan_is_stored(tmp_path, mask, clean, variant):
    assert_same(features(save(tmp_path / "ct.nii", VARIANTS[variant]()), mask), clean)


OWN = {"imageType": {"Original": {}, "Wavelet": {}}, "setting": {"resampledPixelSpacing": [1, 1, 1]}}


@pytest.mark.parametrize("variant", ["float", "scaled", "ras", "sagittal"])
def test_own_parameters_give_a_nifti_copy_the_values_of_its_dicom_series(tmp_path, variant):
    # Every seventh new voxel lies halfway between two of 0.7 mm, where the header's precision would decide.
    grid = axial_grid(GRID.shape, (2.5, 0.7, 0.7), (-20.1, 31.3, -104.7))
    mask = save(tmp_path / "mask.nii", nifti(MASK, grid))
    copy = VARIANTS[variant]()
    copy.set_sform(affine_of(grid) @ np.linalg.inv(affine_of(GRID)) @ copy.affine)
    expected = features(write_series(tmp_path / "ct", slices(grid=grid)), mask, parameters=OWN)
    found = features(save(tmp_path / "ct.nii", copy), mask, parameters=OWN)
    assert_same(found, expected)
    assert "as_stored" in found.notes[0]
    assert not expected.notes


def test_as_stored_keeps_the_axes_and_number_type_as_pyradiomics_does(tmp_path, ct, mask):
    flipped = save(tmp_path / "flipped.nii", nifti(IMAGE).as_reoriented(np.array([[1, 1], [0, 1], [2, 1]])))
    wavelets = {"parameters": {"imageType": {"Wavelet": {}}}}
    expected = values(ct, mask, **wavelets)["wavelet-HLL_firstorder_Mean"]
    assert values(flipped, mask, **wavelets, as_stored=True)["wavelet-LHL_firstorder_Mean"] == pytest.approx(expected)
    floats = save(tmp_path / "floats.nii", VARIANTS["float"]())
    assert values(floats, mask, parameters=OWN, as_stored=True)["original_firstorder_Maximum"] % 1


@pytest.mark.parametrize(
    ("encoding", "suffix"), [("raw", "nrrd"), ("gzip", "nrrd"), ("bzip2", "nrrd"), ("raw", "nhdr")]
)
def test_nrrd(tmp_path, mask, clean, encoding, suffix):
    header = {"space": "LPS", "space directions": GRID.steps[::-1], "space origin": GRID.origin, "encoding": encoding}
    nrrd.write(str(tmp_path / f"ct.{suffix}"), IMAGE.T, header)
    assert_same(features(tmp_path / f"ct.{suffix}", mask), clean)


@pytest.mark.parametrize(
    ("units", "millimetres"),
    [
        ({"space units": ["cm"] * 3}, 10),
        ({"space units": ["m", "mm", "microns"]}, [1e3, 1, 1e-3]),
        ({"units": ["cm"] * 3}, 10),
    ],
)
def test_nrrd_in_other_units(tmp_path, mask, clean, units, millimetres):
    steps, origin = GRID.steps[::-1] / millimetres, GRID.origin / millimetres
    header = {"space": "LPS", "space directions": steps, "space origin": origin}
    nrrd.write(str(tmp_path / "ct.nrrd"), IMAGE.T, header | units)
    assert_same(features(tmp_path / "ct.nrrd", mask), clean)
    nrrd.write(str(tmp_path / "ct.nrrd"), IMAGE.T, header | {"space units": ["pixels"] * 3})
    with pytest.raises(InputError, match="geometry in 'pixels'"):
        features(tmp_path / "ct.nrrd", mask)


def test_a_qfac_of_zero_stands_for_one(tmp_path, mask, clean):
    image = nibabel.Nifti1Image(IMAGE.T, None)
    image.set_qform(affine_of(GRID), code=1)
    content = bytearray(image.to_bytes())
    content[76:80] = bytes(4)  # pixdim[0]
    (tmp_path / "ct.nii").write_bytes(content)
    assert_same(features(tmp_path / "ct.nii", mask), clean)


def with_two_forms(values, wrong_form, wrong_code, change):
    image = nifti(values)
    wrong, right = (image.set_qform, image.set_sform) if wrong_form == "qform" else (image.set_sform, image.set_qform)
    right(affine_of(GRID), code=3 - wrong_code)
    wrong(change @ affine_of(GRID), code=wrong_code)
    return image


SHIFT = nibabel.affines.from_matvec(np.eye(3), [0, 7, 0])


@pytest.mark.parametrize("wrong_form", ["qform", "sform"])
@pytest.mark.parametrize("wrong_code", [1, 2])
def test_of_two_forms_the_one_that_fits_is_used(tmp_path, mask, series, clean, wrong_form, wrong_code):
    scan = save(tmp_path / "ct.nii", with_two_forms(IMAGE, wrong_form, wrong_code, SHIFT))
    outline = save(tmp_path / "m.nii", with_two_forms(MASK, wrong_form, wrong_code, SHIFT))
    for found in (features(scan, mask), features(series, outline)):
        np.testing.assert_array_equal(found.values, clean.values)
        assert [(finding.code, finding.severity) for finding in found.findings] == [("nifti-forms-shifted", "note")]


def test_two_forms_that_nothing_settles_are_flagged(tmp_path):
    shifted = save(tmp_path / "shifted.nii", with_two_forms(IMAGE, "sform", 2, SHIFT))
    assert codes(features(shifted, at=CENTRE.tolist())) == ["nifti-forms-disagree"]
    ct, mask = (
        save(tmp_path / f"{n}.nii", with_two_forms(part, "sform", 2, np.diag([2, 2, 2, 1])))
        for n, part in enumerate([IMAGE, MASK])
    )
    assert codes(features(ct, mask)) == ["nifti-forms-disagree"]


@pytest.mark.parametrize(
    ("affine", "expected"),
    [
        (np.eye(4), ["default-geometry"]),
        (np.diag([-1.0, -1, 1, 1]), ["default-geometry"]),  # as SimpleITK saves a bare array
        (SHIFT, []),
        (np.diag([0.7, 0.7, 1, 1]), []),
    ],
)
def test_the_geometry_of_a_bare_array_is_flagged(tmp_path, affine, expected):
    ct, mask = (
        save(tmp_path / f"{n}.nii", nibabel.Nifti1Image(part.T.astype(np.int16), affine))
        for n, part in enumerate([IMAGE, MASK])
    )
    assert codes(features(ct, mask)) == expected


def test_a_volume_states_only_its_slice_spacing(tmp_path, mask):
    found = conditions(features(save(tmp_path / "ct.nii", VARIANTS["sagittal"]()), mask, mask_source="Union"))
    unknown = {"contrast": None, "kernel": None}
    assert found == {"slice_thickness_mm": 2.5, **unknown, "outline": "drawn", "mask_source": "union"}


def test_a_volume_is_known_by_its_voxels_and_not_its_name_or_nodule(tmp_path, ct, mask):
    def specimen(path, **options):
        (attached,) = features(path, **options).attachments.values()
        return attached["specimen"]

    write_raster(tmp_path / "copy.nrrd", GRID, IMAGE)
    assert specimen(tmp_path / "copy.nrrd", at=CENTRE.tolist()) == specimen(ct, mask=mask)
    assert specimen(save(tmp_path / "other.nii", nifti(IMAGE + 1)), mask=mask) != specimen(ct, mask=mask)


@pytest.mark.parametrize(("name", "kind"), [("ct.raw", "without their .mhd"), ("ct.npy", "an array with no geometry")])
def test_other_formats_are_named(tmp_path, ct, mask, name, kind):
    (tmp_path / name).write_bytes(IMAGE.tobytes())
    for pair in ((tmp_path / name, mask), (ct, tmp_path / name)):
        with pytest.raises(InputError, match=kind):
            features(*pair)


@pytest.mark.parametrize("name", ["ct.nrrd", "ct.mha", "ct.nii.gz", "ct.zip"])
def test_no_message_holds_a_files_bytes(tmp_path, mask, name):
    (tmp_path / name).write_bytes(bytes(range(1, 10)) + np.random.default_rng(0).bytes(4000))
    with pytest.raises(InputError) as refusal:
        features(tmp_path / name, mask)
    assert str(refusal.value).isprintable()
    assert "\\x" not in str(refusal.value)


def test_gzip_in_several_members(tmp_path, mask, clean):
    content = nifti(IMAGE).to_bytes()
    (tmp_path / "CT.NII.GZ").write_bytes(gzip.compress(content[:9000]) + gzip.compress(content[9000:]))
    assert_same(features(tmp_path / "CT.NII.GZ", mask), clean)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (sheared(0.4), "sheared by 9.1 degrees"),
        (nifti(IMAGE + 1024), "not Hounsfield"),
        (nifti(IMAGE - 1024), "not Hounsfield"),
        (nifti(IMAGE - 1024 + 400 * MASK.astype(np.int16)), "not Hounsfield"),
        (nifti(IMAGE + 1024 + np.random.default_rng(0).normal(0, 120, IMAGE.shape)), "not Hounsfield"),
        (nifti(IMAGE.clip(-160, 240)), "not Hounsfield"),
        (nifti((IMAGE + 1024) / 2000), "not Hounsfield"),
        (nifti(np.where(IMAGE > 0, np.nan, IMAGE)), "NaN"),
        (nibabel.Nifti1Image(IMAGE.T, None), "no position or orientation"),
        (nibabel.Nifti1Image(np.stack([IMAGE.T] * 2, -1), affine_of(GRID)), "2 volumes"),
    ],
)
def test_unusable_scans(tmp_path, mask, image, cause):
    with pytest.raises(InputError, match=f"ct.nii: .*{cause}"):
        features(save(tmp_path / "ct.nii", image), mask)


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz", "ct.nrrd"])
@pytest.mark.parametrize("kept", [0, 100, 20_000])
def test_files_cut_short(tmp_path, mask, name, kept):
    content = nifti(IMAGE).to_bytes()
    (tmp_path / name).write_bytes((gzip.compress(content) if name.endswith("gz") else content)[:kept])
    with pytest.raises(InputError, match=f"{name}: damaged"):
        features(tmp_path / name, mask)


@pytest.mark.parametrize("name", ["ct.nii.gz", "ct.nrrd"])
def test_a_gzip_file_must_be_whole_to_its_last_byte(tmp_path, monkeypatch, name):
    monkeypatch.setattr(stored_voxels, "_CHUNK", 1000)
    write_raster(tmp_path / name, GRID, IMAGE)
    assert np.array_equal(read_raster(tmp_path / name).layers[0], IMAGE)
    content = (tmp_path / name).read_bytes()
    for lost in (1, 8, 500):
        (tmp_path / name).write_bytes(content[:-lost])
        with pytest.raises(InputError, match=f"{name}: damaged"):
            read_raster(tmp_path / name)


@pytest.mark.parametrize("padding", [-2000, -3024, -1500])
def test_padding_outside_the_field_of_view_is_no_fault(tmp_path, mask, padding):
    padded = IMAGE.copy()
    padded[:, :, :6] = padding
    found = values(save(tmp_path / "ct.nii", nifti(padded)), mask)
    assert found["mean_attenuation_hu"] == pytest.approx(IMAGE[MASK].mean())


def test_a_mask_of_the_background_is_flagged(tmp_path):
    grid = axial_grid(GRID.shape, (5, 1, 1))
    ct, mask = (save(tmp_path / f"{n}.nii", nifti(part, grid)) for n, part in enumerate([IMAGE, ~MASK]))
    assert "240 mm across" in remarks(features(ct, mask, parameters={}))


def test_a_failed_checksum_is_refused(tmp_path, mask):
    content = bytearray(gzip.compress(nifti(IMAGE).to_bytes(), 0))
    content[90_000] ^= 1
    (tmp_path / "ct.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="CRC"):
        features(tmp_path / "ct.nii.gz", mask)


def test_a_damaged_voxel_is_found_in_a_scan_of_full_size(tmp_path):
    scan = np.zeros((140, 512, 512), np.int16)
    content = bytearray(gzip.compress(nifti(scan, axial_grid(scan.shape, (2, 1, 1))).to_bytes(), 0))
    content[90_000] ^= 1
    (tmp_path / "ct.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="CRC"):
        read_raster(tmp_path / "ct.nii.gz")


def test_a_huge_volume_is_refused_from_its_header(tmp_path, mask):
    header = nifti(IMAGE).header
    header.set_data_shape((20_000,) * 3)
    (tmp_path / "ct.nii").write_bytes(header.binaryblock)
    (tmp_path / "ct.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 20000 20000 20000\nencoding: raw\n\n"
    )
    for name in ("ct.nii", "ct.nrrd"):
        with pytest.raises(InputError, match="20000 x 20000 x 20000 voxels is too large"):
            features(tmp_path / name, mask)
