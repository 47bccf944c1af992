"""A cube's values are checked on a ramp, which linear interpolation reproduces exactly."""

import nibabel
import numpy as np
import pytest

from nodulekit import Feature
from nodulekit.imaging import Grid, NoduleOptions, read_cube
from tests.plugins.radiomics.helpers import CENTRE, GRID, MASK, codes, conditions, nifti, save

RAMP = np.array([3.0, -2.0, 0.5])


def points_of(grid):
    return grid.points(np.moveaxis(np.indices(tuple(grid.shape)), 0, -1))


@pytest.mark.parametrize("degrees", [0, 25])
def test_each_voxel_holds_the_value_at_its_place_in_the_patient(tmp_path, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    grid = Grid.from_steps(GRID.shape, GRID.origin, GRID.steps @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    centre = points_of(grid)[MASK].mean(axis=0)
    ct = save(tmp_path / "ct.nii", nifti(-800 + (points_of(grid) - centre) @ RAMP, grid))
    options = NoduleOptions(mask=save(tmp_path / "mask.nii", nifti(MASK, grid)))
    cube = read_cube(ct, options, size=(9, 20, 24), spacing=(2, 0.8, 0.7))
    assert cube.image.shape == cube.mask.shape == (9, 20, 24)
    np.testing.assert_allclose(cube.grid.steps, [[0, 0, 2], [0, 0.8, 0], [0.7, 0, 0]])
    np.testing.assert_allclose(points_of(cube.grid).mean(axis=(0, 1, 2)), centre, atol=1e-4)
    np.testing.assert_allclose(cube.image, -800 + (points_of(cube.grid) - centre) @ RAMP, atol=1e-3)
    assert cube.mask.sum() * 2 * 0.8 * 0.7 == pytest.approx(MASK.sum() * GRID.spacing.prod(), rel=0.08)


def test_the_format_and_axis_order_make_no_difference(tmp_path, ct, series, mask):
    turned = save(tmp_path / "ct.nii", nibabel.load(ct).as_reoriented(np.array([[2, 1], [0, -1], [1, -1]])))
    first, second = (read_cube(scan, NoduleOptions(mask=mask), size=24) for scan in (series, turned))
    np.testing.assert_allclose(first.image, second.image, atol=1e-2)
    np.testing.assert_array_equal(first.mask, second.mask)
    assert not first.findings


def test_beyond_the_scan_is_air(ct):
    cube = read_cube(ct, NoduleOptions(at=CENTRE.tolist()))
    indices = GRID.indices(points_of(cube.grid))
    is_beyond = ((indices < -0.5) | (indices > GRID.shape - 0.5)).any(axis=-1)
    np.testing.assert_array_equal(cube.image == -1000, is_beyond)
    assert [(finding.code, finding.severity) for finding in cube.findings] == [("cube-beyond-scan", "note")]
    assert cube.image[cube.mask].mean() > -200


def test_an_extractor_passes_on_the_findings_and_conditions(series, mask):
    cube = read_cube(series, NoduleOptions(mask=mask), size=6)
    found = cube.as_features([Feature(name="densest")], [cube.image.max()])
    assert (found.sample_ids, found.values.tolist()) == ([series.name], [[cube.image.max()]])
    assert codes(found) == ["nodule-beyond-cube"]
    assert conditions(found)["slice_thickness_mm"] == 2.5
    assert found.attachments[series.name]["specimen"]["names"] == ["P1"]


@pytest.mark.parametrize("asked", [{"size": 0}, {"size": 5000}, {"spacing": -1}])
def test_an_impossible_cube(ct, mask, asked):
    with pytest.raises(ValueError, match="a cube needs"):
        read_cube(ct, NoduleOptions(mask=mask), **asked)
