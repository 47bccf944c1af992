"""Writes a scorer: inputs, guards, the model, the last stage, and the card."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from spox import Tensor, Var, argument, build

from nodulekit import __version__
from nodulekit.export.graph import Graph, const, op
from nodulekit.export.guards import declare, guard_dense, guard_records, has_dense, has_records
from nodulekit.export.last_stage import last_stage, last_stage_tables
from nodulekit.export.precision import part_scalings_from_products
from nodulekit.export.vectors import synthetic_inputs
from nodulekit.runtime.integrity import CARD_KEY, CHECKSUM_KEY, UNSEALED, seal
from nodulekit.runtime.session import SAMPLE_COUNT, Session, to_json
from nodulekit.schema.card import ModelCard, Vectors

IR_VERSION = 10

Model = Callable[[Mapping[str, Any], Graph], tuple[Var, Mapping[str, Var]]]
"""From each modality's `double[N, F]` or `RecordVars` to the fused log-odds and each base model's risk."""


def write_scorer(card: ModelCard, model: Model, test_vectors: bool = True) -> bytes:
    """A scorer file's bytes. Its card gains the guards, the optional inputs and the test vectors."""
    inputs = {key: var for name, modality in card.modalities.items() for key, var in declare(name, modality).items()}
    defaults: dict[str, np.ndarray] = {}
    dense = [inputs[name] for name, modality in card.modalities.items() if not modality.records]
    if dense:
        samples = op.shape(dense[0], end=1)
    else:  # records alone cannot say how many absent samples follow the last one
        inputs[SAMPLE_COUNT], defaults[SAMPLE_COUNT] = argument(Tensor(np.int64, (1,))), np.zeros(1, np.int64)
        ends = [op.add(inputs[f"{name}.sample_index"], const(1, np.int64)) for name in card.modalities]
        samples = op.reduce_max(op.concat([inputs[SAMPLE_COUNT], *ends], axis=0), keepdims=1)
    graph = Graph(
        {
            name: has_records(name, inputs, samples) if modality.records else has_dense(inputs[name], modality)
            for name, modality in card.modalities.items()
        }
    )
    guarded = {
        name: guard_records(name, inputs, modality, samples, graph.within(name))
        if modality.records
        else guard_dense(inputs[name], modality, graph.within(name), card.published)
        for name, modality in card.modalities.items()
    }
    score, risks = model(guarded, graph.within(*card.modalities) if len(card.modalities) == 1 else graph)
    outputs, tables = last_stage(card, score, risks, graph)
    defaults |= {name: np.array([""], object) for name in graph.optional_inputs}
    proto = build(inputs | graph.optional_inputs | tables, outputs)
    part_scalings_from_products(proto.graph)
    del proto.graph.input[-len(tables) :]
    initialisers = defaults | last_stage_tables(card)
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in initialisers.items())
    proto.ir_version, proto.producer_name, proto.producer_version = IR_VERSION, "nodulekit", __version__
    proto.doc_string = card.intended_use
    for output in proto.graph.output:
        output.type.tensor_type.shape.dim[0].dim_param = "N"
    found = {"guards": tuple(check.guard for check in graph.checks), "optional_inputs": tuple(defaults)}
    card = card.model_copy(update=found)
    return with_card(proto, with_vectors(proto, card) if test_vectors else card)


def with_vectors(proto: onnx.ModelProto, card: ModelCard) -> ModelCard:
    feeds = synthetic_inputs(card)
    vectors = Vectors(inputs=to_json(feeds), outputs=to_json(Session(proto.SerializeToString()).run(feeds)))
    return card.model_copy(update={"test_vectors": vectors})


def with_card(proto: onnx.ModelProto, card: ModelCard) -> bytes:
    onnx.helper.set_model_props(proto, {CARD_KEY: card.model_dump_json(), CHECKSUM_KEY: UNSEALED})
    return seal(proto.SerializeToString())
