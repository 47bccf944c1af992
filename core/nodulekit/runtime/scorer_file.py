"""An opened scorer file: its card, and its graph to run."""

import hashlib
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from nodulekit.errors import InputError
from nodulekit.runtime.inputs import Inputs, Text
from nodulekit.runtime.integrity import open_scorer
from nodulekit.runtime.session import OFFENDING, Tensors, feeds_for
from nodulekit.schema.card import Vectors
from nodulekit.schema.features import Floats, Records, Values
from nodulekit.schema.findings import Finding

_CELLS_AT_ONCE = 1 << 17
_RECORD_SAMPLES_AT_ONCE = 4
_TOLERANCE = 1e-9
_WHEN_REFUSED = {"status": "refused", "band": "", "call": ""}


class ScorerFile:
    """Safe to run from several threads."""

    def __init__(self, content: bytes, source: str = "the scorer") -> None:
        self.content = content
        self._session, self.card = open_scorer(content, source)
        width = sum(len(modality.features) for modality in self.card.modalities.values())
        has_records = any(modality.records for modality in self.card.modalities.values())
        self._rows_at_once = _RECORD_SAMPLES_AT_ONCE if has_records else max(_CELLS_AT_ONCE // max(width, 128), 16)

    @cached_property
    def sha256(self) -> str:
        """Of the whole file: what identifies this scorer in a kit and in a patient's record."""
        return hashlib.sha256(self.content).hexdigest()

    def run(
        self,
        inputs: Mapping[str, Values],
        rows: int,
        text: Text | None = None,
        conditions: Mapping[str, Floats] | None = None,
    ) -> Tensors:
        """The bare graph's outputs for values in the card's layout. `offending` is packed, eight columns a byte."""
        self.require_sound_runtime()
        step = self._rows_at_once
        if rows <= step:
            outputs = self._session.run(feeds_for(self.card, inputs, rows, text, conditions))
            if OFFENDING in outputs:
                outputs[OFFENDING] = np.packbits(outputs[OFFENDING], axis=1)
            return outputs
        parts = []
        for start in range(0, rows, step):  # a few rows at a time, to bound memory
            span, numbers = slice(start, start + step), np.arange(start, min(start + step, rows))
            values = {name: own[numbers] if isinstance(own, Records) else own[span] for name, own in inputs.items()}
            own_text = {name: cells[span] for name, cells in (text or {}).items()}
            own_conditions = {name: matrix[span] for name, matrix in (conditions or {}).items()}
            parts.append(self.run(values, len(numbers), own_text, own_conditions))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def run_feeds(self, feeds: Tensors) -> Tensors:
        """The graph on its own inputs, as another runtime would run it."""
        return self._session.run(feeds)

    def results(self, inputs: Inputs) -> Tensors:
        """As `run`, where the rows that were flagged or refused as they were read are so too.

        A flagged row is never low. That also holds for a graph which lacks the rule, as those of nodulekit 0.1 do.
        """
        outputs = self.run(inputs.values, inputs.rows, inputs.text, inputs.conditions)
        status, band = outputs["status"], outputs["band"]
        for flagged in inputs.flagged.values():
            status[flagged & (status == "ok")] = "flagged"
        if inputs.flagged or self._flags_can_be_low:
            band[(status == "flagged") & (band == "low")] = "intermediate"
        if inputs.refused is not None:
            for name, tensor in outputs.items():
                if name not in ("findings", OFFENDING):
                    tensor[inputs.refused] = _WHEN_REFUSED.get(name, np.nan)
        return outputs

    def findings(self, outputs: Tensors, row: int) -> list[Finding]:
        """What the guards found in one row: a finding for each feature at fault. They have no sample id."""
        marks = np.unpackbits(outputs[OFFENDING][row]) if OFFENDING in outputs else np.empty(0)
        found = []
        for guard, number in zip(self.card.guards, outputs["findings"][row].tolist(), strict=True):
            if not number:
                continue
            features = self.card.modalities[guard.modality].features if guard.modality else ()
            message, names = guard.message, [guard.condition]
            if guard.offending is not None:
                message += "" if "{feature}" in message else " (see {feature})"
                at_fault = np.flatnonzero(marks[guard.offending : guard.offending + len(features)])
                names = [features[at].name for at in at_fault.tolist()]
            elif "{feature}" in message and 0 < number <= len(features):
                names = [features[number - 1].name]
            refuses = guard.action == "refuse"
            found += [Finding("", message, name, refuses, guard.code, False, guard.modality) for name in names]
        return found

    def verify(self) -> list[str]:
        """Run the card's test vectors on this machine; returns the outputs that differ. Opening checked the rest."""
        if (vectors := self.card.test_vectors) is None:
            return ["the card has no test vectors"]
        return [fault for own in (vectors, vectors.with_conditions) if own for fault in self._differences(own)]

    def require_sound_runtime(self) -> None:
        if self._runtime_faults:
            raise InputError(
                "this onnxruntime does not reproduce the scorer's test vectors, so its risks would be wrong; "
                "upgrade onnxruntime, or train the scorer again. `nodulekit verify` shows the differences"
            )

    @cached_property
    def _runtime_faults(self) -> list[str]:
        return self.verify() if self.card.test_vectors else []

    @cached_property
    def _flags_can_be_low(self) -> bool:
        return self.card.flags_can_be_low

    def _differences(self, vectors: Vectors) -> list[str]:
        try:
            outputs = self._session.run(self._session.from_json(vectors.inputs))
            outputs.pop(OFFENDING, None)
            stated = {name: np.array(vectors.outputs[name], actual.dtype) for name, actual in outputs.items()}
        except (KeyError, OverflowError, TypeError, ValueError):
            return ["the card's test vectors do not fit its graph"]
        faults = []
        for name, actual in outputs.items():
            expected = stated[name]
            if actual.dtype.kind == "f" and actual.shape == expected.shape:
                agrees = np.allclose(actual, expected, rtol=0, atol=min(vectors.tolerance, _TOLERANCE), equal_nan=True)
            else:
                agrees = np.array_equal(actual, expected)
            if not agrees:
                faults.append(f"the output {name} is {actual.tolist()}, and should be {expected.tolist()}")
        return faults
