"""Tumour-marker tables, wide or long, and ready-made tables of NPX."""

from dataclasses import replace

from nodulekit import Feature, Features, wanted_columns
from nodulekit.tables import Table
from nodulekit.vocabulary import ANALYTES, Vocabulary, split_unit
from nodulekit.vocabulary.measurements import read_measurements, widen
from nodulekit_protein.olink.columns import OLINK_ID, could_be_npx
from nodulekit_protein.options import ProteinOptions

VOCABULARY = Vocabulary(ANALYTES)


def read_markers(table: Table, options: ProteinOptions) -> Features:
    features = read_measurements(widen(table, VOCABULARY), VOCABULARY, options.units)
    npx = {features.columns[at].name for at in _npx_columns(features)}
    return replace(features, columns=tuple(_as_assay(column, column.name in npx) for column in features.columns))


def _npx_columns(features: Features) -> list[int]:
    """Of the columns named by a bare OlinkID, those that the scorer has as NPX; with none, all if they could be."""
    bare = [at for at, column in enumerate(features.columns) if OLINK_ID.fullmatch(column.name) and not column.unit]
    wanted = wanted_columns()
    if wanted is None:
        return bare if could_be_npx(features.matrix[:, bare]) else []
    logged = {column.concept for column in wanted if column.scale == "log2"}
    return [at for at in bare if features.columns[at].name.upper() in logged]


def _as_assay(column: Feature, is_npx: bool) -> Feature:
    stem = split_unit(column.name)[0]
    if column.categories is not None or not OLINK_ID.fullmatch(stem):
        return column
    scale = {"unit": "NPX", "scale": "log2"} if is_npx else {}
    return column.model_copy(update={"concept": stem.upper(), **scale})
