"""Luminex's xPONENT export: the run's settings, then a table of wells by analytes for each `DataType:`."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nodulekit import Feature, Features, Finding, InputError, wanted_columns
from nodulekit.errors import listed
from nodulekit.schema import Bools, Floats, Ints
from nodulekit.tables import Numbers
from nodulekit.vocabulary import is_unit, spelling_key
from nodulekit_protein.options import ProteinOptions
from nodulekit_protein.vendors.controls import control_wells, patients_among
from nodulekit_protein.vendors.readings import Readings, cell_numbers, mean_of_replicates

FEWEST_BEADS = 20
_DATA_TYPE = re.compile(r'DataType:?[" ]*([,;\t])[" ]*([^",;\t\r\n]*)[^\r\n]*', re.IGNORECASE)
_MOVED = re.compile(r'[,;\t]"?DataType:', re.IGNORECASE)
_BATCH = re.compile(r'[\r\n]"?Batch[" ]*[,;\t][" ]*([^",;\t\r\n]+)', re.IGNORECASE)
_UNITS = {"median": "MFI", "netmfi": "net MFI"}
_CONCENTRATIONS = "result"
_NOT_ANALYTES = re.compile(r"location|sample|totalevents|notes|(beadid|region)\d*")


class _Block(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def column(self, key: str) -> list[str]:
        at = list(map(spelling_key, self.header)).index(key)
        return [row[at].strip() for row in self.rows]

    def numbers(self, names: list[str]) -> Numbers:
        positions = [self.header.index(name) for name in names]
        return cell_numbers(pa.array([row[at] for row in self.rows for at in positions], pa.string()))


class _Export:
    """Splits only the tables that are asked for."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        starts = list(_DATA_TYPE.finditer(text))
        ends = [*(match.start() for match in starts[1:]), len(text)]
        self.texts = {spelling_key(start[2]): text[start.end() : end] for start, end in zip(starts, ends, strict=False)}
        if Counter(spelling_key(start[2]) for start in starts)["median"] > 1:
            raise InputError(f"{source}: holds several Luminex runs; give each as a file of its own")
        if _MOVED.search(text, 0, starts[0].end() if starts else len(text)):
            raise InputError(f"{source}: is a Luminex export whose columns were moved; export the run again")
        self.separator = starts[0][1] if starts else ","

    def rows(self, kind: str) -> list[list[str]]:
        text = self.texts.get(kind, "").removesuffix('"')  # the quote that opens the next DataType
        try:
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=self.separator, skipinitialspace=True)
            return [row for row in rows if row and row[0].strip() and any(map(str.strip, row[1:]))]
        except csv.Error:
            raise InputError(f"{self.source}: not a readable Luminex export; look for an unclosed quote") from None

    def wells(self, kind: str) -> _Block | None:
        """A table that has a row for each well."""
        header, *rows = self.rows(kind) or [[]]
        header = [name.strip() for name in header]
        while header and not header[-1]:
            header.pop()
        if not {"location", "sample"} <= set(map(spelling_key, header)) or not rows:
            return None
        for row in rows:
            if len(row) < len(header) or any(map(str.strip, row[len(header) :])):
                raise InputError(
                    f"{self.source}: the row of well {row[0]!r} has too few or too many cells; export the run again"
                )
        return _Block(header, rows)


def read_xponent(text: str, source: str, options: ProteinOptions) -> Features:
    export = _Export(text, source)
    kind, block = _values(export, options)
    analytes = [name for name in block.header if name and not _NOT_ANALYTES.fullmatch(spelling_key(name))]
    names, locations = block.column("sample"), block.column("location")
    if repeated := [name for own in (analytes, locations) for name, count in Counter(own).items() if count > 1]:
        raise InputError(f"{source}: {listed(repeated)} occurs more than once; keep one of each")
    kept, notes = patients_among(names, control_wells(names) | _reagent_wells(export, names), options, source)
    wells = np.flatnonzero(kept)
    positions = {name: at for at, name in enumerate(dict.fromkeys(names[well] for well in wells))}
    ids, sample_of = list(positions), np.array([positions[names[well]] for well in wells])
    block, locations = block._replace(rows=[block.rows[well] for well in wells]), [locations[well] for well in wells]

    numbers = block.numbers(analytes)
    beads = _beside(export.wells("count"), locations, analytes)
    is_used, lacks_beads = _by_bead_count(beads, sample_of, len(ids))
    well, analyte = np.nonzero(is_used)
    readings = Readings(sample_of[well], analyte, numbers.values[is_used.ravel()], numbers.censoring[is_used.ravel()])
    features = mean_of_replicates(ids, _columns(export, kind, analytes, numbers.unit, options), readings)
    few = f"{{feature}} was read from fewer than {FEWEST_BEADS} beads"
    findings = [Finding(ids[row], few, analytes[at], code="few-beads") for row, at in np.argwhere(lacks_beads).tolist()]
    for cell, why in numbers.unread.items():
        row, at = divmod(cell, len(analytes))
        where = f"{source}, well {locations[row]}, column {analytes[at]!r}"
        findings.append(Finding(ids[sample_of[row]], f"{where}: {why}", analytes[at], True, "unreadable-cell"))
    if kind != _CONCENTRATIONS and _CONCENTRATIONS in export.texts:
        notes.append(f"{source}: read fluorescence; for its concentrations, set values=concentration")
    batch = _BATCH.search(text)
    batches = dict.fromkeys(ids, batch[1].strip()) if batch else {}
    features = replace(features, findings=[*features.findings, *findings], batches=batches, notes=notes)
    if kind == _CONCENTRATIONS:
        return features
    return _with_dilutions(features, _beside(export.wells("dilutionfactor"), locations, ["Dilution Factor"]), sample_of)


def _values(export: _Export, options: ProteinOptions) -> tuple[str, _Block]:
    """The table to read: a scorer's own kind, else the one that the options ask for, else the first there is."""
    kinds = [*_UNITS, _CONCENTRATIONS]
    if wanted := wanted_columns():
        units = {column.unit for column in wanted}
        own = [kind for kind, unit in _UNITS.items() if unit in units] or [_CONCENTRATIONS]
        kinds = [*own, *kinds]
    if options.values == "concentration":
        kinds = [_CONCENTRATIONS]
    for kind in kinds:
        if block := export.wells(kind):
            return kind, block
    lacking = "Result" if options.values == "concentration" else "Median"
    raise InputError(
        f"{export.source}: is a Luminex export with no {lacking} table of wells; export that data type too"
    )


def _columns(
    export: _Export, kind: str, analytes: list[str], in_cells: str | None, options: ProteinOptions
) -> tuple[Feature, ...]:
    if kind in _UNITS:
        return tuple(
            Feature(name=name, unit=_UNITS[kind], minimum=0 if kind == "median" else None) for name in analytes
        )
    rows = {spelling_key(row[0]): list(map(str.strip, row[1:])) for row in export.rows("units")}
    stated = dict(zip(rows.get("analyte", ()), rows.get("units", ()), strict=False))
    units = {**options.units, **{name: unit for name, unit in stated.items() if is_unit(unit)}}
    return tuple(Feature(name=name, unit=in_cells or units.get(name), minimum=0) for name in analytes)


def _reagent_wells(export: _Export, names: list[str]) -> Bools:
    """The standards and controls that the protocol lists, whatever they are called."""
    kinds = [kind for kind in export.texts if kind.endswith("expectedconcentration")]
    reagents = {row[0].strip() for kind in kinds for row in export.rows(kind)[1:]}
    return np.array([name in reagents for name in names], bool)


def _beside(block: _Block | None, locations: list[str], names: list[str]) -> Floats:
    """Another table's numbers for these wells and columns; NaN where it has none."""
    values = np.full((len(locations), len(names)), np.nan)
    if block is not None and set(names) <= set(block.header):
        own = block.numbers(names).values.reshape(-1, len(names))
        rows = {location: row for row, location in enumerate(block.column("location"))}
        for at, location in enumerate(locations):
            if location in rows:
                values[at] = own[rows[location]]
    return values


def _by_bead_count(beads: Floats, sample_of: Ints, samples: int) -> tuple[Bools, Bools]:
    """Which readings are used, and where a sample has no well with enough beads. Only then do the others serve."""
    is_few = beads < FEWEST_BEADS
    has_enough = np.zeros((samples, beads.shape[1]), bool)
    for row, sample in enumerate(sample_of):
        has_enough[sample] |= ~is_few[row]
    return ~is_few | (~has_enough[sample_of] & (beads > 0)), ~has_enough


def _with_dilutions(features: Features, of_wells: Floats, sample_of: Ints) -> Features:
    """Fluorescence is not corrected for dilution, so it compares only at the one that training had."""
    if np.isnan(of_wells).any():
        return features
    dilutions = np.empty(len(features.sample_ids))
    dilutions[sample_of] = of_wells[:, 0]
    why = "was run at several dilutions, whose fluorescence cannot be averaged; keep the wells of one"
    mixed = np.unique(sample_of[dilutions[sample_of] != of_wells[:, 0]]).tolist()
    refusals = [Finding(features.sample_ids[row], why, refuses=True, code="several-dilutions") for row in mixed]
    features = replace(features, findings=[*features.findings, *refusals])
    return features.with_condition(Feature(name="dilution", annotations={"tolerance": 1.1}), dilutions)
