"""A plate's readings, one for each well and analyte, as one value for each sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nodulekit import Feature, Features, Finding
from nodulekit.schema import Floats, Ints
from nodulekit.tables import Numbers, Table

MOST_FOLD_BETWEEN_REPLICATES = 2


class Readings(NamedTuple):
    sample: Ints
    analyte: Ints
    values: Floats
    censoring: NDArray[np.int8]


def cell_numbers(cells: pa.Array) -> Numbers:
    """A block's cells, row after row, as numbers. No infinity passes."""
    numbers = Table("", {"cells": cells}, np.arange(len(cells))).numbers("cells")
    for at in np.flatnonzero(np.isinf(numbers.values)).tolist():
        numbers.values[at], numbers.unread[at] = np.nan, "is infinite; correct it or leave the cell empty"
    return numbers


def mean_of_replicates(ids: Sequence[str], columns: tuple[Feature, ...], readings: Readings) -> Features:
    """A sample is flagged where its wells disagree, or lie beyond a limit and have no number."""
    shape = len(ids), len(columns)
    cells = np.ravel_multi_index((readings.sample, readings.analyte), shape)
    is_known = ~np.isnan(readings.values)

    def per_cell(weights: np.ndarray) -> Floats:
        return np.asarray(np.bincount(cells, weights, shape[0] * shape[1]), float).reshape(shape)

    counts = per_cell(is_known)
    means = np.divide(per_cell(np.nan_to_num(readings.values)), counts, out=np.full(shape, np.nan), where=counts > 0)
    censoring = np.sign(per_cell(readings.censoring)).astype(np.int8)
    lowest, highest = np.full(means.size, np.nan), np.full(means.size, np.nan)
    np.fmin.at(lowest, cells, readings.values)
    np.fmax.at(highest, cells, readings.values)
    all_censored = per_cell(readings.censoring == 0) == 0
    apart = ((highest > MOST_FOLD_BETWEEN_REPLICATES * lowest) & (highest > 0)).reshape(shape) & ~all_censored
    troubles = {
        "replicates-disagree": ("the wells of {feature} differ more than twofold; run it again", apart),
        "below-unstated-limit": ("{feature} is below a limit that is not stated", np.isnan(means) & (censoring < 0)),
        "above-unstated-limit": ("{feature} is above a limit that is not stated", np.isnan(means) & (censoring > 0)),
    }
    findings = [
        Finding(ids[row], why, columns[at].name, code=code)
        for code, (why, where) in troubles.items()
        for row, at in np.argwhere(where).tolist()
    ]
    return Features(ids, columns, means, censoring if censoring.any() else None, findings)
