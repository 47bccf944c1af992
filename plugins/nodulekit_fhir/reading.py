"""A Bundle of Patients and Observations as samples: one for each nodule that is a `focus`, else for each patient."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from nodulekit import AnnotatedSample, Finding, InputError, ModelCard
from nodulekit_fhir import choosing, history
from nodulekit_fhir.matching import Cell, Matcher, Reading
from nodulekit_fhir.patients import People, Person
from nodulekit_fhir.references import Directory
from nodulekit_fhir.resources import Condition, Observation, Patient, RiskAssessment
from nodulekit_fhir.sites import Site
from nodulekit_fhir.sources import UNSTATED, Doubt, Nodule, Source, Tracer
from nodulekit_fhir.terminology import BLOOD_TESTS, NOT_BLOOD, OF_THE_LESION, OF_THE_PERSON

_OTHER_FLUID = re.compile(
    rf"urine|fluid|effusion|ascit|csf|lavage|sputum|saliva|stool|\b(UR|PLR|BAL|SPT|STL|{'|'.join(NOT_BLOOD)})\b",
    re.IGNORECASE,
)
_TISSUE = re.compile(r"tissue|biopsy|tumou?r|aspirate|marrow", re.IGNORECASE)
_UNFINISHED = Doubt("fhir-next-page", "the Bundle has a next page, which may hold later results; join its pages")

Tests = dict[str, Sequence[Reading]]
"""One modality's rival results, by test."""


@dataclass
class Chart:
    """One patient's readings."""

    person: Person
    readings: list[Reading] = field(default_factory=list)
    elsewhere: list[Reading] = field(default_factory=list)
    """Those of lesions outside the lung."""
    cancers: list[Source] = field(default_factory=list)
    """The Conditions that are a lung cancer, each dated by its onset."""
    flags: list[Finding] = field(default_factory=list)
    """Those that this scorer raised before, where the Bundle is one that we wrote."""

    def add(self, reading: Reading) -> None:
        source = reading.source
        is_of_lesion, is_of_blood = reading.test in OF_THE_LESION, reading.test in BLOOD_TESTS
        is_awaited = is_of_lesion and reading.cell is None  # a later look at the nodule, which gave no result
        if source.status in ("cancelled", "registered") and not is_awaited:
            return
        if not is_of_lesion and _is_no_blood(source.specimens, is_of_blood):
            return
        is_of_patient = is_of_blood or reading.test in OF_THE_PERSON
        if (source.is_of_other_lesion and not is_of_patient) or (is_of_lesion and source.site.organ == "other"):
            self.elsewhere.append(reading)
        elif is_of_lesion and source.specimens:  # a pathologist's size is not the scan's
            site = Site("unclear", f"a specimen: {source.site.words or source.specimens[0] or 'of no stated site'}")
            self.readings.append(replace(reading, source=replace(source, site=site)))
        else:
            self.readings.append(reading)


class Row(NamedTuple):
    """What will be one sample."""

    chart: Chart
    nodule: Nodule | None
    readings: list[Reading]
    doubts: list[Doubt]

    @property
    def name(self) -> str:
        return self.nodule.name if self.nodule else self.chart.person.name


def read_bundle(document: Any, card: ModelCard) -> list[AnnotatedSample] | None:
    if "resourceType" not in document:
        return None
    if document["resourceType"] != "Bundle":
        raise InputError(f"a FHIR {document['resourceType']}; put the Patient and its Observations in a Bundle")
    directory, matcher = Directory(document), Matcher(card)
    rows = [row for chart in _charts(directory, matcher, card.name) for row in _rows(chart)]
    if any(link.relation == "next" for bundle in directory.bundles for link in bundle.link):
        for row in rows:
            row.doubts.append(_UNFINISHED)
    timestamp = directory.bundles[0].timestamp
    today = timestamp.start if timestamp else datetime.now(UTC)
    return [_sample(name, row, matcher, today) for name, row in zip(_sample_ids(rows), rows, strict=True)]


def _charts(directory: Directory, matcher: Matcher, scorer: str) -> list[Chart]:
    people = People(directory)
    tracer = Tracer(directory, people)
    charts = {person: Chart(person) for person in people.all}
    for entry in directory.of_kind("Observation"):
        readings = list(matcher.readings(entry.parsed(Observation), entry.where))
        if readings and (traced := tracer.trace(entry)):
            person, source = traced
            for reading in readings:
                charts[person].add(replace(reading, source=source))
    for entry in directory.of_kind("Condition") if matcher.of_concept("prior_lung_cancer", True) else ():
        condition = entry.parsed(Condition)
        if history.is_lung_cancer(condition) and (traced := tracer.trace(entry)):
            person, source = traced
            onset = condition.onset_date_time or condition.onset_period.start
            charts[person].cancers.append(replace(source, moment=onset))
    for entry in directory.of_kind("RiskAssessment"):
        assessment = entry.parsed(RiskAssessment)
        if assessment.method.text == scorer and (assessed := people.find(assessment.subject, entry)):
            charts[assessed].flags += assessment.flags
    return list(charts.values())


def _is_no_blood(specimens: Sequence[str], is_blood_test: bool) -> bool:
    """A report may list several specimens, of which one is blood."""
    others = [one for one in specimens if _OTHER_FLUID.search(one) or (is_blood_test and _TISSUE.search(one))]
    return bool(others) and len(others) == len(specimens)


def _rows(chart: Chart) -> list[Row]:
    general = [reading for reading in chart.readings if not reading.source.nodules]
    nodules: dict[str, Nodule] = {}
    focused: dict[str, list[Reading]] = {}
    for reading in chart.readings:
        for nodule in reading.source.nodules:
            nodules.setdefault(nodule.key, nodule)
            focused.setdefault(nodule.key, []).append(reading)
    doubts = []
    for key, own in focused.items():
        if not nodules[key].is_surely_lesion and all(reading.test in OF_THE_PERSON for reading in own):
            message = (
                f"{choosing.named(own)}: the focus {nodules.pop(key).name!r} may be another person; "
                "remove it if the result is the patient's, or else state its type"
            )
            doubts.append(Doubt("fhir-unknown-focus", message, refuses=True))
    doubts += _strays([focused[key] for key, nodule in nodules.items() if nodule.is_local])
    rows = [Row(chart, nodule, general + focused[key], list(doubts)) for key, nodule in nodules.items()]
    return rows or [Row(chart, None, general, doubts)]


def _strays(local_nodules: Sequence[Sequence[Reading]]) -> Iterator[Doubt]:
    """Observations that each contain their own nodule cannot say that they mean the same one."""
    sizeless = [own for own in local_nodules if all(reading.test != "diameter" for reading in own)]
    if sizeless and len(local_nodules) > 1:
        message = (
            f"{choosing.named(reading for own in sizeless for reading in own)}: a contained focus with no size "
            "may be one of the other nodules; give each nodule an identifier"
        )
        yield Doubt("fhir-local-focus", message)


def _sample_ids(rows: Sequence[Row]) -> list[str]:
    """Each nodule's name, with its patient's before it, or else its full address, where two would be the same."""
    names = [row.name for row in rows]
    uses = Counter(names)
    names = [f"{row.chart.person.name}/{n}" if uses[n] > 1 else n for row, n in zip(rows, names, strict=True)]
    uses = Counter(names)
    return [
        f"{row.chart.person.name}/{row.nodule.key}" if uses[name] > 1 and row.nodule else name
        for row, name in zip(rows, names, strict=True)
    ]


def _sample(sample_id: str, row: Row, matcher: Matcher, today: datetime) -> AnnotatedSample:
    when = _date(row.readings) or today
    tests = _tests(row, matcher, when)
    latest = [choosing.current(rivals)[0] for own in tests.values() for rivals in own.values()]
    modalities, doubts = {}, list(row.doubts)
    for name in matcher.measured(latest):
        modalities[name], found = _cells(tests[name], when)
        doubts += found
        doubts += _left_out([reading for reading in row.chart.elsewhere if reading.modality == name], tests[name])
        if "age" in tests[name] and tests[name]["age"][0].source is UNSTATED:
            doubts += _open_age(row.chart.person.patient, when)
    findings = [Finding(sample_id, doubt.message, refuses=doubt.refuses, code=doubt.code) for doubt in doubts]
    findings += [flag._replace(sample_id=sample_id) for flag in row.chart.flags if flag.sample_id == row.name]
    return AnnotatedSample(
        sample_id=sample_id,
        patient_id=row.chart.person.patient_id,
        modalities=dict(modalities),
        findings=tuple(dict.fromkeys(findings)),
    )


def _date(readings: Sequence[Reading]) -> datetime | None:
    """That of the latest value; a feature that is surely this patient's comes before any other."""
    stated = [reading for reading in readings if reading.moment and reading.cell is not None]
    sure = [reading for reading in stated if reading.is_feature and not reading.source.is_presumed]
    return max((reading.moment.start for reading in sure or stated if reading.moment), default=None)


def _tests(row: Row, matcher: Matcher, when: datetime) -> dict[str, Tests]:
    """Each modality's results, with what the Patient, the Conditions and the earlier sizes add."""
    grouped: dict[str, dict[str, list[Reading]]] = {}
    for reading in (*row.readings, *_earlier_cancers(row.chart, matcher, when)):
        grouped.setdefault(reading.modality, {}).setdefault(reading.test, []).append(reading)
    for reading in _demographics(row.chart.person.patient, matcher, when):
        own = grouped.setdefault(reading.modality, {})
        stated = [one for one in own.get(reading.test, ()) if one.cell is not None]
        if reading.test == "age" and all(choosing.is_outdated(age.moment, when) for age in stated):
            stated = []
        own[reading.test] = stated or [reading]
    for name, own in grouped.items():
        own |= {reading.test: [reading] for reading in list(history.growth(name, own, matcher))}
    return {name: dict(own) for name, own in grouped.items()}


def _cells(tests: Tests, when: datetime) -> tuple[dict[str, Cell], list[Doubt]]:
    """One modality's values. A doubt about a mere condition flags the sample, since no risk rests on it."""
    cells: dict[str, Cell] = {}
    doubts = list(choosing.site_conflicts(tests.values()))
    for stated in tests.values():
        rivals, found = history.with_the_past(stated)
        latest = choosing.current(rivals)
        chosen = latest[0]
        if history.is_of_an_earlier_scan(chosen, tests):
            continue
        found += choosing.doubts(rivals, when)
        if not chosen.is_wanted:  # it may still show that there are two nodules
            found = [doubt for doubt in found if doubt.refuses and chosen.test in OF_THE_LESION]
        bears_on_risk = chosen.is_feature or chosen.test == "lobe"  # `upper_lobe` follows from it
        doubts += [doubt._replace(refuses=doubt.refuses and bears_on_risk) for doubt in found]
        if choosing.are_columns(latest):
            cells |= {reading.column: reading.cell for reading in latest}
        elif chosen.is_wanted or choosing.agree(latest):
            cells[chosen.column] = chosen.cell
    return cells, doubts


def _left_out(elsewhere: Sequence[Reading], tests: Tests) -> Iterator[Doubt]:
    """Says why a value is missing, where the only one is of another organ."""
    for reading in elsewhere:
        if reading.is_feature and reading.test not in tests:
            message = f"{reading.where} was not used, since its site, {reading.source.site.words!r}, is not the lung"
            yield Doubt("fhir-other-organ", message)


def _earlier_cancers(chart: Chart, matcher: Matcher, when: datetime) -> Iterator[Reading]:
    """A cancer that began after the scan is its outcome, and no history."""
    for source in chart.cancers:
        if source.moment is None or source.moment.start <= when:
            yield from (replace(reading, source=source) for reading in matcher.of_concept("prior_lung_cancer", True))


def _demographics(patient: Patient, matcher: Matcher, when: datetime) -> Iterator[Reading]:
    if patient.gender in ("male", "female"):
        yield from matcher.of_concept("sex", patient.gender)
    if patient.birth_date:
        yield from matcher.of_concept("age", _age(patient.birth_date.start, when), "years")


def _open_age(patient: Patient, when: datetime) -> Iterator[Doubt]:
    born = patient.birth_date
    if born and _age(born.start, when) != _age(born.end, when):
        yield Doubt("fhir-open-age", "birthDate has no day, so the age may be a year less")


def _age(born: datetime, when: datetime) -> int:
    return when.year - born.year - ((when.month, when.day) < (born.month, born.day))
