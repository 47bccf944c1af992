"""The values of a long table: on which scale they are, and which lie beyond a limit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodulekit import InputError, wanted_columns
from nodulekit.errors import listed
from nodulekit.schema import Floats, Ints
from nodulekit.tables import Table
from nodulekit.vocabulary import conversion_factor, is_unit, spelling_key
from nodulekit_protein.olink import columns
from nodulekit_protein.options import ProteinOptions

_NO_RESULT = ("nodata", "excluded", "fail", "failed")


class Readings(NamedTuple):
    values: Floats
    censoring: NDArray[np.int8]
    lod: Floats
    unread: dict[int, str]
    is_npx: bool


def read_values(table: Table, options: ProteinOptions) -> Readings:
    """A measured value under the LOD is kept. Where the cell says only `< LOD`, the limit stands in."""
    name = _value_column(table, options)
    is_npx = name == table.find(*columns.NPX)
    values, written, unread, _ = table.numbers(name)
    if is_npx and not columns.could_be_npx(values) and not np.isinf(values).any():
        row = int(np.nanargmax(values))
        raise InputError(f"{table.where(row, name)}: {values[row]:g} is no NPX, which is a log2; export NPX itself")
    lod = _limit(table, columns.NPX_LOD if is_npx else columns.CONCENTRATION_LOD)
    below = values < lod
    if not below.any():  # early software wrote the LOD in place of a lower value
        below = values == lod
    censoring = -below.view(np.int8)
    if not is_npx:
        lowest, highest = np.fmax(_limit(table, columns.LOWEST), lod), _limit(table, columns.HIGHEST)
        censoring[values < lowest], censoring[values > highest] = -1, 1
        values = np.where(np.isnan(values) & (written != 0), np.where(written < 0, lowest / 2, highest), values)
    elif written.any():  # on a log scale, half the limit means nothing
        values = np.where(
            written < 0, np.where(np.isnan(values), lod, np.where(values > 0, 2 * values, values)), values
        )
    np.copyto(censoring, written, where=written != 0)
    texts = table.take(np.array(list(unread), np.int64)).text(name) if unread else []
    faults = {
        row: f"{table.where(row, name)}: {why}"
        for (row, why), text in zip(unread.items(), texts, strict=True)
        if spelling_key(text) not in _NO_RESULT
    }
    for row in np.flatnonzero(np.isinf(values)).tolist():
        faults[row], values[row] = (
            f"{table.where(row, name)}: is infinite; correct it or leave the cell empty",
            np.nan,
        )
    return Readings(values, censoring, lod, faults, is_npx)


def _value_column(table: Table, options: ProteinOptions) -> str:
    npx, concentration = table.find(*columns.NPX), table.find(*columns.CONCENTRATION)
    if npx and concentration:
        has_npx, has_concentration = (~np.isnan(table.numbers(name).values) for name in (npx, concentration))
        if has_npx.any() and has_concentration.any() and not (has_npx & has_concentration).any():
            raise _mixed(table, int(has_npx.argmax()), int(has_concentration.argmax()))
        if assays := [column for column in wanted_columns() or () if columns.OLINK_ID.fullmatch(column.concept or "")]:
            return npx if assays[0].scale == "log2" else concentration
        wants_npx = options.values == "npx" or not has_concentration.any()
        return npx if wants_npx and has_npx.any() else concentration
    if npx:
        units, names = columns.codes(table, columns.UNIT)
        if (absolute := np.array(list(map(is_unit, names)))[units]).any() if any(names) else False:
            raise InputError(
                f"{table.where(int(absolute.argmax()))}: mixed scales: a value under NPX has the unit "
                f"{names[units[absolute.argmax()]]}; export NPX alone, or concentrations alone"
            )
    if found := npx or concentration:
        return found
    if table.find(*columns.CT):
        raise InputError(f"{table.source}: holds raw Ct values, which are not normalised; export NPX instead")
    raise InputError(f"{table.source}: has OlinkIDs, and no NPX or Quantified_value column; export NPX")


def _mixed(table: Table, npx_row: int, concentration_row: int) -> InputError:
    return InputError(
        f"{table.source}: mixed scales: row {table.lines[npx_row]} has NPX, "
        f"and row {table.lines[concentration_row]} "
        "a concentration; export NPX alone, or concentrations alone"
    )


def _limit(table: Table, names: tuple[str, ...]) -> Floats:
    name = table.find(*names)
    return table.numbers(name).values if name else np.broadcast_to(np.nan, len(table))


def assay_units(table: Table, assay_of_row: columns.Codes, rows: Ints, readings: Readings) -> list[str]:
    """Each assay's unit of concentration, which all its rows must share."""
    codes, units = columns.codes(table, columns.UNIT)
    measured = np.flatnonzero((assay_of_row >= 0) & ~np.isnan(readings.values))
    chosen = codes[rows]
    chosen[assay_of_row[measured]] = codes[measured]
    for row in measured[np.unique(codes[measured], return_index=True)[1]]:
        if conversion_factor(units[codes[row]], "pg/mL") is None:
            raise InputError(
                f"{table.where(row)}: unknown unit {units[codes[row]]!r} for a concentration; "
                "state one such as pg/mL in a Unit column"
            )
    sizes = np.array([conversion_factor(unit, "pg/mL") or 0 for unit in units])
    for row in measured[sizes[codes[measured]] != sizes[chosen[assay_of_row[measured]]]][:1]:
        both = units[codes[row]], units[chosen[assay_of_row[row]]]
        raise InputError(f"{table.where(row)}: mixed scales: one assay is in {listed(both)}; export it in one unit")
    return [units[code] if sizes[code] else "pg/mL" for code in chosen]
