"""The whole procedure again, on other splits of the same patients."""

from collections.abc import Collection, Iterator
from functools import partial

from nodulekit.adaptation.stated_prevalence import moved_card, moved_scorer
from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.repeats import Split, for_another_split
from nodulekit.evaluation.validation import card_of, validate_and_fit
from nodulekit.training.plan import Plan

_SEEDS = 2**31


def further_splits(
    training: Cohort, as_listed: Cohort, plan: Plan, seed: int, jobs: int, score_columns: Collection[str]
) -> Iterator[Split]:
    """All but the first, with the seeds that follow its own. None of them touches the scorer that is saved."""
    study, training = as_listed.study, for_another_split(training)
    finish = partial(moved_scorer, study=study)
    for number in range(1, study.repeats):
        own = (seed + number) % _SEEDS
        fitted, validation = validate_and_fit(training, as_listed, plan, own, jobs, score_columns, finish=finish)
        yield Split(own, moved_card(card_of(fitted, training, own, score_columns), study).thresholds, validation)
