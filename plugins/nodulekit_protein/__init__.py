"""Plasma proteins: the exports of affinity platforms and mass spectrometry, and immunoassay tumour markers."""

from nodulekit import Modality, hookimpl


@hookimpl
def nodulekit_modalities() -> list[Modality]:
    return [
        Modality(
            name="protein",
            summary="Olink, SomaScan, DIA-NN, MaxQuant, Luminex and MSD exports, and tumour markers",
            level="patient",
            extractor="nodulekit_protein.reading:extract",
            options="nodulekit_protein.options:ProteinOptions",
            table_reader="nodulekit_protein.reading:read_proteins",
            extracts_tables=True,
            joins_files=True,
            simulator="nodulekit_protein.simulator:simulate",
        )
    ]
