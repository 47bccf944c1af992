"""A vendor's matrix of features by samples, described as data, and what that makes of each column."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nodulekit.errors import InputError, listed
from nodulekit.tables.names import name_key

Meaning = Literal["value", "missing", "undetected"]


@dataclass(frozen=True)
class MatrixLayout:
    """How one program writes a row per feature and a column per sample.

    Headers are compared regardless of letter case and spacing. A pattern must match a whole header or cell, and
    ignores letter case.
    """

    name: str
    """For messages, such as `MaxQuant's protein groups`."""
    ids: tuple[str, ...] = ()
    """Headers that name the features; a row takes the first that it fills. With none, the first column does."""
    requires: tuple[str, ...] = ()
    """Patterns that some header must match, besides one of `ids`, for a file to be recognised."""
    samples: tuple[str, ...] = ("(.+)",)
    """Patterns for a sample's header, whose group is its id. The first that matches any header is used."""
    annotations: Mapping[str, str] = field(default_factory=dict)
    """The header of each fact about a feature that is kept, by the key to keep it under."""
    ignored: str | None = None
    """A pattern for other headers that are no samples."""
    companions: Mapping[str, str] = field(default_factory=dict)
    """Patterns for further numbers per sample, such as detection p-values, by key.

    The group is the sample's id. With no group, the column belongs to the nearest sample on its left.
    """
    marks: Mapping[str, str] = field(default_factory=dict)
    """By header, a pattern for the cells that mark a decoy or contaminant. Those rows are left out."""
    sample_rows: str | None = None
    """A pattern for the ids of rows that describe the samples, such as `Label`."""
    zero: Meaning = "value"
    empty: Literal["missing", "undetected"] = "missing"
    """An undetected value is NaN, and censored from below."""
    undetected_words: str | None = None
    """A pattern for cells that also mean undetected, such as `ND`."""
    unit: str | None = None
    scale: Literal["linear", "log2"] = "linear"
    short_rows: bool = False
    """Whether the program drops the empty cells at the end of a row. Otherwise a short row is refused."""

    def fits(self, header: Sequence[str]) -> bool:
        has_id = not set(map(name_key, self.ids)).isdisjoint(map(name_key, header))
        return has_id and all(any(matches(pattern, name) for name in header) for pattern in self.requires)


class Roles(NamedTuple):
    """The positions of a file's columns, by what they hold."""

    ids: list[int]
    annotations: dict[str, int]
    marks: dict[int, str]
    samples: dict[int, str]
    companions: dict[str, dict[str, int]]
    """By key, then by sample."""

    @property
    def measured(self) -> list[int]:
        return [*self.samples, *(at for own in self.companions.values() for at in own.values())]

    @property
    def used(self) -> list[int]:
        return sorted({*self.ids, *self.annotations.values(), *self.marks, *self.measured})


def matches(pattern: str | None, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.IGNORECASE) if pattern else None


def column_roles(header: Sequence[str], first_column: int, layout: MatrixLayout, source: str) -> Roles:
    positions: dict[str, int] = {}
    for at, name in enumerate(header):
        positions.setdefault(name_key(name), at)
    ids = [positions[key] for key in map(name_key, layout.ids) if key in positions] if layout.ids else [first_column]
    if not ids:
        raise InputError(f"{source}: has no {layout.ids[0]!r} column, as {layout.name} should; export it again")
    annotations = {
        key: positions[name_key(name)] for key, name in layout.annotations.items() if name_key(name) in positions
    }
    marks = {positions[name_key(name)]: mark for name, mark in layout.marks.items() if name_key(name) in positions}
    described = {name_key(header[at]) for at in (*ids, *annotations.values(), *marks)}
    free = {
        at: name
        for at, name in enumerate(header)
        if name and name_key(name) not in described and not matches(layout.ignored, name)
    }
    beside = {
        key: {at: match for at, name in free.items() if (match := matches(pattern, name))}
        for key, pattern in layout.companions.items()
    }
    free = {at: name for at, name in free.items() if not any(at in found for found in beside.values())}
    samples = _samples(free, layout, source)
    companions = {key: _owners(found, samples) for key, found in beside.items() if found}
    return Roles(ids, annotations, marks, samples, companions)


def _samples(free: Mapping[int, str], layout: MatrixLayout, source: str) -> dict[int, str]:
    for pattern in layout.samples:
        samples = {at: match[1].strip() for at, name in free.items() if (match := matches(pattern, name))}
        if repeated := [name for name, count in Counter(samples.values()).items() if count > 1]:
            raise InputError(f"{source}: duplicate sample {listed(repeated)}; give each column a name of its own")
        if samples:
            return samples
    raise InputError(f"{source}: is {layout.name} with no column of a sample's values; export those too")


def _owners(found: Mapping[int, re.Match[str]], samples: Mapping[int, str]) -> dict[str, int]:
    """The position of each sample's companion column."""
    owners = {}
    for at, match in found.items():
        if match.lastindex:
            owners[match[match.lastindex].strip()] = at
        elif on_the_left := [position for position in samples if position < at]:
            owners[samples[on_the_left[-1]]] = at
    return owners
