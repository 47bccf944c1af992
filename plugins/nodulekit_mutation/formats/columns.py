"""Which of a VCF's sample columns is the plasma or tumour, and which the white cells."""

import re
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field

from nodulekit import FILE_DETAIL, InputError, Options
from nodulekit.errors import listed

Column = Annotated[str, Field(coerce_numbers_to_str=True)]

FIXED_COLUMNS = ("CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
_TUMOUR_LINES = r"^##(?:tumou?r_sample=(.+)|PEDIGREE=<.*Derived=([^,>]+)|SAMPLE=<ID=([^,>]+).*Genomes=Tumou?r\b)"
_NORMAL_LINES = r"^##(?:normal_sample=(.+)|PEDIGREE=<.*Original=([^,>]+)|SAMPLE=<ID=([^,>]+).*Genomes=Germline)"
_SAMPLE_NAME_LINES = r"^##SAMPLE=<.*\bSampleName=\"?([^,>\"]+)"
_SOUNDS_NORMAL = re.compile(r"normal|wbc|white.?(blood.?)?cell|buffy|pbmc|germline", re.I)
_SOUNDS_TUMOUR = re.compile(r"tumou?r|plasma|c[ft].?dna|tissue|biopsy|ffpe|relapse|metasta", re.I)


class ColumnOptions(Options):
    tumour: Annotated[Column | None, FILE_DETAIL] = None
    """The VCF column of the plasma or tumour, where the file does not say."""
    normal: Annotated[Column | None, FILE_DETAIL] = None
    """The VCF column of the matched white cells, where the file does not say."""
    white_cells: Annotated[Path | None, FILE_DETAIL] = None
    """The white cells' own variant file, if they were called apart from the plasma."""


class Columns(NamedTuple):
    tumour: str | None
    """None in a file with no sample column, as LoFreq writes."""
    normal: str | None
    unread: list[str]

    @property
    def sound_swapped(self) -> bool:
        return bool(_SOUNDS_NORMAL.search(self.tumour or "")) and _sounds_like_tumour(self.normal or "")


def _sounds_like_tumour(name: str) -> bool:
    return bool(_SOUNDS_TUMOUR.search(name)) and not _SOUNDS_NORMAL.search(name)


def _named_in(header: str, lines: str) -> list[str]:
    return ["".join(groups).strip() for groups in re.findall(lines, header, re.M)]


def specimen_names(header: str, columns: Columns) -> list[str]:
    """What the header calls the tumour and the normal."""
    names = [name for name in (columns.tumour, columns.normal) if name]
    names += [name for lines in (_TUMOUR_LINES, _NORMAL_LINES, _SAMPLE_NAME_LINES) for name in _named_in(header, lines)]
    return [name for name in dict.fromkeys(names) if name not in columns.unread]


def choose_columns(path: Path, header: str, samples: list[str], case: str | None, options: ColumnOptions) -> Columns:
    """Callers disagree on the columns' order, so it is never used. `case` is the sample that VarDict's records name."""
    for option, name in (("tumour", options.tumour), ("normal", options.normal)):
        if samples and name is not None and name not in samples and (option == "tumour" or not options.white_cells):
            raise InputError(f"{path}: {option} is {name!r}, but the sample columns are {listed(samples)}")
    if not samples:
        return Columns(None, None, [])

    def among(*names: str | None) -> list[str]:
        return [sample for sample in samples if sample in names]

    def stated(lines: str, usual_name: str) -> list[str]:
        return among(*_named_in(header, lines)) or [name for name in samples if re.fullmatch(usual_name, name, re.I)]

    stated_tumours, stated_normals = stated(_TUMOUR_LINES, "tumou?r"), stated(_NORMAL_LINES, "normal")
    normals = among(options.normal) or stated_normals
    tumours = (
        among(options.tumour)
        or stated_tumours
        or among(case)
        or [sample for sample in samples if sample not in normals]
        or samples
    )
    if len(tumours) > 1 or tumours == [options.normal]:
        raise InputError(
            f"{path}: cannot tell which of the columns {listed(samples)} is the tumour or plasma; "
            "name it with --set tumour=NAME"
        )
    others = [sample for sample in samples if sample != tumours[0]]
    normals = [sample for sample in normals if sample in others]
    if not normals and len(others) == 1:
        # A second tumour would have every shared variant dropped as if it were in the white cells.
        is_second_tumour = others[0] in stated_tumours or _sounds_like_tumour(others[0])
        if tumours[0] in stated_normals or not is_second_tumour:
            normals = others
    if len(normals) > 1:
        raise InputError(f"{path}: has the normals {listed(normals)}; choose one with --set normal=NAME")
    return Columns(tumours[0], normals[0] if normals else None, [name for name in others if name not in normals])
