"""Samples in the card's layout, ready for the graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.parts import Assay
from nodulekit.errors import InputError, listed
from nodulekit.features.alignment import Aligned, RowsFinding, align, align_modality, found_in, missing_columns
from nodulekit.runtime.inputs import Inputs, Text
from nodulekit.schema.card import CardModality, ModelCard
from nodulekit.schema.features import Bools, Features, Records
from nodulekit.scoring.settings import settings_findings
from nodulekit.tables.names import name_key


@dataclass(frozen=True)
class Batch:
    card: ModelCard
    sample_ids: Sequence[str]
    modalities: dict[str, Aligned]
    text: Text = field(default_factory=dict)
    cohort: Cohort | None = None
    notes: Sequence[str] = ()
    patient_ids: Sequence[str] = ()
    other_findings: Sequence[RowsFinding] = ()
    """Those that belong to no one modality."""

    @classmethod
    def of(cls, cohort: Cohort, card: ModelCard) -> Self:
        """A cohort's modalities, matched to the card's by name."""
        names = assay_names(cohort, card)
        modalities = {}
        for name, own in names.items():
            try:
                modalities[name] = _aligned(cohort.assays[own], card.modalities[name])
            except InputError as error:
                raise InputError(*(f"{name}: {problem}" for problem in error.problems)) from None
        text: dict[str, Sequence[str]] = {
            key: cohort.sheet.column(key) for key in ("site", "batch") if key in card.optional_inputs
        }
        text |= {f"{n}.batch": cohort.batches(own) for n, own in names.items() if f"{n}.batch" in card.optional_inputs}
        return cls(card, cohort.sheet.sample_ids, modalities, text, cohort, cohort.notes, cohort.sheet.patient_ids)

    def findings(self) -> list[RowsFinding]:
        """All that was found before the graph runs."""
        found = list(self.other_findings)
        for name, aligned in self.modalities.items():
            own = aligned.findings + missing_columns(aligned, self.card.modalities[name].features)
            found += [RowsFinding(rows, finding._replace(modality=name)) for rows, finding in own]
        return found

    def inputs(self, findings: Sequence[RowsFinding] | None = None) -> Inputs:
        """`findings` are its own, where the caller has them already."""
        count = len(self.sample_ids)
        flagged: dict[str | None, Bools] = {}
        refused = np.zeros(count, bool)
        for rows, finding in self.findings() if findings is None else findings:
            if finding.severity == "refusal":
                refused[rows] = True
            elif finding.severity == "flag":
                flagged.setdefault(finding.modality, np.zeros(count, bool))[rows] = True
        values = {name: aligned.values for name, aligned in self.modalities.items()}
        conditions = {name: own.conditions for name, own in self.modalities.items() if own.conditions is not None}
        return Inputs(count, values, self.text, conditions, flagged, refused)

    def assume(self, modality: str, stated: Features) -> list[str]:
        """Fill missing cells from one row of stated values, and flag those rows. Returns the columns it could fill."""
        wanted, aligned = self.card.modalities[modality].features, self.modalities[modality]
        if isinstance(aligned.values, Records):
            return []
        assumed = align(stated, wanted)
        if refusals := [f"{modality}: {finding.text}" for _, finding in assumed.findings if finding.refuses]:
            raise InputError(*refusals)
        values, present = np.asarray(assumed.values)[0], aligned.present
        for at in np.flatnonzero(~np.isnan(values)):
            levels = wanted[at].categories
            if levels is not None and values[at] < 0:
                raise InputError(f"cannot assume that for {wanted[at].name}; its values are {listed(levels, 20)}")
            rows = np.flatnonzero(np.isnan(aligned.values[:, at]) & present)
            aligned.values[rows, at] = values[at]
            shown = f"{values[at]:g}" if levels is None else levels[int(values[at])]
            aligned.findings.append(found_in(rows, "assumed", f"assumed {wanted[at].name} = {shown}", wanted[at].name))
        return [wanted[at].name for at in np.flatnonzero(~np.isnan(values))]


def assay_names(cohort: Cohort, card: ModelCard) -> dict[str, str]:
    """The cohort's name for each of the card's modalities that it has."""
    own_names = {name_key(name): name for name in cohort.assays}
    return {
        name: own
        for name, modality in card.modalities.items()
        if (own := own_names.get(name_key(name)) or own_names.get(name_key(modality.assay or name)))
    }


def _aligned(assay: Assay, modality: CardModality) -> Aligned:
    features = assay.features
    if features.columns and isinstance(features.values, Records) != modality.records:
        needed = "a record table extracted from raw files" if modality.records else "one row per sample"
        raise InputError(f"the scorer needs {needed}")
    doubts = settings_findings(assay, modality)
    aligned = align_modality(features, modality)
    aligned.findings += doubts
    return aligned
