"""One patient's nodules, and the formats that they are written in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from nodulekit.assessment.results import AssessedNodule
from nodulekit.errors import InputError
from nodulekit.guidelines.results import Advice
from nodulekit.imaging.header import Header
from nodulekit.outputs.writing import output_file, output_folder, require_text_name
from nodulekit.registry import registry, resolve
from nodulekit.schema.base import RESEARCH_USE
from nodulekit.schema.specs import Guideline, Writer

ONLY_MARKED = "nodulekit finds no nodules itself: only those that were pointed at are assessed and counted."


@dataclass(frozen=True)
class Assessment:
    """Iterate for an `AssessedNodule` per row."""

    patient_id: str
    """The header's; else the name of the scan's file or folder."""
    header: Header
    nodules: Sequence[AssessedNodule]
    scorers: Sequence[str]
    """Those that have columns: each that was asked for, or that ran."""
    guidelines: Mapping[str, Guideline]
    """The most cautious first."""
    examination: Mapping[str, Advice]
    """By guideline, the advice of the nodule that decides the examination."""
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.nodules)

    def __getitem__(self, row: int) -> AssessedNodule:
        return self.nodules[row]

    def __iter__(self) -> Iterator[AssessedNodule]:
        return iter(self.nodules)

    @property
    def cautions(self) -> list[str]:
        """What must travel with it into a patient's record."""
        caveats = dict.fromkeys(guideline.caveat for guideline in self.guidelines.values() if guideline.caveat)
        return [ONLY_MARKED, *caveats, RESEARCH_USE]

    def rows(self) -> list[dict[str, Any]]:
        """The table that the command writes."""
        whole = {f"exam_action_{name}": advice.action or None for name, advice in self.examination.items()}
        return [nodule.cells(self.scorers, list(self.guidelines)) | whole for nodule in self]

    def to_frame(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.rows())

    def write(self, target: Path | str | BinaryIO, format: str | None = None) -> Sequence[str]:
        """Write in the format that is named, else in the one that the file's name suggests, else as CSV.

        `dicom-sr` needs a folder, and returns notes on the nodules that it left out.
        """
        path = Path(target) if isinstance(target, Path | str) else None
        writer = registry().writers[format or _format_of(path)]
        write = _function_of(writer)
        if writer.several_files:
            if path is None:
                raise InputError(f"the format {writer.name} writes several files; name a folder for them with -o")
            with output_folder(path) as folder:
                return list(write(self, folder))
        if path is None:
            write(self, target)
        else:
            with output_file(path) as scratch, scratch.open("wb") as stream:
                write(self, stream)
        return []


def _format_of(path: Path | None) -> str:
    if path is None:
        return "csv"
    require_text_name(path)
    suffix = path.suffix.lower()[1:]
    return "html" if suffix == "htm" else suffix if suffix in registry().writers else "csv"


def _function_of(writer: Writer) -> Any:
    if writer.write_assessment is None:
        writers = registry().writers
        able = ", ".join(name for name in writers if writers[name].write_assessment)
        raise InputError(f"an assessment cannot be written as {writer.name}; use one of {able}")
    return resolve(writer.write_assessment)
