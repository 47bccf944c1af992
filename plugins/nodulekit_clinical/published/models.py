"""What goes with each formula: its inputs, its population, its thresholds and its sources."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nodulekit.schema import CardCondition, CardFeature, Population
from nodulekit.vocabulary import Quantity
from nodulekit_clinical.derived import FROM_LOBE
from nodulekit_clinical.published import conditions, formulas
from nodulekit_clinical.variables import VOCABULARY, Choice

_COLUMNS = {"age": "age_years", "sex": "female", "diameter": "diameter_mm", "albumin": "albumin_g_l"}
_PLAUSIBLE = {"age": (10, 120), "diameter": (1, 100), "nodule_count": (1, 80), "albumin": (10, 70)}
"""Tighter than a study's limits, since a formula has no training data to be unlike."""
_ADULT = (18, 100)
_ACCP = "Bands: Gould MK et al. Chest 2013;143:e93S (ACCP), under 5% and over 65%."
_BTS = "Bands: Callister MEJ et al. Thorax 2015;70(Suppl 2) (BTS),"
_SWENSEN = "Swensen SJ et al. Arch Intern Med 1997;157:849."


class Model(NamedTuple):
    formula: Callable[[formulas.Patient], Any]
    inputs: str
    """Concepts, between spaces."""
    ranges: Mapping[str, tuple[float, float]]
    """Those of its population. A value outside one is flagged."""
    population: Population
    citations: tuple[str, ...]
    rule_out: float | None = None
    rule_in: float | None = None
    cutoff: float | None = None
    conditions: tuple[CardCondition, ...] = ()

    @property
    def features(self) -> tuple[CardFeature, ...]:
        return tuple(_feature(concept, self.ranges.get(concept)) for concept in self.inputs.split())


def _feature(concept: str, usual: tuple[float, float] | None) -> CardFeature:
    variable = VOCABULARY.variables[concept]
    fields: dict[str, Any] = {"minimum": 0, "maximum": 1}
    if isinstance(variable, Quantity):
        minimum, maximum = _PLAUSIBLE.get(concept, (variable.minimum, variable.maximum))
        low, high = usual or (minimum, maximum)
        fields = {"unit": variable.unit, "minimum": minimum, "maximum": maximum, "low": low, "high": high}
    elif isinstance(variable, Choice) and not variable.is_yes_no:
        fields = {"categories": tuple(variable.levels)}
    return CardFeature(
        name=_COLUMNS.get(concept, concept),
        concept=concept,
        follows=FROM_LOBE if concept == "upper_lobe" else None,
        # The formula itself refuses a former smoker without it; for others it is 0.
        if_missing="impute" if concept == "years_since_quit" else "refuse",
        annotations={"loinc": variable.loinc} if variable.loinc else {},
        **fields,
    )


_OF_NODULE = (conditions.INDETERMINATE, *conditions.GROWTH, *conditions.SIZES)
_MAYO_CONDITIONS = (
    conditions.SOLITARY,
    conditions.NO_RECENT_CANCER,
    conditions.NO_LUNG_CANCER,
    conditions.YEARS_SINCE_CANCER,
    conditions.PACK_YEARS,
    conditions.YEARS_SINCE_QUIT,
    conditions.LOBE,
    *_OF_NODULE,
)
_MAYO_INPUTS = "age smoking prior_extrathoracic_cancer diameter spiculation upper_lobe"
MODELS = {
    "mayo": Model(
        formulas.mayo,
        _MAYO_INPUTS,
        {"age": _ADULT, "diameter": (4, 30)},
        Population(
            description="Patients of the Mayo Clinic, 1984-86, with a new indeterminate solitary nodule of "
            "4-30 mm on a chest radiograph, no earlier lung cancer, and no cancer in the past 5 years; "
            "419 were used for fitting.",
            prevalence=0.23,
            patients=629,
        ),
        (_SWENSEN, _ACCP),
        rule_out=0.05,
        rule_in=0.65,
        conditions=_MAYO_CONDITIONS,
    ),
    "brock": Model(
        formulas.brock,
        "age sex family_history_lung_cancer emphysema diameter nodule_type upper_lobe nodule_count spiculation",
        {"age": (50, 75), "diameter": (3, 30), "nodule_count": (1, 30)},
        Population(
            description="Current and former smokers aged 50-75 with non-calcified nodules on a first screening CT "
            "(PanCan), and no earlier lung cancer. The risk is per nodule; 5.5% of the people with nodules had cancer. "
            "Its low band means CT surveillance, never discharge: it holds 44% of the cancers of the NLST's screens.",
            prevalence=0.055,
        ),
        ("McWilliams A et al. N Engl J Med 2013;369:910.", f"{_BTS} under 10%; it sets no high band."),
        rule_out=0.10,
        conditions=(
            *conditions.SMOKED,
            conditions.PACK_YEARS,
            conditions.NO_LUNG_CANCER,
            conditions.NOT_PERIFISSURAL,
            conditions.NOT_CALCIFIED,
            conditions.NOT_NEW,
            conditions.READABLE_LOBE,
            conditions.READABLE_CANCER,
            *_OF_NODULE,
        ),
    ),
    "va": Model(
        formulas.va,
        "age smoking years_since_quit diameter",
        {"age": _ADULT, "diameter": (7, 30)},
        Population(
            description="US veterans, mostly men and 94% ever-smokers, "
            "with a solitary nodule of 7-30 mm on a radiograph.",
            prevalence=0.54,
            patients=375,
        ),
        ("Gould MK et al. Chest 2007;131:383.", _ACCP),
        rule_out=0.05,
        rule_in=0.65,
        conditions=(conditions.SOLITARY, conditions.PACK_YEARS, *_OF_NODULE),
    ),
    "herder": Model(
        formulas.herder,
        f"{_MAYO_INPUTS} pet_uptake",
        {"age": _ADULT, "diameter": (4, 30)},
        Population(
            description="Patients sent for FDG-PET with an indeterminate solitary nodule.",
            prevalence=0.57,
            patients=106,
        ),
        ("Herder GJ et al. Chest 2005;128:2490.", _SWENSEN, f"{_BTS} under 10% and over 70%."),
        rule_out=0.10,
        rule_in=0.70,
        conditions=(*conditions.SOLID, *_MAYO_CONDITIONS),
    ),
    "pkuph": Model(
        formulas.pkuph,
        "age diameter spiculation family_history_any_cancer calcification clear_border",
        {"age": _ADULT, "diameter": (3, 30)},
        Population(description="Chinese patients with a resected solitary nodule.", patients=371),
        (
            "Li Y et al., 2011 and 2012 (Peking University People's Hospital).",
            "Coefficients: Eur Radiol 2019;29:5367, Table 2.",
        ),
        cutoff=0.463,
        conditions=(conditions.SOLITARY, conditions.NO_RECENT_CANCER, *conditions.GROWTH, *conditions.SIZES),
    ),
    "wei": Model(
        formulas.wei,
        "age albumin clear_border",
        {"age": _ADULT},
        Population(
            description="Patients of one Chinese cancer centre, with nodules of 2-3 cm on average. "
            "The model has no size term and its risk rises with albumin: it suits replication, not advice.",
            prevalence=54 / 81,
            patients=81,
            malignant=54,
        ),
        ("Wei et al. Transl Lung Cancer Res 2020; PMID 33209606.",),
        cutoff=0.7072,
    ),
}
