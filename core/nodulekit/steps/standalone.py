"""One fitted step as a graph of its own: to compare with Python, and to search for training rows."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from scipy.stats import rankdata
from spox import Tensor, argument, build

from nodulekit.export import Graph, RecordVars, const, op
from nodulekit.export.scorer_file import IR_VERSION
from nodulekit.runtime.session import Session
from nodulekit.schema.features import Bools, Floats, Records, Values
from nodulekit.steps.contract import Context, Step

_TELLING_VALUES = 4
"""A row with fewer values that no other row shares could turn up in a graph by chance."""


class StandaloneStep:
    def __init__(self, step: Step, X: Values, context: Context) -> None:
        """`X` and `context` are those that it was fitted on."""
        inputs = {
            name: argument(Tensor(array.dtype, (None, *array.shape[1:]))) for name, array in _feeds(X, context).items()
        }
        x: Any = inputs.get("x")
        if isinstance(X, Records):
            columns = {name: inputs[f"x.{name}"] for name in X.columns}
            x = RecordVars(op.shape(inputs["present"]), inputs["sample_index"], columns, inputs["count"])
        graph = Graph({"x": inputs["present"]}, ("x",))
        output, refused = step.to_onnx(x, graph), op.not_(inputs["present"])
        for check in graph.checks:
            if check.guard.action == "refuse":
                refused = op.or_(refused, op.cast(op.reshape(check.found, const([-1], np.int64)), to=np.bool_))
        self.proto = build(inputs | graph.optional_inputs, {"output": op.identity(output), "refused": refused})
        self.proto.ir_version = IR_VERSION
        self._text = tuple(graph.optional_inputs)
        self._session = Session(self.proto.SerializeToString())

    def run(self, X: Values, context: Context) -> tuple[Floats, Bools]:
        """The step's output, and the rows that its guards refuse."""
        text = {name: (context.site if name == "site" else context.batch).astype(object) for name in self._text}
        outputs = self._session.run(_feeds(X, context) | text)
        return outputs["output"], outputs["refused"]

    def holds_rows(self, X: Values) -> bool:
        """Whether the graph's constants have all of some row, or follow a column from row to row on any scale."""
        constants = list(_constants(self.proto.graph))
        if isinstance(X, Records):
            return has_records(constants, X)
        constants = [array for array in constants if array.dtype.kind == "f"]
        return has_row(np.concatenate([[], *(array.ravel() for array in constants)]), X) or any(
            _follows_a_column(array, X) for array in constants
        )


def _feeds(X: Values, context: Context) -> dict[str, np.ndarray]:
    present = {"present": np.ones(len(X), bool)}
    if not isinstance(X, Records):
        return present | {"x": X}
    columns = {f"x.{feature.name}": np.asarray(X.columns[feature.name], feature.dtype) for feature in context.features}
    return present | columns | {"sample_index": X.sample_index, "count": X.count}


def _constants(graph: onnx.GraphProto) -> Iterator[np.ndarray]:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in (*graph.initializer, *(attribute.t for attribute in attributes if attribute.HasField("t"))):
        if (array := onnx.numpy_helper.to_array(tensor)).dtype.kind in "fiu":
            yield array
    for attribute in attributes:
        if attribute.floats:
            yield np.array(attribute.floats)
        if attribute.HasField("g"):
            yield from _constants(attribute.g)


def has_row(numbers: Floats, X: Floats) -> bool:
    """Whether `numbers` has every value that sets some row apart, in single precision and of either sign."""
    telling = (rankdata(X, "min", axis=0, nan_policy="omit") == rankdata(X, "max", axis=0, nan_policy="omit")) & (
        X % 1 != 0
    )
    with np.errstate(over="ignore"):
        found = np.isin(np.abs(X).astype(np.float32), np.abs(numbers).astype(np.float32))
    return bool(((telling.sum(axis=1) >= _TELLING_VALUES) & (found | ~telling).all(axis=1)).any())


def has_records(arrays: list[np.ndarray], X: Records) -> bool:
    """Whether `arrays` hold a field of some sample's records, in their order, where no other sample's is the same."""
    runs = (run for array in arrays for run in (array, array.T))
    held = b"".join(run.astype(np.float32).tobytes() for run in runs)
    for field in (X.count, *X.columns.values()):
        if field.dtype.kind in "fiu":
            by_sample = [field[X.sample_index == sample] for sample in range(len(X))]
            telling = Counter(own.astype(np.float32).tobytes() for own in by_sample if _is_telling(own))
            if any(samples == 1 and run in held for run, samples in telling.items()):
                return True
    return False


def _is_telling(values: np.ndarray) -> bool:
    """A short or sorted run could be a graph's own list of positions."""
    is_sorted = (values[1:] >= values[:-1]).all()
    return len(values) >= 2 * _TELLING_VALUES and len(np.unique(values)) >= _TELLING_VALUES and not is_sorted


def _follows_a_column(array: np.ndarray, X: Floats) -> bool:
    if not array.size or array.size % len(X):
        return False
    varied = [column for column in X.T if len(np.unique(column)) > len(X) / 2 and not np.isnan(column).any()]
    orders = {rankdata(sign * column).tobytes() for column in varied for sign in (1, -1)}
    vectors = (*array.reshape(len(X), -1).T, *array.reshape(-1, len(X)))
    return any(rankdata(vector).tobytes() in orders for vector in vectors)
