"""Reading and writing files safely."""

import errno
import gzip
import os
import re
import shutil
import sys
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

from nodulekit.errors import InputError

if sys.platform != "win32":
    import fcntl

__all__ = ["MAX_FILE_BYTES", "atomic", "decode", "read_bytes", "read_text", "require_deflate", "staged", "stem"]

MAX_FILE_BYTES = 4 << 30
_PARTIAL = ".partial-"
_UNMEASURED_BYTES = 1 << 28
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252", "cp932")
_TELLING_LINES = 1000
# GB18030's characters of four bytes, the others of two, and small letters.
_WORD = re.compile(rb"(?:[\x81-\xfe]\d[\x81-\xfe]\d|[\x80-\xff][@-\xff]?|[a-z])+")
_PRIVATE_USE = re.compile("[\ue000-\uf8ff]")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """A file's content, unpacked if it is named `.gz`, and refused past `limit`."""
    try:
        if path.stat().st_size <= limit:
            if path.suffix.lower() != ".gz":
                return path.read_bytes()
            with gzip.open(path) as stream:
                opening = stream.read(min(limit, _UNMEASURED_BYTES))
                if stream.seek(limit + 1) <= limit:  # the rest is measured before any of it is kept
                    stream.seek(len(opening))
                    return opening + stream.read()
        raise InputError(f"{path}: larger than the limit of {limit >> 20:,} MiB; split it")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None


def require_deflate(archive: zipfile.ZipFile, path: Path, mend: str) -> None:
    """Python unpacks the other methods with no limit on their size, or not at all."""
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in archive.infolist()):
        raise InputError(f"{path}: is packed by another method than deflate; {mend}")


def decode(content: bytes) -> str:
    """Text as editors and spreadsheets save it: UTF-8, UTF-16, GB18030, Windows-1252 or Shift-JIS."""
    is_wide = b"\0" in content.rstrip(b"\0")[:64]
    if not is_wide:
        with suppress(UnicodeDecodeError):
            return content.decode("utf-8-sig")
    import chardet

    telling = content if is_wide else _telling_words(content)
    guesses = chardet.detect_all(telling, ignore_threshold=True, include_encodings=_ENCODINGS)
    readings = (content.decode(guess["encoding"] or "utf-8", errors="replace") for guess in guesses)
    best = next(readings)
    # Shift-JIS reads an accent and the next letter as one character of private use, which no one types.
    return next(readings, best) if _PRIVATE_USE.search(best) and guesses[0]["language"] == "ja" else best


def _telling_words(content: bytes) -> bytes:
    """Each word that is not ASCII, once. The detector does not take a column that repeats two words for Chinese."""
    lines = islice((line for line in content.splitlines() if not line.isascii()), _TELLING_LINES)
    words = dict.fromkeys(word for line in lines for word in _WORD.findall(line) if not word.isascii())
    ending = b"\n" if content[-1:].isascii() else b""  # a file's opening may stop within a character
    return b"\n" + b"\n".join(words) + ending


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit))


def stem(path: Path) -> str:
    """A file's name without its extension or `.gz`; a folder's whole name."""
    return path.name if path.is_dir() else (path.with_suffix("") if path.suffix.lower() == ".gz" else path).stem


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` only once all of them have been written.

    Other files stay, in subfolders too, and a file that is replaced keeps its permissions.
    """
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=_PARTIAL, dir=folder))
    try:
        with _locked(scratch):
            yield scratch
            for path in sorted(scratch.rglob("*")):
                _move(path, folder / path.relative_to(scratch))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise OSError(errno.ENOSPC, "No space left on the disk; free some and run this again", str(folder)) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _move(path: Path, target: Path) -> None:
    if path.is_dir():
        target.mkdir(exist_ok=True)
        return
    if target.is_file():
        shutil.copymode(target, path)
    path.replace(target)


def clear_partial_folders(folder: Path) -> None:
    """Remove the scratch folders that a killed run left here. One that is in use is locked, or brand new."""
    for path in folder.glob(_PARTIAL + "?" * 8):
        with suppress(OSError), _locked(path) as is_ours:
            if is_ours and (any(path.iterdir()) or time.time() - path.stat().st_mtime > 1):
                shutil.rmtree(path)


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Whether the lock could be had. Windows, and some network drives, cannot lock a folder."""
    with ExitStack() as stack:
        is_locked = False
        if sys.platform != "win32":
            with suppress(OSError):
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_locked = True
        yield is_locked


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that replaces `path` only once it has been written."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    if path.exists() and not path.is_file():  # a pipe or device must be written to, not replaced
        yield path
        return
    target = Path(os.path.realpath(path))
    with staged(target.parent) as scratch:
        yield scratch / target.name
