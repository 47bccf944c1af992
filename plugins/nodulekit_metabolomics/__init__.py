"""Metabolite concentrations and peak areas, from kits, untargeted analyses and public repositories."""

from nodulekit import Modality, StepSpec, hookimpl

_STEPS = {
    "drop_undetected": (
        "censoring:DropUndetected",
        "Drop metabolites that are mostly missing or below the LOD",
    ),
    "half_lod": ("censoring:HalfLod", "Replace values below the limit of detection with half of it"),
    "combat": ("combat:ComBat", "Remove batch effects by ComBat, without the label; flag an unseen batch"),
}


@hookimpl
def nodulekit_modalities() -> list[Modality]:
    return [
        Modality(
            name="metabolomics",
            summary="Metabolites from Biocrates, MZmine, mzTab-M, MetaboAnalyst, Workbench or MetaboLights",
            level="patient",
            extractor="nodulekit_metabolomics.features:extract",
            options="nodulekit_metabolomics.options:MetabolomicsOptions",
            table_reader="nodulekit_metabolomics.ready_made:read_ready_made",
            extracts_tables=True,
            joins_files=True,
            simulator="nodulekit_metabolomics.simulate:simulate",
            commands="nodulekit_metabolomics.commands:app",
        )
    ]


@hookimpl
def nodulekit_steps() -> list[StepSpec]:
    return [
        StepSpec(name=name, estimator=f"nodulekit_metabolomics.{reference}", summary=summary)
        for name, (reference, summary) in _STEPS.items()
    ]
