"""The people of a Bundle, and which of them a resource is about."""

from collections import Counter
from dataclasses import dataclass, replace

from nodulekit import InputError
from nodulekit_fhir.references import Directory, Located
from nodulekit_fhir.resources import Patient, Reference


@dataclass(frozen=True, eq=False)
class Person:
    name: str
    patient: Patient

    @property
    def patient_id(self) -> str:
        number = self.patient.record_number
        return number.token if number else self.name


class People:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        entries = directory.of_kind("Patient")
        if not entries:
            raise InputError("the Bundle has no Patient; add the one that its Observations are about")
        originals = self._originals(entries)
        names = {first: _short_name(first, at) for at, first in enumerate(dict.fromkeys(originals.values()), 1)}
        uses = Counter(names.values())
        people = {first: Person(name, first.parsed(Patient)) for first, name in names.items()}
        for first, person in people.items():
            if uses[person.name] > 1:  # an id is unique only on its own server, or in its own container
                people[first] = replace(person, name=first.url or first.name)
        self.all = list(people.values())
        self._by_identity = {entry.identity: people[first] for entry, first in originals.items()}

    def find(self, reference: Reference, source: Located) -> Person | None:
        found = self._directory.resolve(reference, source, "Patient")
        return self._by_identity.get(found.identity) if found else None

    def namesake(self, reference: Reference) -> Person | None:
        found = self._directory.namesake(reference)
        return self._by_identity.get(found.identity) if found else None

    @staticmethod
    def _originals(entries: list[Located]) -> dict[Located, Located]:
        """For each Patient the first that is the same person. A contained one is known by its identifiers."""
        known: dict[str, Located] = {}
        originals = {}
        for entry in sorted(entries, key=lambda entry: entry.container is not None):
            patient = entry.parsed(Patient)
            keys = [entry.identity, *patient.tokens] if entry.container else [entry.identity]
            if not entry.container and entry.name in known and not (entry.url and known[entry.name].url):
                keys.append(entry.name)
            first = next((known[key] for key in keys if key in known), entry)
            if not patient.may_be(first.parsed(Patient)):
                raise InputError(f"{entry.where}: {first.where} has the same id, yet differs; give each its own id")
            originals[entry] = first
            for key in (entry.identity, entry.name, *patient.tokens):
                known.setdefault(key, first)
        return originals


def _short_name(entry: Located, position: int) -> str:
    patient = entry.parsed(Patient)
    number = patient.record_number
    if entry.container and number:
        return number.value
    return patient.id or (number.value if number else entry.url or f"patient {position}")
