"""Which columns, and which ids, of two tables are the same."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nodulekit.schema.features import Feature, Ints
from nodulekit.tables.names import name_key, whole
from nodulekit.tables.units import split_unit


def match_columns(wanted: Sequence[Feature], offered: Sequence[Feature]) -> list[list[int]]:
    """For each wanted column, its candidates: by exact name, else by name however spelt, concept, or bare name."""
    keys = (
        lambda column: column.name,
        lambda column: name_key(column.name),
        lambda column: column.concept,
        lambda column: name_key(split_unit(column.name)[0]),
    )
    matches: list[list[int]] = [[] for _ in wanted]
    free = list(range(len(offered)))
    for key in keys:
        if all(matches):
            break
        index: dict[str | None, list[int]] = {}
        for at in free:
            index.setdefault(key(offered[at]), []).append(at)
        index.pop(None, None)
        matches = [found or index.get(key(column), []) for found, column in zip(matches, wanted, strict=True)]
        used = {at for found in matches for at in found}
        free = [at for at in free if at not in used]
    return matches


def match_ids(wanted: Sequence[str], offered: Sequence[str]) -> Ints:
    """The position in `offered` of each wanted id, or -1. Letter case is ignored where that is unambiguous."""
    if wanted == offered:
        return np.arange(len(wanted))
    positions = {key: at for at, key in enumerate(offered)}
    rows = np.array([positions.get(key, -1) for key in wanted], np.int64)
    if (rows < 0).any():
        spare = [(whole(key).casefold(), positions[key]) for key in positions.keys() - set(wanted)]
        lacking = Counter(whole(key).casefold() for key in set(wanted) - positions.keys())
        counts = Counter(key for key, _ in spare)
        loose = {key: at for key, at in spare if counts[key] == 1 and lacking[key] == 1}
        for row in np.flatnonzero(rows < 0).tolist() if loose else ():
            rows[row] = loose.get(whole(wanted[row]).casefold(), -1)
    return rows
