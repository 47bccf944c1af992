"""Keeps an empty cell from being evidence.

A model can tell a gap from a value: trees split at its rank, or at the constant that fills it. So models are fitted
on rows in which each column is empty equally often in both classes, and learn that a gap says nothing.
"""

import numpy as np

from nodulekit.schema.features import Floats, Ints
from nodulekit.steps import MIN_PATIENTS


def with_even_gaps(X: Floats, y: Ints, patient: Ints, seed: int) -> Floats:
    """In each column, the class with fewer gaps loses values at random until it has the other's share of gaps.

    No value is invented. X itself is returned if it has no gap.
    """
    gaps = np.isnan(X)
    if not gaps.any():
        return X
    even, rng = X.copy(), np.random.default_rng(seed)
    for label in (0, 1):
        own, others = np.flatnonzero(y == label), np.flatnonzero(y != label)
        to_blank = np.rint(gaps[others].mean(axis=0) * len(own)).astype(np.int64) - gaps[own].sum(axis=0)
        # Each row first loses the cells that its match in the other class lacks, so that whole patterns agree too.
        rows, matches = rng.permutation(own), np.resize(rng.permutation(others), len(own))
        for column in np.flatnonzero(to_blank > 0):
            in_turn = rows[np.argsort(~gaps[matches, column], kind="stable")]
            filled = in_turn[~gaps[in_turn, column]]
            even[filled[: to_blank[column]], column] = np.nan
    # The mean of what is left must not be one patient's reading.
    for column in np.flatnonzero((np.isnan(even) != gaps).any(axis=0)):
        if len(np.unique(patient[~np.isnan(even[:, column])])) < MIN_PATIENTS:
            even[:, column] = np.nan
    return even
