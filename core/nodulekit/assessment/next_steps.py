"""One guideline's advice for one nodule, with every doubt about how it was measured."""

from collections.abc import Callable, Iterator, Sequence

from nodulekit.assessment.facts import LEVELS, End, Facts
from nodulekit.guidelines.results import Advice, Advised
from nodulekit.schema.findings import Finding
from nodulekit.schema.guideline import Doubt, Recommendation
from nodulekit.schema.specs import Guideline
from nodulekit.scoring.table_inputs import table_of_rows

Advise = Callable[..., Advised]

_ENDS: tuple[End | None, ...] = (None, "low", "high")


def advice_for(guideline: Guideline, facts: Facts, setting: str | None, advise: Advise) -> Advice:
    """The step for the sizes as measured. It is flagged, and so never discharge, if their error allows a sooner one."""
    sample_id = facts.nodule.sample_id
    if setting and guideline.setting not in (None, setting):
        why = f"{guideline.title} is not for the {setting} setting."
        return Advice(sample_id, Recommendation("not_applicable", why))

    def advised(ends: Sequence[End | None], further: Sequence[Doubt] = ()) -> Sequence[Advice]:
        doubts = [own._replace(sample_id=str(row)) for row in range(len(ends)) for own in (*_doubts(facts), *further)]
        return advise(guideline.name, table_of_rows([facts.row(end) for end in ends], "--given"), doubts=doubts).nodules

    advice, if_smaller, if_larger = advised(_ENDS)
    step, interval = advice.recommendation, facts.nodule.today.measures.long_diameter_interval
    notes = []
    if step and step.action != "not_applicable":
        more = [own for own in _steps(if_larger) if own.caution > step.caution]
        if more:
            [advice] = advised([None], [Doubt("", _too_close(interval.high, more[-1]), code="size-near-limit")])
        if if_smaller.recommendation and if_smaller.recommendation.caution < step.caution:
            why = _too_close(interval.low, if_smaller.recommendation)
            notes.append(Finding("", why, code="size-near-limit", is_note=True))
    findings = tuple(finding._replace(sample_id=sample_id) for finding in (*advice.findings, *notes))
    return advice._replace(sample_id=sample_id, findings=findings, patient_id=facts.nodule.today.header.patient_id)


def _steps(advice: Advice) -> Sequence[Recommendation]:
    return [advice.recommendation] if advice.recommendation else advice.possible


def _too_close(diameter_mm: float, step: Recommendation) -> str:
    return f"the size is too close to a limit to call: at {diameter_mm:.1f} mm the step could be {step.summary}"


def _doubts(facts: Facts) -> Iterator[Doubt]:
    nodule = facts.nodule
    flags = [finding for finding in (*facts.measure_findings(), *nodule.findings) if not finding.is_note]
    yield from (Doubt("", finding.text, code=finding.code) for finding in flags)
    if (others := nodule.today.measures.other_types) and "nodule_type" not in facts.given:
        levels = [LEVELS[other] for other in others]
        yield Doubt("", "the step depends on the nodule's type", "nodule_type", levels, "type-uncertain")
    if nodule.growth and nodule.growth.growing == "uncertain" and "growing" not in facts.given:
        yield Doubt("", "growth is uncertain, and is taken as real", "growing", (False, True), "growth-uncertain")
