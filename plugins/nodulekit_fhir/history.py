"""What earlier results say that the latest does not: past smoking, an earlier cancer and a nodule's growth."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import cast

from nodulekit_fhir.choosing import SHORTEST_FOLLOW_UP, candidates, current, gap, named, unrevised
from nodulekit_fhir.matching import Matcher, Reading
from nodulekit_fhir.resources import Condition
from nodulekit_fhir.sources import Doubt
from nodulekit_fhir.terminology import LASTING, LUNG_CANCERS, NOT_NOW, SNOMED

_NEVER = re.compile(r"never|life.?long non|^(no|none)$", re.IGNORECASE)
_NOT_NOW = re.compile(r"non.?smok|not (a |currently )?smok", re.IGNORECASE)
_SMOKED = re.compile(r"smok|former|current|quit|stopped|daily|^(ex|past|previous|active|ever|yes)$", re.IGNORECASE)
_NO_EVIDENCE = re.compile(r"unknown if|passive|second.?hand|smokeless|not (known|asked|assessed)", re.IGNORECASE)

_LUNG_CANCER = re.compile(
    r"(lung|pulmonary|bronch\w+) (\w*carcinoma|cancer|malignancy)|\bn?sclc\b|^C34|^Z85\.?11"
    r"|(carcinoma|cancer|malignant (neoplasm|tumou?r)) of .*(lung|bronchus)",
    re.IGNORECASE,
)
_NOT_HAD = re.compile(r"family|\bFH|screening|suspect|possible|probable|rule.out|risk|fear|\bno\b|\?", re.IGNORECASE)
_UNCONFIRMED = {"refuted", "entered-in-error", "unconfirmed", "provisional", "differential"}


def with_the_past(rivals: Sequence[Reading]) -> tuple[Sequence[Reading], list[Doubt]]:
    """The results of one test, with the latest answer read in the light of the earlier ones."""
    if rivals[0].test == "smoking":
        return _smoking(rivals)
    if rivals[0].test in LASTING:
        latest = current(rivals)
        affirmed = [reading for reading in unrevised(rivals) if reading.answer == "yes"]
        if affirmed and all(reading.answer == "no" for reading in latest):
            message = f"{named(latest)} denies {rivals[0].test}, which {named(affirmed)} states; withdraw the wrong one"
            return rivals, [Doubt("fhir-history-denied", message)]
    return rivals, []


def is_lung_cancer(condition: Condition) -> bool:
    """Whether the patient has or had one, and is not merely suspected of it."""
    if _UNCONFIRMED.intersection(word.lower() for word in condition.verification_status.words):
        return False
    words = condition.code.words
    is_named = set(condition.code.codes(SNOMED)) & set(LUNG_CANCERS) or any(map(_LUNG_CANCER.search, words))
    return bool(is_named) and not any(map(_NOT_HAD.search, words))


def growth(modality: str, tests: Mapping[str, Sequence[Reading]], matcher: Matcher) -> Iterator[Reading]:
    """The nodule's size at an earlier scan and the days since, unless the record states them itself."""
    stated = {test for test, rivals in tests.items() if any(reading.cell is not None for reading in rivals)}
    interval = None
    for size in ("diameter", "volume"):
        concept = f"previous_{size}"
        if size not in stated or concept in stated or not (latest := current(tests[size])[0]).has_number:
            continue
        sizes = candidates(tests[size])
        earlier = [one for one in sizes if one.has_number and gap(one, latest) >= SHORTEST_FOLLOW_UP]
        restated = [
            new for one in earlier for new in matcher.restated(modality, concept, one.cell, one.unit, one.source)
        ]
        if restated and restated[0].is_condition:
            yield min(restated, key=lambda one: cast(float, one.cell))  # slow growth shows only against the smallest
            continue
        fitting = [one for one in restated if interval in (None, _days(one, latest))]  # one interval serves both sizes
        if fitting and not stated & {"previous_diameter", "previous_volume", "scan_interval"}:
            previous = min(fitting, key=lambda one: _days(one, latest))
            interval = _days(previous, latest)
            yield previous
            yield from matcher.restated(modality, "scan_interval", interval, "days", latest.source)


def is_of_an_earlier_scan(reading: Reading, tests: Mapping[str, Sequence[Reading]]) -> bool:
    """Whether a size that only serves to check the diameter is too old for that."""
    if not (reading.is_condition and reading.test in ("short_diameter", "volume") and "diameter" in tests):
        return False
    return gap(reading, current(tests["diameter"])[0]) >= SHORTEST_FOLLOW_UP


def _days(earlier: Reading, later: Reading) -> float:
    return float(round(gap(earlier, later) / timedelta(1)))


def _smoking(rivals: Sequence[Reading]) -> tuple[Sequence[Reading], list[Doubt]]:
    latest = current(rivals)
    smoked = [one for one in unrevised(rivals) if _habit(one) == "smoked"]
    habits = {_habit(reading) for reading in latest}
    if smoked and "never" in habits:
        message = f"{named(latest)} says that the patient never smoked, yet {named(smoked)} says otherwise"
        return rivals, [Doubt("fhir-smoking-denied", f"{message}; withdraw the wrong one", refuses=True)]
    if NOT_NOW not in habits:
        return rivals, []
    if clear := [reading for reading in latest if _habit(reading) != NOT_NOW]:
        return clear, []
    if smoked:
        return [replace(latest[0], cell="former")], []
    message = f"{named(latest)}: a non-smoker may have smoked in the past; state never smoked or ex-smoker"
    return [replace(latest[0], cell=None)], [Doubt("fhir-smoking-past-open", message, refuses=True)]


def _habit(reading: Reading) -> str:
    answer = reading.answer
    if _NO_EVIDENCE.search(answer):
        return ""
    if _NEVER.search(answer):
        return "never"
    if _NOT_NOW.search(answer):  # under our own code, a word means what it does in a table
        return "never" if reading.is_cell else NOT_NOW
    return "smoked" if _SMOKED.search(answer) else ""
