"""A scorer file, for Python callers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.advice.odds import likelihood_ratio
from nodulekit.errors import InputError, listed
from nodulekit.features.alignment import Aligned, RowsFinding, found_in
from nodulekit.features.relations import LARGEST_NODULE_CM, is_in_centimetres
from nodulekit.files import read_bytes
from nodulekit.runtime.integrity import MAX_SCORER_BYTES
from nodulekit.runtime.scorer_file import ScorerFile
from nodulekit.runtime.session import Tensors
from nodulekit.schema.features import Floats
from nodulekit.schema.findings import reason_of
from nodulekit.schema.sample import Result, Sample
from nodulekit.scoring.batch import Batch
from nodulekit.scoring.exact import ExactEncoder
from nodulekit.scoring.explained import explained
from nodulekit.scoring.samples import AnnotatedSample, as_samples, is_row, renamed, samples_in
from nodulekit.scoring.scores import Scores, score_batch


class Scorer(ScorerFile):
    """Scores samples with whichever modalities each has. One scorer may serve many threads."""

    def __init__(self, source: Path | str | bytes) -> None:
        """`source` is an `.onnx` file, its bytes, or the name of a ready-made scorer."""
        if isinstance(source, bytes):
            super().__init__(source)
        else:
            super().__init__(_load(source), str(source))
        self._encoder = ExactEncoder(self.card)

    def __reduce__(self) -> tuple[type["Scorer"], tuple[bytes]]:
        return Scorer, (self.content,)

    def score(
        self,
        data: Any,
        *,
        rename: Mapping[str, str] | None = None,
        assume: Mapping[str, Any] | None = None,
        jobs: int | None = None,
        explain: bool = False,
    ) -> Scores:
        """Score a study, a table or DataFrame, a Sample JSON file, or `Sample`s, dicts of their shape or rows.

        `rename` gives columns other names first. `assume` fills missing cells by column, and flags those rows.
        With `explain`, each result also has an `explanation`.
        """
        self.require_sound_runtime()
        batch = self.read(data, rename=rename, assume=assume, jobs=jobs)
        scores = self.score_batch(batch)
        return explained(self, scores, batch.inputs()) if explain else scores

    def score_one(self, sample: Sample | Mapping[str, Any]) -> Result:
        return self.score(sample)[0] if is_row(sample) else self.score_each(as_samples([sample]))[0]

    def score_each(self, samples: Sequence[Sample]) -> list[Result]:
        """Unrelated samples, each read on its own. Those spelt as the card is share one run, and need no columns."""
        inputs, others = self._encoder.encode(samples)
        apart = {*others, *(row for row, sample in enumerate(samples) if isinstance(sample, AnnotatedSample))}
        outputs = self.results(inputs) if len(apart) < len(samples) else {}
        return [
            self.score([sample])[0] if row in apart else self._result(sample, outputs, row)
            for row, sample in enumerate(samples)
        ]

    def predict_proba(self, data: Any) -> Floats:
        """As in scikit-learn: a row per sample, benign then malignant. A refused row is NaN; `score` says why."""
        risk = self.score(data).risk
        return np.column_stack([1 - risk, risk])

    def read(
        self,
        data: Any,
        *,
        rename: Mapping[str, str] | None = None,
        assume: Mapping[str, Any] | None = None,
        jobs: int | None = None,
        labelled: bool = False,
    ) -> Batch:
        """The first half of `score`: any input in the card's layout; with its labels, if `labelled`."""
        data = list(data) if isinstance(data, Iterator) else data
        if (samples := samples_in(data, self.card)) is not None:
            batch = self._read_samples([renamed(sample, rename) for sample in samples] if rename else samples)
        else:
            from nodulekit.scoring.reading import read_input  # the table libraries and the plugins

            batch = read_input(data, self.card, rename or {}, jobs, labelled)
        _refuse_centimetres(batch)
        for column, value in (assume or {}).items():
            if not self.assume(batch, column, value):
                names = listed((f.name for m in self.card.modalities.values() for f in m.features), 20)
                raise InputError(f"cannot assume {column}={value}: it gives no value for any of {names}")
        return batch

    def assume(self, batch: Batch, column: str, value: Any) -> list[str]:
        """Fill a column's missing cells in `batch`. Returns the scorer's features that this gives a value for."""
        from nodulekit.scoring.table_inputs import read_cells

        modalities = {name: self.card.modalities[name] for name in batch.modalities}
        stated = {name: read_cells([{column: value}], own, "assume") for name, own in modalities.items()}
        return [filled for name, row in stated.items() for filled in batch.assume(name, row)]

    def score_batch(self, batch: Batch) -> Scores:
        """The second half of `score`."""
        return score_batch(self, batch)

    def _read_samples(self, samples: Sequence[Sample]) -> Batch:
        inputs, others = self._encoder.encode(samples)
        modalities = {name: Aligned(own, conditions=inputs.conditions.get(name)) for name, own in inputs.values.items()}
        ids, patients = [s.sample_id for s in samples], [s.patient_id or s.sample_id for s in samples]
        batch = Batch(self.card, ids, modalities, inputs.text, patient_ids=patients)
        findings = [
            RowsFinding(np.array([row]), finding)
            for row, sample in enumerate(samples)
            if isinstance(sample, AnnotatedSample)
            for finding in sample.all_findings
        ]
        notes = []
        if others:
            from nodulekit.scoring.sample_inputs import read_rows  # the table libraries and the plugins

            found, ignored = read_rows(samples, others, batch)
            findings += found
            if ignored:
                dense = (name for name, modality in self.card.modalities.items() if not modality.records)
                notes.append(f"ignored {listed(ignored)}: the scorer takes {listed(dense, 12)}")
        return replace(batch, notes=notes, other_findings=findings)

    def _result(self, sample: Sample, outputs: Tensors, row: int) -> Result:
        def number(name: str) -> float | None:
            return None if isnan(value := outputs[name].item(row)) else value

        risk, status, prevalence = number("risk"), outputs["status"][row], self.card.population.prevalence
        return Result(
            sample_id=sample.sample_id,
            risk=risk,
            band=outputs["band"][row] or None,
            status=status,
            reason="" if status == "ok" else reason_of(self.findings(outputs, row)),
            call=(outputs["call"][row] or None) if "call" in outputs else None,
            risks={name: number(f"risk_{name}") for name in self.card.models if f"risk_{name}" in outputs},
            likelihood_ratio=None if risk is None or prevalence is None else likelihood_ratio(risk, prevalence),
        )


def _refuse_centimetres(batch: Batch) -> None:
    """One such value is flagged or refused on its own. A whole column also condemns its largest, which look fine."""
    for name, aligned in batch.modalities.items():
        modality = batch.card.modalities[name]
        for at, feature in enumerate(modality.features) if not modality.records else ():
            was_in_millimetres = feature.concept == "diameter" and (feature.high or 0) > LARGEST_NODULE_CM
            if was_in_millimetres and is_in_centimetres(values := np.asarray(aligned.values)[:, at], feature):
                why = "the values of {feature} are those of nodules in cm, and not in mm; correct the column's unit"
                rows = np.flatnonzero(~np.isnan(values))
                aligned.findings.append(found_in(rows, "column-in-cm", why, feature.name, refuses=True))


def _load(source: Path | str) -> bytes:
    path = Path(source)
    if isinstance(source, Path) or path.is_file() or path.suffix or len(path.parts) > 1:
        return read_bytes(path, MAX_SCORER_BYTES)
    from nodulekit.registry import registry, resolve

    if source.lower() not in registry().scorers:
        names = listed(registry().scorers, 20) or "none is installed"
        raise InputError(f"{source}: neither a scorer file nor a ready-made scorer ({names}){registry().absentees()}")
    content: bytes = resolve(registry().scorers[source.lower()].build)(source.lower())
    return content
