"""Values that follow from others in the same row. Each is added only where the table has no such column."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nodulekit import Feature, Features, Finding
from nodulekit.errors import listed
from nodulekit.schema import Floats, Follows
from nodulekit.vocabulary import Quantity
from nodulekit.vocabulary.measurements import Column, describe, with_columns
from nodulekit_clinical.variables import LOBES, UPPER_LOBES, VOCABULARY

DAYS_PER_YEAR = 365.25
FROM_LOBE = Follows(concepts=("lobe",), levels={lobe: lobe in UPPER_LOBES for lobe in LOBES})


def doubling_time(previous: Floats, present: Floats, days: Floats) -> Floats:
    """Days for a volume to double (Schwartz 1961): negative for shrinkage, infinite for no change."""
    return np.asarray(days * np.log(2) / np.log(present / previous))


def _from_diameters(previous: Floats, present: Floats, days: Floats) -> Floats:
    return doubling_time(previous**3, present**3, days)


def _share_of(white_cells: Floats, percent: Floats) -> Floats:
    return white_cells * percent / 100


class Rule(NamedTuple):
    column: str
    inputs: str
    """Concepts, between spaces. The formula gets them in their standard units."""
    formula: Callable[..., Floats]


_VOLUMES, _DIAMETERS = "previous_volume volume scan_interval", "previous_diameter diameter scan_interval"
RULES = (
    Rule("diameter_product_mm2", "diameter short_diameter", np.multiply),
    Rule("mean_diameter_mm", "diameter short_diameter", lambda long, short: (long + short) / 2),
    Rule("volume_doubling_time_days", _VOLUMES, doubling_time),
    Rule("volume_doubling_time_days", _DIAMETERS, _from_diameters),
    Rule("doublings_per_year", _VOLUMES, lambda *scans: DAYS_PER_YEAR / doubling_time(*scans)),
    Rule("doublings_per_year", _DIAMETERS, lambda *scans: DAYS_PER_YEAR / _from_diameters(*scans)),
    Rule("neutrophils (10^9/L)", "white_cells neutrophil_percent", _share_of),
    Rule("lymphocytes (10^9/L)", "white_cells lymphocyte_percent", _share_of),
    Rule("albumin_crp_ratio", "albumin crp", np.divide),
    Rule("saa_crp_ratio", "saa crp", np.divide),
    Rule("neutrophil_lymphocyte_ratio", "neutrophils lymphocytes", np.divide),
    Rule("neutrophil_lymphocyte_ratio", "neutrophil_percent lymphocyte_percent", np.divide),
    Rule("platelet_lymphocyte_ratio", "platelets lymphocytes", np.divide),
)


def add_upper_lobe(features: Features) -> Features:
    """`upper_lobe`, from the lobe. Where the table has both, the lobe fills its gaps and must agree."""
    at = positions(features)
    if "lobe" not in at or features.columns[at["lobe"]].categories is None:
        return features
    lobe, codes = features.columns[at["lobe"]], features.matrix[:, at["lobe"]]
    upper = np.array([*(level in UPPER_LOBES if level in LOBES else np.nan for level in lobe.categories or ()), np.nan])
    feature = Feature(name="upper_lobe", concept="upper_lobe", minimum=0, maximum=1, whole=True, follows=FROM_LOBE)
    values = upper[np.nan_to_num(codes, nan=-1).astype(int)]
    if "upper_lobe" not in at:
        return _add(features, Column(feature, values), [at["lobe"]])
    stated = features.columns[at["upper_lobe"]]
    if stated.categories is not None or stated.maximum != 1:
        return features
    why = f"{lobe.name!r} and {stated.name!r} disagree; correct one, counting the lingula as upper lobe"
    rows = np.flatnonzero(abs(features.matrix[:, at["upper_lobe"]] - values) > 0).tolist()
    findings = [Finding(features.sample_ids[row], why, stated.name, True, "columns-contradict") for row in rows]
    features = replace(features, findings=[*features.findings, *findings])
    return _fill(features, at["upper_lobe"], values, [at["lobe"]], FROM_LOBE)


def add_derived(features: Features) -> Features:
    """Size products, blood ratios and growth, from columns whose units are stated."""
    unitless: dict[str, None] = {}
    for rule in RULES:
        at, header = positions(features), VOCABULARY.find(rule.column)
        assert header is not None and isinstance(header.variable, Quantity)
        own = at.get(header.variable.name)
        fills = own is not None and rule.formula is _share_of and features.columns[own].unit
        if (own is not None and not fills) or not all(concept in at for concept in rule.inputs.split()):
            continue
        inputs = [at[concept] for concept in rule.inputs.split()]
        if lacking := [features.names[column] for column in inputs if features.columns[column].unit is None]:
            unitless |= dict.fromkeys(lacking)
            continue
        with np.errstate(all="ignore"):
            values = rule.formula(*(features.matrix[:, each] * _size(features.columns[each]) for each in inputs))
        values = np.where(np.isfinite(values), values, np.nan)
        if own is None:
            features = _add(features, Column(describe(header.variable, rule.column, header.unit), values), inputs)
        else:  # some rows have a count, and others a percentage
            size = _size(features.columns[own])
            factor = _share_of(*(np.array(_size(features.columns[each])) for each in inputs)) / size
            follows = Follows(concepts=tuple(rule.inputs.split()), factor=float(factor))
            features = _fill(features, own, values / size, inputs, follows)
    if unitless:
        note = f"nothing is derived from {listed(unitless)}, with no unit; state the units"
        features = replace(features, notes=[*features.notes, note])
    return features


def positions(features: Features) -> dict[str | None, int]:
    """Each concept's first column."""
    return {column.concept: at for at, column in reversed(list(enumerate(features.columns)))}


def in_standard_unit(features: Features, at: int) -> Floats:
    """As it is, where it has no unit."""
    column = features.columns[at]
    return features.matrix[:, at] * (_size(column) if column.unit else 1.0)


def _size(column: Feature) -> float:
    """Its unit, in the standard one."""
    quantity = VOCABULARY.variables[column.concept or ""]
    assert isinstance(quantity, Quantity)
    return quantity.factor(column.unit or "") or np.nan


def _inherited(features: Features, name: str, inputs: list[int]) -> list[Finding]:
    """A derived value inherits its inputs' faults, since a scorer may use it without them."""
    names = {features.names[at] for at in inputs}
    return [finding._replace(feature=name) for finding in features.findings if finding.feature in names]


def _add(features: Features, column: Column, inputs: list[int]) -> Features:
    added = with_columns(features, {column.feature.name: column})
    return replace(added, findings=[*added.findings, *_inherited(features, column.feature.name, inputs)])


def _fill(features: Features, at: int, values: Floats, inputs: list[int], follows: Follows) -> Features:
    """Put derived values into the gaps of a column, and say how, so that a scorer's graph does the same."""
    columns = list(features.columns)
    columns[at] = columns[at].model_copy(update={"follows": follows})
    matrix = features.matrix.copy()
    gaps = np.isnan(matrix[:, at])
    matrix[gaps, at] = values[gaps]
    filled = {features.sample_ids[row] for row in np.flatnonzero(gaps).tolist()}
    inherited = [finding for finding in _inherited(features, features.names[at], inputs) if finding.sample_id in filled]
    return replace(features, columns=tuple(columns), values=matrix, findings=[*features.findings, *inherited])
