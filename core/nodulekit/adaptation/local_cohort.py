"""The labelled rows that an adaptation may be fitted on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from nodulekit.adaptation.blanks import worst_blanks
from nodulekit.adaptation.calibration import FOR_INTERCEPT, beats_chance
from nodulekit.advice.combinations import combination_risks
from nodulekit.advice.drift import find_drift
from nodulekit.advice.odds import logit
from nodulekit.cohort.checks import patients_by_class
from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.digest import training_digest
from nodulekit.errors import InputError, listed
from nodulekit.evaluation.confounders import find_confounders
from nodulekit.evaluation.overlap import seen_in_training
from nodulekit.runtime.inputs import Inputs
from nodulekit.schema.combination import Combination
from nodulekit.schema.features import Bools, Features, Floats, Ints, Values
from nodulekit.schema.findings import reason_of
from nodulekit.schema.study import Study
from nodulekit.scoring.batch import assay_names
from nodulekit.scoring.scorer import Scorer
from nodulekit.scoring.scores import Scores
from nodulekit.training.confounding import Confounders
from nodulekit.training.summaries import Labelled


@dataclass(frozen=True)
class LocalCohort:
    scores: Labelled
    """Fused scores before calibration, a column per combination."""
    base_risks: Mapping[str, Floats]
    inputs: Mapping[str, Values] = field(default_factory=dict)
    study: Study = field(default_factory=Study)
    warnings: tuple[str, ...] = ()
    digest: str | None = None
    unfamiliar: bool = False
    """Whether a trained scorer flags most of these rows, as it does when a unit is wrong. Protocols do not count."""
    drifted: frozenset[str] = frozenset()
    """The modalities whose values are unlike those that the scorer knows."""
    confounders: Confounders = field(default_factory=dict)
    features: Mapping[str, Features] = field(default_factory=dict)
    """By the scorer's modality, as they were read, with their conditions."""
    with_blanks: tuple[Labelled, ...] = ()
    """As `scores`, each with one column blank."""

    @classmethod
    def empty(cls, scorer: Scorer) -> Self:
        no_rows = np.empty(0, np.int64)
        shown = [name for name in scorer.card.models if f"risk_{name}" in scorer.run({}, 1)]
        scores = Labelled(np.empty((0, len(scorer.card.thresholds))), no_rows, no_rows)
        return cls(scores, dict.fromkeys(shown, np.empty(0)))

    @classmethod
    def read(cls, scorer: Scorer, study: Any, beside: Path | None, **reading: Any) -> Self:
        """`beside` is the scorer's folder, where the training outputs may show that it knows some of these patients."""
        batch = scorer.read(study, labelled=True, **reading)
        if (cohort := batch.cohort) is None or np.isnan(cohort.sheet.labels).all():
            raise InputError("no sample has a label; give a study whose sample sheet has them, or use --prevalence")
        # A scorer is too sure of its own training patients, so thresholds set on them would miss cancers.
        if (digest := training_digest(cohort)) == scorer.card.provenance.data_sha256:
            raise InputError("the scorer was trained on this very study; adapt it on patients that it has not seen")
        scores = scorer.score_batch(batch)
        usable, left_out = _usable(scores, cohort, beside)
        rows = np.flatnonzero(usable)
        used, given = cohort.take(rows), batch.inputs().take(rows)
        site = np.array(used.sheet.column("site"), str)
        labelled = Labelled(_fused(scorer, given), used.sheet.labels.astype(np.int64), used.sheet.patients, site)
        _require_events(labelled, cohort.sheet.source or "the study", left_out)
        inputs = {name: values[rows] for name, values in scores.inputs.items()}
        drift, flagged = find_drift(scorer.card, inputs, used.sheet.patient_ids), _flagged(scores, rows)
        warnings = [*scores.notes, *left_out, *(found.message for found in drift)]
        warnings += [f"{len(flagged)} of the rows used are flagged, such as: {reason}" for reason in flagged[:1]]
        if not beats_chance(labelled._replace(values=scores.risk[rows])):
            warnings.append("the scorer is not shown to beat chance on these patients, and adapting cannot mend that")
        unfamiliar = 2 * len(flagged) > len(rows) and not scorer.card.published
        names = assay_names(cohort, scorer.card)
        blanks = [] if scorer.card.published else worst_blanks(scorer, given, labelled.y)
        return cls(
            labelled,
            {name: risk[rows] for name, risk in scores.risks.items()},
            inputs,
            cohort.study,
            tuple(warnings),
            digest,
            unfamiliar,
            drifted=frozenset(inputs if unfamiliar else (found.modality for found in drift)),
            confounders=find_confounders(used, names.values()),
            features={name: used.assays[own].features for name, own in names.items()},
            with_blanks=tuple(labelled._replace(values=_fused(scorer, blank)) for blank in blanks),
        )


def _fused(scorer: Scorer, inputs: Inputs) -> Floats:
    """Scores before calibration, a column per combination."""
    subsets = scorer.card.thresholds
    log_odds = logit(combination_risks(scorer, inputs, scorer.results(inputs)["risk"]))
    return np.asarray((log_odds - [s.intercept for s in subsets]) / [s.slope for s in subsets])


def _flagged(scores: Scores, rows: Ints) -> list[str]:
    """The reasons of the flagged rows. A trained scorer is about to learn the local protocols, so those are none."""
    learnt = None if scores.card.published else "outside-conditions"
    reasons = (
        reason_of(finding for finding in scores.findings(row) if finding.code != learnt)
        for row in rows[scores.status[rows] == "flagged"].tolist()
    )
    return [reason for reason in reasons if reason]


def _usable(scores: Scores, cohort: Cohort, beside: Path | None) -> tuple[Bools, list[str]]:
    """The rows to fit on, and why the others are left out."""
    splits, refused = cohort.sheet.column("split"), scores.status == "refused"
    reasons = {
        "have no label": np.isnan(cohort.sheet.labels),
        f"are not of a training split ({listed(cohort.study.training_splits)})": np.array(
            [not cohort.is_training_split(split) for split in splits]
        ),
        f"were refused, such as: {scores.reason[np.argmax(refused)]}": refused,
    }
    notes = []
    if beside and (seen := seen_in_training(beside, scores.card, cohort.sheet, scores.inputs)):
        same_id, same_values = seen
        reasons["are of patients that the scorer was trained on"] = same_values
        if count := (same_id & ~same_values).sum():
            notes.append(f"{count} row(s) have an id of the training data; remove them if they are the same patients")
    usable = np.ones(len(scores), bool)
    for reason, rows in reasons.items():
        if count := (usable & rows).sum():
            notes.append(f"left out {count} row(s) that {reason}")
        usable &= ~rows
    return usable, notes


def _require_events(scores: Labelled, source: str, left_out: list[str]) -> None:
    rows = (scores.of(Combination(column + 1)) for column in range(scores.values.shape[1]))
    benign, malignant = max((patients_by_class(own.y, own.patient) for own in rows), key=sorted)
    if min(benign, malignant) < FOR_INTERCEPT:
        raise InputError(
            f"{source}: too few events to adapt: {malignant} patients with a malignant nodule and {benign} with a "
            f"benign one have the same test, and it takes at least {FOR_INTERCEPT} of each; add patients, or give "
            "--prevalence with no study",
            *left_out,
        )
