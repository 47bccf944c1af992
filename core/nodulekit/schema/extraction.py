"""What features were extracted with, so that a scorer can tell whether its own were made alike."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Self

from pydantic import JsonValue

from nodulekit.schema.base import Frozen

_DIGEST_CHARACTERS = 12


class Extraction(Frozen):
    """Short enough to stand in every row of a table."""

    plugin: str
    version: str
    options: dict[str, str] = {}
    """A digest of each portable option."""
    files: dict[str, str] = {}
    """The SHA-256 of each file that an option names."""
    settled: dict[str, JsonValue] = {}
    """The options that the files themselves settled."""

    @classmethod
    def of(
        cls,
        plugin: str,
        version: str,
        options: Mapping[str, JsonValue],
        files: Mapping[str, str],
        settled: Mapping[str, JsonValue],
    ) -> Self:
        digests = {name: digest_of(value) for name, value in options.items() if name not in settled}
        return cls(plugin=plugin, version=version, options=digests, files=dict(files), settled=dict(settled))

    @property
    def origins(self) -> dict[str, list[JsonValue]]:
        """The settled lists. They say where the files come from, as the marks of an Olink project do."""
        return {name: value for name, value in self.settled.items() if isinstance(value, list)}

    @property
    def digests(self) -> dict[str, str]:
        """Of every setting but the origins, whether it was given or settled."""
        return self.options | {name: digest_of(own) for name, own in self.settled.items() if name not in self.origins}

    def is_like(self, other: "Extraction") -> bool:
        """Whether no setting differs, wherever the files come from."""
        theirs = other.digests
        is_same_extractor = (self.plugin, self.version, self.files) == (other.plugin, other.version, other.files)
        return is_same_extractor and all(theirs.get(name, digest) == digest for name, digest in self.digests.items())


def shared_extraction(extractions: Iterable[Extraction]) -> Extraction | None:
    """One for all the rows of a table, with all their origins; None if they were not made alike."""
    distinct = list({id(made): made for made in extractions}.values())
    if not distinct or not all(map(distinct[0].is_like, distinct)):
        return None
    origins: dict[str, dict[str, JsonValue]] = {}
    for made in distinct:
        for name, items in made.origins.items():
            origins.setdefault(name, {}).update({digest_of(item): item for item in items})
    settled = {name: [items[key] for key in sorted(items)] for name, items in origins.items()}
    return distinct[0].model_copy(update={"options": distinct[0].digests, "settled": settled})


def digest_of(value: JsonValue) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_DIGEST_CHARACTERS]
