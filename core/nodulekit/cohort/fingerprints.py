"""Tells one file of weights, or any other that an option names, from another."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from nodulekit.outputs.listing import sha256_of


def fingerprint(paths: Iterable[Path]) -> str:
    """The SHA-256 of one file; or, for a folder or several files, of their digests."""
    files = [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    digests = [sha256_of(file) for file in files if file.is_file()]
    return digests[0] if len(digests) == 1 else hashlib.sha256(" ".join(digests).encode()).hexdigest()
