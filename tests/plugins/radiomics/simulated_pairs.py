"""Two simulated scans of one real nodule: each shifted, turned, resampled, given new noise and clicked anew.

They share the real scan's own noise, breath and anatomy, so they differ less than real pairs do.
"""

import tempfile
import zlib
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from nodulekit.imaging import Grid, NoduleOptions, measure, measure_growth, read_nodule, write_raster

NOISE_HU = 30
CLICK_ERROR_MM = 0.7


def compared(crop, volume_factor, repeats):
    """The growth in each of several pairs, whose later nodule has that many times the volume."""
    rng = np.random.default_rng([zlib.crc32(crop.case.encode()), volume_factor])
    image = crop.scan.read(crop.scan.grid.box).clip(-1024).astype(np.float32)
    spline = ndimage.spline_filter(image, output=np.float32, mode="nearest")
    return [
        measure_growth(_rescanned(crop, spline, 1, rng), _rescanned(crop, spline, volume_factor, rng), days=180)
        for _ in range(repeats)
    ]


def _rescanned(crop, spline, volume_factor, rng):
    """The surroundings grow with the nodule, so that its volume changes by exactly the factor."""
    source, zoom = crop.scan.grid, rng.uniform(0.92, 1.08)
    steps = source.steps * [[1], [zoom], [zoom]]
    reach = np.array([14, 24, 24]) + 0.6 * crop.readers_long_mm
    half = np.ceil(reach / np.linalg.norm(steps, axis=1)).astype(int)
    grid = Grid.from_steps(2 * half + 1, crop.centre - (half + rng.uniform(-0.5, 0.5, 3)) @ steps, steps)
    turn = Rotation.from_rotvec(rng.normal(0, 2, 3), degrees=True).as_matrix()
    offsets = (grid.points(np.indices(tuple(grid.shape)).T) - crop.centre) @ turn / np.cbrt(volume_factor)
    image = ndimage.map_coordinates(spline, source.indices(crop.centre + offsets).T, mode="nearest", prefilter=False)
    image += rng.normal(0, NOISE_HU, image.shape)
    with tempfile.TemporaryDirectory() as folder:
        write_raster(Path(folder, "ct.nii.gz"), grid, image.round().astype(np.int16))
        click = NoduleOptions(at=(crop.centre + rng.normal(0, CLICK_ERROR_MM, 3)).tolist())
        return measure(read_nodule(Path(folder, "ct.nii.gz"), click).nodule)
