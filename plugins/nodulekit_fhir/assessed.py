"""An assessed nodule's measures, growth and next steps, as the elements of Observations."""

from collections.abc import Iterable, Iterator
from math import isfinite
from typing import Any

from nodulekit import AssessedNodule, Assessment
from nodulekit_fhir.terminology import UCUM

Json = dict[str, Any]

STATUSES = {"ok": "final", "flagged": "preliminary", "refused": "cancelled"}
_QUANTITIES = {
    "long_diameter_mm": ("Long diameter", "mm"),
    "short_diameter_mm": ("Short diameter", "mm"),
    "mean_diameter_mm": ("Mean diameter", "mm"),
    "solid_diameter_mm": ("Diameter of the solid part", "mm"),
    "volume_mm3": ("Volume", "mm3"),
    "mean_attenuation_hu": ("Mean attenuation", "[hnsf'U]"),
}


def observations_of(nodule: AssessedNodule, assessment: Assessment) -> Iterator[Json]:
    """A step is an Observation and no ServiceRequest, since research software must order nothing."""
    doubts = [finding.text for finding in nodule.findings if not finding.is_note]
    measured = _elements("Lung nodule measured on CT", nodule.status, [*doubts, *assessment.cautions])
    if nodule.measures is None:
        yield measured | {"dataAbsentReason": {"text": "The mark could not be measured"}}
        return
    sizes = [_component(text, getattr(nodule.measures, name), unit) for name, (text, unit) in _QUANTITIES.items()]
    yield measured | {"valueCodeableConcept": {"text": nodule.measures.nodule_type}, "component": sizes}
    if growth := nodule.growth:
        changes = [_component("Change in volume", growth.volume_change_percent, "%")]
        if isfinite(growth.volume_doubling_time_days):
            changes.append(_component("Volume doubling time", growth.volume_doubling_time_days, "d"))
        elements = _elements("Lung nodule growing", nodule.status, [nodule.growth_in_words(), *doubts])
        yield elements | {"valueCodeableConcept": {"text": growth.growing}, "component": changes}
    for name, guideline in assessment.guidelines.items():
        advice = nodule.advice[name]
        setting = f", in the {guideline.setting} setting" if guideline.setting else ""
        notes = [nodule.step_in_words(name), *assessment.cautions]
        elements = _elements(f"Next step by {guideline.title}{setting}", advice.status, notes)
        answer = {"valueCodeableConcept": {"text": advice.action}}
        absent = {"dataAbsentReason": {"text": advice.reason}}
        yield elements | {"method": {"text": guideline.source}} | (answer if advice.action else absent)


def _elements(what: str, status: str, notes: Iterable[str]) -> Json:
    return {"status": STATUSES[status], "code": {"text": what}, "note": [{"text": text} for text in notes]}


def _component(what: str, value: float, unit: str) -> Json:
    return {"code": {"text": what}, "valueQuantity": {"value": value, "unit": unit, "system": UCUM, "code": unit}}
