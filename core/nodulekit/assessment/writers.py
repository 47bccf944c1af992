"""An assessment as CSV and as JSON."""

import json
from typing import Any, BinaryIO

from nodulekit import tables
from nodulekit.assessment.assessment import Assessment
from nodulekit.assessment.results import AssessedNodule


def write_csv(assessment: Assessment, stream: BinaryIO) -> None:
    rows = assessment.rows()
    tables.write_csv({name: [row[name] for row in rows] for name in rows[0]}, stream)


def write_json(assessment: Assessment, stream: BinaryIO) -> None:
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
