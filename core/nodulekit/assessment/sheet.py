"""An assessment as the patient's page."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import BinaryIO

from nodulekit.advice.combinations import combinations_scored
from nodulekit.assessment.assessment import Assessment
from nodulekit.assessment.facts import Facts
from nodulekit.assessment.nodules import MeasuredNodule
from nodulekit.assessment.results import AssessedNodule, doubling_time_in_words, step_in_words
from nodulekit.assessment.risks import to_give
from nodulekit.guidelines.results import Advice
from nodulekit.imaging.pictures import Picture, field_of, picture_of
from nodulekit.schema.findings import sentences
from nodulekit.schema.specs import Guideline
from nodulekit.scoring.panels import panel_of
from nodulekit.scoring.sheets import Block, Sheet, Step, write_sheets
from nodulekit.scoring.wording import label, value_in_words

_IN_SENTENCES = {
    "not_applicable": "no advice",
    "optional_ct": "optional CT",
    "pet_ct": "PET/CT",
    "work_up": "work-up",
    "ct": "CT",
}


def write_html(assessment: Assessment, stream: BinaryIO) -> None:
    nodules, guidelines = assessment.nodules, assessment.guidelines
    ran = {name: scores for nodule in nodules for name, scores in nodule.scores.items()}
    not_run = (f"{name}: {risk.remark}" for own in nodules for name, risk in own.risks.items() if risk.remark)
    own_notes = (finding.text for nodule in nodules for finding in nodule.findings if finding.is_note)
    sources = "; ".join(guideline.source for guideline in guidelines.values())
    sheet = Sheet(
        assessment.patient_id,
        cards={name: scores.card for name, scores in ran.items()},
        scorers=[f"{name} {scores.scorer_sha256[:8]}" for name, scores in ran.items()],
        blocks=[_block(nodule, guidelines) for nodule in nodules],
        header=assessment.header,
        examination=list(_examination(guidelines, assessment.examination)) if len(nodules) > 1 else (),
        not_run=list(dict.fromkeys(not_run)),
        notes=[*dict.fromkeys(own_notes), *assessment.notes, *assessment.cautions],
        sources=sources,
    )
    write_sheets("assessment", [sheet], stream)


def _examination(guidelines: Mapping[str, Guideline], worst: Mapping[str, Advice]) -> Iterator[tuple[str, str]]:
    for name, advice in worst.items():
        is_flagged = advice.recommendation and advice.status != "ok"
        yield guidelines[name].title, step_in_words(advice) + (" (flagged)" if is_flagged else "")


def _block(nodule: AssessedNodule, guidelines: Mapping[str, Guideline]) -> Block:
    flags = [finding for finding in nodule.findings if not finding.is_note]
    if nodule.facts is None:
        return Block(nodule.sample_id, "refused", mark=nodule.mark, flags=sentences(flags))
    said = {finding.message for finding in flags}
    panels = [
        panel_of(name, scores, 0, int(combinations_scored(scores.card, scores.inputs, scores.risk)[0]), said)
        for name, scores in nodule.scores.items()
    ]
    steps = [_step(guideline, nodule.advice[name], said) for name, guideline in guidelines.items()]
    is_flagged = flags or any(own.result.status != "ok" for own in panels) or any(own.flags for own in steps)
    return Block(
        nodule.sample_id,
        "flagged" if is_flagged else "ok",
        panels,
        nodule.mark,
        list(_pictures(nodule.facts.nodule)),
        list(_measures(nodule.facts)),
        list(_given(nodule.facts)),
        sentences(flags),
        steps,
    )


def _step(guideline: Guideline, advice: Advice, said: Collection[str]) -> Step:
    rule = advice.rule
    if advice.recommendation is None:
        could_be = [step_in_words(advice._replace(recommendation=step)) for step in advice.possible]
        rule = f"It {to_give(advice.needs)}." if advice.needs else advice.reason
        rule += f" The most cautious answer would be: {could_be[-1]}." if could_be else ""
        return Step(guideline.title, guideline.setting, step_in_words(advice), rule, "refused")
    findings = [finding for finding in advice.findings if finding.message not in said]
    flags = [_in_words(text) for text in sentences(finding for finding in findings if not finding.is_note)]
    notes = [_in_words(text) for text in sentences(finding for finding in findings if finding.is_note)]
    return Step(guideline.title, guideline.setting, step_in_words(advice), rule, advice.status, flags, notes)


def _in_words(message: str) -> str:
    return re.sub(rf"\b({'|'.join(_IN_SENTENCES)})\b", lambda action: _IN_SENTENCES[action[0]], message)


def _pictures(nodule: MeasuredNodule) -> Iterator[Picture]:
    shown = {"This scan": nodule.today}
    if nodule.earlier and nodule.growth:
        shown[f"Earlier scan, {nodule.growth.days:,.0f} days before"] = nodule.earlier
    field_mm = field_of(*(own.marked.nodule for own in shown.values()))
    for when, own in shown.items():
        yield picture_of(when, own.marked.nodule, own.measures.long_axis, field_mm)


def _measures(facts: Facts) -> Iterator[tuple[str, str]]:
    now = facts.nodule.today.measures
    shortest, longest = now.long_diameter_interval
    least, most = now.volume_interval
    yield "Long diameter", f"{now.long_diameter_mm:.1f} mm ({shortest:.1f} to {longest:.1f})"
    yield "Short and mean diameter", f"{now.short_diameter_mm:.1f} and {now.mean_diameter_mm:.1f} mm"
    yield "Volume", f"{now.volume_mm3:,.0f} mm\N{SUPERSCRIPT THREE} ({least:,.0f} to {most:,.0f})"
    solid_part = f", with a solid part of {now.solid_diameter_mm:.1f} mm" if now.nodule_type == "part-solid" else ""
    yield "Measured type", ", or possibly ".join([now.nodule_type + solid_part, *now.other_types])
    if growth := facts.nodule.growth:
        yield "Growing", f"{growth.growing}; {growth.reason}"
        changes = f"diameter {growth.long_diameter_change_mm:+.1f} mm"
        yield "Change", f"{changes}, solid part {growth.solid_diameter_change_mm:+.1f} mm"
        yield "Volume doubling time", doubling_time_in_words(growth)


def _given(facts: Facts) -> Iterator[tuple[str, str]]:
    header = facts.nodule.today.header
    if "age" not in facts.given and header.age_years is not None:
        yield "Age", f"{header.age_years} years (DICOM header)"
    if "sex" not in facts.given and header.sex:
        yield "Sex", f"{header.sex} (DICOM header)"
    if "nodule_count" not in facts.given:
        yield "Nodule count", f"{facts.count} (as marked)"
    for stated in facts.given.values():
        yield label(stated.column), "unknown" if stated.value is None else value_in_words(stated.column, stated.value)
