"""When a formula does not apply: the facts beside its inputs that its graph checks, where they are known."""

from typing import Any

from nodulekit.schema import CardCondition
from nodulekit.vocabulary import Quantity
from nodulekit_clinical.variables import VOCABULARY, Choice

GROWING = "the nodule is growing, which this model does not take into account"
_OUTSIDE = "so is outside the model's population"


def _condition(concept: str, name: str | None = None, **limits: Any) -> CardCondition:
    variable = VOCABULARY.variables[concept]
    fields: dict[str, Any] = {"minimum": 0, "maximum": 1, "whole": True}
    if isinstance(variable, Quantity):
        fields = {"unit": variable.unit}
    elif isinstance(variable, Choice) and not variable.is_yes_no:
        fields = {"categories": tuple(variable.levels)}
    annotations: dict[str, Any] = {"loinc": variable.loinc} if variable.loinc else {}
    return CardCondition(name=name or concept, concept=concept, annotations=annotations, **fields, **limits)


def _must_be_no(concept: str, message: str) -> CardCondition:
    return _condition(concept, low=0, high=0, message=message)


def _earlier(concept: str, name: str) -> CardCondition:
    quantity = VOCABULARY.variables[concept]
    assert isinstance(quantity, Quantity)
    return _condition(concept, name, low=0, high=quantity.maximum, message="{feature} is implausible")


SMOKED = _condition("smoking", low=1, high=4, message=f"the patient never smoked, {_OUTSIDE}")
SOLITARY = _condition("nodule_count", low=0, high=1, message=f"the patient has several nodules, {_OUTSIDE}")
NO_LUNG_CANCER = _must_be_no("prior_lung_cancer", f"the patient had lung cancer before, {_OUTSIDE}")
NO_RECENT_CANCER = _must_be_no("recent_cancer", f"the patient had cancer in the past 5 years, {_OUTSIDE}")
SOLID = _condition("nodule_type", low=0, high=0, message=f"the nodule is subsolid, {_OUTSIDE}")
NOT_PERIFISSURAL = _must_be_no("perifissural", f"the nodule is perifissural, {_OUTSIDE}")
INDETERMINATE = _must_be_no("benign_calcification", f"the nodule is benignly calcified, {_OUTSIDE}")
NOT_CALCIFIED = _must_be_no("calcification", f"the nodule is calcified, {_OUTSIDE}")

GROWTH = (
    _must_be_no("growing", GROWING),
    _earlier("previous_diameter", "previous_diameter_mm"),
    _earlier("previous_volume", "previous_volume_mm3"),
    _condition("volume_doubling_time", "volume_doubling_time_days"),
)
"""No formula knows of an earlier scan, and growth is the strongest sign there is."""

# These have no limits of their own, and serve the guards that compare them with an input.
SIZES = (_condition("short_diameter", "short_diameter_mm"), _condition("volume", "volume_mm3"))
LOBE = _condition("lobe")
PACK_YEARS, YEARS_SINCE_QUIT = _condition("pack_years"), _condition("years_since_quit")
YEARS_SINCE_CANCER = _condition("years_since_cancer")
