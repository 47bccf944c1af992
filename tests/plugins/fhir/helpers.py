import io
import json
import math

import pytest

from nodulekit import Scorer
from tests.embedding.patients import RISK

LOINC, SNOMED, UCUM = "http://loinc.org", "http://snomed.info/sct", "http://unitsofmeasure.org"


def written(scores):
    scores.write(stream := io.BytesIO(), "fhir")
    return json.loads(stream.getvalue())


def resources(bundle, kind):
    return [entry["resource"] for entry in bundle["entry"] if entry["resource"]["resourceType"] == kind]


def bundle(*entries):
    return {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": entry} for entry in entries]}


def patient(key="p1", **elements):
    return {"resourceType": "Patient", "id": key, "gender": "female", "birthDate": "1957-06-02", **elements}


def observation(code, value, unit=None, subject="p1", **elements):
    """`code` is a LOINC code, or else text."""
    if isinstance(value, bool):
        elements["valueBoolean"] = value
    elif isinstance(value, str):
        coded = {"coding": [{"system": SNOMED, "code": value}]} if value.isdigit() else {"text": value}
        elements["valueCodeableConcept"] = coded
    else:
        quantity = {"value": value} | ({"unit": unit, "system": UCUM, "code": unit} if unit else {})
        elements["valueQuantity"] = quantity | elements.get("valueQuantity", {})
    return {
        "resourceType": "Observation",
        "status": "final",
        "code": {"coding": [{"system": LOINC, "code": code}]} if code[0].isdigit() else {"text": code},
        "subject": {"reference": f"Patient/{subject}"},
        "effectiveDateTime": "2025-06-01T09:30:00+02:00",
        **elements,
    }


HISTORY = [observation("Family history of lung cancer", False), observation("Emphysema", "373066001")]
NODULE = [
    observation("Nodule type", "part-solid"),
    observation("Nodule location", "right upper lobe"),
    observation("Number of nodules", 2, "{count}"),
    observation("Spiculation", False),
]
DIAMETER = observation("33728-7", 1.25, "cm")
RECORD = [patient(), *HISTORY, *NODULE]
HER_RISK = pytest.approx(RISK, abs=1e-12)


def small(**elements):
    return observation("33728-7", 5, "mm", **elements)


def without_value(entry):
    return {key: value for key, value in entry.items() if not key.startswith("value")}


def brock(*entries):
    return list(Scorer("brock").score([bundle(*entries)]))


def bundle_of(sample, card):
    """A Sample's dict as a Bundle, with each cell under our own code. FHIR has no place for `site` and `batch`."""
    number = {"value": sample.get("patient_id") or sample["sample_id"]}
    entries = [{"resourceType": "Patient", "identifier": [number]}]
    nodule = {"identifier": {"value": sample["sample_id"]}, "display": "Lung nodule"}
    for name, cells in sample.get("modalities", {}).items():
        modality = card.modalities.get(name)
        units = {one.name: one.unit for one in (*modality.features, *modality.conditions)} if modality else {}
        for column, cell in (cells or {}).items():
            code = " ".join(f"{name}.{column}".split())
            entries.append(
                {
                    "resourceType": "Observation",
                    "status": "final",
                    "code": {"coding": [{"system": "urn:nodulekit:feature", "code": code}], "text": column},
                    "subject": {"identifier": number},
                    "focus": [nodule],
                    **_value(cell, units.get(column)),
                }
            )
    return bundle(*entries)


def _value(cell, unit):
    if cell is None or cell == "" or (isinstance(cell, float) and math.isnan(cell)):
        return {"dataAbsentReason": {"text": "unknown"}}
    if isinstance(cell, bool):
        return {"valueBoolean": cell}
    if isinstance(cell, str) or math.isinf(cell):
        return {"valueString": str(cell)}
    return {"valueQuantity": {"value": cell, "unit": unit} if unit else {"value": cell}}
