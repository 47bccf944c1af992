"""One order of rows and columns, so that a step's random draws fall on the same ones however they arrive."""

import zlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from spox import Var

from nodulekit.export.graph import columns
from nodulekit.schema.features import Feature, Floats, Ints
from nodulekit.steps.contract import Context
from nodulekit.tables.names import name_key


@dataclass(frozen=True)
class CanonicalOrder:
    """Columns by name, and rows by patient. A step fits on what `arrange` gives, and sorts each new X's columns."""

    rows: Ints
    columns: Ints

    @classmethod
    def of(cls, X: Floats, y: Ints, context: Context) -> Self:
        names = [(name_key(feature.name), feature.name) for feature in context.features]
        by_name = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
        # A checksum orders a patient's nodules, since their values would always put the smallest first.
        checksums = np.zeros(len(y), np.int64)
        for row in np.flatnonzero(np.bincount(context.patient)[context.patient] > 1):
            checksums[row] = zlib.crc32(np.nan_to_num(X[row, by_name], nan=np.inf).astype("<f4").tobytes())
        return cls(np.lexsort((y, checksums, context.patient)), by_name)

    def arrange(self, X: Floats, y: Ints, context: Context) -> tuple[Floats, Ints, Context]:
        """The training data in this order."""
        context = context.take(self.rows)
        censoring = None if context.censoring is None else context.censoring[:, self.columns]
        as_measured = None if context.as_measured is None else self.sort_columns(context.as_measured)
        features = self.sort_features(context.features)
        context = replace(context, features=features, censoring=censoring, as_measured=as_measured)
        return self.sort_columns(X if _is_sorted(self.rows) else X[self.rows]), y[self.rows], context

    def sort_columns(self, X: Floats) -> Floats:
        return X if _is_sorted(self.columns) else X.take(self.columns, axis=1)

    def sort_features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        return tuple(features[at] for at in self.columns)

    def to_onnx(self, x: Var) -> Var:
        """As `sort_columns`."""
        return x if _is_sorted(self.columns) else columns(x, self.columns)

    def restore_rows(self, per_row: NDArray[Any]) -> NDArray[Any]:
        return per_row[np.argsort(self.rows)]

    def restore_columns(self, per_column: NDArray[Any]) -> NDArray[Any]:
        return per_column[np.argsort(self.columns)]


def _is_sorted(order: Ints) -> bool:
    """Training mostly gives this order already, and a large X is then not copied."""
    return bool((np.diff(order) > 0).all())
