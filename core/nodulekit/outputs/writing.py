"""Files and folders that appear only once wholly written, and only in place of our own earlier output."""

import filecmp
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from nodulekit.errors import InputError, Problems
from nodulekit.files import atomic, clear_partial_folders, staged
from nodulekit.outputs.kinds import Kind, first_line, kind_of

Inputs = Callable[[], Iterable[Path]]

_force: ContextVar[bool] = ContextVar("force", default=False)
_inputs: ContextVar[tuple[Inputs, ...]] = ContextVar("inputs", default=())


@contextmanager
def replacing_anything(force: bool = True) -> Iterator[None]:
    """Within this, as under `--force`, an output may replace any file but an input."""
    token = _force.set(force or _force.get())
    try:
        yield
    finally:
        _force.reset(token)


@contextmanager
def protecting(inputs: Inputs) -> Iterator[None]:
    """Within this, no output replaces these files, or any in these folders. They are listed only when it matters."""
    token = _inputs.set((*_inputs.get(), inputs))
    try:
        yield
    finally:
        _inputs.reset(token)


def is_forced() -> bool:
    return _force.get()


def require_replaceable(path: Path, *kinds: Kind) -> None:
    """Before long work: refuse now what would be refused once an output of one of these kinds is written."""
    require_no_input([path])
    if _holds_anything(path) and not is_forced() and kind_of(path) not in kinds:
        raise _not_ours(path)


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """A scratch path to write. It replaces an empty file, or one that its content shows to be of the same kind."""
    require_no_input([path])
    clear_partial_folders(Path(os.path.realpath(path)).parent)
    with atomic(path) as scratch:
        yield scratch
        if not _may_replace(path, scratch):
            raise _not_ours(path)


@contextmanager
def output_folder(folder: Path, earlier: Collection[Path] = ()) -> Iterator[Path]:
    """A scratch folder, each of whose files is treated as by `output_file`; if one is refused, none is written.

    `earlier` are files that the caller knows to be from its own earlier run. They are replaced, or else removed.
    """
    if folder.is_file():
        raise InputError(f"{folder}: is a file; name a folder for the outputs")
    clear_partial_folders(folder)
    with staged(folder) as scratch:
        yield scratch
        written = {folder / path.relative_to(scratch): path for path in sorted(scratch.rglob("*"))}
        require_no_input([*written, *earlier])
        ours, problems = set(earlier), Problems()
        for target, path in written.items():
            if target.exists() and target.is_dir() != path.is_dir():
                problems.append(f"{target}: is in the way of an output; move it")
            elif target not in ours and not _may_replace(target, path):
                problems += _not_ours(target).problems
        problems.raise_any()
    for stale in ours - written.keys():
        stale.unlink(missing_ok=True)


def _holds_anything(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _may_replace(old: Path, new: Path) -> bool:
    """A kind that we do not know, such as a plugin's own table, is known by its header."""
    if not _holds_anything(old) or is_forced() or filecmp.cmp(old, new, shallow=False):
        return True
    if kind := kind_of(new):
        return kind_of(old) == kind
    return b"," in first_line(new) and first_line(old) == first_line(new)


def _not_ours(path: Path) -> InputError:
    return InputError(
        f"{path}: is not an earlier output of this command, and would be lost; choose another name, or add --force"
    )


def require_text_name(path: Path) -> None:
    """Text under the name of a binary format would open in no program."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".pdf", ".dcm"):
        raise InputError(f"{path}: results cannot be written as {path.suffix.lower()}; name a .csv file")


def require_no_input(paths: Iterable[Path]) -> None:
    existing = {_identity(path): path for path in paths if path.is_file()}
    for source in (source for inputs in _inputs.get() for source in inputs()) if existing else ():
        if source.is_dir():
            inside = (path for path in existing.values() if source.resolve() in path.resolve().parents)
            lost = next(inside, None)
        else:
            lost = existing.get(_identity(source)) if source.exists() else None
        if lost:
            raise InputError(f"{lost}: is also an input, and would be lost; choose another name for the output")


def _identity(path: Path) -> tuple[int, int]:
    """The same through any link."""
    status = path.stat()
    return status.st_dev, status.st_ino
