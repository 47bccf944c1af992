"""Ready-made feature tables, such as PyRadiomics' batch mode writes."""

from dataclasses import replace

from nodulekit import Feature, Features
from nodulekit.tables import Table, read_features
from nodulekit.vocabulary import name_key
from nodulekit_radiomics.measure_columns import MEASURES

_MEASURES = {name_key(measure.name): measure for measure in MEASURES}


def read_feature_table(table: Table, options: object = None) -> Features:
    """Without PyRadiomics' record of its run: paths, hashes and settings are no predictors, and name patients."""
    kept = [name for name in table.columns if not _describes_the_run(name_key(name))]
    features = read_features(table.select(kept))
    features = replace(features, columns=tuple(map(_understood, features.columns)))
    if left_out := len(table.columns) - len(kept):
        note = f"{table.source}: left out {left_out} columns of PyRadiomics' diagnostics and file paths"
        return replace(features, notes=[*features.notes, note])
    return features


def _understood(column: Feature) -> Feature:
    """A measure as the extractor describes it, but with the table's own spelling, levels and any stated unit."""
    measure = _MEASURES.get(name_key(column.name))
    if measure is None or (measure.categories is None) != (column.categories is None):
        return column
    states_another_unit = column.unit and column.unit.casefold() != (measure.unit or "").casefold()
    unit = column.unit if states_another_unit else measure.unit
    return measure.model_copy(update={"name": column.name, "unit": unit, "categories": column.categories})


def _describes_the_run(name: str) -> bool:
    return name.startswith(("diagnostics", "generalinfo")) or name in ("image", "mask", "labelchannel")
