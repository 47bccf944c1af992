"""The data table of MSD's Discovery Workbench, with a row for each well and assay."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from nodulekit import Feature, Features, Finding, InputError
from nodulekit.errors import listed
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.tables import SAMPLE_COLUMNS, Table
from nodulekit.vocabulary import is_unit, name_key, spelling_key, split_unit
from nodulekit_protein.options import ProteinOptions
from nodulekit_protein.vendors.controls import control_wells, patients_among, typed_as_controls
from nodulekit_protein.vendors.readings import Readings, mean_of_replicates

_MEASURED = tuple(
    f"{calculated} {concentration}{mean}"
    for mean in ("", " Mean")
    for calculated in ("Calc.", "Calculated")
    for concentration in ("Concentration", "Conc.")
)
_NOMINAL = ("Concentration", "Standard Concentration")
"""What a standard or control should hold, and never a measurement."""
_UNIT = ("Unit", "Units", "Concentration Unit", "Concentration Units")
_PLATE = ("Plate Name", "Plate")
_DEFAULT_NAME, _DEFAULT_CONTROL = re.compile(r"[SBC]\d+"), re.compile(r"[BC]00[1-4]")
_TITLE = re.compile(r"""\s*"?(Plate_[^\s",;]+)""", re.IGNORECASE)


def is_msd(table: Table) -> bool:
    has_signals = table.find("Signal") and table.find("Well", "Spot")
    return bool(table.find("Assay") and (_find(table, _MEASURED) or has_signals))


def read_workbench(table: Table, opening: str, options: ProteinOptions) -> Features:
    """`opening` is the text that the file starts with, which may name the plate."""
    if not _find(table, _MEASURED):
        raise InputError(
            f"{table.source}: is an MSD table of signals; fit the curves in Discovery Workbench, "
            "and export it with the column Calc. Concentration"
        )
    sample = table.require(*SAMPLE_COLUMNS)
    codes, names = table.codes(sample)
    if sample in names or any(map(_TITLE.match, table.take(_rows_with_no_assay(table)).text(sample))):
        raise InputError(f"{table.source}: holds several MSD tables; give each as a file of its own")
    for line, fault in table.faults.items():
        raise InputError(f"{table.source}, row {line} {fault}")
    if not len(table):
        raise InputError(f"{table.source}: has a header and no rows; export it again")
    kept, notes = patients_among(names, _controls(table, codes, names, options), options, table.source)
    table = table.take(np.flatnonzero(kept[codes]))
    title = _TITLE.match(opening)
    plate_of, plates = _codes(table, _PLATE, title[1] if title else "")
    features = _read_wells(table, plate_of, plates, options)
    return replace(features, notes=[*table.notes, *notes])


def _rows_with_no_assay(table: Table) -> Ints:
    codes, assays = table.codes(table.require("Assay"))
    return np.flatnonzero(np.array([not name for name in assays], bool)[codes])


def _find(table: Table, names: tuple[str, ...]) -> str | None:
    """As `Table.find`, for a header that may end in a unit."""
    stems = {name_key(split_unit(name)[0]): name for name in table.columns}
    return next((stems[key] for key in map(name_key, names) if key in stems), None)


def _codes(table: Table, names: tuple[str, ...], default: str = "") -> tuple[Ints, list[str]]:
    name = table.find(*names)
    return table.codes(name) if name else (np.zeros(len(table), np.int64), [default])


def _numbers(table: Table, *names: str) -> Floats:
    name = _find(table, names)
    return table.numbers(name).values if name else np.full(len(table), np.nan)


def _controls(table: Table, codes: Ints, names: list[str], options: ProteinOptions) -> Bools:
    """For each sample. Where the table has nominal concentrations, those and not the names mark the standards."""
    if options.controls == "by_id":
        return control_wells(names)
    groups, kinds = _codes(table, ("Sample Group",))
    is_unknown = np.array([spelling_key(kind).startswith("unknown") for kind in kinds])[groups]
    has_nominal = ~np.isnan(_numbers(table, *_NOMINAL)) & ~is_unknown
    is_typed = np.bincount(codes, has_nominal | typed_as_controls(kinds)[groups]) > 0
    is_control = is_typed | control_wells(names, standards_are_known=bool(has_nominal.any()))
    return np.asarray(is_control | _default_controls(names, is_control))


def _default_controls(names: list[str], is_control: Bools) -> Bools:
    """Workbench's own `B001` and `C001`, where the standards kept their default names and the patients did not."""
    others = [name for name, known in zip(names, is_control, strict=True) if not known]
    has_patients = not all(map(_DEFAULT_NAME.fullmatch, others))
    has_defaults = "S001" in names and "S001" not in others
    is_short = all(_DEFAULT_CONTROL.fullmatch(name) for name in others if _DEFAULT_NAME.fullmatch(name))
    if not (has_patients and has_defaults and is_short):
        return np.zeros(len(names), bool)
    return np.array([bool(_DEFAULT_CONTROL.fullmatch(name)) for name in names])


def _read_wells(table: Table, plate_of: Ints, plates: list[str], options: ProteinOptions) -> Features:
    measured = str(_find(table, _MEASURED))
    (sample_of, ids), (assay_of, assays) = (
        table.codes(table.require(*SAMPLE_COLUMNS)),
        table.codes(table.require("Assay")),
    )
    if "" in assays:
        raise InputError(f"{table.where(_rows_with_no_assay(table)[0])}: names no assay; fill it in")
    _require_one_plate(table, sample_of * len(assays) + assay_of, plate_of)
    numbers = table.numbers(measured)
    dilution = np.nan_to_num(_numbers(table, "Dilution"), nan=1)  # the concentrations have it, and the limits do not
    lowest, highest = (dilution * _numbers(table, f"Detection Limits: Calc. {end}") for end in ("Low", "High"))
    censoring = _censoring(table, numbers.values, numbers.censoring, lowest, highest)
    at_limit = np.select([censoring < 0, censoring > 0], [lowest / 2, highest], np.nan)
    values = np.where(np.isfinite(numbers.values), numbers.values, at_limit)
    answers, words = _codes(table, ("Excluded",))
    is_used = ~np.array([spelling_key(word) in ("true", "yes", "1", "x", "excluded") for word in words])[answers]

    units = _units(table, assay_of, assays, split_unit(measured)[1] or numbers.unit, options)
    columns = tuple(
        Feature(name=name, unit=units[at], minimum=0, annotations=_lod(lowest[assay_of == at]))
        for at, name in enumerate(assays)
    )
    readings = Readings(sample_of[is_used], assay_of[is_used], values[is_used], censoring[is_used])
    features = mean_of_replicates(ids, columns, readings)
    findings = [
        Finding(
            ids[sample_of[row]], f"{table.where(row, measured)}: {why}", assays[assay_of[row]], True, "unreadable-cell"
        )
        for row, why in numbers.unread.items()
    ]
    is_lost = np.zeros(features.matrix.shape, bool)
    is_lost[sample_of, assay_of] = True
    is_lost &= np.isnan(features.matrix) & (True if features.censoring is None else features.censoring == 0)
    lost = "{feature} was run, but has no concentration; it may lie beyond the curve"
    findings += [
        Finding(ids[row], lost, assays[at], code="no-concentration") for row, at in np.argwhere(is_lost).tolist()
    ]
    first_rows = np.unique(sample_of, return_index=True)[1]
    batches = {name: plates[plate] for name, plate in zip(ids, plate_of[first_rows], strict=True) if plates[plate]}
    return replace(features, findings=[*features.findings, *findings], batches=batches)


def _require_one_plate(table: Table, cells: Ints, plate_of: Ints) -> None:
    """Every plate has its own `U001`, so the wells of two plates are no replicates."""
    plate_of_cell = np.zeros(cells.max() + 1, np.int64)
    plate_of_cell[cells] = plate_of
    if (rows := np.flatnonzero(plate_of_cell[cells] != plate_of)).size:
        samples = dict.fromkeys(table.take(rows).text(table.require(*SAMPLE_COLUMNS)))
        raise InputError(
            f"{table.source}: duplicate sample {listed(samples)}, with the same assay on two plates; "
            "give each run an id of its own, or leave the sample out with --set exclude=ID"
        )


def _censoring(
    table: Table, values: Floats, written: NDArray[np.int8], lowest: Floats, highest: Floats
) -> NDArray[np.int8]:
    codes, ranges = _codes(table, ("Detection Range",))
    stated = np.array([{"below": -1, "above": 1}.get(text[:5].lower(), 0) for text in ranges])[codes]
    cases = [written != 0, stated != 0, values < lowest, values > highest]
    return np.select(cases, [written, stated, -1, 1], 0).astype(np.int8)


def _units(
    table: Table, assay_of: Ints, assays: list[str], in_header: str | None, options: ProteinOptions
) -> list[str | None]:
    """Each assay's unit. Workbench's usual table states none."""
    codes, texts = _codes(table, _UNIT)
    units = []
    for at, assay in enumerate(assays):
        in_rows = [texts[code] for code in np.unique(codes[assay_of == at])]
        stated = {
            unit.lower(): unit for unit in (options.units.get(assay), in_header, *in_rows) if unit and is_unit(unit)
        }
        if len(stated) > 1:
            raise InputError(f"{table.source}: mixed scales: {assay} is in {listed(stated.values())}; use one unit")
        units.append(next(iter(stated.values()), None))
    return units


def _lod(limits: Floats) -> dict[str, JsonValue]:
    known = limits[~np.isnan(limits)]
    return {"lod": float(np.median(known))} if known.size else {}
