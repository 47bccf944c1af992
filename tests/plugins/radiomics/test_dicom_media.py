"""DICOM series in a ZIP archive, and on a disc with a DICOMDIR."""

import shutil
import zipfile

import numpy as np
import pytest
from pydicom.fileset import FileSet

from nodulekit import InputError
from nodulekit.cohort.cache import cache_key
from nodulekit.imaging import dicom_media
from nodulekit_radiomics.simulator import segmentation
from tests.plugins.radiomics.helpers import IMAGE, MASK, assert_same, features, slices, write_series


def zipped(path, folder, prefix="", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for file in folder.iterdir():
            archive.writestr(prefix + file.name, file.read_bytes())
        archive.writestr("__MACOSX/._IM0", b"\x08\x00 not a slice")
        archive.writestr("viewer/readme.txt", "Exported")
    return path


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
@pytest.mark.parametrize("prefix", ["", "export/SE1/", "../"])
def test_an_archive_is_read_and_nothing_is_written(tmp_path, series, mask, clean, prefix, method):
    (tmp_path / "in").mkdir()
    found = features(zipped(tmp_path / "in/CT.ZIP", series, prefix, method), mask)
    assert_same(found, clean)
    assert found.sample_ids == ["CT"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["CT.ZIP", "in"]


def test_a_seg_in_the_scans_archive_or_in_its_own(tmp_path, series, clean):
    (tmp_path / "seg").mkdir()
    segmentation(slices(), {"Nodule": MASK}).save_as(tmp_path / "seg/seg.dcm")
    assert_same(features(series, zipped(tmp_path / "seg.zip", tmp_path / "seg")), clean)
    assert_same(features(zipped(tmp_path / "both.zip", write_series(tmp_path / "seg", slices()))), clean)


def test_a_damaged_voxel_in_an_archive_is_found(tmp_path, series, mask):
    content = bytearray(zipped(tmp_path / "ct.zip", series, method=zipfile.ZIP_STORED).read_bytes())
    content[content.index(slices()[24].PixelData) + 3600] ^= 1
    (tmp_path / "ct.zip").write_bytes(content)
    with pytest.raises(InputError, match="CRC"):
        features(tmp_path / "ct.zip", mask)


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILE_BYTES", 100_000), ("MAX_ARCHIVED_FILES", 10)])
def test_an_archive_past_a_limit_is_refused(tmp_path, series, mask, monkeypatch, limit, value):
    monkeypatch.setattr(dicom_media, limit, value)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        features(zipped(tmp_path / "ct.zip", series), mask)


def test_archives_that_cannot_be_used_are_named(tmp_path, series, mask):
    with pytest.raises(InputError, match="another method than deflate"):
        features(zipped(tmp_path / "bzip2.zip", series, method=zipfile.ZIP_BZIP2), mask)
    with pytest.raises(InputError, match="only 'a NIfTI file'; unpack it"):
        features(zipped(tmp_path / "nifti.zip", mask.parent), mask)
    content = bytearray(zipped(tmp_path / "locked.zip", series).read_bytes())
    content[content.index(b"PK\x01\x02") + 8] |= 1  # the flag of encryption
    (tmp_path / "locked.zip").write_bytes(content)
    with pytest.raises(InputError, match="password"):
        features(tmp_path / "locked.zip", mask)


@pytest.fixture
def disc(tmp_path):
    files = FileSet()
    for dataset in slices():
        dataset.StudyDate, dataset.StudyTime, dataset.StudyID = "20250601", "1200", "1"
        files.add(dataset)
    files.write(tmp_path / "disc")
    return tmp_path / "disc"


def test_a_dicomdir_stands_for_the_files_that_it_lists(disc, mask, clean):
    write_series(disc / "unlisted", slices(IMAGE + np.int16(9), seed="other"))
    found = features(disc / "DICOMDIR", mask)
    assert_same(found, clean)
    assert found.sample_ids == ["disc"]


def test_a_disc_that_is_mounted_in_lower_case(disc, mask, clean):
    for path in sorted(disc.rglob("*"), reverse=True):
        path.rename(path.with_name(path.name.lower()))
    assert_same(features(disc / "dicomdir", mask), clean)


def test_a_dicomdir_without_its_files_is_refused_and_not_served_from_the_cache(disc, mask):
    before = cache_key(None, [disc / "DICOMDIR"])
    shutil.rmtree(disc / "PT000000")
    assert cache_key(None, [disc / "DICOMDIR"]) != before
    with pytest.raises(InputError, match="none of the 48 files that it lists"):
        features(disc / "DICOMDIR", mask)
