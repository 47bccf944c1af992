"""Any column as its rank in training, in a few dozen levels, so that no model need care about scale or outliers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from spox import Var

from nodulekit.export import const, op
from nodulekit.jit import compiled
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.steps import MIN_PATIENTS

Levels = NDArray[np.uint8]

INTERVALS = 64
TOP = 64
"""Levels run from 0 to this."""
MIDDLE = TOP // 2
"""The level of a missing value."""
_OFF_ROUND = np.pi / 100
"""Keeps a knot off the round numbers, where readings would often land exactly."""


@compiled()
def _knot_before(values: Floats, end: int) -> float:
    """A point near the gap before this sorted value, on a grid too coarse to give away any reading around it."""
    low, high = values[end - MIN_PATIENTS], values[end + MIN_PATIENTS - 1]
    step = 2.0 ** np.floor(np.log2((high - low) / 2))
    knot = (np.rint((values[end - 1] + values[end]) / 2 / step) + _OFF_ROUND) * step
    return float(knot - step if knot >= high else knot + step if knot < low else knot)


@compiled()
def _place_knots(ordered: Floats, knots: Floats, levels: Levels) -> None:
    """Cut each sorted row into intervals of about equal count, never within a tie, and give each its mid-rank."""
    for column in range(len(ordered)):
        values = ordered[column]
        size = len(values)
        while size and np.isnan(values[size - 1]):
            size -= 1
        wanted = max(MIN_PATIENTS, size // (INTERVALS - 4) + 1)
        interval, start = 0, 0
        for end in range(MIN_PATIENTS, size - MIN_PATIENTS + 1):
            if values[end] == values[end - 1] or end - start < MIN_PATIENTS or interval == INTERVALS - 1:
                continue
            long_tie_follows = values[end] == values[min(end + wanted, size) - 1]
            if end - start < wanted and not long_tie_follows:
                continue
            knot = _knot_before(values, end)
            cut = end - MIN_PATIENTS
            while cut < size and not values[cut] > knot:
                cut += 1
            if min(cut - start, size - cut) >= MIN_PATIENTS:
                levels[column, interval] = int(TOP * (start + cut) / (2 * size) + 0.5)
                interval, start = interval + 1, cut
                knots[column, interval] = knot
        if size:
            levels[column, interval] = int(TOP * (start + size) / (2 * size) + 0.5)


@compiled()
def _look_up(by_column: Floats, knots: Floats, levels: Levels, found: Levels) -> None:
    for column in range(len(by_column)):
        for row in range(by_column.shape[1]):
            value, interval, step = by_column[column, row], 0, INTERVALS // 2
            while step:
                interval += step * (value > knots[column, interval + step])
                step //= 2
            found[column, row] = MIDDLE if np.isnan(value) else levels[column, interval]


@dataclass(frozen=True)
class Ranks:
    knots: Floats
    """Per column, each interval's lower end."""
    levels: Levels

    @classmethod
    def fit(cls, X: Floats, patient: Ints) -> Self:
        one_per_patient = X[np.unique(patient, return_index=True)[1]]
        knots = np.full((X.shape[1], INTERVALS), np.inf)
        levels = np.full(knots.shape, MIDDLE, np.uint8)
        _place_knots(np.sort(np.ascontiguousarray(one_per_patient.T), axis=1), knots, levels)
        return cls(knots, levels)

    def __call__(self, X: Floats) -> Levels:
        """Levels of shape [F, N]: the tree kernels read a column at a time."""
        found = np.empty(X.shape[::-1], np.uint8)
        _look_up(np.array(X.T, order="C"), self.knots, self.levels, found)
        return found

    def needed_inputs(self) -> Bools:
        """A column with no knot has one level, whatever its value."""
        return np.asarray(np.isfinite(self.knots).any(axis=1))

    def to_onnx(self, x: Var) -> Var:
        """Levels as int32[N, F], by a binary search in all columns at once."""
        width = max(1 << int(np.isfinite(self.knots).sum(axis=1).max()).bit_length(), 2)
        knots = const(self.knots[:, :width].ravel())
        first, middle = np.arange(len(self.knots)) * width, width // 2
        is_upper = op.greater(x, const(self.knots[:, middle]))
        interval = op.where(is_upper, const(first + middle, np.int32), const(first, np.int32))
        for step in middle >> np.arange(1, middle.bit_length()):
            higher = op.add(interval, const(step, np.int32))
            interval = op.where(op.greater(x, op.gather(knots, higher)), higher, interval)
        levels = op.gather(const(self.levels[:, :width].ravel(), np.int32), interval)
        return op.where(op.isnan(x), const(MIDDLE, np.int32), levels)
