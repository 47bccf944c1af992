"""Code systems, and how a scorer's features and units are coded in them."""

import re
from collections.abc import Iterable
from functools import cache

from nodulekit import Feature
from nodulekit.vocabulary import ANALYTES, Vocabulary, conversion_factor, is_unit

LOINC = "http://loinc.org"
SNOMED = "http://snomed.info/sct"
UCUM = "http://unitsofmeasure.org"
FEATURES = "urn:nodulekit:feature"
"""Its codes are `modality.feature`, for what no public system codes."""
FINDING = "urn:nodulekit:finding"
"""The extension of a RiskAssessment that holds one of its flags."""

_ANALYTES = Vocabulary(ANALYTES)

CONCEPTS = {analyte.loinc: analyte.name for analyte in ANALYTES} | {
    **dict.fromkeys(("30525-0", "21612-7"), "age"),
    **dict.fromkeys(("46098-0", "76689-9"), "sex"),
    "39156-5": "bmi",
    **dict.fromkeys(("72166-2", "11367-0"), "smoking"),
    **dict.fromkeys(("33728-7", "21889-1"), "diameter"),
    # The same analyte and specimen, by another method or by none that is stated.
    "83085-1": "cea",
    "83082-8": "ca_125",
    "83083-6": "ca_15_3",
    "20567-4": "ferritin",
    **dict.fromkeys(("61151-7", "61152-5", "54347-0", "62234-0", "62235-7"), "albumin"),
    "30522-7": "crp",
    "2532-0": "ldh",  # and not 14805-6: the reverse reaction gives other values
    **dict.fromkeys(("26464-8", "804-5", "49498-9"), "white_cells"),
    **dict.fromkeys(("26499-4", "753-4"), "neutrophils"),
    **dict.fromkeys(("26474-7", "732-8"), "lymphocytes"),
    **dict.fromkeys(("26515-7", "778-1", "49497-1"), "platelets"),
    "26511-6": "neutrophil_percent",
    "26478-8": "lymphocyte_percent",
}
"""The vocabulary's concept for each LOINC code that we read."""

SNOMED_CONCEPTS = {
    **dict.fromkeys(("229819007", "365980008", "365981007"), "smoking"),
    **dict.fromkeys(("401201003", "782516008"), "pack_years"),
}

BLOOD_TESTS = frozenset(analyte.name for analyte in ANALYTES)
OF_THE_LESION = frozenset(
    {
        *("diameter", "short_diameter", "mean_diameter", "volume", "previous_diameter", "previous_volume"),
        *("nodule_type", "mean_attenuation", "lobe", "upper_lobe", "spiculation", "calcification", "clear_border"),
        *("pet_uptake", "perifissural", "benign_calcification", "growing", "volume_doubling_time"),
    }
)
LASTING = frozenset(
    {"prior_lung_cancer", "prior_extrathoracic_cancer", "family_history_lung_cancer", "family_history_any_cancer"}
)
"""Facts that stay true once they are."""
OF_THE_PERSON = LASTING | {
    *("age", "sex", "bmi", "smoking", "pack_years", "years_since_quit", "alcohol"),
    *("recent_cancer", "years_since_cancer"),
}

NOT_NOW = "non-smoker"
"""An answer that leaves the past open: in SNOMED CT it is the parent of both never and former."""

_SMOKING = {
    "never": "LA18978-9 266919005",
    "former": "LA15920-4 8517006 160617001 160620009 160621008 266921000 266922007 266923002 266924008 266925009 "
    "266928006 281018007 492191000000103 517211000000106",
    "current": "LA18976-3 LA18977-1 LA18981-3 LA18982-1 77176002 65568007 59978006 82302008 449868002 230059006 "
    "230060001 230062009 230063004 230064005 230065006 266920004 266929003 308438006 134406006 160603005 160604004 "
    "160605003 160606002 160612007 160616005 160619003 446172000 56578002 56771006 428041000124106 428061000124105 "
    "428071000124103",
    "ever": "LA18979-7",
    NOT_NOW: "8392000 160618006 405746006 105539002 105540000 105541001 87739003 360918006 360929005",
    "unknown": "LA18980-5 266927001",
}
_NARROWER = {"ever": {"former", "current"}, NOT_NOW: {"never", "former"}}

ANSWERS = {
    **{
        (LOINC if code.startswith("LA") else SNOMED, code): answer
        for answer, codes in _SMOKING.items()
        for code in codes.split()
    },
    **dict.fromkeys([(SNOMED, "261665006"), (LOINC, "LA4489-6")], "unknown"),
    ("http://terminology.hl7.org/CodeSystem/v2-0136", "Y"): "yes",
    ("http://terminology.hl7.org/CodeSystem/v2-0136", "N"): "no",
    **dict.fromkeys([(SNOMED, "373066001"), (SNOMED, "52101004"), (LOINC, "LA33-6")], "yes"),
    **dict.fromkeys([(SNOMED, "373067005"), (SNOMED, "2667000"), (LOINC, "LA32-8")], "no"),
    **dict.fromkeys([(SNOMED, "248152002"), (LOINC, "LA3-6")], "female"),
    **dict.fromkeys([(SNOMED, "248153007"), (LOINC, "LA2-8")], "male"),
}
"""Coded values, in the words of a clinical table."""

NO_VALUE = (
    "http://terminology.hl7.org/CodeSystem/data-absent-reason",
    "http://terminology.hl7.org/CodeSystem/v3-NullFlavor",
)

SITES = {
    **dict.fromkeys(("39607008", "181216001", "427359005", "786838002"), "lung"),
    "3341006": "right lung",
    "44029006": "left lung",
    "45653009": "upper lobe",
    "90572001": "lower lobe",
    "42400003": "right upper lobe",
    "72481006": "right middle lobe",
    "266005": "right lower lobe",
    "44714003": "left upper lobe",
    "41224006": "left lower lobe",
    **dict.fromkeys(("51185008", "816094009"), "chest"),
    "38266002": "entire body",
    **dict.fromkeys(("76752008", "80248007", "73056007", "254837009"), "breast"),
    "10200004": "liver",
    "64033007": "kidney",
    "23451007": "adrenal",
    "69748006": "thyroid",
    "41216001": "prostate",
    "71854001": "colon",
    "12738006": "brain",
}
"""The organs of SNOMED CT's codes for sites and lesions, which may come with no display."""

NOT_BLOOD = ("122575003", "258450006", "418564007", "119334006", "119339001")
"""SNOMED CT's specimens of urine, cerebrospinal fluid, pleural fluid, sputum and stool."""

LUNG_CANCERS = (
    *("363358000", "93880001", "254637007", "254632001", "254626006", "254634000", "415077006", "415082004"),
    *("424132000", "425048006", "422968005", "423121009"),
    *("67811000119102", "67821000119109", "67831000119107", "67841000119103"),
)
"""SNOMED CT's codes for a lung cancer, or a history of one."""

_RARE_LENGTHS = ("m", "um", "in", "inch", "inches", "[in_i]")
_RESPELT = {"a": "years", "mo": "months", "wk": "weeks", "d": "days", "[hnsf'U]": "HU", "10*9/L": "10^9/L"}
_SAME_IN_UCUM = (
    *("mm", "cm", "mm2", "cm2", "mm3", "mL", "%", "kg", "kg/m2", "g/L", "g/dL", "mg/L", "mg/dL", "ng/mL", "ug/L"),
    *("pg/mL", "ng/L", "U/L", "U/mL", "mmol/L", "umol/L", "nmol/L", "pmol/L", "/uL"),
)


def own_code(modality: str, column: str) -> str:
    """A code may hold no run of spaces."""
    return " ".join(f"{modality}.{column}".split())


def concept_of(feature: Feature) -> str | None:
    """Also for an analyte in a plain table, whose reader sets no concept."""
    header = None if feature.concept or not feature.unit else _ANALYTES.find(feature.name)
    return header.variable.name if header else feature.concept


def loinc_of(feature: Feature) -> str | None:
    """Only for a value as a laboratory would report it: a number with no unit may be on any scale."""
    if feature.scale != "linear" or not (feature.unit or feature.categories):
        return None
    analyte = _ANALYTES.variables.get(concept_of(feature) or "")
    code = feature.annotations.get("loinc") or (analyte and analyte.loinc)
    return code if isinstance(code, str) else None


def answer_of(codings: Iterable[tuple[str, str]]) -> str:
    """The narrowest answer among those that we know. Codings that contradict each other give one that nothing reads."""
    answers = {ANSWERS[coding] for coding in codings if coding in ANSWERS}
    known = answers - {"unknown"} or answers
    return " against ".join(sorted(answer for answer in known if not known & _NARROWER.get(answer, set())))


def are_other_units(one: str, other: str) -> bool:
    """Whether both are units that we know, and differ."""
    known = [_known_unit(unit) for unit in (one, other)]
    if "G/L" in (one, other) and conversion_factor("10^9/L", other if one == "G/L" else one) == 1:
        return False  # giga per litre, as European laboratories write it
    return all(known) and conversion_factor(known[0], known[1]) != 1


def _known_unit(text: str) -> str:
    unit = text.strip().removesuffix(".").replace("(s)", "")
    if unit.lower() in _RARE_LENGTHS:
        return "in" if "in" in unit.lower() else unit.lower()
    return next((spelling for spelling in (unit, f"{unit}s") if is_unit(spelling)), "")


def from_ucum(code: str) -> str:
    """Braces hold only an annotation, and a count has the unit 1 or none."""
    plain = re.sub(r"\[(I|i|arb')?U\]", "U", re.sub(r"\{.*?\}", "", code))
    return "" if plain == "1" else _RESPELT.get(plain, plain)


@cache
def to_ucum(unit: str) -> str | None:
    equal = [code for code in (*_RESPELT, *_SAME_IN_UCUM) if conversion_factor(unit, from_ucum(code)) == 1]
    return unit if unit in equal else next(iter(equal), None)
