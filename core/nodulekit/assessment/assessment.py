"""One patient's nodules, and the formats that they are written in."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from nodulekit.assessment.results import AssessedNodule
from nodulekit.errors import InputError, PluginError
from nodulekit.guidelines.results import Advice
from nodulekit.imaging.header import Header
from nodulekit.outputs import output_file, output_folder
from nodulekit.registry import registry, resolve
from nodulekit.schema.base import RESEARCH_USE
from nodulekit.schema.specs import Guideline
from nodulekit.tables import write_csv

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
        write = _writer_named(writer.name)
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
    suffix = path.suffix.lower()[1:] if path else ""
    if suffix in ("xlsx", "xls", "parquet", "pdf", "dcm"):
        raise InputError(f"{path}: cannot be written as .{suffix}; name a .csv, .json or .html file, or give --format")
    return "html" if suffix == "htm" else suffix if suffix in registry().writers else "csv"


def _writer_named(name: str) -> Any:
    """A plugin's format takes assessments if `write_assessment` stands beside its function for scores."""
    if name in _OWN_FORMATS:
        return _OWN_FORMATS[name]
    module = registry().writers[name].write.partition(":")[0]
    try:
        return resolve(f"{module}:write_assessment")
    except PluginError:
        raise InputError(f"an assessment cannot be written as {name}; use csv, json, html, fhir or dicom-sr") from None


def _write_csv(assessment: Assessment, stream: BinaryIO) -> None:
    rows = assessment.rows()
    write_csv({name: [row[name] for row in rows] for name in rows[0]}, stream)


def _write_json(assessment: Assessment, stream: BinaryIO) -> None:
    header = assessment.header
    document = {
        "format": "nodulekit-assessment",
        "patient_id": assessment.patient_id,
        "scan_date": header.scan_date and header.scan_date.isoformat(),
        "nodules": [row | _details(nodule) for row, nodule in zip(assessment.rows(), assessment, strict=True)],
        "sources": {name: guideline.source for name, guideline in assessment.guidelines.items()},
        "notes": list(assessment.notes),
        "cautions": assessment.cautions,
    }
    stream.write(json.dumps(document, indent=2, allow_nan=False).encode() + b"\n")


def _details(nodule: AssessedNodule) -> dict[str, Any]:
    answers: dict[str, Any] = {**nodule.risks, **nodule.advice}
    return {
        "inputs": nodule.facts.row() if nodule.facts else {},
        "findings": [{"code": own.code, "severity": own.severity, "message": own.text} for own in nodule.findings],
        "needs": {name: list(answer.needs) for name, answer in answers.items() if answer.needs},
        "rules": {name: advice.rule for name, advice in nodule.advice.items() if advice.rule},
        "scorers": {
            name: {"sha256": scores.scorer_sha256, "cautions": scores.card.cautions}
            for name, scores in nodule.scores.items()
        },
    }


def _write_html(assessment: Assessment, stream: BinaryIO) -> None:
    from nodulekit.assessment.sheet import write_sheet  # jinja2 and Pillow

    write_sheet(
        assessment.patient_id,
        assessment.nodules,
        assessment.guidelines,
        assessment.examination,
        [*assessment.notes, *assessment.cautions],
        stream,
    )


_OWN_FORMATS = {"csv": _write_csv, "json": _write_json, "html": _write_html}
