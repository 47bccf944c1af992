"""What a guideline advises for each nodule of a table."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from nodulekit.guidelines.answering import Answer, alternatives, answer
from nodulekit.guidelines.reading import inputs_of, read_rows
from nodulekit.guidelines.results import Advice, Advised, worst_of
from nodulekit.registry import registry, resolve
from nodulekit.schema.features import Feature
from nodulekit.schema.findings import Finding
from nodulekit.schema.guideline import Doubt


def advise(
    guideline: str, data: Any, *, rename: Mapping[str, str] | None = None, doubts: Iterable[Doubt] = ()
) -> Advised:
    """The next step that a guideline advises for each nodule, and for each examination by its worst nodule.

    Parameters
    ----------
    guideline
        An installed guideline's name, such as `lung-rads`, `fleischner` or `bts`.
    data
        A table file, a DataFrame, or one or more rows of values by column. A row is a nodule.
    rename
        Other names for columns, by the names that they have.
    doubts
        Inputs that are flagged, or that may have other values. Concepts that the guideline lacks are passed over.

    Returns
    -------
    Advised
        An `Advice` for each row. One that lacks an input which could change the answer is refused, and names it.

    Examples
    --------
    >>> row = {"diameter_mm": 7, "short_diameter_mm": 6, "nodule_type": "solid", "spiculation": "no"}
    >>> advise("lung-rads", row)[0].recommendation.summary
    'category 3, ct at 6 months'
    """
    spec = registry().guidelines[guideline.lower()]
    rules, inputs = resolve(spec.rules), inputs_of(spec)
    rows = read_rows(spec, inputs, data, rename or {}, doubts)
    known: dict[Hashable, Advice] = {}  # a long table has few kinds of row
    nodules = []
    for sample_id, patient_id, cells in zip(rows.sample_ids, rows.patient_ids, rows.cells, strict=True):
        kind = sample_id if cells.findings or cells.doubts else (cells.nodules_listed, *cells.values.items())
        if kind not in known:
            known[kind] = _in_words(answer(rules, cells), inputs)
        findings = tuple(finding._replace(sample_id=sample_id) for finding in known[kind].findings)
        nodules.append(known[kind]._replace(sample_id=sample_id, patient_id=patient_id, findings=findings))
    together: dict[Hashable, list[Advice]] = defaultdict(list)
    for examination, advice in zip(rows.examinations, nodules, strict=True):
        together[examination].append(advice)
    worst = {examination: worst_of(own) for examination, own in together.items()}
    return Advised(spec, nodules, [worst[examination] for examination in rows.examinations], rows.notes)


def _in_words(found: Answer, inputs: Mapping[str, Feature]) -> Advice:
    """With concepts named as the columns that would give them, and a finding that asks for those that are missing."""
    names: dict[str | None, str] = {concept: column.name for concept, column in inputs.items()}
    findings = [finding._replace(feature=names.get(finding.feature, finding.feature)) for finding in found.findings]
    needs = [names[concept] for concept in found.needs]
    is_refused = found.recommendation is None
    why = "give {feature} to settle it"
    if is_refused and found.possible:
        why = f"give {{feature}}, without which the answer could be {alternatives(found.possible)}"
    findings += [Finding("", why, name, is_refused, "needed-input", is_note=not is_refused) for name in needs]
    if is_refused and not any(finding.refuses for finding in findings):
        findings.append(Finding("", "its values contradict each other; check them", None, True, "columns-contradict"))
    possible = sorted({step.caution: step for step in found.possible}.values(), key=lambda step: step.caution)
    return Advice("", found.recommendation, tuple(findings), tuple(needs), tuple(possible))
