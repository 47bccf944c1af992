"""Tells a reader which scorer's columns it is reading for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from nodulekit.schema.features import Feature

_wanted: ContextVar[tuple[Feature, ...] | None] = ContextVar("wanted", default=None)


def wanted_columns() -> tuple[Feature, ...] | None:
    """While files are read for a scorer, its features and conditions of this modality; otherwise None.

    An extractor may leave out all other columns. A reader must understand these as they are described here,
    and never by what the other rows of a file hold.
    """
    return _wanted.get()


@contextmanager
def reading_for(columns: tuple[Feature, ...] | None) -> Iterator[None]:
    token = _wanted.set(columns)
    try:
        yield
    finally:
        _wanted.reset(token)
