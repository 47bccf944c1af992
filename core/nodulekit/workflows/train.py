"""`train`: from a study to a validated scorer and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from nodulekit.adaptation.stated_prevalence import as_sampled, moved_scorer
from nodulekit.cohort.assemble import assemble_what_can_be
from nodulekit.cohort.checks import training_problems, training_rows
from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.inferred_patients import with_inferred_patients
from nodulekit.cohort.input_files import input_files
from nodulekit.cohort.spreadsheet import as_spreadsheet
from nodulekit.errors import InputError, Problems
from nodulekit.evaluation.comparators import Reading
from nodulekit.evaluation.odds_ratios import odds_ratios
from nodulekit.evaluation.repeats import Split
from nodulekit.evaluation.scored import Comparator, Evaluation, evaluate_batch
from nodulekit.evaluation.subsets import require_subsets
from nodulekit.evaluation.validation import (
    card_of,
    leave_sites_out,
    outer_folds,
    validate_and_fit,
    with_validated_bands,
)
from nodulekit.outputs import protecting
from nodulekit.parallel import ALL_CORES
from nodulekit.report.audit import audit, drift_checks
from nodulekit.report.data import CROSS_VALIDATION, TEST_SET, ReportData
from nodulekit.report.metrics import measure
from nodulekit.schema.study import Study
from nodulekit.scoring.batch import Batch
from nodulekit.training.exporting import export
from nodulekit.training.fitting import Fitted
from nodulekit.training.plan import Plan, make_plan
from nodulekit.training.requirements import require_inputs
from nodulekit.workflows.options import checked_options, columns_named, with_options
from nodulekit.workflows.repeats import further_splits
from nodulekit.workflows.trained import Trained, require_room_for_training
from nodulekit.workflows.warnings import fit_warnings


def prepare(
    study: Any,
    config: Study | None = None,
    recipe: str | None = None,
    jobs: int | None = None,
    cache: Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> tuple[Cohort, Cohort, Plan]:
    """The whole cohort, its training rows in order of id, and the plan. Raises every problem at once."""
    problems = Problems()
    cohort = with_inferred_patients(assemble_what_can_be(study, problems, config, recipe, jobs, cache))
    if cohort.sheet.source is not None:
        problems += training_problems(cohort)
    problems.raise_any()
    cohort = with_options(cohort, options or {})
    require_subsets(cohort)
    rows = np.array(sorted(training_rows(cohort), key=lambda row: cohort.sheet.sample_ids[row]))
    training = as_sampled(cohort.take(rows))
    return cohort, training, make_plan(training)


def check(study: Any, *, recipe: str | None = None, jobs: int | None = None) -> tuple[list[str], list[str]]:
    """Every problem that would stop `train` or cost it a sample, and the notes on what would be dropped or assumed."""
    try:
        cohort, _, plan = prepare(study, recipe=recipe, jobs=jobs)
    except InputError as error:
        return list(error.problems), []
    return cohort.failures, [*cohort.notes, *plan.warnings]


def train(
    study: Any,
    out: Path | str | None = None,
    *,
    config: Study | None = None,
    recipe: str | Sequence[str] | None = None,
    compare: str | Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    assume: Mapping[str, Any] | None = None,
    name: str | None = None,
    baseline: str | Sequence[str] | None = None,
    panel: int | None = None,
    repeats: int | None = None,
    prevalence: float | str | None = None,
    subset: str | Sequence[str] | None = None,
    seed: int = 0,
    validate: bool = True,
    jobs: int | None = None,
) -> Trained:
    """Fit, validate and export a study of any kind that `assemble` takes, and save it all in `out` if given.

    With several recipes the result is the study's default, and its `recipes` are validated on the same folds.
    `compare` names other scorers or columns of scores; `rename` and `assume` apply to those scorers alone.
    `baseline` names the modalities to which the others must add value. `panel` allows only so many assay markers.
    `repeats` validates on that many splits. `prevalence`, as 0.05 or "5%", is that of the population which a
    case-control study is for. Each `subset`, as "COLUMN=VALUE", gets results of its own. `name` is
    the scorer's. These options override the study's.
    """
    options = checked_options(
        name=name, baseline=baseline, panel=panel, repeats=repeats, prevalence=prevalence, subsets=subset
    )
    if not validate and options.get("repeats", 1) > 1:
        raise InputError("--repeats repeats the validation, so it cannot go with --no-validate")
    if not validate and baseline:
        raise InputError("--baseline is refitted on the validation's folds, so it cannot go with --no-validate")
    study = as_spreadsheet(study, config, columns_named(compare, options)) or study
    inputs = partial(input_files, study, *([compare] if isinstance(compare, str) else compare))
    if out is not None:
        with protecting(inputs):
            require_room_for_training(Path(out))
    cache = None if out is None else _cache_in(Path(out), study)
    named = list(dict.fromkeys([recipe] if isinstance(recipe, str) else recipe or ()))
    require_inputs(study, config, named)
    problems, prepared = Problems(), {}
    for template in named if len(named) == 1 else [None, *named]:
        with problems.gathering():
            prepared[template] = prepare(study, config, template, jobs, cache, options)
    problems.raise_any()
    cohort, training, plan = prepared.pop(next(iter(prepared)))
    reading = Reading(study, rename, assume, jobs)
    comparators = reading.comparators(compare, cohort)
    fit = partial(_train_one, seed=seed, validate=validate, jobs=jobs, notes=reading.notes)
    recipes = {
        str(name): fit(own, _on_folds_of(training, own_training, seed), own_plan, comparators, {})
        for name, (own, own_training, own_plan) in prepared.items()
    }
    trained = fit(cohort, training, plan, comparators, recipes)
    if out is not None:
        with protecting(inputs):
            trained.save(out)
    return trained


def _cache_in(out: Path, study: Any) -> Path | None:
    """Beside the outputs, unless that would be inside the study."""
    if not isinstance(study, Path | str):
        return None
    root = Path(study) if Path(study).is_dir() else Path(study).parent
    return None if out.resolve().is_relative_to(root.resolve()) else out / ".cache"


def _on_folds_of(default: Cohort, training: Cohort, seed: int) -> Cohort:
    """A recipe may have fewer rows than the default, and would then deal other folds."""
    folds = outer_folds(default, seed)
    fold_of = dict(zip(default.sheet.patient_ids, folds, strict=True))
    column = {"fold": [fold_of.get(patient, folds[0]) for patient in training.sheet.patient_ids]}
    return replace(training, sheet=replace(training.sheet, columns=column | dict(training.sheet.columns)))


def _train_one(
    cohort: Cohort,
    training: Cohort,
    plan: Plan,
    comparators: Mapping[str, Comparator],
    recipes: Mapping[str, Trained],
    *,
    seed: int,
    validate: bool,
    jobs: int | None,
    notes: Sequence[str],
) -> Trained:
    with threadpool_limits(1):
        validation = at_new_sites = apparent = None
        finish = partial(moved_scorer, study=cohort.study)
        if validate:
            as_listed = cohort.take(training_rows(cohort))
            fitted, validation = validate_and_fit(
                training, as_listed, plan, seed, jobs or ALL_CORES, list(comparators), finish=finish, explain=True
            )
            at_new_sites = leave_sites_out(training, plan, seed, jobs or ALL_CORES)
        else:
            fitted = Fitted.fit(training, plan, seed, jobs or 1, "Fitting")
        card, risk = card_of(fitted, training, seed, comparators), fitted.fusion.out_of_fold
        if validation:
            figures = measure(validation).for_card()
            card = with_validated_bands(card, validation).model_copy(update={"validation": figures})
            risk = validation.as_comparator().of(training)
        checks = audit(training, risk, skip=comparators)
        findings = tuple(check.answer for check in checks if check.found)
        card = card.model_copy(update={"audit": findings, "name": cohort.study.name or card.name})
        scorer = finish(export(fitted, card, training))
        splits: list[Split] = []
        if validation:
            validation = replace(validation, scores=replace(validation.scores, card=scorer.card))
            apparent = Evaluation(as_listed, scorer.score_batch(Batch.of(as_listed, scorer.card)))
            splits = [Split(seed, scorer.card.thresholds, validation)]
            splits += further_splits(training, as_listed, plan, seed, jobs or ALL_CORES, list(comparators))
        test_sets = {
            name: evaluate_batch(scorer, Batch.of(rows, scorer.card), rows) for name, rows in _test_sets(cohort).items()
        }
        comparators = {f"recipe {name}": own.as_comparator() for name, own in recipes.items()} | dict(comparators)
        for name, test in test_sets.items():
            checks += audit(test.cohort, test.scores.risk, skip=comparators, where=f"Test set {name}")
            checks += drift_checks(test, f"Test set {name}: ")
        sets = ({CROSS_VALIDATION: validation} if validation else {}) | {
            TEST_SET + name: test for name, test in test_sets.items()
        }
        warnings = [*fit_warnings(cohort, training, fitted, scorer.card), *notes]
        odds = odds_ratios(fitted, training) if validate else {}
        report_data = ReportData.of(
            scorer.card,
            cohort,
            training,
            sets,
            comparators,
            checks,
            warnings,
            at_new_sites,
            odds,
            apparent=apparent,
            splits=splits,
        )
    return Trained(scorer, validation, test_sets, fitted, training, report_data, recipes)


def _test_sets(cohort: Cohort) -> dict[str, Cohort]:
    splits = np.array(cohort.sheet.column("split"), object)
    others = dict.fromkeys(split for split in splits if not cohort.is_training_split(split))
    return {name: cohort.take(np.flatnonzero(splits == name)) for name in others}
