"""Extracted features on disk, so that an interrupted `assemble` redoes only what is missing."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nodulekit.files import atomic, read_text

_DIGEST_BYTES = 32
_HEADER_BYTES = 1 << 20


def cache_key(settings: object, paths: Iterable[Path]) -> str:
    """Changes with any setting, and with any write to any of the files."""
    # A sample may be named after its file, so a link's own name counts beside its target's.
    stamps = [(file.name, str(file.resolve()), _stamp(file)) for path in paths for file in _files_behind(path)]
    return hashlib.sha256(json.dumps([settings, stamps]).encode()).hexdigest()


def _stamp(path: Path) -> tuple[int, ...]:
    """What differs after any write to a file: unlike the time of modification, the change time cannot be set back."""
    stat = path.stat() if path.exists() else None
    return (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) if stat else ()


def _files_behind(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The path itself; a folder's files, through links too; and those that a detached header or a DICOMDIR names."""
    yield path
    if path.is_dir() and path.resolve() not in above:
        for child in sorted(path.iterdir()):
            yield from _files_behind(child, above | {path.resolve()})
    elif path.suffix.lower() == ".nhdr" and path.is_file():
        yield from (path.parent / name.strip() for name in re.findall(r"(?m)^data ?file:(.+)", read_text(path)))
    elif path.suffix.lower() in (".mhd", ".mha") and path.is_file():
        with path.open("rb") as stream:
            named = re.search(rb"(?m)^\s*ElementDataFile\s*[=:](.+)", stream.read(_HEADER_BYTES))
        if named:
            yield path.parent / os.fsdecode(named[1].strip()).replace("\\", "/")
    elif path.name.upper().startswith("DICOMDIR") and not above:
        yield from _files_behind(path.parent)


def load(entry: Path) -> bytes | None:
    """An entry's content, unless it is absent or damaged."""
    stored = entry.read_bytes() if entry.exists() else b""
    content = stored[_DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == stored[:_DIGEST_BYTES] else None


def store(entry: Path, content: bytes) -> None:
    with atomic(entry) as scratch:
        scratch.write_bytes(hashlib.sha256(content).digest() + content)
