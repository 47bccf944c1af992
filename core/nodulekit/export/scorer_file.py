"""Writes a scorer: inputs, guards, the model, the last stage, and the card."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from spox import Tensor, Var, argument, build

from nodulekit import __version__
from nodulekit.export.graph import Check, Graph, const, op
from nodulekit.export.guards import declare, guard_dense, guard_records, has_dense, has_records
from nodulekit.export.last_stage import last_stage, last_stage_tables
from nodulekit.export.precision import part_scalings_from_products
from nodulekit.export.relations import guard_conditions, guard_sizes, with_implied
from nodulekit.export.vectors import plain_cases, vectors_of
from nodulekit.runtime.integrity import CARD_KEY, CHECKSUM_KEY, UNSEALED, condition_limits, seal
from nodulekit.runtime.session import OFFENDING, SAMPLE_COUNT, Session
from nodulekit.schema.card import Guard, ModelCard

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
    present = {
        name: has_records(name, inputs, samples) if modality.records else has_dense(inputs[name], modality)
        for name, modality in card.modalities.items()
    }
    conditions, tables = {}, {}
    for name, modality in card.modalities.items():
        if width := len(modality.conditions):
            inputs[f"{name}.conditions"] = argument(Tensor(np.float64, (None, width)))
            rows = op.concat([samples, const([width], np.int64)], axis=0)
            conditions[name] = op.expand(inputs[f"{name}.conditions"], rows)  # unfed, it is one row
            tables[f"{name}.condition_limits"] = argument(Tensor(np.float64, (2, width)))
    graph = Graph(present, conditions=conditions)
    guarded: dict[str, Any] = {}
    for name, modality in card.modalities.items():
        own = graph.within(name)
        if modality.records:
            guarded[name] = guard_records(name, inputs, modality, samples, own)
        else:
            guarded[name] = guard_dense(with_implied(name, modality, inputs[name], own), modality, own, card.published)
        if modality.conditions:
            guard_conditions(name, modality, tables[f"{name}.condition_limits"], own)
    guard_sizes(card, inputs, graph)
    score, risks = model(guarded, graph.within(*card.modalities) if len(card.modalities) == 1 else graph)
    outputs, last_tables = last_stage(card, score, risks, graph)
    tables |= last_tables
    checks = [_naming_only_features(check, card) for check in graph.checks]
    outputs |= _offending(checks)
    defaults |= {name: np.array([""], object) for name in graph.optional_inputs}
    proto = build(inputs | graph.optional_inputs | tables, outputs)
    part_scalings_from_products(proto.graph)
    del proto.graph.input[-len(tables) :]
    unknown = {f"{name}.conditions": np.full((1, len(card.modalities[name].conditions)), np.nan) for name in conditions}
    initialisers = defaults | unknown | named_tables(card)
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in initialisers.items())
    proto.ir_version, proto.producer_name, proto.producer_version = IR_VERSION, "nodulekit", __version__
    proto.doc_string = card.intended_use
    for output in proto.graph.output:
        output.type.tensor_type.shape.dim[0].dim_param = "N"
    found = {"guards": _guards(card, checks), "optional_inputs": tuple(defaults)}
    card = card.model_copy(update=found)
    return with_card(proto, with_vectors(proto, card) if test_vectors else card)


def named_tables(card: ModelCard) -> dict[str, np.ndarray]:
    """The initialisers that repeat the card, and that `adapt` rewrites."""
    return last_stage_tables(card) | {name: np.array(limits, float) for name, limits in condition_limits(card).items()}


def _naming_only_features(check: Check, card: ModelCard) -> Check:
    """A step's columns need not be the modality's own."""
    if check.offending is None:
        return check
    width = (check.offending.unwrap_tensor().shape or ())[-1]
    return check if width == len(card.modalities[check.modalities[0]].features) else check._replace(offending=None)


def _offending(checks: Sequence[Check]) -> dict[str, Var]:
    marks = [check.offending for check in checks if check.offending is not None]
    return {OFFENDING: op.cast(op.concat(marks, axis=1), to=np.int32)} if marks else {}


def _guards(card: ModelCard, checks: Sequence[Check]) -> tuple[Guard, ...]:
    """Each with its place in the `offending` output."""
    guards, start = [], 0
    for check in checks:
        guards.append(check.guard if check.offending is None else check.guard.model_copy(update={"offending": start}))
        start += 0 if check.offending is None else len(card.modalities[check.modalities[0]].features)
    return tuple(guards)


def with_vectors(proto: onnx.ModelProto, card: ModelCard) -> ModelCard:
    vectors = vectors_of(card, plain_cases(card), Session(proto.SerializeToString()).run)
    return card.model_copy(update={"test_vectors": vectors})


def with_card(proto: onnx.ModelProto, card: ModelCard) -> bytes:
    onnx.helper.set_model_props(proto, {CARD_KEY: card.model_dump_json(), CHECKSUM_KEY: UNSEALED})
    return seal(proto.SerializeToString())
