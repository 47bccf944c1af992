"""Where the scorer does better or worse: subgroups, and sites that a fit never saw."""

from collections.abc import Iterator, Sequence

import numpy as np

from nodulekit import stats
from nodulekit.evaluation.groups import Grouping, modality_pattern, nodule_groupings, sheet_groupings
from nodulekit.evaluation.scored import Evaluation
from nodulekit.evaluation.sites import site_members, within_sites
from nodulekit.report.cells import Cell, P, Percent, attempt, percent
from nodulekit.report.charts import MOST_LINES, ForestRow, forest, risks_by_level, roc_by_level
from nodulekit.report.data import ReportData
from nodulekit.report.document import Block, Figure, Row, Table
from nodulekit.stats.estimates import Scored
from nodulekit.stats.prevalence import class_weights

FEWEST_PATIENTS = 5
_MOST_LEVELS = 20
_ROWS_PER_FIGURE = 36
_MOST_BOXES = 12
_MOST_PANELS = 3


def _auc(rows: Scored) -> stats.Estimate:
    return stats.auc(*Scored.of(*rows, least=FEWEST_PATIENTS))


def subgroup_blocks(data: ReportData, evaluation: Evaluation) -> Iterator[Block]:
    cohort = evaluation.cohort
    of_nodule = list(nodule_groupings(cohort))
    groupings = [
        grouping.largest(_MOST_LEVELS)
        for grouping in (*of_nodule, *sheet_groupings(cohort, data.comparators), modality_pattern(cohort))
        if len(set(grouping.codes[evaluation.usable])) > 1
    ]
    results = [result for grouping in groupings for result in _levels(evaluation, grouping)]
    if not results:
        yield "There is no nodule size, nodule type or sample-sheet column to divide this cohort by."
        return
    overall = stats.auc(*evaluation.rows()).value
    for number, start in enumerate(range(0, len(results), _ROWS_PER_FIGURE)):
        drawn = forest([line for line, _ in results[start : start + _ROWS_PER_FIGURE]], overall)
        caption = "The scorer's AUC in subgroups. The dashed line is its AUC in all nodules."
        yield Figure(f"subgroups-{number + 1}" if number else "subgroups", caption, drawn)
    yield Table(
        "subgroups",
        "Subgroups.",
        [row for _, row in results],
        "P is DeLong's unpaired test against the other levels, not adjusted; there is none where they share patients. "
        f"An AUC needs {FEWEST_PATIENTS} patients of each class.",
        unshown=["AUC"],
        grouped=True,
    )
    note = "The intercept, with the slope held at 1, is ideally 0; above it, that subgroup's risks are too low."
    if evaluation.prevalence:
        note += f" Risks and shares are those of a population with {percent(evaluation.prevalence)} prevalence."
    calibration = [row for own in groupings if own.outcome_of is None for row in _calibration(evaluation, own)]
    yield Table("subgroup-calibration", "Calibration within subgroups.", calibration, note, grouped=True)
    yield from _roc_curves(evaluation, of_nodule)
    yield from _risks_by_stage(evaluation, [own for own in groupings if own.outcome_of == 1])


def _calibration(evaluation: Evaluation, grouping: Grouping) -> Iterator[Row]:
    name, levels, codes, _ = grouping.with_gaps
    everyone = evaluation.rows()
    weights = class_weights(everyone.y, evaluation.prevalence)
    for code, level in enumerate(levels):
        if not (member := (codes == code)[evaluation.usable]).any():
            continue
        row: dict[str, Cell] = {
            "Group": name,
            "Level": level,
            "Nodules": int(member.sum()),
            "Mean risk": Percent(float(np.average(everyone.score[member], weights=weights[member]))),
            "Share malignant": Percent(
                stats.share_malignant(everyone.y, member, everyone.patient, evaluation.prevalence)
            ),
        }
        try:
            rows = Scored.of(*evaluation.rows(where=codes == code), least=FEWEST_PATIENTS)
            line = stats.calibration(*rows, prevalence=evaluation.prevalence_among(codes == code))
            row |= {"Intercept": line.intercept, "Slope": line.slope}
        except stats.NotEstimable as reason:
            row["Intercept"] = reason
        yield row


def _roc_curves(evaluation: Evaluation, groupings: Sequence[Grouping]) -> Iterator[Figure]:
    panels = {}
    for name, levels, codes, _ in (grouping.largest(MOST_LINES) for grouping in groupings):
        every = {level: evaluation.rows(where=codes == code) for code, level in enumerate(levels)}
        drawn = {level: rows for level, rows in every.items() if isinstance(attempt(_auc, rows), stats.Estimate)}
        if len(drawn) > 1:
            panels[name] = drawn
    if panels:
        caption = f"The scorer's ROC curve in each group that has {FEWEST_PATIENTS} patients of each class."
        yield Figure("roc-by-size", caption, roc_by_level(panels))


def _risks_by_stage(evaluation: Evaluation, groupings: Sequence[Grouping]) -> Iterator[Figure]:
    """By any column that describes the cancers alone, such as stage or histology."""
    labels, panels = evaluation.cohort.sheet.labels, {}
    for name, levels, codes, _ in (own.largest(_MOST_BOXES).with_gaps for own in groupings[:_MOST_PANELS]):
        risks = {level: evaluation.rows(where=(codes == at) & (labels == 1)).score for at, level in enumerate(levels)}
        panels[name] = {level: own for level, own in risks.items() if len(own)}
    if panels:
        caption = "Risks of the benign nodules, and of each kind of cancer: the median, quartiles and range."
        yield Figure("risks-by-stage", caption, risks_by_level(evaluation.rows(where=labels == 0).score, panels))


def _levels(evaluation: Evaluation, grouping: Grouping) -> Iterator[tuple[ForestRow, Row]]:
    labels, name, outcome_of = evaluation.cohort.sheet.labels, grouping.name, grouping.outcome_of
    if outcome_of is None:
        grouping = grouping.with_gaps
    else:
        name += f", against all {'benign' if outcome_of else 'malignant'}"
    for code, level in enumerate(grouping.levels):
        member = (grouping.codes == code) & (True if outcome_of is None else labels == outcome_of)
        if not (member & evaluation.usable).any():
            continue
        chosen = member if outcome_of is None else member | (labels != outcome_of)
        rows, rest = evaluation.rows(where=chosen), evaluation.rows(where=~member)
        line = ForestRow(name, level, int(rows.y.sum()), int(np.sum(1 - rows.y)), attempt(_auc, rows))
        low = evaluation.rows(1.0 * (evaluation.scores.band == "low"), chosen)
        row: dict[str, Cell] = {"Group": name, "Level": level, "Malignant": line.malignant, "Benign": line.benign}
        row |= {"AUC": line.auc, "P for its AUC": None}
        if isinstance(line.auc, stats.Estimate) and min(rest.patients_by_class) >= FEWEST_PATIENTS:
            shared = np.isin(rows.patient, rest.patient).any()
            test = None if shared else attempt(stats.compare_unpaired, rows, rest)
            row["P for its AUC"] = P(test.p) if isinstance(test, stats.Difference) else None
        for title, label in (("Cancers in the low band", 1), ("Benign in the low band", 0)):
            row[title] = Percent(attempt(stats.share, low.score[low.y == label], low.patient[low.y == label]))
        yield line, row


def site_blocks(data: ReportData, evaluation: Evaluation) -> Iterator[Block]:
    if (risk := data.at_new_sites) is None:
        return
    members, table = site_members(evaluation), []
    for name, member in [*members.items(), ("All sites, pooled", np.any(list(members.values()), axis=0))]:
        seen, unseen = evaluation.rows(where=member), evaluation.rows(risk, member)
        row: dict[str, Cell] = {"Site": name, "Nodules": len(seen.y), "Malignant": int(seen.y.sum())}
        row["AUC, site in the fit"] = attempt(_auc, seen)
        if len(unseen.y):
            row["AUC, site left out"] = attempt(_auc, unseen)
            row |= {
                "Mean risk": Percent(float(unseen.score.mean())),
                "Share malignant": Percent(float(unseen.y.mean())),
            }
        else:
            row["AUC, site left out"] = stats.NotEstimable("the other sites cannot support a fit")
        table.append(row)
    yield "The whole procedure was fitted again without each site. This is the nearest guide here to a new hospital."
    in_fit, left_out = within_sites(evaluation), within_sites(evaluation, risk)
    if in_fit and left_out:
        table.append(
            {"Site": "Within sites, combined", "AUC, site in the fit": in_fit.auc, "AUC, site left out": left_out.auc}
        )
        yield (
            f"The {left_out.sites} site(s) with two patients of each class score from {left_out.lowest:.3f} to "
            f"{left_out.highest:.3f}. Beyond chance, their AUCs differ with a standard deviation of "
            f"{left_out.between_sd:.3f}, which the combined interval allows for."
        )
    note = (
        "Quote the combined AUC. The pooled one ranks risks from differently calibrated fits against each other, and "
        "can fall to chance where sites differ only in prevalence. The mean risk is that with the site left out"
        f"{', for the study as sampled' if evaluation.prevalence else ''}. With more than ten sites, several are left "
        "out at a time."
    )
    yield Table("sites", "Each site, scored with and without its patients in the fit.", table, note)
