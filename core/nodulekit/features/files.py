"""Writes extracted features."""

from pathlib import Path
from typing import BinaryIO

from nodulekit.features.saved_table import columns_of
from nodulekit.outputs import output_file
from nodulekit.schema.features import Features
from nodulekit.tables import write_csv


def write_features(features: Features, target: Path | str | BinaryIO) -> None:
    """As AnnData if the file is named `.h5ad`, else as CSV. Either keeps the findings and conditions."""
    if not isinstance(target, Path | str):
        write_csv(columns_of(features), target)
    elif Path(target).suffix.lower() == ".h5ad":
        from nodulekit.features.anndata_format import write_anndata

        write_anndata(features, Path(target))
    else:
        with output_file(Path(target)) as scratch, scratch.open("wb") as stream:
            write_csv(columns_of(features), stream)
