"""The scorer beside each modality, their combinations and the comparators."""

from collections.abc import Iterator, Mapping

import numpy as np

from nodulekit import stats
from nodulekit.evaluation.added_value import GUIDELINE_CUTS
from nodulekit.evaluation.groups import combination_name
from nodulekit.evaluation.recalibration import recalibrated
from nodulekit.evaluation.scored import Evaluation
from nodulekit.report.cells import Cell, P, Percent, attempt, percent, show
from nodulekit.report.charts import MOST_LINES, Line, curves
from nodulekit.report.data import ReportData
from nodulekit.report.document import Block, Figure, Row, Table
from nodulekit.report.metrics import compare
from nodulekit.schema.features import Floats
from nodulekit.stats.estimates import Scored
from nodulekit.stats.roc import area

SCORER, RECALIBRATED = "Scorer", "Recalibrated comparators"
_COMBINATIONS = "Combinations"
_SPECIFICITY = 0.8
_RECLASSIFICATION = ("Categorical NRI", "Continuous NRI", "IDI")
_REFITTED = " The others were refitted on the same folds; the last column is what the scorer itself gives with them."
Scores = Mapping[str, tuple[Floats, bool]]
"""By name: a score for each row, and whether it is a risk."""


def performance_blocks(data: ReportData, evaluation: Evaluation) -> Iterator[Block]:
    by_size = sorted(evaluation.combinations.items(), key=lambda item: len(item[0]))
    several = len(by_size) > 1
    hidden = {key: own["risk"] for key, own in by_size if several}
    refits = {
        key: np.where(np.isnan(risk), np.nan, evaluation.refits[key])
        for key, risk in hidden.items()
        if key in evaluation.refits and len(key) > 1
    }
    parts = {combination_name(key, data.card.modalities): (risk, True) for key, risk in (hidden | refits).items()}
    replaced = {combination_name(key, data.card.modalities): hidden[key] for key in refits}
    single = {key[0]: parts[key[0]] for key in evaluation.combinations if several and len(key) == 1}
    combined = {
        name: own
        for name, own in parts.items()
        if name not in single and not np.array_equal(own[0], evaluation.scores.risk, equal_nan=True)
    }
    others = {name: (c.of(evaluation.cohort), c.is_risk) for name, c in data.comparators.items()}
    families = {"Single modalities": single, _COMBINATIONS: combined, "Comparators": others}
    rows = evaluation.rows()
    unseen = "nodule" if evaluation.cohort.sheet.patient_basis == "unknown" else "patient"
    yield (
        "The scorer uses whichever modalities each nodule has. "
        + (f"Every risk comes from a fit that never saw that {unseen}. " if evaluation.folds else "")
        + f"Its AUC is {show(stats.auc(*rows))} by DeLong's method, and "
        f"{show(attempt(stats.bootstrap_auc, *rows))} by the bootstrap."
    )
    if evaluation.prevalence:
        yield (
            f"The study was sampled by diagnosis. Calibration, Brier scores and net benefit are those of a population "
            f"in which {percent(evaluation.prevalence)} of nodules are malignant."
        )
    corrected, reasons = _recalibrated(evaluation, others)
    yield from _figures(
        evaluation, {k: own for k, own in (families | {RECALIBRATED: corrected}).items() if own} or {"": {}}
    )
    everything = {"All modalities at hand": {SCORER: (evaluation.scores.risk, True)}} | families
    yield Table(
        "discrimination",
        "Discrimination, and the scorer's lead over each alternative.",
        [
            _discrimination(evaluation, family, name, score, replaced)
            for family, own in everything.items()
            for name, (score, _) in own.items()
        ],
        "The lead is the scorer's AUC minus that row's, on the same nodules, with DeLong's paired test. P values "
        "are not adjusted. A combination with no P value is the same scorer with the other modalities hidden. That "
        "also hides any model over all of them, so its lead does not show what those modalities add."
        + (_REFITTED if replaced else ""),
        grouped=True,
    )
    everything |= {RECALIBRATED: corrected}
    if corrected:
        yield (
            "A comparator was made for another population, so measures that reward calibration count against it. "
            "Each is therefore shown again, recalibrated: with a new intercept and slope, fitted out of fold. "
            + ("That is the fair comparison." if evaluation.folds else "The scorer itself was not recalibrated.")
        )
    yield from reasons
    yield Table(
        "calibration",
        "Calibration.",
        [
            {"Group": family, "Model": name} | _calibration(evaluation.rows(score), evaluation.prevalence)
            for family, own in everything.items()
            for name, (score, is_risk) in own.items()
            if is_risk
        ],
        "The slope is ideally 1; below it, risks are too extreme. The intercept, with the slope held at 1, is ideally "
        "0; above it, risks are too low. Hosmer-Lemeshow (HL) has as many degrees of freedom as groups, since the "
        "risks were not fitted to these rows, and takes nodules as independent.",
        grouped=True,
    )
    yield _reclassification_table(evaluation, single | others | corrected)
    yield Table("net-benefit", "Net benefit.", list(_net_benefit(evaluation, everything)), shown=0)


def _recalibrated(evaluation: Evaluation, comparators: Scores) -> tuple[dict[str, tuple[Floats, bool]], list[str]]:
    """Those that are risks, and why any could not be."""
    found, reasons = {}, []
    for name, (score, is_risk) in comparators.items():
        if is_risk:
            try:
                found[f"{name}, recalibrated"] = (recalibrated(evaluation, score), True)
            except stats.NotEstimable as reason:
                reasons.append(f"The comparator {name} could not be recalibrated: {reason}.")
    return found, reasons


def _figures(evaluation: Evaluation, families: Mapping[str, Scores]) -> Iterator[Figure]:
    at = f"a prevalence of {percent(evaluation.prevalence)}" if evaluation.prevalence else "this cohort's prevalence"
    explained = (
        "(A) ROC curves. (B) The share of cancers in quantile groups of risk, with the scorer's intervals. (C) Net "
        f"benefit as a share of the most possible, at {at}; the shading is the scorer's interval. Each curve uses the "
        "nodules that have it."
    )
    for family, scores in families.items():
        lines = [(name, Line(evaluation.rows(score), is_risk)) for name, (score, is_risk) in scores.items()]
        lines = [(name, line) for name, line in lines if isinstance(attempt(stats.auc, *line.rows), stats.Estimate)]
        caption = f"The scorer beside {family.lower()}." if family else "The scorer."
        if family == _COMBINATIONS and len(lines) > MOST_LINES:
            lines = lines[-MOST_LINES:]
            caption = f"The scorer beside {MOST_LINES} of the largest combinations; the tables have the others."
        for number, start in enumerate(range(0, max(len(lines), 1), MOST_LINES)):
            name = "-".join(["curves", *family.lower().split()]) + (f"-{number + 1}" if number else "")
            drawn = {SCORER: Line(evaluation.rows())} | dict(lines[start : start + MOST_LINES])
            svg = curves(drawn, evaluation.prevalence, with_roc=family != RECALIBRATED)
            panels = "Calibration and decision curves, as above." if family == RECALIBRATED else explained
            yield Figure(name, f"{caption} {panels}", svg)
            explained = "Panels as above."


def _reclassification_table(evaluation: Evaluation, alternatives: Scores) -> Table:
    rows = [_reclassification(evaluation, name, *own) for name, own in alternatives.items()]
    sensitivities = f"compare sensitivities at {_SPECIFICITY:.0%} specificity, by McNemar's test."
    if not any(isinstance(row[title], stats.Estimate) for row in rows for title in _RECLASSIFICATION):
        caption = "The scorer's sensitivity, against each alternative."
        return Table("reclassification", caption, rows, f"The columns {sensitivities}", unshown=_RECLASSIFICATION)
    return Table(
        "reclassification",
        "Reclassification by the scorer, against each alternative.",
        rows,
        "NRI is the net reclassification improvement, with categories cut at risks of 5% and 65%; IDI is the "
        "integrated discrimination improvement. Both need risks, and both reward calibration to this cohort. The last "
        f"columns {sensitivities}",
        unshown=[f"{title} P" for title in _RECLASSIFICATION],
    )


def _discrimination(
    evaluation: Evaluation, family: str, name: str, score: Floats, replaced: Mapping[str, Floats]
) -> Row:
    """`replaced` has the scorer's own risks for the combinations that were refitted."""
    rows = evaluation.rows(score)
    row: dict[str, Cell] = {"Group": family, "Model": name, "Nodules": len(rows.y), "Malignant": int(rows.y.sum())}
    row["AUC"] = attempt(stats.auc, *rows)
    if not np.array_equal(rows.score, evaluation.rows(where=np.isfinite(score)).score) and isinstance(
        row["AUC"], stats.Estimate
    ):
        result = compare(evaluation, score)
        lead = result.difference.estimate if result.difference else stats.NotEstimable(str(result.not_estimable))
        row |= {"The scorer's lead": lead, "P": P(result.p)}
        if family == _COMBINATIONS and name in replaced:
            row["AUC with the rest hidden"] = area(*evaluation.rows(replaced[name], np.isfinite(score))[:2])
        elif family == _COMBINATIONS and result.difference:
            row |= {"The scorer's lead": result.difference.value, "P": P(None)}
    return row


def _calibration(rows: Scored, prevalence: float | None) -> dict[str, Cell]:
    line = attempt(stats.calibration, *rows, prevalence=prevalence)
    test = attempt(stats.hosmer_lemeshow, *rows[:2], fitted=False, prevalence=prevalence)
    row: dict[str, Cell] = {"Brier score": attempt(stats.brier, *rows[:2], prevalence=prevalence)}
    if isinstance(line, stats.NotEstimable):
        row["Slope"] = line
    else:
        row |= {"Slope": line.slope, "Intercept": line.intercept}
    return row | {"P (HL)": test if isinstance(test, stats.NotEstimable) else P(test.p)}


def _reclassification(evaluation: Evaluation, name: str, score: Floats, is_risk: bool) -> Row:
    (y, old, patient), new = evaluation.rows(score), evaluation.rows(where=np.isfinite(score)).score
    row: dict[str, Cell] = {"Against": name}
    measures = {
        "Categorical NRI": lambda: stats.nri(y, old, new, patient, GUIDELINE_CUTS).total,
        "Continuous NRI": lambda: stats.nri(y, old, new, patient).total,
        "IDI": lambda: stats.idi(y, old, new, patient),
    }
    for title, statistic in measures.items():
        result = attempt(statistic) if is_risk else stats.NotEstimable("not a risk")
        if isinstance(result, stats.NotEstimable):
            row[title] = result
        else:
            row |= {title: result.estimate, f"{title} P": P(result.p)}
    try:
        ours, theirs = ((s > stats.cutoff_at_specificity(y, s, _SPECIFICITY).threshold)[y == 1] for s in (new, old))
    except stats.NotEstimable as reason:
        return row | {"Scorer's sensitivity": reason}
    sensitivities = {"Scorer's sensitivity": Percent(ours.mean()), "Its sensitivity": Percent(theirs.mean())}
    return row | sensitivities | {"P": P(stats.mcnemar(ours, theirs, patient[y == 1]).p)}


def _net_benefit(evaluation: Evaluation, families: Mapping[str, Scores]) -> Iterator[Row]:
    """All at one prevalence, though a model may have fewer rows than the scorer."""
    everyone, thresholds = evaluation.rows().y, np.arange(1, 20) / 20
    for name, (score, is_risk) in (item for scores in families.values() for item in scores.items()):
        y, risk, patient = rows = evaluation.rows(score)
        if not is_risk or not min(rows.patients_by_class):
            continue
        prevalence = evaluation.prevalence or (None if len(y) == len(everyone) else float(everyone.mean()))
        benefit = stats.net_benefit(y, risk, thresholds, prevalence)
        intervals = attempt(stats.net_benefit_intervals, y, risk, thresholds, patient, prevalence)
        for at, threshold in enumerate(thresholds):
            row: dict[str, Cell] = {
                "Model": name,
                "Threshold": float(threshold),
                "Net benefit": float(benefit.net_benefit[at]),
                "Standardised": float(benefit.standardised[at]),
                "Treat all": float(benefit.treat_all[at]),
            }
            if not isinstance(intervals, stats.NotEstimable):
                row |= {"Net benefit low": intervals[at].low, "Net benefit high": intervals[at].high}
            yield row
