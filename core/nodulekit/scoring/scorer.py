"""A scorer file, for Python callers."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.errors import InputError, listed
from nodulekit.features.alignment import missing_columns
from nodulekit.files import read_bytes
from nodulekit.runtime.integrity import MAX_SCORER_BYTES, open_scorer
from nodulekit.runtime.session import Tensors, feeds_for
from nodulekit.schema.card import Guard
from nodulekit.schema.features import Floats, Records, Values
from nodulekit.schema.sample import Result, Sample
from nodulekit.scoring.batch import Batch
from nodulekit.scoring.samples import SampleEncoder, as_samples, from_formats, is_row, read_samples
from nodulekit.scoring.scores import Scores

_CELLS_AT_ONCE = 1 << 17
_RECORD_SAMPLES_AT_ONCE = 4
_TOLERANCE = 1e-9


class Scorer:
    """Scores samples with whichever modalities each has. One scorer may serve many threads."""

    def __init__(self, source: Path | str | bytes) -> None:
        """`source` is an `.onnx` file, its bytes, or the name of a ready-made scorer."""
        self.content = source if isinstance(source, bytes) else _load(source)
        self._session, self.card = open_scorer(self.content, "the scorer" if isinstance(source, bytes) else str(source))
        self._encoder = SampleEncoder(self.card)
        width = sum(len(modality.features) for modality in self.card.modalities.values())
        has_records = any(modality.records for modality in self.card.modalities.values())
        self._rows_at_once = _RECORD_SAMPLES_AT_ONCE if has_records else max(_CELLS_AT_ONCE // max(width, 128), 16)

    @cached_property
    def sha256(self) -> str:
        """Of the whole file: what identifies this scorer in a kit and in a patient's record."""
        return hashlib.sha256(self.content).hexdigest()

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
        batch = self.read(data, rename=rename, assume=assume, jobs=jobs)
        if not explain:
            return self.score_batch(batch)
        from nodulekit.scoring.explained import explained

        return explained(self, self.score_batch(batch), batch.text)

    def score_one(self, sample: Sample | Mapping[str, Any]) -> Result:
        return self.score(sample)[0] if is_row(sample) else self.score_each(as_samples([sample]))[0]

    def score_each(self, samples: Sequence[Sample]) -> list[Result]:
        """Unrelated samples, each read on its own. Those spelt as the card is share one run, and need no columns."""
        inputs, exact = self._encoder.exact(samples)
        outputs = self.run(inputs, len(samples), self._encoder.text(samples)) if any(exact) else {}
        columns = {name: tensor.tolist() for name, tensor in outputs.items()}
        return [
            self._result(sample, columns, row) if exact[row] else self.score_batch(self._encoder.batch([sample]))[0]
            for row, sample in enumerate(samples)
        ]

    def _result(self, sample: Sample, columns: Mapping[str, list[Any]], row: int) -> Result:
        risks = {name: None if isnan(cells[row]) else cells[row] for name, cells in columns.items() if "risk" in name}
        found = zip(self.card.guards, columns["findings"][row], strict=True)
        return Result(
            sample_id=sample.sample_id,
            risk=risks["risk"],
            band=columns["band"][row] or None,
            status=columns["status"][row],
            reason="; ".join([self._message(guard, number) for guard, number in found if number]),
            call=columns["call"][row] or None if "call" in columns else None,
            risks={name: risks[f"risk_{name}"] for name in self.card.models if f"risk_{name}" in risks},
        )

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
        if isinstance(data, Path | str) and Path(data).suffix.lower() in (".json", ".jsonl", ".ndjson"):
            data = read_samples(Path(data), self.card)
        if isinstance(data, Iterator):
            data = list(data)
        if isinstance(rows := [data] if is_row(data) else data, list | tuple) and rows and all(map(is_row, rows)):
            import pandas as pd

            data = pd.DataFrame(rows)
        elif isinstance(data, Sample) or (isinstance(data, Mapping) and data.keys() & {"sample_id", "modalities"}):
            data = [data]
        elif isinstance(data, Mapping) and (found := from_formats([data], self.card))[0] is not data:
            data = found
        if isinstance(data, list | tuple):
            batch = self._encoder.batch(
                [_renamed(sample, rename) for sample in as_samples(from_formats(data, self.card))]
            )
        else:
            from nodulekit.scoring.extractors import naming_extractor_faults
            from nodulekit.scoring.inputs import read_input

            with naming_extractor_faults(self.card):
                batch = Batch.of(read_input(data, self.card, rename or {}, jobs, labelled), self.card)
        for column, value in (assume or {}).items():
            if not self.assume(batch, column, value):
                names = listed((f.name for m in self.card.modalities.values() for f in m.features), 20)
                raise InputError(f"cannot assume {column}={value}: it gives no value for any of {names}")
        return batch

    def assume(self, batch: Batch, column: str, value: Any) -> list[str]:
        """Fill a column's missing cells in `batch`. Returns the scorer's features that this gives a value for."""
        from nodulekit.scoring.table_inputs import read_cells

        stated = {
            name: read_cells([{column: value}], self.card.modalities[name], "assume") for name in batch.modalities
        }
        return [filled for name, row in stated.items() for filled in batch.assume(name, row, self.card)]

    def score_batch(self, batch: Batch) -> Scores:
        """The second half of `score`."""
        inputs = {name: aligned.values for name, aligned in batch.modalities.items()}
        outputs = self.run(inputs, len(batch.sample_ids), batch.text)
        reasons = self._explain(outputs, batch)
        return Scores(
            self.card,
            batch.sample_ids,
            outputs["risk"],
            outputs["band"],
            outputs["status"],
            reasons,
            {name: outputs[f"risk_{name}"] for name in self.card.models if f"risk_{name}" in outputs},
            outputs.get("call"),
            inputs,
            batch.cohort,
            batch.notes,
            batch.patient_ids,
            self.sha256,
        )

    def run(self, inputs: Mapping[str, Values], rows: int, text: Mapping[str, Sequence[str]] | None = None) -> Tensors:
        """The graph's outputs for values in the card's layout, a few rows at a time to bound memory."""
        if self._runtime_faults:
            raise InputError(
                "this onnxruntime does not reproduce the scorer's test vectors, so its risks would be wrong "
                f"({self._runtime_faults[0][:200]}); upgrade onnxruntime, or train the scorer again"
            )
        step = self._rows_at_once
        if rows <= step:
            return self._session.run(feeds_for(self.card, inputs, rows, text))
        parts = []
        for start in range(0, rows, step):
            span = np.arange(start, min(start + step, rows))
            some = {name: v[span] if isinstance(v, Records) else v[start : start + step] for name, v in inputs.items()}
            parts.append(
                self.run(some, len(span), {k: cells[start : start + step] for k, cells in (text or {}).items()})
            )
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @cached_property
    def _runtime_faults(self) -> list[str]:
        return self.verify() if self.card.test_vectors else []

    def verify(self) -> list[str]:
        """Run the card's test vectors on this machine; returns the outputs that differ. Opening checked the rest."""
        vectors = self.card.test_vectors
        if vectors is None:
            return ["the card has no test vectors"]
        try:
            outputs, faults = self._session.run(self._session.from_json(vectors.inputs)), []
            stated = {name: np.array(vectors.outputs[name], actual.dtype) for name, actual in outputs.items()}
        except (KeyError, OverflowError, TypeError, ValueError):
            return ["the card's test vectors do not fit its graph"]
        for name, actual in outputs.items():
            expected = stated[name]
            if actual.dtype.kind == "f" and actual.shape == expected.shape:
                agrees = np.allclose(actual, expected, rtol=0, atol=min(vectors.tolerance, _TOLERANCE), equal_nan=True)
            else:
                agrees = np.array_equal(actual, expected)
            faults += [] if agrees else [f"the output {name} is {actual.tolist()}, and should be {expected.tolist()}"]
        return faults

    def _explain(self, outputs: Tensors, batch: Batch) -> np.ndarray:
        """Each row's reasons. Remarks from before the graph also flag or refuse their rows in `outputs`."""
        findings, status = outputs["findings"], outputs["status"]
        reasons = np.full(len(findings), "", object)

        def add(rows: np.ndarray, messages: Any) -> None:
            reasons[rows] += np.where(reasons[rows] == "", "", "; ").astype(object) + messages

        remarks = list(batch.remarks)
        for name, aligned in batch.modalities.items():
            remarks += aligned.remarks + missing_columns(aligned, self.card.modalities[name].features, name)
        for rows, message, refuses in remarks:
            add(rows, message)
            status[rows[status[rows] == "ok"]] = "flagged"
            for key, tensor in outputs.items() if refuses else ():
                tensor[rows] = {"status": "refused", "findings": 0, "band": "", "call": ""}.get(key, np.nan)
        for column in np.flatnonzero(findings.any(axis=0)):
            rows = np.flatnonzero(findings[:, column])
            numbers, inverse = np.unique(findings[rows, column], return_inverse=True)
            add(rows, np.array([self._message(self.card.guards[column], n) for n in numbers], object)[inverse])
        return reasons

    def _message(self, guard: Guard, number: int) -> str:
        if guard.modality is None:
            return guard.message
        features = self.card.modalities[guard.modality].features
        name = features[number - 1].name if 0 < number <= len(features) else "a feature"
        return f"{guard.modality}: {guard.message.replace('{feature}', name)}"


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


def _renamed(sample: Sample, names: Mapping[str, str] | None) -> Sample:
    if not names:
        return sample
    renamed = {m: {names.get(k, k): v for k, v in (cells or {}).items()} for m, cells in sample.modalities.items()}
    return sample.model_copy(update={"modalities": renamed})
