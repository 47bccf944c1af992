"""A clinical table as features: known variables get their concept, unit and levels, and the rest are kept."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nodulekit import Features, Finding, wanted_columns
from nodulekit.tables import Table
from nodulekit.vocabulary import Quantity
from nodulekit.vocabulary.measurements import (
    Column,
    MeasurementOptions,
    read_measurements,
    widen,
    with_columns,
)
from nodulekit_clinical.choices import read_choice
from nodulekit_clinical.derived import add_derived, add_upper_lobe, in_standard_unit, positions
from nodulekit_clinical.early_scorers import Exclusion, unguarded_conditions
from nodulekit_clinical.variables import NODULE, PATIENT, VOCABULARY, Choice

_EVIDENT = {
    "age": ("years", 18, 110),
    "bmi": ("kg/m2", 12, 70),
    "years_since_quit": ("years", 0, 80),
    "years_since_cancer": ("years", 0, 80),
}
"""Quantities that people give in one unit only, and the medians that bear it out."""
_NO_ASSAYS = {variable.name for variable in (*PATIENT, *NODULE)}


class ClinicalOptions(MeasurementOptions):
    derive: bool = True
    """Whether to add size products, blood ratios and volume doubling time, where their inputs are present."""
    for_formula: bool = False
    """Refuse what a published formula cannot take: a measurement with no unit, or a code with no meaning."""
    exclusions: tuple[Exclusion, ...] | None = None
    """In a formula's file from nodulekit 0.1, whose graph has no conditions: who was not in its population."""


def read_clinical(table: Table, options: ClinicalOptions | None = None) -> Features:
    options = options or ClinicalOptions()
    table = widen(table, VOCABULARY)
    features = read_measurements(table, VOCABULARY, options.units)
    columns: dict[str, Column] = {}
    notes: list[str] = []
    for name in table.columns:
        header = VOCABULARY.find(name)
        if header and isinstance(header.variable, Choice):
            column, note = read_choice(table, name, header, options.for_formula)
            columns |= {name: column} if column else {}
            notes += [note] if note else []
    features = add_upper_lobe(replace(with_columns(features, columns), notes=[*features.notes, *notes]))
    features = _with_evident_units(features, options.for_formula)
    features = replace(features, findings=[*features.findings, *_bounds(features, options.for_formula)])
    if options.for_formula:
        doubts = list(rival_columns(features))
        if options.exclusions is not None:
            doubts += unguarded_conditions(features, options.exclusions)
        return replace(features, findings=[*features.findings, *_lacking_units(features, table.source), *doubts])
    return add_derived(features) if options.derive else features


def _with_evident_units(features: Features, for_formula: bool) -> Features:
    """An age near 60 is in years, though a study may hold z-scores under that name. It gets no lower limit."""
    columns = list(features.columns)
    trained = {column.concept: column.unit for column in wanted_columns() or ()}
    for at, column in enumerate(columns):
        if column.concept in _EVIDENT and not column.unit:
            unit, lowest, highest = _EVIDENT[column.concept]
            values = features.matrix[~np.isnan(features.matrix[:, at]), at]
            is_borne_out = not len(values) or lowest <= np.median(values) <= highest
            if for_formula or trained.get(column.concept, is_borne_out):
                quantity = VOCABULARY.variables[column.concept]
                assert isinstance(quantity, Quantity)
                columns[at] = column.model_copy(update={"unit": unit, "maximum": quantity.maximum})
    return replace(features, columns=tuple(columns))


def _lacking_units(features: Features, source: str) -> Iterator[Finding]:
    """A diameter or an albumin could be in either of two units, and a formula must not guess."""
    for at, column in enumerate(features.columns):
        quantity = VOCABULARY.variables.get(column.concept or "")
        if isinstance(quantity, Quantity) and quantity.unit and not column.unit:
            stated = f"{quantity.name}_{quantity.unit.lower().replace('/', '_')}"
            why = (
                f"{source}, column {column.name!r}: has no unit, and a formula needs one; "
                "put it in the header, "
                f"or for {quantity.unit} use --map '{column.name}={stated}'"
            )
            for row in np.flatnonzero(~np.isnan(features.matrix[:, at])).tolist():
                yield Finding(features.sample_ids[row], why, column.name, True, "no-unit")


def _bounds(features: Features, for_formula: bool) -> Iterator[Finding]:
    """A nodule of `<8` mm is not one of 4 mm, so its risk is only a guide. A study learns its assays' own limits."""
    for row, at in np.argwhere(features.censoring).tolist() if features.censoring is not None else ():
        name, value = features.columns[at].name, features.matrix[row, at]
        if not for_formula and features.columns[at].concept not in _NO_ASSAYS:
            continue
        yield Finding(
            features.sample_ids[row], f"{name} is only a bound, and was taken as {value:g}", name, code="only-a-bound"
        )


def rival_columns(features: Features) -> Iterator[Finding]:
    """Of two columns for one variable, such as `diameter_mm` and `Long axis (mm)`, a formula takes only one."""
    first = positions(features)
    for at, column in enumerate(features.columns):
        rival = features.columns[other := first[column.concept]]
        is_alike = column.categories == rival.categories and bool(column.unit) == bool(rival.unit)
        if column.concept and other != at and is_alike:
            one, two = in_standard_unit(features, other), in_standard_unit(features, at)
            why = f"{rival.name!r} and {column.name!r} differ; check that the right one was used"
            for row in np.flatnonzero(abs(one - two) > 1e-6).tolist():
                yield from (
                    Finding(features.sample_ids[row], why, each.name, code="rival-values") for each in (rival, column)
                )
