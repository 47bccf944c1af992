"""The groupings of a cohort that alone predict the label, so that a scorer may have learnt them instead."""

from collections.abc import Collection

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.groups import Grouping, modality_pattern, sheet_groupings
from nodulekit.evaluation.shortcuts import shortcut
from nodulekit.training.confounding import Confounders

PATTERN = "the pattern of missing modalities"


def candidates(cohort: Cohort, skip: Collection[str]) -> dict[str, Grouping]:
    """By the words that name them. `skip` names sheet columns that are scores."""
    groupings = (grouping for grouping in sheet_groupings(cohort, skip) if grouping.outcome_of is None)
    return {f"the column {grouping.name!r}": grouping.with_gaps for grouping in groupings}


def find_confounders(cohort: Cohort, modalities: Collection[str], skip: Collection[str] = ()) -> Confounders:
    """Of labelled rows, for a scorer of these modalities."""
    y, patient = cohort.sheet.labels.astype(np.int64), cohort.sheet.patients
    groupings = candidates(cohort, skip) | {PATTERN: modality_pattern(cohort, modalities)}
    return {name: own.codes for name, own in groupings.items() if shortcut(own.codes, y, patient).is_telling}
