"""The panel of normals and the artefact list."""

import hashlib
from functools import lru_cache
from pathlib import Path

from pydantic import JsonValue

from nodulekit import InputError, Options
from nodulekit_mutation.calls import site_keys
from nodulekit_mutation.formats import read_sites

LISTS = {"panel_of_normals": "in the panel of normals", "artefacts": "in the artefact list"}
MAX_SITES_IN_CARD = 50_000


class SiteOptions(Options):
    panel_of_normals: Path | None = None
    """A VCF or table of variants to drop."""
    artefacts: Path | None = None
    """Another such list."""
    site_lists: dict[str, tuple[str, ...] | str] | None = None
    """In a card, each list's variants; or their digest if there are too many, and then the file is needed again."""

    def portable(self) -> dict[str, JsonValue]:
        lists: dict[str, JsonValue] = {
            name: _digest(sites) if len(sites) > MAX_SITES_IN_CARD else [*sorted(sites)]
            for name, sites in listed_sites(self).items()
        }
        return super().portable() | {"site_lists": lists}


@lru_cache(maxsize=len(LISTS))
def _read(path: Path, _changed: int) -> frozenset[str]:
    return frozenset(site_keys(read_sites(path)))


def _from_file(path: Path) -> frozenset[str]:
    return _read(path, path.stat().st_ctime_ns if path.exists() else 0)


@lru_cache(maxsize=len(LISTS))
def _digest(sites: frozenset[str]) -> str:
    return hashlib.sha256("\n".join(sorted(sites)).encode()).hexdigest()


def listed_sites(options: SiteOptions) -> dict[str, frozenset[str]]:
    """The variants to drop, by option: those of the card, else those of the files."""
    paths = {name: path for name in LISTS if (path := getattr(options, name))}
    if options.site_lists is None:
        return {name: _from_file(path) for name, path in paths.items()}
    lists = {}
    for name, kept in options.site_lists.items():
        if isinstance(kept, str) and (name not in paths or _digest(_from_file(paths[name])) != kept):
            raise InputError(f"the scorer was trained with a list too long for its card; set {name} to that same file")
        lists[name] = _from_file(paths[name]) if isinstance(kept, str) else frozenset(kept)
    return lists
