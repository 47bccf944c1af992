"""The same samples by every route into a scorer, which must all give the same results."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

from nodulekit.errors import listed
from nodulekit.export.kit import samples_of
from nodulekit.export.vectors import kit_cases
from nodulekit.runtime.session import feeds_for
from nodulekit.schema.card import CardFeature, ModelCard
from nodulekit.schema.sample import Result
from nodulekit.scoring.scorer import Scorer
from nodulekit.tables import write_csv
from nodulekit.testing.check import require

Samples = Sequence[Mapping[str, Any]]
"""As Sample JSON, spelt as the card is."""
Outcome = tuple[float | None, str | None, str]
"""Risk, band and status."""

_TOLERANCE = 1e-9


def trial_samples(scorer: Scorer) -> list[dict[str, Any]]:
    """Synthetic ones of every status, and one for each condition at a value that is flagged."""
    samples = samples_of(kit_cases(scorer.card, scorer.run), scorer.card)
    complete = samples[-1]["modalities"]
    for name in complete:
        for condition in (own for own in scorer.card.modalities[name].conditions if own.is_limited):
            if (value := _outside(condition)) is not None:
                modalities = complete | {name: complete[name] | {condition.name: value}}
                samples.append({"sample_id": f"{name}: {condition.name}", "modalities": modalities})
    return [sample | {"sample_id": f"S{at}"} for at, sample in enumerate(samples) if sample["modalities"]]


def _outside(condition: CardFeature) -> float | str | None:
    low, high = (
        -np.inf if condition.low is None else condition.low,
        np.inf if condition.high is None else condition.high,
    )
    if condition.categories is None:
        return high + 1 if np.isfinite(high) else low / 2
    return next((level for code, level in enumerate(condition.categories) if not low <= code <= high), None)


def outcomes(results: Sequence[Result] | Any) -> list[Outcome]:
    return [(result.risk, result.band, result.status) for result in results]


def by_every_route(scorer: Scorer, samples: Samples, folder: Path) -> Iterator[tuple[str, list[Outcome]]]:
    """Each route's name and outcomes. Files are written in `folder`."""
    frame = as_frame(scorer.card, samples)
    yield "each sample alone", outcomes([scorer.score_one(sample) for sample in samples])
    yield "the bare graph", _bare_graph(scorer, samples)
    (folder / "samples.json").write_text(json.dumps(samples), encoding="utf-8")
    yield "Sample JSON", outcomes(scorer.score(folder / "samples.json"))
    yield "Sample JSON in other spelling", outcomes(scorer.score([_respelt(sample) for sample in samples]))
    yield "a DataFrame", outcomes(scorer.score(frame))
    with (folder / "all.csv").open("wb") as stream:
        write_csv({name: frame[name].tolist() for name in frame.columns}, stream)
    yield "CSV", outcomes(scorer.score(folder / "all.csv"))
    numbers = frame.set_index("sample_id").select_dtypes("number")
    text = frame.set_index("sample_id").drop(columns=numbers.columns)
    yield "AnnData", outcomes(scorer.score(anndata.AnnData(numbers, obs=text)))


def as_frame(card: ModelCard, samples: Samples) -> pd.DataFrame:
    """One table of all modalities, each column under `modality.column`."""
    rows = [
        {f"{name}.{key}": cell for name, cells in sample["modalities"].items() for key, cell in (cells or {}).items()}
        for sample in samples
    ]
    frame = pd.DataFrame(rows)
    for name, modality in card.modalities.items():
        for column in modality.columns:
            if column.categories is None and (header := f"{name}.{column.name}") in frame:
                frame[header] = frame[header].astype(float)
    return pd.concat([pd.DataFrame({"sample_id": [sample["sample_id"] for sample in samples]}), frame], axis=1)


def _respelt(sample: Mapping[str, Any]) -> dict[str, Any]:
    """The same values, which the fast path then leaves to the plugin's reader."""
    return {**sample, "modalities": {f"{name} ": cells for name, cells in sample["modalities"].items()}}


def _bare_graph(scorer: Scorer, samples: Samples) -> list[Outcome]:
    """As `docs/scorer-format.md` says."""

    def matrix(name: str, columns: Sequence[CardFeature]) -> np.ndarray:
        rows = [sample["modalities"].get(name) or {} for sample in samples]
        return np.array([[_number(column, cells.get(column.name)) for column in columns] for cells in rows], float)

    dense = {name: modality for name, modality in scorer.card.modalities.items() if not modality.records}
    values = {name: matrix(name, modality.features) for name, modality in dense.items()}
    conditions = {name: matrix(name, modality.conditions) for name, modality in dense.items() if modality.conditions}
    outputs = scorer.run_feeds(feeds_for(scorer.card, values, len(samples), None, conditions))
    rows = zip(outputs["risk"].tolist(), outputs["band"], outputs["status"], strict=True)
    return [(None if np.isnan(risk) else risk, band or None, status) for risk, band, status in rows]


def _number(column: CardFeature, cell: Any) -> Any:
    if cell is None or column.categories is None:
        return cell
    return column.categories.index(cell) if cell in column.categories else -1


def require_same_outcomes(
    ids: Sequence[str], expected: Sequence[Outcome], found: Sequence[Outcome], route: str
) -> None:
    def agree(one: Outcome, other: Outcome) -> bool:
        return one[1:] == other[1:] and abs((one[0] or 0) - (other[0] or 0)) <= _TOLERANCE

    require(len(found) == len(expected), f"{route} gives {len(found)} results, and not {len(expected)}")
    rows = zip(ids, expected, found, strict=True)
    differing = [f"{key}: {other}, and not {one}" for key, one, other in rows if not agree(one, other)]
    require(not differing, f"{route} gives other results: {listed(differing, 3)}")


def require_one_answer(scorer: Scorer, samples: Samples, folder: Path) -> None:
    ids, expected = [sample["sample_id"] for sample in samples], outcomes(scorer.score(list(samples)))
    for route, found in by_every_route(scorer, samples, folder):
        require_same_outcomes(ids, expected, found, route)
