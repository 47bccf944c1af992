"""Scores a long table a part at a time, so that memory does not follow its length."""

import io
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nodulekit.cohort.input_files import input_files
from nodulekit.errors import InputError, listed
from nodulekit.files import stem
from nodulekit.outputs import output_file
from nodulekit.outputs.writing import protecting, require_no_input
from nodulekit.scoring.scorer import Scorer
from nodulekit.scoring.scores import Scores

PART_BYTES = 1 << 23


def score_into(
    scorer: Scorer, data: Path, target: Path | BinaryIO, format: str | None = None, **options: Any
) -> Iterator[tuple[Scores, list[str]]]:
    """Score and write, with the options of `Scorer.score`; yields each part's scores and its writer's notes.

    A file is replaced only once the last part is written.
    """
    if isinstance(target, Path):
        with protecting(lambda: input_files(data)):
            require_no_input([target])
    suffix = target.suffix.lower()[1:] if isinstance(target, Path) else ""
    line_format = format or suffix or "csv"
    if line_format not in ("csv", "jsonl") or not _rows_stand_alone(scorer, data):
        scores = scorer.score(data, **options)
        yield scores, list(scores.write(target, format))
        return
    from nodulekit.tables.parts import read_in_parts

    seen = np.empty(0, np.int64)
    with (
        output_file(target) if isinstance(target, Path) else nullcontext() as scratch,
        scratch.open("wb") if scratch else nullcontext(target) as stream,
    ):
        for table in read_in_parts(data, PART_BYTES):
            scores, part = scorer.score(table, **options), io.BytesIO()
            digests = np.fromiter(map(hash, scores.sample_ids), np.int64, len(scores))
            if len(seen) and (again := seen[np.searchsorted(seen[:-1], digests)] == digests).any():
                ids = listed(scores.sample_ids[row] for row in np.flatnonzero(again).tolist())
                raise InputError(f"{data}: duplicate sample_id {ids}; give each row an id of its own")
            scores.write(part, line_format)
            repeats_header = line_format == "csv" and len(seen)
            assert not isinstance(stream, Path)
            stream.write(part.getvalue().partition(b"\n")[2] if repeats_header else part.getvalue())
            seen = np.sort(np.concatenate([seen, np.sort(digests)]), kind="stable")
            yield scores, []


def _rows_stand_alone(scorer: Scorer, data: Path) -> bool:
    """Whether it is a long text table in which no row needs another: no vendor export, and no shared blood result."""
    if (
        data.suffix.lower() not in (".csv", ".tsv", ".txt")
        or not data.is_file()
        or data.stat().st_size < 2 * PART_BYTES
    ):
        return False
    from nodulekit.cohort.row_ids import lacks_row_ids
    from nodulekit.scoring.table_inputs import modality_named, table_job
    from nodulekit.tables import PATIENT_COLUMNS
    from nodulekit.tables.parts import read_in_parts

    modalities, first = scorer.card.modalities, next(read_in_parts(data, PART_BYTES))
    if lacks_row_ids(first):  # each part would be numbered from 1
        return False
    named = modality_named(stem(data), scorer.card) or (next(iter(modalities)) if len(modalities) == 1 else None)
    if named and table_job(modalities[named]).spec.extracts_tables:
        return False
    if all(modality.level == "nodule" for modality in modalities.values()):
        return True
    return first.find(*PATIENT_COLUMNS) is None
