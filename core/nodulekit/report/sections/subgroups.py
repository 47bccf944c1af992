"""Where the scorer does better or worse: subgroups, and sites that a fit never saw."""

from collections.abc import Iterator

import numpy as np

from nodulekit import stats
from nodulekit.evaluation.groups import Grouping, from_text, modality_pattern, nodule_groupings, sheet_groupings
from nodulekit.evaluation.scored import Evaluation
from nodulekit.report.cells import Cell, P, Percent, attempt
from nodulekit.report.charts import ForestRow, forest
from nodulekit.report.data import ReportData
from nodulekit.report.document import Block, Figure, Row, Table
from nodulekit.stats.estimates import Scored

FEWEST_PATIENTS = 5
_MOST_LEVELS = 20
_ROWS_PER_FIGURE = 36


def _auc(rows: Scored) -> stats.Estimate:
    return stats.auc(*Scored.of(*rows, least=FEWEST_PATIENTS))


def subgroup_blocks(data: ReportData, evaluation: Evaluation) -> Iterator[Block]:
    cohort = evaluation.cohort
    groupings = [*nodule_groupings(cohort), *sheet_groupings(cohort, data.comparators), modality_pattern(cohort)]
    results = [
        result
        for grouping in groupings
        if len(set(grouping.codes[evaluation.usable])) > 1
        for result in _levels(evaluation, grouping.largest(_MOST_LEVELS))
    ]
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
    sites, table = from_text("site", evaluation.cohort.sheet.column("site")), []
    members = {level: sites.codes == code for code, level in enumerate(sites.levels)}
    for name, member in [*members.items(), ("All sites, pooled", sites.codes >= 0)]:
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
    note = "The mean risk is that with the site left out. With more than ten sites, several are left out at a time."
    yield Table("sites", "Each site, scored with and without its patients in the fit.", table, note)
