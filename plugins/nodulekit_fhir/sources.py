"""What an Observation is about: whose it is, which nodule, where and when, by all that it refers to or is part of."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nodulekit import InputError
from nodulekit_fhir.patients import People, Person
from nodulekit_fhir.references import Directory, Located, absolute, kind_of
from nodulekit_fhir.resources import Condition, Event, Reference, Span
from nodulekit_fhir.sites import LUNG, Site, site_of

_SOMEONE_ELSE = (
    *("Patient", "RelatedPerson", "Person", "FamilyMemberHistory", "Practitioner", "PractitionerRole", "Group"),
    *("Device", "Location", "Organization", "Substance"),
)
_OCCASIONS = ("ImagingStudy", "DiagnosticReport", "Procedure", "ServiceRequest", "Encounter", "Media")
_LESIONS = ("BodyStructure", "Condition", "Specimen", "Observation")
_RELATIVE = re.compile(
    r"\b(wife|husband|spouse|partner|mother|father|parent|sister|brother|sibling|son|daughter|child|relative|f[o]?etus"
    r"|donor|household)\b",
    re.IGNORECASE,
)
_NODULE = re.compile(r"nodul|lesion|tumou?r|mass|opacity", re.IGNORECASE)


class Doubt(NamedTuple):
    """A finding that has no sample yet."""

    code: str
    message: str
    refuses: bool = False


class Nodule(NamedTuple):
    key: str
    """The same however the nodule is referred to."""
    name: str
    is_surely_lesion: bool
    is_local: bool = False
    """Whether it is contained and has no identifier, so that nothing outside its container can refer to it."""


@dataclass(frozen=True)
class Source:
    """The circumstances of one result."""

    where: str = ""
    moment: Span | None = None
    status: str = ""
    nodules: tuple[Nodule, ...] = ()
    site: Site = LUNG
    is_of_other_lesion: bool = False
    """Whether its focus lies outside the lung."""
    specimens: tuple[str, ...] = ()
    """The words for each specimen that it may have been measured on."""
    is_presumed: bool = False
    """Whether only a like id makes it this person's."""
    doubts: tuple[Doubt, ...] = ()


UNSTATED = Source()
"""For what follows from the Patient itself."""


class Link(NamedTuple):
    """A reference, the resource that holds it, and the one that it means."""

    reference: Reference
    holder: Located
    found: Located | None

    @property
    def kind(self) -> str:
        return self.found.kind if self.found else kind_of(self.reference)


class Tracer:
    """Follows a resource's references, and those of the panels and reports that list or contain it."""

    def __init__(self, directory: Directory, people: People) -> None:
        self._directory, self._people = directory, people
        self._listed_by: dict[str, list[Located]] = {}
        for group in directory.of_kind("Observation", "DiagnosticReport"):
            event = group.parsed(Event)
            for member in _found(self._links(group, [*event.has_member, *event.result])):
                self._listed_by.setdefault(member.identity, []).append(group)
        self._cited_by: dict[str, list[Link]] = {}
        for condition in directory.of_kind("Condition"):
            for cited in _found(self._links(condition, condition.parsed(Condition).grounds)):
                self._cited_by.setdefault(cited.identity, []).append(Link(Reference(), condition, condition))

    def trace(self, entry: Located) -> tuple[Person, Source] | None:
        """Whose result it is, and its circumstances; None if it was withdrawn, or is about someone else."""
        family = self._family(entry)
        if _is_withdrawn(entry, family) or (owner := self._owner(family)) is None:
            return None
        person, presumption = owner
        foci = next(filter(None, (self._links(one, one.parsed(Event).focus) for one in family)), [])
        foci = [one for one in foci if one.kind != "Patient" or self._person(one.reference, one.holder) is not person]
        if any(map(_is_someone_else, foci)):
            return None
        lesions = [focus for focus in foci if focus.kind not in _OCCASIONS and focus.reference.label]
        own_site = self._site_of([Link(Reference(), entry, entry)])
        in_lung = [focus for focus in lesions if _joined(own_site, self._site_of([focus])).organ != "other"]
        specimens = next(filter(None, (self._links(one, one.parsed(Event).specimen) for one in family)), [])
        related = [*family[1:], *_found([*foci, *specimens])]
        lesion_site = self._site_of([*(in_lung or lesions), *specimens])
        return person, Source(
            where=entry.where,
            moment=_moment(family),
            status=entry.parsed(Event).status,
            nodules=tuple(map(self._nodule, in_lung)),
            site=_joined(own_site, lesion_site) if own_site or lesion_site else self._wider_site(family, foci),
            is_of_other_lesion=bool(lesions) and not in_lung,
            specimens=tuple(map(_specimen_words, specimens)),
            is_presumed=presumption is not None,
            doubts=tuple(filter(None, [presumption, _modifier(family), self._other_patients(entry, related, person)])),
        )

    def _links(self, holder: Located, references: Iterable[Reference]) -> list[Link]:
        directory = self._directory
        return [Link(one, holder, directory.resolve(one, holder) or directory.namesake(one)) for one in references]

    def _family(self, entry: Located) -> list[Located]:
        """The resource, and then those that it belongs to, nearest first."""
        family = [entry]
        for member in family:
            groups = self._listed_by.get(member.identity, [])
            if member.container and member.container.kind in ("DiagnosticReport", *_SOMEONE_ELSE):
                groups = [*groups, member.container]
            family.extend(group for group in dict.fromkeys(groups) if group not in family)
        return family

    def _owner(self, family: Sequence[Located]) -> tuple[Person, Doubt | None] | None:
        """Whose result it is, and any doubt about that; None if it is about no patient."""
        entry = family[0]
        for holder in (*family, *filter(None, [entry.container])):
            if holder.kind in _SOMEONE_ELSE:
                person = self._people.find(Reference(reference="#"), holder)
                return (person, None) if person else None
            if subject := holder.parsed(Event).about:
                return self._subject(subject, holder)
        if len(self._people.all) > 1:
            raise InputError(f"{entry.where}: has no subject, and the Bundle has several Patients; name its own")
        return self._people.all[0], None

    def _subject(self, subject: Reference, holder: Located) -> tuple[Person, Doubt | None] | None:
        if person := self._people.find(subject, holder):
            return person, None
        if person := self._people.namesake(subject):
            message = (
                f"{holder.where}: its subject {subject.label!r} may be another server's patient, "
                "since no Patient has that fullUrl; add it"
            )
            return person, Doubt("fhir-presumed-subject", message)
        [link] = self._links(holder, [subject])
        if link.kind in _SOMEONE_ELSE and link.kind != "Patient":
            return None
        raise InputError(
            f"{holder.where}: its subject is no Patient of this Bundle: "
            f"{absolute(subject, holder) or subject.label!r}; add the Patient, or mend the reference"
        )

    def _person(self, reference: Reference, holder: Located) -> Person | None:
        return self._people.find(reference, holder) or self._people.namesake(reference)

    def _other_patients(self, entry: Located, related: Sequence[Located], person: Person) -> Doubt | None:
        for other in related:
            subject = other.parsed(Event).about or Reference()
            theirs = self._person(subject, other)
            if theirs is not person and (theirs or (subject.target and kind_of(subject) == "Patient")):
                message = f"{entry.where} and its {other.where} are of different patients; mend the reference"
                return Doubt("fhir-two-subjects", message, refuses=True)
        return None

    def _nodule(self, focus: Link) -> Nodule:
        reference, found = focus.reference, focus.found
        is_lesion = focus.kind == "BodyStructure" or any(map(_NODULE.search, _names(focus)))
        if found is None:
            key = reference.identifier.token or absolute(reference, focus.holder) or reference.display
            is_local = reference.target.startswith("#")
            return Nodule(key, key if is_local else reference.identifier.value or reference.label, is_lesion, is_local)
        if found.container and (identifiers := found.header.stated_identifiers):
            twins = self._directory.identified(identifiers[0].token, found.kind)
            return Nodule(twins[0].identity if twins else identifiers[0].token, identifiers[0].value, is_lesion)
        return Nodule(found.identity, reference.identifier.value or found.name, is_lesion, found.container is not None)

    def _wider_site(self, family: Sequence[Located], foci: Sequence[Link]) -> Site:
        """That of its panel, report, scan or procedure, for a result whose lesion and specimen state none."""
        groups = [Link(Reference(), group, group) for group in family[1:]]
        origins = [link for one in family for link in self._links(one, one.parsed(Event).origins)]
        return self._site_of([*groups, *origins, *foci]) or self._site_by_conditions(family)

    def _site_by_conditions(self, family: Sequence[Located]) -> Site:
        """A size that bears on another organ's disease may be of that tumour, or of its spread to the lung."""
        site = self._site_of([link for one in family for link in self._cited_by.get(one.identity, ())])
        return Site("unclear", site.words) if site and site.organ != "lung" else LUNG

    def _site_of(self, links: Sequence[Link]) -> Site | None:
        structures = [link for one in _found(links) for link in self._links(one, one.parsed(Event).site_references)]
        stated: list[str] = []
        named: list[str] = []
        hinted: list[str] = []
        for link in (*links, *structures):
            if link.found:
                stated += link.found.parsed(Event).site_words
            (named if link.kind in ("", *_LESIONS) else hinted).extend(_names(link))
        return site_of(stated, named, hinted)


def _found(links: Iterable[Link]) -> list[Located]:
    return [link.found for link in links if link.found]


def _joined(own: Site | None, of_lesion: Site | None) -> Site:
    """The site that a result states itself, with that of its lesion or specimen."""
    if own is None or of_lesion is None:
        return own or of_lesion or LUNG
    if own.organ == of_lesion.organ == "lung" and own.may_be(of_lesion):
        return max(own, of_lesion, key=lambda site: len(site.lobe))
    is_elsewhere = "other" in (own.organ, of_lesion.organ) and "lung" not in (own.organ, of_lesion.organ)
    return Site("other" if is_elsewhere else "unclear", f"{own.words}, {of_lesion.words}")


def _names(link: Link) -> list[str]:
    return [*filter(None, [link.reference.display]), *(link.found.parsed(Event).names if link.found else ())]


def _specimen_words(link: Link) -> str:
    return ", ".join(_names(link))


def _is_someone_else(focus: Link) -> bool:
    if focus.kind:
        return focus.kind in _SOMEONE_ELSE
    return bool(_RELATIVE.search(focus.reference.display)) and not _NODULE.search(focus.reference.display)


def _is_withdrawn(entry: Located, family: Sequence[Located]) -> bool:
    """A result that stands on its own outlives a withdrawn report; one inside it does not."""
    reports = [group for group in family if group is entry.container]
    return any(one.parsed(Event).status == "entered-in-error" for one in (entry, *reports))


def _moment(family: Sequence[Located]) -> Span | None:
    events = [one.parsed(Event) for one in family]
    return next(filter(None, [*(event.effective for event in events), *(event.issued for event in events)]), None)


def _modifier(family: Sequence[Located]) -> Doubt | None:
    for entry in family:
        if entry.parsed(Event).is_modified:
            message = f"{entry.where}: its modifierExtension may change its meaning, and was not read"
            return Doubt("fhir-modifier-extension", message)
    return None
