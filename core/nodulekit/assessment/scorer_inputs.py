"""One nodule in a scorer's layout, by the routes that `score` takes for a study with a CT and a table."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.assessment.facts import Facts
from nodulekit.cohort.assemble import assay_of
from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.extraction import Job, run_jobs
from nodulekit.cohort.parts import Assay, SampleSheet
from nodulekit.errors import InputError
from nodulekit.imaging.options import NoduleOptions
from nodulekit.registry import registry, resolve
from nodulekit.schema.card import CardFeature, CardModality, ModelCard
from nodulekit.schema.study import ModalityConfig
from nodulekit.scoring.batch import Batch
from nodulekit.scoring.measures import add_measures, wanted_measures
from nodulekit.scoring.study_inputs import pinned
from nodulekit.scoring.table_inputs import from_tables, share_columns, table_job, table_of_rows

_ROW = SampleSheet.unlabelled(["0"])
"""`table_of_rows` names rows by their position."""


def reads_ct(modality: CardModality) -> bool:
    """Whether its plugin's extractor takes a scan with a mask or a click."""
    plugins = registry().modalities
    if modality.plugin not in plugins or modality.plugin == "table":
        return False
    spec = plugins[modality.plugin]
    return bool(spec.extractor) and issubclass(resolve(spec.options), NoduleOptions)


def formula_batch(card: ModelCard, row: Mapping[str, Any]) -> tuple[Batch, list[str]]:
    """A published formula's one row, and the names of the values that it still needs."""
    [(name, modality)] = card.modalities.items()
    features = table_job(modality).read(table_of_rows([row], "--given"))
    batch = Batch.of(Cohort(_ROW, {name: Assay(features, modality.plugin, modality.version)}), card)
    aligned = batch.modalities[name]
    aligned.unstated = None  # what nobody gave is an empty cell, and no missing column
    gaps = np.isnan(np.asarray(aligned.values)[0])
    lacking = [own for own, is_gap in zip(modality.features, gaps, strict=True) if is_gap]
    return batch, [name_to_give(own) for own in lacking if own.if_missing != "impute"]


def trained_batch(card: ModelCard, facts: Facts, ct: Path) -> tuple[Batch, dict[str, list[str]]]:
    """Only the modalities that lack no column are in it. With it come the names that each of the others needs."""
    scanned = {name: modality for name, modality in card.modalities.items() if reads_ct(modality)}
    table = table_of_rows([facts.row_without_sizes()], "--given")
    tables = {
        name: table.select(["sample_id", *columns]).rename(columns)
        for name, columns in share_columns(table, "", card).items()
        if name not in scanned
    }
    assays = dict(from_tables(tables, _ROW, card).assays) if tables else {}
    assays |= {name: _extracted(modality, facts, ct) for name, modality in scanned.items()}
    if not any(wanted_measures(card, modality.plugin) for modality in scanned.values()):
        assays |= dict(_measures(card, facts))
    cohort = Cohort(_ROW, assays)
    batch = Batch.of(cohort, card)
    add_measures(batch, cohort)
    needs = {
        name: lacking
        for name, modality in card.modalities.items()
        if name not in scanned and (lacking := _lacking(batch, name, modality))
    }
    return replace(batch, modalities={name: own for name, own in batch.modalities.items() if name not in needs}), needs


def name_to_give(feature: CardFeature) -> str:
    """A quantity keeps the unit in its name."""
    return feature.name if feature.unit else feature.concept or feature.name


def _lacking(batch: Batch, name: str, modality: CardModality) -> list[str]:
    aligned = batch.modalities.get(name)
    if aligned is None or modality.records:
        return [name_to_give(feature) for feature in modality.features]
    if aligned.unstated is None:
        return []
    unknown = aligned.unstated[0] & np.isnan(np.asarray(aligned.values)[0])
    return [name_to_give(modality.features[at]) for at in np.flatnonzero(unknown).tolist()]


def _extracted(modality: CardModality, facts: Facts, ct: Path) -> Assay:
    where = facts.nodule.today.pointer.options.model_dump(mode="json", exclude_none=True)
    config = pinned(ModalityConfig(source=(str(ct),), options=where), modality)
    job = Job(registry().modalities[modality.plugin], (ct,), config.options, wanted=modality.columns)
    [features] = run_jobs([job], workers=1)
    if isinstance(features, InputError):
        raise features
    return assay_of(features.reindex(_ROW.sample_ids, np.array([0])), job, config)


def _measures(card: ModelCard, facts: Facts) -> Iterator[tuple[str, Assay]]:
    """Today's measures, as the first plugin that has some for this scorer describes them."""
    plugin = next((name for name in registry().modalities if wanted_measures(card, name)), None)
    if plugin:
        measures = facts.nodule.today.measures
        names = [own.name for own in fields(measures)] + ["mean_diameter_mm", "diameter_product_mm2"]
        row = {name: value for name in names if isinstance(value := getattr(measures, name), float | str)}
        features = Job(registry().modalities[plugin], (), {}).read(table_of_rows([row], "the CT"))
        yield "the CT", Assay(features, plugin)
