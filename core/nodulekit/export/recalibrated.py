"""A scorer file with another last stage."""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx.helper import make_node
from onnx.numpy_helper import from_array

from nodulekit.export.scorer_file import named_tables, with_card, with_vectors
from nodulekit.schema.card import ModelCard


def rewrite_scorer(content: bytes, card: ModelCard, base_models: Mapping[str, tuple[float, float]]) -> bytes:
    """With the card's last stage and conditions, and a slope and intercept on each `risk_<model>` output."""
    proto, tables = onnx.load_from_string(content), named_tables(card)
    for tensor in proto.graph.initializer:
        if tensor.name in tables:
            tensor.CopyFrom(from_array(tables[tensor.name], tensor.name))
    for name, (slope, intercept) in base_models.items():
        _recalibrate(proto.graph, f"risk_{name}", slope, intercept)
    return with_card(proto, with_vectors(proto, card))


def _recalibrate(graph: onnx.GraphProto, output: str, slope: float, intercept: float) -> None:
    """Make the output sigmoid(slope * logit(what it was) + intercept); NaN stays NaN."""
    own = f"adapted_{len(graph.node)}_"
    for node in graph.node:
        for names in (node.input, node.output):
            if output in names:
                names[:] = [f"{own}before" if name == output else name for name in names]
    constants = {"one": 1.0, "slope": slope, "intercept": intercept}
    graph.initializer.extend(from_array(np.array(value, float), own + name) for name, value in constants.items())
    steps = {
        "rest": ("Sub", "one", "before"),
        "odds": ("Div", "before", "rest"),
        "log_odds": ("Log", "odds"),
        "scaled": ("Mul", "log_odds", "slope"),
        "moved": ("Add", "scaled", "intercept"),
        "risk": ("Sigmoid", "moved"),
        "absent": ("IsNaN", "before"),
    }
    for name, (operator, *inputs) in steps.items():
        graph.node.append(make_node(operator, [own + key for key in inputs], [own + name]))
    graph.node.append(make_node("Where", [f"{own}absent", f"{own}before", f"{own}risk"], [output]))
