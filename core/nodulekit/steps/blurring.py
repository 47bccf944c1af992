"""Medians, quantiles and splits for a scorer, moved off the patients' readings that they would give away."""

from collections.abc import Sequence

import numpy as np

from nodulekit.schema.features import Floats, Ints
from nodulekit.steps.contract import MIN_PATIENTS

_OFF_ROUND = np.pi / 100
"""Keeps the grid off the round numbers, where readings would often land exactly."""


def blurred_quantiles(X: Floats, patient: Ints, shares: Sequence[float]) -> Floats:
    """Each column's quantiles, a row per share, in a form that gives away no patient's reading.

    A patient counts once. A quantile that `MIN_PATIENTS` patients share is exact; any other moves by a few patients
    at most. A column that fewer patients have gives NaN.

    >>> blurred_quantiles(np.array([[1.0], [2], [2], [2], [9]]), np.arange(5), [0.5])
    array([[2.]])
    """
    readings = Readings(X, patient)
    return readings.blurred(readings.quantiles(np.array(shares)))


class Readings:
    """Each column's values in order, one per patient."""

    def __init__(self, X: Floats, patient: Ints) -> None:
        no_one = np.full(X.shape[1], np.nan)
        self._ordered = np.sort(np.vstack([_mean_per_patient(X, patient), no_one]), axis=0)
        self._patients = (~np.isnan(self._ordered)).sum(axis=0)

    def quantiles(self, shares: Floats) -> Floats:
        places = shares[:, None] * (self._patients - 1)
        lower, upper = self._at(np.floor(places).astype(np.int64)), self._at(np.ceil(places).astype(np.int64))
        return np.where(self._patients >= MIN_PATIENTS, lower + (upper - lower) * (places % 1), np.nan)

    def knots(self) -> list[Floats]:
        """For each column, the places where it may be split, in order and ending in infinity."""
        lower, upper = self._ordered[:-1], self._ordered[1:]
        knots = self.blurred(np.where(lower < upper, (lower + upper) / 2, np.nan))
        return [np.append(np.unique(own[~np.isnan(own)]), np.inf) for own in knots.T]

    def blurred(self, values: Floats) -> Floats:
        """Rows of values, each on a grid coarser than the readings around it, unless enough patients share it."""
        end = np.empty(values.shape, np.int64)
        for column, ordered in enumerate(self._ordered.T):
            end[:, column] = ordered.searchsorted(values[:, column], "right")
        low, high = self._at(end - MIN_PATIENTS), self._at(end + MIN_PATIENTS - 1)
        is_shared = (end >= MIN_PATIENTS) & (low == values)
        with np.errstate(divide="ignore", invalid="ignore"):
            step = 2.0 ** np.floor(np.log2((high - low) / 2))
            moved = (np.rint(values / step) + _OFF_ROUND) * step
        # It must not pass a whole block of tied readings.
        moved = np.select([moved >= high, moved < low], [moved - step, moved + step], moved)
        return np.where(is_shared | np.isnan(moved), values, moved)

    def _at(self, ranks: Ints) -> Floats:
        return np.take_along_axis(self._ordered, np.clip(ranks, 0, np.maximum(self._patients - 1, 0)), axis=0)


def _mean_per_patient(X: Floats, patient: Ints) -> Floats:
    order = np.argsort(patient, kind="stable")
    starts = np.unique(patient[order], return_index=True)[1]
    if len(starts) == len(X):
        return X
    rows = X[order]
    with np.errstate(invalid="ignore"):  # a patient may lack a column
        return np.asarray(np.add.reduceat(np.nan_to_num(rows), starts) / np.add.reduceat(~np.isnan(rows), starts))
