"""When a formula does not apply: the facts beside its inputs that its graph checks, where they are known."""

from typing import Any

from nodulekit.schema import CardCondition
from nodulekit.vocabulary import Quantity
from nodulekit_clinical.variables import LOBES, VOCABULARY, Choice

GROWING = "the nodule is growing, which this model does not take into account"
_OUTSIDE = "so is outside the model's population"
NEVER_SMOKED = f"the patient never smoked, {_OUTSIDE}"
_SUBSOLID = f"the nodule is subsolid, {_OUTSIDE}"
_IMPLAUSIBLE = "{feature} is implausible"
GROWTH_MM = 1.5
"""What Lung-RADS counts as growth. Less is within the error of measuring."""
_LONGEST_DAYS = 1e9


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
    return _condition(concept, name, low=0, high=quantity.maximum, message=_IMPLAUSIBLE)


SMOKED = (_condition("smoking", low=1, high=4, message=NEVER_SMOKED), _must_be_no("never_smoker", NEVER_SMOKED))
SOLITARY = _condition("nodule_count", low=0, high=1, message=f"the patient has several nodules, {_OUTSIDE}")
NO_LUNG_CANCER = _must_be_no("prior_lung_cancer", f"the patient had lung cancer before, {_OUTSIDE}")
NO_RECENT_CANCER = _must_be_no("recent_cancer", f"the patient had cancer in the past 5 years, {_OUTSIDE}")
SOLID = (
    _condition("nodule_type", low=0, high=0, message=_SUBSOLID),
    *(_must_be_no(concept, _SUBSOLID) for concept in ("subsolid", "part_solid", "ground_glass")),
)
NOT_PERIFISSURAL = _must_be_no("perifissural", f"the nodule is perifissural, {_OUTSIDE}")
NOT_NEW = _must_be_no("new", f"the nodule is new since an earlier scan, {_OUTSIDE}")
# These two allow every value. Their limits are there so that a word such as `perifissural` or `lung` is flagged.
READABLE_LOBE = _condition("lobe", low=0, high=len(LOBES) - 1, message=_IMPLAUSIBLE)
READABLE_CANCER = _condition("prior_extrathoracic_cancer", low=0, high=1, message=_IMPLAUSIBLE)
INDETERMINATE = _must_be_no("benign_calcification", f"the nodule is benignly calcified, {_OUTSIDE}")
NOT_CALCIFIED = _must_be_no("calcification", f"the nodule is calcified, {_OUTSIDE}")

GROWTH = (
    _must_be_no("growing", GROWING),
    _earlier("previous_diameter", "previous_diameter_mm"),
    _earlier("previous_volume", "previous_volume_mm3"),
    # The limit is there so that a cell which cannot be read is flagged.
    _condition("volume_doubling_time", "volume_doubling_time_days", low=-_LONGEST_DAYS, message=_IMPLAUSIBLE),
    _condition("scan_interval", "scan_interval_days"),
    _must_be_no("slow_growth", GROWING),
    _condition("diameter_change", "diameter_change_mm", high=GROWTH_MM, message=GROWING),
    _earlier("previous_solid_diameter", "previous_solid_diameter_mm"),
)
"""No formula knows of an earlier scan, and growth is the strongest sign there is."""

# These have no limits of their own, and serve the guards that compare them with an input.
SIZES = (
    *(_condition(concept, f"{concept}_mm") for concept in ("short_diameter", "mean_diameter", "solid_diameter")),
    _condition("volume", "volume_mm3"),
)
LOBE = _condition("lobe")
PACK_YEARS, YEARS_SINCE_QUIT = _condition("pack_years"), _condition("years_since_quit")
YEARS_SINCE_CANCER = _condition("years_since_cancer")
