"""Percentiles for a card, which may hold no one patient's reading."""

from collections.abc import Sequence

import numpy as np

from nodulekit.schema.features import Floats, Ints
from nodulekit.steps import MIN_PATIENTS

UPWARD, AROUND, DOWNWARD = (0, 1, 2), (-1, 0, 1), (0, -1, -2)


def last_ranks(ordered: Floats) -> Ints:
    """Where each sorted column's values end, and its NaNs begin."""
    return np.asarray(np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0))


def pooled(ordered: Floats, rank: Ints, neighbours: Sequence[int]) -> Floats:
    """Each sorted column's value at a rank if enough patients share it; else the mean of it and its neighbours."""
    columns, last = np.arange(ordered.shape[1]), last_ranks(ordered)
    own = ordered[rank, columns]
    mean = np.mean([ordered[np.clip(rank + step, 0, last), columns] for step in neighbours], axis=0)
    return np.where((ordered == own).sum(axis=0) >= MIN_PATIENTS, own, mean)


def inner_range(ordered: Floats, tail: float) -> tuple[Floats, Floats]:
    """Each sorted column's range without this share, and at least a few patients, at each end."""
    last = last_ranks(ordered)
    inward = np.minimum(np.maximum((last * tail).astype(np.int64), MIN_PATIENTS - 1), last // 2)
    ends = pooled(ordered, inward, UPWARD), pooled(ordered, last - inward, DOWNWARD)
    return np.minimum(*ends), np.maximum(*ends)


def rounded(values: Floats, scale: Floats, direction: np.ufunc) -> Floats:
    """To two significant digits of `scale`."""
    step = 10 ** (np.floor(np.log10(np.where(scale > 1e-300, scale, 1))) - 1)
    return np.array([float(f"{value:.13g}") for value in direction(values / step) * step])
