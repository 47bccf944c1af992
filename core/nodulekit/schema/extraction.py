"""What features were extracted with, so that a scorer can tell whether its own were made alike."""

import hashlib
import json
from collections.abc import Mapping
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


def digest_of(value: JsonValue) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_DIGEST_CHARACTERS]
