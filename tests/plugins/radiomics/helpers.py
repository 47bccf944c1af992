"""A small simulated scan with unequal spacings, and ways to write it."""

import nibabel
import numpy as np

from nodulekit.imaging.geometry import Grid
from nodulekit_radiomics.extractor import extract
from nodulekit_radiomics.options import RadiomicsOptions
from nodulekit_radiomics.simulator import ct_slices, simulated_nodule


def axial_grid(shape, spacing, origin=(-20.0, 31.0, -104.5)):
    return Grid.from_steps(shape, origin, np.diag(spacing)[:, ::-1])


GRID = axial_grid((48, 40, 46), (2.5, 0.875, 0.625))
IMAGE, MASK = simulated_nodule(GRID, 1.5, np.random.default_rng(0))
MASK[:, 25:] = False  # so that a flip would show
CENTRE = GRID.points((GRID.shape - 1) / 2)


def affine_of(grid):
    affine = np.eye(4)
    affine[:3] = np.array([*grid.steps[::-1], grid.origin]).T
    return np.diag([-1, -1, 1, 1]) @ affine


def nifti(values, grid=GRID):
    return nibabel.Nifti1Image(values.T.astype(np.uint8 if values.dtype == bool else values.dtype), affine_of(grid))


def save(path, image):
    image.to_filename(path)
    return path


def slices(image=IMAGE, grid=GRID, seed="scan"):
    return ct_slices(image, grid, "P1", seed)


def write_series(folder, datasets, prefix=""):
    """File names and instance numbers are in no useful order."""
    folder.mkdir(exist_ok=True)
    for number, dataset in zip(np.random.default_rng(0).permutation(len(datasets)), datasets, strict=True):
        dataset.InstanceNumber = int(number)
        dataset.save_as(folder / f"{prefix}IM{number}", enforce_file_format=True)
    return folder


def features(ct, mask=None, **options):
    return extract([ct], RadiomicsOptions(mask=mask, **options))


def values(ct, mask=None, **options):
    found = features(ct, mask, **options)
    return dict(zip(found.names, found.values[0], strict=True))


def remarks(found):
    return " ".join(finding.message for finding in found.findings)


def codes(found):
    return [finding.code for finding in found.findings]


def conditions(found):
    stated = zip(found.conditions.columns, found.conditions.values[0], strict=True)
    return {
        column.name: None if np.isnan(value) else column.categories[int(value)] if column.categories else value
        for column, value in stated
    }


def assert_same(found, expected):
    assert found.names == expected.names
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-6, atol=1e-9)
    assert remarks(found) == remarks(expected)
