"""Looks for the reasons why a good AUC may not be real."""

from collections.abc import Collection, Iterator

import numpy as np

from nodulekit import stats
from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.digest import training_digest
from nodulekit.errors import listed
from nodulekit.evaluation.confounders import PATTERN, candidates
from nodulekit.evaluation.groups import Grouping, modality_pattern
from nodulekit.evaluation.sample_size import SampleSize
from nodulekit.evaluation.scored import Evaluation
from nodulekit.evaluation.shortcuts import ALPHA, area_within, limit_levels, shortcut
from nodulekit.evaluation.telling_gaps import telling_gaps
from nodulekit.evaluation.variables import numeric_columns
from nodulekit.report.cells import attempt, show
from nodulekit.report.metrics import Check
from nodulekit.schema.card import Parent
from nodulekit.schema.features import Bools, Floats, Ints, Records
from nodulekit.stats.estimates import Scored
from nodulekit.stats.roc import area

LIMIT_AUC = 0.8
TOO_GOOD_AUC = 0.95
FEWEST_EVENTS = 30


def audit(cohort: Cohort, risk: Floats, skip: Collection[str] = (), where: str = "") -> list[Check]:
    """Every check with its answer. `risk` is each row's held-out risk; `skip` names sheet columns that are scores."""
    rows = np.flatnonzero(np.isfinite(cohort.sheet.labels))
    if not len(rows):
        return []
    cohort, risk = cohort.take(rows), risk[rows]
    scored = Scored(cohort.sheet.labels.astype(np.int64), risk, cohort.sheet.patients)
    checks = [_events(scored)]
    if min(scored.patients_by_class):
        checks[:0] = [
            *_groupings(cohort, scored, skip),
            _limits(cohort, scored),
            _gaps(cohort),
            _too_good(cohort, scored),
        ]
    if not where:
        return checks
    return [check.model_copy(update={"answer": f"{where}: {check.answer}"}) for check in checks]


def _groupings(cohort: Cohort, rows: Scored, skip: Collection[str]) -> Iterator[Check]:
    groupings = candidates(cohort, skip)
    if not groupings:
        yield Check(
            question="Does a sample-sheet column predict the label?",
            answer="Not checked: the sheet has no site, batch or other such column that varies.",
        )
    for what, grouping in groupings.items():
        risk = "If it stands for a site, batch or period, the scorer may have learnt that instead of the disease."
        check = _predicts(grouping, rows, what, risk)
        yield check.model_copy(update={"column": grouping.name})
    risk = "Who had which test follows the diagnosis, so each modality is judged on different patients."
    yield _predicts(modality_pattern(cohort), rows, PATTERN, risk)


def _predicts(grouping: Grouping, rows: Scored, what: str, risk: str) -> Check:
    question = f"Does {what} predict the label?"
    if len(grouping.levels) < 2:
        return Check(question=question, answer="No: it is the same for every nodule.")
    auc, p = alone = shortcut(grouping.codes, rows.y, rows.patient)
    if not alone.is_telling:
        return Check(question=question, answer=f"No clear sign: alone it gives AUC {auc:.2f} (P = {p:.2g}).")
    answer = f"Possible confounder: {what} alone predicts the label, with AUC {auc:.2f}. {risk}"
    if (known := np.isfinite(rows.score)).any():
        y, score = rows.y[known], rows.score[known]
        if (within := area_within(grouping.codes[known], y, score)) is None:
            answer += " No group has both classes, so the two cannot be told apart."
        else:
            answer += f" Within its groups the scorer's AUC is {within:.3f}, against {area(y, score):.3f} overall."
    return Check(question=question, answer=answer, found=True)


def _limits(cohort: Cohort, rows: Scored) -> Check:
    question, tested = "Does the value of a detection limit predict the label?", {}
    for name, assay in cohort.assays.items():
        features, own = assay.features, np.arange(len(rows.y))
        if isinstance(features.values, Records):
            continue
        if assay.level == "patient":  # one blood result, repeated for each nodule, is no tie
            own = np.unique(rows.patient, return_index=True)[1]
        marked = np.zeros(features.values.shape, bool) if features.censoring is None else features.censoring < 0
        for at, feature in enumerate(features.columns):
            if feature.categories is None and feature.unit not in ("mm", "cm", "years"):
                levels = limit_levels(features.values[own, at], marked[own, at])
                if levels is not None:
                    low = own[levels >= 0]
                    tested[f"{name}: {feature.name}"] = shortcut(levels[levels >= 0], rows.y[low], rows.patient[low])
    found = {name: s.auc for name, s in tested.items() if s.auc >= LIMIT_AUC and s.p * len(tested) < ALPHA}
    if not found:
        seen = f"{len(tested)} feature(s) may have several limits, and those do not follow the label"
        return Check(question=question, answer=f"No: {seen if tested else 'no feature shows several limits'}.")
    return Check(
        question=question,
        answer=f"Possible confounder: detection limits differ between the classes in {len(found)} feature(s): "
        f"{listed(sorted(found, key=lambda name: -found[name]))}. Among the lowest values, the limit alone predicts "
        f"the label with AUC up to {max(found.values()):.2f}. Cases and controls were probably measured in different "
        "batches, so do not quote this AUC as accuracy.",
        found=True,
    )


def _gaps(cohort: Cohort) -> Check:
    question = "Do a column's empty cells follow the label?"
    if not (found := telling_gaps(cohort)):
        return Check(question=question, answer="No clear sign in any column.")
    benign, malignant = next(iter(found.values()))
    return Check(
        question=question,
        answer=f"Empty cells follow the label in {listed(found)}: {'the first' if len(found) > 1 else 'it'} is "
        f"empty for {malignant:.0%} of cancers and {benign:.0%} of benign nodules. Training takes no gap as "
        "evidence, but a column that was filled in after the diagnosis may give it away in its values too; leave "
        "such a column out.",
        found=True,
    )


def _too_good(cohort: Cohort, rows: Scored) -> Check:
    question, unlikely = "Is one feature too good to be true?", set()
    areas: dict[str, float] = {}
    columns = list(numeric_columns(cohort))
    for modality, feature, values in columns:
        known = np.isfinite(values)
        if min(sizes := np.bincount(rows.y[known], minlength=2)) >= 5:
            # The answer goes into the card, and a text column's level may be someone's name.
            name = f"{modality}: {feature.annotations.get('indicator_of', feature.name)}"
            margin = abs(area(rows.y[known], values[known]) - 0.5)
            areas[name] = max(0.5 + margin, areas.get(name, 0))
            # The normal tail of the rank-sum test, so that the best of many features is not flagged for its luck.
            if np.exp(-6 * margin**2 * sizes.prod() / (sizes.sum() + 1)) * len(columns) < 10 * ALPHA:
                unlikely.add(name)
    if not areas:
        return Check(question=question, answer="Not checked: no feature has five values in each class.")
    best = sorted(areas, key=lambda name: -areas[name])
    if not (found := [name for name in best if areas[name] >= TOO_GOOD_AUC and name in unlikely]):
        return Check(question=question, answer=f"No: the best, {best[0]!r}, gives AUC {areas[best[0]]:.2f}.")
    return Check(
        question=question,
        answer=f"Too good to be true? {listed(found)} alone predicts the label with AUC {areas[found[0]]:.2f}. "
        "Check that it was measured before the diagnosis, and in the same way in both classes.",
        found=True,
    )


def _events(rows: Scored) -> Check:
    benign, malignant = rows.patients_by_class
    counts, few = f"{malignant:,} malignant and {benign:,} benign, counting patients", min(benign, malignant)
    if few < FEWEST_EVENTS:
        answer = f"Too few events: {counts}. With under {FEWEST_EVENTS} in a class, every figure is unstable."
    elif few < 100:
        answer = f"No: {counts}. Calibration is only roughly known with under 100 of each."
    else:
        answer = f"No: {counts}."
    return Check(question="Are there too few events?", answer=answer, found=few < FEWEST_EVENTS)


def sample_size_check(size: SampleSize) -> Check:
    """A shortfall is no finding, since the criteria are for an unpenalised regression."""
    assumed = f"an AUC of {size.assumed_auc:.2f}" if size.assumed_auc else "15% of the highest possible R-squared"
    answer = (
        f"{'Yes' if size.is_enough else 'No'}: Riley's criteria take {size.needed:,} patients for {size.parameters:,} "
        f"candidate parameters and {assumed}, and there are {size.patients:,}."
    )
    if not size.is_enough:
        answer += " A penalised model needs fewer, but each patient's risk may change much with another cohort."
    return Check(question="Are there enough patients for this many predictors?", answer=answer)


def overlap_check(evaluation: Evaluation, seen: tuple[Bools, Bools] | None) -> Check:
    """`seen` marks the rows whose patient has an id of the training data, and those with its very values."""
    question = "Was the scorer trained on any of these patients?"
    if seen is None:
        return Check(question=question, answer="Not checked: the outputs of `train` are not beside the scorer.")
    if not (either := seen[0] | seen[1]).any():
        return Check(question=question, answer="No: no id, and no row of values, is in the training data.")
    patient: Ints = evaluation.cohort.sheet.patients
    total, by_id, by_values = (len(set(patient[rows])) for rows in (either, *seen))
    answer = (
        f"Overlap with training: {total:,} of these {len(set(patient)):,} patients seem to be in the scorer's training "
        f"data ({by_id:,} by id, {by_values:,} by identical values). If so, the results are too good."
    )
    if not either.all():
        answer += f" Without them the AUC is {show(attempt(stats.auc, *evaluation.rows(where=~either)))}."
    return Check(question=question, answer=answer, found=True)


def drift_checks(evaluation: Evaluation, where: str = "") -> list[Check]:
    """One for each modality that has drifted; none for a scorer that knows no distribution."""
    question, scores = "Are the values distributed as the scorer knows them?", evaluation.scores
    if not any(scores.card.modalities[name].distribution for name in scores.inputs):
        return []
    found = [Check(question=question, answer=f"{where}{drift.message}.", found=True) for drift in scores.drift]
    return found or [Check(question=question, answer=f"{where}No drift was found in any feature.")]


def adaptation_checks(parent: Parent | None, cohort: Cohort) -> list[Check]:
    """A finding if the scorer, or one before it, was adapted on this very study."""
    if parent is None:
        return []
    if parent.local_sha256 != training_digest(cohort):
        return adaptation_checks(parent.parent, cohort)
    answer = "The scorer was adapted on this study, so its calibration and bands look better here than they will be."
    return [Check(question="Was the scorer adapted on these patients?", answer=answer, found=True)]
