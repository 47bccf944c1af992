"""For a scorer, only its columns are computed, and they have the values of the whole extraction."""

import subprocess
import sys

import numpy as np
import pytest

from nodulekit import Feature, extract, write_features
from nodulekit.schema.wanted import reading_for
from nodulekit_radiomics.features import filters
from tests.plugins.radiomics.helpers import CENTRE, GRID, IMAGE, MASK, axial_grid, codes, features, nifti, save

MEASURES = 9


def for_scorer(names, *arguments, **options):
    with reading_for(tuple(Feature(name=name) for name in names)):
        return features(*arguments, **options)


@pytest.mark.parametrize("options", [{}, {"parameters": {"imageType": {"LoG": {"sigma": [1, 4]}, "Wavelet": {}}}}])
def test_any_choice_of_columns_has_identical_values(ct, mask, options):
    whole = features(ct, mask, **options)
    of_one_class = [[name for name in whole.names if f"-HLH_{kind}_" in name] for kind in ("glcm", "glrlm", "glszm")]
    rng = np.random.default_rng(0)
    for names in [*of_one_class, *(rng.choice(whole.names[:-MEASURES], 3, replace=False) for _ in range(25))]:
        found = for_scorer(names, ct, mask, **options)
        assert set(found.names[:-MEASURES]) == set(names)
        np.testing.assert_array_equal(found.values, whole.values[:, [whole.names.index(n) for n in found.names]])


def test_other_images_are_not_filtered(ct, mask, monkeypatch):
    monkeypatch.delattr(filters, "laplacian_of_gaussian")
    monkeypatch.delattr(filters, "wavelet_images")
    assert for_scorer(["Original GLCM Idm"], ct, mask).names[0] == "original_glcm_Idm"


def test_measures_alone_load_none_of_the_engine(ct, mask, clean):
    script = f"""
import sys
from pathlib import Path
from nodulekit import Feature
from nodulekit.schema.wanted import reading_for
from nodulekit_radiomics.extractor import extract
from nodulekit_radiomics.options import RadiomicsOptions
with reading_for((Feature(name="Size (mm)", concept="diameter"),)):
    print(extract([Path({str(ct)!r})], RadiomicsOptions(mask={str(mask)!r})).values[0].tolist())
print([name for name in sys.modules if name.startswith(("nodulekit_radiomics.features", "pywt", "skimage"))])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == [str(clean.values[0, -MEASURES:].tolist()), "[]"]


def test_a_missing_feature_is_a_finding_about_that_feature_alone(tmp_path):
    grid = axial_grid((2, *GRID.shape[1:]), GRID.spacing)
    ct, mask = (save(tmp_path / f"{n}.nii", nifti(part[23:25], grid)) for n, part in enumerate([IMAGE, MASK]))
    whole = features(ct, mask)
    assert set(codes(whole)) == {"scan-too-thin"}
    assert [found.feature for found in whole.findings] == np.array(whole.names)[np.isnan(whole.values[0])].tolist()
    assert not for_scorer(["original_glcm_Idm"], ct, mask).findings


@pytest.mark.parametrize(
    ("card", "flagged"),
    [
        ({"mask_source": "drawn"}, "click"),
        ({"clicks": True}, "mask"),
        ({"mask_source": "union", "clicks": True}, None),
    ],
)
def test_a_card_with_no_outline_condition_flags_by_its_options(ct, mask, card, flagged):
    for kind, marking in {"click": {"at": CENTRE.tolist()}, "mask": {"mask": mask}}.items():
        expected = ["outline-unlike-study"] if kind == flagged else []
        assert codes(for_scorer(["volume_mm3"], ct, **marking, **card)) == expected
        assert not for_scorer(["volume_mm3", "outline"], ct, **marking, **card).findings


def test_the_written_table_is_understood_as_the_scan_is(tmp_path, clean):
    write_features(clean, tmp_path / "radiomics.csv")
    again = extract("radiomics", tmp_path / "radiomics.csv")
    described = {column.name: (column.concept, column.unit, column.minimum) for column in again.columns}
    for column in clean.columns[-MEASURES:]:
        assert described[column.name] == (column.concept, column.unit, column.minimum)
