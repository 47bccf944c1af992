"""What a patient's page holds, and its rendering as one self-contained file."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import jinja2
import numpy as np

from nodulekit.advice.odds import logit
from nodulekit.schema.card import ModelCard
from nodulekit.schema.findings import Status
from nodulekit.scoring import wording
from nodulekit.scoring.panels import Panel

if TYPE_CHECKING:
    from nodulekit.imaging.header import Header
    from nodulekit.imaging.pictures import Picture

_AXIS_END = 6.0
"""The risk axis is in log-odds, and runs this far each way."""


class Step(NamedTuple):
    """One guideline's answer."""

    guideline: str
    setting: str | None
    action: str
    rule: str
    status: Status
    flags: Sequence[str] = ()
    notes: Sequence[str] = ()


class Block(NamedTuple):
    """One nodule."""

    sample_id: str
    status: Status
    """The worst of its measures, risks and steps."""
    panels: Sequence[Panel] = ()
    mark: str = ""
    pictures: Sequence["Picture"] = ()
    measures: Sequence[tuple[str, str]] = ()
    given: Sequence[tuple[str, str]] = ()
    flags: Sequence[str] = ()
    """About the nodule itself, and so about every risk and step."""
    steps: Sequence[Step] = ()


class Sheet(NamedTuple):
    """One patient."""

    patient_id: str
    cards: Mapping[str, ModelCard]
    scorers: Sequence[str]
    """Each one's name and short hash."""
    blocks: Sequence[Block]
    header: "Header | None" = None
    examination: Sequence[tuple[str, str]] = ()
    """Each guideline, and its step for the worst nodule."""
    not_run: Sequence[str] = ()
    batch_notes: Sequence[str] = ()
    notes: Sequence[str] = ()
    sources: str = ""


class Entry(NamedTuple):
    """One nodule in a batch's index."""

    sheet: int
    patient_id: str
    sample_id: str
    risk: float
    band: str
    """Empty if it was refused."""
    status: Status


def write_sheets(kind: str, sheets: Iterable[Sheet], stream: BinaryIO, index: Sequence[Entry] = ()) -> None:
    """`kind` is `results` or `assessment`. It tells a later run whose output the file is."""
    loader = jinja2.PackageLoader("nodulekit.scoring")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {
        "percent": wording.percent,
        "chance": wording.chance,
        "number": wording.number,
        "odds": wording.odds_factor,
        "sentence": wording.sentence,
        "on_axis": _on_axis,
    }
    parts = templates.get_template("results.html").generate(kind=kind, sheets=sheets, index=index, today=date.today())
    stream.writelines(part.encode() for part in parts)


def _on_axis(risk: float) -> float:
    """In percent of the axis's length."""
    return round(50 + 50 * float(np.clip(logit(risk) / _AXIS_END, -1, 1)), 2)
