"""What a step uses to write itself: spox's opset 21 as `op`, a few shorthands, and the graph's guards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import spox.opset.ai.onnx.ml.v5 as ml
import spox.opset.ai.onnx.v21
from numpy.typing import ArrayLike, DTypeLike
from spox import Tensor, Var, argument

from nodulekit.schema.card import Guard
from nodulekit.schema.findings import UNSPECIFIED

op = spox.opset.ai.onnx.v21


def const(value: ArrayLike, dtype: DTypeLike = np.float64) -> Var:
    return op.constant(value=np.array(value, dtype))


def columns(x: Var, indices: ArrayLike) -> Var:
    """`x[:, indices]`."""
    return op.gather(x, const(indices, np.int64), axis=1)


def stack_columns(vectors: Sequence[Var]) -> Var:
    """Vectors of shape [N], side by side."""
    return op.concat([op.unsqueeze(vector, const([1], np.int64)) for vector in vectors], axis=1)


def linear(x: Var, weights: ArrayLike, intercept: ArrayLike = 0.0) -> Var:
    """`x @ weights + intercept`; a vector of weights gives shape [N]."""
    if np.ndim(weights) == len(x.unwrap_tensor().shape or ()) == 2:
        return op.gemm(x, const(weights), const(intercept))
    return op.add(op.matmul(x, const(weights)), const(intercept))


def log_odds(risk: Var) -> Var:
    return op.log(op.div(risk, op.sub(const(1), risk)))


def row_sums(x: Var) -> Var:
    return op.reduce_sum(x, const([1], np.int64), keepdims=0)


def count_columns(where: Var) -> Var:
    """int32[N, 1]: how many of a row's values are true."""
    return op.reduce_sum(op.cast(where, to=np.int32), const([1], np.int64), keepdims=1)


def any_column(x: Var) -> Var:
    """bool[N]: whether any of a row's values is true or positive."""
    return op.cast(op.reduce_max(op.cast(x, to=np.int32), const([1], np.int64), keepdims=0), to=np.bool_)


def presence(x: Var) -> Var:
    """1.0 where there is a value, and 0.0 for NaN."""
    return op.cast(op.equal(x, x), to=np.float64)


def fill_missing(x: Var, fill: ArrayLike) -> Var:
    return op.where(op.isnan(x), const(fill), x)


@dataclass(frozen=True)
class RecordVars:
    """A record table in the graph. Each column is within its feature's limits; other samples are refused."""

    samples: Var
    """N, as int64[1]."""
    sample_index: Var
    columns: Mapping[str, Var]
    count: Var


class Check(NamedTuple):
    """A guard, and the nodes that evaluate it."""

    guard: Guard
    found: Var
    """int32[N, 1]: 0, or the number of the offending column."""
    modalities: tuple[str, ...]
    """It counts for rows that have all of these."""
    allowed: int = 0
    """Where `found` counts columns, how many may offend."""
    offending: Var | None = None
    """bool[N, F]: each of the modality's features that is at fault."""


@dataclass(frozen=True)
class Graph:
    """The scorer under construction, as one model sees it."""

    present: Mapping[str, Var]
    """Per modality, bool[N]."""
    modalities: tuple[str, ...] = ()
    """The model's own. Its guards pass rows that lack any of them."""
    checks: list[Check] = field(default_factory=list)
    optional_inputs: dict[str, Var] = field(default_factory=dict)
    conditions: Mapping[str, Var] = field(default_factory=dict)
    """Per modality that has any, double[N, C] in the card's order, with NaN where unknown."""

    def within(self, *modalities: str) -> Self:
        return replace(self, modalities=modalities)

    def flag(self, where: Var, message: str, code: str = UNSPECIFIED) -> None:
        """Flag the rows where a bool[N], or any of a bool[N, F], holds. A flagged row is never `low`.

        If `where` has the modality's own columns, `{feature}` in the message stands for those at fault.
        """
        self._guard("flag", where, message, code)

    def flag_many(self, where: Var, allowed: int, message: str, code: str = UNSPECIFIED, named: bool = False) -> None:
        """Flag the rows where more than `allowed` of a bool[N, F] hold; `named` if those are the modality's columns."""
        guard = self._described("flag", message, code)
        self.checks.append(Check(guard, count_columns(where), self.modalities, allowed, where if named else None))

    def refuse(self, where: Var, message: str, code: str = UNSPECIFIED) -> None:
        """Give those rows no risk. A step must refuse any value that it cannot take."""
        self._guard("refuse", where, message, code)

    def level_of(self, name: Literal["site", "batch"], levels: Sequence[str]) -> Var:
        """The position of each row's site or batch in `levels`, else -1; int64[N], or [1] when it is not fed."""
        key = f"{self.modalities[0]}.batch" if name == "batch" and len(self.modalities) == 1 else name
        if key not in self.optional_inputs:
            self.optional_inputs[key] = argument(Tensor(np.str_, (None,)))
        known = {"": -1} | {str(level): position for position, level in enumerate(levels) if level}
        return ml.label_encoder(
            self.optional_inputs[key],
            keys_strings=list(known),
            values_int64s=list(known.values()),
            default_int64=-1,
        )

    def _guard(self, action: Literal["flag", "refuse"], where: Var, message: str, code: str) -> None:
        found, shape = op.cast(where, to=np.int32), where.unwrap_tensor().shape or ()
        is_named = "{feature}" in message and len(shape) == 2 and len(self.modalities) == 1
        if len(shape) < 2:
            found = op.reshape(found, const([-1, 1], np.int64))
        elif shape[1] != 1:
            if is_named:  # the `findings` output has room for one number, which is the last one's
                found = op.mul(found, const(np.arange(1, int(shape[1] or 0) + 1), np.int32))
            found = op.reduce_max(found, const([1], np.int64), keepdims=1)
        guard = self._described(action, message, code)
        self.checks.append(Check(guard, found, self.modalities, offending=where if is_named else None))

    def _described(self, action: Literal["flag", "refuse"], message: str, code: str) -> Guard:
        modality = self.modalities[0] if len(self.modalities) == 1 else None
        return Guard(action=action, modality=modality, message=message, code=code)
