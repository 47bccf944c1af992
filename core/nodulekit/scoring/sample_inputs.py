"""Samples that are not spelt as the card is. Those of one shape become tables, and are read as any others."""

from collections.abc import Sequence

import numpy as np

from nodulekit.cohort.parts import SampleSheet
from nodulekit.errors import InputError
from nodulekit.features.alignment import Aligned, RowsFinding, found_in
from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Ints
from nodulekit.schema.sample import Sample
from nodulekit.scoring.batch import Batch
from nodulekit.scoring.reading import laid_out
from nodulekit.scoring.table_inputs import from_tables, modality_named, table_of_rows


def read_rows(samples: Sequence[Sample], rows: Sequence[int], batch: Batch) -> tuple[list[RowsFinding], list[str]]:
    """Put these rows into `batch`. Returns the findings that belong to no one modality, and the unknown modalities."""
    card = batch.card
    shapes: dict[tuple[tuple[str, tuple[str, ...]], ...], list[int]] = {}
    for row in rows:
        shape = tuple((name, tuple(cells)) for name, cells in samples[row].modalities.items() if cells)
        shapes.setdefault(shape, []).append(row)
    findings, ignored = [], []
    for shape, alike in shapes.items():
        names = {name: own for name, _ in shape if (own := _dense_modality(name, card))}
        if len(set(names.values())) < len(names):
            findings.append(found_in(np.array(alike), "rival-values", "a modality is given twice", refuses=True))
        elif names:
            findings += _read_alike(samples, np.array(alike), names, batch)
        unknown = [name for name, _ in shape if name not in names]
        ignored += unknown
        if len(names) < sum(not modality.records for modality in card.modalities.values()):
            # It may be a misspelling of a test that they lack.
            why = "ignored the unknown modality {!r}"
            findings += [found_in(np.array(alike), "unknown-modality", why.format(name)) for name in unknown]
    return findings, sorted(set(ignored))


def _dense_modality(name: str, card: ModelCard) -> str | None:
    own = modality_named(name, card)
    return own if own and not card.modalities[own].records else None


def _read_alike(samples: Sequence[Sample], rows: Ints, names: dict[str, str], batch: Batch) -> list[RowsFinding]:
    tables = {
        own: table_of_rows([samples[row].modalities[name] or {} for row in rows], "the input")
        for name, own in names.items()
    }
    sheet = SampleSheet.unlabelled([str(number) for number in range(len(rows))])
    try:
        part = laid_out(from_tables(tables, sheet, batch.card), batch.card)
    except InputError as error:
        if len(rows) == 1:
            return [found_in(rows, "unreadable-sample", "; ".join(error.problems), refuses=True)]
        return [found for row in rows for found in _read_alike(samples, np.array([row]), names, batch)]
    for name, aligned in part.modalities.items():
        width = len(batch.card.modalities[name].features)
        _put(aligned, rows, batch.modalities.setdefault(name, Aligned(np.full((len(samples), width), np.nan))))
    return []


def _put(part: Aligned, rows: Ints, whole: Aligned) -> None:
    values = np.asarray(whole.values)
    values[rows] = part.values
    whole.findings += [RowsFinding(rows[own], finding) for own, finding in part.findings]
    if part.unstated is not None:
        whole.unstated = np.zeros(values.shape, bool) if whole.unstated is None else whole.unstated
        whole.unstated[rows] = part.unstated
    if part.conditions is not None:
        if whole.conditions is None:
            whole.conditions = np.full((len(values), part.conditions.shape[1]), np.nan)
        whole.conditions[rows] = part.conditions
