"""What `--subset` names: the rows that have certain values in one column."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.errors import InputError, Problems, listed
from nodulekit.evaluation.groups import Grouping, from_text
from nodulekit.evaluation.scored import Evaluation
from nodulekit.evaluation.variables import columns
from nodulekit.schema.features import Bools
from nodulekit.tables.names import whole
from nodulekit.vocabulary import name_key, text_key


def require_subsets(cohort: Cohort) -> None:
    """Before the work: each subset that the study states must name a column, and values that it has."""
    problems = Problems()
    for stated in cohort.study.subsets:
        with problems.gathering():
            grouping, values = _parsed(stated, cohort)
            known = [text_key(level) for level in grouping.levels]
            if unknown := [value for value in values if text_key(whole(value)) not in known]:
                raise InputError(
                    f"the subset {stated!r}: no row has {listed(unknown)}; "
                    f"the values of {grouping.name} are {listed(grouping.levels, 20)}"
                )
    problems.raise_any()


def subsets_of(evaluation: Evaluation) -> Iterator[tuple[str, Evaluation]]:
    """Each stated subset, as it was stated, with the same scores limited to its rows."""
    for stated in evaluation.cohort.study.subsets:
        yield stated, replace(evaluation, within=_members(*_parsed(stated, evaluation.cohort)))


def _parsed(stated: str, cohort: Cohort) -> tuple[Grouping, list[str]]:
    name, _, text = (part.strip() for part in stated.partition("="))
    if not name or not text:
        raise InputError(f"the subset {stated!r} must be COLUMN=VALUE or COLUMN=VALUE,VALUE, such as basis=pathology")
    grouping = _column(name, cohort)
    is_one_value = text_key(text) in map(text_key, grouping.levels)
    return grouping, [text] if is_one_value else [value.strip() for value in text.split(",")]


def _column(name: str, cohort: Cohort) -> Grouping:
    """A column of the sample sheet, or else a feature."""
    for own, cells in cohort.sheet.columns.items():
        if name_key(own) == name_key(name):
            return from_text(own, cells)
    for modality, feature, values in columns(cohort):
        if name_key(name) in (name_key(feature.name), name_key(f"{modality}.{feature.name}")):
            if feature.categories is not None:
                return Grouping.of_feature(feature, values)
            return from_text(feature.name, ["" if np.isnan(value) else f"{value:g}" for value in values])
    raise InputError(
        f"cannot take a subset by {name!r}: no feature has that name, and the sample sheet's other columns are "
        f"{listed(cohort.sheet.columns, 20) or 'none'}"
    )


def _members(grouping: Grouping, values: list[str]) -> Bools:
    wanted = {text_key(whole(value)) for value in values}
    return np.isin(grouping.codes, [at for at, level in enumerate(grouping.levels) if text_key(level) in wanted])
