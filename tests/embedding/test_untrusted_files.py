"""Scorer files changed by someone who also mends the checksum."""

import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from nodulekit import InputError, Scorer
from nodulekit.export.scorer_file import with_card
from nodulekit.runtime import integrity
from nodulekit.runtime import session as runtime
from tests.embedding.patients import RISK, sample
from tests.embedding.tools import run


def changed(graph=None, card=None):
    scorer = Scorer("brock")
    model, stored = onnx.load_from_string(scorer.content), scorer.card.model_dump(mode="json")
    for change, part in ((graph, model), (card, stored)):
        change and change(part)
    return with_card(model, type(scorer.card).model_validate(stored))


def refusal(content, monkeypatch):
    monkeypatch.setattr(runtime.onnxruntime, "InferenceSession", lambda *_, **__: pytest.fail("it was loaded"))
    with pytest.raises(InputError) as refused:
        Scorer(content)
    return str(refused.value)


def external():
    tensor = TensorProto(name="outside", data_type=TensorProto.DOUBLE, dims=[1], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="weights.bin")
    return tensor


def constant(name, value):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(value)))


def loop(trips, *inner):
    """Adds 0 to `before` on each trip."""
    kinds = {"trip": TensorProto.INT64, "go": TensorProto.BOOL, "x": TensorProto.DOUBLE}
    kinds |= {"go_on": TensorProto.BOOL, "y": TensorProto.DOUBLE}
    values = [helper.make_tensor_value_info(name, kind, None if name in "xy" else []) for name, kind in kinds.items()]
    nodes = [*inner, helper.make_node("Identity", ["go"], ["go_on"]), helper.make_node("Identity", ["x"], ["y"])]
    body = helper.make_graph(nodes, "body", values[:3], values[3:])
    return helper.make_node("Loop", [trips, "", "before"], ["risk"], body=body)


def adding(*nodes):
    return lambda model: model.graph.node.extend(nodes)


EXTERNAL = helper.make_node("Constant", [], ["outside"], value=external())
CUSTOM = helper.make_node("Gelu", ["risk"], ["more"], domain="com.microsoft")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: model.graph.initializer.append(external()), "external data"),
        (adding(EXTERNAL), "external data"),
        (adding(loop("n", EXTERNAL)), "external data"),
        (lambda model: model.graph.sparse_initializer.add().values.CopyFrom(external()), "sparse"),
        (adding(CUSTOM), "custom operator 'Gelu' of the domain 'com.microsoft'"),
        (adding(loop("n", CUSTOM)), "custom operator"),
        (lambda model: model.functions.add(name="Abs"), "custom operators"),
        (adding(helper.make_node("StringConcat", ["band", "band"], ["more"])), "StringConcat"),
        (adding(loop("")), "no trip count"),
        (adding(loop("n", loop("n"))), "loop within a loop"),
    ],
)
def test_what_no_scorer_may_have_never_reaches_the_runtime(monkeypatch, change, cause):
    assert cause in refusal(changed(graph=change), monkeypatch)


def test_a_second_graph_message_is_checked_as_the_runtime_would_merge_it(monkeypatch):
    more = onnx.ModelProto(graph=onnx.GraphProto(initializer=[external()])).SerializeToString()
    assert "external data" in refusal(more + Scorer("brock").content, monkeypatch)


def features(card):
    return card["modalities"]["clinical"]["features"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda card: features(card).pop(), "'clinical' is double[N, 8] in the card and double[N, 9] in the graph"),
        (lambda card: features(card)[1].update(name="age_years"), "a name of its own"),
        (lambda card: card.update(modalities={"blood": card["modalities"]["clinical"]}), "'blood'"),
        (lambda card: card.update(optional_inputs=["site"]), "'site' is string[N] in the card and absent"),
        (lambda card: card["guards"].pop(), "'findings'"),
        (lambda card: card["guards"][0].update(modality="blood"), "a guard names"),
        (lambda card: card["thresholds"][0].update(rule_out=0.05), "differ in thresholds"),
        (lambda card: card["thresholds"][0].update(intercept=1), "differ in calibration"),
        (lambda card: card["thresholds"][0].update(cutoff=0.5), "'call'"),
        (lambda card: card.update(thresholds=[]), "each combination"),
    ],
)
def test_a_card_that_does_not_fit_its_graph(monkeypatch, change, cause):
    message = refusal(changed(card=change), monkeypatch)
    assert "its card does not fit its graph" in message
    assert cause in message


def test_a_file_past_the_limit_is_not_read(tmp_path, monkeypatch):
    with (tmp_path / "scorer.onnx").open("wb") as stream:
        stream.truncate(integrity.MAX_SCORER_BYTES + 1)
    assert "1,024 MiB" in refusal(tmp_path / "scorer.onnx", monkeypatch)
    monkeypatch.setattr(integrity, "MAX_SCORER_BYTES", 10)
    assert "larger than the limit" in refusal(bytes(11), monkeypatch)


def looping(trips):
    def change(model):
        [last] = [node for node in model.graph.node if "risk" in node.output]
        last.output[0] = "before"
        model.graph.node.extend([constant("n", trips), loop("n")])

    return Scorer(changed(graph=change))


def test_a_counted_loop_runs_but_only_until_its_deadline(monkeypatch):
    assert looping(3).score_one(sample()).risk == pytest.approx(RISK, abs=1e-12)
    monkeypatch.setattr(runtime, "SECONDS", 0.05)
    with pytest.raises(InputError, match="still running"):
        looping(10**8)


def ballast(size, *nodes):
    """Adds to the risk the least of as many zeros as the tensor `size` says."""

    def change(model):
        [last] = [node for node in model.graph.node if "risk" in node.output]
        last.output[0] = "before"
        model.graph.node.extend(nodes)
        zeros = helper.make_node("ConstantOfShape", [size], ["zeros"], value=numpy_helper.from_array(np.zeros(1)))
        least = helper.make_node("ReduceMin", ["zeros"], ["least"])
        model.graph.node.extend([zeros, least, helper.make_node("Add", ["before", "least"], ["risk"])])

    return changed(graph=change)


def test_a_small_file_that_would_fill_the_memory_is_refused():
    assert Scorer(ballast("n", constant("n", [9]))).score_one(sample()).risk == pytest.approx(RISK, abs=1e-12)
    with pytest.raises(InputError, match="limit of 4 GiB"):
        Scorer(ballast("n", constant("n", [2**29 + 1])))


def test_so_is_a_run_that_would_and_the_scorer_serves_on():
    """Two rows need 2 ** 30 zeros, and any other number of rows needs one."""
    scorer = Scorer(
        ballast(
            "n",
            helper.make_node("Shape", ["clinical"], ["rows"], end=1),
            *(constant(name, [value]) for name, value in (("two", 2), ("many", 2**30), ("one", 1))),
            helper.make_node("Equal", ["rows", "two"], ["is_two"]),
            helper.make_node("Where", ["is_two", "many", "one"], ["n"]),
        )
    )
    with pytest.raises(InputError, match="limit of 4 GiB"):
        scorer.score([sample("a"), sample("b")])
    assert scorer.score_one(sample()).risk == pytest.approx(RISK, abs=1e-12)


def test_a_graph_that_scores_an_empty_sample_is_refused():
    def change(model):
        [last] = [node for node in model.graph.node if "status" in node.output]
        last.output[0] = "unused"
        model.graph.node.append(constant("status", np.array(["ok"], object)))

    with pytest.raises(InputError, match="does not refuse an empty sample"):
        Scorer(changed(graph=change))


@pytest.mark.parametrize(
    "change",
    [
        lambda vectors: vectors["outputs"]["risk"].pop(),
        lambda vectors: vectors["outputs"].pop("findings"),
        lambda vectors: vectors["inputs"]["clinical"][0].pop(),
        lambda vectors: (vectors.update(tolerance=1), vectors["outputs"]["risk"].__setitem__(0, 0.5)),
    ],
)
def test_spoilt_vectors_fail_the_self_test(change):
    assert Scorer(changed(card=lambda card: change(card["test_vectors"]))).verify()


def test_opening_and_scoring_import_nothing_heavy():
    script = f"import sys, nodulekit; nodulekit.Scorer('brock').score_one({sample()}); print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", script).stdout.split())
    assert "onnxruntime" in loaded
    assert not loaded & {"onnx", "spox", "pandas", "pyarrow", "scipy", "sklearn", "numba"}
