"""Whole columns of delimited text, taken apart at once: a loop over records is several times too slow."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view


def distinct(column: Any) -> tuple[Any, list[str]]:
    """Each row's position in a column's distinct texts, and those texts."""
    encoded = (column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def per_text(column: Any, function: Callable[[str], Any], dtype: type = np.bool_) -> Any:
    """`function` of each row's text, called once per distinct text."""
    codes, texts = distinct(column)
    return np.array([function(text) for text in texts], dtype)[codes]


def map_text(column: Any, function: Callable[[str], str]) -> pa.Array:
    """As `per_text`, for a function that gives text."""
    codes, texts = distinct(column)
    return pa.array([function(text) for text in texts], pa.string()).take(codes)


def as_numbers(texts: pa.Array) -> Any:
    """NaN for VCF's missing value. Raises `ValueError` on anything else that is no number."""
    missing = pc.is_in(texts, pa.array(["", "."]))
    return pc.cast(pc.if_else(missing, None, texts), pa.float64()).to_numpy(zero_copy_only=False)


class Spans(NamedTuple):
    """Stretches of one buffer, in order. Nothing is copied until it is wanted as `text`."""

    data: Any
    starts: Any
    ends: Any

    @classmethod
    def of(cls, column: pa.Array) -> "Spans":
        _, offsets, data = column.buffers()
        bounds = np.frombuffer(offsets, np.int32)[column.offset :][: len(column) + 1]
        return cls(np.frombuffer(data or b"", np.uint8), bounds[:-1], bounds[1:])

    def take(self, rows: Any) -> "Spans":
        return Spans(self.data, self.starts[rows], self.ends[rows])

    def text(self) -> pa.Array:
        """Raises `ValueError` if it is not UTF-8."""
        bounds = np.zeros(2 * len(self.starts) + 1, np.int32)
        bounds[1::2], bounds[2::2] = self.starts, self.ends
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(self.data)]
        gaps_and_spans = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)
        return gaps_and_spans.take(np.arange(1, len(bounds), 2)).cast(pa.string())


class Fields:
    """Each row of some text, split at a separator."""

    def __init__(self, whole: Spans | pa.Array, separator: str) -> None:
        self._whole = whole = whole if isinstance(whole, Spans) else Spans.of(whole)
        is_cut = np.empty(len(whole.data) + 1, np.bool_)
        np.equal(whole.data, ord(separator), out=is_cut[:-1])
        is_cut[-1] = True  # the end of the data closes the last part
        self._cuts = np.flatnonzero(is_cut)
        self._first_cut = np.searchsorted(self._cuts, whole.starts)
        self.sizes = np.searchsorted(self._cuts, whole.ends) - self._first_cut + 1
        self.starts = np.cumsum(self.sizes) - self.sizes
        self._keyed: dict[str, tuple[Any, Spans]] = {}

    @cached_property
    def rows(self) -> Any:
        """The row of each of the `parts`; a row's first is at `starts`."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def parts(self) -> Spans:
        return self.spans(np.arange(len(self.rows)) - self.starts[self.rows], self.rows)

    @cached_property
    def flat(self) -> pa.Array:
        return self.parts.text()

    def spans(self, position: Any, rows: Any = slice(None)) -> Spans:
        """Each row's part at this position; empty where that is negative or past its end."""
        data, first, last = self._whole.take(rows)
        cut, absent = self._first_cut[rows] + position, (position < 0) | (position >= self.sizes[rows])
        starts = np.where(position == 0, first, self._cuts.take(cut - 1, mode="clip") + 1)
        ends = np.minimum(self._cuts.take(cut, mode="clip"), last)
        return Spans(data, np.where(absent, last, starts), np.where(absent, last, ends))

    def at(self, position: Any, rows: Any = slice(None)) -> pa.Array:
        return self.spans(position, rows).text()

    @cached_property
    def _initials(self) -> Any:
        data, starts, _ = self.parts
        return data.take(starts, mode="clip") if len(data) else np.zeros(len(starts), np.uint8)

    def values_of(self, key: str) -> tuple[Any, Spans]:
        """What follows every `key=`, and the row of each."""
        if key not in self._keyed:
            self._keyed[key] = self._find(key)
        return self._keyed[key]

    def _find(self, key: str) -> tuple[Any, Spans]:
        (data, starts, ends), prefix = self.parts, f"{key}=".encode()
        found = np.flatnonzero(self._initials == prefix[0])
        found = found[ends[found] - starts[found] >= len(prefix)]
        if len(found):
            from_each_byte = sliding_window_view(data, len(prefix)).view(f"V{len(prefix)}")[:, 0]
            found = found[from_each_byte[starts[found]].view(f"S{len(prefix)}") == prefix]
        return self.rows[found], Spans(data, starts[found] + len(prefix), ends[found])

    def has(self, key: str) -> bool:
        return bool(len(self.values_of(key)[0]))

    def value_of(self, key: str) -> Spans:
        """What follows `key=` in each row; empty if it has no such part."""
        rows, values = self.values_of(key)
        first, last = self._whole.ends.copy(), self._whole.ends.copy()
        first[rows], last[rows] = values.starts, values.ends
        return Spans(values.data, first, last)
