"""`Sample`s from JSON files, from dicts, and from the documents that a plugin can read."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.errors import InputError, listed, validating
from nodulekit.files import read_text
from nodulekit.schema.card import ModelCard
from nodulekit.schema.findings import Finding
from nodulekit.schema.sample import Sample
from nodulekit.tables.names import name_key


class AnnotatedSample(Sample):
    """A sample from a format's reader, with what its values alone cannot show."""

    findings: tuple[Finding, ...] = ()
    flags: tuple[str, ...] = ()
    """With `refusals`, findings that are only a message."""
    refusals: tuple[str, ...] = ()

    @property
    def all_findings(self) -> list[Finding]:
        refusals = (Finding(self.sample_id, message, refuses=True) for message in self.refusals)
        return [*refusals, *self.findings, *(Finding(self.sample_id, message) for message in self.flags)]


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


def samples_in(data: Any, card: ModelCard) -> list[Sample] | None:
    """The samples that `data` is or holds; None if it is a table, a study, or rows of a table."""
    if isinstance(data, Path | str):
        return read_samples(Path(data), card) if Path(data).suffix.lower() in (".json", ".jsonl", ".ndjson") else None
    if isinstance(data, list | tuple):
        return None if data and all(map(is_row, data)) else as_samples(from_formats(data, card))
    if is_row(data) or not isinstance(data, Sample | Mapping):
        return None
    if isinstance(data, Sample) or data.keys() & {"sample_id", "modalities"}:
        return as_samples(from_formats([data], card))
    found = from_formats([data], card)
    return None if found and found[0] is data else as_samples(found)


def renamed(sample: Sample, names: Mapping[str, str]) -> Sample:
    """As a table's columns are: whatever their letter case, and never onto a name that is taken."""
    new_names, modalities = {name_key(old): new for old, new in names.items()}, {}
    for modality, cells in sample.modalities.items():
        pairs = [(new_names.get(name_key(name), name), cell) for name, cell in (cells or {}).items()]
        if taken := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
            raise InputError(f"sample {sample.sample_id!r}: already has {listed(taken)}; map to another name")
        modalities[modality] = dict(pairs)
    return sample.model_copy(update={"modalities": modalities})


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
