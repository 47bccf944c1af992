"""Results as a FHIR R4 Bundle."""

import json
import re
import uuid
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from math import isnan
from typing import Any, BinaryIO

import numpy as np

import nodulekit
from nodulekit import Assessment, Feature, Finding, Records, Result, Scores
from nodulekit.schema import Floats, Subset
from nodulekit_fhir.assessed import STATUSES, observations_of
from nodulekit_fhir.terminology import FEATURES, FINDING, LOINC, SNOMED, UCUM, loinc_of, own_code, to_ucum

Json = dict[str, Any]

_LUNG_CANCER = {"system": SNOMED, "code": "363358000", "display": "Malignant tumor of lung"}
_RISK_LEVELS = "http://terminology.hl7.org/CodeSystem/risk-probability"
_TOKEN = re.compile(r"((?:https?|urn):[^|\s]+)\|(.+)")


def write_bundle(scores: Scores, stream: BinaryIO) -> None:
    now = _now()
    _write(_resources(scores, now), now, stream)


def write_assessment(assessment: Assessment, stream: BinaryIO) -> None:
    now = _now()
    _write(_assessment_resources(assessment, now), now, stream)


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _write(resources: Iterator[Json], now: str, stream: BinaryIO) -> None:
    """An entry at a time, since a radiomics scorer uses over a thousand values per nodule."""
    opening = json.dumps({"resourceType": "Bundle", "type": "collection", "timestamp": now})
    stream.write(opening.removesuffix("}").encode() + b', "entry": [')
    for number, resource in enumerate(resources):
        entry = json.dumps({"fullUrl": _url(resource), "resource": resource}, allow_nan=False)
        separator = "," if number else ""
        stream.write(f"{separator}\n{entry}".encode())
    stream.write(b"\n]}\n")


def _resources(scores: Scores, now: str) -> Iterator[Json]:
    patient_ids = scores.patient_ids or scores.sample_ids
    device = _device(scores)
    patients = {key: _new("Patient", identifier=[_identifier(key)]) for key in dict.fromkeys(patient_ids)}
    yield from (device, *patients.values())
    for row, patient_id in enumerate(patient_ids):
        yield from _risk(scores, row, _reference(patients[patient_id]), device, now)


def _assessment_resources(assessment: Assessment, now: str) -> Iterator[Json]:
    patient = _new("Patient", identifier=[_identifier(assessment.patient_id)])
    software = _new("Device", deviceName=[{"name": "nodulekit", "type": "model-name"}])
    ran = {name: scores for nodule in assessment for name, scores in nodule.scores.items()}
    devices = {name: _device(scores) for name, scores in ran.items()}
    yield from (software | {"version": [{"value": nodulekit.__version__}]}, *devices.values(), patient)
    for nodule in assessment:
        for elements in observations_of(nodule, assessment):
            yield _new(
                "Observation",
                subject=_reference(patient),
                focus=[{"identifier": {"value": nodule.sample_id}, "display": "Lung nodule"}],
                effectiveDateTime=assessment.header.scan_date and assessment.header.scan_date.isoformat(),
                device=_reference(software),
                **elements,
            )
        for name, scores in nodule.scores.items():
            yield from _risk(scores, 0, _reference(patient), devices[name], now)


def _risk(scores: Scores, row: int, subject: Json, device: Json, now: str) -> Iterator[Json]:
    """A RiskAssessment, and the Observations that it is based on."""
    result = scores[row]
    used = [] if result.risk is None else list(_observations(scores, row, subject))
    assessment = _new(
        "RiskAssessment",
        extension=[_extension(finding) for finding in scores.findings(row) if finding.severity == "flag"],
        identifier=[{"value": result.sample_id}],
        status=STATUSES[result.status],
        method={"text": scores.card.name},
        code={"text": "Probability that a lung nodule is malignant"},
        subject=subject,
        occurrenceDateTime=now,
        performer=_reference(device),
        basis=[_reference(observation) for observation in used],
        prediction=[] if result.risk is None else [_prediction(result, result.risk, _thresholds(scores, row))],
        note=[{"text": text} for text in chain(_remarks(result), scores.card.cautions)],
    )
    yield from (assessment, *used)


def _extension(flag: Finding) -> Json:
    parts = {"code": flag.code, "message": flag.message, "modality": flag.modality, "feature": flag.feature}
    return {"url": FINDING, "extension": [{"url": key, "valueString": text} for key, text in parts.items() if text]}


def _device(scores: Scores) -> Json:
    versions = {"scorer SHA-256": scores.scorer_sha256, "nodulekit": nodulekit.__version__}
    return _new(
        "Device",
        deviceName=[{"name": scores.card.name, "type": "model-name"}],
        type={"text": "Risk scoring software"},
        version=[{"type": {"text": kind}, "value": value} for kind, value in versions.items() if value],
        note=[{"text": text} for text in (*scores.card.cautions, *scores.card.provenance.citations)],
    )


def _prediction(result: Result, risk: float, thresholds: Subset) -> Json:
    prediction: Json = {
        "outcome": {"coding": [_LUNG_CANCER], "text": "This lung nodule is malignant"},
        "probabilityDecimal": 100 * risk,  # a percentage in R4: see its invariant ras-2
    }
    if level := _level(result, risk, thresholds):
        prediction["qualitativeRisk"] = {"coding": [{"system": _RISK_LEVELS, "code": level}], "text": result.band}
    return prediction


def _level(result: Result, risk: float, thresholds: Subset) -> str | None:
    """Our `intermediate` is all that is neither low nor high. It is `moderate` only between those two bands."""
    if result.band == "high":
        return "high"
    if result.band == "low":
        return "low" if result.status == "ok" else None
    if thresholds.rule_out is None or thresholds.rule_in is None:
        return None
    return "moderate" if thresholds.rule_out <= risk <= thresholds.rule_in else None


def _thresholds(scores: Scores, row: int) -> Subset:
    """Those for the combination of modalities that this sample has."""
    present = {name for name, values in scores.inputs.items() if _is_present(values, row)}
    own = (subset for subset in scores.card.thresholds if set(subset.modalities) == present)
    return next(own, Subset(modalities=()))


def _is_present(values: Floats | Records, row: int) -> bool:
    if isinstance(values, Records):
        return len(values[np.array([row])].sample_index) > 0
    return not np.isnan(values[row]).all()


def _remarks(result: Result) -> Iterator[str]:
    if result.status != "ok":
        yield f"{result.status.capitalize()}: {result.reason}"
    if result.call:
        yield f"The call at the scorer's cut-off is {result.call}. A negative call is no rule-out."


def _observations(scores: Scores, row: int, subject: Json) -> Iterator[Json]:
    """The values that the scorer was given. What was only assumed must not enter a record as observed."""
    assumed = {(finding.modality, finding.feature) for finding in scores.findings(row) if finding.code == "assumed"}
    for name, values in scores.inputs.items():
        if isinstance(values, Records):
            continue
        for feature, value in zip(scores.card.modalities[name].features, values[row].tolist(), strict=True):
            is_unseen = feature.categories is not None and value < 0
            if not (isnan(value) or is_unseen or (name, feature.name) in assumed):
                yield _new(
                    "Observation",
                    status="final",
                    code={"coding": _codings(name, feature), "text": feature.name},
                    subject=subject,
                    focus=[{"identifier": {"value": scores.sample_ids[row]}, "display": "Lung nodule"}],
                    method={"text": "As given to the scorer, after any conversion"},
                    **_value(feature, value),
                )


def _codings(modality: str, feature: Feature) -> list[Json]:
    own = {"system": FEATURES, "code": own_code(modality, feature.name)}
    return [{"system": LOINC, "code": code}, own] if (code := loinc_of(feature)) else [own]


def _value(feature: Feature, value: float) -> Json:
    if feature.categories is not None:
        return {"valueCodeableConcept": {"text": feature.categories[int(value)]}}
    if not feature.unit:
        return {"valueQuantity": {"value": value}}
    coded = {"system": UCUM, "code": code} if (code := to_ucum(feature.unit)) else {}
    return {"valueQuantity": {"value": value, "unit": feature.unit, **coded}}


def _identifier(key: str) -> Json:
    """An id may name its issuer, as `SYSTEM|VALUE`."""
    token = _TOKEN.fullmatch(key)
    return {"system": token[1], "value": token[2]} if token else {"value": key}


def _new(kind: str, **elements: Any) -> Json:
    """FHIR allows no empty list."""
    return {"resourceType": kind, "id": str(uuid.uuid4()), **{key: value for key, value in elements.items() if value}}


def _url(resource: Json) -> str:
    return f"urn:uuid:{resource['id']}"


def _reference(resource: Json) -> Json:
    return {"reference": _url(resource)}
