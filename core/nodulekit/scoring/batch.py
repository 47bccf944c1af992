"""Samples in the card's layout, ready for the graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from nodulekit.cohort.cohort import Assay, Cohort
from nodulekit.errors import InputError, listed
from nodulekit.features.alignment import Aligned, Remark, align
from nodulekit.schema.card import CardModality, ModelCard
from nodulekit.schema.features import Features, Records
from nodulekit.vocabulary import name_key


@dataclass(frozen=True)
class Batch:
    sample_ids: Sequence[str]
    modalities: Mapping[str, Aligned]
    text: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The optional site and batch inputs that the scorer has."""
    cohort: Cohort | None = None
    notes: Sequence[str] = ()
    patient_ids: Sequence[str] = ()
    remarks: Sequence[Remark] = ()
    """Those that belong to no one modality."""

    @classmethod
    def of(cls, cohort: Cohort, card: ModelCard) -> Self:
        """A cohort's modalities, matched to the card's by name."""
        own_names = {name_key(name): name for name in cohort.assays}
        names = {
            name: own
            for name, modality in card.modalities.items()
            if (own := own_names.get(name_key(name)) or own_names.get(name_key(modality.assay or name)))
        }
        if not names:
            raise InputError(
                f"none of the scorer's modalities ({listed(card.modalities, 12)}) is among the input's "
                f"({listed(cohort.assays, 12) or 'none'}); name each table after its modality"
            )
        modalities = {name: _aligned(cohort.assays[own], card.modalities[name], name) for name, own in names.items()}
        text: dict[str, Sequence[str]] = {
            key: cohort.sheet.column(key) for key in ("site", "batch") if key in card.optional_inputs
        }
        text |= {f"{n}.batch": cohort.batches(own) for n, own in names.items() if f"{n}.batch" in card.optional_inputs}
        return cls(cohort.sheet.sample_ids, modalities, text, cohort, cohort.notes, cohort.sheet.patient_ids)

    def assume(self, modality: str, stated: Features, card: ModelCard) -> list[str]:
        """Fill missing cells from one row of stated values, and flag those rows. Returns the columns it could fill."""
        wanted, aligned = card.modalities[modality].features, self.modalities[modality]
        if isinstance(aligned.values, Records):
            return []
        assumed = align(stated, wanted, modality)
        if refusals := [remark.message for remark in assumed.remarks if remark.refuses and len(remark.rows)]:
            raise InputError(*refusals)
        values, present = np.asarray(assumed.values)[0], aligned.present
        for at in np.flatnonzero(~np.isnan(values)):
            levels = wanted[at].categories
            if levels is not None and values[at] < 0:
                raise InputError(f"cannot assume that for {wanted[at].name}; its values are {listed(levels, 20)}")
            rows = np.flatnonzero(np.isnan(aligned.values[:, at]) & present)
            aligned.values[rows, at] = values[at]
            shown = f"{values[at]:g}" if levels is None else levels[int(values[at])]
            aligned.remarks.append(Remark(rows, f"assumed {wanted[at].name} = {shown}"))
        return [wanted[at].name for at in np.flatnonzero(~np.isnan(values))]


def _aligned(assay: Assay, modality: CardModality, name: str) -> Aligned:
    features = assay.features
    if features.columns and isinstance(features.values, Records) != modality.records:
        needed = "a record table extracted from raw files" if modality.records else "one row per sample"
        raise InputError(f"{name}: the scorer needs {needed}")
    aligned = align(features, modality.features, name)
    if len(aligned.absent_columns) == len(modality.features):
        raise InputError(
            f"{name}: has none of the scorer's columns ({listed(f.name for f in modality.features)}); "
            f"it has {listed(features.names) or 'no others'}; check the file, or rename its columns"
        )
    if not features.ready_made and assay.options is not None:
        if modality.options is not None and (assay.plugin, assay.version) != (
            modality.plugin,
            modality.version,
        ):
            raise InputError(
                f"{name}: the scorer needs version {modality.version} of the {modality.plugin} extractor, and this is "
                f"{assay.plugin} {assay.version}; extract with that version, or give a feature table"
            )
        doubt = None
        if modality.options is None:
            doubt = "extracted from raw files, with settings that may differ from those behind the training table"
        elif changed := [
            key
            for key, value in modality.options.items()
            if key not in features.settings and assay.options.get(key) != value
        ]:
            raise InputError(
                f"{name}: was extracted with other {listed(changed)} than the scorer's; score the raw files"
            )
        if doubt and assay.options:
            aligned.remarks.append(Remark(np.flatnonzero(assay.present), f"{name}: {doubt}"))
    return aligned
