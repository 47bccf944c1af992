"""The columns that a set of parameters gives."""

from typing import NamedTuple

from nodulekit_radiomics.names import CLASSES, WAVELET_BANDS, standard_features
from nodulekit_radiomics.parameters import ImageSettings, Parameters


class Column(NamedTuple):
    image: str
    feature_class: str
    feature: str

    @property
    def name(self) -> str:
        return f"{self.image}_{self.feature_class}_{self.feature}"


def columns_of(parameters: Parameters) -> list[Column]:
    """In PyRadiomics' order: the shape, then each image's classes."""
    classes = parameters.featureClass or dict.fromkeys(CLASSES)
    asked = {kind: chosen or standard_features(kind) for kind, chosen in classes.items()}
    columns = [Column("original", "shape", feature) for feature in asked.pop("shape", ())]
    for kind, settings in parameters.images().items():
        for image in image_names(kind, settings):
            columns += [Column(image, name, feature) for name, features in asked.items() for feature in features]
    return list(dict.fromkeys(columns))


def image_names(kind: str, settings: ImageSettings) -> list[str]:
    if kind == "LoG":
        return [f"log-sigma-{sigma}-mm-3D".replace(".", "-") for sigma in settings.sigma]
    return [f"wavelet-{band}" for band in WAVELET_BANDS] if kind == "Wavelet" else ["original"]
