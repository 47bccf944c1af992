import hashlib
import json
import sys

import numpy as np
import pytest
from jsonschema import Draft202012Validator

import nodulekit
from nodulekit.export.readable_card import readable_card
from tests.embedding.patients import sample
from tests.embedding.tools import run


def read(path):
    return json.loads(path.read_bytes(), parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def test_checksums_cover_every_file(kit):
    stated = dict(line.split("  ")[::-1] for line in (kit / "SHA256SUMS").read_text().splitlines())
    files = [file for file in kit.iterdir() if file.name != "SHA256SUMS"]
    assert stated == {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    assert nodulekit.ModelCard.model_validate(read(kit / "scorer.json")) == nodulekit.Scorer(kit / "scorer.onnx").card


def test_samples_and_results_fit_their_schemas_and_the_scorer(kit):
    for kind in ("sample", "result"):
        Draft202012Validator.check_schema(schema := read(kit / f"{kind}.schema.json"))
        for document in read(kit / f"test-{kind}s.json"):
            Draft202012Validator(schema).validate(document)
    scores = nodulekit.Scorer(kit / "scorer.onnx").score(kit / "test-samples.json")
    for result, stated in zip(scores, read(kit / "test-results.json"), strict=True):
        assert result.model_dump() == stated | {
            key: pytest.approx(stated[key], abs=1e-12) for key in ("risk", "risks")
        } | {"likelihood_ratio": pytest.approx(stated["likelihood_ratio"])}


@pytest.mark.parametrize("change", [{"diamter_mm": 9}, {"nodule_type": "mixed"}, {"diameter_mm": "9"}])
def test_the_schema_is_this_scorers_own(kit_of, change):
    validator = Draft202012Validator(read(kit_of("brock") / "sample.schema.json"))
    assert validator.is_valid(sample())
    assert not validator.is_valid(sample(**change))


def test_vectors_have_every_status_and_each_modality_missing(kit):
    vectors, card = read(kit / "test-vectors.json"), nodulekit.Scorer(kit / "scorer.onnx").card
    outputs = vectors["outputs"]
    assert set(outputs["status"]) == {"ok", "flagged", "refused"}
    assert [risk is None for risk in outputs["risk"]] == [status == "refused" for status in outputs["status"]]
    assert {f"only {name}" for name in card.modalities} <= set(vectors["cases"])
    complete = [status for case, status in zip(vectors["cases"], outputs["status"], strict=True) if "complete" in case]
    assert complete.count("refused") <= 1  # one is drawn with no regard for how a record's numbers agree
    assert len(set(vectors["cases"])) == len(outputs["risk"])


@pytest.mark.parametrize(
    ("name", "edge", "bands", "within"),
    [
        ("brock", "rule_out", ["low", "intermediate"], 1e-4),
        ("trained", "rule_out", ["low", "intermediate"], 0.03),  # trees make the risk jump
        ("trained", "rule_in", ["intermediate", "high"], 0.03),
        ("records", "rule_out", ["low", "intermediate"], 1e-3),
    ],
)
def test_vectors_lie_on_both_sides_of_a_band_edge(kit_of, name, edge, bands, within):
    vectors, subset = read(kit_of(name) / "test-vectors.json"), read(kit_of(name) / "scorer.json")["thresholds"][-1]
    rows = [vectors["cases"].index(f"{' + '.join(subset['modalities'])}: {side} {edge}") for side in ("below", "above")]
    gaps = np.abs([vectors["outputs"]["risk"][row] - subset[edge] for row in rows])
    assert [vectors["outputs"]["band"][row] for row in rows] == bands
    assert gaps.min() > 10 * vectors["tolerance"]
    assert gaps.max() < within


def test_the_readable_card_has_the_facts_and_keeps_names_as_text(kit_of):
    text = (kit_of("brock") / "model-card.md").read_text()
    for fact in ("For research use only", "| clinical | 0.1 |", "| 4 | diameter_mm | in mm;", "McWilliams"):
        assert fact in text
    assert "Trained on simulated data" in (kit_of("records") / "model-card.md").read_text()
    card = nodulekit.Scorer("brock").card.model_copy(update={"name": "<b>[a](b)|\n# c"})
    assert readable_card(card).startswith(r"# \<b\>\[a\](b)\| \# c" + "\n")


def test_export_replaces_a_kit_but_no_other_scorer(tmp_path):
    run(sys.executable, "-m", "nodulekit_cli", "export", "mayo", "-o", tmp_path)
    nodulekit.export_kit("brock", tmp_path)
    (tmp_path / "SHA256SUMS").unlink()
    with pytest.raises(nodulekit.InputError, match="another scorer, and would be lost"):
        nodulekit.export_kit("mayo", tmp_path)
    nodulekit.export_kit(tmp_path / "scorer.onnx", tmp_path)
    assert read(tmp_path / "scorer.json")["name"] == "brock"
