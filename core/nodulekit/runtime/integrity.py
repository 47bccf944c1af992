"""A scorer file is untrusted. onnxruntime sees it only after these checks, and then tries it within limits."""

import hashlib
import json
import struct
from collections.abc import Iterator
from math import inf
from typing import Any

from google.protobuf.message import DecodeError

from nodulekit.errors import InputError, validating
from nodulekit.runtime.outline import graphs_in, outline, signature
from nodulekit.runtime.session import OFFENDING, SAMPLE_COUNT, Session, cause_of, feeds_for, record_types
from nodulekit.schema.card import FORMAT_VERSION, ModelCard

CARD_KEY = "nodulekit.card"
CHECKSUM_KEY = "nodulekit.sha256"
UNSEALED = "0" * 64
MAX_SCORER_BYTES = 1 << 30

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_LOOPS = ("Loop", "Scan", "SequenceMap")
_MOST_PROBLEMS = 5
_MEND = "copy or train the scorer again"


def seal(content: bytes) -> bytes:
    """Put in the file the SHA-256 of the file as it stands, with zeros in the digest's place."""
    before, _, after = content.rpartition(UNSEALED.encode())
    return before + hashlib.sha256(content).hexdigest().encode() + after


def open_scorer(content: bytes, source: str) -> tuple[Session, ModelCard]:
    if len(content) > MAX_SCORER_BYTES:
        raise InputError(f"{source}: larger than the limit of {MAX_SCORER_BYTES >> 20:,} MiB for a scorer")
    unusable = f"{source}: not a usable ONNX model: it is truncated, damaged or another kind of file"
    try:
        model = outline(content)
    except DecodeError:
        raise InputError(f"{unusable}; {_MEND}") from None
    graphs = list(graphs_in(model.graph))
    if forbidden := next(_forbidden(model, graphs), None):
        raise InputError(f"{source}: has {forbidden}, which no scorer may have; get the file again from its maker")
    metadata = {entry.key: entry.value for entry in model.metadata}
    card = _read_card(metadata.get(CARD_KEY.encode()), source)
    problems = [
        f"{source}: its card does not fit its graph: {misfit}; {_MEND}" for misfit in _misfits(card, model.graph)
    ]
    digest = metadata.get(CHECKSUM_KEY.encode(), b"")
    if len(digest) != len(UNSEALED) or digest.decode("latin-1") != _digest(content, digest):
        problems.insert(0, f"{source}: its checksum is wrong, so it was damaged or changed after export; copy it again")
    if problems:
        raise InputError(*problems[:_MOST_PROBLEMS])
    try:
        session = Session(content, loops=any(looping for _, looping in graphs))
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{unusable} ({cause_of(error)}); {_MEND}") from None
    try:
        outputs = session.run(feeds_for(card, {}, 1), timed=True)
    except InputError as error:
        raise InputError(f"{source}: on one empty sample, {error}; get the file again from its maker") from None
    if any(tensor.shape[:1] != (1,) for tensor in outputs.values()) or outputs["status"][0] != "refused":
        raise InputError(f"{source}: its graph does not refuse an empty sample; get the file again from its maker")
    return session, card


def _digest(content: bytes, stated: bytes) -> str:
    return hashlib.sha256(content.replace(stated, UNSEALED.encode())).hexdigest()


def _forbidden(model: Any, graphs: list[tuple[Any, bool]]) -> Iterator[str]:
    """What could read another file, run foreign code or never end."""
    if model.functions or model.training:
        yield "custom operators, as functions or training graphs"
    for graph, looping in graphs:
        tensors, sparse = list(graph.initialisers), bool(graph.sparse)
        for node in graph.nodes:
            if node.domain not in _STANDARD_DOMAINS:
                yield f"the custom operator {node.op!r} of the domain {node.domain!r}"
            if node.op == "StringConcat":
                yield "StringConcat, whose text can grow without limit"
            if node.op in _LOOPS and looping:
                yield "a loop within a loop"
            if node.op == "Loop" and not any(node.inputs[:1]):
                yield "a loop with no trip count"
            for attribute in node.attributes:
                tensors += [attribute.tensor, *attribute.tensors]
                sparse = sparse or bool(attribute.sparse or attribute.sparse_list)
        if any(tensor.external or any(tensor.location) for tensor in tensors):
            yield "external data, kept in another file"
        if sparse:
            yield "sparse tensors"


def _read_card(text: bytes | None, source: str) -> ModelCard:
    if text is None:
        raise InputError(f"{source}: has no nodulekit card: it is not a nodulekit scorer, or is truncated")
    try:
        stored = json.loads(text)
        is_newer = stored["format_version"] > FORMAT_VERSION
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"{source}: its card is damaged; {_MEND}") from None
    if is_newer:
        raise InputError(
            f"{source}: is in scorer format version {stored['format_version']}, newer than the {FORMAT_VERSION} "
            "that this nodulekit reads; upgrade nodulekit"
        )
    try:
        with validating(f"{source}, card"):
            return ModelCard.model_validate(stored)
    except InputError as error:
        raise InputError(*error.problems[:_MOST_PROBLEMS], f"{source}: its card is damaged; {_MEND}") from None


def _misfits(card: ModelCard, graph: Any) -> Iterator[str]:
    outputs = signature(graph.outputs)
    for kind, stated, found in (
        ("input", stated_inputs(card), signature(graph.inputs)),
        ("output", _stated_outputs(card, outputs), outputs),
    ):
        for name in stated | found:
            if stated.get(name) != found.get(name):
                said, has = stated.get(name, "absent"), found.get(name, "absent")
                yield f"the {kind} {name!r} is {said} in the card and {has} in the graph"
    for name, modality in card.modalities.items():
        if not modality.features or len({column.name for column in modality.columns}) < len(modality.columns):
            yield f"{name!r} needs features, each with a name of its own"
    if any(guard.modality is not None and guard.modality not in card.modalities for guard in card.guards):
        yield "a guard names a modality that the card lacks"
    columns = {(name, column.name) for name, modality in card.modalities.items() for column in modality.columns}
    if any({check.diameter, check.other} - columns for check in card.size_checks):
        yield "a size check names a column that the card lacks"
    if not card.modalities or len(card.thresholds) != (1 << len(card.modalities)) - 1:
        yield "it needs thresholds for each combination of its modalities"
    tables = {tensor.name: tensor.raw for tensor in graph.initialisers}
    for name, values in _stated_tables(card).items():
        if not tables.get(name, b"").endswith(struct.pack(f"<{len(values)}d", *values)):
            yield f"they differ in {name}"


def stated_inputs(card: ModelCard) -> dict[str, str]:
    """The inputs that a card implies, each with its type and shape."""
    inputs: dict[str, str] = {}
    for name, modality in card.modalities.items():
        if modality.records:
            inputs |= {f"{name}.{column}": f"{kind}[N]" for column, kind in record_types(modality).items()}
        else:
            inputs[name] = f"double[N, {len(modality.features)}]"
        if modality.conditions:
            inputs[f"{name}.conditions"] = f"double[N, {len(modality.conditions)}]"
    return inputs | {name: "int64[1]" if name == SAMPLE_COUNT else "string[N]" for name in card.optional_inputs}


def _stated_outputs(card: ModelCard, found: dict[str, str]) -> dict[str, str]:
    """A base model need not show its own risk."""
    risks = ["risk", *(f"risk_{name}" for name in card.models if f"risk_{name}" in found)]
    words = ["band", "status", "call"] if card.has_call else ["band", "status"]
    outputs = dict.fromkeys(risks, "double[N]") | dict.fromkeys(words, "string[N]")
    outputs["findings"] = f"int32[N, {len(card.guards)}]"
    ends = [
        guard.offending + len(card.modalities[guard.modality].features)
        for guard in card.guards
        if guard.offending is not None and guard.modality in card.modalities
    ]
    if ends:
        outputs[OFFENDING] = f"int32[N, {max(ends)}]"
    return outputs


def condition_limits(card: ModelCard) -> dict[str, list[list[float]]]:
    """By initialiser, the lowest and then the highest ordinary value of each of a modality's conditions."""
    return {
        f"{name}.condition_limits": [
            [-inf if condition.low is None else condition.low for condition in modality.conditions],
            [inf if condition.high is None else condition.high for condition in modality.conditions],
        ]
        for name, modality in card.modalities.items()
        if modality.conditions
    }


def _stated_tables(card: ModelCard) -> dict[str, list[float]]:
    """The named initialisers; those of the last stage without their unused first row."""
    return {
        **{name: [*low, *high] for name, (low, high) in condition_limits(card).items()},
        "calibration": [value for s in card.thresholds for value in (s.slope, s.intercept)],
        "thresholds": [
            never if value is None else value
            for s in card.thresholds
            for value, never in ((s.rule_out, -inf), (s.rule_in, inf), (s.cutoff, inf))
        ],
    }
