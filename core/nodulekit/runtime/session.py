"""The only module that imports onnxruntime, whose telemetry must be off before it loads."""

import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.schema.card import CardModality, ModelCard
from nodulekit.schema.features import Floats, Records, Values

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

SAMPLE_COUNT = "sample_count"
OFFENDING = "offending"
Tensors = dict[str, NDArray[Any]]

_TYPES = {"tensor(double)": np.float64, "tensor(int64)": np.int64, "tensor(string)": object}
_FATAL_ONLY = 4
SECONDS = 30.0
SECONDS_PER_VALUE = 1e-3
MAX_TENSOR_BYTES = 4 << 30

# onnxruntime can limit only the arena that sessions share.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({"max_mem": MAX_TENSOR_BYTES}),
)


class Session:
    """One loaded graph; safe to run from several threads."""

    def __init__(self, content: bytes, loops: bool = False) -> None:
        """No check can tell how long a graph that `loops` will run, so it gets a deadline."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _FATAL_ONLY
        # Otherwise four bytes of the file could select another parser than the one that its checks assumed.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.add_session_config_entry("session.use_env_allocators", "1")
        self._session = onnxruntime.InferenceSession(
            content,
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["ConstantFolding"],  # it runs parts of the graph with no limit and no deadline
        )
        self._loops = loops
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]

    def run(self, feeds: Tensors, timed: bool = False) -> Tensors:
        timed = timed or self._loops
        try:
            results = self._run_until_deadline(feeds) if timed else self._session.run(self.outputs, feeds)
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"the scorer's graph could not run on this input: {cause_of(error)}") from None
        return dict(zip(self.outputs, results, strict=True))

    def _run_until_deadline(self, feeds: Tensors) -> Any:
        options = onnxruntime.RunOptions()
        seconds = SECONDS + SECONDS_PER_VALUE * sum(tensor.size for tensor in feeds.values())
        timer = threading.Timer(seconds, setattr, (options, "terminate", True))
        timer.start()
        try:
            return self._session.run(self.outputs, feeds, options)
        except Exception:
            if options.terminate:
                raise TimeoutError(f"it was still running after {seconds:.0f} s") from None
            raise
        finally:
            timer.cancel()

    def from_json(self, feeds: Mapping[str, Any]) -> Tensors:
        inputs = (*self._session.get_inputs(), *self._session.get_overridable_initializers())
        return {i.name: np.array(feeds[i.name], _TYPES[i.type]) for i in inputs if i.name in feeds}


def cause_of(error: Exception) -> str:
    if "Available memory of" in str(error):
        return f"it needs more than the limit of {MAX_TENSOR_BYTES >> 30} GiB of memory"
    return str(error).rpartition(" : ")[2].strip()


def record_types(modality: CardModality) -> dict[str, str]:
    """The columns of a record table, each of which is an input."""
    return {"sample_index": "int64", **{f.name: f.dtype for f in modality.features}, "count": "int64"}


def to_json(tensors: Tensors) -> dict[str, Any]:
    """Nested lists, with null for NaN."""
    return {
        name: (np.where(np.isnan(tensor), None, tensor) if tensor.dtype.kind == "f" else tensor).tolist()  # type: ignore[call-overload]
        for name, tensor in tensors.items()
    }


def feeds_for(
    card: ModelCard,
    values: Mapping[str, Values],
    rows: int,
    text: Mapping[str, Sequence[str]] | None = None,
    conditions: Mapping[str, Floats] | None = None,
) -> Tensors:
    """The graph's inputs; a modality that `values` lacks is absent. `text` has the optional site and batches."""
    feeds: Tensors = {name: np.array(cells, object) for name, cells in (text or {}).items()}
    feeds |= {f"{name}.conditions": matrix for name, matrix in (conditions or {}).items()}
    if SAMPLE_COUNT in card.optional_inputs:
        feeds[SAMPLE_COUNT] = np.array([rows])
    for name, modality in card.modalities.items():
        given = values.get(name)
        if isinstance(given, Records):
            columns = {"sample_index": given.sample_index, "count": given.count}
            feeds |= {f"{name}.{key}": np.asarray(column, np.int64) for key, column in columns.items()}
            feeds |= {f"{name}.{f.name}": np.asarray(given.columns[f.name], f.dtype) for f in modality.features}
        elif modality.records:
            feeds |= {f"{name}.{key}": np.empty(0, kind) for key, kind in record_types(modality).items()}
        else:
            feeds[name] = np.full((rows, len(modality.features)), np.nan) if given is None else given
    return feeds
