"""The parts of FHIR's resources that we read. All other elements are ignored."""

import re
from calendar import monthrange
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator
from pydantic.alias_generators import to_camel

from nodulekit import Finding
from nodulekit_fhir.terminology import FINDING, NO_VALUE, UCUM, answer_of, from_ucum


class Span(NamedTuple):
    """The first and last instant that a dateTime can mean: it may stop at its year, month or day."""

    start: datetime
    end: datetime


def _span(text: Any) -> Span:
    if not isinstance(text, str):
        raise ValueError("needs a date as text")
    text = re.sub(r"(?<=T\d\d:\d\d):60", ":59", text)  # a leap second
    start = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    start = start if start.tzinfo else start.replace(tzinfo=UTC)
    month = 12 if len(text) == 4 else start.month
    day = monthrange(start.year, month)[1] if len(text) <= 7 else start.day
    return Span(start, start if len(text) > 10 else datetime(start.year, month, day, 23, 59, 59, tzinfo=UTC))


Moment = Annotated[Span, PlainValidator(_span)]

Item = TypeVar("Item")
OneOrMore = Annotated[tuple[Item, ...], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
"""An element that repeats in some resources, and not in others."""

_SITE_QUESTION = re.compile(r"\b(site|location)\b", re.IGNORECASE)


class Element(BaseModel):
    # Frozen, so that pydantic shares the defaults and does not copy them for each resource.
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, coerce_numbers_to_str=True, allow_inf_nan=False)


class Coding(Element):
    system: str = ""
    code: str = ""
    display: str = ""


class Concept(Element):
    coding: tuple[Coding, ...] = ()
    text: str = ""

    def codes(self, system: str) -> list[str]:
        return [coding.code.strip() for coding in self.coding if coding.system.rstrip("/") == system]

    @property
    def words(self) -> list[str]:
        return list(filter(None, [self.text, *(word for c in self.coding for word in (c.display, c.code))]))

    @property
    def answer(self) -> str | None:
        """None where it only says that the answer is unknown."""
        coded = answer_of((coding.system.rstrip("/"), coding.code.strip()) for coding in self.coding)
        is_unknown = any(coding.system in NO_VALUE for coding in self.coding) and not self.text
        if coded == "unknown" or (is_unknown and not coded):
            return None
        return coded or next(iter(self.words), None)


class Identifier(Element):
    system: str = ""
    value: str = ""
    type: Concept = Concept()

    @property
    def token(self) -> str:
        return f"{self.system}|{self.value}" if self.system and self.value else self.value


class Reference(Element):
    reference: str = ""
    type: str = ""
    identifier: Identifier = Identifier()
    display: str = ""

    @property
    def target(self) -> str:
        return self.reference.partition("/_history/")[0]

    @property
    def label(self) -> str:
        return self.target or self.identifier.token or self.display


class Quantity(Element):
    value: float | None = None
    comparator: str = ""
    unit: str = ""
    system: str = ""
    code: str = ""

    @property
    def plain_unit(self) -> str:
        return from_ucum(self.code if self.code and (self.system == UCUM or not self.unit) else self.unit)


class Range(Element):
    low: Quantity = Quantity()
    high: Quantity = Quantity()


class Period(Element):
    start: Moment | None = None
    end: Moment | None = None


class Extension(Element):
    url: str = ""
    value_reference: Reference | None = None
    value_string: str = ""
    extension: tuple["Extension", ...] = ()


class Statement(Element):
    """The code and value of an Observation, or of one of its components."""

    code: Concept
    modifier_extension: tuple[Any, ...] = ()
    data_absent_reason: Concept | None = None
    value_quantity: Quantity = Quantity()
    value_codeable_concept: Concept = Concept()
    value_boolean: bool | None = None
    value_integer: int | None = None
    value_string: str | None = None
    value_range: Range = Range()
    value_ratio: dict[str, Any] | None = None

    @property
    def quantity(self) -> Quantity:
        """A range with one end is a bound."""
        low, high = self.value_range.low, self.value_range.high
        if (low.value is None) == (high.value is None):
            return self.value_quantity
        end, comparator = (low, ">=") if high.value is None else (high, "<=")
        return end.model_copy(update={"comparator": comparator})

    @property
    def cell(self) -> float | bool | str | None:
        """A value that is no single number becomes text, so that an older result does not silently stand in."""
        if self.data_absent_reason is not None:
            return None
        quantity, low, high = self.quantity, self.value_range.low.value, self.value_range.high.value
        if quantity.value is not None:
            return f"{quantity.comparator}{quantity.value:.12e}" if quantity.comparator else quantity.value
        if low is not None:
            return f"a range of {low:g} to {high:g}"
        values = (self.value_boolean, self.value_integer, self.value_string, self.value_codeable_concept.answer)
        return next((value for value in values if value is not None), "a ratio" if self.value_ratio else None)


class Observation(Statement):
    component: tuple[Statement, ...] = ()
    has_member: tuple[Any, ...] = ()

    @property
    def statements(self) -> list[Statement]:
        """A panel needs no value of its own, so it lacks one only if it says so."""
        if self.has_member and self.cell is None and self.data_absent_reason is None:
            return list(self.component)
        return [self, *self.component]


class Meta(Element):
    version_id: str = ""
    last_updated: Moment | None = None


class Header(Element):
    """What any resource may have."""

    id: str = ""
    meta: Meta = Meta()
    identifier: OneOrMore[Identifier] = ()
    contained: tuple[dict[str, Any], ...] = ()

    @property
    def stated_identifiers(self) -> list[Identifier]:
        return [identifier for identifier in self.identifier if identifier.value]

    @property
    def tokens(self) -> list[str]:
        return [identifier.token for identifier in self.stated_identifiers]


class Collection(Element):
    body_site: Concept | None = None


class Grounds(Element):
    """A Condition's `evidence` or `stage`."""

    detail: tuple[Reference, ...] = ()
    assessment: tuple[Reference, ...] = ()


class Series(Element):
    body_site: Coding | None = None


class Event(Element):
    """The circumstances that an Observation states, or a resource that one refers to, such as a Specimen or report."""

    status: str = ""
    modifier_extension: tuple[Any, ...] = ()
    extension: tuple[Extension, ...] = ()
    subject: OneOrMore[Reference] = ()
    patient: Reference | None = None
    focus: OneOrMore[Reference] = ()
    specimen: OneOrMore[Reference] = ()
    has_member: tuple[Reference, ...] = ()
    result: tuple[Reference, ...] = ()
    part_of: OneOrMore[Reference] = ()
    based_on: OneOrMore[Reference] = ()
    derived_from: OneOrMore[Reference] = ()
    imaging_study: tuple[Reference, ...] = ()
    parent: OneOrMore[Reference] = ()
    effective_date_time: Moment | None = None
    effective_instant: Moment | None = None
    effective_period: Period | None = None
    issued: Moment | None = None
    code: OneOrMore[Concept] = ()
    type: OneOrMore[Concept | str] = ()
    description: str = ""
    body_site: OneOrMore[Concept] = ()
    location: OneOrMore[Concept] = ()
    location_qualifier: tuple[Concept, ...] = ()
    collection: Collection | None = None
    series: tuple[Series, ...] = ()
    component: tuple[Statement, ...] = ()

    @property
    def about(self) -> Reference | None:
        return self.subject[0] if self.subject else self.patient

    @property
    def effective(self) -> Span | None:
        period = self.effective_period or Period()
        return self.effective_date_time or self.effective_instant or period.end or period.start

    @property
    def is_modified(self) -> bool:
        return bool(self.modifier_extension) or any(part.modifier_extension for part in self.component)

    @property
    def origins(self) -> list[Reference]:
        return [*self.part_of, *self.based_on, *self.derived_from, *self.imaging_study]

    @property
    def site_references(self) -> list[Reference]:
        """A BodyStructure in R4's `bodySite` extension, or the Specimen that this one was taken from."""
        structures = (one.value_reference for one in self.extension if one.url.lower().endswith("bodysite"))
        return [*filter(None, structures), *self.parent]

    @property
    def site_words(self) -> list[str]:
        concepts = [*self.body_site, *self.location]
        if self.collection and self.collection.body_site:
            concepts.append(self.collection.body_site)
        concepts += [Concept(coding=[series.body_site]) for series in self.series if series.body_site]
        return [word for concept in concepts for word in concept.words]

    @property
    def names(self) -> list[str]:
        """What it calls itself, and any component that gives a location."""
        places = [part for part in self.component if any(map(_SITE_QUESTION.search, part.code.words))]
        concepts = [*self.code, *self.type, *self.location_qualifier, *(one.value_codeable_concept for one in places)]
        words = [word for concept in concepts if isinstance(concept, Concept) for word in concept.words]
        return list(filter(None, [self.description, *words, *(part.value_string for part in places)]))


class Condition(Element):
    code: Concept = Concept()
    verification_status: Concept = Concept()
    onset_date_time: Moment | None = None
    onset_period: Period = Period()
    evidence: OneOrMore[Grounds] = ()
    stage: OneOrMore[Grounds] = ()

    @property
    def grounds(self) -> list[Reference]:
        return [reference for one in (*self.evidence, *self.stage) for reference in (*one.detail, *one.assessment)]


class Patient(Header):
    gender: str = ""
    birth_date: Moment | None = None

    @property
    def record_number(self) -> Identifier | None:
        """The medical record number, else the first identifier."""
        stated = self.stated_identifiers
        return min(stated, key=lambda identifier: all(c.code != "MR" for c in identifier.type.coding), default=None)

    def may_be(self, copy: "Patient") -> bool:
        """Whether all that this one states is so in the copy."""
        has_its_numbers = not self.tokens or bool(set(self.tokens) & set(copy.tokens))
        return has_its_numbers and self.gender in ("", copy.gender) and self.birth_date in (None, copy.birth_date)


class RiskAssessment(Header):
    method: Concept = Concept()
    subject: Reference = Reference()
    extension: tuple[Extension, ...] = ()

    @property
    def flags(self) -> list[Finding]:
        """Those that we wrote, since the Observations beside them do not hold all that raised them."""
        name = self.identifier[0].value if self.identifier else ""
        written = (
            {part.url: part.value_string for part in one.extension} for one in self.extension if one.url == FINDING
        )
        return [
            Finding(name, one["message"], one.get("feature"), code=one["code"], modality=one.get("modality"))
            for one in written
            if {"message", "code"} <= one.keys()
        ]


class Entry(Element):
    full_url: str = ""
    resource: dict[str, Any] = {}


class PageLink(Element):
    relation: str = ""


class Bundle(Element):
    link: tuple[PageLink, ...] = ()
    timestamp: Moment | None = None
    entry: tuple[Entry, ...] = ()
