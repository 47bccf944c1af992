"""PyRadiomics' feature names, each class in the order that its kernel returns them."""

WAVELET_BANDS = ("LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH", "LLL")  # letters for x, y and z
SHAPE = (
    *("MeshVolume", "VoxelVolume", "SurfaceArea", "SurfaceVolumeRatio", "Sphericity"),
    *("Compactness1", "Compactness2", "SphericalDisproportion"),
    *("Maximum3DDiameter", "Maximum2DDiameterSlice", "Maximum2DDiameterColumn", "Maximum2DDiameterRow"),
    *("MajorAxisLength", "MinorAxisLength", "LeastAxisLength", "Elongation", "Flatness"),
)
FIRST_ORDER = (
    *("Minimum", "10Percentile", "Median", "90Percentile", "Maximum", "InterquartileRange", "Range"),
    *("Mean", "Variance", "StandardDeviation", "Skewness", "Kurtosis"),
    *("MeanAbsoluteDeviation", "RobustMeanAbsoluteDeviation"),
    *("Energy", "TotalEnergy", "RootMeanSquared", "Entropy", "Uniformity"),
)
GLCM = (
    *("JointAverage", "SumSquares", "Autocorrelation", "Correlation"),
    *("MaximumProbability", "JointEnergy", "JointEntropy", "Imc1", "Imc2", "MCC"),
    *("SumAverage", "ClusterTendency", "ClusterShade", "ClusterProminence", "SumEntropy"),
    *("DifferenceAverage", "DifferenceVariance", "Contrast", "DifferenceEntropy"),
    *("Id", "Idn", "Idm", "Idmn", "InverseVariance"),
)
NGTDM = ("Coarseness", "Contrast", "Busyness", "Complexity", "Strength")


def _size_names(small: str, large: str, group: str, size: str, unit: str) -> tuple[str, ...]:
    """Runs, zones and dependences share sixteen formulas and differ only in their words."""
    return (
        *(f"{small}Emphasis", f"{large}Emphasis"),
        *(f"LowGrayLevel{unit}Emphasis", f"HighGrayLevel{unit}Emphasis"),
        *(f"{small}LowGrayLevelEmphasis", f"{small}HighGrayLevelEmphasis"),
        *(f"{large}LowGrayLevelEmphasis", f"{large}HighGrayLevelEmphasis"),
        *("GrayLevelNonUniformity", "GrayLevelNonUniformityNormalized", "GrayLevelVariance"),
        *(f"{size}NonUniformity", f"{size}NonUniformityNormalized", f"{group}Variance"),
        *(f"{group}Entropy", f"{group}Percentage"),
    )


INTENSITY_CLASSES = {
    "firstorder": FIRST_ORDER,
    "glcm": GLCM,
    "glrlm": _size_names("ShortRun", "LongRun", "Run", "RunLength", "Run"),
    "glszm": _size_names("SmallArea", "LargeArea", "Zone", "SizeZone", "Zone"),
    "gldm": _size_names("SmallDependence", "LargeDependence", "Dependence", "Dependence", ""),
    "ngtdm": NGTDM,
}
CLASSES = {"shape": SHAPE, **INTENSITY_CLASSES}

# Functions of other features, which PyRadiomics leaves out unless they are asked for by name.
_REDUNDANT = {
    "shape": {"Compactness1", "Compactness2", "SphericalDisproportion"},
    "firstorder": {"StandardDeviation"},
    "gldm": {"GrayLevelNonUniformityNormalized", "DependencePercentage"},
}


def standard_features(feature_class: str) -> list[str]:
    """What PyRadiomics computes for a class by default, in its order (that of its method names)."""
    names = set(CLASSES[feature_class]) - _REDUNDANT.get(feature_class, set())
    return sorted(names, key=lambda name: f"{name}FeatureValue")
