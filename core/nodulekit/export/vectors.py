"""Synthetic inputs for a scorer's self-test and its kit, drawn from the card's ranges and never from patients."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nodulekit.features.relations import made_consistent
from nodulekit.runtime.session import OFFENDING, Tensors, feeds_for, to_json
from nodulekit.schema.card import CardFeature, CardModality, ModelCard, Subset, Vectors
from nodulekit.schema.features import Floats, Records, Values

Run = Callable[[Mapping[str, Values], int], Tensors]
"""From values in the card's layout, and their number of rows, to the graph's outputs."""

IMPOSSIBLE = 1e300
"""Refused as infinity is, which JSON cannot hold."""
EDGE_MARGIN = 1e-7
"""How near a threshold a risk may be: a runtime within the tolerance must still give the same band."""
_COMPLETE_ROWS = 4
_RECORDS_PER_SAMPLE = 12
_COUNT = CardFeature(name="count", dtype="int64", minimum=1, maximum=8)
_PROBES, _PATHS, _STEPS, _ZOOMS = 192, 3, 17, 5


class Case(NamedTuple):
    name: str
    rows: Mapping[str, Floats]
    """For each modality that it has, one value per feature; or a row of those per record, and then its count."""


def plain_cases(card: ModelCard) -> list[Case]:
    """The card's own few."""
    return list(_plain_cases(card, np.random.default_rng(0)))


def vectors_of(card: ModelCard, cases: Sequence[Case], run: Callable[[Tensors], Tensors]) -> Vectors:
    """These cases with their outputs. Conditions have vectors apart, so that a program which feeds none conforms."""

    def vectors(feeds: Tensors) -> Vectors:
        outputs = {name: tensor for name, tensor in run(feeds).items() if name != OFFENDING}
        return Vectors(inputs=to_json(feeds), outputs=to_json(outputs))

    plain = vectors(feeds_for(card, values_of(card, [case.rows for case in cases]), len(cases)))
    if not (conditions := _conditions_in_turn(card)):
        return plain
    rows = len(next(iter(conditions.values())))
    values = values_of(card, [_drawn(card, np.random.default_rng(0))] * rows)
    return plain.model_copy(update={"with_conditions": vectors(feeds_for(card, values, rows, None, conditions))})


def _conditions_in_turn(card: ModelCard) -> dict[str, Floats]:
    """A row with none known, and then for each limited condition one inside its limits and one outside."""
    cells = []
    for name, modality in card.modalities.items():
        for at, condition in enumerate(modality.conditions):
            if condition.low is not None:
                cells += [(name, at, condition.low), (name, at, condition.low - 1)]
            elif condition.high is not None:
                cells += [(name, at, condition.high), (name, at, condition.high + 1)]
    widths = {name: len(modality.conditions) for name, modality in card.modalities.items() if modality.conditions}
    matrices = {name: np.full((len(cells) + 1, width), np.nan) for name, width in widths.items()}
    for row, (name, at, value) in enumerate(cells, 1):
        matrices[name][row, at] = value
    return matrices


def kit_cases(card: ModelCard, run: Run) -> list[Case]:
    """Those, with gaps, faults and both sides of each threshold. The last has every modality."""
    rng = np.random.default_rng(0)
    cases = [*_plain_cases(card, rng), *_faulty_cases(card, rng)]
    for subset in card.thresholds:
        if subset.offered and len(subset.modalities) in (1, len(card.modalities)):
            cases += _edge_cases(card, subset, run, rng)
    return [*cases[1:], cases[0]]


def values_of(card: ModelCard, samples: Sequence[Mapping[str, Floats]]) -> dict[str, Values]:
    values: dict[str, Values] = {}
    for name, modality in card.modalities.items():
        if modality.records:
            none = np.empty((0, len(modality.features) + 1))
            values[name] = _records(modality, [rows.get(name, none) for rows in samples])
        else:
            values[name] = np.array([rows.get(name, np.full(len(modality.features), np.nan)) for rows in samples])
    return values


def _plain_cases(card: ModelCard, rng: np.random.Generator) -> Iterator[Case]:
    for number in range(1, _COMPLETE_ROWS + 1):
        yield Case(f"complete {number}", _drawn(card, rng, freely=number == _COMPLETE_ROWS))
    for name in card.modalities:
        yield Case(f"only {name}", {name: _drawn(card, rng)[name]})
    for name in [name for name, modality in card.modalities.items() if not modality.records][:1]:
        extreme = 1000 * (abs(_limits(card.modalities[name].features[0])[1]) + 1)
        yield Case("an extreme value", _changed(_drawn(card, rng), name, 0, extreme))
        yield Case("an impossible value", _changed(_drawn(card, rng), name, 0, IMPOSSIBLE))
    yield Case("no modality", {})


def _faulty_cases(card: ModelCard, rng: np.random.Generator) -> Iterator[Case]:
    for name, modality in card.modalities.items():
        rows = _drawn(card, rng)
        if len(card.modalities) > 2:
            yield Case(f"without {name}", {other: row for other, row in rows.items() if other != name})
        if modality.records:
            yield Case(f"{name}: a count of zero", _changed(rows, name, len(modality.features), 0))
            continue
        faults: dict[str, tuple[int, float]] = {}
        for at, feature in enumerate(modality.features):
            faults["a missing value"] = at, np.nan
            if feature.categories is not None:
                faults["an unknown category"] = at, -1
            elif feature.minimum is not None:
                faults["a value below its minimum"] = at, feature.minimum - 1
            if feature.high is not None and not feature.binary and 1.1 * feature.high < (feature.maximum or np.inf):
                faults["an unusual value"] = at, (np.ceil if _may_be_whole(feature) else float)(1.1 * feature.high)
        yield from (Case(f"{name}: {fault}", _changed(rows, name, *change)) for fault, change in faults.items())


def _edge_cases(card: ModelCard, subset: Subset, run: Run, rng: np.random.Generator) -> Iterator[Case]:
    """The pair of rows nearest to each threshold, on a few paths along which the risk tends to rise."""
    widths = [_width(card.modalities[name]) for name in subset.modalities]

    def rows_at(points: Floats) -> list[dict[str, Floats]]:
        parts = zip(subset.modalities, np.split(points, np.cumsum(widths)[:-1], axis=1), strict=True)
        blocks = {name: _scaled(card.modalities[name], part) for name, part in parts}
        blocks = _consistent(card, blocks)
        return [{name: block[row] for name, block in blocks.items()} for row in range(len(points))]

    def risk_at(points: Floats) -> Floats:
        return run(values_of(card, rows_at(points)), len(points))["risk"]

    thresholds = {name: getattr(subset, name) for name in ("rule_out", "cutoff", "rule_in")}
    probes = rng.random((_PROBES, sum(widths)))
    ranks = np.nan_to_num(risk_at(probes)).argsort().argsort()
    rising = (ranks - ranks.mean()) @ (probes - 0.5)
    rising /= np.abs(rising).mean()
    title = " + ".join(subset.modalities)
    yield Case(f"{title}: a higher risk", rows_at(probes[:1] + rising)[0])
    for name, threshold in thresholds.items():
        paths = probes[: max(_PATHS, _PROBES // sum(widths))] if threshold else ()
        if pairs := [pair for start in paths if (pair := _crossing(start, rising, threshold, risk_at))]:
            _, points = min(pairs, key=lambda pair: pair[0])
            for side, rows in zip(("below", "above"), rows_at(points), strict=True):
                yield Case(f"{title}: {side} {name}", rows)


def _crossing(
    start: Floats, direction: Floats, threshold: float, risk_at: Callable[[Floats], Floats]
) -> tuple[float, Floats] | None:
    """Two points on a line, below and above the threshold, and the gap in their risks. Trees make it jump."""
    ends, found = np.array([-2.0, 2.0]), None
    for _ in range(_ZOOMS):
        steps = np.linspace(ends[0], ends[1], _STEPS)
        points = start + steps[:, None] * direction
        risk = risk_at(points)
        below, above = np.flatnonzero(risk < threshold - EDGE_MARGIN), np.flatnonzero(risk > threshold + EDGE_MARGIN)
        if not (len(below) and len(above)):
            break
        pair = list(min(((low, high) for low in below for high in above), key=lambda pair: abs(pair[1] - pair[0])))
        ends, found = steps[pair], (float(np.ptp(risk[pair])), points[pair])
    return found


def _changed(rows: Mapping[str, Floats], modality: str, column: int, value: float) -> dict[str, Floats]:
    return {**rows, modality: np.where(np.arange(rows[modality].shape[-1]) == column, value, rows[modality])}


def _width(modality: CardModality) -> int:
    return _RECORDS_PER_SAMPLE * (len(modality.features) + 1) if modality.records else len(modality.features)


def _drawn(card: ModelCard, rng: np.random.Generator, freely: bool = False) -> dict[str, Floats]:
    blocks = {name: _scaled(m, rng.random((1, _width(m))), freely) for name, m in card.modalities.items()}
    return {name: block[0] for name, block in _consistent(card, blocks).items()}


def _consistent(card: ModelCard, blocks: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: np.asarray(block) for name, block in made_consistent(card, blocks).items()}


def _scaled(modality: CardModality, shares: Floats, freely: bool = False) -> Floats:
    """Rows of numbers from 0 to 1 as samples within the usual ranges.

    The numbers in a record depend on each other. Unless drawn `freely` they stay at their minimums, which agree.
    """
    if not modality.records:
        return np.column_stack([_within(f, share) for f, share in zip(modality.features, shares.T, strict=True)])
    columns = (*modality.features, _COUNT)
    values = [
        _within(f, share * (freely or f.categories is not None or f is _COUNT))
        for f, share in zip(columns, shares.reshape(-1, len(columns)).T, strict=True)
    ]
    return np.column_stack(values).reshape(len(shares), -1, len(columns))


def _limits(feature: CardFeature) -> tuple[float, float]:
    if feature.categories is not None:
        return 0, len(feature.categories) - 1
    low = next((value for value in (feature.low, feature.minimum) if value is not None), 0.0)
    return low, next((value for value in (feature.high, feature.maximum) if value is not None), low + 1)


def _may_be_whole(feature: CardFeature) -> bool:
    """With no unit, a lower limit and a range between whole numbers, it may be a count or an answer of 0 or 1."""
    low, high = _limits(feature)
    is_counted = feature.unit is None and feature.minimum is not None and low % 1 == high % 1 == 0
    may_be_count = is_counted and (high - low > 1 or (low, high) == (feature.minimum, feature.maximum))
    return feature.categories is not None or feature.dtype == "int64" or feature.binary or may_be_count


def _within(feature: CardFeature, share: Floats) -> Floats:
    (low, high), share = _limits(feature), share.clip(0, 1)
    if _may_be_whole(feature):
        return np.minimum(np.floor(low + share * (min(high - low, 2**40) + 1)), high)
    # A little inside: a range ends at a rounded percentile, which may be exactly where a step changes its mind.
    values = low + (0.00137 + 0.99709 * share) * (high - low)
    return np.array([float(f"{value:.9g}") for value in values])


def _records(modality: CardModality, tables: Sequence[Floats]) -> Records:
    *columns, count = np.concatenate(tables).T
    named = {f.name: column.astype(f.dtype) for f, column in zip(modality.features, columns, strict=True)}
    index = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    return Records(len(tables), index, named, count.astype(np.int64))
