"""Finds rows that repeat a block of values too exactly for chance, as one patient's nodules repeat a blood result.

Which columns describe the patient is not known. The most alike pairs of rows suggest a block, and it is believed
only if far more rows share it than would if its columns were independent.
"""

import math
from typing import NamedTuple

import numpy as np

from nodulekit.schema.features import Bools, Floats, Ints

MOST_ROWS_OF_A_PATIENT = 20
"""More rows with the same values are a batch, or were filled with a default."""
_MOST_SCANNED = 2000
_MOST_COLUMNS = 60
_MOST_PAIRS = 100_000
_MOST_TRIES = 3
_FINE_LEVELS = 10
_SHARE_OF_A_FLOOR = 0.1
"""A measured value that is this common, such as 0, stands for "none found". Such values come together."""
_MOST_COARSE = 3
"""Answers such as yes and no hang together in ways that a correlation misses, so only a few count as evidence."""
_LEAST_OWN_VARIANCE = 0.25
_CHANCE_OF_A_TWIN = 0.05
_LEAST_EXCESS = 20
_SIGNIFICANCE = 1e-6


class Repeat(NamedTuple):
    columns: Ints
    """The block."""
    first: Ints
    """For each row, the first row that has the same values in the block."""


def find_repeat(values: Floats) -> Repeat | None:
    """A block of columns that rows repeat. An empty cell matches an empty cell, and is no evidence."""
    chosen = _columns_with_ties(values)
    if len(chosen) < 2:
        return None
    values = values[:, chosen]
    codes, surprise = _coded(values)
    left, right = _alike_pairs(codes, surprise)
    agree = codes[left] == codes[right]
    evidence = (surprise[left] * agree).sum(axis=1)
    for _ in range(_MOST_TRIES):
        if not len(evidence) or evidence.max() <= math.log(len(values)):
            break
        strongest = evidence >= 0.75 * evidence.max()
        block = np.flatnonzero(agree[strongest].mean(axis=0) >= 0.9)
        first = _sharing(block, values, codes, surprise)
        if first is not None:
            return Repeat(np.sort(chosen[block]), first)
        evidence[strongest] = 0
    return None


def _columns_with_ties(values: Floats) -> Ints:
    """Those in which a few rows share a value, finest first."""
    scanned = np.arange(0, values.shape[1], max(1, values.shape[1] // _MOST_SCANNED))
    levels, in_small_ties = {}, {}
    for at in scanned.tolist():
        counts = np.unique(values[~np.isnan(values[:, at]), at], return_counts=True)[1]
        if len(counts) > 1 and counts.max() > 1:
            levels[at] = len(counts)
            in_small_ties[at] = counts[(counts > 1) & (counts <= MOST_ROWS_OF_A_PATIENT)].sum()
    kept = sorted(levels, key=lambda at: -in_small_ties[at])[:_MOST_COLUMNS]
    return np.array(sorted(kept, key=lambda at: -levels[at]), np.int64)


def _coded(values: Floats) -> tuple[Ints, Floats]:
    """Each cell's position among its column's values, and minus the log of the share of filled cells that have it."""
    codes, surprise = np.empty(values.shape, np.int64), np.empty(values.shape)
    for at, column in enumerate(values.T):
        _, codes[:, at], counts = np.unique(column, return_inverse=True, return_counts=True)
        filled = ~np.isnan(column)
        share = np.where(filled, counts[codes[:, at]] / filled.sum(), 1)
        is_floor = (share > _SHARE_OF_A_FLOOR) & (len(counts) > _FINE_LEVELS)
        surprise[:, at] = np.where(is_floor, 0, -np.log(share))
    return codes, surprise


def _alike_pairs(codes: Ints, surprise: Floats) -> tuple[Ints, Ints]:
    """Pairs of rows that agree in two columns of about the same fineness. Comparing all pairs would be slow."""
    rows, width = codes.shape
    found = []
    for one in range(width):
        for other in range(one + 1, min(one + 5, width)):
            key = codes[:, one] * rows + codes[:, other]
            order = np.argsort(key, kind="stable")
            left, right = order[:-1], order[1:]
            agree = (key[left] == key[right]) & (surprise[left, one] > 0)
            found.append(left[agree] * rows + right[agree])
    pairs, times_found = np.unique(np.concatenate(found), return_counts=True)
    pairs = pairs[np.argsort(-times_found, kind="stable")[:_MOST_PAIRS]]
    return pairs // rows, pairs % rows


def _sharing(block: Ints, values: Floats, codes: Ints, surprise: Floats) -> Ints | None:
    """Each row's first twin in the block; None if chance could explain the twins."""
    telling = _independent(block, values, codes)
    if not telling:
        return None
    rows = np.arange(len(codes))
    _, starts, group, sizes = np.unique(
        codes[:, block], axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    group = group.ravel()
    twins_by_chance = len(rows) * np.exp(-surprise[:, telling].sum(axis=1))
    distinctive = twins_by_chance < _CHANCE_OF_A_TWIN
    in_crowd = distinctive & (sizes[group] > MOST_ROWS_OF_A_PATIENT)
    first = np.where(distinctive & ~in_crowd, starts[group], rows)
    observed, expected = int((first != rows).sum()), float(twins_by_chance[distinctive].sum()) / 2
    if observed <= in_crowd.sum() or not _is_beyond_chance(observed, expected, math.comb(codes.shape[1], len(block))):
        return None
    # Once the block is known to be a patient's, less distinctive values are enough.
    return np.where((twins_by_chance < 1) & (sizes[group] <= MOST_ROWS_OF_A_PATIENT), starts[group], rows)


def _is_beyond_chance(observed: int, expected: float, blocks_possible: int) -> bool:
    """By Chernoff's bound on a Poisson count, allowing for the block having been chosen from the data."""
    if observed < _LEAST_EXCESS * expected:
        return False
    log_p = observed * (1 + math.log(max(expected, 1e-300) / observed))
    return log_p + math.log(blocks_possible) < math.log(_SIGNIFICANCE)


def _independent(block: Ints, values: Floats, codes: Ints) -> list[int]:
    """The columns whose ranks the others do not predict, as height and weight do a BMI; none unless two are fine."""
    fine: list[int] = []
    coarse: list[int] = []
    basis: list[Floats] = []
    for at in block.tolist():
        own = _ranks(codes[:, at], ~np.isnan(values[:, at]))
        for earlier in basis:
            own -= (own @ earlier) * earlier
        if own @ own >= _LEAST_OWN_VARIANCE:
            basis.append(own / np.linalg.norm(own))
            (fine if codes[:, at].max() >= _FINE_LEVELS else coarse).append(at)
    return fine + coarse[:_MOST_COARSE] if len(fine) >= 2 else []


def _ranks(codes: Ints, filled: Bools) -> Floats:
    """Mid-ranks, centred and of length 1, with 0 for an empty cell."""
    counts = np.bincount(codes)
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    centred = np.where(filled, ranks - ranks[filled].mean(), 0)
    return np.asarray(centred / np.linalg.norm(centred))
