"""Tells Olink exports from other protein tables, and reads either."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from nodulekit import Features, InputError, merge_features
from nodulekit.tables import Table
from nodulekit_protein.markers import read_markers
from nodulekit_protein.olink.columns import ASSAY, NPX
from nodulekit_protein.olink.files import open_table
from nodulekit_protein.olink.long import Export, read_long
from nodulekit_protein.olink.projects import combine
from nodulekit_protein.options import ProteinOptions


def extract(files: Sequence[Path], options: ProteinOptions) -> Features:
    return _read(map(open_table, files), options)


def read_proteins(table: Table, options: ProteinOptions | None = None) -> Features:
    return _read([table], options or ProteinOptions())


def _read(tables: Iterable[Table], options: ProteinOptions) -> Features:
    exports: list[Export] = []
    markers: list[tuple[str, Features]] = []
    for table in tables:
        if table.find(*ASSAY):
            exports += read_long(table, options)
        elif table.find(*NPX) and table.find("Assay"):
            raise InputError(f"{table.source}: has no OlinkID column, and panels share protein names; export it too")
        else:
            markers.append((table.source, read_markers(table, options)))
    if exports and markers:
        raise InputError(
            f"mixed scales: {exports[0].source} is an Olink export and {markers[0][0]} is not; make them two modalities"
        )
    if markers and options.bridge_to:
        raise InputError(f"{markers[0][0]}: is not an Olink export, so it cannot be bridged; drop `bridge_to`")
    if markers:
        return merge_features([features for _, features in markers])
    return combine(exports, _reference(options), options)


def _reference(options: ProteinOptions) -> list[Export]:
    if options.bridge_to is None:
        return []
    table = open_table(options.bridge_to)
    table.require(*ASSAY)
    return read_long(table, options)
