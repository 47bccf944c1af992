"""The extractor. It stays light until a file needs the compiled readers."""

from collections.abc import Sequence
from pathlib import Path

from nodulekit import Features, InputError
from nodulekit.errors import listed
from nodulekit.tables import is_table
from nodulekit_methylation.formats.arrays import named_layout
from nodulekit_methylation.formats.layouts import layout_of
from nodulekit_methylation.formats.matrix import read_table_file
from nodulekit_methylation.genome.columns import read_columns
from nodulekit_methylation.options import MethylationOptions

INDEXES = (".bai", ".crai", ".csi", ".tbi")


def extract(files: Sequence[Path], options: MethylationOptions) -> Features:
    data = [path for path in files if path.suffix.lower() not in INDEXES]
    if len(data) != 1:
        raise InputError(
            f"{listed(files)}: a sample needs exactly one methylation file, apart from its index. "
            "Narrow the source, or join lanes with `samtools merge`"
        )
    if is_table(data[0]):
        layout = named_layout(data[0])
        if layout or not _holds_sites(data[0]):
            return read_table_file(data[0], layout, options)
    from nodulekit_methylation.features import sample_features

    return sample_features(data[0], options)


def _holds_sites(path: Path) -> bool:
    try:
        return path.suffix.lower() != ".parquet" and bool(layout_of(read_columns(path, first_row_only=True)))
    except InputError:
        return False
