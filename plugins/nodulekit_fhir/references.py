"""The resources of a Bundle, and which of them a reference means, by the rules of R4's Bundle and References pages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast
from urllib.parse import unquote

from nodulekit import InputError
from nodulekit.errors import listed, validating
from nodulekit_fhir.resources import Bundle, Element, Header, Reference

MOST_NESTED = 16

_RESTFUL = re.compile(r"(?P<base>https?://.+/)?(?P<name>(?P<kind>[A-Z][A-Za-z]+)/[^/]+)")
_BY_IDENTIFIER = re.compile(r"(?P<kind>[A-Z][A-Za-z]+)\?identifier=(?P<token>[^&]+)")

Model = TypeVar("Model", bound=Element)


@dataclass(eq=False)
class Located:
    """A resource, and where it stands in the Bundle."""

    where: str
    resource: dict[str, Any]
    url: str = ""
    container: "Located | None" = None
    contained: list["Located"] = field(default_factory=list)
    _parsed: dict[type[Element], Element] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return str(self.resource.get("resourceType"))

    @property
    def header(self) -> Header:
        return self.parsed(Header)

    @cached_property
    def base(self) -> str:
        """The server against which its relative references resolve; empty if its `fullUrl` names none."""
        if self.container:
            return self.container.base
        restful = _RESTFUL.fullmatch(self.url)
        return (restful["base"] or "") if restful else ""

    @cached_property
    def name(self) -> str:
        """What a reference from its own server would say. A contained resource is named after its container."""
        if self.container:
            return f"{self.container.name}#{self.header.id}"
        if self.header.id:
            return f"{self.kind}/{self.header.id}"
        return self.url.removeprefix(self.base) or self.where

    @property
    def identity(self) -> str:
        """The same for all copies and versions of one resource."""
        if self.container:
            return f"{self.container.where}#{self.header.id}"
        return self.url or self.name

    def parsed(self, model: type[Model]) -> Model:
        if model not in self._parsed:
            with validating(self.where):
                self._parsed[model] = model.model_validate(self.resource)
        return cast(Model, self._parsed[model])


class Directory:
    """The latest version of each resource in a Bundle, with those of inner Bundles and those that others contain."""

    def __init__(self, document: dict[str, Any]) -> None:
        everything = list(_flattened(Located("Bundle", document)))
        self.bundles = [entry.parsed(Bundle) for entry in everything if entry.kind == "Bundle"]
        entries = _without_old_versions([entry for entry in everything if entry.kind != "Bundle"])
        self.resources = [resource for entry in entries for resource in (entry, *_contained(entry))]
        self._by_url: dict[str, list[Located]] = {}
        self._by_name: dict[str, list[Located]] = {}
        self._by_token: dict[str, list[Located]] = {}
        for entry in entries:
            self._by_url.setdefault(entry.url, []).append(entry)
            self._by_name.setdefault(entry.name, []).append(entry)
            for token in entry.header.tokens:
                self._by_token.setdefault(token, []).append(entry)

    def of_kind(self, *kinds: str) -> list[Located]:
        return [resource for resource in self.resources if resource.kind in kinds]

    def resolve(self, reference: Reference, source: Located, kind: str = "") -> Located | None:
        """What a reference in `source` means; None if that is not in the Bundle. `kind` narrows an identifier."""
        found = self._by_literal(reference.target, source) or self._by_identifier(reference, kind_of(reference) or kind)
        if len({entry.identity for entry in found}) > 1:
            raise InputError(
                f"{source.where}: {reference.label!r} could be either of two {found[0].kind}s, "
                f"{listed(entry.where for entry in found)}; refer to one by its fullUrl"
            )
        return found[0] if found else None

    def identified(self, token: str, kind: str = "") -> list[Located]:
        return [entry for entry in self._by_token.get(token, ()) if kind in ("", entry.kind)]

    def namesake(self, reference: Reference) -> Located | None:
        """The one resource with the type and id of an absolute reference, where no `fullUrl` says whose it is."""
        restful = _RESTFUL.fullmatch(reference.target)
        found = self._on_no_server(restful["name"]) if restful else []
        return found[0] if len({entry.identity for entry in found}) == 1 else None

    def _by_literal(self, target: str, source: Located) -> list[Located]:
        if not target:
            return []
        if target.startswith("#"):
            container = source.container or source
            if target == "#":
                return [container]
            return [inner for inner in container.contained if inner.header.id == target[1:]]
        if search := _BY_IDENTIFIER.fullmatch(target):
            return self.identified(unquote(search["token"]).removeprefix("|"), search["kind"])
        restful = _RESTFUL.fullmatch(target)
        if not restful or (restful["base"] or source.base) != source.base:
            return self._by_url.get(target, [])
        if source.base:
            return self._by_url.get(source.base + restful["name"]) or self._on_no_server(restful["name"])
        return self._on_no_server(target) or self._by_name.get(target, [])

    def _by_identifier(self, reference: Reference, kind: str) -> list[Located]:
        """Resources of different types may share an identifier, and one with no system may be anyone's numbering."""
        found = self.identified(reference.identifier.token, kind)
        if not (kind or reference.identifier.system):
            found = [entry for entry in found if entry.kind in ("BodyStructure", "Specimen")]
        return found if len({entry.kind for entry in found}) == 1 else []

    def _on_no_server(self, name: str) -> list[Located]:
        return [entry for entry in self._by_name.get(name, ()) if not entry.base]


def kind_of(reference: Reference) -> str:
    """The type of resource that a reference itself states, if any."""
    stated = _RESTFUL.fullmatch(reference.target) or _BY_IDENTIFIER.fullmatch(reference.target)
    return stated["kind"] if stated else reference.type.rpartition("/")[2]


def absolute(reference: Reference, source: Located) -> str:
    """What an unresolved reference points to, in a form that means the same anywhere in the Bundle."""
    if reference.target.startswith("#"):
        return (source.container or source).where + reference.target
    restful = _RESTFUL.fullmatch(reference.target)
    return source.base + reference.target if restful and not restful["base"] else reference.target


def _flattened(entry: Located, within: str = "entry ", depth: int = 0) -> Iterator[Located]:
    """The answer to a batch holds a Bundle for each of its searches."""
    yield entry
    if entry.kind != "Bundle":
        return
    if depth > MOST_NESTED:
        raise InputError(f"Bundles are nested over {MOST_NESTED} deep; put their entries in one Bundle")
    for number, inner in enumerate(entry.parsed(Bundle).entry, 1):
        where = f"{within}{number} ({inner.resource.get('resourceType')})"
        url = inner.full_url.partition("/_history/")[0]
        yield from _flattened(Located(where, inner.resource, url), f"{within}{number}.", depth + 1)


def _contained(container: Located) -> list[Located]:
    for resource in container.header.contained:
        inner = Located(f"#{resource.get('id', '')} in {container.where}", resource, container=container)
        if inner.header.contained:
            raise InputError(f"{inner.where}: R4 lets no contained resource contain others; move them up beside it")
        container.contained.append(inner)
    return container.contained


def _without_old_versions(entries: Sequence[Located]) -> list[Located]:
    """Copies that differ in no known order all stay, so that their values are rivals."""
    copies: dict[str, list[Located]] = {}
    for entry in entries:
        kept = copies.setdefault(entry.identity, [])
        if not any(entry.resource == other.resource or _replaces(other, entry) for other in kept):
            kept[:] = [*(other for other in kept if not _replaces(entry, other)), entry]
    return [entry for kept in copies.values() for entry in kept]


def _replaces(entry: Located, other: Located) -> bool:
    new, old = entry.header.meta, other.header.meta
    if new.last_updated and old.last_updated and new.last_updated != old.last_updated:
        return new.last_updated > old.last_updated
    if new.version_id.isdecimal() and old.version_id.isdecimal():
        return float(new.version_id) > float(old.version_id)
    return bool(new.version_id) and entry.resource.get("status") == "entered-in-error"
