"""`evaluate`: a frozen scorer on new labelled data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from nodulekit.advice.band_rules import low_band_remarks
from nodulekit.cohort.checks import training_rows
from nodulekit.cohort.digest import training_digest
from nodulekit.cohort.input_files import input_files
from nodulekit.cohort.spreadsheet import as_spreadsheet
from nodulekit.errors import InputError
from nodulekit.evaluation.comparators import Reading
from nodulekit.evaluation.overlap import seen_in_training
from nodulekit.evaluation.scored import Evaluation, evaluate_batch
from nodulekit.evaluation.subsets import require_subsets
from nodulekit.outputs.kinds import Kind
from nodulekit.outputs.writing import is_forced, output_folder, protecting, require_replaceable
from nodulekit.report.audit import adaptation_checks, audit, drift_checks, overlap_check
from nodulekit.report.data import NEW_DATA, SIMULATED, ReportData
from nodulekit.report.earlier import earlier_report_files
from nodulekit.report.metrics import Metrics
from nodulekit.report.page import write_report
from nodulekit.scoring.scorer import Scorer
from nodulekit.scoring.scores import Scores
from nodulekit.tables import write_csv
from nodulekit.workflows.options import checked_options, columns_named, with_options


@dataclass(frozen=True)
class Evaluated:
    evaluation: Evaluation
    report_data: ReportData
    """All that the report is made from."""

    @property
    def scores(self) -> Scores:
        return self.evaluation.scores

    @property
    def metrics(self) -> Metrics:
        return self.report_data.metrics

    def save(self, folder: Path | str) -> None:
        """Write `scores.csv`, `metrics.json` and the report."""
        with output_folder(_checked(Path(folder)), earlier_report_files(Path(folder))) as scratch:
            with (scratch / "scores.csv").open("wb") as stream:
                write_csv(self.evaluation.columns(), stream)
            write_report(self.report_data, scratch)


def _checked(folder: Path) -> Path:
    if folder.is_file():
        raise InputError(f"{folder}: is a file; name a folder for the outputs")
    if (folder / "scorer.json").exists() and (folder / "metrics.json").exists() and not is_forced():
        raise InputError(f"{folder}: holds a training run, whose report would be lost; name another folder")
    for name, kind in (
        ("scores.csv", Kind.EVALUATION_SCORES),
        ("metrics.json", Kind.METRICS),
        ("report.html", Kind.REPORT),
    ):
        require_replaceable(folder / name, kind)
    return folder


def evaluate(
    scorer: Scorer | Path | str,
    study: Any,
    out: Path | str | None = None,
    *,
    compare: str | Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    assume: Mapping[str, Any] | None = None,
    prevalence: float | str | None = None,
    subset: str | Sequence[str] | None = None,
    jobs: int | None = None,
) -> Evaluated:
    """Score a labelled study, fitting nothing, and save the scores and report in `out` if given.

    Give `scorer` as a path, and the training outputs beside it show whether it was trained on any of these patients.
    `prevalence` and `subset` are as in `train`, but the scorer's risks stay as they are.
    """
    options = checked_options(prevalence=prevalence, subsets=subset)
    study = as_spreadsheet(study, compare=columns_named(compare, options)) or study
    read_from = partial(input_files, scorer, study, *([compare] if isinstance(compare, str) else compare))
    if out is not None:
        with protecting(read_from):
            _checked(Path(out))
    frozen = scorer if isinstance(scorer, Scorer) else Scorer(scorer)
    reading = Reading(study, rename, assume, jobs)
    batch = reading.batch(frozen)
    if (cohort := batch.cohort) is None or np.isnan(cohort.sheet.labels).all():
        raise InputError("no sample has a label; give a study whose sample sheet has a label column")
    cohort = with_options(cohort, options)
    require_subsets(cohort)
    comparators = reading.comparators(compare, cohort)
    evaluation = evaluate_batch(frozen, batch, cohort)
    checks = audit(evaluation.cohort, evaluation.scores.risk, skip=comparators) + drift_checks(evaluation)
    if not frozen.card.published:
        at_hand = not isinstance(scorer, Scorer) and Path(scorer).is_file()
        inputs = evaluation.scores.inputs
        seen = seen_in_training(Path(str(scorer)).parent, frozen.card, cohort.sheet, inputs) if at_hand else None
        if seen is None and training_digest(cohort) == frozen.card.provenance.data_sha256:
            seen = np.zeros(len(cohort.sheet), bool), np.isin(np.arange(len(cohort.sheet)), training_rows(cohort))
        checks.insert(0, overlap_check(evaluation, seen))
    checks[:0] = adaptation_checks(frozen.card.parent, cohort)
    simulated = cohort.study.simulated or frozen.card.population.simulated
    notes = [SIMULATED] if simulated else []
    notes += [f"When the scorer was fitted: {finding}" for finding in frozen.card.audit]
    notes += [*low_band_remarks(frozen.card), *cohort.notes, *cohort.failures, *reading.notes]
    with threadpool_limits(1):
        report_data = ReportData.of(frozen.card, cohort, cohort, {NEW_DATA: evaluation}, comparators, checks, notes)
    evaluated = Evaluated(evaluation, report_data)
    if out is not None:
        with protecting(read_from):
            evaluated.save(out)
    return evaluated
