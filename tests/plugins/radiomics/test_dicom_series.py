"""Each way a hospital's export goes wrong gives the clean result, or a refusal that names the cause."""

import shutil

import gdcm
import numpy as np
import pydicom
import pytest
from pydicom import Dataset
from pydicom.uid import (
    MPEG2MPML,
    DeflatedExplicitVRLittleEndian,
    EnhancedCTImageStorage,
    HTJ2KLossless,
    ImplicitVRLittleEndian,
    JPEG2000Lossless,
    RLELossless,
    generate_uid,
)

from nodulekit import InputError
from nodulekit.imaging.geometry import Turn
from nodulekit_radiomics.simulator import segmentation
from tests.plugins.radiomics.helpers import (
    GRID,
    IMAGE,
    MASK,
    assert_same,
    codes,
    conditions,
    features,
    remarks,
    slices,
    write_series,
)


def test_slices_are_ordered_by_position_among_other_files(tmp_path, mask, clean):
    scout = slices(seed="scout")[:2]
    for dataset in scout:
        dataset.ImageType = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
    write_series(tmp_path, scout, "scout")
    write_series(tmp_path / "SE1", slices())
    write_series(tmp_path / "copies", slices()[20:26])
    (tmp_path / "README.txt").write_text("Exported")
    (tmp_path / "empty").touch()
    assert_same(features(tmp_path, mask), clean)


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless", "RLELossless"])
def test_compressed_slices(tmp_path, series, mask, clean, syntax):
    for path in series.iterdir():
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(tmp_path / path.name))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
    assert pydicom.dcmread(tmp_path / "IM0").file_meta.TransferSyntaxUID.is_compressed
    assert_same(features(tmp_path, mask), clean)


@pytest.mark.parametrize("syntax", [ImplicitVRLittleEndian, DeflatedExplicitVRLittleEndian, None])
def test_other_encodings_and_files_with_no_preamble(tmp_path, mask, clean, syntax):
    for number, dataset in enumerate(slices()):
        if syntax:
            dataset.file_meta.TransferSyntaxUID = syntax
        else:
            del dataset.file_meta
        pydicom.dcmwrite(
            tmp_path / str(number), dataset, implicit_vr=syntax != DeflatedExplicitVRLittleEndian,
            little_endian=True, enforce_file_format=bool(syntax),
        )  # fmt: skip
    assert_same(features(tmp_path, mask), clean)


def test_enhanced_multi_frame(tmp_path, mask, clean):
    def groups(source, **sequences):
        holder = Dataset()
        for sequence, keywords in sequences.items():
            item = Dataset()
            item.update({keyword: source[keyword].value for keyword in keywords.split()})
            setattr(holder, sequence, [item])
        return holder

    frames, whole = slices()[::-1], slices()[0]
    whole.SharedFunctionalGroupsSequence = [
        groups(whole, PlaneOrientationSequence="ImageOrientationPatient", PixelMeasuresSequence="PixelSpacing")
    ]
    own = {
        "PlanePositionSequence": "ImagePositionPatient",
        "PixelValueTransformationSequence": "RescaleSlope RescaleIntercept",
    }
    whole.PerFrameFunctionalGroupsSequence = [groups(frame, **own) for frame in frames]
    del whole.ImageOrientationPatient, whole.PixelSpacing, whole.ImagePositionPatient, whole.RescaleIntercept
    whole.SOPClassUID, whole.NumberOfFrames = EnhancedCTImageStorage, len(frames)
    whole.PixelData = b"".join(frame.PixelData for frame in frames)
    whole.save_as(tmp_path / "ct.dcm", enforce_file_format=True)
    found = features(tmp_path / "ct.dcm", mask)
    assert_same(found, clean)
    assert found.attachments["ct"]["slices"][0]["frame"] == len(frames) - MASK.any(axis=(1, 2)).argmax()


@pytest.mark.parametrize(("order", "flips"), [([0, 1, 2], [0, 1, 1]), ([1, 0, 2], [0, 1, 0])], ids=["prone", "coronal"])
def test_other_orientations(tmp_path, mask, clean, order, flips):
    turn = Turn(np.array(order), np.array(flips, bool))
    assert_same(features(write_series(tmp_path, slices(turn.array(IMAGE), turn.grid(GRID))), mask), clean)


def test_each_slice_has_its_own_rescale(tmp_path, mask, clean):
    datasets = slices()
    for dataset in datasets[::3]:
        dataset.PixelData = (2 * dataset.pixel_array + 100).tobytes()
        dataset.RescaleSlope, dataset.RescaleIntercept = 0.5, -1074
    assert_same(features(write_series(tmp_path, datasets), mask), clean)


@pytest.mark.parametrize(
    ("which", "cause"), [(slice(None), "not Hounsfield units"), (slice(24, 25), "lacks the RescaleSlope")]
)
def test_absent_rescale_is_refused(tmp_path, mask, which, cause):
    datasets = slices()
    for dataset in datasets[which]:
        del dataset.RescaleSlope, dataset.RescaleIntercept
    with pytest.raises(InputError, match=cause):
        features(write_series(tmp_path, datasets), mask)


@pytest.mark.parametrize("lost", [24, 14], ids=["nodule", "margin"])
def test_a_gap_near_the_nodule_is_refused(tmp_path, mask, lost):
    datasets = slices()
    z = datasets.pop(lost).ImagePositionPatient[2]
    with pytest.raises(InputError, match=f"a slice is missing at z = {z:.1f} mm"):
        features(write_series(tmp_path, datasets), mask)


def test_far_slices_may_be_missing_and_are_never_decoded(tmp_path, mask, clean):
    datasets = slices()
    del datasets[2]
    datasets[-1].PixelData = b"\0\0"
    assert_same(features(write_series(tmp_path, datasets), mask), clean)


def test_rounded_positions_are_accepted_and_uneven_ones_refused(tmp_path, mask, clean):
    datasets = slices()
    for number, dataset in enumerate(datasets[1:-1]):
        dataset.ImagePositionPatient[2] += 0.04 * (-1) ** number
        dataset.ImageOrientationPatient[1] = 1e-6 * (number % 2)
    assert_same(features(write_series(tmp_path, datasets), mask), clean)
    datasets[22].ImagePositionPatient[2] += 1
    with pytest.raises(InputError, match="spacing is uneven"):
        features(write_series(tmp_path, datasets), mask)


@pytest.mark.parametrize("kept", [200, 3000], ids=["in its header", "in its pixels"])
def test_a_slice_cut_short_is_refused(tmp_path, mask, kept):
    datasets = slices()
    path = write_series(tmp_path, datasets) / f"IM{datasets[24].InstanceNumber}"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"cut short|is missing"):
        features(tmp_path, mask)


def test_two_images_at_one_position_are_refused(tmp_path, mask):
    with pytest.raises(InputError, match="different images at the same position"):
        features(write_series(tmp_path, [*slices(), slices(IMAGE + 9)[24]]), mask)


def test_overlapping_acquisitions_are_split_and_successive_ones_joined(tmp_path, mask, clean):
    first, second = slices(), slices(IMAGE + 9)
    for depth, dataset in enumerate(first):
        dataset.AcquisitionNumber = 1 + depth // 8
    assert_same(features(write_series(tmp_path / "joined", first), mask), clean)
    for number, datasets in enumerate([first, second], 1):
        for dataset in datasets:
            dataset.AcquisitionNumber, dataset.SOPInstanceUID = number, f"{dataset.SOPInstanceUID[:50]}.{number}"
    folder = write_series(tmp_path / "split", first + second)
    with pytest.raises(InputError, match=r"2 CT series or acquisitions.*number 1/2"):
        features(folder, mask)
    assert_same(features(folder, mask, series="1/1"), clean)
    segmentation(first, {"Nodule": MASK}).save_as(tmp_path / "seg.dcm")
    assert_same(features(folder, tmp_path / "seg.dcm"), clean)


def test_the_mask_names_one_of_several_series(tmp_path, mask, clean):
    datasets, others = slices(), slices(IMAGE + 9, seed="other")
    for dataset in others:
        dataset.SeriesNumber, dataset.FrameOfReferenceUID = 7, datasets[0].FrameOfReferenceUID
    write_series(tmp_path, datasets + others)
    with pytest.raises(InputError, match=r"set `series` to one of.*number 7, Simulated CT, 48 slices"):
        features(tmp_path, mask)
    assert_same(features(tmp_path, mask, series=1), clean)
    segmentation(datasets, {"Nodule": MASK}).save_as(tmp_path / "seg.dcm")
    assert_same(features(tmp_path), clean)
    assert "drawn on another series" in remarks(features(tmp_path, series=7))


@pytest.mark.parametrize("also", [[], ["StudyInstanceUID", "FrameOfReferenceUID"]])
def test_a_series_that_an_anonymiser_split_is_joined(tmp_path, mask, clean, also):
    datasets = slices()
    for dataset in datasets:
        dataset.update({keyword: generate_uid() for keyword in ["SeriesInstanceUID", *also]})
    found = features(write_series(tmp_path, datasets), mask)
    np.testing.assert_array_equal(found.values, clean.values)
    assert codes(found) == ["series-rejoined"]
    assert found.findings[0].is_note


def test_slices_of_different_patients_are_never_joined(tmp_path, mask):
    datasets = slices()
    for number, dataset in enumerate(datasets):
        dataset.SeriesInstanceUID, dataset.PatientID = generate_uid(), f"P{number}"
    with pytest.raises(InputError, match="anonymiser has split"):
        features(write_series(tmp_path, datasets), mask)


def test_a_series_is_known_by_its_uid_and_patient(series, mask):
    specimen = features(series, mask).attachments[series.name]["specimen"]
    assert specimen == {"id": slices()[0].SeriesInstanceUID, "names": ["P1"]}


def coded(meaning):
    item = Dataset()
    item.CodeMeaning = meaning
    return [item]


@pytest.mark.parametrize(
    ("attributes", "name", "expected"),
    [
        ({}, "contrast", "no"),
        ({"ContrastBolusAgent": "", "ContrastBolusVolume": 0}, "contrast", "no"),
        ({"ContrastBolusAgent": "NONE"}, "contrast", "no"),
        ({"ContrastBolusAgent": "N/A"}, "contrast", "no"),
        ({"ContrastBolusAgent": "Gastrografin", "ContrastBolusRoute": "Oral"}, "contrast", "no"),
        ({"SeriesDescription": "Chest w/o contrast"}, "contrast", "no"),
        ({"SeriesDescription": "Pre-contrast"}, "contrast", "no"),
        ({"ContrastBolusAgent": "Omnipaque 350", "ContrastBolusRoute": "Oral & IV"}, "contrast", "yes"),
        ({"ContrastBolusAgent": "non-ionic"}, "contrast", "yes"),
        ({"ContrastBolusAgent": "APPLIED", "ContrastBolusVolume": 0}, "contrast", "yes"),
        ({"ContrastBolusAgent": "", "ContrastBolusVolume": 80}, "contrast", "yes"),
        ({"ContrastBolusRoute": "IV"}, "contrast", "yes"),
        ({"ContrastBolusAgentSequence": coded("Iohexol")}, "contrast", "yes"),
        ({"SeriesDescription": "Thorax +C 1.0"}, "contrast", "yes"),
        ({}, "kernel", None),
        ({"ConvolutionKernel": "Std"}, "kernel", "STANDARD"),
        ({"ConvolutionKernel": "Bone Plus"}, "kernel", "BONEPLUS"),
        ({"ConvolutionKernel": "B30s"}, "kernel", "B30"),
        ({"ConvolutionKernel": ["Br40d", "3"]}, "kernel", "BR40"),
        ({"SliceThickness": 5}, "slice_thickness_mm", 5),
        ({"SliceThickness": 1}, "slice_thickness_mm", 2.5),
        ({"SliceThickness": None}, "slice_thickness_mm", 2.5),
    ],
)
def test_the_protocol_as_scanners_write_it(tmp_path, mask, attributes, name, expected):
    datasets = slices()[18:30]
    for dataset in datasets:
        dataset.update(attributes)
    assert conditions(features(write_series(tmp_path, datasets), mask, parameters={}))[name] == expected


def test_high_throughput_jpeg_2000_has_a_decoder_and_a_syntax_with_none_is_named(tmp_path, mask, clean):
    def stored_as(syntax):
        datasets = slices()
        for dataset in datasets:
            dataset.compress(JPEG2000Lossless)  # no encoder writes the newer blocks, whose decoder reads these too
            dataset.file_meta.TransferSyntaxUID = syntax
        return write_series(tmp_path / syntax, datasets)

    assert_same(features(stored_as(HTJ2KLossless), mask), clean)
    with pytest.raises(InputError, match=r"stored as MPEG2 .* cannot decode"):
        features(stored_as(MPEG2MPML), mask)


def test_gantry_tilt_is_refused(tmp_path, mask):
    datasets = slices()
    for dataset in datasets:
        dataset.ImageOrientationPatient = [1, 0, 0, 0, 0.9961947, -0.0871557]
    with pytest.raises(InputError, match=r"5\.0 degrees, as from a gantry tilt"):
        features(write_series(tmp_path, datasets), mask)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"Modality": "MR"}, "no DICOM CT slices.*'MR'"), ({"Rows": 60000, "Columns": 60000}, "too large")],
)
def test_unusable_series(tmp_path, mask, change, cause):
    datasets = slices()
    for dataset in datasets:
        dataset.update(change)
    with pytest.raises(InputError, match=cause):
        features(write_series(tmp_path, datasets), mask)


def test_one_slice_or_none(tmp_path, series, mask):
    with pytest.raises(InputError, match="no such file"):
        features(tmp_path / "absent", mask)
    with pytest.raises(InputError, match="no DICOM CT slices"):
        features(tmp_path, mask)
    shutil.copy(series / "IM0", tmp_path)
    with pytest.raises(InputError, match="single slice"):
        features(tmp_path, mask)


def test_a_compressed_slice_that_is_cut_short_is_named(tmp_path, mask):
    def with_cut(slot):
        datasets = slices()[14:34]
        (cut := datasets.pop(slot)).compress(RLELossless)
        folder = write_series(tmp_path / str(slot), datasets)
        cut.save_as(folder / "cut", enforce_file_format=True)
        (folder / "cut").write_bytes((folder / "cut").read_bytes()[:-500])
        return features(folder, mask)

    with pytest.raises(InputError, match=r"(?s)a slice is missing.*cut: damaged"):
        with_cut(10)
    assert "slices may be lost" in remarks(with_cut(0))
