"""A study's CT gives its diameter, volume or nodule type to any scorer that wants one, and checks a stated size."""

from collections.abc import Iterator, Sequence

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.features.alignment import Aligned, RowsFinding, align, found_in
from nodulekit.features.relations import as_diameter, size_factor
from nodulekit.schema.card import RATIO_LIMITS, CardFeature, CardModality, ModelCard
from nodulekit.schema.features import Bools, Feature, Features, Floats, Records
from nodulekit.scoring.batch import Batch, assay_names
from nodulekit.scoring.table_inputs import measures_of, read_cells
from nodulekit.tables.names import name_key
from nodulekit.tables.units import split_unit


def wanted_measures(card: ModelCard, plugin: str) -> tuple[Feature, ...]:
    """The scorer's features that this plugin's extractor can measure, each with that concept."""
    dense = [modality for modality in card.modalities.values() if not modality.records]
    return tuple(feature for modality in dense for _, feature in _measurable(modality, measures_of(plugin)))


def _measurable(modality: CardModality, concepts: Sequence[str]) -> list[tuple[int, CardFeature]]:
    """A column of a plain table has no concept, but may be named as one is."""
    by_key = {name_key(concept): concept for concept in concepts}
    keys = (name_key(feature.concept or split_unit(feature.name)[0]) for feature in modality.features)
    return [
        (at, modality.features[at].model_copy(update={"concept": by_key[key]}))
        for at, key in enumerate(keys)
        if key in by_key
    ]


def add_measures(batch: Batch, cohort: Cohort) -> None:
    """Fill the batch's gaps from the cohort's scans, and refuse the sizes that contradict each other."""
    card, names = batch.card, assay_names(cohort, batch.card)
    for name, modality in card.modalities.items():
        if modality.records:
            continue
        if name in names:
            _check_sizes(
                batch.modalities[name], modality, _other_volumes(cohort.assays[names[name]].features, modality)
            )
        for own, scan in cohort.assays.items():
            wanted = _measurable(modality, measures_of(scan.plugin))
            if not wanted or own == names.get(name) or isinstance(scan.features.values, Records):
                continue
            # Where the scan is an input too, the graph sees both, and an empty cell means the same by every route.
            is_input = own in names.values()
            is_enough = not is_input and (len(card.modalities) == 1 or len(wanted) == len(modality.features))
            if name not in batch.modalities and is_enough:
                shape = len(batch.sample_ids), len(modality.features)
                batch.modalities[name] = Aligned(np.full(shape, np.nan), unstated=np.ones(shape, bool))
            if aligned := batch.modalities.get(name):
                if not is_input:
                    _check_sizes(aligned, modality, _sizes(scan.features, "diameter", "as its CT measures it"))
                rows = np.ones(len(batch.sample_ids), bool) if is_enough else aligned.present
                _fill(aligned, modality, wanted, scan.features, rows, only_unstated=is_input)


def _fill(
    aligned: Aligned,
    modality: CardModality,
    wanted: Sequence[tuple[int, CardFeature]],
    scan: Features,
    rows: Bools,
    only_unstated: bool,
) -> None:
    values = np.asarray(aligned.values)
    unstated = np.zeros(values.shape, bool) if aligned.unstated is None else aligned.unstated
    concepts = [column.concept for column in scan.columns]
    for at, feature in wanted:
        if feature.concept not in concepts:
            continue
        measure = scan.select([concepts.index(feature.concept)])
        measured = align(measure, [feature])
        gaps = rows & (unstated[:, at] if only_unstated else np.isnan(values[:, at]))
        own = np.asarray(measured.values)[:, 0] if feature.categories is None else _codes(measure, feature, modality)
        values[gaps, at] = own[gaps]
        for affected, finding in measured.findings:
            if len(affected := affected[gaps[affected]]):
                aligned.findings.append(RowsFinding(affected, finding))


def _codes(measure: Features, feature: CardFeature, modality: CardModality) -> Floats:
    """A scan's `ground-glass` may be the scorer's `non_solid`: its own reader knows."""
    levels = measure.columns[0].categories
    if not levels:
        return np.full(len(measure.sample_ids), np.nan)
    read = read_cells([{feature.name: level} for level in levels], modality, "the CT")
    codes = np.append(np.asarray(align(read, [feature]).values)[:, 0], np.nan)
    return np.asarray(codes[np.nan_to_num(measure.matrix[:, 0], nan=-1).astype(int)])


Size = tuple[Feature, Floats, str]
"""A column, its values, and what to call them."""


def _sizes(features: Features, concept: str, title: str) -> Iterator[Size]:
    for at, column in enumerate(features.columns):
        if column.concept == concept and size_factor(column):
            yield column, features.matrix[:, at], title


def _other_volumes(features: Features, modality: CardModality) -> Iterator[Size]:
    """A volume that the scorer takes is checked by its graph."""
    if not any(column.concept == "volume" for column in modality.columns):
        yield from _sizes(features, "volume", "of its volume")


def _check_sizes(aligned: Aligned, modality: CardModality, others: Iterator[Size]) -> None:
    diameters = [(at, feature) for at, feature in _measurable(modality, ["diameter"]) if size_factor(feature)]
    for column, values, title in others if diameters else ():
        low, high = RATIO_LIMITS[column.concept or ""]
        for at, feature in diameters:
            ratio = as_diameter(np.asarray(aligned.values)[:, at], feature) / as_diameter(values, column)
            if len(rows := np.flatnonzero((ratio < low) | (ratio > high))):
                why = f"{{feature}} is far from the size {title}; check both, and their units"
                aligned.findings.append(found_in(rows, "sizes-contradict", why, feature.name, refuses=True))
