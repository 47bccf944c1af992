import json
import sys
from pathlib import Path

import pandas as pd
import pytest
from fhir.resources.R4B.bundle import Bundle

from nodulekit import Scorer
from tests.embedding.patients import RISK, VALUES, sample
from tests.embedding.tools import HERE, node_with, run
from tests.plugins.fhir.helpers import LOINC, UCUM, resources, written
from tests.studies import simulated_frames

SAMPLES = [
    sample("ok") | {"patient_id": "https://hospital.example/mrn|0042"},
    sample("flagged", diameter_mm=35) | {"patient_id": "https://hospital.example/mrn|0042"},
    sample('refused "Zoë"', diameter_mm=float("inf")),
]


@pytest.fixture(scope="module")
def brock():
    return written(Scorer("brock").score(SAMPLES))


@pytest.fixture(params=["brock", "trained"])
def any_bundle(request):
    found = request.getfixturevalue(request.param)
    return found if request.param == "brock" else written(found.scorer.score(simulated_frames(4, seed=5)))


def test_fhir_resources_accepts_it(any_bundle):
    assert len(Bundle.model_validate(any_bundle).entry) > 10


def test_the_npm_validator_accepts_it_and_can_tell(any_bundle, tmp_path):
    def errors(document):
        (tmp_path / "b.json").write_text(json.dumps(document))
        done = run(node_with(HERE, "fhir"), Path(__file__).with_name("validate.cjs"), tmp_path / "b.json")
        return [message for message in json.loads(done.stdout)["messages"] if message["severity"] in ("error", "fatal")]

    assert errors(any_bundle) == []
    spoilt = json.loads(json.dumps(any_bundle))
    del resources(spoilt, "RiskAssessment")[0]["subject"]
    assert errors(spoilt)


def test_references_resolve_to_the_right_resources(any_bundle):
    by_url = {entry["fullUrl"]: entry["resource"] for entry in any_bundle["entry"]}
    assert len(by_url) == len(any_bundle["entry"])
    used = []
    for assessment in resources(any_bundle, "RiskAssessment"):
        assert by_url[assessment["subject"]["reference"]]["resourceType"] == "Patient"
        assert by_url[assessment["performer"]["reference"]]["resourceType"] == "Device"
        for reference in assessment.get("basis", ()):
            used.append(by_url[reference["reference"]])
            assert used[-1]["subject"] == assessment["subject"]
            assert used[-1]["focus"][0]["identifier"] == assessment["identifier"][0]
    assert used == resources(any_bundle, "Observation")


def test_the_probability_is_a_percentage(brock):
    assessment = resources(brock, "RiskAssessment")[0]
    [prediction] = assessment["prediction"]
    assert 1 < prediction["probabilityDecimal"] == pytest.approx(100 * RISK, abs=1e-9)
    assert assessment["status"] == "final"
    assert any("research use only" in note["text"] for note in assessment["note"])


MAYO = {"age_years": 70, "smoking": "current", "prior_extrathoracic_cancer": 0, "spiculation": 0, "upper_lobe": 0}
PKUPH = {"age_years": 70, "spiculation": 1, "family_history_any_cancer": 1, "calcification": 0, "clear_border": 0}


@pytest.mark.parametrize(
    ("scorer", "cells", "level"),
    [
        ("mayo", MAYO | {"diameter_mm": 5, "age_years": 40}, "low"),
        ("mayo", MAYO | {"diameter_mm": 25}, "moderate"),
        ("mayo", MAYO | {"diameter_mm": 25, "spiculation": 1}, "high"),
        ("mayo", MAYO | {"diameter_mm": 3, "age_years": 40}, None),  # flagged, being under 4 mm
        ("brock", VALUES | {"diameter_mm": 5}, "low"),
        ("brock", VALUES | {"diameter_mm": 30, "spiculation": 1}, None),  # it has no high band
        ("pkuph", PKUPH | {"diameter_mm": 30}, None),  # it has no band at all
    ],
)
def test_a_level_is_written_only_where_the_scorers_bands_bound_it(scorer, cells, level):
    scores = Scorer(scorer).score([{"sample_id": "n", "modalities": {"clinical": cells}}])
    [prediction] = resources(written(scores), "RiskAssessment")[0]["prediction"]
    qualitative = prediction.get("qualitativeRisk")
    assert (qualitative and qualitative["coding"][0]["code"]) == level


def test_a_flag_shows_and_a_refusal_has_no_probability(brock):
    _, flagged, refused = resources(brock, "RiskAssessment")
    assert (flagged["status"], refused["status"]) == ("preliminary", "cancelled")
    assert flagged["note"][0]["text"].startswith("Flagged: clinical: diameter_mm is outside")
    assert refused["note"][0]["text"].startswith("Refused: clinical: diameter_mm")
    assert not {"prediction", "basis"} & set(refused)


def test_patients_device_and_codes(brock):
    assert [patient["identifier"] for patient in resources(brock, "Patient")] == [
        [{"system": "https://hospital.example/mrn", "value": "0042"}],
        [{"value": 'refused "Zoë"'}],
    ]
    [device] = resources(brock, "Device")
    assert (device["deviceName"][0]["name"], device["version"][0]["value"]) == ("brock", Scorer("brock").sha256)
    age = resources(brock, "Observation")[0]
    assert age["code"]["coding"][0] == {"system": LOINC, "code": "30525-0"}
    assert age["valueQuantity"] == {"value": 67, "unit": "years", "system": UCUM, "code": "a"}


def test_a_tables_patients_are_kept_and_assumed_values_are_not_observed():
    frame = pd.DataFrame([VALUES | {"sample_id": key, "patient_id": "P7"} for key in "ab"]).drop(columns="emphysema")
    found = written(Scorer("brock").score(frame, assume={"emphysema": "no"}))
    assert [patient["identifier"] for patient in resources(found, "Patient")] == [[{"value": "P7"}]]
    assert {one["code"]["text"] for one in resources(found, "Observation")} == set(VALUES) - {"emphysema"}


def test_the_program_reads_its_own_bundle_back(tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(SAMPLES[:2]))
    score = (sys.executable, "-m", "nodulekit_cli", "score", "brock")
    run(*score, tmp_path / "in.json", "--format", "fhir", "-o", tmp_path / "bundle.json")
    assert run(*score, tmp_path / "bundle.json").stdout == run(*score, tmp_path / "in.json").stdout


def test_a_flag_on_a_condition_survives_being_read_back():
    scorer = Scorer("brock")
    first = scorer.score([sample("a", diameter_mm=5, smoking="never"), sample("b", diameter_mm=5)])
    assert [result.band for result in first] == ["intermediate", "low"]
    assert list(scorer.score([written(first)])) == list(first)


def test_a_nodule_named_as_another_patient_is_stays_its_own_patients():
    scorer = Scorer("brock")
    first = scorer.score([sample("1") | {"patient_id": "2"}, sample("2", diameter_mm=5) | {"patient_id": "1"}])
    again = scorer.score([written(first)])
    assert (list(again), list(again.patient_ids)) == (list(first), ["2", "1"])
