"""A reference genome."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from nodulekit.errors import InputError

Fetch = Callable[[int, int], str]


def version(path: Path | None) -> tuple[int, int]:
    """What changes when a file does."""
    if path and not path.is_file():
        raise InputError(f"{path}: no such file; check the path")
    return (path.stat().st_ctime_ns, path.stat().st_size) if path else (0, 0)


def read_contigs(reference: Path) -> Iterator[tuple[str, int, Fetch]]:
    """Each contig's name, length and bases. An index is used if there is one, and never written."""
    import pysam

    def checked(read: Callable[..., str], *arguments: object) -> str:
        try:
            return read(*arguments)
        except (OSError, ValueError):
            raise InputError(f"{reference}: does not match its index; run `samtools faidx` on it again") from None

    version(reference)
    suffixes = [".fai", ".gzi"] if reference.suffix.lower() in (".gz", ".bgz") else [".fai"]
    try:
        if all(Path(f"{reference}{suffix}").exists() for suffix in suffixes):
            with pysam.FastaFile(str(reference.absolute())) as indexed:
                for name, length in zip(indexed.references, indexed.lengths, strict=True):
                    yield name, length, partial(checked, indexed.fetch, name)
        else:
            with pysam.FastxFile(str(reference.absolute())) as entries:
                for entry in entries:
                    yield entry.name or "", len(entry.sequence or ""), partial(_slice, entry.sequence or "")
    except (OSError, ValueError) as error:
        raise InputError(f"{reference}: cannot be read as FASTA ({error}); copy it again") from None


def _slice(sequence: str, start: int, end: int) -> str:
    return sequence[start:end]
