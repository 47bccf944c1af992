"""The parts of an ONNX file that its checks need, parsed without `import onnx`, which takes a second."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Field numbers are those of onnx.proto; a star marks a repeated field. The parser skips all other fields.
_MESSAGES = {
    "Model": {
        "graph": (7, "Graph"),
        "metadata": (14, "Entry*"),
        "training": (20, "bytes*"),
        "functions": (25, "bytes*"),
    },
    "Entry": {"key": (1, "bytes"), "value": (2, "bytes")},
    "Graph": {
        "nodes": (1, "Node*"),
        "initialisers": (5, "Tensor*"),
        "inputs": (11, "Value*"),
        "outputs": (12, "Value*"),
        "sparse": (15, "bytes*"),
    },
    "Node": {"inputs": (1, "string*"), "op": (4, "string"), "attributes": (5, "Attribute*"), "domain": (7, "string")},
    "Attribute": {
        "tensor": (5, "Tensor"),
        "graph": (6, "Graph"),
        "tensors": (10, "Tensor*"),
        "graphs": (11, "Graph*"),
        "sparse": (22, "bytes*"),
        "sparse_list": (23, "bytes*"),
    },
    "Tensor": {"name": (8, "string"), "raw": (9, "bytes"), "external": (13, "bytes*"), "location": (14, "int64*")},
    "Value": {"name": (1, "string"), "type": (2, "Type")},
    "Type": {"tensor": (1, "TensorType")},
    "TensorType": {"element": (1, "int64"), "shape": (2, "Shape")},
    "Shape": {"axes": (1, "Axis*")},
    "Axis": {"size": (1, "int64")},
}
_ELEMENTS = {6: "int32", 7: "int64", 8: "string", 11: "double"}


@cache
def _model_class() -> Any:
    file, field = descriptor_pb2.FileDescriptorProto(name="outline"), descriptor_pb2.FieldDescriptorProto
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for key, (number, written) in fields.items():
            kind = written.removesuffix("*")
            label = field.LABEL_OPTIONAL if kind == written else field.LABEL_REPEATED
            typed = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=key, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


def outline(content: bytes) -> Any:
    """Raises protobuf's `DecodeError` for anything but a whole message."""
    return _model_class().FromString(content)


def graphs_in(graph: Any, looping: bool = False) -> Iterator[tuple[Any, bool]]:
    """A graph and those nested in it, each with whether it runs inside a loop."""
    yield graph, looping
    for node in graph.nodes:
        for attribute in node.attributes:
            for inner in (attribute.graph, *attribute.graphs) if attribute.HasField("graph") else attribute.graphs:
                yield from graphs_in(inner, looping or node.op != "If")


def signature(values: Any) -> dict[str, str]:
    """Each input's or output's type, as in `double[N, 9]`."""
    return {
        value.name: f"{_ELEMENTS.get(value.type.tensor.element, 'other')}"
        f"[{', '.join(str(axis.size or 'N') for axis in value.type.tensor.shape.axes)}]"
        for value in values
    }
