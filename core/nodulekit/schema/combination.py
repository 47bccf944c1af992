"""Some of a scorer's modalities, as one number."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np

from nodulekit.schema.features import Bools, Ints


class Combination(int):
    """Bit k is set if the k-th modality is present. Its entry in a card's `thresholds` is the number minus one."""

    @classmethod
    def of(cls, names: Iterable[str], modalities: Iterable[str]) -> Self:
        chosen = set(names)
        return cls(sum(1 << position for position, name in enumerate(modalities) if name in chosen))

    @classmethod
    def every(cls, modalities: int) -> Iterator[Self]:
        """All but the empty one, in the order of a card's `thresholds`."""
        return map(cls, range(1, 1 << modalities))

    @property
    def positions(self) -> list[int]:
        return [position for position in range(self.bit_length()) if self.has(position)]

    def names(self, modalities: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for position, name in enumerate(modalities) if self.has(position))

    def has(self, position: int) -> bool:
        return bool(self >> position & 1)

    def plus(self, position: int) -> Self:
        return type(self)(self | 1 << position)

    def minus(self, position: int) -> Self:
        return type(self)(self & ~(1 << position))

    def is_within(self, others: Ints) -> Bools:
        """Which of these combinations have at least its modalities."""
        return np.asarray(others & int(self) == int(self))

    def parts(self) -> Ints:
        """The combinations that have none but its modalities: the empty one, itself, and all between."""
        candidates = np.arange(self + 1)
        return np.asarray(candidates[candidates & int(self) == candidates])


def combinations_of(present: Sequence[Bools]) -> Ints:
    """Each row's combination, from each modality's presence."""
    return np.asarray(np.column_stack(present) @ (1 << np.arange(len(present))))
