"""A study's CT gives its diameter, volume or nodule type to any scorer that wants one, and checks a stated size."""

from collections.abc import Iterator, Sequence

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.parts import Assay
from nodulekit.features.alignment import Aligned, RowsFinding, align, found_in
from nodulekit.features.relations import as_diameter, size_factor
from nodulekit.schema.card import RATIO_LIMITS, CardFeature, CardModality, ModelCard
from nodulekit.schema.features import Feature, Features, Floats, Records
from nodulekit.scoring.batch import Batch, assay_names
from nodulekit.scoring.table_inputs import measures_of, read_cells
from nodulekit.tables.names import name_key
from nodulekit.tables.units import split_unit

Size = tuple[Feature, Floats, str]
"""A column, its values, and what to call them."""
Placed = tuple[int, CardFeature]
"""A column of the card, after its position."""


def wanted_measures(card: ModelCard, plugin: str) -> tuple[Feature, ...]:
    """The scorer's features and conditions that this plugin's extractor can measure, each with that concept."""
    concepts, wanted = measures_of(plugin), []
    for modality in card.modalities.values():
        if not modality.records:
            wanted += [*_measurable(modality.features, concepts), *_measurable_conditions(modality, concepts)]
    return tuple(column for _, column in wanted)


def _measurable(columns: Sequence[CardFeature], concepts: Sequence[str]) -> list[Placed]:
    """A column of a plain table has no concept, but may be named as one is."""
    by_key = {name_key(concept): concept for concept in concepts}
    keys = (name_key(column.concept or split_unit(column.name)[0]) for column in columns)
    return [
        (at, columns[at].model_copy(update={"concept": by_key[key]})) for at, key in enumerate(keys) if key in by_key
    ]


def _measurable_conditions(modality: CardModality, concepts: Sequence[str]) -> list[Placed]:
    """Those with limits. The others are held against a feature, which must be from the same measuring."""
    return [(at, own) for at, own in _measurable(modality.conditions, concepts) if modality.conditions[at].is_limited]


def add_measures(batch: Batch, cohort: Cohort) -> None:
    """Fill the batch's gaps from the cohort's scans, and refuse the sizes that contradict each other."""
    names = assay_names(cohort, batch.card)
    for name, modality in batch.card.modalities.items():
        if modality.records:
            continue
        if name in names:
            volumes = _other_volumes(cohort.assays[names[name]].features, modality)
            _check_sizes(batch.modalities[name], modality, volumes)
        for own, scan in cohort.assays.items():
            if own != names.get(name) and not isinstance(scan.features.values, Records):
                _add_scan(batch, name, scan, is_input=own in names.values())


def _add_scan(batch: Batch, name: str, scan: Assay, is_input: bool) -> None:
    """What one scan gives to the modality of this name. `is_input` if the scan is also a modality of the scorer."""
    modality, concepts = batch.card.modalities[name], measures_of(scan.plugin)
    wanted = _measurable(modality.features, concepts)
    is_enough = not is_input and (len(batch.card.modalities) == 1 or len(wanted) == len(modality.features))
    if wanted and is_enough and name not in batch.modalities:
        shape = len(batch.sample_ids), len(modality.features)
        batch.modalities[name] = Aligned(np.full(shape, np.nan), unstated=np.ones(shape, bool))
    if not wanted or (aligned := batch.modalities.get(name)) is None:
        return
    values = np.asarray(aligned.values)
    if is_input:  # the graph then sees both, and an empty cell means the same by every route
        gaps = np.zeros(values.shape, bool) if aligned.unstated is None else aligned.unstated
    else:
        gaps = np.isnan(values)
        _check_sizes(aligned, modality, _sizes(scan.features, "diameter", "as its CT measures it"))
    if not is_enough:
        gaps = gaps & aligned.present[:, None]
    for at, feature in wanted:
        measured, rows = _measured(scan.features, feature, modality), gaps[:, at]
        values[rows, at] = np.asarray(measured.values)[rows, 0]
        aligned.findings += [RowsFinding(own[rows[own]], found) for own, found in measured.findings if rows[own].any()]
    for at, condition in _measurable_conditions(modality, concepts):
        if aligned.conditions is None:
            aligned.conditions = np.full((len(values), len(modality.conditions)), np.nan)
        rows = np.isnan(aligned.conditions[:, at])
        aligned.conditions[rows, at] = np.asarray(_measured(scan.features, condition, modality).values)[rows, 0]


def _measured(scan: Features, column: CardFeature, modality: CardModality) -> Aligned:
    """One column of the card, as the scan has it; all missing if it does not."""
    concepts = [own.concept for own in scan.columns]
    if column.concept not in concepts:
        return Aligned(np.full((len(scan.sample_ids), 1), np.nan))
    measure = scan.select([concepts.index(column.concept)])
    measured = align(measure, [column])
    if column.categories is not None:
        measured.values = _codes(measure, column, modality)[:, None]
    return measured


def _codes(measure: Features, feature: CardFeature, modality: CardModality) -> Floats:
    """A scan's `ground-glass` may be the scorer's `non_solid`: its own reader knows."""
    levels = measure.columns[0].categories
    if not levels:
        return np.full(len(measure.sample_ids), np.nan)
    read = read_cells([{feature.name: level} for level in levels], modality, "the CT")
    codes = np.append(np.asarray(align(read, [feature]).values)[:, 0], np.nan)
    return np.asarray(codes[np.nan_to_num(measure.matrix[:, 0], nan=-1).astype(int)])


def _sizes(features: Features, concept: str, title: str) -> Iterator[Size]:
    for at, column in enumerate(features.columns):
        if column.concept == concept and size_factor(column):
            yield column, features.matrix[:, at], title


def _other_volumes(features: Features, modality: CardModality) -> Iterator[Size]:
    """A volume that the scorer takes is checked by its graph."""
    if not any(column.concept == "volume" for column in modality.columns):
        yield from _sizes(features, "volume", "of its volume")


def _check_sizes(aligned: Aligned, modality: CardModality, others: Iterator[Size]) -> None:
    diameters = [(at, feature) for at, feature in _measurable(modality.features, ["diameter"]) if size_factor(feature)]
    for column, values, title in others if diameters else ():
        low, high = RATIO_LIMITS[column.concept or ""]
        for at, feature in diameters:
            ratio = as_diameter(np.asarray(aligned.values)[:, at], feature) / as_diameter(values, column)
            if len(rows := np.flatnonzero((ratio < low) | (ratio > high))):
                why = f"{{feature}} is far from the size {title}; check both, and their units"
                aligned.findings.append(found_in(rows, "sizes-contradict", why, feature.name, refuses=True))
