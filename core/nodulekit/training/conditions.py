"""What was ordinary in a cohort: its conditions, its commonest flags, and how well its sizes agreed."""

from collections.abc import Mapping, Sequence

import numpy as np

from nodulekit.features.alignment import align
from nodulekit.features.relations import as_diameter, size_factor
from nodulekit.schema.card import RATIO_LIMITS, CardCondition, CardModality, SizeCheck
from nodulekit.schema.features import Feature, Features, Floats, Ints, Values, is_present
from nodulekit.schema.findings import UNSPECIFIED
from nodulekit.steps import MIN_PATIENTS
from nodulekit.training.order_statistics import inner_range

RARE_FLAGS = 0.01
"""The share of a cohort's rows that its readers' flags may keep, in all."""
_TOLERANCE = 1.5
_FREELY_VARYING = 0.1
"""With more rows than this in levels that few patients share, a condition has no ordinary value."""


def learn_conditions(features: Features, patient: Ints, taken: Sequence[Feature]) -> tuple[CardCondition, ...]:
    """The limits of each condition that enough patients have. One that is `taken` as a feature is none."""
    if features.conditions is None:
        return ()
    learnt, present, names = [], is_present(features.values), {feature.name for feature in taken}
    for column, values in zip(features.conditions.columns, features.conditions.matrix.T, strict=True):
        known = present & np.isfinite(values)
        if column.name not in names and (condition := _learn(column, values[known], patient[known])):
            learnt.append(condition)
    return tuple(learnt)


def with_local_conditions(modality: CardModality, features: Features, patient: Ints) -> CardModality:
    """With what was ordinary in a local cohort added to each condition's limits."""
    local = {condition.name: condition for condition in learn_conditions(features, patient, ())}
    conditions = tuple(_widened(own, local[own.name]) if own.name in local else own for own in modality.conditions)
    return modality.model_copy(update={"conditions": conditions})


def _widened(own: CardCondition, local: CardCondition) -> CardCondition:
    if own.categories is not None:
        levels = tuple(dict.fromkeys([*own.categories, *(local.categories or ())]))
        return own.model_copy(update={"categories": levels, "high": len(levels) - 1})
    low = None if own.low is None or local.low is None else min(own.low, local.low)
    high = None if own.high is None or local.high is None else max(own.high, local.high)
    return own.model_copy(update={"low": low, "high": high})


def _learn(column: Feature, values: Floats, patient: Ints) -> CardCondition | None:
    if len(np.unique(patient)) < MIN_PATIENTS:
        return None
    if column.categories is not None:
        pairs = np.unique(np.column_stack([values, patient]).astype(int), axis=0)
        common = np.bincount(pairs[:, 0], minlength=len(column.categories)) >= MIN_PATIENTS
        if np.mean(~common[values.astype(int)]) > _FREELY_VARYING:
            return None
        levels = tuple(level for level, is_common in zip(column.categories, common, strict=True) if is_common)
        return CardCondition(**dict(column) | {"categories": levels, "low": 0, "high": len(levels) - 1})
    low, high = _inner_range(values[np.unique(patient, return_index=True)[1]])
    stated, side = column.annotations.get("tolerance"), column.annotations.get("flag_if")
    tolerance = stated if isinstance(stated, int | float) else _TOLERANCE
    margin = (tolerance - 1) * (high - low)
    low, high = (low / tolerance, high * tolerance) if low > 0 else (low - margin, high + margin)
    limits = {"low": None if side == "higher" else _rounded(low), "high": None if side == "lower" else _rounded(high)}
    return CardCondition(**dict(column) | limits)


def _inner_range(values: Floats) -> tuple[float, float]:
    """Without the most extreme half percent at each end, and never one patient's own value."""
    low, high = inner_range(np.sort(values)[:, None], 0.005)
    return low.item(), high.item()


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def usual_findings(features: Features, used: Sequence[Feature], patient: Ints, modalities: int) -> tuple[str, ...]:
    """The commonest flags, as many as it takes for the others to be rare."""
    rows_by_code: dict[str, set[int]] = {}
    for rows, finding in align(features, used).findings if features.findings else ():
        if finding.severity == "flag" and finding.code != UNSPECIFIED:
            rows_by_code.setdefault(finding.code, set()).update(rows.tolist())
    usual, allowed = [], RARE_FLAGS / modalities * len(patient)
    for code in sorted(rows_by_code, key=lambda code: (-len(rows_by_code[code]), code)):
        is_common = len(np.unique(patient[list(rows_by_code[code])])) >= MIN_PATIENTS
        if is_common and len(set().union(*rows_by_code.values())) > allowed:
            usual.append(code)
            del rows_by_code[code]
    return tuple(usual)


def learn_size_checks(modalities: Mapping[str, CardModality], values: Mapping[str, Values]) -> tuple[SizeCheck, ...]:
    """The first diameter against every other diameter and volume, within limits that the cohort itself kept to."""
    sizes = [
        (name, feature, as_diameter(np.asarray(values[name])[:, at], feature))
        for name, modality in modalities.items()
        for at, feature in enumerate(modality.features)
        if not modality.records and size_factor(feature)
    ]
    first = next((size for size in sizes if size[1].concept == "diameter"), None)
    checks = []
    for name, feature, diameters in (size for size in sizes if first and size is not first):
        assert first is not None
        ratios = first[2] / diameters
        if len(ratios := ratios[np.isfinite(ratios)]) >= MIN_PATIENTS:
            (lowest, highest), (low, high) = RATIO_LIMITS[feature.concept or ""], _inner_range(ratios)
            limits = {"low": _rounded(min(lowest, low / _TOLERANCE)), "high": _rounded(max(highest, high * _TOLERANCE))}
            checks.append(SizeCheck(diameter=(first[0], first[1].name), other=(name, feature.name), **limits))
    return tuple(checks)
