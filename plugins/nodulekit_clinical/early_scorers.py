"""The formulas that nodulekit 0.1 saved have no conditions in their graphs, so the reader checks these for them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np

from nodulekit import Feature, Features, Finding
from nodulekit.schema import Bools, Floats
from nodulekit_clinical.derived import in_standard_unit, positions

Exclusion = Literal["never smoked", "had cancer in the past 5 years", "had lung cancer before", "has several nodules"]


def _numbers(features: Features, concept: str) -> Floats:
    """All missing where the table does not say."""
    at = positions(features).get(concept)
    if at is None or features.columns[at].categories is not None:
        return np.full(len(features.sample_ids), np.nan)
    return in_standard_unit(features, at)


def _never_smoked(features: Features) -> Bools:
    at = positions(features).get("smoking")
    if at is None or "never" not in (levels := features.columns[at].categories or ()):
        return np.zeros(len(features.sample_ids), np.bool_)
    return np.asarray(features.matrix[:, at] == levels.index("never"))


_TESTS: dict[Exclusion, Callable[[Features], Bools]] = {
    "never smoked": _never_smoked,
    "had cancer in the past 5 years": lambda f: (
        (_numbers(f, "recent_cancer") == 1)
        | ((_numbers(f, "years_since_cancer") < 5) & (_numbers(f, "prior_extrathoracic_cancer") != 0))
    ),
    "had lung cancer before": lambda f: _numbers(f, "prior_lung_cancer") == 1,
    "has several nodules": lambda f: _numbers(f, "nodule_count") > 1,
}
_EVIDENCE: dict[Exclusion, tuple[str, ...]] = {
    "had cancer in the past 5 years": ("recent_cancer",),
    "had lung cancer before": ("prior_lung_cancer",),
    "has several nodules": ("nodule_count",),
}
"""The columns in which words that we cannot read, such as `NSCLC` or `multiple`, are likely to mean yes."""


def unguarded_conditions(features: Features, exclusions: Sequence[Exclusion]) -> list[Finding]:
    findings = (*_outside_population(features, exclusions), *_contradictions(features))
    return [finding._replace(code="outside-conditions") for finding in findings]


def _outside_population(features: Features, exclusions: Sequence[Exclusion]) -> Iterator[Finding]:
    for exclusion in exclusions:
        for column in (column for column in features.columns if column.concept in _EVIDENCE.get(exclusion, ())):
            why = f"{column.name} cannot be read, so it is unknown whether the patient {exclusion}"
            yield from (Finding(key, why) for key in _unread(features, column))
        for row in np.flatnonzero(_TESTS[exclusion](features)).tolist():
            yield Finding(features.sample_ids[row], f"the patient {exclusion}, so is outside the model's population")


def _unread(features: Features, column: Feature) -> list[str]:
    """The samples whose cell is a word, where a number, a yes or a no belongs."""
    worded = [code for code, level in enumerate(column.categories or ()) if level != "1"]
    rows = np.flatnonzero(np.isin(features.matrix[:, features.columns.index(column)], worded)).tolist()
    refused = [found.sample_id for found in features.findings if found.refuses and found.feature == column.name]
    return refused + [features.sample_ids[row] for row in rows]


def _contradictions(features: Features) -> Iterator[Finding]:
    """Cells of one row that cannot all be right."""
    yield from _doubtful_never_smokers(features)
    for row in np.flatnonzero(_numbers(features, "short_diameter") > _numbers(features, "diameter")).tolist():
        name = features.names[positions(features)["diameter"]]
        yield Finding(features.sample_ids[row], f"{name} is less than the short diameter; give the longest", name)


def _doubtful_never_smokers(features: Features) -> Iterator[Finding]:
    """`Smoker: no` may mean not now, and taken as never it lowers the risk."""
    has_smoked = (_numbers(features, "pack_years") > 0) | (_numbers(features, "years_since_quit") > 0)
    for row in np.flatnonzero(_never_smoked(features) & has_smoked).tolist():
        name = features.names[positions(features)["smoking"]]
        why = f"{name} was read as never, yet there are pack-years or years since quitting; write former if so"
        yield Finding(features.sample_ids[row], why, name)
