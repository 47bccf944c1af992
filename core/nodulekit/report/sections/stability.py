"""How far the results hold: against the fit's own patients, and over other splits."""

from collections.abc import Iterator, Sequence

import numpy as np

from nodulekit import stats
from nodulekit.advice.staging import BANDS
from nodulekit.evaluation.groups import combination_name
from nodulekit.evaluation.repeats import Split, kept_together, patient_bands
from nodulekit.evaluation.scored import Evaluation
from nodulekit.report.cells import Cell, Percent, attempt
from nodulekit.report.charts import bands_over_splits
from nodulekit.report.data import ReportData
from nodulekit.report.document import Block, Figure, Row, Table
from nodulekit.stats.roc import area

_MOST_SHOWN = 16


def stability_blocks(data: ReportData, evaluation: Evaluation) -> Iterator[Block]:
    if data.apparent is None:
        return
    apparent, validated = _figures(data.apparent), [_figures(split.validation) for split in data.splits]
    yield Table(
        "optimism",
        "Apparent against validated performance.",
        [_optimism(name, value, [own[name] for own in validated]) for name, value in apparent.items()],
        "Apparent figures are the final scorer's on its own training nodules, and must not be quoted as accuracy. "
        "Validated ones are the mean over splits. The difference shows how far the fit follows noise.",
    )
    if (repeats := data.metrics.repeats) is None:
        yield "One split was used. With --repeats, this section shows how the AUC, thresholds and bands vary over more."
        return
    yield (
        f"{how_repeated(data)} The AUC averaged {repeats.mean_auc:.3f}, with a standard deviation of "
        f"{repeats.sd_auc:.3f}. That is the luck of the split alone; a confidence interval also has the luck of the "
        f"cohort. {repeats.changed_band:,} patients did not have the same band in every split."
    )
    yield Table(
        "repeats",
        "Each split.",
        [
            {"Split": str(at + 1), "Seed": str(split.seed)}
            | {name: _cell(name, value) for name, value in figures.items()}
            | {"Patients low": repeats.low_patients[at]}
            for at, (split, figures) in enumerate(zip(data.splits, validated, strict=True))
        ],
        "The first is the one that the rest of this report shows, and that the scorer comes from.",
        shown=_MOST_SHOWN,
    )
    yield Table(
        "repeat-thresholds",
        "The final fit's thresholds over the splits.",
        list(_thresholds(data)),
        "Each split fitted a final scorer of its own. Only the first was saved.",
        shown=_MOST_SHOWN,
    )
    yield from _patients(data.splits)


def how_repeated(data: ReportData) -> str:
    text = f"The whole procedure was run {len(data.splits)} times, with consecutive seeds."
    if "fold" not in data.everyone.sheet.columns:
        return f"{text} Each run dealt the patients into folds anew."
    if column := kept_together(data.cohort):
        return f"{text} The sample sheet's folds keep each {column} together, so only the folds within them changed."
    return f"{text} The first run used the sample sheet's folds, and the others dealt as many anew, by patient."


def _figures(evaluation: Evaluation) -> dict[str, float]:
    y, risk, _ = rows = evaluation.rows()
    line = attempt(stats.calibration, *rows)
    low = evaluation.scores.band[evaluation.usable] == "low"
    return {
        "AUC": area(y, risk),
        "Brier score": stats.brier(y, risk, evaluation.prevalence),
        "Calibration slope": np.nan if isinstance(line, stats.NotEstimable) else line.slope.value,
        "Cancers in the low band": float(low[y == 1].mean()),
        "Benign in the low band": float(low[y == 0].mean()),
    }


def _cell(name: str, value: float) -> Cell:
    return Percent(value) if name.endswith("low band") else value


def _optimism(name: str, apparent: float, over_splits: Sequence[float]) -> Row:
    validated = float(np.mean(over_splits))
    values = {"Apparent": apparent, "Validated": validated, "Difference": apparent - validated}
    return {"Measure": name} | {title: _cell(name, value) for title, value in values.items()}


def _thresholds(data: ReportData) -> Iterator[Row]:
    """The fullest combinations first."""
    by_combination = zip(*(split.thresholds for split in data.splits), strict=True)
    for subsets in sorted(by_combination, key=lambda own: -len(own[0].modalities)):
        limits = {"Low below": [own.rule_out for own in subsets], "High above": [own.rule_in for own in subsets]}
        for title, every in limits.items():
            if offered := [limit for limit in every if limit is not None]:
                yield {
                    "Modalities": combination_name(subsets[0].modalities, data.card.modalities),
                    "Threshold": title,
                    "Splits that offer it": len(offered),
                    "Lowest": min(offered),
                    "Median": float(np.median(offered)),
                    "Highest": max(offered),
                }


def _patients(splits: Sequence[Split]) -> Iterator[Block]:
    sheet, bands = splits[0].validation.cohort.sheet, patient_bands(splits)
    counts = np.column_stack([(bands == at).sum(axis=1) for at in range(len(BANDS))])
    label = (np.bincount(sheet.patients, sheet.labels) > 0).astype(np.int64)
    risks = np.full(bands.shape, np.nan)
    np.fmax.at(risks, sheet.patients, np.column_stack([split.validation.scores.risk for split in splits]))
    caption = (
        "Each patient's band over the splits. A patient is one thin column, and has the band of their highest nodule. "
        "A column of one colour is a patient whose band never changed. Each is in report-tables/repeat-patients.csv."
    )
    yield Figure("repeat-bands", caption, bands_over_splits(counts, label))
    ids = np.unique(np.array(sheet.patient_ids, str)).tolist()
    lowest, highest = np.fmin.reduce(risks, axis=1), np.fmax.reduce(risks, axis=1)
    rows: list[Row] = [
        {"patient_id": patient, "label": int(label[at])}
        | {f"splits_{band}": int(count) for band, count in zip(BANDS, counts[at], strict=True)}
        | {"lowest_risk": float(lowest[at]), "highest_risk": float(highest[at])}
        for at, patient in enumerate(ids)
    ]
    yield Table("repeat-patients", "Each patient's bands and risks over the splits.", rows, shown=0)
