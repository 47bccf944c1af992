"""A laboratory's list of results, one row per sample and test, as a table of one row per sample."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from nodulekit.errors import InputError, listed
from nodulekit.schema.features import Ints
from nodulekit.tables import ID_COLUMNS, Table
from nodulekit.tables.names import name_key
from nodulekit.vocabulary.variables import Quantity, Vocabulary

TEST_COLUMNS = (
    *("analyte", "analyte_name", "marker", "biomarker", "tumour_marker", "tumor_marker", "test", "test_name"),
    *("assay", "parameter", "component", "protein", "loinc", "loinc_code", "test_code"),
    *("marker_name", "assay_name", "test_description", "variable", "item", "observation"),
)
RESULT_COLUMNS = ("value", "result", "result_value", "concentration", "numeric_result")
UNIT_COLUMNS = ("unit", "units", "uom", "result_unit", "result_units")
SIGN_COLUMNS = ("comparator", "operator", "qualifier", "modifier", "sign", "flag")
MAX_CELLS = 100_000_000
_SIGNS = {"<", "<=", "≤", ">", ">=", "≥"}


@dataclass(frozen=True)
class _Widened(Table):
    """Its messages point to the rows of the list that it was made from."""

    origins: Mapping[str, Ints] = field(default_factory=dict)

    def where(self, row: int, column: str | None = None) -> str:
        if column is None or column not in self.origins:
            return super().where(row, column)
        return f"{self.source}, row {self.origins[column][row]} ({column})"


def widen(table: Table, vocabulary: Vocabulary) -> Table:
    """A column per test, and beside it `TEST unit`. Any other kind of table is returned as it is."""
    test, result = table.find(*TEST_COLUMNS), table.find(*RESULT_COLUMNS)
    if test is None or result is None or not len(table) or not _lists_tests(table, test, vocabulary):
        return table
    table = replace(table, not_samples="")  # a patient's tests may well be a REDCap form's instances
    for line, fault in table.faults.items():
        raise InputError(f"{table.source}, row {line} {fault}")
    id_column, unit, batch = table.require(*ID_COLUMNS), table.find(*UNIT_COLUMNS), table.find("batch")
    for column in (id_column, test):
        if "" in (cells := table.text(column)):
            raise InputError(f"{table.where(cells.index(''), column)}: is empty; fill it in or remove the row")
    samples, ids = table.codes(id_column)
    units = table.text(unit) if unit else [""] * len(table)
    results, sign = table.text(result), table.find(*SIGN_COLUMNS)
    if sign:
        results = [
            mark + cell if mark in _SIGNS and cell[:1] not in _SIGNS else cell
            for mark, cell in zip(table.text(sign), results, strict=True)
        ]
    tests = _rows_by_test(table.text(test), units, vocabulary)
    if len(tests) * len(ids) > MAX_CELLS:
        raise InputError(f"{table.source}: more than the limit of {MAX_CELLS:,} samples times tests; split it")
    first = np.unique(samples, return_index=True)[1]
    columns = {name: table.columns[name].take(first) for name in (id_column, batch) if name}
    sources = {"": pa.array(results, pa.string())} | ({" unit": pa.array(units, pa.string())} if unit else {})
    origins = {}
    for name, rows in tests.items():
        placed = np.full(len(ids), -1)
        placed[samples[rows]] = rows
        for row in np.array(rows)[placed[samples[rows]] != rows][:1]:
            raise InputError(
                f"{table.source}: duplicate {name} result for {id_column} {ids[samples[row]]!r}, in rows "
                f"{table.lines[row]} and {table.lines[placed[samples[row]]]}; keep the one to use"
            )
        for suffix, source in sources.items():
            columns[name + suffix] = source.take(pa.array(placed, mask=placed < 0))
            origins[name + suffix] = table.lines[placed]
    unused = [name for name in table.columns if name not in (id_column, test, result, unit, sign, batch)]
    note = f"{table.source}: a list of results; left out its {len(unused)} other column(s), {listed(unused)}"
    notes = [*table.notes, *[note] * bool(unused)]
    return _Widened(table.source, columns, table.lines[first], notes=notes, origins=origins)


def _lists_tests(table: Table, column: str, vocabulary: Vocabulary) -> bool:
    """A table of one row per sample may also have columns named `Test` and `Result`."""
    repeats_ids = len(table.codes(table.find(*ID_COLUMNS) or table.require(*ID_COLUMNS))[1]) < len(table)
    return repeats_ids or bool(table.find(*UNIT_COLUMNS)) or any(map(vocabulary.find, table.codes(column)[1]))


def _rows_by_test(tests: list[str], units: list[str], vocabulary: Vocabulary) -> dict[str, list[int]]:
    """The rows of each test, under its first spelling. Neutrophils in % are another test than their count."""
    names: dict[str, str] = {}
    resolved: dict[tuple[str, str], str] = {}
    rows: dict[str, list[int]] = {}
    for row, (test, unit) in enumerate(zip(tests, units, strict=True)):
        if (test, unit) not in resolved:
            header = vocabulary.find(test)
            share = vocabulary.find(f"{test} (%)") if unit == "%" else None
            if share and isinstance(share.variable, Quantity) and share.variable.unit == "%":
                key, name = share.variable.name, f"{test} (%)"
            else:
                key, name = (header.variable.name + (header.unit or "") if header else name_key(test)), test
            resolved[test, unit] = names.setdefault(key, name)
        rows.setdefault(resolved[test, unit], []).append(row)
    return rows
