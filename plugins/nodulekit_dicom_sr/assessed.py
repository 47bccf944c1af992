"""What the report on an assessed nodule says."""

from nodulekit import AssessedNodule, Assessment
from nodulekit_dicom_sr.report import Content, verdicts_of


def assessed(nodule: AssessedNodule, assessment: Assessment) -> Content:
    measures = nodule.measures
    assert measures is not None
    measured: dict[tuple[str | None, str | None], float] = {
        ("diameter", "mm"): measures.long_diameter_mm,
        ("short_diameter", "mm"): measures.short_diameter_mm,
        ("mean_diameter", "mm"): measures.mean_diameter_mm,
        ("volume", "mm3"): measures.volume_mm3,
        ("mean_attenuation", "HU"): measures.mean_attenuation_hu,
    }
    verdicts: list[tuple[str, str, str | None]] = [
        ("measuring", "Status of the measures", nodule.status),
        ("type", "Nodule type", measures.nodule_type),
        ("growing", "Growing", nodule.growth.growing if nodule.growth else None),
    ]
    comments = [f"Flagged: {finding.text}" for finding in nodule.findings if not finding.is_note]
    comments.append(nodule.growth_in_words())
    cautions = list(assessment.cautions)
    for name, scores in nodule.scores.items():
        result = scores[0]
        verdicts += verdicts_of(result, name)
        if result.status != "ok":
            comments.append(f"{name}, {result.status}: {result.reason}")
        cautions += [f"{name}: {text}" for text in scores.card.cautions if text not in assessment.cautions]
    for name, guideline in assessment.guidelines.items():
        advice = nodule.advice[name]
        verdicts.append((f"action.{name}", f"Next step: {guideline.title}", advice.action))
        verdicts.append((f"advice.{name}", f"Status of the step: {guideline.title}", advice.status))
        setting = f" ({guideline.setting} setting)" if guideline.setting else ""
        comments.append(f"{guideline.title}{setting}: {nodule.step_in_words(name)} Source: {guideline.source}")
    risks = [(scores, scores[0]) for scores in nodule.scores.values()]
    return Content(measured, risks, verdicts, [*filter(None, comments), *cautions])
