"""What the risks rest on: single features, the structure of each modality, and the base models."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.stats import spearmanr

from nodulekit import stats
from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.groups import Grouping, sheet_groupings
from nodulekit.evaluation.scored import Evaluation
from nodulekit.evaluation.variables import Column, numeric_columns
from nodulekit.report import maps
from nodulekit.report.cells import Cell, Measured, P, Percent
from nodulekit.report.data import ReportData
from nodulekit.report.document import Block, Figure, Row, Table
from nodulekit.stats.roc import area

MOST_MARKERS = 1000
_SHOWN = 20
_IN_HEAT_MAP = 30
_ONLY_IN_FILE = (
    "Malignant",
    "Benign",
    "Effect r low",
    "Effect r high",
    "P",
    "Shapiro-Wilk P, malignant",
    "Shapiro-Wilk P, benign",
)


def marker_blocks(data: ReportData) -> Iterator[Block]:
    cohort = data.cohort.take(np.flatnonzero(np.isfinite(data.cohort.sheet.labels)))
    y = cohort.sheet.labels.astype(np.int64)
    columns = {f"{column.modality}: {column.feature.name}": column for column in numeric_columns(cohort)}
    if not columns or np.bincount(y, minlength=2).min() < 2:
        return
    kept = sorted(columns, key=lambda name: -_separation(y, columns[name]))[:MOST_MARKERS]
    on_log2 = {name for name in kept if columns[name].feature.scale == "log2"}
    values = {name: columns[name].values for name in kept}
    table = stats.marker_table(y, values, cohort.sheet.patients, on_log2, len(columns) - len(kept))
    tested = {name: marker for name, marker in table.items() if isinstance(marker, stats.Marker)}
    order = sorted(tested, key=lambda name: tested[name].wilcoxon.p)
    yield (
        f"Of {len(columns):,} features, {sum(marker.adjusted_p < 0.05 for marker in tested.values()):,} differ between "
        f"the classes at a false discovery rate of 5%{f', among the best {len(kept):,}' * (len(kept) < len(columns))}. "
        "This section describes the cohort; nothing in it was used to fit the scorer."
    )
    yield Table(
        "markers",
        "Single features, by strength of evidence.",
        [_marker_row(name, table[name]) for name in dict.fromkeys([*order, *table])],
        "Q is the Wilcoxon rank-sum P value after the Benjamini-Hochberg adjustment. Fold change is malignant over "
        "benign, of the medians, and r is the rank-biserial correlation. An AUC below 0.5 means lower values in "
        "cancer. The file adds Shapiro-Wilk tests.",
        shown=_SHOWN,
        unshown=_ONLY_IN_FILE,
    )
    if best := order[:_IN_HEAT_MAP]:
        caption = f"The {len(best)} features with the least P values, clustered by Ward's method. Grey is missing."
        if len(y) > maps.MOST_COLUMNS:
            caption += " An even sample of the nodules is drawn."
        yield Figure("heat-map", caption, maps.heat_map(np.column_stack([values[n] for n in best]), best, y))
    yield from _components(data, cohort, list(columns.values()))
    yield from _odds_ratios(data)


def _separation(y: np.ndarray, column: Column) -> float:
    known = np.isfinite(column.values)
    return abs(area(y[known], column.values[known]) - 0.5) if 0 < y[known].sum() < known.sum() else 0


def _marker_row(name: str, marker: stats.Marker | stats.NotEstimable) -> Row:
    if isinstance(marker, stats.NotEstimable):
        return {"Feature": name, "AUC": marker}
    return {
        "Feature": name,
        "Malignant": marker.cases,
        "Benign": marker.controls,
        "Median, malignant": Measured(marker.case_median),
        "Median, benign": Measured(marker.control_median),
        "Fold change": marker.fold_change,
        "Effect r": marker.rank_biserial.value,
        "Effect r low": marker.rank_biserial.low,
        "Effect r high": marker.rank_biserial.high,
        "AUC": marker.auc,
        "P": P(marker.wilcoxon.p),
        "Q": P(marker.adjusted_p),
        "Shapiro-Wilk P, malignant": P(marker.shapiro_cases),
        "Shapiro-Wilk P, benign": P(marker.shapiro_controls),
    }


def _components(data: ReportData, cohort: Cohort, columns: list[Column]) -> Iterator[Figure]:
    """Coloured by site; without one, by a column that the audit found, or by batch, or else by diagnosis."""
    varied: dict[str, list[np.ndarray]] = {}
    for modality, _, values in columns:
        if len(known := values[np.isfinite(values)]) > 3 and np.ptp(known):
            varied.setdefault(modality, []).append(values)
    matrices = {name: np.column_stack(own[:: -(-len(own) // 2000)]) for name, own in varied.items() if len(own) > 2}
    groupings = {grouping.name: grouping for grouping in sheet_groupings(cohort)}
    wanted = ["site", *(check.column for check in data.metrics.audit if check.found), "batch"]
    diagnosis = Grouping("diagnosis", ["benign", "malignant"], cohort.sheet.labels.astype(np.int64))
    colouring = next((groupings[name] for name in wanted if name in groupings), diagnosis)
    if matrices:
        caption = f"Principal components of each modality's ranks, coloured by {colouring.name}."
        if colouring is not diagnosis:
            caption += " Colours that lie apart point to a batch effect."
        yield Figure("principal-components", caption, maps.principal_components(matrices, colouring))


def _odds_ratios(data: ReportData) -> Iterator[Table]:
    rows: list[Row] = []
    for name, model in data.odds_ratios.items():
        if isinstance(model, stats.NotEstimable):
            rows.append({"Model": name, "Term": "all", "Odds ratio": model})
            continue
        for term, ratio in list(model.odds_ratios.items())[1:]:
            rows.append({"Model": name, "Term": term, "Odds ratio": ratio, "P": P(model.coefficients[term].p)})
    note = (
        "From an unpenalised refit on the terms that each model was given; SD is a term's standard deviation. Where "
        "the terms were selected on these patients, the intervals are too narrow."
    )
    yield Table("odds-ratios", "Odds ratios of the logistic base models.", rows, note, grouped=True)


def agreement_blocks(data: ReportData, evaluation: Evaluation) -> Iterator[Block]:
    """A patient has their highest risk, and is malignant if any nodule is."""
    if len(evaluation.scores.risks) < 2:
        return
    sheet, usable = evaluation.cohort.sheet, evaluation.usable
    names = ["Scorer", *evaluation.scores.risks]
    patients, member = np.unique(np.array(sheet.patient_ids, str)[usable], return_inverse=True)
    worst = np.full((len(patients), len(names) + 1), np.nan)
    nodules = np.column_stack([sheet.labels, evaluation.scores.risk, *evaluation.scores.risks.values()])
    np.fmax.at(worst, member, nodules[usable])
    y, risks = worst[:, 0].astype(np.int64), worst[:, 1:]
    caption = "Each patient's highest risk from each base model, in order of the scorer's. Grey is a missing modality."
    yield Figure("agreement", caption, maps.agreement(risks, names, y))
    middle, pairs = data.card.population.prevalence or 0.5, []
    for one, other in combinations(range(1, len(names)), 2):
        a, b = risks[np.isfinite(risks[:, one] + risks[:, other])][:, [one, other]].T
        row: dict[str, Cell] = {"Model": names[one], "Other model": names[other], "Patients": len(a)}
        if len(a) > 2 and np.ptp(a) and np.ptp(b):
            row["Rank correlation"] = float(spearmanr(a, b).statistic)
            row["Same side"] = Percent(stats.share((a > middle) == (b > middle)))
        else:
            row["Rank correlation"] = stats.NotEstimable("too few patients, or tied risks")
        pairs.append(row)
    note = f"Same side: both risks are above, or both below, the scorer's prevalence of {middle:.1%}."
    yield Table("agreement", "Agreement between the base models, per patient.", pairs, note)
    titles = ["label", "risk", *(f"risk_{name}" for name in names[1:])]
    rows: list[Row] = [
        {"patient_id": patient, **dict(zip(titles, own, strict=True))}
        for patient, own in zip(patients.tolist(), worst.tolist(), strict=True)
    ]
    yield Table("patients", "Each patient's highest risks.", rows, shown=0)
