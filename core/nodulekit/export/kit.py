"""The vendor kit: all that is needed to embed a scorer, and to prove the result, with no Python."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from nodulekit.errors import InputError
from nodulekit.export.readable_card import readable_card
from nodulekit.export.vectors import Case, kit_cases, vectors_of
from nodulekit.files import read_text
from nodulekit.outputs import unchanged_files
from nodulekit.outputs.writing import is_forced, output_folder
from nodulekit.schema.card import CardFeature, ModelCard
from nodulekit.scoring.contract import result_type, sample_type
from nodulekit.scoring.scorer import Scorer

CHECKSUMS = "SHA256SUMS"


def export_kit(scorer: Scorer | Path | str, folder: Path | str) -> list[Path]:
    """Write the kit into `folder`, and return its files. Only an earlier kit's files are replaced."""
    scorer, folder = scorer if isinstance(scorer, Scorer) else Scorer(scorer), Path(folder)
    if faults := scorer.verify():
        raise InputError(f"this runtime does not reproduce the scorer, so it cannot vouch for a kit: {faults[0]}")
    earlier = _earlier_kit(folder)
    if folder / "scorer.onnx" not in earlier:
        _keep_other_scorer(folder / "scorer.onnx", scorer)
    card = scorer.card
    cases = kit_cases(card, scorer.run)
    vectors = vectors_of(card, cases, scorer.run_feeds)
    samples = samples_of(cases, card)
    files = {
        "scorer.onnx": scorer.content,
        "scorer.json": card.model_dump_json(indent=1).encode() + b"\n",
        "sample.schema.json": _schema(sample_type(card)),
        "result.schema.json": _schema(result_type(card)),
        "test-vectors.json": _json(
            {"cases": [case.name for case in cases], **vectors.model_dump(exclude_none=True)}, indent=None
        ),
        "test-samples.json": _json(samples),
        "test-results.json": _json([scorer.score_one(sample).model_dump() for sample in samples]),
        "model-card.md": readable_card(card).encode(),
    }
    sums = "".join(f"{_checksum(content)}  {name}\n" for name, content in files.items())
    files[CHECKSUMS] = sums.encode()
    unchanged = [
        folder / name for name in files if (folder / name).is_file() and (folder / name).read_bytes() == files[name]
    ]
    with output_folder(folder, [file for file in earlier if file not in unchanged]) as scratch:
        for name, content in files.items():
            if folder / name not in unchanged:  # the scorer itself may be read from here
                (scratch / name).write_bytes(content)
    return [folder / name for name in files]


def _earlier_kit(folder: Path) -> list[Path]:
    """The files that an earlier kit's checksums vouch for, and that list itself."""
    sums = folder / CHECKSUMS
    text = read_text(sums) if sums.is_file() else ""
    is_a_kits = "  scorer.onnx\n" in text and "  model-card.md\n" in text
    return [sums, *unchanged_files(folder, text)] if is_a_kits else []


def _keep_other_scorer(other: Path, scorer: Scorer) -> None:
    """A training run's folder has a `scorer.onnx` too, which may be the only copy."""
    if other.is_file() and other.stat().st_size and other.read_bytes() != scorer.content and not is_forced():
        raise InputError(f"{other}: is another scorer, and would be lost; choose another folder, or add --force")


def samples_of(cases: Sequence[Case], card: ModelCard) -> list[dict[str, Any]]:
    return [sample for case in cases if (sample := _as_sample(case, card))]


def _as_sample(case: Case, card: ModelCard) -> dict[str, Any] | None:
    """A case as Sample JSON, without its record tables. None if it has a category that the schema lacks."""
    modalities = {}
    for name, row in case.rows.items():
        if not card.modalities[name].records:
            cells = list(zip(card.modalities[name].features, row.tolist(), strict=True))
            if any(f.categories is not None and (value < 0 or value >= len(f.categories)) for f, value in cells):
                return None
            modalities[name] = {f.name: _as_cell(f, value) for f, value in cells}
    return {"sample_id": case.name, "modalities": modalities}


def _as_cell(feature: CardFeature, value: float) -> float | str | None:
    return None if np.isnan(value) else value if feature.categories is None else feature.categories[int(value)]


def _schema(kind: Any) -> bytes:
    return _json({"$schema": "https://json-schema.org/draft/2020-12/schema", **TypeAdapter(kind).json_schema()})


def _json(document: Any, indent: int | None = 1) -> bytes:
    return json.dumps(document, indent=indent, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
