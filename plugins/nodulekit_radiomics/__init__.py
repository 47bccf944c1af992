"""Radiomics: PyRadiomics' features and the radiologist's measures, from a CT and a mask or one click."""

from nodulekit import Modality, hookimpl


@hookimpl
def nodulekit_modalities() -> list[Modality]:
    return [
        Modality(
            name="radiomics",
            summary="CT with a mask or a click: PyRadiomics' features, diameters, volume and nodule type",
            extractor="nodulekit_radiomics.extractor:extract",
            options="nodulekit_radiomics.options:RadiomicsOptions",
            table_reader="nodulekit_radiomics.feature_table:read_feature_table",
            measures=(
                "diameter",
                "short_diameter",
                "mean_diameter",
                "diameter_product",
                "volume",
                "mean_attenuation",
                "solid_diameter",
                "nodule_type",
            ),
            simulator="nodulekit_radiomics.simulator:simulate",
            commands="nodulekit_radiomics.commands:app",
        )
    ]
