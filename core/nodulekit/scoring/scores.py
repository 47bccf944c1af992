"""Results for many samples, a column at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from nodulekit.advice.drift import Drift, find_drift
from nodulekit.advice.odds import likelihood_ratio
from nodulekit.cohort.cohort import Cohort
from nodulekit.errors import InputError
from nodulekit.features.alignment import RowsFinding, rows_alike
from nodulekit.outputs.writing import output_file, output_folder, require_text_name
from nodulekit.runtime.scorer_file import ScorerFile
from nodulekit.runtime.session import OFFENDING, Tensors
from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Floats, Ints, Values
from nodulekit.schema.findings import Finding, reason_of
from nodulekit.schema.sample import Result
from nodulekit.scoring.batch import Batch

Texts = NDArray[np.object_]


@dataclass(frozen=True)
class Scores:
    """Iterate for a `Result` per sample. A refused row has a NaN risk, and an empty band and call."""

    card: ModelCard
    sample_ids: Sequence[str]
    risk: Floats
    band: Texts
    status: Texts
    reason: Texts
    risks: Mapping[str, Floats]
    """Each base model's risk; NaN where it is absent."""
    call: Texts | None = None
    inputs: Mapping[str, Values] = field(default_factory=dict)
    """What the graph was given, by modality, in the card's order of features."""
    cohort: Cohort | None = None
    """The samples as they were read, with their sheet and attachments."""
    notes: Sequence[str] = ()
    patient_ids: Sequence[str] = ()
    """Each row's patient; its sample id where the input names none."""
    scorer_sha256: str = ""
    found: Sequence[Sequence[Finding]] | np.ndarray = ()
    """Each row's findings without its id, so that rows alike share them. See `findings`."""

    def findings(self, row: int) -> list[Finding]:
        """What a row's status and reason are made from, and its notes."""
        own = self.found[row] if len(self.found) else ()
        return [finding._replace(sample_id=self.sample_ids[row]) for finding in own or ()]

    @cached_property
    def likelihood_ratio(self) -> Floats:
        """NaN for a refused row, and where the card states no prevalence."""
        return likelihood_ratio(self.risk, self.card.population.prevalence or np.nan)

    def __len__(self) -> int:
        return len(self.sample_ids)

    def __getitem__(self, row: int) -> Result:
        return Result(
            sample_id=self.sample_ids[row],
            risk=_number(self.risk[row]),
            band=self.band[row] or None,
            status=self.status[row],
            reason=self.reason[row],
            call=None if self.call is None else self.call[row] or None,
            risks={name: _number(risk[row]) for name, risk in self.risks.items()},
            likelihood_ratio=_number(self.likelihood_ratio[row]),
        )

    def __iter__(self) -> Iterator[Result]:
        return (self[row] for row in range(len(self)))

    @property
    def drift(self) -> list[Drift]:
        """The modalities in which these samples, as a batch, differ from the patients that the scorer knows."""
        return find_drift(self.card, self.inputs, self.patient_ids or self.sample_ids)

    def columns(self, further: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The score table, with any `further` columns."""
        table = {name: getattr(self, name) for name in ("risk", "band", "status", "reason")}
        risks = {f"risk_{name}": risk for name, risk in self.risks.items()}
        return {
            "sample_id": self.sample_ids,
            **table,
            **risks,
            **({} if self.call is None else {"call": self.call}),
            **(further or {}),
            "likelihood_ratio": self.likelihood_ratio,
        }

    def to_frame(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.columns())

    def write(self, target: Path | str | BinaryIO, format: str | None = None) -> Sequence[str]:
        """Write in a registered format: the one named, else the one that the file's name suggests, else CSV.

        A format of several files needs a folder, and returns notes on the samples that it left out.
        """
        from nodulekit.registry import registry, resolve

        writers = registry().writers
        suffix = Path(target).suffix.lower()[1:] if isinstance(target, Path | str) else ""
        if format is None and isinstance(target, Path | str):
            require_text_name(Path(target))
        writer = writers[format or (suffix if suffix in writers else "csv")]
        write = resolve(writer.write)
        if writer.several_files:
            if not isinstance(target, Path | str) or Path(target).is_file():
                raise InputError(f"the format {writer.name} writes several files; name a folder for them with -o")
            with output_folder(Path(target)) as folder:
                return list(write(self, folder))
        if isinstance(target, Path | str):
            with output_file(Path(target)) as scratch, scratch.open("wb") as stream:
                write(self, stream)
        else:
            write(self, target)
        return []


def _number(value: float) -> float | None:
    return None if value != value else float(value)


def score_batch(scorer: ScorerFile, batch: Batch) -> Scores:
    in_reading = batch.findings()
    inputs = batch.inputs(in_reading)
    outputs = scorer.results(inputs)
    found, reasons = np.empty(inputs.rows, object), np.full(inputs.rows, "", object)
    for rows, findings in _findings_by_rows(scorer, outputs, in_reading):
        shared = np.empty(1, object)
        shared[0] = findings
        found[rows], reasons[rows] = shared, reason_of(findings)
    return Scores(
        scorer.card,
        batch.sample_ids,
        outputs["risk"],
        outputs["band"],
        outputs["status"],
        reasons,
        {name: outputs[f"risk_{name}"] for name in scorer.card.models if f"risk_{name}" in outputs},
        outputs.get("call"),
        inputs.values,
        batch.cohort,
        [*batch.notes, *_counted_notes(in_reading)],
        batch.patient_ids,
        scorer.sha256,
        found,
    )


def _findings_by_rows(
    scorer: ScorerFile, outputs: Tensors, in_reading: Sequence[RowsFinding]
) -> Iterator[tuple[Ints, list[Finding]]]:
    """Each set of rows that have the same findings, from the reading and from the graph. A million have few kinds."""
    kinds: list[list[Finding]] = [[]]
    kind_of = np.zeros(len(outputs["risk"]), np.int32)
    for rows, finding in in_reading:
        before, which = np.unique(kind_of[rows], return_inverse=True)
        kind_of[rows] = len(kinds) + which
        kinds += [[*kinds[kind], finding] for kind in before]
    rows = np.flatnonzero((kind_of > 0) | outputs["findings"].any(axis=1))
    marks = [kind_of[rows, None].view(np.uint8), outputs["findings"][rows].view(np.uint8)]
    marks += [outputs[OFFENDING][rows]] if OFFENDING in outputs else []
    for alike in rows_alike(np.hstack(marks)):
        row = int(rows[alike[0]])
        yield rows[alike], _without_echoes(kinds[kind_of[row]], scorer.findings(outputs, row))


def _without_echoes(in_reading: list[Finding], in_graph: list[Finding]) -> list[Finding]:
    """What could not be read reaches the graph as a gap, and the graph need not say so again."""
    refused = {(finding.modality, finding.feature) for finding in in_reading if finding.refuses}
    if refused:
        in_graph = [own for own in in_graph if own.feature is not None and (own.modality, own.feature) not in refused]
    return in_reading + in_graph


def _counted_notes(findings: Sequence[RowsFinding]) -> list[str]:
    """One line for each kind of note, by its first example."""
    kinds: dict[tuple[str | None, str], tuple[Finding, set[int]]] = {}
    for rows, finding in findings:
        if finding.severity == "note":
            kinds.setdefault((finding.modality, finding.code), (finding, set()))[1].update(rows.tolist())
    return [f"{len(rows)} sample(s) have a note such as: {example.text}" for example, rows in kinds.values()]
