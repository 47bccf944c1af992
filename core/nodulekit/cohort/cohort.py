"""A study's samples with every modality's features, row for row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from nodulekit.cohort.parts import Assay, SampleSheet
from nodulekit.schema.features import Ints
from nodulekit.schema.study import Study


@dataclass(frozen=True)
class Cohort:
    """Each assay has the sheet's rows, in the sheet's order; an absent modality is a row of NaN."""

    sheet: SampleSheet
    assays: Mapping[str, Assay]
    study: Study = field(default_factory=Study)
    notes: Sequence[str] = ()
    """What was dropped or assumed while reading, with counts."""

    def is_training_split(self, split: str) -> bool:
        return "split" not in self.sheet.columns or split.casefold() in map(str.casefold, self.study.training_splits)

    def take(self, rows: Ints, renumber: bool = False) -> Self:
        """These rows; under new ids if `renumber`, so that a row may repeat."""
        sheet = self.sheet.take(rows)
        if renumber:
            ids = [str(at) for at in range(len(rows))]
            patients = dict(zip(ids, sheet.patient_ids, strict=True))
            inferred = sheet.inferred._replace(by_sample=patients) if sheet.inferred else None
            sheet = replace(sheet, sample_ids=ids, inferred=inferred)
        assays = {
            name: replace(assay, features=assay.features.reindex(sheet.sample_ids, rows))
            for name, assay in self.assays.items()
        }
        return replace(self, sheet=sheet, assays=assays)

    def batches(self, modality: str) -> list[str]:
        """Each row's batch: as that modality's files say, else as the sheet does."""
        stated = self.assays[modality].features.batches
        rows = zip(self.sheet.sample_ids, self.sheet.column("batch"), strict=True)
        return [stated.get(sample_id, batch) for sample_id, batch in rows]

    @property
    def failures(self) -> list[str]:
        """Why each sample that could not be extracted is absent."""
        return [
            f"{name}, sample {finding.sample_id!r}: {finding.text}"
            for name, assay in self.assays.items()
            for finding in assay.features.findings
            if finding.refuses and finding.feature is None
        ]

    def to_mudata(self) -> Any:
        from nodulekit.cohort.mudata_writing import to_mudata

        return to_mudata(self.sheet, self.assays, self.study, self.notes)

    def save(self, path: Path | str) -> None:
        """Write an `.h5mu` file, which any command takes in place of the study."""
        from nodulekit.cohort.mudata_writing import write_mudata

        write_mudata(self.to_mudata(), self.assays.values(), Path(path))
