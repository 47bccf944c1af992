"""`Sample`s as a batch. Values spelt as the card spells them go straight in; others go through the plugin."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.errors import InputError, listed, validating
from nodulekit.features.alignment import Aligned, Remark, align, missing_columns
from nodulekit.files import read_text
from nodulekit.schema.card import CardModality, ModelCard
from nodulekit.schema.features import Floats
from nodulekit.schema.sample import Cell, Sample
from nodulekit.scoring.batch import Batch
from nodulekit.vocabulary import name_key


class AnnotatedSample(Sample):
    """A sample from a format's reader, with what its values alone cannot show."""

    flags: tuple[str, ...] = ()
    refusals: tuple[str, ...] = ()


def read_samples(path: Path, card: ModelCard) -> list[Sample]:
    """One Sample, a list of them, or one per line; or such documents of a plugin's format."""
    text, decoder, position, items = (
        read_text(path),
        json.JSONDecoder(object_pairs_hook=without_repeats),
        0,
        [],
    )
    try:
        while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
            value, position = decoder.raw_decode(text, position)
            items += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    return as_samples(from_formats(list(map(_with_plain_cells, items)), card, str(path)), str(path))


def _with_plain_cells(item: Any) -> Any:
    """A list or object where a value belongs becomes text, which refuses that sample and spares the rest."""
    modalities = item.get("modalities") if isinstance(item, dict) else None
    for cells in modalities.values() if isinstance(modalities, dict) else ():
        if isinstance(cells, dict):
            cells.update({name: json.dumps(cell) for name, cell in cells.items() if isinstance(cell, list | dict)})
    return item


def from_formats(items: Sequence[Any], card: ModelCard, source: str = "the input") -> list[Any]:
    """The items, with each document that a plugin can read replaced by its samples."""
    return [
        sample
        for item in items
        for sample in (
            _foreign(item, card, source) if isinstance(item, Mapping) and "sample_id" not in item else [item]
        )
    ]


def _foreign(document: Mapping[str, Any], card: ModelCard, source: str) -> list[Any]:
    from nodulekit.registry import registry, resolve

    writers = registry().writers
    for reader in filter(None, (writers[name].read for name in writers)):
        try:
            if (samples := resolve(reader)(document, card)) is not None:
                return list(samples)
        except InputError as error:
            raise InputError(*(f"{source}: {problem}" for problem in error.problems)) from None
    return [document]


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(f"a key occurs twice among {listed(found)}")
    return found


def is_row(item: Any) -> bool:
    """Whether it is a table's row, with values by column, and no `Sample` or document."""
    return (
        isinstance(item, Mapping)
        and not item.keys() <= Sample.model_fields.keys()
        and all(cell is None or np.isscalar(cell) for cell in item.values())
    )


def as_samples(items: Sequence[Any], source: str = "the input") -> list[Sample]:
    samples = []
    for number, item in enumerate(items, 1):
        with validating(f"{source}, sample {number}"):
            samples.append(Sample.model_validate(item))
    ids = [sample.sample_id for sample in samples]
    if not ids:
        raise InputError(f"{source}: holds no sample")
    if len(set(ids)) < len(ids):
        raise InputError(f"{source}: duplicate sample_id {listed(key for key, n in Counter(ids).items() if n > 1)}")
    return samples


class SampleEncoder:
    """Look-up tables made once per scorer, since one patient must take well under a millisecond."""

    def __init__(self, card: ModelCard) -> None:
        self.card = card
        self._names = {name_key(name): name for name, modality in card.modalities.items() if not modality.records}
        self._codes = {
            name: {
                f.name: f.categories and {level: float(at) for at, level in enumerate(f.categories)} for f in m.features
            }
            for name, m in card.modalities.items()
        }
        self._measured = {name: [f.name for f in m.features if f.unit] for name, m in card.modalities.items()}

    def batch(self, samples: Sequence[Sample]) -> Batch:
        modalities: dict[str, Aligned] = {}
        others: dict[tuple[str, tuple[str, ...]], dict[int, Mapping[str, Cell]]] = {}
        ignored: dict[str, list[int]] = {}
        for row, sample in enumerate(samples):
            for key, cells in sample.modalities.items():
                if (name := self._names.get(name_key(key))) is None:
                    ignored.setdefault(key, []).extend([row] if cells else [])
                elif cells:
                    if name not in modalities:
                        modalities[name] = Aligned(np.full((len(samples), len(self._codes[name])), np.nan), [])
                    if (encoded := self._encode(name, cells)) is None:
                        others.setdefault((name, tuple(cells)), {})[row] = cells
                    else:
                        np.asarray(modalities[name].values)[row] = encoded
        for (name, _), rows in others.items():
            _through_plugin(rows, self.card.modalities[name], name, modalities[name])
        for key, unknown in ignored.items() if modalities else ():  # it may be a misspelling of a test that they lack
            had = np.sum([aligned.present[unknown] for aligned in modalities.values()], axis=0)
            lacking = np.array(unknown, np.int64)[had < len(self._names)]
            next(iter(modalities.values())).remarks.append(Remark(lacking, f"ignored the unknown modality {key!r}"))
        text = self.text(samples)
        notes = (
            [f"ignored {listed(sorted(ignored))}: the scorer takes {listed(self._names.values(), 12)}"]
            if ignored
            else []
        )
        patients = [sample.patient_id or sample.sample_id for sample in samples]
        ids, remarks = [sample.sample_id for sample in samples], list(_annotations(samples))
        return Batch(ids, modalities, text, notes=notes, patient_ids=patients, remarks=remarks)

    def text(self, samples: Sequence[Sample]) -> dict[str, list[str]]:
        """The optional site and batch inputs that the scorer has."""
        return {
            key: [(sample.site if key == "site" else sample.batch) or "" for sample in samples]
            for key in self.card.optional_inputs
            if key == "site" or key.endswith("batch")
        }

    def exact(self, samples: Sequence[Sample]) -> tuple[dict[str, Floats], list[bool]]:
        """The graph's inputs, and for each sample whether they hold it: whether it is spelt as the card is."""
        inputs: dict[str, Floats] = {}
        exact = [not isinstance(sample, AnnotatedSample) for sample in samples]
        for row, sample in enumerate(samples):
            for name, cells in sample.modalities.items():
                if cells and name in self._names.values() and (encoded := self._encode(name, cells)):
                    if name not in inputs:
                        inputs[name] = np.full((len(samples), len(encoded)), np.nan)
                    inputs[name][row] = encoded
                elif cells:
                    exact[row] = False
        return inputs, exact

    def _encode(self, modality: str, cells: Mapping[str, Cell]) -> list[float] | None:
        """None unless every feature is there, each as a number, a known category or null. True is not 1 mm."""
        if self.card.published and len(cells) > len(self._codes[modality]):
            return None  # the plugin may learn from the other values that the model is not for this patient
        if bool in set(map(type, cells.values())) and any(type(cells.get(n)) is bool for n in self._measured[modality]):
            return None
        try:
            return [
                np.nan if (cell := cells[name]) is None else codes[cell] if codes else cell + 0.0  # type: ignore[index,operator]
                for name, codes in self._codes[modality].items()
            ]
        except (KeyError, TypeError):
            return None


def _annotations(samples: Sequence[Sample]) -> Iterator[Remark]:
    for row, sample in enumerate(samples):
        if isinstance(sample, AnnotatedSample):
            yield from (Remark(np.array([row]), message, refuses=True) for message in sample.refusals)
            yield from (Remark(np.array([row]), message) for message in sample.flags)


def _through_plugin(rows: Mapping[int, Mapping[str, Cell]], modality: CardModality, name: str, into: Aligned) -> None:
    from nodulekit.scoring.table_inputs import read_cells

    positions = np.array(list(rows))
    try:
        aligned = align(read_cells(list(rows.values()), modality, "the input"), modality.features, name)
    except InputError as error:
        into.remarks.append(Remark(positions, f"{name}: {'; '.join(error.problems)}", refuses=True))
        return
    np.asarray(into.values)[positions] = aligned.values
    remarks = aligned.remarks + missing_columns(aligned, modality.features, name)
    if len(aligned.absent_columns) == len(modality.features):
        remarks.append(Remark(np.arange(len(rows)), f"{name}: has none of the scorer's features", refuses=True))
    into.remarks.extend(remark._replace(rows=positions[remark.rows]) for remark in remarks)
