"""The files of a DICOM export: in folders, in a ZIP archive (PS3.12 annex V) or listed by a DICOMDIR (PS3.10)."""

import zipfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from nodulekit.errors import InputError
from nodulekit.files import MAX_FILE_BYTES, require_deflate
from nodulekit.imaging.dicom_files import DicomFile, read_header, text
from nodulekit.imaging.scan import is_dicomdir, reading

MAX_ARCHIVED_FILES = 100_000
_ENCRYPTED = 0x1


def files_of(paths: Sequence[Path]) -> Iterator[DicomFile]:
    """An archive or a DICOMDIR is opened only when it is named, and not when it lies in a folder."""
    for path in paths:
        if is_dicomdir(path):
            yield from map(DicomFile, _listed_by(path))
        elif is_archive(path):
            yield from _archived_in(path)
        else:
            yield from map(DicomFile, _below(path))


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _below(path: Path) -> Iterator[Path]:
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if not _is_hidden(child.name):
                yield from _below(child)
    elif path.is_file():
        yield path
    else:
        raise InputError(f"{path}: no such file or folder")


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name not in (".", ".."))


def _archived_in(path: Path) -> list[DicomFile]:
    """They are read where they lie, so nothing is ever written to disk."""
    with reading(path, "a ZIP archive"):
        archive = zipfile.ZipFile(path)
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not any(map(_is_hidden, member.filename.split("/")))
    ]
    if len(members) > MAX_ARCHIVED_FILES or sum(member.file_size for member in members) > MAX_FILE_BYTES:
        raise InputError(
            f"{path}: unpacks to more than the limit of {MAX_FILE_BYTES >> 20:,} MiB or {MAX_ARCHIVED_FILES:,} files; "
            "unpack it, and give the series' folder"
        )
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise InputError(f"{path}: is locked with a password; unpack it, and give the folder")
    require_deflate(archive, path, "unpack it, and give the folder")
    members.sort(key=lambda member: member.filename)
    return [DicomFile(Path(f"{path}/{member.filename}"), archive, member) for member in members]


def _listed_by(path: Path) -> list[Path]:
    with reading(path, "a DICOMDIR"):
        index = read_header(DicomFile(path))
        if index is None or "DirectoryRecordSequence" not in index:
            raise InputError(f"{path}: is not a DICOM directory; give the folder with the slices")
        names = [name for record in index.DirectoryRecordSequence if (name := text(record, "ReferencedFileID"))]

    @cache
    def children(folder: Path) -> dict[str, Path]:
        return {_as_on_disc(child.name): child for child in folder.iterdir()} if folder.is_dir() else {}

    def located(name: str) -> Path | None:
        found: Path | None = path.parent
        for part in name.replace("/", "\\").split("\\"):
            found = found and children(found).get(_as_on_disc(part))
        return found

    files = [file for file in map(located, names) if file]
    if not files:
        raise InputError(f"{path}: none of the {len(names)} files that it lists is beside it; copy the whole disc")
    return files


def _as_on_disc(name: str) -> str:
    """Systems show a disc's `IM1` as `im1` or `IM1.;1`."""
    return name.strip().upper().removesuffix(";1").removesuffix(".")
