"""Real scans, against PyRadiomics' own values and IBSI's."""

import numpy as np
import pandas as pd
import pytest

from nodulekit import InputError
from nodulekit.imaging import NoduleOptions, read_nodule, read_scan
from nodulekit.imaging.dicom_files import DicomFile, Frame, read_header
from nodulekit.imaging.raster_files import read_raster
from nodulekit_radiomics.names import CLASSES
from tests.plugins.radiomics.helpers import values


def files_of(imaging, case):
    if case == "lidc_0001_dicom":
        return imaging / case / "ct", imaging / case / "mask.nrrd"
    return [imaging / f"lidc_nodules/{case}_{part}.nii.gz" for part in ("ct", "mask")]


def assert_close(found, expected, case):
    np.testing.assert_allclose([found[name] for name in expected.index], expected, 1e-6, 1e-9, err_msg=case)


@pytest.mark.parametrize("grid", ["native", "1mm"])
def test_all_1316_features(imaging, grid):
    reference = pd.read_csv(imaging / f"reference/pyradiomics_1316_{grid}.csv", index_col="case")
    for case, expected in reference.iterrows():
        found = values(*files_of(imaging, case), params=imaging / f"reference/params_{grid}.yaml")
        assert list(found)[:1316] == list(expected.index)
        assert_close(found, expected, case)


def test_107_features_of_every_nodule(imaging):
    reference = pd.read_csv(imaging / "reference/pyradiomics_107_native.csv", index_col="case")
    for case, expected in reference.filter(like="original_").iterrows():
        assert_close(values(*files_of(imaging, case), parameters={}), expected, case)


@pytest.mark.parametrize("case", ["lung1", "lung2"])
def test_pyradiomics_own_baseline(imaging, case):
    folder = imaging / "pyradiomics_lung"
    files = (folder / f"{case}_{part}.nrrd" for part in ("image", "label"))
    found = values(*files, parameters={"setting": {"voxelArrayShift": 2000}})
    assert_close(found, pd.read_csv(folder / "baseline.csv", index_col="feature")[case], case)


# IBSI's tags, each before our name. Its kurtosis is the excess over 3.
IBSI = {
    ("shape", "morph_{}"): "volume MeshVolume vol_approx VoxelVolume area_mesh SurfaceArea av SurfaceVolumeRatio "
    "comp_1 Compactness1 comp_2 Compactness2 sph_dispr SphericalDisproportion sphericity Sphericity "
    "diam Maximum3DDiameter pca_maj_axis MajorAxisLength pca_min_axis MinorAxisLength "
    "pca_least_axis LeastAxisLength pca_elongation Elongation pca_flatness Flatness",
    ("firstorder", "stat_{}"): "mean Mean var Variance skew Skewness kurt Kurtosis median Median min Minimum "
    "p10 10Percentile p90 90Percentile max Maximum iqr InterquartileRange range Range mad MeanAbsoluteDeviation "
    "rmad RobustMeanAbsoluteDeviation energy Energy rms RootMeanSquared",
    ("firstorder", "ih_{}"): "entropy Entropy uniformity Uniformity",
    ("glcm", "cm_{}_3D_avg"): "joint_max MaximumProbability joint_avg JointAverage joint_var SumSquares "
    "joint_entr JointEntropy diff_avg DifferenceAverage diff_var DifferenceVariance diff_entr DifferenceEntropy "
    "sum_avg SumAverage sum_entr SumEntropy energy JointEnergy contrast Contrast inv_diff Id inv_diff_norm Idn "
    "inv_diff_mom Idm inv_diff_mom_norm Idmn inv_var InverseVariance corr Correlation auto_corr Autocorrelation "
    "clust_tend ClusterTendency clust_shade ClusterShade clust_prom ClusterProminence info_corr1 Imc1 "
    "info_corr2 Imc2",
    ("ngtdm", "ngt_{}_3D"): "coarseness Coarseness contrast Contrast busyness Busyness complexity Complexity "
    "strength Strength",
}
IBSI_SIZES = {
    ("glrlm", "rlm_{}_3D_avg"): "sre lre lgre hgre srlge srhge lrlge lrhge glnu glnu_norm gl_var rlnu rlnu_norm "
    "rl_var rl_entr r_perc",
    ("glszm", "szm_{}_3D"): "sze lze lgze hgze szlge szhge lzlge lzhge glnu glnu_norm gl_var zsnu zsnu_norm "
    "zs_var zs_entr z_perc",
    ("gldm", "ngl_{}_3D"): "lde hde lgce hgce ldlge ldhge hdlge hdhge glnu glnu_norm gl_var dcnu dcnu_norm "
    "dc_var dc_entr dc_perc",
}


def test_ibsi_digital_phantom(imaging):
    folder = imaging / "ibsi/digital_phantom"
    parameters = {"featureClass": CLASSES, "setting": {"binWidth": 1}}
    found = values(folder / "phantom.nii.gz", folder / "mask.nii.gz", parameters=parameters)
    found["original_firstorder_Kurtosis"] -= 3
    for axis in ("Major", "Minor", "Least"):  # IBSI divides the covariance of the 74 voxels by 73
        found[f"original_shape_{axis}AxisLength"] *= np.sqrt(74 / 73)
    pairs = {key: zip(words.split()[::2], words.split()[1::2], strict=True) for key, words in IBSI.items()}
    pairs |= {key: zip(words.split(), CLASSES[key[0]], strict=True) for key, words in IBSI_SIZES.items()}
    ours = {
        tag.format(part): found[f"original_{kind}_{name}"] for kind, tag in pairs for part, name in pairs[kind, tag]
    }
    reference = pd.read_csv(imaging / "ibsi/reference_values/ibsi_1_digital_phantom.csv", index_col="tag")
    assert len(ours) == 107
    for tag, value in ours.items():  # IBSI states three digits
        expected, tolerance = reference.loc[tag, ["reference value", "tolerance"]].astype(float)
        assert abs(float(f"{value:.3g}") - expected) <= tolerance + 1e-9, tag


def mask_on_scan(ct, mask, segment=None):
    marked = read_nodule(ct, NoduleOptions(mask=mask, segment=segment))
    assert not {"mask-resampled", "mask-of-another-series"} & {finding.code for finding in marked.findings}
    return marked.mask.pasted(marked.scan.grid.box)


@pytest.mark.parametrize(
    ("path", "series", "shape", "voxels"),
    [
        (
            "metaimage/3DCT_lung_baseline_small.mha",
            None,
            [64, 78, 57],
            {(30, 40, 10): -877, (32, 39, 28): -921, (20, 50, 45): -942},
        ),
        ("dicomdir/DICOMDIR", "5", [5, 16, 16], {(0, 0, 0): -33, (2, 8, 8): 44, (4, 15, 15): -729}),
    ],
)
def test_public_files_give_simpleitks_voxels(reference_data, path, series, shape, voxels):
    scan = read_scan(reference_data / "data/formats" / path, series)
    image = scan.read(scan.grid.box)
    assert scan.grid.shape.tolist() == shape
    assert {index: image[index] for index in voxels} == voxels


def test_a_public_htj2k_image_gives_openjphs_pixels(reference_data):
    file = DicomFile(reference_data / "data/formats/htj2k/HTJ2KLossless_08_RGB.dcm")
    pixels = Frame(file, read_header(file), 0).pixels()
    assert pixels[[160, 240, 300], [295, 320, 100]].tolist() == [[90, 38, 1], [168, 136, 79], [223, 214, 200]]


def test_ibsi_rtstruct(imaging):
    folder = imaging / "ibsi/ct_phantom"
    found = mask_on_scan(folder / "ct", folder / "rtstruct.dcm")
    assert found.sum() == 125_256
    assert np.array_equal(found, read_raster(folder / "mask.nii.gz").layers[0])


def test_segmentations_of_other_writers(imaging):
    folder = imaging / "lidc_0001_dicom"
    sizes = [mask_on_scan(folder / "ct", folder / "seg.dcm", segment).sum() for segment in (1, 6, 8, "ann4_nod_17")]
    assert sizes == [6844, 5348, 5733, 6408]
    with pytest.raises(InputError, match="outside the scan"):
        mask_on_scan(folder / "ct", folder / "seg.dcm", 2)
    folder = imaging / "dcmqi_seg"
    liver = read_raster(folder / "liver_seg.nrrd").layers[0]
    assert np.array_equal(mask_on_scan(folder / "ct", folder / "liver.dcm"), liver)
