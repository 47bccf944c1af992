"""Masks in every format land on the same voxels."""

import base64

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage
from scipy import ndimage

from nodulekit import InputError
from nodulekit.imaging.geometry import Box, Grid
from nodulekit_radiomics.simulator import segmentation
from tests.plugins.radiomics.helpers import (
    GRID,
    IMAGE,
    MASK,
    assert_same,
    axial_grid,
    codes,
    features,
    nifti,
    remarks,
    save,
    slices,
    write_series,
)

OTHER = np.roll(MASK, 12, axis=0)


def voxels_of(found):
    """The mask, as a writer would rebuild it from the attachment."""
    (attached,) = (one["mask"] for one in found.attachments.values())
    bits = np.unpackbits(np.frombuffer(base64.b64decode(attached["bits"]), np.uint8))
    box = Box(np.array(attached["start"]), np.add(attached["start"], attached["shape"]))
    assert attached["origin"] == pytest.approx(GRID.points(box.start))
    whole = np.zeros(attached["scan_shape"], bool)
    whole[box.slices] = bits[: box.shape.prod()].reshape(box.shape)
    return whole


@pytest.mark.parametrize("axes", [[[0, -1], [1, 1], [2, -1]], [[2, 1], [0, -1], [1, 1]]])
def test_flipped_and_permuted(tmp_path, ct, clean, axes):
    assert_same(features(ct, save(tmp_path / "m.nii", nifti(MASK).as_reoriented(np.array(axes)))), clean)


def test_cropped_with_a_rounded_origin(tmp_path, series, clean):
    image = nifti(MASK).slicer[5:, 7:30, 15:33]
    image.affine[:3, 3] += 0.04
    assert_same(features(series, save(tmp_path / "m.nii", image)), clean)


def test_true_resampling_is_reported(tmp_path, ct):
    finer = Grid.from_steps(GRID.shape * 3, GRID.points([-1 / 3] * 3), GRID.steps / 3)
    found = features(ct, save(tmp_path / "m.nii", nifti(np.kron(MASK, np.ones((3, 3, 3), bool)), finer)))
    assert np.array_equal(voxels_of(found), MASK)
    assert "was resampled" in remarks(found)


@pytest.mark.parametrize("shift", [500, 60], ids=["wholly", "partly"])
def test_a_mask_outside_the_scan_is_refused_with_both_extents(tmp_path, ct, shift):
    moved = axial_grid(GRID.shape, GRID.spacing, GRID.origin + np.array([0, 0, shift]))
    with pytest.raises(InputError, match=r"outside the scan.*mask spans x .*scan x -20.0 to 8.1"):
        features(ct, save(tmp_path / "m.nii", nifti(MASK, moved)))


@pytest.mark.parametrize("label", [np.uint8(255), np.int16(2), np.float32(1), np.int8(-1)])
def test_a_sole_label_is_used(tmp_path, ct, label):
    found = features(ct, save(tmp_path / "m.nii", nifti(MASK * label)), parameters={"setting": {"label": 1}})
    assert np.array_equal(voxels_of(found), MASK)


def test_several_labels_are_listed(tmp_path, ct, clean):
    path = save(tmp_path / "m.nii", nifti((3 * MASK + OTHER).astype(np.uint8)))
    with pytest.raises(InputError, match="set `segment` to one of: 1, 3"):
        features(ct, path)
    with pytest.raises(InputError, match="has no segment '2'"):
        features(ct, path, segment=2)
    assert_same(features(ct, path, segment="3"), clean)
    assert np.array_equal(voxels_of(features(ct, path, parameters={"setting": {"label": 3}})), MASK)


def test_slicer_layers(tmp_path, ct, clean):
    header = {"space": "RAS", "space origin": GRID.origin * [-1, -1, 1]}
    header["space directions"] = np.vstack([np.full(3, np.nan), GRID.steps[::-1] * [-1, -1, 1]])
    for layer, name in enumerate(["Vessel", "Nodule"]):
        header |= {f"Segment{layer}_Name": name, f"Segment{layer}_Layer": layer, f"Segment{layer}_LabelValue": 1}
    nrrd.write(str(path := tmp_path / "m.seg.nrrd"), np.uint8([OTHER.T, MASK.T]), header)
    with pytest.raises(InputError, match=r"1 \(Vessel\), 2 \(Nodule\)"):
        features(ct, path)
    assert_same(features(ct, path, segment="nodule"), clean)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (nifti(IMAGE), "an image and not a mask"),
        (nifti(MASK & OTHER), "the mask is empty"),
        (nifti(0.3 * OTHER + 0.9 * MASK), "fractions"),
    ],
)
def test_what_is_not_a_mask(tmp_path, ct, image, cause):
    with pytest.raises(InputError, match=f"m.nii: .*{cause}"):
        features(ct, save(tmp_path / "m.nii", image))


def test_a_mask_saved_without_the_scans_geometry_is_refused(tmp_path):
    ct = save(tmp_path / "ct.nii", nifti(IMAGE, axial_grid(GRID.shape, GRID.spacing * 2, origin=(-50, -50, 0))))
    with pytest.raises(InputError, match="without the geometry"):
        features(ct, save(tmp_path / "m.nii", nibabel.Nifti1Image(np.uint8(MASK.T), np.eye(4))))


def test_two_nodules_under_one_label_are_flagged(tmp_path, ct):
    assert "separate pieces" in remarks(features(ct, save(tmp_path / "m.nii", nifti(MASK | OTHER))))


def test_a_mask_in_one_slice_is_flagged(tmp_path, ct):
    flat = MASK & (np.arange(len(MASK)) == 24)[:, None, None]
    assert "mask-in-one-slice" in codes(features(ct, save(tmp_path / "m.nii", nifti(flat))))


def test_a_mask_that_misses_the_nodule_is_flagged(tmp_path, ct):
    beside = save(tmp_path / "m.nii", nifti(OTHER))
    assert codes(features(ct, beside)) == ["mask-in-clear-lung"]
    walled = IMAGE.copy()
    walled[30:] += 890
    walled[30:, :3] -= 140  # fat, so that these still pass for Hounsfield units
    assert codes(features(save(tmp_path / "ct.nii", nifti(walled)), beside)) == ["mask-outside-lung"]


@pytest.mark.parametrize("inside", ["faint ground glass", "a cavity"])
def test_a_nodule_that_is_mostly_air_is_not_flagged(tmp_path, inside):
    wall = OTHER & ~ndimage.binary_erosion(OTHER, np.ones((1, 3, 3)))
    image = IMAGE + np.int16(100 * OTHER if inside == "faint ground glass" else 850 * wall)
    assert not features(save(tmp_path / "ct.nii", nifti(image)), save(tmp_path / "m.nii", nifti(OTHER))).findings


@pytest.mark.parametrize("padded", [False, True], ids=["bit by bit", "each frame on a byte"])
@pytest.mark.parametrize("columns", [43, 45, 46])
def test_seg_frames_need_not_fill_whole_bytes(tmp_path, padded, columns):
    image, mask = IMAGE[:, :39, :columns], MASK[:, :39, :columns]
    datasets = slices(image, axial_grid(image.shape, GRID.spacing))
    seg = segmentation(datasets, {"Other": np.roll(mask, 12, axis=0), "Nodule": mask})
    if padded:
        content = np.packbits(seg.pixel_array.reshape(seg.NumberOfFrames, -1), axis=1, bitorder="little").tobytes()
        seg.PixelData = content + bytes(len(content) % 2)
    seg.save_as(tmp_path / "seg.dcm")
    found = features(write_series(tmp_path / "ct", datasets), tmp_path / "seg.dcm", segment="Nodule")
    assert np.array_equal(voxels_of(found), mask)


def test_a_dicom_mask_of_another_patient_is_refused(tmp_path, series):
    segmentation(slices(), {"Nodule": MASK}).save_as(tmp_path / "seg.dcm")
    write_structures(tmp_path / "rt.dcm", [rectangle(depth, 14, 25, 16, 30) for depth in (23, 24)])
    for path in tmp_path.iterdir():
        dataset = pydicom.dcmread(path)
        dataset.PatientID = "P2"
        dataset.save_as(path)
        with pytest.raises(InputError, match="names another patient"):
            features(series, path)


def test_no_mask(ct, series):
    with pytest.raises(InputError, match="DICOM CT image and not a mask"):
        features(series, series / "IM0")
    with pytest.raises(InputError, match="not marked"):
        features(ct)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_seg_frames_are_placed_by_position_and_segment(tmp_path, ct, series, kind):
    gapped = MASK.copy()
    gapped[::2] = False
    datasets = slices()
    segmentation(datasets, {"Other": OTHER, "Nodule": gapped}, kind).save_as(path := tmp_path / "seg.dcm")
    with pytest.raises(InputError, match=r"1 \(Other\), 2 \(Nodule\)"):
        features(series, path)
    assert np.array_equal(voxels_of(features(ct, path, segment="Nodule")), gapped)
    found = features(series, path, segment=1)
    assert np.array_equal(voxels_of(found), OTHER)
    attached = found.attachments[series.name]
    assert attached["study_uid"] == datasets[0].StudyInstanceUID
    expected = [one.SOPInstanceUID for one, plane in zip(datasets, OTHER, strict=True) if plane.any()]
    assert [one["sop_instance_uid"] for one in attached["slices"]] == expected


def test_a_seg_of_another_examination_is_refused(tmp_path, series):
    segmentation(slices(seed="other"), {"Nodule": MASK}).save_as(tmp_path / "seg.dcm")
    with pytest.raises(InputError, match=r"another frame of reference.*mask spans.*the scan x"):
        features(series, tmp_path / "seg.dcm")


def write_structures(path, polygons):
    def item(**attributes):
        dataset = Dataset()
        dataset.update(attributes)
        return dataset

    contours = [
        item(ContourGeometricType="CLOSED_PLANAR", ContourData=GRID.points(polygon).round(4).ravel().tolist())
        for polygon in polygons
    ]
    dataset = item(
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID="1.2.3",
        Modality="RTSTRUCT",
        StructureSetROISequence=[item(ROINumber=4, ROIName="GTV"), item(ROINumber=5, ROIName="Unused")],
        ROIContourSequence=[item(ReferencedROINumber=4, ContourSequence=contours)],
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)
    return path


def rectangle(depth, top, bottom, left, right):
    return np.array([[depth, top, left], [depth, top, right], [depth, bottom, right], [depth, bottom, left]]) - [
        0,
        0.3,
        0.3,
    ]


def test_rtstruct_with_a_hole_a_repeat_and_a_two_point_contour(tmp_path, series):
    outer = [rectangle(depth, 14, 25, 16, 30) for depth in (23, 24, 25)]
    path = write_structures(tmp_path / "rt.dcm", [*outer, outer[0], rectangle(24, 17, 20, 20, 22), outer[0][:2] + 1])
    expected = np.zeros_like(MASK)
    expected[23:26, 14:25, 16:30] = True
    expected[24, 17:20, 20:22] = False
    assert np.array_equal(voxels_of(features(series, path)), expected)


def test_contours_between_the_slices_are_refused(tmp_path, series):
    with pytest.raises(InputError, match="off the slices"):
        features(series, write_structures(tmp_path / "rt.dcm", [rectangle(23.5, 14, 25, 16, 30)]))
