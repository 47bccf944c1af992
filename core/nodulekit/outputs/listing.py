"""A list of a folder's files with their digests, by which a later run knows those that no one has changed."""

import hashlib
import re
from pathlib import Path

_LINE = re.compile(r"([0-9a-f]{64})  (\w[^\n\0]*)\n")


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def checksums(folder: Path) -> str:
    """Of every file in the folder, as `sha256sum` writes them."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return "".join(f"{sha256_of(file)}  {file.relative_to(folder).as_posix()}\n" for file in files)


def unchanged_files(folder: Path, text: str) -> list[Path]:
    """The files of the folder that any such lines in `text` vouch for."""
    listed = {folder / name: digest for digest, name in _LINE.findall(text) if ".." not in Path(name).parts}
    return [file for file, digest in listed.items() if file.is_file() and sha256_of(file) == digest]
