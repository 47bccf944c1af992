"""MetaImage files, written here field by field as MetaIO's documentation describes them."""

import gzip
import zlib

import numpy as np
import pytest

from nodulekit import InputError
from nodulekit.cohort.cache import cache_key
from nodulekit.imaging.geometry import Turn
from tests.plugins.radiomics.helpers import GRID, IMAGE, MASK, assert_same, features

VOXELS = IMAGE.astype("<i2").tobytes()


def words(numbers):
    return " ".join(map(str, np.ravel(numbers).tolist()))


def write(path, content=VOXELS, grid=GRID, line_end="\n", **fields):
    header = {
        "ObjectType": "Image",
        "NDims": 3,
        "TransformMatrix": words(grid.directions[::-1]),
        "Offset": words(grid.origin),
        "AnatomicalOrientation": "RAI",
        "ElementSpacing": words(grid.spacing[::-1]),
        "DimSize": words(grid.shape[::-1]),
        "ElementType": "MET_SHORT",
    } | fields
    name = header.pop("ElementDataFile", "LOCAL" if path.suffix == ".mha" else "the voxels.raw")
    lines = [f"{key} = {value}{line_end}" for key, value in header.items() if value is not None]
    path.write_bytes(f"{''.join(lines)}ElementDataFile = {name}{line_end}".encode())
    with (path if name == "LOCAL" else path.with_name("the voxels.raw")).open("ab") as stream:
        stream.write(content)
    return path


VARIANTS = {
    "plain": {},
    "Windows line ends": {"line_end": "\r\n"},
    "zlib": {"content": zlib.compress(VOXELS), "CompressedData": True},
    "gzip": {"content": gzip.compress(VOXELS), "CompressedData": True},
    "big-endian": {"content": IMAGE.astype(">i2").tobytes(), "BinaryDataByteOrderMSB": True},
    "its older name": {"content": IMAGE.astype(">f4").tobytes(), "ElementByteOrderMSB": 1, "ElementType": "MET_FLOAT"},
    "text": {"content": words(IMAGE).encode(), "BinaryData": False},
    "voxels at the end": {"content": bytes(77) + VOXELS, "HeaderSize": -1},
    "synonyms": {
        **dict.fromkeys(["Offset", "ElementSpacing", "TransformMatrix"]),
        "Position": words(GRID.origin),
        "ElementSize": words(GRID.spacing[::-1]),
    },
    "centimetres": {"DistanceUnits": "cm", "Offset": words(GRID.origin / 10), "ElementSpacing": "0.0625 0.0875 0.25"},
    "rescaled": {"content": (IMAGE + 1024).astype("<i2").tobytes(), "ElementToIntensityFunctionOffset": -1024},
}


@pytest.mark.parametrize("name", ["ct.mha", "ct.mhd"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_way_to_store_a_scan(tmp_path, mask, clean, name, variant):
    assert_same(features(write(tmp_path / name, **VARIANTS[variant]), mask), clean)


def test_a_header_of_the_data_file_is_skipped(tmp_path, mask, clean):
    assert_same(features(write(tmp_path / "ct.mhd", bytes(77) + VOXELS, HeaderSize=77), mask), clean)


def test_a_mask_with_its_axes_in_another_order(tmp_path, ct, clean):
    turn = Turn(np.array([1, 2, 0]), np.array([True, False, False]))  # its matrix differs from its transpose
    path = write(tmp_path / "m.mha", turn.array(MASK).tobytes(), turn.grid(GRID), ElementType="MET_UCHAR")
    assert_same(features(ct, path), clean)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"content": VOXELS[:-2]}, "shorter than DimSize"),
        ({"ElementType": "MET_UCHAR"}, "longer than DimSize"),
        ({"content": zlib.compress(VOXELS)[:-4], "CompressedData": True}, "damaged"),
        ({"content": zlib.compress(VOXELS * 2), "CompressedData": True}, "longer than its header"),
        ({"ElementDataFile": "renamed.raw"}, "'renamed.raw', which is not beside it"),
        ({"ElementDataFile": "slice%03d.raw 1 48 1"}, "a file for each slice"),
        ({"ElementSpacing": None}, "states no voxel size"),
        ({"DimSize": "46 40"}, "2 spatial axes"),
        ({"DimSize": "20000 20000 20000"}, "too large"),
    ],
)
def test_unusable_files(tmp_path, mask, fields, cause):
    with pytest.raises(InputError, match=cause):
        features(write(tmp_path / "ct.mhd", **fields), mask)


def test_the_cache_watches_the_data_file(tmp_path):
    before = cache_key(None, [write(tmp_path / "ct.mhd")])
    (tmp_path / "the voxels.raw").write_bytes(VOXELS[:-2])
    assert cache_key(None, [tmp_path / "ct.mhd"]) != before
