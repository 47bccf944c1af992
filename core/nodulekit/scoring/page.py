"""The `html` format: a sheet per patient, for a clinician, and an index of them."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from typing import TYPE_CHECKING, Any, BinaryIO

from nodulekit.advice.combinations import combinations_scored
from nodulekit.errors import InputError
from nodulekit.schema.features import Features
from nodulekit.scoring.panels import panel_of
from nodulekit.scoring.scores import Scores
from nodulekit.scoring.sheets import Block, Entry, Sheet, write_sheets
from nodulekit.scoring.wording import label, value_in_words

if TYPE_CHECKING:
    from nodulekit.imaging.header import Header
    from nodulekit.imaging.pictures import Picture

_MEASURES_SHOWN = ("diameter", "short_diameter", "volume", "nodule_type")


def write_html(scores: Scores, stream: BinaryIO) -> None:
    """Scores that were not explained give pages without the explanation."""
    patients: dict[str, list[int]] = {}
    for row, patient in enumerate(scores.patient_ids or scores.sample_ids):
        patients.setdefault(patient, []).append(row)
    index = [
        Entry(sheet, patient, scores.sample_ids[row], scores.risk[row], scores.band[row], scores.status[row])
        for sheet, (patient, rows) in enumerate(patients.items(), 1)
        for row in rows
    ]
    write_sheets("results", _sheets(scores, patients), stream, index if len(patients) > 1 else ())


def _sheets(scores: Scores, patients: Mapping[str, Sequence[int]]) -> Iterator[Sheet]:
    card, drift = scores.card, scores.drift
    combinations = combinations_scored(card, scores.inputs, scores.risk).tolist()
    scorer = f"{card.name} {scores.scorer_sha256[:8]}".strip()
    for patient, rows in patients.items():
        blocks, notes, header = [], [], None
        for row in rows:
            panel = panel_of(card.name, scores, row, combinations[row])
            block = Block(panel.result.sample_id, panel.result.status, [panel])
            if scan := _scan_of(scores, block.sample_id):
                block = block._replace(measures=list(_measures(scan, row)))
                try:
                    picture, header = _picture(scan, block.sample_id)
                    block = block._replace(pictures=[picture])
                except InputError:
                    notes.append(f"there is no picture of {block.sample_id}, as its scan could not be opened again")
            blocks.append(block)
        used = {name for block in blocks for own in block.panels if own.subset for name in own.subset.modalities}
        batch_notes = [found.message for found in drift if found.modality in used]
        yield Sheet(patient, {card.name: card}, [scorer], blocks, header, batch_notes=batch_notes, notes=notes)


def _scan_of(scores: Scores, sample_id: str) -> Features | None:
    assays = scores.cohort.assays.values() if scores.cohort else ()
    return next((own.features for own in assays if "mask" in own.features.attachments.get(sample_id, {})), None)


def _measures(scan: Features, row: int) -> Iterator[tuple[str, str]]:
    for column, value in zip(scan.columns, scan.matrix[row].tolist(), strict=True):
        if column.concept in _MEASURES_SHOWN and not isnan(value):
            yield label(column), value_in_words(column, column.categories[int(value)] if column.categories else value)


def _picture(scan: Features, sample_id: str) -> tuple["Picture", "Header"]:
    from nodulekit.imaging.attached import reopened  # pydicom and Pillow, which a table's pages do without
    from nodulekit.imaging.header import header_of
    from nodulekit.imaging.pictures import field_of, picture_of

    attachment: Mapping[str, Any] = scan.attachments[sample_id]
    ct, nodule = reopened(attachment)
    long_axis = attachment["mask"].get("long_axis", ())
    return picture_of("This scan", nodule, long_axis, field_of(nodule)), header_of(ct, nodule.mask.box)
