"""The kernels beside plain restatements and other libraries."""

import numpy as np
import pytest
import pywt
from scipy import ndimage
from scipy.spatial.distance import pdist
from skimage.measure import marching_cubes, mesh_surface_area

from nodulekit import InputError
from nodulekit.imaging.geometry import Box, Nodule, Patch
from nodulekit.imaging.morphology import distance_to
from nodulekit_radiomics import names
from nodulekit_radiomics.columns import columns_of
from nodulekit_radiomics.features import filters
from nodulekit_radiomics.features.eigenvalue import spectral_radius
from nodulekit_radiomics.features.engine import Engine
from nodulekit_radiomics.features.resampling import resampled
from nodulekit_radiomics.features.shape import shape_features
from nodulekit_radiomics.parameters import Parameters, Settings
from tests.plugins.radiomics import oracle
from tests.plugins.radiomics.helpers import GRID, IMAGE, MASK, axial_grid

SPACING = np.array([2.0, 0.9, 0.6])
ALL_IMAGES = {"Original": {}, "LoG": {"sigma": [1.0, 3.0]}, "Wavelet": {}}


def nodule_of(image, mask, grid=None):
    grid = grid or axial_grid(image.shape, SPACING)
    return Nodule(grid, Patch(mask, np.zeros(3, int)).trimmed(), lambda box: image[box.slices])


def computed(image, mask, **parameters):
    parameters = Parameters.model_validate(parameters)
    columns = columns_of(parameters)
    values, gaps = Engine(parameters, True, columns).compute(nodule_of(image, mask))
    return dict(zip((column.name for column in columns), values, strict=True)), " ".join(gap.cause for gap in gaps)


@pytest.mark.parametrize(("seed", "width", "filled"), [(0, 25, 0.9), (1, 5, 0.5), (2, 150, 1), (3, 60, 0.4)])
def test_intensity_features_follow_their_definitions(seed, width, filled):
    rng = np.random.default_rng(seed)
    image = ndimage.gaussian_filter(rng.normal(-100, 500, (6, 8, 7)), 0.8).round()
    mask = rng.random(image.shape) < filled
    found, _ = computed(image, mask, featureClass=names.INTENSITY_CLASSES, setting={"binWidth": width})
    for kind, expected in oracle.intensity_features(image, mask, width, SPACING.prod()).items():
        for position, name in enumerate(names.INTENSITY_CLASSES[kind]):
            value = expected[name if isinstance(expected, dict) else position]
            assert found[f"original_{kind}_{name}"] == pytest.approx(value, rel=1e-7), (kind, name)


def test_a_flat_region_takes_the_conventional_values():
    found, remarks = computed(np.full((4, 4, 4), -10), np.ones((4, 4, 4), bool))
    assert not remarks
    assert np.isfinite(list(found.values())).all()
    assert found["original_glcm_Correlation"] == found["original_glcm_MCC"] == pytest.approx(1)
    assert found["original_glcm_Imc1"] == found["original_firstorder_Skewness"] == 0
    assert found["original_ngtdm_Coarseness"] == 1e6


@pytest.mark.parametrize("size", [2, 3, 5, 17, 60, 200])
@pytest.mark.parametrize("kind", ["random", "mirrored", "crowded", "tiny", "zero"])
def test_spectral_radius(size, kind):
    rng = np.random.default_rng(size)
    spectrum = rng.uniform(-0.9, 0.9, size) * {"tiny": 3e-5, "zero": 0}.get(kind, 1)
    if kind == "mirrored":
        spectrum[:2] = 1, -1
    if kind == "crowded":
        spectrum[:2] = 0.95, -0.95001
    basis = np.linalg.qr(rng.normal(size=(size, size)))[0]
    assert spectral_radius(basis * spectrum @ basis.T) == pytest.approx(np.abs(spectrum).max(), abs=1e-7)


def test_shape_is_that_of_the_marching_cubes_mesh():
    mask = Patch(MASK, np.zeros(3, int)).trimmed().values
    found = dict(zip(names.SHAPE, shape_features(mask, SPACING), strict=True))
    vertices, faces, _, _ = marching_cubes(np.pad(mask, 1), 0.5, spacing=tuple(SPACING), method="lorensen")
    assert found["SurfaceArea"] == pytest.approx(mesh_surface_area(vertices, faces), rel=5e-3)
    assert found["MeshVolume"] == pytest.approx(abs(np.linalg.det(vertices[faces]).sum()) / 6, rel=5e-3)
    assert found["Maximum3DDiameter"] == pytest.approx(pdist(vertices).max())
    for axis, plane in enumerate(["Slice", "Column", "Row"]):
        chords = pdist(vertices)[pdist(vertices[:, [axis]]) < 1e-6]
        assert found[f"Maximum2DDiameter{plane}"] == pytest.approx(chords.max())
    axes = np.linalg.svd(np.cov((np.argwhere(mask) * SPACING).T, bias=True))[1] ** 0.5
    assert [found[f"{which}AxisLength"] for which in ("Major", "Minor", "Least")] == pytest.approx(4 * axes)


@pytest.mark.parametrize("wavelet", ["coif1", "haar", "db4"])
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_wavelet_images_wrap_round_as_in_pywavelets(wavelet, dtype):
    image = np.random.default_rng(0).integers(-1000, 200, (3, 12, 9)).astype(dtype)
    box = Box(np.array([0, 4, 1]), np.array([3, 8, 9]))
    bands = pywt.swtn(np.pad(image, [(0, 1), (0, 0), (0, 1)], "wrap"), wavelet, 1, axes=(2, 1, 0))[0]
    wanted = names.WAVELET_BANDS
    for name, found in zip(wanted, filters.wavelet_images(image, box, wavelet, wanted), strict=True):
        expected = bands[name.replace("L", "a").replace("H", "d")][box.slices]
        np.testing.assert_allclose(found, expected, atol=1e-9 if dtype == np.int16 else 1e-3)


def test_laplacian_is_near_that_of_the_true_gaussian():
    image, sigma = ndimage.gaussian_filter(IMAGE[18:30].astype(float), 1), 3.0
    expected = sum(
        ndimage.gaussian_filter(image, sigma / SPACING, order, mode="nearest", truncate=8) * (sigma / mm) ** 2
        for order, mm in zip(2 * np.eye(3, dtype=int), SPACING, strict=True)
    )
    found = filters.laplacian_of_gaussian(image, axial_grid(image.shape, SPACING).box, SPACING, sigma)
    assert np.abs(found - expected).max() < 0.02 * np.abs(expected).max()  # Deriche's series is approximate


@pytest.mark.parametrize(
    ("interpolator", "order", "mode"), [("sitkBSpline", 3, "mirror"), ("sitkLinear", 1, "nearest"), (1, 0, "nearest")]
)
def test_resampling_interpolates_as_scipy_does(interpolator, order, mode):
    settings = Settings(resampledPixelSpacing=(1.1, 1.3, 1.7), padDistance=100, interpolator=interpolator)
    region = resampled(nodule_of(IMAGE, MASK, GRID), settings, like_pyradiomics=False)
    places = ((np.indices(region.image.shape).T + 0.5) * region.spacing / GRID.spacing - 0.5).T
    expected = ndimage.map_coordinates(IMAGE.astype(float), places + 1e-9, order=order, mode=mode)
    np.testing.assert_allclose(region.image, expected, atol=1e-4)
    inside = ndimage.map_coordinates(MASK, places + 1e-9, order=0)
    assert np.array_equal(region.mask.pasted(Box(np.zeros(3, int), np.array(inside.shape))), inside)


def test_a_thin_scan_keeps_its_columns_and_is_flagged():
    whole, _ = computed(IMAGE, MASK, imageType=ALL_IMAGES)
    thin, remarks = computed(IMAGE[22:25], MASK[22:25], imageType=ALL_IMAGES)
    assert list(thin) == list(whole)
    assert all(np.isnan(value) == name.startswith("log") for name, value in thin.items())
    assert "too thin for log-sigma-1-0-mm-3D" in remarks


def test_one_voxel_or_line_is_refused():
    mask = np.zeros_like(MASK)
    for stop in (21, 26):
        mask[24, 20, 20:stop] = True
        with pytest.raises(InputError, match="too small for texture"):
            computed(IMAGE, mask)


def test_resegmentation_narrows_the_intensities_but_not_the_shape():
    found, _ = computed(IMAGE, MASK, setting={"resegmentRange": [-600, 40]})
    assert found["original_firstorder_Mean"] == pytest.approx(IMAGE[MASK & (IMAGE >= -600) & (IMAGE <= 40)].mean())
    assert found["original_shape_VoxelVolume"] == pytest.approx(MASK.sum() * SPACING.prod())


def test_a_fixed_bin_count():
    found, _ = computed(IMAGE, MASK, setting={"binCount": 8})
    assert found["original_firstorder_Entropy"] == pytest.approx(oracle.bits(np.histogram(IMAGE[MASK], 8)[0]))


@pytest.mark.parametrize(
    ("setting", "cause"), [({"binWidth": 1e-6}, "grey levels"), ({"resampledPixelSpacing": [0.001] * 3}, "limit")]
)
def test_settings_that_would_exhaust_memory_are_refused(setting, cause):
    with pytest.raises(InputError, match=cause):
        computed(IMAGE, MASK, setting=setting)


def test_distances_are_exact_up_to_their_limit():
    found, expected = distance_to(MASK, SPACING, 6), ndimage.distance_transform_edt(~MASK, SPACING)
    np.testing.assert_allclose(found[expected <= 6], expected[expected <= 6], rtol=1e-6)
    assert (found[expected > 6.001] > 6).all()
