"""What several results of one test say together."""

from math import exp

import pytest

from nodulekit import Scorer
from nodulekit.schema import CardFeature
from nodulekit_fhir.reading import read_bundle
from tests.plugins.fhir.helpers import (
    DIAMETER,
    HER_RISK,
    LOINC,
    RECORD,
    SNOMED,
    brock,
    bundle,
    observation,
    patient,
    small,
    without_value,
)

ABSENT = {"dataAbsentReason": {"coding": [{"code": "error"}]}}
_LOG_ODDS = -6.8272 + 0.0391 * 67 + 0.1274 * 12.5
NEVER, SMOKER = (pytest.approx(1 / (1 + exp(-_LOG_ODDS - term)), abs=1e-12) for term in (0, 0.7917))


def smoking(*answers):
    """One a year, up to 2025. An answer is words, or codes between plus signs."""
    entries = []
    for year, answer in enumerate(answers, 2026 - len(answers)):
        codings = [{"system": LOINC if code.startswith("LA") else SNOMED, "code": code} for code in answer.split("+")]
        value = {"coding": codings} if answer[-1].isdigit() else {"text": answer}
        entries.append(observation("72166-2", "", effectiveDateTime=f"{year}-05-01") | {"valueCodeableConcept": value})
    return entries


def mayo(*entries):
    negatives = [observation(name, False) for name in ("Spiculation", "Upper lobe", "Prior extrathoracic cancer")]
    return Scorer("mayo").score([bundle(patient(), DIAMETER, *negatives, *entries)])[0]


@pytest.mark.parametrize(
    ("answers", "risk"),
    [
        *(([code], SMOKER) for code in ("LA18979-7", "LA18982-1", "LA15920-4", "230063004", "266924008")),
        (["LA18978-9"], NEVER),
        (["8392000+266919005"], NEVER),
        (["449868002", "8392000"], SMOKER),
        (["Ex-smoker", "Non-smoker"], SMOKER),
        (["266919005", "77176002"], SMOKER),
        (["8392000", "266919005"], NEVER),
    ],
)
def test_smoking_codes(answers, risk):
    result = mayo(*smoking(*answers))
    assert (result.status, result.risk) == ("ok", risk)


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        (["8392000"], "may have smoked in the past"),
        (["Current non-smoker"], "may have smoked in the past"),
        (["449868002", "266919005"], "says that the patient never smoked"),
        (["8517006", "8392000", "Never smoker"], "says that the patient never smoked"),
        (["266919005+77176002"], "current against never"),
        (["LA18980-5"], "smoking is missing"),
    ],
)
def test_an_open_or_contradicted_past_refuses_a_formula_that_needs_it(answers, cause):
    result = mayo(*smoking(*answers))
    assert result.status == "refused"
    assert cause in result.reason


def test_a_later_no_does_not_silently_undo_an_earlier_cancer():
    earlier = observation("Prior extrathoracic cancer", True, effectiveDateTime="2015")
    result = mayo(*smoking("8517006"), earlier)
    assert result.status == "flagged"
    assert "denies prior_extrathoracic_cancer" in result.reason


@pytest.mark.parametrize(
    ("later", "status", "cause"),
    [
        (small(effectiveDateTime="2025-06-01T09:30:05+02:00"), "refused", "within a day"),
        (observation("Spiculation", True, effectiveDateTime="2025-06-01T09:00:00+02:00"), "refused", "within a day"),
        (small(effectiveDateTime="2025-06-10"), "flagged", "within four weeks"),
        (small(effectiveDateTime="2025-10-01"), "ok", ""),
        (observation("Spiculation", "no", effectiveDateTime="2025-06-01T09:00:00+02:00"), "ok", ""),
        (without_value(small(effectiveDateTime="2025-10-01")) | ABSENT, "refused", "the earlier diameter"),
        (without_value(small(effectiveDateTime="2025-10-01")), "refused", "diameter_mm is missing"),
        (without_value(small(effectiveDateTime="2025-10-01", status="registered")), "refused", "has no value"),
        (small(effectiveDateTime="2025-10-01") | ABSENT, "refused", "has no value"),
        (small(effectiveDateTime="2025-06-02", status="cancelled"), "ok", ""),
        (without_value(small(effectiveDateTime="2025-01-01")) | ABSENT, "ok", ""),
    ],
)
def test_order_in_time_alone_does_not_settle_a_nodule(later, status, cause):
    [result] = brock(*RECORD, DIAMETER, later)
    assert result.status == status
    assert cause in result.reason


@pytest.mark.parametrize(("unit", "code"), [("cm", "mm"), ("mm", "cm"), ("centimeter", "mm"), ("inches", "mm")])
def test_a_unit_that_contradicts_its_code_refuses(unit, code):
    [result] = brock(*RECORD, observation("33728-7", 3, code, valueQuantity={"unit": unit}))
    assert result.status == "refused"
    assert f"both as {unit!r} and as {code!r}" in result.reason


def test_a_unit_in_the_title_counts_and_one_in_other_words_agrees():
    [result] = brock(*RECORD, observation("Nodule diameter (cm)", 3, "mm"))
    assert "both as 'cm' and as 'mm'" in result.reason
    [result] = brock(*RECORD, observation("33728-7", 12.5, "mm", valueQuantity={"unit": "millimeter"}))
    assert (result.status, result.risk) == ("ok", HER_RISK)


def lung_cancer(**elements):
    code = {"coding": [{"system": SNOMED, "code": "254637007"}]}
    return {"resourceType": "Condition", "subject": {"reference": "Patient/p1"}, "code": code, **elements}


def size(millimetres, date):
    return observation("33728-7", millimetres, "mm", effectiveDateTime=date)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (smoking("266919005"), "never smoked, so is outside"),
        (smoking("8392000"), "may have smoked in the past"),
        (smoking("77176002", "266919005"), "says otherwise"),
        (smoking("266919005", "266927001"), "never smoked, so is outside"),
        ([observation("Perifissural", True)], "perifissural"),
        ([observation("History of lung cancer", True, effectiveDateTime="2015")], "had lung cancer"),
        ([lung_cancer(onsetDateTime="2015")], "had lung cancer"),
        ([lung_cancer(code={"coding": [{"code": "Z85.118"}]})], "had lung cancer"),
        ([lung_cancer(onsetDateTime="2015"), observation("Prior lung cancer", False)], "denies prior_lung_cancer"),
        ([size(6, "2025-01-01")], "growing"),
        ([size(9, "2022"), size(10.5, "2023"), size(11.5, "2024-06")], "growing"),
    ],
)
def test_a_condition_flags_and_never_refuses(entries, cause):
    [result] = brock(*RECORD, DIAMETER, *entries)
    assert (result.status, result.risk) == ("flagged", HER_RISK)
    assert cause in result.reason


@pytest.mark.parametrize(
    "entries",
    [
        smoking("77176002", "8392000"),
        [size(12, "2023-06-01"), size(12.4, "2024-06-01")],
        [observation("Nodule volume", 10, "mm3", effectiveDateTime="2023")],
        [observation("Pack years", 30, "{PackYears}", effectiveDateTime="2015")],
        [lung_cancer(onsetDateTime="2025-08")],
        [lung_cancer(verificationStatus={"coding": [{"code": "differential"}]})],
        [lung_cancer(code={"text": "Family history of lung cancer"})],
        [lung_cancer(code={"text": "Encounter for screening for malignant neoplasm of lung"})],
    ],
)
def test_an_ordinary_history_is_no_flag(entries):
    [result] = brock(*RECORD, DIAMETER, *entries)
    assert (result.status, result.risk) == ("ok", HER_RISK)


def test_a_condition_does_not_show_that_a_modality_was_measured():
    [sample] = read_bundle(bundle(patient(), *smoking("77176002")), Scorer("brock").card)
    assert sample.modalities == {}


def test_a_scorer_of_growth_gets_the_last_size_and_the_days_since():
    card = Scorer("brock").card
    clinical = card.modalities["clinical"]
    growth = (
        CardFeature(name="before", concept="previous_diameter", unit="cm"),
        CardFeature(name="wait", concept="scan_interval", unit="days"),
    )
    clinical = clinical.model_copy(update={"features": (*clinical.features, *growth), "conditions": ()})
    document = bundle(*RECORD, size(5, "2024-01-01"), size(8, "2025-03-03"), size(12.5, "2025-06-01"))
    [sample] = read_bundle(document, card.model_copy(update={"modalities": {"clinical": clinical}}))
    assert {"diameter_mm": 12.5, "before": 0.8, "wait": 90}.items() <= sample.modalities["clinical"].items()
