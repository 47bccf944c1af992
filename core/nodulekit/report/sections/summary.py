"""The opening: how good, against what, on whom, and what to distrust."""

from collections.abc import Collection, Iterator

from nodulekit.evaluation.groups import from_text
from nodulekit.report.bands import bands_in_use
from nodulekit.report.cells import percent, show, without_folders
from nodulekit.report.data import CROSS_VALIDATION, SIMULATED, ReportData, subset_title
from nodulekit.report.document import Points, Section, Table
from nodulekit.report.metrics import Comparison, Performance, compare
from nodulekit.report.sections.added_value import baseline_verdict
from nodulekit.report.verdicts import headline, repeats_headline

_MOST_NOTES = 5
_NOT_VALIDATED = "This scorer was not validated, so nothing here says how good it is. Train it without --no-validate."


def summary_section(data: ReportData) -> Section:
    findings = [SIMULATED, *data.findings] if data.is_simulated else list(data.findings)
    notes = [without_folders(text) for text in data.metrics.warnings if text not in findings]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES} more are under warnings in metrics.json."]
    if list(data.sets) == [CROSS_VALIDATION]:
        limit = ["All results come from the development cohort. Expect less from other hospitals and laboratories."]
    else:
        limit = [] if data.sets else [_NOT_VALIDATED]
    if (size := data.metrics.sample_size) and not size.is_enough:
        limit.append(
            f"Riley's criteria take {size.needed:,} patients for {size.parameters:,} candidate parameters, and there "
            f"are {size.patients:,}."
        )
    blocks = [
        Points("How good", list(_how_good(data)) or ["Unknown."]),
        Points("Against what", list(_against_what(data))),
        Points("On whom", list(_on_whom(data))),
        Points(
            "What to distrust",
            [*map(without_folders, findings or ["The audit found nothing."]), *limit],
            alert=bool(findings),
        ),
        Points("Notes", notes),
    ]
    return Section("summary", "Summary", blocks)


def _how_good(data: ReportData) -> Iterator[str]:
    for name, figures in data.performance.items():
        yield headline(name, figures)
        if figures.samples:
            yield _bands(figures, bands_in_use(data.card, figures.bands_given))
        yield from (headline(subset_title(name, stated), own) for stated, own in figures.subsets.items())
    if data.metrics.repeats:
        yield repeats_headline(data.metrics.repeats)
    if (auc := data.metrics.leave_site_out_auc) and (spread := data.metrics.leave_site_out_spread):
        sites = f"{spread.sites} sites, which score {spread.lowest:.3f} to {spread.highest:.3f}"
        where = sites if spread.sites > 1 else "the one site that has an AUC"
        yield f"With each site left out of the fit in turn: AUC {show(auc.estimate)} within {where}."


def _bands(figures: Performance, in_use: Collection[str]) -> str:
    totals = {"benign": figures.samples - figures.malignant, "malignant": figures.malignant}

    def held(band: str, kind: str) -> str:
        count = figures.bands[band][kind]
        nodules = "cancers" if kind == "malignant" else "benign nodules"
        return (
            f"{count:,} of {totals[kind]:,} {nodules} ({count / totals[kind]:.1%})" if totals[kind] else f"no {nodules}"
        )

    low = f"The low band would spare {held('low', 'benign')} and miss {held('low', 'malignant')}."
    high = f"The high band holds {held('high', 'malignant')} and {held('high', 'benign')}."
    sentences = [
        text if band in figures.bands_given else f"No nodule is in the {band} band."
        for band, text in (("low", low), ("high", high))
        if band in in_use
    ]
    return " ".join(sentences if "low" in in_use else ["The scorer has no low band.", *sentences])


def _against_what(data: ReportData) -> Iterator[str]:
    for where, figures in data.performance.items():
        for name, comparison in figures.comparators.items() if figures.auc else ():
            yield _in_set(data, where, _verdict(name, comparison, figures.samples))
    if data.sets and not data.comparators:
        yield "No outside comparator was given; --compare adds a published model or a column of scores."
    yield from baseline_verdict(data.metrics.added_value)
    for where, evaluation in list(data.sets.items())[:1]:
        alone = {k[0]: compare(evaluation, own["risk"]) for k, own in evaluation.combinations.items() if len(k) == 1}
        areas = {name: comparison.auc.value for name, comparison in alone.items() if comparison.auc}
        if len(alone) > 1 and areas:
            best = max(areas, key=lambda name: areas[name])
            verdict = _verdict(f"its best single modality, {best}", alone[best], data.performance[where].samples)
            yield _in_set(data, where, verdict)


def _in_set(data: ReportData, name: str, text: str) -> str:
    return f"{name}: {text}" if len(data.sets) > 1 else text


def _verdict(name: str, comparison: Comparison, samples: int) -> str:
    gap, ours, theirs = comparison.difference, comparison.scorer_auc, comparison.auc
    if not (gap and ours and theirs):
        return f"The difference from {name} is not estimable: {comparison.not_estimable}."
    verdict = "Better than" if gap.low > 0 else "Worse than" if gap.high < 0 else "Not shown to differ from"
    on = f", on the {comparison.samples:,} nodules that have both" if comparison.samples < samples else ""
    return (
        f"{verdict} {name}: AUC {ours.value:.3f} against {theirs.value:.3f}, a difference of {show(gap.estimate)}{on}."
    )


def _on_whom(data: ReportData) -> Iterator[str]:
    for name, figures in data.performance.items():
        if figures.samples:
            sites = len(from_text("site", data.sets[name].cohort.sheet.column("site")).levels)
            yield (
                f"{name}: {figures.samples:,} nodules of {figures.patients:,} patients"
                f"{f' at {sites} sites' if sites > 1 else ''}; {figures.malignant:,} "
                f"({figures.malignant / figures.samples:.1%}) are malignant."
            )
    card, population = data.card, data.card.population
    fitted = f" was fitted on {population.samples:,} nodules and" if population.samples else ""
    fitted = " was adapted from another, and" if card.parent else fitted
    text = f"The scorer{f' ({card.name})' if card.published else ''}{fitted} uses {', '.join(card.modalities)}."
    if card.published and not card.parent:
        # A paper's prevalence may count people and not nodules; its description says which.
        text += f" It was made for: {population.description}" if population.description else ""
    elif population.prevalence:
        text += f" Its risks assume that {percent(population.prevalence)} of nodules are malignant."
    if stated := data.everyone.study.prevalence:
        text += f" The study was sampled by diagnosis, so predictive values and calibration are at {percent(stated)}."
    yield text


def audit_section(data: ReportData) -> Section:
    rows = [{"Question": check.question, "Answer": check.answer} for check in data.metrics.audit]
    note = "The audit sees only what the sample sheet and the tables record, so it can miss a fault."
    return Section("audit", "Audit", [Table("audit", "Checks for results that may not be real.", rows, note)])
