"""The three bands, and what other cut-offs would give."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from nodulekit import stats
from nodulekit.advice.band_rules import low_band_remarks
from nodulekit.evaluation.groups import combination_name
from nodulekit.evaluation.scored import Evaluation
from nodulekit.report.bands import bands_in_use
from nodulekit.report.cells import Cell, Percent, attempt, percent, show
from nodulekit.report.charts import risks_by_band
from nodulekit.report.data import ReportData
from nodulekit.report.document import Block, Figure, Row, Table
from nodulekit.schema.card import ModelCard
from nodulekit.stats.estimates import Scored
from nodulekit.stats.prevalence import class_weights

_PREVALENCES = (0.05, 0.1, 0.2)
_NOT_OFFERED = "not offered"


def triage_blocks(data: ReportData, evaluation: Evaluation) -> Iterator[Block]:
    rows, band = evaluation.rows(), evaluation.scores.band[evaluation.usable]
    table, fullest = stats.band_table(rows.y, band, rows.patient), data.card.thresholds[-1]
    prevalence, in_use = evaluation.prevalence, bands_in_use(data.card, band)
    weights = class_weights(rows.y, prevalence)
    at_prevalence = ""
    if prevalence:
        at_prevalence = f"Counts are the study's; shares and predictive values are at {percent(prevalence)} prevalence."
    yield (
        f"If only nodules outside the low band went on to a procedure, {show(Percent(table.procedures_avoided))} of "
        f"procedures on benign nodules would be avoided, and {show(Percent(table.cancers_missed))} of cancers missed."
        if any(table.counts["low"])
        else "No nodule is in the low band, so no procedure would be avoided."
        if "low" in in_use
        else "The scorer has no low band, so no procedure would be avoided."
    )
    lines = {name: risk for name in ("rule_out", "rule_in") if (risk := getattr(fullest, name)) is not None}
    caption = "Risks by diagnosis, coloured by the band that each nodule was given."
    if lines:
        caption += " Dashed lines are the scorer's thresholds for a nodule with every modality."
        if evaluation.folds is not None:
            caption += " Each fold set its own, so the colours overlap them."
    yield Figure("risks", caption, risks_by_band(rows, band, lines, in_use))
    yield Table(
        "bands",
        "The bands.",
        [
            {
                "Band": name,
                "Benign": benign,
                "Malignant": malignant,
                "Share of nodules": Percent(float(np.average(band == name, weights=weights))),
                "Share malignant": Percent(
                    attempt(stats.share_malignant, rows.y, band == name, rows.patient, prevalence)
                ),
            }
            for name, (benign, malignant) in table.counts.items()
        ],
        at_prevalence,
        unshown_rows=[at for at, name in enumerate(table.counts) if name not in in_use],
    )
    rules = {"Rule-out: low is negative": table.rule_out} if any(table.counts["low"]) else {}
    rules |= {"Rule-in: high is positive": table.rule_in} if any(table.counts["high"]) else {}
    if evaluation.scores.call is not None:
        rules["The scorer's call"] = stats.accuracy(
            rows.y, evaluation.scores.call[evaluation.usable] == "positive", rows.patient
        )
    note = "These thresholds were set without these patients. Intervals of proportions are Wilson's."
    if prevalence:
        note += f" PPV and NPV are at {percent(prevalence)} prevalence; accuracy and F1 are of the study as sampled."
    yield Table("accuracy", "Accuracy at the scorer's own thresholds.", _accuracy(rules, prevalence), note)
    yield _thresholds(data.card, evaluation, in_use)
    yield Table(
        "cut-offs",
        "Other cut-offs, for comparison with published studies.",
        list(_cutoffs(rows, prevalence)),
        "These were chosen on the very nodules that they are judged on, so they flatter. Youden's cut-off is also "
        f"that of the best balanced accuracy. {at_prevalence}".strip(),
    )


def _at(result: stats.Accuracy, prevalence: float | None) -> stats.Accuracy:
    """With the predictive values of a stated prevalence."""
    if prevalence is None:
        return result
    ppv, npv = stats.predictive_values(result, prevalence)
    return result._replace(ppv=ppv, npv=npv)


def _accuracy(rules: Mapping[str, stats.Accuracy], stated: float | None) -> list[Row]:
    titles = ["Sensitivity", "Specificity", "PPV", "NPV", "Accuracy", "Balanced accuracy", "F1"]
    table: dict[str, dict[str, Cell]] = {}
    for rule, result in rules.items():
        cells: dict[str, Cell] = {title: Percent(own) for title, own in zip(titles, _at(result, stated), strict=False)}
        for title, ratio in zip(("Positive", "Negative"), result[-2:], strict=True):
            cells[f"{title} likelihood ratio"] = ratio or stats.NotEstimable("no such result")
        for prevalence in _PREVALENCES:
            for title, value in zip(("PPV", "NPV"), stats.predictive_values(result, prevalence), strict=True):
                cells[f"{title} at {prevalence:.0%} prevalence"] = Percent(value)
        for title, cell in cells.items():
            table.setdefault(title, {"Measure": title})[rule] = cell
    return list(table.values())


def _thresholds(card: ModelCard, evaluation: Evaluation, in_use: Collection[str]) -> Table:
    table: list[Row] = []
    for subset in sorted(card.thresholds, key=lambda subset: len(subset.modalities)):
        if (own := evaluation.combinations.get(subset.modalities)) is None:
            continue
        row: dict[str, Cell] = {"Modalities": combination_name(subset.modalities, card.modalities)}
        for title, threshold, measure, label, wrong in (
            ("Low below", subset.rule_out, "Sensitivity", 1, "low"),
            ("High above", subset.rule_in, "Specificity", 0, "high"),
        ):
            row[title] = _NOT_OFFERED if threshold is None else threshold
            right = np.where(np.isnan(own["risk"]), np.nan, own["band"] != wrong)
            _, hits, patient = evaluation.rows(right, evaluation.cohort.sheet.labels == label)
            if len(hits) and (threshold is not None or not hits.all()):
                estimate = stats.share(hits, patient, "clopper_pearson", level=0.9)
                row |= {measure: Percent(estimate.value), f"{measure} at least": Percent(estimate.low)}
        table.append(row)
    note = "Each 'at least' is the exact one-sided 95% lower confidence bound."
    targets = (card.targets.rule_out_sensitivity, card.targets.rule_in_specificity) if card.targets else (None, None)
    for title, target in zip(("sensitivity", "specificity"), targets, strict=True):
        note += f" The target {title} is {target:.1%}." if target else ""
    if evaluation.folds is not None:
        note += " Each fold set its own thresholds; those shown are the final scorer's."
    note = " ".join([note, *low_band_remarks(card)])
    lacking = [title for title, band in (("Low below", "low"), ("High above", "high")) if band not in in_use]
    caption = "The thresholds for each combination of modalities, and how they held."
    return Table("thresholds", caption, table, note, unshown=lacking if card.published else ())


def _cutoffs(rows: Scored, prevalence: float | None) -> Iterator[Row]:
    y, risk, patient = rows
    points = {"Youden": stats.youden(y, risk)}
    points |= {f"Specificity {t:.0%}": stats.cutoff_at_specificity(y, risk, t) for t in (0.5, 0.8, 0.9)}
    points |= {f"Sensitivity {t:.0%}": stats.cutoff_at_sensitivity(y, risk, t) for t in (0.9, 0.98)}
    for name, point in points.items():
        result = _at(stats.accuracy(y, risk > point.threshold, patient), prevalence)
        shares = {k: Percent(own) for k, own in zip(("Sensitivity", "Specificity", "PPV", "NPV"), result, strict=False)}
        yield {"Cut-off": name, "Risk above": float(np.clip(point.threshold, 0, 1)), **shares}
