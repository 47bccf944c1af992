import json

import numpy as np
import pandas as pd
import pytest
from fhir.resources.R4B.bundle import Bundle

import nodulekit
from nodulekit import InputError, Scorer
from nodulekit.schema.card import CardFeature
from nodulekit_fhir.reading import read_bundle
from tests.embedding.patients import RISK
from tests.plugins.fhir.helpers import (
    DIAMETER,
    HISTORY,
    LOINC,
    NODULE,
    brock,
    bundle,
    observation,
    patient,
    resources,
    small,
    without_value,
    written,
)
from tests.studies import quick, simulated_frames

BY_NUMBER = {"identifier": {"value": "7"}}
EARLIER = observation("33728-7", 12, "mm", effectiveDateTime="2025-01")
LATER = "2025-07-01"


def test_a_patient_and_her_observations_give_the_formulas_risk(tmp_path):
    """She turns 68 the day after the scan."""
    document = bundle(patient(), *HISTORY, *NODULE, DIAMETER, observation("8480-6", 120, "mm[Hg]"))
    Bundle.model_validate(document)
    (tmp_path / "b.json").write_text(json.dumps(document, indent=2), encoding="utf-8-sig")
    [result] = Scorer("brock").score(tmp_path / "b.json")
    assert (result.sample_id, result.status, result.risk) == ("p1", "ok", pytest.approx(RISK, abs=1e-12))
    assert Scorer("brock").predict_proba(document)[0, 1] == result.risk


@pytest.mark.parametrize(
    "other",
    [
        observation("33728-7", 12, "mm", effectiveDateTime="2024"),
        observation("33728-7", 5, "mm", status="entered-in-error"),
        observation("33728-7", 12.5, "mm"),
        observation("30525-0", 50, "a", effectiveDateTime="2007-07"),
        {"resourceType": "Observation", "status": "final", "code": {"text": "Spiculation"}, "dataAbsentReason": {}},
        {"resourceType": "Encounter", "status": "finished"},
        small(status="preliminary"),
        observation("Nodule size", 12, "mm", effectiveDateTime="2025-05"),
        observation("2039-6", 3, "ng/mL", effectiveDateTime="2030-06-30T23:59:60Z"),
        observation("Albumin", 3, "mg/mmol"),
        observation("Density", 1.01, "g/cm2"),
    ],
)
def test_what_must_not_change_the_result(other):
    for extra in ([other, DIAMETER], [DIAMETER, other]):
        [result] = brock(patient(), *HISTORY, *NODULE, *extra)
        assert (result.status, result.risk) == ("ok", pytest.approx(RISK, abs=1e-12))


VERSIONS = [small(id="x", meta={"versionId": "1"}), small(id="x", meta={"versionId": "2"}, status="entered-in-error")]
TUMOUR_SIZE = without_value(observation("21889-1", 0)) | {
    "bodySite": {"text": "Right upper lobe"},
    "component": [
        {key: one[key] for key in ("code", "valueQuantity")} for one in (DIAMETER, observation("33729-5", 1))
    ],
}


@pytest.mark.parametrize(
    "sizes",
    [
        [EARLIER, observation("Nodule diameter", 12.5, "mm")],
        [small(), DIAMETER | {"status": "corrected"}],
        [*VERSIONS, DIAMETER],
        [TUMOUR_SIZE],
        [bundle(EARLIER, DIAMETER)],
    ],
    ids=["a newer one in other words", "corrected", "withdrawn", "components", "a Bundle within"],
)
def test_the_size_that_counts_is_found(sizes):
    [result] = brock(patient(), *HISTORY, *NODULE, *sizes)
    assert (result.status, result.risk) == ("ok", pytest.approx(RISK, abs=1e-12))


RANGE = {"valueRange": {"low": {"value": 14, "unit": "mm"}, "high": {"value": 16, "unit": "mm"}}}


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (small(), "'entry 8 (Observation)', 'entry 9 (Observation)' differ in diameter, and none is the latest"),
        (small(effectiveDateTime="2025-06-01"), "none is the latest"),
        (small(effectiveDateTime="2025"), "none is the latest"),
        (small(effectiveDateTime=LATER, bodySite={"text": "Mediastinum"}), "different body sites"),
        (without_value(small(effectiveDateTime=LATER)) | RANGE, "a range of 14 to 16"),
    ],
)
def test_an_ambiguous_record_refuses_its_own_patient_only(other, cause):
    record = [*HISTORY, *NODULE, DIAMETER]
    others = [patient("p2"), *(one | {"subject": {"reference": "Patient/p2"}} for one in record)]
    refused, scored = brock(patient(), *record, other, *others)
    assert (refused.status, refused.risk, refused.band) == ("refused", None, None)
    assert cause in refused.reason
    assert (scored.status, scored.risk) == ("ok", pytest.approx(RISK, abs=1e-12))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([patient(), DIAMETER | {"effectiveDateTime": "2015-01-01"}], "diameter is over a year older"),
        ([patient(), DIAMETER | {"bodySite": {"text": "Segment 7"}}], "may not be the lung"),
        ([patient(), DIAMETER | {"modifierExtension": [{"url": "urn:x"}]}], "modifierExtension"),
        ([patient(), DIAMETER | {"focus": [{"display": "n1"}]}, small()], "with no focus"),
        ([patient(), bundle(DIAMETER) | {"link": [{"relation": "next", "url": "urn:x"}]}], "a next page"),
        ([patient(birthDate="1958"), DIAMETER], "birthDate has no day"),
    ],
)
def test_a_doubtful_record_is_scored_and_flagged(entries, cause):
    [result] = brock(*entries, *HISTORY, *NODULE)
    assert (result.status, result.risk) == ("flagged", pytest.approx(RISK, abs=1e-12))
    assert cause in result.reason


def test_a_focus_is_one_nodule_however_it_is_referred_to():
    by_url = [one | {"focus": [{"reference": "urn:uuid:1"}]} for one in NODULE]
    document = bundle(patient(), *HISTORY, *by_url, DIAMETER | {"focus": [{"reference": "BodyStructure/n"}]})
    document["entry"].append({"fullUrl": "urn:uuid:1", "resource": {"resourceType": "BodyStructure", "id": "n"}})
    [result] = Scorer("brock").score(document)
    assert (result.sample_id, result.risk) == ("BodyStructure/n", pytest.approx(RISK, abs=1e-12))


def test_each_focus_is_a_nodule_and_patients_stay_apart():
    def sized(subject, focus, size):
        return observation("33728-7", size, "mm", subject, focus=[{"display": focus}])

    shared = [
        one | {"subject": {"reference": f"https://h.example/fhir/Patient/{key}/_history/2"}}
        for key in "ab"
        for one in (*HISTORY, *NODULE)
    ]
    nodules = [sized("a", "n1", 12.5), sized("a", "n2", 6), sized("b", "n1", 12.5)]
    results = brock(patient("a"), patient("b", gender="male"), *shared, *nodules)
    assert [result.sample_id for result in results] == ["a/n1", "n2", "b/n1"]
    assert results[1].risk < results[2].risk < results[0].risk == pytest.approx(RISK, abs=1e-12)


def test_the_record_number_comes_back_out():
    number = {"system": "urn:oid:1.2.3", "value": "0042"}
    identifiers = [{"value": "other"}, number | {"type": {"coding": [{"code": "MR"}]}}]
    scores = Scorer("brock").score([bundle(patient(identifier=identifiers), *HISTORY, *NODULE, DIAMETER)])
    assert resources(written(scores), "Patient")[0]["identifier"] == [number]


@pytest.mark.parametrize(
    ("diameter", "cause"),
    [
        ([], "diameter_mm is missing"),
        ([observation("33728-7", 1.25)], "no unit"),
        ([observation("33728-7", 1, "kg")], "kg"),
    ],
)
def test_a_diameter_that_cannot_be_used_refuses_the_row(diameter, cause):
    [result] = brock(patient(), *HISTORY, *NODULE, *diameter)
    assert result.status == "refused"
    assert cause in result.reason


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (
            bundle(*(patient(key, identifier=[{"value": "7"}]) for key in "ab"), DIAMETER | {"subject": BY_NUMBER}),
            "either of two Patients",
        ),
        (bundle(patient("p2"), DIAMETER), r"entry 2 \(Observation\): its subject is no Patient"),
        (bundle(patient(), patient(gender="male")), "entry 2 .*its own id"),
        (bundle(DIAMETER), "no Patient"),
        (bundle(patient(birthDate="2 June")), r"entry 1 \(Patient\): birthDate"),
        (bundle(patient(), DIAMETER | {"valueQuantity": {"value": "large"}}), "entry 2 .*valueQuantity.value"),
        ({"resourceType": "Bundle", "entry": 3}, "entry"),
        (patient(), "in a Bundle"),
    ],
)
def test_a_faulty_bundle_names_the_file_and_the_entry(tmp_path, document, cause):
    (tmp_path / "b.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"b.json: .*{cause}"):
        Scorer("brock").score(tmp_path / "b.json")


@pytest.fixture(scope="module")
def laboratory():
    rng, frames = np.random.default_rng(0), simulated_frames(60)
    shift = frames["samples"]["label"].to_numpy()
    columns = {
        "Albumin (g/L)": 42 - shift,
        "CEA (ng/mL)": 3 + shift,
        "Neutrophils (10^9/L)": 5,
        "Lymphocytes (10^9/L)": 3,
    }
    clinical = pd.DataFrame({name: mean + rng.uniform(-2, 2, 60) for name, mean in columns.items()})
    clinical = clinical.assign(sample_id=frames["samples"]["sample_id"], Smoking=rng.choice(["never", "former"], 60))
    study = quick("clinical")
    kept = study.modalities["clinical"].model_copy(
        update={"columns": ("albumin", "cea", "smoking", "neutrophil_lymphocyte_ratio")}
    )
    study = study.model_copy(update={"modalities": {"clinical": kept}})
    return nodulekit.train(
        {"samples": frames["samples"], "clinical": clinical}, config=study, validate=False, jobs=1
    ).scorer


def test_loinc_results_are_converted_and_ratios_derived(laboratory):
    urine = observation("1754-1", 30, "mg/L") | {
        "code": {"coding": [{"system": LOINC, "code": "1754-1"}], "text": "Albumin"}
    }
    entries = [
        observation("61151-7", 4.1, "g/dL"),
        urine,
        observation("2039-6", 3, "ug/L", valueQuantity={"comparator": "<"}),
        observation("751-8", 4500, "/uL"),
        observation("731-0", 1.5, "10*3/uL"),
        observation("72166-2", "8517006"),
    ]
    scores = laboratory.score([bundle(patient(), *entries)])
    features = laboratory.card.modalities["clinical"].features
    given = {
        f.concept: f.categories[int(v)] if f.categories else v
        for f, v in zip(features, scores.inputs["clinical"][0], strict=True)
    }
    assert given == pytest.approx({"albumin": 41, "cea": 1.5, "neutrophil_lymphocyte_ratio": 3, "smoking": "former"})
    assert scores[0].status != "refused"


def coded(code, display):
    return {"code": {"coding": [{"system": LOINC, "code": code, "display": display}]}}


@pytest.mark.parametrize(
    "entries",
    [
        [observation("83085-1", 3, "ng/mL")],
        [observation("2039-6", 3, "ng/mL{calc}")],
        [observation("0", 3, "ng/mL") | coded("0-0", "Carcinoembryonic Ag [Mass/volume] in Serum by Immunoassay")],
        [
            observation("Carcinoembryonic antigen", 3, "ng/mL"),
            observation("2039-6", 9, "ng/mL", effectiveDateTime="2024"),
        ],
        [observation("2039-6", 3, "ng/mL"), observation("CEA", 300, "ng/mL", specimen={"display": "Pleural fluid"})],
    ],
    ids=["by immunoassay", "an annotated unit", "by LOINC's name", "newer, in words", "not in pleural fluid"],
)
def test_a_serum_marker_as_laboratories_send_it(laboratory, entries):
    scores = laboratory.score([bundle(patient(), *entries)])
    concepts = [feature.concept for feature in laboratory.card.modalities["clinical"].features]
    assert scores.inputs["clinical"][0, concepts.index("cea")] == 3


def test_a_plain_tables_analyte_is_found_by_its_loinc_code(trained):
    entries = [observation("2039-6", 250, "ng/dL"), observation("ratio", 5), observation("30525-0", 60, "a")]
    scores = trained.scorer.score([bundle(patient(), *entries)])
    assert scores.inputs["lab"].tolist() == [[2.5, 5, 60]]
    assert scores[0].risks["scan"] is None


def test_a_shared_observation_or_a_birth_date_does_not_make_a_wide_modality_present():
    card = Scorer("brock").card
    clinical = card.modalities["clinical"]
    textures = [CardFeature(name=f"texture {at}") for at in range(20)]
    wide = clinical.model_copy(update={"features": (*clinical.features[:5], *textures)})
    card = card.model_copy(update={"modalities": {"imaging": wide, "clinical": clinical}})
    [plain] = read_bundle(bundle(patient(), DIAMETER), card)
    assert plain.modalities == {"clinical": {"diameter_mm": 12.5, "female": "female", "age_years": 67}}
    [measured] = read_bundle(bundle(patient(), DIAMETER, observation("Texture 3", 0.5)), card)
    assert measured.modalities["imaging"] == plain.modalities["clinical"] | {"texture 3": 0.5}
    routine = observation("0", 0.5) | coded("2160-0", "Texture 3")
    assert list(read_bundle(bundle(patient(), DIAMETER, routine), card)[0].modalities) == ["clinical"]
