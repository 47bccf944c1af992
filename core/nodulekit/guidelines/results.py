"""A guideline's advice for each nodule, and for each examination by its worst nodule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from nodulekit.schema.findings import Finding, Status, sentences, status_of
from nodulekit.schema.guideline import Recommendation
from nodulekit.schema.specs import Guideline


class Advice(NamedTuple):
    """One nodule's next step. A refused row has none, and its findings say why."""

    sample_id: str
    recommendation: Recommendation | None
    findings: tuple[Finding, ...] = ()
    needs: tuple[str, ...] = ()
    """The missing columns that would give a refused row an answer, or settle a flagged one."""
    possible: tuple[Recommendation, ...] = ()
    """What the answer could be, given what is missing or in doubt; the mildest first."""
    patient_id: str = ""

    @property
    def action(self) -> str:
        return self.recommendation.action if self.recommendation else ""

    @property
    def category(self) -> str:
        return self.recommendation.category if self.recommendation else ""

    @property
    def months(self) -> tuple[int, int] | None:
        return self.recommendation.months if self.recommendation else None

    @property
    def rule(self) -> str:
        return self.recommendation.rule if self.recommendation else ""

    @property
    def status(self) -> Status:
        return status_of(self.findings)

    @property
    def reason(self) -> str:
        """Why the guideline does not apply, why the row is flagged or refused, and then any notes."""
        exclusion = [self.rule.removesuffix(".")] if self.action == "not_applicable" else []
        return "; ".join([*exclusion, *sentences(sorted(self.findings, key=lambda finding: finding.is_note))])


def worst_of(nodules: Sequence[Advice]) -> Advice:
    """An examination's result. It has none while a nodule without an answer could be worse than the rest."""
    if len(nodules) == 1:
        return nodules[0]
    unanswered = [advice for advice in nodules if advice.recommendation is None]
    steps = [(advice.recommendation, advice) for advice in nodules if advice.recommendation]
    if not steps:
        return unanswered[0]
    step, worst = max(steps, key=lambda pair: (pair[0].caution, pair[1].status == "ok"))
    for advice in unanswered:
        could_be_worse = not advice.possible or advice.possible[-1].caution > step.caution
        if could_be_worse and step.action != "work_up":
            return advice
    return worst


@dataclass(frozen=True)
class Advised:
    """Iterate for an `Advice` per row."""

    guideline: Guideline
    nodules: Sequence[Advice]
    examinations: Sequence[Advice]
    """For each row, the advice of the nodule that decides its examination."""
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.nodules)

    def __getitem__(self, row: int) -> Advice:
        return self.nodules[row]

    def __iter__(self) -> Iterator[Advice]:
        return iter(self.nodules)

    def columns(self) -> dict[str, list[Any]]:
        """The table that the command writes."""
        return {
            "sample_id": [advice.sample_id for advice in self],
            **_step_columns(self.nodules),
            "reason": [advice.reason for advice in self],
            "rule": [advice.rule for advice in self],
            "source": [self.guideline.source] * len(self),
            "needs": [" ".join(advice.needs) for advice in self],
            "patient_id": [advice.patient_id for advice in self],
            **{f"exam_{name}": cells for name, cells in _step_columns(self.examinations).items()},
            "exam_sample_id": [advice.sample_id for advice in self.examinations],
        }

    def to_frame(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.columns())


def _step_columns(rows: Sequence[Advice]) -> dict[str, list[Any]]:
    return {
        "category": [advice.category for advice in rows],
        "action": [advice.action for advice in rows],
        "months_min": [advice.months[0] if advice.months else None for advice in rows],
        "months_max": [advice.months[1] if advice.months else None for advice in rows],
        "status": [advice.status for advice in rows],
    }
